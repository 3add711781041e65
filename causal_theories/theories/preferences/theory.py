"""Preferences as hidden causes of choices: Lucas et al. (2014), PLOS ONE 9(3), e92160."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar

from ...errors import BadInput, number, positive, require_known, truth
from ...numerics import require_within
from ...parameters import ANY, POSITIVE
from ...priors import Parameter
from ..base import Theory
from ..problem import Problem
from ..system import System
from .evidence import Features, by_feature
from .options import WIDEST
from .problem import PreferenceProblem

_MOST_UNCERTAIN = 12  # features of a hidden object, as every combination of them is listed
_LOOSEST = 0.1  # tolerance


@dataclass(frozen=True, repr=False)
class PreferenceTheory(Theory):
    r"""The mixed multinomial logit: agents tend to choose what has more utility for them.

    An option with features :math:`x` has utility :math:`\beta \cdot x`, where each of an agent's
    weights is Normal(``mean``, ``variance``). With :math:`n_i` copies of option :math:`i`,

    .. math:: P(i) = n_i e^{\beta \cdot x_i} \Big/ \sum_j n_j e^{\beta \cdot x_j}.

    Parameters
    ----------
    variance
        Of each weight. A larger one expects stronger, steadier preferences.
    mean
        Of each weight, or a mapping by feature in which those left out have 0.
    features
        A DataFrame with a row for each option, or a mapping from each option to its values by
        feature or to a list of the features that it has. Without it, each option has a weight.
    hidden
        For each object that the learner cannot see, the probability that it has each feature, or
        a list of features that it is as likely to have as not. It lacks all others.
    unseen
        Whether every choice passed over one more option, with a weight of its own.
    shared
        Whether all agents have the same weights.
    tolerance
        How far off a probability may be, as five standard errors: by default 5e-4 up to 4
        features, and 5e-3 past that. One above 1e-3 accepts an approximate answer, and any
        other refuses one. By default, an answer that misses 1e-3 is marked as approximate.

    Examples
    --------
    >>> from causal_theories import Choice, infer
    >>> seen = [Choice("squirrel", chose="disc", among={"disc": 7, "flower": 31})] * 5
    >>> posterior = infer(PreferenceTheory(variance=2.6), seen)
    >>> posterior.predict(["disc", "flower", "cylinder"], agent="squirrel").round(2).to_dict()
    {'disc': 0.73, 'flower': 0.03, 'cylinder': 0.24}
    """

    variance: Parameter = 1.0
    mean: Parameter = 0.0
    _: KW_ONLY
    features: Any = None
    hidden: Any = None
    unseen: bool = False
    shared: bool = False
    tolerance: float | None = None
    limits: ClassVar = {"variance": POSITIVE, "mean": ANY}

    def __post_init__(self) -> None:
        super().__post_init__()
        fields = vars(self)  # the way to set them, in a frozen dataclass
        fields.update(unseen=truth(self.unseen, "unseen"), shared=truth(self.shared, "shared"))
        if self.tolerance is not None:
            number(positive(self.tolerance, "tolerance"), "tolerance", 0, _LOOSEST)
        if isinstance(self.variance, Mapping):
            raise BadInput("All weights have one variance. To widen one, scale up its feature.")
        if isinstance(self.variance, float):
            require_within(self.variance, WIDEST, "The variance is {}", "Use a smaller one.")
        if not (self.features is None or isinstance(self.features, Features)):
            fields["features"] = Features(self.features)
        if self.hidden is not None:
            fields["hidden"] = self._checked_hidden()
        if self.features and isinstance(self.mean, Mapping):
            require_known(self.mean, self.features.names, "feature in mean:")

    def _checked_hidden(self) -> dict[str, dict[str, float]]:
        if not (isinstance(self.hidden, Mapping) and self.features):
            raise BadInput(
                "hidden= maps each object to the features that it may have, as in "
                "{'box': ['red', 'round']}, and needs features= for the visible options."
            )
        hidden = {str(name): by_feature(given, name, 0.5) for name, given in self.hidden.items()}
        for name, chances in hidden.items():
            if name in self.features.rows:
                raise BadInput(f"{name!r} is in both features= and hidden=. Keep it in one.")
            require_known(chances, self.features.names, "feature", "Give it a column in features=.")
            if not chances or not all(
                isinstance(p, Real) and 0 <= float(p) <= 1 for p in chances.values()
            ):
                raise BadInput(
                    f"Hidden {name!r} has {chances}. Give it features, each with a probability."
                )
            require_within(
                sum(0 < p < 1 for p in chances.values()),
                _MOST_UNCERTAIN,
                f"Hidden {name!r} has {{}} uncertain features",
                "Leave out those that it cannot have.",
            )
        return hidden

    def problem(self, system: System) -> Problem:
        return PreferenceProblem(self, system)
