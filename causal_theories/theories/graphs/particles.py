"""Graphs as particles.

The prior that the sampler starts from is the theory's. The likelihood is that of the trials, with
their blanks summed out, and with a penalty for each link that contradicts what is known. `moves`
has the Markov chain, and `sampled` the posterior that it leaves.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

import numpy as np

from ...errors import BadInput, NotConverged
from ...integration.sampling import LogDensities
from ...integration.space import Space
from ...networks.likelihood import batch_part
from ...numerics import IMPOSSIBLE, Array, most_floats, restored, slices
from ..problem import Bound, Problem
from .completions import filled_rows
from .components import REQUIRED_CYCLE, depths, reachable
from .counting import CellLayout, CellTable, FilledRows
from .moves import Moves
from .options import KINDS, MOST_NUMBERED, NO_LINK
from .sampled import SampledGraphs

if TYPE_CHECKING:
    from .model import GraphModel

_PENALTY = -2000.0  # for each impossible value or link, so that tempering can lead to possible ones
_PRIOR_SWEEPS = (4, 4, 8, 16, 32, 64, 128)  # each run is as long as all those before it
_SETTLED = 3.5  # standard errors: a run that changes no mean by more began at the prior
_MOST_OF_THE_NODES = 0.75
_CACHED_FLOATS = 2**16
_WORD = 64  # particles, whose links a search for cycles follows in one step
_MOST_NODES = 100
_MOST_LINKS = 500  # that the prior expects before cycles are ruled out: all DAGs on 32 nodes
_MOST_CELLS = 60_000  # rows × variables. A run takes some minutes there
_MOST_PRIOR_TERMS = 50_000  # in the prior's total, where it must be found at every step
_FLOATS_PER_CELL = 3 * 4096  # of a form's table: three arrays, for the most particles that are run


def can_be_sampled(model: GraphModel) -> bool:
    """Whether the moves apply, and the problem is within their limits.

    An attribute cannot change while a link needs it, so the moves would never leave their start.
    """
    families, nodes = model.families, len(model.variables)
    if model.attributes or not model.links or nodes > _MOST_NODES:
        return False
    if any(f.tells_parents_apart or f.numbering.size >= MOST_NUMBERED for f in families):
        return False
    if (
        len(model.complete_trials) + filled_rows(model, model.incomplete_trials)
    ) * nodes > _MOST_CELLS:
        return False
    layout, priors = CellLayout(model, _typical(model)), model.link_priors
    if layout.size * len(layout.examples) * _FLOATS_PER_CELL > 4 * most_floats():
        return False
    chances = np.exp(priors.logs(_typical(model))[1, priors.groups, 0])
    if np.minimum(chances.sum(1), layout.most).sum() > _MOST_LINKS:
        return False
    return not priors.uncertain or priors.work <= _MOST_PRIOR_TERMS


def _typical(model: GraphModel) -> Bound:
    space = Space([model.theory.slots])
    return space.bind(0, model.theory, space.typical()[:, :1])


class GraphParticles:
    """The `Particles` of a `GraphModel`.

    Attributes
    ----------
    kinds
        The kind of each link, as (effect, cause, particles).
    histograms
        How many complete trials meet each cell of each form's table, as (forms, cells, particles).
    link_counts
        From `LinkPriors.counts`, if the links' chances are uncertain.
    conflicts
        How many links of each particle contradict what is known.
    """

    kinds: Array
    histograms: Array
    link_counts: Array
    conflicts: Array

    def __init__(self, model: GraphModel) -> None:
        self.model, self.priors, self.layout = (
            model,
            model.link_priors,
            CellLayout(model, _typical(model)),
        )
        self.rows = FilledRows(model, self.layout)
        self.refuted = np.zeros(self.priors.allows.shape, bool)  # by what is known
        for effect, family in enumerate(model.families):
            for cause, allowed in family.allowed.items():
                column = model.variables.index(cause)
                self.refuted[:, effect, column] = [kind not in allowed for kind in KINDS]

    def start(self, theory: Bound, count: int, rng: np.random.Generator) -> None:
        """No formula draws from every such prior, so run the chain until it has settled there."""
        required = self.priors.allows.argmax(0).astype(np.int8)
        if reachable(required).diagonal().any():
            raise BadInput(REQUIRED_CYCLE)
        self.kinds = required[..., None].repeat(count, -1)
        before = self._shapes()
        for sweeps in _PRIOR_SWEEPS:
            slots = self._slots()
            for moves in self._moves(theory, 0.0, rng):
                for _ in range(sweeps):
                    moves.sweep(slots)
            after = self._shapes()
            changes, before = after - before, after
            if (abs(changes.mean(1)) <= _SETTLED * changes.std(1) / math.sqrt(count)).all():
                self._count()
                return
        raise NotConverged(
            "The sampler cannot draw graphs from this prior. Set max_parents=, or give the "
            "relations lower priors."
        )

    def _shapes(self) -> Array:
        """What settles most slowly, by particle: each node's parents and depth, and totals."""
        linked = self.kinds != NO_LINK
        by_node = [linked.sum(1), depths(linked).astype(int)]
        return np.vstack([*by_node, *(each.sum(0) for each in by_node)])

    def _slots(self) -> int:
        """How many slots of each node a sweep refills: one more than most nodes have parents."""
        parents = np.quantile(np.count_nonzero(self.kinds, 1), _MOST_OF_THE_NODES)
        return int(min(max(parents + 1, 2), self.layout.most))

    def keep(self, order: Array) -> Self:
        kept = copy.copy(self)
        for name in ("kinds", "histograms", "link_counts", "conflicts"):
            setattr(kept, name, getattr(self, name).take(order, -1))
        return kept

    def score(self, theory: Bound, strict: bool) -> LogDensities:
        """The prior leaves out what is the same for every value of the parameters."""
        penalty = IMPOSSIBLE if strict else _PENALTY
        logs = self.layout.logs(theory, penalty)
        log_likelihood = (self.histograms * logs).sum((0, 1)) + self.model.log_source_correction
        for some in self._parts() if self.rows.groups else ():
            table = CellTable(self.layout, batch_part(logs, some))
            joint = self.rows.filled_joint(table, self.kinds[..., some])
            log_likelihood[some] += self.rows.with_blanks_summed(joint)
        log_prior = np.zeros(len(log_likelihood))
        if self.priors.uncertain:
            log_prior = restored((self.link_counts * self.priors.logs(theory)).sum((0, 1)))
            log_prior -= self.priors.log_total(theory)
        return LogDensities(log_prior, restored(log_likelihood + penalty * self.conflicts))

    def sweep(self, theory: Bound, power: float, rng: np.random.Generator) -> None:
        slots = self._slots()
        for moves in self._moves(theory, power, rng):
            moves.sweep(slots)
        self._count()

    def _parts(self) -> list[slice]:
        """The particles, in parts whose temporary arrays stay in the processor's cache."""
        size = _CACHED_FLOATS // (self.rows.size + len(self.kinds))
        return slices(self.kinds.shape[-1], max(size // _WORD, 1) * _WORD)

    def _moves(self, theory: Bound, power: float, rng: np.random.Generator) -> Iterator[Moves]:
        """The moves of each part. What they do is kept when the next is asked for."""
        logs, link_logs = self.layout.logs(theory, _PENALTY), self.priors.logs(theory)
        penalties = power * _PENALTY * self.refuted
        for some in self._parts():
            kinds, table = (
                self.kinds[..., some].copy(),
                CellTable(self.layout, batch_part(logs, some)),
            )
            priors = batch_part(link_logs, some)
            yield Moves(kinds, self.rows, table, self.priors, priors, penalties, power, rng)
            self.kinds[..., some] = kinds

    def _count(self) -> None:
        """Note what `score` needs, as it is called many times between two sweeps."""
        count, layout = self.kinds.shape[-1], self.layout
        self.histograms = np.zeros((len(layout.examples), layout.size, count))
        for some in self._parts():
            width = self.kinds[..., some].shape[-1]
            repeats = self.rows.repeats.repeat(width)
            for node, parents in enumerate(self.kinds[..., some]):
                places = self.rows.cells(np.full(width, node), parents, self.rows.complete) * width
                places += np.arange(width)
                found = np.bincount(places.ravel(), repeats, layout.size * width)
                self.histograms[layout.forms[node], :, some] += found.reshape(-1, width)
        self.link_counts = np.zeros((0, count))
        if self.priors.uncertain:
            self.link_counts = self.priors.counts(self.kinds != NO_LINK)
        effects, causes = np.nonzero(self.refuted.any(0))
        known = self.kinds[effects, causes]
        self.conflicts = self.refuted[known, effects[:, None], causes[:, None]].sum(0)

    def marginals(self) -> Array:
        return self.kinds[self.priors.ends] != NO_LINK

    def frozen(self) -> Problem:
        return SampledGraphs(self.model, self.layout, self.kinds, self.priors.ends)

    def shown_impossible(self, theory: Bound) -> bool:
        """Only where what is known leaves a link no kind, or makes a graph that is barred."""
        left = self.priors.allows & ~self.refuted
        needed = ~left[NO_LINK]
        crowded = needed.sum(1).max() > self.layout.most
        return bool(not left.any(0).all() or crowded or reachable(needed).diagonal().any())
