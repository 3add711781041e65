"""The four studies of Lucas et al. (2014), "The child as econometrician"."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from .. import studies
from ..fitting import Condition, fit
from ..plot.fits import PAPER, side_by_side
from ..plot.style import BLUE, GREY, INK, axes
from ..studies import preference_designs
from ..studies.catalogue import table
from ..studies.preference_designs import VARIANCE
from ..theories.preferences.theory import PreferenceTheory
from .sections import Section, drawn, finding, likeness, likeness_of, merits, scores

_MODEL = "preferences"
_SHARE = "Share of children"
_READ = 0.01  # the last digit of a digitised share


class _Guessing:
    """The rival that learns nothing: each option is as likely as any other."""

    def ratings(self, condition: Condition) -> dict[str, float]:
        return {label: 1 / len(asked.test) for label, asked in condition.questions.items()}


def sections() -> Iterator[Section]:
    """Sampling, graded preferences, whose taste to follow, and that tastes differ."""
    both = {
        _MODEL: PreferenceTheory(VARIANCE),
        "with an unseen option": PreferenceTheory(VARIANCE, unseen=True),
    }
    fixed = f"The variance of the weights is {VARIANCE}, and nothing is fitted."
    yield _choices(
        "kushnir_xu_wellman",
        "Preferences from sampling (Kushnir, Xu & Wellman)",
        both,
        f"{fixed} In the second model, each choice also passed over one option that the child "
        "cannot see. The children's shares are digitised to two decimals, which limits how closely "
        "an MSE this small can agree.",
    )
    yield _choices("hu_et_al", "Graded preferences (Hu et al.)", both, fixed)
    yield _choices(
        "fawcett_markson",
        "Whose taste to follow (Fawcett & Markson)",
        {_MODEL: preference_designs.hidden_objects(VARIANCE)},
        "The paper's supplement, with its prior on the hidden objects' features, was not "
        "available. The predictions are therefore not expected to equal the paper's, and nothing "
        "was tuned to bring them closer. They are sampled, and so approximate.",
    )
    yield _differences()


def _choices(name: str, title: str, theories: dict[str, PreferenceTheory], text: str) -> Section:
    study = studies.load(name)
    fits = {label: fit(theory, study) for label, theory in theories.items()}
    fits["guessing"] = fit(_Guessing(), study)
    return Section(
        name,
        title,
        study.citation,
        [study.notes, text],
        *drawn(side_by_side(fits), _SHARE),
        {"Scores": scores(fits)},
        [*merits(fits, study, "all"), likeness_of(fits[_MODEL], _READ)],
    )


def _differences() -> Section:
    study, theirs = studies.load("repacholi_gopnik"), table("repacholi_gopnik_model")
    figure, people = Figure((9, 3.5), layout="constrained"), study.responses
    parts, checks = [], []
    *panels, last = map(axes, figure.subplots(1, 3, sharey=True, width_ratios=[3, 3, 2]))
    for ax, (same, rows) in zip(panels, theirs.groupby("prior_same", sort=False)):
        counts = rows["choices"].tolist()
        ours = preference_designs.repacholi_gopnik(counts, same, VARIANCE)["P(offer cracker)"]
        paper = rows.set_index("choices")["paper_model"]
        ax.semilogx(ours, color=BLUE, marker="o", label=f"{_MODEL} (simulated)")
        ax.semilogx(paper, color=INK, marker="o", mfc="white", ls="--", label=PAPER)
        ax.set_xticks(counts, counts)
        ax.minorticks_off()
        ax.set(xlabel="Choices seen, by each of two others", ylim=(0, 1))
        ax.set_title(f"Prior P(same preferences) = {same}", fontsize=10)
        points = rows[["prior_same", "choices"]]
        parts.append(points.assign(source=_MODEL, value=list(ours), provenance="simulated"))
        parts.append(points.assign(source=PAPER, value=list(paper), provenance="digitised"))
        falls = f"from {ours.max():.2f} to {ours.iloc[-1]:.2f}"
        claim = f"Offers of a cracker fall from above a half to below it (prior {same})"
        gap = likeness(paper, ours, _READ)
        checks += [
            finding(claim, falls, ours.max() > 0.5 > ours.iloc[-1]),
            gap._replace(claim=f"{gap.claim} (prior {same})"),
        ]
    panels[0].set_ylabel("P(offer a cracker)")
    panels[0].legend(frameon=False, fontsize=9, loc="lower left")
    last.bar(people["condition"], people["response"], color=GREY, alpha=0.45)
    last.set_title("Children", fontsize=10)
    ages = people[["condition", "n", "provenance"]].assign(
        source="people", value=people["response"]
    )
    return Section(
        "repacholi_gopnik",
        "Learning that tastes differ (Repacholi & Gopnik)",
        study.citation,
        [
            study.notes,
            "The model weighs a theory that everyone has the same preferences against one that "
            "they differ. Each point is the mean of 15 simulated childhoods. The paper's foods are "
            "in a supplement that was not available, so the family's tastes are this project's "
            "assumption, and only the shape of the curve can be compared.",
        ],
        figure,
        pd.concat([*parts, ages], ignore_index=True),
        checks=checks,
    )
