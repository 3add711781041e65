"""Integrate over up to three continuous parameters, by the cheaper rule that will converge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..priors import Continuous
from .integrand import Integrand, Quadrature, too_rough
from .lattice import Lattice, Unconverged, on_lattice
from .panels import Nesting, on_panels
from .survey import SurveyPlan

MOST_PARAMETERS = 3


class Rule(NamedTuple):
    """A converged integral, and how its nodes were laid out."""

    quadrature: Quadrature
    layout: Lattice | Nesting


def integrate(
    priors: Sequence[Continuous],
    f: Integrand,
    plan: SurveyPlan,
    method: Literal["auto", "lattice", "panels"] = "auto",
) -> Rule:
    """Integrate on a lattice where that converges, and otherwise on panels."""
    order, guess = list(range(len(priors))), None
    if method != "panels" and plan.levels is not None:
        found = on_lattice(priors, f, plan.levels)
        if isinstance(found, Unconverged):
            order = found.order
            guess = found.log_total if found.log_total > -np.inf else None
        elif found is not None:
            return Rule(*found)
    if method == "lattice":
        raise too_rough("does not converge on a lattice")
    if plan.grid:
        # With the scanned axes outermost, no line is scanned again for each smooth parameter.
        order = [*plan.scanned, *(axis for axis in order if axis not in plan.scanned)]
    return Rule(*on_panels(priors, f, plan, order, guess))
