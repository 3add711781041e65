"""Turn the states of belief along some histories into the rows of a replay."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..evidence.kinds import Placement
from ..evidence.names import natural_order
from ..numerics import Array, most_floats, require_within
from .histories import Histories, States
from .joint_table import possible
from .log import Log, read_structure
from .testspace import Menu

TIE = 1e-12


class Run:
    """The trials that start from one prior. Each group has one more state than it has trials."""

    def __init__(
        self,
        log: Log,
        places: Array,
        histories: Histories,
        available: Any,
        chosen: Array,
        scores: list[str],
    ) -> None:
        self.places, self.histories, self.chosen, self.scores = places, histories, chosen, scores
        used, codes = np.unique(log.codes[places], return_inverse=True)
        # The order in which objects were listed must not multiply the distinct trials.
        distinct: dict[Any, int] = {}
        spelt = (_sorted(log.trials.distinct[code]) for code in used.tolist())
        self.codes = np.array([distinct.setdefault(trial, len(distinct)) for trial in spelt])[codes]
        self.trials = list(distinct)
        first = log.numbers[places] == 1
        self.after = np.arange(len(places)) + np.cumsum(first)  # the state that each trial leads to
        self.path = np.insert(self.codes, np.flatnonzero(first), -1)
        self.refuted: list[int] = []
        self._offer(available, self.path[self.after - 1])

    def _offer(self, available: Any, previous: Array) -> None:
        """Set one menu of all tests, the one that was run, and those offered after each trial."""
        bench = self.histories.bench
        lasts, self.offer = np.unique(previous * callable(available), return_inverse=True)
        given = [available]
        if callable(available):
            given = [available(None if last < 0 else self.trials[last]) for last in lasts.tolist()]
        index: dict[Any, int] = {}
        offers = [[index.setdefault(t, len(index)) for t in bench.menu(g).tests] for g in given]
        run = [index.setdefault(bench.test(trial), len(index)) for trial in self.trials]
        self.menu, self.run = Menu(bench, list(index)), np.array(run)[self.codes]
        self.offered = np.zeros((len(offers), len(index)), bool)
        for row, offer in zip(self.offered, offers):
            row[offer] = True

    def _blocks(self) -> Iterator[tuple[States, int, slice, Array]]:
        """States, the place of the first, the trials chosen in them, and the tests available."""
        from tqdm import tqdm

        start, evidence = 0, []
        with tqdm(total=len(self.path), desc="Replay", delay=2, leave=False, disable=None) as bar:
            for states in self.histories.follow(self.trials, self.path, self.menu, self.scores):
                count = len(states.log_evidence)
                rows = slice(*np.searchsorted(self.after, [start + 1, start + count + 1]))
                available = self.offered[self.offer[rows]]
                available[np.arange(len(available)), self.run[rows]] = True
                yield states, start, rows, available
                evidence.append(states.log_evidence)
                start += count
                bar.update(count)
        self.log_evidence = np.concatenate(evidence)
        self.possible = self.log_evidence > -np.inf
        lost = self.possible[self.after - 1] & ~self.possible[self.after]
        self.refuted = self.places[lost].tolist()

    def options(self) -> pd.DataFrame:
        """A row for each chosen trial and each test that was available."""
        size = self.offered.sum(1)[self.offer[self.chosen]].sum()
        what, mend = "The table of options would have {} rows", "List fewer tests in available=."
        require_within(size, most_floats() / 8, what, mend)
        parts = []
        for states, start, rows, available in self._blocks():
            before = self.after[rows] - 1 - start
            scored = self.chosen[rows] & (states.log_evidence[before] > -np.inf)
            own, tests = np.nonzero(available & scored[:, None])
            values = [states.scores[name][before[own], tests] for name in self.scores]
            parts.append([own + rows.start, tests, *values])
        own, tests, *values = map(np.concatenate, zip(*parts))
        columns = {"option": self.menu.labels.array.take(tests), "chosen": tests == self.run[own]}
        return pd.DataFrame(columns | dict(zip(self.scores, values)), self.places[own])

    def steps(self, reports: tuple[list[Any], Array] | None) -> pd.DataFrame:
        """A row for each trial."""
        names, features = self.histories.features
        having, claims = self._claims(reports)
        by_state, by_trial, last = [], [], np.zeros(self.histories.count)
        for states, start, rows, available in self._blocks():
            masses, logs, alive = states.masses, states.log_masses, possible(states.log_masses)
            count = np.full(len(logs), self.histories.count)
            if not alive.all():
                masses, count = masses * alive, alive.sum(1)
            own = np.vecdot(masses, logs)
            against = np.append(masses[0] @ last, np.vecdot(masses[1:], logs[:-1]))
            last, claim = logs[-1], claims[start : start + len(logs)]
            reported = np.vecdot(masses, having[claim]) if reports else own
            by_state.append(
                [-own, own - against, count, masses.max(1), reported, masses @ features]
            )
            gains = states.scores[self.scores[0]][self.after[rows] - 1 - start]
            expected = gains[np.arange(len(gains)), self.run[rows]]
            gains = np.where(available, gains, -1.0)
            best = gains.max(1)
            by_trial.append([expected, best, np.argmax(gains >= best[:, None] - TIE, 1)])
        entropy, divergence, count, top, reported, beliefs = map(np.concatenate, zip(*by_state))
        expected, best, best_test = map(np.concatenate, zip(*by_trial))
        after, before, labels = self.after, self.after - 1, self.menu.labels.array

        def at(values: Array, states: Array) -> Array:
            return np.where(self.possible[states], values[states], np.nan)

        def scored(values: Array) -> Array:
            return np.where(self.possible[before], values, np.nan)

        entropy, divergence = (np.where(v < TIE, 0, v) / np.log(2) for v in (entropy, divergence))
        chance = np.exp(np.minimum(self.log_evidence[after] - at(self.log_evidence, before), 0))
        columns = {
            "test": labels.take(self.run),
            "outcome": _outcomes(self.trials).take(self.codes),
            "chosen": self.chosen,
            "probability": chance,
            "entropy_before": at(entropy, before),
            "entropy_after": at(entropy, after),
            "possible": count[after],
            "top_posterior": at(top, after),
            "entropy_drop": at(entropy, before) - at(entropy, after),
            "divergence": at(divergence, after),
            "expected_gain": scored(expected),
            "best_gain": scored(best),
            "best_test": labels.take(
                np.where(self.possible[before], best_test, -1), allow_fill=True
            ),
            "impossible": ~self.possible[after],
        }
        if reports:
            columns["reported"] = at(np.where(claims < 0, np.nan, reported.clip(0, 1)), after)
        columns |= {name: at(column, after) for name, column in zip(names, beliefs.T.clip(0, 1))}
        return pd.DataFrame(columns, self.places)

    def _claims(self, reports: tuple[list[Any], Array] | None) -> tuple[Array, Array]:
        """The hypotheses that have each reported structure, and the one to follow in each state."""
        claims, rows = np.full(len(self.path), -1), []
        if reports:
            structures, codes = reports[0], reports[1][self.places]
            named = any(own.problem.names for own in self.histories.worlds)
            found: dict[bytes, int] = {}
            places = np.full(len(structures) + 1, -1)
            for code in np.unique(codes[codes >= 0]).tolist():
                structure = structures[code]
                if isinstance(structure, str) and not named:
                    structure = read_structure(structure, self.histories.bench.objects)
                places[code] = found.setdefault(
                    self.histories.having(structure).tobytes(), len(found)
                )
            claims[self.after], rows = places[codes], [np.frombuffer(key, bool) for key in found]
        return np.array([*rows, np.zeros(self.histories.count, bool)]), claims


def _sorted(trial: Any) -> Any:
    if isinstance(trial, Placement):
        return trial._replace(names=tuple(natural_order(trial.names)))
    return trial


def _outcomes(trials: list[Any]) -> Any:
    """Whether the effect occurred, or for graph trials the values seen, as text."""
    if all(isinstance(trial, Placement) for trial in trials):
        return pd.array([trial.outcome for trial in trials], "boolean")
    seen = [t._replace(names=()) if isinstance(t, Placement) else t._replace(do=()) for t in trials]
    return pd.Index([str(trial).removeprefix("{}") for trial in seen], dtype=str).array
