"""Sums over all DAGs on a few nodes, from the score of each node's parent sets.

A set of nodes is a bit mask. Scores are logs, as (node, parent set, batch). The weight Z(S) of the
DAGs on S comes from inclusion and exclusion on the sets T of sinks (Tian & He 2009), in O(3^n):

    Z(S) = Σ (−1)^(|T| + 1) Z(S − T) ∏ A_v(S − T),

where v runs over T, and A_v(U) sums v's scores over the parent sets within U. Each term is the
weight of some of the DAGs on S, so none exceeds Z(S), and cancellation costs at most n bits.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...numerics import Array


class _Layer(NamedTuple):
    """The sets U of one size. Each, with each set T of the other nodes, gives a term of Z(U ∪ T).

    The first T is empty. It is no term, and has the sign 0.
    """

    sets: Array  # (sets,)
    outside: Array  # (sets, nodes outside): those nodes
    members: Array  # (nodes outside, T): 1.0 for those in T
    unions: Array  # (sets, T): U ∪ T
    signs: Array  # (T,)


class _Layout(NamedTuple):
    """All the terms for n nodes. They are numbered in order of layer, then of U, then of T."""

    layers: list[_Layer]  # from the empty set up
    signs: Array  # (terms,)
    terms_of: list[Array]  # for each layer, the terms of each of its sets' Z: (sets, 2^size − 1)


@lru_cache(maxsize=4)  # it takes longer to build than a sum does
def _layout(n: int) -> _Layout:
    inside = np.arange(2**n)[:, None] >> np.arange(n) & 1
    layers = []
    for size in range(n + 1):
        sets = np.flatnonzero(inside.sum(1) == size)
        outside = np.nonzero(1 - inside[sets])[1].reshape(len(sets), n - size)
        members = inside[: 2 ** (n - size), : n - size].T
        signs = np.where(members.sum(0) % 2, 1.0, -1.0) * members.any(0)
        unions = (sets[:, None] + (1 << outside) @ members).astype(np.int32)
        layers.append(_Layer(sets, outside, members.astype(float), unions, signs))
    owners = np.concatenate([layer.unions[:, 1:].ravel() for layer in layers])
    by_owner = np.argsort(owners, kind="stable").astype(np.int32)
    starts = np.searchsorted(owners[by_owner], np.arange(2**n))
    terms_of = [
        by_owner[starts[layer.sets, None] + np.arange(2**size - 1)]
        for size, layer in enumerate(layers)
    ]
    signs = np.concatenate([np.tile(layer.signs[1:], len(layer.sets)) for layer in layers])
    return _Layout(layers, signs, terms_of)


def _halves(table: Array) -> Iterator[tuple[Array, Array]]:
    """For each node in turn, views of the parent sets without it and of those with it."""
    for node in range(len(table)):
        split = table.reshape(len(table), -1, 2, 2**node, table.shape[-1])
        yield split[:, :, 0], split[:, :, 1]


def _over_subsets(scores: Array, merge: np.ufunc) -> Array:
    """Merge each node's scores over the subsets of each set: the zeta transform, in O(n² 2^n)."""
    table = scores.copy()
    for without, including in _halves(table):
        merge(without, including, out=including)
    return table


class DagSum:
    """The total weight of all DAGs, and each parent set's share of it.

    Attributes
    ----------
    within
        log A_v(U), as (node, set, batch).
    log_z
        log Z(S), as (set, batch).
    log_total
        log Z of all the nodes, as (batch,).
    """

    def __init__(self, scores: Array) -> None:
        self.scores, self.within = scores, _over_subsets(scores, np.logaddexp)
        self._layers, signs, terms_of = _layout(len(scores))
        batch = scores.shape[-1]
        self.log_z = np.zeros(scores.shape[1:])
        self._layer_terms = []  # for each layer, (sets, T, batch)
        all_terms, filled = np.empty((len(signs), batch)), 0
        for layer, numbers in zip(self._layers, terms_of):
            if numbers.size:
                logs = all_terms[numbers]
                peak = logs.max(1)
                total = np.einsum("st,stb->sb", signs[numbers], np.exp(logs - peak[:, None]))
                # Z is at least its largest term, whatever rounding says.
                self.log_z[layer.sets] = peak + np.log(np.maximum(total, 1))
            # Each node outside doubles the terms: T without it, and T with it.
            terms = self.log_z[layer.sets, None]
            for as_sink in self.within[layer.outside.T, layer.sets]:
                terms = np.concatenate([terms, terms + as_sink[:, None]], 1)
            self._layer_terms.append(terms)
            new = terms[:, 1:].reshape(-1, batch)
            all_terms[filled : filled + len(new)] = new
            filled += len(new)
        self.log_total = self.log_z[-1]

    def non_descendants(self) -> Array:
        """The probability that each set is all that a node does not lead to: (node, set, batch).

        It is the derivative of the log total by log A_v(U), found by reverse accumulation. For the
        total is linear in v's A, and any parents within U will do just where U is that set.
        """
        by_log_z, by_within = np.zeros(self.log_z.shape), np.zeros(self.scores.shape)
        by_log_z[-1] = 1
        for layer, terms in zip(self._layers[-2::-1], self._layer_terms[-2::-1]):
            by_term = np.exp(terms - self.log_z[layer.unions]) * by_log_z[layer.unions]
            by_term *= layer.signs[:, None]
            by_log_z[layer.sets] = by_term.sum(1)
            by_within[layer.outside, layer.sets[:, None]] = layer.members @ by_term
        return by_within

    def paths(self) -> Array:
        """The probability of a directed path, as (cause, effect, batch)."""
        nodes = np.arange(len(self.scores))
        outside = 1 - (np.arange(2 ** len(nodes)) >> nodes[:, None] & 1)
        return (outside @ self.non_descendants()).clip(0, 1) * (nodes[:, None] != nodes)[..., None]

    def parent_sets(self) -> Array:
        """The probability of each parent set of each node, as (node, parent set, batch)."""
        by_within = self.non_descendants()
        # Each set hands its derivative down to its subsets, in proportion to their A.
        for (subset, superset), (low, high) in zip(_halves(by_within), _halves(self.within)):
            subset += superset * np.exp(np.minimum(low - high, 0))
        return (by_within * np.exp(self.scores - self.within)).clip(0, 1)


def best_completions(scores: Array) -> Array:
    """For each set of nodes that comes first, the best total score of the others: (set, batch).

    This is dynamic programming over orders (Silander & Myllymäki 2006), in O(n² 2^n).
    """
    best_parents, best = _over_subsets(scores, np.maximum), np.zeros(scores.shape[1:])
    for layer in _layout(len(scores)).layers[-2::-1]:
        first, following = layer.sets[:, None], layer.outside
        best[layer.sets] = (best_parents[following, first] + best[first + (1 << following)]).max(1)
    return best
