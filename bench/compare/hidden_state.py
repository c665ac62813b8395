"""How soon a POMDP's bounds come within given gaps."""

from collections.abc import Iterator

import bellmax

from .timing import Setup

GAPS = {"hallway.pomdp": 0.226, "tag-avoid.pomdp.gz": 4.65, "4x3.95.pomdp": 1e-5}


def gaps(setup: Setup) -> Iterator[str]:
    if setup.corpus is None:
        return
    yield "| model | gap | seconds | lower | upper | simulated |"
    yield "|---" * 6 + "|"
    for name, gap in GAPS.items():
        model = bellmax.load(setup.corpus / "cassandra" / name)
        found = bellmax.solve(model, tolerance=gap, time_limit=setup.patience)
        mean = bellmax.simulate(model, found, episodes=2000).mean
        bounds = f"{found.initial.lower:.6g} | {found.initial.upper:.6g}"
        sampled = f"{mean.lower:.3g} to {mean.upper:.3g}"
        yield f"| {name} | {gap} | {found.seconds:.3g} | {bounds} | {sampled} |"
