"""The likelihoods of many posteriors under one simple theory, each of which is a row.

Where the rows differ in parameter values, those join the batch that every engine takes. Where they
differ in trials, each distinct trial's log-likelihood is tabulated once, for every structure and
node. A person's log joint is then their counts of the trials times that table.

Either way the discrete parameters are summed out. What is left is a function of ``points``, which
is (continuous parameters, count), and has no rows and one column if there are none.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

import numpy as np

from ..errors import TooLarge
from ..evidence.kinds import Observation
from ..integration.shared_lattice import RowValues
from ..integration.space import Space
from ..numerics import (
    BLOCK,
    NO_ROWS,
    Array,
    exp_in_place,
    finite,
    normalised,
    restored,
    slices,
    stacked,
)
from ..priors import Component, Discrete
from ..theories.abilities import HasInnerParameters, HasOwnTrials, HasUniformRates, Inexact
from ..theories.belief import Belief
from ..theories.chances import summary
from ..theories.integral import Branch, Nodes
from ..theories.joint_table import joint_table, structure_count
from ..theories.likelihood import Likelihood
from ..theories.problem import Problem
from ..theories.sampled import particles_for
from .people import People

_USUAL_POINTS = 200  # of a shared lattice, over all its passes
_MOST_NODES = 2**14  # for one row. Past it the interpreter's share is small, so nothing is gained
_MOST_ENTRIES = 2**16  # in one person's table: their sum then costs as much as a call of `infer`
_TRIALS_PER_ENTRY = 100  # terms of a matrix product that cost as much as the rest of an entry
_CACHED_FLOATS = 2**16  # in one block of log joints
_PEOPLE_AT_ONCE = 64  # at least, so that reading the table is a small part of the work


class NotBatched(Exception):
    """These rows are for `infer`, one at a time."""


class Rows:
    """What the two kinds of row have in common.

    Attributes
    ----------
    count
        How many rows there are.
    trials
        The most chance events in any row.
    nodes
        About how many values of the parameters a row needs.
    """

    count: int
    trials: float

    def __init__(self, likelihood: Likelihood, free: Space) -> None:
        """``free`` is the space of the parameters that each row integrates."""
        self.likelihood, self.free = likelihood, free
        self.links = likelihood.problems[-1].links
        self.nodes = free.combinations * (_USUAL_POINTS if free.continuous else 1)
        if len(free.continuous) > 1 or self.nodes > _MOST_NODES or likelihood.rough_axes():
            raise NotBatched
        for problem in likelihood.problems:
            if isinstance(problem, Inexact) or problem.system.engine in ("sample", "pgmpy"):
                raise NotBatched

    def _require_exact(self, nodes: float) -> None:
        if particles_for(self.likelihood, nodes):
            raise NotBatched

    def at(self, points: Array, rows: Array) -> RowValues:
        """The likelihood and the links of these rows, at each point."""
        raise NotImplementedError

    def _summed(self, log_f: Array, links: Array, values: Array, copies: int) -> RowValues:
        """Sum over the discrete values. ``values`` holds the nodes ``copies`` times over."""
        combinations, rows = self.free.combinations, len(log_f)
        points = log_f.shape[1] // combinations
        if combinations > 1:
            log_f, shares = normalised(log_f.reshape(rows, points, combinations))
            links = (shares[:, :, None] @ links.reshape(*shares.shape, len(self.links)))[:, :, 0]
        if not self.free.continuous:
            return RowValues(log_f, links, NO_ROWS)
        chances = self._chances(values).reshape(-1, copies, points, combinations)
        return RowValues(log_f, links, summary(np.concatenate(np.moveaxis(chances, -1, 0))))

    def _chances(self, values: Array) -> Array:
        likelihood, parts = self.likelihood, []
        for some in slices(values.shape[1], likelihood.batch):
            rows = [np.zeros((1, values[:, some].shape[1]))]
            for system, problem in enumerate(likelihood.problems):
                theory = likelihood.space.bind(system, problem.theory, values[:, some])
                rows.append(summary(problem.chances(theory)))
            parts.append(stacked(rows))
        return np.hstack(parts)


class ValueRows(Rows):
    """A row for each row of a ``table`` of values, whose parts stand as priors in the theory."""

    def __init__(self, problems: Sequence[Problem], table: Discrete) -> None:
        likelihood = Likelihood(problems)
        space, self.table = likelihood.space, table
        self.columns = {
            space.rows[system][slot.path]: slot.prior.index
            for system, problem in enumerate(problems)
            for slot in problem.theory.slots
            if isinstance(slot.prior, Component) and slot.prior.joint.parts[0] is table
        }
        # The table's first row holds its place while the other parameters are crossed.
        first = Discrete.from_logs(table.values[:1], np.zeros(1))
        free = copy.copy(space)
        free.tables = [first if each is table else each for each in space.tables]
        free.combinations = math.prod(len(each.values) for each in free.tables)
        super().__init__(likelihood, free)
        self.count = len(table.values) if self.columns else 1
        self.trials = sum(problem.events for problem in problems)
        try:
            self._require_exact(self.nodes * self.count)
        except (NotBatched, TooLarge):  # the limits are on one posterior, and not on them all
            self._require_exact(self.nodes)

    def at(self, points: Array, rows: Array) -> RowValues:
        nodes, log_prior = self.free.crossed(points)
        values = np.tile(nodes, len(rows))
        for row, column in self.columns.items():
            values[row] = self.table.values[rows, column].repeat(len(log_prior))
        log_f, links = self.likelihood.with_marginals(values)
        shape = (len(rows), len(log_prior))
        links = links.T.reshape(*shape, len(self.links))
        return self._summed(log_f.reshape(shape) + log_prior, links, values, len(rows))


class PeopleRows(Rows):
    """A row for each person. The last of the ``problems`` has none of their trials."""

    def __init__(self, problems: Sequence[Problem], people: People) -> None:
        likelihood, problem = Likelihood(problems), problems[-1]
        super().__init__(likelihood, likelihood.space)
        if not _trials_multiply(problem) or problem.system.engine not in ("auto", "exact"):
            raise NotBatched
        self._require_exact(self.nodes)
        self.people, self.count = people, people.count
        self.trials = sum(each.events for each in problems) + people.sizes.max()
        entries = self.nodes * structure_count(_AtValues(likelihood, self.free.typical()))
        if entries > _MOST_ENTRIES:
            raise NotBatched
        # Trials that differ only in the order of their objects are the same to the theory.
        firsts: dict[Observation, int] = {}
        given = people.pooled.distinct
        same = [firsts.setdefault(problem.observation(each), i) for i, each in enumerate(given)]
        self._distinct = [given[place] for place in firsts.values()]
        self._kinds = np.unique(np.array(same, np.intp), return_inverse=True)[1]
        distinct = len(firsts)
        cost = entries * (1 + distinct / _TRIALS_PER_ENTRY + distinct / people.count)
        if cost > _MOST_ENTRIES or entries * distinct > BLOCK:
            raise NotBatched
        # This one has checked every trial, and its chances cover them all.
        self._whole = problem.rebuilt(problem.system._replace(trials=people.pooled))

    def at(self, points: Array, rows: Array) -> RowValues:
        values, log_prior = self.free.crossed(points)
        table = joint_table(_AtValues(self.likelihood, values), 0.0)
        nodes, size = len(log_prior), table.size
        prior = np.empty((size, nodes))
        for some, logs in table.log_blocks():
            prior[some] = logs
        log_before = log_prior + self.likelihood.log_evidence(values)  # training, and what is known
        prior = finite(prior - finite(normalised(prior, 0)[0])).T
        logs = finite(table.log_likelihoods(self._distinct))
        logs = np.broadcast_to(logs, (len(logs), size, nodes)).swapaxes(1, 2)
        # The prior is one more trial, which everyone has once.
        logs = np.ascontiguousarray(np.concatenate([logs, prior[None]]))
        always_and_links = np.column_stack([np.ones(size), table.has_link])

        log_f, links = np.empty((len(rows), nodes)), np.empty((len(rows), nodes, len(self.links)))
        people_at_once = max(_PEOPLE_AT_ONCE, _CACHED_FLOATS // max(prior.size, len(logs)))
        for some in slices(len(rows), people_at_once):
            counts = self.people.counts(rows[some], self._kinds)
            counts = np.column_stack([counts, np.ones(len(counts))])
            for columns in slices(nodes, _CACHED_FLOATS // (size * len(counts))):
                joint = (counts @ logs[:, columns].reshape(len(logs), -1)).reshape(-1, size)
                peak = joint.max(1)
                joint -= peak[:, None]
                sums = exp_in_place(joint) @ always_and_links
                log_f[some, columns] = (peak + np.log(sums[:, 0])).reshape(len(counts), -1)
                shares = sums[:, 1:] / sums[:, :1]
                links[some, columns] = shares.reshape(links[some, columns].shape)
        return self._summed(restored(log_f) + log_before, links, values, 1)

    def _chances(self, values: Array) -> Array:
        theory = self.free.bind(-1, self._whole.theory, values)
        return stacked([super()._chances(values), summary(self._whole.chances(theory))])


def _trials_multiply(problem: Problem) -> bool:
    """Whether trials are independent, given one of the listed structures and the parameters."""
    if isinstance(problem, HasUniformRates):
        return not problem.source_counts
    return not isinstance(problem, HasInnerParameters | HasOwnTrials)


class _AtValues(Belief):
    """Stands in for a belief whose nodes are these values, so that it can be tabulated."""

    def __init__(self, likelihood: Likelihood, values: Array) -> None:
        self.likelihood, self.space, self.batch = likelihood, likelihood.space, likelihood.batch
        self.problem = self.solver = likelihood.problems[-1]
        self.nodes = Nodes(values, np.zeros(values.shape[1]), np.zeros(values.shape[1]))
        self.branch = Branch("", self.problem.source, 0.0, tuple(likelihood.problems[:-1]))
