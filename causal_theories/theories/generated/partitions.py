"""Partitions as arrays, and their prior: the Chinese restaurant process (Aldous 1985).

A batch of partitions is an array of shape (items, batch). Each entry is the item's *leader*: the
place of the first item of its kind. So each partition has one spelling, and a value that belongs
to a kind can be kept in its leader's row.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from ...numerics import Array


def leaders_of(labels: Array, label_count: int) -> Array:
    """For each item, the first that has its label. Labels run from 0 to ``label_count`` − 1."""
    items, batch = labels.shape
    places = labels * batch + np.arange(batch)
    first = np.empty(label_count * batch, np.intp)
    for item in reversed(range(items)):
        first[places[item]] = item
    return first.take(places)


def leads(leaders: Array) -> Array:
    """Whether each item is the first of its kind."""
    return leaders == np.arange(len(leaders))[:, None]


def from_rows(values: Array, rows: Array) -> Array:
    """``values[rows[i, b], b]``: what each item's leader holds, say."""
    return values.take(rows * values.shape[1] + np.arange(values.shape[1]))


def kind_numbers(leaders: Array) -> Array:
    """Each item's kind, numbered from 0 in order of first appearance."""
    numbers = np.zeros(leaders.shape, np.intp)  # each leader's: how many lead before it
    for item, is_leader in enumerate(leads(leaders)[:-1], 1):  # far faster than cumsum on axis 0
        np.add(numbers[item - 1], is_leader, out=numbers[item])
    return from_rows(numbers, leaders)


def log_concentration_term(leaders: Array, concentration: Array) -> Array:
    """The part of the log prior that depends on the concentration."""
    seats = np.log(concentration + np.arange(len(leaders))[:, None]).sum(0)
    return leads(leaders).sum(0) * np.log(concentration) - seats


def log_size_term(leaders: Array) -> Array:
    """The rest of it: log (size − 1)!, summed over the kinds."""
    items, batch = leaders.shape
    sizes = np.bincount((leaders * batch + np.arange(batch)).ravel(), minlength=leaders.size)
    log_factorials = np.array([math.lgamma(max(size, 1)) for size in range(items + 1)])
    return log_factorials.take(sizes).reshape(items, batch).sum(0)


def seated(earlier: Array, more: int, concentration: Array, rng: np.random.Generator) -> Array:
    """Extend partitions by ``more`` items, each drawn from the prior given those before it."""
    leaders = np.vstack([earlier, np.zeros((more, earlier.shape[1]), np.intp)])
    columns = np.arange(leaders.shape[1])
    for item in range(len(earlier), len(leaders)):
        # To join a random earlier item is to join a kind in proportion to its size.
        partner = np.minimum(rng.random(len(columns)) * (item + concentration), item).astype(int)
        leaders[item] = item
        leaders[item] = leaders[partner, columns]
    return leaders


def partition_counts(items: int) -> dict[int, int]:
    """How many partitions have each number of kinds: Stirling numbers of the second kind."""
    counts = {0: 1}
    for _ in range(items):
        sizes = range(1, max(counts) + 2)
        counts = {k: k * counts.get(k, 0) + counts.get(k - 1, 0) for k in sizes}
    return counts


@lru_cache(2)  # every question about one posterior goes through the same list
def all_partitions(items: int) -> dict[int, Array]:
    """Every partition, by its number of kinds."""
    found = {0: np.zeros((0, 1), np.int8)}
    for item in range(items):
        grown: dict[int, list[Array]] = {}
        for kinds, leaders in found.items():
            for leader in range(item + 1):
                starts_kind = leader == item
                some = leaders if starts_kind else leaders[:, leaders[leader] == leader]
                longer = np.vstack([some, np.full((1, some.shape[1]), leader, np.int8)])
                grown.setdefault(kinds + starts_kind, []).append(longer)
        found = {kinds: np.hstack(parts) for kinds, parts in grown.items()}
    return found
