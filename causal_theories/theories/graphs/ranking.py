"""The best DAGs, by A* search over topological orders (as in Yuan & Malone 2013).

Nodes are placed one at a time, each with parents among those before it, and one component after
another. The bound on a partial graph is its best completion for each of the batch, from
`best_completions`, summed with the batch's weights. So it is exact for a batch of one.

A DAG has many topological orders. It is reached only by the one that always takes the lowest node
that is ready. Each step costs O(options × batch).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...numerics import Array, logsumexp
from ..search import best_first
from .components import StrongComponent
from .dags import best_completions


class _PartialGraph(NamedTuple):
    bounds: Array  # the log-weight of the best completion, for each of the batch
    component: int  # the one that is being placed
    order: tuple[int, ...]  # its nodes so far
    options: dict[int, int]  # by family


def ranked(
    components: Sequence[StrongComponent], scores: Sequence[Array], log_weights: Array
) -> Iterator[tuple[int, ...]]:
    """Each family's option in each DAG, best first by their weighted sum over the batch."""
    completions = [best_completions(part.by_parent_set(scores, np.maximum)) for part in components]

    def children(graph: _PartialGraph) -> Iterator[tuple[float, _PartialGraph]]:
        current, order = graph.component, graph.order
        if len(order) == len(components[current].places):
            current, order = current + 1, ()
        component, completion, placed = components[current], completions[current], _mask(order)

        def bounds(node: int, options: Array | int) -> Array:
            after = scores[component.places[node]][options] + completion[placed | 1 << node]
            return graph.bounds + (after - completion[placed])

        totals, nodes, options = [], [], []
        for node, masks in enumerate(component.masks):
            if node not in order:
                options.append(_next_options(node, masks, order))
                totals.append(logsumexp(bounds(node, options[-1])))
                nodes.append(np.full(len(options[-1]), node))
        total_of, node_of, option_of = map(np.concatenate, (totals, nodes, options))
        for child in np.argsort(-total_of, kind="stable"):
            node, option = int(node_of[child]), int(option_of[child])
            chosen = {**graph.options, component.places[node]: option}
            yield (
                total_of[child],
                _PartialGraph(bounds(node, option), current, (*order, node), chosen),
            )

    root = _PartialGraph(log_weights + sum(best[0] for best in completions), 0, (), {})
    width = len(log_weights) + max(map(len, scores))
    for graph in best_first(root, children, len(scores), width):
        yield tuple(graph.options[place] for place in range(len(scores)))


def _next_options(node: int, masks: Array, order: tuple[int, ...]) -> Array:
    """The options with which a node can come next."""
    fits = masks & ~_mask(order) == 0
    higher = [turn for turn, other in enumerate(order) if other > node]
    if higher:
        # It was passed over for a higher node, so it must have been waiting for a parent then.
        fits &= masks & _mask(order[higher[-1] :]) != 0
    return np.flatnonzero(fits)


def _mask(nodes: Sequence[int]) -> int:
    return sum(1 << node for node in nodes)
