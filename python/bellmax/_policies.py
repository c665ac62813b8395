"""Each form in which a user may give a policy."""

import os
from collections.abc import Mapping
from typing import Any

import _bellmax
import numpy as np
from _bellmax import InputError, Policy, Schedule

from ._arrays import floats, integers, rectangular
from ._decisions import Decision
from ._model import Model
from ._results import Solution


def by_name(model: Model, policy: Any) -> Policy:
    offsets = model._core.state_offsets.astype(int)
    weights = np.zeros(offsets[-1])
    for number, state in enumerate(model.states):
        actions = model._actions_at(number)
        if not actions or (
            len(actions) == 1 and isinstance(policy, Mapping) and state not in policy
        ):
            weights[offsets[number] : offsets[number + 1]] = 1
            continue
        if isinstance(policy, Mapping) and state not in policy:
            raise InputError(f"the policy has no action for state {state!r}")
        chosen = policy[state] if isinstance(policy, Mapping) else policy(state)
        for action, share in (chosen if isinstance(chosen, Mapping) else {chosen: 1}).items():
            if action not in actions:
                raise InputError(f"state {state!r} has no action {action!r}; it has {actions}")
            weights[offsets[number] + actions.index(action)] = share
    return weighted(model, weights)


def weighted(model: Model, weights: Any) -> Policy:
    counts = np.diff(model._core.state_offsets).astype(int)
    sums = np.bincount(np.repeat(np.arange(len(model)), counts), weights, len(model))
    if len(odd := np.flatnonzero(~(abs(sums - 1) <= 1e-5) & (counts > 0))):
        raise InputError(
            f"state {model.states[odd[0]]!r}: the probabilities of its actions sum to "
            f"{sums[odd[0]]:.10g}, not 1"
        )
    return Policy.weighted(weights)


def from_array(model: Model, policy: Any) -> Policy:
    array = rectangular(policy, "the policy's items")
    if array.ndim == 1:
        actions = integers(array, "the policy's actions").clip(-2, 2**31 - 1).astype(np.int32)
        return Policy.deterministic(model._core, actions)
    counts = np.diff(model._core.state_offsets).astype(int)
    if array.shape != (wanted := (len(model), int(counts.max()))):
        raise InputError(f"the policy's probabilities are shaped {array.shape}, not {wanted}")
    return weighted(
        model, floats(array, "the policy's items")[np.arange(wanted[1]) < counts[:, None]]
    )


def as_policy(model: Model, policy: Any) -> Policy | Schedule:
    if isinstance(policy, Decision):
        if (randomised := policy._decision.randomised) is not None:
            return randomised
        if policy._decision.timeless:
            return from_array(model, policy.policy)
    if isinstance(policy, Solution):
        return (
            policy._steps() if policy.objective == "horizon" else from_array(model, policy.policy)
        )
    if isinstance(policy, str) and policy == "uniform":
        return Policy.uniform(model._core)
    if isinstance(policy, str | os.PathLike):
        return _bellmax.load_policy(model._core, os.fspath(policy))
    if isinstance(policy, Mapping) or callable(policy):
        return by_name(model, policy)
    return from_array(model, policy)
