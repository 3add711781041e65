"""Choose the order in which variables are eliminated."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

_HOPELESS = 2.0**40


class Order(NamedTuple):
    """Variables in order, the neighbours that each has at its turn, and all tables' total size."""

    variables: list[int]
    neighbours: list[set[int]]
    entries: float


def choose_order(sizes: Sequence[int], scopes: Iterable[Collection[int]], nodes: float) -> Order:
    """Min-degree, then randomised min-fill for as long as a better order would repay the search."""
    graph: list[set[int]] = [set() for _ in sizes]
    for scope in scopes:
        if len(scope) > 1:
            for v in scope:
                graph[v].update(scope)
    for v, around in enumerate(graph):
        around.discard(v)
    best = _greedy(sizes, graph, None)
    rng = random.Random(0)
    for attempt in range(1, 13):
        effort = 2e4 * len(sizes) * attempt**2
        if not effort < best.entries * nodes or best.entries > _HOPELESS or len(sizes) > 1000:
            break
        other = _greedy(sizes, graph, rng)
        if other.entries == best.entries:  # as in a dense graph, where every order is alike
            break
        best = min(best, other, key=lambda order: order.entries)
    return best


def _greedy(sizes: Sequence[int], graph: list[set[int]], rng: random.Random | None) -> Order:
    graph = [around.copy() for around in graph]
    size_of = sizes.__getitem__
    noise = [1 + 0.3 * rng.random() for _ in sizes] if rng else []

    def score(v: int) -> float:
        around = graph[v]
        if not rng:
            return math.prod(map(size_of, around))
        return (sum(len(around - graph[u]) for u in around) - len(around) + 0.1) * noise[v]

    scores = list(map(score, range(len(sizes))))
    heap = sorted(zip(scores, range(len(sizes))))
    order, neighbours, entries = [], [], 0
    while heap:
        value, v = heapq.heappop(heap)
        if value != scores[v]:
            continue
        around, scores[v] = graph[v], -1
        entries += sizes[v] * math.prod(map(size_of, around))
        if entries > _HOPELESS:
            return Order([], [], math.inf)
        order.append(v)
        neighbours.append(around)
        for u in around:
            graph[u] |= around
            graph[u] -= {u, v}
        touched = around
        if rng:
            further = set().union(*(graph[u] for u in around))
            touched = around | {w for w in further if len(graph[w] & around) > 1}
        for u in touched:
            scores[u] = score(u)
            heapq.heappush(heap, (scores[u], u))
    return Order(order, neighbours, entries)
