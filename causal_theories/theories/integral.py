"""Integrate one theory's parameters over its engine's sums."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import TooLarge
from ..integration.lattice import Integrand, Rule
from ..integration.panels import integrate
from ..integration.sampling import Sample, sample
from ..integration.space import Space
from ..numerics import NO_ROWS, Array, logsumexp, stacked
from .abilities import ChecksWithPgmpy, Inexact, Samplable
from .listed import PgmpyProblem
from .problem import Problem, Solution

_POINTS = {0: 1, 1: 150, 2: 6_000, 3: 200_000}  # that an integral usually takes
_MOST_COMBINATIONS = 2**20
_SAMPLED_POINTS = 500_000
_MOST_WATCHED = 24


class Branch(NamedTuple):
    """One theory of a mixture, with its weight and the systems that it has already met."""

    name: str
    theory: Any
    log_weight: float = 0.0
    history: tuple[Problem, ...] = ()


class Nodes(NamedTuple):
    """Values of the parameters, with their posterior log-weights and this system's log evidence."""

    values: Array
    log_weights: Array
    log_evidence: Array


class Integral:
    """Integrates one branch over its history and one more system.

    Attributes
    ----------
    problem
        The theory bound to the last system. Ask it about variables, links and abilities.
    solver
        What does that problem's sums: itself, pgmpy, or the particles that were sampled.
    structures_sampled
        Whether the solver holds one sampled structure for each node.
    log_mass
        The branch's weight times the probability of all its evidence, in logs.
    error
        The estimated error of a probability: 0 for a finite sum.
    """

    error = 0.0
    structures_sampled = _sampled_within = False
    errors: Any = 0.0
    rule: Rule | None = None
    sample: Sample | None = None

    def __init__(self, branch: Branch, problem: Problem) -> None:
        self.branch, self.problem, self.solver = branch, problem, problem
        if problem.system.engine == "pgmpy" and isinstance(problem, ChecksWithPgmpy):
            self.solver = PgmpyProblem(problem)
        self.problems = (*branch.history, self.solver)
        self.space = space = Space([each.theory.slots for each in self.problems])
        self.batch = min(each.batch for each in self.problems)
        dimensions = len(space.continuous)
        nodes = space.combinations * _POINTS.get(dimensions, math.inf)
        many = nodes > _MOST_COMBINATIONS * (40 if dimensions else 1)
        walkers = self._walkers(_SAMPLED_POINTS if many else nodes)
        if many or walkers:
            log_total = self._sample(walkers)
        elif dimensions:
            log_total = self._integrate()
        else:
            log_total = self._add_up()
        self.log_total = float(log_total)
        self.log_mass = branch.log_weight + self.log_total
        if isinstance(problem, Inexact):
            error, self._sampled_within = problem.accuracy(self)  # type: ignore[arg-type]
            self.error = max(self.error, error)

    @property
    def method(self) -> str:
        """How the structures were summed, and the parameters."""
        if self.sample and not self.structures_sampled:
            return f"{self.solver.method}, sampled parameters"
        return self.solver.method + (", quadrature" if self.rule else "")

    @property
    def approximate(self) -> bool:
        """Whether anything was sampled."""
        return self.sample is not None or self._sampled_within

    def _walkers(self, nodes: float) -> dict[int, Any]:
        """A sampler's walkers for each system that is past exact reach."""
        walkers = {}
        for i, each in enumerate(self.problems):
            try:
                each.check(lambda: self.space.bind(i, each.theory, self.space.typical()), nodes)  # noqa: B023
            except TooLarge:
                if self.solver.system.engine != "auto" or not isinstance(each, Samplable):
                    raise
                if (walker := each.particles()) is None:
                    raise
                walkers[i] = walker
        return walkers

    def _solve(self, values: Array, systems: Sequence[int], marginals: bool) -> Solution:
        """The systems' joint evidence at each value, the last one's marginals, and all chances."""
        total, parts = np.zeros(values.shape[1]), []
        for i in systems:
            theory = self.space.bind(i, self.problems[i].theory, values)
            parts.append(self.problems[i].solve(theory, marginals and i == len(self.problems) - 1))
            total += parts[-1].log_evidence
        if not self.space.continuous or not parts:
            return Solution(total, parts[-1].marginals if parts else NO_ROWS)
        return Solution(total, parts[-1].marginals, stacked([part.chances for part in parts]))

    def _evaluate(
        self, values: Array, rows: Callable[[Solution], list[Array]], systems: Any = None
    ) -> tuple[Array, Array]:
        """The log evidence at each value, and some rows of each solution, a batch at a time."""
        totals, kept = [], []
        for start in range(0, values.shape[1], self.batch):
            some = range(len(self.problems)) if systems is None else systems
            solution = self._solve(
                values[:, start : start + self.batch], some, rows is not _no_rows
            )
            totals.append(solution.log_evidence)
            kept.append(stacked([solution.log_evidence[None][:0], *rows(solution)]))
        if len(totals) == 1:
            return totals[0], kept[0]
        return np.concatenate(totals), np.concatenate(kept, 1)

    def _add_up(self) -> float:
        values, log_prior = self.space.crossed(NO_ROWS)
        log_f, marginals = self._evaluate(values, lambda solution: [solution.marginals])
        self._summed = (values, log_prior, log_f)
        log_total, self.marginals = _pooled(log_prior + log_f, marginals)
        return float(log_total)

    def _integrate(self) -> float:
        links = len(self.solver.links)
        step = math.ceil(links / _MOST_WATCHED) or 1
        combinations = self.space.combinations

        def at(points: Array) -> tuple[Array, Array]:
            parts, size = [], max(1, 2**18 // combinations)
            for start in range(0, points.shape[1], size):
                values, log_prior = self.space.crossed(points[:, start : start + size])
                log_f, means = self._evaluate(values, lambda s: [s.marginals[::step], s.chances])
                shape = (len(log_f) // combinations, combinations)
                parts.append(_pooled((log_f + log_prior).reshape(shape), means.reshape(-1, *shape)))
            totals, pooled = zip(*parts)
            return parts[0] if len(parts) == 1 else (np.hstack(totals), np.hstack(pooled))

        trials = sum(each.events for each in self.problems)
        noise = sum(each.noise for each in self.problems if isinstance(each, Inexact))
        integrand = Integrand(at, -(-links // step), trials, noise)
        self.rule = integrate(self.space.continuous, integrand)
        self.errors = self.error = float(self.rule.error)
        if step == 1:
            self.marginals = self.rule.means[:links]
        return self.rule.log_total

    def _sample(self, walkers: dict[int, Any]) -> float:
        if self.solver.system.engine == "exact":
            raise TooLarge(
                f"There are {len(self.space.continuous)} continuous parameters and "
                f"{self.space.combinations:,} combinations of discrete ones. The limits for "
                f"engine='exact' are 3 and {_MOST_COMBINATIONS:,}. Fix some, or let it sample."
            )
        last = len(self.problems) - 1
        exact = [i for i in range(last + 1) if i not in walkers]
        self.sample, self.marginals, self.errors = sample(
            self.space,
            lambda values: self._evaluate(values, _no_rows, exact)[0],
            walkers,
            lambda values: (
                walkers[last].marginals()
                if last in walkers
                else self._evaluate(values, lambda solution: [solution.marginals], [last])[1]
            ),
            self.solver.system.seed,
        )
        self.error = float(self.errors.max(initial=0))
        if last in walkers:
            self.structures_sampled = True
            self.batch = len(self.sample.log_weights)
            self.solver = walkers[last].frozen(self.sample.log_weights > -np.inf)
        return float(logsumexp(self.sample.log_weights))

    @cached_property
    def marginals(self) -> Array:
        """The probability of each of the problem's links."""
        return self.mean(lambda theory: self.solver.solve(theory).marginals)

    @cached_property
    def nodes(self) -> Nodes:
        """The posterior over parameters, as weighted points."""
        if self.sample:
            values, log_weights = self.sample
        else:
            if self.rule:
                values, log_prior = self.space.crossed(self.rule.points)
                log_prior = log_prior + self.rule.log_weights.repeat(self.space.combinations)
                log_f = self._evaluate(values, _no_rows)[0]
            else:
                values, log_prior, log_f = self._summed
            log_weights = log_prior + log_f
        possible = log_weights > -np.inf
        values, log_weights = values[:, possible], log_weights[possible]
        if self.sample or self.branch.history:
            own = [
                np.broadcast_to(self.solver.log_evidence(t), n.shape)
                for t, n in self._batches(values, log_weights)
            ]
            log_f = np.concatenate(own)
        else:
            log_f = log_f[possible]
        return Nodes(values, log_weights - logsumexp(log_weights), log_f)

    def bound(self, values: Array) -> Any:
        """This system's theory with these values of the parameters."""
        return self.space.bind(len(self.problems) - 1, self.solver.theory, values)

    def _batches(self, values: Array, weights: Array, size: int = 0) -> Iterator[tuple[Any, Array]]:
        size = self.batch if self.structures_sampled else min(size or self.batch, self.batch)
        for start in range(0, len(weights), size):
            yield self.bound(values[:, start : start + size]), weights[start : start + size]

    def batches(self, size: int = 0) -> Iterator[tuple[Any, Array]]:
        """The theory bound to the nodes, a batch at a time, with their posterior log-weights."""
        return self._batches(self.nodes.values, self.nodes.log_weights, size)

    def mean(self, function: Callable[[Any], Array]) -> Any:
        """The posterior mean of a function of the parameters, whose last axis is the batch."""
        return sum(
            (function(theory) * np.exp(weights)).sum(-1) for theory, weights in self.batches()
        )


def _no_rows(solution: Solution) -> list[Array]:
    return []


def _pooled(log_f: Array, means: Array) -> tuple[Array, Array]:
    """Sum over the last axis: the log total, and the weighted means."""
    if log_f.shape[-1] == 1:
        return log_f[..., 0], means[..., 0]
    total = logsumexp(log_f)
    weights = np.exp(log_f - np.maximum(total, -1e300)[..., None])
    return total, np.einsum("m...b,...b->m...", means, weights)
