"""How a model's numbers become people's responses, and how likely those responses are.

Each field of a response model is like an entry of ``free=``: bounds, a prior, or a fixed number.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..errors import BadInput, require_known
from ..numerics import Array
from .optimiser import Range

Values = Mapping[str, float]

LEAST_SD = 0.01
"""As a share of the scale. Without it, a perfect fit would have an infinite likelihood."""

_USUAL_SD = 0.1  # as a share of the scale: how far one imagined response misses
_TINY = 1e-300


class Data(NamedTuple):
    """Some responses, with the number of people behind each and the scale."""

    y: Array
    people: Array
    scale: tuple[float, float]

    @property
    def shares(self) -> Array:
        """The responses from 0 to 1."""
        return (self.y - self.scale[0]) / (self.scale[1] - self.scale[0])


def probabilities(numbers: Array, model: Any) -> Array:
    """Clip numbers to 0 and 1. An unbounded score is taken as log odds."""
    return (
        (1 + np.tanh(numbers / 2)) / 2 if getattr(model, "unbounded", False) else numbers.clip(0, 1)
    )


def stretched(shares: Array, scale: tuple[float, float]) -> Array:
    """From 0 to 1, onto the scale."""
    return scale[0] + shares * (scale[1] - scale[0])


def _imagined_square(data: Data) -> float:
    return (_USUAL_SD * (data.scale[1] - data.scale[0])) ** 2


class Response:
    """The base of response models."""

    limits: ClassVar[Mapping[str, tuple[float, float]]] = {}
    solved: ClassVar[tuple[str, ...]] = ()  # the parameters that have a closed form

    def __post_init__(self) -> None:
        for name, (low, high) in self.limits.items():
            given: Any = getattr(self, name)
            ends: Any = (given, given) if isinstance(given, Real) else Range(name, given).ends
            if not low <= ends[0] <= ends[1] <= high:
                raise BadInput(f"{name} is {given!r}, but it must stay from {low:g} to {high:g}.")

    @property
    def free(self) -> dict[str, Any]:
        """The parameters that the optimiser is given."""
        return {name: getattr(self, name) for name in self.limits}

    def signal(self, numbers: Array, model: Any, stage: Array, values: Values) -> Array:
        """Transform the numbers of whole stages. ``stage`` says which belong together."""
        return probabilities(numbers, model)

    def line(self, signal: Array, data: Data) -> dict[str, float]:
        """The intercept and the slope, where they are fitted."""
        return {}

    def mean(self, signal: Array, scale: tuple[float, float], values: Values) -> Array:
        """The expected responses."""
        return stretched(signal, scale)

    def noise(self, mean: Array, data: Data) -> dict[str, float]:
        """The sd, where there is one."""
        return {}

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        """Of each response."""
        raise NotImplementedError

    def hedged(self, values: Values, fitted: Data) -> dict[str, float]:
        """The estimates for scoring new responses: a free lapse rate counts one imagined guess.

        A few answers often put it at 0, where one surprise would outweigh everything else.
        """
        lapse = self.free.get("lapse", 0)
        if isinstance(lapse, Real):
            return dict(values)
        seen, most = self.observations(fitted), Range("lapse", lapse).ends[1]
        return {**values, "lapse": min(most, (seen * values["lapse"] + 1) / (seen + 1))}

    def log_predictive(
        self, mean: Array, data: Data, values: Values, residuals: Array, size: int
    ) -> Array:
        """Of each new response, after a fit of ``size`` parameters that left these residuals."""
        return self.log_likelihoods(mean, data, values)

    def loss(self, mean: Array, data: Data) -> float:
        """The negative log-likelihood, up to a constant, that a prior is weighed against."""
        return -float(self.log_likelihoods(mean, data, {}).sum())

    def observations(self, data: Data) -> float:
        """The sample size, for BIC."""
        return len(data.y)

    def draw(self, mean: Array, data: Data, report: Array, values: Values, rng: Any) -> Array:
        """Simulate responses. Rows with the same ``report`` were answered together."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Identity(Response):
    """A rating is the model's probability on the scale, plus Gaussian noise.

    ``sd`` is in the scale's units. By default it is estimated.
    """

    sd: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.sd is None or (isinstance(self.sd, Real) and 0 < self.sd < math.inf)):
            raise BadInput(f"sd is {self.sd!r}, but it must be above 0, or None to estimate it.")

    def noise(self, mean: Array, data: Data) -> dict[str, float]:
        least = LEAST_SD * (data.scale[1] - data.scale[0])
        return {"sd": self.sd or max(least, math.sqrt(np.mean((data.y - mean) ** 2)))}

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        sd = values["sd"]
        return -(((data.y - mean) / sd) ** 2) / 2 - math.log(sd * math.sqrt(2 * math.pi))

    def log_predictive(
        self, mean: Array, data: Data, values: Values, residuals: Array, size: int
    ) -> Array:
        if self.sd:
            return self.log_likelihoods(mean, data, values)
        from scipy import stats

        # A fit to a few ratings can match them exactly, so its own sd is far too small for new
        # ones. With the variance integrated out, as in `loss`, they follow Student's t.
        count, spent = len(residuals), size - 1
        freedom = 1 + max(count - spent, 0)
        variance = (_imagined_square(data) + (residuals**2).sum()) / freedom
        leverage = spent / count  # the mean share of variance that error in the estimates adds
        return stats.t.logpdf(data.y, freedom, mean, math.sqrt(variance * (1 + leverage)))

    def loss(self, mean: Array, data: Data) -> float:
        squares = float(((data.y - mean) ** 2).sum())
        if self.sd:
            return squares / (2 * self.sd**2)
        # The variance is integrated out. Were it maximised, a few ratings that the model can
        # match exactly would overrule any prior.
        return (len(mean) + 1) / 2 * math.log1p(squares / _imagined_square(data))

    def draw(self, mean: Array, data: Data, report: Array, values: Values, rng: Any) -> Array:
        return rng.normal(mean, values["sd"]).clip(*data.scale)


@dataclass(frozen=True, kw_only=True)
class Line(Identity):
    """A rating is ``intercept`` + ``slope`` × the model's number, with a slope of 0 or more."""

    solved: ClassVar = ("intercept", "slope")

    def signal(self, numbers: Array, model: Any, stage: Array, values: Values) -> Array:
        return numbers

    def line(self, signal: Array, data: Data) -> dict[str, float]:
        centred = signal - signal.mean()
        varies = np.ptp(signal) > 1e-9 * np.abs(signal).max()
        slope = max(0.0, float((centred * data.y).sum() / (centred**2).sum())) if varies else 0.0
        return {"intercept": float(data.y.mean() - slope * signal.mean()), "slope": slope}

    def mean(self, signal: Array, scale: tuple[float, float], values: Values) -> Array:
        return values["intercept"] + values["slope"] * signal


@dataclass(frozen=True, kw_only=True)
class Power(Line):
    """A `Line` in ``sign(x) * abs(x)**gamma`` (Griffiths & Tenenbaum 2005)."""

    gamma: Any = (0.05, 5)
    limits: ClassVar = {"gamma": (0, math.inf)}

    def signal(self, numbers: Array, model: Any, stage: Array, values: Values) -> Array:
        # A small gamma would blow rounding error around 0 up to a real difference.
        size = np.abs(numbers)
        return np.sign(numbers) * (size > 1e-12) * size ** values["gamma"]


@dataclass(frozen=True, kw_only=True)
class Bernoulli(Response):
    """A person says yes with the model's probability, or with probability ``lapse`` guesses."""

    lapse: Any = (0, 1)
    limits: ClassVar = {"lapse": (0, 1)}

    def signal(self, numbers: Array, model: Any, stage: Array, values: Values) -> Array:
        return values["lapse"] / 2 + (1 - values["lapse"]) * probabilities(numbers, model)

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        p, yes = data._replace(y=mean).shares, data.shares
        logs = np.log(np.maximum([p, 1 - p], _TINY))
        return data.people * (yes * logs[0] + (1 - yes) * logs[1])

    def observations(self, data: Data) -> float:
        return float(data.people.sum())

    def draw(self, mean: Array, data: Data, report: Array, values: Values, rng: Any) -> Array:
        people, p = data.people.astype(int), data._replace(y=mean).shares.clip(0, 1)
        return stretched(rng.binomial(people, p) / people, data.scale)


@dataclass(frozen=True, kw_only=True)
class Reported(Response):
    """A person reports a structure in proportion to its posterior^``tau``, or else guesses.

    ``tau`` = 1 is probability matching, and a large one picks the best.
    """

    tau: Any = (0.05, 20)
    lapse: Any = (0, 1)
    limits: ClassVar = {"tau": (0, math.inf), "lapse": (0, 1)}

    def signal(self, numbers: Array, model: Any, stage: Array, values: Values) -> Array:
        posterior, best = probabilities(numbers, model), np.zeros(stage[-1] + 1)
        np.fmax.at(best, stage, posterior)
        # Where the model rules out every alternative, it can only guess.
        ratios = np.where(
            best[stage] > 0, posterior / np.maximum(best[stage], _TINY), 1 + 0 * posterior
        )
        weights = ratios ** values["tau"]
        chosen = weights / np.bincount(stage, weights)[stage]
        return values["lapse"] / np.bincount(stage)[stage] + (1 - values["lapse"]) * chosen

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        return data.people * data.shares * np.log(np.maximum(data._replace(y=mean).shares, _TINY))

    def observations(self, data: Data) -> float:
        return float((data.people * data.shares).sum())

    def draw(self, mean: Array, data: Data, report: Array, values: Values, rng: Any) -> Array:
        shares, p = np.zeros(len(mean)), data._replace(y=mean).shares
        order = np.argsort(report, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(report[order])) + 1):
            people = int(data.people[rows[0]])
            shares[rows] = rng.multinomial(people, p[rows] / p[rows].sum()) / people
        return stretched(shares, data.scale)


NAMED = {
    "identity": Identity,
    "linear": Line,
    "power": Power,
    "bernoulli": Bernoulli,
    "structure": Reported,
}


def as_response(response: Any) -> Response:
    """Take a response model or its name."""
    if isinstance(response, Response):
        return response
    require_known([str(response)], NAMED, "response")
    return NAMED[response]()
