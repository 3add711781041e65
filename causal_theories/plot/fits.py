"""People's responses beside the predictions of one model or several."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..fitting import Fit, compare
from .style import INK, axes, line_styles, literal

PAPER = "the paper's model"
_MOST_PANELS, _MOST_BARS = 24, 32
_BAR = "#CFCFCF"


def named(fits: Fit | Mapping[str, Fit]) -> dict[str, Fit]:
    """One fit, or several to the same responses, by name."""
    given = fits if isinstance(fits, Mapping) else {"model": fits}
    compare(given)  # which refuses what is no fit, and fits to different responses
    return {str(name): each for name, each in given.items()}


def side_by_side(fits: Mapping[str, Fit]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """People's mean responses, and a column of predictions for each model, row for row."""
    means = {name: each.means.reset_index(drop=True) for name, each in fits.items()}
    models = pd.DataFrame({name: table["prediction"] for name, table in means.items()})
    return next(iter(means.values())).drop(columns="prediction"), models


def fit(fits: Fit | Mapping[str, Fit], figure: Figure | None = None) -> Figure:
    """Plot people's mean responses as bars, and each model's predictions as marks on them.

    There is a panel for each condition. Error bars are standard errors, and a missing mark is an
    undefined prediction. Past 24 panels or 32 bars in one, it is people against predictions.

    Parameters
    ----------
    fits
        The result of `fit`, or several for one study by name.
    figure
        An empty figure to draw on, which is resized.
    """
    fits = named(fits)
    return beside(*side_by_side(fits), next(iter(fits.values())).study.scale, figure)


def beside(
    people: pd.DataFrame,
    models: pd.DataFrame,
    scale: tuple[float, float],
    figure: Figure | None = None,
    label: str = "Mean response",
) -> Figure:
    """`fit`, from the tables of `side_by_side`."""
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set_layout_engine("constrained")
    panels = _panels(people)
    longest = max(map(len, panels.values()))
    if len(panels) > _MOST_PANELS or longest > _MOST_BARS:
        return _scatter(people, models, scale, figure, label)
    rows = math.ceil(len(panels) / max(1, min(4, 16 // longest)))
    columns = math.ceil(len(panels) / rows)
    width = min(10, max(6.5, columns * (0.8 + 0.75 * longest)))
    values = pd.concat([models.stack(), people["response"], pd.Series(scale)])
    margin = 0.04 * (scale[1] - scale[0])
    tilt = False
    for place, (title, ticks) in enumerate(panels.items()):
        ax = axes(figure.add_subplot(rows, columns, place + 1))
        _bars(ax, people.loc[ticks.index], models.loc[ticks.index])
        tilt |= _name_bars(ax, ticks, width / columns)
        ax.set_title(_wrapped(title, int(11 * width / columns)), fontsize=10)
        ax.set_ylim(values.min() - margin, values.max() + margin)
        ax.set_ylabel(label if place % columns == 0 else "")
        ax.tick_params(labelleft=place % columns == 0)
    figure.set_size_inches(width, rows * (2.5 + 0.8 * tilt) + 0.3 * _legend(figure, width) + 0.2)
    return figure


def _panels(people: pd.DataFrame) -> dict[str, pd.Series]:
    """Each panel's title, with the label of each of its rows."""
    condition, asked = people["condition"], people["object"]
    several = people.groupby("condition")["after"].transform("nunique") > 1
    asked = asked.where(~several, asked + "\nafter " + people["after"].astype(str))
    if condition.is_unique and len(people) > 1:
        return {"": condition if asked.nunique() == 1 else condition + ":\n" + asked}
    ordered = asked.loc[people["after"].sort_values(kind="stable").index]
    groups = dict(iter(ordered.groupby(condition)))
    return {name: groups[name] for name in condition.unique()}


def _wrapped(text: str, width: int) -> str:
    lines = (textwrap.fill(line, width, max_lines=3, placeholder="…") for line in text.split("\n"))
    return literal("\n".join(lines))


def _name_bars(ax: Axes, ticks: pd.Series, width: float) -> bool:
    """Label the bars, and say whether the labels had to be tilted."""
    room = int(12 * (width - 0.5) / len(ticks))
    words = [word for tick in ticks for word in tick.split()]
    tilt = max(map(len, words), default=0) > room or ticks.str.len().max() > 2.5 * room
    looks: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    texts = [_wrapped(t.replace("\n", " "), 30) if tilt else _wrapped(t, room) for t in ticks]
    ax.set_xticks(range(len(ticks)), texts, fontsize=9, **(looks if tilt else {}))
    ax.set_xlim(-0.6, len(ticks) - 0.4)
    return bool(tilt)


def _marks(models: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Keywords for each model's marks, which differ in shape as well as in colour."""
    styles, marks = iter(line_styles()), {}
    for name in models:
        looks = {"color": INK, "marker": "o", "mfc": "white"} if name == PAPER else next(styles)
        # Where line styles go on to dashes, marks go on to being hollow.
        hollow = {"mfc": "white"} if looks.get("linestyle", "-") != "-" else {}
        marks[name] = looks | hollow | {"ms": 5.5, "linestyle": "", "label": _wrapped(name, 40)}
    return marks


def _bars(ax: Axes, people: pd.DataFrame, models: pd.DataFrame) -> None:
    x, given = np.arange(len(people)), people["response"].notna().to_numpy()
    if given.any():
        heights = people["response"][given]
        ax.bar(x[given], heights, 0.84, color=_BAR, label="people")
        if "se" in people:
            errors = pd.to_numeric(people["se"][given], errors="coerce").abs()
            ax.errorbar(x[given] - 0.36, heights, errors, ls="", color=INK, lw=1, capsize=2)
    for place in x[~given]:  # with no bar, a pale band keeps a question's marks together
        ax.axvspan(place - 0.42, place + 0.42, color=_BAR, alpha=0.2, lw=0, label="no human value")
    step = min(0.16, 0.66 / models.shape[1])
    for i, (name, looks) in enumerate(_marks(models).items()):
        ax.plot(x + step * (i - (models.shape[1] - 1) / 2), models[name], zorder=3, **looks)


def _legend(figure: Figure, width: float) -> int:
    """Put one legend above the panels, and count its rows."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles))
    labels = sorted(entries, key=lambda text: text != "people")
    most = max(1, int(width / (0.55 + 0.062 * max(map(len, labels)))))
    rows = math.ceil(len(labels) / most)
    looks: dict[str, Any] = {"frameon": False, "fontsize": 9, "handletextpad": 0.4}
    handles, columns = [entries[text] for text in labels], math.ceil(len(labels) / rows)
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, **looks)
    return rows


def _scatter(
    people: pd.DataFrame,
    models: pd.DataFrame,
    scale: tuple[float, float],
    figure: Figure,
    label: str,
) -> Figure:
    ax = axes(figure.add_subplot())
    ax.plot(scale, scale, color=_BAR)
    for name, looks in _marks(models).items():
        ax.plot(models[name], people["response"], alpha=0.8, **looks)
    ax.set(xlabel="Prediction", ylabel=label)
    figure.set_size_inches(5.5, 4.8 + 0.3 * _legend(figure, 5.5))
    return figure
