"""What `ModelAverage` does for one posterior, for many rows at once.

Each function raises `NotBatched` where `infer` should take all the rows, and gives NaN for any row
that it should take alone. A branch's ``log_weight`` may here be an array, with one for each row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..evidence.notation import Link
from ..inference.average import ModelAverage, require_compatible
from ..inference.posterior import require_objects
from ..integration.shared_lattice import MOST_POINTS, on_shared_lattice
from ..numerics import BLOCK, LOWEST, NO_ROWS, Array, normalised, slices
from ..priors import Discrete, components, unrounded
from ..progress import progress_bar
from ..theories.abilities import CarriesChoices
from ..theories.base import Theory
from ..theories.integral import Branch
from ..theories.mixture import Lesson, Trained
from ..theories.problem import Problem
from ..theories.system import System
from .people import People
from .rows import NotBatched, PeopleRows, Rows, ValueRows
from .settings import Settings, with_values

REFUSALS = (NotBatched, ValueError, TypeError, IndexError)
"""The errors after which to try `infer`. If the fault is the user's, it will meet that too, and
word it for one posterior. A theory's own code may also fail on an array where it expects a number.
"""

_ROWS_PER_UPDATE = 2**13  # of the progress bar

MakeRows = Callable[[Sequence[Problem]], Rows]
"""Gives the rows of one branch, from its history and its newest problem."""


class Posteriors(NamedTuple):
    """The answers of some rows. Each array has an entry for each row, or one for them all."""

    log_evidence: Array
    links: dict[Link, Array]
    theories: dict[str, Array]  # empty unless the theory is a mixture
    effect: str | None


def at_settings(
    theory: Theory, settings: Settings, system: System, lessons: Sequence[Lesson] = ()
) -> Posteriors:
    """A row for each setting. The theory first has these lessons, if there are any."""
    if any(column.dtype.kind not in "iuf" for column in settings.columns):
        raise NotBatched
    values = np.column_stack([unrounded(column.astype(float)) for column in settings.columns])
    table = Discrete.from_logs(values, np.zeros(len(values)))
    make_rows = partial(ValueRows, table=table)
    teach = partial(_taught, make_rows)
    theory = teach(with_values(theory, settings.placed(components(table)), teach), lessons)
    found, problems = _weighed(theory, system, make_rows)
    return _given_known(found, theory, problems, np.array(len(system.trials)), make_rows)


def for_people(theory: Theory, people: People, system: System) -> Posteriors:
    """A row for each person. ``system`` has all their trials."""
    require_objects(theory, system)
    before = system._replace(trials=system.trials.unobserved())
    found, problems = _weighed(theory, before, partial(PeopleRows, people=people))
    return _given_known(found, theory, problems, people.sizes, None)


def _given_known(
    found: Posteriors,
    theory: Theory,
    problems: list[Problem],
    trials: Array,
    make_rows: MakeRows | None,
) -> Posteriors:
    """From log P(trials, known), log P(trials | known), as in `Posterior.log_evidence`."""
    system, logs = problems[0].system, found.log_evidence
    if system.known or problems[0].explained:
        before = system._replace(trials=system.trials.unobserved(), engine="auto")
        if make_rows is None:
            logs = logs - max(ModelAverage(theory, before).log_total, LOWEST)
        else:
            logs = logs - np.maximum(_weighed(theory, before, make_rows)[0].log_evidence, LOWEST)
    return found._replace(log_evidence=np.where((trials == 0) & np.isfinite(logs), 0.0, logs))


def _weighed(
    theory: Theory, system: System, make_rows: MakeRows
) -> tuple[Posteriors, list[Problem]]:
    """The posteriors, with log P(trials, known) for their evidence, and each branch's problem."""
    require_objects(theory, system)
    branches = theory.branches()
    problems = [branch.theory.problem(system) for branch in branches]
    require_compatible(problems)
    if len({(problem.effect, frozenset(problem.explained)) for problem in problems}) > 1:
        raise NotBatched
    rows = [make_rows((*branch.history, problem)) for branch, problem in zip(branches, problems)]
    sums = list(map(_integrated, rows))
    log_masses = [branch.log_weight + log_total for branch, (log_total, _) in zip(branches, sums)]
    with np.errstate(invalid="ignore"):  # NaN marks a row that is left to `infer`
        log_total, shares = normalised(np.array(np.broadcast_arrays(*log_masses)), 0)

    links: dict[Link, Array] = {}
    for problem, share, (_, means) in zip(problems, shares, sums):
        weighted = np.where(share > 0, share * means.T, 0)
        for link, row in zip(problem.links, weighted):
            links[link] = np.minimum(links.get(link, 0) + row, 1)
    theories = {branch.name: share for branch, share in zip(branches, shares) if branch.name}
    return Posteriors(log_total, links, theories, problems[0].effect), problems


def _integrated(rows: Rows) -> tuple[Array, Array]:
    """Each row's log evidence, and its probability of each link."""
    log_totals, means = np.empty(rows.count), np.empty((rows.count, len(rows.links)))
    nodes = rows.free.combinations * (MOST_POINTS if rows.free.continuous else 1)
    size = min(BLOCK // (nodes * (1 + len(rows.links))), _ROWS_PER_UPDATE)
    with progress_bar(rows.count, "Sweep", "row") as bar:
        for some in slices(rows.count, size):
            places = np.arange(*some.indices(rows.count))
            if rows.free.continuous:
                log_totals[some], means[some] = on_shared_lattice(
                    rows.free.continuous[0], rows.at, places, len(rows.links), rows.trials
                )
            else:
                found = rows.at(NO_ROWS, places)
                log_totals[some], means[some] = found.log_f[:, 0], found.watched[:, 0]
            bar.update(len(places))
    return log_totals, means


def _taught(make_rows: MakeRows, theory: Theory, lessons: Sequence[Lesson]) -> Theory:
    """As `Posterior.transfer` after each lesson, with a weight for each row."""
    for system, shared in lessons:
        found, problems = _weighed(theory, system, make_rows)
        log_total = np.where(found.log_evidence == -np.inf, np.inf, found.log_evidence)
        learned = tuple(
            _after(branch, problem, branch.log_weight - log_total)
            for branch, problem in zip(theory.branches(), problems)
        )
        untrained = theory.untrained if isinstance(theory, Trained) else theory
        theory = Trained(untrained, learned, 0).into_domain(shared)
    return theory


def _after(branch: Branch, problem: Problem, log_weight: Any) -> Branch:
    if isinstance(problem, CarriesChoices) and (carried := problem.carried()) is not None:
        return branch._replace(theory=carried, log_weight=log_weight)
    return branch._replace(log_weight=log_weight, history=(*branch.history, problem))
