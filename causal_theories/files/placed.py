"""Which objects each row placed: from names in a cell, from bits, or from a column for each."""

from __future__ import annotations

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from ..errors import BadInput
from ..evidence.names import distinct_names, natural_order
from ..evidence.notation import DASHES, parse_objects
from .cells import is_yes_no, text
from .table import FileWarning, Table, combine

_LIST = re.compile(r"\[(.*)\]|\{(.*)\}|c?\(([^()]*)\)|(?:set|character)\(0?\)", re.DOTALL)
_ITEM = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^,;|]+)\s*[,;|]?""")
_JOINS = re.compile(r"[\s+&/.,-]+(?:and\s+)?")
_LETTER = re.compile(r"[^\W\d]\d*")
_NOTHING = {"none", "nothing", "empty", *DASHES}


class Placed(NamedTuple):
    """The distinct sets of objects, each row's place among them, and all the objects."""

    sets: list[tuple[str, ...]]
    codes: np.ndarray
    names: Sequence[str]


def split_names(cell: str, separator: str | None = None) -> tuple[str, ...]:
    """Read the names in a cell, whether typed or printed as a list by some program.

    >>> split_names("red block, 007"), split_names("[0, 1]"), split_names("AB", "")
    (('red block', '007'), ('0', '1'), ('A', 'B'))
    """
    if printed := _LIST.fullmatch(cell):
        inside = "".join(printed.groups("")).strip()
        # NumPy and MATLAB print numbers with only spaces between them.
        items = inside.split() if re.fullmatch(r"[\d\s]*", inside) else _ITEM.findall(inside)
    elif separator == "" and cell:
        return parse_objects(cell)
    else:
        items = cell.split(separator) if separator else _ITEM.findall(cell)
    return tuple(unquote(item.strip()) for item in items if item.strip())


def unquote(item: str) -> str:
    """Read one name, which may be in quotes."""
    if len(item) > 1 and item[0] == item[-1] and item[0] in "\"'":
        try:
            name = text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
        except (ValueError, SyntaxError):
            name = ""
    else:
        name = "" if re.search(r'[][{}\n\t]|^["“]', item) else item
    if not name:
        raise BadInput(
            f"Cannot take {item[:60]!r} for a name. Write the names on one line, as in A, B or "
            '["A", "B"], and close every bracket and quote.'
        )
    return name


def case_twins(names: Iterable[str]) -> tuple[str, str] | None:
    """Find two names that differ only in case, spacing or a full stop: earlier, then later."""
    first: dict[str, str] = {}
    for name in names:
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if first.setdefault(plain, name) != name:
            return first[plain], name
    return None


def check_case(table: Table, column: str, sets: Sequence[Iterable[str]], codes: np.ndarray) -> None:
    """Refuse a column whose names differ only in letter case, which is nearly always a slip."""
    if twins := case_twins(name for names in sets for name in names):
        table.refuse(
            column,
            np.array([twins[1] in names for names in sets])[codes],
            f"{twins[0]!r} and {twins[1]!r} differ only in letter case or typing. Spell them "
            "alike if they are the same, or rename one.",
        )


def check_participants(table: Table, column: str) -> None:
    """Warn of P1 beside p1. This is no error, because generated codes can differ by case alone."""
    if twins := case_twins(table.coded(column)[0]):
        warnings.warn(
            f"{table.describe(column, int((table.text(column) == twins[1]).argmax()))} It is read "
            f"as someone other than {twins[0]!r}. If they are one person, spell them alike.",
            FileWarning,
            stacklevel=4,
        )


def named_columns(table: Table, names: Iterable[object]) -> dict[str, str]:
    """The column of each object or variable."""
    listed = distinct_names(map(text, names))
    if not listed:
        raise BadInput("The list of columns is empty. Name at least one.")
    if twins := case_twins(listed):
        raise BadInput(
            f"{table.name}: {twins[0]!r} and {twins[1]!r} differ only in letter case. Rename one."
        )
    return {name: table.column(name) for name in listed}


def from_names(table: Table, column: str, separator: str | None) -> Placed:
    """Read a column that names the objects of each trial."""
    sets, codes = table.parse(column, lambda cell: distinct_names(split_names(cell, separator)))
    check_case(table, column, sets, codes)
    names = {name for placed in sets for name in placed}
    texts = table.coded(column)[0]
    typed = [cell for cell in texts if cell and not _LIST.fullmatch(cell)]
    if not typed and any(texts):
        mend = "The other rows have lists. Write [] if nothing was placed, or leave the row out."
        table.refuse(column, table.blank([column]), mend)
    if typed and separator is None:
        _check_typed(table, column, typed, names, lists=any(len(placed) > 1 for placed in sets))
    return Placed(sets, codes, natural_order(names))


def _check_typed(
    table: Table, column: str, typed: list[str], names: Collection[str], lists: bool
) -> None:
    """Refuse cells that would pass for one name, but probably mean something else."""

    def refuse(cell: str, mend: str) -> None:
        mend += " If these are names as they stand, pass separator=','."
        table.refuse(column, table.text(column) == cell, mend)

    if not lists and all(re.fullmatch("[01]+", cell) for cell in typed):
        longest = max(typed, key=len)
        if len(longest) > 1:
            refuse(longest, "If each digit stands for an object, pass bits=True.")
    # Y, N, T and F are yes and no, but also everyday names for objects.
    if not lists and all(
        is_yes_no(c) and c.upper() not in ("Y", "N", "T", "F", "NA") for c in typed
    ):
        refuse(typed[0], f"If it says whether one object was placed, pass objects=[{column!r}].")
    for cell in typed:
        for name in split_names(cell):
            if joined := _joined(name, names, lists):
                parts, separator = joined
                option = f"separator={separator!r}" if separator is not None else "commas"
                refuse(cell, f"If {name!r} means {' and '.join(parts)}, use {option}.")
        if cell.casefold() in _NOTHING:
            warnings.warn(
                f"{table.describe(column, int((table.text(column) == cell).argmax()))} It is read "
                "as an object's name. If nothing was placed, leave the cell blank.",
                FileWarning,
                stacklevel=5,
            )


def _joined(name: str, names: Collection[str], lists: bool) -> tuple[list[str], str | None] | None:
    """The objects that a name may be made of, and the separator that would split it so.

    Where other cells list several names, the writer knew how to, and it takes more to doubt one.
    """
    words = [word for word in _JOINS.split(name) if word]
    if len(words) > 1 and (join := _JOINS.search(name)):
        doubt = all if lists else any
        return (words, join[0].strip() or " ") if doubt(w in names for w in words) else None
    parts = list(name) if name.isdigit() and not lists else _LETTER.findall(name)
    if "".join(parts) != name or not 1 < len(parts) == len(set(parts)):
        return None
    # AB is notation even when B is never alone. A word such as NA or LED is not in ABC order.
    in_order = name.isascii() and name.isupper() and parts == natural_order(parts)
    if all(part in names for part in parts) or (in_order and not lists):
        return parts, "" if name.isupper() else None
    return None


def from_bits(table: Table, column: str, given: Sequence[object]) -> Placed:
    """Read a column of bit strings, whose first digit is the first object."""
    strings, codes = table.parse(column, _bits)
    width = len(given) or max(map(len, strings))
    table.refuse(
        column,
        np.array([len(bits) != width for bits in strings])[codes],
        f"Every row needs {width} digits, one for each object. If a spreadsheet dropped leading "
        "zeros, format the column as text and put them back.",
    )
    letters = ascii_uppercase[:width] if width <= 26 else [f"X{i + 1}" for i in range(width)]
    names = distinct_names(given or letters)
    return Placed([tuple(compress(names, bits)) for bits in strings], codes, names)


def _bits(cell: str) -> list[bool]:
    digits = re.sub(r"""[][(),\s'"]""", "", cell.lower()).replace("true", "1").replace("false", "0")
    if not re.fullmatch("[01]+", digits):
        raise BadInput("Write a 1 or a 0 for each object, as in 0110.")
    return [digit == "1" for digit in digits]


def from_columns(table: Table, columns: dict[str, str]) -> Placed:
    """Read a yes-or-no column for each object."""
    flags = [table.yes_no(column) for column in columns.values()]
    # A sheet that never says no marks only what was placed. In any other, a blank is a gap.
    marks_only = not any((values == 0).any() for values in flags)
    for column, values in zip(columns.values(), flags):
        gaps = np.isnan(values) & ~table.blank([column]) if marks_only else np.isnan(values)
        table.refuse(column, gaps, "Write 1 if the object was placed, and 0 if it was not.")
    placed = np.array(flags) == 1
    first, codes = combine(placed, len(table))
    sets = [tuple(compress(columns, row)) for row in placed.T[first].tolist()]
    return Placed(sets, codes, list(columns))
