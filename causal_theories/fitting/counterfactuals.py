"""Counterfactuals and causal judgments as questions of a study, and a model that answers them."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import Any

from ..errors import BadInput, number, require_known
from ..inference import Posterior, causal_judgment, infer
from ..inference.judgments import MEASURES
from ..theories.base import Theory
from .conditions import Condition
from .questions import Question, answers


@dataclass(frozen=True)
class _AboutOneTrial:
    """What happened, as in `Posterior.counterfactual`, and the model that people were told."""

    _: KW_ONLY
    actual: Any = None
    forced: Mapping[Any, Any] | None = None
    trial: int | None = None
    told: Theory | None = None

    def __post_init__(self) -> None:
        if not (self.told is None or isinstance(self.told, Theory)):
            raise BadInput(f"told= takes a theory such as CausalModel(...), not {self.told!r}.")

    @property
    def happened(self) -> dict[str, Any]:
        return {"actual": self.actual, "forced": self.forced, "trial": self.trial}

    @cached_property
    def _told_posterior(self) -> Posterior:
        assert self.told is not None
        return infer(self.told, engine="exact")

    def belief(self, learned: Posterior | None) -> Posterior:
        """What the question is answered from."""
        if self.told is not None:
            return self._told_posterior
        if learned is None:
            raise BadInput("This question has no told= model, so give the Reasoner a theory.")
        return learned

    def __getstate__(self) -> dict[str, Any]:
        """What can be computed again is not sent to workers."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


@dataclass(frozen=True)
class Counterfactual(_AboutOneTrial):
    """Asks `Posterior.counterfactual` whether a variable would have been on, or had some values.

    With ``told``, it is answered from that theory, in place of what the condition's trials teach.

    >>> without_a = Counterfactual("effect", trial=1, do={"A": 0})
    """

    variable: Any
    _: KW_ONLY
    do: Mapping[Any, Any] | None = None
    given: Mapping[Any, Any] | None = None

    def __call__(self, posterior: Posterior | None, **settings: Any) -> float:
        stability = settings.get("stability", 1.0)
        event = self.variable if isinstance(self.variable, Mapping) else {self.variable: 1}
        return self.belief(posterior).counterfactual(
            event, do=self.do, given=self.given, stability=stability, **self.happened
        )


@dataclass(frozen=True)
class CausalJudgment(_AboutOneTrial):
    """Asks `causal_judgment` how far ``cause`` is to blame for ``effect``.

    With ``told``, it is answered from that theory, in place of what the condition's trials teach.

    >>> blame = CausalJudgment("win", cause="a", actual={"a": 1, "b": 1, "win": 1})
    """

    effect: str
    cause: str

    def __call__(self, posterior: Posterior | None, **settings: Any) -> float:
        scores = causal_judgment(
            self.belief(posterior), self.effect, causes=[self.cause], **self.happened, **settings
        )
        return float(scores.iloc[0])


@dataclass(frozen=True)
class Reasoner:
    """A model of how people answer a `Counterfactual` or a `CausalJudgment`.

    It lets `fit` estimate the stability, and compare the measures. A theory alone answers those
    questions with the defaults of `Posterior.counterfactual` and `causal_judgment`.

    Parameters
    ----------
    theory
        What learns from each condition's trials. It is not needed if every question has ``told``.
    stability, measure
        As in those two functions. None leaves each its default.
    """

    theory: Theory | None = None
    stability: float | None = None
    measure: str | None = None

    def __post_init__(self) -> None:
        if not (self.theory is None or isinstance(self.theory, Theory)):
            raise BadInput(f"A Reasoner's first argument is a theory, not {self.theory!r}.")
        if self.stability is not None:
            number(self.stability, "stability", 0, 1)
        if self.measure is not None:
            require_known([str(self.measure)], MEASURES, "measure")

    def posed(self, questions: Iterable[Question]) -> tuple[Question, ...]:
        """The questions, with this model's settings in those that take them."""
        settings = {"stability": self.stability, "measure": self.measure}
        chosen = {name: value for name, value in settings.items() if value is not None}
        return tuple(
            partial(question, **chosen) if isinstance(question, _AboutOneTrial) else question
            for question in questions
        )

    def ratings(self, condition: Condition) -> dict[str, float]:
        """Its answers. With no theory, it has none but to the questions about one trial."""
        asked = condition.questions
        if self.theory is not None:
            posterior = condition.posterior(self.theory)
            found = answers(posterior, self.posed(asked.values()), condition.bipolar)
            return dict(zip(asked, found.tolist()))
        asked = {label: each for label, each in asked.items() if isinstance(each, _AboutOneTrial)}
        posed: tuple[Any, ...] = self.posed(asked.values())
        return {label: question(None) for label, question in zip(asked, posed)}
