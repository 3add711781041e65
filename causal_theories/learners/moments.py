"""The moments at which a learner is asked, and what it has seen and reported by each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import BadInput, ImpossibleEvidence, whole
from ..evidence.kinds import Trial
from ..evidence.notation import Link
from ..numerics import Array, normalised, restored
from .structure_table import History, KeepsWork, StructureTable


class ReportedTrials(NamedTuple):
    """One person's trials with one system.

    ``reports`` has the structures that fit each report, by the number of trials seen before it.
    """

    name: str
    trials: History
    reports: Mapping[int, Sequence[int]]


class Moments(KeepsWork):
    """Many moments in episodes that share a table. A fit makes them once for each person.

    Attributes
    ----------
    episode, after
        For each moment: its place among the ``episodes``, and the number of trials seen.
    room
        The floats that a learner may keep for them, beyond what one answer takes.
    approximate
        Whether an integral that they have needed fell short of its tolerance.
    """

    def __init__(
        self,
        table: StructureTable,
        episodes: Sequence[ReportedTrials],
        episode: Sequence[int],
        after: Sequence[int],
        room: float = 0,
    ) -> None:
        self.table, self.episodes, self.episode, self.after = table, episodes, episode, after
        self.room, self.approximate = room, False

    def __len__(self) -> int:
        return len(self.after)

    @cached_property
    def histories(self) -> list[History]:
        """The trials so far, at each moment."""
        return [self.episodes[i].trials[:count] for i, count in zip(self.episode, self.after)]

    def log_joints(self, histories: Sequence[History]) -> Array:
        """log P(structure, trials), as (histories, structures)."""
        logs, approximate = self.table.log_joints(histories)
        self.approximate |= approximate
        return logs

    def log_likelihoods(self, histories: Sequence[History]) -> Array:
        """log P(trials | structure), as (histories, structures)."""
        return self.table.given_structure(self.log_joints(histories))

    @cached_property
    def posteriors(self) -> Array:
        """P(structure | all the trials so far), as (moments, structures)."""
        return self.normalised(self.log_joints(self.histories))

    def normalised(self, log_weights: Array) -> Array:
        """Weights, as (moments, structures), as probabilities. Refuses a moment that has none."""
        totals, shares = normalised(restored(log_weights))
        if (totals == -np.inf).any():
            moment = int(np.argmin(totals))
            raise ImpossibleEvidence(
                f"In condition {self.episodes[self.episode[moment]].name!r}: no hypothesis can "
                f"explain the first {self.after[moment]} trials. Check them, or use a theory that "
                "allows for noise, such as a form with miss= and false_alarm=."
            )
        return shares

    def each(self, has_theory: bool) -> list[Moment]:
        """The moments one by one."""
        return self.kept(
            Moment, lambda: [Moment(self, place, has_theory) for place in range(len(self))]
        )


class Moment:
    """What `Learner.report` is given. Each array has a number for each of the `structures`."""

    def __init__(self, moments: Moments, place: int, has_theory: bool) -> None:
        self._moments, self._place, self._has_theory = moments, place, has_theory
        self._table, self._history = moments.table, moments.histories[place]
        reports = moments.episodes[moments.episode[place]].reports
        self._reports = {k: reports[k] for k in sorted(reports) if k < len(self._history)}
        self._likelihoods: dict[int | None, Array] = {}

    @property
    def structures(self) -> list[str]:
        """All that may be reported, written as ``AB``, as ``x -> y`` or by a candidate's name."""
        return list(self._table.labels)

    @property
    def links(self) -> dict[Link, Array]:
        """For each (cause, effect) pair: 1 where it generates, -1 where it prevents, or else 0."""
        return dict(zip(self._table.links, self._table.signs.T.astype(float)))

    @property
    def trials(self) -> list[Trial]:
        """The episode so far, with the latest trial last."""
        return [self._table.trials[code] for code in self._history]

    @property
    def reports(self) -> dict[int, str]:
        """The person's earlier reports in this episode, by the trials seen before each."""
        return {count: self._table.labels[places[0]] for count, places in self._reports.items()}

    @property
    def held(self) -> Array:
        """1 for the structure that was reported last, which at first is the empty one."""
        if not self._reports:
            return self._table.sparsest.copy()
        places, held = list(self._reports[max(self._reports)]), np.zeros(self._table.size)
        held[places] = normalised(self._table.log_prior[places])[1]
        return held

    @property
    def prior(self) -> Array:
        """P(structure) before the episode."""
        self._require_theory()
        return np.exp(self._table.log_prior)

    @property
    def posterior(self) -> Array:
        """P(structure | the episode so far)."""
        self._require_theory()
        return self._moments.posteriors[self._place].copy()

    def likelihood(self, last: int | None = None) -> Array:
        """P(trials | structure), of the episode so far or of only its ``last`` few trials."""
        self._require_theory()
        if last not in self._likelihoods:
            history = self._history if last is None else self._history[-whole(last, "last") :]
            self._likelihoods[last] = np.exp(self._moments.log_likelihoods([history])[0])
        return self._likelihoods[last].copy()

    def _require_theory(self) -> None:
        if not self._has_theory:
            raise BadInput("Probabilities need a theory. Give the learner a field called theory.")
