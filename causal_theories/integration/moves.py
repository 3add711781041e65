"""Markov chain moves for continuous unknowns. Points are arrays of shape (dimensions, particles).

Each move takes its scale and direction from other particles, and tunes the length of its steps by
how many are accepted. Moves for structures belong to their problems: see `sampling.Particles`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numerics import LOWEST, Array

_METROPOLIS_ACCEPTANCE = 0.3  # near the best rate for a random walk in a few dimensions
_LOG10_SCALES = (-0.5, 0.3)  # steps vary over this range, as a posterior may have several widths
_JUMPS = 0.1  # the share of steps that take a whole difference, which leads from mode to mode

_HAMILTONIAN_ACCEPTANCE = 0.75
_LEAPFROG_STEPS = 6
_LONGEST_LEAP = 1.5  # in standard deviations. The leapfrog method is unstable past 2


def _accepted(log_ratio: Array, rng: np.random.Generator) -> Array:
    """The Metropolis rule."""
    return -rng.exponential(size=len(log_ratio)) < log_ratio


class Scored(NamedTuple):
    """Points with their log density, and any rows of by-products that should move with them."""

    points: Array
    log_density: Array
    extras: Array


class Metropolis:
    """Differential evolution Metropolis (ter Braak 2006). A step costs one density for each point.

    It proposes to add a multiple of the difference between two partners, which are other points
    from about the same distribution. It needs no gradient, and so suits steps and walls.
    """

    def __init__(self, scale: float = 1.0) -> None:
        self.scale = scale

    def run(
        self,
        current: Scored,
        score: Callable[[Array], Scored],
        partners: Array,
        steps: int,
        rng: np.random.Generator,
        tune: bool = False,
    ) -> Scored:
        """Take some steps from each point. Tune only among many points, or it biases them."""
        count = len(current.log_density)
        for _ in range(steps):
            one, other = rng.integers(partners.shape[1], size=(2, count))
            scales = self.scale * 10 ** rng.uniform(*_LOG10_SCALES, count)
            scales[rng.random(count) < _JUMPS] = 1
            proposed = score(current.points + scales * (partners[:, one] - partners[:, other]))
            # The floor keeps the ratio of two densities of 0 from being undefined.
            taken = _accepted(proposed.log_density - np.maximum(current.log_density, LOWEST), rng)
            current = Scored(*(np.where(taken, new, old) for new, old in zip(proposed, current)))
            if tune:
                self.scale *= float(np.exp(taken.mean() - _METROPOLIS_ACCEPTANCE))
        return current


class Sloped(NamedTuple):
    """Points with their log-likelihood and its gradient."""

    points: Array
    log_likelihood: Array
    gradient: Array


class Hamiltonian:
    """Hamiltonian Monte Carlo (Neal 2011) under a standard normal prior.

    A step costs six gradients for each point, and crosses hundreds of dimensions at once.
    """

    def __init__(self, dimensions: int) -> None:
        self.leap = dimensions**-0.25

    def step(
        self,
        current: Sloped,
        score: Callable[[Array], Sloped],
        power: float,
        rng: np.random.Generator,
    ) -> Sloped:
        """One trajectory from each point, for prior × likelihood^power."""
        dimensions, count = current.points.shape
        # Each half steps by the other's spread, as points that steer themselves bias the evidence.
        spreads = np.array([np.cov(half) for half in np.split(current.points, 2, 1)[::-1]])
        roots = np.linalg.cholesky(spreads * (1 + np.eye(dimensions) * dimensions / count))

        def force(at: Sloped) -> Array:
            return _by_half(roots.swapaxes(1, 2), power * at.gradient - at.points)

        def energy(at: Sloped, momentum: Array) -> Array:
            return (at.points**2 + momentum**2).sum(0) / 2 - power * at.log_likelihood

        momentum, leaps = rng.normal(size=(dimensions, count)), self.leap * rng.random(count)
        before, proposed = energy(current, momentum), current
        push = leaps * force(current) / 2
        for _ in range(_LEAPFROG_STEPS):
            momentum += push
            proposed = score(proposed.points + leaps * _by_half(roots, momentum))
            push = leaps * force(proposed) / 2
            momentum += push
        taken = _accepted(before - energy(proposed, momentum), rng)
        self.leap = min(_LONGEST_LEAP, self.leap * 4 ** (taken.mean() - _HAMILTONIAN_ACCEPTANCE))
        return Sloped(*(np.where(taken, new, old) for new, old in zip(proposed, current)))


def _by_half(matrices: Array, points: Array) -> Array:
    """The first matrix times the first half of the points, and the second times the rest."""
    return np.hstack([matrix @ half for matrix, half in zip(matrices, np.split(points, 2, 1))])
