"""Children and adults who learn that a machine needs two blickets, or only one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pandas as pd

from .. import studies
from ..fitting import Fit, fit
from ..plot.fits import side_by_side
from .functional_form import rivals
from .sections import Check, Section, drawn, finding, merits, scores

_SHARE = "Share saying blicket"
_SHOWN = ["generic prior", "training-blind"]


def sections() -> Iterator[Section]:
    """Figure 3.3, and the later experiment with a base rate."""
    yield _figure_3_3()
    yield _with_a_base_rate()


def _tables(parts: Mapping[str, Mapping[str, Fit]]) -> dict[str, pd.DataFrame]:
    return {f"Scores for {group}": scores(fits) for group, fits in parts.items()}


def _children_learn_more(children: Fit, adults: Fit) -> Check:
    asked = "object == 'D' and condition.str.endswith('AND')"
    young = children.predictions.query(asked)["prediction"].item()
    old = adults.predictions.query(asked)["prediction"].item()
    claim = "After AND training, children call D a blicket more than adults do"
    return finding(claim, f"{young:.2f} against {old:.2f}", young > old)


def _figure_3_3() -> Section:
    study, theories = studies.load("lucas_gopnik_griffiths_2010"), studies.age_groups_2010()
    names = {"children": "children's priors", "adults": "adults' priors"}
    parts = {}
    for group in theories:
        part = study.select(group=group)
        parts[group] = {names[whose]: fit(theories[whose], part) for whose in names} | rivals(part)
    checks = [
        check._replace(claim=f"On {group}, {check.claim}")
        for group, fits in parts.items()
        for check in merits(fits, study, group, unit=10)
    ]
    own = {group: parts[group][names[group]] for group in names}
    checks.append(_children_learn_more(*own.values()))
    return Section(
        "figure_3_3",
        "Children and adults (figure 3.3)",
        study.citation,
        [
            study.notes,
            "Each group's priors are those that the paper fitted to it. Beside the paper, MSE is "
            "on a scale of 0 to 10, and so 100 times that in the tables of scores. The values come "
            "from the later paper, which has 83 adults in the AND condition where the dissertation "
            "has 88. The adults' priors fit children worse here than the paper says. The grid sum "
            "above closes about half of that gap, and the paper's conclusion stands either way.",
        ],
        *drawn(side_by_side(*parts.values()), _SHARE, [names["adults"], *_SHOWN]),
        _tables(parts),
        checks,
        "Children learn a conjunctive form more readily than adults do. Priors fitted to each "
        f"group give r = {own['children'].r:.2f} and {own['adults'].r:.2f} (Lucas, Gopnik & "
        "Griffiths 2010).",
    )


def _with_a_base_rate() -> Section:
    study, model = studies.load("lucas_bridgers_griffiths_gopnik_2014"), "the group's own priors"
    parts = {}
    for group, theory in studies.age_groups_2014().items():
        part = study.select(group=group)
        parts[group] = {model: fit(theory, part)} | rivals(part)
    return Section(
        "children_2014",
        "Children and adults who also learn a base rate (2014, Experiment 2)",
        study.citation,
        [
            study.notes,
            "The test is D- D- D- E- DF+ DEF+ DF+. The theory has the paper's gamma priors on "
            "gain and bias, and its beta prior on the base rate. The paper sampled its posterior, "
            "and here it is integrated. The paper's predictions are not shipped. ΔP and causal "
            "power are undefined for G, and are scored without it.",
        ],
        *drawn(side_by_side(*parts.values()), _SHARE, _SHOWN),
        _tables(parts),
        [_children_learn_more(*(fits[model] for fits in parts.values()))],
    )
