"""People's estimates about their population."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..errors import BadInput, require_known
from ..fitting import Fit
from .style import BLUE, axes, literal, shades

_JITTER = 0.2  # of the gap between two values of a covariate, so that people who share one show
_BAND = 0.25  # the opacity of the population's interval
_CATEGORY_WIDTH = 0.7


def population(
    fit: Fit, parameter: str | None = None, ax: Axes | None = None, *, color: str = BLUE
) -> Axes:
    """Plot each person's estimate and 95% interval, about the population's typical value.

    People are placed by the parameter's covariate if it has just one. Otherwise they are in order
    of what is expected of them, and then of their estimates.

    Parameters
    ----------
    fit
        One that was made with ``pooling="partial"``.
    parameter
        By default the first that has covariates, or else the first.
    ax
        The axes to draw on.
    color
        Of the population, which is the model's. People are grey, as in `fit`.
    """
    if not isinstance(fit, Fit) or fit.record.population is None:
        raise BadInput("This plot takes a fit that was made with pooling='partial'.")
    covariates, table = fit.record.population.covariates.columns, fit.record.population.people
    names = list(table["parameter"].unique())
    name = [*covariates, *names][0] if parameter is None else parameter
    require_known([name], names, "parameter")
    people = table[table["parameter"] == name].set_index("place")
    columns = covariates.get(name, pd.DataFrame())

    ax = axes(ax)
    if columns.shape[1] == 1:
        values = columns.iloc[people.index, 0]
        ax.set_xlabel(literal(values.name))
        if pd.api.types.is_numeric_dtype(values):
            people = people.assign(x=values.to_numpy(float))
            _typical(ax, people, color)
        else:
            people = _by_category(ax, people, values, color)
    else:
        people = people.sort_values(["expected", "estimate"]).assign(x=np.arange(len(people)) + 1)
        ax.set_xlabel(literal(f"{fit.by}, in order"))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        _typical(ax, people, color)

    x, ink = _spread_out(people["x"]), shades(ax).ink
    ax.vlines(x, people["low"], people["high"], color=ink, lw=1, alpha=0.45)
    ax.plot(x, people["estimate"], "o", color=ink, alpha=0.7, ms=4, label="people")
    ax.set_ylabel(literal(name))
    is_open = people["low"].isna().all()
    title = "Approximate, and not identified" if is_open else "Approximate, with 95% intervals"
    ax.set_title(title, loc="left", fontsize=9)
    entries = dict(zip(*reversed(ax.get_legend_handles_labels())))
    looks = {"frameon": False, "fontsize": 9, "ncols": 2, "borderpad": 0, "handlelength": 1.2}
    ax.legend(entries.values(), entries, loc="lower right", bbox_to_anchor=(1, 1), **looks)
    return ax


def _typical(ax: Axes, people: pd.DataFrame, color: str) -> None:
    line = people.sort_values("x")
    low, high = line["expected_low"], line["expected_high"]
    ax.fill_between(line["x"], low, high, color=color, alpha=_BAND, lw=0)
    ax.plot(line["x"], line["expected"], color=color, label="population")


def _by_category(ax: Axes, people: pd.DataFrame, values: pd.Series, color: str) -> pd.DataFrame:
    """Draw a level for each category, and say where each person goes."""
    codes, categories = pd.factorize(values, sort=True)
    people = people.assign(x=codes)
    for code, members in people.groupby("x"):
        ends = code + np.array([-0.5, 0.5]) * _CATEGORY_WIDTH
        _typical(ax, members.iloc[[0, 0]].assign(x=ends), color)
    ax.set_xticks(range(len(categories)), [literal(category) for category in categories])
    return people


def _spread_out(x: pd.Series) -> pd.Series:
    """People who share a place are set side by side."""
    gaps = np.diff(np.unique(x))
    sharing = x.groupby(x)
    offsets = 2 * (sharing.cumcount() + 0.5) / sharing.transform("size") - 1
    return x + offsets * _JITTER * (np.median(gaps) if len(gaps) else 1)
