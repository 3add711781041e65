"""The uncertain parameters of one or more systems that share a theory."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ..errors import BadInput
from ..numerics import NO_ROWS, Array, log, logsumexp, require_within
from ..parameters import Path, Slot
from ..priors import Component, Continuous, Discrete, Joint
from .lattice import Integrand
from .panels import integrate


class Space:
    """Gives each distinct parameter one row in arrays of shape (parameters, batch).

    Continuous parameters take the first rows, and the columns of discrete tables the rest.
    """

    def __init__(self, systems: Sequence[Sequence[Slot]]) -> None:
        """``systems`` has the slots of each system's theory."""
        priors: dict[Hashable, Any] = {}
        keys: list[dict[Path, tuple[Hashable, int]]] = []
        for system, slots in enumerate(systems):
            keys.append({})
            for path, _, prior, local in slots:
                tied = isinstance(prior, Component)
                key = (system if local else None, prior.joint if tied else path)
                priors[key] = prior.joint if tied else prior
                keys[-1][path] = (key, prior.index if tied else 0)
        parts = [
            (key, part)
            for key, prior in priors.items()
            for part in (prior.parts if isinstance(prior, Joint) else [prior])
        ]
        self.continuous = [part for _, part in parts if isinstance(part, Continuous)]
        self.tables = [part for _, part in parts if isinstance(part, Discrete)]
        free = [0, len(self.continuous)]  # the next row of each kind
        rows: dict[Hashable, list[int]] = {}
        for owner, part in parts:
            discrete = isinstance(part, Discrete)
            width = part.values[0].size if isinstance(part, Discrete) else 1
            rows.setdefault(owner, []).extend(range(free[discrete], free[discrete] + width))
            free[discrete] += width
        self.rows = [{path: rows[key][i] for path, (key, i) in paths.items()} for paths in keys]
        self.joints = [(p, rows[key]) for key, p in priors.items() if isinstance(p, Joint)]
        self.tilts = [(joint, rows) for joint, rows in self.joints if joint.weight]
        self.combinations = math.prod(len(table.values) for table in self.tables)

    def crossed(self, points: Array) -> tuple[Array, Array]:
        """Pair each continuous point with each discrete combination, which varies fastest.

        Returns the values, and the log prior weight that tables and joint priors give them.
        """
        values, log_weights = points, np.zeros(points.shape[1])
        for table in self.tables:
            count, before = len(table.values), len(log_weights)
            columns = np.tile(table.values.reshape(count, -1).T, before)
            values = np.concatenate([values.repeat(count, 1), columns])
            log_weights = (log_weights[:, None] + table.log_weights).ravel()
        return values, log_weights + self.log_tilt(values) if self.tilts else log_weights

    def at(self, z: Array) -> Array:
        """The values at standard normal coordinates: a row for each continuous prior and table."""
        from scipy.special import ndtr

        rows = [prior.at(row)[None] for prior, row in zip(self.continuous, z)]
        for table, row in zip(self.tables, z[len(self.continuous) :]):
            places = np.searchsorted(np.cumsum(np.exp(table.log_weights))[:-1], ndtr(row))
            rows.append(table.values[places].reshape(len(row), -1).T)
        return np.concatenate([np.zeros((0, z.shape[1])), *rows])

    def typical(self) -> Array:
        """A few unrelated values, at which a problem can look at its tables."""
        size = len(self.continuous) + len(self.tables)
        return self.at(np.sin(np.arange(1.0, 1 + 3 * size)).reshape(size, 3)) if size else NO_ROWS

    def log_tilt(self, values: Array) -> Array:
        """The log of the joint priors' normalised weights."""
        total = np.zeros(values.shape[1])
        for joint, rows in self.tilts:
            if joint.log_total is None:
                joint.log_total = _log_total(joint)
            total += _log_weight(joint, values[rows]) - joint.log_total
        return total

    def bind(self, system: int, theory: Any, values: Any) -> Any:
        """One system's theory, with a row of ``values`` in each of its slots."""
        return theory.bound({path: values[row] for path, row in self.rows[system].items()})


def _log_weight(joint: Any, values: Array) -> Array:
    weight = np.asarray(joint.weight(*values), float)
    if not np.all((weight >= 0) & (weight < np.inf)):
        raise BadInput("A joint prior's weight must be finite and 0 or more everywhere.")
    return log(weight)


def _log_total(joint: Joint) -> float:
    """The log of the mean weight under the joint's independent parts."""
    space = Space([[Slot((), "", Component(Joint(joint.parts), 0), False)]])
    mend = "Split it into joint priors that are independent."
    require_within(len(space.continuous), 3, "A joint prior has {} continuous parts", mend)

    def at(points: Array) -> tuple[Array, Array]:
        values, log_prior = space.crossed(points)
        log_f = log_prior + _log_weight(joint, values[space.joints[0][1]])
        return logsumexp(log_f.reshape(points.shape[1], -1)), points[:0]

    continuous = space.continuous
    total = (
        integrate(continuous, Integrand(at, 0, 0)).log_total if continuous else at(NO_ROWS)[0][0]
    )
    if total == -np.inf:
        raise BadInput("A joint prior's weight is 0 everywhere. It must be above 0 somewhere.")
    return total
