"""Each way in, as far as a draft that still lacks its discount, start and labels."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from _bellmax import Draft, InputError, Matrix
from numpy.typing import NDArray

from ._arrays import as_csr, flat, floats, holds_sparse, integers, is_sparse, stacked


class Named(NamedTuple):
    """A draft with the user's own values for its states and actions, unless they are numbers."""

    draft: Draft
    states: Sequence[Hashable] | None = None
    actions: Sequence[Hashable] | None = None
    endings: Mapping[int, int] = {}
    """For a state, the terminal one that stands for a run that ends there."""


def from_csr(
    state_offsets: Any, choice_offsets: Any, successors: Any, probabilities: Any, rewards: Any
) -> Named:
    chances = flat(floats(probabilities, "the probabilities"), "the probabilities")
    choices = integers(choice_offsets, "the choice offsets")
    draft = Draft.csr(
        integers(state_offsets, "the state offsets"),
        choices,
        integers(successors, "the successors"),
        chances,
    )
    several = rewards if isinstance(rewards, Mapping) else {} if rewards is None else {"": rewards}
    for name, items in several.items():
        own = flat(floats(items, "the rewards"), "the rewards")
        draft.add_reward(str(name), own, len(own) == len(chances) != len(choices) - 1)
    return Named(draft)


def square_blocks(items: Any, what: str) -> list[Any]:
    blocks = [as_csr(block) for block in items]
    for action, block in enumerate(blocks):
        if block.shape != (wanted := (blocks[0].shape[0],) * 2):
            raise InputError(f"{what} of action {action} are shaped {block.shape}, not {wanted}")
    return blocks


def rewards_of_entries(blocks: list[Any], rewards: list[Any]) -> NDArray[np.float64]:
    if (len(rewards), rewards[0].shape) != (len(blocks), blocks[0].shape):
        raise InputError(f"there must be {len(blocks)} reward matrices shaped {blocks[0].shape}")
    parts = []
    for block, reward in zip(blocks, rewards, strict=True):
        rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        parts.append(floats(reward[rows, block.indices], "the rewards").ravel())
    return np.concatenate(parts)


def with_bans(rewards: Any, minimize: bool) -> NDArray[np.float64]:
    """The worst possible reward forbids an action, and the C++ side takes that to be -inf."""
    own = floats(rewards, "the rewards")
    return np.where(np.isinf(own), -own, own) if minimize else own


def from_arrays(transitions: Any, rewards: Any, minimize: bool) -> Named:
    source = "from_arrays"
    if is_sparse(transitions):
        raise InputError(f"{source}: give one matrix for each action, or use from_pairs")
    if holds_sparse(transitions) or holds_sparse(rewards):
        blocks = square_blocks(transitions, "the transitions")
        matrix = stacked(blocks)
        if holds_sparse(rewards):
            matrix.set_rewards(rewards_of_entries(blocks, square_blocks(rewards, "the rewards")))
            rewards = np.zeros(blocks[0].shape[0])
    else:
        cube = floats(transitions, "the transitions")
        if cube.ndim != 3 or cube.shape[1] != cube.shape[2]:
            raise InputError(
                f"{source}: the transitions are shaped {cube.shape}, not (actions, states, "
                "states); from_pairs takes (states, actions, states)"
            )
        matrix = Matrix.dense(cube)
    return Named(Draft.matrix(matrix, True, with_bans(rewards, minimize), source))


def from_pairs(rewards: Any, transitions: Any, states: Any, actions: Any, minimize: bool) -> Named:
    source = "from_pairs"
    if (states is None) != (actions is None):
        raise InputError(f"{source}: give both the state and the action indices, or neither")
    if is_sparse(transitions):
        shape, matrix = transitions.shape, stacked([as_csr(transitions)])
    else:
        dense = floats(transitions, "the transitions")
        shape, matrix = dense.shape, Matrix.dense(dense)
    if len(shape) != 2 and (states is not None or len(shape) != 3 or shape[0] != shape[2]):
        wanted = "(states, actions, states)" if states is None else "(pairs, states)"
        raise InputError(f"{source}: the transitions are shaped {shape}, not {wanted}")
    own = with_bans(rewards, minimize)
    if states is None:
        return Named(Draft.matrix(matrix, False, own, source))
    indices = integers(states, "the state indices"), integers(actions, "the action indices")
    return Named(Draft.pairs(matrix, *indices, flat(own, "the rewards"), source))


def as_the_same_kind(state: Any, following: Any) -> tuple[Any, Any]:
    """A state must not be split in two because one column holds it as text, or less precisely."""
    if state.dtype.kind == following.dtype.kind == "f" and state.dtype != following.dtype:
        coarser = min(state.dtype, following.dtype, key=lambda kind: kind.itemsize)
        return state.astype(coarser), following.astype(coarser)
    if state.dtype == following.dtype != object:
        return state, following
    state, following = state.astype(object), following.astype(object)
    owners = set(state.unique())
    by_text = {str(owner): owner for owner in owners}
    others = [item for item in following.unique() if item not in owners]
    if twins := {item: by_text[str(item)] for item in others if str(item) in by_text}:
        following = following.map(lambda item: twins.get(item, item)).astype(object)
    kinds = [{type(item).__name__ for item in items} for items in (owners, others)]
    if (
        others
        and not following.isin(owners).any()
        and kinds[0].isdisjoint(kinds[1])
        and kinds != [{"int"}, {"str"}]
    ):
        raise InputError(
            f"{state.name} holds {min(kinds[0])}, but {following.name} {min(kinds[1])}"
        )
    return state, following


def from_dataframe(frame: Any, columns: Sequence[str]) -> Named:
    import pandas

    frame = frame if isinstance(frame, pandas.DataFrame) else pandas.DataFrame(frame)
    known = {str(name).strip().lower().replace(" ", "_"): name for name in frame.columns}
    known |= {name: name for name in frame.columns}
    for name in columns:
        if name not in known:
            raise InputError(f"there is no column {name!r}; there are {list(frame.columns)}")
    state, action, following, probability, reward = (frame[known[name]] for name in columns)
    for column in state, action, following:
        if (missing := column.isna()).any():
            raise InputError(f"row {missing.idxmax()!r} has no {column.name}")
    state, following = as_the_same_kind(state, following)
    codes, states = pandas.factorize(pandas.concat([state, following]))
    action_codes, actions = pandas.factorize(action)
    draft = Draft.edges(
        len(states),
        integers(codes[: len(frame)], "the states"),
        integers(action_codes, "the actions"),
        integers(codes[len(frame) :], "the next states"),
        floats(probability, "the probabilities"),
        floats(reward, "the rewards"),
        [str(name) for name in actions],
    )
    draft.name_states([str(name) for name in states])
    return Named(draft, states.tolist(), actions.tolist())


def entries(table: Any) -> Any:
    return table.items() if isinstance(table, Mapping) else enumerate(table)


def from_gymnasium(table: Any) -> Named:
    rows = []
    for state, options in entries(table):
        for action, outcomes in entries(options):
            for outcome in outcomes or [(0, state, 0, False)]:
                if len(outcome) != 4:
                    raise InputError(
                        f"state {state}, action {action}: an outcome must be (probability, next "
                        f"state, reward, terminated), not {outcome}"
                    )
                rows.append((state, action, *outcome))
    if not rows:
        raise InputError("the table has no transitions")
    state, action, chance, following, reward, ends = floats(rows, "the table's items").T.copy()
    count = len(table)
    if len(stray := np.flatnonzero((following < 0) | (following >= count))):
        place = f"state {state[stray[0]]:.0f}, action {action[stray[0]]:.0f}"
        raise InputError(f"{place}: the table has no state {following[stray[0]]:.0f}")
    # A run that ends goes to a terminal twin of the state, unless nothing can happen there anyway.
    lively = (ends != 0) & np.isin(following, state[(following != state) | (reward != 0)])
    twinned, twins = np.unique(following[lively], return_inverse=True)
    following[lively] = count + twins
    draft = Draft.edges(
        count + len(twinned),
        integers(state, "the states"),
        integers(action, "the actions"),
        integers(following, "the next states"),
        chance,
        reward,
        [],
    )
    return Named(draft, endings={int(state): count + i for i, state in enumerate(twinned)})
