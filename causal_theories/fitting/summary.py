"""How fits and their summaries are laid out as tables."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import pandas as pd

from ..approximate import marked
from ..display import html_table

_FIGURES = "{:.4g}"
_MOST_ROWS = 20  # about what fits on a screen


def as_text(table: pd.DataFrame | pd.Series, most_rows: int = _MOST_ROWS) -> str:
    """A table for a terminal."""
    return table.to_string(max_rows=most_rows, float_format=_FIGURES.format)


def as_html(caption: str, table: pd.DataFrame | pd.Series) -> str:
    """A table of numbers for a notebook."""
    return html_table(caption, table.map(_FIGURES.format))


def by_group(
    rows: Mapping[Hashable, Mapping[str, float | None]],
    by: str | None,
    name: str,
    dtype: type | str = float,
) -> pd.DataFrame | pd.Series:
    """A row for each group, or a Series where there is no ``by`` and so only one."""
    if by is None:
        return pd.Series(*rows.values(), dtype=dtype, name=name)
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=by), dtype=dtype)


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The outcome of many fits.

    Attributes
    ----------
    table
        The answer.
    runs
        The rows behind it.
    failures
        Why each fit that is not among them failed.
    """

    title: str
    table: pd.DataFrame | pd.Series
    runs: pd.DataFrame
    failures: pd.Series

    @classmethod
    def of(
        cls,
        title: str,
        table: pd.DataFrame | pd.Series,
        runs: pd.DataFrame,
        failures: Mapping[Hashable, str],
        approximate: bool = False,
    ) -> Summary:
        """Build from failures by key, and add to the title what a reader must know."""
        if approximate:
            title += ", approximate"
        if failures:
            title += f", {len(failures):,} failed"
        reasons = pd.Series(failures, dtype=object, name="failure")
        return cls(title, marked(table, approximate), runs, reasons)

    def __repr__(self) -> str:
        return f"{self.title}\n{as_text(self.table)}"

    def _repr_html_(self) -> str:
        return as_html(self.title, self.table)
