"""Discounted models, against QuantEcon and mdpsolver."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mdpsolver
import numpy as np
import quantecon
import scipy.sparse

from . import shapes
from .timing import Comparison, Method, Setup, Timing, Vector, best_of, race

Solver = Callable[[], Callable[[], Vector]]


class LazyRows:
    """One state's rows, as lists only while they are read: all at once would not fit in memory."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.rows[index].tolist()


class Arrays:
    """A .npz model as a maximising one, with a self-loop in each terminal state."""

    def __init__(self, path: Path) -> None:
        file = np.load(path)
        self.discount = float(file["discount"])
        self.sign = -1 if file["minimize"] else 1
        actions = np.diff(file["state_offsets"])
        self.states = len(actions)
        self.owners = np.repeat(np.arange(self.states), actions)
        self.rewards = self.sign * file["rewards"]
        self.matrix = scipy.sparse.csr_matrix(
            (file["probabilities"], file["successors"], file["choice_offsets"]),
            shape=(len(self.owners), self.states),
        )
        if len(ends := np.flatnonzero(actions == 0)):
            order = np.argsort(np.append(self.owners, ends), kind="stable")
            loops = scipy.sparse.identity(self.states, format="csr")[ends]
            self.matrix = scipy.sparse.vstack([self.matrix, loops], format="csr")[order]
            self.owners = np.append(self.owners, ends)[order]
            self.rewards = np.append(self.rewards, np.zeros(len(ends)))[order]
        self.first = np.searchsorted(self.owners, np.arange(self.states + 1))
        self.actions = np.arange(len(self.owners)) - self.first[self.owners]

    def nested(self, items: Any, per_transition: bool) -> list[Any]:
        offsets = [self.first] + [self.matrix.indptr] * per_transition
        if not any(np.ptp(np.diff(ends)) for ends in offsets):
            table = items.reshape(self.states, *(ends[1] for ends in offsets))
            return [LazyRows(rows) for rows in table] if per_transition else list(table.tolist())
        flat = items.tolist()
        for level in reversed(offsets):
            ends = level.tolist()
            flat = [flat[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)]
        return list(flat)


def quantecon_methods(model: Arrays, tolerance: float) -> list[tuple[str, Method]]:
    def load(method: str, steps: int) -> Solver:
        problem = quantecon.markov.DiscreteDP(
            model.rewards, model.matrix, model.discount, model.owners, model.actions
        )
        problem.solve("mpi", max_iter=1, k=1)  # compiles its loops

        def solve() -> Callable[[], Vector]:
            # Its error is at most half of epsilon.
            result = problem.solve(method, epsilon=2 * tolerance, max_iter=10**7, k=steps)
            return lambda: result.v

        return solve

    methods = [(f"mpi, k={k}", partial(load, "mpi", k)) for k in (20, 100, 5)]
    return [*methods, ("pi", partial(load, "pi", 0)), ("vi", partial(load, "vi", 0))]


def mdpsolver_methods(model: Arrays, tolerance: float) -> list[tuple[str, Method]]:
    def load(algorithm: str, update: str, steps: int) -> Solver:
        problem = mdpsolver.model()
        problem.mdp(
            discount=model.discount,
            rewards=model.nested(model.rewards, False),
            tranMatProbs=model.nested(model.matrix.data, True),
            tranMatColumns=model.nested(model.matrix.indices, True),
        )

        def solve() -> Callable[[], Vector]:
            problem.solve(algorithm, tolerance, update, parIterLim=steps)
            return lambda: np.array(problem.getValueVector())

        return solve

    choices = [("mpi", "standard", 100), ("mpi", "standard", 10), ("vi", "standard", 1)]
    if model.matrix.nnz < 15e6:  # loading is slow, and these serial ones win on small models only
        choices += [("mpi", "gs", 100), ("vi", "gs", 1)]
    return [(f"{a}, {u}, k={k}", partial(load, a, u, k)) for a, u, k in choices]


PEERS = {"QuantEcon": quantecon_methods, "mdpsolver": mdpsolver_methods}


def compare(setup: Setup, name: str, path: Path, tolerance: float, peers: list[str]) -> Comparison:
    model = Arrays(path)
    _, truth = setup.solve(path, "--absolute", "--tolerance", tolerance / 20)

    def error_of(values: Vector) -> float:
        return float(np.abs(model.sign * values - truth).max())

    seconds, values = best_of(lambda: setup.solve(path, "--absolute", "--tolerance", tolerance))
    result = Comparison(name, Timing("bellmax", "auto", seconds, error_of(model.sign * values)))
    for peer in peers:
        # A peer that is far behind another need not finish.
        best = result.best()
        patience = min(setup.patience, 2 * best.seconds) if best else setup.patience
        methods = PEERS[peer](model, tolerance)
        result.peers += race(peer, methods, error_of, 1.05 * tolerance, patience)
    return result


def generated(setup: Setup, spec: str) -> Path:
    setup.bellmax("generate", spec, "--output", setup.scratch / "model.npz")
    return setup.scratch / "model.npz"


def family_models(setup: Setup) -> Iterator[tuple[str, Path]]:
    for name in ("garnet", "grid", "inventory", "queue", "forest"):
        if setup.only in name:
            yield name, setup.models / f"{name}.npz" if setup.models else generated(setup, name)


def untuned_models(setup: Setup) -> Iterator[tuple[str, Path]]:
    for name, source in shapes.UNTUNED.items():
        if setup.only in name:
            path = setup.scratch / "shape.npz"
            np.savez(path, **source(lambda spec: dict(np.load(generated(setup, spec)))))
            yield name, path


def families(setup: Setup) -> Iterator[Comparison]:
    for name, path in family_models(setup):
        yield compare(setup, name, path, 1e-6, list(PEERS))


def untuned(setup: Setup) -> Iterator[Comparison]:
    for name, path in untuned_models(setup):
        yield compare(setup, name, path, 1e-6, list(PEERS))


def headline(setup: Setup) -> Iterator[Comparison]:
    for states in ("1e5", "1e6", "3e6"):
        spec = f"garnet:states={states},actions=5,branching=20,rewards=normal,discount=0.9"
        if setup.only in (name := f"{states} states"):
            yield compare(setup, name, generated(setup, spec), 1e-3, ["mdpsolver"])
