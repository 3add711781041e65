"""The structures that a theory allows in one system, and how well each explains any trials.

Here a *structure* is what a person can report: a set of signed links, or a candidate's name. The
hypotheses that share one, in a mixture or through hidden choices, are summed.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ..errors import BadInput, ImpossibleEvidence
from ..evidence.kinds import Observation, Trial
from ..evidence.names import label
from ..evidence.notation import Link, label_links
from ..numerics import IMPOSSIBLE, Array, finite, logsumexp, most_floats, restored
from ..theories.abilities import (
    HasInnerParameters,
    HasOwnParameters,
    HasOwnTrials,
    HasUniformRates,
    Inexact,
)
from ..theories.base import Theory
from ..theories.problem import Problem
from ..theories.system import System
from .prior_rules import PriorRules

ABSENT, GENERATIVE, PREVENTIVE = 0, 1, -1
"""What a link is in one structure."""

History = tuple[int, ...]
"""Some trials, as places in a table's ``trials``."""


Work = TypeVar("Work")


class KeepsWork:
    """Holds what learners work out from it, so that a fit does that work once."""

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    def kept(self, key: Hashable, work: Callable[[], Work]) -> Work:
        """Do some work that does not depend on a learner's parameters, the first time only."""
        if key not in self._kept:
            self._kept[key] = work()
        return self._kept[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}


class StructureTable(KeepsWork):
    """One theory in one system. It depends on no person, and on no learner's parameters.

    Parameters
    ----------
    theory, system
        The system's own trials only say what the variables are.
    trials
        The distinct trials that will be asked about.

    Attributes
    ----------
    size
        How many structures have a prior above 0.
    entries
        How many pairs of a hypothesis and a value of the parameters the coarsest rules have.
    links, signs
        The possible links, and what each is in each structure, as (structures, links).
    names
        Each structure's name as a candidate, or "".
    log_prior
        As (structures,).
    """

    def __init__(self, theory: Theory, system: System, trials: Sequence[Trial]) -> None:
        self.theory, self.system, self.trials = theory, system, trials
        branches = [branch for branch in theory.branches() if branch.log_weight > -np.inf]
        self._branches = [
            PriorRules(branch, _problem(branch.theory, system, trials, len(branches) > 1), trials)
            for branch in branches
        ]
        self.problems = [branch.table.problem for branch in self._branches]
        self.entries = sum(branch.table.entries for branch in self._branches)
        self.links = list(dict.fromkeys(link for each in self.problems for link in each.links))

        log_priors, _ = self._by_hypothesis(np.zeros((1, len(trials))))
        possible = np.flatnonzero(restored(log_priors[0]) > -np.inf)
        if not len(possible):
            raise ImpossibleEvidence("No hypothesis allows what known= says. Check the theory.")
        signs, names = self._hypotheses()
        places: dict[tuple[str, bytes], int] = {}
        owners = np.array(
            [places.setdefault((names[i], signs[i].tobytes()), len(places)) for i in possible]
        )
        # Sorted by structure, each structure's hypotheses are one run for `reduceat`.
        self._order = possible[np.argsort(owners, kind="stable")]
        self._starts = np.searchsorted(np.sort(owners), np.arange(len(places)))
        self.size, self.signs = len(places), signs[self._order[self._starts]]
        self.names = [name for name, _ in places]
        self._log_total = float(logsumexp(log_priors[0]))
        self.log_prior = self._by_structure(log_priors)[0]
        self._remembered: dict[History, tuple[Array, bool]] = {}

    def _hypotheses(self) -> tuple[Array, list[str]]:
        """The signs and the name of every branch's hypotheses, one branch after another."""
        signs, names = [], []
        for table in (branch.table for branch in self._branches):
            found = np.zeros((table.size, len(self.links)), np.int8)
            columns = [self.links.index(link) for link in table.problem.links]
            found[:, columns] = np.where(table.prevents, PREVENTIVE, table.has_link)
            signs.append(found)
            names += list(map(str, table.structures)) if table.problem.names else [""] * table.size
        return np.concatenate(signs), names

    # Evidence.

    def _by_hypothesis(self, counts: Array) -> tuple[Array, Array]:
        logs, approximate = zip(*(branch.log_joints(counts) for branch in self._branches))
        return np.concatenate(logs, axis=1), np.any(approximate, axis=0)

    def _by_structure(self, logs: Array) -> Array:
        summed = np.logaddexp.reduceat(logs[:, self._order], self._starts, axis=1)
        return finite(restored(summed - self._log_total))

    def weighted_log_joints(self, counts: Array) -> tuple[Array, bool]:
        """As `log_joints`, where each trial has a weight in each set, as (sets, trials)."""
        logs, approximate = self._by_hypothesis(counts)
        return self._by_structure(logs), bool(approximate.any())

    def log_joints(self, histories: Sequence[History]) -> tuple[Array, bool]:
        """log P(structure, trials) as (histories, structures), and whether any is approximate.

        Parameters are integrated out afresh for each history, and log 0 is `IMPOSSIBLE`.
        """
        known, keys = self._remembered, [tuple(sorted(history)) for history in histories]
        if len(known) * self.size > most_floats() / 8:
            known = self._remembered = {}
        if new := [key for key in dict.fromkeys(keys) if key not in known]:
            counts = np.array([np.bincount(key, minlength=len(self.trials)) for key in new], float)
            logs, approximate = self._by_hypothesis(counts)
            known.update(zip(new, zip(self._by_structure(logs), approximate.tolist())))
        rows = np.array([known[key][0] for key in keys]).reshape(len(keys), self.size)
        return rows, any(known[key][1] for key in keys)

    def given_structure(self, log_joints: Array) -> Array:
        """From log P(structure, trials) to log P(trials | structure)."""
        return np.maximum(log_joints - self.log_prior, IMPOSSIBLE)

    # The structures.

    @cached_property
    def sparsest(self) -> Array:
        """The empty structure as a distribution, or the prior over those nearest to it."""
        link_counts = np.count_nonzero(self.signs, axis=1)
        logs = np.where(link_counts == link_counts.min(), self.log_prior, -np.inf)
        return np.exp(logs - logsumexp(logs))

    @cached_property
    def labels(self) -> list[str]:
        """Each structure's name, its causes as in ``AB``, or its links as in ``x -> y``."""
        labels = []
        for name, row in zip(self.names, self.signs.tolist()):
            links = {link: sign for link, sign in zip(self.links, row) if sign != ABSENT}
            into_effect = all(effect == self.problems[0].effect for _, effect in links)
            if name:
                labels.append(name)
            elif self.system.trials.places_objects and into_effect and PREVENTIVE not in row:
                labels.append(label([cause for cause, _ in links]))
            else:
                words = {GENERATIVE: "generative", PREVENTIVE: "preventive"}
                labels.append(label_links({link: words[sign] for link, sign in links.items()}))
        return labels

    @cached_property
    def _by_links(self) -> dict[frozenset[Link], list[int]]:
        found: dict[frozenset[Link], list[int]] = {}
        for place, row in enumerate(self.signs.tolist()):
            links = frozenset(link for link, sign in zip(self.links, row) if sign != ABSENT)
            found.setdefault(links, []).append(place)
        return found

    def having(self, links: Mapping[Link, str | bool]) -> list[int]:
        """The structures with just these links. A link's value is its sign, or True for either."""
        places = self._by_links.get(frozenset(links), [])
        for link, sign in links.items():
            if places and sign is not True:
                column, wanted = self.links.index(link), PREVENTIVE
                if sign == "generative":
                    wanted = GENERATIVE
                places = [place for place in places if self.signs[place, column] == wanted]
        return places

    @cached_property
    def observations(self) -> list[Observation]:
        """Each of the trials, as values of variables."""
        return [self.problems[0].observation(trial) for trial in self.trials]


def _problem(theory: Theory, system: System, trials: Sequence[Trial], mixed: bool) -> Problem:
    """One branch's problem, with nothing left that it would integrate by itself."""
    problem = theory.problem(system)
    if isinstance(problem, HasUniformRates) and problem.source_counts:
        # The rate of a source that is always seen is one factor in every structure's likelihood.
        rows = [problem.observation(trial) for trial in trials]
        sources = {name for row in rows for name in row.unseen}
        if mixed:
            sources.update(name for row in rows for name, _ in row.seen)
        if sources := sources & problem.source_counts.keys():
            problem = problem.with_rates_as_parameters(sources)
    if isinstance(problem, HasOwnParameters):
        problem = problem.with_all_parameters()
    hides_more = isinstance(problem, HasInnerParameters) and not isinstance(
        problem, HasUniformRates
    )
    if hides_more or isinstance(problem, Inexact | HasOwnTrials):
        raise BadInput(
            "A learner follows structures over blicket or graph trials, which "
            f"{type(theory).__name__} does not list. Fit the theory itself."
        )
    return problem
