"""The sums that need each circuit's links: over a list of the circuits, or over exact draws.

A list is visited a block at a time, at a cost of O(circuits × (terms + trials) × batch).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...numerics import BLOCK, Array, logsumexp, normalised, restored
from ..blickets import enumeration
from ..blickets.model import CauseModel
from ..blickets.planning import EliminationPlan
from ..categorical import draw_in_columns
from .influence import Circuits
from .questions import Statistic

_DRAWS_AT_ONE_VALUE = 2**14  # which give a link's probability a standard error under 0.004
_DRAWS_FOR_A_BATCH = 2**17  # most of whose values have little weight
_MOST_BITS_DRAWN = 2**24  # circuits times terms


class Blocks(NamedTuple):
    """Some blocks of circuits, and the model that weighs them."""

    circuits: Sequence[Circuits]
    model: CauseModel

    def parts(self) -> list[tuple[Circuits, slice]]:
        """Each block in pieces that are small enough to cross with the batch."""
        step = max(1, BLOCK // self.model.batch)
        starts = ((each, at) for each in self.circuits for at in range(0, len(each.bits), step))
        return [(each, slice(at, at + step)) for each, at in starts]

    def log_joint(self, block: Circuits, rows: slice) -> Array:
        """That of one part, as (circuits, batch)."""
        return self.model.log_joint(block.bits[rows].astype(float))

    def log_masses(self) -> Array:
        """The sum of each part, as (parts, batch)."""
        masses = [logsumexp(self.log_joint(*part), 0) for part in self.parts()]
        return np.reshape(masses, (-1, self.model.batch))


def log_total(blocks: Blocks) -> Array:
    """The log evidence. It is -inf if there are no circuits."""
    return restored(np.logaddexp.reduce(blocks.log_masses(), axis=0))


def mean(blocks: Blocks, statistic: Statistic) -> Array:
    """The posterior mean, as (numbers, batch)."""
    log_masses, means = [], []
    for block, rows in blocks.parts():
        log_mass, shares = normalised(blocks.log_joint(block, rows), 0)
        log_masses.append(log_mass)
        means.append(statistic(block)[:, rows] @ shares)
    if not means:
        return np.zeros((1, 1))
    return np.einsum("pnb,pb->nb", np.array(means), normalised(np.array(log_masses), 0)[1])


def best(blocks: Blocks, log_weights: Array, top: int) -> Array:
    """The bits of the ``top`` best circuits, by their weighted sum over the batch."""
    scores = [logsumexp(blocks.log_joint(*part) + log_weights) for part in blocks.parts()]
    bits = np.vstack([each.bits for each in blocks.circuits])
    return bits[np.argsort(-np.concatenate(scores), kind="stable")[:top]]


def drawn(blocks: Blocks, picks: Array, rng: np.random.Generator) -> Array:
    """The bits of one circuit for each pick: first its part is drawn, then its place in that."""
    parts, columns = blocks.parts(), picks % blocks.model.batch
    chosen = draw_in_columns(blocks.log_masses(), columns, rng)
    bits = np.zeros((len(picks), parts[0][0].bits.shape[1]), bool)
    for place in np.unique(chosen):
        (block, rows), taken = parts[place], chosen == place
        within = draw_in_columns(blocks.log_joint(block, rows), columns[taken], rng)
        bits[taken] = block.bits[rows][within]
    return bits


def draws_each(batch: int, terms: int) -> int:
    """How many circuits to draw for each of a batch, to estimate a mean."""
    total = min(_DRAWS_FOR_A_BATCH, _MOST_BITS_DRAWN // terms)
    return max(1, min(_DRAWS_AT_ONE_VALUE, total // batch))


def drawn_bits(
    model: CauseModel, plan: EliminationPlan | None, picks: Array, rng: np.random.Generator
) -> Array:
    """The same as `drawn` from the blicket engines, which know nothing of links."""
    return plan.sample(picks, rng) if plan else enumeration.sample(model, picks, rng)
