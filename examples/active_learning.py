"""How much does choosing tests well matter? An ideal learner and a random one, both simulated.

Each must find which of five objects are blickets, and whether the machine needs one of them or two.
"""

import matplotlib.pyplot as plt

import causal_theories as ct

OBJECTS, BUDGET = list("ABCDE"), 16
theory = ct.Mixture(
    {
        "one": ct.BlicketTheory(ct.Threshold(1), min_causes=1),
        "two": ct.BlicketTheory(ct.Threshold(2), min_causes=2),
    }
)

prior = ct.infer(theory, objects=OBJECTS)
firsts = ["A", "AB", "ABC", "ABCD", "ABCDE"]
figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 3.9), layout="constrained")
for about, looks in zip(["all", "structure", "form"], ct.plot.style.line_styles()):
    ct.plot.style.axes(left).plot(ct.information_gain(prior, firsts, about), label=about, **looks)
left.set(title="The first test", xlabel="Objects placed", ylabel="Expected information (bits)")
left.legend(title="About", frameon=False)

for policy, looks in zip(["ideal", "random"], ct.plot.style.line_styles()):
    played = ct.simulate_learner(theory, OBJECTS, policy=policy, budget=BUDGET, episodes=60, seed=0)
    print(played, end="\n\n")

    # An episode that ends early keeps its last entropy.
    entropy = played.steps.pivot(index="trial", columns="episode", values="entropy_after")
    entropy.loc[0] = played.steps["entropy_before"].iloc[0]
    mean = entropy.reindex(range(BUDGET + 1)).ffill().mean(axis=1)
    ct.plot.style.axes(right).plot(mean, label=policy, **looks)
right.set(title="60 simulated episodes", xlabel="Tests", ylabel="Mean entropy (bits)")
right.legend(title="Learner", frameon=False)

ct.plot.save(figure, "figures/active_learning.png")
print("Saved figures/active_learning.png")
