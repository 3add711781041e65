"""Estimate a model's free parameters from a study's responses."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, ImpossibleEvidence, listing, require_known, whole
from ..learners import Learner
from ..numerics import Array
from ..theories.base import Theory
from .batches import SweptPredictor
from .estimation import Estimator, GroupEstimate, Scores, assessment
from .optimiser import USUAL_STARTS, Findings, search
from .predictions import (
    Model,
    Predictor,
    Reweighter,
    Stage,
    is_model,
    is_unbounded,
    learns,
    parameter_count,
    require_model,
)
from .ranges import FreeParameters
from .responses import Bernoulli, Data, Identity, Reported, Response, Values, as_response
from .study import Layout, Study
from .study_pooling import PooledResponses
from .study_rows import QUESTION
from .unknowns import Unknown

METHODS = ("least squares", "likelihood")

Completion = Callable[[Array], Values]
"""From a signal to the values that a fit would solve for: a line and an sd."""

# Gaps between a probability from held nodes and from a fresh inference:
_EXACT_ENOUGH = 1e-4
_RIGHT_BASIN = 0.01

_SAME_LINE = 1e-4  # as a share of the scale: intercepts or slopes this close are equal
_CONSTANT_SIGNAL = 1e-9  # a signal that varies by less than this share of its size fixes no slope


class StudyEstimator(Estimator):
    """A model, a response model and a study. The arguments are those of `fit`.

    Attributes
    ----------
    free
        The model's free parameters, and then the response model's.
    typical
        The model at the middle of their ranges, or None if it cannot be made there.
    """

    kind = "responses"
    study: Study
    response: Response

    def __init__(
        self,
        model: Any,
        study: Study,
        free: Mapping[str, Any] | None = None,
        response: str | Response | None = None,
        method: str | None = None,
        starts: int = USUAL_STARTS,
    ) -> None:
        self.study, self.table, self.scale = require_study(study), study.rows, study.scale
        self.y, self.is_answer = self.table["response"].to_numpy(float), ~study.implied
        self.sampling_unit = "participant" if "participant" in self.table else None
        self.given_model, self.method, self.starts = model, method, whole(starts, "starts")

        of_model = FreeParameters({} if free is None else free)
        self.model_free, self.middle = dict(free or {}), of_model.middle
        self.predictor = Predictor(model_maker(model, of_model.names), self._stages)
        try:
            self.typical = self.predictor.model(self.middle)
        except CausalError:
            self.typical = None  # the search may yet find values that make a model

        self.response = _chosen_response(response, study, self.typical)
        for name in (*self.response.free, *self.response.solved):
            if name in self.model_free:
                raise BadInput(f"The response model has its own {name!r}. Rename the model's.")
        self.free = FreeParameters(self.model_free | self.response.free)
        self.ranges = {name: span.ends for name, span in self.free.ranges.items()}
        if "slope" in self.response.solved:
            self.ranges["slope"] = (0, math.inf)
        self.gives_ratings = isinstance(self.response, Identity)
        self.by_residuals = self._by_residuals()
        self.people = self._people()

    @property
    def layout(self) -> Layout:
        """The study's."""
        return self.study.layout

    @property
    def _stages(self) -> Sequence[Stage]:
        """Those that the predictor answers."""
        return self.layout.stages

    @cached_property
    def held(self) -> Reweighter | None:
        """Nodes that a search can hold, where it has a theory's parameters to move."""
        if isinstance(self.typical, Theory) and self.model_free.keys() & self.free.ranges.keys():
            return Reweighter(self.predictor, self.middle, 0)
        return None

    def _by_residuals(self) -> bool:
        """Whether to use least squares. Under Gaussian noise that is maximum likelihood too."""
        if self.method is not None:
            require_known([self.method], METHODS, "method")
        if self.gives_ratings:
            return not self.free.has_priors
        if self.method == "least squares" and self.free.has_priors:
            raise BadInput("A prior needs a likelihood. Drop method=, or give bounds instead.")
        return self.method == "least squares"

    def _people(self) -> Array:
        """How many people are behind each row. A likelihood of choices has to know."""
        if "n" in self.table and "participant" not in self.table:
            people = pd.to_numeric(self.table["n"], errors="coerce").to_numpy(float)
            usable = (people >= 1) & (people % 1 == 0)
        else:
            people, usable = np.ones(len(self.y)), np.isin(self.y, self.scale)
        unusable = self.answered(np.flatnonzero(~usable))
        if len(unusable) and not self.gives_ratings:
            row = self.table.iloc[unusable[0]]
            single = "yes or no" if isinstance(self.response, Bernoulli) else "one report"
            raise BadInput(
                f"The response {row['response']:g} to {row['object']!r} in {row['condition']!r} is "
                f"neither {single}, nor a proportion with its number of people in a column n. "
                "Give n, or use response='identity'."
            )
        return people

    # From values to predictions.

    def data(self, rows: Array) -> Data:
        """The responses in these rows."""
        return Data(self.y[rows], self.people[rows], self.study.scale)

    def for_model(self, values: Values) -> dict[str, float]:
        """The values that are the model's, and not the response model's."""
        return {name: values[name] for name in self.model_free}

    def predictor_from(self, rows: Array) -> Predictor:
        """The predictor. A baseline that is made from responses is made from these."""
        if not learns(self.typical):
            return self.predictor
        rows, make = self.answered(rows), self.predictor.make
        study = self.study.with_rows(self.table.iloc[rows].assign(response=self.y[rows]))
        return Predictor(lambda **values: make(**values).learn(study), self.layout.stages)

    def signal(self, predictor: Predictor, rows: Array) -> Callable[[Values], Array]:
        """A function from all the values to the response model's signal in these rows."""
        stages, places = self.layout.among(rows)
        sizes = [len(self.layout.stages[stage].labels) for stage in stages]
        stage_of_number = np.arange(len(stages)).repeat(sizes)

        def at(values: Values) -> Array:
            of_model = self.for_model(values)
            numbers, model = predictor(of_model, stages), predictor.model(of_model)
            signal = self.response.signal(numbers, model, stage_of_number, values, self.study.scale)
            return signal[places]

        return at

    def _mean(self, predictor: Predictor, values: Values, rows: Array) -> Array:
        return self.response.mean(self.signal(predictor, rows)(values), self.study.scale, values)

    def _solved(
        self, predictor: Predictor, values: Values, rows: Array
    ) -> tuple[dict[str, float], dict[str, float]]:
        """These values with the best line for them, and the best sd."""
        signal = self.signal(predictor, rows)(values)
        defined = ~np.isnan(signal)
        signal, data = signal[defined], self.data(rows[defined])
        values = {**values, **self.response.line(signal, data)}
        return values, self.response.noise(self.response.mean(signal, data.scale, values), data)

    def _assessed(self, predictor: Predictor, values: Values, noise: Values, rows: Array) -> Array:
        mean = self._mean(predictor, values, rows)
        logs = self.response.log_likelihoods(mean, self.data(rows), {**values, **noise})
        return assessment(mean, logs)

    def assess(self, estimate: GroupEstimate, rows: Array) -> Array:
        predictor = self.predictor_from(estimate.rows)
        return self._assessed(predictor, estimate.values, estimate.noise, rows)

    def model(self, estimate: GroupEstimate) -> Model:
        return self.predictor_from(estimate.rows).model(self.for_model(estimate.values))

    # Estimation.

    def estimate(self, rows: Array) -> GroupEstimate:
        answered = self.answered(rows)
        if not len(answered):
            raise BadInput("Every response is blank. To predict without a fit, use study.predict.")
        predictor = self.predictor_from(rows)
        found = self._findings(predictor, answered)
        values, noise = self._solved(predictor, found.optimum.values, answered)

        at_bound = dict.fromkeys(values, False) | found.optimum.at_bound
        unidentified = found.unidentified
        if self.response.solved:
            at_bound["slope"] = values["slope"] == 0
            unidentified = unidentified | self._loose_line(predictor, values, found, answered)
        identified = {name: name not in unidentified for name in values}

        of_model = self.for_model(values)
        size = len(self.free.ranges) + len(self.response.solved) + int(self.response.estimates_sd)
        size += parameter_count(predictor.model(of_model))
        approximate = self._is_approximate(predictor, of_model, answered)
        return GroupEstimate(rows, values, at_bound, identified, noise, size, approximate)

    def _is_approximate(self, predictor: Predictor, of_model: Values, rows: Array) -> bool:
        return predictor.sampling_error(of_model, self.layout.among(rows)[0]) is not None

    def _findings(self, predictor: Predictor, rows: Array) -> Findings:
        """Search on held nodes if they suit. Where they prove inexact, plain inference goes on."""
        near, stages = None, self.layout.among(rows)[0]
        if self.held is not None and self.held.suits(stages):
            found = search(self._objective(self.held, rows), self.free, self.starts)
            gap = self._gap(self.held, found.optimum.values, stages)
            if gap < _EXACT_ENOUGH:
                return found
            if gap < _RIGHT_BASIN:
                near = found.optimum.values
        smooth = not self._is_sampled(predictor, stages)
        return search(self._objective(predictor, rows), self.free, self.starts, smooth, near)

    def _gap(self, held: Predictor, values: Values, stages: list[int]) -> float:
        """How far held nodes are from a fresh inference."""
        of_model = self.for_model(values)
        return float(np.abs(held(of_model, stages) - self.predictor(of_model, stages)).max())

    def _is_sampled(self, predictor: Predictor, stages: list[int]) -> bool:
        """Whether the search will meet sampling noise, in which derivatives mean nothing."""
        if not self.model_free.keys() & self.free.ranges.keys():
            return False  # one sample then serves the whole search
        try:
            return predictor.sampling_error(self.middle, stages) is not None
        except CausalError:
            return False

    def _objective(self, predictor: Predictor, rows: Array) -> Callable[[Values], float | Array]:
        signal_at, response = self.signal(predictor, rows), self.response
        defined: Array | None = None

        def objective(values: Values) -> float | Array:
            nonlocal defined
            signal = signal_at(values)
            if defined is None:
                # The rows stay the same, or a model could gain by making hard ones undefined.
                if np.isnan(signal).all():
                    raise BadInput("The model is undefined for every response. Use another model.")
                defined = ~np.isnan(signal)
            signal, data = signal[defined], self.data(rows[defined])
            mean = response.mean(signal, data.scale, response.line(signal, data))
            if self.by_residuals:
                return (data.y - mean) / data.scale.width
            return response.loss(mean, data)

        return objective

    def _loose_line(
        self, predictor: Predictor, values: Values, found: Findings, rows: Array
    ) -> set[str]:
        """Which of the intercept and the slope differ between fits that are equally good."""
        signal = self.signal(predictor, rows)(values)
        if np.nanmax(signal) - np.nanmin(signal) <= _CONSTANT_SIGNAL * np.nanmax(np.abs(signal)):
            return set(self.response.solved)
        tolerance = _SAME_LINE * self.study.scale.width
        lines = [self._solved(predictor, rival, rows)[0] for rival in found.rivals]
        return {
            name
            for name in self.response.solved
            if any(abs(line[name] - values[name]) > tolerance for line in lines)
        }

    # Resampling.

    def foresee(self, kept: Array, left_out: Array) -> Array:
        predictor, estimate = self.predictor_from(kept), self.estimate(kept)
        residuals = self.y[kept] - self._mean(predictor, estimate.values, kept)
        used = ~np.isnan(residuals)
        hedged = self.response.hedged(estimate.values, self.data(kept[used]))
        logs = self.response.log_predictive(
            self._mean(predictor, hedged, left_out),
            self.data(left_out),
            hedged | estimate.noise,
            residuals[used],
            estimate.size,
        )
        return assessment(self._mean(predictor, estimate.values, left_out), logs)

    def answering(self, y: Array) -> StudyEstimator:
        """The same with other responses. It shares the predictions made so far."""
        other = copy.copy(self)
        other.y = y
        return other

    def simulated(
        self, signal: Array, values: Values, rows: Array, rng: np.random.Generator
    ) -> Array:
        """Responses in these rows, blank where the signal is undefined."""
        mean = self.response.mean(signal, self.study.scale, values)
        y, defined = np.full(len(rows), np.nan), ~np.isnan(mean)
        data, reports = self.data(rows[defined]), self.study.reports[rows[defined]]
        y[defined] = self.response.draw(mean[defined], data, reports, values, rng)
        return y

    def generated(
        self, values: Values, rows: Array, rng: np.random.Generator, more: Completion
    ) -> Array:
        """`simulated`, from the model at these values."""
        signal = self.signal(self.predictor_from(rows), rows)(values)
        return self.simulated(signal, {**values, **more(signal)}, rows, rng)

    def defined(self, rows: Array) -> Array:
        """Those of the rows that the model predicts, at the middle of its ranges."""
        return rows[~np.isnan(self.signal(self.predictor, rows)(self.free.middle))]

    def refit_simulated(self, estimate: GroupEstimate, rng: np.random.Generator) -> GroupEstimate:
        rows, noise = self.answered(estimate.rows), estimate.noise
        freedom = self.residual_freedom(estimate)
        if freedom is not None:
            if freedom < 1:
                raise BadInput(
                    f"{len(rows)} responses leave nothing from which to estimate the noise. Fit "
                    "with response=Identity(sd=...)."
                )
            noise = {"sd": noise["sd"] * math.sqrt(len(rows) / freedom)}  # Bessel's correction
        y = np.full(len(self.y), np.nan)
        y[rows] = self.generated(estimate.values, rows, rng, lambda signal: noise)
        return self.answering(y).estimate(rows)

    def residual_freedom(self, estimate: GroupEstimate) -> int | None:
        if not self.response.estimates_sd:
            return None
        return len(self.answered(estimate.rows)) - (estimate.size - 1)

    def varied(
        self, estimate: GroupEstimate, landmarks: Sequence[Values]
    ) -> Callable[[Values], Array]:
        require_known(landmarks[0], self.free.names, "parameter")
        answered = self.answered(estimate.rows)
        points = [{**estimate.values, **changes} for changes in landmarks]
        predictor = self._held_through(points, answered) or self.predictor_from(answered)
        return self._assessor(predictor, estimate)

    def mapped(
        self, estimate: GroupEstimate, landmarks: Sequence[Values], changes: Sequence[Values]
    ) -> Callable[[Values], Array]:
        require_known(landmarks[0], self.free.names, "parameter")
        if not isinstance(self.typical, Theory):
            return self.varied(estimate, landmarks)
        stages = self.layout.among(self.answered(estimate.rows))[0]
        points = [self.for_model({**estimate.values, **each}) for each in (*landmarks, *changes)]
        swept = SweptPredictor(self.predictor, points, stages)
        for point in points[: len(landmarks)]:
            with suppress(ImpossibleEvidence):
                if not swept.ready or self._gap(swept, point, stages) >= _EXACT_ENOUGH:
                    return self.varied(estimate, landmarks)
        return self._assessor(swept, estimate)

    def _assessor(self, predictor: Predictor, estimate: GroupEstimate) -> Callable[[Values], Array]:
        answered = self.answered(estimate.rows)

        def assess(changes: Values) -> Array:
            values, noise = self._solved(predictor, {**estimate.values, **changes}, answered)
            return self._assessed(predictor, values, noise, estimate.rows)

        return assess

    def _held_through(self, points: Sequence[Values], rows: Array) -> Reweighter | None:
        """Nodes held at the first point, if they agree with fresh inference at all the points."""
        if not isinstance(self.typical, Theory):
            return None
        stages = self.layout.among(rows)[0]
        for fineness in (0, 1):
            held = Reweighter(self.predictor, self.for_model(points[0]), fineness)
            gaps = (self._gap(held, point, stages) for point in points)
            try:
                if held.suits(stages) and all(gap < _EXACT_ENOUGH for gap in gaps):
                    return held
            except ImpossibleEvidence:
                break
        return None

    # The data.

    def sample_size(self, rows: Array) -> float:
        return self.response.observations(self.data(rows))

    def fingerprint(self, rows: Array) -> Hashable:
        columns = (self.layout.stage, self.layout.place, self.y, self.people)
        return tuple(column[rows].tobytes() for column in columns)

    def asked(self) -> pd.DataFrame:
        return self.table[[*QUESTION, "response"]]

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.study.shown(table)

    def means(self, predictions: Array) -> pd.DataFrame:
        table = self.table.assign(prediction=predictions)
        if "participant" not in table:
            return table[[*self.study.responses, "prediction"]]
        # A question that nobody answered keeps its prediction.
        answered = table["response"].notna()
        anyone = answered.groupby([table[name] for name in QUESTION]).transform("any")
        mean = table[answered | ~anyone].groupby(QUESTION)["prediction"].mean()
        return self.study.means().rows.join(mean, on=QUESTION)

    def headline(self, scores: Scores) -> list[str]:
        if isinstance(self.response, Reported) and math.isnan(scores["r"]):
            return super().headline(scores)  # each report is a 1, so nothing varies
        return [f"MSE {scores['mse']:.3g}", f"r {scores['r']:.3f}"]

    def settings(self) -> dict[str, object]:
        return {
            "model": self.given_model,
            "study": self.study,
            "free": self.model_free,
            "response": self.response,
            "method": self.method,
            "starts": self.starts,
        }

    # Partial pooling.

    @property
    def _pooled(self) -> PooledResponses:
        return PooledResponses(self.free, self.response, self.study.scale)

    def unknowns(self, wanted: Sequence[str]) -> dict[str, Unknown]:
        def signal_at(values: Values) -> Array:
            return self.signal(self.predictor, np.arange(len(self.y)))(values)

        return self._pooled.unknowns(self.typical, signal_at)

    def log_likelihoods_at(self, rows: Array, values: Mapping[str, Array]) -> Array:
        pooled, data = self._pooled, self.data(rows)
        if self.held is not None and self.held.suits(stages := self.layout.among(rows)[0]):
            logs = pooled.log_likelihoods(self.signal(self.held, rows), data, values)
            best = self.free.fixed | {name: at[logs.argmax()] for name, at in values.items()}
            if self._gap(self.held, best, stages) < _EXACT_ENOUGH:
                return logs
        return pooled.log_likelihoods(self.signal(self.predictor, rows), data, values)

    def reported(self, values: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
        return self._pooled.reported(values)

    def is_approximate(self, estimate: GroupEstimate) -> bool:
        of_model, rows = self.for_model(estimate.values), self.answered(estimate.rows)
        return self._is_approximate(self.predictor, of_model, rows)


def require_study(study: object) -> Study:
    """Refuse anything else in the place of a study."""
    if not isinstance(study, Study):
        raise BadInput("Pass a Study after the model: Study(conditions, responses, scale).")
    return study


def _itself(model: Model) -> Model:
    return model


def model_maker(model: Any, names: list[str]) -> Callable[..., Model]:
    """A function of the free parameters, checked against their names."""
    if is_model(model) or not callable(model):
        require_model(model)
        if names:
            raise BadInput(
                f"To fit {listing(names)}, pass a function that takes them and returns the model, "
                "such as lambda rate: BlicketTheory(ActivationLaw(), base_rate=rate)."
            )
        return partial(_itself, model)
    try:
        inspect.signature(model).bind(**dict.fromkeys(names))
    except TypeError as error:
        takes = listing(inspect.signature(model).parameters)
        raise BadInput(
            f"free= names {listing(names)}, but the model takes {takes} ({error}). Make them agree."
        ) from None
    return model


def _chosen_response(given: str | Response | None, study: Study, model: Model) -> Response:
    """The response model that was asked for, or else the one that suits the data and the model."""
    reported = study.about_structure.any()
    if reported and not study.about_structure.all():
        raise BadInput(
            "The study has both ratings and reported structures. Fit each kind on its own, "
            "with study.select(object=[...])."
        )
    if given is not None or reported:
        response = as_response("structure" if given is None else given)
        if isinstance(response, Reported) and not reported:
            raise BadInput("Nobody reported a structure. Give the conditions their structures=.")
        if isinstance(response, Reported) and response.tau is None and isinstance(model, Learner):
            return dataclasses.replace(response, tau=1)
        return response
    if study.yes_or_no:
        return as_response("bernoulli")
    return as_response("power" if is_unbounded(model) else "identity")
