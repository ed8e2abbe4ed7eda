"""JAX, with many updates compiled into one call so that Python's overhead does not count."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import median_seconds

WIDTHS = [4, 64, 64, 2]
UPDATES_PER_CALL = 500

Layers = list[tuple[jax.Array, jax.Array]]
State = tuple[Layers, optax.OptState]


def loss(layers: Layers, inputs: jax.Array, targets: jax.Array) -> jax.Array:
    for weight, bias in layers[:-1]:
        inputs = jnp.tanh(inputs @ weight + bias)
    weight, bias = layers[-1]
    return jnp.mean((inputs @ weight + bias - targets) ** 2)


def mlp_update(settings: dict[str, Any]) -> float:
    """Microseconds for one forward pass, backward pass and Adam step."""
    rng = np.random.default_rng(0)

    def normal(*shape: int) -> jax.Array:
        return jnp.asarray(rng.standard_normal(shape, dtype=np.float32))

    layers = [(normal(rows, columns) / rows**0.5, jnp.zeros(columns)) for rows, columns in pairwise(WIDTHS)]
    inputs, targets = normal(settings["batch"], WIDTHS[0]), normal(settings["batch"], WIDTHS[-1])
    adam = optax.adam(3e-4)

    def train(state: State, inputs: jax.Array, targets: jax.Array) -> object:
        def update(state: State, _: None) -> tuple[State, None]:
            layers, moments = state
            changes, moments = adam.update(jax.grad(loss)(layers, inputs, targets), moments)
            return (optax.apply_updates(layers, changes), moments), None

        return jax.lax.scan(update, state, length=UPDATES_PER_CALL)[0]

    compiled, state = jax.jit(train), (layers, adam.init(layers))
    return median_seconds(lambda: jax.block_until_ready(compiled(state, inputs, targets))) / UPDATES_PER_CALL * 1e6
