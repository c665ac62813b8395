import re
import subprocess
import sys

import pytest


def run(*line):
    done = subprocess.run(line, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def numbers(text):
    return [float(number) for number in re.findall(r"\d+\.\d+", text)]


def test_frozen_lake(root):
    chance, won = numbers(run(sys.executable, root / "examples/frozen_lake.py"))
    assert chance == 0.7442
    assert won == pytest.approx(chance, abs=0.04)


def test_inventory(root):
    best, rule = numbers(run(sys.executable, root / "examples/inventory.py"))
    assert best > 1.2 * rule


def test_a_program_outside_the_tree_finds_the_installed_library(root, tmp_path):
    run("cmake", "--install", root / "build", "--prefix", tmp_path / "usr")
    prefix = f"-DCMAKE_PREFIX_PATH={tmp_path}/usr"
    run("cmake", "-G", "Ninja", "-S", root / "examples/cpp", "-B", tmp_path, prefix)
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "gambler") == "Stake 25; the chance of getting there is 0.1600\n"
