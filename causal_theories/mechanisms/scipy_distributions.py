"""One way to ask either generation of scipy.stats distributions."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..numerics import Array


def is_distribution(value: Hashable) -> bool:
    """Whether a value is a scipy.stats distribution, of either of its two generations."""
    return hasattr(value, "logpdf") or hasattr(value, "logpmf")


def log_density(distribution: Any, values: Array) -> Array:
    """The log-probability of counts, or the log density of magnitudes."""
    return (distribution.logpmf if is_counting(distribution) else distribution.logpdf)(values)


def is_counting(distribution: Any) -> bool:
    """Whether a distribution is on separate values. SciPy's newer classes have both methods."""
    if hasattr(distribution, "pmf") and hasattr(distribution, "pdf"):
        return bool(np.any(distribution.pmf(distribution.median()) > 0))
    return hasattr(distribution, "pmf")


def quantile(distribution: Any, levels: Array | float) -> Array:
    """The inverse of a distribution's cdf."""
    return (distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf)(levels)
