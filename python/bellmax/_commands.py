"""The commands of the command line, as functions."""

import os
from typing import Any, TypeVar

import _bellmax
import numpy as np
from numpy.typing import NDArray
from typing_extensions import Unpack

from ._decisions import Decision, PomdpSolution, evidence
from ._model import Model, Path, load
from ._options import EVIDENCE, PREFERENCES, Options, Request
from ._policies import as_policy
from ._results import NotConvergedError, Report, Solution

Result = TypeVar("Result")


def checked(result: Result, status: str, options: Options) -> Result:
    if status != "converged" and not options.get("partial"):
        raise NotConvergedError(status, result)
    return result


def hides_state(model: Model, options: Options) -> bool:
    is_pomdp = isinstance(model, Model) and model._core.partially_observable
    return is_pomdp and not options.get("fully_observable")


def solve_pomdp(model: Model, **options: Unpack[Options]) -> PomdpSolution:
    """Bounds on the optimum of a model whose state is hidden, and a policy that earns them."""
    with Request(model, options, EVIDENCE) as asked:
        core = _bellmax.solve_pomdp(model._core, asked, evidence(model, options))
    solution = PomdpSolution(model, core)
    return checked(solution, solution.status, options)


def solve(model: Model, *, schedule: bool = False, **options: Unpack[Options]) -> Solution | Any:
    """The optimal values, with true bounds, and a policy that earns them.

    With a horizon, `schedule=True` keeps the policy of every step and not only of the first. Under a
    utility or a constraint the result is a `Decision`, and for a POMDP a `PomdpSolution`.
    """
    if hides_state(model, options):
        return solve_pomdp(model, **options)
    request = Request(model, options, PREFERENCES)
    utility, constraint = options.get("utility") or "", options.get("constraint") or ""
    steps = _bellmax.Schedule() if schedule and not _bellmax.unfolds(utility) else None
    with request as asked:
        if utility or constraint:
            decision = _bellmax.decide(model._core, asked, utility, constraint, steps)
            return checked(Decision(model, decision, steps), decision.solution.status, options)
        core = _bellmax.solve(model._core, asked, steps)
    return checked(Solution(model, core, request, steps), core.status, options)


def belief(model: Model, **options: Unpack[Options]) -> NDArray[np.float64]:
    """A POMDP's probability for each state after `history`, by Bayes' rule."""
    with Request(model, options, EVIDENCE) as asked:
        return np.array(_bellmax.track(model._core, asked, evidence(model, options)))


def information(model: Model, **options: Unpack[Options]) -> Report:
    """What seeing a POMDP's state is worth: `information.once` and `information.always`."""
    with Request(model, options, EVIDENCE) as asked:
        report = Report._of(_bellmax.information(model._core, asked, evidence(model, options)))
    return checked(report, report.status, options)


def evaluate(
    model: Model, policy: Any, *, loss: bool = False, **options: Unpack[Options]
) -> Solution:
    """The values of a given policy, with true bounds.

    `policy` is a solution, a file, "uniform", an array of positions, a (states, actions) array of
    probabilities, or a dict or function from a state to an action or to a dict of probabilities.
    """
    with Request(model, options) as asked:
        core = _bellmax.evaluate(model._core, as_policy(model, policy), asked)
    solution = checked(Solution(model, core), core.status, options)
    if loss:
        solution.loss = Report._of(core.loss(model._core, solve(model, **options)._core))
    return solution


def simulate(
    model: Model,
    policy: Any = None,
    *,
    episodes: int = 10_000,
    seed: int = 1,
    max_steps: int | None = None,
    cvar: float = 0.05,
    trajectories: Path = "",
    **options: Unpack[Options],
) -> Report:
    """Sampled returns of a policy, by default the optimal one: `mean`, `quantiles` and more."""
    if policy is None:
        policy = solve(model, schedule=options.get("horizon") is not None, **options)
    sampling = _bellmax.Sampling()
    sampling.episodes, sampling.seed, sampling.tail = episodes, seed, cvar
    if max_steps is not None:
        sampling.max_steps = max_steps
    steps = os.fspath(trajectories)
    if hides_state(model, options):
        is_solution = isinstance(policy, PomdpSolution)
        vectors = (
            policy._core.policy
            if is_solution
            else _bellmax.load_alpha_policy(model._core, os.fspath(policy))
        )
        with Request(model, options, EVIDENCE) as asked:
            known = evidence(model, options)
            texts = _bellmax.simulate_pomdp(model._core, vectors, asked, sampling, steps, known)
    else:
        with Request(model, options, PREFERENCES if isinstance(policy, Decision) else ()) as asked:
            if isinstance(policy, Decision):
                model = policy.model
                policy._decision.adapt(asked)
            texts = _bellmax.simulate(model._core, as_policy(model, policy), asked, sampling, steps)
    report = Report._of(texts)
    return checked(report, report.status, options)


def verify(model: Model, **options: Unpack[Options]) -> Report:
    """Solves on `device` and on the plain reference. `agrees` says whether they do."""
    with Request(model, options) as asked:
        report = Report._of(_bellmax.verify(model._core, asked))
    return checked(report, report.status, options)


def bench(model: Model, **options: Unpack[Options]) -> Report:
    """The sweep rate of each device, and the time to solution of each algorithm."""
    with Request(model, options) as asked:
        return Report._of(_bellmax.bench(model._core, asked))


def info(model: Model) -> Report:
    """Sizes, labels, rewards, and the memory that a solve needs."""
    return Report._of(model._core.report())


def convert(model: Model | Path, output: Path, *, reward: str = "") -> list[str]:
    """Writes a model in the format that the extension names. Returns what that could not hold."""
    return (model if isinstance(model, Model) else load(model)).save(output, reward=reward)
