#!/usr/bin/env python3
"""Checks and times the CUDA back end: `.gpu/run REPORT_DIR` writes gpu.json and gpu.log there.

It needs only the bundle that scripts/gpu-bundle makes, and ends within eight minutes.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, TextIO

BUNDLE = Path(__file__).resolve().parent
DEADLINE = time.monotonic() + 460
ENVIRONMENT = os.environ | {
    "LD_LIBRARY_PATH": f"{BUNDLE / 'lib'}:{os.environ.get('LD_LIBRARY_PATH', '')}",
    "BELLMAX_REPOSITORY": str(BUNDLE),
    "BELLMAX_REQUIRE_GPU": "1",
}
# The five families at about 100 million transitions, and two more shapes.
MODELS = [
    "garnet:states=1e6,actions=5,branching=20",
    "grid:side=3100",
    "inventory:capacity=40000",
    "queue:side=2600",
    "forest:states=3.4e7",
    "garnet:states=1e6,actions=5,branching=20,window=1000",
    "skewed:states=3e6",
]


def steps() -> list[tuple[str, float, list[str]]]:
    """Each step's name, time limit and command; those that find faults come first."""
    program, tests = str(BUNDLE / "bin/bellmax"), str(BUNDLE / "bin/bellmax_tests")
    cuda = ["--device", "cuda", "--json"]
    listed = [("tests", 90.0, [tests, "--gtest_filter=*/cuda", "--gtest_brief=1"])]
    for tool in ("memcheck", "racecheck", "synccheck", "initcheck"):
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        listed.append((tool, 30, [*sanitizer, tests, "--gtest_filter=*Backends*/cuda"]))
    for model in ("examples/grid4x3.grid", "grid:side=300,discount=1", MODELS[0]):
        listed.append((f"verify {model}", 60, [program, "verify", model, *cuda]))
    benchmarks = [str(BUNDLE / "bin/bellmax_benchmarks"), "--benchmark_format=json"]
    listed.append(("sweeps", 70, [*benchmarks, "--benchmark_filter=cuda"]))
    for model in MODELS:
        for device in ("cuda", "cpu"):
            solve = [program, "solve", model, "--device", device, "--json", "--time-limit", "10"]
            listed.append((f"solve {model} on {device}", 25, solve))
    return listed


def attempt(command: list[str], limit: float, log: TextIO) -> dict[str, Any]:
    start = time.monotonic()
    print("$", *command, file=log, flush=True)
    try:
        run = subprocess.run(
            command,
            cwd=BUNDLE,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            timeout=min(limit, DEADLINE - start),
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"passed": False, "problem": str(error)}
    print(run.stdout, run.stderr, file=log, flush=True)
    # A timing that reaches its time limit is a figure, not a fault.
    passed = run.returncode == 0 or (run.returncode == 3 and "--time-limit" in command)
    result: dict[str, Any] = {"passed": passed, "seconds": round(time.monotonic() - start, 2)}
    if run.stdout.startswith("{"):
        result["output"] = json.loads(run.stdout)
    if not passed:
        result["problem"] = (run.stdout + run.stderr)[-300:]
    return result


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit("usage: .gpu/run REPORT_DIR")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    report: dict[str, Any] = {"commit": (BUNDLE / "commit").read_text().strip(), "steps": {}}
    with open(folder / "gpu.log", "w", encoding="utf-8") as log:
        attempt(["nvidia-smi"], 10, log)
        for name, limit, command in steps():
            result = report["steps"][name] = attempt(command, limit, log)
            print("ok    " if result["passed"] else "FAILED", name, result.get("problem", ""))
            (folder / "gpu.json").write_text(json.dumps(report, indent=1))
    return 0 if all(step["passed"] for step in report["steps"].values()) else 1


if __name__ == "__main__":
    sys.exit(main())
