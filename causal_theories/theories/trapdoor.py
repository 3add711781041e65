"""Did the falling block open the trap door? Tenenbaum & Griffiths (2003), section 3.

The paper's equations are rebuilt here from its prose. At each step of time the door opens with a
fixed chance q, so the step k at which it opens is geometric, with likelihood q (1 − q)^(k − 1).
That costs the same for any delay. ``engine="pgmpy"`` gets the same number from the dynamic network.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..errors import BadInput, positive, require_known, truth
from ..evidence.kinds import Observation, Trial
from ..networks.bridge import pgmpy_log_likelihood, to_network
from ..networks.dynamic import unrolled
from ..networks.hypothesis import graph_of
from ..networks.tables import Table, Tables, binary_table
from ..numerics import Array, Numbers, finite, log, log_pair, restored, stacked
from ..parameters import POSITIVE, PROBABILITY
from ..priors import Parameter
from .abilities import HasOwnTrials
from .base import Theory
from .listed import ListedProblem
from .problem import Bound, LogMass, Problem, Structure
from .system import System

if TYPE_CHECKING:
    from networkx import DiGraph
    from pgmpy.models import DiscreteBayesianNetwork

_TIME_DIGITS = 9  # times are compared to this many places, since in floats 0.14 / 0.02 is above 7
_LARGEST_EXPONENT = 300  # the door opens at once long before this, and exp would soon overflow
_STEPS_SHOWN = 3  # in the network of a hypothesis, where there has been no drop
_NO_LINK, _LINK = "no link", "link"


@dataclass(frozen=True)
class Drop(Trial):
    """A block lands ``distance`` from the door, which opens after ``delay``.

    With ``opened=False``, the door was still shut when watching stopped after ``delay``.
    """

    distance: float
    delay: float
    opened: bool = True

    def __post_init__(self) -> None:
        positive(self.distance, "A drop's distance")
        positive(self.delay, "A drop's delay")
        vars(self)["opened"] = truth(self.opened, "opened")

    @property
    def names(self) -> tuple[str, ...]:
        return ("block",)

    def steps(self, step: float) -> int:
        """The step in which the door opened, or the whole steps for which it stayed shut."""
        exact = round(self.delay / step, _TIME_DIGITS)
        return max(1, math.ceil(exact)) if self.opened else math.floor(exact)


def _log_shut_and_opens(variance: Numbers) -> tuple[Array, Array]:
    """The log-probabilities that Gaussian noise stays within ±1, and that it does not."""
    from scipy.special import erf, log_ndtr

    with np.errstate(divide="ignore"):
        limit = 1 / np.sqrt(variance)
    return log(erf(limit / math.sqrt(2))), log_ndtr(-limit) + math.log(2)


def drop_log_likelihood(drop: Drop, variance: Numbers, step: float) -> Array:
    """log P(drop), where the noise has this variance at each step."""
    shut, opens = finite(np.array(_log_shut_and_opens(variance)))
    if drop.opened:
        return restored((drop.steps(step) - 1) * shut + opens)
    return restored(drop.steps(step) * shut)


@dataclass(frozen=True, repr=False)
class TrapDoorTheory(Theory):
    """Noise in the latch opens the door. Under a link, the block's vibration adds to that noise.

    At each step the noise is Gaussian, with variance ``noise_sd``² + ``coupling`` ×
    distance^−``falloff`` under a link, and ``noise_sd``² without one. The door opens when it
    passes ±1. ``step`` is a parameter of the model: how often the latch has a chance to slip.
    """

    coupling: Parameter
    falloff: Parameter
    noise_sd: Parameter
    link_prior: Parameter = 0.5
    step: float = 0.1
    limits: ClassVar = {
        "coupling": POSITIVE,
        "falloff": POSITIVE,
        "noise_sd": POSITIVE,
        "link_prior": PROBABILITY,
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.step, "step")
        for name in self.limits:
            if isinstance(vars(self)[name], dict):
                raise BadInput(
                    f"There is one door, so {name} is a number or a prior, not a mapping."
                )

    def variance(self, distance: float, link: bool) -> Numbers:
        """Of the noise at each step."""
        if not link:
            return self.noise_sd**2
        energy = np.exp(np.minimum(-self.falloff * math.log(distance), _LARGEST_EXPONENT))
        return self.noise_sd**2 + self.coupling * energy

    def tables(self, distance: float, steps: int, link: bool) -> Tables:
        """The dynamic net. Position and vibration are certain, and noise is within ±1 or over."""
        noise = binary_table((), *_log_shut_and_opens(self.variance(distance, link)))
        if link:
            noise = Table(("vibration",), noise.values[:, None])
        stays_shut = np.array([[1.0, 0], [0, 0]])  # only if it was shut, and the noise is within
        first = {
            "position": Table((), np.ones((1, 1)), (distance,)),
            "vibration": Table(("position",), np.ones((1, 1, 1)), ("on",)),
            "door": Table((), np.array([[1.0], [0]])),
        }
        later = {
            "vibration": Table(("vibration(t-1)",), np.ones((1, 1, 1)), ("on",)),
            "noise": noise,
            "door": Table(
                ("door(t-1)", "noise"), np.array([stays_shut, 1 - stays_shut])[..., None]
            ),
        }
        return unrolled(first, later, steps)

    def network(self, drop: Drop, link: bool = True) -> DiscreteBayesianNetwork:
        """The pgmpy network for one drop, where no parameter is uncertain."""
        if self.slots:
            raise BadInput(
                "Some parameters are uncertain. Use infer(theory, [drop]).best().network."
            )
        return to_network(self.tables(drop.distance, drop.steps(self.step), link))

    def problem(self, system: System) -> Problem:
        return TrapDoorProblem(self, system)


class TrapDoorProblem(ListedProblem, HasOwnTrials):
    """A hypothesis's network is that of the last drop, or of a few steps at distance 1."""

    method = "closed form"
    names = (_NO_LINK, _LINK)
    effect = "door"

    def __init__(self, theory: TrapDoorTheory, system: System) -> None:
        super().__init__(theory, system)
        require_known(system.objects, ["block", "door"])
        self.shown = Drop(1, _STEPS_SHOWN * theory.step)
        for trial in system.trials.take(slice(-1, None)):
            self.shown = self.outcomes(trial)
        edges = {_NO_LINK: frozenset[tuple[str, str]](), _LINK: frozenset([("block", "door")])}
        self.list_structures(edges, ["block", "door"], entries=len(self.drops))

    @property
    def drops(self) -> dict[Drop, int]:
        """How many times each distinct drop happened."""
        return {self.outcomes(trial): count for trial, count in self.system.trials.tally.items()}

    @property
    def events(self) -> int:
        return sum(drop.steps(self.theory.step) * count for drop, count in self.drops.items())

    def outcomes(self, test: Any, **details: Any) -> Drop:
        if isinstance(test, Drop) and not details:
            return test
        if isinstance(test, Trial) and not isinstance(test, Drop):
            raise test.refusal("TrapDoorTheory")
        raise BadInput(f"This theory predicts a Drop(distance, delay) alone, not {test!r}.")

    def example_tests(self) -> list[Trial]:
        return [Drop(distance, 5 * self.theory.step) for distance in (0.5, 1, 2, 4)]

    def log_prior(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        logs = dict(zip(self.names, log_pair(theory.link_prior)))
        return np.reshape([logs[name] for name in structures], (len(structures), -1))

    def log_likelihood(self, theory: Bound, structure: Structure) -> Array:
        total, link = np.zeros(1), structure == _LINK
        for drop, count in self.drops.items():
            if self.system.engine == "pgmpy":
                one = _network_log_likelihood(theory, drop, link)
            else:
                one = drop_log_likelihood(drop, theory.variance(drop.distance, link), theory.step)
            total = total + count * one
        return total

    def chances(self, theory: Bound) -> Array:
        """That the door opens in one step: with no link, and with one at each distance."""
        distances = sorted({drop.distance for drop in (*self.drops, self.shown)})
        variances = [theory.variance(distance, link=True) for distance in distances]
        variances.append(theory.variance(1, link=False))
        return np.exp(_log_shut_and_opens(stacked([np.reshape(v, (1, -1)) for v in variances]))[1])

    def after(self, trial: Trial) -> LogMass:
        if trial.has_variables:
            raise BadInput(
                "When the door opens depends on where the block lands, so query does not apply. "
                "Use predict(Drop(distance, delay)), or causes() for the link."
            )
        return Problem.after(self, self.outcomes(trial))

    def observation(self, trial: Trial) -> Observation:
        raise trial.refusal("TrapDoorTheory")

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        return theory.tables(self.shown.distance, self.shown.steps(theory.step), structure == _LINK)

    def graph(self, structure: Structure) -> DiGraph:
        any_numbers = TrapDoorTheory(1, 1, 1, step=self.theory.step)
        graph = graph_of(self.tables(any_numbers, structure))
        for name, marks in graph.nodes.items():
            marks["hidden"] = name.startswith(("vibration", "noise"))
        return graph

    def simulate(
        self, theory: Bound, structure: Structure, tests: Sequence[Trial], rng: np.random.Generator
    ) -> list[Trial]:
        """Each test is a drop whose delay says how long the door is watched."""
        drops: list[Trial] = []
        for test in map(self.outcomes, tests):
            variance = theory.variance(test.distance, structure == _LINK)
            hazard = -_log_shut_and_opens(variance)[0].item()
            # The whole steps in an exponential wait are geometric.
            delay = (rng.exponential() // hazard + 1) * theory.step if hazard else math.inf
            opened = round(delay - test.delay, _TIME_DIGITS) <= 0
            drops.append(Drop(test.distance, delay if opened else test.delay, opened))
        return drops


def _network_log_likelihood(theory: Bound, drop: Drop, link: bool) -> Array:
    """log P(drop), by pgmpy, from the door's state in each slice of the dynamic network."""
    steps = drop.steps(theory.step)
    door = [(f"door({time})", int(drop.opened and time == steps)) for time in range(steps + 1)]
    tables = theory.tables(drop.distance, steps, link)
    return pgmpy_log_likelihood(tables, Observation(seen=tuple(door)))
