"""Tables from data frames, and from the files that pandas reads: Parquet, SPSS and Stata."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from .cells import text
from .limits import check_bytes, check_cells
from .table import SourceTable


def from_frame(frame: pd.DataFrame, file: str | None = None) -> SourceTable:
    """Take a DataFrame. Rows go by its index, or by their numbers if it came from a ``file``."""
    labels = pd.RangeIndex(1, len(frame) + 1) if file else frame.index
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    if levels:
        frame = frame.reset_index(levels)
    name = file or "The DataFrame"
    check_cells(name, frame.size)
    columns = [(text(column), values.to_numpy()) for column, values in frame.items()]
    return SourceTable.of(name, columns, f"{file or 'DataFrame'}, row", labels.to_numpy())


def from_parquet(data: bytes, name: str) -> SourceTable:
    """Read a Parquet file, if what it unpacks to is within the limits."""
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(io.BytesIO(data))
    check_cells(name, metadata.num_rows * metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_bytes(name, sum(group.total_byte_size for group in groups))
    return from_frame(pd.read_parquet(io.BytesIO(data), engine="pyarrow"), name)


def from_spss(data: bytes, name: str) -> SourceTable:
    """Read an SPSS file. Values that it declares missing are blank."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.sav")  # pandas reads SPSS only from a path
        path.write_bytes(data)
        return _labelled(lambda labels: pd.read_spss(path, convert_categoricals=labels), name)


def from_stata(data: bytes, name: str) -> SourceTable:
    """Read a Stata file."""
    return _labelled(
        lambda labels: pd.read_stata(io.BytesIO(data), convert_categoricals=labels), name
    )


def _labelled(read: Callable[[bool], pd.DataFrame], name: str) -> SourceTable:
    """A table of labels that knows their numbers: a condition needs the one, a rating the other."""
    table, numbers = from_frame(read(True), name), from_frame(read(False), name)
    value_labels = {}
    for column, values in table.columns.items():
        if values.dtype != numbers.columns[column].dtype:
            pairs = set(zip(values.tolist(), numbers.columns[column].tolist()))
            value_labels[column] = {text(label): text(number) for label, number in pairs}
    return replace(table, value_labels=value_labels)
