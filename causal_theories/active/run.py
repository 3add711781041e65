"""Turn the states of belief along some histories into the rows of a replay."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..evidence.kinds import Placement, Trial
from ..evidence.names import EFFECT, natural_order
from ..files.log import NO_REPORT, Log, Reports
from ..numerics import Array, most_floats, require_within
from ..progress import progress_bar
from .histories import START, Histories, States
from .hypothesis_space import HypothesisSpace
from .scores import ROUNDING, Score, without_rounding
from .testspace import TestList
from .weights import possible

_FLOATS_PER_OPTION = 8  # the columns of one row


class _Block(NamedTuple):
    """Consecutive states, and the trials that were chosen in them."""

    states: States
    span: slice  # where these states are among all of them
    rows: slice  # where those trials are
    before: Array  # for each of those trials, its state within this block
    available: Array  # (those trials, tests)


class _ByState(NamedTuple):
    """A summary of each state. Entropies and divergences are in nats."""

    entropy: Array
    divergence: Array  # from the state before
    possible: Array
    top: Array
    reported: Array
    features: Array  # (states, links and theories)


class _ByTrial(NamedTuple):
    """Each is (trials, scores)."""

    ran: Array  # the score of the test that was run
    best: Array
    best_test: Array


class Run:
    """The trials of a log that start from one prior. A history has one more state than trials.

    Parameters
    ----------
    places
        Where those trials are in the log.
    chosen
        Whether the learner chose each.

    Attributes
    ----------
    trials, codes
        The distinct trials, and each trial's place among them.
    steps
        What leads to each state: `START`, or a trial's code.
    after
        The state that each trial leads to. It was chosen in the one before.
    tests, ran
        Every test that was ever available, and the place among them of each trial's own.
    refuted, approximate
        Once a table has been made: the places in the log of the trials that nothing explains,
        and whether anything was sampled.
    """

    def __init__(
        self,
        log: Log,
        places: Array,
        hypotheses: HypothesisSpace,
        available: Any,
        chosen: Array,
        scores: Mapping[str, Score],
    ) -> None:
        self.places, self.hypotheses, self.chosen, self.scores = places, hypotheses, chosen, scores
        used, codes = np.unique(log.codes[places], return_inverse=True)
        self.trials, merged = _numbered([_in_order(log.trials.distinct[i]) for i in used.tolist()])
        self.codes = merged[codes]
        is_first = log.numbers[places] == 1
        self.after = np.arange(len(places)) + np.cumsum(is_first)
        self.steps = np.insert(self.codes, np.flatnonzero(is_first), START)
        self.refuted: list[int] = []
        self.approximate = False
        self._list_tests(available, set(log.trials.names) - set(hypotheses.prior.average.variables))

    def _list_tests(self, available: Any, absent: set[str]) -> None:
        """Set the tests, which of them each offer holds, and the offer made before each trial."""
        space = self.hypotheses.prior.space
        if callable(available):
            lasts, self._offer = np.unique(self.steps[self.after - 1], return_inverse=True)
            given = [available(None if i == START else self.trials[i]) for i in lasts.tolist()]
        else:
            self._offer, given = np.zeros(len(self.places), np.intp), [available]
        offers = [space.tests(tests, absent).each for tests in given]
        offered = [test for offer in offers for test in offer]
        tests, codes = _numbered(offered + [space.test_of(trial) for trial in self.trials])
        self.tests, self.ran = TestList(space, tests), codes[len(offered) :][self.codes]
        self._offers = np.zeros((len(offers), len(tests)), bool)
        owners = np.arange(len(offers)).repeat([len(offer) for offer in offers])
        self._offers[owners, codes[: len(offered)]] = True

    def _blocks(self) -> Iterator[_Block]:
        """Follow the histories, and at the end note where they were refuted."""
        histories = Histories(self.hypotheses, self.trials, self.tests, self.scores)
        start, log_evidence = 0, []
        with progress_bar(len(self.steps), "Replay") as bar:
            for states in histories.follow(self.steps.tolist()):
                stop = start + len(states.log_evidence)
                rows = slice(*np.searchsorted(self.after, [start + 1, stop + 1]))
                available = self._offers[self._offer[rows]]
                available[np.arange(len(available)), self.ran[rows]] = True
                before = self.after[rows] - 1 - start
                yield _Block(states, slice(start, stop), rows, before, available)
                log_evidence.append(states.log_evidence)
                self.approximate |= states.approximate
                bar.update(stop - start)
                start = stop
        self._log_evidence = np.concatenate(log_evidence)
        self._explained = self._log_evidence > -np.inf
        refutes = self._explained[self.after - 1] & ~self._explained[self.after]
        self.refuted = self.places[refutes].tolist()

    def options(self) -> pd.DataFrame:
        """A row for each chosen trial and each test that was available."""
        require_within(
            self._offers.sum(axis=1)[self._offer[self.chosen]].sum(),
            most_floats() / _FLOATS_PER_OPTION,
            "The table of options would have {} rows",
            "List fewer tests in available=.",
        )
        parts = []
        for block in self._blocks():
            scored = self.chosen[block.rows] & (block.states.log_evidence[block.before] > -np.inf)
            trials, tests = np.nonzero(block.available & scored[:, None])
            values = [score[block.before[trials], tests] for score in block.states.scores.values()]
            parts.append([trials + block.rows.start, tests, *values])
        trials, tests, *values = map(np.concatenate, zip(*parts))
        labels = self.tests.labels.array
        columns = {"option": labels.take(tests), "chosen": tests == self.ran[trials]}
        return pd.DataFrame(columns | dict(zip(self.scores, values)), self.places[trials])

    def table(self, reports: Reports | None) -> pd.DataFrame:
        """A row for each trial."""
        having, claims = self._claims(reports)
        state_parts, trial_parts = [], []
        last_logs = np.zeros(self.hypotheses.size)
        for block in self._blocks():
            claimed = None if reports is None else having[claims[block.span]]
            state_parts.append(self._by_state(block.states, last_logs, claimed))
            trial_parts.append(self._by_trial(block))
            last_logs = block.states.log_masses[-1]
        states = _ByState(*map(np.concatenate, zip(*state_parts)))
        trials = _ByTrial(*map(np.concatenate, zip(*trial_parts)))

        def at(values: Array, where: Array) -> Array:
            """The values of some states, blank once the theory has been refuted."""
            return np.where(self._explained[where], values[where], np.nan)

        after, before, labels = self.after, self.after - 1, self.tests.labels.array
        scored = self._explained[before]
        entropy = without_rounding(states.entropy) / np.log(2)
        log_probability = self._log_evidence[after] - at(self._log_evidence, before)
        columns = {
            "test": labels.take(self.ran),
            "outcome": _outcomes(self.trials).take(self.codes),
            "chosen": self.chosen,
            "probability": np.exp(np.minimum(log_probability, 0)),
            "entropy_before": at(entropy, before),
            "entropy_after": at(entropy, after),
            "possible": states.possible[after],
            "top_posterior": at(states.top, after),
            "entropy_drop": at(entropy, before) - at(entropy, after),
            "divergence": at(without_rounding(states.divergence) / np.log(2), after),
            "best_test": labels.take(np.where(scored, trials.best_test[:, 0], -1), allow_fill=True),
        }
        best_test = columns.pop("best_test")
        for name, ran, best in zip(self.scores, trials.ran.T, trials.best.T):
            columns[f"expected_{name}"] = np.where(scored, ran, np.nan)
            columns[f"best_{name}"] = np.where(scored, best, np.nan)
            columns.setdefault("best_test", best_test)
        columns["impossible"] = ~self._explained[after]
        if reports is not None:
            reported = np.where(claims == NO_REPORT, np.nan, states.reported.clip(0, 1))
            columns["reported"] = at(reported, after)
        for name, beliefs in zip(self.hypotheses.features[0], states.features.T.clip(0, 1)):
            columns[name] = at(beliefs, after)
        return pd.DataFrame(columns, self.places)

    def _by_state(self, states: States, last_logs: Array, claimed: Array | None) -> _ByState:
        """``last_logs`` is the state before these, and ``claimed`` is (states, hypotheses)."""
        masses, logs = states.masses, states.log_masses
        alive, count = possible(logs), np.full(len(logs), self.hypotheses.size)
        if not alive.all():
            masses, count = masses * alive, alive.sum(axis=1)
        entropy = -np.vecdot(masses, logs)
        cross_entropy = -np.append(masses[0] @ last_logs, np.vecdot(masses[1:], logs[:-1]))
        return _ByState(
            entropy=entropy,
            divergence=cross_entropy - entropy,
            possible=count,
            top=masses.max(axis=1),
            reported=np.zeros(len(logs)) if claimed is None else np.vecdot(masses, claimed),
            features=masses @ self.hypotheses.features[1],
        )

    def _by_trial(self, block: _Block) -> _ByTrial:
        scores = np.stack([each[block.before] for each in block.states.scores.values()], axis=-1)
        ran = scores[np.arange(len(scores)), self.ran[block.rows]]
        scores = np.where(block.available[..., None], scores, -np.inf)
        best = scores.max(axis=1)
        return _ByTrial(ran, best, np.argmax(scores >= best[:, None] - ROUNDING, axis=1))

    def _claims(self, reports: Reports | None) -> tuple[Array, Array]:
        """Which hypotheses fit each distinct report, and the report that goes with each state.

        The first array is (reports, hypotheses). Its last row fits none, for `NO_REPORT`.
        """
        claims = np.full(len(self.steps), NO_REPORT)
        distinct: dict[bytes, int] = {}  # thousands of groups may report a few structures
        if reports is not None:
            codes = reports.codes[self.places]
            renumbered = np.full(len(reports.structures) + 1, NO_REPORT)
            for code in np.unique(codes[codes != NO_REPORT]).tolist():
                fits = self.hypotheses.having(reports.structures[code])
                renumbered[code] = distinct.setdefault(fits.tobytes(), len(distinct))
            claims[self.after] = renumbered[codes]
        rows = [np.frombuffer(fits, bool) for fits in distinct]
        return np.array([*rows, np.zeros(self.hypotheses.size, bool)]), claims


def _numbered(trials: Sequence[Trial]) -> tuple[list[Trial], Array]:
    """The distinct trials in order of first appearance, and each trial's place among them."""
    places: dict[Trial, int] = {}
    codes = [places.setdefault(trial, len(places)) for trial in trials]
    return list(places), np.array(codes, np.intp)


def _in_order(trial: Trial) -> Trial:
    """The order in which objects were listed must not multiply the distinct trials."""
    if trial.places_objects:
        return Placement(tuple(natural_order(trial.names)), trial.as_placement(EFFECT).outcome)
    return trial


def _outcomes(trials: Sequence[Trial]) -> pd.api.extensions.ExtensionArray:
    """Whether the effect occurred, or for graph trials the values seen, as text."""
    if all(trial.places_objects for trial in trials):
        return pd.array([trial.as_placement(EFFECT).outcome for trial in trials], "boolean")
    return pd.Index([trial.outcome_label() for trial in trials], dtype=str).array
