"""Graph theories with what a brute-force sum needs to know of them, and random trials."""

import math
from itertools import permutations

import numpy as np
import pandas as pd

import causal_theories as ct

FORM = ct.NoisyOr(0.8, 0.1)
NAMES = ["bad habit", "Würfel", "y", "z"]
LINKS = list(permutations(NAMES, 2))
STRENGTH = dict(zip(LINKS, np.linspace(0.3, 0.95, 12)))
TYPES = dict(zip(NAMES, ["habit", "disease", "disease", "symptom"]))
HABIT, D1, D2, SYMPTOM = NAMES


def noisy(name, on, blockers):
    return (1 - 0.9 * 0.2 ** len(on)) * 0.2 ** len(blockers)


def clinic(name, on, blockers):
    if name == HABIT:
        return 0.3
    if name == SYMPTOM:
        return 1 / (1 + math.exp(-2 * (len(on) - 0.7))) * 0.4 ** len(blockers)
    return 1 - 0.9 * math.prod(1 - STRENGTH[cause, name] for cause in on)


CASES = {
    "all DAGs": (
        ct.GraphTheory(form=FORM),
        NAMES[:3],
        dict.fromkeys(permutations(NAMES[:3], 2), (1, 1, 0)),
        noisy,
    ),
    "signs and constraints": (
        ct.GraphTheory(
            [ct.Relation("v", "v", 0.4, "unknown")],
            FORM,
            required=[(D1, D2)],
            forbidden=[(HABIT, D2)],
        ),
        dict.fromkeys(NAMES[:3], "v"),
        dict.fromkeys(permutations(NAMES[:3], 2), (0.6, 0.2, 0.2))
        | {(D1, D2): (0, 1, 1), (HABIT, D2): (1, 0, 0)},
        noisy,
    ),
    "typed": (
        ct.GraphTheory(
            [
                ct.Relation("habit", "disease", 0.3),
                ct.Relation("disease", "disease", 0.2),
                ct.Relation("disease", "symptom", 0.5),
                ct.Relation("habit", "symptom", 0.4, sign="preventive"),
            ],
            {"disease": ct.NoisyOr(STRENGTH, 0.1), "symptom": ct.Sigmoid(0.7, 2, prevention=0.6)},
            rates={"habit": 0.3},
        ),
        TYPES,
        dict.fromkeys([(HABIT, D1), (HABIT, D2)], (0.7, 0.3, 0))
        | dict.fromkeys([(D1, D2), (D2, D1)], (0.8, 0.2, 0))
        | dict.fromkeys([(D1, SYMPTOM), (D2, SYMPTOM)], (0.5, 0.5, 0))
        | {(HABIT, SYMPTOM): (0.6, 0, 0.4)},
        clinic,
    ),
}


def random_trials(names, seed, blanks=0.0, count=8):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(2, size=(count, len(names))), columns=list(names))
    forced = pd.DataFrame(rng.random(frame.shape) < 0.25, columns=frame.columns)
    frame = frame.mask((rng.random(frame.shape) < blanks) & ~forced)
    rows = [
        (row[~do].dropna().to_dict(), row[do].to_dict())
        for (_, row), (_, do) in zip(frame.iterrows(), forced.iterrows())
    ]
    return ct.Trials(frame, do=forced), rows
