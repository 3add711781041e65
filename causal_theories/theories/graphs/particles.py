"""Graphs as particles, each with its own values for the blank cells.

The prior that the sampler starts from is the theory's, with each blank on or off by a fair coin.
The likelihood is that of the filled trials, times 2 for each blank, with a penalty for each link
that contradicts what is known. `moves` has the Markov chain, and `sampled` the posterior it leaves.
"""

from __future__ import annotations

import copy
import math
from typing import TYPE_CHECKING, Self

import numpy as np

from ...errors import BadInput
from ...integration.sampling import Score
from ...integration.space import Space
from ...numerics import IMPOSSIBLE, Array, most_floats, restored
from ..problem import Bound, Problem
from .components import REQUIRED_CYCLE, reachable
from .counting import CellLayout, CellTable, FilledRows
from .link_priors import LinkPriors
from .moves import Moves
from .options import KINDS, MOST_NUMBERED, NO_LINK
from .sampled import SampledGraphs

if TYPE_CHECKING:
    from .model import GraphModel

_PENALTY = -2000.0  # for each impossible value or link, so that tempering can lead to possible ones
_PRIOR_SWEEPS = 12  # from the required links alone, after which the graphs follow the prior
_MOST_NODES = 100
_MOST_CELLS = 60_000  # rows × variables. A run takes some minutes there
_MOST_BLANK_CELLS = 60_000  # blanks × variables, likewise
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
    incomplete = model.incomplete_trials.items()
    rows = len(model.complete_trials) + sum(repeats for _, repeats in incomplete)
    blanks = sum(len(model.unseen_ancestors(trial)) * repeats for trial, repeats in incomplete)
    if rows * nodes > _MOST_CELLS or blanks * nodes > _MOST_BLANK_CELLS:
        return False
    layout, priors = _layout(model), LinkPriors(model)
    if layout.size * len(layout.examples) * _FLOATS_PER_CELL > 4 * most_floats():
        return False
    return not priors.uncertain or priors.work <= _MOST_PRIOR_TERMS


def _layout(model: GraphModel) -> CellLayout:
    space = Space([model.theory.slots])
    return CellLayout(model, space.bind(0, model.theory, space.typical()[:, :1]))


class GraphParticles:
    """The `Particles` of a `GraphModel`.

    Attributes
    ----------
    kinds
        The kind of each link, as (effect, cause, particles).
    fills
        The value of each blank, as (blanks, particles).
    histograms
        How many rows meet each cell of each form's table, as (forms, cells, particles).
    link_counts
        From `LinkPriors.counts`, if the links' chances are uncertain.
    conflicts
        How many links of each particle contradict what is known.
    """

    kinds: Array
    fills: Array
    histograms: Array
    link_counts: Array
    conflicts: Array

    def __init__(self, model: GraphModel) -> None:
        self.model, self.priors, self.layout = model, LinkPriors(model), _layout(model)
        self.rows = FilledRows.of(model, self.layout)
        self.refuted = np.zeros(self.priors.allows.shape, bool)  # by what is known
        for effect, family in enumerate(model.families):
            for cause, allowed in family.allowed.items():
                column = model.variables.index(cause)
                self.refuted[:, effect, column] = [kind not in allowed for kind in KINDS]

    def start(self, theory: Bound, count: int, rng: np.random.Generator) -> None:
        """No formula draws from every such prior, so this runs the chain without the trials."""
        required = self.priors.allows.argmax(0).astype(np.int8)
        if reachable(required).diagonal().any():
            raise BadInput(REQUIRED_CYCLE)
        self.kinds = required[..., None].repeat(count, -1)
        self.fills = rng.integers(2, size=(len(self.rows.blank_rows), count), dtype=np.int8)
        moves = self._moves(theory, 0.0, rng)
        for _ in range(_PRIOR_SWEEPS):
            moves.sweep_links()
        self._count()

    def keep(self, order: Array) -> Self:
        kept = copy.copy(self)
        for name in ("kinds", "fills", "histograms", "link_counts", "conflicts"):
            setattr(kept, name, getattr(self, name).take(order, -1))
        return kept

    def score(self, theory: Bound, strict: bool) -> Score:
        """The prior leaves out what is the same for every value of the parameters."""
        penalty = IMPOSSIBLE if strict else _PENALTY
        log_likelihood = (self.histograms * self.layout.logs(theory, penalty)).sum((0, 1))
        log_likelihood += self.model.log_source_correction + len(self.fills) * math.log(2)
        log_prior = np.zeros(len(log_likelihood))
        if self.priors.uncertain:
            log_prior = restored((self.link_counts * self.priors.logs(theory)).sum((0, 1)))
            log_prior -= self.priors.log_total(theory)
        return Score(log_prior, restored(log_likelihood + penalty * self.conflicts))

    def sweep(self, theory: Bound, power: float, rng: np.random.Generator) -> None:
        moves = self._moves(theory, power, rng)
        moves.sweep_links()
        moves.sweep_blanks()
        self._count()

    def _moves(self, theory: Bound, power: float, rng: np.random.Generator) -> Moves:
        table, logs = CellTable(self.layout, theory, _PENALTY), self.priors.logs(theory)
        penalties = _PENALTY * self.refuted
        return Moves(
            self.kinds, self.fills, self.rows, table, self.priors, logs, penalties, power, rng
        )

    def _count(self) -> None:
        """Note all that `score` needs, as it is called many times between two sweeps."""
        count, layout = self.kinds.shape[-1], self.layout
        self.histograms = np.zeros((len(layout.examples), layout.size, count))
        repeats = self.rows.repeats.repeat(count)
        for node, parents in enumerate(self.kinds):
            places = self.rows.cells(np.full(count, node), parents, self.fills) * count
            found = np.bincount((places + np.arange(count)).ravel(), repeats, layout.size * count)
            self.histograms[layout.forms[node]] += found.reshape(-1, count)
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
