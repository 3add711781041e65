"""Tables from rows of cells, as text files and workbooks hold them, with the header to find."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice
from statistics import median_high
from typing import TypeAlias

import numpy as np

from ..errors import BadInput, listing
from .cells import ABSENT, FORMULA_SIGNS, key, text
from .codes import factorize
from .limits import MAX_CELLS, check_cells
from .table import SourceTable

Row: TypeAlias = Sequence[object]

HEAD_ROWS = 50
"""The header is looked for in this many rows."""

_FOOT_ROWS = 5  # enough for a mean, a deviation, a median and the like
_SUMMARY = re.compile(r"((grand)?totals?|sum|means?|averages?|avg|median|summe|mittelwert):?")
_GUARDED = tuple(f"'{sign}" for sign in FORMULA_SIGNS)

_QUALTRICS_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_QUALTRICS_COLUMNS = {"startdate", "enddate", "recordeddate", "responseid", "progress", "finished"}
_GORILLA_END = "END OF FILE"


def count_expected(row: Row, expect: Collection[str]) -> int:
    """How many of the expected names, given as `cells.key` spells them, are in a row."""
    return len({key(text(cell)) for cell in row}.intersection(expect))


def filled_width(row: Row) -> int:
    """The length of a row without the blanks at its end."""
    return max((number for number, cell in enumerate(row, 1) if text(cell)), default=0)


def find_header(head: Sequence[Row], expect: Collection[str]) -> int:
    """The first row with the most expected names; with none, the first as wide as the data."""
    for position, row in enumerate(head):
        if position >= 2 and _has_import_ids(row):  # the third of Qualtrics' header rows
            return position - 2
    # Counting distinct cells keeps a title that is merged across the sheet narrow.
    is_title = [len(set(row)) == 1 and len(row) > 1 for row in head]
    widths = list(map(filled_width, head))
    used = [width for width in widths if width] or [0]
    # Titles come first, so the later half of the rows shows how wide the data are.
    data_width = max(median_high(used[len(used) // 2 :]), min(2, max(used)))

    def merit(position: int) -> tuple[int, bool]:
        is_wide = widths[position] >= data_width and not is_title[position]
        return count_expected(head[position], expect), is_wide

    return max(range(len(head)), key=merit)


def from_rows(
    rows: Iterable[Row], name: str, expect: Collection[str], filler: object = ABSENT
) -> SourceTable:
    """Find the header, and read the rows below it. Short rows are filled up with ``filler``."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    if not any(map(filled_width, head)):
        raise BadInput(
            f"{name} has no header in its first {HEAD_ROWS} rows. Check that it has data."
        )
    top = find_header(head, expect)
    width = filled_width(head[top])
    header = [
        _unguard(text(cell)) or f"column {number}"
        for number, cell in enumerate(head[top][:width], 1)
    ]
    first_number = top + 2  # rows count from 1, and the data start below the header

    flat: list[object] = []  # all the cells, row after row
    for number, row in enumerate(chain(head[top + 1 :], rows), first_number):
        if len(row) != width:
            if any(map(text, row[width:])):
                raise BadInput(
                    f"{name}, row {number} has {filled_width(row)} cells, and the header in row "
                    f"{top + 1} has {width}: {listing(header)}. Name every column, and put quotes "
                    'around a cell with a comma in it, as in "A, B".'
                )
            row = [*row[:width], *[filler] * (width - len(row))]
        flat += row
        if len(flat) > MAX_CELLS:
            check_cells(name, len(flat))

    size = len(flat) // width
    columns, filled = [], np.zeros(size, bool)
    for position, column in enumerate(header):
        distinct, codes = factorize(np.array(flat[position::width], object))
        clean = [_unguard(text(cell)) if isinstance(cell, str) else cell for cell in distinct]
        columns.append((column, np.array(clean, object)[codes]))
        filled |= np.array([cell not in ("", ABSENT) for cell in clean], bool)[codes]
    table = SourceTable.of(name, columns, f"{name}, row", np.arange(size) + first_number)
    table = table.take(filled)
    refuse_summary(table, header[0])
    return table


def without_platform_rows(table: SourceTable) -> SourceTable:
    """Leave out the rows that are not data: Qualtrics' further headers, and Gorilla's last line.

    Under its header Qualtrics has a row of question texts, and in text files a row of import IDs.
    """
    keep = np.ones(len(table), bool)
    for position in range(min(2, len(table))):
        row = {column: text(values[position]) for column, values in table.columns.items()}
        repeated = {key(column) for column, cell in row.items() if key(column) == key(cell)}
        if repeated & _QUALTRICS_COLUMNS or _has_import_ids(list(row.values())):
            keep[: position + 1] = False
    if len(table) and any(text(values[-1]) == _GORILLA_END for values in table.columns.values()):
        keep[-1] = False
    return table if keep.all() else table.take(keep)


def refuse_summary(table: SourceTable, column: str) -> None:
    """Refuse a last row that is labelled as a total, which could pass for a trial or a person."""
    labels = table.columns[column]
    for label in map(text, labels[-_FOOT_ROWS:]):
        if _SUMMARY.fullmatch(key(label)) and (labels == label).sum() == 1:
            table.refuse(column, labels == label, "This looks like a summary row. Remove it.")


def _has_import_ids(row: Row) -> bool:
    return any(_QUALTRICS_IMPORT_ID.match(text(cell)) for cell in row)


def _unguard(cell: str) -> str:
    """Take off the apostrophe that keeps a spreadsheet from running a name as a formula."""
    return cell[1:] if cell.startswith(_GUARDED) else cell
