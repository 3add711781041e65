"""Arithmetic on log-probabilities, and the limits on time and memory."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .errors import BadInput, TooLarge

Array = np.ndarray

Numbers: TypeAlias = Array | float
"""One number, or an array with one for each of a batch."""

Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | None
"""What ``seed=`` takes. None means fresh randomness."""

IMPOSSIBLE = -1e200
"""Stands for log 0 inside matrix products, where 0 × -inf would be NaN. Its exp is exactly 0."""

LOWEST = -1e300
"""A floor for a log that is subtracted from others, since -inf minus -inf would be NaN."""

NO_ROWS = np.zeros((0, 1))
"""An array of shape (rows, batch) with no rows, for a batch of any size."""

BLOCK = 2**22
"""The floats in one temporary array, 32 MB. Larger ones are no faster, and strain the budget."""

MAX_WORK = 1e10
"""The most array operations that an exact method may plan: some tens of seconds."""

_BYTES_PER_FLOAT = 32  # 8 of its own, and three temporaries of the same size
_LEAST_LOG = -700.0
_STILL_IMPOSSIBLE = IMPOSSIBLE / 1e9  # below any real log, even after tempering has scaled it


def memory_budget() -> float:
    """The bytes that one call may use: 2 GB, or ``CAUSAL_THEORIES_MEMORY_GB``."""
    setting = os.environ.get("CAUSAL_THEORIES_MEMORY_GB", "2")
    if not setting.replace(".", "", 1).isdecimal():
        raise BadInput(f"CAUSAL_THEORIES_MEMORY_GB is {setting!r}. Set it to a number, such as 4.")
    return float(setting) * 1e9


def most_floats() -> float:
    """How many floats an engine may hold, leaving room for temporaries and the interpreter."""
    return memory_budget() / _BYTES_PER_FLOAT


def require_within(size: float, limit: float, what: str, mend: str) -> None:
    """Raise `TooLarge` when ``size`` is past ``limit``. ``what`` holds a ``{}`` for the size."""
    if size > limit:
        shown = f"{size:,.0f}" if size < 1e9 else f"about 10^{math.log10(min(size, 1e300)):.0f}"
        raise TooLarge(f"{what.replace('{}', shown, 1)}, and the limit is {limit:,.0f}. {mend}")


def generator(seed: Any) -> np.random.Generator:
    """Random numbers from a user's ``seed=``."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise BadInput(f"seed is {seed!r}, but it must be a whole number, 0 or more.") from None


def log(x: ArrayLike) -> Array:
    """The natural log, with log 0 = -inf and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(x)


def log_one_minus(p: Numbers) -> Array:
    """log(1 − p)."""
    with np.errstate(divide="ignore"):
        return np.log1p(np.negative(p))


def log_pair(p: Numbers) -> tuple[Array, Array]:
    """log(1 − p) and log p."""
    with np.errstate(divide="ignore"):
        return np.log1p(-p), np.log(p)


def log_complement(x: ArrayLike) -> Array:
    """log(1 − exp x), for x ≤ 0."""
    return log(-np.expm1(x))


def exp_in_place(x: Array) -> Array:
    """exp x, or 0 below e^-700. Nearer to underflow, NumPy's exp is five times slower."""
    np.exp(np.maximum(x, _LEAST_LOG, out=x), out=x)
    x -= np.exp(_LEAST_LOG)
    return x


def logsumexp(x: Array, axis: int = -1) -> Array:
    """log Σ exp x. SciPy's version costs more than a whole small inference."""
    if x.shape[axis] == 1:
        return x.squeeze(axis)
    peak = x.max(axis, keepdims=True, initial=LOWEST)
    return log(np.exp(x - peak).sum(axis)) + peak.squeeze(axis)


def normalised(log_weights: Array, axis: int = -1) -> tuple[Array, Array]:
    """The log of the total weight along an axis, and each weight's share. A total of 0 has none."""
    total = logsumexp(log_weights, axis)
    return total, np.exp(log_weights - np.expand_dims(np.maximum(total, LOWEST), axis))


def finite(x: ArrayLike) -> Array:
    """Replace -inf with `IMPOSSIBLE`."""
    return np.maximum(x, IMPOSSIBLE)


def restored(x: Numbers) -> Array:
    """Undo `finite`, also after sums."""
    return np.where(x < _STILL_IMPOSSIBLE, -np.inf, x)


def log_choose(n: int) -> Array:
    """log C(n, k) for k = 0 … n."""
    k = np.arange(1, n + 1)
    return np.concatenate([[0.0], np.cumsum(np.log((n + 1 - k) / k))])


def draw(log_weights: Array, rng: np.random.Generator) -> Array:
    """One index along the first axis for each column, by the Gumbel-max trick."""
    return np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=0)


def stacked(rows: Sequence[Array]) -> Array:
    """Join arrays of shape (rows, batch) whose batch is either whole or 1."""
    width = max(part.shape[1] for part in rows)
    return np.concatenate([p if p.shape[1] == width else p.repeat(width, 1) for p in rows])


def slices(count: int, size: int) -> list[slice]:
    """Consecutive slices that cover ``count`` items, with ``size`` in each, or at least one."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def row_codes(counts: Array) -> Array:
    """Number the distinct rows of a table of whole numbers, 0 or more, by first appearance.

    Rows are read as numerals and hashed, which is many times faster than ``np.unique`` sorts them.
    """
    codes, span = np.zeros(len(counts), np.int64), 1
    for column, most in zip(counts.T, counts.max(0, initial=0).tolist()):
        if not most:
            continue
        base = int(most) + 1
        if span * base >= 2**63:
            codes, span = pd.factorize(codes)[0], len(counts)
        codes, span = codes * base + column.astype(np.int64), span * base
    return pd.factorize(codes)[0]


def central_interval(level: float) -> Array:
    """The two quantiles that hold this share of a distribution between them."""
    return np.array([1 - level, 1 + level]) / 2


def weighted_quantiles(
    values: Array, weights: Array, levels: ArrayLike, continuous: bool = True
) -> Array:
    """Quantiles of weighted points. Those of a continuous quantity are interpolated."""
    values, places = np.unique(values[weights > 0], return_inverse=True)
    mass = np.bincount(places, weights[weights > 0]) / weights.sum()
    below = np.cumsum(mass)
    if continuous:
        return np.interp(np.asarray(levels), below - mass / 2, values)
    rounding = 1e-12  # so that a level which a sum of weights meets exactly takes the lower value
    return values[np.searchsorted(below[:-1], np.asarray(levels) - rounding)]
