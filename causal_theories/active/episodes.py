"""Score some finished games, by replaying their trials as the ideal learner would see them."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import marked
from ..display import html_table
from ..evidence.kinds import Trial
from ..evidence.trials import Trials
from ..progress import progress_bar
from .answers import full_name
from .game import Episode, Game
from .replay import replay, summarise_replay


class AgentFailed(UserWarning):
    """An agent raised an error or broke a rule, and lost some episodes."""


@dataclass(frozen=True, repr=False, eq=False)
class Episodes:
    """What a learner did.

    Attributes
    ----------
    trials
        All its trials, with a column ``episode`` for `replay`'s ``by``, and each episode's
        ``truth`` and ``answer`` as text.
    steps
        Their `replay`, in which ``reported`` is the probability of the true structure.
    summary
        `summarise_replay` of the steps, with each episode's ``seed``, ``truth``, ``answer``,
        ``lost_turns`` and ``error``. ``observer_accuracy`` is whether the most probable structure
        at the end is the true one, where ties share the credit. ``accuracy`` is whether the
        learner's answer is, and is the same for a learner that is not asked for one.
    played
        Each `Episode`. `score_agent` takes such a list, so several runs can be scored as one.
    """

    policy: str
    trials: Trials
    steps: pd.DataFrame
    summary: pd.DataFrame
    played: list[Episode]

    @property
    def approximate(self) -> bool:
        """Whether any of the learner's beliefs were sampled."""
        return bool(self.steps.attrs.get("approximate"))

    def means(self) -> pd.Series:
        """Over episodes. ``resolved`` is the share that left one hypothesis."""
        summary = self.summary.assign(resolved=self.summary["resolved_after"].notna())
        names = ["tests", "resolved", "resolved_after", "redundant", "efficiency", "accuracy"]
        means = summary[names].astype(float).mean().rename(self.policy).rename_axis(None)
        return marked(means, self.approximate)

    def _heading(self) -> str:
        heading = f"{len(self.summary):,} of a simulated {self.policy} learner"
        return f"{heading}; approximate" if self.approximate else heading

    def __repr__(self) -> str:
        means = self.means().to_string(float_format="{:.3f}".format)
        return f"Episodes({self._heading()})\n{means}"

    def _repr_html_(self) -> str:
        return html_table(f"Episodes: {self._heading()}", self.means(), digits=3)


def scored(
    game: Game, name: str, played: Sequence[Episode], about: Any, answered: bool
) -> Episodes:
    """``answered`` says whether the learner was asked for answers of its own."""
    _warn_of_failures(played)
    # A replay has no row for an episode with no trial, so give that one a trial that shows nothing.
    nothing = game.space.outcomes(game.all_tests.each[0])[0].blank()
    assert nothing is not None
    padded = [list(episode.trials) or [nothing] for episode in played]
    is_real = np.repeat([len(episode.trials) > 0 for episode in played], list(map(len, padded)))
    log = _log(game, played, padded)
    steps = replay(
        game.theory,
        log,
        objects=game.objects,
        by="episode",
        available=game.available,
        chosen=is_real,
        about=about,
        reported={number: episode.truth for number, episode in enumerate(played, 1)},
    )
    observed = []
    with progress_bar(len(played), "Scoring answers") as bar:
        for episode in played:
            observed.append(game.answers.observer_credit(episode.trials, episode.truth))
            bar.update()
    summary = summarise_replay(steps).assign(
        truth=[full_name(each.truth) for each in played],
        accuracy=[
            each.accuracy if answered or each.error else credit
            for each, credit in zip(played, observed)
        ],
        observer_accuracy=observed,
        answer=[each.answer for each in played],
        lost_turns=[each.lost_turns for each in played],
        error=[each.error for each in played],
        seed=[each.seed for each in played],
    )
    real = np.flatnonzero(is_real)
    steps = steps.iloc[real].reset_index(drop=True)
    return Episodes(name, log.take(real), steps, summary, list(played))


def _log(game: Game, played: Sequence[Episode], histories: list[list[Trial]]) -> Trials:
    answers = game.structures
    about_each = pd.DataFrame(
        {
            "episode": np.arange(1, len(played) + 1),
            "truth": [answers.write(answers.read(episode.truth)) for episode in played],
            "answer": [episode.answer for episode in played],
        }
    )
    extra = about_each.loc[about_each.index.repeat(list(map(len, histories)))]
    log = game.record([trial for history in histories for trial in history])
    log.extra = extra.reset_index(drop=True)
    return log


def _warn_of_failures(played: Sequence[Episode]) -> None:
    failed = [number for number, episode in enumerate(played, 1) if episode.error]
    if failed:
        warnings.warn(
            f"The agent lost {len(failed):,} of {len(played):,} episodes to errors, which are in "
            f"the summary. The first, in episode {failed[0]}: {played[failed[0] - 1].error}",
            AgentFailed,
            stacklevel=5,
        )
