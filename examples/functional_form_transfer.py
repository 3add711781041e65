"""Learning how a machine works, and carrying it to new objects (Lucas & Griffiths 2010).

Two learners see the same test. The one who first saw that it takes two blickets concludes that D
is a blicket. The one who saw that one is enough concludes that it is not.
"""

import matplotlib.pyplot as plt
import pandas as pd
from scipy import stats

import causal_theories as ct

meter = ct.BlicketTheory(
    ct.Sigmoid(bias=stats.expon(scale=1 / 4.329), gain=stats.expon(scale=1 / 0.299))
)
TRAINING = {
    "Conjunctive": ("A- B- C- AB- AC+ BC-", {"A": True, "B": False, "C": True}),
    "Disjunctive": ("A+ B- C- AB+ AC+ BC-", {"A": True, "B": False, "C": False}),
}
TEST = "D- D- D- E- DF+ DF+"

figure, axes = plt.subplots(2, 2, figsize=(10, 7), width_ratios=[2, 3], layout="constrained")
figure.get_layout_engine().set(hspace=0.08, wspace=0.05)
blickets = {}
for (name, (trials, known)), (left, right) in zip(TRAINING.items(), axes):
    trained = ct.infer(meter, trials, known=known)
    tested = ct.infer(trained.transfer(), TEST)
    blickets[name] = tested.causes()
    print(f"{name} training: {trials}\n{trained.parameters().round(2)}\n")

    ct.plot.forms(trained, left).set(title=f"{name} training\n{trials}", ylabel="P(activation)")
    ct.plot.beliefs(tested, right).set(
        title=f"The test, with new objects\nP(D is a blicket) ends at {blickets[name]['D']:.2f}",
        ylabel="P(blicket)",
    )

print(f"P(blicket) after the test {TEST}\n{pd.DataFrame(blickets).T.round(3)}")
ct.plot.save(figure, "figures/functional_form_transfer.png")
print("\nSaved figures/functional_form_transfer.png")
