"""People's responses beside the predictions of one model or several."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..fitting import Fit, compare
from ..fitting.scales import Scale
from .style import GREY, TILTED, Looks, Shades, axes, line_styles, literal, shades

PAPER = "the paper's model"
"""The name of predictions that were read from a paper, which get a mark of their own."""

APPROXIMATE = "approximate"
"""The caveat of predictions from a sampled posterior."""

# Past either of these, the bars are too thin to read and one scatter plot takes their place.
_MOST_PANELS, _MOST_BARS = 24, 32
_CROWDED, _BINS = 40, 10  # past so many points for each value of the response, they go into bins
_MOST_COLUMNS, _BARS_IN_A_ROW = 4, 16

# Sizes in inches.
_LEAST_WIDTH, _MOST_WIDTH = 6.5, 10
_AXIS_WIDTH, _BAR_ROOM = 0.8, 0.75
_PANEL_HEIGHT, _TILTED_LABELS, _LEGEND_ROW, _TOP_MARGIN = 2.5, 0.8, 0.3, 0.2
_SCATTER_WIDTH, _SCATTER_HEIGHT = 5.5, 4.8
_LEGEND_MARK, _LEGEND_CHARACTER, _LEGEND_LINE = 0.55, 0.062, 0.15

_TITLE_CHARACTERS, _TICK_CHARACTERS = 11, 12  # that fit in an inch
_LONGEST_TILTED, _LONGEST_NAME = 30, 40  # characters in a line
_BAR_WIDTH = 0.84  # where neighbouring bars are 1 apart


class SideBySide(NamedTuple):
    """People's mean responses and some models' predictions, row for row.

    Attributes
    ----------
    people
        As `Fit.means`, without its predictions.
    models
        A column for each model.
    caveats
        By model, what a reader must know of its numbers, as in `Fit.notes`.
    styles
        By model, its colour and marker. By default, they go by the models' order.
    """

    people: pd.DataFrame
    models: pd.DataFrame
    scale: Scale
    caveats: Mapping[str, Sequence[str]] = {}
    styles: Mapping[str, Looks] = {}


def named(fits: Fit | Mapping[str, Fit]) -> dict[str, Fit]:
    """One fit, or several to the same responses, by name."""
    given = fits if isinstance(fits, Mapping) else {"model": fits}
    compare(given)  # which refuses what is no fit, and fits to different responses
    return {str(name): each for name, each in given.items()}


def side_by_side(*parts: Mapping[str, Fit]) -> SideBySide:
    """Of some fits by name, or of the same models fitted to each of several parts of a study."""
    people, models = [], []
    for fits in parts:
        means = {name: each.means.reset_index(drop=True) for name, each in fits.items()}
        people.append(next(iter(means.values())).drop(columns="prediction"))
        models.append(pd.DataFrame({name: table["prediction"] for name, table in means.items()}))
    notes: dict[str, list[str]] = {}
    for name in parts[0]:
        notes[name] = list(dict.fromkeys(note for fits in parts for note in fits[name].notes))
    return SideBySide(
        pd.concat(people, ignore_index=True),
        pd.concat(models, ignore_index=True),
        Scale.of(next(iter(parts[0].values())).scale),
        notes,
    )


def fit(fits: Fit | Mapping[str, Fit], figure: Figure | None = None) -> Figure:
    """Plot people's mean responses as bars, and each model's predictions as marks on them.

    There is a panel for each condition. Error bars are standard errors, and a missing mark is an
    undefined prediction. Past 24 panels or 32 bars in one, it is people against predictions, and
    many responses that have only a few values are averaged in bins of the prediction. The legend
    says which fits are approximate, and which estimates are not identified or at a bound.

    Parameters
    ----------
    fits
        The result of `fit`, or several for one study by name.
    figure
        An empty figure to draw on, which is resized.
    """
    return beside(side_by_side(named(fits)), figure)


def beside(shown: SideBySide, figure: Figure | None = None, label: str = "Mean response") -> Figure:
    """`fit`, from the tables of `side_by_side`."""
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    figure.set_layout_engine("constrained")
    panels = _panels(shown.people)
    most_bars = max(map(len, panels.values()))
    if len(panels) > _MOST_PANELS or most_bars > _MOST_BARS:
        return _scatter(shown, figure, label)

    rows = math.ceil(len(panels) / max(1, min(_MOST_COLUMNS, _BARS_IN_A_ROW // most_bars)))
    columns = math.ceil(len(panels) / rows)
    width = min(_MOST_WIDTH, max(_LEAST_WIDTH, columns * (_AXIS_WIDTH + _BAR_ROOM * most_bars)))
    values = pd.concat([shown.models.stack(), shown.people["response"], pd.Series(shown.scale)])
    margin = 0.04 * shown.scale.width
    panel_height = _PANEL_HEIGHT
    for place, (title, ticks) in enumerate(panels.items()):
        ax = axes(figure.add_subplot(rows, columns, place + 1))
        _bars(ax, shown, ticks.index)
        if _name_bars(ax, ticks, width / columns):
            panel_height = _PANEL_HEIGHT + _TILTED_LABELS
        ax.set_title(_wrapped(title, int(_TITLE_CHARACTERS * width / columns)), fontsize=10)
        ax.set_ylim(values.min() - margin, values.max() + margin)
        leftmost = place % columns == 0
        ax.set_ylabel(label if leftmost else "")
        ax.tick_params(labelleft=leftmost)
    legend_height = _legend(figure, width)
    figure.set_size_inches(width, rows * panel_height + legend_height + _TOP_MARGIN)
    return figure


def _panels(people: pd.DataFrame) -> dict[str, pd.Series]:
    """Each panel's title, with the label of each of its rows."""
    condition, asked = people["condition"], people["object"]
    several_times = people.groupby("condition")["after"].transform("nunique") > 1
    asked = asked.where(~several_times, asked + "\nafter " + people["after"].astype(str))
    # A missing bar among others must not pass for a response of 0.
    missing = people["response"].isna() & people["response"].notna().any()
    note = np.where(missing, "\n(no data)", "")
    if condition.is_unique and len(people) > 1:  # one question in each, so they share a panel
        return {"": (condition if asked.nunique() == 1 else condition + ":\n" + asked) + note}
    in_time_order = (asked + note).loc[people["after"].sort_values(kind="stable").index]
    groups = dict(iter(in_time_order.groupby(condition)))
    return {name: groups[name] for name in condition.unique()}


def _wrapped(text: str, width: int) -> str:
    lines = (textwrap.fill(line, width, max_lines=3, placeholder="…") for line in text.split("\n"))
    return literal("\n".join(lines))


def _name_bars(ax: Axes, ticks: pd.Series, inches: float) -> bool:
    """Label the bars of a panel this wide, and say whether the labels had to be tilted."""
    room = int(_TICK_CHARACTERS * (inches - 0.5) / len(ticks))  # characters below one bar
    longest_word = max((len(word) for tick in ticks for word in tick.split()), default=0)
    tilted = bool(longest_word > room or ticks.str.len().max() > 2.5 * room)  # three lines, ragged
    if tilted:
        texts = [_wrapped(tick.replace("\n", " "), _LONGEST_TILTED) for tick in ticks]
        ax.set_xticks(range(len(ticks)), texts, fontsize=9, **TILTED)
    else:
        ax.set_xticks(range(len(ticks)), [_wrapped(tick, room) for tick in ticks], fontsize=9)
    ax.set_xlim(-0.6, len(ticks) - 0.4)
    return tilted


def _marks(shown: SideBySide, colours: Shades) -> dict[str, Looks]:
    """Keywords for each model's marks, which differ in shape as well as in colour."""
    in_order, marks = line_styles(colours.ink), {}
    for name in shown.models:
        if name == PAPER:
            looks: Looks = {"color": colours.ink, "marker": "o", "mfc": colours.paper}
        else:
            looks = dict(shown.styles.get(name) or next(in_order))
        # Where line styles go on to dashes, marks go on to being hollow.
        if looks.get("linestyle", "-") != "-":
            looks["mfc"] = colours.paper
        text = "\n".join([name, *(f"({note})" for note in shown.caveats.get(name, ()))])
        marks[name] = looks | {"ms": 5.5, "linestyle": "", "label": _wrapped(text, _LONGEST_NAME)}
    return marks


def _bars(ax: Axes, shown: SideBySide, rows: pd.Index) -> None:
    people, models, colours = shown.people.loc[rows], shown.models.loc[rows], shades(ax)
    x, given = np.arange(len(people)), people["response"].notna().to_numpy()
    base = 0.0
    if shown.scale.bipolar:
        base = shown.scale.neutral
        ax.axhline(base, color=GREY, lw=0.8)
    if given.any():
        means = people["response"][given]
        ax.bar(x[given], means - base, _BAR_WIDTH, base, color=colours.bar, label="people")
        if "se" in people:
            errors = pd.to_numeric(people["se"][given], errors="coerce").abs()
            left = x[given] - 0.36  # near the bar's edge, clear of the marks
            ax.errorbar(left, means, errors, ls="", color=colours.ink, lw=1, capsize=2)
    # Where neither neighbour has a bar, a thin rule keeps their marks apart.
    for place in x[1:][~given[1:] & ~given[:-1]]:
        ax.axvline(place - 0.5, color=colours.bar, lw=0.8, ls=":")
    count = models.shape[1]
    spacing = min(0.16, 0.66 / count)  # which keeps the marks within the bar
    for place, (name, looks) in enumerate(_marks(shown, colours).items()):
        ax.plot(x + spacing * (place - (count - 1) / 2), models[name], zorder=3, **looks)


def _legend(figure: Figure, inches: float) -> float:
    """Put one legend above the panels of a figure this wide, and return its height."""
    entries = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(dict(zip(labels, handles)))
    labels = sorted(entries, key=lambda text: text != "people")
    longest = max(len(line) for text in labels for line in text.split("\n"))
    most_columns = max(1, int(inches / (_LEGEND_MARK + _LEGEND_CHARACTER * longest)))
    rows = math.ceil(len(labels) / most_columns)
    figure.legend(
        [entries[text] for text in labels],
        labels,
        loc="outside upper center",
        ncols=math.ceil(len(labels) / rows),
        frameon=False,
        fontsize=9,
        handletextpad=0.4,
    )
    lines = max(text.count("\n") for text in labels) + 1
    return rows * (_LEGEND_ROW + _LEGEND_LINE * (lines - 1))


def _scatter(shown: SideBySide, figure: Figure, label: str) -> Figure:
    ax = axes(figure.add_subplot())
    colours = shades(ax)
    ax.plot(shown.scale, shown.scale, color=colours.bar)
    responses = shown.people["response"].dropna()
    # The reports or the yeses of a few people lie along a few lines, where they show nothing.
    binned = len(responses) > _CROWDED * max(responses.nunique(), 1)
    for name, looks in _marks(shown, colours).items():
        points = pd.DataFrame({"x": shown.models[name], "y": shown.people["response"]})
        if binned:
            bins = np.floor(_BINS * shown.scale.shares(points["x"].to_numpy())).clip(0, _BINS - 1)
            points = points.groupby(np.where(points["y"].isna(), np.nan, bins)).mean()
        ax.plot(points["x"], points["y"], alpha=0.8, **looks)
    ax.set(xlabel=f"Prediction, in {_BINS} bins" if binned else "Prediction", ylabel=label)
    figure.set_size_inches(_SCATTER_WIDTH, _SCATTER_HEIGHT + _legend(figure, _SCATTER_WIDTH))
    return figure
