"""A model's number for each question of a study, before any response scaling."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError
from ..evidence.kinds import Trial
from ..inference import Posterior
from ..learners import Learner
from ..numerics import Array
from ..theories.base import Theory
from .conditions import Condition
from .counterfactuals import Reasoner
from .questions import Question, answers, has_sign, is_about_link
from .reweighting import HeldNodes, Step, Unsuited

Model: TypeAlias = Any
"""A theory, a learner, or a user's own object with one of the `_BASELINE_METHODS`."""

_BASELINE_METHODS = ("ratings", "rate", "learn")
_MOST_REMEMBERED = 256  # models: enough for the starting points that participants share
_MOST_POSTERIORS = 32  # kept for later stages: more trainings than a study usually has
_ROUNDING = 1e-9  # how far below 0 arithmetic may leave a probability


class Baseline(Protocol):
    """A model that rates objects without a posterior. See `causal_theories.fitting`."""

    def ratings(self, condition: Condition) -> Mapping[Any, float] | pd.Series:
        """A number for each question that it can answer after all of the condition's trials."""


class RatesDrops(Protocol):
    """A baseline for conditions that hold one drop."""

    def rate(self, drop: Any) -> float:
        """The probability that the block opened the door."""


def is_model(model: object) -> bool:
    """Whether this is a model, and not a function or a class that makes one."""
    if isinstance(model, Theory | Learner):
        return True
    return not isinstance(model, type) and any(hasattr(model, name) for name in _BASELINE_METHODS)


def require_model(model: object) -> Model:
    """Refuse anything but a theory, a learner or a baseline."""
    if not is_model(model):
        raise BadInput(
            f"A model is a theory, a learner, or a baseline with a method ratings(condition), not "
            f"{model!r}. To fit a function's arguments, name them in free=."
        )
    return model


# A baseline inherits from nothing, so its optional parts are looked up here and nowhere else.


def is_unbounded(model: Model) -> bool:
    """Whether the model's numbers are scores, such as log odds."""
    return bool(getattr(model, "unbounded", False))


def learns(model: Model) -> bool:
    """Whether the model must first be made from responses, by ``model.learn(study)``."""
    return hasattr(model, "learn")


def parameter_count(model: Model) -> int:
    """How many numbers a model took from the responses that it was made from."""
    return getattr(model, "parameter_count", 0)


@dataclass(frozen=True)
class Domains:
    """A theory with its own ``shared``, in each condition whose ``shared`` is below 1.

    It lets `fit` estimate how readily people carry a form to a new domain.
    """

    theory: Theory
    shared: float

    def posterior(
        self, condition: Condition, inferred: dict[Hashable, Posterior] | None = None
    ) -> Posterior:
        """As `Condition.posterior`."""
        if condition.shared < 1:
            condition = condition.replace(shared=self.shared)
        return condition.posterior(self.theory, inferred)

    def ratings(self, condition: Condition) -> dict[str, float]:
        """The theory's answers."""
        asked = condition.questions
        found = answers(self.posterior(condition), asked.values(), condition.bipolar)
        return dict(zip(asked, found.tolist()))


class Answers(NamedTuple):
    """A model's number for each of a stage's questions, with NaN where it is undefined.

    ``sampling_error`` is the posterior's estimated error if it was sampled, and otherwise None.
    """

    numbers: Array
    sampling_error: float | None = None


class Stage(NamedTuple):
    """A condition at one moment, with all that anyone was asked then."""

    name: str
    condition: Condition
    labels: tuple[str, ...]
    questions: tuple[Question, ...]

    def answers(self, model: Model, inferred: dict[Hashable, Posterior]) -> Answers:
        """Of a theory or a baseline. ``inferred`` is as in `Condition.posterior`."""
        if isinstance(model, Theory):
            return self._from_posterior(self.condition.posterior(model, inferred))
        if isinstance(model, Domains):
            return self._from_posterior(model.posterior(self.condition, inferred))
        if isinstance(model, Reasoner) and model.theory is not None:
            posed = self._replace(questions=model.posed(self.questions))
            return posed.answers(model.theory, inferred)
        ratings = self._ratings(model)
        return Answers(ratings if is_unbounded(model) else self._as_numbers(ratings))

    def answered_by(self, theory: Theory) -> Answers:
        """Of a theory that already holds whatever the training taught."""
        return self._from_posterior(self.condition.replace(training=()).posterior(theory))

    def _from_posterior(self, posterior: Posterior) -> Answers:
        found = answers(posterior, self.questions, self.condition.bipolar)
        return Answers(self._as_numbers(found), posterior.error if posterior.approximate else None)

    def _ratings(self, baseline: Model) -> Array:
        """A baseline may file its answer under the question's label, or its object or link."""
        if hasattr(baseline, "ratings"):
            given = dict(baseline.ratings(self.condition).items())
        else:
            given = _rating_of_drop(baseline, self.condition)
        keys = [
            question if label not in given and is_about_link(question) else label
            for label, question in zip(self.labels, self.questions)
        ]
        ratings = np.array([given.get(key, np.nan) for key in keys], float)
        return np.where(np.isfinite(ratings), ratings, np.nan)

    def _as_numbers(self, found: Array) -> Array:
        """On a bipolar scale, stretch the answers that are probabilities from −1 to 1."""
        if not self.condition.bipolar:
            return found
        signed = np.array([has_sign(question) for question in self.questions])
        negative = np.flatnonzero(~signed & (found < -_ROUNDING))
        if len(negative):
            raise BadInput(
                f"The answer to {self.labels[negative[0]]!r} is {found[negative[0]]:g}, which is "
                "no probability. If it runs from -1 to 1, ask it as fitting.Signed(function)."
            )
        return np.where(signed, found, 2 * found - 1)


def _rating_of_drop(baseline: RatesDrops, condition: Condition) -> dict[str, float]:
    trials = condition.trials
    if not len(trials):
        return {}
    drop: Trial = next(iter(trials))
    if len(trials) > 1 or drop.names != ("block",) or drop.places_objects or drop.has_variables:
        raise BadInput(f"{type(baseline).__name__} rates one Drop. Use a theory for others.")
    return {"block": baseline.rate(drop)}


def predicted(model: Model, stages: Iterable[Stage]) -> list[Answers]:
    """A model's answers in each stage. What several stages share is inferred once."""
    inferred: dict[Hashable, Posterior] = {}
    found = []
    for stage in stages:
        try:
            found.append(stage.answers(model, inferred))
        except CausalError as error:
            error.args = (f"In condition {stage.name!r}: {error}",)
            raise
        # A study may have thousands of conditions, and a posterior may be large.
        for key in list(inferred)[:-_MOST_POSTERIORS]:
            del inferred[key]
    return found


class _Remembered(NamedTuple):
    model: Model
    answers: dict[int, Answers]  # by the stage's place


class Predictor:
    """A function from free parameters to models, which remembers its latest predictions.

    Participants share starting points, and a response's own parameters move no prediction, so
    many requests repeat. An answer never depends on what was asked before.
    """

    def __init__(self, make: Callable[..., Model], stages: Sequence[Stage]) -> None:
        self.make, self.stages = make, stages
        self._memory: dict[tuple[float, ...], _Remembered] = {}  # the latest used comes last

    def model(self, values: Mapping[str, float]) -> Model:
        """The theory or baseline at these values."""
        return self._recall(values).model

    def __call__(self, values: Mapping[str, float], stages: Sequence[int]) -> Array:
        """The numbers of these stages, end to end."""
        return np.concatenate([found.numbers for found in self._answers(values, stages)])

    def sampling_error(self, values: Mapping[str, float], stages: Sequence[int]) -> float | None:
        """The largest estimated error in these stages, or None if nothing in them was sampled."""
        errors = [found.sampling_error for found in self._answers(values, stages)]
        return max((error for error in errors if error is not None), default=None)

    def _recall(self, values: Mapping[str, float]) -> _Remembered:
        key = tuple(values.values())
        remembered = self._memory.pop(key, None)
        if remembered is None:
            remembered = _Remembered(require_model(self.make(**values)), {})
        self._memory[key] = remembered
        for oldest in list(self._memory)[:-_MOST_REMEMBERED]:
            self._memory.pop(oldest, None)  # another thread may have dropped it
        return remembered

    def _answers(self, values: Mapping[str, float], stages: Sequence[int]) -> list[Answers]:
        model, known = self._recall(values)
        if new := [place for place in stages if place not in known]:
            known.update(zip(new, self._compute(model, new)))
        return [known[place] for place in stages]

    def _compute(self, model: Model, stages: Sequence[int]) -> list[Answers]:
        return predicted(model, [self.stages[place] for place in stages])

    def __getstate__(self) -> dict[str, Any]:
        """What can be computed again is not sent to workers."""
        state: dict[str, Any] = vars(self) | {"_memory": {}}
        state.pop("_nodes", None)
        return state


class Reweighter(Predictor):
    """Answers questions about links from nodes that are held where ``centre`` puts them.

    Plain inference takes over whatever the nodes cannot serve, and words any error in it. The
    nodes are laid out afresh wherever this is unpickled, and come out the same.
    """

    def __init__(self, exact: Predictor, centre: Mapping[str, float], fineness: int) -> None:
        super().__init__(exact.make, exact.stages)
        self.centre, self.fineness = centre, fineness
        self.series: dict[int, list[Step]] = {}
        keys: dict[Hashable, int] = {}  # a number is quicker to look up than a system's trials
        for place, stage in enumerate(self.stages):
            if all(map(is_about_link, stage.questions)) and not stage.condition.bipolar:
                self.series[place] = [
                    Step(keys.setdefault(step.exposure.test, len(keys)), step.system, step.shared)
                    for step in (*stage.condition.training, stage.condition)
                ]

    @cached_property
    def _nodes(self) -> HeldNodes | None:
        with suppress(Unsuited, CausalError):
            if self.series and isinstance(theory := self.model(self.centre), Theory):
                return HeldNodes(theory, self.fineness)
        return None

    def suits(self, stages: Sequence[int]) -> bool:
        """Whether the nodes can answer for any of these stages."""
        return self._nodes is not None and bool(self._reweighted(self.model(self.centre), stages))

    def _reweighted(self, model: Model, stages: Sequence[int]) -> dict[int, Answers]:
        if self._nodes is None or not isinstance(model, Theory):
            return {}
        try:
            weighed = self._nodes.under(model)
        except (Unsuited, CausalError):
            return {}
        found = {}
        for place in stages:
            if place not in self.series:
                continue
            with suppress(Unsuited, CausalError):
                links: Mapping[Any, float] = weighed.link_probabilities(self.series[place])
                questions = self.stages[place].questions
                if all(question in links for question in questions):
                    found[place] = Answers(np.array([links[question] for question in questions]))
        return found

    def _compute(self, model: Model, stages: Sequence[int]) -> list[Answers]:
        found = self._reweighted(model, stages)
        rest = [place for place in stages if place not in found]
        found.update(zip(rest, super()._compute(model, rest)))
        return [found[place] for place in stages]
