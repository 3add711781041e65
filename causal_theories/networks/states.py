"""The one rule by which a value is matched to a state of a variable.

States are matched by name, never by position. A value is the state that it equals, or else the
state that means the same:

- A numeral means its number, so 2 and "2" match.
- A word for yes means 1, and a word for no means 0, in any letter case. Among a variable's states,
  such words count only as a pair: "f" means 0 beside "t", and is just a name beside "m".
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence

from ..errors import BadInput, require_known

States = tuple[Hashable, ...]

BINARY: States = (0, 1)

# Spreadsheets write TRUE and FALSE in the language that they are installed in.
_PAIRS = (
    "true/false t/f yes/no y/n on/off present/absent +/- ja/nein oui/non wahr/falsch vrai/faux "
    "verdadero/falso verdadeiro/falso vero/falso waar/onwaar sant/falskt sand/falsk sann/usann "
    "tosi/epätosi prawda/fałsz pravda/nepravda igaz/hamis doğru/yanliş истина/ложь "
    "np.true_/np.false_"
)
YES_NO = {word: bit for pair in _PAIRS.split() for word, bit in zip(pair.split("/"), (True, False))}
"""Whether each word, in lower case, means yes."""

_NUMERAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def meaning(value: Hashable) -> Hashable:
    """The number that a numeral, a yes or a no stands for. Any other value stands for itself.

    >>> meaning("Yes"), meaning("2"), meaning("high")
    (1, 2.0, 'high')
    """
    if not isinstance(value, str):
        return value
    if _NUMERAL.fullmatch(value):
        return float(value)
    if value.casefold() in YES_NO:
        return int(YES_NO[value.casefold()])
    return value


def meanings(states: Sequence[Hashable]) -> States:
    """What each of one variable's states means, beside the others."""
    meant = tuple(map(meaning, states))
    if len(set(meant)) < len(meant):  # as in ("no", "off"), which only their names tell apart
        return tuple(states)
    if 0 in meant and 1 in meant:
        return meant
    return tuple(
        state if str(state).casefold() in YES_NO else number for state, number in zip(states, meant)
    )


def find_state(states: Sequence[Hashable], value: Hashable) -> int | None:
    """The place of a value among a variable's states, or None.

    >>> find_state(("yes", "no"), True), find_state((0, 1), "on"), find_state(("m", "f"), 0)
    (0, 1, None)
    """
    if value in states:
        return states.index(value)
    meant = meanings(states)
    return meant.index(meaning(value)) if meaning(value) in meant else None


def require_state(
    states: Sequence[Hashable], value: Hashable, variable: str, mend: str = ""
) -> int:
    """The place of a value among a variable's states. Refuses one that is not among them."""
    place = find_state(states, value)
    if place is None:
        require_known([value], states, f"state of {variable!r}:", mend)
    assert place is not None
    return place


def merged_states(spellings: Iterable[States], variable: str) -> States:
    """All the states that a variable has in any of several networks, each under one name.

    >>> merged_states([("hi", "lo"), ("lo", "mid")], "x")
    ('hi', 'lo', 'mid')
    >>> merged_states([("no", "yes"), (1, 0)], "x")
    ('no', 'yes')
    """
    distinct = list(dict.fromkeys(spellings))
    if len(distinct) == 1:
        return distinct[0]
    # "absent" finds 0, but 0 does not find an "absent" that has no partner. So that name is kept.
    distinct.sort(key=lambda states: not _has_lone_word(states))
    merged: list[Hashable] = []
    for states in distinct:
        found = {find_state(states, state) for state in merged}
        merged += [state for place, state in enumerate(states) if place not in found]
    for states in distinct:
        if sum(find_state(states, state) is not None for state in merged) != len(states):
            raise BadInput(
                f"The networks give {variable!r} the states {merged}, and it is unclear which of "
                f"them {list(states)} are. Use the same names in every network."
            )
    return tuple(merged)


def _has_lone_word(states: States) -> bool:
    return meanings(states) != tuple(map(meaning, states))
