"""Fit a strategy for choosing tests to the tests that people chose."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..evidence.names import distinct_names
from ..fitting import each, groups, held_out, minimise
from ..fitting.parallel import by_group
from ..numerics import Array
from ..parameters import PROBABILITY, checked
from .softmax import read_options


class _Estimate(NamedTuple):
    slopes: Array
    lapse: float
    at_bound: list[bool]
    free: int  # how many parameters were estimated


class _Strategy:
    """A table of options, and the scores that a chooser is supposed to mix."""

    def __init__(
        self,
        table: pd.DataFrame,
        scores: str | Sequence[str],
        by: str | None,
        trial: Any,
        chosen: str,
        normalise: str,
        lapse: Any,
    ) -> None:
        self.names = [scores] if isinstance(scores, str) else list(scores)
        distinct_names([*self.names, "temperature", "lapse"])
        if not (by is None or isinstance(by, str)):
            raise BadInput(f"by= takes one column, such as 'participant', not {by!r}.")
        for value in lapse if isinstance(lapse, tuple | list) else [lapse]:
            checked(value, "lapse", *PROBABILITY)
        self.lapse = lapse if self.names else 0.0
        self.choices = read_options(table, self.names, trial, chosen, [by] if by else [], normalise)
        first = self.choices.rows[self.choices.starts]
        self.groups = groups(table[by].iloc[first] if by else np.zeros(len(first)))

    def estimate(self, which: Array) -> _Estimate:
        """The maximum likelihood for some of the choices."""
        choices = self.choices.take(which)
        spreads = np.maximum.reduceat(choices.scores, choices.starts).mean(0)
        # In units of each score's spread, the search is the same whatever the scores' own units.
        varies = spreads > 0
        units = 4 * varies / np.where(varies, spreads, 1)
        free: dict[str, Any] = {n: (0, math.inf) if v else 0.0 for n, v in zip(self.names, varies)}

        def slopes(values: Mapping[str, float]) -> Array:
            return np.array([values[name] for name in self.names]) * units

        best = minimise(
            lambda values: -choices.log_chances(slopes(values), values["lapse"]).sum(),
            free | {"lapse": self.lapse},
        )
        at_bound = [best.at_bound[name] for name in (*self.names, "lapse")]
        count = int(varies.sum()) + (not isinstance(self.lapse, int | float))
        return _Estimate(slopes(best.values), best.values["lapse"], at_bound, count)

    def log_likelihood(self, estimate: _Estimate, which: Array) -> float:
        return float(self.choices.take(which).log_chances(*estimate[:2]).sum())


def fit_choices(
    options: pd.DataFrame,
    scores: str | Sequence[str],
    *,
    by: str | None = None,
    normalise: str = "raw",
    lapse: Any = (0, 1),
    trial: str | Sequence[str] | None = None,
    chosen: str = "chosen",
    n_jobs: int | None = None,
) -> ChoiceFit:
    r"""Fit a softmax over a weighted mix of scores, by maximum likelihood.

    Among :math:`K` options, one with the scores :math:`s_j` is chosen with probability
    :math:`\lambda / K + (1 - \lambda)\,\mathrm{softmax}(\sum_j w_j s_j / \tau)`. The weights
    :math:`w_j` are 0 or more and sum to 1, :math:`\tau` is the temperature, and :math:`\lambda` the
    lapse rate.

    Parameters
    ----------
    options
        A row for each participant, trial and option, such as ``replay(..., options=True)`` gives.
    scores
        The columns to mix. More of each is better. With none, every choice is random.
    by
        A column. Each of its values gets its own fit.
    normalise
        ``"raw"``; ``"sum"`` to divide each score by its total over the trial's options; or
        ``"range"`` to rescale it from 0 to 1 over them.
    lapse
        Bounds, a scipy.stats distribution (for a MAP estimate), or a number to hold it at.
    trial
        The columns that tell choices apart. By default ``trial``, with the participant's column
        and those before ``trial`` if they are needed.
    chosen
        The column that is true for one option of each choice.
    n_jobs
        Workers for ``by``, as in joblib.

    Examples
    --------
    >>> options = pd.DataFrame({"trial": [1, 1, 2, 2, 3, 3], "gain": [1, 0] * 3,
    ...                         "chosen": [1, 0, 1, 0, 0, 1]})
    >>> fit_choices(options, ["gain"], lapse=0).parameters.round(2).to_dict()
    {'gain': 1.0, 'temperature': 1.44, 'lapse': 0.0}
    """
    strategy = _Strategy(options, scores, by, trial, chosen, normalise, lapse)
    found = each(strategy.estimate, strategy.groups, n_jobs=n_jobs, unit=by or "fit")
    return ChoiceFit(options.copy(), strategy, by, *found)


def compare_strategies(
    options: pd.DataFrame,
    strategies: Mapping[str, str | Sequence[str]],
    *,
    by: str | None = None,
    folds: int = 5,
    seed: int = 0,
    normalise: str = "raw",
    lapse: Any = (0, 1),
    trial: str | Sequence[str] | None = None,
    chosen: str = "chosen",
    n_jobs: int | None = None,
) -> pd.DataFrame | pd.Series:
    """The cross-validated log-likelihood of each strategy, per choice. Higher is better.

    ``strategies`` maps a name to its scores, and ``[]`` is the random strategy. The choices are
    dealt to ``folds`` at random, the same for every strategy. With ``by`` that is done within each
    group, and there is a row for each group that has two or more choices. The other arguments are
    as for `fit_choices`.
    """
    if not (isinstance(strategies, Mapping) and strategies):
        raise BadInput("strategies= maps names to scores, as in {'gain': ['gain'], 'random': []}.")
    models = {
        name: _Strategy(options, scores, by, trial, chosen, normalise, lapse)
        for name, scores in strategies.items()
    }

    def compare(which: Array) -> dict[str, float]:
        def fold(kept: Array, out: Array) -> list[float]:
            return [m.log_likelihood(m.estimate(which[kept]), which[out]) for m in models.values()]

        found = held_out(fold, which, folds=folds, seed=seed, n_jobs=1 if by else n_jobs)
        for reason in found.failures.values():
            raise BadInput(reason)
        return dict(zip(models, np.sum(list(found.results.values()), 0) / len(which)))

    found = each(compare, next(iter(models.values())).groups, n_jobs=n_jobs, unit=by or "fit")
    for group, reason in found.failures.items():
        warnings.warn(f"{by} {group!r} is left out. {reason}", stacklevel=2)
    return by_group(found.results, by, "held-out log-likelihood")


def _total(name: str) -> Any:
    return property(lambda self: float(np.sum(self.scores[name])), doc="Summed over the groups.")


class ChoiceFit:
    """A strategy fitted to choices. With ``by``, each table has a row for each group."""

    def __init__(
        self,
        options: pd.DataFrame,
        strategy: _Strategy,
        by: str | None,
        estimates: dict[Any, _Estimate],
        failures: dict[Any, str],
    ) -> None:
        self._options, self._strategy, self._by = options, strategy, by
        self._estimates, self._failures = estimates, failures

    @property
    def parameters(self) -> Any:
        """The weight of each score, the temperature and the lapse rate.

        Where no score predicts the choices, the weights are equal and the temperature is huge.
        """
        rows = {}
        for group, (slopes, lapse, _, _) in self._estimates.items():
            total = slopes.sum()
            weights = slopes / total if total else np.ones(len(slopes)) / max(len(slopes), 1)
            rest = {"temperature": 1 / total if total else math.inf, "lapse": lapse}
            rows[group] = dict(zip(self._strategy.names, weights)) | rest
        return by_group(rows, self._by, "estimate")

    @property
    def at_bound(self) -> Any:
        """Whether each score's weight over the temperature, or the lapse rate, is at a bound."""
        names = [*self._strategy.names, "lapse"]
        rows = {group: dict(zip(names, e.at_bound)) for group, e in self._estimates.items()}
        return by_group(rows, self._by, "at bound")

    @property
    def scores(self) -> Any:
        """The number of choices, the log-likelihood, that of random choice, AIC and BIC."""
        rows, strategy = {}, self._strategy
        for group, estimate in self._estimates.items():
            which = strategy.groups[group]
            fitted = strategy.log_likelihood(estimate, which)
            rows[group] = {
                "n": len(which),
                "log_likelihood": fitted,
                "chance": -np.log(strategy.choices.sizes[which]).sum(),
                "aic": 2 * (estimate.free - fitted),
                "bic": estimate.free * math.log(len(which)) - 2 * fitted,
            }
        return by_group(rows, self._by, "score")

    log_likelihood = _total("log_likelihood")
    aic = _total("aic")
    bic = _total("bic")

    @property
    def predictions(self) -> pd.DataFrame:
        """The table of options, each with its ``prediction``: the chance that it is chosen."""
        chances = np.full(len(self._options), np.nan)
        for group, estimate in self._estimates.items():
            choices = self._strategy.choices.take(self._strategy.groups[group])
            chances[choices.rows] = np.exp(choices.log_chances(*estimate[:2], every=True))
        return self._options.assign(prediction=chances)

    @property
    def failures(self) -> pd.Series:
        """Why each group that could not be fitted failed. Those groups are in no score."""
        return pd.Series(self._failures, dtype=object, name="failure").rename_axis(self._by)

    def _heading(self) -> str:
        by = f" by {self._by}" if self._by else ""
        failed = f", {len(self._failures)} failed" * bool(self._failures)
        count = len(self._strategy.choices.sizes)
        flagged = self.at_bound.any() if self._by else self.at_bound
        bounds = "".join(f", {name} at a bound" for name in flagged.index[flagged])
        return f"{count:,} choices{by}, log-likelihood {self.log_likelihood:.1f}{failed}{bounds}"

    def __repr__(self) -> str:
        table = self.parameters.to_string(max_rows=12, float_format="{:.4g}".format)
        return f"ChoiceFit({self._heading()})\n{table}"

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self.parameters).to_html(max_rows=12, float_format="{:.4g}".format)
        return f"<p>ChoiceFit: {escape(self._heading())}</p>{table}"
