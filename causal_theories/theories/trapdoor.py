"""Did the falling block open the trap door? Tenenbaum & Griffiths (2003), section 3.

The paper's equations are rebuilt here from its prose.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..errors import BadInput, positive, require_known, truth
from ..evidence.kinds import Observation, Trial
from ..networks.bridge import pgmpy_log_likelihood, to_network
from ..networks.dynamic import unrolled
from ..networks.hypothesis import graph_of
from ..networks.tables import (
    Table,
    Tables,
    binary_table,
)
from ..numerics import Array, finite, log, log_pair, restored, stacked
from ..parameters import POSITIVE, PROBABILITY
from ..priors import Parameter
from .abilities import HasOwnTrials
from .base import Theory
from .listed import ListedProblem
from .problem import Problem, Structure
from .system import System


@dataclass(frozen=True)
class Drop(Trial):
    """A block lands ``distance`` from the door, which opens after ``delay``.

    With ``opened=False``, the door was still shut when watching stopped after ``delay``.
    """

    distance: float
    delay: float
    opened: bool = True

    @property
    def names(self) -> tuple[str, ...]:
        return ("block",)

    def __post_init__(self) -> None:
        positive(self.distance, "A drop's distance")
        positive(self.delay, "A drop's delay")
        vars(self)["opened"] = truth(self.opened, "opened")

    def steps(self, step: float) -> int:
        """The step in which the door opened, or the whole steps for which it stayed shut."""
        exact = round(self.delay / step, 9)  # in floats, 0.14 / 0.02 is above 7
        return max(1, math.ceil(exact)) if self.opened else math.floor(exact)


def _log_step(variance: Any) -> tuple[Array, Array]:
    """The log-probabilities that Gaussian noise stays within ±1, and that it does not."""
    from scipy.special import erf, log_ndtr

    with np.errstate(divide="ignore"):
        limit = 1 / np.sqrt(variance)
    return log(erf(limit / math.sqrt(2))), log_ndtr(-limit) + math.log(2)


def drop_log_likelihood(drop: Drop, variance: Any, step: float) -> Array:
    shut, opens = finite(_log_step(variance))
    return restored((drop.steps(step) - drop.opened) * shut + drop.opened * opens)


@dataclass(frozen=True, repr=False)
class TrapDoorTheory(Theory):
    """Noise in the latch opens the door. Under a link, the block's vibration adds to that noise.

    At each step the noise is Gaussian, with variance ``noise_sd``² + ``coupling`` ×
    distance^−``falloff`` under a link, and ``noise_sd``² without one. The door opens when it
    passes ±1. ``step`` is part of the model: changing it changes the answer.
    """

    coupling: Parameter
    falloff: Parameter
    noise_sd: Parameter
    link_prior: Parameter = 0.5
    step: float = 0.1
    limits: ClassVar = dict.fromkeys(["coupling", "falloff", "noise_sd"], POSITIVE) | {
        "link_prior": PROBABILITY
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.step, "step")

    def variance(self, distance: float, link: bool) -> Any:
        """Of the noise at each step."""
        energy = np.exp(np.minimum(-self.falloff * math.log(distance), 300))
        return self.noise_sd**2 + link * self.coupling * energy

    def tables(self, distance: float, steps: int, link: bool) -> Tables:
        """The dynamic net. Position and vibration are certain, and noise is within ±1 or over."""
        no, yes = _log_step(self.variance(distance, link))
        noise = binary_table((), no, yes)
        if link:
            noise = Table(("vibration",), noise.values[:, None])
        either = np.array([[1.0, 0], [0, 0]])
        first = {
            "position": Table((), np.ones((1, 1)), (distance,)),
            "vibration": Table(("position",), np.ones((1, 1, 1)), ("on",)),
            "door": Table((), np.array([[1.0], [0]])),
        }
        later = {
            "vibration": first["vibration"]._replace(parents=("vibration(t-1)",)),
            "noise": noise,
            "door": Table(("door(t-1)", "noise"), np.array([either, 1 - either])[..., None]),
        }
        return unrolled(first, later, steps)

    def network(self, drop: Drop, link: bool = True) -> Any:
        """The pgmpy network for one drop, where no parameter is uncertain."""
        if self.slots:
            raise BadInput(
                "Some parameters are uncertain. Use infer(theory, [drop]).best().network."
            )
        return to_network(self.tables(drop.distance, drop.steps(self.step), link))

    def problem(self, system: System) -> Problem:
        return TrapDoorProblem(self, system)


class TrapDoorProblem(ListedProblem, HasOwnTrials):
    """A hypothesis's network is that of the last drop, or three steps at distance 1."""

    method = "closed form"
    names = ("no link", "link")
    effect = "door"

    def __init__(self, theory: TrapDoorTheory, system: System) -> None:
        super().__init__(theory, system)
        require_known(system.objects, ["block", "door"])
        self.drops = {self.outcomes(trial): n for trial, n in system.trials.tally.items()}
        self.edges = {"no link": frozenset(), "link": frozenset([("block", "door")])}
        self.describe(["block", "door"])
        self.last: Any = next(iter(system.trials.take(slice(-1, None))), Drop(1, 3 * theory.step))

    @property
    def events(self) -> int:
        return sum(drop.steps(self.theory.step) * n for drop, n in self.drops.items())

    def networks(self, theory: Any) -> list[tuple[Array, Tables]]:
        return [(np.atleast_1d(prior), {}) for prior in log_pair(theory.link_prior)]

    def log_likelihood(self, theory: Any, structure: Structure, tables: Tables) -> Array:
        total, link = np.zeros(1), structure == "link"
        for drop, repeats in self.drops.items():
            if self.system.engine == "pgmpy":
                steps = drop.steps(theory.step)
                door = [(f"door({t})", int(drop.opened and t == steps)) for t in range(steps + 1)]
                tables = theory.tables(drop.distance, steps, link)
                own = pgmpy_log_likelihood(tables, Observation(seen=tuple(door)))
            else:
                own = drop_log_likelihood(drop, theory.variance(drop.distance, link), theory.step)
            total = total + repeats * own
        return total

    def watched(self, theory: Any, networks: Any) -> Array:
        distances = sorted({drop.distance for drop in (*self.drops, self.last)})
        cases = [(1, False), (distances[0], True), (distances[-1], True)]
        return np.exp(
            stacked([_log_step(theory.variance(*case))[1].reshape(1, -1) for case in cases])
        )

    def rebuilt(self, system: System) -> Problem:
        return TrapDoorProblem(self.source, system)

    def outcomes(self, test: Any, **details: Any) -> Drop:
        if isinstance(test, Trial) and not isinstance(test, Drop):
            raise test.refusal("TrapDoorTheory")
        if not isinstance(test, Drop):
            raise BadInput(f"This theory predicts a Drop(distance, delay), not {test!r}.")
        return test

    def observation(self, trial: Any) -> Observation:
        raise trial.refusal("TrapDoorTheory")

    def tables(self, theory: Any, structure: Structure) -> Tables:
        return theory.tables(self.last.distance, self.last.steps(theory.step), structure == "link")

    def graph(self, structure: Structure) -> Any:
        fixed = TrapDoorTheory(1, 1, 1, step=self.theory.step)
        graph = graph_of(self.tables(fixed, structure))
        for name, marks in graph.nodes.items():
            marks["hidden"] = name.startswith(("vibration", "noise"))
        return graph

    def simulate(
        self, theory: Any, structure: Structure, tests: Sequence[Any], rng: np.random.Generator
    ) -> list[Any]:
        """Each test is a drop whose delay says how long the door is watched."""
        drops = []
        for test in map(self.outcomes, tests):
            shut = _log_step(theory.variance(test.distance, structure == "link"))[0].item()
            delay = (rng.exponential() // -shut + 1) * theory.step if shut else math.inf
            opened = round(delay - test.delay, 9) <= 0
            drops.append(Drop(test.distance, delay if opened else test.delay, opened))
        return drops
