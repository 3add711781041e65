"""Many posteriors in one call, beside a loop over `infer` and, where it is installed, memo."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
from harness import Workload
from inference import NOISY, random_trials, simulated
from scipy import stats

import causal_theories as ct

STRENGTHS = np.linspace(0.01, 0.99, 1000)
UNIFORM = stats.uniform()


def row(theory, trials, **options):
    posterior = ct.infer(theory, trials, **options)
    return [posterior.log_evidence, *posterior.causes()]


def values(name, background, target, seed):
    names, trials = random_trials(NOISY, 4, seed)

    def theory(strength):
        return ct.BlicketTheory(ct.NoisyOr(strength, background), NOISY.base_rate)

    peers = {"A loop": lambda: [row(theory(s), trials, objects=names) for s in STRENGTHS]}
    if background is not UNIFORM and find_spec("memo"):
        from memo_sweep import sweep

        peers["memo under vmap"] = lambda: sweep(names, trials, STRENGTHS)
    return Workload(
        name,
        lambda: ct.sweep(theory(0.5), trials, {"strength": STRENGTHS}, objects=names),
        peers,
        {"A loop": target, "memo under vmap": 1},
        1e-4,  # the promised error of an integral; memo sums in float32
    )


def participants(seed):
    """A log of 1,000 simulated people, each of whom makes 20 trials with 6 objects."""
    rng, names, rows = np.random.default_rng(seed), [f"X{i}" for i in range(6)], []
    for person in range(1000):
        tests = [rng.permutation(names)[: rng.integers(1, 5)] for _ in range(20)]
        rows += [(person, ", ".join(p), seen) for p, seen in simulated(NOISY, tests, names, rng)]
    log = ct.read_trials(pd.DataFrame(rows, columns=["participant", "objects", "outcome"]))

    def workload(name, theory):
        return Workload(
            f"A posterior for each of 1,000 participants{name}",
            lambda: ct.sweep(theory, log),
            {"A loop": lambda: [row(theory, seen) for _, seen in log.groupby("participant")]},
            {"A loop": 10},
            1e-4,
        )

    yield workload("", NOISY)
    yield workload(", uncertain strength", ct.BlicketTheory(ct.NoisyOr(UNIFORM, 0.05), 1 / 6))


def workloads(seed):
    yield values("Sweep of 1,000 strengths", 0.05, 100, seed)
    yield values("Sweep of 1,000 strengths, uncertain background", UNIFORM, 0, seed)
    yield from participants(seed)
