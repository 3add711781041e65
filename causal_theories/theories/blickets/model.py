"""Data with a batch of parameters: the input of every blicket engine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...errors import TooLarge
from ...numerics import BLOCK, IMPOSSIBLE, Array, finite, stacked
from ..chances import MOST_CAUSES_FOR_ALL_SUBSETS, chances_by_cause, chances_by_count, reads_absent
from .data import CauseData, DistinctTrial
from .prior import prior_terms

if TYPE_CHECKING:
    from .theory import BlicketTheory


class CauseModel:
    """The prior and the likelihood of sets of causes. Logs of 0 are held as `IMPOSSIBLE`.

    Attributes
    ----------
    table
        log P(outcome), as (causes among the undecided, outcome, causes present, batch). The first
        axis has size 1 unless absent causes matter. It is None if causes differ: see `by_cause`.
    log_rates
        log P(not a cause) and log P(a cause), as (2, undecided objects, batch). The middle axis has
        size 1 if the objects share a rate.
    constant
        The log prior of the known objects, less the normaliser of the limits.
    batch
        The size of the batch. Any array that no parameter reaches has 1 in its place.
    """

    def __init__(self, data: CauseData, theory: BlicketTheory) -> None:
        self.data = data
        self.form = theory.form.at(data.effect, data.possible_causes)
        self.log_rates, self.constant = prior_terms(data, theory.base_rate)
        self.table: Array | None = None
        if self.form.individual:
            none_placed = dict.fromkeys(data.possible_causes, np.zeros(1, int))
            form_batch = np.broadcast(*self.form.response(none_placed, np.zeros(1, int))).size
        else:
            self.table = self.tabulate()
            form_batch = self.table.shape[-1]
        self.batch = max(self.log_rates.shape[-1], form_batch)

    def tabulate(self) -> Array:
        """The form's `table`."""
        data = self.data
        if data.object_count * data.most_present > BLOCK and reads_absent(self.form):
            raise TooLarge(
                f"This form looks at absent causes, and a trial holds {data.most_present:,} of "
                f"{data.object_count:,} objects. Their product may be {BLOCK:,}. Use fewer."
            )
        present = np.arange(data.most_present + 1)
        absent = np.arange(data.object_count + 1)
        no, yes = self.form.response(present[:, None], absent[:, None, None])
        # A form that ignores the absent causes leaves their axis with size 1.
        absences, counts, batch = np.broadcast(no, yes, present[None, :, None]).shape
        table = np.empty((absences, 2, counts, batch))
        np.maximum(no, IMPOSSIBLE, out=table[:, 0])
        np.maximum(yes, IMPOSSIBLE, out=table[:, 1])
        if absences == 1 or (table == table[0]).all():
            return table[:1]
        causes = np.arange(len(data.undecided) + 1)[:, None] + len(data.known_causes)
        return table[np.maximum(causes - present, 0), :, present].swapaxes(1, 2)

    @property
    def cells(self) -> int:
        """How many numbers the table has for each of the batch."""
        return 0 if self.table is None else self.table[..., 0].size

    def by_cause(self, trial: DistinctTrial, states: Sequence[Array], causes: Array) -> Array:
        """A trial's log-likelihood, where causes differ. The arrays broadcast, with the batch last.

        ``states`` says whether each object of the trial's scope is a cause, and ``causes`` is the
        number of causes among all the undecided objects.
        """
        data = self.data
        on = {data.undecided[place]: state for place, state in zip(trial.scope, states)}
        on |= dict.fromkeys(trial.known_causes, np.ones(1))
        known_absent = len(data.known_causes) - len(trial.known_causes)
        absent = np.maximum(causes - sum(states) + known_absent, 0)
        return trial.repeats * finite(self.form.response(on, absent)[trial.outcome])

    def chances(self) -> Array:
        """Every P(effect) that a trial or a prediction can meet, as (rows, batch)."""
        data, names = self.data, self.data.possible_causes
        if self.table is not None:
            return chances_by_count(self.form, data.most_scanned, len(names))
        if len(names) <= MOST_CAUSES_FOR_ALL_SUBSETS:
            return chances_by_cause(self.form, names, len(names))
        placements = [tuple(names[: data.most_scanned])]
        placements += [(name,) for name in names[data.most_scanned :]]
        for trial in data.trials:
            placed = [data.undecided[place] for place in trial.scope]
            placements.append((*placed, *trial.known_causes))
        distinct = dict.fromkeys(placements)
        return stacked([chances_by_cause(self.form, placed, len(names)) for placed in distinct])

    # The log joint is a sum of a few logs, each taken some number of times. So all structures and
    # all values of the parameters are one matrix product. ``bits`` is always (structures, undecided
    # objects), with 1.0 for a cause.

    def log_joint(self, bits: Array) -> Array:
        """log P(structure, trials, known), as (structures, batch)."""
        times, fixed = self.split_joint(bits)
        joint = fixed[:, None] + self.constant if self.batch == 1 else self.joint_of(times, fixed)
        if self.table is None:
            causes = bits.sum(1, keepdims=True)
            for trial in self.data.trials:
                states = [bits[:, place, None] for place in trial.scope]
                joint = joint + self.by_cause(trial, states, causes)
        return joint

    def joint_of(self, times: Array, fixed: Array, columns: slice = slice(None)) -> Array:
        """The log joint from the two parts of `split_joint`, at these columns of the batch."""
        return np.column_stack([np.ones(len(fixed)), fixed, times]) @ self._logs[:, columns]

    def split_joint(self, bits: Array) -> tuple[Array, Array]:
        """How often each structure takes each log that varies over the batch, and the others' sum.

        They are (structures, logs) and (structures,). Neither has the constant, or `by_cause`.
        """
        data, causes = self.data, bits.sum(1)
        fixed = np.where(data.allows(causes), 0.0, IMPOSSIBLE) if data.limited else 0 * causes
        if self.log_rates.shape[1] == 1:
            times = np.array([bits.shape[1] - causes, causes]).T
        else:
            times = np.hstack([1 - bits, bits])
        if self.log_rates.shape[-1] == 1:
            fixed += times @ self.log_rates.ravel()
            times = times[:, :0]
        if self.table is None:
            return times, fixed
        membership, first_cells, repeats = data.arrays
        cells = (bits @ membership).astype(np.intp) + first_cells  # (structures, trials)
        if len(self.table) > 1:
            cells += causes.astype(np.intp)[:, None] * self.table[0, ..., 0].size
        if self.table.shape[-1] == 1:
            return times, fixed + self.table.take(cells) @ repeats
        # Count how many trials meet each cell, with one histogram for each structure.
        structures, width = len(bits), self.cells
        cells += np.arange(structures)[:, None] * width
        weights = repeats[None].repeat(structures, 0)
        histograms = np.bincount(cells.ravel(), weights.ravel(), structures * width)
        return np.hstack([times, histograms.reshape(structures, width)]), fixed

    def fixed_terms(self) -> list[tuple]:
        """Equal for two models of the same data if their `split_joint` is."""
        return [(part.shape[:-1], part.shape[-1] == 1 and part.tobytes()) for part in self._parts]

    @property
    def _parts(self) -> list[Array]:
        return [self.log_rates] if self.table is None else [self.log_rates, self.table]

    @cached_property
    def _logs(self) -> Array:
        """The constant, a row of ones, and the rates and the cells that vary: (terms, batch)."""
        varying = [part.reshape(-1, part.shape[-1]) for part in self._parts if part.shape[-1] > 1]
        return stacked([np.reshape(self.constant, (1, -1)), np.ones((1, 1)), *varying])
