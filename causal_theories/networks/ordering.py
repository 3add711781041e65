"""Choose the order in which variable elimination sums out its variables.

The best order is NP-hard to find, so this uses the usual greedy rules (Koller & Friedman 2009,
chapter 9). Min-weight takes the variable whose neighbours have the fewest joint states. Min-fill
takes the one that joins the fewest neighbours not yet joined. It is slower and often better, and
is tried with random tie-breaks. A pass costs about n·w² steps for min-weight and n·w³ for
min-fill, with n variables and w neighbours at a turn.
"""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

_HOPELESS = 2.0**40  # entries, past which no engine would use an order
_MOST_ATTEMPTS = 12  # at min-fill, after which a better order seldom turns up
_ENTRIES_PER_STEP = 2e4  # that NumPy sums in the time that min-fill spends on one variable
_MOST_VARIABLES = 1000  # for min-fill, which keeps a refusal quick
_JITTER = 0.3  # the share by which a min-fill score is raised at random
_LEAST_FILL = 0.1  # added to each score, so that jitter also breaks the ties at 0

Graph = list[set[int]]
"""The neighbours of each variable: those with which it shares a factor."""


class Order(NamedTuple):
    """Variables in order, the neighbours that each has at its turn, and all tables' total size.

    An order that is hopeless has no variables, and infinitely many entries.
    """

    variables: list[int]
    neighbours: list[set[int]]
    entries: float


def choose_order(sizes: Sequence[int], scopes: Iterable[Collection[int]], nodes: float) -> Order:
    """Min-weight, and then min-fill for as long as a better order would repay the search.

    Parameters
    ----------
    sizes
        The number of states of each variable.
    scopes
        The variables of each factor.
    nodes
        How many times the sum will be done.
    """
    graph: Graph = [set() for _ in sizes]
    for scope in scopes:
        for variable in scope:
            graph[variable].update(scope)
    for variable, neighbours in enumerate(graph):
        neighbours.discard(variable)

    best = _greedy_order(sizes, _MinWeight(graph, sizes))
    if best.entries > _HOPELESS or len(sizes) > _MOST_VARIABLES:
        return best
    rng = random.Random(0)
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        if best.entries * nodes <= _ENTRIES_PER_STEP * len(sizes) * attempt**2:
            break
        other = _greedy_order(sizes, _MinFill(graph, rng))
        if other.entries == best.entries:  # as in a dense graph, where every order is alike
            break
        best = min(best, other, key=lambda order: order.entries)
    return best


class _MinWeight:
    def __init__(self, graph: Graph, sizes: Sequence[int]) -> None:
        self.graph = [neighbours.copy() for neighbours in graph]
        self.sizes = sizes

    def score(self, variable: int) -> float:
        return math.prod([self.sizes[other] for other in self.graph[variable]])

    def changed(self, joined: set[int]) -> set[int]:
        """The variables whose scores may change when these are joined to each other."""
        return joined


class _MinFill:
    def __init__(self, graph: Graph, rng: random.Random) -> None:
        self.graph = [neighbours.copy() for neighbours in graph]
        self.jitter = [1 + _JITTER * rng.random() for _ in graph]

    def score(self, variable: int) -> float:
        neighbours = self.graph[variable]
        # Each new edge is counted from both ends, and no variable is its own neighbour.
        fill = sum(len(neighbours - self.graph[other]) for other in neighbours) - len(neighbours)
        return (fill + _LEAST_FILL) * self.jitter[variable]

    def changed(self, joined: set[int]) -> set[int]:
        """The variables whose scores may change when these are joined to each other."""
        nearby = set().union(*(self.graph[variable] for variable in joined))
        return joined | {other for other in nearby if len(self.graph[other] & joined) > 1}


def _greedy_order(sizes: Sequence[int], rule: _MinWeight | _MinFill) -> Order:
    """Take the variable with the lowest score out of the rule's graph, until none is left."""
    graph = rule.graph
    scores = {variable: rule.score(variable) for variable in range(len(sizes))}
    heap = sorted((score, variable) for variable, score in scores.items())
    variables, all_neighbours, entries = [], [], 0
    while heap:
        score, variable = heapq.heappop(heap)
        if scores.get(variable) != score:  # it has gone, or has been scored again since
            continue
        del scores[variable]
        neighbours = graph[variable]
        entries += sizes[variable] * math.prod([sizes[other] for other in neighbours])
        if entries > _HOPELESS:
            return Order([], [], math.inf)
        variables.append(variable)
        all_neighbours.append(neighbours)
        for other in neighbours:
            graph[other] |= neighbours
            graph[other] -= {other, variable}
        for other in rule.changed(neighbours):
            scores[other] = rule.score(other)
            heapq.heappush(heap, (scores[other], other))
    return Order(variables, all_neighbours, entries)
