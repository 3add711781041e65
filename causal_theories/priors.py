"""The learner's uncertainty about a parameter: a distribution, a table, or part of a joint."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .errors import BadInput
from .numerics import Array, log, logsumexp, require_within
from .portable import Portable

Parameter: TypeAlias = Any
"""A float, a scipy.stats distribution, a `Discrete`, or one part of a `joint` prior.

While a form or a theory is evaluated, each of its parameters holds numbers.
"""

ROUNDING = 1e-12
"""How far arithmetic may carry a value past its limit, as 0.3 − 3 × 0.1 falls below 0."""

_LARGEST = 1e100  # so that a product of two parameters stays finite
_SMALLEST = 1e-300  # of a value just above 0, so that its log and its inverse are finite
_LAST_QUANTILE = 1e-15  # that every distribution can give, as 1 - p is still below 1
_COUNT_REACH = 7.9  # standard normal units: each tail of a prior on counts keeps under 1e-14
_MOST_COUNTS = 100_000
_SHOWN_VALUES = 4


class Discrete:
    """A prior on a few values: ``Discrete({0.5: 3, 1.5: 1})``.

    It takes a weight for each value, in a mapping or a Series. In a list, each entry counts once.
    For a theory of your own, the values may be anything hashable. Inside its ``generate``, the
    weights may be arrays.

    >>> Discrete([0.1, 0.1, 0.1, 0.9])
    Discrete({0.1: 0.75, 0.9: 0.25})
    >>> Discrete(["red", "blue"])
    Discrete({'red': 0.5, 'blue': 0.5})
    """

    options: tuple[Hashable, ...]  # the values as they were given
    numeric: bool  # whether they are numbers, or rows of numbers
    values: Array  # the options as floats if they are numeric, and otherwise their places
    log_weights: Array  # as (options,), or (options, batch)

    def __init__(self, weights: Mapping[Any, Any] | Iterable[Any]) -> None:
        try:
            table = _weights_by_value(weights)
            mass = _as_weights(list(table.values()))
        except BadInput:
            raise
        except (TypeError, ValueError):
            raise BadInput(f"Discrete takes values and their weights, not {weights!r}.") from None
        numbers = _as_numbers(list(table))
        usable = np.isfinite(mass).all() and (mass >= 0).all() and mass.any(0).all()
        if not (usable and (numbers is None or np.isfinite(numbers).all())):
            raise BadInput(
                f"Discrete({table!r}) needs finite values, and weights of 0 or more with at "
                "least one above 0."
            )
        # Weights that are arrays may be 0 in one batch and not in the next, so all values stay.
        kept = mass > 0 if mass.ndim == 1 else np.ones(len(mass), bool)
        self.options, self.numeric = tuple(compress(table, kept)), numbers is not None
        self.values = np.arange(kept.sum()) if numbers is None else unrounded(numbers[kept])
        self.log_weights = log(mass[kept] / mass.sum(0))

    @classmethod
    def from_logs(cls, values: Array, log_weights: Array) -> Discrete:
        """Build from weights that may be too small for floats."""
        self = object.__new__(cls)
        self.options, self.numeric = tuple(values.tolist()), True
        self.values, self.log_weights = values, log_weights - logsumexp(log_weights)
        return self

    def __repr__(self) -> str:
        if len(self.values) > _SHOWN_VALUES or self.log_weights.ndim > 1:
            return f"Discrete({len(self.values)} values)"
        pairs = zip(self.values.tolist() if self.numeric else self.options, self.log_weights)
        return "Discrete({" + ", ".join(f"{v!r}: {math.exp(w):.3g}" for v, w in pairs) + "})"


def _as_weights(weights: list[Any]) -> Array:
    if any(isinstance(weight, np.ndarray) for weight in weights):
        return np.array(np.broadcast_arrays(*weights), float)
    return np.fromiter(weights, float)


def _as_numbers(values: list[Hashable]) -> Array | None:
    """Values as floats, if they are all numbers or all rows of as many numbers."""
    try:
        numbers = np.array(values)
    except ValueError:  # rows of several lengths
        return None
    are_numbers = numbers.dtype.kind in "biuf" or all(isinstance(value, Real) for value in values)
    return numbers.astype(float) if are_numbers else None


def _weights_by_value(given: Mapping[Any, float] | Iterable[Any]) -> Mapping[Any, float]:
    if isinstance(given, str):
        raise BadInput(f"Discrete takes a list of values, as in [{given!r}, ...], not one string.")
    if isinstance(given, Mapping):
        return given
    if isinstance(given, pd.Series) and _holds_weights(given):
        return given.groupby(given.index.to_flat_index(), sort=False).sum().to_dict()
    if isinstance(given, set | frozenset):  # whose order would differ from run to run
        given = sorted(given, key=repr)
    return Counter(tuple(row) if isinstance(row, list | np.ndarray) else row for row in given)


def _holds_weights(series: pd.Series) -> bool:
    """Whether a Series has weights indexed by value, and is not just a column of values."""
    index = series.index
    if series.name in ("count", "proportion"):  # as from value_counts
        return True
    by_position = pd.api.types.is_integer_dtype(index) and index.equals(pd.RangeIndex(len(index)))
    if by_position and not (pd.api.types.is_numeric_dtype(series) and np.isclose(series.sum(), 1)):
        return False
    if not by_position and (series.name is None or pd.api.types.is_float_dtype(index)):
        return True
    raise BadInput(
        "This Series could hold the values of a Discrete, or their weights. For values pass "
        "list(series), and for weights indexed by value pass series.to_dict()."
    )


def unrounded(values: Array) -> Array:
    """Move to 0 or 1 what only rounding has carried past them, so that it is a probability."""
    inside = values.clip(0, 1)
    scale = min(1, np.abs(values).max())  # a quantity that is tiny throughout is left alone
    return np.where(np.abs(values - inside) < ROUNDING * scale, inside, values)


class Continuous:
    """A scipy.stats distribution, reached through its quantiles.

    Integrating over z, with the parameter at the quantile Φ(z), removes the density and with it
    any infinity that it has.
    """

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        self.low, self.high = map(float, unrounded(np.array(distribution.support(), float)))
        self.lattices: dict[int, Array] = {}

    def at(self, z: Array) -> Array:
        """The values at the quantiles Φ(z)."""
        from scipy.special import ndtr

        given = self.distribution
        below, above = (
            (given.ppf, given.isf) if hasattr(given, "ppf") else (given.icdf, given.iccdf)
        )
        values, tail = np.empty(z.shape), ndtr(-np.abs(z))
        with warnings.catch_warnings(action="ignore"):
            for side, quantile in ((z <= 0, below), (z > 0, above)):
                values[side] = quantile(tail[side])
                # Some distributions have no quantiles past the precision of 1 - p.
                if (lost := side & ~np.isfinite(values)).any():
                    values[lost] = quantile(_LAST_QUANTILE)
        # The ends of the support have no mass, so rounding must not reach them.
        low = max(math.nextafter(self.low, math.inf) if self.low else _SMALLEST, -_LARGEST)
        return values.clip(low, min(math.nextafter(self.high, -math.inf), _LARGEST))


@dataclass(eq=False)
class Joint(Portable):
    """Priors that are tied together: one table of rows, or parts tilted by a weight."""

    parts: tuple[Discrete | Continuous, ...]
    weight: Callable[..., Any] | None = None
    log_total: float | None = field(default=None, repr=False)  # of the weight, once integrated


@dataclass(frozen=True)
class Component:
    """One parameter of a joint prior."""

    joint: Joint
    index: int

    def __repr__(self) -> str:
        return f"joint[{self.index}]"


def joint(*priors: Any, weight: Callable[..., Any] | None = None) -> tuple[Component, ...]:
    """Make a prior over several parameters, and return one part for each.

    Pass one table from tuples of values to weights. Or pass a prior for each parameter, and a
    vectorised ``weight`` that multiplies their densities. Either is normalised for you.

    >>> bias, gain = joint({(0.5, 10): 3, (1.5, 5): 1})
    >>> from scipy.stats import uniform
    >>> strength, background = joint(uniform(), uniform(), weight=lambda w, b: np.cosh(w - b))
    """
    if len(priors) == 1 and isinstance(priors[0], Mapping | pd.Series) and weight is None:
        table = Discrete(priors[0])
        if table.values.ndim == 2:
            return components(table)
    elif priors and all(map(is_prior, priors)):
        tied = Joint(tuple(map(as_prior, priors)), weight)
        return tuple(Component(tied, i) for i in range(len(priors)))
    raise BadInput(
        "joint takes a table such as {(0.5, 10): 3, (1.5, 5): 1}, or a distribution for each "
        "parameter and weight=."
    )


def components(table: Discrete) -> tuple[Component, ...]:
    """One part for each column of a table of values."""
    tied = Joint((table,))
    return tuple(Component(tied, i) for i in range(table.values.shape[1]))


Prior: TypeAlias = Discrete | Continuous | Component
"""A prior as the package holds it."""


def is_prior(value: object) -> bool:
    """Whether a value stands for uncertainty."""
    return isinstance(value, Discrete | Component) or (
        hasattr(value, "support") and (hasattr(value, "ppf") or hasattr(value, "icdf"))
    )


def is_categorical(value: object) -> bool:
    """Whether a value is a prior on things that are not numbers."""
    return isinstance(value, Discrete) and not value.numeric


def as_prior(value: Any) -> Any:
    """Wrap a scipy.stats distribution as `Continuous`, or as `Discrete` if it has no density."""
    if is_categorical(value):
        raise BadInput(f"{value!r} is a prior on a number here, so its values must be numbers.")
    if isinstance(value, Discrete) and value.log_weights.ndim > 1:
        raise BadInput("A Discrete whose weights are arrays is a prior for choose, in generate.")
    if isinstance(value, Discrete) and value.values.ndim > 1:
        raise BadInput("A table of tuples is a joint prior. Unpack joint(table) into parameters.")
    if isinstance(value, Discrete | Component):
        return value
    try:
        prior = Continuous(value)
    except TypeError:
        prior = None
    if prior is None or not prior.low <= prior.high:
        raise BadInput(
            f"{describe(value)} is not a usable distribution. Give it valid arguments, each one "
            "number, as in stats.beta(2, 2)."
        )
    has_density = not hasattr(value, "pmf") or (
        hasattr(value, "pdf") and value.pdf(value.median()) < np.inf
    )
    return prior if has_density else _tabulated(prior)


def _tabulated(prior: Continuous) -> Discrete:
    """The table of a discrete scipy.stats distribution, which ``loc=`` may have shifted."""
    given = prior.distribution
    family = getattr(given, "dist", given)
    if hasattr(family, "xk"):  # made by rv_discrete(values=...)
        return Discrete(dict(zip(family.xk + (prior.low - family.xk.min()), family.pk)))
    middle = float(given.median())
    first, last = (prior.at(np.array([-_COUNT_REACH, _COUNT_REACH])) - middle).round()
    require_within(last - first, _MOST_COUNTS, "The prior has {} values", "Use a continuous one.")
    values = middle + np.arange(first, last + 1)
    # After a shift by a fraction, rounding can make pmf miss a value. A step of the cdf cannot.
    mass, steps = given.pmf(values), given.cdf(values + 0.5) - given.cdf(values - 0.5)
    return Discrete(dict(zip(values, np.where(mass > 0, mass, steps.clip(0)))))


def _part_of(prior: Prior) -> Continuous | Array:
    """One parameter's distribution, or the values that its table has for it."""
    if isinstance(prior, Continuous):
        return prior
    if isinstance(prior, Discrete):
        return prior.values
    first = prior.joint.parts[0]
    if isinstance(first, Discrete) and first.values.ndim == 2:
        return first.values[:, prior.index]
    return _part_of(prior.joint.parts[prior.index])


def support(prior: Prior) -> tuple[float, float]:
    """The least and the greatest value that a prior allows."""
    part = _part_of(prior)
    return (part.low, part.high) if isinstance(part, Continuous) else (part.min(), part.max())


def whole_valued(prior: Prior) -> bool:
    """Whether a prior allows only whole numbers."""
    part = _part_of(prior)
    return not isinstance(part, Continuous) and bool((part % 1 == 0).all())


def describe(value: Any) -> str:
    """A short spelling of a parameter."""
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        named = [f"{key}={describe(item)}" for key, item in value.kwds.items()]
        return f"{value.dist.name}({', '.join([*map(describe, value.args), *named])})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {describe(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(describe, value)) + "]"
    return f"{float(value):.4g}" if isinstance(value, Real) else repr(value)
