"""The papers' notation for trials, ``AB+ {red, blue}-*3``, and ours for links, ``x -> y``."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..errors import BadInput, CausalError, TooLarge
from .kinds import Placement
from .names import SHORT_NAME, distinct_names

Link = tuple[str, str]
"""A cause and its effect."""

SIGNS = ("generative", "preventive")

MAX_REPEATS = 10**9
"""Past this, a count is more likely a timestamp or an identifier than a number of trials."""

DASHES = frozenset("-‐‑‒–—―−﹣－")  # whatever a PDF or a word processor makes of a minus

NO_LINKS = "no links"

_OUTCOMES = {"+": True, "?": None} | dict.fromkeys(DASHES, False)
_TOKEN = re.compile(r"(?:\{[^{}]*\}|[^\s,;])+")
_TRIAL = re.compile(r"(?P<objects>\{[^{}]*\}|\w*)(?P<sign>[^\w*]?)(?:\*(?P<times>[0-9]+))?")
_FILE_NAME = re.compile(r"\.(csv|tsv|xlsx|jsonl?|txt)$", re.IGNORECASE)
_ARROW = re.compile(r"(->|→|-\||⊣)")
_QUOTED_LENGTH = 60  # of a token in a message, which might otherwise be a whole file


def parse_objects(text: str, sign: str = "") -> tuple[str, ...]:
    """Read the objects of a trial: ``AB``, ``{red, blue}`` or ``{}``.

    ``sign`` is the trial's outcome, so that a message can suggest a whole trial.
    """
    text = text.strip()
    if not text:
        raise BadInput("No objects are named. Write {} for the empty machine.")
    if text.startswith("{") and text.endswith("}"):
        inside = text[1:-1].strip()
        names = [name.strip() for name in inside.split(",")] if inside else []
        if "" in names:
            raise BadInput(f"{text!r} has a blank name. Remove the extra comma.")
        return distinct_names(names)
    names = SHORT_NAME.findall(text)
    if "".join(names) == text:
        return distinct_names(names)
    mend = f"{{{text}}}{sign} for one object"
    capitals = SHORT_NAME.findall(text.upper())
    if "".join(capitals) == text.upper():
        mend = f"{text.upper()}{sign} for {' and '.join(capitals)}, or {mend}"
    raise BadInput(
        f"Outside braces, an object is one capital letter with optional digits. Write {mend}."
    )


def parse_intervention(text: str) -> dict[str, int | str] | None:
    """Read ``do(x=1, y=0)`` or ``x=1, y=0``. Returns None for text that is neither."""
    if text.startswith("{") or not ("=" in text or text == "do()"):
        return None
    inside = text[3:-1] if text.startswith("do(") and text.endswith(")") else text
    forced: dict[str, int | str] = {}
    for part in filter(str.strip, inside.split(",")):
        if part.count("=") != 1:
            raise BadInput(f"Write one intervention, as in do(x=1, y=0), not {text!r}.")
        name, value = (side.strip() for side in part.split("="))
        if name in forced:
            raise BadInput(f"{text!r} forces {name!r} twice. Give it one value.")
        forced[name] = int(value) if value.isdecimal() else value
    return forced


def parse_links(text: str) -> dict[Link, str | bool] | None:
    """Read a graph's links, in any order. Returns None for text that names no link.

    A link's value is as in ``known=``: True for an arrow, which leaves the sign open.

    >>> parse_links("y-|z; x -> y")
    {('y', 'z'): 'preventive', ('x', 'y'): True}
    >>> parse_links("x -> y -> z") == parse_links("[y->z, x->y]"), parse_links("no links")
    (True, {})
    """
    text = text.strip()
    if text.casefold() == NO_LINKS:
        return {}
    if not _ARROW.search(text):
        return None
    if text[0] + text[-1] in ("[]", "{}"):
        text = text[1:-1]
    links: dict[Link, str | bool] = {}
    for chain in filter(str.strip, re.split("[,;]", text)):
        parts = [part.strip() for part in _ARROW.split(chain)]
        names, arrows = parts[::2], parts[1::2]
        if not arrows or "" in names:
            raise BadInput(f"{chain.strip()!r} is no link. Write links as in 'x -> y, y -| z'.")
        for cause, arrow, effect in zip(names, arrows, names[1:]):
            value: str | bool = "preventive" if arrow in ("-|", "⊣") else True
            if links.setdefault((cause, effect), value) != value:
                raise BadInput(f"{text!r} gives the link from {cause!r} to {effect!r} two signs.")
    return links


def label_links(links: Mapping[Link, str | bool]) -> str:
    """Write links as `parse_links` reads them.

    >>> label_links({("x", "y"): "generative", ("y", "z"): "preventive"})
    'x -> y, y -| z'
    """
    written = [
        f"{cause} {'-|' if sign == 'preventive' else '->'} {effect}"
        for (cause, effect), sign in links.items()
    ]
    return ", ".join(written) or NO_LINKS


def check_repeats(count: float) -> None:
    """Refuse a repeat count past the limit."""
    if count > MAX_REPEATS:
        raise TooLarge(
            f"A trial is repeated {count:.12g} times, and the limit is {MAX_REPEATS:,}. "
            "Check the count."
        )


def parse(text: str, outcomes: bool = True) -> tuple[list[Placement], list[int]]:
    """Read notation into its trials, and the number of times that each is repeated.

    With ``outcomes=False`` it reads tests, such as ``A AB*3``.
    """
    tokens = _TOKEN.findall(text)
    read = {}
    for token in dict.fromkeys(tokens):
        try:
            read[token] = _parse_trial(token, outcomes)
        except CausalError as error:
            where = f"trial {tokens.index(token) + 1} ({_position(token, text)})"
            raise type(error)(f"Cannot read {token[:_QUOTED_LENGTH]!r}, {where}. {error}") from None
    return [read[token][0] for token in tokens], [read[token][1] for token in tokens]


def _position(token: str, text: str) -> str:
    start = next(match.start() for match in _TOKEN.finditer(text) if match[0] == token)
    line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
    return f"line {line}, column {column}"


def _parse_trial(token: str, outcomes: bool) -> tuple[Placement, int]:
    match = _TRIAL.fullmatch(token)
    if not outcomes and match and match["sign"]:
        raise BadInput("A test has no outcome yet. Write only its objects, as in AB or AB*3.")
    if not match and _FILE_NAME.search(token):
        raise BadInput("A string is trial notation. Open a file with read_trials.")
    if not match or (outcomes and match["sign"] not in _OUTCOMES):
        raise BadInput(
            "A trial is its objects, then + or -, with no space between: AB+, {red, blue}- or "
            "AB+*3. Separate trials with spaces."
        )
    objects, sign, times = match.groups("1")
    check_repeats(float(times))
    if not int(times):
        raise BadInput("A trial cannot be repeated 0 times. Remove it.")
    return Placement(parse_objects(objects, sign), _OUTCOMES.get(sign)), int(times)
