import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("BELLMAX_PROGRAM", ROOT / "build/bellmax")).resolve()


class Bellmax:
    """Runs the program in an empty folder."""

    program = PROGRAM
    examples = ROOT / "examples"
    shared = ROOT.parent / "shared"

    def __init__(self, folder, launcher=()):
        self.folder = folder
        self.launcher = launcher

    def on_ranks(self, count, program=PROGRAM):
        """The same, under mpirun."""
        if not (shutil.which("mpirun") and (PROGRAM.parent / "libbellmax_mpi.so").exists()):
            pytest.skip("built without MPI")
        mpirun = ["mpirun", "--quiet", "--allow-run-as-root", "--oversubscribe"]
        # The sanitizer's dlopen ignores the program's own path, and Open MPI leaks.
        if "sanitize" in program.parent.name:
            mpirun += ["-x", f"LD_LIBRARY_PATH={program.parent}"]
            mpirun += ["-x", "ASAN_OPTIONS=detect_leaks=0"]
        several = Bellmax(
            self.folder, [ROOT / "scripts/loopback", *mpirun, "--mca", "pml", "ob1", "-n", count]
        )
        several.program = program
        return several

    def line(self, *arguments):
        return [*map(str, [*self.launcher, self.program, *arguments])]

    def start(self, *arguments, **options):
        return subprocess.Popen(self.line(*arguments), cwd=self.folder, **options)

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def run(self, *arguments, code=0, **options):
        line = self.line(*arguments)
        run = subprocess.run(
            line, cwd=self.folder, capture_output=True, text=True, timeout=100, **options
        )
        assert run.returncode == code, run.stderr
        return run

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--json", code=code).stdout)

    def rows(self, name):
        with open(self.folder / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def value(self, *arguments):
        return float(self.json("solve", *arguments, "--tolerance", 1e-10)["initial"]["value"])

    def values(self, *arguments):
        self.run("solve", *arguments, "--tolerance", 1e-10, "--output", "values.csv")
        return {row["state"]: float(row["value"]) for row in self.rows("values.csv")}

    def arrays(self, *arguments):
        self.run(*arguments, "--output", "arrays.npz")
        return dict(np.load(self.folder / "arrays.npz"))

    def agrees(self, found, *question):
        """`found` holds the values of a plain solve, and its policy earns what it promises."""
        plain = Bellmax(self.folder)
        exact = plain.arrays("solve", *question, "--tolerance", 1e-9)
        assert np.all(found["lower"] <= exact["upper"])
        assert np.all(exact["lower"] <= found["upper"])
        if "--horizon" not in question:
            np.savez(self.folder / "found.npz", **found)
            earned = plain.arrays("evaluate", *question, "--policy", "found.npz")
            assert np.all(found["lower"] <= earned["upper"])
            assert np.all(earned["lower"] <= found["upper"])

    def refuses(self, *arguments, saying, code=2, **options):
        before = set(self.folder.iterdir())
        run = self.run(*arguments, code=code, **options)
        assert saying in run.stderr
        assert run.stderr.count("\n") == 1
        assert run.stdout == ""
        assert set(self.folder.iterdir()) == before


@pytest.fixture
def bellmax(tmp_path):
    return Bellmax(tmp_path)
