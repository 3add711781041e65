"""Run the sampler on the systems that share a theory, and judge what it finds."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import NotConverged, TooLarge
from ..integration.sampling import (
    REPLICATES,
    JointPopulation,
    Particles,
    jackknife_error,
    log_evidence_error,
)
from ..integration.tempering import temper
from ..numerics import Array, generator, normalised, stacked
from .abilities import Samplable
from .likelihood import Likelihood
from .problem import Bound, Problem, Structure

_EVALUATIONS = 500_000  # values of the parameters at which a run usually solves each problem
_MOST_ERROR = 0.05  # the standard error of a link's probability, past which a run is refused
_MOST_EVIDENCE_ERROR = 0.4  # of the log evidence: past it, a few replicates hold all the weight
_WANTED_ERROR, _WANTED_EVIDENCE_ERROR = 0.02, 0.15  # the same two, where a longer run is cheap
_MOST_STAGES = 5000  # several times what the largest problem within the limits takes


class _Attempt(NamedTuple):
    with_structures: int  # particles in a replicate, where each holds a structure
    parameters_only: int  # the same where they are cheaper, as they hold none
    evenness: float  # see `temper`
    rounds: int  # of moves at each stage


_USUAL = _Attempt(128, 1024, 0.7, 1)
_REFINED = _Attempt(192, 1024, 0.7, 2)  # three times the work, for about half the error
_THOROUGH = _Attempt(256, 2048, 0.85, 3)


def particles_for(likelihood: Likelihood, nodes: float | None) -> dict[int, Particles[Problem]]:
    """Particles for each system whose structures are to be sampled, by its place.

    Those are the ones past exact reach at this many ``nodes``, or under ``engine="sample"`` all
    that can be. ``nodes`` is None where the parameters will be sampled.
    """
    found, engine = {}, likelihood.problems[-1].system.engine
    for system, problem in enumerate(likelihood.solvers):
        particles = _particles(problem) if engine == "sample" else None
        if particles is None:
            try:
                probe = partial(_typical, likelihood, system)
                problem.check(probe, _EVALUATIONS if nodes is None else nodes)
            except TooLarge:
                particles = _particles(problem) if engine == "auto" else None
                if particles is None:
                    raise
        if particles is not None:
            found[system] = particles
    return found


def _particles(problem: Problem) -> Particles[Problem] | None:
    return problem.particles() if isinstance(problem, Samplable) else None


def _bound(likelihood: Likelihood, system: int, values: Array) -> Bound:
    return likelihood.space.bind(system, likelihood.problems[system].theory, values)


def _typical(likelihood: Likelihood, system: int) -> Bound:
    return _bound(likelihood, system, likelihood.space.typical())


class SampledSystems:
    """A sample from the posterior of the parameters, and of the structures that have particles.

    Attributes
    ----------
    values, log_weights
        The parameters and the weight of each particle. The total weight is the evidence, and is 0
        only where that has been shown.
    marginals, errors
        The probability of each of the last system's links, and its standard error.
    worst_error
        The largest such error, also of whatever else the particles show.
    frozen
        If the last system's structures were sampled, the problem that holds them: one for each
        particle whose weight is above 0.
    """

    frozen: Problem | None = None
    worst_error = 0.0

    def __init__(self, likelihood: Likelihood, particles: Mapping[int, Particles[Problem]]) -> None:
        self.likelihood, self.last = likelihood, len(likelihood.problems) - 1
        self.bind = partial(_bound, likelihood)
        rng = generator(likelihood.problems[-1].system.seed)
        fault = self._run(particles, _USUAL, rng)
        if fault is None and self._worth_refining(particles):
            fault = self._run(particles, _REFINED, rng)
        if fault is not None:
            fault = self._run(particles, _THOROUGH, rng)
        if fault is None:
            return
        raise NotConverged(
            f"The sampler {fault}. Give known= for some objects, fix a parameter, or allow for "
            "noise with miss= and false_alarm=."
        )

    def _worth_refining(self, particles: Mapping[int, Particles[Problem]]) -> bool:
        """Whether a usable sample is rougher than it need be, as a longer run would be quick."""
        problems = [self.likelihood.problems[system] for system in particles]
        if self.log_weights.max() == -np.inf:
            return False
        if not (problems and all(isinstance(p, Samplable) and p.cheap_to_sample for p in problems)):
            return False
        return self.worst_error > _WANTED_ERROR or self.evidence_error() > _WANTED_EVIDENCE_ERROR

    def error(self, values: Array) -> Array:
        """The standard error of the posterior mean of each row, which has a value per particle."""
        return jackknife_error(values, self.log_weights)

    def evidence_error(self) -> float:
        """The standard error of the log evidence."""
        return log_evidence_error(self.log_weights)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, list[Structure]]:
        """Fresh values of the parameters, with their structures if those were sampled too."""
        weights = normalised(self.log_weights)[1]
        size, values, structures = len(weights), [], []
        partners = rng.choice(size, size, p=weights)
        for start in range(0, count, size):
            parents = rng.choice(size, min(size, count - start), p=weights)
            children = self.population.offspring(parents, partners, rng)
            values.append(children.values)
            if self.frozen is not None:
                problem = children.particles[self.last].frozen()
                theory = self.bind(self.last, children.values)
                structures += problem.draw(theory, np.arange(len(parents)), rng)
        return np.hstack(values), structures

    def _run(
        self,
        particles: Mapping[int, Particles[Problem]],
        attempt: _Attempt,
        rng: np.random.Generator,
    ) -> str | None:
        """Sample once, and say what is wrong with the result, if anything."""
        size = attempt.with_structures if particles else attempt.parameters_only
        count = REPLICATES * size
        summed = [system for system in range(self.last + 1) if system not in particles]
        log_summed = partial(self.likelihood.log_evidence, systems=summed)
        self.population = population = JointPopulation(
            self.likelihood.space, log_summed, particles, self.bind, count, attempt.rounds, rng
        )
        from_prior, allowed = population.values, population.log_summed > -np.inf
        log_evidence = temper(
            population, REPLICATES, rng, evenness=attempt.evenness, most_stages=_MOST_STAGES
        )
        # Structures pass through impossible ones at a penalty. None may stay in one.
        possible = population.log_likelihood(strict=True) > -np.inf
        self.values = population.values
        self.log_weights = np.where(possible, log_evidence.repeat(size) - math.log(count), -np.inf)
        if self.log_weights.max() == -np.inf:
            self.marginals = self.errors = np.zeros(len(self.likelihood.problems[-1].links))
            if self._shown_impossible(from_prior, allowed):
                return None
            return "found nothing that explains the trials, and cannot show that nothing does"
        if self.last in particles:
            marginals = population.particles[self.last].marginals()
        else:
            marginals = self.likelihood.with_marginals(self.values)[1]
        links = len(self.likelihood.problems[-1].links)
        self.marginals = marginals[:links] @ normalised(self.log_weights)[1]
        # An event that no structure shows may still have about one particle's worth of mass.
        errors = np.hypot(self.error(marginals), 1 / count if particles else 0)
        self.errors, self.worst_error = errors[:links], float(errors.max(initial=0))
        if self.worst_error > _MOST_ERROR or self.evidence_error() > _MOST_EVIDENCE_ERROR:
            return (
                f"has replicates that disagree (standard error {self.worst_error:.2g} on a "
                f"probability, {self.evidence_error():.2g} on the log evidence)"
            )
        if self.last in particles:
            kept = np.flatnonzero(self.log_weights > -np.inf)
            self.frozen = population.particles[self.last].keep(kept).frozen()
        return None

    def _shown_impossible(self, from_prior: Array, allowed: Array) -> bool:
        """Whether no value of the parameters explains the trials, given draws from their prior.

        ``allowed`` says which of the draws the systems without particles allow.
        """
        if not self._covers_prior(from_prior):
            return False
        if not allowed.any():
            return True
        return any(
            structures.shown_impossible(self.bind(system, from_prior[:, allowed]))
            for system, structures in self.population.particles.items()
        )

    def _covers_prior(self, from_prior: Array) -> bool:
        """Whether these draws show every way in which the parameters make outcomes certain.

        Only that pattern decides what is possible. The patterns that were never drawn hold about
        as much of the prior as those that were drawn once (Good 1953), so there must be none.
        """
        counts: Counter[bytes] = Counter()
        batch = self.likelihood.batch
        for start in range(0, from_prior.shape[1], batch):
            values = from_prior[:, start : start + batch]
            rows = [np.zeros((0, values.shape[1]))]
            for system, problem in enumerate(self.likelihood.problems):
                rows.append(problem.chances(self.bind(system, values)))
            chances = stacked(rows)
            patterns = np.packbits(np.vstack([chances == 0, chances == 1]), axis=0)
            counts.update(pattern.tobytes() for pattern in patterns.T)
        return min(counts.values()) > 1
