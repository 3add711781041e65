"""The states of belief along some histories, each summarised by the cheapest way that is right.

=========================  ========================================================================
The prior                  The way
=========================  ========================================================================
Finitely many parameters   Reweight one joint table (`histories`)
Smooth continuous ones     The same on `kept_nodes`, with more for the histories that need them
Anything else, or no list  Infer afresh after each trial
=========================  ========================================================================
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..evidence.trials import Trials
from ..files.log import NO_REPORT
from ..inference import claims, summaries
from ..inference.average import ModelAverage
from ..networks.hypothesis import digraph
from ..numerics import Array, most_floats
from ..progress import Task
from .histories import START, Histories, reweighted
from .hypothesis_space import HypothesisSpace, features_of, read_structure
from .kept_nodes import TOLERANCE, kept_nodes
from .offers import Offers
from .scores import Score
from .scoring import Scorer, TabulatedPosterior
from .weights import LOG_FLOOR, possible

NEED_A_LIST = frozenset({"entropy", "divergence", "possible", "top"})
"""The summaries of the hypotheses. The two others are "reported" and "features"."""

_FLOATS_IN_A_BLOCK = 2**20  # so that the interpreter's share is small, and the cache still helps

Found = dict[Any, Array]
"""Summaries by name, each with a first axis for the states. Entropies are in nats."""


class Wanted(NamedTuple):
    """What to find for each state, beside its log evidence."""

    summaries: frozenset[str]
    scores: Mapping[str, Score]
    offers: Offers | None  # of tests in each state, where there are scores
    structures: list[Any]  # those that were reported
    reports: Array  # for each state, a place among those, or `NO_REPORT`


class _Masses(NamedTuple):
    """The hypotheses' weights as (states, hypotheses), and what normalises each state."""

    sums: Array
    log_sums: Array | None  # where entropies are wanted
    scale: Array


class States:
    """Summarises the states that follow from one prior. ``hypotheses`` is None if unlisted."""

    def __init__(
        self, prior: TabulatedPosterior, hypotheses: HypothesisSpace | None, wanted: Wanted
    ) -> None:
        self.prior, self.hypotheses, self.wanted = prior, hypotheses, wanted
        self.approximate = False
        self._earlier: tuple[Array, Array] | None = None  # the last block's places and log masses
        if hypotheses is not None and "reported" in wanted.summaries:
            self._fits, self._claims = _hypotheses_reported(hypotheses, wanted)

    def summarise(self, histories: Histories, bar: Task) -> Found:
        """Every state. The bar counts those that are settled."""
        count, self._is_first = len(histories.steps), histories.steps == START
        settled: Found = {}
        coarser: Found = {}
        for nodes in kept_nodes(self.prior) if self.hypotheses is not None else ():
            covered = histories.lengths - 1 <= nodes.most_trials
            if not covered.any():
                continue
            before = bar.n
            finer = _gathered(self._reweighted(nodes.prior, histories.some(covered)), count, bar)
            if nodes.exact:
                return finer
            doubts = _in_doubt(coarser, finer)
            done = covered & (histories.totals(doubts) == 0)
            places = _places(histories.some(done))
            for name, values in finer.items():
                settled.setdefault(name, np.empty_like(values))[places] = values[places]
            histories, coarser, bar.n = histories.some(~done), finer, before + len(places)
            if not len(histories.firsts):
                return settled
        return _gathered(self._inferred(histories), count, bar, settled)

    def _reweighted(
        self, prior: TabulatedPosterior, histories: Histories
    ) -> Iterator[tuple[Array, Found]]:
        wanted, entries = self.wanted, sum(table.entries for table in prior.tables)
        size = _FLOATS_IN_A_BLOCK // entries
        if wanted.offers is not None:
            scorer = Scorer(prior, wanted.offers.tests, wanted.scores)
            size = scorer.states_at_once(_FLOATS_IN_A_BLOCK)
        size = min(size, int(most_floats() / 2 // entries))
        with_logs = not wanted.summaries.isdisjoint({"entropy", "divergence"})
        for places, log_evidence, weights in reweighted(prior.tables, histories, size, with_logs):
            masses = _Masses(
                _side_by_side([each.sums for each in weights]),
                _side_by_side([each.log_sums for each in weights]) if with_logs else None,
                weights[0].scale,
            )
            found = {"log_evidence": log_evidence} | self._of_hypotheses(places, masses)
            if wanted.offers is not None and wanted.offers.only_those_run:
                found |= wanted.offers.of_those_run(
                    scorer.one_each(weights, wanted.offers.ran[places])
                )
            elif wanted.offers is not None:
                found |= wanted.offers.summarise(places, scorer(weights))
            yield places, found

    def _inferred(self, histories: Histories) -> Iterator[tuple[Array, Found]]:
        prior = self.prior.average
        blank = prior.system.trials
        at_start = self._scores(self.prior)
        for first, length in zip(histories.firsts.tolist(), histories.lengths.tolist()):
            posterior, scores = self.prior, at_start
            for count in range(length):
                if count and posterior.beliefs:
                    seen = histories.steps[first + 1 : first + 1 + count]
                    trials = Trials.coded(
                        histories.trials, seen, [1] * count, blank.names, blank.hidden
                    )
                    average = prior.with_evidence(prior.system._replace(trials=trials))
                    posterior = TabulatedPosterior(average)
                    if count < length - 1 and posterior.beliefs:  # or else no test is chosen here
                        scores = self._scores(posterior)
                self.approximate |= posterior.approximate
                places = np.array([first + count])
                found = self._of_posterior(places, posterior)
                if self.wanted.offers is not None:
                    found |= self.wanted.offers.summarise(places, scores)
                yield places, found

    def _scores(self, posterior: TabulatedPosterior) -> dict[str, Array]:
        offers, scores = self.wanted.offers, self.wanted.scores
        if offers is None:
            return {}
        if self.hypotheses is not None and len(scores) > 1:  # which then share one table
            return Scorer(posterior, offers.tests, scores)(posterior.weights)
        return {name: posterior.score(offers.tests, score)[None] for name, score in scores.items()}

    def _of_posterior(self, places: Array, posterior: TabulatedPosterior) -> Found:
        average, wanted = posterior.average, self.wanted
        found = {"log_evidence": np.array([average.log_total])}
        if self.hypotheses is not None:
            logs = self.hypotheses.log_masses(posterior)[None]
            sums = np.exp(np.maximum(logs, LOG_FLOOR)) * possible(logs)
            return found | self._of_hypotheses(places, _Masses(sums, logs, np.ones(1)))
        if "features" in wanted.summaries:
            beliefs: dict[Any, float] = dict(summaries.link_probabilities(average))
            beliefs |= {belief.branch.name: np.exp(share) for belief, share in average.live}
            found["features"] = np.array(
                [[beliefs.get(key, 0.0) for key in features_of(self.prior).values()]]
            )
        if "reported" in wanted.summaries:
            code = wanted.reports[places[0]]
            unasked = code == NO_REPORT or not average.live
            found["reported"] = np.array(
                [0.0 if unasked else _probability(average, wanted.structures[code])]
            )
        return found

    def _of_hypotheses(self, places: Array, masses: _Masses) -> Found:
        assert self.hypotheses is not None
        asked, (sums, log_sums, scale) = self.wanted.summaries, masses
        found = {}
        if log_sums is not None:
            log_scale = np.log(scale)
            found["entropy"] = -np.vecdot(sums, log_sums) * scale - log_scale
            if "divergence" in asked:
                before = self._log_masses_before(places, log_sums + log_scale[:, None])
                found["divergence"] = -np.vecdot(sums, before) * scale - found["entropy"]
        if "possible" in asked:
            found["possible"] = np.count_nonzero(sums, axis=1)
        if "top" in asked:
            found["top"] = sums.max(axis=1) * scale
        if "reported" in asked:
            found["reported"] = np.vecdot(sums, self._fits[self._claims[places]]) * scale
        if "features" in asked:
            found["features"] = sums @ self.hypotheses.features * scale[:, None]
        return found

    def _log_masses_before(self, places: Array, logs: Array) -> Array:
        """Each state follows one in this block or the last. A first state stands for its own."""
        before = logs.copy()
        for known_places, known_logs in filter(None, [self._earlier, (places, logs)]):
            _, here, there = np.intersect1d(places - 1, known_places, True, return_indices=True)
            follows = ~self._is_first[places[here]]
            before[here[follows]] = known_logs[there[follows]]
        self._earlier = places, logs
        return before


def _gathered(
    blocks: Iterator[tuple[Array, Found]], count: int, bar: Task, into: Found | None = None
) -> Found:
    """Put each block's states in their places. Any other state has a blank log evidence."""
    whole = into or {"log_evidence": np.full(count, np.nan)}
    for places, found in blocks:
        for name, values in found.items():
            if name not in whole:
                whole[name] = np.zeros((count, *values.shape[1:]), values.dtype)
            whole[name][places] = values
        bar.update(len(places))
    return whole


def _in_doubt(coarser: Found, finer: Found) -> Array:
    """The states on which two rules differ. One that they call impossible is in doubt too."""
    doubts = ~np.isfinite(finer["log_evidence"])
    if not coarser:
        return np.ones_like(doubts)
    for name, values in finer.items():
        if values.dtype == float:  # the others are counts, and the places of tests that may tie
            agree = np.isclose(values, coarser[name], rtol=0, atol=TOLERANCE)
            doubts |= ~agree.reshape(len(agree), -1).all(axis=1)
    return doubts


def _places(histories: Histories) -> Array:
    offsets = histories.firsts - (np.cumsum(histories.lengths) - histories.lengths)
    return np.arange(histories.lengths.sum()) + offsets.repeat(histories.lengths)


def _hypotheses_reported(hypotheses: HypothesisSpace, wanted: Wanted) -> tuple[Array, Array]:
    """Which hypotheses fit each distinct report, and the report that goes with each state.

    The first array is (reports, hypotheses). Its last row fits none, for `NO_REPORT`.
    """
    distinct: dict[bytes, int] = {}  # thousands of groups may report a few structures
    renumbered = np.full(len(wanted.structures) + 1, NO_REPORT)
    for code in np.unique(wanted.reports[wanted.reports != NO_REPORT]).tolist():
        fits = hypotheses.having(wanted.structures[code])
        renumbered[code] = distinct.setdefault(fits.tobytes(), len(distinct))
    rows = [np.frombuffer(fits, bool) for fits in distinct]
    return np.array([*rows, np.zeros(hypotheses.size, bool)]), renumbered[wanted.reports]


def _probability(average: ModelAverage, structure: Any) -> float:
    claim = read_structure(average, structure)
    if isinstance(claim, str):
        return claims.probability(average, claim)
    edges = [(*link, {"sign": sign}) for link, sign in claim.items()]
    return claims.probability(average, digraph(average.variables, edges))


def _side_by_side(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
