"""The prior of graphs that are too many to sum: each link's chance, and the chance of no cycle.

Links are independent until graphs with a cycle, or with too many parents, are ruled out. The weight
that is left comes from building a DAG in layers, each of whose nodes has a parent in the layer
before (Robinson 1973; Kuipers & Moffa 2015). With A_v(U) the weight of v's parent sets within U,

    W(U ∪ T, T) = Σ_L W(U, L) ∏ (A_v(U) − A_v(U − L)),

for v in the new layer T, and each last layer L of U. No term is negative. Nodes that the prior
treats alike form a class, and a set is then only a count of each class. So n nodes of one class
cost O(n³), and each node that is unlike the rest makes that four times as much.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...evidence.notation import Link
from ...numerics import (
    BLOCK,
    IMPOSSIBLE,
    Array,
    finite,
    log_complement,
    log_pair,
    logsumexp,
    require_within,
    stacked,
)
from .components import cyclic_groups
from .options import KINDS, NO_LINK

if TYPE_CHECKING:
    from .model import GraphModel
    from .theory import GraphTheory

_MOST_SETS = 4096  # by their counts. A table holds a weight for each pair of them


class LinkPriors:
    """Links whose chance is always the same form a group. Group 0 is of those that cannot exist.

    Attributes
    ----------
    groups
        As (effect, cause).
    allows
        Whether each kind of link may exist, as (kind, effect, cause).
    ends
        The effect and the cause of each of the model's links, as an index into those.
    uncertain
        Whether any chance depends on the parameters.
    """

    def __init__(self, model: GraphModel) -> None:
        self.model, nodes = model, len(model.variables)
        place = {name: i for i, name in enumerate(model.variables)}
        self.groups = np.zeros((nodes, nodes), int)
        self.allows = np.zeros((len(KINDS), nodes, nodes), bool)
        self.allows[NO_LINK] = True
        numbers: dict[Hashable, tuple[int, Link]] = {}  # each group's, and one of its links
        for cause, effect in model.links:
            key = model.ontology.prior_key((cause, effect))
            number, _ = numbers.setdefault(key, (len(numbers) + 1, (cause, effect)))
            self.groups[place[effect], place[cause]] = number
            kinds = model.ontology.kinds[effect][cause]
            self.allows[:, place[effect], place[cause]] = [kind in kinds for kind in KINDS]
        self.examples = [link for _, link in numbers.values()]
        self.ends = tuple(
            np.array([place[link[end]] for link in model.links], int) for end in (1, 0)
        )
        self.log_signs = np.log(np.maximum(self.allows[1:].sum(0), 1))
        self.components = cyclic_groups(model.families)
        chances = [
            model.ontology.link_chance(model.theory, link)
            for link in self.examples
            if not model.attributes
        ]
        self.uncertain = bool(model.attributes) or not all(isinstance(c, float) for c in chances)

    def logs(self, theory: GraphTheory) -> Array:
        """log P(no link) and log P(link), as (2, groups, batch)."""
        chances = [0.0, *(self.model.ontology.link_chance(theory, link) for link in self.examples)]
        return finite(log_pair(stacked([np.reshape(chance, (1, -1)) for chance in chances])))

    def counts(self, linked: Array) -> Array:
        """From (effect, cause, graphs), the absent and present links: (2, groups, graphs)."""
        present = [linked[self.groups == group].sum(0) for group in range(len(self.examples) + 1)]
        return np.array([np.bincount(self.groups.ravel())[:, None] - np.array(present), present])

    @cached_property
    def classes(self) -> list[list[list[int]]]:
        """For each component, the classes of its nodes."""
        found = []
        for component in self.components:
            classes: list[list[int]] = []
            for node in component:
                alike = [each for each in classes if self._alike(each[0], node, component)]
                if alike:
                    alike[0].append(node)
                else:
                    classes.append([node])
            found.append(classes)
        return found

    def _alike(self, one: int, other: int, component: list[int]) -> bool:
        """Whether swapping two nodes leaves the chances of the component's parents as they were."""
        swap = np.arange(len(self.groups))
        swap[[one, other]] = other, one
        return bool((self.groups[swap][:, swap] == self.groups)[component].all())

    @property
    def work(self) -> float:
        """The terms that `log_total` sums for each of a batch."""
        sizes = [[math.comb(len(each) + 3, 3) for each in classes] for classes in self.classes]
        return float(min(sum(map(math.prod, sizes)), 10**100))

    def log_total(self, theory: GraphTheory) -> Array:
        """The log-probability that independent links make an allowed graph, as (batch,)."""
        return self._log_total(self.logs(theory)) if self.uncertain else self._fixed_log_total

    @cached_property
    def _fixed_log_total(self) -> Array:
        return self._log_total(self.logs(self.model.theory))

    def _log_total(self, logs: Array) -> Array:
        total = np.zeros(1)
        for classes in self.classes:
            sets = math.prod(len(each) + 1 for each in classes)
            require_within(
                sets,
                _MOST_SETS,
                "The prior of one graph sums over {} sets of variables that it tells apart",
                "Use sample() or edges(), or require and forbid fewer links.",
            )
            step = max(1, BLOCK // sets**2)
            parts = [logs[..., start : start + step] for start in range(0, logs.shape[-1], step)]
            total = total + np.concatenate([self._by_layers(classes, part) for part in parts])
        return total

    def _by_layers(self, classes: list[list[int]], logs: Array) -> Array:
        """Each W is kept over the factorials of its set's counts, which removes the binomials."""
        from scipy.special import gammaln

        shape = [len(each) + 1 for each in classes]
        counts = (
            np.indices(shape).reshape(len(shape), -1).T
        )  # (sets, classes), in an order that adds
        within = np.array([self._within(classes, each[0], logs) for each in classes])
        log_orders = gammaln(counts + 1).sum(1)[:, None]
        weights = np.full((len(counts), len(counts), logs.shape[-1]), IMPOSSIBLE)  # W(U, L)
        weights[np.arange(len(counts)), np.arange(len(counts))] = (
            np.einsum("sc,cb->sb", counts, within[:, 0]) - log_orders
        )
        for placed in range(1, len(counts) - 1):
            lasts = np.flatnonzero((counts <= counts[placed]).all(1))[1:]
            layers = np.flatnonzero((counts <= counts[-1] - counts[placed]).all(1))[1:]
            whole = within[:, placed, None]
            gaps = finite(whole + log_complement(np.minimum(within[:, placed - lasts] - whole, 0)))
            terms = weights[placed, lasts] + np.tensordot(counts[layers], gaps, 1)
            weights[placed + layers, layers] = logsumexp(terms, 1) - log_orders[layers]
        return finite(logsumexp(weights[-1], 0) + log_orders[-1])

    def _within(self, classes: list[list[int]], node: int, logs: Array) -> Array:
        """log A(U) for one node, as (sets, batch). Other components are always in U."""
        most = self.model.theory.max_parents
        by_size = np.full((1 if most is None else most + 1, logs.shape[-1]), IMPOSSIBLE)
        by_size[0] = 0

        def offered(by_size: Array, parent: int) -> Array:
            """The weight of each number of parents, (..., sizes, batch), with one more on offer."""
            if most is None:
                return by_size
            no, yes = logs[:, self.groups[node, parent]]
            grown = by_size + no
            grown[..., 1:, :] = np.logaddexp(grown[..., 1:, :], by_size[..., :-1, :] + yes)
            return grown

        inside = {member for each in classes for member in each}
        for parent in np.flatnonzero(self.groups[node]).tolist():
            if parent not in inside:
                by_size = offered(by_size, parent)
        for members in classes:
            others = [member for member in members if member != node]
            parent = others[0] if others else node
            log_no, tables = logs[0, self.groups[node, parent]], []
            for count in range(len(members) + 1):
                tables.append(by_size + max(len(others) - count, 0) * log_no)
                by_size = offered(by_size, parent)
            by_size = np.stack(tables, -3)
        return finite(logsumexp(by_size, -2)).reshape(-1, logs.shape[-1])
