"""Integrate one theory's parameters over its problems' sums."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

from ..errors import TooLarge
from ..integration.quadrature import MOST_PARAMETERS, Rule, integrate
from ..integration.sampling import Particles
from ..numerics import NO_ROWS, Array, logsumexp, normalised
from .abilities import HasOwnParameters, Inexact
from .likelihood import Likelihood
from .problem import Bound, Problem
from .sampled import SampledSystems, particles_for

if TYPE_CHECKING:
    from .base import Theory

Integrator = Literal["auto", "lattice", "panels", "sampling"]
"""The ways to integrate continuous parameters. "auto" takes the first of the others that works."""

_USUAL_POINTS = {0: 1, 1: 150, 2: 6_000, 3: 200_000}  # of a quadrature, by its dimensions
_MOST_COMBINATIONS = 2**20  # of discrete parameters; each is kept as a node
_MOST_QUADRATURE_POINTS = 40 * _MOST_COMBINATIONS  # most of which are not kept
_ROUNDING = 1e-12


class Branch(NamedTuple):
    """One theory of a mixture, with its weight and the systems that it has already met."""

    name: str
    theory: Theory
    log_weight: float = 0.0
    history: tuple[Problem, ...] = ()


class Nodes(NamedTuple):
    """Values of the parameters, with their posterior log-weights and this system's log evidence."""

    values: Array  # as (parameters, nodes)
    log_weights: Array
    log_evidence: Array


class Integral:
    """Integrates one branch over its history and one more system.

    Discrete parameters are summed, up to three continuous ones go to a quadrature, and anything
    larger is sampled. Each way ends in the same thing: weighted `nodes`.

    Attributes
    ----------
    problem
        The theory bound to the last system. Ask it about variables, links and abilities.
    solver
        What does that problem's sums: itself, pgmpy, or the particles that were sampled.
    structures_sampled
        Whether the solver holds one sampled structure for each node.
    log_total, log_mass
        The log probability of all the evidence; and that with the branch's log-weight added.
    is_prior
        Whether there is no evidence, so that the parameters still have their independent priors.
        The quadrature then waits until a question needs it, which a draw does not.
    """

    sample: SampledSystems | None = None
    structures_sampled = False

    def __init__(self, branch: Branch, problem: Problem, integrator: Integrator = "auto") -> None:
        if branch.history and isinstance(problem, HasOwnParameters) and problem.transfers_own:
            problem = problem.with_all_parameters()
        self.branch, self.problem, self.integrator = branch, problem, integrator
        self.likelihood = Likelihood((*branch.history, problem))
        self.space, self.solver = self.likelihood.space, self.likelihood.solvers[-1]

        dimensions = len(self.space.continuous)
        points = self.space.combinations * _USUAL_POINTS.get(dimensions, math.inf)
        too_many = points > (_MOST_QUADRATURE_POINTS if dimensions else _MOST_COMBINATIONS)
        asked = problem.system.engine == "sample" and (dimensions > 0 or points > 1)
        sample_parameters = too_many or asked or integrator == "sampling"
        particles = particles_for(self.likelihood, None if sample_parameters else points)
        self.batch = self.likelihood.batch
        self.is_prior = bool(dimensions) and not particles and self._has_no_evidence()
        if sample_parameters or particles:
            self.log_total = self._sample(particles)
        elif self.is_prior:
            self.log_total = 0.0
        elif self.rule:
            self.log_total = float(self.rule.quadrature.log_total)
        else:
            self.log_total = self._add_up()
        self.log_mass = branch.log_weight + self.log_total
        self._inner_error, self._sampled_within = 0.0, False
        if isinstance(problem, Inexact):
            self._inner_error, self._sampled_within = problem.accuracy(self)  # type: ignore[arg-type]
            if self._sampled_within:
                self.errors = np.maximum(self.errors, self._inner_error)

    # How it was done, and how well.

    @property
    def method(self) -> str:
        """How the structures were summed, and the parameters."""
        if self.structures_sampled:
            return self.solver.method
        if self.sample:
            return f"{self.solver.method}, sampled parameters"
        if self.space.continuous:
            return f"{self.solver.method}, quadrature"
        return self.solver.method

    @property
    def approximate(self) -> bool:
        """Whether anything was sampled."""
        return self.sample is not None or self._sampled_within

    @cached_property
    def errors(self) -> Array | float:
        """The estimated error of each link's probability, or one for all: 0 for a finite sum."""
        return float(self.rule.quadrature.error) if self.rule else 0.0

    @property
    def error(self) -> float:
        """The largest estimated error of a probability."""
        unlinked = self.sample.worst_error if self.sample else 0.0
        return float(np.max(self.errors, initial=max(self._inner_error, unlinked)))

    # The three ways.

    def _add_up(self) -> float:
        values, log_prior = self.space.crossed(NO_ROWS)
        log_evidence, marginals = self.likelihood.with_marginals(values)
        self._summed = values, log_prior, log_evidence
        if len(log_prior) == 1:  # the commonest case, which has nothing to weigh
            self.marginals = marginals[:, 0]
            return float(log_prior[0] + log_evidence[0])
        log_total, shares = normalised(log_prior + log_evidence)
        self.marginals = np.einsum("ln,n->l", marginals, shares)
        return float(log_total)

    @cached_property
    def rule(self) -> Rule | None:
        """The quadrature, if the parameters have one."""
        if self.sample or self.integrator == "sampling" or not self.space.continuous:
            return None
        likelihood = self.likelihood
        return integrate(
            self.space.continuous, likelihood.integrand(), likelihood.plan(), self.integrator
        )

    def _has_no_evidence(self) -> bool:
        problem = self.problem
        if self.branch.history or problem.events or problem.system.known or self.space.tilts:
            return False
        if self.space.combinations > self.batch:
            return False
        # The theory may allow no structure, or none for some values of a hidden attribute.
        values, _ = self.space.crossed(self.space.typical()[: len(self.space.continuous), :1])
        return bool(np.abs(self.likelihood.log_evidence(values)).max() < _ROUNDING)

    def _sample(self, particles: dict[int, Particles[Problem]]) -> float:
        if self.problem.system.engine == "exact":
            raise TooLarge(
                f"There are {len(self.space.continuous)} continuous parameters and "
                f"{self.space.combinations:,} combinations of discrete ones. The limits for "
                f"engine='exact' are {MOST_PARAMETERS} and {_MOST_COMBINATIONS:,}. Fix some, or "
                "let it sample."
            )
        self.sample = SampledSystems(self.likelihood, particles)
        self.marginals, self.errors = self.sample.marginals, self.sample.errors
        if self.sample.frozen is not None:
            self.solver, self.structures_sampled = self.sample.frozen, True
            self.batch = len(self.sample.log_weights)
        return float(logsumexp(self.sample.log_weights))

    # The result.

    @cached_property
    def marginals(self) -> Array:
        """The probability of each of the problem's links."""
        links = len(self.problem.links)
        if self.rule and self.likelihood.integrand().first_chance == links:  # all were watched
            return self.rule.quadrature.means[:links]
        return self.mean(lambda theory: self.solver.solve(theory).marginals)

    @cached_property
    def nodes(self) -> Nodes:
        """The posterior over parameters, as weighted points."""
        if self.sample:
            values, log_weights = self.sample.values, self.sample.log_weights
        elif self.rule:
            values, log_prior = self.space.crossed(self.rule.quadrature.points)
            log_prior += self.rule.quadrature.log_weights.repeat(self.space.combinations)
            log_evidence = self.likelihood.log_evidence(values)
            log_weights = log_prior + log_evidence
        else:
            values, log_prior, log_evidence = self._summed
            log_weights = log_prior + log_evidence
        possible = log_weights > -np.inf
        values, log_weights = values[:, possible], log_weights[possible]
        if self.sample or self.branch.history:  # the evidence so far was not this system's alone
            parts = [
                np.broadcast_to(self.solver.log_evidence(theory), weights.shape)
                for theory, weights in self.batches_of(values, log_weights)
            ]
            log_evidence = np.concatenate([np.zeros(0), *parts])
        else:
            log_evidence = log_evidence[possible]
        return Nodes(values, log_weights - logsumexp(log_weights), log_evidence)

    def on_points(self, points: Array, log_weights: Array) -> Self:
        """The same with the `nodes` of another rule, whose accuracy the caller must check."""
        assert self.rule is not None
        other = copy.copy(self)
        quadrature = self.rule.quadrature._replace(points=points, log_weights=log_weights)
        other.rule = self.rule._replace(quadrature=quadrature)
        vars(other).pop("nodes", None)
        return other

    def bound(self, values: Array) -> Bound:
        """This system's theory with these values of the parameters."""
        return self.space.bind(len(self.branch.history), self.problem.theory, values)

    def batches_of(
        self, values: Array, weights: Array, size: int = 0
    ) -> Iterator[tuple[Bound, Array]]:
        """The theory bound to these values, at most ``size`` at a time, with their weights."""
        # Sampled structures are matched to their nodes by place, so those are never split.
        if not size or size > self.batch or self.structures_sampled:
            size = self.batch
        for start in range(0, len(weights), size):
            yield self.bound(values[:, start : start + size]), weights[start : start + size]

    def batches(self, size: int = 0) -> Iterator[tuple[Bound, Array]]:
        """The theory bound to the nodes, a batch at a time, with their posterior log-weights."""
        return self.batches_of(self.nodes.values, self.nodes.log_weights, size)

    def mean(self, function: Callable[[Bound], Array]) -> Array:
        """The posterior mean of a function of the parameters, whose last axis is the batch."""
        parts = [(function(theory) * np.exp(weights)).sum(-1) for theory, weights in self.batches()]
        return np.sum(parts, axis=0)
