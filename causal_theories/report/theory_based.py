"""Figures 1 to 3 of Tenenbaum & Griffiths (2003). There are no human values for them."""

from __future__ import annotations

from collections.abc import Iterator

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import baselines, plot, studies
from ..fitting import Study
from ..forms import ActivationLaw
from ..inference import infer
from ..plot.style import PROBABILITY_AXIS, axes
from ..theories.blickets.theory import BlicketTheory
from ..theories.trapdoor import Drop, TrapDoorTheory
from .sections import Section, drawn, finding, predictions, tidy

_DOOR = TrapDoorTheory(coupling=0.5, falloff=0.3, noise_sd=0.3, link_prior=0.05, step=0.1)
_RATES = {"rare": 1 / 6, "common": 5 / 6, "rare and ambiguous": 1 / 6}


def sections() -> Iterator[Section]:
    """The hypothesis spaces, backwards blocking and the trap door."""
    blocking = studies.load("tenenbaum_griffiths_2003")
    yield _hypotheses(blocking)
    yield _blocking(blocking)
    yield _trap_door(studies.load("tenenbaum_griffiths_2003_trap_door"))


def _hypotheses(study: Study) -> Section:
    posteriors = {
        "(a) The blicket detector, after AB+ A+": infer(
            BlicketTheory(ActivationLaw(), _RATES["rare"]), "AB+ A+"
        ),
        "(b) The trap door, after a drop at distance 7 and a delay of 0.9 s": infer(
            _DOOR, [Drop(7, 0.9)]
        ),
    }
    figure = Figure((10, 5.6))
    # A drawing is scaled to the room that its axes have when it is made.
    panels = [figure.add_axes((0.01, 0.6, 0.98, 0.34)), figure.add_axes((0.01, 0.06, 0.98, 0.42))]
    for ax, (title, posterior) in zip(panels, posteriors.items()):
        plot.hypotheses(posterior, ax, columns=4).set_title(title, fontsize=10)
    tables = {panel: posterior.hypotheses() for panel, posterior in zip("ab", posteriors.values())}
    return Section(
        "tg_figure_1",
        "Theories generate the hypotheses (2003, figure 1)",
        study.citation.removesuffix(" Section 2."),
        [
            "The activation law allows four networks for two objects; here a sixth of objects are "
            "blickets. The theory of vibration allows two dynamic networks for a drop. The paper "
            "draws the networks alone, and this figure adds their probabilities."
        ],
        figure,
        pd.concat(tables, names=["panel"]).reset_index(),
    )


def _blocking(study: Study) -> Section:
    from scipy.stats import uniform

    bayes = pd.concat(
        study.select(name).predict(BlicketTheory(ActivationLaw(), rate))
        for name, rate in _RATES.items()
    ).reset_index(drop=True)
    rivals = {
        "Bayes, base rate learned": BlicketTheory(ActivationLaw(), uniform()),
        "deduction": baselines.Deduction(),
        "Rescorla–Wagner": baselines.RescorlaWagner(),
        "K2 score": baselines.K2(),
        "PC algorithm": baselines.PC(),
    }
    shown = predictions(study, rivals)
    shown.models.insert(0, "Bayes", bayes["prediction"])
    shown = shown._replace(caveats={"Rescorla–Wagner": ["a weight, not a probability"]})
    p = bayes.set_index(["condition", "after", "object"])["prediction"].to_dict()
    rise = {name: p[name, 1, "B"] - p[name, 0, "B"] for name in ("rare", "common")}
    back = {name: p[name, 2, "B"] for name in rise}
    a, b, c = (p["rare and ambiguous", 2, name] for name in "ABC")
    checks = [
        finding(
            "Both objects rise after AB+, and more when blickets are rare",
            f"by {rise['rare']:.2f} and {rise['common']:.2f}",
            rise["rare"] > rise["common"] > 0,
        ),
        finding(
            "B returns to its baseline after A+",
            f"{back['rare']:.3f} and {back['common']:.3f}",
            all(abs(back[name] - p[name, 0, "B"]) < 1e-9 for name in back),
        ),
        finding("After AB+ AC+, A is likely but not certain", f"{a:.2f}", 0.5 < a < 0.99),
        finding(
            "B and C then lie between the baseline and 0.5",
            f"{b:.2f}",
            all(p["rare and ambiguous", 0, "B"] < each < 0.5 for each in (b, c)),
        ),
    ]
    return Section(
        "tg_figure_2",
        "Backwards blocking (2003, figure 2)",
        study.citation,
        [
            study.notes,
            "The trials are AB+ A+, or AB+ AC+ in the ambiguous condition, and beliefs are shown "
            "after 0, 1 and 2 of them. The paper fitted the base rate to people's first ratings. "
            "Here it is the true 1/6 or 5/6, or is learned from the 12 objects under a uniform "
            "prior. The other models ignore those objects, and Rescorla–Wagner has a rate of 0.5.",
        ],
        *drawn(shown, "P(blicket), or weight"),
        checks=checks,
        headline="Backwards blocking: B falls back to its base rate once A explains the "
        "effect (Tenenbaum & Griffiths 2003).",
    )


def _trap_door(study: Study) -> Section:
    shown = predictions(
        study,
        {
            "Dynamic Bayes net": _DOOR,
            "Its limit with no intrinsic noise": baselines.DoorLimit(40, 0.5, 0.3),
            "Decay in time and space": baselines.Decay(odds=10, time=0.9, space=0.09),
        },
    )
    design, models = shown.people, shown.models
    figure = Figure((10, 3.4), layout="constrained")
    leads = {}  # of the nearest drop over the farthest, by delay
    for ax, name in zip(figure.subplots(1, 3, sharey=True), models):
        curves = design.assign(p=models[name]).pivot(index="delay", columns="distance", values="p")
        # Distances are ordered, and are no models, so they take greys and leave the colours alone.
        greys = mpl.colormaps["Greys"](np.linspace(1, 0.4, curves.shape[1]))
        for distance, grey, marker in zip(curves, greys, "osD^", strict=True):
            label = f"distance {distance}"
            axes(ax).semilogx(curves[distance], color=grey, marker=marker, ms=5, label=label)
        ax.set_xticks(curves.index, curves.index)
        ax.minorticks_off()
        ax.set(xlabel="Delay (s)", ylim=PROBABILITY_AXIS)
        ax.set_title(name, fontsize=10)
        leads[name] = curves.iloc[:, 0] - curves.iloc[:, -1]
    figure.axes[0].set_ylabel("P(link)")
    figure.axes[-1].legend(frameon=False, fontsize=9)
    net, limit, decay = leads.values()
    checks = [
        finding(
            f"Near beats far at short delays, and loses at long ones, in {what}",
            f"distance 1 leads 15 by {lead.iloc[0]:.2f}, then trails by up to {-lead.min():.2f}",
            lead.iloc[0] > 0 > lead.iloc[-1],
        )
        for what, lead in (("the net", net), ("its limit", limit))
    ]
    checks.append(finding("Decay never crosses over", "near always leads", (decay > 0).all()))
    return Section(
        "tg_figure_3",
        "The trap door (2003, figure 3)",
        study.citation,
        [
            study.notes,
            "The equations are rebuilt from the paper's prose. The parameters are chosen to show "
            "the shapes and are fitted to nothing, so only the pattern can be compared. The paper "
            "takes the door's own noise to zero. Taken literally that makes every posterior 1, so "
            "the limit here lets the prior odds absorb the chance of an opening with no link.",
        ],
        figure,
        tidy(shown),
        checks=checks,
        headline="A block that lands near a trap door is the better cause after a short delay, "
        "and a far one after a long delay (the same paper).",
    )
