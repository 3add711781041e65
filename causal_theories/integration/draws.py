"""Draw from the continuous posterior that a quadrature has mapped.

On a lattice it is rejection sampling, under an envelope that is constant in each cell. On panels it
is inversion, one axis at a time (the Rosenblatt transform): the outermost from its panels, and each
inner one from new panels along the line through what has been drawn so far.

Points are arrays (parameters, count).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre

from ..errors import NotConverged
from ..numerics import Array, log
from ..priors import Continuous
from .integrand import REACH, Integrand, evenly_spread, normal
from .lattice import Lattice
from .panels import DEGREE, TO_SERIES, Nest, Nesting, Panels, shares
from .quadrature import Rule

_MOST_ROUNDS = 200  # of proposals; each round keeps about a quarter or more
_HEADROOM = 1.3  # how far a peak that a lattice resolves can rise above the corners of its cell
_SPLINE_FLOOR = -60  # the log mass at which splines are cut off
_SPLINE_ERROR = 3e-3  # in the log density; where two splines differ by more, it is computed
_STRIPS = 128  # across a panel, in each of which the density is taken as constant
_AT_STRIPS = legendre.legvander((np.arange(_STRIPS) + 0.5) * 2 / _STRIPS - 1, DEGREE) @ TO_SERIES
_MOST_LINES = {1: 2048, 2: 192}  # that are integrated afresh, by the number of axes inside them
_LINES_AT_ONCE = 256
_SPREADING_STEPS = 8
_SPREADING_RANGE = (-3.5, -1.5)  # the powers of 10 of a step, in the posterior's sd


def draw(
    priors: Sequence[Continuous], f: Integrand, rule: Rule, count: int, rng: np.random.Generator
) -> Array:
    """The values of ``count`` draws."""
    parts, missing = [], count
    for _ in range(_MOST_ROUNDS):
        if isinstance(rule.layout, Lattice):
            t = _accepted(priors, f, rule, rule.layout, missing, rng)
        else:
            t = _inverted(priors, f, rule.layout, rng.random((len(priors), missing)), rng)
            t = _spread_out(priors, f, t, rng)
        parts.append(t[:, :missing])
        missing -= parts[-1].shape[1]
        if not missing:
            return _values(priors, np.hstack(parts))
    raise NotConverged(
        "Almost every draw of the parameters was rejected. Fix a parameter, or give it a Discrete "
        "prior."
    )


def even_cover(
    priors: Sequence[Continuous], f: Integrand, rule: Rule, count: int
) -> tuple[Array, Array]:
    """About ``count`` values that cover the posterior more evenly than draws, and their weights."""
    if isinstance(rule.layout, Lattice):
        even = evenly_spread(1 + len(priors), count)
        t, weights = _proposed(priors, f, rule, rule.layout, even[0], even[1:])
    else:
        t = _inverted(priors, f, rule.layout, evenly_spread(len(priors), count), None)
        weights = np.ones(t.shape[1])
    return _values(priors, t[:, weights > 0]), weights[weights > 0] / weights.sum()


def _values(priors: Sequence[Continuous], t: Array) -> Array:
    return np.array([prior.at(z) for prior, z in zip(priors, normal(t)[0])])


def _log_density(priors: Sequence[Continuous], f: Integrand, t: Array) -> Array:
    """The log of the prior times the likelihood, in t."""
    if not t.size:
        return np.zeros(0)
    return f.at(_values(priors, t))[0] + normal(t)[1].sum(0)


def _accepted(
    priors: Sequence[Continuous],
    f: Integrand,
    rule: Rule,
    lattice: Lattice,
    wanted: int,
    rng: np.random.Generator,
) -> Array:
    """One round of rejection sampling, which gives the t of about ``wanted`` draws."""
    count = wanted * 2 ** len(priors)
    offsets = rng.random((len(priors), count))
    t, chance = _proposed(priors, f, rule, lattice, rng.random(count), offsets)
    return t[:, rng.random(count) < chance]


def _proposed(
    priors: Sequence[Continuous],
    f: Integrand,
    rule: Rule,
    lattice: Lattice,
    quantiles: Array,
    offsets: Array,
) -> tuple[Array, Array]:
    """Points under the envelope, and the ratio of the density to the envelope at each.

    ``quantiles`` choose the cells, and ``offsets`` the places within them.
    """
    from scipy.ndimage import map_coordinates

    highest = lowest = lattice.log_mass  # of the corners of each cell
    for axis, size in enumerate(lattice.log_mass.shape):
        below, above = np.arange(size - 1), np.arange(1, size)
        highest = np.maximum(highest.take(below, axis), highest.take(above, axis))
        lowest = np.minimum(lowest.take(below, axis), lowest.take(above, axis))
    cumulative = np.exp(highest).cumsum()
    cells = np.searchsorted(cumulative[:-1], quantiles * cumulative[-1], "right")
    places = np.array(np.unravel_index(cells, highest.shape)) + offsets
    spacings = np.array([[ticks[1] - ticks[0]] for ticks in lattice.ticks])
    t = np.array([[ticks[0]] for ticks in lattice.ticks]) + places * spacings

    # A sum over structures can be slow, and the lattice has most of the answer already.
    floored = np.maximum(lattice.log_mass, _SPLINE_FLOOR)
    cubic, log_mass = (map_coordinates(floored, places, order=n, mode="mirror") for n in (3, 4))
    doubtful = (np.abs(cubic - log_mass) > _SPLINE_ERROR) | (lowest.flat[cells] < _SPLINE_FLOOR)
    log_scale = np.log(spacings).sum() - rule.quadrature.log_total
    log_mass[doubtful] = _log_density(priors, f, t[:, doubtful]) + log_scale
    return t, np.exp(log_mass - highest.flat[cells]) / _HEADROOM


def _inverted(
    priors: Sequence[Continuous],
    f: Integrand,
    nesting: Nesting,
    quantiles: Array,
    rng: np.random.Generator | None,
) -> Array:
    """The t at these conditional quantiles (axes from the outermost, count).

    A new line for each of very many draws would cost too much. So draws that are neighbours on the
    outer axes all take the place of one of them: a random one, which leaves each draw's
    distribution as it was, or without ``rng`` the middle one. Points on empty lines are left out.
    """
    plan, order, log_total, outermost = nesting
    count = quantiles.shape[1]
    t = np.zeros(quantiles.shape)
    line = np.zeros(count, int)
    t[0] = _along_lines(outermost, 1, line, quantiles[0])
    for depth in range(1, len(order)):
        line, leaders = _grouped(line, t[depth - 1], _MOST_LINES[len(order) - depth], rng)
        t[:depth] = t[:depth, leaders[line]]
        places = np.nan_to_num(t[:depth, leaders])
        outer = _values([priors[axis] for axis in order[:depth]], places)
        log_prior = normal(places)[1].sum(0)
        for start in range(0, len(leaders), _LINES_AT_ONCE):
            some = slice(start, start + _LINES_AT_ONCE)
            nest = Nest(priors, f, plan, order, log_total, keep_nodes=False)
            panels, _ = nest.panels(outer[:, some], log_prior[some])
            here = (line >= some.start) & (line < some.stop)
            lines = len(log_prior[some])
            t[depth, here] = _along_lines(panels, lines, line[here] - start, quantiles[depth, here])
    return t[np.argsort(order)][:, np.isfinite(t).all(0)]


def _grouped(
    line: Array, t: Array, most: int, rng: np.random.Generator | None
) -> tuple[Array, Array]:
    """Group neighbours on the same line: each point's group, and the leader of each group."""
    order = np.lexsort([t, line])
    size = math.ceil(len(t) / most)
    rank_on_line = np.arange(len(t)) - np.searchsorted(line[order], line[order])
    is_first = rank_on_line % size == 0
    group = np.empty(len(t), int)
    group[order] = is_first.cumsum() - 1
    sizes = np.bincount(group)
    return group, order[np.flatnonzero(is_first) + (rng.integers(sizes) if rng else sizes // 2)]


def _along_lines(panels: Panels, count: int, line: Array, quantiles: Array) -> Array:
    """The t at a quantile of each point's line, or NaN if that line holds nothing."""
    order = np.lexsort([panels.low, panels.line])
    strips = np.maximum(panels.density[order] @ _AT_STRIPS.T, 0)
    totals = np.maximum(strips.sum(1), np.finfo(float).tiny)
    masses = (strips * (shares(panels, count)[order] / totals)[:, None]).ravel()
    cumulative = np.concatenate([[0], masses.cumsum()])
    first_panels = np.searchsorted(panels.line[order], np.arange(count + 1))
    before = cumulative[first_panels * _STRIPS]
    line_mass = np.diff(before)[line]
    wanted = before[line] + quantiles * line_mass
    strip = np.searchsorted(cumulative[1:-1], wanted, "right")
    within = (wanted - cumulative[strip]) / np.maximum(masses[strip], np.finfo(float).tiny)
    panel = order[strip // _STRIPS]
    fraction = (strip % _STRIPS + within.clip(0, 1)) / _STRIPS
    t = panels.low[panel] + fraction * (panels.high - panels.low)[panel]
    return np.where((line_mass > 0) & (panels.line[panel] == line), t, np.nan)


def _spread_out(
    priors: Sequence[Continuous], f: Integrand, t: Array, rng: np.random.Generator
) -> Array:
    """Drop any draw that is impossible, and part those that share a line by Metropolis steps."""
    current = _log_density(priors, f, t)
    t, current = t[:, current > -np.inf], current[current > -np.inf]
    if all(len(np.unique(row)) == len(row) for row in t):
        return t
    spread = t.std(1, keepdims=True)
    for _ in range(_SPREADING_STEPS):
        steps = spread * 10 ** rng.uniform(*_SPREADING_RANGE, len(current))
        proposal = (t + steps * rng.normal(size=t.shape)).clip(-REACH, REACH)
        proposed = _log_density(priors, f, proposal)
        taken = log(rng.random(len(current))) < proposed - current
        t[:, taken], current[taken] = proposal[:, taken], proposed[taken]
    return t
