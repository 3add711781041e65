"""Carrying "each works alone, but not together" to new objects (Shanks & Darby's pattern).

Two learners see that pattern in two pairs of objects. Then X and Y each work alone. Will they work
together? A learner of circuits has found which shapes of rule are common, and expects not. The
sigmoid can only count causes, and more of them never make the effect less likely.
"""

import pandas as pd
from scipy import stats

import causal_theories as ct

LEARNERS = {
    "circuits": ct.NoisyLogical(rarity=ct.Discrete([0.05, 0.5, 0.95]), by_shape=True),
    "sigmoid": ct.BlicketTheory(
        ct.Sigmoid(bias=stats.expon(scale=1 / 4.329), gain=stats.expon(scale=1 / 0.299))
    ),
}
TRAINING = ["A+*4 B+*4 AB-*4 {}-*4", "C+*4 D+*4 CD-*4 {}-*4"]
TEST = "X+*4 Y+*4 {}-*4"

together, tested = {}, {}
for name, untrained in LEARNERS.items():
    trained = untrained
    for trials in TRAINING:
        trained = ct.infer(trained, trials).transfer()
    tested[name] = ct.infer(trained, TEST)
    together[name] = {
        "untrained": ct.infer(untrained, TEST).predict("XY"),
        "trained": tested[name].predict("XY"),
    }

print(f"P(X and Y work together), after {TEST}\n{pd.DataFrame(together).round(3)}")
print(f"\nThe rarity of each shape of term\n{tested['circuits'].parameters().round(2)}")
ct.plot.save(ct.plot.hypotheses(tested["circuits"], top=4), "figures/negative_patterning.png")
print("\nSaved figures/negative_patterning.png")
