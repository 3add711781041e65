"""Strongly connected components: the groups of variables that could form a cycle.

No cycle passes through two components, so given the parameters they are independent. Sums, lists
and draws are made one component at a time, and a component of one variable needs no sum over DAGs.

``scores`` always holds an array of (options, batch) for every family of the problem.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...numerics import IMPOSSIBLE, Array, logsumexp, most_floats, require_within
from ..categorical import draw_in_columns
from .dag_draws import draw_dags
from .dags import DagSum
from .families import Family, Rows

REQUIRED_CYCLE = "The links that are required form a cycle. Make one of them optional."

# What a sum over the DAGs on n nodes holds for each of a batch.
_ARRAYS_OF_TERMS = 5  # each of 3^n floats
_ARRAYS_OF_SCORES = 4  # each of n 2^n floats
_FLOATS_PER_TERM = 4  # of the memory budget, which leaves room for temporaries of its own


def reachable(links: Array) -> Array:
    """The transitive closure of adjacency matrices on the last two axes (Warshall's algorithm)."""
    paths = links.astype(bool)
    for via in range(paths.shape[-1]):
        paths |= paths[..., via, None] & paths[..., None, via, :]
    return paths


def depths(linked: Array) -> Array:
    """From DAGs as (effect, cause, graphs), the longest path to each node, as (nodes, graphs)."""
    found = np.zeros(linked.shape[1:], np.int8)
    for _ in linked:
        found = (linked * (found + np.int8(1))).max(1)
    return found


class StrongComponent:
    """Some of a problem's families. Its nodes are numbered from 0, and a set of them is a bit mask.

    Attributes
    ----------
    places
        Each node's place among all the families.
    masks
        For each node, the parents within this component that each of its options has.
    """

    def __init__(self, places: list[int], families: Sequence[Family]) -> None:
        nodes = len(places)
        require_within(
            nodes,
            int(math.log(most_floats() / _FLOATS_PER_TERM, 3)),
            "{} variables could form cycles with one another",
            "Give them relations that run one way, or set max_parents= and let it sample.",
        )
        self.places, self.cyclic = places, nodes > 1
        self.footprint = _ARRAYS_OF_TERMS * 3**nodes + _ARRAYS_OF_SCORES * nodes * 2**nodes
        bit_of = {families[place].name: 1 << node for node, place in enumerate(places)}
        self.masks = []
        for place in places:
            bits = np.array([bit_of.get(parent, 0) for parent in families[place].parents])
            self.masks.append((families[place].linked @ bits).astype(int))

    def narrowed(self, options: Sequence[Rows]) -> StrongComponent:
        """The same, for scores that have only these options of each family."""
        other = copy.copy(self)
        other.masks = [masks[options[place]] for place, masks in zip(self.places, self.masks)]
        return other

    def by_parent_set(self, scores: Sequence[Array], merge: np.ufunc = np.logaddexp) -> Array:
        """Scores merged over the options with the same mask, as (node, parent set, batch)."""
        batch = max(scores[place].shape[1] for place in self.places)
        table = np.full((len(self.places), 2 ** len(self.places), batch), IMPOSSIBLE)
        for row, place, masks in zip(table, self.places, self.masks):
            if np.bincount(masks).max() == 1:  # as when links have no signs and none is outside
                row[masks] = scores[place]
                continue
            order = np.argsort(masks, kind="stable")
            starts = np.flatnonzero(np.diff(masks[order], prepend=-1))
            row[masks[order[starts]]] = merge.reduceat(scores[place][order], starts)
        return table

    def solve(self, scores: Sequence[Array], marginals: bool) -> tuple[Array, list[Array]]:
        """The log of the total weight, and if asked each node's P(option), as (options, batch)."""
        if not self.cyclic:
            only = scores[self.places[0]]
            log_total = logsumexp(only, 0)
            return log_total, [np.exp(only - log_total)] if marginals else []
        dags = DagSum(self.by_parent_set(scores))
        if not marginals:
            return dags.log_total, []
        shares = []
        for node, of_parent_set in enumerate(dags.parent_sets()):
            masks = self.masks[node]
            given_parent_set = np.exp(scores[self.places[node]] - dags.scores[node, masks])
            shares.append(of_parent_set[masks] * given_parent_set)
        return dags.log_total, shares

    def choices(self, allowed: Sequence[Array]) -> Iterator[tuple[int, ...]]:
        """Every acyclic choice of one option for each node, among those ``allowed`` by family."""
        options = [
            list(zip(np.flatnonzero(allowed[place]).tolist(), masks[allowed[place]].tolist()))
            for place, masks in zip(self.places, self.masks)
        ]

        def extend(chosen: tuple[int, ...], below: list[int]) -> Iterator[tuple[int, ...]]:
            # ``below`` has each node with its descendants so far. None of them can be its parent.
            node = len(chosen)
            for option, parents in options[node]:
                if parents & below[node]:
                    continue
                if node + 1 == len(options):
                    yield (*chosen, option)
                else:
                    grown = [nodes | below[node] if nodes & parents else nodes for nodes in below]
                    yield from extend((*chosen, option), grown)

        return extend((), [1 << node for node in range(len(options))])

    def sample(self, scores: Sequence[Array], picks: Array, rng: np.random.Generator) -> Array:
        """An option for each node and each pick, which is a place in the batch: (node, picks)."""
        if not self.cyclic:
            return draw_in_columns(scores[self.places[0]], picks, rng)[None]
        parent_sets = draw_dags(DagSum(self.by_parent_set(scores)), picks, rng)
        chosen = np.empty_like(parent_sets)
        for node, (place, masks) in enumerate(zip(self.places, self.masks)):
            # Options with the same mask differ in their signs, or in parents from other components.
            order = np.argsort(parent_sets[node])
            drawn_masks, starts = np.unique(parent_sets[node, order], return_index=True)
            for mask, draws in zip(drawn_masks, np.split(order, starts[1:])):
                options = np.flatnonzero(masks == mask)
                rows = draw_in_columns(scores[place][options], picks[draws], rng)
                chosen[node, draws] = options[rows]
        return chosen


def cyclic_groups(families: Sequence[Family]) -> list[list[int]]:
    """The places of the families in each component of the graph of the links that may exist."""
    links = np.array([[cause.name in effect.kinds for effect in families] for cause in families])
    paths = reachable(links)
    together = paths & paths.T | np.eye(len(families), dtype=bool)
    groups = dict.fromkeys(tuple(np.flatnonzero(row).tolist()) for row in together)
    return list(map(list, groups))


def log_total(components: Sequence[StrongComponent], scores: Sequence[Array]) -> Array:
    """The log of the total weight of all acyclic graphs, as (batch,)."""
    return sum((component.solve(scores, False)[0] for component in components), np.zeros(1))


def acyclic_choices(
    components: Sequence[StrongComponent], allowed: Sequence[Array]
) -> Iterator[tuple[int, ...]]:
    """Every acyclic choice of one allowed option for each family, lazily."""
    by_family = np.argsort([place for part in components for place in part.places]).tolist()

    def extend(done: int, chosen: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        for options in components[done].choices(allowed):
            if done + 1 == len(components):
                yield tuple(map((chosen + options).__getitem__, by_family))
            else:
                yield from extend(done + 1, chosen + options)

    return extend(0, ())
