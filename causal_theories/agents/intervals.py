"""Means over episodes, with confidence intervals. Each function returns (mean, low, high)."""

from __future__ import annotations

import math

import numpy as np

from ..numerics import Array

Estimate = tuple[float, float, float]


def mean_interval(values: Array, level: float) -> Estimate:
    """Student's t interval, over the values that are not blank. One value gives no interval."""
    from scipy.special import stdtrit

    values = values[~np.isnan(values)]
    if len(values) < 2:
        return float(values[0]) if len(values) else math.nan, math.nan, math.nan
    mean, error = values.mean(), values.std(ddof=1) / math.sqrt(len(values))
    reach = stdtrit(len(values) - 1, (1 + level) / 2) * error
    return mean, mean - reach, mean + reach


def share_interval(values: Array, level: float) -> Estimate:
    """Wilson's score interval, which keeps a width when every episode is won.

    Values between 0 and 1 vary less than wins and losses do, so for them it errs on the wide side.
    """
    n, mean, z = len(values), values.mean(), _normal_reach(level)
    centre = (n * mean + z**2 / 2) / (n + z**2)
    reach = z * math.sqrt(n * mean * (1 - mean) + z**2 / 4) / (n + z**2)
    return mean, max(centre - reach, 0), min(centre + reach, 1)


def share_difference_interval(differences: Array, level: float) -> Estimate:
    """Agresti and Min's interval for paired shares.

    It is the normal interval, after adding half an episode to each cell of the 2 × 2 table.
    """
    n = len(differences) + 2
    centre = differences.sum() / n
    variance = (differences @ differences + 1) / n - centre**2
    reach = _normal_reach(level) * math.sqrt(variance / n)
    return differences.mean(), max(centre - reach, -1), min(centre + reach, 1)


def _normal_reach(level: float) -> float:
    from scipy.special import ndtri

    return float(ndtri((1 + level) / 2))
