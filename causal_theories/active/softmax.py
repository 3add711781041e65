"""The likelihood of choices: a softmax over a weighted mix of scores, with lapses.

This is McFadden's conditional logit, mixed with random choice. One evaluation costs options ×
scores operations. The options of all the choices lie end to end, in a run for each choice.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, listing, require_known
from ..files import PARTICIPANT, cells
from ..files.log import flags
from ..numerics import Array, Numbers, log

NORMALISATIONS = ("raw", "sum", "range")

_ROUNDING = 1e-12  # scores that differ by less than this share of their size are tied


class ChoiceSets(NamedTuple):
    """The options that were offered in some choices."""

    scores: Array  # (options, scores), less the least in each run
    sizes: Array  # (choices,): the length of each run
    taken: Array  # (choices,): the place of the chosen option within each run
    rows: Array  # (options,): each one's row in the table

    @property
    def starts(self) -> Array:
        """Where each run begins."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def spreads(self) -> Array:
        """For each score, the mean gap between the best option and the worst."""
        return np.maximum.reduceat(self.scores, self.starts).mean(axis=0)

    def take(self, choices: Array) -> ChoiceSets:
        """Some of the choices, which may repeat."""
        sizes = self.sizes[choices]
        shifts = self.starts[choices] - (np.cumsum(sizes) - sizes)
        options = np.arange(sizes.sum()) + shifts.repeat(sizes)
        return ChoiceSets(self.scores[options], sizes, self.taken[choices], self.rows[options])

    def over_runs(self, merge: np.ufunc, values: Array) -> Array:
        """Merge the values of each run, and give the result to all its options."""
        return merge.reduceat(values, self.starts).repeat(self.sizes, 0)

    def log_probabilities(self, slopes: Array, lapse: float) -> Array:
        """Of every option. A slope is a score's weight over the temperature."""
        values, log_totals = self._softmax(slopes)
        log_shares = values - log_totals.repeat(self.sizes)
        return _with_lapses(log_shares, lapse, self.sizes.repeat(self.sizes))

    def log_likelihood(self, slopes: Array, lapse: Numbers) -> Array:
        """Of the options that were taken. For a batch, slopes are (scores, batch)."""
        values, log_totals = self._softmax(slopes)
        log_shares = (values[self.starts + self.taken] - log_totals).T  # (batch, choices)
        return _with_lapses(log_shares, np.asarray(lapse)[..., None], self.sizes).sum(axis=-1)

    def _softmax(self, slopes: Array) -> tuple[Array, Array]:
        """The log of each option's numerator, and of each choice's denominator."""
        values = self.scores @ slopes
        values -= self.over_runs(np.maximum, values)
        return values, np.log(np.add.reduceat(np.exp(values), self.starts))


def _with_lapses(log_shares: Array, lapse: Numbers, sizes: Array) -> Array:
    return np.logaddexp(log(1 - lapse) + log_shares, log(lapse / sizes))


def require_options(table: Any) -> pd.DataFrame:
    """Refuse anything but a table with some rows."""
    if not (isinstance(table, pd.DataFrame) and len(table)):
        raise BadInput("Give a DataFrame with a row for each option, as replay(options=True) does.")
    return table


def participant_columns(table: pd.DataFrame) -> list[str]:
    """The columns that have a usual name for the participant."""
    usual = set(map(cells.key, PARTICIPANT))
    return [name for name in table if cells.key(str(name)) in usual]


def read_options(
    table: pd.DataFrame,
    scores: Sequence[str],
    trial: str | Sequence[str] | None,
    chosen: str,
    by: str | None,
    normalise: str,
) -> ChoiceSets:
    """Check a table with a row for each option, and gather the rows of each choice."""
    grouping = [] if by is None else [by]
    require_known([normalise], NORMALISATIONS, "value of normalise=:")
    require_known([*scores, chosen, *grouping], list(table), "column")
    picked = flags(table[chosen], f"Each value of {chosen!r}")
    choice_of_row = _number_choices(table, trial, grouping, picked, {*scores, chosen, "option"})
    values = np.zeros((len(table), len(scores)))
    for column, name in enumerate(scores):
        values[:, column] = _score_column(table, name, normalise)

    rows, sizes = np.argsort(choice_of_row, kind="stable"), np.bincount(choice_of_row)
    taken = np.flatnonzero(picked[rows]) - (np.cumsum(sizes) - sizes)
    return _normalised(ChoiceSets(values[rows], sizes, taken, rows), normalise)


def _score_column(table: pd.DataFrame, name: str, normalise: str) -> Array:
    column = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
    bad = np.flatnonzero(~np.isfinite(column))
    if len(bad):
        raise BadInput(
            f"Row {table.index[bad[0]]} has {table[name].iloc[bad[0]]} in {name!r}. Give every "
            "option a finite score, or drop that trial."
        )
    if normalise == "sum" and column.min() < 0:
        raise BadInput(f"{name!r} can be negative, so it has no shares. Normalise by 'range'.")
    return column


def _normalised(sets: ChoiceSets, normalise: str) -> ChoiceSets:
    """A softmax ignores a shift, so each score is measured from its least in the run."""
    excess = sets.scores - sets.over_runs(np.minimum, sets.scores)
    excess[excess <= _ROUNDING * np.abs(sets.scores)] = 0  # a normaliser would magnify rounding
    if normalise == "raw":
        return sets._replace(scores=excess)
    if normalise == "sum":
        divisors = sets.over_runs(np.add, sets.scores)
    else:
        divisors = sets.over_runs(np.maximum, excess)
    return sets._replace(scores=excess / np.where(divisors > 0, divisors, 1))


def _number_choices(
    table: pd.DataFrame,
    trial: str | Sequence[str] | None,
    grouping: list[str],
    picked: Array,
    of_option: set[str],
) -> Array:
    """Each row's choice. By default that is its ``trial``, within whatever columns lead to it."""
    columns = list(table)
    named = [trial] if isinstance(trial, str) else list(trial or ["trial"])
    require_known(named, columns, "column", "Name the columns that tell choices apart with trial=.")
    attempts: list[list[Hashable]] = [[*grouping, *named]]
    if trial is None:
        people = [name for name in participant_columns(table) if name != "id"]  # often an option's
        leading = [name for name in columns[: columns.index("trial")] if name not in of_option]
        attempts += [[*grouping, *people, *named], [*grouping, *people, *named, *leading]]

    for attempt in attempts:
        keys = list(dict.fromkeys(attempt))
        codes = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
        times_chosen = np.bincount(codes, picked)
        if (times_chosen == 1).all():
            return codes
    row = np.flatnonzero(times_chosen[codes] != 1)[0]
    where = ", ".join(f"{name} = {table[name].iloc[row]}" for name in keys)
    raise BadInput(
        f"{times_chosen[codes[row]]:.0f} options are chosen where {where}, but there must be one. "
        f"If {listing(keys)} do not tell the choices apart, list the columns that do in trial=."
    )
