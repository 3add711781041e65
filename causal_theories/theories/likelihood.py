"""The likelihood of a theory's parameters, from all the systems that share them."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterator, Sequence

import numpy as np

from ..forms import Form
from ..integration.integrand import Integrand
from ..integration.scan import GOLDEN, fingerprint
from ..integration.space import Space, squashed
from ..integration.survey import NARROWEST, SurveyPlan, survey, tolerance_for
from ..numerics import NO_ROWS, Array, normalised, slices, stacked
from ..parameters import Path
from .abilities import ChecksWithPgmpy, Inexact
from .oracle import PgmpyProblem
from .problem import Problem, Solution

_NARROWEST_IF_COSTLY = 0.01  # where each point of a scan builds the user's pgmpy networks
_MOST_WATCHED_LINKS = 24  # for convergence; the rest behave as these do
_MOST_WATCHED_CHANCES = 64  # of each system
_VALUES_AT_ONCE = 2**18
_APPLIED_AFTER_THE_FORM = ("miss", "false_alarm", "prevention")  # by the package's own code

# A survey costs several small integrals, and `update` and `replay` would repeat it on each trial.
# So the last few are kept for each theory that is alive, under the theory's id.
_last_surveys: dict[int, list[tuple[tuple[object, ...], SurveyPlan]]] = {}
_KEPT_SURVEYS = 8  # as a study goes back and forth between its trainings and its tests


class Likelihood:
    """Sums the structures of each system, at values of shape (parameters, count).

    Attributes
    ----------
    problems, solvers
        The theory bound to each system, oldest first; and what does the sums of each.
    """

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = problems
        self.solvers = [_solver(problem) for problem in problems]
        self.space = Space([problem.theory.slots for problem in problems])
        self._link_step = max(1, math.ceil(len(problems[-1].links) / _MOST_WATCHED_LINKS))
        self._links = len(problems[-1].links) if self.solvers[-1].watches_links else 0

    @property
    def batch(self) -> int:
        """How many values to solve for at once. `Problem.check` may lower it."""
        return min(solver.batch for solver in self.solvers)

    def log_evidence(self, values: Array, systems: Sequence[int] | None = None) -> Array:
        """log P(trials, known | values) of these systems, by default all."""
        total = np.zeros(values.shape[1])
        for some in slices(len(total), self.batch):
            for system in range(len(self.solvers)) if systems is None else systems:
                total[some] += self._solve(system, values[:, some], False).log_evidence
        return total

    def with_marginals(self, values: Array) -> tuple[Array, Array]:
        """`log_evidence`, and the probability of each of the last system's links at each value."""
        last = len(self.solvers) - 1
        total = self.log_evidence(values, range(last))
        marginals = np.empty((len(self.solvers[last].links), len(total)))
        for some in slices(len(total), self.batch):
            solution = self._solve(last, values[:, some], True)
            total[some] += solution.log_evidence
            marginals[:, some] = solution.marginals
        return total, marginals

    def _solve(self, system: int, values: Array, marginals: bool) -> Solution:
        solver = self.solvers[system]
        return solver.solve(self.space.bind(system, solver.theory, values), marginals)

    # As a function of the continuous parameters alone, for a quadrature.

    def integrand(self) -> Integrand:
        """The likelihood with the discrete parameters summed out.

        It watches some of the last system's links, all if they are few, and then the chances.
        """
        return Integrand(
            at=self._at,
            first_chance=math.ceil(self._links / self._link_step),
            trials=sum(problem.events for problem in self.problems),
            noise=sum(problem.noise for problem in self.problems if isinstance(problem, Inexact)),
            fingerprint=self._fingerprint,
        )

    def _at(self, points: Array) -> tuple[Array, Array]:
        combinations, parts = self.space.combinations, []
        for some in slices(points.shape[1], _VALUES_AT_ONCE // combinations):
            values, log_prior = self.space.crossed(points[:, some])
            batches = slices(len(log_prior), self.batch)
            log_f, watched = _side_by_side([self._watched(values[:, b]) for b in batches])
            log_f = log_f + log_prior
            if combinations > 1:
                log_f, shares = normalised(log_f.reshape(-1, combinations))
                watched = np.einsum("wpc,pc->wp", watched.reshape(-1, *shares.shape), shares)
            parts.append((log_f, watched))
        return _side_by_side(parts)

    def _watched(self, values: Array) -> tuple[Array, Array]:
        last = len(self.solvers) - 1
        total, chances = np.zeros(values.shape[1]), []
        for system in range(last + 1):
            solution = self._solve(system, values, system == last and self._links > 0)
            total += solution.log_evidence
            chances.append(solution.chances[:: 1 + len(solution.chances) // _MOST_WATCHED_CHANCES])
        full_width = np.zeros((0, len(total)))
        return total, stacked([full_width, solution.marginals[:: self._link_step], *chances])

    # Where the user's own code may hide windows, steps and peaks.

    def rough_axes(self) -> list[int]:
        """The continuous parameters that pass through the user's code."""
        space = self.space
        rows = {row for _, tilted in space.tilts for row in tilted}
        for problem, rows_by_path in zip(self.problems, space.rows):
            rows.update(row for path, row in rows_by_path.items() if not _is_smooth(problem, path))
        return sorted(row for row in rows if row < len(space.continuous))

    def plan(self) -> SurveyPlan:
        """Survey those parameters, if there are any."""
        space, axes = self.space, self.rough_axes()
        if not axes:
            return SurveyPlan.blank(len(space.continuous))

        tolerance = tolerance_for(sum(problem.events for problem in self.problems))
        costly = any(problem.costly_values for problem in self.problems)
        narrowest = _NARROWEST_IF_COSTLY if costly else NARROWEST
        theory = self.problems[-1].source
        if any(problem.source is not theory for problem in self.problems):
            return survey(space.continuous, self._fingerprint, axes, tolerance, narrowest)

        # One theory on the same links has the same chances, unless it shows other ones.
        links = [tuple(problem.links) for problem in self.problems]
        shown = [chances.tobytes() for chances in self._chances(space.typical())]
        key = (tolerance, space.rows, links, shown)
        if id(theory) not in _last_surveys:
            weakref.finalize(theory, _last_surveys.pop, id(theory), None)
        kept = _last_surveys.get(id(theory), [])
        for earlier, plan in kept:
            if earlier == key:
                return plan
        plan = survey(space.continuous, self._fingerprint, axes, tolerance, narrowest)
        _last_surveys[id(theory)] = [(key, plan), *kept][:_KEPT_SURVEYS]
        return plan

    def _fingerprint(self, points: Array) -> Array:
        space, parts = self.space, []
        # Each combination of the discrete parameters has a weight of its own, as each row has.
        weights = (0.5 + np.arange(space.combinations) * GOLDEN % 1) / math.sqrt(space.combinations)
        for some in slices(points.shape[1], _VALUES_AT_ONCE // space.combinations):
            values, log_prior = space.crossed(points[:, some])
            marks = fingerprint(squashed(log_prior)) if space.tilts else np.zeros(len(log_prior))
            for batch in slices(len(marks), self.batch):
                marks[batch] += fingerprint(stacked([NO_ROWS, *self._chances(values[:, batch])]))
            parts.append(marks.reshape(-1, space.combinations) @ weights)
        return np.concatenate(parts)

    def _chances(self, values: Array) -> Iterator[Array]:
        """Those of each system that has a parameter which is not smooth."""
        for system, problem in enumerate(self.problems):
            if not all(_is_smooth(problem, path) for path in self.space.rows[system]):
                theory = self.space.bind(system, problem.theory, values)
                chances = problem.chances(theory)
                # A problem that shows none is read through its evidence.
                yield chances if len(chances) else squashed(problem.log_evidence(theory))


def _solver(problem: Problem) -> Problem:
    if problem.system.engine == "pgmpy" and isinstance(problem, ChecksWithPgmpy):
        return PgmpyProblem(problem)
    return problem


def _is_smooth(problem: Problem, path: Path) -> bool:
    """Whether the parameter at this path is known to make no window, step or peak of its own."""
    if not problem.smooth:
        return False
    for depth, field in enumerate(path):
        owner = problem.theory.value_at(path[:depth])
        if isinstance(owner, Form):
            return owner.smooth or field in _APPLIED_AFTER_THE_FORM
    return True


def _side_by_side(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    if len(parts) == 1:
        return parts[0]
    totals, rows = zip(*parts)
    return np.hstack(totals), np.hstack(rows)
