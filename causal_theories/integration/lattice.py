"""Integrate over up to three continuous parameters, to a stated error.

Each parameter sits at its prior's quantile Φ(z), and z = a sinh(t / a). The range |t| ≤ 12 then
reaches the quantile 1e-290 in few steps. A lattice in t serves smooth posteriors, where its error
falls exponentially. Ridges, kinks and steps go to nested adaptive panels.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..errors import NotConverged
from ..numerics import Array
from ..priors import Continuous

REACH = 12
TOLERANCE = 6e-5
_STRETCH = 4.2
_MOST_POINTS = {1: 2**11, 2: 2**16, 3: 2**20}


class Integrand(NamedTuple):
    """A likelihood, and probabilities whose posterior means must converge with it.

    ``at`` maps (parameters, points) to the log-likelihood and an array (means, points). Its rows
    from ``chances`` on are the probabilities through which ``trials`` trials are explained.
    """

    at: Callable[[Array], tuple[Array, Array]]
    chances: int
    trials: float
    noise: float = 0.0  # in the log-likelihood, below which a finer lattice gains nothing


class Rule(NamedTuple):
    """An integral, and the points with prior log-weights that give it."""

    log_total: float
    means: Array
    error: float
    points: Array
    log_weights: Array
    lattice: tuple[list[Array], Array] | None = None  # t along each axis, and the posterior mass


def normal(t: Array) -> tuple[Array, Array]:
    """z, and the log of the prior density in t."""
    z = _STRETCH * np.sinh(t / _STRETCH)
    return z, np.log(np.cosh(t / _STRETCH)) - (z * z + np.log(2 * np.pi)) / 2


def unseen_peaks(log_f: Array, chances: Array, trials: float) -> Array:
    """Between neighbours on the last axis, how high a peak could be that neither point shows.

    In φ = arcsin √p, n trials make peaks about 1 / (2√n) wide. The error estimates see one that is
    within 3 widths of a point. Where p reaches 0 or 1 the likelihood may drop to nothing, so only
    one of the two points can be relied on.
    """
    width, step = 0.5 / np.sqrt(trials), np.zeros(log_f[..., 1:].shape)
    for row in chances:  # one at a time: on a large lattice, all at once is three times slower
        angles = np.arcsin(np.sqrt(row.clip(0, 1)))
        steps, extreme = np.abs(np.diff(angles)), np.abs(angles - np.pi / 4) > np.pi / 4 - width / 4
        steps *= steps > np.where(extreme[..., 1:] | extreme[..., :-1], 3 * width, 6 * width)
        step = np.maximum(step, steps)
    peaks = np.maximum(log_f[..., 1:], log_f[..., :-1]) - 4 * trials * np.log(np.cos(step))
    return np.where(step > 0, peaks, -np.inf)


def off_the_edge() -> NotConverged:
    """The error for a posterior that the prior's quantiles cannot reach."""
    return NotConverged(
        "The trials push a parameter to where its prior has under 1e-250 of its mass. "
        "Use a wider prior."
    )


def lattice_rule(priors: Sequence[Continuous], f: Integrand) -> Rule | tuple[float, list[int]]:
    """The trapezoid rule, cropped to the posterior and refined until it agrees with its halves.

    Where that takes too many points, returns a rough log total and the axes from coarse to fine.
    """
    axes = range(len(priors))
    levels = [0 if len(priors) > 1 else 1 for _ in axes]
    index = [np.arange(2 * REACH * 2**level + 1) for level in levels]
    held = None
    while True:
        lattices = [_lattice(p, level)[:, i] for p, level, i in zip(priors, levels, index)]
        points = np.empty((len(priors), *map(len, index)))
        for axis, (values, _) in enumerate(lattices):
            points[axis].swapaxes(axis, -1)[...] = values
        log_prior = reduce(np.add.outer, [log_step for _, log_step in lattices])
        table = _filled(f, points, held)
        log_f = table[0] + log_prior
        peak = log_f.max()
        if peak == -np.inf:
            if log_f.size * 2 ** len(priors) > 2**14 or levels[0] == 5:
                return Rule(-np.inf, table[1:].reshape(-1, log_f.size)[:, 0], 0, points, log_f)
            finer, box = [1 for _ in axes], tuple(slice(None) for _ in axes)
        else:
            mass = np.exp(log_f - peak)
            log_total, mass = peak + np.log(mass.sum()), mass / mass.sum()
            means, errors = _halves(mass, table[1:])
            # A pass costs as much as a thousand points, so a small lattice leaps sooner.
            leap = 0.02 if len(priors) == 3 else 0.003
            finer = [0 if error < TOLERANCE + f.noise else 1 + (error > leap) for error in errors]
            matters = mass > 1e-8
            for axis in axes if f.trials > 12 else ():
                peaks = unseen_peaks(
                    log_f.swapaxes(axis, -1),
                    table[1 + f.chances :].swapaxes(axis + 1, -1),
                    f.trials,
                )
                if (hidden := peaks > log_total - 16).any():
                    finer[axis] = max(finer[axis], 1)
                    matters.swapaxes(axis, -1)[..., 1:] |= hidden
                    matters.swapaxes(axis, -1)[..., :-1] |= hidden
            spans = [np.flatnonzero(matters.any(tuple(set(axes) - {axis}))) for axis in axes]
            box = tuple(slice(max(span[0] - 1, 0), span[-1] + 2) for span in spans)
            if not any(finer):
                ts = [i / 2**level - REACH for i, level in zip(index, levels)]
                if any(REACH in (-t[span[0]], t[span[-1]]) for t, span in zip(ts, spans)):
                    raise off_the_edge()
                kept = mass > 1e-13
                nodes = points[:, kept], log_prior[kept]
                return Rule(log_total, means, max(errors), *nodes, (ts, mass))
        index = [np.arange(i[b][0] << k, (i[b][-1] << k) + 1) for i, b, k in zip(index, box, finer)]
        levels = [level + k for level, k in zip(levels, finer)]
        if math.prod(map(len, index)) > _MOST_POINTS[len(priors)] or max(levels) > 7:
            return log_total, sorted(axes, key=levels.__getitem__)
        held = (tuple(slice(None, None, 2**k) for k in finer), table[:, *box])


def margin(prior: Continuous, t: Array, mass: Array) -> tuple[Array, Array]:
    """Many values of one parameter and their weights, from its masses on a lattice.

    The lattice resolves the density, but may be too coarse for quantiles.
    """
    from scipy.interpolate import CubicSpline

    first, *_, last = np.flatnonzero(mass > 1e-14)
    fine = np.linspace(t[first], t[last], 1000)
    logs = np.log(np.maximum(mass, 1e-14))
    weights = np.exp(CubicSpline(t[first : last + 1], logs[first : last + 1])(fine))
    return prior.at(normal(fine)[0]), weights / weights.sum()


def _lattice(prior: Continuous, level: int) -> Array:
    """The values and prior log-weights along a whole axis, at a step of 2^-level."""
    if level not in prior.lattices:
        z, log_density = normal(np.linspace(-REACH, REACH, 2 * REACH * 2**level + 1))
        prior.lattices[level] = np.array([prior.at(z), log_density - level * np.log(2)])
    return prior.lattices[level]


def _filled(f: Integrand, points: Array, held: tuple[tuple[slice, ...], Array] | None) -> Array:
    """The log-likelihood and then the means at each point, reusing those of a coarser lattice."""
    flat, new = points.reshape(len(points), -1), np.ones(points.shape[1:], bool)
    if held and 3 * held[1][0].size > new.size:  # fewer would not repay the sorting
        new[held[0]] = False
    else:
        log_f, means = f.at(flat)
        return np.concatenate([log_f[None], means]).reshape(-1, *new.shape)
    places = np.flatnonzero(new)
    log_f, means = f.at(flat.take(places, 1))
    table: Array = np.empty((1 + len(means), new.size))
    for row, values in zip(table, (log_f, *means)):
        row[places] = values
    table = table.reshape(-1, *new.shape)
    table[:, *held[0]] = held[1]
    return table


def _halves(mass: Array, values: Array) -> tuple[Array, list[float]]:
    """The posterior means, and for each axis how far alternate points disagree about them.

    Alternating along several axes at once shows a diagonal ridge that each alone would miss.
    """
    signed, used = mass[None], [0]
    for axis, size in enumerate(mass.shape):
        signs = (1 - 2 * (np.arange(size) % 2)).reshape(-1, *[1] * (mass.ndim - axis - 1))
        signed = np.concatenate([signed, signed * signs])
        used += [bits | 1 << axis for bits in used]
    signed = signed.reshape(len(used), -1)
    totals, sums = signed.sum(1), values.reshape(-1, mass.size) @ signed.T
    gaps = np.maximum(
        np.abs(totals), np.abs(sums - sums[:, :1] * totals).max(0, initial=0)
    ).tolist()
    errors = [gaps[1 << axis] for axis in range(mass.ndim)]
    for bits in used[1:]:
        involved = [axis for axis in range(mass.ndim) if bits >> axis & 1]
        if all(errors[axis] < TOLERANCE for axis in involved):
            for axis in involved:
                errors[axis] = max(errors[axis], gaps[bits])
    return sums[:, 0], errors
