"""The dissertation's figures of the theory's forms, its robustness and its individuals."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import baselines, studies
from ..fitting import fit, simulate_study
from ..forms import ActivationLaw, NoisyOr, Sigmoid, Threshold
from ..plot.style import BLUE, INK, axes
from ..studies.models import MEAN_BIAS, MEAN_GAIN
from .colours import THEORY, VARIANT
from .functional_form import MODEL, rivals
from .sections import Section, finding, merits, scores

_SOURCE = "Lucas (2010), dissertation, chapter 2, published as Lucas & Griffiths (2010)."
_INDIVIDUALS = 5000  # which gives each share a standard error of 0.007 at most
_KEY = (0.01, 0.1, 0.5)  # the shares of people in the legend
_AREA = 800  # of the dot that everyone would make, in square points


def sigmoids() -> Section:
    """Figure 2.2."""
    pairs = {
        "Deterministic OR": (Sigmoid(0.5, 20), ActivationLaw()),
        "Deterministic AND": (Sigmoid(1.5, 20), Threshold(2)),
        "Noisy-OR, strength 0.8": (Sigmoid(0.81, 7.37), NoisyOr(0.8)),
    }
    figure, parts = Figure((8.5, 2.9), layout="constrained"), []
    counts, between = np.arange(4), np.linspace(0, 3, 200)
    for ax, (name, (sigmoid, form)) in zip(figure.subplots(1, 3, sharey=True), pairs.items()):
        values = {"sigmoid": sigmoid.probability(counts, 0), "exact": form.probability(counts, 0)}
        parts.append(pd.DataFrame({"form": name, "causes": counts, **values}))
        axes(ax).plot(between, sigmoid.probability(between, 0), color=BLUE, label="sigmoid")
        ax.plot(counts, values["exact"], "s", color=INK, label="exact form")
        ax.set_title(f"{name}\nbias {sigmoid.bias:g}, gain {sigmoid.gain:g}", fontsize=10)
        ax.set(xticks=counts, xlabel="Causes present")
    figure.axes[0].set_ylabel("P(effect)")
    figure.axes[0].legend(frameon=False, fontsize=9, loc="lower right")
    table = pd.concat(parts, ignore_index=True)
    gap = (table["sigmoid"] - table["exact"]).abs().max()
    return Section(
        "figure_2_2",
        "One family of forms (figure 2.2)",
        _SOURCE,
        ["The theory's forms are sigmoids in the number of causes present. It learns which."],
        figure,
        table.melt(["form", "causes"], var_name="source"),
        checks=[finding("Sigmoids come close to all three forms", f"within {gap:.3f}", gap < 0.05)],
    )


def robustness() -> Section:
    """Figure 2.7."""
    nine = studies.load("lucas_griffiths_2010").select(experiment=[1, 2, 3])
    study = nine.select(lambda name: "words" not in name)
    generic = fit(baselines.generic_prior(), nine)
    refit = fit(studies.form_learner, study, {"mean_bias": (0.05, 2), "mean_gain": (0.5, 10)})
    fits = {MODEL: fit(studies.form_learner(), study), "refitted": refit} | rivals(study)
    fits["generic prior, refitted"] = fit(baselines.generic_prior, study, {"alpha": (0, 10)})
    grid = {"mean_bias": np.linspace(0.15, 0.5, 15), "mean_gain": np.linspace(2.5, 5, 11)}
    mse = refit.sensitivity({name: values.round(3).tolist() for name, values in grid.items()})

    figure = Figure((6.5, 4.4), layout="constrained")
    ax = figure.add_subplot()
    filled = ax.contourf(mse.index, mse.columns, mse.T, levels=12, cmap="Greys", alpha=0.7)
    figure.colorbar(filled, label="Mean squared error")
    ax.plot(MEAN_BIAS, MEAN_GAIN, ls="", ms=8, label="the paper's priors", **THEORY)
    ax.plot(*refit.parameters, ls="", ms=8, label="refitted", **VARIANT)
    ax.set(xlabel="Prior mean of the bias", ylabel="Prior mean of the gain")
    ax.legend(fontsize=9, loc="upper left")
    across = {"bias": np.ptp(mse, axis=0).mean(), "gain": np.ptp(mse, axis=1).mean()}
    return Section(
        "figure_2_7",
        "How much the priors matter (figure 2.7)",
        _SOURCE,
        [
            "The error over Experiments 1 to 3, without the condition in which noise was described "
            "in words. Experiment 4 is left out, because only its ratings of D are shipped. The "
            f"paper's priors give {fits[MODEL].mse:.3f}, and the best here give {refit.mse:.3f}.",
            "The paper leaves that condition out of this map only, so the generic prior is set "
            f"beside the paper on all nine, where its MSE is {generic.mse:.3f}. The table of "
            "scores is for the eight.",
        ],
        figure,
        mse.stack().rename("mse").reset_index(),
        {"Scores": scores(fits)},
        [
            *merits({"generic prior": generic}, nine, "nine conditions"),
            finding(
                "The mean bias matters more than the mean gain",
                f"MSE spans {across['bias']:.2f} against {across['gain']:.2f}",
                across["bias"] > across["gain"],
            ),
        ],
    )


def individuals() -> Section:
    """Figure 2.8."""
    study = studies.load("lucas_griffiths_2010").select(experiment=1, object=["D", "E"])
    simulated = simulate_study(
        studies.form_learner(), study, _INDIVIDUALS, step=1, matching=True, seed=0
    )
    figure, parts = Figure((9, 3.4), layout="constrained"), {}
    groups = simulated.responses.groupby("condition", sort=False)
    for ax, (name, rows) in zip(figure.subplots(1, 3, sharey=True), groups):
        pairs = rows.pivot(index="participant", columns="object", values="response").astype(int)
        parts[name] = pairs.value_counts(normalize=True).sort_index().rename("share")
        ratings = parts[name].index.to_frame()
        axes(ax).scatter(
            ratings["D"], ratings["E"], _AREA * parts[name], color=BLUE, alpha=0.75, lw=0
        )
        ax.set(xlim=(-1, 11), ylim=(-1, 11), xticks=[0, 5, 10], yticks=[0, 5, 10])
        ax.set_xlabel("Rating of D")
        ax.set_title(name, fontsize=10)
    figure.axes[0].set_ylabel("Rating of E")
    key = [ax.scatter([], [], _AREA * share, color=BLUE, alpha=0.75, lw=0) for share in _KEY]
    labels = [f"{share:.0%}" for share in _KEY]
    figure.legend(
        key,
        labels,
        title="Simulated\npeople",
        loc="outside right center",
        frameon=False,
        labelspacing=1.8,
    )
    return Section(
        "figure_2_8",
        "Simulated individuals (figure 2.8)",
        _SOURCE,
        [
            f"In each condition of Experiment 1, each of {_INDIVIDUALS:,} simulated people draws "
            "one bias and gain from the posterior, and rates the objects under that form alone, to "
            "the nearest point. The paper sets real individuals beside these. Their ratings are "
            "not shipped, so this is the model's half of the figure."
        ],
        figure,
        pd.concat(parts, names=["condition"]).reset_index(),
    )
