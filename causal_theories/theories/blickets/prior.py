"""The prior over sets of causes: independent objects, renormalised within limits on their number.

With one base rate the number of causes is binomial. With a rate for each object it is Poisson
binomial, which is summed one object at a time in O(objects × limit).

Rates are held as log P(not a cause) and log P(a cause), with shape (2, objects, batch).
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...errors import BadInput
from ...numerics import (
    IMPOSSIBLE,
    NO_ROWS,
    Array,
    finite,
    log_choose,
    log_pair,
    logsumexp,
    restored,
    stacked,
)
from ...priors import Parameter
from .data import CauseData


def prior_terms(
    data: CauseData, base_rate: Parameter | Mapping[str, Parameter]
) -> tuple[Array, Array | float]:
    """The undecided objects' log rates, and the part of the log prior that all structures share.

    That part is the known objects' prior, less the normaliser. A shared rate has one row.
    """
    constant: Array | float = 0.0
    if isinstance(base_rate, Mapping):
        names = [*data.possible_causes, *data.known_non_causes]
        rates = [np.reshape(base_rate[name], (1, -1)) for name in names]
        all_rates = finite(log_pair(stacked([NO_ROWS, *rates])))
        undecided, possible = len(data.undecided), len(data.possible_causes)
        log_rates = all_rates[:, :undecided]
        constant = all_rates[1, undecided:possible].sum(0) + all_rates[0, possible:].sum(0)
    else:
        log_rates = all_rates = finite(log_pair(base_rate)).reshape(2, 1, -1)
        if data.known_causes or data.known_non_causes:
            known = np.array([len(data.known_non_causes), len(data.known_causes)])
            constant = known @ log_rates[:, 0]
    if data.limited:
        constant = constant - _log_within_limits(data, all_rates)
    return log_rates, constant


def _log_within_limits(data: CauseData, log_rates: Array) -> Array:
    """log P(min_causes ≤ causes ≤ max_causes), before anything is known."""
    objects = data.object_count
    if log_rates.shape[1] == 1:
        sizes = np.arange(objects + 1)
        by_size = log_choose(objects)[:, None] + np.c_[objects - sizes, sizes] @ log_rates[:, 0]
    else:
        # Counts need telling apart only up to the last limit that rules any of them out.
        top = data.max_causes + 1 if data.max_causes < objects else data.min_causes
        by_size = _log_poisson_binomial(log_rates, min(top, objects))
    allowed = logsumexp(by_size[data.min_causes : data.max_causes + 1], 0)
    if restored(allowed).min() == -np.inf:
        raise BadInput(
            f"No structure of {objects} objects has a number of causes that "
            "min_causes, max_causes and the base rate all allow. Loosen one of them."
        )
    return allowed


def _log_poisson_binomial(log_rates: Array, top: int) -> Array:
    """log P(k causes) for each k below ``top``, and last log P(``top`` or more): (k, batch)."""
    by_size = np.full((top + 1, log_rates.shape[-1]), IMPOSSIBLE)
    by_size[0] = 0
    for not_cause, cause in zip(*log_rates):
        one_more = by_size[:-1] + cause
        by_size[:-1] += not_cause
        by_size[1:] = np.logaddexp(by_size[1:], one_more)
    return by_size
