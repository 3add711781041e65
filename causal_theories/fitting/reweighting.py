"""Infer under many similar theories at once, by holding the quadrature's nodes still.

A system's likelihood at a value θ of the parameters does not depend on their prior. So under
another prior, P(link) = Σ w(θ) L(θ) P(link | θ) / Σ w(θ) L(θ) needs only new weights w. The nodes
do not follow the posterior as `infer`'s do, so a caller checks the answers that it relies on.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..errors import TooLarge
from ..evidence.notation import Link
from ..inference.posterior import Posterior
from ..integration.lattice import normal
from ..integration.space import Space
from ..numerics import Array, log, logsumexp, most_floats
from ..priors import Continuous
from ..theories.base import Theory
from ..theories.integral import Branch
from ..theories.system import System

_REACH = 8
_STEPS = {0: 1, 1: 1 / 32, 2: 1 / 8, 3: 1 / 2}  # of the lattice, by the number of its axes
_MOST_NODES = 2**19
_LOST_MASS = 1e-4  # of a prior, past which the held nodes no longer cover it


class Unsuited(Exception):
    """Held nodes cannot serve this theory or this evidence. Plain inference can."""


class Step(NamedTuple):
    """One of a series of systems: a key for it, and the chance that it shares the last's form."""

    key: Hashable
    system: System
    shared: float


class _Axis:
    """A lattice over one prior's quantiles."""

    def __init__(self, prior: Continuous, step: float) -> None:
        z, log_density = normal(np.arange(-_REACH, _REACH + step / 2, step))
        self.prior, self.z, self.values = prior, z, prior.at(z)
        self.weights = np.exp(log_density) * step
        self.log_widths = log(self.weights) - self._log_density(prior)

    def _log_density(self, prior: Continuous) -> Array:
        with np.errstate(all="ignore"):
            return np.fmax(prior.distribution.logpdf(self.values), -1e300).clip(None, 1e300)

    def under(self, prior: Continuous) -> tuple[Array, Array]:
        """The nodes and their weights. Where the held ones will not do, they move."""
        if (prior.low, prior.high) == (self.prior.low, self.prior.high):
            weights = np.exp(np.minimum(self.log_widths + self._log_density(prior), 1))
            if abs(weights.sum() - 1) < _LOST_MASS:
                return self.values, weights
        return prior.at(self.z), self.weights


class _Sums:
    """One theory's likelihoods and links at the nodes, for each series of systems."""

    def __init__(self, theory: Any, space: Space, nodes: list[Array]) -> None:
        self.theory, self.space, self.values = theory, space, space.crossed(_grid(nodes))[0]
        self.nodes = [*nodes, *(table.values for table in space.tables)]
        self.skeleton = _skeleton(theory)
        self.solved: dict[Hashable, tuple[Array, Array, Any]] = {}
        self.tables: dict[Hashable, tuple[float, Array, Any]] = {}
        self.floats = 0

    def serves(self, theory: Any, space: Space, nodes: list[Array]) -> bool:
        """Whether this theory differs from ours only in the weights of the nodes."""
        nodes = [*nodes, *(table.values for table in space.tables)]
        if space.rows != self.space.rows or not all(map(np.array_equal, self.nodes, nodes)):
            return False
        try:
            return bool(self.skeleton == _skeleton(theory))
        except ValueError:  # a theory of one's own may hold arrays, which == cannot compare
            return False

    def _solve(self, step: Step) -> tuple[Array, Array, Any]:
        if (found := self.solved.get(step.key)) is None:
            problem, space, count = (
                self.theory.problem(step.system),
                self.space,
                self.values.shape[1],
            )
            paths = [slot.path for slot in problem.theory.slots]
            if paths != list(space.rows[0]) or count * len(problem.links) > most_floats() / 16:
                raise Unsuited
            try:
                problem.check(lambda: space.bind(0, problem.theory, space.typical()), count)
            except TooLarge:
                raise Unsuited from None
            log_f, links = np.empty(count), np.empty((len(problem.links), count))
            for start in range(0, count, problem.batch):
                some = slice(start, start + problem.batch)
                part = problem.solve(space.bind(0, problem.theory, self.values[:, some]))
                log_f[some], links[:, some] = part.log_evidence, part.marginals
            found = self.solved[step.key] = (log_f, links, problem)
        return found

    def table(self, steps: Sequence[Step]) -> tuple[float, Array, Any]:
        """A log scale, the likelihood above its product with each link, and the last problem."""
        key = tuple(step.key for step in steps)
        if (found := self.tables.get(key)) is None:
            if self.floats > most_floats() / 8:
                self.solved, self.tables, self.floats = {}, {}, 0
            log_f = np.sum([self._solve(step)[0] for step in steps], 0)
            _, links, problem = self._solve(steps[-1])
            peak = max(log_f.max(), -1e300)
            table = np.exp(log_f - peak) * np.vstack([np.ones(len(log_f)), np.nan_to_num(links)])
            self.floats += table.size * (1 + len(steps))
            found = self.tables[key] = (peak, table, problem)
        return found


def _grid(nodes: list[Array]) -> Array:
    """Every combination of the axes' nodes, as (axes, points)."""
    return np.reshape(np.meshgrid(*nodes, indexing="ij"), (len(nodes), math.prod(map(len, nodes))))


def _skeleton(theory: Any) -> Any:
    """The theory with its priors blanked: all that the likelihoods depend on."""
    return theory.bound({slot.path: None for slot in theory.slots})


class _Lattice:
    """The nodes of one branch."""

    def __init__(self, branch: Branch, fineness: int) -> None:
        space = Space([branch.theory.slots])
        if len(space.continuous) not in _STEPS:
            raise Unsuited
        step = _STEPS[len(space.continuous)] / 2**fineness
        self.axes = [_Axis(prior, step) for prior in space.continuous]
        self.recent: list[_Sums] = []

    def weigh(self, branch: Branch) -> tuple[_Sums, Array]:
        theory = branch.theory
        space = Space([theory.slots])
        count = math.prod(len(axis.z) for axis in self.axes) * space.combinations
        local = any(slot.local for slot in theory.slots)
        if (
            branch.history
            or local
            or count > _MOST_NODES
            or len(space.continuous) != len(self.axes)
        ):
            raise Unsuited
        axes = [axis.under(prior) for axis, prior in zip(self.axes, space.continuous)]
        nodes = [values for values, _ in axes]
        weights = reduce(np.multiply.outer, [each for _, each in axes], np.ones(())).ravel()
        if space.tables or space.tilts:
            weights = weights.repeat(space.combinations) * np.exp(space.crossed(_grid(nodes))[1])
        sums = next((old for old in self.recent if old.serves(theory, space, nodes)), None)
        sums = sums or _Sums(theory, space, nodes)
        self.recent = [sums, *(old for old in self.recent if old is not sums)][:2]
        return sums, weights / weights.sum()


class HeldNodes:
    """Nodes placed by one theory's priors, which serve theories of the same shape.

    Each step of ``fineness`` halves the lattice's spacing.
    """

    def __init__(self, theory: Theory, fineness: int = 0) -> None:
        if not any(branch.theory.slots for branch in theory.branches()):
            raise Unsuited
        self.lattices = [_Lattice(branch, fineness) for branch in theory.branches()]

    def under(self, theory: Theory) -> Callable[[Sequence[Step]], dict[Link | str, float]]:
        """From a series of systems to P(link) in the last: by link, and by cause of its effect."""
        branches = theory.branches()
        if len(branches) != len(self.lattices):
            raise Unsuited
        weighed = [(b.log_weight, *each.weigh(b)) for each, b in zip(self.lattices, branches)]
        return partial(_links, weighed)


def _links(weighed: list[tuple[float, _Sums, Array]], steps: Sequence[Step]) -> dict[Any, float]:
    def terms(runs: dict[int, float], end: int) -> tuple[Array, list[Any]]:
        logs, parts = [], []
        for start, log_run in runs.items():
            for log_weight, sums, weights in weighed:
                peak, table, problem = sums.table(steps[start:end])
                # einsum adds in one order, where BLAS's answer can vary with its threads.
                total, *links = np.einsum("ln,n->l", table, weights).tolist()
                if total > 0:
                    logs.append(log_run + log_weight + peak + math.log(total))
                    parts.append((problem, [link / total for link in links]))
        if max(logs, default=-math.inf) == -math.inf:
            raise Unsuited
        return np.array(logs), parts

    runs = {0: 0.0}  # the log-weight of each system being the first with the present form
    for i, step in enumerate(steps):
        if i and step.shared < 1:
            kept = float(log(step.shared) - logsumexp(terms(runs, i)[0]))
            runs = {start: w + kept for start, w in runs.items()} | {i: math.log1p(-step.shared)}
    logs, parts = terms(runs, len(steps))
    found: dict[Any, float] = {}
    for share, (problem, links) in zip(np.exp(logs - logsumexp(logs)).tolist(), parts):
        for (cause, effect), chance in zip(problem.links, links):
            for key in [(cause, effect), cause][: 1 + (effect == problem.effect)]:
                found[key] = found.get(key, 0.0) + share * chance
    return found


def drawn_theories(
    posterior: Posterior, count: int, rng: np.random.Generator
) -> tuple[list[Theory], Array]:
    """Draw theories whose parameters are numbers: the distinct ones, and each draw's place."""
    theories: list[Theory] = []
    places = []
    for belief, values, _ in posterior.draws(count, rng):
        distinct, codes = np.unique(values.T, axis=0, return_inverse=True)
        places.append(len(theories) + codes.ravel())
        theories += [belief.bound(row) for row in distinct.tolist()]
    return theories, rng.permutation(np.concatenate(places))
