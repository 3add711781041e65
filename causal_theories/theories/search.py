"""Best-first search (A*), which ranks structures without listing them.

Source: Hart, Nilsson & Raphael (1968). A node's score must be at least that of every leaf below it,
and then leaves leave the heap in order of score. With tight scores, each leaf takes one step for
each level of the tree. Loose scores can take exponentially many, so the steps have a limit.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeVar

from ..numerics import IMPOSSIBLE, most_floats, require_within

Node = TypeVar("Node")

_MOST_WAITING = 200_000  # nodes in the heap: some seconds of work
_WAITING_PER_LEVEL = 50  # more for a deep tree, in which each leaf leaves a sibling at each level
_VISITS_PER_WAITING = 10
_FLOATS_PER_NODE = 100  # the memory of a node's tuple and generator, apart from its arrays
_TIE_DECIMALS = 9  # scores that differ only by rounding count as equal
_LEAST_SCORE = IMPOSSIBLE / 2  # below which a log of 0 is among the terms


def best_first(
    root: Node, children: Callable[[Node], Iterator[tuple[float, Node]]], depth: int, width: int
) -> Iterator[Node]:
    """The possible leaves of a tree, best first.

    Parameters
    ----------
    children
        Yields a node's children with their log scores, best first. A child is asked for only when
        the one before it has left the heap.
    depth
        The level of every leaf. The root is at level 0.
    width
        The floats that each node holds.
    """
    heap: list[tuple[float, int, int, Node, Iterator[tuple[float, Node]]]] = []
    arrivals = count()
    most = min(
        _MOST_WAITING + _WAITING_PER_LEVEL * depth, most_floats() / (width + _FLOATS_PER_NODE)
    )
    most_visits = _VISITS_PER_WAITING * most
    mend = "Ask for fewer, or use sample()."

    def push_next(siblings: Iterator[tuple[float, Node]], level: int) -> None:
        child = next(siblings, None)
        if child is None:
            return
        score, node = child
        if score > _LEAST_SCORE:
            # Among ties the deepest goes first. Otherwise a flat posterior would be listed whole.
            cost = -round(float(score), _TIE_DECIMALS)
            heapq.heappush(heap, (cost, depth - level, next(arrivals), node, siblings))

    push_next(children(root), 1)
    while heap:
        _, levels_left, visits, node, siblings = heapq.heappop(heap)
        require_within(len(heap), most, "The search for the best structures holds {} of them", mend)
        require_within(visits, most_visits, "The search for the best structures visits {}", mend)
        level = depth - levels_left
        push_next(siblings, level)
        if level == depth:
            yield node
        else:
            push_next(children(node), level + 1)
