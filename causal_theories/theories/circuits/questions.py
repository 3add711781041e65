"""Questions about a circuit's terms. Each is the posterior mean of some statistic of circuits."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...errors import BadInput, require_known
from ...evidence.kinds import Observation
from ...mechanisms.arrays import users_code
from ...mechanisms.influence import NO_LINK
from ...numerics import Array
from ..abilities import ChoiceSummary, MakesChoices, Mean
from ..generated.sites import Chosen
from ..problem import Bound
from .influence import Circuits
from .terms import Circuit, Terms

TERM = "term"
"""The name of a circuit's one choice: whether it has each term."""

Statistic = Callable[[Circuits], Array]
"""Some numbers about each circuit, as (numbers, circuits)."""


def has_link(circuits: Circuits) -> Array:
    """The statistic whose mean is each link's probability."""
    return circuits.kinds != NO_LINK


class AnswersAboutTerms(MakesChoices):
    """All of `MakesChoices`, for a problem that can average a statistic."""

    terms: Terms

    @abstractmethod
    def mean_of(self, theory: Bound, statistic: Statistic) -> Array:
        """The statistic's posterior mean at each value of the parameters, as (numbers, batch)."""

    def term_probabilities(self, theory: Bound) -> Array:
        """P(the circuit has each term), as (terms, batch)."""
        return self.mean_of(theory, lambda circuits: circuits.bits.T)

    def choices_of(self, structure: Circuit) -> dict[str, object]:
        return {TERM: {name: name in structure for name in self.terms.names}}

    def choice_summary(self, name: str) -> ChoiceSummary:
        require_known([name], [TERM], "choice")

        def no_and_yes(theory: Bound) -> Array:
            yes = self.term_probabilities(theory)
            return np.stack([1 - yes, yes], axis=1).reshape(-1, yes.shape[1])

        return ChoiceSummary(pd.Index(self.terms.names), pd.Index([False, True]), no_and_yes)

    def expectation(self, function: Callable[..., Any], names: Sequence[str]) -> Mean:
        require_known(names, [TERM], "choice", "For the parameters, use parameters() or sample().")

        def statistic(circuits: Circuits) -> Array:
            chosen = Chosen(TERM, self.terms.names, circuits.bits.T)
            with users_code("the function given to expect"):
                values = np.asarray(function(*(chosen for _ in names)), float)
                return np.broadcast_to(values, (1, len(circuits.bits)))

        return lambda theory: self.mean_of(theory, statistic)

    def outcome_mean(self, variable: str, trial: Observation) -> Mean:
        raise BadInput(f"{variable!r} is a yes or a no in a circuit. Use predict.")
