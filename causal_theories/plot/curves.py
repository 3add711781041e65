"""Plots of beliefs trial by trial, and of the prior and posterior over forms."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..errors import BadInput, require_known
from ..inference import Posterior, views
from .style import BLUE, GREY, axes, line_styles, literal, mark_approximate, require_posterior

MOST_LINES, MOST_STEPS, _MOST_LABELS = 10, 40, 14


def beliefs(
    posterior: Posterior,
    ax: Axes | None = None,
    *,
    about: str = "causes",
    only: Iterable[Any] | None = None,
) -> Axes:
    """Plot beliefs before the posterior's first trial, and after each.

    A record of more than 40 trials is shown at 40 evenly spaced points.

    Parameters
    ----------
    about
        ``"causes"`` for each object or link, or ``"theories"`` for each theory of a mixture.
    only
        The objects, (cause, effect) links or theories to show. By default, the 10 that end highest.
    """
    require_posterior(posterior)
    require_known([about], ["causes", "theories"], "value of about:")
    total = len(posterior.trials)
    counts = np.unique(np.linspace(0, total, MOST_STEPS + 1).round().astype(int)).tolist()
    final = _believed(posterior, about)
    shown = list(final.nlargest(MOST_LINES).index if only is None else only)
    require_known(shown, list(final.index), "name in only:")
    steps = list(views.course(posterior, counts))
    table = pd.DataFrame([_believed(step, about) for step in steps])

    ax = axes(ax)
    names = [name for name in final.index if name in shown]
    # Objects often share a belief, and a slight shift keeps one line from hiding another.
    shifts = (np.arange(len(names)) - (len(names) - 1) / 2) * min(0.012 * total, 0.2 / len(final))
    for name, shift, looks in zip(names, shifts, line_styles()):
        text = " → ".join(name) if isinstance(name, tuple) else name
        size = 6 if total <= _MOST_LABELS else 3
        ax.plot(counts + shift, table[name].to_numpy(), label=literal(text), ms=size, **looks)
    if total <= _MOST_LABELS and max(map(len, labels := _trial_labels(posterior))) <= 12:
        tilted: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        crowded = len(labels) * max(map(len, labels)) > 42
        ax.set_xticks(counts, map(literal, labels), **(tilted if crowded else {}))
        ax.set_xlabel("After the trial")
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        ax.set_xlabel("Trials seen")
    ax.set(ylim=(-0.04, 1.04), ylabel="P(cause)" if about == "causes" else "P(theory)")
    title = f"{len(names)} of {len(final)}" if len(names) < len(final) else None
    ax.legend(title=title, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return mark_approximate(ax, *steps)


def _believed(posterior: Posterior, about: str) -> pd.Series:
    if about == "theories":
        return posterior.theories()
    found = views.links(posterior)["probability"]
    if found.empty:
        raise BadInput("This theory has no links in doubt. For a mixture, use about='theories'.")
    several = found.index.get_level_values("effect").nunique() > 1
    return found.set_axis(found.index.to_flat_index()) if several else found.droplevel("effect")


def _trial_labels(posterior: Posterior) -> list[str]:
    return ["prior", *map(str, posterior.trials)]


def forms(
    posterior: Posterior,
    ax: Axes | None = None,
    *,
    causes: int = 3,
    level: float = 0.8,
    effect: str | None = None,
) -> Axes:
    """Plot P(effect) against the number of causes present, before the trials and after them.

    Each line is the mean over parameters and theories, and its band is a central interval.

    Parameters
    ----------
    causes
        How many causes the effect has. From none to all of them are present.
    level
        The probability inside a band.
    effect
        Whose form to show, where effects differ in form.
    """
    require_posterior(posterior)
    if not (isinstance(causes, Integral) and causes >= 1 and 0 < level < 1):
        raise BadInput("causes must be a whole number, 1 or more, and level between 0 and 1.")
    steps = list(views.course(posterior, sorted({0, len(posterior.trials)})))
    curves = [views.form_curve(step, causes, level, effect) for step in steps]
    ax = axes(ax)
    for curve, name, colour, dashes in zip(
        curves, ["prior", "posterior"], [GREY, BLUE], ["--", "-"]
    ):
        ax.fill_between(curve.index, curve["low"], curve["high"], color=colour, alpha=0.18, lw=0)
        ax.plot(curve["mean"], color=colour, linestyle=dashes, marker="o", label=name)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(ylim=(-0.04, 1.04), xlabel=f"Causes present, of {causes}", ylabel="P(effect)")
    ax.legend(title=f"Mean, {level:.0%} interval", frameon=False, fontsize=9, title_fontsize=9)
    return mark_approximate(ax, *steps)
