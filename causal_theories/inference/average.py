"""Weigh the theories of a mixture against one system's evidence."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import BadInput, ImpossibleEvidence
from ..evidence.notation import Link
from ..theories.base import Theory
from ..theories.belief import Belief
from ..theories.problem import LogMass, Problem, merged_links
from ..theories.system import System


class ModelAverage:
    """A belief for each branch of a theory.

    Attributes
    ----------
    live
        The beliefs that the evidence has not refuted, each with its posterior log-weight.
    log_total
        log P(trials, known).
    """

    def __init__(self, theory: Theory, system: System) -> None:
        self.theory, self.system = theory, system
        self.all = [Belief(branch, branch.theory.problem(system)) for branch in theory.branches()]
        masses = [belief.log_mass for belief in self.all]
        self.log_total = masses[0] if len(masses) == 1 else float(np.logaddexp.reduce(masses))
        self.live = [(b, b.log_mass - self.log_total) for b in self.all if b.log_mass > -math.inf]
        self.problem = self.all[0].problem
        self.mixed = bool(self.all[0].branch.name)
        if self.mixed and system.trials.places_objects:
            self.shared("effect")

    @cached_property
    def prior(self) -> ModelAverage:
        """The same before the trials."""
        trials = self.system.trials
        if not len(trials):
            return self
        return ModelAverage(
            self.theory, self.system._replace(trials=trials.unobserved(), engine="auto")
        )

    def log_probability(self, event: Callable[[Problem], LogMass | None]) -> float:
        """Of an event that each problem can weigh. None stands for impossible."""
        masses = [(belief, weight, event(belief.solver)) for belief, weight in self.live]
        logs = [weight + belief.log_probability(mass) for belief, weight, mass in masses if mass]
        return min(0.0, float(np.logaddexp.reduce(logs, axis=None)))

    def log_given(self, known: dict[Link, Any]) -> float:
        """log P(these links), with the parameters integrated afresh for them."""
        merged = merged_links(self.problem.resolve(self.system.known), self.problem.resolve(known))
        if merged is None or any(belief.sample for belief in self.all):
            return self.log_probability(lambda problem: problem.given(known))
        return (
            ModelAverage(self.theory, self.system._replace(known=merged)).log_total - self.log_total
        )

    def shared(self, name: str) -> Any:
        """An attribute of the problems that must be the same for all of them."""
        first, *others = (getattr(belief.problem, name) for belief in self.all)
        for other in others:
            if other != first:
                raise BadInput(
                    f"The theories of this mixture disagree on the {name}: {first!r} or {other!r}. "
                    "Call the outcome 'effect' in all of them."
                )
        return first

    @cached_property
    def variables(self) -> list[str]:
        """Of all the theories."""
        return list(dict.fromkeys(v for belief in self.all for v in belief.problem.variables))

    def refutation(self) -> ImpossibleEvidence:
        """The error that names the first trial that nothing explains."""
        trials = self.system.trials

        def refuted(count: int) -> bool:
            return not ModelAverage(
                self.theory, self.system._replace(trials=trials.head(count) + trials.unobserved())
            ).live

        first = bisect_left(range(len(trials)), True, key=refuted)
        if not first:
            return ImpossibleEvidence(
                "No hypothesis allows what known= says. Check it against the theory's base rate, "
                "limits and relations."
            )
        trial = trials.distinct[trials.codes[np.searchsorted(np.cumsum(trials.repeats), first)]]
        given = ["the trials before it"] * (first > 1) + ["known="] * bool(self.system.known)
        return ImpossibleEvidence(
            f"No hypothesis can explain trial {first} ({trial})"
            f"{', given ' * bool(given)}{' and '.join(given)}. Check that trial, or use a theory "
            "that allows for noise, such as a form with miss= and false_alarm=.",
            first,
        )
