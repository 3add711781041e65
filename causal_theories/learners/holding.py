"""Learners that hold one structure at a time, and revise it after each trial.

A report shows which structure is held. Where a trial has no report, the learner revises unseen, and
the forward algorithm of hidden Markov models sums over all that it may then hold. With S
structures, a moment costs one revision if every trial has a report, and otherwise S revisions for
each time at which the structure may last have changed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from ..errors import BadInput, number, require_known
from ..evidence.kinds import Observation
from ..numerics import Array, most_floats, require_within
from ..theories.base import Theory
from .base import Learner, require_theory
from .moments import Moments
from .structure_table import ABSENT, GENERATIVE, StructureTable

STARTS = ("empty", "prior")

_ROUNDING = 1e-9  # how far above 0 arithmetic may leave the log of a certainty


class Situations(Moments):
    """Moments just after a trial, each with what the learner ``held`` just before it.

    ``since`` is the number of trials that it had seen when that structure last changed.
    """

    def __init__(self, moments: Moments, rows: Sequence[tuple[int, ...]]) -> None:
        episode, after, held, since = np.array(rows, int).reshape(-1, 4).T
        super().__init__(
            moments.table, moments.episodes, episode.tolist(), after.tolist(), moments.room
        )
        self.held, self.since = held, since

    @cached_property
    def keeping(self) -> Array:
        """The held structure as a distribution, as (situations, structures)."""
        return (self.held[:, None] == np.arange(self.table.size)).astype(float)


class _Step(NamedTuple):
    """One trial of an episode: its rows among the situations, and what was reported after it."""

    rows: slice
    reported: Sequence[int] | None


@dataclass(frozen=True)
class HoldsOne(Learner):
    """A subclass defines `revised`. An episode starts from the ``"empty"`` structure or the prior.

    Attributes
    ----------
    counts_recent
        Whether `revised` reads ``since``. If not it is 0, which leaves fewer situations.
    """

    _: KW_ONLY
    start: str = "empty"
    smooth: ClassVar = True
    counts_recent: ClassVar = False

    def __post_init__(self) -> None:
        require_known([self.start], STARTS, "start")

    def revised(self, situations: Situations) -> Array:
        """The probability of holding each structure next, as (situations, structures)."""
        raise NotImplementedError

    def reports(self, moments: Moments) -> Array:
        key = (self.start, self.counts_recent)
        plan = moments.kept(key, lambda: _Forward(moments, *key))
        revised = np.zeros((0, moments.table.size))
        if len(plan.situations):
            revised = self.revised(plan.situations)
        moments.approximate |= plan.situations.approximate
        return plan.reports(revised)


class _Forward:
    """Every situation that the reports leave open, and the sum over them."""

    def __init__(self, moments: Moments, start: str, counts_recent: bool) -> None:
        table = moments.table
        self.size, self.counts_recent = table.size, counts_recent
        self.start = table.sparsest if start == "empty" else np.exp(table.log_prior)
        self.asked = list(zip(moments.episode, moments.after))
        lengths: dict[int, int] = {}
        for episode, after in self.asked:
            lengths[episode] = max(after, lengths.get(episode, 0))

        rows: list[tuple[int, ...]] = []
        limit = most_floats() / (table.size * (1 + len(table.links)))
        self.steps: dict[int, list[_Step]] = {}
        for episode, length in lengths.items():
            reports, self.steps[episode] = moments.episodes[episode].reports, []
            states = [(held, 0) for held in reports.get(0, np.flatnonzero(self.start).tolist())]
            for count in range(1, length + 1):
                step = _Step(slice(len(rows), len(rows) + len(states)), reports.get(count))
                self.steps[episode].append(step)
                rows += [(episode, count, *state) for state in states]
                require_within(
                    len(rows),
                    limit,
                    "Where trials have no report, this learner may be in at least {} situations",
                    "Use fewer objects, or a learner that holds no one structure.",
                )
                states = self._next_states(states, count, step.reported)
        self.situations = Situations(moments, rows)

        # Where every trial has a report, each moment is just one of the situations.
        self.shortcut = None
        if len(rows) == sum(lengths.values()) and min(moments.after) > 0:
            self.shortcut = np.array([self.steps[i][k - 1].rows.start for i, k in self.asked])

    def _next_states(
        self, states: list[tuple[int, int]], count: int, reported: Sequence[int] | None
    ) -> list[tuple[int, int]]:
        """Each (held, since) that may follow a trial."""
        allowed = range(self.size) if reported is None else reported
        if not self.counts_recent:
            return [(held, 0) for held in allowed]
        before = {held for held, _ in states}
        stayed = [state for state in states if state[0] in allowed]
        return stayed + [(held, count) for held in allowed if before != {held}]

    def reports(self, revised: Array) -> Array:
        """From the revision in each situation to the distribution at each moment."""
        if self.shortcut is not None:
            return revised[self.shortcut]
        beliefs = {episode: self._follow(episode, revised) for episode in self.steps}
        return np.array([beliefs[episode][after] for episode, after in self.asked])

    def _follow(self, episode: int, revised: Array) -> list[Array]:
        """The distribution of the held structure after 0, 1, ... trials, given earlier reports."""
        held, since = self.situations.held, self.situations.since
        beliefs, joint = [self.start], self.start[None]  # the joint is (since, structures)
        for count, step in enumerate(self.steps[episode], 1):
            before, times, moves = held[step.rows], since[step.rows], revised[step.rows]
            weights = joint[times, before]
            if not weights.any():  # the last report was a lapse, which is held from then on
                weights = (times == times.max()).astype(float)
            weights = weights / weights.sum()
            beliefs.append(weights @ moves)
            if not self.counts_recent:
                joint = beliefs[-1][None]
                continue
            stays = weights * moves[np.arange(len(before)), before]
            joint = np.zeros((count + 1, self.size))
            joint[times, before] = stays
            joint[count] = np.maximum(beliefs[-1] - joint.sum(axis=0), 0)
        return beliefs


@dataclass(frozen=True)
class WinStayLoseSample(HoldsOne):
    """Keeps its structure with probability P(last trial | structure), or else draws from the
    posterior (Bonawitz, Denison, Gopnik & Griffiths 2014).

    Uncertain parameters have their prior in the chance of staying. ``start`` is ``"empty"`` or
    ``"prior"``. From the prior, with fixed parameters, it holds each structure with its posterior
    probability.
    """

    theory: Theory

    def __post_init__(self) -> None:
        super().__post_init__()
        require_theory(self.theory, self)

    def revised(self, situations: Situations) -> Array:
        return situations.kept(WinStayLoseSample, lambda: _stay_or_sample(situations))


def _stay_or_sample(situations: Situations) -> Array:
    logs = situations.log_likelihoods([seen[-1:] for seen in situations.histories])
    log_stay = logs[np.arange(len(situations)), situations.held][:, None]
    if log_stay.max() > _ROUNDING:
        raise BadInput(
            "Win-stay, lose-sample needs the probability of a trial, but this theory gives a "
            "density. Use outcomes that are yes or no, or another learner."
        )
    stay = np.exp(np.minimum(log_stay, 0))
    return stay * situations.keeping + (1 - stay) * situations.posteriors


@dataclass(frozen=True)
class SimpleEndorser(HoldsOne):
    """With probability ``rate``, links what it forced on to what then came on.

    It adds a link from each variable forced on to each free one that came on, in place of any
    reverse link, and removes those to free ones that stayed off (Bramley, Dayan, Griffiths &
    Lagnado 2017). Placing an object forces it on. An edit that would make a cycle is not made.

    It needs no theory. Given one, it makes no edit that would leave that theory's structures.
    """

    rate: float
    theory: Theory | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self.rate, "rate", 0, 1)

    def revised(self, situations: Situations) -> Array:
        change = situations.kept(SimpleEndorser, lambda: _edits(situations) - situations.keeping)
        return situations.keeping + self.rate * change


def _edits(situations: Situations) -> Array:
    """The structure that each situation's edit leads to, as (situations, structures)."""
    table = situations.table
    edited = np.zeros((len(situations), table.size))
    for row, held, seen in zip(edited, situations.held.tolist(), situations.histories):
        places = _endorsed(table, held, table.observations[seen[-1]])
        row[places] = 1 / len(places)
    return edited


def _endorsed(table: StructureTable, held: int, trial: Observation) -> list[int]:
    before = {
        link: "generative" if sign == GENERATIVE else "preventive"
        for link, sign in zip(table.links, table.signs[held].tolist())
        if sign != ABSENT
    }
    links = dict(before)
    for cause in (name for name, value in trial.do if value == 1):
        for effect, value in trial.seen:
            if value == 1:
                links[cause, effect] = "generative"
                links.pop((effect, cause), None)
            else:
                links.pop((cause, effect), None)
    if links == before:
        return [held]
    return table.having(links) or [held]
