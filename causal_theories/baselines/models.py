"""The baselines as models, which `fit` and `Study.predict` take in place of a theory."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd

from ..errors import ImpossibleEvidence, number, require_known
from ..evidence.names import EFFECT
from ..evidence.notation import Link
from ..fitting import Condition, Study
from ..fitting.questions import Prevents, has_sign
from ..forms import NoisyOr
from ..numerics import Array
from ..priors import joint
from ..theories.blickets.theory import BlicketTheory
from . import contingency, learners
from .cues import contingencies

Counts = tuple[int, int, int, int]
"""A contingency table."""

_MOST_ALPHA = 500  # past which cosh nears the largest float


@dataclass(frozen=True)
class _FromTrials:
    """Sees only the test trials. In a table of variables, each is in turn the effect.

    ``effect`` is the variable meant by a question that names only a cause.
    """

    _: KW_ONLY
    effect: str = EFFECT

    def of_causes(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        """A number for each of ``objects``, as a cause of ``effect``."""
        raise NotImplementedError

    def ratings(self, condition: Condition) -> dict[Link | str, float]:
        """A number for each link, and for each cause of ``effect``."""
        objects = [name for name in condition.objects if name not in condition.trials.hidden]
        rated: dict[Link | str, float] = {}
        for effect in objects if condition.has_variables else [self.effect]:
            for cause, value in self.of_causes(condition, objects, effect).items():
                rated[cause, effect] = value
                if effect == self.effect:
                    rated[cause] = value
        return rated


@dataclass(frozen=True)
class _OneAtATime(_FromTrials):
    """Judges each cause from its own contingency table."""

    preventive: bool = False

    def judge(self, table: Counts, preventive: bool) -> float:
        """How far the cause generates the effect, or how far it prevents it."""
        raise NotImplementedError

    def judge_signed(self, table: Counts) -> float:
        """The same for a bipolar scale: above 0 if it generates, and below 0 if it prevents."""
        raise NotImplementedError

    def _rating(self, table: Counts, preventive: bool, bipolar: bool) -> float:
        try:
            if not bipolar:
                return self.judge(table, preventive)
            signed = self.judge_signed(table)
        except contingency.Undefined:
            return math.nan
        return contingency.opposite(signed) if preventive else signed

    def of_causes(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        tables = contingencies(condition.trials, objects, effect)
        counts = tables.to_numpy().tolist()
        rated = [self._rating(table, self.preventive, condition.bipolar) for table in counts]
        return pd.Series(rated, tables.index, float)

    def ratings(self, condition: Condition) -> dict[Link | str, float]:
        rated = super().ratings(condition)
        for label, asked in condition.questions.items():
            if isinstance(asked, Prevents):
                tables = contingencies(condition.trials, condition.objects, self.effect)
                require_known([asked.cause], list(tables.index))
                table = tables.loc[asked.cause].tolist()
                rated[label] = self._rating(table, True, condition.bipolar)
        return rated


@dataclass(frozen=True)
class DeltaP(_OneAtATime):
    """`delta_p`, or its negative for prevention."""

    def judge(self, table: Counts, preventive: bool) -> float:
        change = contingency.delta_p(*table)
        return contingency.opposite(change) if preventive else change

    def judge_signed(self, table: Counts) -> float:
        return contingency.delta_p(*table)


@dataclass(frozen=True)
class CausalPower(_OneAtATime):
    """`causal_power`. Where it is undefined, the response is left out and counted."""

    def judge(self, table: Counts, preventive: bool) -> float:
        return contingency.causal_power(*table, preventive)

    def judge_signed(self, table: Counts) -> float:
        # Where ΔP is 0, the power is 0 in whichever direction has room.
        return contingency.causal_power(*table) if contingency.delta_p(*table) else 0.0


@dataclass(frozen=True)
class CausalSupport(_OneAtATime):
    """`causal_support`, or on a bipolar scale `signed_support`.

    It is a log odds, so its default response is a power and a line.
    """

    prior: str = "uniform"
    unbounded: ClassVar = True

    def judge(self, table: Counts, preventive: bool) -> float:
        return contingency.causal_support(*table, preventive, self.prior)

    def judge_signed(self, table: Counts) -> float:
        return contingency.signed_support(*table, self.prior)


@dataclass(frozen=True)
class MeanStrength(_OneAtATime):
    """`mean_strength`, or on a bipolar scale `signed_strength`."""

    prior: str = "uniform"

    def judge(self, table: Counts, preventive: bool) -> float:
        return contingency.mean_strength(*table, preventive, self.prior)

    def judge_signed(self, table: Counts) -> float:
        return contingency.signed_strength(*table, self.prior)


@dataclass(frozen=True)
class RescorlaWagner(_FromTrials):
    """`rescorla_wagner`. To fit it, pass the class and name its fields in ``free``."""

    rate: float = 0.5
    start: float = 0.0
    context: bool = False

    def of_causes(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        return learners.rescorla_wagner(
            condition.trials, self.rate, self.start, self.context, objects=objects, effect=effect
        )


@dataclass(frozen=True)
class _FindsLinks(_FromTrials):
    """Finds links but not their signs. On a bipolar scale a link takes the sign of its ΔP."""

    def links(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        """P(link) for each of ``objects``."""
        raise NotImplementedError

    def of_causes(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        links = self.links(condition, objects, effect)
        if not condition.bipolar:
            return links
        a, b, c, d = contingencies(condition.trials, objects, effect).to_numpy(float).T
        return links * np.sign(a * d - b * c)  # ΔP's sign, and 0 where ΔP is undefined


@dataclass(frozen=True)
class PC(_FindsLinks):
    """`pc`: pgmpy's constraint-based learner."""

    level: float = 0.05

    def links(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        return learners.pc(condition.trials, self.level, objects=objects, effect=effect)


@dataclass(frozen=True)
class K2(_FindsLinks):
    """`k2`: pgmpy's Bayesian score with unrestricted tables."""

    def links(self, condition: Condition, objects: Sequence[str], effect: str) -> pd.Series:
        return learners.k2(condition.trials, objects=objects, effect=effect)


@dataclass(frozen=True)
class Deduction:
    """`deduction`. It is undefined once the trials contradict the activation law."""

    def ratings(self, condition: Condition) -> dict[str, float]:
        """Each object's share of the smallest explanations."""
        trials, objects, known = condition.system.trials, condition.objects, condition.known
        try:
            return learners.deduction(trials, objects=objects, known=known).to_dict()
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
        answered = study.rows.dropna(subset="response")
        grouped = answered.groupby(["condition", "after", "object"])["response"]
        pooled: dict[Condition, dict[str, list[float]]] = {}
        for (name, after, label), responses in grouped:
            by_label = pooled.setdefault(_untrained(study.conditions[name].after(after)), {})
            by_label.setdefault(label, []).extend(responses)

        means: dict[Hashable, dict[str, float]] = {}
        for condition, by_label in pooled.items():
            means[condition] = {}
            for label, responses in by_label.items():
                rating = study.scale.numbers(np.mean(responses, keepdims=True))
                if not has_sign(condition.question(label)):
                    rating = study.scale.probabilities(rating, unbounded=False)
                means[condition][label] = rating.item()
        return _Means(means)


def _untrained(condition: Condition) -> Condition:
    """Without the training, and without a file's other columns, which may name the training."""
    return condition.replace(trials=condition.trials.pooled(), training=(), shared=1)


@dataclass(frozen=True, repr=False)
class _Means:
    means: Mapping[Hashable, Mapping[str, float]]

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

    weight = partial(_contrast, number(alpha, "alpha", 0, _MOST_ALPHA))
    return BlicketTheory(NoisyOr(*joint(uniform(), uniform(), weight=weight)))


def _contrast(alpha: float, strength: Array, background: Array) -> Array:
    return np.cosh(alpha * (strength - background))
