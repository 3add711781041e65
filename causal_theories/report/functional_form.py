"""The five experiments of Lucas & Griffiths (2010), which are chapter 2 of the dissertation."""

from __future__ import annotations

from collections.abc import Iterator

from .. import baselines, studies
from ..fitting import Domains, Fit, Study, fit
from ..fitting.predictions import Model
from ..plot.fits import side_by_side
from .sections import Section, drawn, finding, likeness_of, merits, predictions, scores

MODEL = "hierarchical Bayes"
SHOWN = ["generic prior", "ΔP", "training-blind"]
_RATING = "Mean rating"
_READ = 0.02  # how closely a rating can be read from the paper's figures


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
    yield _experiment(
        study,
        1,
        "The training's blickets are known",
        "People saw one of three training sets and were told which objects were blickets. All "
        "then saw the same test with new objects. The theory has the paper's priors, with "
        "nothing refitted. Its integrals are converged, and they differ a little from the paper's "
        "bars, for a reason that is not known. The training-blind means give the paper's MSE, "
        "but not its r.",
    )
    yield _experiment(
        study,
        2,
        "The training's blickets are unknown",
        "As in Experiment 1, but people were not told which objects were blickets. The paper's "
        "training-blind MSE seems to leave out the base-rate control: without that condition it "
        f"is {fit(baselines.TrainingBlind(), three).mse:.2f} here.",
    )
    yield _experiment(
        study,
        3,
        "Noise is shown or described",
        "No trial stands for the description in words, so the theory sees only the noisy "
        "disjunctive training there. The two conditions hardly differ, and so a training-blind "
        "prediction, with three free means for six ratings, fits best.",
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
        [*merits(fits, study, f"Experiment {number}"), likeness_of(fits[MODEL], _READ)],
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
    return Section(
        "experiment_4",
        "How often the meter fails (Experiment 4)",
        study.citation,
        [
            "A alone activated the meter 5 times in 6, or once in 6. The paper prints people's "
            "ratings of D only, so its r of .98 over all three objects cannot be checked. The "
            f"theory has the direction of the effect, but {high - low:.1f} points of it where "
            f"people show {said_high - said_low:.1f}."
        ],
        *drawn(shown, _RATING),
        checks=[
            finding(
                "D is rated higher under high noise", f"{high:.2f} against {low:.2f}", high > low
            )
        ],
    )


def _domains(study: Study) -> Section:
    theory = studies.form_learner()
    fits = {
        "sharing fitted": fit(lambda shared: Domains(theory, shared), study, {"shared": (0, 1)}),
        "always shared": fit(Domains(theory, 1), study),
        "never shared": fit(Domains(theory, 0), study),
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
            "probability, and otherwise draws a fresh one. It has the effect of the story, but "
            "fits worse than ΔP, which has none, because it overrates the training: "
            f"where the story stays, it rates D {kept['prediction']:.1f} and people "
            f"{kept['response']:.1f}."
        ],
        *drawn(side_by_side(fits), _RATING, ["always shared", "never shared", "training-blind"]),
        {"Scores": scores(fits)},
        [
            finding(
                "D is rated lower when the story changes",
                f"{changed['prediction']:.1f} against {kept['prediction']:.1f}",
                changed["prediction"] < kept["prediction"],
            )
        ],
    )
