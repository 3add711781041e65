"""The baselines as models, which `fit` and `Study.predict` take in place of a theory."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..errors import ImpossibleEvidence, require_known
from ..evidence.kinds import Observation
from ..evidence.names import EFFECT
from ..fitting import Condition, Study
from ..forms import NoisyOr
from ..inference import Posterior
from ..priors import joint
from ..theories.blickets.theory import BlicketTheory
from . import contingency, learners
from .cues import contingencies

Table = tuple[int, int, int, int]


@dataclass(frozen=True)
class Prevents:
    """The question whether an object prevents the effect, for a condition's ``questions``.

    The baselines on contingency tables answer it in their preventive form. A theory answers with
    the probability of a link, so it needs a form that prevents, such as `NoisyAndNot`.
    """

    cause: str

    def __call__(self, posterior: Posterior) -> float:
        return float(posterior.causes()[self.cause])


@dataclass(frozen=True)
class _FromTrials:
    """Sees only the test trials. In a table of variables, each is in turn the effect.

    ``effect`` is the variable meant by a question that names only a cause.
    """

    _: KW_ONLY
    effect: str = EFFECT

    def of_causes(self, condition: Condition, **names: Any) -> Any:
        """A number for each of ``objects``, as a cause of ``effect``."""
        raise NotImplementedError

    def ratings(self, condition: Condition) -> dict[Any, float]:
        """A number for each link, and for each cause of ``effect``."""
        trials = condition.trials
        objects = [name for name in condition.objects if name not in trials.hidden]
        tabular = any(isinstance(trial, Observation) for trial in trials.distinct)
        links = {
            (cause, effect): value
            for effect in (objects if tabular else [self.effect])
            for cause, value in self.of_causes(condition, objects=objects, effect=effect).items()
        }
        return links | {cause: v for (cause, effect), v in links.items() if effect == self.effect}


@dataclass(frozen=True)
class _OneAtATime(_FromTrials):
    """Judges each cause from its own contingency table."""

    preventive: bool = False

    def judge(self, table: Table, preventive: bool) -> float:
        raise NotImplementedError

    def _judged(self, table: Table, preventive: bool) -> float:
        try:
            return self.judge(table, preventive)
        except contingency.Undefined:
            return math.nan

    def of_causes(self, condition: Condition, **names: Any) -> dict[str, float]:
        tables = contingencies(condition.trials, **names)
        return {
            cause: self._judged(table, self.preventive)
            for cause, table in zip(tables.index, tables.to_numpy().tolist())
        }

    def ratings(self, condition: Condition) -> dict[Any, float]:
        rated = super().ratings(condition)
        for label, asked in condition.questions.items():
            if isinstance(asked, Prevents):
                tables = contingencies(condition.trials, condition.objects, self.effect)
                require_known([asked.cause], list(tables.index))
                rated[label] = self._judged(tables.loc[asked.cause].tolist(), True)
        return rated


@dataclass(frozen=True)
class DeltaP(_OneAtATime):
    """`delta_p`, or its negative for prevention."""

    def judge(self, table: Table, preventive: bool) -> float:
        change = contingency.delta_p(*table)
        return 0 - change if preventive else change


@dataclass(frozen=True)
class CausalPower(_OneAtATime):
    """`causal_power`. Where it is undefined, the response is left out and counted."""

    def judge(self, table: Table, preventive: bool) -> float:
        return contingency.causal_power(*table, preventive)


@dataclass(frozen=True)
class CausalSupport(_OneAtATime):
    """`causal_support`. It is a log odds, so its default response is a power and a line."""

    prior: str = "uniform"
    unbounded: ClassVar = True

    def judge(self, table: Table, preventive: bool) -> float:
        return contingency.causal_support(*table, preventive, self.prior)


@dataclass(frozen=True)
class MeanStrength(_OneAtATime):
    """`mean_strength`."""

    prior: str = "uniform"

    def judge(self, table: Table, preventive: bool) -> float:
        return contingency.mean_strength(*table, preventive, self.prior)


@dataclass(frozen=True)
class RescorlaWagner(_FromTrials):
    """`rescorla_wagner`. To fit it, pass the class and name its fields in ``free``."""

    rate: float = 0.5
    start: float = 0.0
    context: bool = False

    def of_causes(self, condition: Condition, **names: Any) -> Any:
        settings = (self.rate, self.start, self.context)
        return learners.rescorla_wagner(condition.trials, *settings, **names)


@dataclass(frozen=True)
class PC(_FromTrials):
    """`pc`: pgmpy's constraint-based learner."""

    level: float = 0.05

    def of_causes(self, condition: Condition, **names: Any) -> Any:
        return learners.pc(condition.trials, self.level, **names)


@dataclass(frozen=True)
class K2(_FromTrials):
    """`k2`: pgmpy's Bayesian score with unrestricted tables."""

    def of_causes(self, condition: Condition, **names: Any) -> Any:
        return learners.k2(condition.trials, **names)


@dataclass(frozen=True)
class Deduction:
    """`deduction`. It is undefined once the trials contradict the activation law."""

    def ratings(self, condition: Condition) -> Any:
        """Each object's share of the smallest explanations."""
        try:
            return learners.deduction(
                condition.trials, objects=condition.objects, known=condition.known
            )
        except ImpossibleEvidence:
            return {}


@dataclass(frozen=True)
class TrainingBlind:
    """The best that any model can do if it ignores the training (Lucas & Griffiths 2010).

    It predicts each question's mean response, over the conditions that differ only in training.
    Each of those means counts as a parameter.
    """

    def learn(self, study: Study) -> _Means:
        """Take the means from a study's responses."""
        rows, (low, high) = study.responses.dropna(subset="response"), study.scale
        pooled: dict[Condition, dict[str, list[float]]] = {}
        grouped = rows.groupby(["condition", "after", "object"])["response"]
        for (name, after, label), responses in grouped:
            asked = pooled.setdefault(_untrained(study.conditions[name].after(after)), {})
            asked.setdefault(label, []).extend((responses - low) / (high - low))
        return _Means(
            {
                condition: {label: float(np.mean(shares)) for label, shares in asked.items()}
                for condition, asked in pooled.items()
            }
        )


def _untrained(condition: Condition) -> Condition:
    return condition.replace(training=(), shared=1)


@dataclass(frozen=True, repr=False)
class _Means:
    means: Mapping[Condition, Mapping[str, float]]

    @property
    def parameter_count(self) -> int:
        return sum(map(len, self.means.values()))

    def ratings(self, condition: Condition) -> Mapping[str, float]:
        return self.means.get(_untrained(condition), {})

    def __repr__(self) -> str:
        return f"TrainingBlind({self.parameter_count} means)"


def generic_prior(alpha: float = 2.4) -> BlicketTheory:
    """A noisy-OR that learns its strength w and background w₀, with a prior ∝ cosh(α (w − w₀)).

    It is the rival in Lucas & Griffiths (2010), who fitted α = 2.40. It is a theory, and so it
    learns from training, but no noisy-OR can need two causes at once.
    """
    from scipy.stats import uniform

    learners.require_number(alpha, "alpha", 0, 500)
    weight = partial(_contrast, alpha)
    return BlicketTheory(NoisyOr(*joint(uniform(), uniform(), weight=weight)))


def _contrast(alpha: float, strength: Any, background: Any) -> Any:
    return np.cosh(alpha * (strength - background))
