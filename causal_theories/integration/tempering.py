"""Tempered sequential Monte Carlo (Del Moral, Doucet & Jasra 2006), the one sampler's loop.

Particles start from the prior, and follow prior × likelihood^power as the power rises from 0 to 1.
Each stage raises the power as far as the weights stay even, resamples, and moves the particles by
Markov chain steps. The product of the stages' mean weights estimates the evidence.

The particles form replicates that are resampled apart, so that their spread gives a standard
error. Arrays have the particles on their last axis, in order of replicate. The cost is one move of
every particle at each stage, and the stages grow with the root of the number of unknowns.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from ..numerics import Array, logsumexp
from ..progress import progress_bar

_SHRINK = 0.8  # of a rise in the power that would leave the weights too uneven
_MOST_SHRINKS = 400  # which reach a rise of 1e-39
_BAR_ROOT = 0.25  # the power rises slowly at first, and this root of it rises about evenly


class TemperedParticles(Protocol):
    """All the particles of a run. It starts as a sample from the prior."""

    def log_likelihood(self) -> Array:
        """Of each particle."""

    def resample(self, order: Array) -> None:
        """Replace the particles by copies of those at these places."""

    def move(self, power: float, rng: np.random.Generator) -> None:
        """Take Markov chain steps that leave prior × likelihood^power as it is."""


def temper(
    population: TemperedParticles,
    replicates: int,
    rng: np.random.Generator,
    *,
    evenness: float,
    most_stages: int,
) -> Array:
    """Carry a population to the posterior, and return each replicate's log evidence.

    ``evenness`` is the share of the effective sample size that each stage keeps. The last stage
    allowed rises to 1 however uneven that is, and the replicates' spread then shows the damage.
    """
    power, log_evidence = 0.0, np.zeros(replicates)
    with progress_bar(1, "Sampling") as bar:
        for stage in range(1, most_stages + 1):
            log_likelihood = population.log_likelihood().reshape(replicates, -1)
            if log_likelihood.max() == -np.inf:
                return np.full(replicates, -np.inf)
            rest = 1 - power
            rise = rest if stage == most_stages else _largest_rise(log_likelihood, rest, evenness)
            power = 1.0 if rise == rest else power + rise
            log_weights = rise * log_likelihood
            log_evidence += logsumexp(log_weights) - math.log(log_weights.shape[1])
            population.resample(_systematic(log_weights, rng))
            population.move(power, rng)
            bar.update(max(0, power**_BAR_ROOT - bar.n))
            if power == 1:
                break
    return log_evidence


def _largest_rise(log_likelihood: Array, most: float, evenness: float) -> float:
    """The largest rise that keeps this share of the possible particles' effective sample size."""
    gaps = log_likelihood[log_likelihood > -np.inf] - log_likelihood.max()
    rise = most
    for _ in range(_MOST_SHRINKS):
        weights = np.exp(rise * gaps)
        if weights.sum() ** 2 >= evenness * len(gaps) * (weights @ weights):
            break
        rise *= _SHRINK
    return rise


def _systematic(log_weights: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling within each row: the places, in the flat array, of those to keep."""
    size, places = log_weights.shape[1], []
    for replicate, row in enumerate(log_weights):
        if row.max() == -np.inf:  # its evidence is 0, so it no longer counts
            row = np.zeros(size)
        edges = np.cumsum(np.exp(row - row.max()))
        marks = (np.arange(size) + rng.random()) * edges[-1] / size
        places.append(replicate * size + np.searchsorted(edges[:-1], marks, "right"))
    return np.concatenate(places)
