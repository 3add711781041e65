"""The ways to fill in the blanks of a few trials.

Once its blanks are filled a trial adds to the family scores like any other. So the sum over
completions goes outside the sum over graphs, and the completions join the batch. Each blank doubles
the cost. A trial that was repeated is filled by how many of its repeats take each value, so r
repeats with one blank have r + 1 completions.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np

from ...evidence.kinds import Observation
from ...numerics import Array
from .families import ALL, Responds, Rows

if TYPE_CHECKING:
    from .model import GraphModel

_LARGEST_LOG = 700  # whose exp is a float
_MOST_BLANKS = 60  # in one trial that are counted. It is far past reach by then


def completion_count(model: GraphModel, trials: Mapping[Observation, int]) -> float:
    """How many `Completions` these trials have, with their repeats."""
    log_count = 0.0
    for trial, repeats in trials.items():
        fills = 2 ** min(len(model.unseen_ancestors(trial)), _MOST_BLANKS)
        chosen = min(repeats, fills - 1)
        if chosen > _LARGEST_LOG:
            return math.exp(_LARGEST_LOG)
        log_count += math.log(math.comb(repeats + fills - 1, chosen))
    return round(math.exp(min(log_count, _LARGEST_LOG)), 0)


def filled_rows(model: GraphModel, trials: Mapping[Observation, int]) -> int:
    """How many distinct rows the completions of these trials are made of."""
    return sum(2 ** min(len(model.unseen_ancestors(t)), _MOST_BLANKS) for t in trials)


class Completions:
    """Every completion of some trials. With no trials there is one, which adds nothing.

    Attributes
    ----------
    repeats
        How often each filled row occurs in each completion, as (completions, rows).
    log_weights
        For each completion, the log of the number of ways to order its repeats.
    """

    def __init__(self, model: GraphModel, trials: Mapping[Observation, int]) -> None:
        self.repeats, self.log_weights = np.zeros((1, 0)), np.zeros(1)
        self._families = {}  # for each that has any: its scored rows, their inputs and its states
        if not trials:
            return
        rows, scored = zip(*map(model.filled, trials))
        for fills, repeats in zip(rows, trials.values()):
            self._cross(*_shares(repeats, len(fills)))
        filled, is_scored = np.concatenate(rows), np.concatenate(scored)
        for place, family in enumerate(model.families):
            if len(used := np.flatnonzero(is_scored[:, place])):
                inputs = family.inputs(filled[used][:, model.columns_of(family)])
                self._families[place] = used, inputs, filled[used, place]

    def _cross(self, shares: Array, log_weights: Array) -> None:
        so_far = len(self)
        self.repeats = np.hstack(
            [self.repeats.repeat(len(shares), 0), np.tile(shares, (so_far, 1))]
        )
        self.log_weights = np.add.outer(self.log_weights, log_weights).ravel()

    def __len__(self) -> int:
        return len(self.log_weights)

    def parts(self, size: float) -> Iterator[Self]:
        """These completions, about so many at a time."""
        size = max(1, int(size))
        for start in range(0, len(self), size):
            part = copy.copy(self)
            part.repeats = self.repeats[start : start + size]
            part.log_weights = self.log_weights[start : start + size]
            yield part

    def log_likelihood(self, place: int, form: Responds, options: Rows = ALL) -> Array | float:
        """What they add to one family's scores, as (options, completions, batch)."""
        if place not in self._families:
            return 0.0
        used, inputs, states = self._families[place]
        return self.repeats[:, used] @ inputs.logs(form)[states, inputs.places[options]]


def _shares(repeats: int, fills: int) -> tuple[Array, Array]:
    """Each way to share repeats among fills, as (ways, fills), and its log multinomial."""
    if repeats == 1:
        return np.eye(fills), np.zeros(fills)
    from scipy.special import gammaln

    places = repeats + fills - 1  # of stars and bars
    bars = np.array(list(combinations(range(places), fills - 1)))
    shares = np.diff(bars, axis=1, prepend=-1, append=places) - 1.0
    return shares, gammaln(repeats + 1) - gammaln(shares + 1).sum(1)
