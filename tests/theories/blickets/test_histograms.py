"""Sums over merged histograms, and integrals that skip and probe, against plain ones."""

import math
from collections import Counter
from itertools import product

import brute
import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import causal_theories as ct
from causal_theories.numerics import row_codes
from causal_theories.theories.blickets.problem import CausesProblem

NAMES = [f"X{i}" for i in range(9)]
GRID = np.linspace(0.05, 1, 64).tolist()
RATES = dict(zip(NAMES, np.linspace(0, 0.8, 9).tolist()))


def dense(names, count, size, seed):
    rng = np.random.default_rng(seed)
    tests = [rng.choice(names, size, replace=False).tolist() for _ in range(count)]
    present = np.array([len(set(test) & set(names[::2])) for test in tests])
    return list(zip(tests, (rng.random(count) < special.expit(3 * (present - 1.5))).tolist()))


@pytest.mark.parametrize(
    ("theory", "known"),
    [
        (ct.BlicketTheory(ct.NoisyOr(ct.Discrete(GRID)), 0.3), {}),
        (ct.BlicketTheory(ct.NoisyOr(ct.Discrete(GRID), 0.1), RATES, 2, 5), {"X2": True}),
        (ct.BlicketTheory(ct.NoisyOr(0.7, 0.1), ct.Discrete(GRID), 1), {"X1": False}),
        (ct.BlicketTheory(ct.Linear(ct.Discrete(GRID)), ct.Discrete([0.2, 0.6])), {}),
    ],
)
def test_merged_histograms_equal_elimination(theory, known):
    merged, other = (
        ct.infer(theory, dense(NAMES, 6, 3, 1), objects=NAMES, known=known, engine=engine)
        for engine in ("enumeration", "elimination")
    )
    assert list(merged.causes()) == approx(list(other.causes()), abs=1e-12)
    assert list(merged.causes() == 0) == list(other.causes() == 0)
    assert merged.log_evidence == approx(other.log_evidence, abs=1e-12)


def test_merged_histograms_of_a_form_that_reads_absent_causes_equal_brute_force():
    names, trials, joint = NAMES[:8], dense(NAMES[:8], 3, 5, 2), Counter()
    for miss in GRID:
        chance = lambda on, every: 1 - miss if on == every and on else 0.2  # noqa: B023, E731
        joint.update(brute.blickets(chance, names, trials))
    theory = ct.BlicketTheory(ct.AllCauses(miss=ct.Discrete(GRID), false_alarm=0.2))
    posterior = ct.infer(theory, trials, objects=names)
    assert list(posterior.causes()) == approx(brute.marginals(joint, names), abs=1e-12)
    assert posterior.log_evidence == approx(math.log(joint.total() / len(GRID)), abs=1e-12)


def test_rows_too_long_for_one_numeral_keep_distinct_codes():
    rows = np.array(list(product([0, 10**9], repeat=6)) * 2)
    assert row_codes(rows).tolist() == list(range(64)) * 2


@pytest.mark.parametrize("seed", [2, 3])
def test_a_steep_sigmoid_takes_few_points_and_agrees_with_a_fine_grid(seed, monkeypatch):
    names, points, solve = NAMES[:5], [], CausesProblem.solve
    trials = dense(names, 30, 3, seed)

    def counting(problem, theory, marginals=True):
        points.append(np.size(theory.form.bias))
        return solve(problem, theory, marginals)

    monkeypatch.setattr(CausesProblem, "solve", counting)
    priors = stats.expon(scale=0.25), stats.expon(scale=3)
    posterior = ct.infer(ct.BlicketTheory(ct.Sigmoid(*priors)), trials, objects=names)
    assert sum(points) < 2**15  # half of the largest lattice, which its steep gaps would call for

    bias, root = np.meshgrid((np.arange(1500) + 0.5) / 300, (np.arange(60) + 0.5) / 8)
    weights = (priors[0].pdf(bias) * priors[1].pdf(root**2) * 2 * root).ravel() / 300 / 8
    log_odds = (root**2).ravel() * (np.arange(4)[:, None] - bias.ravel())
    logs, joint = special.log_expit(np.array([-log_odds, log_odds])), {}
    for causes in brute.subsets(names):
        cells = Counter((int(seen), len(causes & set(placed))) for placed, seen in trials)
        joint[causes] = np.exp(sum(n * logs[cell] for cell, n in cells.items())) @ weights / 32
    assert list(posterior.causes()) == approx(brute.marginals(joint, names), abs=1e-4)
    assert posterior.log_evidence == approx(math.log(sum(joint.values())), abs=1e-4)


@pytest.mark.parametrize("most", [1, 3])
def test_sixty_objects_with_few_causes_are_summed(most):
    names = [f"X{i}" for i in range(60)]
    trials = [(placed, "X7" in placed) for placed, _ in dense(names, 40, 30, 0)]
    posterior = ct.infer(ct.BlicketTheory(ct.ActivationLaw(), max_causes=most), trials)
    assert not posterior.approximate and posterior.causes()["X7"] == approx(1)
