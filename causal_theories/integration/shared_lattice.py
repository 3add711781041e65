"""Many integrals over one continuous parameter, by the trapezoid rule on one lattice.

Each integral is a *row*, such as one participant's. The rule and its checks are those of `lattice`,
applied to each row, so a row that passes is as accurate as it would be alone. A row that does not
is left for the caller to integrate by itself. The cost is some hundreds of points for each row.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numerics import Array, normalised
from ..priors import Continuous
from .integrand import FEW_TRIALS, REACH, leaps, unseen_peaks
from .lattice import TOLERANCE, Axis
from .probing import CROPPED_MASS, NEGLIGIBLE_PEAK

_LEVELS = range(2, 6)  # of the spacing, 2^-level: the last resolves a thousand trials or so

MOST_POINTS = 2 * REACH * 2 ** _LEVELS[-1] + 1
"""In one call of the integrand."""


class RowValues(NamedTuple):
    """Some rows' integrands at some points."""

    log_f: Array  # (rows, points)
    watched: Array  # the probabilities whose means are wanted, as (rows, points, watched)
    chances: Array  # see `Integrand.first_chance`: (chances, rows or 1, points)


def on_shared_lattice(
    prior: Continuous,
    at: Callable[[Array, Array], RowValues],
    rows: Array,
    watched: int,
    trials: float,
) -> tuple[Array, Array]:
    """Each row's log integral and posterior means, with NaN where it has not converged.

    ``at(points, rows)`` takes points as (1, count). No row has more than so many ``trials``.
    """
    log_totals, means = np.full(len(rows), np.nan), np.full((len(rows), watched), np.nan)
    left = np.arange(len(rows))
    axis = Axis(prior, _LEVELS[0], 0, 2 * REACH * 2 ** _LEVELS[0])
    for _ in _LEVELS:
        values, log_prior = axis.nodes()
        found = at(values[None], rows[left])
        log_total, mass = normalised(found.log_f + log_prior)
        signs = 1 - 2 * (np.arange(axis.size) % 2)
        mean, gap = (np.stack([mass, mass * signs], 1) @ found.watched).swapaxes(0, 1)
        imbalance = mass @ signs
        error = np.abs(gap - mean * imbalance[:, None]).max(1, initial=0)
        matters = mass > CROPPED_MASS

        steps = leaps(found.chances)
        doubtful = ((steps > 0) & (matters[:, 1:] | matters[:, :-1])) | (steps > 1)
        possible = log_total > -np.inf
        if trials > FEW_TRIALS:
            log_mass = found.log_f + log_prior - np.where(possible, log_total, 0)[:, None]
            doubtful |= unseen_peaks(log_mass, found.chances, trials) > NEGLIGIBLE_PEAK
        inside = possible & ~matters[:, 0] & ~matters[:, -1]
        done = inside & ~doubtful.any(1) & (np.maximum(error, np.abs(imbalance)) < TOLERANCE)
        log_totals[left[done]], means[left[done]] = log_total[done], mean[done]

        again = inside & ~done
        if not again.any():
            break
        needed = matters[again].any(0)
        needed[1:] |= doubtful[again].any(0)
        needed[:-1] |= doubtful[again].any(0)
        first, *_, last = np.flatnonzero(needed).repeat(2).tolist()
        axis = axis.refined(slice(max(first - 1, 0), min(last + 2, axis.size)), 1)
        left = left[again]
    return log_totals, means
