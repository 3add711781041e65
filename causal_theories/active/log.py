"""A log of trials, laid out for replay: a row for each trial, with each group's rows together."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known, truth
from ..evidence.trials import Trials
from ..files import FileWarning, cells
from ..files.placed import split_names
from ..inference import Posterior, infer
from ..networks.hypothesis import digraph
from ..numerics import Array, require_within

_MOST_TRIALS = 2_000_000
_NUMBERING = ("trial", "trial_number", "trial_index", "step", "step_number", "test_index")


class Log:
    """The trials of many participants or episodes.

    Attributes
    ----------
    keys
        Each group's value in the ``by`` columns, in order of first appearance.
    rows, groups, codes, numbers
        For each trial: its row in the record, its group, its place among the distinct trials, and
        its number within the group, from 1.
    """

    def __init__(self, trials: Any, by: Any) -> None:
        self.trials = trials = Trials.of(trials)
        require_within(len(trials), _MOST_TRIALS, "The log has {} trials", "Replay it in parts.")
        self.extra = pd.DataFrame() if trials.extra is None else trials.extra
        self.by = [] if by is None else [by] if isinstance(by, str) else list(by)
        mend = "To keep a table's other columns, read it with read_trials."
        require_known(self.by, list(self.extra), "column", mend)
        self.keys: list[Any] = [None]
        groups = np.zeros(len(trials.codes), np.intp)
        if self.by:
            split = self.extra.groupby(self.by, sort=False, dropna=False, observed=True)
            groups, keys = split.ngroup().to_numpy(), split.head(1)[self.by]
            self.keys = list(zip(*(keys[name].tolist() for name in self.by)))
            self.keys = [key[0] for key in self.keys] if isinstance(by, str) else self.keys
        order = np.argsort(groups, kind="stable")
        self.rows = order.repeat(trials.repeats[order])
        self.groups, self.codes = groups[self.rows], trials.codes[self.rows]
        self.numbers = 1 + np.arange(len(self.rows)) - np.searchsorted(self.groups, self.groups)

    def check_order(self) -> None:
        """Warn where the log's own numbering shows that a group's rows are not one history."""
        for name in (c for c in self.extra if cells.key(str(c)) in map(cells.key, _NUMBERING)):
            own = pd.to_numeric(self.extra[name], errors="coerce").to_numpy(float, na_value=np.nan)
            backwards = (np.diff(own[self.rows]) < 0) & (self.numbers[1:] > 1)
            for place in np.flatnonzero(backwards)[:1]:
                warnings.warn(
                    f"Column {name!r} goes back at {self.whose(place + 1)}, but rows are replayed "
                    "as one history, in their order. Sort them, or tell episodes apart with by=.",
                    FileWarning,
                    3,
                )

    def systems(self, *given: Any, engine: str) -> Iterator[tuple[Posterior, Array]]:
        """Each prior from a theory, objects and ``known``, and the trials that start from it."""
        shared: dict[Any, tuple[list[Any], list[int]]] = {}
        for group, key in enumerate(self.keys if any(map(callable, given)) else ()):
            theory, *rest = own = [part(key) if callable(part) else part for part in given]
            # Arrays and indexes shorten their reprs, so they are compared by their elements.
            spelt = repr([list(p) if isinstance(p, np.ndarray | pd.Index) else p for p in rest])
            shared.setdefault((id(theory), spelt), (own, []))[1].append(group)
        everything = [(list(given), list(range(len(self.keys))))]
        for (theory, objects, known), groups in shared.values() or everything:
            places = np.flatnonzero(np.isin(self.groups, groups))
            blank = self.trials.take(self.rows[places]) if shared else self.trials
            prior = infer(theory, blank.unobserved(), objects=objects, known=known, engine=engine)
            yield prior, places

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
        own = flags(chosen, "Each value of chosen=")
        if len(own) == len(self.trials.codes):
            return own[self.rows]
        return own[np.argsort(np.argsort(self.rows, kind="stable"))]  # repeats were spelt out

    def reports(self, reported: Any) -> tuple[list[Any], Array]:
        """The distinct structures that were reported, and each trial's place among them or -1."""
        if isinstance(reported, str) and reported in self.extra:
            column = self.extra[reported].map(lambda c: frozenset(c) if _listed(c) else c)
            codes, found = pd.factorize(column.replace("", None))
            if not len(found):
                raise BadInput(
                    f"Column {reported!r} is blank on every trial. If answers are records of "
                    "their own, copy each to its group's last trial."
                )
            return list(found), codes[self.rows]
        if isinstance(reported, Mapping | pd.Series):
            by_text = {_as_text(key): own for key, own in reported.items()}
            if not any(_as_text(key) in by_text for key in self.keys):
                raise BadInput(
                    f"A mapping in reported= gives each group's structure, but it has none for "
                    f"{self.keys[0]!r} or any other. Check its keys against by=."
                )
            each = [by_text.get(_as_text(key)) for key in self.keys]
        else:
            each = [reported(key) if callable(reported) else reported for key in self.keys]
        blank = np.array([own is None or own is pd.NA or own != own for own in each], bool)
        return each, np.where(blank[self.groups], -1, self.groups)

    def labels(self, places: Array) -> dict[str, Any]:
        """The columns that say which trials these are."""
        keys = {name: self.extra[name].array.take(self.rows[places]) for name in self.by}
        return keys | {"trial": self.numbers[places]}

    def whose(self, place: int) -> str:
        """Where a trial is, for a message."""
        trial = self.trials.distinct[self.codes[place]]
        owner = f" of {self.keys[self.groups[place]]!r}" if self.by else ""
        return f"trial {self.numbers[place]} ({trial}){owner}"


def flags(values: Any, what: str) -> Array:
    """Booleans, from True and False, 1 and 0, or a file's words for them."""
    codes, found = pd.factorize(pd.Series(values), use_na_sentinel=False)
    read = [
        cells.yes_no(v) if isinstance(v, str) and v and cells.is_yes_no(v) else v for v in found
    ]
    return np.array([truth(value, what) for value in read], bool)[codes]


def _as_text(key: Any) -> Any:
    """A group's key as a file gives it, so that episode 3 is episode "3"."""
    return tuple(map(cells.text, key)) if isinstance(key, tuple) else cells.text(key)


def _listed(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | np.ndarray)


def read_structure(text: str, objects: tuple[str, ...]) -> Any:
    """A structure as a file spells it: ``AB``, ``[red, blue]``, or ``x -> y, y -| z``."""
    names = () if text == "no links" else split_names(text)
    links = [re.split(r"\s*-([>|])\s*", name) for name in names]
    if links and all(len(link) == 3 for link in links):
        signs = {">": {}, "|": {"sign": "preventive"}}
        return digraph((), [(a, b, signs[arrow]) for a, arrow, b in links])
    return text if len(names) == 1 and names[0] == text and text not in objects else names
