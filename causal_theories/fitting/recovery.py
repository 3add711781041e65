"""Simulate people, and see whether a design can recover what generated them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, listing, number, require_known, whole
from ..numerics import Array, Seed, generator
from ..progress import shows_progress
from ..theories.base import Theory
from .estimation import GroupEstimate, rows_by_group
from .learner_estimator import study_estimator
from .matching import matched_answers
from .optimiser import USUAL_STARTS
from .parallel import each, groups, replicates
from .pooling import fit_groups
from .predictions import learns
from .responses import Identity, Response
from .study import Study
from .study_estimator import StudyEstimator, require_study
from .summary import Summary

_USUAL_NOISE = 0.1  # the sd of ratings in a recovery, as a share of the scale
_TIE = 1e-6  # criteria this close are of the same model, up to rounding


@shows_progress("Simulation")
def simulate_study(
    model: Any,
    study: Study,
    participants: int | None = None,
    *,
    response: str | Response | None = None,
    sd: float | None = None,
    step: float | None = None,
    matching: bool = False,
    seed: Seed = None,
) -> Study:
    """A study whose responses are simulated from a theory or a baseline.

    Parameters
    ----------
    model, study
        What answers, and the design. The study's own responses are not used.
    participants
        How many answer every question. By default, the study's own, or else one.
    response
        As in `fit`, with each parameter a number: ``Bernoulli(lapse=0.1)``.
    sd
        The noise of ratings, in the scale's units. By default, none. Ratings stay on the scale.
    step
        Ratings are rounded to multiples of this, from the scale's low end.
    matching
        Probability matching: in each condition a participant draws one theory and one value of
        each parameter from the posterior, and answers under those alone (Lucas 2010, chapter 2).
    seed
        The same seed gives the same study. With none, each call gives a new one.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory, Condition
    >>> design = Study({"blocking": Condition("AB+ A+")}, scale=(0, 10))
    >>> simulate_study(BlicketTheory(ActivationLaw()), design, 20, sd=1, step=1)
    Study('simulated', 1 condition, 20 participants, 40 responses from 0 to 10)
    """
    design = require_study(study).put_to(participants)
    estimator = study_estimator(model, design, response=_usual_response(response, study))
    rng = generator(seed)
    if estimator.free.ranges:
        raise BadInput(
            f"To simulate, give {listing(estimator.free.ranges)} a number, as in "
            "response=Bernoulli(lapse=0.1) or Reported(tau=1, lapse=0)."
        )
    rows, values = np.arange(len(design.rows)), estimator.free.middle
    more = partial(_line_and_noise, estimator, sd=sd, usual_noise=0)
    if matching:
        signal = _matched_signal(estimator, rng)
        y = estimator.simulated(signal, values | more(signal), rows, rng)
    else:
        y = estimator.generated(values, rows, rng, more)
    if step is not None and number(step, "step", 0) > 0 and estimator.gives_ratings:
        low, high = design.scale
        y = (low + np.round((y - low) / step) * step).clip(low, high)
    notes = f"Simulated from {model!r}."
    return design.with_responses(y, name="simulated", citation="", notes=notes)


def _usual_response(response: str | Response | None, study: Study) -> str | Response | None:
    """The default that `fit` would take from the answers, which a design no longer has."""
    return "bernoulli" if response is None and study.yes_or_no else response


def _line_and_noise(
    estimator: StudyEstimator, signal: Array, sd: float | None, usual_noise: float
) -> dict[str, float]:
    """Values to simulate with, for what a fit would solve for."""
    response, scale = estimator.response, estimator.study.scale
    if sd is None and isinstance(response, Identity):
        sd = response.sd
    noise = usual_noise * scale.width if sd is None else number(sd, "sd", 0)
    return {"sd": noise} | response.spanning_line(signal, estimator.typical, scale)


def _matched_signal(estimator: StudyEstimator, rng: np.random.Generator) -> Array:
    """Each row's signal, under a theory that its participant drew from the posterior."""
    theory, study, values = estimator.predictor.model({}), estimator.study, estimator.free.middle
    if not isinstance(theory, Theory):
        raise BadInput("matching=True draws from a posterior, so it needs a theory.")
    signal = np.empty(len(study.rows))
    for place, rows in groups(study.layout.stage).items():
        stage = study.layout.stages[place]
        people, person_of_row = np.unique(study.reports[rows], return_inverse=True)
        numbers = matched_answers(theory, stage, len(people), rng)  # (people, questions)
        person = np.arange(len(people)).repeat(len(stage.labels))
        signals = estimator.response.signal(numbers.ravel(), theory, person, values, study.scale)
        signal[rows] = signals.reshape(numbers.shape)[person_of_row, study.layout.place[rows]]
    return signal


def _generated(
    estimator: StudyEstimator, sd: float | None, seed: Sequence[int], by: str | None = None
) -> tuple[dict[Hashable, dict[str, float]], Array]:
    """Values drawn for each group's free parameters, and responses simulated from them."""
    rng, truths, y = np.random.default_rng(seed), {}, np.empty(len(estimator.y))
    more = partial(_line_and_noise, estimator, sd=sd, usual_noise=_USUAL_NOISE)
    for group, rows in rows_by_group(estimator.table, by).items():
        truths[group] = estimator.free.draw(rng)
        y[rows] = estimator.generated(truths[group], rows, rng, more)
    return truths, y


def recover_parameters(
    model: Any,
    study: Study,
    free: Mapping[str, Any],
    count: int = 50,
    *,
    participants: int | None = None,
    pooling: str | None = None,
    response: str | Response | None = None,
    sd: float | None = None,
    starts: int = USUAL_STARTS,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Summary:
    """Draw parameters from their bounds or priors, simulate the study, and fit it, ``count`` times.

    The arguments are those of `fit` and `simulate_study`, but ``sd`` defaults to a tenth of the
    scale. The ``table`` has each parameter's bias, RMSE, correlation between true and estimated,
    and the shares of estimates that are at a bound and not identified. ``runs`` has the values.

    All the people in a study share its values. With ``pooling="partial"`` or ``"none"``, each has
    their own draw, and what is recovered is each person's value, from a fit by participant.
    """
    design = require_study(study).put_to(participants)
    estimator = study_estimator(model, design, free, _usual_response(response, study), None, starts)
    count, seed = whole(count, "count", 2), whole(seed, "seed", 0)
    if not estimator.free.ranges:
        raise BadInput("There are no parameters to recover. Name some in free=.")

    by = None if pooling is None else "participant"

    def job(item: tuple[int, int]) -> dict[Hashable, tuple[dict[str, float], GroupEstimate]]:
        truths, y = _generated(estimator, sd, [seed, *item], by)
        record = fit_groups(estimator.answering(y), by, pooling, None, None, n_jobs=1)
        if record.failures:
            raise BadInput(next(iter(record.failures.values())))
        return {group: (truths[group], estimate) for group, estimate in record.estimates.items()}

    items = dict(enumerate(replicates([None], count).values()))
    results, failures = each(job, items, n_jobs=n_jobs, unit="study")
    runs = pd.DataFrame(
        {
            "sample": sample,
            **({} if by is None else {by: group}),
            "parameter": name,
            "true": truth[name],
            "estimate": estimate.values[name],
            "at_bound": estimate.at_bound[name],
            "identified": estimate.identified[name],
        }
        for sample, found in results.items()
        for group, (truth, estimate) in found.items()
        for name in estimator.free.ranges
    )
    rows = {name: _recovery(part) for name, part in runs.groupby("parameter", sort=False)}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")
    estimates = (estimate for found in results.values() for _, estimate in found.values())
    approximate = pooling == "partial" or any(estimate.approximate for estimate in estimates)
    title = f"Parameter recovery in {count:,} simulated studies"
    return Summary.of(title, table, runs, failures, approximate)


def _recovery(runs: pd.DataFrame) -> dict[str, float]:
    """How well one parameter was recovered."""
    errors = runs["estimate"] - runs["true"]
    varies = runs["estimate"].nunique() > 1
    return {
        "bias": errors.mean(),
        "rmse": math.sqrt((errors**2).mean()),
        "r": runs["true"].corr(runs["estimate"]) if varies else math.nan,
        "at_bound": runs["at_bound"].mean(),
        "unidentified": 1 - runs["identified"].mean(),
    }


def recover_models(
    models: Mapping[str, Any],
    study: Study,
    count: int = 50,
    *,
    criterion: str = "bic",
    participants: int | None = None,
    response: str | Response | None = None,
    sd: float | None = None,
    starts: int = USUAL_STARTS,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Summary:
    """Simulate ``count`` studies from each model, and see which model fits each of them best.

    Each of ``models`` is a theory, a baseline or a pair ``(function, free)``. ``criterion`` is
    ``"bic"`` or ``"aic"``, and the rest is as in `recover_parameters`. The ``table`` is the
    confusion matrix: the share of each row's studies that each column wins. Ties are split.

    Each has one fit to all the people, and all are scored on the responses that all predict.
    A baseline that is made from responses competes, but generates nothing.
    """
    if not (isinstance(models, Mapping) and len(models) > 1):
        raise BadInput("recover_models takes two or more models by name: {'a': (function, free)}.")
    require_known([criterion], ["bic", "aic"], "criterion")
    design, response = require_study(study).put_to(participants), _usual_response(response, study)
    count, seed = whole(count, "count"), whole(seed, "seed", 0)
    rivals = {}
    for name, model in models.items():
        make, free = model if isinstance(model, tuple) and len(model) == 2 else (model, None)
        rivals[name] = study_estimator(make, design, free, response, None, starts)
    sources = [name for name, rival in rivals.items() if not learns(rival.typical)]
    if not sources:
        raise BadInput("Every model is made from responses, so none can generate any. Add one.")
    rows = np.arange(len(design.rows))
    for source in map(rivals.__getitem__, sources):
        rows = source.defined(rows)

    def job(item: tuple[int, int]) -> tuple[list[float], bool]:
        _, y = _generated(rivals[sources[item[0]]], sd, [seed, *item])
        criteria, approximate = [], False
        for rival in rivals.values():
            estimator = rival.answering(y)
            estimate = estimator.estimate(rows)
            scores = estimator.scores(rows, estimator.assess(estimate, rows), estimate.size)
            criteria.append(scores["adjusted_bic" if criterion == "bic" else criterion])
            approximate |= estimate.approximate
        return criteria, approximate

    results, failures = each(job, replicates(sources, count), n_jobs=n_jobs, unit="study")
    criteria, approximate = zip(*results.values())
    index = pd.MultiIndex.from_tuples(results, names=["generated by", "sample"])
    runs = pd.DataFrame(criteria, index, pd.Index(list(models), name="best fit"))
    wins = runs.le(runs.min(axis=1) + _TIE, axis=0)
    table = wins.div(wins.sum(axis=1), axis=0).groupby(level=0, sort=False).mean()
    title = f"Model recovery by {criterion.upper()}, in {count:,} simulated studies of each"
    return Summary.of(title, table, runs, failures, any(approximate))
