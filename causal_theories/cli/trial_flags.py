"""The flags that give the trials, say how to read their files, and split them by participant."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from typing import Any

import click
from click import option

from ..errors import BadInput, require_known
from ..evidence.trials import Trials
from ..files import read_trials
from ..files.cells import key
from ..files.participants import may_name_people, sure_participants, without_participants
from ..files.sources import read_standard_input
from . import values
from .flags import flag_for, flag_group, names_flag
from .messages import plain_errors, warn
from .overwriting import protect, protect_content

_READING = "causal_theories.reading"
"""Where the command's context keeps the options of `read_trials`, which the training needs too."""

_SPLIT_OR_POOL = "If it says who is who, pass by={!r}. If all are for one learner, pass --pool."


class _StandardInput(io.BytesIO):
    name = "standard input"


def _is_file(source: str) -> bool:
    outside_braces = re.sub(r"\{[^{}]*\}", "", source)
    like_a_path = re.search(r"[/\\]|\.[a-zA-Z]", outside_braces)
    return source == "-" or bool(like_a_path) or os.path.exists(source)


def _protected(source: str) -> str | _StandardInput:
    """A source to read, once it is sure that no output will replace it."""
    if source not in ("-", "/dev/stdin"):
        protect(source)
        return source
    content = read_standard_input()
    data = content.encode() if isinstance(content, str) else content
    protect_content(data)
    return _StandardInput(data)


def load_trials(sources: Sequence[str]) -> Trials:
    """Trials from notation, or from files read with the running command's column flags."""
    if not any(map(_is_file, sources)):
        return Trials.of(" ".join(sources))
    for source in sources:
        if not _is_file(source):
            raise BadInput(f"There is no file {source!r}. Give either files or notation, not both.")
    files = list(map(_protected, sources))
    with plain_errors(objects="--objects-column"):
        return read_trials(files, **click.get_current_context().meta.get(_READING, {}))


def several_participants(trials: Trials, mend: str) -> str | None:
    """The column of participants, if it has more than one. ``mend`` is for a doubtful column."""
    column = sure_participants(trials, mend)
    if column is None or trials.extra is None or trials.extra[column].nunique() < 2:
        return None
    return column


def column_for(flag: str, name: str, trials: Trials) -> str:
    """The one of the trials' other columns that a flag names, in any letter case."""
    columns = [] if trials.extra is None else list(trials.extra)
    alike = [column for column in columns if key(column) == key(name)]
    if name not in columns and len(alike) == 1:
        return alike[0]
    require_known([name], columns, f"column for {flag}:")
    return name


def _reading_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The options of `read_trials`. Most are named as their flags are."""
    options = dict(flags)
    options["objects"] = options.pop("objects_column")
    options["bits"] = options.pop("bit_names") or options["bits"]
    options["hidden"] = options["hidden"] or ()
    if options.pop("no_counts"):
        options["counts"] = False
    options["where"] = {}
    for column, value in flags["where"]:
        options["where"].setdefault(column, []).append(value)
    return options


def _load(sources: Sequence[str], by: str | None, pool: bool, **flags: Any) -> dict[str, object]:
    if by and pool and may_name_people(by):
        raise BadInput(f"--by {by} splits the participants, and --pool joins them. Drop one.")
    context = click.get_current_context()
    given = [name for name, value in flags.items() if value not in (None, False, ())]
    if given and not any(map(_is_file, [*sources, *context.params["train"]])):
        raise BadInput(f"{flag_for(given[0])} is for reading files, and none is given. Drop it.")
    context.meta[_READING] = _reading_options(flags)

    trials = load_trials(sources)
    if (
        trials.places_objects
        and len(trials)
        and all(trial == trial.as_test() for trial in trials.distinct)
    ):
        warn("Every outcome is blank, so the trials tell nothing.")
    if pool:
        trials = without_participants(trials)
    if by is not None:
        by = column_for("--by", by, trials)
    else:
        by = several_participants(trials, _SPLIT_OR_POOL)
    return {"trials": trials, "by": by}


trial_flags = flag_group(
    _load,
    click.argument("sources", nargs=-1, metavar="[TRIALS]..."),
    option("--by", metavar="COLUMN", help="The participants' column, if its name is unusual."),
    option("--pool", is_flag=True, help="Give all participants' trials to one learner."),
    names_flag(
        "--objects-column", "The column of objects, or one for each: A,B,C.", values.columns
    ),
    option("--outcome", "--outcome-column", "outcome", metavar="COLUMN", help="The outcomes."),
    option("--numeric", is_flag=True, help="The outcomes are numbers, and not yes or no."),
    option("--separator", help="What stands between names in a cell. '' splits AB."),
    option("--bits", is_flag=True, help="The objects are bit strings, for A, B, C and so on."),
    names_flag("--bit-names", "The objects are bit strings, for these names."),
    names_flag("--counts", "The column of repeats, or 2 or 4 of contingency counts."),
    option("--no-counts", is_flag=True, help="No column counts repeats."),
    names_flag("--variables", "Graph trials: the columns of values."),
    names_flag(
        "--do",
        "Graph trials: COLUMN of names, x=COLUMN, or x if always forced.",
        values.listed_or_paired,
    ),
    names_flag("--hidden", "Graph trials: the variables never observed."),
    option("--states", is_flag=True, help="Graph trials: the values are not only yes or no."),
    option("--where", type=values.pair, multiple=True, metavar="COLUMN=VALUE", help="Keep rows."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--encoding", help="For text that is not UTF-8 or UTF-16, as in cp1250."),
)
