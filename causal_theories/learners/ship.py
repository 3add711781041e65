"""Neurath's ship: a short run of Gibbs sampling from the structure that is held.

The model is that of Bramley, Dayan, Griffiths & Lagnado (2017), Psychological Review 124(3). With R
the matrix of one step and a Poisson number of steps, the next structure is row b of
exp(steps · (R − I)). That row is found by uniformisation (Jensen 1953), as the Poisson-weighted sum
of the rows b Rᵏ. A step changes one pair of variables, so R is sparse: with S structures and P
pairs, each term costs about 3 P S for each situation.

Arrays have the situations on their last axis. An axis of P S has each pair with each structure.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..errors import number
from ..numerics import Array
from ..theories.base import Theory
from .base import require_theory
from .holding import HoldsOne, Situations
from .structure_table import StructureTable

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_STEPS = 1000
"""The cost grows with the steps, and a search this long has forgotten where it started."""

_MOST_POWER = 1e6  # far past where only the likeliest structure is ever drawn
_POISSON_TAIL = 1e-11  # lengths that are less likely than this are left out
_SPARE_TERMS = 40  # past twice the mean, by which any Poisson's terms are below that
_KEPT_POWERS = 8  # enough for the grid that a fit starts from
_RESERVED_TERMS = 128  # enough for a mean of 50 steps, so a fit seldom copies the earlier ones
_MOST_DENSE = 64  # structures, up to which a dense product is the quicker
_LOG_FLOOR = -100.0  # of a weight beside the best, since products of denormal floats are slow


@dataclass(frozen=True)
class NeurathsShip(HoldsOne):
    """Revises the structure that it holds by a few local steps (Bramley et al. 2017).

    A step picks a pair of variables at random, or for blickets one object. It redraws the link
    between them in proportion to P(recent trials | structure) ** ``power``, among the theory's
    structures. Recent trials are those since the held structure last changed.

    Parameters
    ----------
    theory
        Supplies the structures and the likelihood, in which uncertain parameters have their prior.
        Its prior over structures plays no part in a step.
    steps
        The mean of the Poisson number of steps after each trial, up to 1,000.
    power
        0 edits at random, 1 is Gibbs sampling, and a large one climbs to the likeliest neighbour.
    start
        ``"empty"``, or ``"prior"`` for a first structure that is drawn from the prior.
    """

    theory: Theory
    steps: float
    power: float = 1.0
    counts_recent: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_theory(self.theory, self)
        number(self.steps, "steps", 0, MOST_STEPS)
        number(self.power, "power", 0, _MOST_POWER)

    def revised(self, situations: Situations) -> Array:
        walk = situations.kept(NeurathsShip, lambda: _Walk(situations))
        return walk.ends(self.power, _poisson(self.steps))


class _Neighbours:
    """For each pair of variables, the groups of structures that differ in nothing else.

    Attributes
    ----------
    groups
        The group of each pair and structure, as (P S,).
    totals
        Sums a (P S, ...) array over each group, and gives each member its group's sum.
    gather
        The same from a (S, ...) array, which stands for every pair alike.
    """

    def __init__(self, table: StructureTable) -> None:
        from scipy.sparse import csr_array, eye_array, vstack

        varying = np.ptp(table.signs, axis=0) > 0
        pairs = dict.fromkeys(frozenset(link) for link, free in zip(table.links, varying) if free)
        groups: list[Array] = []
        for pair in pairs or [frozenset()]:
            others = np.array([frozenset(link) != pair for link in table.links], bool)
            _, found = np.unique(table.signs * others, axis=0, return_inverse=True)
            groups.append(found.ravel() + len(groups) * table.size)
        self.pairs, self.groups = len(groups), np.concatenate(groups)
        count = len(self.groups)
        members = csr_array((np.ones(count), (np.arange(count), self.groups)))
        self.totals: csr_array | Array = (members @ members.T).tocsr()
        self.gather = self.totals @ vstack([eye_array(table.size)] * self.pairs, format="csr")
        if table.size <= _MOST_DENSE:
            self.totals, self.gather = self.totals.toarray(), self.gather.toarray()


class _Walk:
    """The search from each of some situations."""

    def __init__(self, situations: Situations) -> None:
        table, self.room = situations.table, situations.room
        self.neighbours = neighbours = table.kept(_Neighbours, lambda: _Neighbours(table))
        self.start = np.ascontiguousarray(situations.keeping.T)
        recent = [seen[since:] for seen, since in zip(situations.histories, situations.since)]
        logs = np.tile(situations.log_likelihoods(recent).T, (neighbours.pairs, 1))
        best = np.full(logs.shape, -np.inf)
        np.maximum.at(best, neighbours.groups, logs)
        # Where the trials refute a whole group its members tie, so one is drawn at random.
        self.below_best = logs - best[neighbours.groups]
        # By power, with the latest used last: rows for terms, how many are filled, and the chances.
        self._kept: dict[float, tuple[Array, int, Array | None]] = {}
        self._reserved = min(_RESERVED_TERMS, int(self.room / self.start.size / _KEPT_POWERS))

    def _chances(self, power: float) -> Array:
        """Of picking each pair and drawing each structure in its group, as (P S, situations)."""
        weights = np.exp(np.maximum(power * self.below_best, _LOG_FLOOR))
        return weights / (self.neighbours.pairs * (self.neighbours.totals @ weights))

    def _fill(self, terms: Array, first: int, chances: Array) -> None:
        """Make each of (terms, S × situations), from ``first`` on, by one more step."""
        gather, shape = self.neighbours.gather, self.start.shape
        each_pair = np.ones(self.neighbours.pairs)
        for before, after in zip(terms[first - 1 :], terms[first:]):
            arrivals = gather.dot(before.reshape(shape))
            arrivals *= chances
            each_pair.dot(arrivals.reshape(len(each_pair), -1), after)

    def ends(self, power: float, lengths: Array) -> Array:
        """Where searches end, as (situations, S), given the probability of each length."""
        if len(lengths) * self.start.size <= self.room:
            total = lengths @ self._terms(power, len(lengths))
        else:
            chances, pair = self._chances(power), np.tile(self.start.ravel(), (2, 1))
            total = lengths[0] * pair[0]
            for share in lengths[1:]:
                self._fill(pair, 1, chances)
                total += share * pair[1]
                pair = pair[::-1]
        return total.reshape(self.start.shape).T

    def _terms(self, power: float, count: int) -> Array:
        """The distribution after each number of steps below ``count``. Any mean can use them."""
        terms, filled, chances = self._kept.pop(power, (self.start.reshape(1, -1), 1, None))
        if count > len(terms):
            known, terms = terms[:filled], np.empty((max(count, self._reserved), self.start.size))
            terms[:filled] = known
        if count > filled:
            chances = self._chances(power) if chances is None else chances
            self._fill(terms[:count], filled, chances)
        for oldest in list(self._kept)[: -max(1, min(_KEPT_POWERS, int(self.room / terms.size)))]:
            with suppress(KeyError):  # another thread may have dropped it
                del self._kept[oldest]
        self._kept[power] = terms, max(filled, count), chances
        return terms[:count]


@lru_cache(maxsize=256)  # people share the values that a fit starts from
def _poisson(mean: float) -> Array:
    """The probability of 0, 1, 2, ... steps, up to a negligible tail."""
    if mean == 0:
        return np.ones(1)
    log_factorials = _log_factorials()
    counts = np.arange(int(2 * mean) + _SPARE_TERMS)
    shares = np.exp(counts * math.log(mean) - mean - log_factorials[counts])
    return shares[: np.flatnonzero(shares > _POISSON_TAIL)[-1] + 1]


@cache
def _log_factorials() -> Array:
    return np.array([math.lgamma(count + 1) for count in range(2 * MOST_STEPS + _SPARE_TERMS)])
