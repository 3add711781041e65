"""What people can be asked, and how a posterior answers.

A question about a cause has a *signed* answer on a bipolar scale: P(it generates the effect) −
P(it prevents it). Any other question is answered by a probability, on any scale.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..evidence.notation import Link
from ..inference import Posterior
from ..numerics import Array
from .signs import probability_of_prevention

Question: TypeAlias = "str | Link | Prediction | Structure | Callable[[Posterior], float]"


@dataclass(frozen=True, init=False, eq=False)
class Prediction:
    """Asks for `Posterior.predict`: will the effect occur, or will ``option`` be chosen?

    >>> both = Prediction("AB")
    >>> disc = Prediction(["disc", "flower"], option="disc", agent="squirrel")
    """

    test: Any
    option: Any
    details: dict[str, Any]

    def __init__(self, test: Any, option: Any = None, **details: Any) -> None:
        vars(self).update(test=test, option=option, details=details)

    @cached_property
    def call(self) -> str:
        """A digest of the arguments of `Posterior.predict`, which may hold arrays or tables."""
        import joblib

        return joblib.hash((self.test, self.details))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Prediction):
            return False
        return (self.call, self.option) == (other.call, other.option)

    def __hash__(self) -> int:
        return hash(self.call)


@dataclass(frozen=True)
class Query:
    """Asks for `Posterior.query`: will ``variable`` be on, when the values in ``do`` are forced?

    >>> lights = Query("z", do={"x": 1})
    """

    variable: str
    do: Any = ()

    def __post_init__(self) -> None:
        vars(self)["do"] = tuple(dict(self.do).items())

    def __call__(self, posterior: Posterior) -> float:
        return posterior.query({self.variable: 1}, do=dict(self.do))


@dataclass(frozen=True)
class Structure:
    """Asks for the probability of one of the structures that people chose among."""

    claim: Any


@dataclass(frozen=True)
class Prevents:
    """Asks whether an object prevents the effect.

    A theory answers with the probability of a preventive link, and a baseline on contingency
    tables in its preventive form. On a bipolar scale, the high end then means "prevents".
    """

    cause: str

    def __call__(self, posterior: Posterior) -> float:
        return probability_of_prevention(posterior, _Answerer(posterior).link(self.cause))


@dataclass(frozen=True)
class Signed:
    """Asks a function of the posterior that runs from −1 to 1, with 0 for "no effect".

    >>> raises = Signed(lambda posterior: posterior.predict("A") - posterior.predict("{}"))
    """

    function: Callable[[Posterior], float]

    def __call__(self, posterior: Posterior) -> float:
        return self.function(posterior)


def as_question(question: Any) -> Question:
    """Refuse what is no question."""
    if isinstance(question, tuple) and len(question) == 2:
        return str(question[0]), str(question[1])
    if isinstance(question, str | Prediction) or callable(question):
        return question
    raise BadInput(
        f"Cannot ask {question!r}. A question is an object's name, a (cause, effect) pair, a "
        "Prediction, or a function of the posterior."
    )


def is_about_link(question: Question) -> bool:
    """Whether this is an object's name or a (cause, effect) pair."""
    return isinstance(question, str | tuple)


def has_sign(question: Question) -> bool:
    """Whether the answer on a bipolar scale runs from −1 to 1, and is no probability."""
    return is_about_link(question) or isinstance(question, Prevents | Signed)


def answers(posterior: Posterior, questions: Iterable[Question], bipolar: bool = False) -> Array:
    """A posterior's answer to each question."""
    answerer = _Answerer(posterior, bipolar)
    return np.array([answerer.answer(question) for question in questions], float)


class _Answerer:
    """Answers questions from one posterior. Several often share one call to it."""

    def __init__(self, posterior: Posterior, bipolar: bool = False) -> None:
        self.posterior, self.bipolar = posterior, bipolar
        self.causes_by_effect: dict[str | None, dict[str, float]] = {}
        self.predictions: dict[str, float | pd.Series] = {}

    def answer(self, question: Question) -> float:
        if isinstance(question, str):
            return self.judgment(question)
        if isinstance(question, tuple):
            return self.judgment(*question)
        if isinstance(question, Prediction):
            return self.prediction(question)
        if isinstance(question, Structure):
            return self.posterior.probability(question.claim)
        if isinstance(question, Prevents) and self.bipolar:
            return -self.judgment(question.cause)
        return question(self.posterior)

    def causes(self, effect: str | None) -> dict[str, float]:
        if effect not in self.causes_by_effect:
            self.causes_by_effect[effect] = self.posterior.causes(effect).to_dict()
        return self.causes_by_effect[effect]

    def link(self, cause: str, effect: str | None = None) -> Link:
        """The link from a cause, by default to the theory's one effect."""
        require_known([cause], self.causes(effect), "cause")
        return cause, effect or str(self.posterior.average.effect())

    def judgment(self, cause: str, effect: str | None = None) -> float:
        """P(link), or on a bipolar scale P(generative link) − P(preventive link)."""
        link = self.link(cause, effect)
        either_sign = self.causes(effect)[cause]
        if self.bipolar:
            return either_sign - 2 * probability_of_prevention(self.posterior, link)
        return either_sign

    def prediction(self, question: Prediction) -> float:
        if question.call not in self.predictions:
            found = self.posterior.predict(question.test, **question.details)
            self.predictions[question.call] = found
        found = self.predictions[question.call]
        if not isinstance(found, pd.Series):
            return found
        mend = "Say which one is asked about with option=."
        require_known([question.option], list(found.index), "option", mend)
        return found[question.option]
