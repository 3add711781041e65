"""The one way in: from paths, open files and DataFrames to a `Table`."""

from __future__ import annotations

import codecs
import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from ..errors import BadInput
from . import grids, records
from .cells import ABSENT, key, text
from .table import Table

OneSource: TypeAlias = "str | os.PathLike[str] | IO[Any] | pd.DataFrame"
Source: TypeAlias = "OneSource | Iterable[OneSource]"

_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[\]{])')
_NOTATION = re.compile(r"(\s|#.*\n)*+(\{[^{}]*\}|\w+)[-+?‐-―−﹣－](?![^\s,;*A-Z{])")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


class Reading(TypedDict, total=False):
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
) -> Table:
    """Read CSV, TSV, Excel, JSON, JSON Lines or trial notation into a table.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file or a DataFrame. Several are stacked in
        the order given, with a ``file`` column to tell them apart.
    sheet
        A sheet's name, or its position from 0. Needed when several sheets could be the one.
    encoding
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    where
        Keep only the rows with these values, as in ``{"kind": "test"}``.
    expect
        Likely column names, alone or in lists. They tell the header from a title above it.
    """
    single = isinstance(source, str | bytes | pd.DataFrame) or hasattr(source, "read")
    parts = list(source) if isinstance(source, Iterable) and not single else [source]
    if not parts:
        raise BadInput("There are no files to read. Check the folder and the pattern.")
    keys = {key(text(name)) for names in expect for name in as_list(names)} - {""}
    tables = [_read_one(part, sheet, encoding, keys) for part in parts]
    for table in tables:
        if not len(table):
            raise BadInput(f"{table.name} has no rows of data. Check that it was saved in full.")
    table = tables[0] if len(tables) == 1 else _stack(tables)
    return table.where(where) if where else table


def as_list(names: Any) -> list[Any]:
    """The names in an option that takes none, one or several."""
    if names is None or isinstance(names, bool):
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _read_one(
    source: Any, sheet: str | int | None, encoding: str | None, expect: Collection[str]
) -> Table:
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    name, data = _load(source)
    if not data or data.isspace() or data in (codecs.BOM_UTF8, codecs.BOM_UTF16):
        raise BadInput(f"{name} is empty. Check that it was saved in full.")
    if isinstance(data, bytes) and data.startswith(b"PK\x03\x04"):
        return grids.workbook(data, name, sheet, expect)
    if isinstance(data, bytes) and data.startswith(_OLD_EXCEL):
        raise BadInput(f"{name} is an .xls workbook, or has a password. Save it as plain .xlsx.")
    if sheet is not None:
        raise BadInput(f"{name} is not an Excel workbook, so it has no sheets. Leave out sheet=.")

    content = data if isinstance(data, str) else _decode(data, name, encoding)
    content = content.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in content:
        raise BadInput(
            f"{name} has NUL bytes, so it is not plain text. Save it as CSV in UTF-8, or name "
            "its encoding, as in encoding='utf-16-le'."
        )
    suffix = Path(name).suffix.lower()
    if _JSON.match(content) or (suffix in (".json", ".jsonl", ".ndjson") and content.strip()):
        return records.from_json(content, name)
    if suffix not in (".csv", ".tsv") and _NOTATION.match(content):
        return records.from_notation(content, name)
    return grids.delimited(content, name, expect)


def _load(source: Any) -> tuple[str, str | bytes]:
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    is_open = hasattr(source, "read")
    if not is_open and not isinstance(source, str | os.PathLike):
        raise BadInput(f"Cannot read a {type(source).__name__}. Pass a path or a DataFrame.")
    name = str(getattr(source, "name", "the input") if is_open else source)
    name = "standard input" if name == "<stdin>" else name
    try:
        if is_open:
            data = source.read(grids.MAX_BYTES + 1)
        else:
            path = Path(source).expanduser()
            grids.check_size(name, path.stat().st_size, grids.MAX_BYTES, "bytes")
            with path.open("rb") as file:
                data = file.read(grids.MAX_BYTES + 1)  # a pipe has no size until it is read
    except OSError as error:
        raise BadInput(f"Cannot read {name[:200]}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise BadInput(f"{name} was opened in the wrong encoding. Open it as 'rb'.") from None
    grids.check_size(name, len(data), grids.MAX_BYTES, "bytes")
    return name, data


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    if encoding is None:
        # Statistical detectors garble short files. This goes by the byte-order mark and the list.
        from bs4.dammit import UnicodeDammit

        decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
        if decoded.original_encoding and not decoded.contains_replacement_characters:
            return decoded.unicode_markup or ""
        raise BadInput(f"Cannot read {name} as text. Save it as UTF-8, or pass encoding=.")
    try:
        return data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise BadInput(f"Cannot read {name} as {encoding} ({error}). Check encoding=.") from None


def _from_frame(frame: pd.DataFrame) -> Table:
    labels = frame.index.to_numpy()
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    if levels:
        frame = frame.reset_index(levels)
    header = list(map(text, frame.columns))
    grids.check_header("The DataFrame", header)
    columns = {name: column.to_numpy() for name, (_, column) in zip(header, frame.items())}
    origins = np.array(["DataFrame, row"], object).repeat(len(frame))
    return Table("The DataFrame", columns, origins, labels)


def _stack(tables: list[Table]) -> Table:
    """Join files, taking names that differ only in letter case or spacing for one column."""
    spellings: dict[str, str] = {}
    parts = []
    for table in tables:
        renamed = {}
        for name, values in table.columns.items():
            usual = spellings.setdefault(key(name), name)
            renamed[name if usual in table.columns else usual] = values
        if "file" not in map(key, renamed):
            renamed["file"] = np.array([table.name], object).repeat(len(table))
        parts.append(renamed)
    names = dict.fromkeys(name for part in parts for name in part)
    whole = f"{tables[0].name} (with {len(tables) - 1} more)"
    grids.check_size(whole, len(names) * sum(map(len, tables)), grids.MAX_CELLS, "cells")
    columns = {
        name: np.concatenate(
            [p[name] if name in p else np.full(len(t), ABSENT) for t, p in zip(tables, parts)],
            dtype=object,
        )
        for name in names
    }
    return Table(
        whole,
        columns,
        np.concatenate([table.origins for table in tables]),
        np.concatenate([table.rows for table in tables], dtype=object),
        {name: t.name for t, part in zip(tables, parts) for name in names if name not in part},
        all(table.decimal_comma for table in tables),
        tables[0].counted,
    )
