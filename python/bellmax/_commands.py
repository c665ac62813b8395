"""The commands of the command line, as functions."""

import os
from typing import Any, TypeVar, cast

import _bellmax
import numpy as np
from _bellmax import InputError
from numpy.typing import NDArray
from typing_extensions import Unpack

from ._arrays import count
from ._decisions import Decision, PomdpSolution, evidence
from ._model import Model, Path, core_of, load
from ._options import EVIDENCE, PREFERENCES, QUESTION, Options, Request
from ._policies import as_policy
from ._results import NotConvergedError, Report, Solution

Result = TypeVar("Result")


def checked(result: Result, status: str, options: Options) -> Result:
    if status != "converged" and not options.get("partial"):
        raise NotConvergedError(status, result)
    return result


def answer(solution: Solution, options: Options) -> Solution:
    solution._options = options
    return checked(solution, solution.status, options)


def as_solved(policy: Any, options: Options) -> Options:
    """A solution brings its own question, unless another is asked."""
    own: Any = policy._options if isinstance(policy, Solution) else {}
    kept = (
        "initial",
        "reward",
        "fully_observable",
        *(() if options.keys() & QUESTION else QUESTION),
    )
    kept += () if options.keys() & {"maximize", "minimize"} else ("maximize", "minimize")
    return cast(Options, {name: own[name] for name in kept if name in own} | options)


def following(model: Model, policy: Any, options: Options) -> tuple[Model, Request]:
    """A policy with a memory is followed in the larger model that holds it."""
    request = Request(model, options, PREFERENCES if isinstance(policy, Decision) else ())
    if not isinstance(policy, Decision) or not policy._decision.extends(policy._given._core):
        return model, request
    if model is not policy._given and model is not policy.model:
        raise InputError("a policy with a memory serves only the model that it was made for")
    policy._decision.adapt(request.core)
    return policy.model, request


def hides_state(model: Model, options: Options) -> bool:
    return core_of(model).partially_observable and not options.get("fully_observable")


def solve_pomdp(model: Model, **options: Unpack[Options]) -> PomdpSolution:
    """Bounds on the optimum of a model whose state is hidden, and a policy that earns them."""
    with Request(model, options, EVIDENCE) as asked:
        core = _bellmax.solve_pomdp(model._core, asked, evidence(model, options))
    solution = PomdpSolution(model, core)
    return checked(solution, solution.status, options)


def solve(model: Model, *, schedule: bool = False, **options: Unpack[Options]) -> Solution | Any:
    """The optimal values, with true bounds, and a policy that earns them.

    With a horizon, `schedule=True` keeps the policy of every step and not only of the first. Under
    a utility or a constraint the result is a `Decision`, and for a POMDP a `PomdpSolution`.
    """
    if isinstance(schedule, str | os.PathLike):
        raise TypeError("schedule is True or False; the solution's save_schedule writes a file")
    if hides_state(model, options):
        return solve_pomdp(model, **options)
    utility, constraint = options.get("utility") or "", options.get("constraint") or ""
    request = Request(model, options, PREFERENCES if utility or constraint else ("checkpoint",))
    steps = _bellmax.Schedule() if schedule and not _bellmax.unfolds(utility) else None
    with request as asked:
        if utility or constraint:
            decision = _bellmax.decide(model._core, asked, utility, constraint, steps)
            return answer(Decision(model, decision, steps), options)
        core = _bellmax.solve(model._core, asked, steps, os.fspath(options.get("checkpoint") or ""))
    return answer(Solution(model, core, request, steps), options)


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
    options = as_solved(policy, options)
    model, request = following(model, policy, options)
    with request as asked:
        core = _bellmax.evaluate(model._core, as_policy(model, policy), asked)
    solution = answer(Solution(model, core), options)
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
    options = as_solved(policy, options)
    sampling = _bellmax.Sampling()
    sampling.episodes, sampling.seed, sampling.tail = (
        count(episodes, "episodes"),
        count(seed, "seed"),
        float(cvar),
    )
    if max_steps is not None:
        sampling.max_steps = count(max_steps, "max_steps")
    steps = model._output(trajectories, policy, options.get("warm_start"))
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
        model, request = following(model, policy, options)
        with request as asked:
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
    return Report._of(core_of(model).report())


def convert(model: Model | Path, output: Path, *, reward: str = "") -> list[str]:
    """Writes a model in the format that the extension names. Returns what that could not hold."""
    return (model if isinstance(model, Model) else load(model)).save(output, reward=reward)
