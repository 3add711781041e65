"""``causal-theories suggest``: score the tests that could come next."""

from __future__ import annotations

from typing import Any

import click
import numpy as np
import pandas as pd

from ..active import information_gain, score_tests
from ..active.scores import SCORES
from ..errors import BadInput, TooLarge
from ..evidence.kinds import Trial
from ..evidence.trials import Trials
from ..inference import infer
from ..theories.base import Theory
from .command import PlainCommand
from .flags import object_flags, test_flags
from .output import Output, flagged, output_flags, prints_to_stderr, readable
from .participants import answer_each
from .theory_flags import theory_flags
from .trial_flags import trial_flags

# --score takes the first word of a score's name.
_OTHER_SCORES = {name.split("_")[0]: name for name, score in SCORES.items() if not score.about}
_TIE_DECIMALS = 12  # scores that differ only by rounding error keep the order of their tests


@click.command("suggest", cls=PlainCommand)
@trial_flags
@object_flags
@theory_flags
@output_flags
@test_flags
@click.option(
    "--score",
    type=click.Choice(["information", *_OTHER_SCORES]),
    default="information",
    help="Information gain in bits, probability gain or positive testing.  [default: information]",
)
@click.option("--top", type=click.IntRange(1), default=5, help="Tests to list.  [default: 5]")
def command(
    trials: Trials,
    by: str | None,
    theory: Theory,
    output: Output,
    tests: list[Trial] | None,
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
    if score in _OTHER_SCORES and about != "all":
        raise BadInput("--about is for information gain. Drop it, or drop --score.")

    def best_tests(seen: Trials) -> pd.DataFrame:
        posterior = infer(theory, seen, **given)
        try:
            if score in _OTHER_SCORES:
                scores = score_tests(posterior, _OTHER_SCORES[score], tests)
            else:
                scores = information_gain(posterior, tests, about)
        except TooLarge as error:
            raise TooLarge(f"{error} Here, tests are listed with --test.") from None
        order = np.argsort(-scores.to_numpy().round(_TIE_DECIMALS), kind="stable")
        # A column keeps its name, so that people line up whether or not they were sampled.
        name = str(scores.name).partition(" (")[0]
        approximate = posterior.approximate or bool(scores.attrs.get("approximate"))
        return flagged(scores.iloc[order[:top]].to_frame(name), approximate)

    with prints_to_stderr():
        if by:
            answers, _ = answer_each(trials, by, best_tests)
            table = pd.concat(answers, names=[by])
        else:
            table = best_tests(trials)
    if "approximate" in table:
        table["approximate"] = table["approximate"].notna()
    text = readable(table.reset_index())
    if not table.iloc[:, 0].any():
        text += "\n\nEvery test scores 0."
    output.show(table.reset_index(), text)
