"""What one cell means: its text, a yes or a no, or a number."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..evidence.notation import DASHES, check_repeats

ABSENT = object()
"""Stands for a cell that its row does not have at all, which is not the same as a blank one."""

MISSING = frozenset({"", "na", "n/a", "nan", "<na>", "null", "?"})
FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")

# Spreadsheets write TRUE and FALSE in the language that they are installed in.
_PAIRS = (
    "true/false t/f yes/no y/n on/off present/absent ja/nein oui/non wahr/falsch vrai/faux "
    "verdadero/falso verdadeiro/falso vero/falso waar/onwaar sant/falskt sand/falsk sann/usann "
    "tosi/epätosi prawda/fałsz pravda/nepravda igaz/hamis doğru/yanliş истина/ложь"
)
YES_NO = {word: i == 0 for pair in _PAIRS.split() for i, word in enumerate(pair.split("/"))}
YES_NO |= {"+": True} | dict.fromkeys(DASHES, False)

THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[-+−–]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_INVISIBLE = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def text(value: Any) -> str:
    """A value as text, with one spelling for whatever looks the same on a screen."""
    if isinstance(value, str):
        if value.isascii():
            return value.strip()
        return unicodedata.normalize("NFC", value).translate(_INVISIBLE).strip()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple | dict | np.ndarray):
        return text(_as_json(value.tolist() if isinstance(value, np.ndarray) else value))
    if value is ABSENT or pd.isna(value):
        return ""
    # One blank is enough to make pandas hold a column of whole numbers as floats.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def key(name: str) -> str:
    """A column's name without its letter case, spaces and joining marks."""
    return re.sub(r"[\s_.]|(?<=\w)-(?=\w)", "", name).casefold()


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
    if not is_number(cell) or (value := number(cell)) < 0 or not value.is_integer():
        raise BadInput("A count must be a whole number, 0 or more.")
    check_repeats(value)
    return int(value)


def is_yes_no(cell: str) -> bool:
    """Whether `yes_no` can read a cell."""
    word = cell.casefold()
    return word in YES_NO or word in MISSING or (is_number(cell) and _is_bit(cell))


def _is_bit(cell: str) -> bool:
    return bool(re.fullmatch(r"\+?[01]([.,]0*)?([eE][-+]?0+)?", cell))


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
