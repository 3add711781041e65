"""`sweep`, and the table that it returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import marked
from ..evidence.trials import Trials
from ..inference.posterior import as_system
from ..progress import shows_progress
from ..theories.base import Theory
from .people import People
from .results import Results
from .settings import as_settings


@shows_progress("Sweep")
def sweep(
    theory: Theory,
    trials: Any = (),
    values: Mapping[str, Iterable[Any]] | pd.DataFrame | None = None,
    *,
    by: str | Sequence[str] | None = None,
    objects: Any = None,
    known: Mapping[Any, Any] | None = None,
    engine: str = "auto",
    seed: int = 0,
) -> pd.DataFrame:
    """Infer at many values of some parameters, or for many participants, in one call.

    Each row is what `infer` gives with those values written into the theory. Other uncertain
    parameters are still integrated, and a transferred theory is trained again with the values.

    Parameters
    ----------
    values
        A list of values for each of some parameters, for every combination of them. Or a table,
        for each of its rows. Names are as in `Posterior.parameters`. In a mixture a name sets that
        parameter in every theory, and ``"any/miss"`` sets it in the theory called ``"any"``.
    by
        The columns that tell learners apart, as in `replay`. By default, the participant's.
    theory, trials, objects, known, engine, seed
        As in `infer`.

    Returns
    -------
    pandas.DataFrame
        Indexed by learner and by value, with ``log_evidence`` and the probability of each link and
        theory. Where nothing explains the trials, those are -inf and NaN. If any row was sampled,
        ``error`` has each row's largest standard error.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> sweep(BlicketTheory(ActivationLaw()), "AB+ A+", {"base_rate": [0.1, 0.5]}).round(3)
               log_evidence  P(A)  P(B)
    base_rate
    0.1              -2.303   1.0   0.1
    0.5              -0.693   1.0   0.5
    """
    trials = Trials.of(trials)
    system = as_system(theory, trials.pooled(), objects, known, engine, seed)
    settings = as_settings(theory, {} if values is None else values)
    results = Results(theory, settings, People.of(trials, by), system)
    results.fill_in_batches()
    results.fill_singly(np.isnan(results.log_evidence))
    return _table(results)


def _table(results: Results) -> pd.DataFrame:
    names = ["log_evidence"]
    for cause, effect in results.links:
        names.append(f"P({cause})" if effect == results.effect else f"P({cause} -> {effect})")
    names += [f"P(theory: {name})" for name in results.theories]
    columns = [results.log_evidence, *results.links.values(), *results.theories.values()]
    approximate = bool(results.approximate.any())
    if approximate:
        names, columns = [*names, "error"], [*columns, results.largest_error]
    numbers = np.array(columns).reshape(len(columns), -1)
    numbers[1:, numbers[0] == -np.inf] = np.nan
    return marked(pd.DataFrame(numbers.T, _index(results), names, copy=False), approximate)


def _index(results: Results) -> pd.Index:
    """The settings vary fastest."""
    people, settings = results.people.labels, results.settings.labels
    if people is None:
        return settings
    if not results.settings.columns:
        return people
    each = people.repeat(len(settings)), settings[np.tile(range(len(settings)), len(people))]
    levels = [index.get_level_values(level) for index in each for level in range(index.nlevels)]
    return pd.MultiIndex.from_arrays(levels)
