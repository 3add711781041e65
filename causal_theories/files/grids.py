"""Tables from rows of cells, as CSV, TSV and Excel hold them, with the header still to find."""

from __future__ import annotations

import csv
import io
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from statistics import median_high
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from ..errors import BadInput, TooLarge, listing, require_known
from .cells import ABSENT, FORMULA_SIGNS, key, text
from .table import Table

MAX_BYTES = 10**9
MAX_CELLS = 10**8

_HEAD = 50  # the header is looked for in this many rows
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average", "summe", "mittelwert"}
_GUARDED = tuple(f"'{sign}" for sign in FORMULA_SIGNS)


def check_size(name: str, size: int, limit: int, unit: str) -> None:
    """Refuse a file past a limit."""
    if size > limit:
        raise TooLarge(
            f"{name} holds at least {size:,} {unit}, and the limit is {limit:,}. Split it, or "
            "drop the columns that you do not need."
        )


def check_header(name: str, header: Sequence[str]) -> None:
    """Refuse a header in which a name could mean either of two columns."""
    twice = pd.Index(header).duplicated()
    if twice.any():
        raise BadInput(f"{name} has two columns named {header[twice.argmax()]!r}. Rename one.")


def delimited(content: str, name: str, expect: Collection[str]) -> Table:
    """Read text whose cells are separated by commas, semicolons or tabs."""

    def split(separator: str, strict: bool = False) -> Iterator[list[str]]:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        row = 0
        try:
            for row, cells in enumerate(reader, 1):  # noqa: B007
                yield cells
        except csv.Error as error:
            raise BadInput(
                f"{name}, row {row + 1} cannot be split into cells ({error}). Look there for a "
                "quotation mark that is not closed."
            ) from None
        # Only a cell that spans lines can have swallowed rows, so only then must quotes be exact.
        if reader.line_num > row and not strict:
            sum(1 for _ in split(separator, strict=True))

    def fit(separator: str) -> tuple[int, int, int]:
        start = content[: csv.field_size_limit()].split("\n", _HEAD)[:_HEAD]
        head = list(csv.reader(start, delimiter=separator, skipinitialspace=True))
        header = head[_find_header(head, expect)]
        alike = sum(len(row) == len(header) > 1 for row in head)
        return _hits(header, expect), alike, len(header)

    lines = io.StringIO(content)
    separator = max(",\t;", key=fit)
    return replace(_table(split(separator), name, expect), decimal_comma=separator == ";")


def workbook(data: bytes, name: str, sheet: str | int | None, expect: Collection[str]) -> Table:
    """Read one sheet of an Excel workbook."""
    # pandas would turn a cell such as #DIV/0! into a blank, which then reads as unobserved.
    from openpyxl import load_workbook

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_size(name, unpacked, MAX_BYTES, "bytes")
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for page in book.worksheets:
            page.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        title = _choose_sheet({page.title: page for page in book.worksheets}, name, sheet, expect)
        return _table(_rows(book[title]), f"{name}, sheet {title!r}", expect, filler="")
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, ParseError):
        raise BadInput(
            f"{name} is damaged, or is not an Excel workbook. Save it again as .xlsx or CSV."
        ) from None


def _rows(page: Any) -> Iterator[list[str]]:
    return (list(map(text, row)) for row in page.values)


def _choose_sheet(
    pages: dict[str, Any], name: str, sheet: str | int | None, expect: Collection[str]
) -> str:
    titles = list(pages)
    if sheet is None:
        heads = {title: list(islice(_rows(page), _HEAD)) for title, page in pages.items()}
        used = [title for title in titles if any(map(any, heads[title]))]
        used = [title for title in used if any(_hits(row, expect) for row in heads[title])] or used
        if len(used) > 1:
            raise BadInput(
                f"{name} has several sheets: {listing(used)}. Choose one, as in sheet={used[0]!r}."
            )
        return (used or titles)[0]
    if isinstance(sheet, int) and 0 <= sheet < len(titles):
        return titles[sheet]
    require_known([str(sheet)], titles, "sheet", f"Check the tabs of {name}.")
    return str(sheet)


def _hits(row: Sequence[str], expect: Collection[str]) -> int:
    return len({key(text(cell)) for cell in row}.intersection(expect))


def _width(row: Sequence[str]) -> int:
    return max((i for i, cell in enumerate(row, 1) if text(cell)), default=0)


def _find_header(head: Sequence[Sequence[str]], expect: Collection[str]) -> int:
    """The first row with the most expected names; with none, the first as wide as the data."""
    widths = list(map(_width, head))
    used = [width for width in widths if width] or [0]
    enough = max(median_high(used[len(used) // 2 :]), min(2, max(used)))
    return max(range(len(head)), key=lambda i: (_hits(head[i], expect), widths[i] >= enough))


def _table(
    rows: Iterable[list[str]], name: str, expect: Collection[str], filler: object = ABSENT
) -> Table:
    rows = iter(rows)
    head = list(islice(rows, _HEAD))
    if not any(map(_width, head)):
        raise BadInput(f"{name} has no header in its first {_HEAD} rows. Check that it has data.")
    top = _find_header(head, expect)
    width = _width(head[top])
    header = [_unguard(text(cell)) or f"column {i}" for i, cell in enumerate(head[top][:width], 1)]
    check_header(name, header)

    flat: list[Any] = []
    for row in chain(head[top + 1 :], rows):
        if len(row) != width or len(flat) > MAX_CELLS:
            check_size(name, len(flat), MAX_CELLS, "cells")
            if any(map(text, row[width:])):
                raise BadInput(
                    f"{name}, row {top + 2 + len(flat) // width} has {_width(row)} cells, and the "
                    f"header in row {top + 1} has {width}: {listing(header)}. Name every column, "
                    'and put quotes around a cell with a comma in it, as in "A, B".'
                )
            flat += row[:width] + [filler] * (width - len(row))
        else:
            flat += row

    size = len(flat) // width
    columns, filled = {}, np.zeros(size, bool)
    for i, column in enumerate(header):
        codes, distinct = pd.factorize(np.array(flat[i::width], object))
        clean = [cell if cell is ABSENT else _unguard(text(cell)) for cell in distinct]
        columns[column] = np.array(clean, object)[codes]
        filled |= np.array([cell not in ("", ABSENT) for cell in clean], bool)[codes]
    origins = np.array([f"{name}, row"], object).repeat(size)
    table = Table(name, columns, origins, np.arange(size) + top + 2).take(filled)
    _refuse_summary(table, header[0])
    return table


def _unguard(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from running a name as a formula."""
    return cell[1:] if cell.startswith(_GUARDED) else cell


def _refuse_summary(table: Table, first: str) -> None:
    """Totals below the data can look just like one more trial or participant."""
    labels = table.columns[first]
    for label in labels[-3:]:
        if key(text(label)).rstrip(":") in _SUMMARIES and (labels == label).sum() == 1:
            table.refuse(first, labels == label, "This looks like a summary row. Remove it.")
