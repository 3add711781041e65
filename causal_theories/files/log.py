"""A log of trials, laid out with a row for each trial and each group's rows together."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known, truth
from ..evidence.kinds import Trial
from ..evidence.trials import Trials
from ..numerics import Array, require_within
from . import cells
from .participants import may_name_people, participant_column
from .warning import FileWarning

NO_REPORT = -1
"""The code of a trial with no reported structure, as `pandas.factorize` gives a blank."""

_MOST_TRIALS = 2_000_000  # whose table of results takes most of the memory budget
_NUMBERING = ("trial", "trial_number", "trial_index", "step", "step_number", "test_index")


class Reports(NamedTuple):
    """Reported structures as the user spelt them, and each trial's place among them."""

    structures: list[Any]
    codes: Array


class Log:
    """The trials of many participants or episodes.

    Attributes
    ----------
    by
        The columns that tell the groups apart. The participant's is among them wherever a group
        would otherwise hold several people.
    keys
        What the user calls each group: its value in the columns that they gave, or if they gave
        none in the participant's. Groups are in order of first appearance.
    rows, groups, codes, numbers
        For each trial: its row in the record, its group, its place among the distinct trials, and
        its number within the group, from 1.
    """

    def __init__(self, trials: Any, by: Any) -> None:
        self.trials = Trials.of(trials)
        require_within(
            len(self.trials), _MOST_TRIALS, "The log has {} trials", "Replay it in parts."
        )
        self.extra = pd.DataFrame() if self.trials.extra is None else self.trials.extra
        self.by = _column_names(by)
        mend = "To keep a table's other columns, read it with read_trials."
        require_known(self.by, list(self.extra), "column", mend)
        groups = self._group_numbers()
        pooled = by is not None and not self.by
        if not pooled and (participant := self._mixed_participants(groups)):
            self.by = [participant, *self.by]
            groups = self._group_numbers()

        order = np.argsort(groups, kind="stable")
        self.rows = order.repeat(self.trials.repeats[order])
        self._first_rows = np.unique(groups, return_index=True)[1]
        self.groups, self.codes = groups[self.rows], self.trials.codes[self.rows]
        self.numbers = 1 + np.arange(len(self.rows)) - np.searchsorted(self.groups, self.groups)
        if by is None and self.by:
            by = self.by[0]
        self.keys = self._keys(by)

    def _group_numbers(self) -> Array:
        """The group of each row of the record."""
        if not self.by:
            return np.zeros(len(self.trials.codes), np.intp)
        split = self.extra.groupby(self.by, sort=False, dropna=False, observed=True)
        return split.ngroup().to_numpy()

    def _mixed_participants(self, groups: Array) -> str | None:
        """The participant's column, if some group holds several people."""
        try:
            column = participant_column(self.trials)
        except BadInput:
            # It is in doubt. That is settled if by= names people, or if no group can be mixed.
            if any(self._may_name_people(name) for name in self.by):
                return None
            varies = (self.extra.astype(str).groupby(groups).nunique() > 1).any()
            column = participant_column(self._with_columns(list(self.extra.columns[varies])))
        if column is None or column in self.by:
            return None
        people = self.extra[column].groupby(groups).nunique(dropna=False)
        return column if people.max() > 1 else None

    def _may_name_people(self, column: str) -> bool:
        try:
            return participant_column(self._with_columns([column])) is not None
        except BadInput:
            return True

    def _with_columns(self, names: list[str]) -> Trials:
        trials = self.trials
        return Trials.coded(trials.distinct, trials.codes, trials.repeats, extra=self.extra[names])

    def _keys(self, by: Any) -> list[Hashable]:
        """Each group's value in one column, or its tuple of values in a list of columns."""
        columns = [self.extra[name].iloc[self._first_rows].tolist() for name in _column_names(by)]
        if not columns:
            return [None]
        return columns[0] if isinstance(by, str) else list(zip(*columns))

    def each_group(self) -> Iterator[list[Trial]]:
        """The distinct trials of each group in turn."""
        bounds = np.searchsorted(self.groups, np.arange(len(self.keys) + 1)).tolist()
        for start, stop in pairwise(bounds):
            yield [self.trials.distinct[code] for code in set(self.codes[start:stop].tolist())]

    def places_of(self, groups: list[int]) -> Array:
        """Where the trials of some groups are, given in their order."""
        starts, stops = np.searchsorted(self.groups, np.add.outer([0, 1], groups))
        return np.concatenate(list(map(np.arange, starts, stops)))

    def episodes_by_person(self) -> list[list[int]]:
        """Each person's groups. Of the columns that name no person, the last is the episode."""
        named = [name for name in self.by if self._may_name_people(name)]
        participant = named[0] if named else participant_column(self.trials)
        others = [name for name in self.by if name != participant]
        if not others:
            raise BadInput("transfer= needs episodes. Name their column, as in by='episode'.")
        owners = self._keys(others[:-1] if participant is None else [participant, *others[:-1]])
        people: dict[Hashable, list[int]] = {}
        for group in range(len(self.keys)):
            people.setdefault(_as_text(owners[group % len(owners)]), []).append(group)
        return list(people.values())

    def check_order(self, option: str = "by") -> None:
        """Warn where the log's own numbering shows that a group's rows are not one history."""
        usual = set(map(cells.key, _NUMBERING))
        for name in self.extra:
            if cells.key(str(name)) not in usual:
                continue
            column = pd.to_numeric(self.extra[name], errors="coerce")
            numbering = column.to_numpy(float, na_value=np.nan)[self.rows]
            backwards = (np.diff(numbering) < 0) & (self.numbers[1:] > 1)
            if backwards.any():
                where = self.describe(int(backwards.argmax()) + 1)
                warnings.warn(
                    f"Column {name!r} goes back at {where}, but rows are replayed as one history, "
                    f"in their order. Sort them, or tell episodes apart with {option}=.",
                    FileWarning,
                    stacklevel=3,
                )

    def chosen(self, chosen: Any) -> Array:
        """Whether each trial was the learner's own choice."""
        if chosen is None:
            return np.ones(len(self.rows), bool)
        if isinstance(chosen, str):
            require_known([chosen], list(self.extra), "column")
            chosen = self.extra[chosen]
        if np.shape(chosen) not in (self.trials.codes.shape, self.rows.shape):
            raise BadInput(
                f"chosen= takes a column's name, or True or False for each of the {len(self.rows)} "
                "trials."
            )
        given = flags(chosen, "Each value of chosen=")
        if len(given) == len(self.trials.codes):
            return given[self.rows]
        # There is a flag for each repeat, in the order of the record.
        regrouped = np.empty_like(given)
        regrouped[np.argsort(self.rows, kind="stable")] = given
        return regrouped

    def reports(self, reported: Any) -> Reports:
        """From a column, a mapping or function of the group's key, or one structure for all."""
        if isinstance(reported, str) and reported in self.extra:
            return self._reports_in_column(reported)
        if isinstance(reported, Mapping | pd.Series):
            each = self._looked_up(reported)
        elif callable(reported):
            each = [reported(key) for key in self.keys]
        else:
            each = [reported] * len(self.keys)
        blank = np.array([pd.api.types.is_scalar(one) and pd.isna(one) for one in each], bool)
        return Reports(each, np.where(blank[self.groups], NO_REPORT, self.groups))

    def _reports_in_column(self, name: str) -> Reports:
        column = self.extra[name].map(_hashable).replace("", None)
        codes, structures = pd.factorize(column)
        if not len(structures):
            raise BadInput(
                f"Column {name!r} is blank on every trial. If answers are records of their own, "
                "copy each to its group's last trial."
            )
        return Reports(list(structures), codes[self.rows])

    def _looked_up(self, reported: Mapping[Any, Any] | pd.Series) -> list[Any]:
        """Each group's value. A key may also have the participant that `by` gained."""
        by_text = {_as_text(key): structure for key, structure in reported.items()}
        for keys in (self.keys, self._keys(self.by)):
            if any(_as_text(key) in by_text for key in keys):
                return [by_text.get(_as_text(key)) for key in keys]
        raise BadInput(
            "A mapping in reported= gives each group's structure, but it has none for "
            f"{self.keys[0]!r} or any other. Check its keys against by=."
        )

    def labels(self, places: Array) -> pd.DataFrame:
        """The columns that say which trials these are."""
        keys = {name: self.extra[name].array.take(self.rows[places]) for name in self.by}
        return pd.DataFrame(keys | {"trial": self.numbers[places]})

    def traits(self, places: Array) -> pd.DataFrame:
        """The other columns that describe groups, such as age, for these trials.

        Each has one value in at least half of the groups. So a column with a slip in it is kept,
        and whatever reads it as a covariate can say where the slip is.
        """
        found = {}
        for name in self.extra if self.by else ():
            column = self.extra[name]
            if name in self.by or (may_name_people(name) and not self._is_participant(name)):
                continue
            if column.dtype == object and not column.map(pd.api.types.is_scalar).all():
                continue
            values = column.iloc[self.rows].groupby(self.groups).nunique(dropna=False)
            if (values == 1).mean() >= 0.5:
                found[name] = column.array.take(self.rows[places])
        return pd.DataFrame(found, index=range(len(places)))

    def _is_participant(self, column: str) -> bool:
        """Whether a column says who is who, where by= names only episodes."""
        if any(map(may_name_people, self.by)):
            return False
        try:
            return column == participant_column(self.trials)
        except BadInput:
            return False

    def describe(self, place: int) -> str:
        """Where a trial is, for a message."""
        text = f"trial {self.numbers[place]} ({self.trials.distinct[self.codes[place]]})"
        if not self.by:
            return text
        keys = self._keys(self.by[0] if len(self.by) == 1 else self.by)
        return f"{text} of {keys[self.groups[place]]!r}"


def flags(values: Any, what: str) -> Array:
    """Booleans, from True and False, 1 and 0, or a file's words for them."""
    codes, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)
    read = []
    for value in distinct:
        if isinstance(value, str) and value and cells.is_yes_no(value):
            value = cells.yes_no(value)
        read.append(truth(value, what))
    return np.array(read, bool)[codes]


def _column_names(by: Any) -> list[str]:
    if by is None:
        return []
    if isinstance(by, str):
        return [by]
    if not np.iterable(by):
        raise BadInput(f"by= takes a column's name, or a list of them, not {by!r}.")
    return list(by)


def _as_text(key: Hashable) -> Hashable:
    """A group's key as a file gives it, so that episode 3 is episode "3"."""
    return tuple(map(cells.text, key)) if isinstance(key, tuple) else cells.text(key)


def _hashable(cell: Any) -> Hashable:
    return frozenset(cell) if isinstance(cell, list | tuple | set | np.ndarray) else cell
