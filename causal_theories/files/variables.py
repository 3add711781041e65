"""Graph trials: a column of values for each variable, and one that says when it was forced."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, listing, require_known
from ..evidence.trials import Trials
from . import cells
from .placed import named_columns, split_names
from .sources import as_list
from .table import COUNT, PARTICIPANT, Table

_FREE, _ON, _OFF, _AS_SEEN, _BLANK, _ZERO = range(6)
_WORDS = {
    **dict.fromkeys(["free", "none", "observe", "observed"], _FREE),
    **dict.fromkeys(["on", "forcedon", "forceon", "fixedon", "+"], _ON),
    **dict.fromkeys(["off", "forcedoff", "forceoff", "fixedoff"], _OFF),
    **dict.fromkeys(["forced", "fixed"], _AS_SEEN),
    **dict.fromkeys(cells.MISSING, _BLANK),
}
_MARKS = ("do", "int", "intervention", "intervened", "forced")
_MARKED = re.compile(r"interven|(?<![^\W_])(do|int|set|forced?|fixed)(?![^\W_])", re.IGNORECASE)


def intervention_names(variable: str) -> list[str]:
    """The usual names of the column that says when a variable was forced."""
    affixed = (name for mark in _MARKS for name in (f"{mark}_{variable}", f"{variable}_{mark}"))
    return [f"do({variable})", *affixed]


def yes_no_columns(table: Table, taken: Iterable[str]) -> list[str]:
    """The columns that could be objects or variables, to judge by their values."""
    aside = {*taken, *table.matching([*PARTICIPANT, *COUNT, "trial"])}
    # Most cells are enough, so that one slip of the pen cannot hide a variable.
    return [c for c in table.columns if c not in aside and table.map(c, _vote, int).sum() > 0]


def _vote(cell: str) -> int:
    return 0 if not cell else 1 if cells.is_yes_no(cell) else -1


def paired_variables(table: Table) -> list[str]:
    """The variables that an intervention column vouches for, if no other column could be one."""
    keys = set(map(cells.key, table.columns))
    paired = [c for c in table.columns if keys.intersection(map(cells.key, intervention_names(c)))]
    marks = table.matching(name for column in paired for name in intervention_names(column))
    if paired and (others := yes_no_columns(table, paired + marks)):
        raise BadInput(
            f"{table.name} has intervention columns for {listing(paired)}, but not for "
            f"{listing(others)}. List all the variables, as in variables={paired + others}."
        )
    return paired


def graph_trials(
    table: Table, variables: Iterable[object], do: Any, counts: Any, hidden: Iterable[str]
) -> Trials:
    """Read a row for each trial of a system of variables."""
    columns = named_columns(table, variables)
    given = {cells.text(k): v for k, v in do.items()} if isinstance(do, Mapping) else {}
    always = [] if given else list(map(cells.text, as_list(do)))
    naming = None
    if len(always) == 1 and always[0] not in columns and table.matching(always):
        naming = table.column(always.pop())
    mend = "do= names variables, or the one column that lists those forced in each row."
    require_known([*given, *always], columns, "variable", mend)
    marks = {}
    for name in columns:
        usual = intervention_names(name)
        if mark := table.find("do", given.get(name), usual, columns.values()):
            marks[name] = mark
    taken = [*columns.values(), *marks.values(), *as_list(naming)]
    _refuse_unread(table, taken, do)
    table = table.skip(table.blank(taken), "have no value for any variable")

    values = {name: table.yes_no(column) for name, column in columns.items()}
    forced = {name: _forced(table, mark, values[name]) for name, mark in marks.items()}
    forced |= {name: np.ones(len(table), bool) for name in always}
    if naming:
        listed, codes = table.parse(naming, lambda cell: _targets(cell, columns))
        for name in columns:
            named = np.array([name in own for own in listed], bool)[codes]
            forced[name] = named | forced.get(name, False)
    for name, flags in forced.items():
        mend = "The variable was forced in this row. Give the value that it was forced to."
        table.refuse(columns[name], flags & np.isnan(values[name]), mend)
    repeats, taken = table.repeats(counts, taken)
    trials = Trials(pd.DataFrame(values), do=forced or None, hidden=hidden)
    extra = table.extra(taken)
    return Trials.coded(trials.distinct, trials.codes, repeats, trials.names, trials.hidden, extra)


def _targets(cell: str, variables: Collection[str]) -> tuple[str, ...]:
    """The variables that a cell says were forced."""
    if cell in variables:
        return (cell,)
    names = () if _WORDS.get(cells.key(cell)) in (_FREE, _BLANK) else split_names(cell)
    require_known(names, variables, "variable", "Leave the cell blank where nothing was forced.")
    return names


def _refuse_unread(table: Table, taken: list[str], do: Any) -> None:
    """Interventions that are passed over would turn experiments into mere observations."""
    unread = [c for c in table.columns if c not in taken and _MARKED.search(c)]
    if unread and do is None:
        raise BadInput(
            f"{table.name}: column {unread[0]!r} seems to hold interventions. If it names the "
            f"variables forced in each row, pass do={unread[0]!r}. If it is about one variable x, "
            "call it do_x, or name it with do={'x': 'column'}. To ignore it, pass do=[]."
        )


def _setting(cell: str) -> int:
    word = cells.key(cell)
    if cells.is_number(cell) and cells.number(cell) in (1, -1, 0):
        return {1.0: _ON, -1.0: _OFF, 0.0: _ZERO}[cells.number(cell)]
    if word in _WORDS:
        return _WORDS[word]
    if word in cells.YES_NO and word.isalpha() and word not in ("present", "absent"):
        return _AS_SEEN if cells.YES_NO[word] else _FREE
    raise BadInput("Write 1 or on for forced on, -1 or off for forced off, and 0 or free for free.")


def _forced(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    settings = table.map(column, _setting, int)
    if (settings == _BLANK).any() and not (settings == _OFF).any():
        table.refuse(
            column,
            (settings == _ZERO) & (values != 1),
            "Beside blanks, 0 could mean forced off or free. Write -1 for forced off, and mark "
            "every free row in the same way.",
        )
    table.refuse(
        column,
        ((settings == _ON) & (values == 0)) | ((settings == _OFF) & (values == 1)),
        "The variable has the opposite value in this row. Write 1 for forced on and -1 for "
        "forced off, or true for forced to whichever value it has.",
    )
    return np.isin(settings, (_ON, _OFF, _AS_SEEN))
