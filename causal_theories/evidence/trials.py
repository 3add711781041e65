"""`Trials`: the one type of evidence that every theory takes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..display import html_table
from ..errors import BadInput, counted, require_known, truth
from ..numerics import Array
from .frames import forced_in, observations_in, repeats_in
from .kinds import Observation, Placement, Trial
from .names import distinct_names, hidden_names, natural_order
from .notation import parse
from .tests import is_flags, placed_names

_ROWS_IN_TEXT, _ROWS_IN_NOTEBOOK = 6, 10  # a line's worth, and a glance's worth


class Trials:
    """An ordered record of trials, in which each distinct trial is stored once.

    A trial is a placement, a row of values, a drop or a choice.

    Parameters
    ----------
    frame
        A column for each variable and a row for each trial. NaN is unobserved.
    do
        Which values were forced: booleans with the frame's rows and some of its columns, or a
        list of the columns that were always forced.
    counts
        The column that says how many times each row happened.
    hidden
        Variables that were never observed, and so have no column.

    Attributes
    ----------
    names
        The objects or variables of the whole record. Slices and groups keep them all.
    extra
        The other columns of a file, such as the participant, or None.

    Examples
    --------
    >>> Trials(pd.DataFrame({"x": [1, 0], "y": [1, None]}), do=["x"])
    Trials(2: do(x=1), y=1; do(x=0))
    >>> Trials.of("AB+ A-*3")
    Trials(4: AB+; A-*3)
    """

    distinct: tuple[Trial, ...]
    codes: Array  # for each row, its place in ``distinct``
    repeats: Array  # for each row, how many times it happened
    names: tuple[str, ...]
    hidden: tuple[str, ...]
    extra: pd.DataFrame | None

    def __init__(
        self,
        frame: pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]],
        do: Any = None,
        counts: str | None = None,
        hidden: Iterable[str] = (),
    ) -> None:
        try:
            frame = pd.DataFrame(frame)
        except ValueError as error:
            raise BadInput(
                f"Cannot make a table of trials ({error}). Give each variable a list with a value "
                "for each trial, as in {'x': [1, 0], 'y': [1, None]}."
            ) from None
        frame = frame.set_axis(distinct_names(frame.columns), axis=1)
        _refuse_collections(frame)
        repeats = np.ones(len(frame), np.int64)
        if counts is not None:
            require_known([counts], list(frame), "column")
            repeats, frame = repeats_in(frame[counts]), frame.drop(columns=counts)
        hidden = hidden_names(hidden)
        for name in hidden:
            if name in frame and frame[name].notna().any():
                raise BadInput(f"{name!r} is declared hidden but has values. Drop its column.")
        distinct, self.codes = observations_in(frame, forced_in(frame, do), hidden)
        self.distinct, self.repeats = tuple(distinct), repeats
        self.names, self.hidden = tuple(dict.fromkeys([*frame, *hidden])), hidden
        self.extra = None

    @classmethod
    def coded(
        cls,
        distinct: Iterable[Trial],
        codes: ArrayLike,
        repeats: ArrayLike,
        names: Iterable[str] | None = None,
        hidden: tuple[str, ...] = (),
        extra: pd.DataFrame | None = None,
    ) -> Trials:
        """Build from the distinct trials, and each row's place among them and repeat count."""
        self = object.__new__(cls)
        self.distinct, self.hidden, self.extra = tuple(distinct), hidden, extra
        self.codes, self.repeats = np.asarray(codes, np.intp), np.asarray(repeats, np.int64)
        if names is None:
            names = natural_order({name for trial in self.distinct for name in trial.names})
        self.names = tuple(names)
        return self

    @classmethod
    def of(cls, evidence: Any) -> Trials:
        """Take notation, ``(objects, outcome)`` pairs, drops, choices or a frame as trials."""
        rows: Sequence[Trial]
        flagged: set[str] = set()  # an object that a pair flags as off is still an object
        if isinstance(evidence, Trials):
            return evidence
        if isinstance(evidence, pd.DataFrame | Mapping):
            return cls(evidence)
        if isinstance(evidence, str):
            rows, repeats = parse(evidence)
        elif isinstance(evidence, Trial):
            rows, repeats = [evidence], [1]
        elif isinstance(evidence, Iterable):
            rows = [_as_trial(item, flagged) for item in evidence]
            repeats = [1] * len(rows)
        else:
            raise BadInput(
                f"Cannot take {evidence!r} as trials. Pass notation such as 'AB+ A-', a list of "
                "(objects, outcome) pairs, or Trials. For a file, use read_trials."
            )
        places: dict[Trial, int] = {}
        codes = [places.setdefault(row, len(places)) for row in rows]
        names = natural_order(flagged.union(*(trial.names for trial in places)))
        return cls.coded(places, codes, repeats, names)

    @cached_property
    def tally(self) -> dict[Trial, int]:
        """How many times each distinct trial happened."""
        totals = np.bincount(self.codes, self.repeats, len(self.distinct)).tolist()
        return {trial: int(total) for trial, total in zip(self.distinct, totals) if total}

    @property
    def places_objects(self) -> bool:
        """Whether any trial places objects and watches one effect."""
        return any(trial.places_objects for trial in self.distinct)

    @property
    def observations(self) -> list[Observation]:
        """The distinct trials that are rows of variables."""
        return [trial for trial in self.distinct if isinstance(trial, Observation)]

    def rows(self) -> Iterator[tuple[Trial, int]]:
        """Each row's trial and repeat count, in order."""
        trials = (self.distinct[code] for code in self.codes.tolist())
        return zip(trials, self.repeats.tolist())

    def take(self, rows: Array | Sequence[int] | slice) -> Trials:
        """The rows at these positions."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        extra = None if self.extra is None else self.extra.iloc[rows]
        distinct = [self.distinct[code] for code in used.tolist()]
        return self.coded(distinct, codes, self.repeats[rows], self.names, self.hidden, extra)

    def head(self, count: int) -> Trials:
        """The first ``count`` trials, counting repeats."""
        before = np.cumsum(self.repeats) - self.repeats
        first = self.take(np.flatnonzero(before < count))
        first.repeats = np.minimum(first.repeats, count - before[before < count])
        return first

    def numbered(self, number: int) -> Trial:
        """One trial, counting from 1 and with repeats."""
        row = np.searchsorted(np.cumsum(self.repeats), number)
        return self.distinct[self.codes[row]]

    def unobserved(self) -> Trials:
        """A record that mentions the same variables, and tells nothing."""
        blanks = [blank for trial in self.distinct if (blank := trial.blank()) is not None]
        return self.coded(blanks, range(len(blanks)), [0] * len(blanks), self.names, self.hidden)

    def pooled(self) -> Trials:
        """These trials as the experience of one learner, without the other columns.

        `infer` refuses a log of several participants, unless it is pooled in this way.
        """
        return self.coded(self.distinct, self.codes, self.repeats, self.names, self.hidden)

    def groupby(self, by: str | list[str]) -> Iterator[tuple[Hashable, Trials]]:
        """Split by other columns, in order of first appearance. Each part keeps all the names."""
        extra = pd.DataFrame() if self.extra is None else self.extra
        require_known([by] if isinstance(by, str) else by, list(extra), "column")
        groups = extra.groupby(by, sort=False, dropna=False, observed=True).indices
        for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
            yield key, self.take(rows)

    def to_frame(self) -> pd.DataFrame:
        """A row for each row of the record. A forced variable also has a column ``do(name)``."""
        frame = pd.DataFrame([trial.columns() for trial in self.distinct])
        flags = [name for name in frame if name.startswith("do(") and name not in self.names]
        frame[flags] = frame[flags].notna()
        for name in frame:  # among counts and magnitudes, 0 and 1 may be held as False and True
            kinds = set(map(type, frame[name].dropna()))
            if bool in kinds and len(kinds) > 1 and kinds <= {bool, int, float}:
                frame[name] = frame[name].astype(float)
        frame = frame.iloc[self.codes].reset_index(drop=True)
        if (self.repeats != 1).any():
            name = "count"
            while name in frame:  # a variable may have that name
                name += "_"
            frame[name] = self.repeats
        if self.extra is not None:
            shared = {name: f"{name}_" for name in self.extra if name in frame}
            frame = self.extra.reset_index(drop=True).rename(columns=shared).join(frame)
        return frame

    def __add__(self, other: Any) -> Trials:
        other = Trials.of(other)
        places = {trial: i for i, trial in enumerate(self.distinct)}
        moved = np.array([places.setdefault(t, len(places)) for t in other.distinct], np.intp)
        extra = None
        if self.extra is not None or other.extra is not None:
            extra = pd.concat([self._other_columns(), other._other_columns()], ignore_index=True)
        return self.coded(
            places,
            np.concatenate([self.codes, moved[other.codes]]),
            np.concatenate([self.repeats, other.repeats]),
            dict.fromkeys(self.names + other.names),
            tuple(dict.fromkeys(self.hidden + other.hidden)),
            extra,
        )

    def _other_columns(self) -> pd.DataFrame:
        return pd.DataFrame(index=range(len(self.codes))) if self.extra is None else self.extra

    def __len__(self) -> int:
        return sum(self.tally.values())

    def __iter__(self) -> Iterator[Trial]:
        return chain.from_iterable(repeat(trial, count) for trial, count in self.rows())

    def __repr__(self) -> str:
        first = self.take(slice(_ROWS_IN_TEXT)).rows()
        shown = [str(trial) if count == 1 else trial.repeated(count) for trial, count in first]
        if len(self.codes) > _ROWS_IN_TEXT:
            shown.append("...")
        return f"Trials({len(self):,}: {'; '.join(shown)})"

    def _repr_html_(self) -> str:
        caption = counted(len(self), "trial")
        if len(self.codes) > _ROWS_IN_NOTEBOOK:
            caption += f", of which these are the first {_ROWS_IN_NOTEBOOK} rows"
        return html_table(caption, self.take(slice(_ROWS_IN_NOTEBOOK)).to_frame())


def _refuse_collections(frame: pd.DataFrame) -> None:
    """A list in a cell shows that these are placements, and not rows of variables."""
    for name, cell in zip(frame, frame.iloc[0].tolist() if len(frame) else ()):
        if not isinstance(cell, Hashable):
            raise BadInput(
                f"Column {name!r} holds {cell!r}, but a variable has one value in each trial. "
                "For (objects, outcome) pairs use Trials.of, and for a log use read_trials."
            )


def _as_trial(item: Any, flagged: set[str]) -> Trial:
    """A trial as it is, or from an ``(objects, outcome)`` pair. Adds any flags' names to a set."""
    if isinstance(item, Trial):
        return item
    if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], Iterable)):
        raise BadInput(
            f"Cannot take {item!r} as a trial. Write a pair such as (['red', 'blue'], True), or "
            "put all the trials in one string of notation."
        )
    names, outcome = item
    if isinstance(names, str):
        raise BadInput(f"The objects of {item!r} must be a list, such as [{names!r}].")
    if not isinstance(outcome, bool):
        outcome = _as_outcome(outcome, item)
    if is_flags(names):
        flagged.update(map(str, names.keys()))
    return Placement(placed_names(names), outcome)


def _as_outcome(given: Any, item: object) -> Hashable:
    """A yes or no, a blank, or a magnitude. The theory says whether it takes magnitudes."""
    if np.ndim(given) == 0 and pd.isna(given):
        return None
    if isinstance(given, Real) and given not in (0, 1):
        return int(given) if isinstance(given, Integral) else float(given)
    return truth(given, f"The outcome of {item!r}")


NO_TRIALS = Trials.of([])
