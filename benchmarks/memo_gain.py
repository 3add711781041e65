"""Information gain as a memo model. It is imported only where memo is installed."""

# memo's language has names that Python never defines.
# ruff: noqa: F821

import jax
import jax.numpy as jnp
import numpy as np
from memo import memo

Structure, Point, Effect = jnp.arange(2**12), jnp.arange(400), jnp.arange(2)


@jax.jit
def belief(structure, point, weights):
    return weights[structure, point]


@jax.jit
def chance(effect, structure, point, test, table):
    p = table[jnp.bitwise_count(structure & test), point]
    return jnp.where(effect == 1, p, 1 - p)


@memo
def gain(test, weights: ..., table: ...):
    learner: thinks[
        world : chooses(h in Structure, t in Point, wpp=belief(h, t, weights)),
        world : chooses(e in Effect, wpp=chance(e, h, t, test, table)),
    ]
    return learner[H[world.e] + H[world.h, world.t] - H[world.h, world.t, world.e]]


def gains(weights, table):
    """In bits, one test at a time: all of them together would take 54 GB."""
    weights, table = jnp.asarray(weights), jnp.asarray(table)
    return np.array([gain(test, weights, table) for test in range(len(weights))]) / np.log(2)
