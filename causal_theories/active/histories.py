"""Sequential Bayesian updating, along many histories of trials about one system.

Each trial multiplies one joint table by its likelihood, at a cost of structures × nodes. Several
histories advance side by side, and many states of belief are then summarised together. A history
whose products could underflow adds logs instead, and pays for an exp of every entry.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..evidence.kinds import Trial
from ..numerics import IMPOSSIBLE, Array, finite, log, most_floats, restored, slices
from ..theories.joint_table import JointTable
from .weights import LOG_FLOOR, Weights, exp_in_place, possible

START = -1
"""The step that begins a history, from the prior. Any other step is the place of a trial."""

_FLOATS_IN_A_STEP = 2**15  # of the histories that advance together, which stay in the cache
_CLEAR_OF_FLOOR = LOG_FLOOR + 40  # a sum of weights above this owes nothing to the floor
_LEAST_LOG_PRODUCT = -600.0  # times the least outcome's probability, it is still a normal float


class Histories(NamedTuple):
    """Histories that are made of some distinct ``trials``. Each has one more state than trials."""

    trials: Sequence[Trial]
    steps: Array  # what leads to each state
    firsts: Array  # each history's first state
    lengths: Array  # and its number of states

    def some(self, which: Array) -> Histories:
        """Fewer of the histories. Their states keep their numbers."""
        return self._replace(firsts=self.firsts[which], lengths=self.lengths[which])

    def totals(self, by_state: Array) -> Array:
        """The sum of a number over each history's states."""
        before = np.concatenate([[0], np.cumsum(by_state)])
        return before[self.firsts + self.lengths] - before[self.firsts]

    def blocks(self, width: int, size: int) -> Iterator[list[Array]]:
        """Lists of *levels*, with at most ``size`` states in each list.

        A level is the states that up to ``width`` histories reach after equally many trials. The
        longest come first, so a level's states follow from the first ones of the level before.
        """
        block: list[Array] = []
        used, order = 0, np.argsort(-self.lengths, kind="stable")
        for some in slices(len(order), width):
            firsts, lengths = self.firsts[order[some]], self.lengths[order[some]]
            counts = np.searchsorted(-lengths, -np.arange(lengths[0]))
            for depth, count in enumerate(counts.tolist()):
                if used + count > size:
                    yield block
                    block, used = [], 0
                block.append(firsts[:count] + depth)
                used += count
        if block:
            yield block


class Reweighted(NamedTuple):
    """Some states of belief. After an impossible trial, the log evidence is -inf."""

    places: Array
    log_evidence: Array
    weights: list[Weights]


def reweighted(
    tables: Sequence[JointTable], histories: Histories, size: int, with_logs: bool
) -> Iterator[Reweighted]:
    """Every state, at most ``size`` at a time. Each block's arrays are reused for the next.

    ``with_logs`` says that the `Weights.log_sums` will be wanted.
    """
    size = max(1, min(size, histories.lengths.sum()))
    width = min(size, max(1, _FLOATS_IN_A_STEP // sum(table.entries for table in tables)))
    factors = [_Factors(table, histories) for table in tables]
    is_gentle = np.all([each.least_logs() > _LEAST_LOG_PRODUCT for each in factors], axis=0)

    if is_gentle.any():
        products = [each.running_products(size) for each in factors]
        # With one node, adding logs is quicker than taking them.
        sums = [each.running_logs(size) for each in factors if with_logs and each.table.nodes == 1]
        for levels in histories.some(is_gentle).blocks(width, size):
            weights = {each.table: Weights(each.table, each(levels)) for each in products}
            for each in sums:
                weights[each.table].log_sums = each(levels)[..., 0]
            yield _scaled(levels, list(weights.values()), log_shift=0.0)

    if not is_gentle.all():
        sums = [each.running_logs(size) for each in factors]
        for levels in histories.some(~is_gentle).blocks(width, size):
            yield _from_logs(levels, tables, [each(levels) for each in sums])


class _Running:
    """A running product or sum along histories, as (states, structures, nodes) for each block."""

    def __init__(
        self,
        factors: _Factors,
        start: Array,
        of_trials: Callable[[Array, Array], Array],
        combine: np.ufunc,
        size: int,
    ) -> None:
        self.table, self.steps = factors.table, factors.histories.steps
        self.start, self.of_trials, self.combine = start, of_trials, combine
        self.buffer, self.last = np.empty((size, *start.shape)), start[None]

    def __call__(self, levels: list[Array]) -> Array:
        used = 0
        for level in levels:
            rows, codes = self.buffer[used : used + len(level)], self.steps[level]
            if codes[0] == START:
                rows[:] = self.start
            else:
                self.combine(self.last[: len(rows)], self.of_trials(codes, rows), out=rows)
            self.last, used = rows, used + len(rows)
        self.last = self.last.copy()  # the caller may overwrite the block
        return self.buffer[:used]


class _Factors:
    """One table's prior and likelihoods. Those of all the trials are kept if there is room."""

    def __init__(self, table: JointTable, histories: Histories) -> None:
        self.table, self.histories = table, histories
        self.log_prior = finite(np.concatenate([logs for _, logs in table.log_blocks()]))
        self.shape = self.log_prior.shape
        self.keeps = len(histories.trials) * table.entries <= most_floats() / 4

    def _log_likelihoods(self, trials: Sequence[Trial]) -> Array:
        logs = np.broadcast_to(self.table.log_likelihoods(trials), (len(trials), *self.shape))
        return np.maximum(logs, IMPOSSIBLE, order="C")

    @cached_property
    def logs(self) -> Array:
        return self._log_likelihoods(self.histories.trials)

    def least_logs(self) -> Array:
        """For each history, a bound below the log of any entry that is not 0."""
        if not self.keeps:
            return np.full(len(self.histories.firsts), -np.inf)
        least = np.array([*map(_least_possible, self.logs), _least_possible(self.log_prior)])
        # Far past the limit is no worse than just past it, and would spoil the sums' precision.
        return self.histories.totals(least.clip(2 * _LEAST_LOG_PRODUCT)[self.histories.steps])

    def running_products(self, size: int) -> _Running:
        likelihoods = _rows_of(np.exp(self.logs))
        return _Running(self, np.exp(self.log_prior), likelihoods, np.multiply, size)

    def running_logs(self, size: int) -> _Running:
        def afresh(codes: Array, _: Array) -> Array:
            return self._log_likelihoods([self.histories.trials[code] for code in codes.tolist()])

        of_trials = _rows_of(self.logs) if self.keeps else afresh
        return _Running(self, self.log_prior, of_trials, np.add, size)


def _rows_of(table: Array) -> Callable[[Array, Array], Array]:
    """A function from some codes, and spare room, to those rows. One row needs no copy."""
    return lambda codes, room: (
        table[codes[0]] if len(codes) == 1 else table.take(codes, 0, room, mode="clip")
    )


def _least_possible(logs: Array) -> float:
    least = logs.min()
    return least if possible(least) else logs.min(where=possible(logs), initial=0)


def _from_logs(
    levels: list[Array], tables: Sequence[JointTable], log_joints: Sequence[Array]
) -> Reweighted:
    """Shift each state's largest entry to 1. This overwrites ``log_joints``."""
    log_peaks = [logs.max(axis=-1) for logs in log_joints]
    log_top = restored(np.max([peaks.max(axis=1) for peaks in log_peaks], axis=0))
    shift = np.where(log_top > -np.inf, log_top, 0)
    weights = []
    for table, logs, peaks in zip(tables, log_joints, log_peaks):
        logs -= shift[:, None, None]
        peaks -= shift[:, None]
        each = Weights(table, exp_in_place(logs))
        if table.nodes > 1:
            # A sum near the floor has lost its size, so its largest entry stands for it.
            np.log(each.sums, out=peaks, where=peaks > _CLEAR_OF_FLOOR)
        each.sums, each.log_sums = each.sums * possible(peaks), peaks
        weights.append(each)
    return _scaled(levels, weights, shift)


def _scaled(levels: list[Array], weights: list[Weights], log_shift: Array | float) -> Reweighted:
    total = np.sum([each.sums @ np.ones(each.table.size) for each in weights], axis=0)
    refuted = total == 0
    for each in weights:
        each.values[refuted] = 1  # any belief will do there, so long as no score divides by 0
        each.scale = 1 / np.where(refuted, 1, total)
    return Reweighted(np.concatenate(levels), log_shift + log(total), weights)
