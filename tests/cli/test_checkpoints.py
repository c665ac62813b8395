"""Runs that are killed, and go on."""

import os
import random
import subprocess
import time

import numpy as np
import pytest

SAVING = ["--checkpoint", "run.npz"]
OFTEN = ["--checkpoint-every", 0]


def saved_at(bellmax):
    path = bellmax.folder / "run.npz"
    return path.stat().st_mtime_ns if path.exists() else 0


def wait_for(condition, run):
    while not condition():
        assert run.poll() is None


def test_a_run_that_is_killed_twenty_times_ends_with_the_right_answer(bellmax):
    question = ["queue:side=300", "--horizon", 1200]
    line = ["solve", *question, *SAVING]
    chance, steps, cut_short = random.Random(1), [0], 0
    part = bellmax.folder / ".run.npz.part"
    for turn in range(20):
        before = saved_at(bellmax)
        with bellmax.start(*line, *OFTEN, "--device", "reference") as run:
            wait_for(lambda before=before: saved_at(bellmax) != before, run)
            if turn % 2 == 0:
                wait_for(part.exists, run)
            else:
                time.sleep(0.03 * chance.random())
            run.kill()
        cut_short += part.exists()
        steps.append(np.load(bellmax.folder / "run.npz")["steps"])
    assert np.all(np.diff(steps) > 0)
    assert cut_short > 0
    assert bellmax.json(*line, "--output", "out.npz")["resumed"]
    assert sorted(os.listdir(bellmax.folder)) == ["out.npz", "run.npz"]
    bellmax.agrees(np.load(bellmax.folder / "out.npz"), *question)


@pytest.mark.parametrize(
    "question",
    [
        "queue:side=100,discount=0.9999",
        "grid:side=300,discount=1",
        "chain:states=8000 --objective reach-reward --target goal --minimize",
    ],
)
def test_sigterm_saves_the_work_so_far(bellmax, question):
    line = ["solve", *question.split(), "--algorithm", "vi", "--device", "reference"]
    with bellmax.start(*line, *SAVING, *OFTEN, stdout=subprocess.DEVNULL) as run:
        wait_for(lambda: saved_at(bellmax), run)
        run.terminate()
    assert run.returncode == 3
    assert np.any(np.load(bellmax.folder / "run.npz")["value"] != 0)
    bellmax.agrees(bellmax.arrays("solve", *question.split(), *SAVING), *question.split())


def test_a_resumed_run_does_not_repeat_its_work(bellmax):
    line = ["solve", "queue:side=30", "--algorithm", "vi", *SAVING]
    first, second = bellmax.json(*line), bellmax.json(*line)
    assert (first["resumed"], second["resumed"]) == (False, True)
    assert second["iterations"] < first["iterations"] / 10


def test_a_checkpoint_of_version_1_still_resumes(bellmax):
    files = bellmax.examples.parent / "tests/formats"
    bellmax.write("run.npz", (files / "checkpoint_1.npz").read_bytes())
    summary = bellmax.json("solve", files / "tiny.mdp", "--algorithm", "vi", *SAVING)
    assert (summary["resumed"], summary["iterations"]) == (True, 1)


def flip_a_value(saved):
    at = saved.index(b"value.npy") + 400
    return saved[:at] + bytes([saved[at] ^ 1]) + saved[at + 1 :]


@pytest.mark.parametrize(
    ("spoil", "question"),
    [
        (lambda saved: saved[: len(saved) // 2], "forest:states=99"),
        (lambda saved: b"", "forest:states=99"),
        (lambda saved: b"my notes", "forest:states=99"),
        (flip_a_value, "forest:states=99"),
        (bytes, "forest:states=99,fire=0.2"),
        (bytes, "forest:states=99 --discount 0.5"),
        (bytes, "forest:states=99 --minimize"),
    ],
)
def test_a_damaged_or_foreign_checkpoint_is_refused_and_kept(bellmax, spoil, question):
    bellmax.run("solve", "forest:states=99", *SAVING)
    path = bellmax.folder / "run.npz"
    path.write_bytes(spoiled := spoil(path.read_bytes()))
    bellmax.refuses("solve", *question.split(), *SAVING, saying="to start afresh")
    assert path.read_bytes() == spoiled
