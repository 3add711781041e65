"""The priors that a choice may have.

A choice's *state* is an array of shape (items, batch). It holds each value's place among the
prior's options, or the value itself where there is no finite list of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ...errors import BadInput
from ...mechanisms.arrays import as_column
from ...mechanisms.scipy_distributions import is_counting, is_distribution, log_density, quantile
from ...numerics import Array, Numbers, log, log_pair
from ...parameters import PROBABILITY, checked_array
from ...priors import Discrete, as_prior

Options = tuple[Hashable, ...]

_MOST_OPTIONS = 1000  # of a distribution on counts, past which its values are sampled, not listed


@dataclass(frozen=True, eq=False)
class Partition:
    """A prior on how items fall into kinds: the Chinese restaurant process.

    Each item joins a kind in proportion to its size, or starts a new one in proportion to
    ``concentration``. Kinds are numbered from 0, in order of first appearance.
    """

    concentration: Numbers = 1.0

    def __post_init__(self) -> None:
        given = self.concentration
        numeric = isinstance(given, Real | np.ndarray)
        if not (numeric and 0 < np.min(given) <= np.max(given) < np.inf):
            raise BadInput(
                f"A Partition's concentration must be a number above 0, not {given!r}. For an "
                "uncertain one, make it a field of the theory, or draw it with choose."
            )
        vars(self)["concentration"] = np.asarray(given, float)


class Distribution(ABC):
    """The prior of some items' values, which may differ along the batch."""

    options: Options | None
    batch: int  # or 1, where it is the same throughout

    @abstractmethod
    def log_weights(self, state: Array) -> Array:
        """The log-probability, or the log density, of each entry of a state."""

    @abstractmethod
    def values(self, state: Array, log_weights: Array) -> Array:
        """What the theory is given for a state."""

    @abstractmethod
    def quantiles(self, levels: Array) -> Array:
        """The state at these levels of the cumulative distribution."""

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """A state from the prior."""
        return self.quantiles(rng.random(shape))


class Finite(Distribution):
    """A few options. ``logs`` is (options,), or (options, batch)."""

    options: Options

    def __init__(self, options: Options, logs: Array) -> None:
        self.options, self.logs, self.batch = options, logs, logs[0].size

    def log_weights(self, state: Array) -> Array:
        if self.logs.ndim == 1:
            return self.logs.take(state)
        return np.take_along_axis(self.logs, state, axis=0)

    def values(self, state: Array, log_weights: Array) -> Array:
        return as_column(self.options).take(state)

    def quantiles(self, levels: Array) -> Array:
        below = np.exp(self.logs).cumsum(0)[:-1]
        if below.ndim == 1:
            return np.searchsorted(below, levels, side="right")
        return (levels >= below[:, None]).sum(0)


class Numeric(Distribution):
    """A scipy.stats distribution on numbers that cannot be listed."""

    options = None

    def __init__(self, distribution: Any) -> None:
        self.distribution, self.batch = distribution, np.size(distribution.support()[0])

    def log_weights(self, state: Array) -> Array:
        # A draw can round to the very end of its range, where a density may be infinite.
        return np.minimum(log_density(self.distribution, state), np.log(np.finfo(float).max))

    def values(self, state: Array, log_weights: Array) -> Array:
        """A value that the prior rules out has no weight, and is replaced by a harmless one."""
        if log_weights.min() > -np.inf:
            return state
        return np.where(log_weights > -np.inf, state, self.distribution.median())

    def quantiles(self, levels: Array) -> Array:
        return np.asarray(quantile(self.distribution, levels), float)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if hasattr(self.distribution, "rvs"):  # for many families, far faster than quantiles
            return np.asarray(self.distribution.rvs(shape, random_state=rng), float)
        return super().draw(shape, rng)


def as_distribution(prior: Any, what: str) -> Distribution:
    """Take a probability, a `Discrete` or a scipy.stats distribution."""
    if isinstance(prior, Real | np.bool_ | np.ndarray):
        p = checked_array(np.asarray(prior), f"The probability of {what}", *PROBABILITY)
        if p.ndim == 0 and p in (0, 1):
            return Finite((bool(p),), np.zeros(1))
        return Finite((False, True), np.array(log_pair(p)))
    if isinstance(prior, Discrete):
        return Finite(prior.options, prior.log_weights)
    if not is_distribution(prior):
        raise BadInput(
            f"The prior of {what} is {prior!r}. Give a probability, a Discrete, a scipy.stats "
            "distribution, a Partition, or a mapping that gives each item its own."
        )
    low, high = prior.support()
    if np.isnan(low).any():
        raise BadInput(f"The prior of {what} has arguments that are out of their range.")
    if not is_counting(prior):
        return Numeric(prior)
    if np.ndim(prior.mean()) == 0:
        table = as_prior(prior)
        return Finite(_whole_if_possible(table.values), table.log_weights)
    if np.max(high) - np.min(low) > _MOST_OPTIONS:
        return Numeric(prior)
    counts = np.arange(np.min(low), np.max(high) + 1)
    return Finite(_whole_if_possible(counts), log(prior.pmf(counts[:, None])))


def _whole_if_possible(values: Array) -> Options:
    return tuple((values.astype(int) if (values % 1 == 0).all() else values).tolist())
