"""The objects' features, from a file with a row for each object."""

from __future__ import annotations

from typing import Unpack

import numpy as np
import pandas as pd

from . import cells, placed
from .sources import ReadingOptions, Source, read_table
from .table import SourceTable
from .warning import warn

NAMES = ("object", "objects", "name", "block", "item", "stimulus", "variable")
"""The usual names of the column that says which object a row is about."""

_ROW_NAMES = "column 1"  # a first column with no header, where pandas and R name or number the rows


def read_features(
    source: Source, objects: str | None = None, **reading: Unpack[ReadingOptions]
) -> pd.DataFrame:
    """Read a row for each object, as the table that `infer` takes in ``objects=``.

    A column of yeses and noes becomes 1 and 0, one of numbers becomes numbers, and any other stays
    text, as one called "type" always does. A blank is unseen.

    Parameters
    ----------
    source
        As for `read_trials`.
    objects
        The column of the objects' names, if it is not called something usual such as "object".
    **reading
        ``sheet``, ``encoding`` and ``where``, as in `read_table`.

    Examples
    --------
    >>> from io import StringIO
    >>> read_features(StringIO("Object;red;mass\\nA;yes;0,5\\nB;no;2")).to_dict("index")
    {'A': {'red': 1, 'mass': 0.5}, 'B': {'red': 0, 'mass': 2.0}}
    """
    table = read_table(source, expect=[objects or NAMES], **reading)
    if objects is None and not table.matching(NAMES) and _ROW_NAMES in table.columns:
        objects = _ROW_NAMES
    column = table.require("objects", objects, NAMES)
    names = pd.Index(placed.single_names(table, column, "Name the object."), dtype=str)
    mend = "An earlier row has that object. Keep one row for each."
    table.refuse(column, names.duplicated(), mend)
    fence = table.glance(column, lambda cell: cell.startswith("```"))
    table.refuse(column, fence, "That is Markdown's mark for the end of a block. Remove the row.")
    features = {}
    for name in table.columns:
        if name != column and cells.key(name) == "type":
            features["type"] = _text(table, table.column(name))
        elif name not in (column, _ROW_NAMES):
            features[name] = _values(table, table.column(name))
    return pd.DataFrame(features, names)


def _values(table: SourceTable, column: str) -> np.ndarray:
    """A column as yeses and noes, as numbers, or as text: the first that fits every cell."""
    written = [cell for cell in table.coded(column)[0] if cell.casefold() not in cells.MISSING]
    if all(map(cells.is_yes_no, written)):
        values = table.yes_no(column)
    elif all(map(cells.is_number, written)):
        values = table.numbers(column)
    else:
        _warn_of_a_stray(table, column)
        return _text(table, column)
    is_whole = ((values % 1 == 0) & (np.abs(values) < 2**53)).all()
    return values.astype(int) if is_whole else values


def _text(table: SourceTable, column: str) -> np.ndarray:
    values = table.map(column, lambda c: None if c.casefold() in cells.MISSING else c, object)
    texts, codes = table.coded(column)
    placed.check_case(
        table, column, [(t,) * (t.casefold() not in cells.MISSING) for t in texts], codes
    )
    return values


def _warn_of_a_stray(table: SourceTable, column: str) -> None:
    """One slip would silently turn a column of numbers, or of yeses and noes, into text."""
    filled = ~table.glance(column, lambda cell: cell.casefold() in cells.MISSING)
    for fits in (cells.is_yes_no, cells.is_number):
        strays = filled & ~table.glance(column, fits)
        if 2 * strays.sum() < filled.sum():
            warn(f"{table.describe(column, strays)} So the whole column is read as text.")
            return
