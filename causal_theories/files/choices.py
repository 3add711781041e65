"""Choices that reveal preferences: who chose what, from among which options."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from ..errors import BadInput, TooLarge
from . import cells, printed
from .cells import as_list
from .codes import combine, factorize
from .participants import find_participants, may_name_people
from .placed import check_case, named_columns, single_names, split_names
from .sources import ReadingOptions, Source, read_table
from .table import SourceTable

MAX_CHOICES = 10**7
"""Of a file, with its repeats, as a simulation or a list of them holds each one."""

_AGENT = ("agent", "chooser", "actor")
_CHOSE = ("chose", "choice", "chosen", "picked", "selected")
_AMONG = ("among", "options", "alternatives", "available", "offered")


class ChoiceRecord(NamedTuple):
    """One choice. ``among`` says how many of each option there were."""

    agent: str
    chose: str
    among: dict[str, int]


class ChoiceLog(NamedTuple):
    """The distinct choices; and for each row its place among them, repeats and other columns."""

    distinct: list[ChoiceRecord]
    codes: np.ndarray
    repeats: np.ndarray
    extra: pd.DataFrame


def read_choice_log(
    source: Source,
    *,
    agent: str | bool | None = None,
    chose: str | None = None,
    among: str | Sequence[str] | None = None,
    counts: str | bool | None = None,
    **reading: Unpack[ReadingOptions],
) -> ChoiceLog:
    """Read a row for each choice. Columns with the usual names need no options.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, a DataFrame, or a list of them.
    agent
        The column that says who chose. With no such column, the participant did, and with no
        participant either, or with False, one agent named ``"agent"``.
    chose
        The column with the option that was taken.
    among
        The column that lists the options, as ``disc, flower`` or ``disc: 7, flower: 31``. Or a
        list of columns, each named for an option and saying how many there were.
    counts
        The column that says how many times a row happened, or False for none.
    **reading
        ``sheet``, ``encoding`` and ``where``, as in `read_table`.

    Examples
    --------
    >>> from io import StringIO
    >>> read_choice_log(StringIO("agent;chose;among\\nfrog;disc;disc: 7, flower: 31")).distinct
    [ChoiceRecord(agent='frog', chose='disc', among={'disc': 7, 'flower': 31})]
    """
    expect = [agent or _AGENT, chose or _CHOSE, as_list(among) or _AMONG]
    table = read_table(source, expect=expect, **reading)
    choice = table.require("chose", chose, _CHOSE)
    is_listed = among is None or isinstance(among, str)
    columns = {} if is_listed else named_columns(table, as_list(among))
    offers = list(columns.values()) or [table.require("among", among, _AMONG)]
    table = table.skip(table.unfilled([choice, *offers]), "have no choice and no options")

    if is_listed:
        option_sets, offered = table.parse(offers[0], _options)
        check_case(table, offers[0], option_sets, offered)
    else:
        option_sets, offered = _from_columns(table, columns)
    names, picked = factorize(single_names(table, choice, "Say which option was chosen."))
    chooser = _agent_column(table, agent, [choice, *offers])
    agents, person = factorize(_agents(table, chooser))
    first, codes = combine([person, picked, offered])
    records = [
        ChoiceRecord(agents[person[row]], names[picked[row]], option_sets[offered[row]])
        for row in first
    ]
    table.refuse(
        choice,
        np.array([record.chose not in record.among for record in records])[codes],
        "The choice must be one of the row's options, spelt in the same way.",
    )
    repeats, taken = table.repeats(counts, [choice, *offers])
    if repeats.sum() > MAX_CHOICES:
        raise TooLarge(
            f"{table.name} holds {repeats.sum():,} choices, and the limit is {MAX_CHOICES:,}. "
            "Check the counts."
        )
    extra = table.extra([*taken, chooser])
    # Several learners may each have watched one agent. Any other column of people only names the
    # agents again, and one learner can see them all.
    for name in list(filter(may_name_people, extra)):
        pairs, _ = combine([person, factorize(table.columns[name])[1]])
        if agent is False or len(pairs) == len(agents):
            del extra[name]
    return ChoiceLog(records, codes, repeats, extra)


def _agent_column(table: SourceTable, given: str | bool | None, taken: list[str]) -> str | None:
    if given is None:
        given = table.find("agent", None, _AGENT)
    return find_participants(table, "agent", given, taken)


def _agents(table: SourceTable, column: str | None) -> np.ndarray:
    """Who made each row's choice."""
    if column is None:
        return np.full(len(table), "agent", object)
    return single_names(table, column, "Say who made the choice.")


def _options(cell: str) -> dict[str, int]:
    """How many of each option a cell lists."""
    if not cell:
        raise BadInput("List the options, as in disc, flower or disc: 7, flower: 31.")
    typed = cell[1:-1] if cell[0] + cell[-1] == "{}" and "*" in cell else cell
    found = printed.collection(typed)
    if isinstance(found, list):
        return dict(Counter(found))
    if found is None and not re.search("[:=*]", typed):
        return dict(Counter(split_names(typed)))
    pairs = printed.pairs(typed) if found is None else list(found.items())
    if pairs is None:
        raise BadInput("Give every option a count, as in disc: 7, flower: 31, or none of them.")
    options: Counter[str] = Counter()
    for name, number in pairs:
        options[name] += cells.count(number)
    return {name: number for name, number in options.items() if number}


def _from_columns(
    table: SourceTable, columns: dict[str, str]
) -> tuple[list[dict[str, int]], np.ndarray]:
    """The distinct sets of options and each row's code, from a column of numbers for each."""
    numbers = np.array(  # options × rows
        [
            table.map(column, lambda cell: cells.count(cell or "0"), int)
            for column in columns.values()
        ]
    )
    first, codes = combine(numbers)
    rows = numbers.T[first].tolist()
    return [{name: number for name, number in zip(columns, row) if number} for row in rows], codes
