"""The probabilities of a joint table's entries, in one state of belief or in many at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..numerics import IMPOSSIBLE, Array, finite, log, logsumexp
from ..theories.joint_table import ALL, JointTable

LOG_FLOOR = -300.0
"""Log-weights are raised to this before their exp, since products of denormal floats are slow."""


def exp_in_place(logs: Array) -> Array:
    """Turn log-weights into weights, none of them below the floor."""
    np.maximum(logs, LOG_FLOOR, out=logs)
    return np.exp(logs, out=logs)


def possible(log_masses: Array) -> Array:
    """Which hypotheses are not refuted, given logs in which 0 is held as `IMPOSSIBLE`."""
    return log_masses > IMPOSSIBLE / 2


class Weights:
    """One theory's part of some states of belief.

    The entries are far more than any sums of them, so they are left unnormalised, and whoever sums
    them applies the scale.

    Attributes
    ----------
    values
        The weight of each entry, as (states, structures, nodes).
    scale
        For each state, what makes its weights sum to 1 over all the theories.
    """

    scale = np.ones(1)

    def __init__(self, table: JointTable, values: Array) -> None:
        self.table, self.values = table, values

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Some structures at a time, with their part of ``values``."""
        yield ALL, self.values

    def times(self, matrix: Array) -> Array:
        """The values times a matrix of shape (nodes, columns), as (states, structures, columns)."""
        flat = self.values.reshape(-1, self.table.nodes) @ matrix
        return flat.reshape(*self.values.shape[:2], -1)

    @cached_property
    def sums(self) -> Array:
        """The weight of each structure, as (states, structures)."""
        if self.table.nodes == 1:
            return self.values[..., 0]
        return self.times(np.ones((self.table.nodes, 1)))[..., 0]  # several times a sum's speed

    @cached_property
    def log_sums(self) -> Array:
        """Their logs. Whoever puts a floor under the values sets these, with no floor."""
        return finite(log(self.sums))

    @cached_property
    def log_masses(self) -> Array:
        """The log-probability of each structure, as (states, structures)."""
        return self.log_sums + np.log(self.scale)[:, None]

    def take(self, states: Array) -> Weights:
        """The weights in some of the states."""
        some = Weights(self.table, self.values[states])
        some.scale = self.scale[states]
        return some


class PosteriorWeights(Weights):
    """The one state that a table was built from. Read by `blocks`, it is never held whole."""

    def __init__(self, table: JointTable) -> None:
        self.table = table

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows, logs in self.table.log_blocks():
            yield rows, exp_in_place(logs)[None]

    def times(self, matrix: Array) -> Array:
        rows, blocks = self.table.merged_log_blocks()
        return np.concatenate([exp_in_place(logs) @ matrix for _, logs in blocks])[None, rows]

    @cached_property
    def values(self) -> Array:  # type: ignore[override]
        self.table.require_room()
        return np.concatenate([block for _, block in self.blocks()], axis=1)

    @cached_property
    def log_sums(self) -> Array:
        sums = [logsumexp(logs) for _, logs in self.table.log_blocks()]
        return finite(np.concatenate(sums))[None]
