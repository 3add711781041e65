"""A small worked example of a theory, and how closely two answers about it must agree."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import CausalError
from ..evidence.kinds import Observation, Placement, Trial
from ..evidence.trials import Trials
from ..inference import Posterior, infer, simulate
from ..theories.abilities import HasInnerParameters, HasOwnTrials
from ..theories.base import Theory
from ..theories.problem import Problem

STANDARD_ERRORS = 6
"""How far a sampled answer may be off: a sound theory then fails under one run in 10,000."""

_DEFAULT_OBJECTS = ("A", "B", "C")
_TESTS = 5  # enough to move beliefs, and too few to settle them
_ROUNDING = 1e-8
_QUADRATURE = 1e-3  # a few integrals enter each identity, and each is within 1e-4


class Mismatch(Exception):
    """Two answers that should be equal are not."""


class Example:
    """A theory with some objects, some trials, and its posteriors before and after them."""

    def __init__(self, theory: Theory, objects: Any, trials: Any, rng: np.random.Generator) -> None:
        self.theory, self.rng = theory, rng
        if trials is None:
            self.objects = _default_objects(theory) if objects is None else objects
            prior = infer(theory, objects=self.objects)
            self.trials = simulate(
                prior.draw(rng), _some_tests(prior.average.problem, rng), seed=rng
            )
            if self.trials.observations and not prior.objects:
                self.objects = self.trials.names
        else:
            self.trials = Trials.of(trials)
            self.objects = self.trials.names if objects is None else objects
        self.prior = self.infer(self.trials.head(0) + self.trials.unobserved())
        self.posterior = self.infer(self.trials)
        self.problem = self.posterior.average.problem
        self.tolerance = _tolerance(self.posterior)

    @property
    def has_uncertain_tables(self) -> bool:
        """Whether one structure's tables may still vary, so that its network holds their means."""
        return any(
            belief.problem.theory.slots
            or belief.structures_sampled
            or isinstance(belief.problem, HasInnerParameters)
            for belief in self.posterior.average.all
        )

    def infer(self, trials: Any, theory: Theory | None = None, **options: Any) -> Posterior:
        """A posterior about the same objects."""
        return infer(theory or self.theory, trials, objects=self.objects, **options)

    def require_equal(
        self, what: str, found: ArrayLike, expected: ArrayLike, spread: ArrayLike = 0.0
    ) -> None:
        """Raise `Mismatch` unless two answers agree. ``spread`` is a standard error."""
        found, expected = np.broadcast_arrays(np.asarray(found, float), np.asarray(expected, float))
        allowed = self.tolerance + STANDARD_ERRORS * np.asarray(spread)
        wrong = ~np.isclose(found, expected, rtol=0, atol=allowed)
        if wrong.any():
            raise Mismatch(
                f"{what} is {found[wrong][0]:.6g}, and should be {expected[wrong][0]:.6g}."
            )

    def require_same(self, found: Posterior, expected: Posterior) -> None:
        """Raise `Mismatch` unless two posteriors agree on the evidence and on every link."""
        self.require_equal("The log evidence", found.log_evidence, expected.log_evidence)
        self.require_equal("A link's probability", found.edges(), expected.edges())


def _default_objects(theory: Theory) -> tuple[str, ...]:
    """A, B and C, unless the theory has variables of its own."""
    with suppress(CausalError):
        if set(_DEFAULT_OBJECTS) <= set(infer(theory, objects=_DEFAULT_OBJECTS).average.variables):
            return _DEFAULT_OBJECTS
    return ()


def _some_tests(problem: Problem, rng: np.random.Generator) -> list[Trial]:
    """Random placements where there are objects and an effect, and otherwise interventions."""
    if isinstance(problem, HasOwnTrials):
        return problem.example_tests()
    objects = problem.system.objects
    if objects and problem.effect is not None and problem.effect not in objects:
        placed = rng.random((_TESTS, len(objects))) < 0.5
        return [Placement(tuple(np.compress(row, objects).tolist()), None) for row in placed]
    tests: list[Trial] = [Observation(), Observation()]
    causes = sorted({cause for cause, _ in problem.links} & set(objects or problem.variables))
    for name in rng.permutation(causes).tolist()[: _TESTS - len(tests)]:
        tests.append(Observation(do=((name, problem.states(name)[-1]),)))
    return tests


def _tolerance(posterior: Posterior) -> float:
    average = posterior.average
    if posterior.approximate:
        return _QUADRATURE + 2 * STANDARD_ERRORS * max(posterior.error, average.evidence_error())
    inexact = any(belief.space.continuous or belief.error for belief in average.all)
    return _QUADRATURE + STANDARD_ERRORS * posterior.error if inexact else _ROUNDING
