"""How a table appears on a report's page, and what its file is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

VALUES = "Values"
"""The caption of the numbers behind a figure."""

MISSING = "–"
MOST_ROWS = 400  # of one table on the page. Its CSV file has them all.
HIDDEN_IF_EMPTY = ("missing", "undefined", "failed", "estimates", "unidentified", "approximate")
HEADINGS = {
    "mse": "MSE",
    "log_likelihood": "ln L",
    "aic": "AIC",
    "bic": "BIC",
    "adjusted_bic": "adjusted BIC",
    "delta_bic": "ΔBIC",
    "cv_mse": "held-out MSE",
    "cv_r": "held-out r",
    "cv_log_likelihood": "held-out ln L",
    "at_bound": "at a bound",
    "unidentified": "not identified",
    "cv_n": "held-out n",
    "protected_exceedance": "protected exceedance",
}


class PageTable(NamedTuple):
    """A table as text. ``numeric`` is by column, and ``highlighted`` by row."""

    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    highlighted: Sequence[bool]


def file_name(section: str, caption: str) -> str:
    """The path of a section's table within the report's folder."""
    if caption == VALUES:
        return f"tables/{section}.csv"
    return f"tables/{section}_{caption.lower().replace(' ', '_')}.csv"


def for_page(caption: str, table: pd.DataFrame, highlighted: Sequence[bool] = ()) -> PageTable:
    """The first rows, with the index as columns, and without columns that say nothing."""
    if len(table) > MOST_ROWS:
        caption += f": the first {MOST_ROWS} of {len(table):,} rows"
    idle = [name for name in HIDDEN_IF_EMPTY if name in table and not table[name].any()]
    index_is_named = any(name is not None for name in table.index.names)
    table = table.drop(columns=idle).head(MOST_ROWS)
    table = table.reset_index(drop=not index_is_named, allow_duplicates=True)
    return PageTable(
        caption,
        [HEADINGS.get(name, name) for name in table],
        [dtype.kind in "iuf" for dtype in table.dtypes],
        [list(map(_text, row)) for row in table.itertuples(index=False, name=None)],
        highlighted or [False] * len(table),
    )


def _text(value: object) -> str:
    if pd.isna(value):
        return MISSING
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 or value.is_integer() else f"{value:#.3g}"
    return str(value)
