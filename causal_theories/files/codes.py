"""A column as its distinct values, and for each row a *code*: its value's place among them.

A long log has few distinct cells, so whatever is worked out for each value is cheap.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..numerics import row_codes
from . import cells


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column's distinct values in order of appearance, and each row's code."""
    try:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
    except TypeError:  # a DataFrame's cells can be lists, which have no hash
        codes, distinct = pd.factorize(np.array(list(map(cells.text, values)), object))
    return distinct, codes


def combine(columns: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Group rows by their codes in all columns: each group's first row, and each row's group."""
    groups = row_codes(np.array(list(columns)).T)
    return np.flatnonzero(~pd.Index(groups).duplicated()), groups
