"""Two children throw stones, and the bottle breaks. Would it have, had Suzy not thrown?

A learner who is unsure whether Billy can hit anything must average over that. The trials are made
up for the illustration.
"""

import matplotlib.pyplot as plt
import numpy as np

import causal_theories as ct

form = ct.NoisyOr(strength=0.5, background=0.05)
theory = ct.BlicketTheory(form)
children, both_threw = ["Suzy", "Billy"], (["Suzy", "Billy"], True)
histories = {
    "Billy has hit 3 of 3": [(["Billy"], True)] * 3,
    "Billy has never thrown": [],
    "Billy has hit 0 of 3": [(["Billy"], False)] * 3,
}

figure, (left, right) = plt.subplots(
    1, 2, figsize=(12, 3.8), width_ratios=(3, 2), layout="constrained"
)
stabilities = np.linspace(0, 1, 21)
for history, trials in histories.items():
    posterior = ct.infer(theory, [(["Suzy"], True), *trials], objects=children)
    breaks = [
        posterior.counterfactual("effect", actual=both_threw, do={"Suzy": 0}, stability=stability)
        for stability in stabilities
    ]
    blame = ct.causal_judgment(posterior, "effect", actual=both_threw, measure="attribution")
    print(history)
    print(f"  It would have broken without Suzy  {breaks[-1]:.3f}")
    print(f"  Suzy's stone broke it              {blame['Suzy']:.3f}")
    right.plot(stabilities, breaks, label=history)
right.set(xlabel="Stability", ylabel="P(it would have broken without Suzy)", ylim=(0, 1))
right.legend(frameon=False, loc="upper left")

known = ct.infer(ct.CausalModel({"Suzy": 0.5, "Billy": 0.5, "breaks": form.of(children)}))
twin = known.best().twin_network(do={"Suzy": 0}, forced={"Suzy": 1, "Billy": 1})
ct.plot.hypothesis(twin, left).set_title("The twin network, if both can hit")

ct.plot.save(figure, "figures/counterfactuals.png")
print("Saved figures/counterfactuals.png")
