"""The sampler for a smooth likelihood of many normal unknowns: tempering with Hamiltonian moves."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..numerics import Array
from .moves import Hamiltonian, Sloped
from .tempering import temper

_EVENNESS = 0.8  # high, since each stage has only one move
_MOST_STAGES = 100


def anneal(
    likelihood: Callable[[Array], tuple[Array, Array]], start: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Points from the posterior, as (dimensions, points), and each replicate's log evidence.

    ``likelihood`` gives its log and that log's gradient. ``start`` holds points from the standard
    normal prior, as (dimensions, replicate, point).
    """
    dimensions, replicates, _ = start.shape
    population = _SmoothPopulation(likelihood, start.reshape(dimensions, -1))
    log_evidence = temper(population, replicates, rng, evenness=_EVENNESS, most_stages=_MOST_STAGES)
    return population.current.points, log_evidence


class _SmoothPopulation:
    def __init__(self, likelihood: Callable[[Array], tuple[Array, Array]], points: Array) -> None:
        self.likelihood = likelihood
        self.current = self.score(points)
        self.hamiltonian = Hamiltonian(len(points))

    def score(self, points: Array) -> Sloped:
        return Sloped(points, *self.likelihood(points))

    def log_likelihood(self) -> Array:
        return self.current.log_likelihood

    def resample(self, order: Array) -> None:
        self.current = Sloped(*(array[..., order] for array in self.current))

    def move(self, power: float, rng: np.random.Generator) -> None:
        self.current = self.hamiltonian.step(self.current, self.score, power, rng)
