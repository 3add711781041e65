"""Score tests of any kind, from a table of every outcome's probability in every world."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..numerics import MAX_WORK, Array, most_floats, require_within
from ..theories.abilities import HasAttributes
from ..theories.graphs.components import reachable
from .joint_table import JointTable, possible
from .subset_transform import bits
from .testspace import LIST_SOME, Menu

HELD = 2**23
"""The most entries of a table that is built at once, and kept."""


class Forecasts:
    """The sums that `Scorer` needs. A cell is one outcome of one test."""

    def __init__(self, worlds: Sequence[JointTable], menu: Menu, wanted: Collection[str]) -> None:
        self.worlds, self.menu, self.wanted = worlds, menu, wanted
        what, mend = "Scoring these tests takes {} operations", f"{LIST_SOME} Or fix a parameter."
        size, bench = sum(own.size * own.nodes for own in worlds), menu.bench
        require_within(20 * size * len(menu), MAX_WORK, what, mend)
        counts = np.array([float(bench.outcome_count(test)) for test in menu.tests])
        require_within((10 * size + 5000) * counts.sum(), MAX_WORK, what, mend)
        structures = sum(own.size for own in worlds)
        require_within(
            structures * counts.max(),
            4 * HELD,
            "One test needs a table of {} numbers",
            "Force more variables.",
        )
        for own in worlds:
            own.require_held()
        self.kept: dict[Any, Any] | None = {} if size * counts.sum() <= HELD else None
        self.counts = counts.astype(int)
        parts = np.cumsum(counts) * structures // (HELD + 1)
        self.parts = np.split(np.arange(len(menu)), np.flatnonzero(np.diff(parts)) + 1)

    @cached_property
    def _places(self) -> list[Array]:
        """Where each theory's structures are among those of all the theories."""
        if len(self.worlds) == 1:
            return [np.arange(self.worlds[0].size)]
        what, mend = "Pooling these theories compares {} structures", "Give known= for some links."
        require_within(sum(own.size for own in self.worlds), most_floats() / 200, what, mend)
        places: dict[Hashable, int] = {}
        return [
            np.array([places.setdefault(k, len(places)) for k in w.identities()])
            for w in self.worlds
        ]

    def _tables(self, k: int, part: Array, starts: Array) -> Iterator[tuple[slice, Array, Array]]:
        """Some nodes, with chances as (node, structure, cell) and entropies as (.., test)."""
        if self.kept and k in self.kept:
            yield self.kept[k]
            return
        worlds, menu = self.worlds[k], self.menu
        cells = [trial for i in part for trial in menu.bench.outcomes(menu.tests[i])]
        step = max(1, HELD // (worlds.size * len(cells)))
        for start in range(0, worlds.nodes, step):
            nodes = slice(start, start + step)
            logs = np.maximum(worlds.log_chances(cells, nodes), -100).T
            shape = (len(worlds.offsets[nodes]), *logs.shape[1:])
            chances = np.exp(np.broadcast_to(logs, shape), order="C")
            found = nodes, chances, np.add.reduceat(bits(chances), starts, -1)
            if self.kept is not None:
                self.kept[k] = found
            yield found

    def sums(self, states: Sequence[JointTable]) -> dict[str, Array]:
        """See `Scorer`."""
        parts = [self._sums(states, part) for part in self.parts]
        sums = {name: np.concatenate([own[name] for own in parts], 1) for name in parts[0]}
        if "positive_testing" in self.wanted:
            best = [
                np.array([shares[alive].max(0, initial=0) for alive in possible(own.log_masses)])
                for own, shares in zip(states, self._downstream)
            ]
            sums["positive_testing"] = np.max(best, 0)
        return sums

    def _sums(self, states: Sequence[JointTable], part: Array) -> dict[str, Array]:
        starts = np.cumsum(self.counts[part]) - self.counts[part]

        def entropy(joint: Array) -> Array:
            """Of the outcome, given whatever the middle axis of (states, *, cell) stands for."""
            mass = joint[..., : self.counts[part[0]]].sum(-1)
            return np.add.reduceat(bits(joint).sum(1), starts, 1) - bits(mass).sum(1)[:, None]

        by_structure = {"structure_gain", "probability_gain"} & set(self.wanted)
        overall = noise = given_form = best = np.zeros(1)
        pooled = None
        for k, worlds in enumerate(states):
            by_node, joint = [], np.zeros(1)
            for nodes, chances, entropies in self._tables(k, part, starts):
                weights = np.ascontiguousarray(worlds.weights[..., nodes].transpose(2, 0, 1))
                by_node.append(weights @ chances)
                noise = noise + (weights @ entropies).sum(0)
                if by_structure:
                    joint = joint + worlds.weights[..., nodes].swapaxes(0, 1) @ chances.swapaxes(
                        0, 1
                    )
            by_form = pool_attributes(worlds.belief, np.concatenate(by_node)).swapaxes(0, 1)
            overall = overall + by_form.sum(1, keepdims=True)
            if "form_gain" in self.wanted:
                given_form = given_form + entropy(by_form)
            if by_structure:
                best = np.maximum(best, joint.max(0))
                if pooled is None:
                    pooled = np.zeros((1 + max(map(max, self._places)), *joint.shape[1:]))
                pooled[self._places[k]] += joint
        sums = {"outcome": entropy(overall), "gain": noise}
        if "form_gain" in self.wanted:
            sums["form_gain"] = given_form
        if pooled is not None:
            sums["structure_gain"] = entropy(pooled.swapaxes(0, 1))
            sums["probability_gain"] = np.add.reduceat(best, starts, 1)
        return sums

    @cached_property
    def _downstream(self) -> list[Array]:
        """For each theory, the share of links that each test sets going: (structure, test)."""
        found = []
        for worlds in self.worlds:
            names = list(worlds.problem.variables)
            ends = np.array([[names.index(v) for v in link] for link in worlds.problem.links], int)
            causes, effects = ends.reshape(-1, 2).T
            linked, columns = worlds.kinds > 0, []
            graphs = np.zeros((worlds.size, len(names), len(names)), bool)
            for test in self.menu.tests:
                forced = dict(worlds.problem.observation(test).do)
                on = np.array([name in forced and forced[name] != 0 for name in names])
                # A forced variable loses its parents, so nothing passes along those links.
                graphs[:, causes, effects] = uncut = linked & [
                    names[v] not in forced for v in effects
                ]
                reached = on | reachable(graphs)[:, on].any(1)
                columns.append((uncut & reached[:, causes]).sum(1))
            found.append(np.transpose(columns) / np.maximum(linked.sum(1, keepdims=True), 1))
        return found


def pool_attributes(belief: Any, by_node: Array) -> Array:
    """Sum over hidden attributes. They are integrated like parameters, but are not the form."""
    if not (isinstance(belief.problem, HasAttributes) and belief.problem.attributes):
        return by_node
    own = [row for path, row in belief.space.rows[-1].items() if path[0] != "has"]
    places = np.unique(belief.nodes.values[own].T, axis=0, return_inverse=True)[1].ravel()
    pooled = np.zeros((places.max() + 1, *by_node.shape[1:]))
    np.add.at(pooled, places, by_node)
    return pooled
