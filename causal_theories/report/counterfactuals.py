"""What would have happened, and which cause people blame."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from .. import studies
from ..fitting import Condition, Fit, Reasoner, Study, fit
from ..plot.fits import side_by_side
from ..plot.style import axes
from .sections import Section, drawn, likeness_of, merits, scores, tidy

_PUBLISHED_STABILITY = 0.53  # of Lucas & Kemp
_ROUNDING = 0.005  # their model's predictions are given to two decimals
_RULES = {
    "conjunctive": "Conjunctive: a win needs both draws",
    "disjunctive": "Disjunctive: a win needs either draw",
}
_RATE_TICKS = [0.2, 0.4, 0.6, 0.8, 1.0]


def sections() -> Iterator[Section]:
    """The stories of Lucas & Kemp, and the two games of Morris et al."""
    yield _stories()
    study = studies.load("morris_2019")
    for structure in _RULES:
        yield _urns(study, structure)


def _stories() -> Section:
    study, published = studies.load("lucas_kemp_2015"), f"stability {_PUBLISHED_STABILITY}"
    fits = {
        published: fit(Reasoner(stability=_PUBLISHED_STABILITY), study),
        "stability fitted": fit(
            lambda stability: Reasoner(stability=stability), study, {"stability": (0, 0.99)}
        ),
        "stability 0": fit(Reasoner(stability=0), study),
    }
    return Section(
        "counterfactuals",
        "Counterfactuals that backtrack (Lucas & Kemp)",
        study.citation,
        [
            study.notes,
            "Each noise term keeps its value in the other world with the probability called "
            "stability. At 0 the actual world is ignored. At 1 no premise here could hold, so the "
            "fit stops at 0.99.",
        ],
        *drawn(side_by_side(fits), "Would have been on", ["stability 0"]),
        {"Scores": scores(fits)},
        [likeness_of(fits[published], _ROUNDING)],
        "People reason back from a counterfactual premise to its causes, and the model has "
        f"r = {fits[published].r:.2f} (Lucas & Kemp 2015).",
    )


class _DeltaP:
    """How much the focal draw raises the chance of winning, in the game that people were told."""

    def ratings(self, condition: Condition) -> dict[str, float]:
        game = condition.questions["focal"].belief(None)
        return {"focal": game.query("win", do={"focal": 1}) - game.query("win", do={"focal": 0})}


class _ClosedForm:
    """Necessity and sufficiency as a formula, which has a value also where a draw is certain."""

    def ratings(self, condition: Condition) -> dict[str, float]:
        game = condition.questions["focal"].belief(None)
        focal, other = game.query("focal"), game.query("alternative")
        either_wins = game.query("win", do={"focal": 0, "alternative": 1}) == 1
        return {"focal": focal if either_wins else 1 - focal + focal * other}


def _urns(study: Study, structure: str) -> Section:
    part = study.select(structure=structure)
    models = {name: Reasoner(measure=name) for name in ("effect size", "necessity and sufficiency")}
    fits = {name: fit(model, part, response="linear") for name, model in models.items()}
    fits["ΔP"] = fit(_DeltaP(), part, response="linear")
    shown = dict(fits)
    fits["necessity and sufficiency, closed form"] = fit(_ClosedForm(), part, response="linear")
    sizes, both, _ = (each.means["prediction"].count() for each in shown.values())
    return Section(
        f"blame_{structure}",
        f"Which draw caused a {structure} win (Morris et al.)",
        study.citation,
        [
            study.notes,
            "Each measure is taken at stability 0, and becomes a rating through a fitted line. The "
            "published correlations are those of Quillien (2020). Where a draw is certain, a "
            "measure may be undefined. That cell is blank, and is not scored. The effect "
            f"size has {sizes} of the 100 cells, and how the paper filled the rest is not known. "
            f"Necessity and sufficiency has {both}; its closed form is the same there, and has "
            "all 100.",
        ],
        _grids(shown, _RULES[structure]),
        tidy(side_by_side(fits)),
        {"Scores": scores(fits)},
        merits(fits, study, structure),
    )


def _grids(fits: dict[str, Fit], title: str) -> Figure:
    """People and each model, as a map over the two rates. An undefined cell is blank."""
    shown = side_by_side(fits)
    people = shown.people
    values = pd.concat([people["response"].rename("people"), shown.models], axis=1)
    figure = Figure((11, 3.1), layout="constrained")
    for place, name in enumerate(values, 1):
        grid = people.assign(value=values[name]).pivot(
            index="alternative_rate", columns="focal_rate", values="value"
        )
        ax = axes(figure.add_subplot(1, len(values.columns), place))
        cells = ax.pcolormesh(
            grid.columns, grid.index, grid, vmin=values.min(axis=None), vmax=values.max(axis=None)
        )
        ax.set(
            xlabel="Rate of the focal draw", aspect="equal", xticks=_RATE_TICKS, yticks=_RATE_TICKS
        )
        ax.set_ylabel("Rate of the other draw" if place == 1 else "")
        ax.set_title(name, fontsize=10)
    figure.colorbar(cells, ax=figure.axes, label="Mean rating", shrink=0.8)
    figure.suptitle(title, fontsize=11)
    return figure
