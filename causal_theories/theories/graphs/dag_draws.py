"""Exact draws of DAGs from the tables of a `DagSum`, by removing one sink at a time.

Of the nodes that are left, take the first that may be a sink, and ask whether it is one. If so,
draw its parents and remove it. If not, it *needs a child* among the nodes that are left. The chance
that no node of a set is a sink comes from inclusion and exclusion, as the total did.

A draw asks O(n²) questions at worst and about 2n as a rule, each at a cost of O(2^n). Draws with as
many nodes left, and as many that need a child, are asked together. Sets of nodes are bit masks.
"""

from __future__ import annotations

import numpy as np

from ...numerics import BLOCK, Array
from .dags import DagSum

_ARRAYS_PER_QUESTION = 8  # temporaries with a number for each draw and each parent set


def draw_dags(dags: DagSum, columns: Array, rng: np.random.Generator) -> Array:
    """A DAG for each of these columns of the batch, as (node, draws) of parent sets."""
    nodes = len(dags.scores)
    step = max(1, BLOCK // (_ARRAYS_PER_QUESTION * 2**nodes))
    parents = np.empty((nodes, len(columns)), np.intp)
    for start in range(0, len(columns), step):
        draws = _PartialDags(dags, columns[start : start + step] % len(dags.log_total))
        for left in range(nodes, 0, -1):
            draws.remove_sinks(left, rng)
        parents[:, start : start + step] = draws.parents
    return parents


class _PartialDags:
    """Some draws in progress. Every array has the draws on its last axis.

    Attributes
    ----------
    left, need_child
        The nodes that have no parents drawn yet, and those of them that cannot be sinks.
    chance
        The probability, in a DAG on ``left``, that none of ``need_child`` is a sink.
    """

    def __init__(self, dags: DagSum, columns: Array) -> None:
        self.dags, self.columns = dags, columns
        self.nodes = len(dags.scores)
        self.parents = np.zeros((self.nodes, len(columns)), np.intp)
        self.left = np.full(len(columns), 2**self.nodes - 1)
        self.need_child = np.zeros(len(columns), np.intp)
        self.chance = np.ones(len(columns))

    def remove_sinks(self, left: int, rng: np.random.Generator) -> None:
        """Remove one node from each draw. They all have this many left."""
        in_need = np.bitwise_count(self.need_child)
        refused = np.zeros(0, np.intp)
        for count in range(left):
            asked = np.concatenate([np.flatnonzero(in_need == count), refused])
            if len(asked):
                refused = self._ask(asked, rng)

    def _ask(self, draws: Array, rng: np.random.Generator) -> Array:
        """Ask these draws whether their next node is a sink. Returns those in which it is not."""
        scores, log_z = self.dags.scores, self.dags.log_z
        left, need_child, columns = self.left[draws], self.need_child[draws], self.columns[draws]
        needy = self._members(need_child)
        candidates = self._members(left & ~need_child)
        node, later = candidates[0], candidates[1:]
        rest = left & ~(1 << node)

        # The needy nodes are the low bits of a parent set's row. Those that it leaves out must find
        # their child in the rest, and reversing the rows gives that complement.
        none_is_sink = self._none_is_sink(needy, rest, columns)
        others_find_child = np.tile(none_is_sink[::-1], (2 ** len(later), 1))
        parent_sets = _subsets(np.concatenate([needy, later]))
        logs = scores[node, parent_sets, columns] + (log_z[rest, columns] - log_z[left, columns])
        cumulative = (np.exp(np.minimum(logs, 0)) * others_find_child).cumsum(0)
        is_sink_chance = cumulative[-1]

        # A DAG has a sink, so the last candidate is one for certain.
        target = rng.random(len(draws)) * (self.chance[draws] if len(later) else is_sink_chance)
        is_sink = (target < is_sink_chance) | (len(later) == 0)
        rows = (cumulative[:-1] <= target).sum(0)
        each = np.arange(len(draws))
        parents = parent_sets[rows, each]
        self.parents[node[is_sink], draws[is_sink]] = parents[is_sink]
        self.left[draws] = np.where(is_sink, rest, left)
        self.need_child[draws] = np.where(is_sink, need_child & ~parents, need_child | 1 << node)
        self.chance[draws] = np.where(
            is_sink, others_find_child[rows, each], self.chance[draws] - is_sink_chance
        )
        return draws[~is_sink]

    def _none_is_sink(self, nodes: Array, among: Array, columns: Array) -> Array:
        """P(no node of a subset is a sink) in a DAG on ``among``, as (subsets of nodes, draws)."""
        log_z, within = self.dags.log_z, self.dags.within
        sinks = _subsets(nodes)
        others = among - sinks
        log_all_sinks = log_z[others, columns] - log_z[among, columns]
        for node in nodes:
            log_all_sinks += (sinks >> node & 1) * within[node, others, columns]
        signs = np.where(np.bitwise_count(sinks) % 2, -1.0, 1.0)
        terms = (signs * np.exp(np.minimum(log_all_sinks, 0))).reshape(*(2 for _ in nodes), -1)
        for axis in range(len(nodes)):
            terms = terms.cumsum(axis)
        return np.maximum(terms.reshape(sinks.shape), 0)

    def _members(self, sets: Array) -> Array:
        """The nodes of sets that are all of one size, as (members, sets), lowest first."""
        inside = sets[:, None] >> np.arange(self.nodes) & 1
        return np.nonzero(inside)[1].reshape(len(sets), -1).T


def _subsets(nodes: Array) -> Array:
    """From (members, draws), every subset, as (2^members, draws). Member i is a row's bit i."""
    subsets = np.zeros((1, nodes.shape[1]), np.intp)
    for node in nodes:
        subsets = np.concatenate([subsets, subsets + (1 << node)])
    return subsets
