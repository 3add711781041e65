"""One effect and its possible causes, as numbers: the input of every blicket engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...numerics import Array

_COUNTS_WATCHED = 8  # so that the parameters' integral also serves predictions of larger trials


class DistinctTrial(NamedTuple):
    """A distinct trial: the undecided objects placed, the known causes placed, and the outcome."""

    scope: tuple[int, ...]
    known_causes: tuple[str, ...]
    outcome: int
    repeats: int


@dataclass
class CauseData:
    """The part that does not depend on parameters.

    ``free`` are the undecided objects, and ``low`` and ``high`` limit the number of all causes.
    """

    effect: str
    undecided: Sequence[str]
    known_causes: Sequence[str]
    object_count: int
    trials: list[DistinctTrial]
    min_causes: int
    max_causes: int

    def __post_init__(self) -> None:
        self.limited = self.min_causes > 0 or self.max_causes < self.object_count
        placed = [len(row.scope) + len(row.known_causes) for row in self.trials]
        self.most_present = max([min(self.object_count, _COUNTS_WATCHED), *placed])

    def allows(self, free_causes: Array) -> Array:
        """Whether the limits allow this many causes among the undecided objects."""
        total = free_causes + len(self.known_causes)
        return (total >= self.min_causes) & (total <= self.max_causes)

    @cached_property
    def arrays(self) -> tuple[Any, Array, Array]:
        """Which objects (rows) are in which trials; each trial's first cell; its repeats."""
        objects = [i for row in self.trials for i in row.scope]
        trials = [t for t, row in enumerate(self.trials) for _ in row.scope]
        shape = (len(self.undecided), len(self.trials))
        if shape[0] * shape[1] < 2**20:
            member = np.zeros(shape)
            member[objects, trials] = 1
        else:
            from scipy.sparse import csr_array

            member = csr_array((np.ones(len(objects)), (objects, trials)), shape)
        cells = np.array(
            [r.outcome * (self.most_present + 1) + len(r.known_causes) for r in self.trials],
            np.intp,
        )
        return member, cells, np.array([row.repeats for row in self.trials], float)
