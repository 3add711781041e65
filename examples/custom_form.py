"""A form of your own: a machine that works with exactly one blicket, and jams with more."""

from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import causal_theories as ct


@dataclass(frozen=True)
class OneOnly(ct.Form):
    reliability: ct.Parameter

    def probability(self, present, absent):
        return np.where(present == 1, self.reliability, 1 - self.reliability)


either = ct.Mixture(
    {
        "exactly one": ct.BlicketTheory(OneOnly(reliability=stats.beta(8, 2))),
        "at least one": ct.BlicketTheory(ct.NoisyOr(stats.beta(8, 2), background=0.1)),
    }
)
posterior = ct.infer(either, "A+ B+ C- AC+ AB- AB- ABC-")
for table in (
    posterior.theories().to_frame(),
    posterior.causes().to_frame(),
    posterior.parameters(),
):
    print(table.round(3), end="\n\n")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 3.8), width_ratios=[4, 3], layout="constrained"
)
ct.plot.beliefs(posterior, left, about="theories").set_title("How many blickets does it take?")
ct.plot.forms(posterior, right).set_title("The form, over both theories")
ct.plot.save(figure, "figures/custom_form.png")
print("Saved figures/custom_form.png")
