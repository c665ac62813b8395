"""From the user's own values for states to their numbers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from _bellmax import InputError

from ._arrays import floats


class Names:
    def __init__(
        self,
        states: Sequence[Any],
        endings: Mapping[int, int],
        look_up: Callable[[str], int | None] | None = None,
    ) -> None:
        """`look_up` finds states that are known by their names alone."""
        self.states = states
        self.endings = endings
        self.look_up = look_up

    @cached_property
    def numbers(self) -> dict[Any, int]:
        return {state: number for number, state in enumerate(self.states)}

    def find(self, state: Any) -> int | None:
        if self.look_up is not None:
            return self.look_up(str(state))
        if isinstance(self.states, range):
            is_number = isinstance(state, int | np.integer) and not isinstance(state, bool)
            return int(state) if is_number and 0 <= state < len(self.states) else None
        try:
            return self.numbers.get(state)
        except TypeError:  # not hashable
            return None

    def number(self, state: Any, where: str) -> int:
        if (number := self.find(state)) is None:
            raise InputError(f"{where}: the model has no state {state!r}")
        return number

    def shares(self, given: Any, where: str) -> list[tuple[int, float]]:
        """Of one state, a dict or series of probabilities, or an array of them."""
        if hasattr(given, "items"):
            return [(self.number(state, where), share) for state, share in given.items()]
        if self.find(given) is not None or not isinstance(given, list | tuple | np.ndarray):
            return [(self.number(given, where), 1)]
        shares = floats(given, f"{where}: the probabilities").ravel()
        if len(shares) not in (len(self.states), len(self.states) - len(self.endings)):
            raise InputError(
                f"{where}: there are {len(shares)} probabilities for {len(self.states)} states"
            )
        return [(int(state), shares[state]) for state in np.flatnonzero(shares)]

    def members(self, given: Any, where: str) -> list[int]:
        """Of one state, several, a mask, or a test for a state."""
        own = self.states[: len(self.states) - len(self.endings)]
        if not isinstance(given, list | np.ndarray) and (
            self.find(given) is not None
            or isinstance(given, str)
            or not (callable(given) or isinstance(given, Iterable))
        ):
            given = [given]
        items = [bool(given(state)) for state in own] if callable(given) else list(given)
        is_mask = items and all(isinstance(item, bool | np.bool_) for item in items)
        if is_mask and len(items) in (len(own), len(self.states)):
            numbers: list[int] = np.flatnonzero(items).tolist()
        elif is_mask and not any(isinstance(state, bool) for state in own):
            raise InputError(f"{where}: the mask has {len(items)} items for {len(own)} states")
        else:
            numbers = [self.number(state, where) for state in items]
        return numbers + [self.endings[number] for number in numbers if number in self.endings]
