"""``causal-theories replay``: score the tests that people ran."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ..active import replay, summarise_replay
from ..errors import BadInput
from ..evidence.kinds import Trial
from ..evidence.trials import Trials
from ..files import atomic_write, write_table
from ..files.writing import TABLE_FORMATS
from ..theories.base import Theory
from .command import PlainCommand
from .flags import names_flag, object_flags, test_flags
from .messages import plain_errors
from .output import Output, echo, flagged, output_flags, prints_to_stderr, titled
from .overwriting import OutputFile
from .theory_flags import theory_flags
from .trial_flags import column_for, trial_flags

_PRINTED_COLUMNS = [
    *("trial", "test", "outcome", "probability", "entropy_after", "possible"),
    *("expected_gain", "best_gain", "best_test"),
]


@click.command("replay", cls=PlainCommand)
@trial_flags
@object_flags
@theory_flags
@output_flags
@test_flags
@click.option("--chosen", metavar="COLUMN", help="Whether each trial was chosen, or only seen.")
@click.option("--reported", metavar="COLUMN", help="The structure that the participant reported.")
@click.option(
    "--episode", metavar="COLUMN", help="Tells a participant's episodes apart. Each starts afresh."
)
@click.option("--transfer", is_flag=True, help="Carry the parameters from one episode to the next.")
@names_flag("--columns", "Compute only these columns of the table of trials.")
@click.option("--options", is_flag=True, help="Give a row for each trial and available test.")
@click.option(
    "--summary", type=OutputFile(*TABLE_FORMATS), help="Save the summary of each participant."
)
def command(
    trials: Trials,
    by: str | None,
    episode: str | None,
    theory: Theory,
    output: Output,
    tests: list[Trial] | None,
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
    if given["reported"]:
        given["reported"] = column_for("--reported", given["reported"], trials)
    if options and given["columns"]:
        raise BadInput("--columns is for the table of trials. Drop it, or drop --options.")
    split = [by] if by else []
    if episode:
        split.append(column_for("--episode", episode, trials))
    elif given["transfer"]:
        raise BadInput("--transfer needs episodes. Name their column with --episode.")
    with prints_to_stderr(), plain_errors(available="--test"):
        table = steps = replay(
            theory, trials, by=list(dict.fromkeys(split)) or None, available=tests, **given
        )
        groups = steps.columns[: steps.columns.get_loc("trial")]  # which may gain the participant
        shown = [*groups, *(name for name in _PRINTED_COLUMNS if name in steps)]
        printed = steps if given["columns"] else steps[shown]
        if options:
            printed = table = replay(
                theory,
                trials,
                by=list(dict.fromkeys(split)) or None,
                available=tests,
                options=True,
                **given,
            )
    people = summarise_replay(steps)
    has_summary = len(people.columns) > 0  # --columns may leave nothing to summarise
    people = people.reset_index(drop=not split)
    approximate = bool(steps.attrs.get("approximate"))
    summary_text = titled("Summary", people.rename_axis(columns=None), approximate)

    text, document = "", None
    if output.as_json:
        document = {
            "options" if options else "trials": table.to_dict("records"),
            "summary": people.to_dict("records"),
            "approximate": approximate,
        }
    elif not output.path:
        text = titled("Trials", printed.rename_axis(columns=None), approximate)
        if has_summary:
            text += f"\n\n{summary_text}"
    with ExitStack() as drafts:  # no file is replaced until both are complete
        if summary:
            write_table(flagged(people, approximate), drafts.enter_context(atomic_write(summary)))
        output.show(flagged(table, approximate), text, document)
    if output.path and has_summary and not summary:
        echo(summary_text)
