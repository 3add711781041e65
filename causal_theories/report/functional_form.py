"""The five experiments of Lucas & Griffiths (2010), which are chapter 2 of the dissertation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .. import baselines, studies
from ..fitting import Domains, Fit, Study, fit
from ..fitting.predictions import Model
from ..plot.fits import side_by_side
from .sections import Check, Section, drawn, finding, likeness_of, merits, predictions, scores

MODEL = "hierarchical Bayes"
SHOWN = ["generic prior", "ΔP", "training-blind"]
_RATING = "Mean rating"
_ALWAYS, _NEVER = "always shared across stories", "never shared across stories"
READ = 0.02  # how closely a rating can be read from the paper's figures


def rivals(study: Study) -> dict[str, Fit]:
    """Every baseline, each with the theory's response: its number, clipped, times the scale."""
    fixed: dict[str, Model] = {
        "generic prior": baselines.generic_prior(),
        "training-blind": baselines.TrainingBlind(),
        "ΔP": baselines.DeltaP(),
        "causal power": baselines.CausalPower(),
        "causal support": baselines.CausalSupport(),
        "sparse-and-strong support": baselines.CausalSupport(prior="sparse and strong"),
        "mean strength": baselines.MeanStrength(),
        "deduction": baselines.Deduction(),
        "K2 score": baselines.K2(),
        "PC algorithm": baselines.PC(),
    }
    fits = {name: fit(model, study, response="identity") for name, model in fixed.items()}
    free = {"rate": (0, 1), "start": (0, 1)}
    return fits | {"Rescorla–Wagner": fit(baselines.RescorlaWagner, study, free)}


def _against_rivals(study: Study) -> dict[str, Fit]:
    return {MODEL: fit(studies.form_learner(), study)} | rivals(study)


def sections() -> Iterator[Section]:
    """Figures 2.3 to 2.6, and Experiment 4, which has none."""
    study = studies.load("lucas_griffiths_2010")
    three = study.select(lambda name: name.startswith("2") and "control" not in name)
    first = _experiment(
        study,
        1,
        "The training's blickets are known",
        "People saw one of three training sets and were told which objects were blickets. All "
        "then saw the same test with new objects. The theory has the paper's priors, with "
        "nothing refitted. Its integrals are converged, and they differ a little from the paper's "
        "bars, which a sum over a grid matches (see below). The training-blind means give the "
        "paper's MSE, but not its r.",
    )
    errors = first.tables["Scores"]["mse"]
    yield replace(
        first,
        headline="Training on one set of objects teaches the form of a cause. The theory's mean "
        f"squared error is {errors[MODEL]:.2f}, where ΔP's is {errors['ΔP']:.2f} (Lucas & "
        "Griffiths 2010).",
    )
    yield _experiment(
        study,
        2,
        "The training's blickets are unknown",
        "As in Experiment 1, but people were not told which objects were blickets. The paper's "
        "training-blind MSE seems to leave out the base-rate control: without that condition it "
        f"is {fit(baselines.TrainingBlind(), three).mse:.2f} here. After noisy disjunctive "
        "training people rated D above E, against the theory, as the paper reports.",
    )
    yield _experiment(
        study,
        3,
        "Noise is shown or described",
        "No trial stands for the description in words, so the theory sees only the noisy "
        "disjunctive training there. The two conditions hardly differ, and so a training-blind "
        "prediction, with three free means for six ratings, fits best. With the noise made plain, "
        "people's order of D and E is the theory's, and the reverse of their order after noisy "
        "training in Experiment 2.",
    )
    yield _noise(study.select(experiment=4))
    yield _domains(studies.load("lucas_griffiths_2010_domains"))


def _experiment(study: Study, number: int, title: str, text: str) -> Section:
    fits = _against_rivals(study.select(experiment=number))
    return Section(
        f"figure_2_{number + 2}",
        f"{title} (Experiment {number}, figure 2.{number + 2})",
        study.citation,
        [text],
        *drawn(side_by_side(fits), _RATING, SHOWN),
        {"Scores": scores(fits)},
        [
            *merits(fits, study, f"Experiment {number}"),
            likeness_of(fits[MODEL], READ),
            _order_of_d_and_e(fits[MODEL]),
        ],
    )


def _order_of_d_and_e(theory: Fit) -> Check:
    """The paper predicts that D is above E after conjunctive training, and otherwise below."""
    ratings = theory.predictions.pivot(index="condition", columns="object", values="prediction")
    leads = ratings["D"] - ratings["E"]
    conjunctive = leads.index.str.contains("conjunctive")
    claim = "D is rated above E after conjunctive training, and below it after the others"
    if not conjunctive.any():
        claim = "D is rated below E"
    here = ", ".join(f"{lead:+.2f}" for lead in leads[theory.predictions["condition"].unique()])
    return finding(claim, f"D − E is {here}", ((leads > 0) == conjunctive).all())


def overview() -> Section:
    """The figure that opens the report: Experiment 1, with the theory and one rival."""
    study = studies.load("lucas_griffiths_2010").select(experiment=1)
    models = {MODEL: studies.form_learner(), "ΔP": baselines.DeltaP()}
    shown = side_by_side({name: fit(model, study) for name, model in models.items()})
    people = shown.people.drop(columns="paper_model")
    people["condition"] = "Training:\n" + people["condition"].str.removeprefix("1: ")
    return Section(
        "overview",
        "The same test trials after three kinds of training",
        study.citation,
        [
            "Three groups saw a machine stay off three times for D and once for E, and come on "
            "twice for D with F. Those whose training had shown that it needs two blickets still "
            "rated D as likely to be one. The theory follows them, and ΔP cannot (Lucas & "
            "Griffiths, Experiment 1)."
        ],
        *drawn(shown._replace(people=people), _RATING),
    )


def _noise(study: Study) -> Section:
    design = Study(study.conditions, scale=study.scale)
    models = {MODEL: studies.form_learner(), SHOWN[0]: baselines.generic_prior()}
    people = design.responses.drop(columns="response").merge(study.responses, "left")
    people = people.fillna({"provenance": "not available"})
    shown = predictions(design, models)._replace(people=people)
    rated = people["response"].dropna()  # D, under low noise and under high
    said_low, said_high = rated
    low, high = shown.models[MODEL][rated.index]
    e_low, e_high = shown.models[MODEL][people["object"] == "E"]
    return Section(
        "experiment_4",
        "How often the meter fails (Experiment 4)",
        study.citation,
        [
            "A alone activated the meter 5 times in 6, or once in 6. The paper prints people's "
            "ratings of D only, so its r of .98 over all three objects cannot be checked. The "
            f"theory has the direction of the effect, but {high - low:.1f} points of it where "
            f"people show {said_high - said_low:.1f}. It also predicts that D and E change places: "
            "D's three failures count for little against it once the meter is known to fail often."
        ],
        *drawn(shown, _RATING),
        checks=[
            finding(
                "D is rated higher under high noise", f"{high:.2f} against {low:.2f}", high > low
            ),
            finding(
                "D is below E under low noise, and above it under high noise",
                f"D − E is {low - e_low:+.2f}, then {high - e_high:+.2f}",
                low < e_low and high > e_high,
            ),
        ],
    )


def _domains(study: Study) -> Section:
    theory = studies.form_learner()
    fits = {
        "sharing fitted": fit(lambda shared: Domains(theory, shared), study, {"shared": (0, 1)}),
        _ALWAYS: fit(Domains(theory, 1), study),
        _NEVER: fit(Domains(theory, 0), study),
    } | rivals(study)
    table = fits["sharing fitted"].predictions.query("object == 'D'")
    same = table["condition"].isin(["dax then dax", "meter then meter"])
    kept = table.loc[same, ["prediction", "response"]].mean()
    changed = table.loc[~same, ["prediction", "response"]].mean()
    return Section(
        "figure_2_6",
        "The cover story changes (Experiment 5, figure 2.6)",
        study.citation,
        [
            "After conjunctive training, the test had the same cover story or another. The paper "
            "has no model of this. This project's keeps the learned form in a new domain with some "
            "probability, and otherwise draws a fresh one. Within a story, every version keeps the "
            "form. The fitted one has the effect of the story, but "
            "fits worse than ΔP, which has none, because it overrates the training: "
            f"where the story stays, it rates D {kept['prediction']:.1f} and people "
            f"{kept['response']:.1f}."
        ],
        *drawn(side_by_side(fits), _RATING, [_ALWAYS, _NEVER, "ΔP"]),
        {"Scores": scores(fits)},
        [
            finding(
                "D is rated lower when the story changes",
                f"{changed['prediction']:.1f} against {kept['prediction']:.1f}",
                changed["prediction"] < kept["prediction"],
            )
        ],
    )
