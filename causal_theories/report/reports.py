"""What goes into each kind of report."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from ..errors import BadInput
from ..fitting import Fit, log_evidences, select
from ..plot.fits import named, side_by_side
from ..plot.people import population
from ..plot.style import line_styles
from . import (
    children,
    contingency,
    counterfactuals,
    form_space,
    functional_form,
    grid_sum,
    preferences,
    theory_based,
)
from .folder import as_folder
from .page import page_style, publish
from .sections import Section, drawn, scores

_NOTES = [
    "Every prediction and score on this page was computed when it was made. People's values and "
    "the papers' own come from the package's data, and the values behind each figure say how each "
    "was obtained. Figures 2.2 to 4.3 are numbered as in Lucas's dissertation (2010).",
    "A number agrees if it rounds to what the paper prints, so a small gap counts as a "
    "disagreement too. In the figures, grey bars are people and marks "
    "are models. A study's own theory is a blue circle, and each rival keeps one colour "
    "throughout. In the tables, a dash is undefined, unknown or not comparable.",
    "Likelihoods, AIC and BIC take each mean as one observation with Gaussian noise, whose sd is "
    "one parameter. They count only what is estimated here. The papers chose their priors to fit "
    "these same people, so AIC and BIC flatter the models that use those priors.",
]


_PANEL_INCHES, _PANELS_IN_A_ROW = (5.0, 3.2), 2


def _published() -> Iterator[Section]:
    yield from theory_based.sections()
    yield form_space.sigmoids()
    yield from functional_form.sections()
    yield grid_sum.section()
    yield form_space.robustness()
    yield form_space.individuals()
    for chapter in (children, preferences, contingency, counterfactuals):
        yield from chapter.sections()


def reproduce(out: str | os.PathLike[str] = "report") -> Path:
    """Recompute every published study into a folder, and return the path of its page.

    The folder gets ``index.html``, ``figures/`` (PNG and PDF) and ``tables/`` (CSV). An earlier
    report is replaced. If any other file is in the way, this raises `BadInput` and writes nothing.
    """
    folder = as_folder(out)
    with page_style():
        sections = list(tqdm(_published(), unit=" sections", leave=False, disable=None))
        title = "The published studies, recomputed"
        return publish(title, sections, folder, functional_form.overview(), _NOTES)


def _by_group(fits: Mapping[str, Fit]) -> dict[str, pd.DataFrame]:
    """The estimates and the failures of fits that were made for each participant or group."""
    estimates, failures = [], []
    for name, each in fits.items():
        if each.by:
            at_bound, unidentified = each.at_bound, ~each.identified
            for key, value in each.parameters.stack().items():
                marks = at_bound.at[key], unidentified.at[key], each.approximate
                estimates.append((name, *key, value, *marks))
            failures += [(name, *failure) for failure in each.failures.items()]
    columns = ["model", "group", "parameter", "estimate", "at_bound", "unidentified", "approximate"]
    return {
        "Estimates": pd.DataFrame(estimates, columns=columns),
        "Failures": pd.DataFrame(failures, columns=["model", "group", "failure"]),
    }


def _selection(fits: Mapping[str, Fit]) -> tuple[list[str], pd.DataFrame]:
    """Text and a table on which model most people use, where several were fitted to each person."""
    personal = {
        name: each
        for name, each in fits.items()
        if each.by is not None and each.by == each.record.estimator.sampling_unit
    }
    empty = pd.DataFrame(columns=["model", "frequency", "exceedance", "protected_exceedance"])
    if len(personal) < 2:
        return [], empty
    try:
        table = select(log_evidences(personal))
    except BadInput as error:
        return [f"The models' frequencies among people cannot be estimated. {error}"], empty
    text = (
        f"Model selection is over the {table.attrs['people']:,} people whom every model was fitted "
        "to. Frequency is the share of people who use a model, and exceedance the probability that "
        "it is the commonest. Protected exceedance allows for the probability, here "
        f"{table.attrs['risk']:.3g}, that all are equally common."
    )
    if table.attrs.get("approximate"):
        text += " It rests on fits that are approximate."
    return [text], table


def _populations(fits: Mapping[str, Fit]) -> Iterator[Section]:
    """A section for each pooled fit, with a panel for each parameter."""
    pooled = {name: each for name, each in fits.items() if each.pooled}
    colours = {name: looks["color"] for name, looks in zip(fits, line_styles())}  # as in `fit`
    for number, (name, each) in enumerate(pooled.items(), 1):
        people = each.intervals.reset_index(allow_duplicates=True)
        parameters = each.intervals.index.unique(level=1)
        columns = min(len(parameters), _PANELS_IN_A_ROW)
        rows, (width, height) = math.ceil(len(parameters) / columns), _PANEL_INCHES
        figure = Figure((columns * width, rows * height), layout="constrained")
        for place, parameter in enumerate(parameters, 1):
            population(
                each, parameter, figure.add_subplot(rows, columns, place), color=colours[name]
            )
        text = [
            "People were partially pooled, and the estimates are approximate. Intervals hold 95%. "
            "A typical value is in the parameter's own units, and the rest are on the scale named."
        ]
        title, tables = f"The population under {name}", {"Population": each.population}
        yield Section(f"population_{number}", title, "", text, figure, people, tables)


def write(
    fits: Fit | Mapping[str, Fit],
    out: str | os.PathLike[str],
    *,
    title: str | None = None,
    cross_validate: str | None = None,
) -> Path:
    """Write the figure and the table of `reproduce` for your own fits, and return the page's path.

    Where several models were fitted by participant, it also has the table of `fitting.select`.
    Each pooled fit adds its population, and a figure of the people about it.

    Parameters
    ----------
    fits
        The result of `fit`, or several for one study by name.
    out
        The folder. It gets ``index.html``, ``figures/fit.png`` and ``.pdf``, and ``tables/``.
        As in `reproduce`, only an earlier report is replaced.
    title
        Of the page. By default, the study's name.
    cross_validate
        ``"condition"`` or ``"participant"``, to add held-out scores as in `compare`.
    """
    fits, folder = named(fits), as_folder(out)
    study = next(iter(fits.values())).study
    name, citation, notes = (
        ("", "", "") if study is None else (study.name, study.citation, study.notes)
    )
    explanation, selection = _selection(fits)
    # An empty table is written too, so that none is left over from an earlier fit.
    tables = {
        "Scores": scores(fits, cross_validate),
        "Model selection": selection,
        **_by_group(fits),
    }
    with page_style():
        figure, values = drawn(side_by_side(fits), "Mean response", ours=False)
        text = [notes, *explanation] if notes else explanation
        section = Section("fit", "People and models", citation, text, figure, values, tables)
        return publish(title or name or "Fit", [section, *_populations(fits)], folder)
