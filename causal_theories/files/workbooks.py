"""Tables from workbooks: ``.xlsx``, ``.xls`` and ``.ods``.

A workbook can show what its cells do not hold. Each format's reader therefore gives, beside the
values, the merged ranges and the formulas that have no usable value. The rest is shared.
`pandas.read_excel` drops both, and makes blanks of errors, so its engines are called directly.
"""

from __future__ import annotations

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple
from xml.etree import ElementTree

from ..errors import BadInput, listing, require_known
from .cells import UnreadableCell, text
from .grids import HEAD_ROWS, Row, count_expected, filled_width, from_rows
from .limits import check_cells
from .table import SourceTable

_UNSAVED_FORMULA = UnreadableCell(
    "=…",
    "That is a formula with no saved value. Open the workbook in a spreadsheet program and save "
    "it again, or type in the value.",
)
_DATE_MEND = (
    "The spreadsheet holds that as a date or time, as it does when 1-2 or 1/2 is typed. Format "
    "the column as text, and type the value again."
)
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODF_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODF_KIND = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


class MergedRange(NamedTuple):
    """Cells that show as one. Rows and columns count from 0."""

    rows: range
    columns: range


@dataclass
class Worksheet:
    """One sheet. ``values`` gives its rows, and ``lost`` the cells they miss, by row and column."""

    hidden: bool
    values: Callable[[], Iterable[Row]]
    merged: list[MergedRange] = field(default_factory=list)
    lost: dict[int, dict[int, object]] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        """The rows as a person sees them, with a merged cell's value in all of its range."""
        starting: dict[int, list[MergedRange]] = {}
        for merged in self.merged:
            starting.setdefault(merged.rows.start, []).append(merged)

        spreading: list[tuple[MergedRange, object]] = []
        for number, values in enumerate(self.values()):
            row = list(map(_cell, values))
            for column, cell in self.lost.get(number, {}).items():
                _fill(row, range(column, column + 1), cell)
            for merged in starting.get(number, []):
                if merged.columns.start < len(row):
                    spreading.append((merged, row[merged.columns.start]))
            spreading = [(merged, cell) for merged, cell in spreading if number in merged.rows]
            for merged, cell in spreading:
                _fill(row, merged.columns, cell)
            yield row


def _cell(value: object) -> object:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return UnreadableCell(str(value), _DATE_MEND)
    return text(value)


def _fill(row: list[object], columns: range, cell: object) -> None:
    row += [""] * (columns.stop - len(row))
    row[columns.start : columns.stop] = [cell] * len(columns)


def from_sheets(
    sheets: dict[str, Worksheet], name: str, sheet: str | int | None, expect: Collection[str]
) -> SourceTable:
    """Read the sheet that is asked for, or else the only one that could hold the data."""
    titles = list(sheets)
    if sheet is None:
        title = _only_sheet(sheets, name, expect)
    elif isinstance(sheet, int) and 0 <= sheet < len(titles):
        title = titles[sheet]
    else:
        title = str(sheet)
        require_known([title], titles, "sheet", f"Check the tabs of {name}.")
    return from_rows(sheets[title].rows(), f"{name}, sheet {title!r}", expect, filler="")


def _only_sheet(sheets: dict[str, Worksheet], name: str, expect: Collection[str]) -> str:
    heads = {title: list(islice(sheet.rows(), HEAD_ROWS)) for title, sheet in sheets.items()}
    filled = [title for title, head in heads.items() if any(map(filled_width, head))]
    fitting = [
        title for title in filled if any(count_expected(row, expect) for row in heads[title])
    ]
    likely = fitting or filled or list(sheets)[:1]
    visible = [title for title in likely if not sheets[title].hidden]
    if not visible:
        raise BadInput(
            f"In {name}, only a hidden sheet seems to hold the data. If that is the one to read, "
            f"pass sheet={likely[0]!r}."
        )
    if len(visible) > 1:
        raise BadInput(
            f"{name} has several sheets: {listing(visible)}. Choose one, as in "
            f"sheet={visible[0]!r}."
        )
    return visible[0]


def xlsx_sheets(data: bytes) -> dict[str, Worksheet]:
    """The sheets of an ``.xlsx`` workbook, which are streamed and not held in memory."""
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles and the like
        reader.read()
    # A program that cannot compute formulas may save 0 for each, and ask for this when it opens.
    settings = reader.archive.read(reader.parser.workbook_part_name)
    zeros_are_unsaved = bool(re.search(rb'fullCalcOnLoad="(1|true)"', settings))
    parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
    sheets = {}
    for page in reader.wb.worksheets:
        page.reset_dimensions()  # some programs record a wrong size, which would cut rows off
        sheet = Worksheet(page.sheet_state != "visible", partial(page.iter_rows, values_only=True))
        _scan_xlsx(reader.archive.read(parts[page.title]), sheet, zeros_are_unsaved)
        sheets[page.title] = sheet
    return sheets


def _scan_xlsx(xml: bytes, sheet: Worksheet, zeros_are_unsaved: bool) -> None:
    """Note the merged ranges and unsaved formulas, which openpyxl omits when it streams."""
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    if not re.search(rb"[<:](f|mergeCell)[ />]", xml):
        return
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            sheet.merged.append(MergedRange(range(top - 1, bottom), range(left - 1, right)))
        elif tag == "c" and element.find("{*}f") is not None:
            saved = element.findtext("{*}v")
            is_empty_text = saved == "" and element.get("t") == "str"
            if (not saved and not is_empty_text) or (saved == "0" and zeros_are_unsaved):
                row, column = coordinate_to_tuple(element.attrib["r"])
                sheet.lost.setdefault(row - 1, {})[column - 1] = _UNSAVED_FORMULA
        elif tag == "row":
            element.clear()


def xls_sheets(data: bytes) -> dict[str, Worksheet]:
    """The sheets of an ``.xls`` workbook."""
    return _calamine_sheets(data, has_merges=True)


def ods_sheets(data: bytes, name: str) -> dict[str, Worksheet]:
    """The sheets of an OpenDocument spreadsheet."""
    content = ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(data)).read("content.xml"))
    # The scan comes first, because it checks the size.
    scans = [_scan_ods(page, name) for page in content.iter(f"{_ODF_TABLE}table")]
    sheets = _calamine_sheets(data, has_merges=False)
    for sheet, scan in zip(sheets.values(), scans):
        sheet.merged, sheet.lost = scan
    return sheets


def _scan_ods(
    page: ElementTree.Element, name: str
) -> tuple[list[MergedRange], dict[int, dict[int, object]]]:
    """A sheet's merged ranges and lost cells. Refuse one whose repeats expand past the limit."""

    def number(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODF_TABLE}number-{what}", 1))

    merged = []
    lost: dict[int, dict[int, object]] = {}
    top = widest = 0
    for row in page.iter(f"{_ODF_TABLE}table-row"):
        bottom, left = top + number(row, "rows-repeated"), 0
        for cell in row:
            right = left + number(cell, "columns-repeated")
            height, width = number(cell, "rows-spanned"), number(cell, "columns-spanned")
            if height * width > 1:
                merged.append(MergedRange(range(top, top + height), range(left, left + width)))
            has_value = f"{_ODF_OFFICE}value-type" in cell.attrib
            if has_value:
                widest = max(widest, right)
                check_cells(name, bottom * widest)
            if cell.get(_ODF_KIND) == "error":
                lost.setdefault(top, {})[left] = "".join(cell.itertext()).strip()
            elif f"{_ODF_TABLE}formula" in cell.attrib and not has_value and not len(cell):
                lost.setdefault(top, {})[left] = _UNSAVED_FORMULA
            left = right
        top = bottom
    return merged, lost


def _calamine_sheets(data: bytes, has_merges: bool) -> dict[str, Worksheet]:
    """Read with calamine, which knows the merged ranges of ``.xls`` but not of ``.ods``."""
    from python_calamine import CellError, SheetVisibleEnum, load_workbook

    book = load_workbook(io.BytesIO(data))
    sheets = {}
    for about in book.sheets_metadata:
        page = book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
        rows = [
            [cell.value if isinstance(cell, CellError) else cell for cell in row]
            for row in page.to_python(skip_empty_area=False, preserve_errors=True)
        ]
        sheet = Worksheet(about.visible != SheetVisibleEnum.Visible, rows.copy)
        if has_merges:
            for (top, left), (bottom, right) in page.merged_cell_ranges:
                sheet.merged.append(MergedRange(range(top, bottom + 1), range(left, right + 1)))
        sheets[about.name] = sheet
    return sheets
