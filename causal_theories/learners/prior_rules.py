"""Quadrature rules over a theory's prior, each finer than the last.

`infer` places its nodes under one posterior. A learner needs P(trials | structure) for thousands of
sets of trials, and for unlikely structures too, so here the nodes cover the prior and every set
shares them. The rules are Gauss-Legendre products in the priors' quantiles. Under uniform priors a
noisy-OR's likelihood is a polynomial, which they integrate exactly. Past three continuous
parameters they are Sobol points.

An *entry* is one structure at one node. A rule costs entries × trials to tabulate, once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..evidence.kinds import Trial
from ..integration import sobol
from ..integration.quadrature import MOST_PARAMETERS
from ..numerics import (
    BLOCK,
    NO_ROWS,
    Array,
    finite,
    logsumexp,
    most_floats,
    require_within,
    restored,
)
from ..theories.belief import Belief
from ..theories.integral import Branch, Nodes
from ..theories.joint_table import joint_table
from ..theories.likelihood import Likelihood
from ..theories.problem import Problem

_TOLERANCE = 1e-4  # between two rules, in a log-probability, as `infer` promises of a probability
_NEGLIGIBLE = -25  # the log-odds against the best structure, below which an error does not count
_POINTS_PER_AXIS = (7, 10, 16, 24, 40, 64, 128, 256, 1024)
_SOBOL_POINTS = (2**7, 2**9)  # in each replicate
_TABLES_IN_BUDGET = 32  # a rule may have so many entries that this many trials fill the budget
_CACHED_FLOATS = 2**17  # worked on together, so that they stay in the processor's cache
_LOG_FLOOR = -300.0  # relative to the largest term, since denormal floats are slow


class _AtNodes(Belief):
    """One branch at given nodes, with nothing integrated. Its joint table holds the prior."""

    def __init__(
        self, branch: Branch, likelihood: Likelihood, points: Array, log_weights: Array
    ) -> None:
        self.branch, self.likelihood, self.space = branch, likelihood, likelihood.space
        self.problem = self.solver = likelihood.problems[-1]
        self.batch = likelihood.batch
        values, log_prior = self.space.crossed(points)
        log_prior = log_prior + log_weights.repeat(self.space.combinations)
        log_prior += likelihood.log_evidence(values, range(len(branch.history)))
        self.nodes = Nodes(values, log_prior, np.zeros(len(log_prior)))


class _Rule:
    """One set of nodes, with the likelihood of each trial in each entry."""

    def __init__(self, belief: Belief, trials: Sequence[Trial]) -> None:
        self.table, self.trials = joint_table(belief, belief.branch.log_weight), trials
        self.kept: dict[int, Array] = {}

    @cached_property
    def log_prior(self) -> Array:
        """As (entries,)."""
        return finite(np.concatenate([logs for _, logs in self.table.log_blocks()])).ravel()

    def _log_likelihoods(self, codes: list[int]) -> Array:
        """As (trials, entries)."""
        table, kept = self.table, self.kept
        if (len(kept) + len(codes)) * table.entries > most_floats() / 4:
            kept = self.kept = {}
        if new := [code for code in codes if code not in kept]:
            logs = finite(table.log_likelihoods([self.trials[code] for code in new]))
            logs = np.broadcast_to(logs, (len(new), table.size, table.nodes))
            kept.update(zip(new, logs.reshape(len(new), -1)))
        return np.array([kept[code] for code in codes])

    def log_joints(self, counts: Array) -> Array:
        """From (sets, trials) to (sets, structures)."""
        table, parts = self.table, []
        sets_at_once = max(1, _CACHED_FLOATS // table.entries)
        trials_at_once = max(1, BLOCK // table.entries)
        for first in range(0, len(counts), sets_at_once):
            some = counts[first : first + sets_at_once]
            used = np.flatnonzero(some.any(axis=0)).tolist()
            logs = np.tile(self.log_prior, (len(some), 1))
            for start in range(0, len(used), trials_at_once):
                codes = used[start : start + trials_at_once]
                logs += some[:, codes] @ self._log_likelihoods(codes)
            parts.append(_over_nodes(logs.reshape(len(some), table.size, table.nodes)))
        return finite(restored(np.concatenate(parts)))


def _over_nodes(logs: Array) -> Array:
    """`logsumexp` over the last axis, which it overwrites. This is most of a learner's tables."""
    if logs.shape[-1] == 1:
        return logs[..., 0]
    peak = logs.max(axis=-1)
    logs -= peak[..., None]
    np.exp(np.maximum(logs, _LOG_FLOOR, out=logs), out=logs)
    return np.log(logs @ np.ones(logs.shape[-1])) + peak


class PriorRules:
    """Integrates one branch's parameters out of sets of ``trials``.

    Attributes
    ----------
    table
        The joint table of the coarsest rule, which lists the structures.
    """

    def __init__(self, branch: Branch, problem: Problem, trials: Sequence[Trial]) -> None:
        self.branch, self.trials = branch, trials
        self.likelihood = Likelihood((*branch.history, problem))
        space = self.likelihood.space
        self.dimensions = len(space.continuous)
        limit = most_floats() / _TABLES_IN_BUDGET
        what = "A learner would follow {} pairs of a structure and a value of the parameters"
        mend = "Use fewer objects, give known= for some links, or fix a parameter."
        per_point = problem.count * space.combinations
        sizes = list(self._sizes())
        affordable = [size for size in sizes if per_point * self._points(size) <= limit]
        require_within(per_point * self._points(sizes[:2][-1]), limit, what, mend)
        self.sizes = self._fine_enough(affordable)
        self._rules: dict[int, _Rule] = {}
        self.table = self._rule(self.sizes[0]).table

    def _sizes(self) -> Iterator[int]:
        if not self.dimensions:
            yield 1
        elif self.dimensions > MOST_PARAMETERS:
            yield from _SOBOL_POINTS
        else:
            yield from _POINTS_PER_AXIS

    def _points(self, size: int) -> int:
        if self.dimensions > MOST_PARAMETERS:
            return size * sobol.REPLICATES
        return size**self.dimensions

    def _fine_enough(self, sizes: list[int]) -> list[int]:
        """Where the user's code makes steps or windows, coarse rules could agree in missing one."""
        if not 0 < self.dimensions <= MOST_PARAMETERS:
            return sizes
        levels = self.likelihood.plan().levels
        least = np.inf if levels is None else _POINTS_PER_AXIS[0] * 2 ** max(levels)
        return [size for size in sizes if size >= least or size in sizes[-2:]]

    def _rule(self, size: int) -> _Rule:
        if size not in self._rules:
            belief = _AtNodes(self.branch, self.likelihood, *self._nodes(size))
            self._rules[size] = _Rule(belief, self.trials)
        return self._rules[size]

    def _nodes(self, size: int) -> tuple[Array, Array]:
        """The continuous parameters' values as (parameters, points), and their log-weights."""
        if not self.dimensions:
            return NO_ROWS, np.zeros(1)
        from scipy.special import ndtri, roots_legendre

        priors = self.likelihood.space.continuous
        if self.dimensions > MOST_PARAMETERS:
            normals = sobol.normals(0, self.dimensions, size, (0,)).reshape(self.dimensions, -1)
            points = np.array([prior.at(row) for prior, row in zip(priors, normals)])
            return points, np.full(points.shape[1], -np.log(points.shape[1]))
        roots, weights = roots_legendre(size)
        places = np.indices((size,) * self.dimensions).reshape(self.dimensions, -1)
        normals = ndtri((roots + 1) / 2)
        points = np.array([prior.at(normals)[row] for prior, row in zip(priors, places)])
        return points, np.log(weights / 2)[places].sum(axis=0)

    def log_joints(self, counts: Array) -> tuple[Array, Array]:
        """log P(structure, trials) as (sets, structures), and whether each set is approximate.

        ``counts`` says how much each trial counts in each set, as (sets, trials). Each set goes on
        to finer rules until two agree. It is approximate if the finest two do not.
        """
        found = self._rule(self.sizes[0]).log_joints(counts)
        pending = np.arange(len(counts) if self.dimensions else 0)
        for size in self.sizes[1:]:
            if not len(pending):
                break
            coarse, fine = found[pending], self._rule(size).log_joints(counts[pending])
            found[pending] = fine
            floor = logsumexp(fine)[:, None] + _NEGLIGIBLE
            gaps = np.abs(np.maximum(fine, floor) - np.maximum(coarse, floor))
            pending = pending[gaps.max(axis=1) > _TOLERANCE]
        approximate = np.zeros(len(counts), bool)
        approximate[pending] = True
        return found, approximate
