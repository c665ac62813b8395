"""The table and the chart."""

import math
import os
import statistics
from importlib.metadata import version
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .reachability import UNSOUND
from .timing import Comparison

HEADER = "| model | bellmax, s | error | fastest peer | its time, s | its error | ratio | others |"


def versions() -> dict[str, Any]:
    peers = {name: version(name) for name in ("quantecon", "mdpsolver", "stormpy")}
    return {"versions": peers, "cores": len(os.sched_getaffinity(0))}


def ratio(comparison: Comparison) -> float | None:
    best = comparison.best()
    return best.seconds / comparison.ours.seconds if best else None


def others(comparison: Comparison) -> str:
    best, notes = comparison.best(), []
    for solver in dict.fromkeys(run.solver for run in comparison.peers):
        runs = [run for run in comparison.peers if run.solver == solver]
        run = comparison.best(solver) or min(runs, key=lambda run: run.error)
        if run is best:
            continue
        if math.isinf(run.seconds):
            notes.append(f"{solver}: cut off")
        else:
            missed = f", error {run.error:.0e}" if solver == UNSOUND or not run.counts else ""
            notes.append(f"{solver}: {run.seconds / comparison.ours.seconds:.1f}x{missed}")
    return "; ".join(notes)


def row(comparison: Comparison) -> str:
    ours, best = comparison.ours, comparison.best()
    cells = [comparison.model, f"{ours.seconds:.3g}", f"{ours.error:.0e}"]
    if best:
        cells += [f"{best.solver} ({best.method})", f"{best.seconds:.3g}", f"{best.error:.0e}"]
        cells.append(f"{ratio(comparison):.1f}")
    else:
        cells += ["none was accurate in time", "", "", ""]
    return f"| {' | '.join([*cells, others(comparison)])} |"


def tables(results: dict[str, list[Comparison]]) -> str:
    lines = [f"{versions()}", ""]
    for suite, comparisons in results.items():
        lines += [f"## {suite}", "", HEADER, "|---" * 8 + "|", *map(row, comparisons), ""]
        if ratios := [value for value in map(ratio, comparisons) if value]:
            mean = statistics.geometric_mean(ratios)
            lines += [f"Geometric mean {mean:.1f}, worst {min(ratios):.1f}.", ""]
    return "\n".join(lines)


def chart(results: dict[str, list[Comparison]], path: Path) -> None:
    bars = [
        (f"{suite}: {comparison.model}", value, f"C{index}")
        for index, (suite, comparisons) in enumerate(results.items())
        for comparison in comparisons
        if (value := ratio(comparison))
    ]
    if not bars:
        return
    names, values, colours = zip(*bars, strict=True)
    figure = Figure(figsize=(8, 1 + 0.22 * len(bars)), layout="constrained")
    axes = figure.subplots()
    drawn = axes.barh(range(len(bars)), [value - 1 for value in values], left=1, color=colours)
    axes.bar_label(drawn, [f"{value:.1f}" for value in values], padding=2, fontsize=8)
    axes.set_yticks(range(len(bars)), names, fontsize=8)
    axes.set(xscale="log", xlabel="times faster than the fastest peer", ylim=(len(bars), -1))
    figure.savefig(path, metadata={"Date": None})
