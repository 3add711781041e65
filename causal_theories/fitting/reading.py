"""A learner's numbers for some rows of a study, at any values of its parameters."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..learners import Learner
from ..learners.base import theory_of
from ..learners.moments import Moments, ReportedTrials
from ..numerics import Array, most_floats
from ..theories.base import Theory
from .designs import Tabulated
from .predictions import Model
from .timeline import NO_OUTCOME, Reports, Timeline, as_learner

_BLOCK_FLOATS = 2**16  # moments × structures that a learner is given at once, unless in one episode
_USUAL_STRUCTURES = 256  # a guess at their number, where none were offered


class _Block(NamedTuple):
    """Some episodes of one design."""

    design: int
    moments: Array
    reporting: Array  # which of those moments have a structure to report
    rated: Array  # the rows about anything else


class _Prepared:
    """One block under one theory."""

    def __init__(self, reading: Reading, block: _Block, tabulated: Tabulated) -> None:
        timeline, self.block, self.tabulated = reading.timeline, block, tabulated
        courses, places = np.unique(timeline.episode[block.moments], return_inverse=True)
        followed = [reading.followed(course, tabulated) for course in courses.tolist()]
        after = timeline.after[block.moments]
        room = most_floats() / 3 / len(reading.blocks)
        self.moments = Moments(tabulated.table, followed, places.tolist(), after.tolist(), room)
        self.all_report = bool(block.reporting.all())

        self.rated_at = np.searchsorted(block.moments, timeline.moment[block.rated])
        self.values = np.zeros((len(block.rated), tabulated.table.size))
        self.predicting, self.outcomes = [], []
        for place, asked in enumerate(timeline.asked[block.rated].tolist()):
            label, question, outcome = timeline.ratings[asked]
            if outcome == NO_OUTCOME:
                self.values[place] = tabulated.values(question, label)
            else:
                tabulated.require_outcome(outcome)
                self.predicting.append(place)
                self.outcomes.append(outcome)
        at = self.rated_at[self.predicting]
        self.forecasts = Moments(tabulated.table, followed, places[at].tolist(), after[at].tolist())

    def numbers(self, learner: Learner, bipolar: bool) -> Array:
        """The offered structures at each moment that reports one, and then the rated rows."""
        probabilities = learner.reports(self.moments)
        reporting = probabilities if self.all_report else probabilities[self.block.reporting]
        offered = self.tabulated.offered(reporting).ravel()
        if bipolar:
            offered = 2 * offered - 1
        if not len(self.rated_at):
            return offered
        values = self.values
        if self.outcomes:
            values, chances = values.copy(), learner.chances(self.forecasts, self.outcomes)
            values[self.predicting] = 2 * chances - 1 if bipolar else chances
        return np.concatenate([offered, (probabilities[self.rated_at] * values).sum(axis=1)])


class Reading:
    """Some rows, with all that stays the same while a learner's own parameters change.

    Attributes
    ----------
    stage
        For each of `numbers`, an index that it shares with the other alternatives at its moment.
    """

    def __init__(self, timeline: Timeline, reports: Reports, rows: Array) -> None:
        self.timeline, self.reports = timeline, reports
        self.key = reporting, rated = self.needs(timeline, rows)
        moments = np.union1d(reporting, timeline.moment[rated])
        self.blocks = [
            _Block(design, some, np.isin(some, reporting), self._among(rated, some))
            for design, some in self._split(moments)
        ]
        self._first_of_moment = np.zeros(len(reporting), int)
        self._place_of_rated = np.zeros(len(rated), int)
        widths, start = [], 0
        for block in self.blocks:
            width, count = len(timeline.designs[block.design].offered), block.reporting.sum()
            places = np.searchsorted(reporting, block.moments[block.reporting])
            self._first_of_moment[places] = start + width * np.arange(count)
            start += width * count
            places = np.searchsorted(rated, block.rated)
            self._place_of_rated[places] = start + np.arange(len(places))
            start += len(places)
            widths += [width] * count + [1] * len(places)
        self.stage = np.arange(len(widths)).repeat(widths)
        self._prepared: tuple[Theory | None, list[_Prepared]] | None = None

    @staticmethod
    def needs(timeline: Timeline, rows: Array) -> tuple[Array, Array]:
        """The moments at which these rows report a structure, and the other rows."""
        about_structure = timeline.about_structure[rows]
        return np.unique(timeline.moment[rows[about_structure]]), np.unique(rows[~about_structure])

    def covers(self, rows: Array) -> bool:
        """Whether these rows need just the same numbers."""
        return all(map(np.array_equal, self.key, self.needs(self.timeline, rows)))

    def _among(self, rows: Array, moments: Array) -> Array:
        return rows[np.isin(self.timeline.moment[rows], moments)] if len(rows) else rows

    def _split(self, moments: Array) -> list[tuple[int, Array]]:
        """By design, and then into runs of whole episodes."""
        timeline, parts = self.timeline, []
        for design in np.unique(timeline.design[moments]).tolist():
            some = moments[timeline.design[moments] == design]
            _, places, counts = np.unique(
                timeline.episode[some], return_inverse=True, return_counts=True
            )
            width = len(timeline.designs[design].offered) or _USUAL_STRUCTURES
            runs = (np.cumsum(counts) * width // _BLOCK_FLOATS)[places]
            parts += [(design, some[runs == run]) for run in np.unique(runs)]
        return parts

    def followed(self, episode: int, tabulated: Tabulated) -> ReportedTrials:
        """One episode, with its reports as structures of a table. Any that it lacks is blank."""
        course, asked = self.timeline.courses[episode], self.timeline.asked
        rows = self.reports.get(episode, {})
        matches = {after: tabulated.matches[asked[row]] for after, row in rows.items()}
        return ReportedTrials(
            course.name, course.trials, {k: some for k, some in matches.items() if some}
        )

    def places(self, rows: Array) -> Array:
        """Where each of these rows is among the `numbers`."""
        timeline, (reporting, rated) = self.timeline, self.key
        about_structure = timeline.about_structure[rows]
        places, offered = np.empty(len(rows), int), rows[about_structure]
        firsts = self._first_of_moment[np.searchsorted(reporting, timeline.moment[offered])]
        places[about_structure] = firsts + timeline.asked[offered]
        places[~about_structure] = self._place_of_rated[
            np.searchsorted(rated, rows[~about_structure])
        ]
        return places

    def _under(self, theory: Theory | None) -> list[_Prepared]:
        last = self._prepared
        if last is not None and last[0] is theory:
            return last[1]
        tables = self.timeline.tabulated(theory, [block.design for block in self.blocks])
        if last is not None and all(a.tabulated is b for a, b in zip(last[1], tables)):
            prepared = last[1]
        else:
            prepared = [_Prepared(self, *pair) for pair in zip(self.blocks, tables)]
        self._prepared = theory, prepared
        return prepared

    def numbers(self, model: Model) -> Array:
        """Of a learner, or of a theory's ideal learner."""
        learner, bipolar = as_learner(model), self.timeline.scale.bipolar
        parts = [block.numbers(learner, bipolar) for block in self._under(theory_of(learner))]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def is_approximate(self, model: Model) -> bool:
        """Whether the model's `numbers`, once computed, rest on simulation or a rough integral."""
        learner = as_learner(model)
        blocks = self._under(theory_of(learner))
        rough = any(each.moments.approximate or each.forecasts.approximate for each in blocks)
        return rough or learner.approximate

    def __getstate__(self) -> dict[str, Any]:
        """What can be computed again is not sent to workers."""
        return vars(self) | {"_prepared": None}
