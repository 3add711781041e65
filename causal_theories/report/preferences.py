"""The four studies of Lucas et al. (2014), "The child as econometrician"."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from .. import studies
from ..fitting import Condition, fit
from ..plot.fits import PAPER, side_by_side
from ..plot.style import GREY, INK, axes
from ..studies import preference_designs
from ..studies.catalogue import table
from ..studies.preference_designs import VARIANCE
from ..theories.preferences.theory import PreferenceTheory
from .colours import THEORY, styles
from .sections import Section, drawn, finding, likeness, likeness_of, merits, scores

_MODEL = "preferences"
_SHARE = "Share of children"
_READ = 0.01  # the last digit of a digitised share
_VARIANCES = [0.25, 0.5, 1, 2, VARIANCE, 4, 8, 16]


class _Guessing:
    """The rival that learns nothing: each option is as likely as any other."""

    def ratings(self, condition: Condition) -> dict[str, float]:
        return {label: 1 / len(asked.test) for label, asked in condition.questions.items()}


def _both(variance: float) -> dict[str, PreferenceTheory]:
    return {
        _MODEL: PreferenceTheory(variance),
        "with an unseen option": PreferenceTheory(variance, unseen=True),
    }


def sections() -> Iterator[Section]:
    """Sampling, graded preferences, whose taste to follow, and that tastes differ."""
    both = _both(VARIANCE)
    fixed = f"The variance of the weights is {VARIANCE}, and nothing is fitted."
    sampling = _choices(
        "kushnir_xu_wellman",
        "Preferences from sampling (Kushnir, Xu & Wellman, figure 4.1a)",
        both,
        f"{fixed} In the second model, each choice also passed over one option that the child "
        "cannot see. The children's shares are digitised to two decimals, which limits how closely "
        "an MSE this small can agree.",
    )
    r = sampling.tables["Scores"]["r"][_MODEL]
    headline = (
        "Children infer a stronger preference from the choice of a rare toy, and the theory has "
        f"r = {r:.2f} (Lucas et al. 2014)."
    )
    yield replace(sampling, headline=headline)
    yield _variance()
    yield _choices("hu_et_al", "Graded preferences (Hu et al.)", both, fixed)
    yield _choices(
        "fawcett_markson",
        "Whose taste to follow (Fawcett & Markson, figure 4.2)",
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


def _variance() -> Section:
    study = studies.load("kushnir_xu_wellman")
    errors = pd.DataFrame(
        [{name: fit(theory, study).mse for name, theory in _both(v).items()} for v in _VARIANCES],
        pd.Index(_VARIANCES, name="variance"),
    )
    errors["guessing"] = guessing = fit(_Guessing(), study).mse
    figure = Figure((6.5, 3.8), layout="constrained")
    ax, looks = axes(figure.add_subplot()), styles(list(errors))
    for name in errors:
        ax.semilogx(errors[name], label=name, ms=5, **looks[name])
    ax.axvline(VARIANCE, color=GREY, ls="--", lw=1, label="the paper's variance")
    ax.set_xticks(_VARIANCES, [f"{variance:g}" for variance in _VARIANCES])
    ax.minorticks_off()
    ax.set(xlabel="Prior variance of the weights", ylabel="Mean squared error", ylim=(0, None))
    ax.legend(frameon=False, fontsize=9, loc="center right")
    ours = errors[_MODEL]
    return Section(
        "figure_4_1b",
        "How much the variance matters (figure 4.1b)",
        study.citation,
        [
            "The error on the study above, as the prior variance of the weights changes. From "
            f"{_VARIANCES[0]} to {_VARIANCES[-1]} it lies between {ours.min():.4f} and "
            f"{ours.max():.4f}, where guessing gives {guessing:.4f}. The paper's own curve "
            "is not shipped, so this has no check."
        ],
        figure,
        errors.reset_index().melt("variance", var_name="source", value_name="mse"),
    )


def _differences() -> Section:
    study, theirs = studies.load("repacholi_gopnik"), table("repacholi_gopnik_model")
    figure, people = Figure((9, 3.8), layout="constrained"), study.responses
    parts, checks = [], []
    runs = preference_designs.childhoods(theirs["choices"].unique().tolist())
    panels = list(map(axes, figure.subplots(1, 2, sharey=True)))
    for ax, (same, rows) in zip(panels, theirs.groupby("prior_same")):
        offered = preference_designs.offers(runs, same)["P(offer cracker)"].groupby("choices")
        ours, errors = offered.mean(), offered.sem()
        paper = rows.set_index("choices")["paper_model"]
        label = f"{_MODEL}: simulated mean ± standard error"
        ax.errorbar(ours.index, ours, errors, capsize=3, ms=4, label=label, **THEORY)
        ax.semilogx(paper, color=INK, marker="o", mfc="white", lw=0.8, label=PAPER)
        for age, share in zip(people["condition"], people["response"]):
            ax.axhline(share, color=GREY, ls="--", lw=1)
            ax.text(1, share + 0.015, f"children, {age}", fontsize=9)
        ax.set_xticks(ours.index, ours.index)
        ax.minorticks_off()
        ax.set(xlabel="Choices seen, by each of two others", ylim=(0, 1))
        ax.set_title(f"Prior P(same preferences) = {same}", fontsize=10)
        points = rows[["prior_same", "choices"]]
        simulated = {"value": list(ours), "se": list(errors), "provenance": "simulated"}
        parts.append(points.assign(source=_MODEL, **simulated))
        parts.append(points.assign(source=PAPER, value=list(paper), provenance="digitised"))
        falls = f"from {ours.max():.2f} to {ours.iloc[-1]:.2f}"
        claim = f"Offers of a cracker fall from above a half to below it (prior {same})"
        gap = likeness(paper, ours, _READ)
        checks += [
            finding(claim, falls, ours.max() > 0.5 > ours.iloc[-1]),
            gap._replace(claim=f"{gap.claim} (prior {same})"),
        ]
    panels[0].set_ylabel("P(offer a cracker)")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    ages = people[["condition", "n", "provenance"]].assign(
        source="people", value=people["response"]
    )
    return Section(
        "repacholi_gopnik",
        "Learning that tastes differ (Repacholi & Gopnik, figure 4.3)",
        study.citation,
        [
            study.notes,
            "The model weighs a theory that everyone has the same preferences against one that "
            "they differ. Each point is the mean of 15 simulated childhoods, with its standard "
            "error. The paper's own standard errors are not shipped. Its foods are "
            "in a supplement that was not available, so the family's tastes are this project's "
            "assumption, and only the shape of the curve can be compared.",
        ],
        figure,
        pd.concat([*parts, ages], ignore_index=True),
        checks=checks,
    )
