"""The posterior within one theory: its parameters integrated over its engine's sums."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import TooLarge
from ..networks import Tables
from ..numerics import Array, logsumexp, most_floats, require_within, stacked
from ..priors import Discrete, components
from .panels import integrate
from .problem import NO_ROWS, LogMass, Problem, Solution, Structure
from .quadrature import Integrand, Rule
from .sampling import Sample, sample
from .space import Space

_POINTS = {0: 1, 1: 150, 2: 6_000, 3: 200_000}  # that an integral usually takes
_MOST_COMBINATIONS = 2**20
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


class Belief:
    """Integrates one branch over its history and one more system.

    Attributes
    ----------
    log_mass
        The branch's weight times the probability of all its evidence, in logs.
    error
        The estimated error of a probability: 0 for a finite sum.
    """

    error = 0.0
    errors: Any = 0.0
    rule: Rule | None = None
    sample: Sample | None = None

    def __init__(self, branch: Branch, problem: Problem) -> None:
        self.branch, self.problem, self.problems = branch, problem, (*branch.history, problem)
        self.space = space = Space([each.theory.slots for each in self.problems])
        self.batch = int(min(8192, max(1, 2**22 // max(p.footprint for p in self.problems))))
        dimensions = len(space.continuous)
        many = dimensions > 3 or space.combinations * _POINTS[dimensions] > _MOST_COMBINATIONS * (
            40 if dimensions else 1
        )
        walkers = self._walkers(500_000 if many else space.combinations * _POINTS[dimensions])
        if many or walkers:
            log_total = self._sample(walkers)
        elif dimensions:
            log_total = self._integrate()
        else:
            log_total = self._add_up()
        self.log_total = float(log_total)
        self.log_mass = branch.log_weight + self.log_total
        error, self._sampled_within = problem.accuracy(self)
        self.error = max(self.error, error)

    @property
    def method(self) -> str:
        """How the structures were summed, and the parameters."""
        if self.sample:
            return (
                "sampling"
                if self.problem.method == "sampling"
                else f"{self.problem.method}, sampled parameters"
            )
        return self.problem.method + (", quadrature" if self.rule else "")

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
                if self.problem.system.engine != "auto" or (walker := each.walkers()) is None:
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
        links = len(self.problem.links)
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

        trials = sum(each.repeats or len(each.system.trials) for each in self.problems)
        noise = sum(each.noise for each in self.problems)
        integrand = Integrand(at, -(-links // step), trials, noise)
        self.rule = integrate(self.space.continuous, integrand)
        self.errors = self.error = float(self.rule.error)
        if step == 1:
            self.marginals = self.rule.means[:links]
        return self.rule.log_total

    def _sample(self, walkers: dict[int, Any]) -> float:
        if self.problem.system.engine == "exact":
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
            self.problem.system.seed,
        )
        self.error = float(self.errors.max(initial=0))
        if last in walkers:
            self.batch = len(self.sample.log_weights)
            self.problem = walkers[last].frozen(self.sample.log_weights > -np.inf)
        return float(logsumexp(self.sample.log_weights))

    @cached_property
    def marginals(self) -> Array:
        """The probability of each of the problem's links."""
        return self.mean(lambda theory: self.problem.solve(theory).marginals)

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
                np.broadcast_to(self.problem.log_evidence(t), n.shape)
                for t, n in self._batches(values, log_weights)
            ]
            log_f = np.concatenate(own)
        else:
            log_f = log_f[possible]
        return Nodes(values, log_weights - logsumexp(log_weights), log_f)

    def bound(self, values: Array) -> Any:
        """This system's theory with these values of the parameters."""
        return self.space.bind(len(self.problems) - 1, self.problem.theory, values)

    def _batches(self, values: Array, weights: Array, size: int = 0) -> Iterator[tuple[Any, Array]]:
        size = (
            self.batch if self.problem.method == "sampling" else min(size or self.batch, self.batch)
        )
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

    def log_probability(self, log_mass: LogMass, rows: int = 1) -> Array:
        """log P(event | evidence), from log P(event, this system's evidence | parameters)."""
        values, log_weights, log_evidence = self.nodes
        batches = self._batches(values, log_weights - log_evidence, max(1, 2**22 // max(rows, 1)))
        parts = [logsumexp(log_mass(theory) + weights) for theory, weights in batches]
        return logsumexp(np.array(parts), 0)

    def log_posteriors(self, structures: Sequence[Structure]) -> Array:
        """The log-probability of each structure."""
        return self.log_probability(
            lambda t: self.problem.log_joint(t, structures), len(structures)
        )

    def candidates(self, top: int | None) -> list[Structure]:
        """Structures that include the ``top`` best: all of them where they are few."""
        values, log_weights, log_evidence = self.nodes
        if top is None or self.problem.count <= 256:
            return self.problem.listed()
        # Together the points left out cannot move a probability by 1e-9.
        order = np.argsort(log_weights)
        kept = np.sort(order[np.cumsum(np.exp(log_weights[order])) > 1e-9])
        parts = [
            (self.bound(values[:, some]), (log_weights - log_evidence)[some])
            for some in np.array_split(kept, -(-len(kept) // self.problem.searchable))
        ]
        if len(parts) == 1:
            return self.problem.search(*parts[0], top)
        # A structure that is in no part's list weighs at most the sum of the lists' last ones.
        for depth in (20 * top + 100, 200 * top + 2000):
            lists = [self.problem.search(*part, depth) for part in parts]
            found = list(dict.fromkeys(structure for own in lists for structure in own))
            lasts = [
                logsumexp(self.problem.log_joint(theory, own[-1:])[0] + weights)
                for own, (theory, weights) in zip(lists, parts)
                if len(own) == depth
            ]
            if np.sort(self.log_posteriors(found))[-top:][0] >= np.logaddexp.reduce(lasts) - 1e-9:
                return found
        raise TooLarge(
            f"The best {top} structures are not among the best {depth:,} for each part of the "
            "parameters' range, and that is the limit. Use sample(), or fix a parameter."
        )

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, list[Structure]]:
        """Values of the parameters and structures, drawn together."""
        values, log_weights, _ = self.nodes
        picks = np.sort(rng.choice(len(log_weights), count, p=np.exp(log_weights)))
        if self.problem.method == "sampling":
            return values[:, picks], self.problem.draw(None, picks, rng)
        used, places = np.unique(picks, return_inverse=True)
        structures = []
        for start in range(0, len(used), self.batch):
            here = places[(places >= start) & (places < start + self.batch)] - start
            theory = self.bound(values[:, used[start : start + self.batch]])
            structures += self.problem.draw(theory, here, rng)
        return values[:, picks], structures

    def given(self, structure: Structure) -> Belief:
        """The parameters given one structure, or without this system's trials if they refute it.

        An unlikely structure has its own posterior, which this belief's nodes may not cover.
        """
        given = Belief(self.branch, _OneStructure(self.problems[-1], structure))
        if given.log_total == -np.inf:
            return Belief(self.branch, _OneStructure(self.problems[-1], None))
        return given

    def mean_tables(self, structure: Structure) -> Tables:
        """A structure's tables, averaged over the parameters given that structure."""
        problem = self.problems[-1]
        if not problem.theory.slots:
            return problem.tables(problem.theory, structure)
        given = self.given(structure)
        first = problem.tables(given.bound(given.nodes.values[:, :1]), structure)
        size = sum(table.values.size for table in first.values())
        require_within(
            size * len(given.nodes.log_weights),
            50 * most_floats(),
            "Averaging the tables takes {} steps",
            "Use the hypothesis's graph.",
        )
        sums = dict.fromkeys(first, 0.0)
        for theory, weights in given.batches(max(1, 2**22 // size)):
            for name, table in problem.tables(theory, structure).items():
                sums[name] += (table.values * np.exp(weights)).sum(-1, keepdims=True)
        return {name: t._replace(values=np.minimum(sums[name], 1)) for name, t in first.items()}

    def learned(self) -> Branch:
        """The branch that carries this posterior to a new system, with its unnormalised weight."""
        name, theory, log_weight, _ = self.branch
        shared = [slot.path for slot in self.problem.theory.slots if not slot.local]
        # A sampled weight in a mixture has an error, which a fixed weight would hide.
        if not (shared or (name and self.sample)) or self.log_mass == -np.inf:
            return Branch(name, theory, self.log_mass)
        if self.rule or self.sample:
            return Branch(name, theory, log_weight, self.problems)
        # A finite posterior is just another table, so its trials need never be summed again.
        rows = self.nodes.values[[self.space.rows[-1][path] for path in shared]]
        distinct, places = np.unique(rows.T, axis=0, return_inverse=True)
        log_weights = np.full(len(distinct), -np.inf)
        np.logaddexp.at(log_weights, places.ravel(), self.nodes.log_weights)
        parts = components(Discrete.from_logs(distinct, log_weights))
        return Branch(name, theory.bound(dict(zip(shared, parts))), self.log_mass)


class _OneStructure(Problem):
    """A problem's evidence given one structure; with None, no evidence at all."""

    def __init__(self, problem: Problem, structure: Structure) -> None:
        super().__init__(problem.theory, problem.system._replace(engine="auto"))
        self.whole, self.structure, self.footprint = problem, structure, problem.footprint

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        chances = self.whole.chances(theory)
        if self.structure is None:
            return Solution(np.zeros(1), chances=chances)
        return Solution(self.whole.log_joint(theory, [self.structure])[0], chances=chances)


def _no_rows(solution: Solution) -> list[Array]:
    return []


def _pooled(log_f: Array, means: Array) -> tuple[Array, Array]:
    """Sum over the last axis: the log total, and the weighted means."""
    if log_f.shape[-1] == 1:
        return log_f[..., 0], means[..., 0]
    total = logsumexp(log_f)
    weights = np.exp(log_f - np.maximum(total, -1e300)[..., None])
    return total, np.einsum("m...b,...b->m...", means, weights)
