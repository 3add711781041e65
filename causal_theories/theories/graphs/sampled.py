"""The posterior that the sampler leaves: one graph for each value of the parameters in a batch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...evidence.kinds import Trial
from ...numerics import Array, generator, log, logsumexp
from ..abilities import Searchable
from ..problem import LogMass, Problem, Solution
from .components import depths
from .counting import CellLayout, CellTable
from .options import LINK_KINDS, NO_LINK

if TYPE_CHECKING:
    from .model import GraphModel, Options
    from .theory import GraphTheory

_RUNS = 64  # of each particle's network in a query: every filling of six unseen variables


class SampledGraphs(Problem, Searchable):
    """``kinds`` has the links as (effect, cause, batch), and ``ends`` picks out the model's."""

    method = "sampling"

    def __init__(
        self, whole: GraphModel, layout: CellLayout, kinds: Array, ends: tuple[Array, ...]
    ) -> None:
        super().__init__(whole.theory, whole.system)
        self.whole, self.layout, self.kinds, self.by_link = whole, layout, kinds, kinds[ends]
        self.variables, self.links, self.effect = whole.variables, whole.links, whole.effect

    @cached_property
    def _graphs(self) -> list[Options]:
        return self.whole.structures_with(self.by_link.T)

    @cached_property
    def _numbered(self) -> tuple[dict[Options, int], Array]:
        """A number for each distinct graph, and that of each particle's."""
        numbers: dict[Options, int] = {}
        return numbers, np.array([numbers.setdefault(g, len(numbers)) for g in self._graphs])

    @cached_property
    def count(self) -> float:  # type: ignore[override]
        """The number of distinct graphs among the particles."""
        return len(self._numbered[0])

    def structures(self) -> Iterator[Options]:
        return iter(self._numbered[0])

    def solve(self, theory: GraphTheory, marginals: bool = True) -> Solution:
        return Solution(np.zeros(1), self.by_link != NO_LINK)

    def label(self, structure: Options) -> str:
        return self.whole.label(structure)

    def log_joint(self, theory: GraphTheory, structures: Sequence[Options]) -> Array:
        numbers, by_particle = self._numbered
        wanted = np.array([numbers.get(structure, -1) for structure in structures])
        return np.where(wanted[:, None] == by_particle, 0.0, -np.inf)

    def search(self, theory: GraphTheory, log_weights: Array, top: int) -> list[Options]:
        """The batch may have lost its lightest particles, so this offers every graph."""
        return list(self.structures())

    def draw(self, theory: GraphTheory, picks: Array, rng: np.random.Generator) -> list[Options]:
        return [self._graphs[pick] for pick in picks.tolist()]

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        holds = np.ones(self.kinds.shape[-1], bool)
        for (cause, effect), value in self.whole.resolve(known).items():
            kinds = self.kinds[self.variables.index(effect), self.variables.index(cause)]
            holds &= np.isin(kinds, LINK_KINDS[value])
        return lambda theory: log(holds.astype(float))

    def after(self, trial: Trial) -> LogMass:
        """A few unseen variables are summed out, and more are sampled by likelihood weighting.

        Each particle has random numbers of its own, so their noise is part of the standard error.
        They are the same in every query, which steadies the ratio of two.
        """
        row = self.whole.observation(trial)
        (values,), (scored,) = self.whole.encode([row])
        unseen = [self.variables.index(name) for name in self.whole.unseen_ancestors(row)]
        sampled = np.zeros(len(values), bool)
        runs = min(2 ** len(unseen), _RUNS)
        start = np.tile(values[:, None], runs).astype(np.float32)
        if runs < 2 ** len(unseen):
            sampled[unseen] = True
        else:
            start[unseen] = np.arange(runs) >> np.arange(len(unseen))[:, None] & 1
            scored[unseen] = True

        def log_mass(theory: GraphTheory) -> Array:
            total = logsumexp(self._run(theory, start, scored, sampled))
            return total - np.log(runs) if sampled.any() else total

        return log_mass

    def _run(self, theory: GraphTheory, start: Array, scored: Array, sampled: Array) -> Array:
        """Run each network from values (nodes, runs), causes first. Gives logs as (batch, runs)."""
        table, count = (
            CellTable(self.layout, self.layout.logs(theory, -np.inf)),
            self.kinds.shape[-1],
        )
        values, each = np.tile(start, (count, 1, 1)), np.arange(count)
        noise = generator(self.system.seed).random(values.shape, np.float32)
        total = np.zeros((count, start.shape[1]))
        for nodes in self._orders:
            kinds = self.kinds[nodes, :, each]
            rises = (self.layout.rises[kinds][:, None] @ values)[:, 0].astype(np.intp)
            offsets = self.layout.off_steps[kinds].sum(1).astype(np.intp) + table.starts(nodes)
            cells = rises + offsets[:, None]
            drawn = noise[each, nodes] < np.exp(table.logs[cells + 1])
            states = np.where(sampled[nodes, None], drawn, values[each, nodes] > 0)
            values[each, nodes] = states
            total += np.where(scored[nodes, None], table.logs[cells + states], 0)
        return total

    @cached_property
    def _orders(self) -> Array:
        """A topological order of each graph, as (nodes, batch), by each node's depth."""
        return depths(self.kinds != NO_LINK).argsort(0)
