"""Today's objects from the records of version 0.1.0's, by way of their constructors.

The names of classes and fields in this file are that version's, and so must never be renamed.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..evidence.kinds import Observation, Placement
from ..evidence.trials import Trials
from ..fitting import Condition, Prediction, Study
from ..fitting.encoding import public, study_with_rows
from ..inference import Posterior, infer, require_one_learner
from ..numerics import logsumexp
from ..priors import Discrete, joint
from ..theories.base import Theory
from ..theories.mixture import Mixture, Trained

_MADE_FROM_FIELDS = frozenset(
    """
    ActivationLaw AllCauses ByCount Linear NoisyAndNot NoisyOr Sigmoid Threshold
    Attribute BlicketTheory Candidates GraphTheory Mixture PreferenceTheory Relation TrapDoorTheory
    Choice Drop Reaction Hypothesis Domains Prevents
    Bernoulli Identity Line Power Reported
    CausalPower CausalSupport Decay Deduction DeltaP DoorLimit K2 MeanStrength PC RescorlaWagner
    TrainingBlind
    """.split()  # noqa: SIM905
)
"""Classes whose fields were their constructors' arguments."""

PUBLIC_CLASSES = _MADE_FROM_FIELDS | {
    *("Form", "Theory", "Discrete", "Trials", "Posterior", "Condition", "Prediction", "Study"),
    *("CausalError", "BadInput", "UnknownName", "ImpossibleEvidence", "TooLarge", "NotConverged"),
    "Undefined",
}
"""Those that a user's own function or class may refer to."""


class Record:
    """An object of a class that is gone. Its subclass has that class's name.

    Attributes
    ----------
    items, fields
        What it held as a tuple, and as attributes.
    replacement
        Today's object, once it is rebuilt.
    error
        Why it could not be.
    """

    items: tuple[Any, ...] = ()
    fields: Any = None
    replacement: Any = None
    error: Exception | None = None

    def __init__(self, *items: Any) -> None:
        self.items = items

    @staticmethod
    @cache
    def named(name: str) -> type[Record]:
        """The subclass for one old class."""
        return type(name, (Record,), {"__module__": __name__})

    @property
    def kind(self) -> str:
        """The old class's name."""
        return type(self).__name__


def rebuilt_tuple(record: Record) -> Any:
    """Tuples have no fields to wait for, and nor do a few baselines."""
    if record.kind == "Placement":
        return Placement(*record.items)
    if record.kind == "Observation":
        return Observation(*record.items)
    if record.kind in ("Deduction", "TrainingBlind"):
        return public(record.kind)()
    return record


def rebuilt(record: Record) -> Any:
    """Today's object, or the record itself if it was internal.

    The engines held copies of theories that no constructor would take. Nothing needs those, so a
    failure is only noted here, and raised by `required` if it matters.
    """
    try:
        if record.kind in _MADE_FROM_FIELDS:
            kind = public(record.kind)
            takes = inspect.signature(kind).parameters
            return kind(**{name: record.fields[name] for name in takes if name in record.fields})
        if record.kind in _BUILDERS:
            return _BUILDERS[record.kind](record.fields)
    except Exception as error:
        record.error = error
    return record


def required(value: Any) -> Any:
    """Refuse a record that should have been rebuilt."""
    if isinstance(value, Record) and value.error is not None:
        raise value.error
    return value


Fields = dict[str, Any]


def _discrete(fields: Fields) -> Discrete | dict[tuple[float, ...], float]:
    """A table of tuples stays a dict, for `joint`."""
    values, weights = fields["values"].tolist(), np.exp(fields["log_weights"]).tolist()
    if fields["values"].ndim == 2:
        return dict(zip(map(tuple, values), weights))
    return Discrete(dict(zip(values, weights)))


def _trials(fields: Fields) -> Trials:
    distinct = map(required, fields["distinct"])
    rest = (fields[name] for name in ("codes", "repeats", "names", "hidden", "extra"))
    return Trials.coded(distinct, *rest)


def _objects(record: Record) -> list[str] | dict[str, str]:
    if record.fields:
        return record.fields["types"]
    return list(record.items[0])


def _condition(fields: Fields) -> Condition:
    trials = required(fields["trials"])
    try:
        require_one_learner(trials)
    except BadInput:
        trials = trials.pooled()  # as that version did unasked
    return Condition(
        trials,
        training=[required(step) for step in fields["training"]] or None,
        objects=_objects(fields["objects"]),
        known=fields["known"],
        shared=fields["shared"],
        questions=fields["questions"],
        structures=fields["structures"],
    )


def _study(fields: Fields) -> Study:
    conditions = {name: required(each) for name, each in fields["conditions"].items()}
    texts = {name: fields[name] for name in ("name", "citation", "notes")}
    rows = fields["_rows"]
    study = study_with_rows(conditions, rows, scale=fields["scale"], bipolar=False, **texts)
    # That version did not mark the zeros that it added for structures that were not reported.
    return study.with_responses(rows["response"].to_numpy())


def _inferred(theory: Theory, system: Record) -> Posterior:
    objects, trials, known, engine, seed = system.items
    options = {"objects": _objects(objects), "known": known, "engine": engine, "seed": seed}
    return infer(required(theory), trials.pooled(), **options)


def _posterior(fields: Fields) -> Posterior:
    beliefs = fields["_beliefs"].fields
    return _inferred(beliefs["theory"], beliefs["system"])


def _trained(fields: Fields) -> Theory:
    """Train each branch again. Its stored weight lacked the evidence of the systems it had met."""
    theories, log_weights = {}, {}
    for branch in fields["learned"]:
        name, theory, log_weight, history = branch.items
        for problem in history:
            posterior = _inferred(theory, problem.fields["system"])
            theory, log_weight = posterior.transfer(), log_weight + posterior.average.log_total
        theories[name], log_weights[name] = required(theory), log_weight
    if "" in theories:
        learned = theories[""]
    else:
        total = logsumexp(np.array(list(log_weights.values())))
        learned = Mixture(theories, {name: np.exp(w - total) for name, w in log_weights.items()})
    return Trained(required(fields["untrained"]), tuple(learned.branches()), fields["trials"])


_BUILDERS: dict[str, Callable[[Fields], Any]] = {
    "Continuous": lambda fields: fields["distribution"],
    "Discrete": _discrete,
    "Joint": lambda fields: joint(*fields["parts"], weight=fields["weight"]),
    "Component": lambda fields: required(fields["joint"])[fields["index"]],
    "Features": lambda fields: pd.DataFrame(
        fields["values"], list(fields["rows"]), fields["names"]
    ),
    "Trials": _trials,
    "Prediction": lambda fields: Prediction(fields["test"], fields["option"], **fields["details"]),
    "Condition": _condition,
    "Study": _study,
    "Posterior": _posterior,
    "Trained": _trained,
}
