"""Read a move from what a person or a language model wrote."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from textwrap import shorten
from typing import Any, NamedTuple

from ..active.game import Game, IllegalMove
from ..errors import BadInput, require_known
from ..evidence.names import SHORT_NAME
from ..evidence.notation import NO_LINKS, parse_intervention, parse_links

_MARKUP = " \t*_`>#"  # what Markdown puts round a line
_MOVE = re.compile(
    r"(?:- |\d+[.)] )?[*_`]*(?:(?:my|next|final) )*(test|answer)[*_`]*(\s*[:：]|\s|$)(.*)",
    re.IGNORECASE,
)
_NOTHING = ("nothing", "none", "{}", "[]", "do()", NO_LINKS)
_NAME_IN_CAPITALS = re.compile(f"(?:{SHORT_NAME.pattern})+")
_LONGEST_MOVE = 4000  # characters, which hold hundreds of names
_LONGEST_MESSAGE = 400  # which may quote the move
_HOW = "End with a line that begins with 'test:' or 'answer:'."


class Move(NamedTuple):
    """A test or an answer, as `Game` takes it."""

    is_answer: bool
    content: Any


def read_move(game: Game, reply: object) -> Move:
    """The last move in a reply, checked against the rules. It never looks at the truth."""
    kind, text = _last_move(reply)
    try:
        if kind == "test":
            return Move(False, game.checked(_test(game, text)))
        answer = _answer(game, text)
        game.answers.read(answer)
        return Move(True, answer)
    except BadInput as error:
        raise IllegalMove(shorten(str(error), _LONGEST_MESSAGE)) from None


def _last_move(reply: object) -> tuple[str, str]:
    """A reply of one line needs no colon, and if it is a test it needs no word either."""
    if not isinstance(reply, str):
        raise IllegalMove(f"The reply is no text. {_HOW}")
    lines = [bare for line in reply.splitlines() if (bare := line.lstrip(" \t>#\ufeff").rstrip())]
    moves = [
        (found[1].lower(), found[3])
        for line in lines
        if (found := _MOVE.fullmatch(line)) and (found[2].strip() or len(lines) == 1)
    ]
    if not moves and len(lines) != 1:
        raise IllegalMove(f"There is no move in that. {_HOW}")
    kind, text = moves[-1] if moves else ("test", lines[0])
    if len(text) > _LONGEST_MOVE:
        raise IllegalMove(f"That move is too long. {_HOW}")
    if not text.strip(_MARKUP):
        raise IllegalMove(f"Say what the {kind} is, on the same line. For none, write 'nothing'.")
    return kind, text.strip()


def _test(game: Game, text: str) -> Any:
    space = game.space
    if space.placing and "=" not in text:
        return _names(text, space.objects)
    text = _bare(text)
    if text.casefold() in _NOTHING:
        return {}
    forced = parse_intervention(text)
    if forced is None:
        raise BadInput(
            f"Give each variable that you set a value, as in {next(iter(space.states))}=1."
        )
    return {_spelt(name, space.states) or name: value for name, value in forced.items()}


def _answer(game: Game, text: str) -> Any:
    answers = game.answers
    if (name := _spelt(text, answers.candidates)) is not None:
        return name
    if _bare(text).casefold() in _NOTHING and _spelt(text, game.objects) is None:
        return NO_LINKS
    if answers.are_causes and not answers.candidates and parse_links(text) is None:
        return set(_names(text, game.space.objects))
    if parse_links(_bare(text)) is None and not answers.candidates:
        raise BadInput("List the links, as in 'x -> y, y -> z', or write 'nothing'.")
    return _bare(text)


def _bare(text: str) -> str:
    """Without emphasis, quotes or a full stop."""
    return text.strip(" \t*`'\".")


def _spelt(text: str, names: Collection[str]) -> str | None:
    """The name that some text is, in any letter case that leaves no doubt."""
    for word in (text.strip(), _bare(text)):
        if word in names:
            return word
        alike = [name for name in names if name.casefold() == word.casefold()]
        if len(alike) == 1:
            return alike[0]
    return None


def _names(text: str, objects: Sequence[str]) -> list[str]:
    """Objects, with commas, spaces or "and" between them. Capitals may run together."""
    if (name := _spelt(text, objects)) is not None:
        return [name]
    if _bare(text).casefold() in _NOTHING:
        return []
    found = []
    for part in re.split("[,;]| and ", _bare(text).strip("{}[]")):
        words = [part] if _spelt(part, objects) else part.split()
        for word in words:
            capitals = _bare(word).upper()
            if (name := _spelt(word, objects)) is not None:
                found.append(name)
            elif _NAME_IN_CAPITALS.fullmatch(capitals) and set(SHORT_NAME.findall(capitals)) <= set(
                objects
            ):
                found += SHORT_NAME.findall(capitals)
            else:
                require_known([_bare(word)], objects)
    if not found:
        raise BadInput("No object is named. For none, write 'nothing'.")
    return found
