"""The learner's uncertainty about a parameter: a distribution, a table, or part of a joint."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .errors import BadInput
from .numerics import Array, log, logsumexp, require_within

Parameter: TypeAlias = Any
"""A float, a scipy.stats distribution, a `Discrete`, or one part of a `joint` prior.

While a form or a theory is evaluated, each of its parameters holds numbers.
"""

_LARGEST = 1e100  # so that a product of two parameters stays finite


class Discrete:
    """A prior on a few values: ``Discrete({0.5: 3, 1.5: 1})``. A list weighs them equally."""

    def __init__(self, weights: Mapping[Any, float] | Iterable[Any]) -> None:
        table = weights if isinstance(weights, Mapping) else dict.fromkeys(weights, 1)
        try:
            values, mass = np.array(list(table), float), np.array(list(table.values()), float)
        except (TypeError, ValueError):
            raise BadInput(f"Discrete takes numbers and their weights, not {table!r}.") from None
        if not (np.isfinite([*values.flat, *mass]).all() and (mass >= 0).all() and mass.any()):
            raise BadInput(
                f"Discrete({table!r}) needs finite values, and weights of 0 or more with at "
                "least one above 0."
            )
        self.values, self.log_weights = values[mass > 0], log(mass[mass > 0] / mass.sum())

    @classmethod
    def from_logs(cls, values: Array, log_weights: Array) -> Discrete:
        """Build from weights that may be too small for floats."""
        self = object.__new__(cls)
        self.values, self.log_weights = values, log_weights - logsumexp(log_weights)
        return self

    def __repr__(self) -> str:
        if len(self.values) > 4:
            return f"Discrete({len(self.values)} values)"
        pairs = zip(self.values.tolist(), np.exp(self.log_weights))
        return "Discrete({" + ", ".join(f"{value}: {mass:.3g}" for value, mass in pairs) + "})"


class Continuous:
    """A scipy.stats distribution, reached through its quantiles.

    Integrating over z, with the parameter at the quantile Φ(z), removes the density and with it
    any infinity that it has.
    """

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        self.low, self.high = map(float, distribution.support())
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
                    values[lost] = quantile(1e-15)
        # The ends of the support have no mass, so rounding must not reach them.
        low = max(math.nextafter(self.low, math.inf) if self.low else 1e-300, -_LARGEST)
        return values.clip(low, min(math.nextafter(self.high, -math.inf), _LARGEST))


@dataclass(eq=False)
class Joint:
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
    if len(priors) == 1 and isinstance(priors[0], Mapping) and weight is None:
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


def is_prior(value: Any) -> bool:
    """Whether a value stands for uncertainty."""
    return isinstance(value, Discrete | Component) or (
        hasattr(value, "support") and (hasattr(value, "ppf") or hasattr(value, "icdf"))
    )


def as_prior(value: Any) -> Any:
    """Wrap a scipy.stats distribution as `Continuous`, or as `Discrete` if it has no density."""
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
    if not hasattr(value, "pmf") or (hasattr(value, "pdf") and value.pdf(value.median()) < np.inf):
        return prior
    values = getattr(getattr(value, "dist", value), "xk", None)
    if values is None:
        low, high = prior.at(np.array([-7.9, 7.9])).round()
        require_within(high - low, 1e5, "The prior has {} values", "Use a continuous one.")
        values = np.arange(low, high + 1)
    return Discrete(dict(zip(values, value.pmf(values))))


def support(prior: Any) -> tuple[float, float]:
    """The least and the greatest value that a prior allows."""
    if isinstance(prior, Continuous):
        return prior.low, prior.high
    if isinstance(prior, Discrete):
        return prior.values.min(), prior.values.max()
    first = prior.joint.parts[0]
    if isinstance(first, Discrete) and first.values.ndim == 2:
        return first.values[:, prior.index].min(), first.values[:, prior.index].max()
    return support(prior.joint.parts[prior.index])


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
