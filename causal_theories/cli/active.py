"""``causal-theories replay`` and ``suggest``: score the tests that were run, and those to come."""

from __future__ import annotations

import sys
import warnings
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from .. import active
from ..active import information_gain
from ..active.scores import GAINS
from ..errors import BadInput, ImpossibleEvidence, require_known
from ..evidence.notation import parse, parse_intervention
from ..evidence.trials import Trials
from ..files import atomic_write, write_table
from ..inference import infer
from ..theories.base import Theory
from .messages import warn
from .options import Output, object_options, output_options, readable, theory_options, trial_options
from .values import file_ending

_SHOWN = ["trial", "test", "outcome", "probability", "entropy_after", "possible"]
_SHOWN += ["expected_gain", "best_gain", "best_test"]
_RIVALS = {"probability": active.probability_gain, "positive": active.positive_testing}


def _tests(context: Any, parameter: Any, texts: tuple[str, ...]) -> list[Any] | None:
    """Placements in notation, or interventions as ``x=1,y=0`` or ``do(x=1, y=0)``."""
    tests: list[Any] = []
    for text in texts:
        forced = parse_intervention(text)
        tests += parse(text, outcomes=False)[0] if forced is None else [forced]
    return tests or None


_test_option = click.option(
    "--test",
    "tests",
    multiple=True,
    callback=_tests,
    metavar="TEST",
    help="Only these can be run: 'A AB', or x=1,y=0. Repeat it for more.  [default: all]",
)
_about_option = click.option(
    "--about", type=click.Choice(GAINS), default="all", show_default=True, help="What to learn."
)


def _shared_options(command: Any) -> Any:
    groups = (trial_options, object_options, theory_options, output_options)
    for add in reversed([*groups, _test_option, _about_option]):
        command = add(command)
    return command


@click.command()
@_shared_options
@click.option("--chosen", metavar="COLUMN", help="Whether each trial was chosen, or only seen.")
@click.option("--reported", metavar="COLUMN", help="The structure that the participant reported.")
@click.option("--options", is_flag=True, help="Give a row for each trial and available test.")
@click.option(
    "--summary",
    type=file_ending("csv", "tsv", "json", "jsonl"),
    metavar="FILE",
    help="Save the summary of each participant.",
)
def replay(
    trials: Trials,
    by: str | None,
    theory: Theory,
    output: Output,
    tests: list[Any] | None,
    options: bool,
    summary: Path | None,
    **given: Any,
) -> None:
    """Score each of TRIALS against the ideal learner, and summarise each participant.

    With --out the whole table is saved, and the summary is printed unless --summary saves it.

    \b
      causal-theories replay "AB+ A- C+"
      causal-theories replay log.csv --theory my_theory.py:either --out steps.csv
    """
    if not len(trials):
        raise BadInput('Give trials, such as "AB+ A+" or a file.')
    if summary and output.path and summary.resolve() == output.path.resolve():
        raise BadInput("--out and --summary name the same file. Give each its own.")
    if given["reported"] and trials.extra is not None:
        require_known([given["reported"]], list(trials.extra), "column for --reported:")
    with redirect_stdout(sys.stderr):  # whatever a theory prints must stay out of the answer
        table = steps = active.replay(theory, trials, by=by, available=tests, **given)
        shown = steps[[*[by] * bool(by), *_SHOWN]]
        if options:
            with warnings.catch_warnings(action="ignore"):  # the first replay gave them all
                shown = table = active.replay(
                    theory, trials, by=by, available=tests, options=True, **given
                )
    people = active.summarise_replay(steps).reset_index(drop=not by)
    text = f"Summary{' (approximate)' * ('approximate' in steps.attrs)}\n{_text(people)}"
    document = {"options" if options else "trials": table, "summary": people}
    # No file is replaced until both are complete.
    with ExitStack() as drafts:
        if summary:
            write_table(people, drafts.enter_context(atomic_write(summary)))
        output.show(
            table,
            "" if output.path else f"{_text(shown)}\n\n{text}",
            {name: part.to_dict("records") for name, part in document.items()}
            if output.as_json
            else None,
        )
    if output.path and not summary:
        click.echo(text)


def _text(table: pd.DataFrame) -> str:
    """pandas would print a blank count or outcome as ``<NA>``."""
    blank = table.select_dtypes(["Int64", "boolean"]).loc[:, lambda own: own.isna().any()]
    return readable(table.assign(**blank.astype("string").fillna("")))


@click.command()
@_shared_options
@click.option(
    "--score",
    type=click.Choice(["information", *_RIVALS]),
    default="information",
    help="Information gain in bits, probability gain or positive testing.  [default: information]",
)
@click.option("--top", type=click.IntRange(1), default=5, help="Tests to list.  [default: 5]")
def suggest(
    trials: Trials,
    by: str | None,
    theory: Theory,
    output: Output,
    tests: list[Any] | None,
    about: str,
    score: str,
    top: int,
    **given: Any,
) -> None:
    """List the best tests to run after TRIALS.

    \b
      causal-theories suggest "AB+ A-" --objects A,B,C,D
      causal-theories suggest --objects A,B,C --form threshold --k "{1: 1, 2: 1}" --about form
    """
    if not (trials.names or len(trials) or given["objects"]):
        raise BadInput('Give trials, such as "AB+ A+" or a file. Before any, give --objects.')
    if score in _RIVALS and about != "all":
        raise BadInput("--about is for information gain. Drop it, or drop --score.")
    best = {}
    for person, own in trials.groupby(by) if by else [(None, trials)]:
        with redirect_stdout(sys.stderr):
            try:
                posterior = infer(theory, own, **given)
            except ImpossibleEvidence as error:
                if not by:
                    raise
                warn(f"{by} {person!r}: {error}")
                continue
            rival = _RIVALS.get(score)
            values = rival(posterior, tests) if rival else information_gain(posterior, tests, about)
        best[person] = values.iloc[np.argsort(-values.to_numpy().round(12), kind="stable")[:top]]
    if not best:
        raise BadInput(f"No {by} has an answer. The warnings above say why.")
    table = (pd.concat(best, names=[by]) if by else best[None]).reset_index()
    useless = "\n\nEvery test scores 0." * all(not values.any() for values in best.values())
    output.show(table, readable(table) + useless)
