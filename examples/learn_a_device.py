"""Learn the wiring of a four-part device by switching its parts on, one at a time.

The learner knows neither how reliable the wires are nor how often a part starts by itself. The
trials are simulated.
"""

import matplotlib.pyplot as plt
import networkx as nx
from scipy import stats

import causal_theories as ct

wiring = nx.DiGraph([("crank", "gear"), ("gear", "bell"), ("gear", "flag")])
device = ct.Candidates({"device": wiring}, ct.NoisyOr(strength=0.85, background=0.1))
trials = ct.simulate(device, [{part: 1} for part in wiring] * 6, seed=1)

learner = ct.GraphTheory(form=ct.NoisyOr(strength=stats.uniform(), background=stats.uniform()))
posterior = ct.infer(learner, trials)

print(f"P(link) after {len(trials)} simulated trials\n{posterior.edges().round(2)}\n")
print(posterior.hypotheses(3)[["posterior"]].round(3), end="\n\n")
print(posterior.parameters().round(2), end="\n\n")
print(f"P(bell | do(crank)) = {posterior.query('bell', do={'crank': 1}):.2f}")
tests = [{part: 1} for part in wiring]
print(f"\nBits from one more test\n{ct.information_gain(posterior, tests).round(3).to_string()}")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained")
ct.plot.hypothesis(wiring, left).set_title("The device")
ct.plot.hypothesis(posterior, right).set_title(f"Beliefs after {len(trials)} simulated trials")
ct.plot.save(figure, "figures/learn_a_device.png")
