"""How an answer says that it was sampled."""

from __future__ import annotations

from typing import Self, TypeVar

import pandas as pd

Frame = TypeVar("Frame", pd.Series, pd.DataFrame)


class Approximate(float):
    """A float that was estimated by sampling. It has a standard ``error``, and prints with it.

    Arithmetic on it gives plain floats.

    >>> p = Approximate(0.51234, error=0.012)
    >>> p, round(p, 2)
    (0.5123 ± 0.012 (approximate), 0.51)
    """

    approximate = True
    error: float

    def __new__(cls, value: float, error: float = 0.0) -> Self:
        self = super().__new__(cls, value)
        self.error = float(error)
        return self

    def __repr__(self) -> str:
        return f"{self:.4g} ± {self.error:.2g} (approximate)"


def marked(table: Frame, approximate: bool = True) -> Frame:
    """Say in a table's heading and in its ``attrs`` that it is approximate, if it is."""
    if approximate:
        table.attrs["approximate"] = True
        if isinstance(table, pd.Series):
            table.name = f"{table.name} (approximate)"
        else:
            table.columns.name = f"{table.columns.name or ''} (approximate)".strip()
    return table
