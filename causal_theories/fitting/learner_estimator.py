"""Estimate a learner's parameters, where each prediction may depend on the reports before it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import CausalError
from ..learners import Learner
from ..learners.base import theory_of
from ..numerics import Array
from .lapses import Search, search_with_best_lapse
from .optimiser import USUAL_STARTS, Findings, search, search_grid
from .predictions import Predictor, Stage, require_model
from .ranges import FreeParameters, StretchedRange
from .reading import Reading
from .responses import Reported, Response, Values
from .study import Study
from .study_estimator import Completion, StudyEstimator, model_maker, require_study
from .timeline import Reports, as_learner

_PLACES_TRIED = (0.5, 0.1, 0.9, 0.0, 1.0)  # in the ranges, to see what kind of model they make
_ELSEWHERE = 0.37  # a place in the ranges that is not their middle


def study_estimator(
    model: Any,
    study: Study,
    free: Mapping[str, Any] | None = None,
    response: str | Response | None = None,
    method: str | None = None,
    starts: int = USUAL_STARTS,
) -> StudyEstimator:
    """The estimator that suits the model and the study. The arguments are those of `fit`."""
    study, of_model = require_study(study), FreeParameters({} if free is None else free)
    make = model_maker(model, of_model.names)
    # Some values of the parameters may make no model.
    for place in _PLACES_TRIED:
        try:
            typical = require_model(make(**of_model.at([place] * len(of_model.ranges))))
        except CausalError:
            continue
        # Where a theory's own parameters move its ratings, held nodes are quicker than tables.
        keeps_tables = not of_model.ranges or study.about_structure.any()
        if (isinstance(typical, Learner) or keeps_tables) and study.is_followed_by(typical):
            return LearnerEstimator(model, study, free, response, method, starts)
        break
    return StudyEstimator(model, study, free, response, method, starts)


class LearnerEstimator(StudyEstimator):
    """Answers from a study's `Timeline`, for a learner or for a theory as its ideal learner."""

    def __init__(self, *arguments: Any) -> None:
        self._last: Reading | None = None
        super().__init__(*arguments)
        self.timeline = self.study.timeline
        if self.typical is not None:
            self.timeline.check(self.typical, self.reports)

    @property
    def _stages(self) -> Sequence[Stage]:
        return ()

    @cached_property
    def reports(self) -> Reports:
        """What each learner goes on from. Rows that a fit leaves out still count here."""
        return self.timeline.reports(self.y)

    def answering(self, y: Array) -> StudyEstimator:
        other = super().answering(y)
        vars(other).update(reports=self.timeline.reports(y), _last=None)
        return other

    def _reading(self, rows: Array) -> Reading:
        """A fit reads the same rows several times over, so the last reading is kept."""
        reading = self._last
        if reading is None or not reading.covers(rows):
            reading = self._last = Reading(self.timeline, self.reports, rows)
        return reading

    def signal(self, predictor: Predictor, rows: Array) -> Callable[[Values], Array]:
        reading, scale = self._reading(rows), self.study.scale
        places = reading.places(rows)
        latest: list[tuple[Any, Array] | None] = [None]  # a response's parameters move no number

        def at(values: Values) -> Array:
            model, known = predictor.model(self.for_model(values)), latest[0]
            if known is None or known[0] is not model:
                known = latest[0] = model, reading.numbers(model)
            return self.response.signal(known[1], model, reading.stage, values, scale)[places]

        return at

    def _is_approximate(self, predictor: Predictor, of_model: Values, rows: Array) -> bool:
        return self._reading(rows).is_approximate(predictor.model(of_model))

    # Estimation.

    def _findings(self, predictor: Predictor, rows: Array) -> Findings:
        given = self.model_free | self.response.free
        lapse = self.free.ranges.get("lapse")
        if type(self.response) is not Reported or self.by_residuals or not lapse or lapse.prior:
            return self._search(self._objective(predictor, rows), given)
        data = self.data(rows)
        chosen = rows[data.shares > 0]
        signal, counts = (
            self.signal(predictor, chosen),
            (data.people * data.shares)[data.shares > 0],
        )
        guess = 1 / self.timeline.alternatives(chosen)
        return search_with_best_lapse(self._search, signal, guess, counts, given)

    @property
    def _search(self) -> Search:
        """A grid, if the learner is smooth and its theory fixed. Otherwise the whole search."""
        learner = None if self.typical is None else as_learner(self.typical)
        noisy = learner is not None and learner.approximate and bool(self.model_free)

        def run(objective: Any, given: Mapping[str, Any]) -> Findings:
            if self._is_gentle and self.starts <= USUAL_STARTS:
                return search_grid(objective, FreeParameters(given, StretchedRange))
            return search(objective, FreeParameters(given, StretchedRange), self.starts, not noisy)

        return run

    @cached_property
    def _is_gentle(self) -> bool:
        """A theory's own parameters may make steps, as a threshold does."""
        if self.typical is None or not as_learner(self.typical).smooth:
            return False
        of_model = FreeParameters(self.model_free)
        with suppress(CausalError, ValueError):
            other = self.predictor.model(of_model.at([_ELSEWHERE] * len(of_model.ranges)))
            return bool(theory_of(as_learner(other)) == theory_of(as_learner(self.typical)))
        return False

    def _held_through(self, points: Sequence[Values], rows: Array) -> None:
        return None

    def fingerprint(self, rows: Array) -> Hashable:
        return rows.tobytes()

    # Simulation.

    def generated(
        self, values: Values, rows: Array, rng: np.random.Generator, more: Completion
    ) -> Array:
        """Reports are drawn in turn, since each is where the learner goes on from."""
        model = self.predictor.model(self.for_model(values))
        if not (as_learner(model).follows_reports and isinstance(self.response, Reported)):
            return super().generated(values, rows, rng, more)
        after, y = self.timeline.after[self.timeline.moment[rows]], np.full(len(self.y), np.nan)
        for count in np.unique(after):
            now, so_far = rows[after == count], self.answering(y)
            y[now] = self.simulated(so_far.signal(self.predictor, now)(values), values, now, rng)
        return y[rows]

    def defined(self, rows: Array) -> Array:
        return rows
