"""Score an agent's log of tests of eight objects against an ideal learner and a random one.

The agent here is simulated. It tries each object alone, then all together, then random pairs, and
reports the objects in the smallest tests that lit the machine. Put a real log in its place.
"""

import numpy as np
import pandas as pd

import causal_theories as ct

OBJECTS, BUDGET, EPISODES = list("ABCDEFGH"), 16, 30
theory = ct.Mixture(
    {
        "any": ct.BlicketTheory(ct.ActivationLaw(), base_rate=0.3, min_causes=2),
        "all": ct.BlicketTheory(ct.AllCauses(), base_rate=0.3, min_causes=2),
    }
)
rng = np.random.default_rng(0)
truths = [ct.infer(theory, objects=OBJECTS).draw(rng) for _ in range(EPISODES)]

rows, right = [], []
for episode, truth in enumerate(truths):
    pairs = [rng.choice(OBJECTS, 2, replace=False) for _ in range(BUDGET - len(OBJECTS) - 1)]
    trials = list(ct.simulate(truth, [*OBJECTS, OBJECTS, *pairs], seed=rng))
    smallest = min(len(trial.names) for trial in trials if trial.outcome)
    answer = {n for t in trials if t.outcome and len(t.names) == smallest for n in t.names}
    right.append(answer == truth.structure)
    rows += [(episode, ", ".join(t.names), t.outcome, ", ".join(sorted(answer))) for t in trials]
log = ct.read_trials(pd.DataFrame(rows, columns=["episode", "objects", "outcome", "answer"]))

steps = ct.replay(theory, log, by="episode", reported="answer")
agent = ct.summarise_replay(steps)
shown = ["trial", "test", "outcome", "possible", "expected_gain", "best_gain", "best_test"]
print(f"The first episode\n{steps[shown].head(BUDGET).round(2).to_string(index=False)}\n")

agent = agent.assign(resolved=agent["resolved_after"].notna(), accuracy=right)
baselines = [
    ct.simulate_learner(theory, OBJECTS, truth=truths, policy=policy, budget=BUDGET, seed=0).means()
    for policy in ("ideal", "random")
]
scores = pd.concat(baselines, axis=1).assign(agent=agent.astype(float).mean())
print(f"Means over {EPISODES} simulated episodes, with the same truths\n{scores.round(2)}")
print(f"\nThe ideal observer's mean belief in the agent's answer: {agent['reported'].mean():.2f}")
