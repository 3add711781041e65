"""Backwards blocking (Tenenbaum & Griffiths 2003).

A and B together activate a blicket detector, and then A does so alone. B is never tried again,
yet belief in it falls back to the base rate.
"""

import matplotlib.pyplot as plt

import causal_theories as ct

detector = ct.BlicketTheory(ct.ActivationLaw(), base_rate=1 / 6)
together = ct.infer(detector, "AB+")
blocked = together.update("A+")

print("The theory generates a pgmpy network for each set of blickets.")
for hypothesis in detector.hypotheses(["A", "B"]):
    network = hypothesis.network
    print(f"\nBlickets {hypothesis.name}: prior {hypothesis.prior:.3f}, links {network.edges}")
    print(network.get_cpds("effect"))

print("\nAfter AB+ A+")
print(blocked.hypotheses().round(3))

print("\nP(blicket)")
by_pgmpy = ct.infer(detector, "AB+ A+", engine="pgmpy")
for name, posterior in {"AB+": together, "AB+ A+": blocked, "AB+ A+, by pgmpy": by_pgmpy}.items():
    print(f"  {name:18}A {posterior.causes()['A']:.3f}   B {posterior.causes()['B']:.3f}")

figure, axes = plt.subplot_mosaic(
    [["together", "beliefs"], ["blocked", "beliefs"]],
    figsize=(11.5, 5.4),
    width_ratios=[5, 3],
    layout="constrained",
)
ct.plot.hypotheses(together, axes["together"]).set_title("A and B activate the detector (AB+)")
ct.plot.hypotheses(blocked, axes["blocked"]).set_title("Then A activates it alone (A+)")
ct.plot.beliefs(blocked, axes["beliefs"]).set(
    title="B returns to the base rate", ylabel="P(blicket)"
)
axes["together"].get_legend().remove()
ct.plot.save(figure, "figures/backwards_blocking.png")
print("\nSaved figures/backwards_blocking.png")
