"""Objects and trials as numbers: all that the engines need which no parameter changes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...evidence.kinds import Placement
from ...numerics import Array

_FEWEST_COUNTS = 8  # that a table covers, so that a small system's serves its predictions too
_LARGEST_SCANNED = 256  # placement; past it a scan would cost more than a long chain's sums
_MOST_DENSE_CELLS = 2**20  # of the membership matrix; a larger one is mostly zeros
_MOST_BITS = 1000  # a count of structures stops at 2^1000, which is near the largest float


class DistinctTrial(NamedTuple):
    """A trial and all its repeats."""

    scope: tuple[int, ...]  # the undecided objects placed, as places in `CauseData.undecided`
    known_causes: tuple[str, ...]  # the objects placed that are known to be causes
    outcome: int
    repeats: int


class TrialArrays(NamedTuple):
    """The distinct trials, laid out for matrix products."""

    membership: Array  # (undecided objects, trials): 1 where placed. A large one is SciPy's sparse
    first_cells: Array  # (trials,): the place in a flat (outcome, count) table with no more causes
    repeats: Array  # (trials,)


@dataclass(eq=False)
class CauseData:
    """One system's objects, trials and limits on the number of causes.

    Attributes
    ----------
    undecided
        The objects of which nothing is ``known``. A structure has a bit for each.
    min_causes, max_causes
        Limits on the number of all causes, the known ones included.
    limited
        Whether those limits rule anything out.
    most_present
        The largest number of present causes that a table of the form covers.
    """

    effect: str
    undecided: Sequence[str]
    known_causes: Sequence[str]
    known_non_causes: Sequence[str]
    trials: list[DistinctTrial]
    min_causes: int
    max_causes: int

    def __post_init__(self) -> None:
        self.possible_causes = [*self.undecided, *self.known_causes]
        self.object_count = len(self.possible_causes) + len(self.known_non_causes)
        self.limited = self.min_causes > 0 or self.max_causes < self.object_count
        placed = [len(trial.scope) + len(trial.known_causes) for trial in self.trials]
        self.most_present = max([min(self.object_count, _FEWEST_COUNTS), *placed])

    @property
    def most_scanned(self) -> int:
        """The most present causes that the chances cover: all trials', and most predictions'."""
        return min(len(self.possible_causes), max(self.most_present, _LARGEST_SCANNED))

    def allows(self, undecided_causes: Array) -> Array:
        """Whether the limits allow this many causes among the undecided objects."""
        causes = undecided_causes + len(self.known_causes)
        return (causes >= self.min_causes) & (causes <= self.max_causes)

    @property
    def allowed_sizes(self) -> range:
        """The numbers of causes that the limits allow among the undecided objects."""
        known = len(self.known_causes)
        most = min(self.max_causes - known, len(self.undecided))
        return range(max(self.min_causes - known, 0), most + 1)

    def structure_count(self) -> float:
        """How many sets of causes the limits and what is known allow."""
        size = len(self.undecided)
        if not self.limited:
            return 2.0 ** min(size, _MOST_BITS)
        count = 0
        for causes in self.allowed_sizes:
            count += math.comb(size, causes)
            if count.bit_length() > _MOST_BITS:
                return 2.0**_MOST_BITS
        return float(count)

    @cached_property
    def arrays(self) -> TrialArrays:
        """The trials as arrays."""
        rows = [place for trial in self.trials for place in trial.scope]
        columns = [t for t, trial in enumerate(self.trials) for _ in trial.scope]
        shape = (len(self.undecided), len(self.trials))
        if shape[0] * shape[1] < _MOST_DENSE_CELLS:
            membership = np.zeros(shape)
            membership[rows, columns] = 1
        else:
            from scipy.sparse import csr_array

            membership = csr_array((np.ones(len(rows)), (rows, columns)), shape)
        counts = self.most_present + 1
        first_cells = [trial.outcome * counts + len(trial.known_causes) for trial in self.trials]
        repeats = [trial.repeats for trial in self.trials]
        return TrialArrays(membership, np.array(first_cells, np.intp), np.array(repeats, float))


def distinct_trials(
    tally: Iterable[tuple[Placement, int]], undecided: Sequence[str], known: Mapping[str, bool]
) -> list[DistinctTrial]:
    """Merge the trials that differ only in order or in known non-causes. Drop the unseen ones."""
    places = {name: place for place, name in enumerate(undecided)}
    merged: dict[tuple[tuple[int, ...], tuple[str, ...], int], int] = {}
    for (names, outcome), repeats in tally:
        if outcome is not None:
            scope = tuple(sorted([places[name] for name in names if name in places]))
            known_causes = tuple(sorted(filter(known.get, names))) if known else ()
            key = (scope, known_causes, int(outcome))
            merged[key] = merged.get(key, 0) + repeats
    return [DistinctTrial(*key, repeats) for key, repeats in merged.items()]
