"""A conditional that is made of others, each for a part of the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..networks.states import States
from ..numerics import Array
from .conditionals import Cases, Conditional


class Part(NamedTuple):
    """A conditional, and the places in a batch at which it applies."""

    conditional: Conditional
    places: Array


class SwitchConditional(Conditional):
    """Each part of the batch has a conditional of its own, with some of the causes."""

    def __init__(
        self, name: str, causes: tuple[str, ...], states: States | None, parts: Sequence[Part]
    ) -> None:
        self.name, self.causes, self._states, self.parts = name, causes, states, parts
        self.batch = sum(len(part.places) for part in parts)

    def states(self, example: Cases) -> States | None:
        return self._states

    def _joined(
        self, cases: Cases, answer: Callable[[Conditional, Cases], Array], *rows: int
    ) -> Array:
        columns = dict(zip(self.causes, cases.columns))
        joined = np.empty((*rows, cases.count, self.batch))
        for conditional, places in self.parts:
            own_cases = Cases([columns[cause] for cause in conditional.causes], cases.count)
            joined[..., places] = answer(conditional, own_cases)
        return joined

    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        def answer(conditional: Conditional, cases: Cases) -> Array:
            return np.array(np.broadcast_arrays(*conditional.log_probabilities(cases)))

        return list(self._joined(cases, answer, len(self._states or ())))

    def log_likelihood(self, cases: Cases, outcomes: Array) -> Array:
        return self._joined(cases, lambda part, cases: part.log_likelihood(cases, outcomes))

    def means(self, cases: Cases) -> Array:
        return self._joined(cases, lambda part, cases: part.means(cases))
