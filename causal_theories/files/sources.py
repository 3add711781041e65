"""The one way in: from paths, open files and DataFrames to a `SourceTable`."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from ..errors import BadInput
from .cells import ABSENT, as_list, key, text
from .formats import from_content
from .frames import from_frame
from .grids import without_platform_rows
from .limits import MAX_BYTES, check_bytes, check_cells
from .table import SourceTable

OneSource: TypeAlias = "str | os.PathLike[str] | IO[Any] | pd.DataFrame"
Source: TypeAlias = "OneSource | Iterable[OneSource]"

_SHOWN_PATH = 200  # a whole file's text is sometimes passed in place of its path


class ReadingOptions(TypedDict, total=False):
    """The options of `read_table`, which every reader takes."""

    sheet: str | int | None
    encoding: str | None
    where: Mapping[str, Any] | None


def read_table(
    source: Source,
    sheet: str | int | None = None,
    *,
    encoding: str | None = None,
    where: Mapping[str, Any] | None = None,
    expect: Iterable[object] = (),
) -> SourceTable:
    """Read text, JSON, trial notation, a workbook, Parquet, SPSS or Stata into a table.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, or a pandas or polars DataFrame.
        Several are stacked in the order given, with a ``file`` column to tell them apart.
    sheet
        A sheet's name, or its position from 0. Needed when several sheets could be the one.
    encoding
        Of text that is not UTF-8 or UTF-16. Without it, Windows-1252 is guessed, with a warning.
    where
        Keep only the rows with these values, as in ``{"kind": "test"}``.
    expect
        Likely column names, alone or in lists. They tell the header from a title above it.
    """
    parts = _parts(source)
    if not parts:
        raise BadInput("There are no files to read. Check the folder and the pattern.")
    keys = {key(text(name)) for names in expect for name in as_list(names)} - {""}
    tables = [without_platform_rows(_read_one(part, sheet, encoding, keys)) for part in parts]
    for table in tables:
        if not len(table):
            raise BadInput(f"{table.name} has no rows of data. Check that it was saved in full.")
    table = tables[0] if len(tables) == 1 else _stack(tables)
    return table.where(where) if where else table


def _parts(source: Any) -> list[Any]:
    """The sources, one by one. Text, frames and open files are iterable, but each is only one."""
    if isinstance(source, str | bytes | pd.DataFrame) or _is_polars(source) or _is_open(source):
        return [source]
    return list(source) if isinstance(source, Iterable) else [source]


def _is_polars(source: object) -> bool:
    polars = sys.modules.get("polars")  # whoever has such a frame has imported polars
    return polars is not None and isinstance(source, polars.DataFrame)


def _is_open(source: object) -> bool:
    return hasattr(source, "read")


def _read_one(
    source: Any, sheet: str | int | None, encoding: str | None, expect: Collection[str]
) -> SourceTable:
    if _is_polars(source):
        source = pd.DataFrame(source.to_dict(as_series=False))  # to_pandas would need pyarrow
    if isinstance(source, pd.DataFrame):
        return from_frame(source)
    if isinstance(source, str) and source == "-":
        name, content = "standard input", read_standard_input()
    elif _is_open(source):
        name = str(getattr(source, "name", "the input"))
        content = _read_open(source, name)
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        content = _read_path(name)
    else:
        raise BadInput(f"Cannot read a {type(source).__name__}. Pass a path or a DataFrame.")
    return from_content(content, name, sheet, encoding, expect)


def read_standard_input() -> str | bytes:
    """All of standard input: as bytes, unless something that has only text stands in for it."""
    return _read_open(getattr(sys.stdin, "buffer", sys.stdin), "standard input")


def _read_path(name: str) -> str | bytes:
    path = Path(os.path.expanduser(name))
    try:
        check_bytes(name, path.stat().st_size)
        with path.open("rb") as file:
            return _read_open(file, name)
    except OSError as error:
        shown = name[:_SHOWN_PATH]
        raise BadInput(f"Cannot read {shown}: {error.strerror}. Check the path.") from None


def _read_open(file: IO[Any], name: str) -> str | bytes:
    try:
        content = file.read(MAX_BYTES + 1)  # a pipe has no size until it is read
    except UnicodeError:
        raise BadInput(f"{name} was opened in the wrong encoding. Open it as 'rb'.") from None
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {name}: {error}. Check that it is open.") from None
    check_bytes(name, len(content))
    return content


def _stack(tables: list[SourceTable]) -> SourceTable:
    """Join files, taking names that differ only in letter case or spacing for one column."""
    spellings: dict[str, str] = {}
    unusable: dict[str, str] = {}
    value_labels: dict[str, dict[str, str]] = {}
    parts = []
    for table in tables:
        part = {}
        for name, values in table.columns.items():
            first_spelling = spellings.setdefault(key(name), name)
            shared = name if first_spelling in table.columns else first_spelling
            part[shared] = values
            value_labels.setdefault(shared, {}).update(table.value_labels.get(name, {}))
            if name in table.unusable:
                unusable[shared] = table.unusable[name]
        if "file" not in map(key, part):
            part["file"] = np.array([table.name], object).repeat(len(table))
        parts.append(part)

    names = dict.fromkeys(name for part in parts for name in part)
    whole = f"{tables[0].name} (with {len(tables) - 1} more)"
    check_cells(whole, len(names) * sum(map(len, tables)))
    for table, part in zip(tables, parts):
        for name in names.keys() - part.keys():
            part[name] = np.full(len(table), ABSENT)
            unusable[name] = (
                f"{table.name} has no column {name!r}, and another file has. Give the files the "
                "same columns, or read them one by one."
            )
    return SourceTable(
        whole,
        {name: np.concatenate([part[name] for part in parts], dtype=object) for name in names},
        np.concatenate([table.origins for table in tables]),
        np.concatenate([table.rows for table in tables], dtype=object),
        unusable,
        value_labels,
        decimal_comma=all(table.decimal_comma for table in tables),
        counted=tables[0].counted,
    )
