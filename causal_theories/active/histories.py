"""Sequential Bayesian updating, along many histories of trials about one system.

Where the parameters have finitely many values, each trial adds its log-likelihood to one joint
table, at a cost of structures × nodes, and many states of belief are then scored together. An
integral's nodes cover only its own posterior, so there each state is inferred afresh.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..evidence.kinds import Trial
from ..evidence.trials import Trials
from ..inference.average import ModelAverage
from ..numerics import BLOCK, Array, finite, most_floats, restored
from ..theories.abilities import HasInnerParameters, HasUniformRates, Inexact
from ..theories.belief import Belief
from ..theories.joint_table import JointTable
from .hypothesis_space import HypothesisSpace
from .scores import Score
from .scoring import Scorer, TabulatedPosterior
from .testspace import TestList
from .weights import LOG_FLOOR, Weights, exp_in_place

START = -1
"""The step that begins a history, from the prior. Any other step is the place of a trial."""

_CACHED_FLOATS = 2**18  # worked on together, so that they stay in the processor's cache
_CLEAR_OF_FLOOR = LOG_FLOOR + 40  # a sum of weights above this owes nothing to the floor


class States(NamedTuple):
    """Consecutive states of belief. After an impossible trial, the log evidence is -inf."""

    log_evidence: Array
    masses: Array  # (states, hypotheses), which may stop short of 0
    log_masses: Array  # the same, with log 0 held as `IMPOSSIBLE`
    scores: dict[str, Array]  # each (states, tests)
    approximate: bool = False


class Histories:
    """Histories that are made of some distinct ``trials``, with ``tests`` scored at each step."""

    def __init__(
        self,
        hypotheses: HypothesisSpace,
        trials: Sequence[Trial],
        tests: TestList,
        scores: Mapping[str, Score],
    ) -> None:
        self.hypotheses, self.trials, self.tests, self.scores = hypotheses, trials, tests, scores
        self.entries = sum(table.entries for table in hypotheses.tables)

    def follow(self, steps: Sequence[int]) -> Iterator[States]:
        """The state after each step, some at a time."""
        finite_sums = all(_is_finite_sum(belief) for belief, _ in self.hypotheses.prior.beliefs)
        if finite_sums and self.entries <= most_floats() / 8:
            return self._reweighted(steps)
        return self._inferred(steps)

    def _reweighted(self, steps: Sequence[int]) -> Iterator[States]:
        scorer = Scorer(self.hypotheses.prior, self.tests, self.scores)
        if all(score.about == "all" for score in self.scores.values()):
            count = _CACHED_FLOATS // max(self.entries, len(self.tests))
        else:  # the other scores read a large table, so more states share each pass over it
            count = BLOCK // max(self.entries, self.hypotheses.size * len(self.tests))
        tables = self.hypotheses.tables
        for log_joints in zip(*(self._log_joints(table, steps, max(count, 1)) for table in tables)):
            log_evidence, weights, masses = _normalised(tables, log_joints)
            log_masses = _side_by_side([each.log_masses for each in weights])
            yield States(log_evidence, masses, log_masses, scorer(weights))

    def _log_joints(self, table: JointTable, steps: Sequence[int], count: int) -> Iterator[Array]:
        """log P(entry, trials so far) for ``count`` steps at a time: (steps, structures, nodes)."""
        prior = finite(np.concatenate([logs for _, logs in table.log_blocks()]))
        kept = []
        if len(self.trials) * self.entries <= most_floats() / 4:
            kept = list(finite(table.log_likelihoods(self.trials)))
        last = prior
        for first in range(0, len(steps), count):
            some = steps[first : first + count]
            logs = np.empty((len(some), *prior.shape))
            for row, step in zip(logs, some):
                if step == START:
                    row[:] = prior
                elif kept:
                    np.add(last, kept[step], out=row)
                else:
                    np.add(last, finite(table.log_likelihoods([self.trials[step]])[0]), out=row)
                last = row
            last = last.copy()  # the caller overwrites the block
            yield logs

    def _inferred(self, steps: Sequence[int]) -> Iterator[States]:
        prior = self.hypotheses.prior.average
        blank = prior.system.trials
        seen: list[int] = []
        first = state = self._state(self.hypotheses.prior)
        for step in steps:
            if step == START:
                seen, state = [], first
            elif state.log_evidence[0] > -np.inf:
                seen.append(step)
                so_far = Trials.coded(self.trials, seen, [1] * len(seen), blank.names, blank.hidden)
                average = ModelAverage(prior.theory, prior.system._replace(trials=so_far))
                state = self._state(TabulatedPosterior(average))
            yield state

    def _state(self, posterior: TabulatedPosterior) -> States:
        if posterior.beliefs:
            scores = Scorer(posterior, self.tests, self.scores)(posterior.weights)
        else:
            scores = {name: np.zeros((1, len(self.tests))) for name in self.scores}
        logs = self.hypotheses.log_masses(posterior)[None]
        log_evidence = np.array([posterior.average.log_total])
        return States(log_evidence, np.exp(logs), logs, scores, posterior.approximate)


def _is_finite_sum(belief: Belief) -> bool:
    """Whether its joint table holds all that is unknown, so that later trials only reweight it."""
    problem = belief.problem
    if belief.rule or belief.sample or problem.system.engine == "pgmpy":
        return False
    if isinstance(problem, HasUniformRates):
        return not problem.source_counts
    return not isinstance(problem, HasInnerParameters | Inexact)


def _normalised(
    tables: Sequence[JointTable], log_joints: Sequence[Array]
) -> tuple[Array, list[Weights], Array]:
    """Each state's log evidence, its weights and its masses. This overwrites ``log_joints``."""
    log_peaks = [_largest_entry(logs) for logs in log_joints]
    log_top = restored(np.max([peaks.max(axis=1) for peaks in log_peaks], axis=0))
    shift = np.where(log_top > -np.inf, log_top, 0)[:, None]
    log_peaks = [peaks - shift for peaks in log_peaks]
    for logs in log_joints:
        logs -= shift[..., None]
        exp_in_place(logs)
    masses = [_sum_of_entries(values) for values in log_joints]
    total = np.sum([mass.sum(axis=1) for mass in masses], axis=0)

    weights = []
    for table, values, mass, log_masses in zip(tables, log_joints, masses, log_peaks):
        values *= 1 / total[:, None, None]
        log_masses -= np.log(total)[:, None]
        if table.nodes > 1:  # with one node, the masses are a view of the values
            mass /= total[:, None]
            # A mass near the floor has lost its size, so its largest entry stands for it.
            np.log(mass, out=log_masses, where=log_masses > _CLEAR_OF_FLOOR)
        weights.append(Weights(table, values, log_masses))
    return log_top + np.log(total), weights, _side_by_side(masses)


def _largest_entry(entries: Array) -> Array:
    """Over the nodes. With only one, NumPy would make a slow copy."""
    return entries[..., 0] if entries.shape[-1] == 1 else entries.max(axis=-1)


def _sum_of_entries(entries: Array) -> Array:
    """Over the nodes, as a matrix product, which is several times faster than a sum."""
    return entries[..., 0] if entries.shape[-1] == 1 else entries @ np.ones(entries.shape[-1])


def _side_by_side(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
