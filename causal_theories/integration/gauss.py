"""Gaussian quadrature with respect to a prior: few nodes, which serve many gentle likelihoods.

The rule with n nodes is exact for polynomials of degree 2n − 1, and a few trials' likelihood is
often close to one. Its nodes are the eigenvalues of the prior's Jacobi matrix (the Golub–Welsch
algorithm), which Lanczos's iteration finds from a fine grid in n² × grid steps. The rule has no
estimate of its own error, so compare two orders.

An entropy has terms like p log p, which no polynomial fits well near 0. So for a prior with two
ends, the polynomials are in the angle arcsin √p, where p is the share of the way between them.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..numerics import Array
from ..priors import Continuous

_GRID = np.linspace(-8, 8, 1025)  # of normal quantiles; the tails beyond hold 1e-15
_EXHAUSTED = 1e-9  # a step this short, in standard deviations, finds no new polynomial


def gauss_rule(prior: Continuous, order: int) -> tuple[Array, Array]:
    """At most ``order`` values in rising order, and weights that sum to 1.

    >>> from scipy import stats
    >>> values, weights = gauss_rule(Continuous(stats.norm()), 3)
    >>> (values**2).round(6).tolist(), (6 * weights).round(6).tolist()
    ([3.0, 0.0, 3.0], [1.0, 4.0, 1.0])
    """
    values, mass = prior.at(_GRID), np.exp(-(_GRID**2) / 2)
    mass /= mass.sum()
    low, span = prior.low, prior.high - prior.low
    if span < np.inf:
        angles, weights = _golub_welsch(np.arcsin(np.sqrt((values - low) / span)), mass, order)
        nodes = low + span * np.sin(angles) ** 2
    else:
        nodes, weights = _golub_welsch(values, mass, order)
    return nodes.clip(values[0], values[-1]), weights


def _golub_welsch(values: Array, mass: Array, order: int) -> tuple[Array, Array]:
    centre = mass @ values
    reach = np.abs(values - centre).max() or 1.0  # dividing by it first avoids an overflow
    spread = reach * (np.sqrt(mass @ ((values - centre) / reach) ** 2) or 1.0)
    standard = (values - centre) / spread
    basis = np.sqrt(mass)[None]  # orthonormal polynomials, each times the root of the mass
    for _ in range(order - 1):
        step = standard * basis[-1]
        for _ in range(2):  # once leaves too much rounding error
            step -= basis @ step @ basis
        if (length := np.linalg.norm(step)) < _EXHAUSTED:
            break
        basis = np.vstack([basis, step / length])
    nodes, vectors = np.linalg.eigh(basis * standard @ basis.T)
    return centre + spread * nodes, vectors[0] ** 2


def product_rule(priors: Sequence[Continuous], order: int) -> tuple[Array, Array]:
    """Points as (parameters, *grid), and their weights as (*grid,).

    Each axis also has the two ends of its prior, with no weight. They let a caller see whether
    anything happens beyond the outermost nodes.
    """
    axes, weights = [], []
    for prior in priors:
        values, mass = gauss_rule(prior, order)
        low, high = prior.at(_GRID[[0, -1]])
        axes.append(np.concatenate([[low], values, [high]]))
        weights.append(np.pad(mass, 1))
    return np.array(np.meshgrid(*axes, indexing="ij")), reduce(np.multiply.outer, weights)
