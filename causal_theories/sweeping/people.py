"""The learners of a sweep: one, or each group of a log."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..errors import require_known
from ..evidence.trials import Trials
from ..files.log import Log
from ..numerics import Array


class People:
    """Who saw which of a record's trials.

    Attributes
    ----------
    pooled
        Everyone's trials as one record.
    labels
        The groups' values in the columns that tell them apart, or None for one learner.
    sizes
        How many trials each saw.
    """

    labels: pd.Index | None = None

    def __init__(self, trials: Trials, by: list[str]) -> None:
        """``by`` has the columns that tell people apart. With none, there is one learner."""
        groups = np.zeros(len(trials.codes), np.intp)
        if by:
            require_known(by, [] if trials.extra is None else list(trials.extra), "column")
            assert trials.extra is not None
            split = trials.extra.groupby(by, sort=False, dropna=False, observed=True)
            groups = split.ngroup().to_numpy()
            firsts = np.unique(groups, return_index=True)[1]
            self.labels = trials.extra[by].iloc[firsts].set_index(by).index
        self.pooled = trials.pooled()
        self.count = 1 if self.labels is None else len(self.labels)
        self.sizes = np.bincount(groups, trials.repeats, self.count)
        self._rows = np.argsort(groups, kind="stable")
        self._starts = np.searchsorted(groups[self._rows], np.arange(self.count + 1))

    @classmethod
    def of(cls, trials: Trials, by: Any) -> People:
        """Split a record as `replay` does, so that participants are never pooled unasked."""
        if by is None and trials.extra is None:
            return cls(trials, [])
        once = np.ones(len(trials.codes))  # a `Log` has a row for each repeat
        record = Trials.coded(trials.distinct, trials.codes, once, (), (), trials.extra)
        return cls(trials, Log(record, by).by)

    def _rows_of(self, person: int) -> Array:
        return self._rows[self._starts[person] : self._starts[person + 1]]

    def trials(self, person: int) -> Trials:
        """One person's record, with all the names of the whole."""
        return self.pooled if self.labels is None else self.pooled.take(self._rows_of(person))

    def history(self, person: int) -> tuple[bytes, bytes]:
        """Equal for those who saw the same."""
        rows = self._rows_of(person)
        return self.pooled.codes[rows].tobytes(), self.pooled.repeats[rows].tobytes()

    def counts(self, people: Array, kinds: Array) -> Array:
        """How often these people saw each kind of trial, given the kind of each distinct one."""
        lengths = np.diff(self._starts)[people]
        owners = np.arange(len(people)).repeat(lengths)
        offsets = self._starts[people] - (lengths.cumsum() - lengths)
        rows = self._rows[np.arange(len(owners)) + offsets[owners]]
        shape = (len(people), kinds.max(initial=-1) + 1)
        cells = owners * shape[1] + kinds[self.pooled.codes[rows]]
        return np.bincount(cells, self.pooled.repeats[rows], shape[0] * shape[1]).reshape(shape)
