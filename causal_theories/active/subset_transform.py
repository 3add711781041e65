"""Score every placement at once, where an outcome depends only on how many causes are placed."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..numerics import MAX_WORK, Array, require_within
from .joint_table import possible
from .testspace import LIST_SOME, Menu


def bits(p: Array) -> Array:
    """−p log₂ p, which is 0 at 0."""
    logs = np.log2(np.maximum(p, 1e-300))
    logs *= p
    return np.negative(logs, out=logs)


def over_overlaps(table: Array, merge: np.ufunc = np.add) -> Array:
    """Σ_h table[..., k + |h ∩ x|, h] for every set x, as (..., k, x). Sets are bit codes.

    Each pass turns the top bit of h into the lowest bit of x, and shifts the count where both are
    1. For N objects that takes N² 2^N steps, where the plain sum takes 4^N.

    >>> over_overlaps(np.array([[1, 10], [0, 20]]))
    array([[11, 21]])
    """
    *outer, _, size = table.shape
    for _ in range(size.bit_length() - 1):
        out, within = table[..., :-1, : size // 2], table[..., size // 2 :]
        table = np.empty((*out.shape, 2), table.dtype)
        merge(out, within[..., :-1, :], out=table[..., 0])
        merge(out, within[..., 1:, :], out=table[..., 1])
        table = table.reshape(*outer, -1, size)
    return table


class Overlaps:
    """The sums that `Scorer` needs, for theories whose worlds are all ``counted``."""

    def __init__(self, worlds: Sequence[Any], menu: Menu, wanted: Collection[str]) -> None:
        self.wanted, data = wanted, worlds[0].data
        self.free, self.counts = (
            len(data.undecided),
            len(data.undecided) + len(data.known_causes) + 1,
        )
        self.codes, self.sure = np.zeros((2, len(menu)), np.intp)
        for name, column in zip(menu.bench.objects, menu.placed.T):
            if name in data.undecided:
                self.codes += column << np.intp(data.undecided.index(name))
            elif name in data.known_causes:
                self.sure += column
        passes = sum(own.nodes for own in worlds)
        passes *= self.counts * self.free / 2 if "form_gain" in wanted else 1
        require_within(
            passes * 2**self.free,
            MAX_WORK,
            "Scoring every test at once takes {} operations",
            f"{LIST_SOME} Or fix a parameter.",
        )
        self.tables = [self._tabulate(own) for own in worlds]

    def _tabulate(self, worlds: Any) -> Array:
        """1, P(effect) by count, then the outcome's entropy by count, as (causes, row, node)."""
        chances = np.exp(np.maximum(worlds.model.table[:, :, : self.counts], -100))
        rows = [np.ones_like(chances[:, 0, :1]), chances[:, 1]]
        table = np.concatenate(rows + [bits(chances).sum(1)] * ("gain" in self.wanted), 1)
        return np.broadcast_to(table, (*table.shape[:2], worlds.nodes)).copy()

    def _at_tests(self, table: Array, merge: np.ufunc = np.add) -> Array:
        return over_overlaps(table, merge)[..., self.sure, self.codes]

    def _collapsed(self, worlds: Any, table: Array) -> Array:
        """Each row of a table, summed over the parameters: (states, row, structure)."""
        whole = None
        for rows, weights in worlds.blocks():
            if whole is None:
                whole = np.empty((len(weights), table.shape[1], worlds.size))
            if len(table) == 1:
                flat = weights.reshape(-1, worlds.nodes) @ table[0].T
                whole[..., rows] = flat.reshape(*weights.shape[:2], -1).mT
                continue
            for size, own in enumerate(table):
                alike = np.flatnonzero(worlds.sizes[rows] == size)
                whole[..., rows][..., alike] = own @ weights[:, alike].mT
        assert whole is not None
        return whole

    def _given_form(self, worlds: Any, table: Array) -> Array:
        """The outcome's entropy given the parameters, which takes a transform for each value."""
        weights, total = worlds.weights.mT, np.zeros(1)
        chances = table[:, 1 : 1 + self.counts].T
        step = max(1, 2**17 // (weights[:, 0].size * self.counts))
        for start in range(0, worlds.nodes, step):
            some, own = weights[:, start : start + step], chances[start : start + step]
            yes = self._at_tests(
                some[:, :, None] * (own[..., worlds.sizes] if len(table) > 1 else own)
            )
            total = total + _entropy(yes, some.sum(-1, keepdims=True)).sum(1)
        return total

    def sums(self, states: Sequence[Any]) -> dict[str, Array]:
        """See `Scorer`."""
        sums: dict[str, Any] = {}
        pooled: Any = None
        best: Any = 0.0
        for worlds, table in zip(states, self.tables):
            own = self._collapsed(worlds, table)
            if "probability_gain" in self.wanted:
                yes = own[:, 1 : 1 + self.counts]
                each = [self._at_tests(joint, np.maximum) for joint in (yes, own[:, :1] - yes)]
                best = np.maximum(best, each)
                sums["probability_gain"] = best.sum(0)
            if "form_gain" in self.wanted:
                sums["form_gain"] = sums.get("form_gain", 0) + self._given_form(worlds, table)
            if "positive_testing" in self.wanted:
                links = np.maximum(worlds.sizes + len(worlds.data.known_causes), 1)
                shares = (
                    np.arange(self.counts)[:, None] / links * possible(worlds.log_masses)[:, None]
                )
                sums["positive_testing"] = np.maximum(
                    sums.get("positive_testing", 0), self._at_tests(shares, np.maximum)
                )
            pooled = own if pooled is None else np.add(pooled, own, out=pooled)
        mass, yes, noise = np.split(pooled, [1, 1 + self.counts], 1)
        sums["outcome"] = _entropy(self._at_tests(yes), mass.sum(-1))
        if "gain" in self.wanted:
            sums["gain"] = self._at_tests(noise)
        if "structure_gain" in self.wanted:
            sums["structure_gain"] = self._at_tests(_entropy(yes, mass))
        return sums


def _entropy(yes: Array, mass: Array) -> Array:
    """The entropy of an outcome that has ``yes`` out of ``mass``, times that mass."""
    entropy = bits(np.maximum(mass - yes, 0))
    entropy += bits(yes)
    entropy -= bits(mass)
    return entropy
