"""Find which limited learner each person is, from the graphs that they report after each test.

The people are simulated: half are Neurath's ships, and half use win-stay, lose-sample.
"""

import numpy as np
import pandas as pd

import causal_theories as ct

theory = ct.GraphTheory(form=ct.NoisyOr(0.85, 0.1))
win_stay = ct.learners.WinStayLoseSample(theory)


def ship(steps, power):
    return ct.learners.NeurathsShip(theory, steps=steps, power=power)


# Everyone sees the same eight devices, with six tests of each.
rng, devices = np.random.default_rng(1), []
for problem in range(8):
    truth = ct.infer(theory, objects=["x", "y", "z"]).draw(rng)
    tests = [{name: 1} for name in rng.permutation(list("xyzxyz"))]
    devices.append(ct.simulate(truth, tests, seed=rng).to_frame().assign(problem=problem))
log = ct.read_trials(pd.concat(devices).assign(judgment=None), variables=["x", "y", "z"])
design = ct.Study.from_log(log, reported="judgment", episode="problem")

lapse, parts = ct.fitting.Reported(lapse=0.1), []
for name, learner in {"ship": ship(1.5, 4), "win-stay": win_stay}.items():
    responses = ct.fitting.simulate_study(learner, design, 5, response=lapse, seed=rng).responses
    parts.append(responses.assign(participant=name + " " + responses["participant"].astype(str)))
study = ct.Study(design.conditions, pd.concat(parts), name="simulated")

fits = {
    "ship": ct.fit(ship, study, {"steps": (0, 50), "power": (0, 100)}, by="participant"),
    "win-stay": ct.fit(win_stay, study, by="participant"),
    "ideal": ct.fit(theory, study, by="participant"),
}
bic = pd.DataFrame({name: fit.scores["bic"] for name, fit in fits.items()})
print(study, bic.round(1).assign(best=bic.idxmin(axis=1)), sep="\n\n")
print("\nThe ships were simulated with 1.5 steps, a power of 4 and a lapse of 0.1:")
print(fits["ship"].parameters[["steps", "power", "lapse"]].head(5).round(2))

ct.plot.save(ct.plot.fit(fits), "figures/limited_learners.png")
print("\nSaved figures/limited_learners.png")
