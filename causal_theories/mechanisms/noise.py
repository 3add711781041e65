"""The noise of mechanisms that are no form: a user's function, or several in one batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..networks.couplings import Chances, Pair
from ..networks.noise import Codes, MechanismStep, Noise
from ..numerics import Array, Numbers
from .conditionals import Cases, Conditional


class FunctionNoise(Noise):
    """The default noise. The function is called on just the cases that are asked for.

    ``decoded`` gives a variable's values from its codes.
    """

    def __init__(self, conditional: Conditional, decoded: Callable[[str, Array], Array]) -> None:
        self.name, self.conditional, self.decoded = conditional.name, conditional, decoded

    def chances(self, causes: Codes) -> Chances:
        own = {cause: causes[cause] for cause in self.conditional.causes}
        shape = np.broadcast_shapes((1,), *map(np.shape, own.values()))
        columns = [self.decoded(c, np.broadcast_to(code, shape).ravel()) for c, code in own.items()]
        logs = self.conditional.log_probabilities(Cases(columns, math.prod(shape)))
        return [np.exp(each).reshape(*shape[:-1], -1) for each in logs]


class NoiseByPart(Noise):
    """Each part of the batch has noise of its own. ``places`` has each part's places in it."""

    def __init__(self, parts: Sequence[Noise], places: Sequence[Array]) -> None:
        self.name, self.parts, self.places = parts[0].name, parts, places

    def _joined(self, by_part: Sequence[Numbers]) -> Array:
        cases = np.broadcast_shapes(*(np.shape(each)[:-1] for each in by_part))
        joined = np.empty((*cases, sum(map(len, self.places))))
        for places, each in zip(self.places, by_part):
            joined[..., places] = each
        return joined

    def chances(self, causes: Codes) -> Chances:
        return list(map(self._joined, zip(*(part.chances(causes) for part in self.parts))))

    def pair(self, causes: Codes, other_causes: Codes, stability: float) -> Pair:
        pairs = [part.pair(causes, other_causes, stability) for part in self.parts]
        return [list(map(self._joined, zip(*rows))) for rows in zip(*pairs)]

    def in_steps(self, causes: Sequence[str]) -> dict[str, MechanismStep]:
        return self.parts[0].in_steps(causes) if len(self.parts) == 1 else {}

    def produced(self, causes: Codes, traced: Codes) -> Numbers:
        return self._joined([part.produced(causes, traced) for part in self.parts])
