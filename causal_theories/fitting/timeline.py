"""A study's rows as a learner meets them: at moments, in people's episodes."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, counted
from ..inference import Posterior
from ..learners import Ideal, Learner
from ..learners.base import theory_of
from ..learners.structure_table import History
from ..numerics import Array
from ..theories.base import Theory
from .conditions import Condition
from .designs import Design, Tabulated, design_key, predicted_trial
from .predictions import Model
from .questions import Question
from .scales import Scale

Reports = dict[int, dict[int, int]]
"""For each episode, the row of the structure that was reported after each number of trials."""

NO_OUTCOME = -1
# Of a theory's table. Past either, inferring each stage may be the quicker.
_MOST_STRUCTURES, _MOST_ENTRIES = 2**12, 2**17


class ReportOutsideTheory(UserWarning):
    """Some reported structures have a prior of 0, so only a lapse can explain them."""


class Rating(NamedTuple):
    """A question that is about no structure. ``outcome`` is the code of what it predicts."""

    label: str
    question: Question
    outcome: int


class Course(NamedTuple):
    """One person's episode: its condition's name, its place among the designs, and its trials."""

    name: str
    person: Hashable
    design: int
    trials: History


def as_learner(model: Model) -> Learner:
    """A theory stands for its ideal learner."""
    if isinstance(model, Theory):
        return Ideal(model)
    if not isinstance(model, Learner):
        raise BadInput(f"The model must be a learner at all values of free=, but gave {model!r}.")
    return model


class Timeline:
    """Where each row of a study is. It holds no responses, and keeps each theory's tables.

    Attributes
    ----------
    courses
        The episodes.
    episode, after
        For each moment: its place among the ``courses``, and the number of trials seen.
    moment, asked
        For each row: its moment, and its place among its design's offered structures or else among
        the ``ratings``.
    """

    def __init__(
        self,
        conditions: Mapping[str, Condition],
        rows: pd.DataFrame,
        moment: Array,
        about_structure: Array,
        scale: Scale,
    ) -> None:
        self.moment, self.about_structure, self.scale = moment, about_structure, scale
        self.of_individuals = "participant" in rows
        self.designs: list[Design] = []
        places: dict[Hashable, int] = {}
        seen: dict[str, tuple[int, History]] = {}
        for name, condition in conditions.items():
            place = places.setdefault(design_key(condition), len(places))
            if place == len(self.designs):
                self.designs.append(Design(condition))
            seen[name] = place, self.designs[place].history(condition)

        firsts = rows.iloc[np.unique(moment, return_index=True)[1]]
        people = firsts["participant"].tolist() if self.of_individuals else [None] * len(firsts)
        courses: dict[tuple[str, Hashable], int] = {}
        keys = zip(firsts["condition"].tolist(), people)
        self.episode = np.array([courses.setdefault(key, len(courses)) for key in keys])
        self.courses = [Course(name, person, *seen[name]) for name, person in courses]
        self.after = firsts["after"].to_numpy()
        self._locate_questions(conditions, rows, {name: seen[name][0] for name in seen})

    def _locate_questions(
        self, conditions: Mapping[str, Condition], rows: pd.DataFrame, designs: Mapping[str, int]
    ) -> None:
        (in_names, names), (in_labels, labels) = map(pd.factorize, (rows.condition, rows.object))
        pairs, pair_of_row = np.unique(in_names * len(labels) + in_labels, return_inverse=True)
        ratings: dict[Rating, int] = {}
        asked = []
        for name, label in zip(
            names[pairs // len(labels)].tolist(), labels[pairs % len(labels)].tolist()
        ):
            design = self.designs[designs[name]]
            if label in design.offered:
                asked.append(design.offered[label])
                continue
            question = conditions[name].question(label)
            trial = predicted_trial(question)
            outcome = NO_OUTCOME if trial is None else design.code(trial)
            asked.append(ratings.setdefault(Rating(label, question, outcome), len(ratings)))
        self.asked, self.ratings = np.array(asked)[pair_of_row], list(ratings)
        after = self.after[self.moment]
        self.question_count = len(pd.unique(pair_of_row * (after.max() + 1) + after))

    @cached_property
    def design(self) -> Array:
        """For each moment, its place among the designs."""
        return np.array([course.design for course in self.courses])[self.episode]

    def alternatives(self, rows: Array) -> Array:
        """How many structures were on offer, in each of these rows."""
        counts = np.array([len(design.offered) for design in self.designs])
        return counts[self.design[self.moment[rows]]]

    def reports(self, y: Array) -> Reports:
        """The reports in these responses. Shares of a group tell of no one person's."""
        found: Reports = {}
        rows = np.flatnonzero(self.about_structure & (y == self.scale.high) & self.of_individuals)
        moments = self.moment[rows]
        for row, episode, after in zip(
            rows.tolist(), self.episode[moments].tolist(), self.after[moments].tolist()
        ):
            found.setdefault(episode, {})[after] = row
        return found

    def tabulated(self, theory: Theory | None, designs: list[int]) -> list[Tabulated]:
        """A theory's tables in some designs."""
        inferred: dict[Hashable, Posterior] = {}
        found = []
        for place in designs:
            try:
                found.append(self.designs[place].tabulated(theory, inferred))
            except CausalError as error:
                name = next(course.name for course in self.courses if course.design == place)
                error.args = (f"In condition {name!r}: {error}",)
                raise
        return found

    def suit(self, theory: Theory) -> bool:
        """Whether a theory's tables are small and precise, and can answer every question."""
        try:
            for design, branch in product(self.designs, theory.branches()):
                if branch.theory.problem(design.condition.system).count > _MOST_STRUCTURES:
                    return False
            tables = self.tabulated(theory, list(range(len(self.designs))))
            rows = np.flatnonzero(~self.about_structure)
            for design, asked in {*zip(self.design[self.moment[rows]], self.asked[rows])}:
                rating = self.ratings[asked]
                if rating.outcome == NO_OUTCOME:
                    tables[design].values(rating.question, rating.label)
                else:
                    tables[design].require_outcome(rating.outcome)
            longest = {course.design: course.trials for course in self._by_length}
            return all(
                each.matches is not None
                and each.table.entries <= _MOST_ENTRIES
                and not each.table.log_joints([longest[place]])[1]
                for place, each in enumerate(tables)
            )
        except CausalError:
            return False  # inference then answers, or words the error

    @property
    def _by_length(self) -> list[Course]:
        return sorted(self.courses, key=lambda course: len(course.trials))

    def check(self, model: Model, reports: Reports) -> None:
        """Name the first report that is no structure of the model's theory."""
        learner = as_learner(model)
        designs = sorted({self.courses[episode].design for episode in reports})
        tables = dict(zip(designs, self.tabulated(theory_of(learner), designs)))
        outside = [
            row
            for episode, rows in reports.items()
            for row in rows.values()
            if not tables[self.courses[episode].design].matches[self.asked[row]]
        ]
        if outside and learner.follows_reports:
            raise self.refusal(min(outside))
        if outside:
            warnings.warn(
                f"{self._outside(min(outside))} Only a lapse can explain it, as it must "
                f"{counted(len(outside), 'report')} in all.",
                ReportOutsideTheory,
                stacklevel=2,
            )

    def refusal(self, row: int) -> BadInput:
        """The error for a report that a learner cannot hold."""
        return BadInput(
            f"{self._outside(row)} The learner goes on from what was reported, so use a theory "
            "that allows it, or leave that report blank."
        )

    def _outside(self, row: int) -> str:
        moment = self.moment[row]
        course = self.courses[self.episode[moment]]
        label = list(self.designs[course.design].offered)[self.asked[row]]
        return (
            f"In row {row + 1} of the responses, after trial {self.after[moment]} of "
            f"{course.name!r}, participant {course.person!r} reported {label!r}. That is no "
            "structure of the theory."
        )
