"""The papers' trial notation: ``AB+ A- {red block, blue}+*3``."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..errors import BadInput, CausalError, TooLarge

MAX_REPEATS = 10**9

DASHES = frozenset("-‐‑‒–—―−﹣－")  # whatever a PDF or a word processor makes of a minus

_OUTCOMES = {"+": True, "?": None} | dict.fromkeys(DASHES, False)
_SHORT_NAME = re.compile(r"[A-Z][0-9]*")
_TOKEN = re.compile(r"(?:\{[^{}]*\}|[^\s,;])+")
_TRIAL = re.compile(r"(\{[^{}]*\}|\w*)([^\w*]?)(?:\*([0-9]+))?")


class Placement(NamedTuple):
    """One blicket trial: the objects placed, and the outcome (None when nobody saw it)."""

    names: tuple[str, ...]
    outcome: bool | None

    def __str__(self) -> str:
        return label(self.names) + {True: "+", False: "-", None: "?"}[self.outcome]


def label(names: Collection[str]) -> str:
    """Write a set of objects in notation.

    >>> label(["A", "B"]), label(["red", "blue"]), label([])
    ('AB', '{red, blue}', '{}')
    """
    if names and all(map(_SHORT_NAME.fullmatch, names)):
        return "".join(names)
    return "{" + ", ".join(names) + "}"


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names so that X2 comes before X10."""
    return sorted(names, key=lambda name: (name.rstrip("0123456789"), len(name), name))


def distinct_names(names: Iterable[object]) -> tuple[str, ...]:
    """Turn names into text, refusing one that is listed twice."""
    text = tuple(map(str, names))
    if len(set(text)) < len(text):
        twice = next(name for i, name in enumerate(text) if name in text[:i])
        raise BadInput(f"{twice!r} is listed twice. Give each object a name of its own.")
    return text


def parse_objects(text: str) -> tuple[str, ...]:
    """Read the objects of a trial without its outcome: ``AB``, ``{red, blue}`` or ``{}``."""
    text = text.strip()
    if text.startswith("{") and text.endswith("}"):
        names = [name.strip() for name in text[1:-1].split(",")] if text[1:-1].strip() else []
        if "" in names:
            raise BadInput(f"{text!r} has a blank name. Remove the extra comma.")
        return distinct_names(names)
    names = _SHORT_NAME.findall(text)
    if not text:
        raise BadInput("No objects are named. Write {} for the empty machine.")
    if "".join(names) != text:
        letters = _SHORT_NAME.findall(text.upper())
        several = f"{text.upper()} for {' and '.join(letters)}, or "
        raise BadInput(
            "Outside braces, an object is one capital letter with optional digits. Write "
            f"{several if ''.join(letters) == text.upper() else ''}{{{text}}} for one object."
        )
    return distinct_names(names)


def parse_intervention(text: str) -> dict[str, int | str] | None:
    """Read ``do(x=1, y=0)`` or ``x=1, y=0``. Returns None for text that is neither."""
    if text.startswith("{") or not ("=" in text or text == "do()"):
        return None
    inside = text[3:-1] if text.startswith("do(") and text.endswith(")") else text
    pairs = [[side.strip() for side in p.split("=")] for p in inside.split(",") if p.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise BadInput(f"Write one intervention, as in do(x=1, y=0), not {text!r}.")
    return {name: int(value) if value.isdecimal() else value for name, value in pairs}


def check_repeats(count: float) -> None:
    """Refuse a repeat count past the limit."""
    if count > MAX_REPEATS:
        raise TooLarge(
            f"A trial is repeated {count:.12g} times, and the limit is {MAX_REPEATS:,}. "
            "Check the count."
        )


def _parse_trial(token: str, outcomes: bool) -> tuple[Placement, int]:
    match = _TRIAL.fullmatch(token)
    if not outcomes and match and match[2]:
        raise BadInput("A test has no outcome yet. Write only its objects, as in AB or AB*3.")
    if not match and re.search(r"\.(csv|tsv|xlsx|jsonl?|txt)$", token, re.IGNORECASE):
        raise BadInput("A string is trial notation. Open a file with read_trials.")
    if not match or (outcomes and match[2] not in _OUTCOMES):
        raise BadInput(
            "A trial is its objects, then + or -, with no space between: AB+, {red, blue}- or "
            "AB+*3. Separate trials with spaces."
        )
    objects, sign, times = match.groups("1")
    check_repeats(float(times))
    if not int(times):
        raise BadInput("A trial cannot be repeated 0 times. Remove it.")
    try:
        return Placement(parse_objects(objects), _OUTCOMES.get(sign)), int(times)
    except BadInput as error:
        # Show the two spellings as whole trials.
        raise BadInput(re.sub(r"(?<=[A-Z0-9}]) for ", f"{sign} for ", str(error))) from None


def parse(text: str, outcomes: bool = True) -> tuple[list[Placement], list[int]]:
    """Read notation into its trials, and the number of times that each is repeated."""
    tokens = _TOKEN.findall(text) if "{" in text else re.sub("[,;]", " ", text).split()
    read = {}
    for token in dict.fromkeys(tokens):
        try:
            read[token] = _parse_trial(token, outcomes)
        except CausalError as error:
            start = next(m.start() for m in _TOKEN.finditer(text) if m[0] == token)
            line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
            where = f"trial {tokens.index(token) + 1} (line {line}, column {column})"
            raise type(error)(f"Cannot read {token[:60]!r}, {where}. {error}") from None
    return [read[token][0] for token in tokens], [read[token][1] for token in tokens]
