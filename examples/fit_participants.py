"""Fit a base rate to each participant, from a sheet with a row for each person.

The ratings are simulated, so each estimate can be set beside the rate that generated it.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import causal_theories as ct


def detector(rate):
    return ct.BlicketTheory(ct.ActivationLaw(), base_rate=rate)


conditions = {"blocking": ct.Condition("AB+ A+"), "ambiguous": ct.Condition("AB+ AC+")}
columns = {  # what each column of the sheet asked: condition, object, trials seen
    "Q1": ("blocking", "B", 0),
    "Q2": ("blocking", "B", 1),
    "Q3": ("blocking", "B", 2),
    "Q4": ("ambiguous", "A", 2),
    "Q5": ("ambiguous", "C", 2),
}

rng = np.random.default_rng(1)
truth = pd.Series(rng.beta(2, 4, 20), [f"P{i:02}" for i in range(1, 21)])
ideal = [
    [conditions[c].after(k).posterior(detector(rate)).causes()[o] for c, o, k in columns.values()]
    for rate in truth
]
ratings = rng.normal(100 * np.array(ideal), 8).clip(0, 100).round()
ratings[rng.random(ratings.shape) < 0.03] = np.nan
sheet = pd.DataFrame(ratings, truth.index, list(columns)).rename_axis("participant")
sheet.to_csv("simulated_ratings.csv")

responses = ct.read_responses("simulated_ratings.csv", design=columns)
study = ct.Study(conditions, responses, scale=(0, 100), name="simulated")
apart = ct.fit(detector, study, free={"rate": stats.beta(2, 2)}, by="participant")
fits = {
    "a rate each": apart,
    "one rate": ct.fit(detector, study, free={"rate": (0, 1)}),
    "rate 1/2": ct.fit(detector(0.5), study),
}
print(study, apart, sep="\n\n", end="\n\n")
print(ct.fitting.compare(fits, "condition")[["mse", "r", "parameters", "bic", "cv_mse"]].round(2))

figure, ax = plt.subplots(figsize=(4.2, 4.2), layout="constrained")
ax.axline((0, 0), slope=1, color="0.6", linewidth=1, zorder=0)
ax.scatter(truth, apart.parameters["rate"][truth.index], color="#0072B2", s=22)
ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="True base rate", ylabel="Estimated base rate")
ax.set_title("20 simulated participants, 5 ratings each")
ax.spines[["top", "right"]].set_visible(False)
ct.plot.save(figure, "figures/fit_participants.png")
print("\nSaved figures/fit_participants.png")
