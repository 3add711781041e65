"""A circuit's counterfactuals. It is a noisy-OR of terms, so each term has a switch."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...errors import Undefined
from ...evidence.kinds import Observation, Placement, Values
from ...forms import Form
from ...networks.couplings import Chances, Pair
from ...networks.form_noise import FormNoise
from ...networks.noise import Code, Codes, WrittenNoise
from ...networks.states import BINARY
from ...networks.twins import TwinQuestion
from ...numerics import Array
from ..abilities import Mean

if TYPE_CHECKING:
    from .problem import CircuitProblem


Needs = Mapping[str, Sequence[tuple[str, bool]]]
"""For each term, its objects, and whether it needs each to be present."""


class CircuitNoise(WrittenNoise):
    """That of one circuit, whose table has these ``parents``."""

    def __init__(self, name: str, form: Form, needs: Needs, parents: Collection[str]) -> None:
        self.name, self.needs = name, needs
        # In the circuit A | ~A, the object picks which switch matters, and yet has no link.
        objects = dict.fromkeys(each for literals in needs.values() for each, _ in literals)
        self.unlinked = tuple(each for each in objects if each not in parents)
        self.by_term = FormNoise(name, form, dict.fromkeys(needs, 1), {})

    def holding(self, causes: Codes) -> dict[str, Code]:
        """Whether each term holds. An object that is not among the causes is absent."""
        return {
            term: math.prod(causes.get(name, 0) == on for name, on in needs)
            for term, needs in self.needs.items()
        }

    def chances(self, causes: Codes) -> Chances:
        return self.by_term.chances(self.holding(causes))

    def pair(self, causes: Codes, other_causes: Codes, stability: float) -> Pair:
        return self.by_term.pair(self.holding(causes), self.holding(other_causes), stability)

    def terms(self) -> dict[str, Array]:
        return self.by_term.terms()

    def state(self, causes: Codes, terms: Codes) -> Code:
        return self.by_term.state(self.holding(causes), terms)


def chances_by_term(
    problem: CircuitProblem, question: TwinQuestion, ask: Callable[[TwinQuestion], Mean]
) -> Mean:
    """``ask`` gets the question with the terms that hold in place of the objects."""
    worlds, effect = question.worlds, problem.effect
    if worlds.traced is not None:
        raise Undefined("in a circuit, it is terms that produce the effect, and not objects")
    actual, other = worlds.forced(dict.fromkeys(problem.variables, BINARY))

    def over_terms(forced: Mapping[str, int]) -> Values:
        placed = Placement(tuple(name for name in problem.inputs if forced[name]), None)
        values = dict(zip(problem.terms.names, problem.holding(placed).astype(int).tolist()))
        return tuple((values | {name: forced[name] for name in forced.keys() & {effect}}).items())

    row = Observation(over_terms(actual), worlds.actual.seen)
    events = [tuple(pair for pair in event if pair[0] == effect) for event in question.events]
    agrees = [
        [all(other[name] == value for name, value in event if name != effect)]
        for event in question.events
    ]
    worlds = worlds._replace(actual=row, do=over_terms(other))
    mean = ask(TwinQuestion(worlds, events, question.counted))
    return lambda theory: mean(theory) * np.array(agrees)
