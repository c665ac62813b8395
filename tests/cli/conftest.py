import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("BELLMAX_PROGRAM", ROOT / "build/bellmax")).resolve()


class Bellmax:
    """Runs the program in an empty folder."""

    program = PROGRAM
    examples = ROOT / "examples"
    shared = ROOT.parent / "shared"

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def run(self, *arguments, code=0, **options):
        line = [PROGRAM, *map(str, arguments)]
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
