"""One person's likelihood in a study, as a function of everything that is pooled.

A separate fit solves for a line and for the sd of ratings. Here they are unknowns like any other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, CausalError, TooLarge
from ..numerics import Array
from .estimation import noise_name
from .predictions import Model, learns
from .ranges import FreeParameters
from .responses import LEAST_SD, Data, Identity, Response, Values
from .scales import Scale
from .unknowns import WEAK_SD, Unknown

_RATING_SD = noise_name("sd")

# For the priors, as shares of the scale:
_USUAL_SD = 0.1
_INTERCEPT_UNIT = 0.25

Signal = Callable[[Values], Array]
"""From all the free parameters' values to the response model's signal in some rows."""


class PooledResponses(NamedTuple):
    """The methods of `Estimator` for partial pooling, for any model under a response model."""

    free: FreeParameters
    response: Response
    scale: Scale

    def unknowns(self, model: Model, signal_at: Signal) -> dict[str, Unknown]:
        """The free parameters, and then the line and the sd where the response model has them."""
        if learns(model):
            raise BadInput(
                "A baseline that is made from responses has no population. Drop pooling=."
            )
        found = {name: Unknown.of(name, span) for name, span in self.free.ranges.items()}
        width = self.scale.width
        if self.response.solved:
            line = self.response.spanning_line(signal_at(self.free.middle), model, self.scale)
            unit = _INTERCEPT_UNIT * width
            found["intercept"] = Unknown(
                -math.inf, math.inf, line["intercept"], WEAK_SD * unit, unit
            )
            found["slope"] = Unknown(0, math.inf).about(line["slope"])
        if self.response.estimates_sd:
            found[_RATING_SD] = Unknown(LEAST_SD * width, math.inf).about(_USUAL_SD * width)
        return found

    def reported(self, values: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
        """The parameters, with those that are held at a number, and the sd."""
        count, response = _count(values), self.response
        held = {name: np.full(count, value) for name, value in self.free.fixed.items()}
        everything, noise = held | dict(values), {}
        if isinstance(response, Identity):
            noise["sd"] = values[_RATING_SD] if response.sd is None else np.full(count, response.sd)
        return {name: everything[name] for name in (*self.free.names, *response.solved)}, noise

    def log_likelihoods(self, signal_at: Signal, data: Data, values: Mapping[str, Array]) -> Array:
        """Points that differ only in the line or the sd share one evaluation of the model."""
        response, free, count = self.response, self.free, _count(values)
        everything, noise = self.reported(values)
        solved = {name: everything[name] for name in response.solved} | noise
        columns = [values[name].tolist() for name in free.ranges]
        sharing: dict[tuple[float, ...], list[int]] = {}
        for place in range(count):
            sharing.setdefault(tuple(column[place] for column in columns), []).append(place)

        logs, defined = np.full(count, -np.inf), np.zeros(count, int)
        first_error = None
        for searched, places in sorted(sharing.items()):
            at: dict[str, Any] = free.fixed | dict(zip(free.ranges, searched))
            try:
                signal = signal_at(at)
            except TooLarge:
                raise
            except CausalError as error:
                first_error = first_error or error
                continue
            at |= {name: column[places, None] for name, column in solved.items()}
            by_row = response.log_likelihoods(response.mean(signal, data.scale, at), data, at)
            is_defined = ~np.isnan(signal)
            logs[places], defined[places] = by_row[..., is_defined].sum(axis=-1), is_defined.sum()
        if not defined.any():
            raise first_error or BadInput("The model is undefined for every response. Use another.")
        # A model must not gain by making hard responses undefined.
        return np.where(defined == defined.max(), logs, -np.inf)


def _count(values: Mapping[str, Array]) -> int:
    return len(next(iter(values.values())))
