"""The errors that the package raises. Each names its cause and the mend."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np


class CausalError(ValueError):
    """The base of every error in the package."""


class BadInput(CausalError):
    """An argument, a trial or a file cannot be used as it stands."""


class UnknownName(BadInput):
    """A name is not among the objects, variables, theories or columns."""


class Undefined(BadInput):
    """A measure has no value for this evidence."""


class ImpossibleEvidence(CausalError):
    """No hypothesis can explain the evidence.

    ``trial`` counts from 1, and is the first trial that nothing explains given those before it.
    It is None when the fault is not in a trial.
    """

    def __init__(self, message: str, trial: int | None = None) -> None:
        super().__init__(message)
        self.trial = trial


class TooLarge(CausalError):
    """The job is past a stated limit."""


class NotConverged(CausalError):
    """A numerical method could not reach its stated accuracy."""


def whole(value: Any, what: str, least: int = 1) -> int:
    """Refuse anything but a whole number, ``least`` or more."""
    if not isinstance(value, Integral) or int(value) < least:
        raise BadInput(f"{what} is {value!r}, but it must be a whole number, {least} or more.")
    return int(value)


def number(value: Any, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    """Refuse anything but a finite number from ``low`` to ``high``."""
    if isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high:
        return float(value)
    raise BadInput(f"{what} is {_shown(value)}, but it must be {allowed_range(low, high)}.")


def positive(value: Any, what: str) -> float:
    """Refuse anything but a finite number above 0."""
    if isinstance(value, Real) and 0 < float(value) < math.inf:
        return float(value)
    raise BadInput(f"{what} is {_shown(value)}, but it must be a number above 0.")


def truth(value: Any, what: str) -> bool:
    """Take True, False, 1 or 0, and nothing that merely looks true."""
    if isinstance(value, Real | np.bool_) and value in (0, 1):
        return bool(value)
    raise BadInput(f"{what} must be True or False (or 1 or 0), not {value!r}.")


def require_level(level: Any) -> None:
    """Refuse a level that no interval can have."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise BadInput(f"level is {_shown(level)}, but it must be between 0 and 1.")


def allowed_range(low: float, high: float) -> str:
    """Such as "between 0 and 1", for a message."""
    if high < math.inf:
        return f"between {low:g} and {high:g}"
    return f"a finite number, at least {low:g}" if low > -math.inf else "a finite number"


def _shown(value: object) -> str:
    return str(value) if isinstance(value, Real) else repr(value)


def counted(count: int, noun: str) -> str:
    """Such as "1 trial" or "2,000 trials"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names for a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return (", ".join(quoted[:most]) or "none") + rest


def require_known(
    names: Iterable[object], among: Collection[object], kind: str = "object", mend: str = ""
) -> None:
    """Raise `UnknownName`, with the nearest match, for the first name that is not in ``among``."""
    for name in names:
        if name not in among:
            folded = {str(option).casefold(): option for option in among}
            near = get_close_matches(str(name).casefold(), folded, n=1)
            hint = (
                f"Did you mean {folded[near[0]]!r}?"
                if near
                else f"Known: {listing(dict.fromkeys(among))}."
            )
            raise UnknownName(f"Unknown {kind} {name!r}. {hint} {mend}".strip())


def require_entries(names: Iterable[object], mapping: Collection[object], what: str) -> None:
    """Raise `UnknownName` for the first name that a user's mapping lacks."""
    for name in names:
        if name not in mapping:
            raise UnknownName(
                f"{what} has no entry for {name!r}, only for {listing(mapping)}. Add one for it."
            )
