"""Value iteration in JAX, as mdpax runs it: `jax_baseline.py MODEL.npz SECONDS`.

Every state has the same number of actions and every action of outcomes, padded where need be. It
works in doubles, stops by bellmax's span rule, and prints one JSON object.
"""

import json
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

TOLERANCE = 1e-6


def padded(items: Any, offsets: Any, filler: float) -> Any:
    lengths = np.diff(offsets)
    table = np.full((len(lengths), lengths.max(), *items.shape[1:]), filler, items.dtype)
    table[np.arange(lengths.max()) < lengths[:, None]] = items
    return table


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    file = np.load(sys.argv[1])
    states, choices = file["state_offsets"].astype(int), file["choice_offsets"].astype(int)
    discount = float(file["discount"])
    horizon = discount / (1 - discount)
    rewards = padded(-file["rewards"] if file["minimize"] else file["rewards"], states, -np.inf)
    rewards[np.diff(states) == 0] = 0
    successors = padded(padded(file["successors"].astype(np.int32), choices, 0), states, 0)
    probabilities = padded(padded(file["probabilities"], choices, 0), states, 0)
    model = [jnp.asarray(array) for array in (rewards, successors, probabilities)]

    def step(values: Any, rewards: Any, successors: Any, probabilities: Any) -> tuple[Any, Any]:
        new = (rewards + discount * (probabilities * values[successors]).sum(axis=2)).max(axis=1)
        least, most = (new - values).min(), (new - values).max()
        size = jnp.abs(new + horizon * (least + most) / 2)
        scale = jnp.maximum(size.min(), jnp.minimum(1, size.max()))
        return new, horizon * (most - least) / 2 <= TOLERANCE * scale

    sweep = jax.jit(step)
    values = jnp.zeros(len(rewards))
    sweep(values, *model)[0].block_until_ready()
    start, sweeps, converged = time.perf_counter(), 0, False
    while not converged and time.perf_counter() - start < float(sys.argv[2]):
        values, met = sweep(values, *model)
        sweeps, converged = sweeps + 1, bool(met)
    result = {
        "status": "converged" if converged else "time-limit",
        "device": jax.default_backend(),
        "iterations": sweeps,
        "seconds": {"solve": time.perf_counter() - start},
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
