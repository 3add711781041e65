"""The uncertain parameters of one or more systems that share a theory."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np

from ..errors import BadInput
from ..numerics import NO_ROWS, Array, log, logsumexp, require_within
from ..parameters import Parameterised, Path, Slot
from ..priors import Component, Continuous, Discrete, Joint
from .integrand import Integrand
from .quadrature import MOST_PARAMETERS, integrate
from .scan import fingerprint
from .survey import survey, tolerance_for

_Theory = TypeVar("_Theory", bound=Parameterised)
_TYPICAL_POINTS = 3


class Space:
    """Gives each distinct parameter one row in arrays of shape (parameters, batch).

    Continuous parameters take the first rows, and the columns of discrete tables the rest. Systems
    share a parameter unless its slot is local.

    Attributes
    ----------
    continuous, tables
        The independent priors of each kind, in the order of their rows.
    rows
        For each system, the row of the slot at each path.
    tilts
        The joint priors that have a weight, each with the rows of its parts.
    combinations
        The number of ways to take one row from each table.
    """

    def __init__(self, systems: Sequence[Sequence[Slot]]) -> None:
        """``systems`` has the slots of each system's theory."""
        priors: dict[Hashable, Continuous | Discrete | Joint] = {}
        places: list[dict[Path, tuple[Hashable, int]]] = []  # a prior's key, and which of its rows
        for system, slots in enumerate(systems):
            places.append({})
            for path, _, prior, local in slots:
                owner = system if local else None
                if isinstance(prior, Component):
                    priors[owner, prior.joint] = prior.joint
                    places[-1][path] = (owner, prior.joint), prior.index
                else:
                    priors[owner, path] = prior
                    places[-1][path] = (owner, path), 0

        parts = [(key, part) for key, prior in priors.items() for part in _parts(prior)]
        self.continuous = [part for _, part in parts if isinstance(part, Continuous)]
        self.tables = [part for _, part in parts if isinstance(part, Discrete)]
        self.combinations = math.prod(len(table.values) for table in self.tables)

        rows: dict[Hashable, list[int]] = {key: [] for key in priors}
        next_continuous, next_discrete = 0, len(self.continuous)
        for key, part in parts:
            if isinstance(part, Discrete):
                columns = part.values[0].size
                rows[key] += range(next_discrete, next_discrete + columns)
                next_discrete += columns
            else:
                rows[key].append(next_continuous)
                next_continuous += 1
        self.rows = [{path: rows[key][i] for path, (key, i) in paths.items()} for paths in places]
        self.tilts = [
            (prior, rows[key])
            for key, prior in priors.items()
            if isinstance(prior, Joint) and prior.weight
        ]

    def bind(self, system: int, theory: _Theory, values: Array | Sequence[float]) -> _Theory:
        """One system's theory, with a row of ``values`` in each of its slots."""
        return theory.bound({path: values[row] for path, row in self.rows[system].items()})

    def crossed(self, points: Array) -> tuple[Array, Array]:
        """Pair each continuous point with each discrete combination, which varies fastest.

        Returns the values, and the log prior weight that tables and joint priors give them.
        """
        values, log_weights = points, np.zeros(points.shape[1])
        for table in self.tables:
            count = len(table.values)
            columns = np.tile(table.values.reshape(count, -1).T, len(log_weights))
            values = np.concatenate([values.repeat(count, 1), columns])
            log_weights = (log_weights[:, None] + table.log_weights).ravel()
        if self.tilts:
            log_weights = log_weights + self.log_tilt(values)
        return values, log_weights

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
        if not size:
            return NO_ROWS
        return self.at(np.sin(np.arange(1.0, 1 + _TYPICAL_POINTS * size)).reshape(size, -1))

    def spread(self, theory: _Theory, count: int) -> _Theory:
        """The first system's theory, at values spread evenly over each prior: a Latin hypercube."""
        if not theory.slots:
            return theory
        from scipy.special import ndtri

        levels = np.tile((np.arange(count) + 0.5) / count, (len(self.continuous + self.tables), 1))
        levels = np.random.default_rng(0).permuted(levels, axis=1)
        return self.bind(0, theory, self.at(ndtri(levels)))

    def log_tilt(self, values: Array) -> Array:
        """The log of the joint priors' normalised weights."""
        total = np.zeros(values.shape[1])
        for joint, rows in self.tilts:
            if joint.log_total is None:
                joint.log_total = _log_mean_weight(joint)
            total += _log_weight(joint, values[rows]) - joint.log_total
        return total


def squashed(log_weights: Array) -> Array:
    """Weights of any scale as a row of numbers from 0 to 1, which can be scanned like a form."""
    return (0.5 + np.arctan(log_weights / 4) / np.pi)[None]


def _parts(prior: Continuous | Discrete | Joint) -> Sequence[Continuous | Discrete]:
    return prior.parts if isinstance(prior, Joint) else [prior]


def _log_weight(joint: Joint, values: Array) -> Array:
    assert joint.weight is not None
    weight = np.asarray(joint.weight(*values), float)
    if not np.all((weight >= 0) & (weight < np.inf)):
        raise BadInput("A joint prior's weight must be finite and 0 or more everywhere.")
    return np.broadcast_to(log(weight), values.shape[1:])


def _log_mean_weight(joint: Joint) -> float:
    """The log of the mean weight under the joint's independent parts."""
    parts = Joint(joint.parts)
    slots = [Slot((i,), "", Component(parts, i), False) for i in range(len(joint.parts))]
    space = Space([slots])
    priors, rows = space.continuous, list(space.rows[0].values())
    require_within(
        len(priors),
        MOST_PARAMETERS,
        "A joint prior has {} continuous parts",
        "Split it into joint priors that are independent.",
    )

    def log_weights(points: Array) -> Array:
        values, log_prior = space.crossed(points)
        return (log_prior + _log_weight(joint, values[rows])).reshape(points.shape[1], -1)

    def read(points: Array) -> Array:
        return fingerprint(squashed(log_weights(points).T)[0])

    if priors:
        f = Integrand(lambda points: (logsumexp(log_weights(points)), points[:0]), 0, 0, 0.0, read)
        plan = survey(priors, read, range(len(priors)), tolerance_for(0))
        total = integrate(priors, f, plan).quadrature.log_total
    else:
        total = logsumexp(log_weights(NO_ROWS))[0]
    if total == -np.inf:
        raise BadInput("A joint prior's weight is 0 everywhere. It must be above 0 somewhere.")
    return float(total)
