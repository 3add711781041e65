"""Tables from text whose cells are separated by commas, semicolons or tabs."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain, islice

from ..errors import BadInput
from .cells import key
from .grids import HEAD_ROWS, count_expected, find_header, from_rows
from .limits import MAX_BYTES
from .table import SourceTable
from .warning import warn

_QUOTED_WITH_SPACES = re.compile(r'"[^"\n]*"( "[^"\n]*")+\n')  # the header of R's write.table
_ROW_NUMBERING = re.compile(r"(trial|test|row|event)?(id|nr|no|num|number|index)?")
_PERSON_CODE = re.compile(r"[A-Za-z]+[-_]?\d+")


def from_delimited(content: str, name: str, expect: Collection[str]) -> SourceTable:
    """Find the separator and the header, and read the table."""
    lines = io.StringIO(content)

    def merit(separator: str) -> tuple[int, int, int]:
        head = list(islice(_reader(lines, separator), HEAD_ROWS)) or [[]]
        header = head[find_header(head, expect)]
        as_long_as_header = sum(len(row) == len(header) > 1 for row in head)
        return count_expected(header, expect), as_long_as_header, len(header)

    # The csv module has one limit on a cell's length for the whole program.
    usual_limit = csv.field_size_limit(MAX_BYTES)
    try:
        separator = " " if _QUOTED_WITH_SPACES.match(content) else max(",\t;", key=merit)
        is_plain = separator != "\t" and not content.startswith('"')
        has_row_names = _has_row_names(_rows(lines, separator, name), name, expect, is_plain)
        rows = _rows(lines, separator, name)
        if has_row_names:
            rows = chain([["", *next(rows)]], rows)
        table = from_rows(rows, name, expect)
    finally:
        csv.field_size_limit(usual_limit)
    return replace(table, decimal_comma=separator == ";")


def _reader(lines: io.StringIO, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines.seek(0)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(lines: io.StringIO, separator: str, name: str) -> Iterator[list[str]]:
    """Each row's cells. A stray quotation mark is forgiven unless it may have swallowed rows."""
    count = 0
    for row in _reader(lines, separator):
        count += 1
        yield row
    if count > lines.getvalue().removesuffix("\n").count("\n"):  # no cell spans lines
        return
    count = 0
    try:
        for _ in _reader(lines, separator, strict=True):
            count += 1
    except csv.Error as error:
        raise BadInput(
            f"{name}, row {count + 1} cannot be split into cells ({error}). Look there for a "
            "quotation mark that is not closed."
        ) from None


def _has_row_names(
    rows: Iterator[list[str]], name: str, expect: Collection[str], is_plain: bool
) -> bool:
    """Whether every row starts with a name that has no header, as R's write.table saves it.

    A row can also be one cell too long because it ends in a separator, or because a list in it has
    no quotes. The second happens only where the file ``is_plain``: it has no tabs and no quotes.
    """
    header = next(rows, [])
    if not count_expected(header, expect) and is_plain:
        return False
    first_cells, second_cells, last_cells = [], [], []
    for row in filter(None, rows):
        if len(row) != len(header) + 1 or not header:
            return False
        first_cells.append(row[0])
        second_cells.append(row[1])
        last_cells.append(row[-1].strip())
    if not first_cells or len(set(first_cells)) < len(first_cells):
        return False
    counts_up = first_cells == [str(number) for number in range(1, len(first_cells) + 1)]
    if any(last_cells):
        return not is_plain or (counts_up and len(first_cells) > 1)

    # Either each row ends in a separator, or it has a row name and the last column is empty.
    if not all(map(str.isdigit, first_cells)):
        return False
    if key(header[-1]) in expect or _ROW_NUMBERING.fullmatch(key(header[0])):
        return False
    mend = (
        "If the first cell of each row is a row name, give it a name in the header. If each row "
        "just ends in a separator, end the header in one too."
    )
    if not (counts_up and all(map(_PERSON_CODE.fullmatch, second_cells))):
        raise BadInput(f"{name} has one cell more in every row than in its header. {mend}")
    warn(f"{name} is read as having row names, so {header[0]!r} is {second_cells[0]!r}. {mend}")
    return True
