"""`--algorithm auto` against each fixed algorithm."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from . import discounted, reachability
from .timing import Comparison, Setup, Timing, best_of


def against_fixed(setup: Setup, name: str, path: Path, options: list[str]) -> Comparison:
    def timing(algorithm: str, limit: float) -> Timing:
        arguments = [path, *options, "--algorithm", algorithm, "--time-limit", limit]
        try:
            return Timing("bellmax", algorithm, best_of(lambda: setup.solve(*arguments))[0], 0)
        except RuntimeError:
            return Timing("bellmax", algorithm, math.inf, math.inf, counts=False)

    ours = timing("auto", setup.patience)
    fixed = ("vi", "gauss-seidel", "pi", "modified-pi")
    return Comparison(name, ours, [timing(each, 1.5 * ours.seconds + 0.01) for each in fixed])


def compare(setup: Setup) -> Iterator[Comparison]:
    for name, path in chain(discounted.family_models(setup), discounted.untuned_models(setup)):
        yield against_fixed(setup, name, path, ["--absolute"])
    for name, path, question in reachability.qvbs_questions(setup):
        yield against_fixed(setup, question.title(name), path, question.options())
