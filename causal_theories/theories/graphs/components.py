"""Groups of variables that could form a cycle. Given the parameters, groups are independent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...numerics import IMPOSSIBLE, Array, draw, logsumexp, most_floats, require_within
from ..search import best_first
from .dags import DagSum, best_completions
from .families import Family


def reachable(links: Array) -> Array:
    """The transitive closure of adjacency matrices, on the last two axes."""
    paths = links.astype(bool)
    for via in range(paths.shape[-1]):
        paths |= paths[..., via, None] & paths[..., None, via, :]
    return paths


class StrongComponent:
    """Some families, by their places. ``masks`` has each option's parents within the group."""

    def __init__(self, places: list[int], families: Sequence[Family]) -> None:
        self.places, self.cyclic = places, len(places) > 1
        require_within(
            len(places),
            int(np.log(most_floats() / 4) / np.log(3)),
            "{} variables could form cycles with one another",
            "Give them types, and relations that run one way.",
        )
        bit = {families[v].name: 1 << i for i, v in enumerate(places)}
        self.masks = [
            (families[v].linked @ np.array([bit.get(p, 0) for p in families[v].parents])).astype(
                int
            )
            for v in places
        ]
        self.footprint = 5 * 3 ** len(places) + 4 * len(places) * 2 ** len(places)

    def by_mask(self, scores: Sequence[Array], merge: np.ufunc = np.logaddexp) -> Array:
        """The families' scores, merged over the options that have the same parents here."""
        batch = max(scores[v].shape[1] for v in self.places)
        table = np.full((len(self.places), 2 ** len(self.places), batch), IMPOSSIBLE)
        for row, v, masks in zip(table, self.places, self.masks):
            order = np.argsort(masks, kind="stable")
            starts = np.flatnonzero(np.diff(masks[order], prepend=-1))
            row[masks[order[starts]]] = merge.reduceat(scores[v][order], starts)
        return table

    def solve(self, scores: Sequence[Array], marginals: bool) -> tuple[Array, list[Array]]:
        """The log of the total weight, and the probability of each family's each option."""
        if not self.cyclic:
            own = scores[self.places[0]]
            total = logsumexp(own, 0)
            return total, [np.exp(own - total)] if marginals else []
        dags = DagSum(self.by_mask(scores))
        each = zip(self.places, self.masks, dags.parent_sets(), dags.scores) if marginals else ()
        return dags.log_total, [p[masks] * np.exp(scores[v] - s[masks]) for v, masks, p, s in each]

    def choices(self, allowed: Sequence[Array]) -> Iterator[tuple[int, ...]]:
        """Every acyclic choice of one allowed option for each family."""
        options = [
            list(zip(np.flatnonzero(allowed[v]).tolist(), masks[allowed[v]].tolist()))
            for v, masks in zip(self.places, self.masks)
        ]

        def extend(chosen: tuple[int, ...], below: list[int]) -> Iterator[tuple[int, ...]]:
            # ``below`` has each node with its descendants so far. None of them can be its parent.
            v = len(chosen)
            for option, mask in options[v]:
                if not mask & below[v]:
                    if v + 1 == len(options):
                        yield (*chosen, option)
                    else:
                        grown = [own | below[v] if own & mask else own for own in below]
                        yield from extend((*chosen, option), grown)

        return extend((), [1 << v for v in range(len(options))])

    def sample(self, scores: Sequence[Array], picks: Array, rng: np.random.Generator) -> Array:
        """An option for each family and pick."""
        parents = np.zeros((len(picks), len(self.places)), int)
        if self.cyclic:
            dags = DagSum(self.by_mask(scores))
            parents[:] = [dags.sample(pick % len(dags.log_total), rng) for pick in picks]
        chosen = np.empty(parents.shape[::-1], int)
        for i, (v, masks) in enumerate(zip(self.places, self.masks)):
            for some in np.array_split(np.arange(len(picks)), 1 + len(picks) * len(masks) // 2**22):
                own = scores[v][:, picks[some] % scores[v].shape[1]]
                chosen[i, some] = draw(
                    np.where(masks[:, None] == parents[some, i], own, -np.inf), rng
                )
        return chosen


def split(families: Sequence[Family]) -> list[StrongComponent]:
    """The strongly connected components of the links that may exist."""
    paths = reachable(np.array([[a.name in b.kinds for b in families] for a in families]))
    together = paths & paths.T | np.eye(len(families), dtype=bool)
    groups = dict.fromkeys(tuple(np.flatnonzero(row).tolist()) for row in together)
    return [StrongComponent(list(group), families) for group in groups]


def ranked(
    components: Sequence[StrongComponent], scores: Sequence[Array], log_weights: Array
) -> Iterator[tuple[int, ...]]:
    """DAGs, best first by their weighted sum over the batch.

    Parents are placed first. Each DAG is reached once, by the first of its topological orders.
    """
    rests = [best_completions(part.by_mask(scores, np.maximum)) for part in components]

    def children(node: Any) -> Iterator[tuple[float, Any]]:
        bound, c, order, chosen = node
        if len(order) == len(components[c].places):
            c, order = c + 1, ()
        part, placed = components[c], sum(1 << i for i in order)

        def bounds(i: int, options: Any) -> Array:
            gain = scores[part.places[i]][options] + rests[c][placed | 1 << i]
            return bound + (gain - rests[c][placed])

        found = []
        for i, masks in enumerate(part.masks):
            if i not in order:
                fits = masks & ~placed == 0
                # A node that follows a higher one must have had to wait for a parent.
                if higher := [at for at, other in enumerate(order) if other > i]:
                    fits &= masks & sum(1 << other for other in order[higher[-1] :]) != 0
                options = np.flatnonzero(fits)
                found.append([logsumexp(bounds(i, options)), np.full(len(options), i), options])
        table = np.concatenate(found, 1)
        for score, i, option in table.T[np.argsort(-table[0], kind="stable")]:
            i, option = int(i), int(option)
            yield score, (bounds(i, option), c, (*order, i), {**chosen, part.places[i]: option})

    root: Any = (log_weights + sum(rest[0] for rest in rests), 0, (), {})
    width = len(log_weights) + max(map(len, scores))
    for *_, chosen in best_first(root, children, len(scores), width):
        yield tuple(chosen[v] for v in range(len(scores)))
