"""Sums over all DAGs on a few nodes, from the score of each node's parent sets.

Scores are logs, as (node, parent set as a bit mask, batch). The weight Z(S) of the DAGs on S comes
from inclusion and exclusion on the sets T of sinks (Tian & He 2009), in O(3^n):

    Z(S) = Σ (−1)^(|T| + 1) Z(S − T) ∏ A_v(S − T),

where v runs over T, and A_v(U) sums v's scores over the parent sets within U. Each term is the
weight of some of the DAGs on S, so none exceeds Z(S), and cancellation costs at most n bits.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...numerics import Array, draw


class _Layer(NamedTuple):
    """The sets U of one size, each with every set T of the other nodes."""

    sets: Array
    others: Array  # (sets, nodes outside)
    unions: Array  # (sets, T)
    members: Array  # (nodes outside, T)
    signs: Array
    sources: Array  # for each set, the places of its terms among those of the smaller sets


@lru_cache(maxsize=4)
def _layers(n: int) -> tuple[list[_Layer], Array]:
    """The layers from the empty set up, and the sign of each term in their joint order."""
    inside = np.arange(2**n)[:, None] >> np.arange(n) & 1
    layers = []
    for size in range(n + 1):
        sets = np.flatnonzero(inside.sum(1) == size)
        others = np.nonzero(1 - inside[sets])[1].reshape(len(sets), n - size)
        members = inside[: 2 ** (n - size), : n - size].T
        signs = np.where(members.sum(0) % 2, 1.0, -1.0) * members.any(0)
        unions = (sets[:, None] + (1 << others) @ members).astype(np.int32)
        layers.append(_Layer(sets, others, unions, members.astype(float), signs, sets))
    unions = np.concatenate([layer.unions[:, 1:].ravel() for layer in layers])
    order = np.argsort(unions, kind="stable").astype(np.int32)
    starts = np.searchsorted(unions[order], np.arange(2**n))
    return [
        layer._replace(sources=order[starts[layer.sets, None] + np.arange(2**size - 1)])
        for size, layer in enumerate(layers)
    ], np.concatenate([np.tile(layer.signs[1:], len(layer.sets)) for layer in layers])


def _halves(table: Array) -> Iterator[tuple[Array, Array]]:
    """For each node, views of the parent sets without it and with it."""
    for bit in range(len(table)):
        split = table.reshape(len(table), -1, 2, 2**bit, table.shape[-1])
        yield split[:, :, 0], split[:, :, 1]


def _within(scores: Array, merge: np.ufunc) -> Array:
    """Merge each node's scores over the subsets of each set."""
    table = scores.copy()
    for without, including in _halves(table):
        merge(without, including, out=including)
    return table


class DagSum:
    """The total weight of all DAGs, and what follows from it."""

    def __init__(self, scores: Array) -> None:
        self.scores, self.within = scores, _within(scores, np.logaddexp)
        self.layers, signs = _layers(len(scores))
        batch = scores.shape[-1]
        self.log_z = np.zeros(scores.shape[1:])
        flat, filled = np.empty((len(signs), batch)), 0
        self.terms = []
        for sets, others, _, _, _, sources in self.layers:
            if sources.size:
                terms = flat[sources]
                peak = terms.max(1)
                total = np.einsum("st,stb->sb", signs[sources], np.exp(terms - peak[:, None]))
                self.log_z[sets] = peak + np.log(np.maximum(total, 1))
            terms = self.log_z[sets, None]
            for added in self.within[others.T, sets]:
                terms = np.concatenate([terms, terms + added[:, None]], 1)
            self.terms.append(terms)
            new = terms[:, 1:].reshape(-1, batch)
            flat[filled : filled + len(new)] = new
            filled += len(new)
        self.log_total = self.log_z[-1]

    def parent_sets(self) -> Array:
        """The probability of each node's each parent set: the total's derivative in its score."""
        flow, shares = np.zeros(self.log_z.shape), np.zeros(self.scores.shape)
        flow[-1] = 1
        for layer, terms in zip(self.layers[-2::-1], self.terms[-2::-1]):
            parts = np.exp(terms - self.log_z[layer.unions]) * flow[layer.unions]
            parts *= layer.signs[:, None]
            flow[layer.sets] = parts.sum(1)
            shares[layer.others, layer.sets[:, None]] = layer.members @ parts
        for (less, more), (low, high) in zip(_halves(shares), _halves(self.within)):
            less += more * np.exp(np.minimum(low - high, 0))
        return (shares * np.exp(self.scores - self.within)).clip(0, 1)

    def sample(self, column: int, rng: np.random.Generator) -> list[int]:
        """One DAG, as each node's parent set.

        Asks of one node at a time whether it is a sink. If so, draws its parents and removes it.
        If not, it is ``owed`` a child, which inclusion and exclusion can allow for.
        """
        scores, within, log_z = (x[..., column] for x in (self.scores, self.within, self.log_z))
        nodes = range(len(scores))
        parents, left, owed, chance = [0 for _ in nodes], len(log_z) - 1, 0, 1.0
        paid = np.zeros(len(log_z))
        while left:
            v, *later = (v for v in nodes if (left & ~owed) >> v & 1)
            rest, debtors = left & ~(1 << v), [u for u in nodes if owed >> u & 1]
            sinks = _subsets(debtors)
            terms, signs = log_z[rest - sinks] - log_z[rest], np.ones(len(sinks))
            for u in debtors:
                has = sinks >> u & 1
                terms, signs = terms + has * within[u, rest - sinks], signs * (1 - 2 * has)
            none_is_sink = (signs * np.exp(np.minimum(terms, 0))).reshape((2,) * len(debtors))
            for axis in range(len(debtors)):
                none_is_sink = none_is_sink.cumsum(axis)
            paid[sinks] = np.maximum(none_is_sink.ravel(), 0)
            sets = _subsets([u for u in nodes if rest >> u & 1])
            weights = np.exp(np.minimum(scores[v, sets] + log_z[rest] - log_z[left], 0))
            weights *= paid[owed & ~sets]
            if later and rng.random() * chance >= weights.sum():
                owed, chance = owed | 1 << v, chance - weights.sum()
                continue
            parents[v] = int(sets[draw(np.log(weights + 1e-300), rng)])
            left, owed = rest, owed & ~parents[v]
            chance = paid[owed]
        return parents


def _subsets(nodes: list[int]) -> Array:
    masks = np.zeros(1, np.intp)
    for node in nodes:
        masks = np.concatenate([masks, masks + (1 << node)])
    return masks


def best_completions(scores: Array) -> Array:
    """For each set of nodes that comes first, the best total score of the others."""
    best, rest = _within(scores, np.maximum), np.zeros(scores.shape[1:])
    for sets, others, *_ in _layers(len(scores))[0][-2::-1]:
        rest[sets] = (best[others, sets[:, None]] + rest[sets[:, None] + (1 << others)]).max(1)
    return rest
