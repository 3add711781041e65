"""Best-first search, for ranking structures without listing them."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from ..numerics import most_floats, require_within


def best_first(
    root: Any, children: Callable[[Any], Iterator[tuple[float, Any]]], depth: int, width: int
) -> Iterator[Any]:
    """The leaves of a tree in order of score.

    ``children`` yields a node's children, best first, each with a score that bounds those below
    it. A child enters the heap only when the one before it has left. Each holds ``width`` floats.
    """
    heap: list[Any] = []
    tick = count()
    most = min(200_000 + 50 * depth, most_floats() / (width + 100))

    def push(siblings: Iterator[tuple[float, Any]], level: int) -> None:
        score, node = next(siblings, (-1e300, None))
        if score > -1e150:
            # Rounding makes ties exact, so that the deepest of them goes first.
            heapq.heappush(heap, (-round(float(score), 9), -level, next(tick), node, siblings))

    push(children(root), 1)
    while heap:
        _, level, visited, node, siblings = heapq.heappop(heap)
        mend = "Ask for fewer, or use sample()."
        require_within(len(heap), most, "The search for the best structures holds {} of them", mend)
        require_within(visited, 10 * most, "The search for the best structures visits {}", mend)
        push(siblings, -level)
        if -level == depth:
            yield node
        else:
            push(children(node), 1 - level)
