"""The sampler for a theory's parameters and structures, for what is past exact reach.

`tempering` has the loop. Here a particle is one value of every parameter, with one structure for
each system whose structures are too many to sum. The other systems' structures are summed exactly.
A move is Metropolis within Gibbs: the structures given the parameters, and then the reverse.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from ..numerics import Array, logsumexp
from ..parameters import Parameterised
from .moves import Metropolis, Scored
from .space import Space

REPLICATES = 16
"""Enough that a standard error is itself known to within a fifth."""

_LEAST_STEPS = 6  # of Metropolis in one move, which takes one more for each parameter
_FINAL_ROUNDS = 3  # times the usual moves at the posterior, to part the copies of a particle
_FARTHEST = 36  # standard deviations, past which a normal tail's probability underflows

Frozen_co = TypeVar("Frozen_co", covariant=True)
Frozen = TypeVar("Frozen")
BoundTheory: TypeAlias = Parameterised
"""`Particles.theory`, with an array of one value for each particle in each uncertain parameter."""


class LogDensities(NamedTuple):
    """For each particle, log P(structure | parameters) and log P(trials | both)."""

    log_prior: Array
    log_likelihood: Array


class Particles(Protocol[Frozen_co]):
    """One system's structure in each particle. The sampler never looks inside.

    A structure may be anything that can be drawn, scored and moved: links, a partition, discrete
    or continuous choices. Hold it in arrays whose last axis is the particle. The sampler sees to
    the parameters, the tempering, the evidence, the errors and fresh draws.

    Particles must not be moved towards each other's structures, except as symmetric proposals:
    the errors come from replicates that find the posterior's modes, and weigh them, on their own.
    """

    def start(self, theory: BoundTheory, count: int, rng: np.random.Generator) -> None:
        """Draw ``count`` structures from the prior that `score` reports."""

    def keep(self, order: Array) -> Self:
        """New particles that are copies of those at these places. These ones stay as they are."""

    def score(self, theory: BoundTheory, strict: bool) -> LogDensities:
        """The prior and the likelihood. The latter includes whatever else `start` left out.

        Unless ``strict``, it may give an impossible structure a steep penalty for each fault, in
        place of -inf, so that tempering can lead from there to the possible ones.
        """

    def sweep(self, theory: BoundTheory, power: float, rng: np.random.Generator) -> None:
        """Take Markov chain steps, in place, that leave prior × likelihood^power as it is."""

    def marginals(self) -> Array:
        """Whether each of the problem's links is in each particle, as (links, particles).

        Further rows may follow, for other events whose errors decide whether a run has converged.
        """

    def frozen(self) -> Frozen_co:
        """The problem that answers questions from these structures, one for each of a batch."""

    def shown_impossible(self, theory: BoundTheory) -> bool:
        """Whether it can prove that no structure fits the trials, at any of the batch's values."""


class JointPopulation(Generic[Frozen]):
    """Parameters and structures, as a `tempering.TemperedParticles`.

    Attributes
    ----------
    coordinates
        The parameters in units that are standard normal under the prior: (dimensions, particles).
    values
        The parameters themselves, as `Space` lays them out.
    log_summed
        The log evidence of the systems that are summed exactly, with the joint priors' weight.
    particles
        The structures of each other system, by its place in the space.
    """

    def __init__(
        self,
        space: Space,
        summed: Callable[[Array], Array],
        particles: Mapping[int, Particles[Frozen]],
        bind: Callable[[int, Array], BoundTheory],
        count: int,
        rounds: int,
        rng: np.random.Generator,
    ) -> None:
        """Draw ``count`` particles from the prior. Each stage will move them ``rounds`` times.

        ``summed`` gives the exact systems' log evidence at some values, and ``bind`` gives a
        system's theory at them.
        """
        self.space, self.summed, self.bind, self.rounds = space, summed, bind, rounds
        self.particles, self.metropolis = dict(particles), Metropolis()
        self.coordinates = rng.normal(size=(len(space.continuous) + len(space.tables), count))
        self.values, self.log_summed = self._at(self.coordinates)
        for system, structures in particles.items():
            structures.start(bind(system, self.values), count, rng)

    def log_likelihood(self, strict: bool = False) -> Array:
        """Of each particle. See `Particles.score` for ``strict``."""
        return self.log_summed + self._score(self.values, strict).log_likelihood

    def resample(self, order: Array) -> None:
        """Replace the particles by copies of those at these places."""
        self.coordinates, self.values = self.coordinates[:, order], self.values[:, order]
        self.log_summed = self.log_summed[order]
        self.particles = {system: each.keep(order) for system, each in self.particles.items()}

    def move(self, power: float, rng: np.random.Generator) -> None:
        """Take Markov chain steps that leave prior × likelihood^power as it is."""
        for _ in range(self.rounds * (_FINAL_ROUNDS if power == 1 else 1)):
            self._round(power, self.coordinates, rng, tune=True)

    def offspring(self, parents: Array, partners: Array, rng: np.random.Generator) -> Self:
        """Fresh draws from the posterior: copies of the ``parents``, moved on from there.

        ``partners`` are the places of particles that show the posterior's shape.
        """
        children = copy.copy(self)
        children.resample(parents)
        for _ in range(_FINAL_ROUNDS):
            children._round(1.0, self.coordinates[:, partners], rng, tune=False)
        return children

    def _at(self, coordinates: Array) -> tuple[Array, Array]:
        values = self.space.at(coordinates.clip(-_FARTHEST, _FARTHEST))
        return values, self.summed(values) + self.space.log_tilt(values)

    def _score(self, values: Array, strict: bool = False) -> LogDensities:
        total = np.zeros((2, values.shape[1]))
        for system, structures in self.particles.items():
            total += structures.score(self.bind(system, values), strict)
        return LogDensities(*total)

    def _round(self, power: float, partners: Array, rng: np.random.Generator, tune: bool) -> None:
        for system, structures in self.particles.items():
            structures.sweep(self.bind(system, self.values), power, rng)
        if not len(self.coordinates):
            return

        def scored(coordinates: Array, values: Array, log_summed: Array) -> Scored:
            log_prior, log_likelihood = self._score(values)
            log_prior = log_prior - (coordinates**2).sum(0) / 2
            log_density = log_prior + power * (log_summed + log_likelihood)
            return Scored(coordinates, log_density, np.vstack([values, log_summed]))

        self.coordinates, _, extras = self.metropolis.run(
            scored(self.coordinates, self.values, self.log_summed),
            lambda coordinates: scored(coordinates, *self._at(coordinates)),
            partners,
            _LEAST_STEPS + len(self.coordinates),
            rng,
            tune,
        )
        self.values, self.log_summed = extras[:-1], extras[-1]


def jackknife_error(values: Array, log_weights: Array) -> Array:
    """The standard error of each row's weighted mean, from leaving out each replicate in turn."""
    weights = np.exp(log_weights - log_weights.max())
    shape = (REPLICATES, len(weights) // REPLICATES)
    sums = (values * weights).reshape(len(values), *shape).sum(2)
    totals = weights.reshape(shape).sum(1)
    without = (sums.sum(1, keepdims=True) - sums) / np.maximum(totals.sum() - totals, 1e-300)
    return np.sqrt((REPLICATES - 1) * without.var(1))


def log_evidence_error(log_weights: Array) -> float:
    """The standard error of the log of the total weight."""
    totals = logsumexp(log_weights.reshape(REPLICATES, -1))
    ratios = np.exp(totals - totals.max())
    return float(ratios.std(ddof=1) / ratios.mean() / math.sqrt(REPLICATES))
