"""What one cell means: its text, a yes or a no, or a number."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..evidence.notation import DASHES, check_repeats
from ..networks import states

ABSENT = object()
"""Stands for a cell that its row does not have at all, which is not the same as a blank one."""

NO_VALUE = frozenset(
    {"NA", "<NA>", "NaN", "nan", "None", "null", "NULL", "undefined", "NA_character_"}
)
"""What R, Python and JavaScript print where there is no value."""

MISSING = frozenset({"", "na", "n/a", "nan", "<na>", "null", "undefined", "?"})
"""The spellings of a missing number or outcome, in lower case. "none" might mean 0 or no."""

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs text that starts with one of these."""

QUOTED_LENGTH = 60
"""How much of a cell a message shows."""

YES_NO = states.YES_NO | dict.fromkeys(DASHES, False)

THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
"""A number such as 1,250, whose mark could be for thousands or for decimals."""

SPREADSHEET_ERROR = re.compile(r"#[A-ZÀ-Ü/0_¡¿]+[!?]|#N/?[AVD]|#{3,}|Err:\d{3}")
"""Such as #DIV/0! and #N/A, in a workbook or in the CSV that was saved from it."""

_NUMBER = re.compile(r"[-+−–]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_ZERO_OR_ONE = re.compile(r"\+?[01]([.,]0*)?([eE][-+]?0+)?")
_INVISIBLE = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_JOINING_MARKS = re.compile(r"[\s_.]|(?<=\w)-(?=\w)")


@dataclass(frozen=True)
class UnreadableCell:
    """A workbook's cell that has lost what was typed. It is refused only if its column is read."""

    shown: str
    mend: str

    def __str__(self) -> str:
        return self.shown


def text(value: Any) -> str:
    """A value as text, with one spelling for whatever looks the same on a screen."""
    if isinstance(value, str):
        if value.isascii():
            return value.strip()
        return unicodedata.normalize("NFC", value).translate(_INVISIBLE).strip()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | dict | np.ndarray):
        return text(_as_json(value))
    if value is ABSENT or pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        # One blank is enough to make pandas hold a column of whole numbers as floats.
        return str(value).removesuffix(".0")
    return str(value)


def _encodable(value: object) -> object:
    """What JSON can hold in place of a value that it does not know."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


_as_json = json.JSONEncoder(ensure_ascii=False, default=_encodable).encode


def key(name: str) -> str:
    """A column's name without its letter case, spaces and joining marks."""
    return _JOINING_MARKS.sub("", name).casefold()


def as_list(names: Any) -> list[Any]:
    """The names in an option that takes none, one or several."""
    if names is None or isinstance(names, bool):
        return []
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [names]


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(cell))


def number(cell: str) -> float:
    """Read a number, or NaN for a blank.

    >>> number("0,5"), number("−2"), number("NA")
    (0.5, -2.0, nan)
    """
    if is_number(cell):
        value = float(cell.replace(",", ".").replace("−", "-").replace("–", "-"))
        if math.isfinite(value):
            return value
    elif cell.casefold() in MISSING:
        return math.nan
    raise BadInput(
        "Write a plain number, with no unit or thousands mark, or leave the cell blank if the "
        "value is missing."
    )


def count(cell: str) -> int:
    """Read how many times something happened."""
    if THOUSANDS.fullmatch(cell):
        raise BadInput("The mark could be for thousands or for decimals. Write only the digits.")
    value = number(cell) if is_number(cell) else math.nan
    if value < 0 or not value.is_integer():
        raise BadInput("A count must be a whole number, 0 or more.")
    check_repeats(value)
    return int(value)


def is_yes_no(cell: str) -> bool:
    """Whether `yes_no` can read a cell."""
    word = cell.casefold()
    return word in YES_NO or word in MISSING or bool(_ZERO_OR_ONE.fullmatch(cell))


def yes_no(cell: str) -> float:
    """Read yes as 1, no as 0 and a blank as NaN.

    >>> yes_no("WAHR"), yes_no("off"), yes_no("")
    (1.0, 0.0, nan)
    """
    if not is_yes_no(cell):
        raise BadInput(
            "That is neither yes nor no. Write 1/0, true/false, yes/no, on/off or +/-, or leave "
            "the cell blank if it was not observed."
        )
    word = cell.casefold()
    return float(YES_NO[word]) if word in YES_NO else number(cell)
