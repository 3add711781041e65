"""How a model's numbers become people's responses, and how likely those responses are.

A response model works in three steps. `Response.signal` transforms the numbers, `Response.mean`
puts them on the scale, and `Response.log_likelihoods` compares them with what people answered.
Each of its fields is like an entry of ``free=``: bounds, a prior, or a fixed number.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..errors import BadInput, require_known
from ..numerics import Array, log_pair
from .predictions import Model, is_unbounded
from .ranges import Range
from .scales import Scale

Values = Mapping[str, float]
"""A value for each parameter of the model and of the response model."""

LEAST_SD = 0.01
"""As a share of the scale. Without it, a perfect fit would have an infinite likelihood."""

_USUAL_TAU = (0.05, 20)  # from nearly guessing to nearly always picking the best
_IMAGINED_MISS = 0.1  # as a share of the scale: the one residual that the variance's prior is worth
_LEAST_PROBABILITY = 1e-300  # keeps the log of an impossible answer finite, for the optimiser
_ROUNDING = 1e-12  # a model's number that is nearer 0 than this is 0
_FLAT = 1e-9  # a signal that varies by less than this share of its size is constant


class Data(NamedTuple):
    """Some responses, with the number of people behind each and the scale."""

    y: Array
    people: Array
    scale: Scale

    @property
    def shares(self) -> Array:
        """The responses from 0 to 1."""
        return self.scale.shares(self.y)


def hedged_lapse(lapse: float, seen: float, most: float) -> float:
    """A lapse rate that was estimated from ``seen`` answers, after one more imagined guess.

    A few answers often put it at 0, where one surprise would outweigh everything else.
    """
    return min((seen * lapse + 1) / (seen + 1), most)


class Response:
    """The base of response models.

    Attributes
    ----------
    limits
        The parameters that the optimiser searches, each with the range that it must keep to.
    solved
        The parameters that have a closed form, which `line` gives.
    """

    limits: ClassVar[Mapping[str, tuple[float, float]]] = {}
    solved: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for name, given in self.free.items():
            low, high = self.limits[name]
            ends: Any = (given, given) if isinstance(given, Real) else Range(name, given).ends
            if not low <= ends[0] <= ends[1] <= high:
                raise BadInput(f"{name} is {given!r}, but it must stay from {low:g} to {high:g}.")

    @property
    def free(self) -> dict[str, Any]:
        """The parameters that the optimiser is given."""
        return {name: vars(self)[name] for name in self.limits}

    @property
    def estimates_sd(self) -> bool:
        """Whether the size of the noise is estimated from the responses."""
        return False

    def signal(
        self, numbers: Array, model: Model, stage: Array, values: Values, scale: Scale
    ) -> Array:
        """Transform the numbers of whole stages. ``stage`` says which belong together."""
        return scale.probabilities(numbers, is_unbounded(model))

    def line(self, signal: Array, data: Data) -> dict[str, float]:
        """The best intercept and slope, where they are fitted."""
        return {}

    def spanning_line(self, signal: Array, model: Model, scale: Scale) -> dict[str, float]:
        """An intercept and a slope to simulate with, where there are any: they span the scale."""
        return {}

    def mean(self, signal: Array, scale: Scale, values: Values) -> Array:
        """The expected responses."""
        return scale.from_shares(signal)

    def noise(self, mean: Array, data: Data) -> dict[str, float]:
        """The sd, where there is one."""
        return {}

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        """Of each response."""
        raise NotImplementedError

    def loss(self, mean: Array, data: Data) -> float:
        """The negative log-likelihood, up to a constant, that a prior is weighed against."""
        return -float(self.log_likelihoods(mean, data, {}).sum())

    def observations(self, data: Data) -> float:
        """The sample size, for BIC."""
        return len(data.y)

    def hedged(self, values: Values, fitted: Data) -> dict[str, float]:
        """The estimates for scoring new responses, with a `hedged_lapse` if that is free."""
        given = self.free.get("lapse", 0)
        if isinstance(given, Real):
            return dict(values)
        seen, most = self.observations(fitted), Range("lapse", given).ends[1]
        return {**values, "lapse": hedged_lapse(values["lapse"], seen, most)}

    def log_predictive(
        self, mean: Array, data: Data, values: Values, residuals: Array, size: int
    ) -> Array:
        """Of each new response, after a fit of ``size`` parameters that left these residuals."""
        return self.log_likelihoods(mean, data, values)

    def draw(
        self, mean: Array, data: Data, report: Array, values: Values, rng: np.random.Generator
    ) -> Array:
        """Simulate responses. Rows with the same ``report`` were answered together."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Identity(Response):
    """A rating is the model's number on the scale, plus Gaussian noise.

    ``sd`` is in the scale's units. By default it is estimated.
    """

    sd: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.sd is None or (isinstance(self.sd, Real) and 0 < self.sd < math.inf)):
            raise BadInput(f"sd is {self.sd!r}, but it must be above 0, or None to estimate it.")

    @property
    def estimates_sd(self) -> bool:
        return self.sd is None

    def mean(self, signal: Array, scale: Scale, values: Values) -> Array:
        return scale.responses(signal)

    def noise(self, mean: Array, data: Data) -> dict[str, float]:
        if self.sd is not None:
            return {"sd": self.sd}
        root_mean_square = math.sqrt(np.mean((data.y - mean) ** 2))
        return {"sd": max(root_mean_square, LEAST_SD * data.scale.width)}

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        sd = values["sd"]
        return -(((data.y - mean) / sd) ** 2) / 2 - np.log(sd * math.sqrt(2 * math.pi))

    def loss(self, mean: Array, data: Data) -> float:
        squares = float(((data.y - mean) ** 2).sum())
        if self.sd is not None:
            return squares / (2 * self.sd**2)
        # The variance is integrated out. Were it maximised, a few ratings that the model can
        # match exactly would overrule any prior.
        return (len(mean) + 1) / 2 * math.log1p(squares / _imagined_square(data.scale))

    def log_predictive(
        self, mean: Array, data: Data, values: Values, residuals: Array, size: int
    ) -> Array:
        if self.sd is not None:
            return self.log_likelihoods(mean, data, values)
        from scipy import stats

        # A fit to a few ratings can match them exactly, so its own sd is far too small for new
        # ones. With the variance integrated out, as in `loss`, they follow Student's t.
        count, other_parameters = len(residuals), size - 1
        freedom = 1 + max(count - other_parameters, 0)
        variance = (_imagined_square(data.scale) + (residuals**2).sum()) / freedom
        leverage = other_parameters / count  # the share of variance that the estimates' error adds
        return stats.t.logpdf(data.y, freedom, mean, math.sqrt(variance * (1 + leverage)))

    def draw(
        self, mean: Array, data: Data, report: Array, values: Values, rng: np.random.Generator
    ) -> Array:
        return rng.normal(mean, values["sd"]).clip(data.scale.low, data.scale.high)


def _imagined_square(scale: Scale) -> float:
    return (_IMAGINED_MISS * scale.width) ** 2


@dataclass(frozen=True, kw_only=True)
class LogOdds(Identity):
    """A rating's log odds are ``shift`` + ``sensitivity`` × the model's log odds.

    This is the linear-in-log-odds model (Zhang & Maloney 2012). A sensitivity below 1 is
    conservatism, and 1 with no shift is `Identity`. An unbounded score is log odds already.
    """

    sensitivity: Any = (0.02, 10)
    shift: Any = (-5, 5)
    limits: ClassVar = {"sensitivity": (0, math.inf), "shift": (-math.inf, math.inf)}

    def signal(
        self, numbers: Array, model: Model, stage: Array, values: Values, scale: Scale
    ) -> Array:
        log_odds = numbers
        if not is_unbounded(model):
            # A certainty is often off by a rounding error, whose log would pass for real doubt.
            p = scale.probabilities(numbers, unbounded=False).clip(_ROUNDING, 1 - _ROUNDING)
            against, in_favour = log_pair(p)
            log_odds = in_favour - against
        distorted = values["shift"] + values["sensitivity"] * log_odds
        return scale.probabilities(distorted, unbounded=True)


@dataclass(frozen=True, kw_only=True)
class Line(Identity):
    """A rating is ``intercept`` + ``slope`` × the model's number, with a slope of 0 or more."""

    solved: ClassVar = ("intercept", "slope")

    def signal(
        self, numbers: Array, model: Model, stage: Array, values: Values, scale: Scale
    ) -> Array:
        return numbers

    def line(self, signal: Array, data: Data) -> dict[str, float]:
        slope = 0.0
        if np.ptp(signal) > _FLAT * np.abs(signal).max():
            centred = signal - signal.mean()
            slope = max(0.0, float((centred * data.y).sum() / (centred**2).sum()))
        return {"intercept": float(data.y.mean() - slope * signal.mean()), "slope": slope}

    def spanning_line(self, signal: Array, model: Model, scale: Scale) -> dict[str, float]:
        least, most = scale.least_number, 1.0
        if is_unbounded(model) and scale.bipolar:
            most = float(np.nanmax(np.abs(signal))) or 1.0
            least = -most
        elif is_unbounded(model):
            least, most = float(np.nanmin(signal)), float(np.nanmax(signal))
        slope = scale.width / (most - least or 1)
        intercept = scale.neutral if scale.bipolar else scale.low - slope * least
        return {"intercept": intercept, "slope": slope}

    def mean(self, signal: Array, scale: Scale, values: Values) -> Array:
        return values["intercept"] + values["slope"] * signal


@dataclass(frozen=True, kw_only=True)
class Power(Line):
    """A `Line` in ``sign(x) * abs(x)**gamma`` (Griffiths & Tenenbaum 2005)."""

    gamma: Any = (0.05, 5)
    limits: ClassVar = {"gamma": (0, math.inf)}

    def signal(
        self, numbers: Array, model: Model, stage: Array, values: Values, scale: Scale
    ) -> Array:
        # A small gamma would blow rounding error around 0 up to a real difference.
        size = np.abs(numbers)
        return np.where(size <= _ROUNDING, 0.0, np.sign(numbers) * size ** values["gamma"])


@dataclass(frozen=True, kw_only=True)
class Bernoulli(Response):
    """A person says yes with the model's probability, or with probability ``lapse`` guesses."""

    lapse: Any = (0, 1)
    limits: ClassVar = {"lapse": (0, 1)}

    def signal(
        self, numbers: Array, model: Model, stage: Array, values: Values, scale: Scale
    ) -> Array:
        p = scale.probabilities(numbers, is_unbounded(model))
        return values["lapse"] / 2 + (1 - values["lapse"]) * p

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        p, yes = data.scale.shares(mean), data.shares
        return data.people * (yes * _floored_log(p) + (1 - yes) * _floored_log(1 - p))

    def observations(self, data: Data) -> float:
        return float(data.people.sum())

    def draw(
        self, mean: Array, data: Data, report: Array, values: Values, rng: np.random.Generator
    ) -> Array:
        people, p = data.people.astype(int), data.scale.shares(mean).clip(0, 1)
        return data.scale.from_shares(rng.binomial(people, p) / people)


@dataclass(frozen=True, kw_only=True)
class Reported(Response):
    """A person reports a structure in proportion to its posterior^``tau``, or else guesses.

    ``tau`` = 1 is probability matching, and a large one picks the best. By default it is fitted
    from 0.05 to 20 for a theory or a baseline, and is 1 for a learner.
    """

    tau: Any = None
    lapse: Any = (0, 1)
    limits: ClassVar = {"tau": (0, math.inf), "lapse": (0, 1)}

    @property
    def free(self) -> dict[str, Any]:
        return {"tau": _USUAL_TAU if self.tau is None else self.tau, "lapse": self.lapse}

    def signal(
        self, numbers: Array, model: Model, stage: Array, values: Values, scale: Scale
    ) -> Array:
        posterior = scale.probabilities(numbers, is_unbounded(model))
        weights, totals = posterior, np.bincount(stage, posterior)
        if values["tau"] != 1 or not totals.all():
            best = np.zeros(len(totals))
            np.fmax.at(best, stage, posterior)
            # Dividing by each stage's best keeps a large tau from underflowing. Where the model
            # rules out every alternative the ratios stay at 1, so it guesses.
            ratios = np.where(np.isnan(posterior), np.nan, 1.0)
            np.divide(posterior, best[stage], out=ratios, where=best[stage] > 0)
            weights = ratios ** values["tau"]
            totals = np.bincount(stage, weights)
        chosen = weights / totals[stage]
        if not values["lapse"]:
            return chosen
        guessed = 1 / np.bincount(stage)[stage]
        return values["lapse"] * guessed + (1 - values["lapse"]) * chosen

    def log_likelihoods(self, mean: Array, data: Data, values: Values) -> Array:
        return data.people * data.shares * _floored_log(data.scale.shares(mean))

    def observations(self, data: Data) -> float:
        return float((data.people * data.shares).sum())

    def draw(
        self, mean: Array, data: Data, report: Array, values: Values, rng: np.random.Generator
    ) -> Array:
        shares, p = np.zeros(len(mean)), data.scale.shares(mean)
        order = np.argsort(report, kind="stable")
        starts = np.flatnonzero(np.diff(report[order])) + 1
        for rows in np.split(order, starts):
            people = int(data.people[rows[0]])
            shares[rows] = rng.multinomial(people, p[rows] / p[rows].sum()) / people
        return data.scale.from_shares(shares)


def _floored_log(p: Array) -> Array:
    return np.log(np.maximum(p, _LEAST_PROBABILITY))


NAMED: dict[str, type[Response]] = {
    "identity": Identity,
    "linear": Line,
    "power": Power,
    "log odds": LogOdds,
    "bernoulli": Bernoulli,
    "structure": Reported,
}


def as_response(response: Any) -> Response:
    """Take a response model or its name."""
    if isinstance(response, Response):
        return response
    name = re.sub("[-_]", " ", str(response))
    require_known([name], NAMED, "response")
    return NAMED[name]()
