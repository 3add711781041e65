"""The likelihood of choices: a softmax over a weighted mix of scores, with lapses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, listing, require_known
from ..files import PARTICIPANT
from ..numerics import Array, log
from .log import flags

NORMALISATIONS = ("raw", "sum", "range")


class Choices(NamedTuple):
    """Options in runs, one run for each choice."""

    scores: Array  # (options, scores)
    sizes: Array  # of each run
    taken: Array  # the place of the chosen option within each run
    rows: Array  # each option's row in the table

    @property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    def take(self, which: Array) -> Choices:
        """Some of the choices."""
        sizes = self.sizes[which]
        shift = self.starts[which] - (np.cumsum(sizes) - sizes)
        options = np.arange(sizes.sum()) + shift.repeat(sizes)
        return Choices(self.scores[options], sizes, self.taken[which], self.rows[options])

    def each(self, merge: np.ufunc, values: Array) -> Array:
        """Merge over each run, and give the result to all its options."""
        return merge.reduceat(values, self.starts).repeat(self.sizes, 0)

    def log_chances(self, slopes: Array, lapse: float, every: bool = False) -> Array:
        """Of the options chosen, or of ``every`` one. A slope is a weight over the temperature."""
        values, starts, sizes = self.scores @ slopes, self.starts, self.sizes
        values -= self.each(np.maximum, values)
        totals = np.log(np.add.reduceat(np.exp(values), starts))
        if every:
            totals, sizes = totals.repeat(sizes), sizes.repeat(sizes)
        values = (values if every else values[starts + self.taken]) - totals
        return np.logaddexp(log(1 - lapse) + values, log(lapse / sizes))


def read_options(
    table: Any, scores: Sequence[str], trial: Any, chosen: str, by: list[str], normalise: str
) -> Choices:
    """Check a table with a row for each option, and gather the rows of each choice."""
    if not (isinstance(table, pd.DataFrame) and len(table)):
        raise BadInput("Give a DataFrame with a row for each option, as replay(options=True) does.")
    require_known([normalise], NORMALISATIONS, "value of normalise=:")
    require_known([*scores, chosen, *by], list(table), "column")
    picked = flags(table[chosen], f"Each value of {chosen!r}")
    codes = _choice_of_row(table, trial, by, picked, {*scores, chosen, "option"})
    values = np.zeros((len(table), len(scores)))
    for column, name in zip(values.T, scores):
        column[:] = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        for row in np.flatnonzero(~np.isfinite(column))[:1]:
            raise BadInput(
                f"Row {table.index[row]} has {table[name].iloc[row]} in {name!r}. Give every "
                "option a finite score, or drop that trial."
            )
        if normalise == "sum" and column.min() < 0:
            raise BadInput(f"{name!r} can be negative, so it has no shares. Normalise by 'range'.")
    rows, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    taken = np.flatnonzero(picked[rows]) - (np.cumsum(sizes) - sizes)
    choices = Choices(values[rows], sizes, taken, rows)
    values = choices.scores - choices.each(np.minimum, choices.scores)
    # Options that differ only by rounding are tied, and a normaliser must not magnify that.
    values[values <= 1e-12 * np.abs(choices.scores)] = 0
    if normalise != "raw":
        merge, whole = (np.add, choices.scores) if normalise == "sum" else (np.maximum, values)
        scale = choices.each(merge, whole)
        values /= np.where(scale > 0, scale, 1)
    return choices._replace(scores=values)


def _choice_of_row(
    table: pd.DataFrame, trial: Any, by: list[str], picked: Array, others: set[str]
) -> Array:
    """Number the choices. By default a choice is a ``trial`` within whatever columns lead to it."""
    columns = list(table)
    own = ["trial"] if trial is None else [trial] if isinstance(trial, str) else list(trial)
    require_known(own, columns, "column", "Name the columns that tell choices apart with trial=.")
    tries = [[*by, *own]]
    if trial is None:
        tries.append([*by, *(name for name in columns if name in PARTICIPANT), *own])
        leading = [name for name in columns[: columns.index("trial")] if name not in others]
        tries.append([*tries[-1], *leading])
    for keys in (list(dict.fromkeys(names)) for names in tries):
        codes = table.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
        counts = np.bincount(codes, picked)
        if (counts == 1).all():
            return codes
    row = np.flatnonzero(counts[codes] != 1)[0]
    where = ", ".join(f"{name} = {table[name].iloc[row]}" for name in keys)
    raise BadInput(
        f"{counts[codes[row]]:.0f} options are chosen where {where}, but there must be one. If "
        f"{listing(keys)} do not tell the choices apart, list the columns that do in trial=."
    )
