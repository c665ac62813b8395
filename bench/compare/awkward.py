"""Models of awkward shapes, each written to a file with about `size` of what makes it awkward."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from .shapes import regular

HEADER = "state,action,next_state,probability,reward"


def write(path: Path, *parts: Iterable[str]) -> None:
    with path.open("w") as file:
        for lines in parts:
            file.writelines(line + "\n" for line in lines)


def many_actions(path: Path, size: int) -> None:
    rows = (f"s,a{i},{to},0.5,{-1 - i % 997}" for i in range(size) for to in ("s", "end"))
    write(path, [HEADER], rows)


def long_row(path: Path, size: int) -> None:
    """One state leads to all others, and they mostly lead back."""
    size *= 10
    np.savez(
        path,
        state_offsets=np.r_[np.arange(size + 1), size],
        choice_offsets=np.r_[0, size + 2 * np.arange(size)],
        successors=np.r_[1 + np.arange(size), np.tile([0, size], size - 1)],
        probabilities=np.r_[np.full(size, 1 / size), np.tile([0.75, 0.25], size - 1)],
        rewards=-np.random.default_rng(1).random(size),
    )


def tiny_components(path: Path, size: int) -> None:
    """Pairs of states that may swap for ever, or may go on to the next pair."""
    states = np.arange(2 * size)
    onward = np.minimum(states + 2, 2 * size - 1)
    successors = np.stack([states ^ 1, states ^ 1, states ^ 1, onward], 1).reshape(-1, 2, 2)
    rewards = np.random.default_rng(1).random((2 * size, 2)) - 1
    rewards[-2:] = 0
    np.savez(path, **regular(successors, 0.5, rewards, 1))


def long_names(path: Path, size: int) -> None:
    name = "x" * (size // 10)
    write(path, [HEADER], (f"{name}{i},{name},{name}{(i + 1) % 100},1,{i}" for i in range(100)))


def many_labels(path: Path, size: int) -> None:
    write(
        path,
        [f"{size} {size} {size}"],
        (f"{i} 0 {min(i + 1, size - 1)} 1" for i in range(size)),
    )
    names = " ".join(f'{i}="{f"l{i}" if i else "init"}"' for i in range(size))
    write(path.with_suffix(".lab"), [names], (f"{i}: {i}" for i in range(size)))


def corridor(path: Path, size: int) -> None:
    """A POMDP: a walk along a line, whose noisy signs tell roughly where one is."""
    size = max(size // 100, 4)
    head = ["discount: 0.9", "values: reward", f"states: {size}", "actions: 2", "observations: 4"]
    write(
        path,
        [*head, "start include: 0 1 2"],
        (
            f"T: {a}: {s}: {(s + step) % size} {chance}"
            for s in range(size)
            for a, way in enumerate((1, -1))
            for step, chance in ((way, 0.8), (0, 0.2))
        ),
        (f"O: *: {s}: {(s + i) % 4} {p}" for s in range(size) for i, p in enumerate((0.8, 0.2))),
        (f"R: *: {s}: *: * 1" for s in range(3, size, 7)),
    )


FILES: dict[str, Callable[[Path, int], None]] = {
    "actions.csv": many_actions,
    "row.npz": long_row,
    "components.npz": tiny_components,
    "names.csv": long_names,
    "labels.tra": many_labels,
    "corridor.pomdp": corridor,
}
