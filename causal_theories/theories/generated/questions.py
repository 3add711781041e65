"""Questions about choices. Each is the posterior mean of some statistic of a run."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...errors import BadInput, require_known
from ...evidence.kinds import Observation
from ...mechanisms.arrays import users_code
from ...mechanisms.likelihood import OutcomeMean
from ...networks.twins import TwinQuestion
from ...numerics import Array
from ..abilities import ChoiceSummary, HasMagnitudes, MakesChoices, Mean, SumsTwins
from ..problem import Bound, Structure
from .assignments import values_of
from .program import Program, Run
from .sites import WHOLE_SYSTEM, Site

Statistic = Callable[[Run], Array]
"""Some numbers about each hypothesis of a run, as (numbers, batch)."""


class AnswersFromRuns(MakesChoices, HasMagnitudes, SumsTwins):
    """These abilities, for a problem that can average a statistic."""

    program: Program

    @abstractmethod
    def mean_of(self, theory: Bound, statistic: Statistic) -> Array:
        """The statistic's posterior mean at each value of the parameters, as (numbers, batch)."""

    def _mean(self, statistic: Statistic) -> Mean:
        return lambda theory: self.mean_of(theory, statistic)

    @property
    def has_continuous_choices(self) -> bool:
        return not all(site.listable for site in self.program.sites.values())

    def choices_of(self, structure: Structure) -> dict[str, object]:
        return values_of(self.program.sites, structure)

    def expectation(self, function: Callable[..., Any], names: Sequence[str]) -> Mean:
        fields = [slot.path[0] for slot in self.program.slots if len(slot.path) == 1]
        require_known(names, [*self.program.sites, *fields], "choice")

        def statistic(run: Run) -> Array:
            given = run.chooser.fields | run.chooser.values
            with users_code("the function given to expect"):
                values = np.asarray(function(*(given[name] for name in names)), float)
            if values.shape not in ((), (run.batch,)) or np.isnan(values).any():
                raise BadInput(
                    "The function given to expect must give one number for each hypothesis, as "
                    "lambda kind: kind['A'] == kind['B'] does."
                )
            return np.broadcast_to(values, (1, run.batch))

        self.program.separation.require(statistic, "The function given to expect")
        return self._mean(statistic)

    def outcome_mean(self, variable: str, trial: Observation) -> Mean:
        means = OutcomeMean(self.program.outline, variable, trial)
        return self._mean(lambda run: np.broadcast_to(means(run.conditionals[-1]), (1, run.batch)))

    def twin_chances(self, question: TwinQuestion) -> Mean:
        outline = self.program.outline
        twin = outline.twin(question)

        def statistic(run: Run) -> Array:
            chances = outline.twin_chances(twin, run.conditionals[-1])
            return np.broadcast_to(chances, (len(chances), run.batch))

        return self._mean(statistic)

    def choice_summary(self, name: str) -> ChoiceSummary:
        require_known([name], self.program.sites, "choice")
        site = self.program.sites[name]
        items = site.blocks[-1]
        rows = site.places[-1]
        index = pd.Index([name] if items == (WHOLE_SYSTEM,) else list(items))

        if site.is_partition:

            def together(run: Run) -> Array:
                leaders = run.state[name][rows]
                return (leaders[:, None] == leaders).reshape(-1, run.batch)

            return ChoiceSummary(index, index, self._mean(together))

        if site.is_numeric:

            def moments(run: Run) -> Array:
                values = run.state[name][rows]
                return np.stack([values, values**2], axis=1).reshape(-1, run.batch)

            return ChoiceSummary(index, None, self._mean(moments))

        values, codes = _value_codes(site, rows)

        def has_value(run: Run) -> Array:
            return (run.state[name][rows][:, None] == codes[..., None]).reshape(-1, run.batch)

        return ChoiceSummary(index, pd.Index(values, tupleize_cols=False), self._mean(has_value))


def _value_codes(site: Site, rows: list[int]) -> tuple[list[Hashable], Array]:
    """Every value that some item can have, and its state for each item: -1 where it has none."""
    each = [site.options[row] or () for row in rows]
    values = list(dict.fromkeys(value for options in each for value in options))
    codes = [[options.index(v) if v in options else -1 for v in values] for options in each]
    return values, np.array(codes).reshape(len(each), len(values))
