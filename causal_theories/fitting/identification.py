"""Find other values of the parameters that fit as well as the best.

The method is the profile likelihood: move one parameter off its estimate, refit the others, and see
whether the loss rises. Refits are dear, so they are made only where the curvature at the optimum is
nearly singular. With d parameters, that check costs 2d evaluations for residuals, and d(d + 3)/2
more for a likelihood.
"""

from __future__ import annotations

from itertools import combinations_with_replacement

import numpy as np

from ..numerics import Array
from .landscape import Landscape

# As shares of a parameter's range:
PROBE = 0.02  # a move that the data must notice
_NARROW_PROBE = 0.002  # the same for a plateau that is narrower than PROBE
_DIFFERENCE = 1e-3  # the step of a second derivative

_NEARLY_SINGULAR = 0.01  # the least eigenvalue where two estimates have a correlation of 0.99


def probes(landscape: Landscape, centre: Array, step: float) -> list[tuple[int, Array]]:
    """The points one step from the centre along each axis, with that axis."""
    return [
        (axis, landscape.moved(centre, axis, place))
        for axis in range(landscape.dimensions)
        for place in (centre[axis] - step, centre[axis] + step)
        if 0 <= place <= 1
    ]


def equally_good(landscape: Landscape, centre: Array, rough: bool) -> list[Array]:
    """Points apart from the optimum ``centre`` whose loss is no higher.

    They may be on a flat, a plateau or a ridge, or at another optimum that the search has met.
    """
    around = probes(landscape, centre, PROBE)
    for _, point in around:
        landscape.evaluate(point)
    if landscape.smooth and landscape.dimensions > 1 and _may_be_ridge(landscape, centre):
        for axis, point in around:
            landscape.descend_holding(point, axis, PROBE)

    least = landscape.loss(centre)
    tied = [key for key, found in landscape.seen.items() if found.loss <= least + landscape.tie]
    rivals = [point for point in np.array(tied) if np.abs(point - centre).max() > 0.99 * PROBE]
    if rough:
        # Near a smooth optimum the loss rises as the square of the step.
        tie = landscape.tie * (_NARROW_PROBE / PROBE) ** 2
        close = (point for _, point in probes(landscape, centre, _NARROW_PROBE))
        rivals += [point for point in close if abs(landscape.loss(point) - least) <= tie]
    return rivals


def differing_axes(centre: Array, rivals: list[Array]) -> Array:
    """Whether each axis takes part in the move to some rival, and is not just a refit's error."""
    differs = np.zeros(len(centre), bool)
    for rival in rivals:
        distances = np.abs(rival - centre)
        differs |= distances > min(PROBE / 2, distances.max() / 20)
    return differs


def _may_be_ridge(landscape: Landscape, centre: Array) -> bool:
    """Whether some mix of the parameters has far less curvature than each has alone."""
    with np.errstate(invalid="ignore"):
        if landscape.evaluate(centre).residuals is None:
            curvature = _hessian(landscape, centre)
        else:
            curvature = _gauss_newton(landscape, centre)
    if not np.isfinite(curvature).all():
        return True
    curved = np.diag(curvature) != 0  # the probes find a flat axis without help
    if curved.sum() < 2:
        return False
    units = np.sqrt(np.abs(np.diag(curvature)[curved]))
    scaled = curvature[np.ix_(curved, curved)] / np.outer(units, units)
    return bool(np.abs(np.linalg.eigvalsh(scaled)).min() < _NEARLY_SINGULAR)


def _gauss_newton(landscape: Landscape, centre: Array) -> Array:
    """JᵀJ, of shape (d, d), from the residuals at the probes and in their units."""
    middle = landscape.evaluate(centre).residuals
    assert middle is not None
    slopes = np.zeros((landscape.dimensions, len(middle)))
    for axis, point in probes(landscape, centre, PROBE):
        residuals = landscape.evaluate(point).residuals
        if residuals is not None:
            slopes[axis] += (residuals - middle) * np.sign(point[axis] - centre[axis])
    return slopes @ slopes.T


def _hessian(landscape: Landscape, centre: Array) -> Array:
    """Second differences of the loss, of shape (d, d), taken towards the middle of the cube."""
    steps = np.diag(np.where(centre < 0.5, _DIFFERENCE, -_DIFFERENCE))
    least = landscape.loss(centre)
    rises = [landscape.loss(centre + step) - least for step in steps]
    hessian = np.empty(steps.shape)
    for i, j in combinations_with_replacement(range(len(steps)), 2):
        both = landscape.loss(centre + steps[i] + steps[j]) - least
        hessian[i, j] = hessian[j, i] = both - rises[i] - rises[j]
    return hessian
