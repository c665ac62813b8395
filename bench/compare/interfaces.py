"""The Python package beside the command line."""

import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse

import bellmax

from .timing import Setup, best_of


def python_figures(setup: Setup) -> Iterator[str]:
    yield "| figure | Python | command line |"
    yield "|---|---|---|"
    for spec in ("garnet", "grid", "inventory", "queue", "forest"):
        model = bellmax.generate(spec)
        ours = min(timeit.repeat(partial(bellmax.solve, model, device="cpu"), number=1, repeat=5))
        yield f"| {spec}, s | {ours:.3g} | {best_of(partial(setup.solve, spec))[0]:.3g} |"

    states, actions, branching = 500_000, 5, 20
    rows, random = states * actions, np.random.default_rng(1)
    successors = random.integers(0, states, rows * branching, np.int32)
    parts = np.full(len(successors), 1 / branching), successors, branching * np.arange(rows + 1)
    matrix, rewards = scipy.sparse.csr_array(parts, (rows, states)), random.random(rows)
    blocks = [matrix[action::actions] for action in range(actions)]
    offsets = actions * np.arange(states + 1)
    for make in (
        partial(
            bellmax.Model.from_csr, offsets, matrix.indptr, matrix.indices, matrix.data, rewards
        ),
        partial(bellmax.Model.from_pairs, rewards, matrix, *np.divmod(np.arange(rows), actions)),
        partial(bellmax.Model.from_arrays, blocks, rewards.reshape(states, actions)),
    ):
        rate = matrix.nnz / min(timeit.repeat(make, number=1, repeat=3)) / 1e6
        yield f"| {make.func.__name__}, M transitions/s | {rate:.0f} | |"

    for spec in ("garnet:states=5,actions=2,branching=3", "grid:side=4,discount=1"):
        once = partial(bellmax.solve, bellmax.generate(spec))
        yield f"| {spec}, microseconds | {1e3 * min(timeit.repeat(once, number=1000)):.0f} | |"
