"""Blicket theories, one step off the easy case: continuous priors, limits on causes, and draws."""

from functools import partial

import numpy as np
from harness import Workload
from inference import BIAS, GAIN, NOISY, simulated

import causal_theories as ct

METER = ct.BlicketTheory(ct.Sigmoid(BIAS, GAIN))


def placements(theory, objects, count, size, seed):
    """So many simulated trials, each of ``size`` objects."""
    rng, names = np.random.default_rng(seed), [f"X{i}" for i in range(objects)]
    tests = [rng.choice(names, size, replace=False) for _ in range(count)]
    return names, simulated(theory, tests, names, seed)


def causes(theory, names, trials):
    return ct.infer(theory, trials, objects=names, engine="exact").causes()


def workloads(seed):
    two_needed = ct.BlicketTheory(ct.Sigmoid(1.5, 3))
    for objects in (12, 16, 20):
        yield Workload(
            f"Sigmoid with two continuous priors, 30 trials of 5 of {objects} objects",
            partial(causes, METER, *placements(two_needed, objects, 30, 5, seed)),
        )
    for most in (1, 3):
        theory = ct.BlicketTheory(NOISY.form, max_causes=most)
        yield Workload(
            f"60 trials of 30 of 60 objects, max_causes={most}",
            partial(causes, theory, *placements(theory, 60, 60, 30, seed)),
        )
    posterior = ct.infer(METER, placements(two_needed, 8, 16, 3, seed)[1])
    yield Workload(
        "10,000 draws under two continuous priors, 8 objects",
        lambda: posterior.sample(10_000, seed)["gain"],
    )
