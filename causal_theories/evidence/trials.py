"""Trials: the one type of evidence that every theory takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, counted, require_known
from .notation import Placement, distinct_names, natural_order, parse
from .observations import Observation, forced_in, hidden_names, observations_in, repeats_in, truth

EFFECT = "effect"
"""The variable that holds the outcome of a blicket trial."""


class Trials:
    """An ordered record of trials, in which each distinct trial is stored once.

    A trial is any hashable record whose ``names`` are the objects that it mentions: a placement,
    a row of values, a drop or a choice.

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

    distinct: tuple[Any, ...]
    codes: np.ndarray  # for each row, its place in ``distinct``
    repeats: np.ndarray  # for each row, how many times it happened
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
        repeats = np.ones(len(frame), np.int64)
        if counts is not None:
            require_known([counts], list(frame), "column")
            repeats, frame = repeats_in(frame[counts]), frame.drop(columns=counts)
        unseen = hidden_names(hidden)
        for name in unseen:
            if name in frame and frame[name].notna().any():
                raise BadInput(f"{name!r} is declared hidden but has values. Drop its column.")
        distinct, codes = observations_in(frame, forced_in(frame, do), unseen)
        names = tuple(dict.fromkeys([*frame, *unseen]))
        vars(self).update(vars(Trials.coded(distinct, codes, repeats, names, unseen)))

    @classmethod
    def coded(
        cls,
        distinct: Iterable[Any],
        codes: Any,
        repeats: Any,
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
        if isinstance(evidence, Trials):
            return evidence
        if isinstance(evidence, str):
            rows, repeats = parse(evidence)
        elif isinstance(evidence, pd.DataFrame | Mapping):
            return cls(evidence)
        elif hasattr(evidence, "names") or isinstance(evidence, Iterable):
            rows = _trials([evidence] if hasattr(evidence, "names") else evidence)
            repeats = [1] * len(rows)
        else:
            raise BadInput(
                f"Cannot take {evidence!r} as trials. Pass notation such as 'AB+ A-', a list of "
                "(objects, outcome) pairs, or Trials. For a file, use read_trials."
            )
        places: dict[Any, int] = {}
        codes = [places.setdefault(row, len(places)) for row in rows]
        return cls.coded(places, codes, repeats)

    @cached_property
    def tally(self) -> dict[Any, int]:
        """How many times each distinct trial happened."""
        totals = np.bincount(self.codes, self.repeats, len(self.distinct)).tolist()
        return {trial: int(total) for trial, total in zip(self.distinct, totals) if total}

    def rows(self) -> Iterator[tuple[Any, int]]:
        """Each row's trial and repeat count, in order."""
        return zip(map(self.distinct.__getitem__, self.codes.tolist()), self.repeats.tolist())

    def take(self, rows: Any) -> Trials:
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

    def unobserved(self) -> Trials:
        """A record that mentions the same variables, and tells nothing."""
        blank = [
            trial._replace(outcome=None)
            if isinstance(trial, Placement)
            else Observation(trial.do, (), (*dict(trial.seen), *trial.unseen))
            for trial in self.distinct
            if isinstance(trial, Placement | Observation)
        ]
        return self.coded(blank, range(len(blank)), [0] * len(blank), self.names, self.hidden)

    def to_frame(self) -> pd.DataFrame:
        """A row for each row of the record. A forced variable also has a column ``do(name)``."""
        rows = []
        for trial in self.distinct:
            if isinstance(trial, Observation):
                rows.append(dict(trial.do + trial.seen) | {f"do({v})": True for v, _ in trial.do})
            elif isinstance(trial, Placement):
                rows.append({"objects": ", ".join(trial.names), "outcome": trial.outcome})
            else:
                rows.append(vars(trial))
        frame = pd.DataFrame(rows)
        flags = [name for name in frame if name.startswith("do(") and name not in self.names]
        frame[flags] = frame[flags].notna()
        frame = frame.iloc[self.codes].reset_index(drop=True)
        frame = frame.assign(count=self.repeats) if (self.repeats != 1).any() else frame
        return (
            frame
            if self.extra is None
            else self.extra.reset_index(drop=True).join(frame, lsuffix="_")
        )

    def groupby(self, by: str | list[str]) -> Iterator[tuple[Any, Trials]]:
        """Split by other columns, in order of first appearance. Each part keeps all the names."""
        extra = pd.DataFrame() if self.extra is None else self.extra
        require_known([by] if isinstance(by, str) else by, list(extra), "column")
        groups = extra.groupby(by, sort=False, dropna=False, observed=True).indices
        for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
            yield key, self.take(rows)

    def __add__(self, other: Any) -> Trials:
        other = Trials.of(other)
        places = {trial: i for i, trial in enumerate(self.distinct)}
        moved = np.array([places.setdefault(t, len(places)) for t in other.distinct], np.intp)
        extras = [part.extra for part in (self, other) if part.extra is not None]
        return self.coded(
            places,
            np.concatenate([self.codes, moved[other.codes]]),
            np.concatenate([self.repeats, other.repeats]),
            dict.fromkeys(self.names + other.names),
            tuple(dict.fromkeys(self.hidden + other.hidden)),
            pd.concat(extras, ignore_index=True) if len(extras) == 2 else None,
        )

    def __len__(self) -> int:
        return sum(self.tally.values())

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(repeat(trial, count) for trial, count in self.rows())

    def __repr__(self) -> str:
        first = self.take(slice(6)).rows()
        shown = [_repeated(trial, count) for trial, count in first]
        return f"Trials({len(self):,}: {'; '.join(shown + ['...'] * (len(self.codes) > 6))})"

    def _repr_html_(self) -> str:
        table = self.take(slice(10)).to_frame().to_html(na_rep="")
        return f"<p>{counted(len(self), 'trial')}</p>{table}{'<p>…</p>' * (len(self.codes) > 10)}"


def _repeated(trial: Any, count: int) -> str:
    if count == 1:
        return str(trial)
    return f"({trial})*{count}" if isinstance(trial, Observation) else f"{trial}*{count}"


def _trials(items: Iterable[Any]) -> list[Any]:
    """Each item as a trial. A plain pair that has been met before is not checked again."""
    met: dict[Any, Any] = {}
    rows = []
    for item in items:
        pair = type(item) is tuple and len(item) == 2 and type(item[0]) is list
        if pair and type(item[1]) is bool and set(map(type, item[0])) <= {str}:
            key = (item[1], *item[0])
            rows.append(met.get(key) or met.setdefault(key, _trial(item)))
        else:
            rows.append(_trial(item))
    return rows


def _trial(item: Any) -> Any:
    if hasattr(item, "names"):
        return item
    if not isinstance(item, (tuple, list)) or len(item) != 2 or not hasattr(item[0], "__iter__"):
        raise BadInput(
            f"Cannot take {item!r} as a trial. Write a pair such as (['red', 'blue'], True), or "
            "put all the trials in one string of notation."
        )
    names, outcome = item
    if isinstance(names, str):
        raise BadInput(f"The objects of {item!r} must be a list, such as [{names!r}].")
    if outcome is not True and outcome is not False:
        blank = np.ndim(outcome) == 0 and pd.isna(outcome)
        outcome = None if blank else truth(outcome, f"The outcome of {item!r}")
    return Placement(distinct_names(sorted(names) if isinstance(names, set) else names), outcome)


NO_TRIALS = Trials.of([])
