"""The plot of an agent's report."""

from __future__ import annotations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..plot.style import axes, line_styles, shades


def plot_uncertainty(table: pd.DataFrame, heading: str, ax: Axes | None) -> Axes:
    """A line and a band for each learner, from `AgentReport.uncertainty`."""
    ax = axes(ax)
    learners = table.groupby(level="learner", sort=False)
    for (name, curve), looks in zip(learners, line_styles(shades(ax).ink)):
        trials = curve.index.get_level_values("trial")
        ax.fill_between(trials, curve["low"], curve["high"], color=looks["color"], alpha=0.18, lw=0)
        ax.plot(trials, curve["mean"].to_numpy(), label=name, ms=4, clip_on=False, **looks)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set(xlabel="Trials run", ylabel="Uncertainty left (bits)", ylim=(0, None))
    ax.legend(title=heading, frameon=False, fontsize=9, title_fontsize=9)
    return ax
