"""Score an agent that reads and writes text, against an ideal learner and a random one.

The agent here is a script. It tries each object alone. If none works, it leaves out each in turn
from the whole set. Put a call to a language model in its place.
"""

import re

import causal_theories as ct

OBJECTS = list("ABCDE")
theory = ct.Mixture(
    {
        "any": ct.BlicketTheory(ct.ActivationLaw(), min_causes=1),
        "all": ct.BlicketTheory(ct.AllCauses(), min_causes=1),
    }
)


def agent(transcript):
    """From all that has been said so far to the next reply."""
    lit = [said == "comes on" for said in re.findall("machine (comes on|stays off)", transcript)]
    alone, left_out = lit[: len(OBJECTS)], lit[len(OBJECTS) :]
    if len(alone) < len(OBJECTS):
        return f"test: {OBJECTS[len(alone)]}"
    if any(alone):
        return "answer: " + ", ".join(name for name, on in zip(OBJECTS, alone) if on)
    if len(left_out) < len(OBJECTS) and "No tests are left" not in transcript:
        return "test: " + ", ".join(name for name in OBJECTS if name != OBJECTS[len(left_out)])
    not_needed = [name for name, on in zip(OBJECTS, left_out) if on]
    return "answer: " + ", ".join(name for name in OBJECTS if name not in not_needed)


game = ct.TextGame(ct.Game(theory, OBJECTS, budget=8))
report = ct.score_agent(game, agent, episodes=40, seed=0)

print(f"The first episode\n\n{report.transcripts[1]}\n\n{report}")
gaps = report.differences().xs("ideal", level="baseline").loc[["accuracy", "tests", "entropy"]]
print(f"\nThe agent less the ideal learner, on the same tasks\n{gaps.round(2)}")
ct.plot.save(report.plot(), "figures/agent.png")
print("Saved figures/agent.png")
