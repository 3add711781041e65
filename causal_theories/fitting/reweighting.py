"""Infer under many similar theories at once, by holding the quadrature's nodes still.

This is importance reweighting on a fixed lattice. A system's likelihood L(θ) at a value θ of the
parameters does not depend on their prior. So under another prior,

    P(link) = Σ w(θ) L(θ) P(link | θ) / Σ w(θ) L(θ)

needs only new weights w. Each system is solved once, into a table of shape (1 + links, nodes), and
each later theory costs one product of that table with w. The nodes do not follow the posterior as
`infer`'s do, so a caller checks the answers that it relies on.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..errors import TooLarge
from ..evidence.notation import Link
from ..integration.integrand import normal
from ..integration.space import Space
from ..numerics import Array, finite, log, logsumexp, most_floats
from ..priors import Continuous
from ..theories.abilities import CarriesChoices
from ..theories.base import Theory
from ..theories.integral import Branch
from ..theories.mixture import Trained
from ..theories.problem import Bound, Problem
from ..theories.system import System

_REACH = 8  # in the integrator's t: a normal score of 13, so the nodes also cover a far wider prior
_SPACING = {0: 1, 1: 1 / 32, 2: 1 / 8, 3: 1 / 2}  # by the number of axes: at most 36,000 points
_MOST_NODES = 2**19  # with the discrete parameters. Past it, plain inference is as quick.
_LOST_MASS = 1e-4  # of a prior, past which the held nodes no longer cover it
_HUGE = 1e300  # stands for an infinite log-density, so that differences are not NaN
_TABLE_SHARE, _ALL_TABLES_SHARE = 1 / 16, 1 / 8  # of the memory budget
_KEPT_LIKELIHOODS = 2  # for one branch: the centre's, and one for nodes that had to move


class Unsuited(Exception):
    """Held nodes cannot serve this theory or this evidence. Plain inference can."""


class Step(NamedTuple):
    """One of a series of systems: a key for it, and the chance that it shares the last's form."""

    key: Hashable
    system: System
    shared: float


class _Axis:
    """Nodes at normal scores of one prior, evenly spaced in the integrator's coordinate."""

    def __init__(self, prior: Continuous, spacing: float) -> None:
        self.prior = prior
        self.scores, log_density = normal(np.arange(-_REACH, _REACH + spacing / 2, spacing))
        self.values = prior.at(self.scores)
        self.weights = spacing * np.exp(log_density)
        self.log_widths = log(self.weights) - self._log_density(prior)

    def _log_density(self, prior: Continuous) -> Array:
        with np.errstate(all="ignore"):
            return np.fmax(prior.distribution.logpdf(self.values), -_HUGE).clip(None, _HUGE)

    def under(self, prior: Continuous) -> tuple[Array, Array]:
        """The nodes and their weights. Where the held ones will not do, they move."""
        if (prior.low, prior.high) == (self.prior.low, self.prior.high):
            # A weight above 1 fails the check anyway, and the cap keeps it from overflowing.
            weights = np.exp(np.minimum(self.log_widths + self._log_density(prior), 1))
            if abs(weights.sum() - 1) < _LOST_MASS:
                return self.values, weights
        return prior.at(self.scores), self.weights


class _Solved(NamedTuple):
    """One system at every node."""

    problem: Problem
    log_likelihood: Array  # (nodes,)
    links: Array  # P(link | node), as (links, nodes)


class _SeriesTable(NamedTuple):
    """Some systems that share a form, at every node."""

    log_scale: float
    rows: Array  # the likelihood, and its product with each P(link) in the last system


class _Likelihoods:
    """One theory's likelihoods and links at the nodes, for each series of systems."""

    def __init__(self, theory: Theory, space: Space, nodes: list[Array]) -> None:
        self.theory, self.space = theory, space
        self.values, _ = space.crossed(_grid(nodes))
        self.nodes = _with_tables(nodes, space)
        self.without_priors = _without_priors(theory)
        self.systems: dict[Hashable, _Solved] = {}
        self.series: dict[Hashable, _SeriesTable] = {}
        self.floats = 0

    def serves(self, theory: Theory, space: Space, nodes: list[Array]) -> bool:
        """Whether this theory differs from ours only in the weights of the nodes."""
        if space.rows != self.space.rows:
            return False
        if not all(map(np.array_equal, self.nodes, _with_tables(nodes, space))):
            return False
        try:
            return bool(self.without_priors == _without_priors(theory))
        except ValueError:  # a theory of one's own may hold arrays, which == cannot compare
            return False

    def solved(self, step: Step) -> _Solved:
        found = self.systems.get(step.key)
        if found is None:
            found = self.systems[step.key] = self._solve(self.theory.problem(step.system))
        return found

    def _solve(self, problem: Problem) -> _Solved:
        space, count = self.space, self.values.shape[1]
        if [slot.path for slot in problem.theory.slots] != list(space.rows[0]):
            raise Unsuited
        if problem.explained or (isinstance(problem, CarriesChoices) and problem.carried()):
            raise Unsuited  # the systems do not simply multiply, given the parameters
        if count * len(problem.links) > _TABLE_SHARE * most_floats():
            raise Unsuited
        try:
            problem.check(lambda: space.bind(0, problem.theory, space.typical()), count)
        except TooLarge:
            raise Unsuited from None
        log_likelihood, links = np.empty(count), np.empty((len(problem.links), count))
        for start in range(0, count, problem.batch):
            some = slice(start, start + problem.batch)
            solution = problem.solve(space.bind(0, problem.theory, self.values[:, some]))
            log_likelihood[some], links[:, some] = solution.log_evidence, solution.marginals
        return _Solved(problem, log_likelihood, np.nan_to_num(links))

    def table(self, steps: Sequence[Step]) -> _SeriesTable:
        key = tuple(step.key for step in steps)
        found = self.series.get(key)
        if found is None:
            if self.floats > _ALL_TABLES_SHARE * most_floats():
                self.systems, self.series, self.floats = {}, {}, 0
            systems = [self.solved(step) for step in steps]
            log_likelihood = np.sum([system.log_likelihood for system in systems], axis=0)
            log_scale = float(finite(log_likelihood.max()))
            likelihood = np.exp(log_likelihood - log_scale)
            rows = np.vstack([likelihood, likelihood * systems[-1].links])
            self.floats += rows.size * (1 + len(steps))
            found = self.series[key] = _SeriesTable(log_scale, rows)
        return found


def _grid(nodes: list[Array]) -> Array:
    """Every combination of the axes' nodes, as (axes, points)."""
    return np.reshape(np.meshgrid(*nodes, indexing="ij"), (len(nodes), math.prod(map(len, nodes))))


def _with_tables(nodes: list[Array], space: Space) -> list[Array]:
    return [*nodes, *(table.values for table in space.tables)]


def _without_priors(theory: Theory) -> Bound:
    """All of a theory that the likelihoods depend on."""
    return theory.bound({slot.path: None for slot in theory.slots})


class _Weighed(NamedTuple):
    """One branch's likelihoods, and its prior's weight at each node."""

    likelihoods: _Likelihoods
    weights: Array


class _BranchNodes:
    """The held nodes of one branch."""

    def __init__(self, branch: Branch, fineness: int) -> None:
        priors = Space([branch.theory.slots]).continuous
        if len(priors) not in _SPACING:
            raise Unsuited
        self.axes = [_Axis(prior, _SPACING[len(priors)] / 2**fineness) for prior in priors]
        self.recent: list[_Likelihoods] = []

    def weigh(self, branch: Branch) -> _Weighed:
        theory = branch.theory
        space = Space([theory.slots])
        if branch.history or any(slot.local for slot in theory.slots):
            raise Unsuited
        count = math.prod(len(axis.scores) for axis in self.axes) * space.combinations
        if count > _MOST_NODES or len(space.continuous) != len(self.axes):
            raise Unsuited

        placed = [axis.under(prior) for axis, prior in zip(self.axes, space.continuous)]
        nodes = [values for values, _ in placed]
        weights = reduce(np.multiply.outer, [weights for _, weights in placed], np.ones(())).ravel()
        if space.tables or space.tilts:
            _, log_weights = space.crossed(_grid(nodes))
            weights = weights.repeat(space.combinations) * np.exp(log_weights)

        reusable = (earlier for earlier in self.recent if earlier.serves(theory, space, nodes))
        likelihoods = next(reusable, None) or _Likelihoods(theory, space, nodes)
        others = [earlier for earlier in self.recent if earlier is not likelihoods]
        self.recent = [likelihoods, *others][:_KEPT_LIKELIHOODS]
        return _Weighed(likelihoods, weights / weights.sum())


class HeldNodes:
    """Nodes placed by one theory's priors, which serve theories of the same shape.

    Each step of ``fineness`` halves the lattice's spacing.
    """

    def __init__(self, theory: Theory, fineness: int = 0) -> None:
        if not any(branch.theory.slots for branch in theory.branches()):
            raise Unsuited
        self.branches = [_BranchNodes(branch, fineness) for branch in theory.branches()]

    def under(self, theory: Theory) -> ReweightedTheory:
        """The nodes with another theory's weights."""
        branches = theory.branches()
        if len(branches) != len(self.branches):
            raise Unsuited
        weighed = {id(b.theory): nodes.weigh(b) for nodes, b in zip(self.branches, branches)}
        return ReweightedTheory(theory, branches, weighed)


class ReweightedTheory(NamedTuple):
    """A theory on held nodes. ``weighed`` is keyed by the ``id`` of each branch's theory."""

    theory: Theory
    branches: list[Branch]
    weighed: dict[int, _Weighed]

    def link_probabilities(self, steps: Sequence[Step]) -> dict[Link | str, float]:
        """P(link) in the last of some systems: by link, and by cause for the system's effect."""
        branches = self.branches
        for place, step in enumerate(steps):
            if place and step.shared < 1:
                branches = self._in_new_domain(branches, steps[:place], step.shared)
            branches = [self._after(branch, step) for branch in branches]

        log_masses, links = self._sums(branches, steps)
        shares = np.exp(log_masses - logsumexp(log_masses)).tolist()
        found: dict[Link | str, float] = {}
        for branch, share, probabilities in zip(branches, shares, links):
            problem = branch.history[-1]
            for link, p in zip(problem.links, probabilities):
                found[link] = found.get(link, 0.0) + share * p
                if link[1] == problem.effect:
                    found[link[0]] = found[link]
        return found

    def _after(self, branch: Branch, step: Step) -> Branch:
        """The branch with one more system in its history."""
        if id(branch.theory) not in self.weighed:
            raise Unsuited  # the theory makes its branches anew on each call
        problem = self.weighed[id(branch.theory)].likelihoods.solved(step).problem
        return branch._replace(history=(*branch.history, problem))

    def _in_new_domain(
        self, branches: list[Branch], steps: Sequence[Step], shared: float
    ) -> list[Branch]:
        """As `Posterior.transfer`, after these steps."""
        log_total = float(logsumexp(self._sums(branches, steps)[0]))
        learned = tuple(b._replace(log_weight=b.log_weight - log_total) for b in branches)
        trials = sum(len(step.system.trials) for step in steps)
        return Trained(self.theory, learned, trials).into_domain(shared).branches()

    def _sums(
        self, branches: list[Branch], steps: Sequence[Step]
    ) -> tuple[Array, list[list[float]]]:
        """Each branch's log mass, and its P(link). Its history is the last few of the steps."""
        log_masses, links = np.full(len(branches), -np.inf), []
        for place, branch in enumerate(branches):
            likelihoods, weights = self.weighed[id(branch.theory)]
            table = likelihoods.table(steps[-len(branch.history) :])
            # einsum adds in one order, where BLAS's answer can vary with its threads.
            total, *sums = np.einsum("ln,n->l", table.rows, weights).tolist()
            if total > 0:
                log_masses[place] = branch.log_weight + table.log_scale + math.log(total)
                sums = [part / total for part in sums]
            links.append(sums)
        if log_masses.max() == -np.inf:
            raise Unsuited
        return log_masses, links
