"""``causal-theories play``: try a game at the terminal, and see how the ideal learner does."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click
import pandas as pd

from ..active.answers import Question, full_name
from ..active.game import Game, IllegalMove
from ..active.learner import require_scorable
from ..agents import AgentReport, TextGame, score_agent
from ..agents.moves import read_move
from ..evidence.kinds import Trial
from ..files import write_table
from ..files.writing import TABLE_FORMATS
from ..theories.base import Theory
from . import values
from .command import PlainCommand
from .flags import names_flag, test_flags
from .messages import plain_errors
from .output import captioned, echo
from .overwriting import OutputFile
from .theory_flags import theory_flags

_PROMPT = """\
$task

You have $budget. Type one move on each line:
$moves
You may answer early, or type 'quit'."""

_USUAL_OBJECTS = "ABCD"
_FREE_MISTAKES = 5  # in a row; a person's slips cost nothing, but a stuck pipe must come to an end
_SHOWN = {
    "test": "test",
    "outcome": "outcome",
    "expected_gain": "expected gain",
    "best_gain": "best gain",
    "best_test": "best test",
    "entropy_after": "uncertainty left",
}


@click.command("play", cls=PlainCommand)
@names_flag("--objects", "The objects or variables.  [default: A,B,C,D]", values.objects)
@names_flag("--hidden", "Variables that can be neither seen nor set.")
@click.option("--budget", type=click.IntRange(1), default=10, help="The most tests.  [default: 10]")
@click.option("--seed", type=click.IntRange(0), help="The same seed sets the same task.")
@theory_flags
@click.option("--pool", is_flag=True, help="Train on the trials of all participants together.")
@test_flags
@click.option("--out", type=OutputFile(*TABLE_FORMATS), help="Save your trials, for replay.")
def command(
    theory: Theory,
    objects: Any,
    hidden: Any,
    budget: int,
    seed: int | None,
    tests: list[Trial] | None,
    about: str,
    out: Path | None,
    pool: bool,  # which the theory's flags have already read
) -> None:
    """Find a hidden causal structure, then see how the ideal learner does on the same task.

    \b
      causal-theories play
      causal-theories play --form noisy-or --strength 0.8 --objects A,B,C --seed 1
      causal-theories play --theory my_theory.py:dags --objects x,y,z
    """
    if objects is None and click.get_current_context().params["theory"] is None:
        objects = _USUAL_OBJECTS
    with plain_errors(available="--test"):
        game = Game(theory, objects, budget, available=tests, hidden=hidden or ())
        require_scorable(game, about)
        if len(game.answers.firsts()) == 1:  # the links are known, so ask for the whole hypothesis
            game.answers = Question(game.prior, game.space, full_name)
    text = TextGame(game, _PROMPT)
    echo(text.reset(seed))
    while game.result is None:  # each turn spends some of the budget, or ends the episode
        reply = _reply(game)
        if reply is None:
            game.answer(None)
        else:
            echo(text.step(reply))
    episode = game.result
    report = score_agent(game, [episode], about=about)
    if episode.answer is None:
        verdict = "You gave no answer."
    elif episode.accuracy == 1:
        verdict = "You are right."
    else:
        verdict = "Your answer fits several." if episode.accuracy else "You are wrong."
    echo(f"\n{verdict} The truth: {full_name(episode.truth)}")
    echo(_comparison(report))
    echo(f"\nTo play this task again, add --seed {episode.seed}")
    if out:
        write_table(report.log_table(), out)


def _reply(game: Game) -> str | None:
    """The next line that is a move, or None if the player has left."""
    for tries_left in reversed(range(1 + _FREE_MISTAKES)):
        click.echo("> ", nl=False)
        line = sys.stdin.readline()
        if not (line and sys.stdin.isatty()):
            echo(line.rstrip("\n"))  # a terminal has shown it already
        if not line or line.strip().casefold() == "quit":
            return None
        try:
            read_move(game, line)
            break
        except IllegalMove as error:
            if tries_left:
                echo(str(error))
    return line


def _comparison(report: AgentReport) -> str:
    """The player's trials and the ideal learner's, and what each set of trials shows."""
    parts = []
    for name, title in (("agent", "Your tests"), ("ideal", "The ideal learner's tests")):
        played = report.learners[name]
        if len(played.steps):
            shown = [key for key in _SHOWN if name == "agent" or not key.startswith("best")]
            steps = played.steps[shown].rename(columns=_SHOWN).rename_axis(columns=None)
            if steps["outcome"].dtype == pd.BooleanDtype():
                steps["outcome"] = steps["outcome"].map({True: "on", False: "off"})
            table = steps.to_string(index=False, float_format="{:.2f}".format, na_rep="")
            belief = played.summary["reported"].iloc[0]
            parts.append(
                f"\n{captioned(title, report.approximate)}, scored in bits\n{table}\n"
                f"After these, the true structure has probability {belief:.2f}."
            )
    return "\n".join(parts)
