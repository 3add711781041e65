"""An agent beside the ideal and the random learner, on the same tasks."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..active.episodes import Episodes, scored
from ..active.game import Episode, Game, Policy
from ..active.learner import (
    built_in,
    keeping,
    play_agent,
    play_each,
    require_answer,
    require_scorable,
    tasks,
)
from ..approximate import marked
from ..display import html_table
from ..errors import BadInput, counted, require_level
from ..evidence.trials import Trials
from ..files import atomic_write, write_table
from ..numerics import Seed
from ..progress import shows_progress
from .intervals import mean_interval, share_difference_interval, share_interval
from .text import TextGame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BASELINES = ("ideal", "random")

_SHARES = ("accuracy", "observer_accuracy", "resolved", "failed")  # of the episodes
_MEASURES = (*_SHARES[:3], "entropy", "tests", "redundant", "efficiency", "lost_turns", "failed")
_ESTIMATE = ["mean", "low", "high"]


@shows_progress("Scoring an agent")
def score_agent(
    game: Game | TextGame,
    agent: Callable[[Any], Any] | Sequence[Episode],
    answer: Policy | None = None,
    *,
    episodes: int | None = None,
    truth: Any = None,
    about: Any = "all",
    level: float = 0.95,
    seed: Seed = None,
) -> AgentReport:
    """Let an agent play, and then the ideal and the random learner, with the same truths and noise.

    Ctrl-C stops the agent, and the report has the episodes that it had finished.

    Parameters
    ----------
    game, agent
        A `Game` with a function from the trials so far to the next test, or a `TextGame` with a
        function from the transcript to a reply. Or either with a list of finished episodes.
    answer, episodes, truth, about, seed
        As for `simulate_learner`.
    level
        Of the confidence intervals.
    """
    require_level(level)
    require_answer(answer)
    if not isinstance(game, Game | TextGame):
        raise BadInput(f"score_agent takes a Game(theory, objects) or a TextGame, not {game!r}.")
    rules = game.game if isinstance(game, TextGame) else game
    require_scorable(rules, about)
    if len(rules.answers.firsts()) == 1:
        raise BadInput(
            "Every hypothesis has the same answer, as where all have the same links. Say what to "
            "ask, as in Game(..., question=lambda hypothesis: hypothesis.theory)."
        )
    if not callable(agent):
        played = _finished(agent)
        if any(given is not None for given in (answer, episodes, truth, seed)):
            raise BadInput("Finished episodes take no answer=, episodes=, truth= or seed=.")
        answered = any(each.answer is not None or each.transcript for each in played)
    elif isinstance(game, TextGame):
        if answer is not None:
            raise BadInput("In a TextGame the agent writes its own answer. Drop answer=.")
        played = play_agent(partial(game.play, agent), tasks(rules, truth, episodes, seed))
        answered = True
    else:
        played = play_agent(partial(game.play, agent, answer), tasks(rules, truth, episodes, seed))
        answered = answer is not None

    same_tasks = [(episode.seed, episode.truth) for episode in played]
    with keeping(played):
        learners = {"agent": scored(rules, "agent", played, about, answered)}
        for policy in BASELINES:
            play = built_in(rules, policy, about)
            baseline = list(play_each(play, same_tasks, f"The {policy} learner"))
            learners[policy] = scored(rules, policy, baseline, about, answered=False)
    transcripts = {n: each.transcript for n, each in enumerate(played, 1) if each.transcript}
    return AgentReport(learners, transcripts, level)


def _finished(given: Any) -> list[Episode]:
    played = list(given) if isinstance(given, list | tuple) else [given]
    if not played or not all(isinstance(episode, Episode) for episode in played):
        raise BadInput("An agent is a function, or a list of the episodes that it has finished.")
    return played


@dataclass(frozen=True, repr=False, eq=False)
class AgentReport:
    """What `score_agent` found.

    Attributes
    ----------
    learners
        The `Episodes` of ``"agent"``, ``"ideal"`` and ``"random"``.
    transcripts
        Of a game in text, by episode.
    """

    learners: Mapping[str, Episodes]
    transcripts: Mapping[int, str]
    level: float

    @property
    def approximate(self) -> bool:
        """Whether any beliefs were sampled."""
        return any(each.approximate for each in self.learners.values())

    @property
    def log(self) -> Trials:
        """The agent's trials, with each one's ``episode``, ``truth`` and ``answer``."""
        return self.learners["agent"].trials

    @property
    def played(self) -> list[Episode]:
        """The agent's episodes, which `score_agent` takes again, alone or with more."""
        return self.learners["agent"].played

    def log_table(self) -> pd.DataFrame:
        """The `log` in a layout that `read_trials` knows. Even unforced variables have a flag."""
        frame = self.log.to_frame()
        shown = [name for trial in self.log.observations for name, _ in trial.do + trial.seen]
        return frame.assign(**{f"do({v})": False for v in shown if f"do({v})" not in frame})

    def scores(self) -> pd.DataFrame:
        """Each learner's mean on each measure, with its confidence interval."""
        rows = {}
        for measure in _MEASURES:
            interval = share_interval if measure in _SHARES else mean_interval
            for name in self.learners:
                rows[measure, name] = interval(self._values(name, measure), self.level)
        table = self._table(rows, ["measure", "learner"]).clip(lower=0)
        table.loc[["efficiency"]] = table.loc[["efficiency"]].clip(upper=1)
        return table

    def differences(self) -> pd.DataFrame:
        """The agent's measures less each baseline's, paired by episode."""
        rows = {}
        for measure in _MEASURES:
            interval = share_difference_interval if measure in _SHARES else mean_interval
            for name in BASELINES:
                gaps = self._values("agent", measure) - self._values(name, measure)
                rows[measure, name] = interval(gaps, self.level)
        return self._table(rows, ["measure", "baseline"])

    def uncertainty(self) -> pd.DataFrame:
        """The entropy over hypotheses that each learner's first trials leave, in bits.

        An episode that has ended keeps its last value. One that refuted the theory has none.
        """
        longest = max(int(each.summary["tests"].max()) for each in self.learners.values())
        rows = {}
        for name, each in self.learners.items():
            curves = each.summary[["entropy"]].to_numpy().repeat(longest + 1, axis=1)
            steps = each.steps
            curves[steps["episode"] - 1, steps["trial"] - 1] = steps["entropy_before"]
            for trial, entropies in enumerate(curves.T):
                rows[name, trial] = mean_interval(entropies, self.level)
        return self._table(rows, ["learner", "trial"]).clip(lower=0)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw `uncertainty`, with its intervals as bands."""
        from .figure import plot_uncertainty

        return plot_uncertainty(self.uncertainty(), self._heading(), ax)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the log, the tables and the plot into a folder that holds none of them yet."""
        from matplotlib.figure import Figure

        from ..plot import save

        summaries = {name: each.summary for name, each in self.learners.items()}
        tables = {
            "log.csv": self.log_table(),
            "episodes.csv": pd.concat(summaries, names=["learner"]),
            "scores.csv": self.scores(),
            "differences.csv": self.differences(),
            "uncertainty.csv": self.uncertainty(),
        }
        if self.approximate:
            tables |= {n: t.assign(approximate=True) for n, t in tables.items() if n != "log.csv"}
        if self.transcripts:
            transcripts = pd.Series(self.transcripts, name="transcript").rename_axis("episode")
            tables["transcripts.jsonl"] = transcripts.to_frame()
        paths = {name: Path(folder, name).expanduser() for name in [*tables, "uncertainty.png"]}
        for path in paths.values():
            if path.exists():  # an agent's episodes may have cost money, and cannot be run again
                raise BadInput(f"{path} exists. Choose another folder, or remove that file.")
        with ExitStack() as stack:  # no file appears until all are complete
            drafts = {name: stack.enter_context(atomic_write(path)) for name, path in paths.items()}
            for name, table in tables.items():
                write_table(table, drafts[name])
            figure = Figure(figsize=(5.5, 3.6), layout="constrained")
            save(self.plot(figure.subplots()), drafts["uncertainty.png"])

    def _values(self, learner: str, measure: str) -> np.ndarray:
        summary = self.learners[learner].summary
        summary = summary.assign(
            resolved=summary["resolved_after"].notna(), failed=summary["error"].notna()
        )
        return summary[measure].to_numpy(float)

    def _table(self, rows: Mapping[Any, Any], names: list[str]) -> pd.DataFrame:
        index = pd.MultiIndex.from_tuples(rows, names=names)
        return marked(pd.DataFrame(list(rows.values()), index, _ESTIMATE), self.approximate)

    def _heading(self) -> str:
        count = len(self.learners["agent"].summary)
        heading = counted(count, "episode") + (f", {self.level:.0%} intervals" if count > 1 else "")
        return f"{heading}; approximate" if self.approximate else heading

    def _glance(self) -> pd.DataFrame:
        cells: dict[str, dict[str, str]] = {name: {} for name in self.learners}
        for (measure, name), mean, low, high in self.scores().itertuples():
            interval = "" if np.isnan(low) else f" [{low:.2f}, {high:.2f}]"
            cells[name][measure] = "" if np.isnan(mean) else f"{mean:.2f}{interval}"
        return pd.DataFrame(cells)

    def __repr__(self) -> str:
        return f"AgentReport({self._heading()})\n{self._glance().to_string()}"

    def _repr_html_(self) -> str:
        return html_table(f"An agent and its baselines: {self._heading()}", self._glance())
