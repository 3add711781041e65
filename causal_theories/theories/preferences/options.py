"""What a theory of preferences says before any trial: options' features, and weights' priors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ...errors import BadInput, require_known
from ...numerics import Array, most_floats, require_within
from ..problem import Bound
from .evidence import Features

if TYPE_CHECKING:
    from .theory import PreferenceTheory

UNSEEN = "(unseen)"
"""The name of the option that ``unseen=True`` adds, and of its one feature."""

WIDEST = 1e16
"""The largest variance. The far tail of a prior on the variance is cut off there."""

FEWER_FEATURES = "Describe the options by fewer features, with features=."


def owner_of(theory: PreferenceTheory, agent: str) -> str:
    """Whose weights an agent uses: their own, or those that everyone shares."""
    return "everyone" if theory.shared else agent


def is_hidden(theory: PreferenceTheory, name: str) -> bool:
    """Whether the learner cannot see this object's features."""
    return theory.hidden is not None and name in theory.hidden


def prior_mean(theory: Bound, feature: str) -> float | Array:
    """Of the weight of a feature."""
    if isinstance(theory.mean, Mapping):
        return theory.mean.get(feature, 0.0)
    return theory.mean


def prior_sd(theory: Bound) -> Array:
    """Of every weight."""
    return np.sqrt(np.minimum(theory.variance, WIDEST))


def visible_features(
    theory: PreferenceTheory, options: Sequence[str], new: Features | None = None
) -> tuple[list[str], Array]:
    """The features that any of these options has, and their values as (options, features).

    ``new`` describes options that the theory does not.
    """
    table = theory.features
    if table is None:
        size = len(options)
        require_within(size**2, most_floats(), "The options need {} numbers", FEWER_FEATURES)
        return list(options), np.eye(size)
    names = [*dict.fromkeys([*table.names, *(new.names if new else ())]), UNSEEN]
    values = np.zeros((len(options), len(names)))
    for row, option in zip(values, options):
        if new and option in new.rows:
            row[[names.index(name) for name in new.names]] = new.values[new.rows[option]]
        elif option == UNSEEN:
            row[-1] = 1
        elif is_hidden(theory, option):
            raise BadInput(
                f"{option!r} is hidden, so it cannot be an option of an observed choice. Give its "
                "features in features=, or record a Reaction to it."
            )
        else:
            require_known([option], table.rows, "option", "Give its features in features=.")
            row[: len(table.names)] = table.values[table.rows[option]]
    used = np.flatnonzero(values.any(0))
    return [names[i] for i in used], values[:, used]


def candidates(theory: PreferenceTheory, name: str) -> tuple[list[str], Array, Array]:
    """An object's features, a row for each set of values that they might have, and their priors."""
    if not is_hidden(theory, name):
        return *visible_features(theory, [name]), np.ones(1)
    chances = np.array(list(theory.hidden[name].values()), float)
    rows = np.array(list(product(*[[0, 1] if 0 < p < 1 else [p] for p in chances])), float)
    return list(theory.hidden[name]), rows, np.where(rows, chances, 1 - chances).prod(1)
