"""Write a model as a product of small factors, by whatever regularities its form's table shows.

- Objects with the same rate that are always placed together matter only by how many of them are
  causes. Each such *group* is one variable, as in lifted inference.
- Under a noisy-OR, a negative trial is a product over its objects, so it joins their priors. That
  is the first step of Quickscore (Heckerman 1989).
- A trial of many groups becomes a chain: see `factors`.
- Limits on the number of causes, and forms that read absent causes, need the number of all causes.
  It is summed up the elimination tree, so that each message gains just one variable.

The cost is linear in the placements. The first variables are the groups, in order.
"""

from __future__ import annotations

import math

import numpy as np

from ...networks.ordering import Order
from ...numerics import IMPOSSIBLE, Array, finite, log_choose, restored
from .data import DistinctTrial
from .factors import FactorGraph, NoSmallFactors, distinct_rows
from .model import CauseModel

_STRAIGHT = 1e-13  # the relative error within which logs count as a line: a few roundings
_MOST_WRITTEN_OUT = 16  # objects in a trial whose causes differ, whose table has 2^objects rows

# Chains that cross one another more than this leave no order of elimination that could work.
_MOST_CHAIN_LINKS = 2000
_MOST_CHAIN_LINKS_PER_GROUP = 16


class CauseFactors(FactorGraph):
    """The factors of a model's prior and trials. It raises `NoSmallFactors` if there are none.

    Parameters
    ----------
    widest
        The joint states past which a trial becomes a chain.
    ranking
        Whether a state should weigh as one structure, and not as all those with the same counts.

    Attributes
    ----------
    groups
        The objects of each group, as places among the undecided.
    total
        The variable that counts all undecided causes, if the form reads absent causes.
    """

    def __init__(self, model: CauseModel, widest: float, ranking: bool = False) -> None:
        super().__init__(model.constant, _log_failure(model.table))
        self.model, self.widest, self.ranking = model, widest, ranking
        self.chain_links = 0
        trials, failures = self._absorb_negatives()
        self.groups, group_of = self._add_groups(trials, failures)
        self.total = None
        if model.table is not None and len(model.table) > 1:
            self.total = self.add_variable(len(model.table))
        add_trial = self._add_trial_by_cause if model.table is None else self._add_trial_by_count
        for trial in trials:
            add_trial(trial, list(dict.fromkeys(map(group_of.__getitem__, trial.scope))))

    def _absorb_negatives(self) -> tuple[list[DistinctTrial], list[int]]:
        """The trials that still need a factor, and how often each object failed in the others."""
        data, table = self.model.data, self.model.table
        failures = [0] * len(data.undecided)
        if table is None or self.log_failure is None:
            return data.trials, failures
        negatives = known_failures = 0
        for trial in data.trials:
            if trial.outcome == 0:
                negatives += trial.repeats
                known_failures += trial.repeats * len(trial.known_causes)
                for place in trial.scope:
                    failures[place] += trial.repeats
        log_no_background = table[0, 0, 0]
        self.constant = (
            self.constant + negatives * log_no_background + known_failures * self.log_failure
        )
        others = [trial for trial in data.trials if trial.outcome != 0]
        if restored(self.log_failure).max() == -np.inf:
            # No cause ever fails, so an object that did is no cause, and bears on no other trial.
            others = [
                trial._replace(scope=tuple(place for place in trial.scope if not failures[place]))
                for trial in others
            ]
        return others, failures

    def _add_groups(
        self, trials: list[DistinctTrial], failures: list[int]
    ) -> tuple[list[list[int]], list[int]]:
        """Add each group's variable and prior. Returns the groups, and each object's group."""
        rate_rows = self._rate_rows()
        alike = self.model.table is not None
        signatures = [
            [failed, rate_rows[place], 0 if alike else place]
            for place, failed in enumerate(failures)
        ]
        for t, trial in enumerate(trials):
            for place in trial.scope:
                signatures[place].append(t)
        numbers: dict[tuple[int, ...], int] = {}
        group_of = [numbers.setdefault(tuple(signature), len(numbers)) for signature in signatures]
        groups: list[list[int]] = [[] for _ in numbers]
        for place, group in enumerate(group_of):
            groups[group].append(place)
        for members in groups:
            first, size = members[0], len(members)
            prior = self.shared(self._group_prior, size, rate_rows[first], failures[first])
            self.add_factor(prior, {self.add_variable(size + 1): 1})
        return groups, group_of

    def _rate_rows(self) -> list[int]:
        """For each object, the first row of the model's rates that equals its own."""
        log_rates = self.model.log_rates
        if log_rates.shape[1] == 1:
            return [0] * len(self.model.data.undecided)
        firsts: dict[bytes, int] = {}
        return [firsts.setdefault(rate.tobytes(), row) for row, rate in enumerate(log_rates[1])]

    def _group_prior(self, size: int, rate_row: int, failures: int) -> Array:
        """The log-weight of each number of causes in a group, as (size + 1, batch)."""
        not_cause, cause = self.model.log_rates[:, rate_row]
        if failures and self.log_failure is not None:
            cause = cause + failures * self.log_failure
        causes = np.arange(size + 1)[:, None]
        prior = (size - causes) * not_cause + causes * cause
        if self.ranking or size == 1:
            return prior
        return prior + log_choose(size)[:, None]

    def _add_trial_by_count(self, trial: DistinctTrial, groups: list[int]) -> None:
        """Where causes are alike, a trial's factor is a function of its groups' sum."""
        counts = len(trial.scope) + 1
        values = self.shared(
            self._trial_logs, trial.outcome, len(trial.known_causes), counts, trial.repeats
        )
        steps = dict.fromkeys(groups, 1)
        if len(groups) > 2 and math.prod(map(self.sizes.__getitem__, groups)) > self.widest:
            self._count_chain_links(len(groups))
            # A noisy-OR's chain sums over which causes worked, and ranking maximises every sum.
            one_positive = trial.outcome == 1 and trial.repeats == 1
            if self.log_failure is not None and one_positive and not self.ranking:
                self.add_noisy_or(groups, self._log_known_fail(trial))
                return
            states = distinct_rows(values) if self.total is None else counts
            steps = {self.add_sum(groups, states): 1}
        if self.total is not None:
            steps[self.total] = counts
        self.add_factor(values, steps)

    def _trial_logs(self, outcome: int, known_causes: int, counts: int, repeats: int) -> Array:
        """A log-likelihood, with rows in the order (all undecided causes, those placed)."""
        assert self.model.table is not None
        logs = self.model.table[:, outcome, known_causes : known_causes + counts]
        return np.ascontiguousarray(repeats * logs).reshape(-1, logs.shape[-1])

    def _log_known_fail(self, trial: DistinctTrial) -> Array:
        """The log-probability that the background and the trial's known causes all fail."""
        return self._trial_logs(0, len(trial.known_causes), 1, 1)[0]

    def _count_chain_links(self, links: int) -> None:
        self.chain_links += links
        most = max(_MOST_CHAIN_LINKS, _MOST_CHAIN_LINKS_PER_GROUP * len(self.groups))
        if self.chain_links > most:
            raise NoSmallFactors

    def _add_trial_by_cause(self, trial: DistinctTrial, objects: list[int]) -> None:
        """Where causes differ, each group is one object, and a trial's table is written out."""
        if len(objects) > _MOST_WRITTEN_OUT:
            raise NoSmallFactors
        shape = (*(2 for _ in objects), 1)
        *states, _ = np.indices(shape, sparse=True)
        # The number of all causes gets a leading axis, which comes back only if the form reads it.
        logs = self.model.by_cause(trial, states, np.full((1,) * (len(shape) + 1), len(objects)))
        if np.ndim(logs) > len(shape):
            raise NoSmallFactors
        table = np.broadcast_to(logs, np.broadcast_shapes(np.shape(logs), shape))
        steps = {variable: 2**bit for bit, variable in enumerate(reversed(objects))}
        self.add_factor(np.ascontiguousarray(table).reshape(2 ** len(objects), -1), steps)

    @property
    def needs_total(self) -> bool:
        """Whether the number of all causes matters, so that `add_total` must be called."""
        return self.total is not None or self.model.data.limited

    def add_total(self, order: Order) -> None:
        """Count all causes, up the tree of an order that was chosen before. Apply the limits."""
        data = self.model.data
        allowed = data.allows(np.arange(len(data.undecided) + 1))
        limits = np.where(allowed, 0.0, IMPOSSIBLE)[:, None]
        states = distinct_rows(limits) if self.total is None else len(limits)
        turn = {variable: i for i, variable in enumerate(order.variables)}
        subtotals: dict[int | None, list[int]] = {}  # by the variable above, or None for a root
        for variable, neighbours in zip(order.variables, order.neighbours):
            terms = subtotals.pop(variable, [])
            if variable < len(self.groups):
                terms.append(variable)
            if terms:
                parent = min(neighbours, key=turn.__getitem__, default=None)
                subtotals.setdefault(parent, []).append(self.add_sum(terms, states))
        self.add_factor(limits, {self.add_sum(subtotals[None], states, self.total): 1})


def _log_failure(table: Array | None) -> Array | None:
    """The slope of log P(no effect) in the causes present, if that is a line and does not rise."""
    if table is None or len(table) > 1 or table.shape[2] < 2:
        return None
    log_no_effect = table[0, 0]
    slope = log_no_effect[1] - log_no_effect[0]
    line = finite(log_no_effect[0] + np.arange(len(log_no_effect))[:, None] * slope)
    straight = (np.abs(line - log_no_effect) <= _STRAIGHT * np.abs(log_no_effect)).all()
    return slope if straight and slope.max() <= 0 else None
