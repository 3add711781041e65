"""The joint table of one effect and its possible causes, with each structure as a row of bits."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...evidence.kinds import Trial
from ...numerics import Array, row_codes, slices
from ..joint_table import ALL, CauseCounts, JointTable
from ..problem import Structure
from .data import CauseData, DistinctTrial
from .histograms import merging_helps
from .model import CauseModel

if TYPE_CHECKING:
    from .problem import CausesProblem

_MOST_TRANSFORMED = 20  # objects: a million subsets, as many as the memory budget can score
_CACHED_FLOATS = 2**16  # in one block of the table, so that it stays in the processor's cache
_ROWS_SPLIT_AT_ONCE = 2**9  # so that their counts stay in the cache too
_FEWEST_ROWS = 32  # in one block, below which the interpreter takes most of the time


def distinct_trial(data: CauseData, placed: Collection[str], outcome: int) -> DistinctTrial:
    """One placement, as the engines take it."""
    scope = tuple(i for i, name in enumerate(data.undecided) if name in placed)
    known_causes = tuple(name for name in data.known_causes if name in placed)
    return DistinctTrial(scope, known_causes, outcome, 1)


class CausesJointTable(JointTable):
    """A structure has a bit for each undecided object.

    Where they are few enough, every subset has a row, even those that the limits on the number of
    causes rule out. A row's place is then its bit code, as the subset transform needs.
    """

    problem: CausesProblem

    @cached_property
    def _every_subset(self) -> bool:
        data = self.problem.data
        return len(data.undecided) <= _MOST_TRANSFORMED or not data.limited

    @property
    def size_bound(self) -> float:
        if self._every_subset:
            return max(self.problem.count, 2 ** min(len(self.problem.data.undecided), 64))
        return self.problem.count

    @cached_property
    def structures(self) -> Array:
        undecided = self.problem.data.undecided
        if self._every_subset:
            as_bytes = np.arange(2 ** len(undecided), dtype="<u4").view(np.uint8).reshape(-1, 4)
            return np.unpackbits(as_bytes, axis=1, count=len(undecided), bitorder="little")
        rows = [[name in causes for name in undecided] for causes in self.problem.structures()]
        return np.array(rows, np.uint8)

    def structure(self, place: int) -> Structure:
        return self.problem.from_bits(self.structures[place : place + 1])[0]

    def log_blocks(self) -> Iterator[tuple[slice, Array]]:
        model = self._posterior_model()
        for rows in self._blocks(self.size, model):
            yield rows, model.log_joint(self.structures[rows].astype(float))

    def merged_log_blocks(self) -> tuple[Array | slice, Iterator[tuple[slice, Array]]]:
        """Structures with the same histogram and the same fixed terms share a row."""
        model = self._posterior_model()
        if not merging_helps(model, self.size, self.nodes):
            return super().merged_log_blocks()
        some = slices(self.size, _ROWS_SPLIT_AT_ONCE)
        parts = [model.split_joint(self.structures[rows].astype(float)) for rows in some]
        times, fixed = map(np.concatenate, zip(*parts))
        codes = row_codes(np.column_stack([row_codes(times), pd.factorize(fixed)[0]]))
        examples = np.empty(codes.max() + 1, np.intp)
        examples[codes] = np.arange(self.size)
        return codes, (
            (rows, model.joint_of(times[examples[rows]], fixed[examples[rows]]))
            for rows in self._blocks(len(examples), model)
        )

    def _posterior_model(self) -> CauseModel:
        model = CauseModel(self.problem.data, self.theory())
        model.constant = model.constant + self.log_offsets  # so that adding them takes no pass
        return model

    def _blocks(self, count: int, model: CauseModel) -> list[slice]:
        width = max(self.nodes, model.cells, len(self.problem.data.trials))
        return slices(count, max(_FEWEST_ROWS, _CACHED_FLOATS // width))

    def _model(self, nodes: slice) -> CauseModel:
        """A model's table reaches only as far as its largest trial, so give it the largest."""
        data = self.problem.data
        everything = distinct_trial(data, set(self.problem.objects), outcome=0)
        return CauseModel(dataclasses.replace(data, trials=[everything]), self.theory(nodes))

    @cached_property
    def _whole_model(self) -> CauseModel:
        return self._model(ALL)

    @cached_property
    def _sizes(self) -> Array:
        """How many of the undecided objects are causes, in each structure."""
        return self.structures.sum(axis=1, dtype=np.intp)

    def log_likelihoods(self, trials: Sequence[Trial], nodes: slice = ALL) -> Array:
        model = self._whole_model if nodes == ALL else self._model(nodes)
        logs = np.zeros((len(trials), self.size, model.batch))
        for row, (placed, outcome) in zip(logs, map(self.problem.placement, trials)):
            if outcome is None:
                continue
            trial = distinct_trial(self.problem.data, placed, int(outcome))
            is_cause = self.structures[:, list(trial.scope)].astype(np.intp)
            if model.table is None:
                row[:] = model.by_cause(trial, list(is_cause.T[..., None]), self._sizes[:, None])
            else:
                sizes = self._sizes if len(model.table) > 1 else 0
                present = is_cause.sum(axis=1) + len(trial.known_causes)
                row[:] = model.table[sizes, trial.outcome, present]
        return logs

    @cached_property
    def has_link(self) -> Array:
        return self.problem.with_known(self.structures.T).T.astype(bool)

    @cached_property
    def prevents(self) -> Array:
        return np.zeros_like(self.has_link)

    @property
    def cause_counts(self) -> CauseCounts | None:
        data = self.problem.data
        if not self._every_subset or self._whole_model.table is None:
            return None
        return CauseCounts(tuple(data.undecided), tuple(data.known_causes), self._whole_model.table)
