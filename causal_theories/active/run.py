"""Turn the states of belief along some histories into the rows of a replay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import TooLarge
from ..evidence.kinds import Placement, Trial
from ..evidence.names import natural_order
from ..files.log import NO_REPORT, Log, Reports
from ..inference import Posterior
from ..numerics import Array
from ..progress import Task
from .histories import START, Histories
from .hypothesis_space import HypothesisSpace, features_of
from .offers import NO_TEST, Keep, Offers, numbered
from .scores import Score, without_rounding
from .scoring import TabulatedPosterior
from .states import NEED_A_LIST, Found, States, Wanted

# The summary of a state that each of these columns needs.
_SUMMARIES = {
    "entropy_before": "entropy",
    "entropy_after": "entropy",
    "possible": "possible",
    "top_posterior": "top",
    "entropy_drop": "entropy",
    "divergence": "divergence",
}


def column_names(scores: Mapping[str, Score], reported: bool) -> list[str]:
    """All the columns of a replay, in order, but for the beliefs in links and theories."""
    first, *others = [[f"expected_{name}", f"best_{name}"] for name in scores]
    of_tests = [*first, "best_test", *(name for pair in others for name in pair)]
    last = ["impossible", "reported"] if reported else ["impossible"]
    return ["test", "outcome", "chosen", "probability", *_SUMMARIES, *of_tests, *last]


class ReplayRun:
    """The trials of a log that start from one prior.

    Parameters
    ----------
    places
        Where those trials are in the log.
    chosen
        Whether the learner chose each.

    Attributes
    ----------
    codes, after
        Each trial's place among the distinct ones, and the state that it leads to. It was chosen
        in the state before.
    refuted, approximate
        Once a table has been made: the places in the log of the trials that nothing explains,
        and whether anything was sampled.
    """

    def __init__(
        self, log: Log, places: Array, prior: Posterior, available: Any, chosen: Array, bar: Task
    ) -> None:
        self.places, self.available, self.chosen, self.bar = places, available, chosen, bar
        self.prior = TabulatedPosterior(prior.average)
        self.absent = set(log.trials.names) - set(prior.average.variables)
        used, codes = np.unique(log.codes[places], return_inverse=True)
        trials, merged = numbered([_in_order(log.trials.distinct[i]) for i in used.tolist()])
        self.codes = merged[codes]
        is_first = log.numbers[places] == 1
        self.after = np.arange(len(places)) + np.cumsum(is_first)
        steps = np.insert(self.codes, np.flatnonzero(is_first), START)
        firsts = self.after[is_first] - 1
        self.histories = Histories(trials, steps, firsts, np.diff(firsts, append=len(steps)))
        self.refuted: list[int] = []
        self.approximate = False
        self._unlisted: TooLarge | None = None
        try:
            self.hypotheses: HypothesisSpace | None = HypothesisSpace(self.prior)
        except TooLarge as error:
            self.hypotheses, self._unlisted = None, error

    def _summarised(self, wanted: Wanted) -> Found:
        """Follow the histories, and note where they were refuted."""
        states = States(self.prior, self.hypotheses, wanted)
        found = states.summarise(self.histories, self.bar)
        self.approximate, self._explained = states.approximate, found["log_evidence"] > -np.inf
        refutes = self._explained[self.after - 1] & ~self._explained[self.after]
        self.refuted = self.places[refutes].tolist()
        return found

    def _offers(self, keep: Keep) -> Offers:
        return Offers(self.prior.space, self.histories, self.available, self.absent, keep)

    def options(self, scores: Mapping[str, Score]) -> pd.DataFrame:
        """A row for each chosen trial and each test that was available."""
        offers, before = self._offers("each"), self.after - 1
        found = self._summarised(Wanted(frozenset(), scores, offers, [], np.zeros(0)))
        scored = self.chosen & self._explained[before]
        trials, slots = np.nonzero((found["options"][before] != NO_TEST) & scored[:, None])
        states = before[trials]
        tests = found["options"][states, slots]
        columns = {
            "option": offers.tests.labels.array.take(tests),
            "chosen": tests == offers.ran[states],
        }
        columns |= {name: found["each", name][states, slots] for name in scores}
        return pd.DataFrame(columns, self.places[trials])

    def table(
        self, scores: Mapping[str, Score], reports: Reports | None, asked: Sequence[str] | None
    ) -> pd.DataFrame:
        """A row for each trial, with those of the columns ``asked`` that this prior has."""
        features = list(features_of(self.prior))
        names = [*column_names(scores, reports is not None), *features]
        if asked is None:
            names = [name for name in names if self._applies(name)]
        else:
            names = [name for name in names if name in asked]
        wanted = self._wanted(names, scores, reports, features)
        found = self._summarised(wanted)
        after, before = self.after, self.after - 1

        def at(values: Array, states: Array) -> Array:
            """The values of some states, blank once the theory has been refuted."""
            return np.where(self._explained[states], values[states], np.nan)

        log_probability = found["log_evidence"][after] - at(found["log_evidence"], before)
        if not self.prior.space.numeric:  # or else it is a density
            log_probability = np.minimum(log_probability, 0)
        columns: dict[str, Any] = {
            "chosen": self.chosen,
            "probability": np.exp(log_probability),
            "impossible": ~self._explained[after],
        }
        if "test" in names:
            tests = [self.prior.space.test_of(trial) for trial in self.histories.trials]
            columns["test"] = _as_text([test.test_label() for test in tests]).take(self.codes)
        if "outcome" in names:
            columns["outcome"] = _outcomes(self.histories.trials).take(self.codes)
        if "entropy" in found:
            entropy = without_rounding(found["entropy"]) / np.log(2)
            columns["entropy_before"], columns["entropy_after"] = (
                at(entropy, before),
                at(entropy, after),
            )
            columns["entropy_drop"] = columns["entropy_before"] - columns["entropy_after"]
        if "divergence" in found:
            columns["divergence"] = at(without_rounding(found["divergence"]) / np.log(2), after)
        if "possible" in found:
            columns["possible"] = found["possible"][after] * self._explained[after]
        if "top" in found:
            columns["top_posterior"] = at(found["top"].clip(0, 1), after)
        if "reported" in found:
            reported = np.where(wanted.reports == NO_REPORT, np.nan, found["reported"].clip(0, 1))
            columns["reported"] = at(reported, after)
        if "features" in found:
            beliefs = found["features"].T.clip(0, 1)
            columns |= {name: at(values, after) for name, values in zip(features, beliefs)}
        for name in wanted.scores:
            columns[f"expected_{name}"] = at(found["run", name], before)
            if ("best", name) in found:
                columns[f"best_{name}"] = at(found["best", name], before)
        if wanted.offers is not None and "best_test" in names:
            best = np.where(self._explained[before], found["best test", "gain"][before], NO_TEST)
            columns["best_test"] = wanted.offers.tests.labels.array.take(best, allow_fill=True)
        return pd.DataFrame({name: columns[name] for name in names}, self.places)

    def _applies(self, column: str) -> bool:
        """Entropies need a list of hypotheses, and gains need a list of outcomes."""
        if column in _SUMMARIES:
            return self.hypotheses is not None
        return not (column.startswith(("expected_", "best_")) and self.prior.space.numeric)

    def _wanted(
        self,
        names: list[str],
        scores: Mapping[str, Score],
        reports: Reports | None,
        features: list[str],
    ) -> Wanted:
        summaries = {_SUMMARIES[name] for name in names if name in _SUMMARIES}
        if self._unlisted is not None and summaries & NEED_A_LIST:
            column = next(name for name in names if name in _SUMMARIES)
            raise TooLarge(f"{self._unlisted} Or leave {column!r} out of columns=.")
        if not set(features).isdisjoint(names):
            summaries.add("features")
        structures, codes = [], np.full(len(self.histories.steps), NO_REPORT)
        if reports is not None and "reported" in names:
            summaries.add("reported")
            structures, codes[self.after] = reports.structures, reports.codes[self.places]

        best = {name for name in scores if f"best_{name}" in names}
        if "best_test" in names:
            best.add("gain")
        scores = {n: s for n, s in scores.items() if n in best or f"expected_{n}" in names}
        # Only the gains are sure to depend on nothing but their own test.
        alone = not best and all(score.is_gain for score in scores.values())
        offers = self._offers("run" if alone else "best") if scores else None
        return Wanted(frozenset(summaries), scores, offers, structures, codes)


def _in_order(trial: Trial) -> Trial:
    """The order in which objects were listed must not multiply the distinct trials."""
    if trial.places_objects:
        return Placement(tuple(natural_order(trial.names)), _outcome(trial))
    return trial


def _outcome(placement: Trial) -> Any:
    """Yes, no, a number, or None."""
    return placement.columns()["outcome"]


def _outcomes(trials: Sequence[Trial]) -> pd.api.extensions.ExtensionArray:
    """Whether the effect occurred, or its size, or for graph trials the values seen, as text."""
    if not all(trial.places_objects for trial in trials):
        return _as_text([trial.outcome_label() for trial in trials])
    outcomes = list(map(_outcome, trials))
    yes_or_no = all(isinstance(outcome, bool | None) for outcome in outcomes)
    return pd.array(outcomes, "boolean" if yes_or_no else "Float64")


def _as_text(labels: list[str]) -> pd.api.extensions.ExtensionArray:
    return pd.Index(labels, dtype=str).array
