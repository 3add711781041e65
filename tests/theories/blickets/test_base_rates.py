"""A base rate for each object, and limits on the number of causes."""

import math
from itertools import combinations

import brute
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

RATES = {"A": 0.1, "B": 0.5, "C": 0.5, "D": 0.8, "E": 0.3}
NAMES = list(RATES)
TRIALS = [("ABCD", True), ("ABC", False), ("BCE", True), ("D", False)]
NOTATION = "ABCD+ ABC- BCE+ D-"
STRENGTHS = dict(zip(NAMES, [0.9, 0.2, 0.5, 0.6, 0.7]))
FORMS = [
    (ct.NoisyOr(0.8, 0.1), lambda on, _: 1 - 0.9 * 0.2 ** len(on)),
    (ct.AllCauses(miss=0.1, false_alarm=0.2), lambda on, every: 0.9 if on == every and on else 0.2),
    (ct.NoisyOr(STRENGTHS, 0.1), lambda on, _: 1 - 0.9 * math.prod(1 - STRENGTHS[c] for c in on)),
]


def joint_of(chance, low=0, high=5, known=()):
    """P(structure, outcomes | known)."""
    prior = {
        causes: math.prod(rate if name in causes else 1 - rate for name, rate in RATES.items())
        for causes in brute.subsets(NAMES)
        if low <= len(causes) <= high and all((name in causes) == known[name] for name in known)
    }
    joint = {}
    for causes, weight in prior.items():
        chances = [(chance(causes & set(placed), causes), seen) for placed, seen in TRIALS]
        likelihood = math.prod(p if seen else 1 - p for p, seen in chances)
        joint[causes] = weight / sum(prior.values()) * likelihood
    return joint


@pytest.mark.parametrize("engine", ["enumeration", "elimination", "chains"])
@pytest.mark.parametrize(
    ("low", "high", "known"), [(0, 5, {}), (2, 5, {"E": True}), (1, 3, {"A": False, "D": True})]
)
@pytest.mark.parametrize(("form", "chance"), FORMS, ids=["alike", "absent", "by cause"])
def test_against_brute_force(form, chance, low, high, known, engine):
    joint = joint_of(chance, low, high, known)
    total = sum(joint.values())
    theory = ct.BlicketTheory(form, RATES | {"unused": stats.uniform()}, low, high)
    posterior = ct.infer(theory, NOTATION, known=known, engine=engine)
    assert list(posterior.causes()) == approx(brute.marginals(joint, NAMES), abs=1e-12)
    assert posterior.log_evidence == approx(math.log(total), abs=1e-12)
    predicted = sum(p * chance(s & set("AB"), s) for s, p in joint.items()) / total
    assert posterior.predict("AB") == approx(predicted, abs=1e-12)
    problem = posterior.average.problem
    assert problem.count == len(joint)
    found = problem.search(problem.theory, np.zeros(1), 4)
    assert [joint[s] for s in found] == approx(sorted(joint.values(), reverse=True)[:4])
    drawn = posterior.sample(3000, seed=0)["structure"].value_counts(normalize=True)
    assert [drawn.get(s, 0) for s in joint] == approx(
        [p / total for p in joint.values()], abs=0.035
    )


def test_against_pgmpy():
    theory = ct.BlicketTheory(FORMS[0][0], pd.Series(RATES), max_causes=2)
    expected = brute.marginals(joint_of(FORMS[0][1], high=2), NAMES)
    assert list(ct.infer(theory, NOTATION, engine="pgmpy").causes()) == approx(expected)


@pytest.mark.parametrize("engine", ["enumeration", "elimination"])
def test_an_uncertain_rate_is_one_objects_own(engine):
    theory = ct.BlicketTheory(ct.ActivationLaw(), {"A": stats.uniform(), "B": 0.5})
    posterior = ct.infer(theory, "AB+", engine=engine)
    assert list(posterior.causes()) == approx([2 / 3, 2 / 3])
    # The rate's density is in proportion to (1 + r) / 2.
    assert posterior.parameters()["mean"].to_dict() == approx({"base_rate[A]": 5 / 9})
    assert list(ct.infer(posterior.transfer(), objects="AB").causes()) == approx([0.5, 0.5])


def test_limits_renormalise_for_each_value_of_a_rate():
    theory = ct.BlicketTheory(ct.ActivationLaw(), {"A": stats.uniform(), "B": 0.5}, min_causes=1)
    assert ct.infer(theory, objects="AB").causes()["A"] == approx(2 - 2 * math.log(2), abs=1e-6)


def test_the_form_transfers_to_objects_with_rates_of_their_own():
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform()), {"A": 0.1, "B": 0.3})
    learned = ct.infer(theory, "A+").transfer()
    assert ct.infer(learned, objects="B").predict("B") == approx(0.3 * 2 / 3)


def test_information_gain():
    theory = ct.BlicketTheory(ct.ActivationLaw(), {"A": 0.1, "B": 0.5})
    gains = ct.information_gain(ct.infer(theory, objects="AB"))
    expected = [stats.entropy([p, 1 - p], base=2) for p in (0.1, 0.5, 0.55)]
    assert list(gains[["A", "B", "AB"]]) == approx(expected)


def test_mistakes_are_errors():
    law = ct.ActivationLaw()
    with pytest.raises(ct.UnknownName, match=r"base_rate has no entry for 'B'"):
        ct.infer(ct.BlicketTheory(law, {"A": 0.1}), "AB+")
    with pytest.raises(ct.BadInput, match="is a mapping"):
        ct.BlicketTheory(law, {"A": {"B": 0.1}})
    with pytest.raises(ct.BadInput, match="No structure"):
        ct.infer(ct.BlicketTheory(law, {"A": 0, "B": 0.5}, min_causes=2), "AB+")


def test_later_edits_change_nothing():
    rates = {0: 0.1, 1: 0.5}
    posterior = ct.infer(ct.BlicketTheory(ct.ActivationLaw(), rates), objects=range(2))
    rates[0] = 0.9
    assert list(posterior.update([]).causes()) == approx([0.1, 0.5])


def test_a_tight_limit_makes_dense_trials_exact():
    names, rng = [f"X{i}" for i in range(60)], np.random.default_rng(0)
    trials = [(set(rng.choice(names, 25).tolist()), rng.random() < 0.5) for _ in range(12)]
    theory = ct.BlicketTheory(ct.NoisyOr(0.6, 0.2), max_causes=2)
    posterior = ct.infer(theory, trials, objects=names, engine="exact")
    joint = {
        causes: math.prod(
            abs(seen - 0.8 * 0.4 ** len(placed & {*causes})) for placed, seen in trials
        )
        for size in range(3)
        for causes in combinations(names, size)
    }
    assert posterior.average.problem.count == 1 + 60 + 1770
    assert list(posterior.causes()) == approx(brute.marginals(joint, names), abs=1e-12)
