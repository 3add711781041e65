"""Choices that reveal preferences: who chose what, from among which options."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from ..errors import BadInput, TooLarge
from . import cells
from .placed import check_case, named_columns, split_names, unquote
from .sources import Reading, Source, as_list, read_table
from .table import PARTICIPANT, Table, combine

MAX_CHOICES = 10**7

_AGENT = ("agent", "chooser", "actor")
_CHOSE = ("chose", "choice", "chosen", "picked", "selected")
_AMONG = ("among", "options", "alternatives", "available", "offered")
_COUNTED = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^,;|:=*]+)\s*[:=*]([^,;|]*)[,;|]?""")


class ChoiceRecord(NamedTuple):
    """One choice. ``among`` says how many of each option there were."""

    agent: str
    chose: str
    among: dict[str, int]


def read_choice_records(
    source: Source,
    *,
    agent: str | None = None,
    chose: str | None = None,
    among: str | Sequence[str] | None = None,
    counts: str | bool | None = None,
    **reading: Unpack[Reading],
) -> list[ChoiceRecord]:
    """Read a row for each choice. Columns with the usual names need no options.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, a DataFrame, or a list of them.
    agent
        The column that says who chose. With no such column, the participant did, and with no
        participant either, one agent named ``"agent"``.
    chose
        The column with the option that was taken.
    among
        The column that lists the options, as ``disc, flower`` or ``disc: 7, flower: 31``. Or a
        list of columns, each named for an option and saying how many there were.
    counts
        The column that says how many times a row happened, or False for none.
    **reading
        ``sheet``, ``encoding`` and ``where``, as in `read_table`.

    Returns
    -------
    list of ChoiceRecord
        In the order of the rows, with repeats written out. Equal rows share one record.

    Examples
    --------
    >>> from io import StringIO
    >>> read_choice_records(StringIO("agent;chose;among\\nfrog;disc;disc: 7, flower: 31"))
    [ChoiceRecord(agent='frog', chose='disc', among={'disc': 7, 'flower': 31})]
    """
    expect = [agent or _AGENT, chose or _CHOSE, as_list(among) or _AMONG]
    table = read_table(source, expect=expect, **reading)
    choice = table.require("chose", chose, _CHOSE)
    who = table.find("agent", agent, _AGENT) or table.find("agent", None, PARTICIPANT)
    listed = among is None or isinstance(among, str)
    columns = {} if listed else named_columns(table, as_list(among))
    offers = list(columns.values()) or [table.require("among", among, _AMONG)]
    table = table.skip(table.blank([choice, *offers]), "have no choice and no options")

    options, offer = _from_cell(table, offers[0]) if listed else _from_columns(table, columns)
    names, picked = table.coded(choice)
    agents, person = table.coded(who) if who else (["agent"], np.zeros(len(table), int))
    if who:
        table.refuse(who, table.blank([who]), "Say who made the choice.")
        check_case(table, who, [(name,) for name in agents], person)
    first, codes = combine([person, picked, offer], len(table))
    records = [ChoiceRecord(agents[person[i]], names[picked[i]], options[offer[i]]) for i in first]
    table.refuse(
        choice,
        np.array([record.chose not in record.among for record in records])[codes],
        "The choice must be one of the row's options, spelt in the same way.",
    )
    repeats, _ = table.repeats(counts, [choice, *offers])
    if repeats.sum() > MAX_CHOICES:
        raise TooLarge(
            f"{table.name} holds {repeats.sum():,} choices, and the limit is {MAX_CHOICES:,}. "
            "Check the counts."
        )
    return [records[code] for code in codes.repeat(repeats).tolist()]


def _from_cell(table: Table, column: str) -> tuple[list[dict[str, int]], np.ndarray]:
    options, codes = table.parse(column, _options)
    check_case(table, column, options, codes)
    return options, codes


def _options(cell: str) -> dict[str, int]:
    if not cell:
        raise BadInput("List the options, as in disc, flower or disc: 7, flower: 31.")
    inside = cell[1:-1] if cell[0] + cell[-1] == "{}" else cell
    if cell[0] in "[(" or not re.search("[:=*]", inside):
        return dict(Counter(split_names(cell)))
    options: Counter[str] = Counter()
    end = 0
    while counted := _COUNTED.match(inside, end):
        options[unquote(counted[1].strip())] += cells.count(counted[2].strip(' "'))
        end = counted.end()
    if inside[end:].strip():
        raise BadInput("Give every option a count, as in disc: 7, flower: 31, or none of them.")
    return dict(+options)


def _from_columns(table: Table, columns: dict[str, str]) -> tuple[list[dict[str, int]], Any]:
    numbers = np.array(
        [table.map(c, lambda n: cells.count(n or "0"), int) for c in columns.values()]
    )
    first, codes = combine(numbers, len(table))
    rows = numbers.T[first].tolist()
    return [{name: n for name, n in zip(columns, row) if n} for row in rows], codes
