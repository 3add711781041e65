"""Iterated adaptive Gauss-Lobatto quadrature, for posteriors with ridges, kinks or steps.

The integral is taken one axis at a time: the integrand along an axis is the integral over the axes
inside it. A ridge is then a narrow peak on each innermost line, and the outer integrands are
smooth. Each line is cut into panels of 11 nodes, and a panel is bisected while the last terms of
its Legendre series are large. Panels end at the jumps that the scan found, so those cost nothing.

A line takes from 66 to some hundreds of points, and the whole that number to the power of the
number of parameters. Many lines are worked on at once, so arrays have an entry for each panel of
every line, and a column that says which line.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.polynomial import legendre

from ..numerics import Array, log, logsumexp, most_floats
from ..priors import Continuous
from .integrand import (
    FEW_TRIALS,
    LEAST_LOG,
    REACH,
    Integrand,
    Quadrature,
    evenly_spread,
    leaps,
    normal,
    off_the_edge,
    too_rough,
    unseen_peaks,
    values_at,
)
from .scan import JUMP_WIDTH, Lines
from .survey import SurveyPlan, either_side

DEGREE = 10
# Lobatto's rule includes the ends of a panel, so no step can hide between two panels.
_NODES = np.array([-1, *legendre.Legendre.basis(DEGREE).deriv().roots().real, 1])
TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, DEGREE))
"""Takes the values at a panel's nodes to the coefficients of their Legendre series."""

_WEIGHTS = 2 * TO_SERIES[0]
_ERROR_TERMS = 0.2 * TO_SERIES[-2:].T  # what a step or a kink can cost, from the last two terms
_FIRST_EDGES = np.array([-REACH, -5, -2.2, 0.2, 2.5, 5, REACH])  # off centre, to break symmetries

_PROMISED_ERROR = 1e-4
_PANEL_ERROR = 1.5e-5  # as a share of its line
_NARROWEST_PANEL = 2e-9  # in t
_NARROWEST_OUTER_PEAK = 0.05  # in t, times √trials: a tenth of what a gentle form can make
_MOST_ROUNDS = 40  # of bisection: more than it takes to get from the widest panel to the narrowest
_MOST_PANELS = 4000  # on one line
_MOST_POINTS = 1e8
_SCAN_COST = 0.25  # of a point that is only scanned, beside one that is solved
_MOST_ATTEMPTS = 4  # at the whole integral, each from the last one's total
_ROUGH_POINTS = {1: 2**5, 2: 2**12, 3: 2**15}  # for a first total; one too low only costs time
_LINES_AT_ONCE = 256
_EDGE_ZONE = 0.3  # in t; a panel centred this near to REACH holds what runs off the end

# Logs of shares of the whole.
_NEGLIGIBLE_PEAK = -14  # that a peak between two nodes may hold
_NEGLIGIBLE_DENSITY = -20  # a point with less is not kept while the integral runs
_NEGLIGIBLE_NODE = -30  # a point with less is no node of the result
_NEGLIGIBLE_WINDOW = -14  # of the prior, between two steps in one gap
_FLOOR_FOR_EACH_AXIS = -2  # a line with less needs no more accuracy than one with this much


class Panels(NamedTuple):
    """Panels on several lines. The first axis of each array has an entry for each panel."""

    line: Array
    low: Array
    high: Array
    density: Array  # at the nodes, as (panels, nodes), scaled to a peak of 1 in each panel
    log_mass: Array
    log_error: Array
    log_unseen: Array  # the mass that a peak between its nodes could have
    inner_error: Array  # the relative error of the integrals inside it
    means: Array  # as (panels, watched)
    serial: Array  # a number that no other panel of these lines has had


class _Nodes(NamedTuple):
    """Points of the innermost axis. The first axis of each array has an entry for each."""

    owner: Array  # the line or the panel that it belongs to
    values: Array  # as (nodes, parameters), from the outermost
    log_prior: Array  # its weight in the rule, times the prior's density
    log_mass: Array  # that times the likelihood


class _Integrals(NamedTuple):
    """The integrals along some lines. The first axis of each array has an entry for each line."""

    log_total: Array
    means: Array
    error: Array  # relative


class Nesting(NamedTuple):
    """How a converged integral was laid out, which is what it takes to draw from it."""

    plan: SurveyPlan
    order: list[int]  # the axes, from the outermost
    log_total: float
    outermost: Panels


_Columns = TypeVar("_Columns", Panels, _Nodes, _Integrals)


def _joined(parts: list[_Columns]) -> _Columns:
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*(np.concatenate(column) for column in zip(*parts)))


def _where(table: _Columns, chosen: Array) -> _Columns:
    return type(table)(*(column[chosen] for column in table))


def on_panels(
    priors: Sequence[Continuous],
    f: Integrand,
    plan: SurveyPlan,
    order: list[int],
    guess: float | None,
) -> tuple[Quadrature, Nesting]:
    """Integrate the axes in ``order``, outermost first. ``guess`` is a rough log of the total."""
    if guess is None:
        guess = _rough_log_total(priors, f)
    for _ in range(_MOST_ATTEMPTS):
        panels, nodes = Nest(priors, f, plan, order, guess).panels(np.zeros((0, 1)), np.zeros(1))
        log_total, means, error = (column[0] for column in _integrals(panels, 1))
        # A guess that overrates a narrow peak makes the tolerance too loose.
        if log_total >= guess - 1:
            break
        guess = log_total
    else:
        raise too_rough("shrinks each time that it is refined")
    if not error <= _PROMISED_ERROR + f.noise:
        raise too_rough(f"has an error of {error:.1g}")
    nodes = _where(nodes, nodes.log_mass > log_total + _NEGLIGIBLE_NODE)
    points = nodes.values.T[np.argsort(order)]
    found = Quadrature(log_total, means, error, points, nodes.log_prior)
    return found, Nesting(plan, order, log_total, panels)


def _rough_log_total(priors: Sequence[Continuous], f: Integrand) -> float:
    """The mean likelihood over points that lie evenly in the prior."""
    from scipy.special import ndtri

    z = ndtri(evenly_spread(len(priors), _ROUGH_POINTS[len(priors)]))
    log_f, _ = f.at(np.array([prior.at(row) for prior, row in zip(priors, z)]))
    return float(logsumexp(log_f) - np.log(len(log_f)))


class Nest:
    """Integrates along lines. A line is given by the values of the axes outside it.

    Such values come as (outer axes, lines), with the log of their prior density as (lines,).
    ``log_total`` is a rough log of the whole integral, by which small parts are known to be small.
    """

    def __init__(
        self,
        priors: Sequence[Continuous],
        f: Integrand,
        plan: SurveyPlan,
        order: list[int],
        log_total: float,
        keep_nodes: bool = True,
    ) -> None:
        self.priors, self.f, self.plan, self.order = priors, f, plan, order
        self.log_total, self.keep_nodes = log_total, keep_nodes
        self.spent = 0.0

    def panels(self, outer: Array, log_prior: Array) -> tuple[Panels, _Nodes]:
        """The converged panels of the next axis along these lines, and each line's nodes."""
        line, low, high = self._first_panels(outer)
        panels, nodes = self._evaluate(outer, log_prior, line, low, high, 0)
        all_nodes, made = [nodes], len(line)
        for _ in range(_MOST_ROUNDS):
            split = self._needs_bisecting(panels, len(outer), len(log_prior))
            if not split.any():
                break
            line, low, high = panels.line[split], panels.low[split], panels.high[split]
            middle = (low + high) / 2
            halves = np.tile(line, 2), np.concatenate([low, middle]), np.concatenate([middle, high])
            new, nodes = self._evaluate(outer, log_prior, *halves, made)
            panels = _joined([_where(panels, ~split), new])
            all_nodes.append(nodes)
            made += len(new.line)
            self._require_room(all_nodes)
        if not len(outer):  # the whole is now known
            self.log_total = _log_totals(panels, 1)[0]
        self._require_inside(panels)

        line_of = np.full(made, -1)
        line_of[panels.serial] = panels.line
        nodes = _joined(all_nodes)
        nodes = nodes._replace(owner=line_of[nodes.owner])
        return panels, _where(nodes, nodes.owner >= 0)

    def _first_panels(self, outer: Array) -> tuple[Array, Array, Array]:
        """The line and the two ends of each panel, before any is bisected."""
        depth, count = outer.shape
        axis, plan = self.order[depth], self.plan
        shared = np.union1d(_FIRST_EDGES, plan.edges[axis].clip(-REACH, REACH))
        line, edges = np.arange(count).repeat(len(shared)), np.tile(shared, count)
        if plan.grid and axis == plan.scanned[-1]:
            anchors = np.empty((len(self.order), count))
            anchors[self.order[:depth]] = outer
            for inner in self.order[depth:]:
                anchors[inner] = values_at(self.priors[inner], np.zeros(1))
            lines = Lines(self._fingerprint, self.priors[axis], axis, anchors)
            jumps, bends, _ = lines.scan(plan.grid, plan.tolerance)
            line = np.concatenate([line, jumps.line, jumps.line, bends.line])
            edges = np.concatenate([edges, either_side(jumps.t), bends.t]).clip(-REACH, REACH)
            order = np.lexsort([edges, line])
            line, edges = line[order], edges[order]
        # This leaves out the slivers that hold the jumps, and the way back to the next line.
        kept = np.diff(edges) > 3 * JUMP_WIDTH
        return line[1:][kept], edges[:-1][kept], edges[1:][kept]

    def _evaluate(
        self, outer: Array, log_prior: Array, line: Array, low: Array, high: Array, made: int
    ) -> tuple[Panels, _Nodes]:
        """New panels, numbered from ``made``, and their nodes."""
        half = (high - low) / 2
        # Many lines have the same panel, whose nodes are worked out once.
        _, first, same = np.unique(low + 1j * high, return_index=True, return_inverse=True)
        z, log_density = normal((low + half)[first, None] + half[first, None] * _NODES)
        values = self.priors[self.order[len(outer)]].at(z)[same]
        log_priors = log_prior[line, None] + log_density[same]
        points = np.vstack([outer[:, line].repeat(len(_NODES), 1), values.ravel()])
        inner, nodes = self._inside(points, log_priors.ravel())

        log_f = inner.log_total.reshape(values.shape)
        watched = inner.means.T.reshape(-1, *values.shape)
        peak = np.maximum(log_f.max(1), LEAST_LOG)
        density = np.exp(log_f - peak[:, None])
        weighted = np.concatenate([density[None], watched * density])
        sums = weighted @ _WEIGHTS
        mass = np.maximum(sums[0], np.finfo(float).tiny)
        last_terms = np.abs(weighted @ _ERROR_TERMS)
        log_scale = peak + np.log(half)
        panels = Panels(
            line=line,
            low=low,
            high=high,
            density=density,
            log_mass=log_scale + log(sums[0]),
            log_error=log_scale + log((last_terms[..., 0] + last_terms[..., 1]).max(0)),
            log_unseen=self._log_unseen(log_f, log_priors, watched, half),
            inner_error=(inner.error.reshape(values.shape) * density) @ _WEIGHTS / mass,
            means=(sums[1:] / mass).T,
            serial=made + np.arange(len(line)),
        )
        panel, node = np.divmod(nodes.owner, len(_NODES))
        log_weight = np.log(half[panel] * _WEIGHTS[node])
        return panels, _Nodes(
            made + panel, nodes.values, nodes.log_prior + log_weight, nodes.log_mass + log_weight
        )

    def _log_unseen(self, log_f: Array, log_prior: Array, watched: Array, half: Array) -> Array:
        """The mass that each panel could hide between its nodes."""
        chances = watched[self.f.first_chance :]
        unseen = np.full(len(half), -np.inf)
        if self.f.trials > FEW_TRIALS:
            unseen = unseen_peaks(log_f, chances, self.f.trials).max(1) + np.log(half)
        # Between two steps in one gap lies a form that neither node has. It may explain everything.
        log_mass = log_prior.max(1) + np.log(half)
        wide = np.flatnonzero((log_mass > _NEGLIGIBLE_WINDOW) & (log_f.min(1) > -np.inf))
        two_steps = wide[(leaps(chances[:, wide]) > 1).any(1)]
        unseen[two_steps] = np.maximum(unseen[two_steps], log_mass[two_steps])
        return unseen

    def _inside(self, points: Array, log_prior: Array) -> tuple[_Integrals, _Nodes]:
        """At each point of the axes so far, the integral over the rest."""
        count = len(log_prior)
        if len(points) == len(self.order):
            self._spend(count)
            log_f, watched = self.f.at(points[np.argsort(self.order)])
            log_f = log_f + log_prior
            least = self.log_total + _NEGLIGIBLE_DENSITY if self.keep_nodes else np.inf
            kept = np.flatnonzero(log_f > least)
            nodes = _Nodes(kept, points.T[kept], log_prior[kept], log_f[kept])
            return _Integrals(log_f, watched.T, np.zeros(count)), nodes
        integrals, all_nodes = [], []
        for start in range(0, count, _LINES_AT_ONCE):
            some = slice(start, start + _LINES_AT_ONCE)
            panels, nodes = self.panels(points[:, some], log_prior[some])
            integrals.append(_integrals(panels, len(log_prior[some])))
            all_nodes.append(nodes._replace(owner=nodes.owner + start))
            self._require_room(all_nodes)
        return _joined(integrals), _joined(all_nodes)

    def _needs_bisecting(self, panels: Panels, depth: int, count: int) -> Array:
        line_total = _log_totals(panels, count)[panels.line]
        floor = self.log_total + _FLOOR_FOR_EACH_AXIS * depth if depth else -np.inf
        inaccurate = panels.log_error > np.maximum(line_total, floor) + np.log(_PANEL_ERROR)
        may_hide_a_peak = panels.log_unseen > line_total + _NEGLIGIBLE_PEAK
        widths = panels.high - panels.low
        if self.plan.grid and depth < len(self.plan.scanned) - 1:
            # Here a line's mean chances jump where it first touches a window, which hides nothing.
            may_hide_a_peak &= widths * np.sqrt(self.f.trials) > _NARROWEST_OUTER_PEAK
        divisible = widths > _NARROWEST_PANEL
        has_room = np.bincount(panels.line)[panels.line] < _MOST_PANELS
        return (inaccurate | may_hide_a_peak) & divisible & has_room

    def _fingerprint(self, values: Array) -> Array:
        self._spend(_SCAN_COST * values.shape[1])
        return self.f.fingerprint(values)

    def _spend(self, points: float) -> None:
        self.spent += points
        if self.spent > _MOST_POINTS:
            raise too_rough(f"has taken {self.spent:,.0f} points")

    def _require_room(self, nodes: list[_Nodes]) -> None:
        if sum(column.size for part in nodes for column in part) > most_floats():
            raise too_rough("needs more points than the memory budget holds")

    def _require_inside(self, panels: Panels) -> None:
        at_edge = np.abs(panels.low + panels.high) / 2 > REACH - _EDGE_ZONE
        if self.log_total > -np.inf and at_edge.any():
            log_share = np.logaddexp.reduce(panels.log_mass[at_edge]) - self.log_total
            if log_share > np.log(_PANEL_ERROR):
                raise off_the_edge()


def _log_totals(panels: Panels, count: int) -> Array:
    totals = np.full(count, -np.inf)
    np.logaddexp.at(totals, panels.line, panels.log_mass)
    return totals


def shares(panels: Panels, count: int) -> Array:
    """Each panel's share of its line. They are all 0 on a line that holds nothing."""
    return np.exp(panels.log_mass - np.maximum(_log_totals(panels, count), LEAST_LOG)[panels.line])


def _integrals(panels: Panels, count: int) -> _Integrals:
    """Add up the panels of each line. Their own errors have unrelated signs, so add in squares."""
    totals, share = _log_totals(panels, count), shares(panels, count)
    errors = np.exp(panels.log_error - np.maximum(totals, LEAST_LOG)[panels.line])
    error = np.sqrt(np.bincount(panels.line, errors**2, count))
    error += np.bincount(panels.line, share * panels.inner_error, count)
    means = [np.bincount(panels.line, share * row, count) for row in panels.means.T]
    return _Integrals(totals, np.reshape(means, (-1, count)).T, error)
