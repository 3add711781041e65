"""Profile the lapse rate out of a search.

A report has the probability p + lapse · (guess − p). Its log is concave in the lapse, so the best
lapse at any values of the other parameters is the one root of a derivative. That costs far less
than the model does, and leaves the search one parameter fewer.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..numerics import Array
from .identification import PROBE
from .landscape import Objective
from .optimiser import Findings, Optimum
from .ranges import Range
from .responses import Values

Search = Callable[[Objective, Mapping[str, Any]], Findings]
"""From an objective and its ``free=`` to what a search finds."""

_SAME_AS_GUESS = 1e-9  # where every probability is this near a guess's, any lapse fits alike
_NO_GAP = 1e-300  # stands for 0 in a denominator
_MOST_RIVALS = 12  # equally good values at which the lapse is compared; a plateau may have hundreds


def search_with_best_lapse(
    search: Search,
    signal: Callable[[Values], Array],
    guess: Array,
    counts: Array,
    given: Mapping[str, Any],
) -> Findings:
    """Maximise Σ ``counts`` · log ``signal``, over ``given``, which has bounds for a lapse."""
    from scipy.optimize import brentq

    span = Range("lapse", given["lapse"])
    low, high = span.at(0), span.at(1)

    def best(values: Values) -> tuple[float, Array]:
        """The best lapse, and the reports' probabilities without one."""
        p = signal({**values, "lapse": 0.0})
        gaps = guess - p
        offsets = p / np.where(gaps, gaps, _NO_GAP)

        def slope(lapse: float) -> float:
            """The derivative, times the lapse to take away its pole at 0."""
            return lapse * counts.dot(np.reciprocal(offsets + lapse))

        if slope(low) <= 0:
            return low, p
        return (high if slope(high) >= 0 else brentq(slope, low, high, xtol=1e-9)), p

    def loss(values: Values) -> float:
        lapse, p = best(values)
        return -float(counts @ np.log(p + lapse * (guess - p)))

    found = search(loss, {name: entry for name, entry in given.items() if name != "lapse"})
    lapse, p = best(found.optimum.values)
    rivals = [rival | {"lapse": best(rival)[0]} for rival in found.rivals[:_MOST_RIVALS]]
    unidentified = set(found.unidentified)
    differs = any(abs(rival["lapse"] - lapse) > PROBE * (high - low) / 2 for rival in rivals)
    if differs or np.abs(p - guess).max() < _SAME_AS_GUESS:
        unidentified.add("lapse")
    values = found.optimum.values | {"lapse": lapse}
    at_bound = found.optimum.at_bound | {"lapse": lapse in (low, high)}
    optimum = Optimum({name: values[name] for name in given}, found.optimum.loss, at_bound)
    return Findings(optimum, rivals, found.runaway, unidentified)
