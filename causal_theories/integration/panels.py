"""Nested adaptive integration, for posteriors with ridges, kinks or steps.

Each axis is a one-dimensional integral of the axes inside it. A ridge is then a narrow peak on each
innermost line, found by bisection, and the outer integrands are smooth.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ..errors import NotConverged
from ..numerics import Array, log, most_floats
from ..priors import Continuous
from .lattice import REACH, Integrand, Rule, lattice_rule, normal, off_the_edge, unseen_peaks

# Lobatto's rule includes the ends of a panel, so no step can hide between two panels.
_X = np.array([-1, *legendre.Legendre.basis(10).deriv().roots().real, 1])
_COEFFICIENTS = np.linalg.inv(legendre.legvander(_X, 10))
_WEIGHTS = 2 * _COEFFICIENTS[0]
_TAIL = 0.2 * _COEFFICIENTS[-2:].T  # what a step or a kink can cost, from the last two terms
_EDGES = np.array([-REACH, -5, -2.3, 0.1, 2.4, 5, REACH])
_PANEL_ERROR = 1.5e-5
_MOST_POINTS = 1e8
_LINES_AT_ONCE = 256


class _Lines(NamedTuple):
    """The integrals along some lines, and the points that they were made from."""

    log_total: Array
    means: Array
    error: Array  # relative
    owner: Array  # for each point, its line
    points: Array  # rows: the values, the prior log-weight, the log of the point's share


def integrate(priors: Sequence[Continuous], f: Integrand) -> Rule:
    """Integrate on a lattice where that converges, and otherwise on panels."""
    rough = lattice_rule(priors, f)
    if isinstance(rough, Rule):
        return rough
    scale, order = rough
    while True:
        nest = _Nest(priors, order, f, scale)
        lines = nest.along(np.zeros((0, 1)), np.zeros(1))
        # The lattice can overrate a narrow peak, which would make the tolerance too loose.
        if lines.log_total[0] > scale - 1:
            break
        scale = lines.log_total[0]
    if lines.error[0] > 1e-4:
        raise _too_rough(f"has an error of {lines.error[0]:.1g}")
    points = lines.points[:, lines.points[-1] > lines.log_total[0] - 30]
    values = points[np.argsort(order)]
    return Rule(lines.log_total[0], lines.means[:, 0], lines.error[0], values, points[-2])


def _too_rough(fault: str) -> NotConverged:
    return NotConverged(
        f"The integral over the parameters {fault}, and cannot be brought within 1e-4. "
        "Fix a parameter, or give it a Discrete prior."
    )


class _Nest:
    def __init__(
        self, priors: Sequence[Continuous], order: list[int], f: Integrand, scale: float
    ) -> None:
        self.priors, self.rows = [priors[axis] for axis in order], np.argsort(order)
        self.f, self.scale, self.spent = f, scale, 0

    def inside(self, values: Array, log_prior: Array) -> _Lines:
        """The integral over the remaining axes at each of these values of the outer ones."""
        count = len(log_prior)
        if len(values) == len(self.priors):
            self.spent += count
            if self.spent > _MOST_POINTS:
                raise _too_rough(f"has taken {self.spent:,} points")
            log_f, means = self.f.at(values[self.rows])
            log_f = log_f + log_prior
            owner = np.flatnonzero(log_f > self.scale - 20)
            points = np.array([*values[:, owner], log_prior[owner], log_f[owner]])
            return _Lines(log_f, means, np.zeros(count), owner, points)
        parts = []
        for start in range(0, count, _LINES_AT_ONCE):
            some = slice(start, start + _LINES_AT_ONCE)
            part = self.along(values[:, some], log_prior[some])
            parts.append(part._replace(owner=part.owner + start))
            if sum(part.points.size for part in parts) > most_floats():
                raise _too_rough("needs more points than the memory budget holds")
        return _Lines(*(np.concatenate(field, -1) for field in zip(*parts)))

    def along(self, values: Array, log_prior: Array) -> _Lines:
        """Integrate the next axis along many lines at once, bisecting the panels that need it."""
        count, prior = len(log_prior), self.priors[len(values)]
        line = np.arange(count).repeat(len(_EDGES) - 1)
        middle = np.tile((_EDGES[1:] + _EDGES[:-1]) / 2, count)
        half = np.tile(np.diff(_EDGES) / 2, count)
        # A line that holds next to nothing of the whole needs no accuracy of its own.
        floor = self.scale - 2 * len(values) if len(values) else -np.inf
        rounds, found, made = [], [], 0
        split = np.zeros(0, bool)
        while len(line):
            _, first, same = np.unique(middle, return_index=True, return_inverse=True)
            z, density = normal(middle[first, None] + half[first, None] * _X)
            inner = self.inside(
                np.array([*values[:, line].repeat(len(_X), 1), prior.at(z)[same].ravel()]),
                (log_prior[line, None] + density[same]).ravel(),
            )
            rounds.append(np.array([line, middle, half, *self.summary(inner, half)]))
            panel, node = np.divmod(inner.owner, len(_X))
            inner.points[-2:] += np.log(half[panel] * _WEIGHTS[node])
            found.append((made + panel, inner.points))
            made += len(line)

            table = np.concatenate(rounds, 1)
            owner, log_mass, log_error, unseen = table[0].astype(int), *table[3:6]
            split = np.concatenate([split, np.zeros(len(line), bool)])
            total = np.full(count, -np.inf)
            np.logaddexp.at(total, owner[~split], log_mass[~split])
            rough = log_error > np.maximum(total, floor)[owner] + np.log(_PANEL_ERROR)
            now = (rough | (unseen > total[owner] - 14)) & ~split & (table[2] > 1e-7)
            now &= np.bincount(owner)[owner] < 4000
            split |= now
            line, half = owner[now].repeat(2), table[2, now].repeat(2) / 2
            middle = table[1, now].repeat(2) + np.tile([-1, 1], now.sum()) * half

        base = np.maximum(total, -1e300)[owner]
        share = np.exp(np.where(split, -np.inf, log_mass - base))
        if (np.exp(log_mass - self.scale) * (np.abs(table[1]) > REACH - 0.3))[~split].sum() > 1e-5:
            raise off_the_edge()
        own = np.bincount(owner, np.exp(2 * np.where(split, -np.inf, log_error - base)), count)
        error, *means = (np.bincount(owner, share * row, count) for row in table[6:])
        panel, points = (np.concatenate(field, -1) for field in zip(*found))
        kept = ~split[panel]
        means_table = np.reshape(means, (-1, count))
        return _Lines(total, means_table, error + np.sqrt(own), owner[panel[kept]], points[:, kept])

    def summary(self, inner: _Lines, half: Array) -> list[Array]:
        """For each panel: logs of its mass, error and unseen peak; inner error; then the means."""
        log_f = inner.log_total.reshape(len(half), len(_X))
        values = inner.means.reshape(-1, *log_f.shape)
        peak = np.maximum(log_f.max(1), -1e300)
        mass = np.exp(log_f - peak[:, None])
        weighted = np.concatenate([mass[None], values * mass])
        sums, scale = weighted @ _WEIGHTS, peak + np.log(half)
        tails = np.abs(weighted @ _TAIL)
        unseen = np.full(len(half), -np.inf)
        if self.f.trials > 12:
            unseen = unseen_peaks(log_f, values[self.f.chances :], self.f.trials).max(1)
        inner_error = (inner.error.reshape(mass.shape) * mass) @ _WEIGHTS
        return [
            scale + log(sums[0]),
            scale + log((tails[..., 0] + tails[..., 1]).max(0)),
            unseen + np.log(half),
            *(np.array([inner_error, *sums[1:]]) / np.maximum(sums[0], 1e-300)),
        ]
