"""Why the converged integrals differ from the model bars of Lucas & Griffiths (2010)."""

from __future__ import annotations

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from .. import studies
from ..fitting import Study, fit
from ..plot.style import GREY, axes
from ..studies.models import CHAPTER_3_ADULTS
from .colours import THEORY, VARIANT
from .functional_form import READ
from .sections import Section

_EXACT, _GRID = "exact integral", "grid sum"
_OBJECT_SPACING = 0.25  # between D, E and F, where neighbouring conditions are 1 apart
_LABEL_WIDTH = 13  # characters below one condition


def section() -> Section:
    """Each of the paper's bars beside the exact value and the grid's.

    It has no checks: a grid that was chosen to match is no evidence of agreement.
    """
    study = studies.load("lucas_griffiths_2010").select(experiment=[1, 2, 3])
    bars = study.responses[["condition", "object", "experiment", "response", "paper_model"]]
    theories = {_EXACT: studies.form_learner(), _GRID: studies.form_learner_on_grid()}
    bars = bars.assign(**{name: study.predict(t)["prediction"] for name, t in theories.items()})
    gaps = bars[list(theories)].sub(bars["paper_model"], axis=0)
    largest = gaps.abs().max()
    return Section(
        "grid_sum",
        "The paper's bars, and a grid that matches them",
        study.citation,
        [
            f"The exact integrals are up to {largest[_EXACT]:.2f} from the paper's model bars. A "
            "plain sum over a bias of 0, 0.02 … 2 and a gain of 0, 0.5 … 50, with each point "
            f"weighted by its prior density, is within {largest[_GRID]:.3f} of all {len(bars)}. "
            "What matters is its point at a gain of 0, where the meter is a coin toss.",
            "The paper states no grid. This one was found by search, among about 700, so it is a "
            "possible explanation and no confirmation. It is not counted among the checks, and "
            "every other figure here shows the exact integral.",
        ],
        _figure(bars, gaps),
        bars.drop(columns=["experiment", "response"]).melt(
            ["condition", "object"], var_name="source"
        ),
        {"Errors": _errors(study, bars)},
    )


def _errors(study: Study, bars: pd.DataFrame) -> pd.DataFrame:
    """The theory's MSE on a scale of 0 to 10: as printed, exact, and on the grid."""
    printed = studies.published().set_index(["study", "part", "model", "measure"])["value"]
    squares = bars[[_EXACT, _GRID]].sub(bars["response"], axis=0) ** 2
    rows = {}
    for number in (1, 2):
        part = f"Experiment {number}"
        paper = printed[study.name, part, "hierarchical Bayes", "MSE"]
        rows[part] = [paper, *squares[bars["experiment"] == number].mean()]
    children = studies.load("lucas_gopnik_griffiths_2010").select(group="children")
    makers = studies.form_learner, studies.form_learner_on_grid
    rows["Figure 3.3, adults' priors on children"] = [
        printed[children.name, "children", "adults' priors", "MSE"],
        *(10**2 * fit(make(*CHAPTER_3_ADULTS), children).mse for make in makers),
    ]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["paper", _EXACT, _GRID])
    return table.rename_axis("MSE of")


def _figure(bars: pd.DataFrame, gaps: pd.DataFrame) -> Figure:
    figure = Figure((10, 4.2), layout="constrained")
    ax = axes(figure.add_subplot())
    places, conditions = pd.factorize(bars["condition"])
    x = places + _OBJECT_SPACING * (pd.factorize(bars["object"])[0] - 1)
    ax.axhspan(-READ, READ, color=GREY, alpha=0.25, lw=0, label="precision of the digitised bars")
    for name, looks in {_EXACT: THEORY, _GRID: VARIANT}.items():
        ax.plot(x, gaps[name], ls="", ms=5.5, label=name, **looks)
    labels = [textwrap.fill(name, _LABEL_WIDTH) for name in conditions]
    ax.set_xticks(range(len(conditions)), labels, fontsize=9)
    ax.set(xlabel="Experiment and condition, with D, E and F from left to right")
    ax.set_ylabel("Rating here, less the paper's bar")
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    return figure
