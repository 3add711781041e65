"""Preferences as hidden causes (Lucas et al. 2014).

Taking five discs says more about a squirrel's taste when discs are rare (Kushnir, Xu & Wellman).
And a simulated child who has seen enough choices stops assuming that everyone shares her taste
for crackers (Repacholi & Gopnik).
"""

import matplotlib.pyplot as plt
import pandas as pd

import causal_theories as ct
from causal_theories.studies.preference_designs import childhoods, offers

tastes = ct.PreferenceTheory(variance=2.6)
predictions = {}
for discs in (38, 19, 7):
    seen = [ct.Choice("squirrel", chose="disc", among={"disc": discs, "flower": 38 - discs})] * 5
    predictions[discs] = ct.infer(tastes, seen).predict(["disc", "flower", "cylinder"])
sampling = pd.DataFrame(predictions).T.rename_axis("discs among the 38 toys")
print("P(the squirrel's next choice), after it takes five discs")
print(sampling.round(3))

runs = childhoods([1, 5, 10, 20, 50, 100])  # the same 15 simulated children serve both priors
shift = pd.DataFrame({p: offers(runs, same=p)["P(offer cracker)"] for p in (0.9, 0.5)})
shift = shift.groupby("choices").mean().rename_axis(columns="prior P(same tastes)")
print("\nP(the simulated child offers a cracker to an actor who chose broccoli)")
print(shift.round(3))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
colours = ["#0072B2", "#E69F00", "#999999"]
sampling.plot.bar(ax=left, rot=0, color=colours, ylabel="P(next choice)")
left.set_title("Five discs say more when discs are rare")
shift.plot(ax=right, logx=True, style=["o-", "s--"], color=colours, ylabel="P(offer cracker)")
right.set(title="A simulated child learns that tastes differ", xlabel="choices by each relative")
right.set_xticks(shift.index, shift.index)
right.minorticks_off()
for ax in (left, right):
    ax.set_ylim(0, 1)
    ax.spines[["top", "right"]].set_visible(False)
ct.plot.save(figure, "figures/preferences.png")
print("\nSaved figures/preferences.png")
