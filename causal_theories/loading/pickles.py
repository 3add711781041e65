"""A pickled fit: today's as it is, and version 0.1.0's as what a JSON file would say.

The names of fields in this file are that version's. It did not check whether an estimate is
identified, so that is left unknown.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..active.choice_estimator import ChoiceEstimator
from ..active.softmax import NORMALISATIONS, ChoiceSets
from ..errors import BadInput
from ..fitting import Fit, Identity
from ..fitting.estimation import GroupEstimate, assessment, unassessed
from ..fitting.saving import SavedFit
from ..fitting.study_estimator import StudyEstimator
from .rebuilding import Fields, Record, required
from .unpickler import ReleaseUnpickler


def unpickled(content: bytes) -> Fit | SavedFit:
    """The fit in a pickle. This runs code from it."""
    lost: set[str] = set()
    found = ReleaseUnpickler(content, lost).load()
    if isinstance(found, Fit):
        return found
    if isinstance(found, Record) and found.kind == "Fit":
        return _fit_of_study(found.fields, lost)
    if isinstance(found, Record) and found.kind == "ChoiceFit":
        return _fit_of_choices(found.fields, lost)
    raise BadInput(f"It holds a {type(found).__name__}, and not one fit.")


def _in_order(
    members: dict[Any, Any], estimates: Iterable[Fields], failures: dict[Any, str]
) -> list[Fields]:
    """An entry for each group. Labels are matched as text, since NaN is not equal to itself."""
    failed, fitted = {repr(label): why for label, why in failures.items()}, iter(estimates)
    return [
        {"failure": failed[label]} if label in failed else next(fitted)
        for label in map(repr, members)
    ]


def _fit_of_study(fit: Fields, lost: set[str]) -> SavedFit:
    old = fit["_estimator"].fields
    response, free = required(old["response"]), old["free"].fields
    by_squares = old["squares"] and not isinstance(response, Identity)
    settings = {
        "study": required(old["study"]),
        "free": {name: _entry(free, name) for name in old["own"]},
        "response": response,
        "method": "least squares" if by_squares else None,
        "starts": old["starts"],
    }

    estimates = []
    for estimate in fit["_estimates"].values():
        values, at_bound, size, _ = estimate.items
        shown = {name: v for name, v in values.items() if name != "sd" or name in old["own"]}
        noise = {"sd": values["sd"]} if isinstance(response, Identity) else {}
        estimates.append(_estimate(shown, at_bound, noise, size, any(old["sampled"].values())))

    model = old["predictor"].fields["make"]
    if isinstance(model, partial) and model.func is Record.named("_itself"):
        (model,) = model.args  # it had no free parameters
    sampled = None if "model" in lost else _tried(model, settings, estimates[0], bool(lost))
    if sampled is None:
        lost = lost | {"model"}
    else:
        settings["model"] = model
        for estimate in estimates:
            estimate["approximate"] |= sampled

    groups = _in_order(fit["_groups"], estimates, fit["_failures"])
    assessed = assessment(*fit["_assessed"])
    return SavedFit(StudyEstimator.kind, settings, sorted(lost), fit["_by"], groups, assessed)


def _entry(free: Fields, name: str) -> Any:
    """What was given for one name in ``free=``."""
    if name in free["fixed"]:
        return free["fixed"][name]
    span = free["ranges"][name].fields
    return span["ends"] if span["prior"] is None else span["prior"]


def _estimate(
    values: dict[str, float], at_bound: Fields, noise: Fields, size: int, approximate: bool
) -> Fields:
    unknown = dict.fromkeys(values)
    rows = np.zeros(0, int)  # which the table gives
    return GroupEstimate(rows, values, at_bound, unknown, noise, size, approximate)._asdict()


def _tried(model: Any, settings: Fields, estimate: Fields, cannot_ask: bool) -> bool | None:
    """Whether a model's first prediction is sampled, or None if its code no longer runs."""
    try:
        estimator = StudyEstimator(model, **settings)
        predictor = estimator.predictor_from(np.arange(len(estimator.y)))
        values = estimator.for_model(estimate["values"])
        return predictor.sampling_error(values, [] if cannot_ask else [0]) is not None
    except Exception:  # it is the user's code, which may have used the package's inner parts
        return None


def _fit_of_choices(fit: Fields, lost: set[str]) -> SavedFit:
    if lost:
        raise BadInput("It needs a module that cannot be imported. Load it where it was made.")
    strategy, options = fit["_strategy"].fields, fit["_options"]
    estimator = _same_reading(options, strategy, fit["_by"])
    failed = set(map(repr, fit["_failures"]))
    members = [part for label, part in strategy["groups"].items() if repr(label) not in failed]

    estimates, assessed = [], unassessed(len(options))
    for choices, estimate in zip(members, fit["_estimates"].values()):
        slopes, lapse, edges, size = estimate.items
        values = estimator.values_at(slopes, lapse)
        at_bound = dict(zip([*estimator.names, "lapse"], edges), temperature=False)
        approximate = bool(options.attrs.get("approximate"))
        estimates.append(_estimate(values, at_bound, {}, size, approximate))
        rows = estimator.sets.take(choices).rows
        assessed[rows] = estimator.assess(GroupEstimate(**estimates[-1]), rows)
    groups = _in_order(strategy["groups"], estimates, fit["_failures"])
    return SavedFit(estimator.kind, estimator.settings(), [], fit["_by"], groups, assessed)


def _same_reading(options: pd.DataFrame, strategy: Fields, by: str | None) -> ChoiceEstimator:
    """That version kept the choices and not the arguments that found them. Find some that do."""
    sets = ChoiceSets(*strategy["choices"].items)
    choice_of_row = np.empty(len(options), int)
    choice_of_row[sets.rows] = np.arange(len(sets.sizes)).repeat(sets.sizes)
    most_values = options.astype(str).groupby(choice_of_row).nunique(dropna=False).max()
    of_choice = [name for name in options if most_values[name] == 1]
    flags = sorted((name for name in options if most_values[name] <= 2), key="chosen".__ne__)

    for chosen, trial, normalise in product(flags, [None, of_choice], NORMALISATIONS):
        names, lapse = strategy["names"], strategy["lapse"]
        try:
            estimator = ChoiceEstimator(options, names, by, normalise, lapse, trial, chosen)
        except BadInput:
            continue
        if all(
            a.shape == b.shape and np.allclose(a, b, atol=0) for a, b in zip(estimator.sets, sets)
        ):
            return estimator
    raise BadInput("It is damaged: its choices do not match its table. Use another copy.")
