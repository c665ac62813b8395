"""Every command and Python call at three sizes. Time should grow no faster than the model."""

import math
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas

import bellmax

from . import awkward
from .timing import Setup

SIZES = (100, 100_000, 1_000_000)
MIXING = "garnet:states={size},actions=3,branching=4,discount=0.93,seed=5"
MAZE = "grid:side={side},walls=0.15,slip=0.3,discount=1,seed=4"
LINE = "chain:states={size},back=0.3"
FORMATS = ("umb", "npz", "drn", "tra", "pexp", "csv", "umb.zst", "csv.gz")
# In order: a command may read what an earlier one wrote.
COMMANDS = (
    f"solve {MIXING}",
    f"solve {MIXING} --objective average",
    f"solve {MIXING} --horizon 30",
    f"solve {MIXING} --horizon 5 --schedule steps.csv",
    f"evaluate {MIXING} --horizon 5 --policy steps.csv",
    f"solve {MIXING} --objective reach --target 1 --avoid 2",
    f"solve {MIXING} --objective reach-reward --target 1 --minimize",
    f"solve {MIXING} --output out.npz --checkpoint run.npz",
    f"solve {MIXING} --output out.csv",
    f"solve {MIXING} --warm-start out.csv",
    f"solve {MIXING} --q-values q.csv",
    f"solve {MIXING} --plot bounds.svg",
    f"evaluate {MIXING} --policy out.csv",
    f"evaluate {MIXING} --policy uniform --loss",
    f"simulate {MIXING} --policy out.npz",
    f"simulate {MIXING} --horizon 10 --episodes {{size}} --trajectories runs.csv",
    f"verify {MIXING}",
    f"solve {MIXING} --horizon 10 --utility exp:0.5",
    f"solve {MAZE}",
    f"solve {MAZE} --plot maze.svg",
    f"solve {MAZE} --objective average",
    f"solve {MAZE} --objective reach --target goal --minimize",
    f"solve {MAZE} --utility exp:0.1",
    f"solve {MAZE} --horizon 20 --utility power:2 --minimize",
    f"solve {MAZE} --constraint 'P(#{{{{11}}}}) <= 0.2'",
    f"simulate {MAZE} --episodes 1000",
    f"solve {LINE} --discount 0.9999999",
    f"solve {LINE} --objective total",
    f"solve {LINE} --objective average",
    f"solve {LINE} --objective reach --target goal --avoid 0",
    "solve corridor.pomdp --tolerance 0.1 --output policy.alpha",
    "simulate corridor.pomdp --policy policy.alpha --episodes 1000",
    "information corridor.pomdp --tolerance 0.1",
    *(
        line
        for extension in FORMATS
        for line in (f"generate {MIXING} --output m.{extension}", f"info m.{extension}")
    ),
    "solve actions.csv --discount 0.99 --q-values q.csv",
    "solve actions.csv --discount 1",
    "simulate actions.csv --discount 1 --policy uniform",
    "solve row.npz --discount 0.99",
    "solve row.npz --discount 1",
    "simulate row.npz --discount 0.9",
    "solve components.npz",
    "solve components.npz --discount 0.999",
    "solve components.npz --objective average",
    "solve names.csv --discount 0.9 --output names-out.csv",
    "solve labels.tra --objective reach --target l7|l9",
    "convert labels.tra --output labels.drn",
    "info labels.drn",
)


def run_command(setup: Setup, command: str, size: int) -> tuple[float, str]:
    folder = setup.scratch / str(size)
    folder.mkdir(exist_ok=True)
    words = shlex.split(command.format(size=size, side=math.isqrt(size)))
    if words[1] in awkward.FILES and not (folder / words[1]).exists():
        awkward.FILES[words[1]](folder / words[1], size)
    line = ["time", "-qf", "%M", "timeout", "-sKILL", str(setup.patience), setup.program.resolve()]
    start = time.perf_counter()
    run = subprocess.run([*map(str, line), *words], cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    peak = f"{1.024e-3 * int(run.stderr.split()[-1]):.0f}"
    return seconds, peak if run.returncode == 0 else f"exit code {run.returncode}"


def python_calls(size: int, folder: Path) -> dict[str, Callable[[], object]]:
    model = bellmax.generate(MIXING.format(size=size))
    model.save(folder / "python.npz")
    arrays = dict(np.load(folder / "python.npz"))
    names = ("state_offsets", "choice_offsets", "successors", "probabilities", "rewards")
    choices = np.repeat(np.arange(3 * size), np.diff(arrays["choice_offsets"]).astype(int))
    frame = pandas.DataFrame(
        {
            "state": (choices // 3).astype(str),
            "action": choices % 3,
            "next_state": arrays["successors"].astype(str),
            "probability": arrays["probabilities"],
            "reward": arrays["rewards"][choices],
        }
    )
    table = {s: {0: [(1.0, (s + 1) % size, 1.0, s == size - 1)]} for s in range(size)}

    def step(state: int, action: int) -> list[Any]:
        return [(0.5, (state + action) % size, 1.0), (0.5, 0, 0.0)]

    named = bellmax.Model.from_dataframe(frame, discount=0.9)
    solution, by_name = bellmax.solve(model), bellmax.solve(named)
    policy = dict(zip(named.states, by_name.actions, strict=True))
    return {
        "from_csr": partial(bellmax.Model.from_csr, *(arrays[name] for name in names)),
        "from_dataframe": partial(bellmax.Model.from_dataframe, frame),
        "from_gymnasium": partial(bellmax.Model.from_gymnasium, table),
        "from_function": partial(bellmax.Model.from_function, 0, lambda _: (1, 2), step),
        "solve": partial(bellmax.solve, model),
        "solve, with a mask as the target": partial(
            bellmax.solve, model, objective="reach", target=np.arange(size) % 3 == 1
        ),
        "evaluate, an array": partial(bellmax.evaluate, model, solution.policy),
        "evaluate, a dict": partial(bellmax.evaluate, named, policy),
        "evaluate, a data frame": partial(bellmax.evaluate, named, by_name.to_dataframe()),
        "simulate": partial(bellmax.simulate, model, solution),
        "to_dataframe": by_name.to_dataframe,
        "q_values": by_name.q_values,
        "action, for each state": lambda: list(map(by_name.action, named.states)),
        "repr": partial(repr, solution),
    }


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def row(job: str, seconds: list[float], memory: str = "") -> str:
    times = " | ".join(f"{each:.2g}" for each in seconds)
    return f"| {job} | {times} | {seconds[-1] / seconds[-2]:.0f} | {memory} |"


def timings(setup: Setup) -> Iterator[str]:
    yield f"| seconds for | {' | '.join(f'{size:,}' for size in SIZES)} | growth | peak MB |"
    yield "|---" * 6 + "|"
    for command in COMMANDS:
        title = " ".join(word.partition(":")[0] for word in command.split())
        if setup.only in title:
            runs = [run_command(setup, command, size) for size in SIZES]
            yield row(title, [seconds for seconds, _ in runs], runs[-1][1])
    if setup.only in "Python":
        calls = [python_calls(size, setup.scratch) for size in SIZES]
        for name in calls[0]:
            yield row(f"Python: {name}", [seconds_of(each[name]) for each in calls])
