"""Plots of beliefs trial by trial, and of the prior and posterior over forms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..errors import BadInput, require_known, require_level, whole
from ..evidence.notation import Link
from ..evidence.trials import Trials
from ..inference import Posterior, views
from .style import (
    BLUE,
    GREY,
    PROBABILITY_AXIS,
    TILTED,
    axes,
    line_styles,
    literal,
    mark_approximate,
    require_posterior,
    shades,
)

MOST_LINES = 10  # that a reader can tell apart
MOST_STEPS = 40  # each of which is an inference

# What fits along axes of the usual width.
_MOST_NAMED_TRIALS = 14
_LONGEST_TRIAL = 12  # characters
_MOST_UPRIGHT_CHARACTERS = 42


def beliefs(
    posterior: Posterior,
    ax: Axes | None = None,
    *,
    about: str = "causes",
    only: Iterable[str | Link] | None = None,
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
    wanted = list(final.nlargest(MOST_LINES).index if only is None else only)
    require_known(wanted, list(final.index), "name in only:")
    names = [name for name in final.index if name in wanted]
    steps = list(views.course(posterior, counts))
    table = pd.DataFrame([_believed(step, about) for step in steps])

    ax = axes(ax)
    # Objects often share a belief, and a slight shift keeps one line from hiding another.
    spacing = min(0.012 * total, 0.2 / len(final))
    shifts = spacing * (np.arange(len(names)) - (len(names) - 1) / 2)
    size = 6 if total <= _MOST_NAMED_TRIALS else 3
    for name, shift, looks in zip(names, shifts, line_styles(shades(ax).ink)):
        text = " → ".join(name) if isinstance(name, tuple) else name
        ax.plot(counts + shift, table[name].to_numpy(), label=literal(text), ms=size, **looks)
    _label_trials(ax, posterior.trials, counts)
    ax.set(ylim=PROBABILITY_AXIS, ylabel="P(cause)" if about == "causes" else "P(theory)")
    title = f"{len(names)} of {len(final)}" if len(names) < len(final) else None
    ax.legend(title=title, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return mark_approximate(ax, *steps)


def _believed(posterior: Posterior, about: str) -> pd.Series:
    if about == "theories":
        return posterior.theories()
    links = views.links(posterior)["probability"]
    if links.empty:
        raise BadInput("This theory has no links in doubt. For a mixture, use about='theories'.")
    if links.index.get_level_values("effect").nunique() > 1:
        return links.set_axis(links.index.to_flat_index())
    return links.droplevel("effect")


def _label_trials(ax: Axes, trials: Trials, counts: Sequence[int]) -> None:
    """Write each trial below its point if there is room, and otherwise count them."""
    if len(trials) <= _MOST_NAMED_TRIALS:
        labels = ["prior", *map(str, trials)]
        longest = max(map(len, labels))
        if longest <= _LONGEST_TRIAL:
            looks = TILTED if len(labels) * longest > _MOST_UPRIGHT_CHARACTERS else {}
            ax.set_xticks(counts, map(literal, labels), **looks)
            ax.set_xlabel("After the trial")
            return
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.set_xlabel("Trials seen")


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
    causes = whole(causes, "causes")
    require_level(level)
    steps = list(views.course(posterior, sorted({0, len(posterior.trials)})))
    curves = [views.form_curve(step, causes, level, effect) for step in steps]
    ax = axes(ax)
    styles = [("prior", GREY, "--"), ("posterior", BLUE, "-")]
    for curve, (name, colour, dashes) in zip(curves, styles):
        ax.fill_between(curve.index, curve["low"], curve["high"], color=colour, alpha=0.18, lw=0)
        ax.plot(curve["mean"], color=colour, linestyle=dashes, marker="o", label=name)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(ylim=PROBABILITY_AXIS, xlabel=f"Causes present, of {causes}", ylabel="P(effect)")
    ax.legend(title=f"Mean, {level:.0%} interval", frameon=False, fontsize=9, title_fontsize=9)
    return mark_approximate(ax, *steps)
