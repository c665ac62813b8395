#!/usr/bin/env python3
"""Checks and times the CUDA back end: `.gpu/run REPORT_DIR [WORD...]`.

It writes gpu.json and gpu.log there, and ends within eight minutes. With words, it takes only the
steps whose names hold one of them. It needs the bundle that scripts/gpu-bundle makes, and for the
baselines the machine's own cuSPARSE and JAX.
"""

import json
import os
import subprocess
import sys
import tempfile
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
# The five families at about 100 million transitions.
FAMILIES = {
    "garnet": "garnet:states=1e6,actions=5,branching=20",
    "grid": "grid:side=3100",
    "inventory": "inventory:capacity=40000",
    "queue": "queue:side=2600",
    "forest": "forest:states=3.4e7",
}
LARGE = {
    "1 billion": "garnet:states=1e7,actions=5,branching=20,discount=0.9",
    "5 billion": "garnet:states=5e7,actions=5,branching=20,discount=0.9",
}
PATIENCE = "8"


def steps(scratch: Path) -> list[tuple[str, float, list[str]]]:
    """Each step's name, time limit and command; those that find faults come first."""
    program, tests, benchmarks, cusparse = (
        str(BUNDLE / "bin" / f"bellmax{name}")
        for name in ("", "_tests", "_benchmarks", "_cusparse")
    )
    cuda = ["--device", "cuda", "--json"]
    listed = [("tests", 90.0, [tests, "--gtest_filter=*/cuda*", "--gtest_brief=1"])]
    for tool in ("memcheck", "racecheck", "synccheck", "initcheck"):
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        listed.append((tool, 40, [*sanitizer, tests, "--gtest_filter=*Backends*/cuda*"]))
    for model in ("examples/grid4x3.grid", "grid:side=300,discount=1", FAMILIES["garnet"]):
        listed.append((f"verify {model}", 60, [program, "verify", model, *cuda]))
    listed.append(("copy", 10, [cusparse]))
    listed.append(
        ("sweeps", 90, [benchmarks, "--benchmark_format=json", "--benchmark_filter=cuda"])
    )
    for name, model in LARGE.items():
        listed.append((name, 40, [program, "solve", model, "--tolerance", "1e-3", *cuda]))
    for name, model in FAMILIES.items():
        for device in ("cuda", "cpu"):
            solve = [program, "solve", model, "--device", device, "--json"]
            listed.append((f"{name} on {device}", 25, [*solve, "--time-limit", PATIENCE]))
        listed.append((f"{name} on cusparse", 25, [cusparse, model, PATIENCE]))
    for name, model in FAMILIES.items():
        file = str(scratch / "model.npz")
        baseline = [sys.executable, str(BUNDLE / "jax_baseline.py"), file, PATIENCE]
        listed.append((f"{name} for jax", 20, [program, "generate", model, "--output", file]))
        listed.append((f"{name} on jax", 45, baseline))
    return listed


def ratios(results: dict[str, Any]) -> dict[str, float]:
    """How many times faster bellmax is. A baseline that was cut off gives a lower bound."""
    outputs = {name: step["output"] for name, step in results.items() if "output" in step}
    sweeps = outputs.get("sweeps", {}).get("benchmarks", [])
    planned = {
        run["name"].split("/")[1]: run
        for run in sweeps
        if run["name"].startswith("backup/") and "/cuda/" in run["name"]
    }
    found = {}
    if "nearby" in planned and "copy" in outputs:
        moved = planned["nearby"]["moved_bytes"] / (planned["nearby"]["real_time"] / 1e3)
        found["share of the copy bandwidth"] = moved / outputs["copy"]["bytes_per_second"]
    for name in FAMILIES:
        ours, sparse = outputs.get(f"{name} on cuda"), outputs.get(f"{name} on cusparse")
        if sparse and name in planned:
            sweep = sparse["seconds"]["solve"] / sparse["iterations"]
            found[f"{name} sweep, over cusparse"] = sweep / (planned[name]["real_time"] / 1e3)
        for other in ("cpu", "cusparse", "jax"):
            theirs = outputs.get(f"{name} on {other}")
            if theirs and ours and ours["status"] == "converged":
                ratio = theirs["seconds"]["solve"] / ours["seconds"]["solve"]
                found[f"{name} solve, over {other}"] = ratio
    return found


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
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    report: dict[str, Any] = {"commit": (BUNDLE / "commit").read_text().strip(), "steps": {}}
    with (
        open(folder / "gpu.log", "w", encoding="utf-8") as log,
        tempfile.TemporaryDirectory() as scratch,
    ):
        attempt(["nvidia-smi"], 10, log)
        for name, limit, command in steps(Path(scratch)):
            if not any(word in name for word in sys.argv[2:] or [""]):
                continue
            result = report["steps"][name] = attempt(command, limit, log)
            print("ok    " if result["passed"] else "FAILED", name, result.get("problem", ""))
            report["ratios"] = ratios(report["steps"])
            (folder / "gpu.json").write_text(json.dumps(report, indent=1))
    print(json.dumps(report.get("ratios"), indent=1))
    return 0 if all(step["passed"] for step in report["steps"].values()) else 1


if __name__ == "__main__":
    sys.exit(main())
