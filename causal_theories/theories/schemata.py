"""Causal schemata: kinds of object that predict both features and what an object can do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..errors import BadInput, number, require_known
from ..evidence.names import EFFECT, distinct_names
from ..forms import Form
from ..parameters import POSITIVE
from ..priors import Discrete, Parameter
from .base import Choose, Theory, require_form
from .generated.distributions import Partition
from .system import Objects

_NOT_FEATURES = ("type", "kind", "cause")  # columns that say what an object is, where it is seen


@dataclass(frozen=True, repr=False)
class CausalSchemata(Theory):
    """Objects fall into kinds. A kind sets the chance of being a cause, and of each feature.

    The form's parameters are learned together with the kinds, and both carry over to new objects.
    The choices are ``"kind"``, ``"cause"``, each feature, and a rate for each of those but the
    first, such as ``"cause rate"``.

    Parameters
    ----------
    form
        How the causes that are placed set the effect's probability.
    features
        The yes-or-no columns of ``objects=`` that kinds predict. By default, all of them.
    concentration
        That of the `Partition` into kinds. More gives more kinds.
    cause_rates, feature_rates
        The rates from which each kind draws its own, with equal chances.

    References
    ----------
    After Kemp, Goodman & Tenenbaum (2010), with the learned form that Lucas (2010) proposes for it
    under "Other hierarchical Bayesian models".

    Examples
    --------
    >>> import pandas as pd
    >>> from causal_theories import ActivationLaw, infer
    >>> blocks = pd.DataFrame({"red": [1, 0, 1, 0]}, index=list("ABCD"))
    >>> causes = infer(CausalSchemata(ActivationLaw()), "A+ B-", objects=blocks).causes()
    >>> bool(causes["C"] > 0.5 > causes["D"])
    True
    """

    form: Form
    features: Sequence[str] | None = None
    concentration: Parameter = 1.0
    cause_rates: Sequence[float] = (0.1, 0.9)
    feature_rates: Sequence[float] = (0.1, 0.9)
    limits: ClassVar = {"concentration": POSITIVE}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_form(self.form)
        fields = vars(self)  # a frozen dataclass can be set only through this
        for name in ("cause_rates", "feature_rates"):
            if not (np.iterable(fields[name]) and len(fields[name])):
                raise BadInput(f"{name} lists the rates that a kind may have, as in [0.1, 0.9].")
            fields[name] = tuple(number(rate, f"Each of {name}", 0, 1) for rate in fields[name])
        if self.features is not None:
            one = isinstance(self.features, str)
            fields["features"] = distinct_names([self.features] if one else self.features)

    def generate(self, objects: Objects, choose: Choose) -> Mapping[str, Any]:
        kind = choose("kind", Partition(self.concentration), each=objects)
        for feature in self._features(objects):
            rate = choose(f"{feature} rate", Discrete(self.feature_rates), each=kind)
            choose(feature, rate, each=objects)
        rate = choose("cause rate", Discrete(self.cause_rates), each=kind)
        return {EFFECT: self.form.of(choose("cause", rate, each=objects))}

    def _features(self, objects: Objects) -> Sequence[str]:
        """They are settled by the first objects met. Later ones may leave them unseen."""
        first = self.earlier_systems[0].objects if self.earlier_systems else objects
        columns = [name for name in first.features if name not in _NOT_FEATURES]
        mend = "Give the first objects that column, with blanks if it was not seen."
        used = self.features
        if used is None:
            used = [name for name in objects.features if name not in _NOT_FEATURES]
        require_known(used, columns, "feature", mend)
        return columns if self.features is None else self.features
