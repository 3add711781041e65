"""Estimate a strategy's weights, temperature and lapse rate from a table of options.

The search is over *slopes*, each a weight over the temperature, which have no constraint but their
sign. The weights and the temperature are worked out from them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from statistics import harmonic_mean
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, number, positive
from ..evidence.names import distinct_names
from ..fitting.estimation import Estimator, GroupEstimate, Scores, assessment
from ..fitting.optimiser import Findings, search_gentle
from ..fitting.ranges import FreeParameters, Range
from ..fitting.responses import hedged_lapse
from ..fitting.study import QUESTION
from ..fitting.unknowns import Unknown
from ..numerics import BLOCK, Array
from ..parameters import PROBABILITY, checked
from .softmax import ChoiceSets, participant_columns, read_options

Values = Mapping[str, float]

_TYPICAL_LOG_ODDS = 4  # of the best option against the worst, at the middle of the search
_SAME_VALUE = 1e-3  # weights that differ by less are equal, and so are temperatures by this share


class ChoiceEstimator(Estimator):
    """A table of options, and the scores that a chooser is supposed to mix.

    The arguments are those of `fit_choices`. A choice is among some rows if its chosen option is.
    """

    kind = "choices"
    scale = (0, 1)

    def __init__(
        self,
        options: pd.DataFrame,
        scores: str | Sequence[str],
        by: str | None,
        normalise: str,
        lapse: Any,
        trial: str | Sequence[str] | None,
        chosen: str,
    ) -> None:
        self.names = [scores] if isinstance(scores, str) else list(scores)
        distinct_names([*self.names, "temperature", "lapse"])
        for value in lapse if isinstance(lapse, tuple | list) else [lapse]:
            checked(value, "lapse", *PROBABILITY)
        self.lapse = lapse if self.names else 0.0  # random choice has nothing to lapse from
        self.table = options.copy()
        self.reading = {"normalise": normalise, "trial": trial, "chosen": chosen}
        self.sets = read_options(options, self.names, trial, chosen, by, normalise)

        self.choice_of_row = np.empty(len(options), int)
        self.choice_of_row[self.sets.rows] = np.arange(len(self.sets.sizes)).repeat(self.sets.sizes)
        self.is_answer = np.zeros(len(options), bool)
        self.is_answer[self.sets.rows[self.sets.starts + self.sets.taken]] = True
        self.y = self.is_answer.astype(float)
        self.sampling_unit = next(filter(self._is_of_choice, participant_columns(options)), None)
        self.ranges = dict.fromkeys(self.names, PROBABILITY) | {"temperature": (0, math.inf)}
        if not isinstance(self.lapse, Real):
            self.ranges["lapse"] = Range("lapse", self.lapse).ends

    def _is_of_choice(self, column: str) -> bool:
        """Whether a column has one value for all the options of each choice."""
        return bool(self.table[column].groupby(self.choice_of_row).nunique().max() <= 1)

    def _choices_in(self, rows: Array) -> ChoiceSets:
        return self.sets.take(self.choice_of_row[rows[self.is_answer[rows]]])

    # Estimation.

    def estimate(self, rows: Array) -> GroupEstimate:
        return self._fitted(self._choices_in(rows), rows)

    def _fitted(self, sets: ChoiceSets, rows: Array) -> GroupEstimate:
        if not len(sets.sizes):
            raise BadInput("There is no choice to fit. Keep the options of each choice together.")
        # In units of each score's spread, the search is the same whatever the scores' own units.
        spreads = sets.spreads
        varies = spreads > 0
        units = np.where(varies, _TYPICAL_LOG_ODDS, 0) / np.where(varies, spreads, 1)
        slope_ranges = {name: (0, math.inf) if on else 0.0 for name, on in zip(self.names, varies)}
        free = FreeParameters(slope_ranges | {"lapse": self.lapse})

        def slopes(searched: Values) -> Array:
            return np.array([searched[name] for name in self.names]) * units

        def reported(searched: Values) -> dict[str, float]:
            return self.values_at(slopes(searched), searched["lapse"])

        def loss(searched: Values) -> float:
            return -float(sets.log_likelihood(slopes(searched), searched["lapse"]))

        # A softmax's loss is convex in the slopes. Lapses can give it a second minimum.
        found = search_gentle(loss, free, convex=free.fixed.get("lapse") == 0)
        best, edges = found.optimum.values, found.optimum.at_bound
        at_zero = [name for name in self.names if edges[name] and name not in found.runaway]
        values = reported(best | dict.fromkeys(at_zero, 0.0))
        is_random = math.isinf(values["temperature"])

        at_bound = {name: edges.get(name, False) for name in values}
        at_bound["temperature"] = bool(self.names and is_random) or bool(found.runaway)
        loose = self._loose(values, [reported(rival) for rival in found.rivals], found)
        if len(self.names) > 1:
            loose |= {name for name in self.names if name in free.fixed}  # which never varies
        identified = {name: name not in loose for name in values}
        approximate = bool(self.table.attrs.get("approximate"))
        return GroupEstimate(rows, values, at_bound, identified, {}, len(free.ranges), approximate)

    def values_at(self, slopes: Array, lapse: float) -> dict[str, float]:
        """The weights, the temperature and the lapse rate."""
        total = float(slopes.sum())
        if total > 0:
            weights, temperature = slopes / total, 1 / total
        else:
            weights, temperature = np.ones(len(slopes)) / max(len(slopes), 1), math.inf
        return dict(zip(self.names, weights.tolist()), temperature=temperature, lapse=lapse)

    def _slopes(self, values: Values) -> Array:
        return np.array([values[name] for name in self.names]) / values["temperature"]

    def _loose(self, values: Values, rivals: list[dict[str, float]], found: Findings) -> set[str]:
        """The reported parameters that the choices do not determine."""
        if not self.names:
            return set()
        loose = found.unidentified & {"lapse"}
        if found.runaway or math.isinf(values["temperature"]):
            # Choices that are all of the best option, or no better than chance, fix no slope.
            return loose | {"temperature", *(self.names if len(self.names) > 1 else ())}
        for rival in rivals:
            loose |= {name for name in self.names if abs(rival[name] - values[name]) > _SAME_VALUE}
            if not math.isclose(rival["temperature"], values["temperature"], rel_tol=_SAME_VALUE):
                loose.add("temperature")
        return loose

    # Partial pooling.

    def unknowns(self, wanted: Sequence[str]) -> dict[str, Unknown]:
        """Weights sum to 1, so one is the reference. Each other is its share of the two."""
        if not self.names:
            return {}
        others = [name for name in self.names if name not in wanted]
        if not others:
            raise BadInput(
                "The weights sum to 1, so one score can have no covariates. For how closely people "
                "follow the scores, give them to 'temperature'."
            )
        spreads = dict(zip(self.names, self.sets.spreads.tolist()))
        for name, spread in spreads.items():
            if spread == 0:
                raise BadInput(f"{name!r} never differs between options. Leave it out.")
        # The priors are centred where the scores count equally, whatever their own units.
        unknowns = {
            name: Unknown(*PROBABILITY, centre=math.log(spreads[others[-1]] / spread))
            for name, spread in spreads.items()
            if name != others[-1]
        }
        temperature = harmonic_mean(list(spreads.values())) / _TYPICAL_LOG_ODDS
        unknowns["temperature"] = Unknown(0, math.inf).about(temperature)
        if not isinstance(self.lapse, Real):
            unknowns["lapse"] = Unknown.of("lapse", Range("lapse", self.lapse))
        return unknowns

    def reported(self, values: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
        temperature = values["temperature"]
        even = np.full(len(temperature), 0.5)  # the reference's share against itself
        shares = np.array([values.get(name, even) for name in self.names])
        odds = shares / (1 - shares)
        lapse = values["lapse"] if "lapse" in values else np.full(len(even), float(self.lapse))
        weights = dict(zip(self.names, odds / odds.sum(axis=0)))
        return weights | {"temperature": temperature, "lapse": lapse}, {}

    def log_likelihoods_at(self, rows: Array, values: Mapping[str, Array]) -> Array:
        sets, values = self._choices_in(rows), self.reported(values)[0]
        slopes = np.array([values[name] for name in self.names]) / values["temperature"]
        count = len(values["lapse"])
        blocks = np.array_split(np.arange(count), min(count, 1 + count * len(sets.rows) // BLOCK))
        logs = [sets.log_likelihood(slopes[:, block], values["lapse"][block]) for block in blocks]
        return np.concatenate(logs)

    def is_approximate(self, estimate: GroupEstimate) -> bool:
        return bool(self.table.attrs.get("approximate"))

    # Prediction.

    def assess(self, estimate: GroupEstimate, rows: Array) -> Array:
        return self._assessed(estimate.values, rows)

    def _assessed(self, values: Values, rows: Array) -> Array:
        sets = self.sets.take(np.unique(self.choice_of_row[rows]))
        logs = np.empty(len(self.table))
        logs[sets.rows] = sets.log_probabilities(self._slopes(values), values["lapse"])
        return assessment(np.exp(logs[rows]), np.where(self.is_answer[rows], logs[rows], 0))

    def foresee(self, kept: Array, left_out: Array) -> Array:
        values = self.estimate(kept).values
        foreseen = self._assessed(values, left_out)
        if "lapse" in self.ranges:
            lapse = hedged_lapse(values["lapse"], self.sample_size(kept), self.ranges["lapse"][1])
            hedged = self._assessed(values | {"lapse": lapse}, left_out)
            foreseen["log_likelihood"] = hedged["log_likelihood"]
        return foreseen

    def refit_simulated(self, estimate: GroupEstimate, rng: np.random.Generator) -> GroupEstimate:
        sets, values = self._choices_in(estimate.rows), estimate.values
        logs = sets.log_probabilities(self._slopes(values), values["lapse"])
        noisy = logs + rng.gumbel(size=len(logs))  # the greatest in each run is a draw from it
        taken = np.flatnonzero(noisy == sets.over_runs(np.maximum, noisy)) - sets.starts
        return self._fitted(sets._replace(taken=taken), estimate.rows)

    def varied(
        self, estimate: GroupEstimate, landmarks: Sequence[Values]
    ) -> Callable[[Values], Array]:
        for changes in landmarks:
            for name, value in changes.items():
                if name == "temperature":
                    positive(value, name)
                else:
                    number(value, name, *PROBABILITY)
        return lambda changes: self._assessed({**estimate.values, **changes}, estimate.rows)

    def model(self, estimate: GroupEstimate) -> None:
        raise BadInput("A fit of choices has no theory of its own. Its parameters say it all.")

    # The data.

    def sample_size(self, rows: Array) -> float:
        return int(self.is_answer[rows].sum())

    def scores(self, rows: Array, assessed: Array, size: int) -> Scores:
        """Also ``chance``, the log-likelihood of choosing at random."""
        sizes = self.sets.sizes[self.choice_of_row[rows[self.is_answer[rows]]]]
        return super().scores(rows, assessed, size) | {"chance": -float(np.log(sizes).sum())}

    def asked(self) -> pd.DataFrame:
        return pd.DataFrame({"choice": self.choice_of_row, "chosen": self.is_answer})

    def means(self, predictions: Array) -> pd.DataFrame:
        """The share of its offers in which each ``option``, or each place in a choice, is taken."""
        if "option" in self.table:
            labels = self.table["option"].astype(str).to_numpy()
        else:
            places = pd.Series(self.choice_of_row).groupby(self.choice_of_row).cumcount()
            labels = [f"option {place + 1}" for place in places]
        table = pd.DataFrame({"object": labels, "response": self.y, "prediction": predictions})
        grouped = table.assign(condition="choices", after=0).groupby(QUESTION, sort=False)
        means = grouped["response"].agg(response="mean", n="count", se="sem")
        return means.assign(prediction=grouped["prediction"].mean()).reset_index()

    def settings(self) -> dict[str, object]:
        return {"options": self.table, "scores": self.names, "lapse": self.lapse, **self.reading}
