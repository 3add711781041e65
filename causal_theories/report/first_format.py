"""Recognise a report in the first format, whose page does not list its files.

Such a page shows every figure and table, so a file is the report's if it holds what the page shows.
"""

from __future__ import annotations

import base64
import csv
import html
import io
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from .tables import HEADINGS, HIDDEN_IF_EMPTY, MISSING, MOST_ROWS, file_name

_PAGE = re.compile(
    r"<!DOCTYPE html>.*<footer>Computed by causal-theories [\w.+]+</footer>\s*</body>\s*</html>\s*",
    re.S,
)
_SECTION = re.compile(r'<section>\s*<h2 id="(\w+)">.*?;base64,([\w+/=]+)">(.*?)</section>', re.S)
_TABLE = re.compile(r"<caption>([\w ]+)(?:: the first [^<]*)?</caption>(.*?)</table>", re.S)
_ROW = re.compile(r"<tr[^>]*>(.*?)</tr>", re.S)
_CELL = re.compile(r"<t[hd][^>]*>(.*?)</t[hd]>", re.S)
_ROUNDING = 0.006  # the page has three significant digits

# These are written even where the page does not show them: the last two when they have no rows.
_CHECKS = b"section,claim,paper,here,agrees\n"
_EMPTY = {
    "tables/fit_estimates.csv": b"model,group,parameter,estimate,at_bound\n",
    "tables/fit_failures.csv": b"model,group,failure\n",
}


def files_of_first_format(folder: Path, page: str) -> list[str] | None:
    """The files in the folder that belong to this page, or None if it is no such report."""
    if not (_PAGE.fullmatch(page) and _SECTION.search(page)):
        return None
    found = []
    for name, belongs in _expected(page):
        with suppress(OSError, ValueError, csv.Error):  # then it is not the report's
            if (folder / name).is_file() and belongs((folder / name).read_bytes()):
                found.append(name)
    return found


def _expected(page: str) -> Iterator[tuple[str, Callable[[bytes], bool]]]:
    """Each file that the page may have, with a test of its content."""
    for name, content in _EMPTY.items():
        yield name, content.__eq__
    yield "tables/checks.csv", lambda content: _CHECKS in content[: len(_CHECKS) + 3]  # after a BOM
    for section, png, rest in _SECTION.findall(page):
        yield f"figures/{section}.png", partial(_is_embedded, png)
        yield f"figures/{section}.pdf", _is_undated_figure
        for caption, table in _TABLE.findall(rest):
            cells = [list(map(html.unescape, _CELL.findall(row))) for row in _ROW.findall(table)]
            yield file_name(section, caption), partial(_is_shown, cells)


def _is_embedded(png: str, content: bytes) -> bool:
    return base64.b64decode(png) == content


def _is_undated_figure(content: bytes) -> bool:
    """matplotlib dates a PDF unless it is told not to, as a report tells it."""
    ours = content.startswith(b"%PDF") and b"Matplotlib pdf backend" in content
    return ours and b"/CreationDate" not in content


def _is_shown(cells: list[list[str]], content: bytes) -> bool:
    """Whether a CSV file holds the table with these headings and rows."""
    headings, *shown = cells
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    kept = [
        place
        for place, name in enumerate(header)
        if name not in HIDDEN_IF_EMPTY or name in headings
    ]
    if [HEADINGS.get(header[place], header[place]) for place in kept] != headings:
        return False
    return all(
        len(row) == len(header) and all(map(_reads_as, (row[place] for place in kept), texts))
        for row, texts in zip(rows[:MOST_ROWS], shown, strict=True)
    )


def _reads_as(cell: str, text: str) -> bool:
    with suppress(ValueError):
        return math.isclose(float(cell), float(text), rel_tol=_ROUNDING)
    # A cell that a spreadsheet would run has an apostrophe in front.
    return cell in (text, f"'{text}") or (not cell and text == MISSING)
