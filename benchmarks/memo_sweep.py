"""A sweep of a noisy-OR's strength as a memo model. It is imported only where memo is installed."""

# memo's language has names that Python never defines.
# ruff: noqa: F821

import jax
import jax.numpy as jnp
import numpy as np
from memo import memo

Structure, Seen = jnp.arange(2**4), jnp.arange(2)
Place = jnp.arange(-1, 4)  # of an object, or -1 for the evidence itself


@jax.jit
def prior(structure):
    return (1 / 5) ** jnp.bitwise_count(structure)  # the odds of a base rate of 1/6


@jax.jit
def chance(seen, structure, strength, codes, outcomes):
    """The probability that all the trials come out as they did, or that they do not."""
    off = 0.95 * (1 - strength) ** jnp.bitwise_count(structure & codes)
    likelihood = jnp.where(outcomes, 1 - off, off).prod()
    return jnp.where(seen == 1, likelihood, 1 - likelihood)


@jax.jit
def holds(structure, place):
    return jnp.where(place < 0, 1, structure >> place & 1)


@memo
def joint(place, strength, codes: ..., outcomes: ...):
    world: chooses(h in Structure, wpp=prior(h))
    world: chooses(seen in Seen, wpp=chance(seen, h, strength, codes, outcomes))
    return E[world.seen * holds(world.h, place)]


@jax.jit
def _rows(strengths, codes, outcomes):
    def row(strength):
        return jax.vmap(lambda place: joint(place, strength, codes, outcomes))(Place)

    masses = jax.vmap(row)(strengths)
    return jnp.column_stack([jnp.log(masses[:, 0]), masses[:, 1:] / masses[:, :1]])


def sweep(names, trials, strengths):
    """The log evidence and each object's probability, compiled once for all calls of one shape."""
    codes = np.array([sum(1 << names.index(name) for name in placed) for placed, _ in trials])
    return np.asarray(_rows(strengths, codes, np.array([seen for _, seen in trials])))
