"""The groups of flags that commands share. Each decorator hands its command loaded values.

==================  ===========================================================================
Decorator           Arguments that the command receives
==================  ===========================================================================
``trial_options``   ``trials``, and ``by``: the column of participants, or None for one learner
``theory_options``  ``theory``, trained if there were training trials
``object_options``  ``objects`` and ``known``, as `infer` takes them
``output_options``  ``output``, an `Output`
==================  ===========================================================================
"""

from __future__ import annotations

import dataclasses
import functools
import os
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd
from click import option

from .. import forms
from ..errors import BadInput, listing, require_known
from ..evidence.trials import Trials
from ..files import atomic_write, format_table, participant_column, read_trials, write_table
from ..files.cells import key
from ..files.writing import format_json
from ..inference import infer
from ..theories.base import Theory
from ..theories.blickets.theory import BlicketTheory
from . import values
from .messages import THEORY_MODULE, Refusal, plainly, warn

FORMS: dict[str, Any] = {
    "activation": forms.ActivationLaw,
    "threshold": forms.Threshold,
    "all-causes": forms.AllCauses,
    "noisy-or": forms.NoisyOr,
    "noisy-and-not": forms.NoisyAndNot,
    "linear": forms.Linear,
    "sigmoid": forms.Sigmoid,
    "by-count": forms.ByCount,
}
_READING = "causal_theories.reading"


def _group(load: Callable[..., dict[str, Any]], *flags: Any) -> Callable[[Any], Any]:
    """A decorator that adds flags to a command, and gives it what ``load`` makes of them."""

    def add_flags(function: Any) -> Any:
        return functools.reduce(lambda so_far, flag: flag(so_far), reversed(flags), function)

    own = [parameter.name for parameter in add_flags(click.Command("")).params]

    def decorator(command: Any) -> Any:
        @functools.wraps(command)
        def loaded(**given: Any) -> Any:
            mine = {name: given.pop(name) for name in own if name}
            return command(**given, **load(**mine))

        return add_flags(loaded)

    return decorator


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_file(source: str) -> bool:
    like_a_path = re.search(r"[/\\]|\.[a-zA-Z]", re.sub(r"\{[^{}]*\}", "", source))
    return source == "-" or bool(like_a_path) or os.path.exists(source)


def load_trials(sources: Sequence[str]) -> Trials:
    """Trials from notation, or from files read with the running command's column flags."""
    files = list(filter(_is_file, sources))
    if not files:
        return Trials.of(" ".join(sources))
    if other := [source for source in sources if source not in files]:
        raise BadInput(f"There is no file {other[0]!r}. Give either files or notation, not both.")
    with plainly(objects="objects-column"):
        return read_trials(files, **click.get_current_context().meta.get(_READING, {}))


def _several_participants(trials: Trials) -> str | None:
    """The usual column of participants, if it has more than one."""
    column = participant_column(trials)
    return (
        column
        if trials.extra is not None and column and trials.extra[column].nunique() > 1
        else None
    )


def _trials(sources: Sequence[str], by: str | None, pool: bool, **flags: Any) -> dict[str, Any]:
    if by and pool:
        raise BadInput("--by splits the trials, and --pool joins them. Drop one.")
    context = click.get_current_context()
    if not any(map(_is_file, [*sources, *context.params.get("train", ())])):
        for name in (name for name, value in flags.items() if value not in (None, False, ())):
            raise BadInput(f"{_flag(name)} is for reading files, and none is given. Drop it.")
    where: dict[str, list[str]] = {}
    for column, value in flags["where"]:
        where.setdefault(column, []).append(value)
    flags["objects"], bit_names = flags.pop("objects_column"), flags.pop("bit_names")
    flags |= {"where": where, "bits": bit_names or flags["bits"], "hidden": flags["hidden"] or ()}
    if flags.pop("no_counts"):
        flags["counts"] = False
    context.meta[_READING] = flags
    trials = load_trials(sources)
    if {getattr(trial, "outcome", True) for trial in trials.distinct} == {None}:
        warn("Every outcome is blank, so the trials tell nothing.")
    extra = pd.DataFrame() if trials.extra is None else trials.extra
    if by is not None:
        by = by if by in extra else next((c for c in extra if key(c) == key(by)), by)
        require_known([by], list(extra), "column for --by:")
    elif pool:
        trials = trials.pooled()
    else:
        by = _several_participants(trials)
    return {"trials": trials, "by": by}


def _names(flag: str, help: str, type: Any = values.names) -> Any:
    return option(flag, type=type, metavar="NAMES", help=help)


trial_options = _group(
    _trials,
    click.argument("sources", nargs=-1, metavar="[TRIALS]..."),
    option("--by", metavar="COLUMN", help="The participants' column, if its name is unusual."),
    option("--pool", is_flag=True, help="Give all participants' trials to one learner."),
    _names("--objects-column", "The column of objects, or one for each: A,B,C.", values.columns),
    option("--outcome", "--outcome-column", "outcome", metavar="COLUMN", help="The outcomes."),
    option("--separator", help="What stands between names in a cell. '' splits AB."),
    option("--bits", is_flag=True, help="The objects are bit strings, for A, B, C and so on."),
    _names("--bit-names", "The objects are bit strings, for these names."),
    _names("--counts", "The column of repeats, or 2 or 4 of contingency counts."),
    option("--no-counts", is_flag=True, help="No column counts repeats."),
    _names("--variables", "Graph trials: the columns of values."),
    _names(
        "--do",
        "Graph trials: COLUMN of names, x=COLUMN, or x if always forced.",
        values.listed_or_paired,
    ),
    _names("--hidden", "Graph trials: the variables never observed."),
    option("--where", type=values.pair, multiple=True, metavar="COLUMN=VALUE", help="Keep rows."),
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    option("--encoding", help="For text that is not UTF-8, UTF-16 or Windows-1252."),
)


def load_theory(spec: str) -> Theory:
    """Run ``file.py`` and take its theory ``name``, given ``file.py:name``."""
    file, name = spec.rsplit(":", 1) if re.search(r":\w*$", spec) else (spec, "")
    path = Path(file).expanduser()
    if not path.is_file():
        raise BadInput(f"There is no file {file!r}. Write --theory file.py:name.")
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        with redirect_stdout(sys.stderr):
            defined = runpy.run_path(str(path), run_name=THEORY_MODULE)
    except SyntaxError as error:
        raise Refusal(f"{error.filename or file}, line {error.lineno}: {error.msg}") from None
    theories = {key: item for key, item in defined.items() if isinstance(item, Theory)}
    if not name and len(theories) == 1:
        return theories.popitem()[1]
    if not name or (name in defined and name not in theories):
        raise BadInput(
            f"Write --theory {file}:name, where the name is that of a theory object such as "
            f"BlicketTheory(...). The file's theories: {listing(theories)}."
        )
    require_known([name], theories, f"theory in {file}:")
    return theories[name]


def _blicket_theory(form: str = "activation", **given: Any) -> Theory:
    own = {f.name: given.pop(f.name) for f in dataclasses.fields(BlicketTheory) if f.name in given}
    fields = {name: {f.name: f for f in dataclasses.fields(kind)} for name, kind in FORMS.items()}
    for name in given.keys() - fields[form].keys():
        takers = " or ".join(other for other in FORMS if name in fields[other])
        raise BadInput(f"The {form} form takes no {_flag(name)}. Use --form {takers}.")
    needed = (name for name, f in fields[form].items() if f.default is dataclasses.MISSING)
    if missing := [_flag(name) for name in needed if name not in given]:
        raise BadInput(f"The {form} form needs {' and '.join(missing)}.")
    return BlicketTheory(FORMS[form](**given), **own)


def _theory(
    theory: str | None, train: Sequence[str], train_objects: Any, train_known: Any, **flags: Any
) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value is not None}
    if theory is not None and given:
        raise BadInput(f"--theory gives the whole theory. Set {_flag(min(given))} in its file.")
    loaded = _blicket_theory(**given) if theory is None else load_theory(theory)
    if train or train_known:
        with plainly("In training: ", objects="train-objects", known="train-known"):
            objects = train_objects or (None if train else list(train_known))
            trials = load_trials(train)
            if click.get_current_context().params.get("pool"):
                trials = trials.pooled()
            loaded = infer(loaded, trials, objects=objects, known=train_known).transfer()
    elif train_objects:
        raise BadInput("--train-objects needs training. Add --train or --train-known.")
    return {"theory": loaded}


def _parameter(flag: str, help: str) -> Any:
    return option(flag, type=values.parameter, metavar="VALUE", help=help)


theory_options = _group(
    _theory,
    option("--form", type=click.Choice(FORMS, False), help="[default: activation]"),
    _parameter("--k", "threshold: how many causes it takes."),
    _parameter("--strength", "noisy-or, noisy-and-not, linear: of each cause."),
    _parameter("--background", "The same forms: P(effect) with no cause."),
    _parameter("--bias", "sigmoid: the count at which P(effect) is 1/2."),
    _parameter("--gain", "sigmoid: how steeply P(effect) rises."),
    option("--table", type=values.parameters, metavar="VALUES", help="by-count: as in 0,1,0."),
    _parameter("--miss", "P(an effect goes unseen)."),
    _parameter("--false-alarm", "P(an effect is seen where there was none)."),
    _parameter("--base-rate", "P(an object is a cause).  [default: 1/2]"),
    option("--min-causes", type=int, help="The fewest causes."),
    option("--max-causes", type=int, help="The most causes."),
    option("--theory", metavar="FILE.py:NAME", help="Any theory, in place of the flags above."),
    option("--train", multiple=True, metavar="TRIALS", help="Earlier trials with other objects."),
    _names("--train-objects", "As --objects, for the training.", values.objects),
    _names("--train-known", "As --known, for the training.", values.known),
)

object_options = _group(
    dict,
    _names("--objects", "All objects, tried or not: A,B,C or name=type,...", values.objects),
    _names("--known", "Known causes or links: A=yes,B=no or 'x->y=yes'.", values.known),
)


class Output(NamedTuple):
    """Where a result goes: ``as_json`` is ``--json``, and ``path`` is ``--out``."""

    as_json: bool
    path: Path | None

    def show(self, table: pd.DataFrame | pd.Series, text: str = "", document: Any = None) -> None:
        """Print or save a tidy table.

        ``text`` stands in for it on the screen, and ``document`` under ``--json``.
        """
        if self.as_json:
            text = format_table(table, "json") if document is None else format_json(document)
        if self.path is None:
            click.echo((text or readable(table)).rstrip("\n"))
        elif self.as_json:
            with atomic_write(self.path) as draft:
                draft.write_bytes(text.encode())
        else:
            write_table(table, self.path)


def readable(table: pd.DataFrame | pd.Series) -> str:
    """A table as text, in which a small number keeps its size and is not rounded to 0."""
    frame = pd.DataFrame(table)
    numbered = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    return frame.to_string(
        index=not numbered,
        na_rep="",
        float_format=lambda x: f"{x:.1e}" if 0 < abs(x) < 5e-5 else f"{x:.4f}",
    )


def _output(as_json: bool, out: Path | None) -> dict[str, Any]:
    if as_json and out and out.suffix.lower() != ".json":
        raise BadInput(f"--json cannot be saved as {out}. End the name in .json, or drop --json.")
    return {"output": Output(as_json, out)}


output_options = _group(
    _output,
    option("--json", "as_json", is_flag=True, help="Answer in JSON."),
    option(
        "--out",
        type=values.file_ending("csv", "tsv", "json", "jsonl"),
        metavar="FILE",
        help="Save the answer as .csv, .tsv, .json or .jsonl, and print nothing.",
    ),
)
