"""Which objects each row placed: from names in a cell, from bits, or from a column for each."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from ..errors import BadInput
from ..evidence.names import distinct_names, natural_order
from ..evidence.notation import DASHES, parse_links, parse_objects
from . import cells, printed
from .codes import combine
from .table import SourceTable

_JOINS = re.compile(r"[\s+&/.,-]+(?:and\s+)?")
_LETTER = re.compile(r"[^\W\d]\d*")
_NOTHING = {"none", "nothing", "empty", *DASHES}
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d([ T].*)?|\d\d?[/.]\d\d?[/.]\d{{4}}|\d\d?:\d\d:\d\d"
    rf"|\d\d?[-.] ?{_MONTH}|{_MONTH}-\d\d"
)
_EVERYDAY_NAMES = ("Y", "N", "T", "F", "NA")  # though they also read as yes, no and missing


class PlacedObjects(NamedTuple):
    """The distinct sets of objects, each row's place among them, and all the objects."""

    sets: list[tuple[str, ...]]
    codes: np.ndarray
    names: Sequence[str]


class _Cell(NamedTuple):
    """The objects that a cell places, all that it mentions, and whether a program printed it."""

    placed: tuple[str, ...]
    mentioned: tuple[str, ...]
    is_printed: bool


def split_names(cell: str, separator: str | None = None) -> tuple[str, ...]:
    """Read the names in a cell, whether typed or printed by some program.

    >>> split_names("red block, 007"), split_names("[0, 1]"), split_names("AB", "")
    (('red block', '007'), ('0', '1'), ('A', 'B'))
    """
    return _read_cell(cell, separator).placed


def links_text(cell: str) -> str | None:
    """A cell's links in notation, whether typed or printed as a list. None if it names no link.

    >>> links_text("['x->y', 'y-|z']"), links_text("AB")
    ('x->y, y-|z', None)
    """
    # A bar separates names too, so links such as "x -| y" are split only by their quotes.
    if cell.lstrip("[({ ").startswith(("'", '"')):
        cell = ", ".join(split_names(cell))
    return None if parse_links(cell) is None else cell


def _read_cell(cell: str, separator: str | None) -> _Cell:
    # With a separator, 1:3 is what the user typed, and not one of R's ranges.
    is_typed = separator is not None and cell[:1].isdigit()
    found = None if is_typed else printed.collection(cell)
    if isinstance(found, dict):
        placed = tuple(name for name, value in found.items() if _is_placed(name, value))
        return _Cell(placed, tuple(found), True)
    if found is not None:
        return _Cell(tuple(found), tuple(found), True)
    if separator == "" and cell:
        names = parse_objects(cell)
    else:
        items = cell.split(separator) if separator else printed.ITEM.findall(cell)
        as_they_stand = separator == ","
        names = tuple(printed.name(item.strip(), as_they_stand) for item in items if item.strip())
    return _Cell(names, names, False)


def _is_placed(name: str, value: str) -> bool:
    if not cells.is_yes_no(value) or value.casefold() in cells.MISSING:
        raise BadInput(f"Say with true or false whether {name!r} was placed, or list the names.")
    return cells.yes_no(value) == 1


def case_twins(names: Iterable[str]) -> tuple[str, str] | None:
    """Find two names that differ only in case, spacing or a full stop: earlier, then later."""
    first: dict[str, str] = {}
    for name in names:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if first.setdefault(plain, name) != name:
            return first[plain], name
    return None


def check_case(
    table: SourceTable, column: str, sets: Sequence[Collection[str]], codes: np.ndarray
) -> None:
    """Refuse a column whose names differ only in letter case, which is nearly always a slip."""
    if twins := case_twins(name for names in sets for name in names):
        earlier, later = twins
        table.refuse(
            column,
            np.array([later in names for names in sets])[codes],
            f"{earlier!r} and {later!r} differ only in letter case or typing. Spell them alike if "
            "they are the same, or rename one.",
        )


def single_names(
    table: SourceTable, column: str, mend_blank: str, literal: bool = False
) -> np.ndarray:
    """Read a column that has one name in each row. ``literal`` takes even null for a name."""

    def read(cell: str) -> str:
        if not cell:
            raise BadInput(mend_blank)
        if not literal and printed.stands_for_nothing(cell):
            raise BadInput("A program wrote that for no value. Leave such rows out with where=.")
        plain = printed.without_numpy_types(cell)
        return cell if plain == cell else printed.name(plain)

    names, codes = table.parse(column, read)
    check_case(table, column, [(name,) for name in names], codes)
    return np.array(names, object)[codes]


def named_columns(table: SourceTable, names: Iterable[object]) -> dict[str, str]:
    """The column of each object or variable."""
    listed = distinct_names(map(cells.text, names))
    if not listed:
        raise BadInput("The list of columns is empty. Name at least one.")
    if twins := case_twins(listed):
        raise BadInput(
            f"{table.name}: {twins[0]!r} and {twins[1]!r} differ only in letter case. Rename one."
        )
    return {name: table.column(name) for name in listed}


def from_names(table: SourceTable, column: str, separator: str | None) -> PlacedObjects:
    """Read a column that names the objects of each trial, or has true or false for each."""
    flags, _ = table.parse(column, printed.booleans)
    if separator is None and any(flags):
        if any(row and len(row) > 1 for row in flags):
            return from_bits(table, column, ())
        mend = f"If it says whether one object was placed, pass objects={[column]!r}."
        table.refuse(column, table.map(column, lambda c: bool(printed.booleans(c)), bool), mend)

    def read(cell: str) -> _Cell:
        found = _read_cell(cell, separator)
        distinct_names(found.mentioned)
        return found

    found, codes = table.parse(column, read)
    check_case(table, column, [cell.mentioned for cell in found], codes)
    names = {name for cell in found for name in cell.mentioned}
    by_text = dict(zip(table.coded(column)[0], found))
    if any(cell.is_printed for cell in found):
        _check_gaps(table, column, by_text)
    if separator is None and (doubt := _doubtful_cell(by_text, names, column)):
        cell, mend = doubt
        mend += " If these are names as they stand, pass separator=','."
        table.refuse(column, table.text(column) == cell, mend)
    return PlacedObjects([cell.placed for cell in found], codes, natural_order(names))


def _check_gaps(table: SourceTable, column: str, by_text: dict[str, _Cell]) -> None:
    """A program that prints lists would have printed an empty one, so a gap means no value."""
    gaps = {"NA"}
    if all(cell.is_printed for text, cell in by_text.items() if text):
        gaps.add("")
    mend = "The other rows have lists. Write [] if nothing was placed, or leave the row out."
    table.refuse(column, table.glance(column, lambda text: text in gaps), mend)


def _doubtful_cell(
    by_text: dict[str, _Cell], names: Collection[str], column: str
) -> tuple[str, str] | None:
    """A cell that would pass for names but probably means something else, and the mend."""
    typed = [text for text, cell in by_text.items() if text and not cell.is_printed]
    has_lists = any(len(cell.placed) > 1 for cell in by_text.values())
    as_bits = "If each digit stands for an object, pass bits=True."
    if {cell.placed for cell in by_text.values()} == {("0", "1"), ("1", "0")}:
        return next(iter(by_text)), as_bits
    if typed and not has_lists:
        longest = max(typed, key=len)
        if len(longest) > 1 and all(re.fullmatch("[01]+", text) for text in typed):
            return longest, as_bits
        if all(cells.is_yes_no(text) and text.upper() not in _EVERYDAY_NAMES for text in typed):
            return typed[0], f"If it says whether one object was placed, pass objects={[column]!r}."
    for text in typed:
        if text.casefold() in _NOTHING:
            return text, "If nothing was placed, leave the cell blank."
        if _DATE.fullmatch(text):
            return text, "If a spreadsheet made this date, format the column as text and retype it."
        for name in by_text[text].placed:
            if joined := _joined(name, names, has_lists):
                parts, separator = joined
                option = "commas" if separator is None else f"separator={separator!r}"
                return text, f"If {name!r} means {' and '.join(parts)}, use {option}."
    return None


def _joined(
    name: str, names: Collection[str], has_lists: bool
) -> tuple[list[str], str | None] | None:
    """The objects that a name may be made of, and the separator that would split it so.

    Where other cells list several names, the writer knew how to, and it takes more to doubt one.
    """
    words = [word for word in _JOINS.split(name) if word]
    if len(words) > 1 and (join := _JOINS.search(name)):
        known = [word in names for word in words]
        if all(known) or (any(known) and not has_lists):
            return words, join[0].strip() or " "
        return None
    parts = list(name) if name.isdigit() and not has_lists else _LETTER.findall(name)
    if "".join(parts) != name or len(parts) < 2 or len(set(parts)) < len(parts):
        return None
    # AB is notation even when B is never alone. A word such as NA or LED is not in ABC order.
    in_order = name.isascii() and name.isupper() and parts == natural_order(parts)
    if all(part in names for part in parts) or (in_order and not has_lists):
        return parts, "" if name.isupper() else None
    return None


def from_bits(table: SourceTable, column: str, given: Sequence[object]) -> PlacedObjects:
    """Read a column of bit strings, whose first digit is the first object."""
    strings, codes = table.parse(column, _bits)
    width = len(given) or max(map(len, strings))
    table.refuse(
        column,
        np.array([len(bits) != width for bits in strings])[codes],
        f"Every row needs {width} digits, one for each object. If a spreadsheet dropped leading "
        "zeros, format the column as text and put them back.",
    )
    if given:
        names = distinct_names(given)
    elif width <= len(ascii_uppercase):
        names = tuple(ascii_uppercase[:width])
    else:
        names = tuple(f"X{number}" for number in range(1, width + 1))
    return PlacedObjects([tuple(compress(names, bits)) for bits in strings], codes, names)


def _bits(cell: str) -> list[bool]:
    if flags := printed.booleans(cell):
        return flags
    listed = printed.collection(cell)
    written = "".join(listed) if isinstance(listed, list) else cell
    digits = re.sub(r"""[,\s'"]""", "", written.lower()).replace("true", "1").replace("false", "0")
    if not re.fullmatch("[01]+", digits):
        raise BadInput("Write a 1 or a 0 for each object, as in 0110.")
    return [digit == "1" for digit in digits]


def from_columns(table: SourceTable, columns: dict[str, str]) -> PlacedObjects:
    """Read a yes-or-no column for each object."""
    flags = [table.yes_no(column) for column in columns.values()]
    # A sheet that never says no marks only what was placed. In any other, a blank is a gap.
    marks_only = not any((values == 0).any() for values in flags)
    for column, values in zip(columns.values(), flags):
        gaps = np.isnan(values)
        if marks_only:
            gaps &= ~table.blank([column])
        table.refuse(column, gaps, "Write 1 if the object was placed, and 0 if it was not.")
    placed = np.array(flags) == 1  # objects × rows
    first, codes = combine(placed)
    sets = [tuple(compress(columns, row)) for row in placed.T[first].tolist()]
    return PlacedObjects(sets, codes, list(columns))
