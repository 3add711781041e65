"""Did the falling block open the trap door? (Tenenbaum & Griffiths 2003, figures 1b and 3.)

Under a theory of vibration, a near block is the likelier cause after a short delay and a far one
after a long delay. A model in which belief simply decays with time and distance never crosses over.
The parameters show the shapes, and are not fitted to people's ratings.
"""

import matplotlib.pyplot as plt
import pandas as pd

import causal_theories as ct

DISTANCES, DELAYS = [1, 3, 7, 15], [0.1, 0.3, 0.9, 2.7, 8.1]

door = ct.TrapDoorTheory(coupling=0.5, falloff=0.3, noise_sd=0.3, link_prior=0.05, step=0.1)
models = {
    "Dynamic Bayes net": lambda drop: ct.infer(door, [drop]).causes()["block"],
    "Its limit with no intrinsic noise": ct.baselines.DoorLimit(40, coupling=0.5, falloff=0.3).rate,
    "Decay in time and space": ct.baselines.Decay(odds=10, time=0.9, space=0.09).rate,
}

figure, axes = plt.subplot_mosaic(
    [["nets"] * 3, list(models)], figsize=(12, 7.4), layout="constrained"
)
ct.plot.hypotheses(ct.infer(door, [ct.Drop(distance=7, delay=0.9)]), axes["nets"])
axes["nets"].set_title("The two networks, after a drop at distance 7 with a delay of 0.9 s")

for name, rate in models.items():
    table = pd.DataFrame({x: {t: rate(ct.Drop(x, t)) for t in DELAYS} for x in DISTANCES})
    print(f"{name}: P(link)\n{table.rename_axis(index='delay', columns='distance').round(3)}\n")

    ax = ct.plot.style.axes(axes[name])
    for distance, looks in zip(DISTANCES, ct.plot.style.line_styles()):
        ax.semilogx(table[distance], label=distance, **looks)
    ax.set(title=name, xlabel="Delay (s)", ylabel="P(link)", ylim=(-0.04, 1.04))
    ax.set_xticks(DELAYS, DELAYS)
    ax.minorticks_off()
    ax.legend(title="Distance", frameon=False)

ct.plot.save(figure, "figures/trap_door.png")
print("Saved figures/trap_door.png")
