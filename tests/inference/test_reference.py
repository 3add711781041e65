"""Closed forms, and values from independent enumeration and converged quadrature."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

TEST = "D- D- D- E- DF+ DF+"
AND = "A- B- C- AB- AC+ BC-"


def meter(mean_bias=1 / 4.329, mean_gain=1 / 0.299):
    form = ct.Sigmoid(bias=stats.expon(scale=mean_bias), gain=stats.expon(scale=mean_gain))
    return ct.BlicketTheory(form)


def transferred(theory, training, causes=None, test=TEST, **options):
    known = causes and {name: name in causes for name in "ABC"}
    learned = ct.infer(theory, training, known=known, **options).transfer()
    return list(ct.infer(learned, test, **options).causes())


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        (ct.ActivationLaw(), [0, 1, 1, 1]),
        (ct.Threshold(2), [0, 0, 1, 1]),
        (ct.AllCauses(), [0, 0, 0, 1]),
        (ct.NoisyOr(0.5, 0.2), [0.2, 0.6, 0.8, 0.9]),
        (ct.NoisyAndNot(0.5, 0.8), [0.8, 0.4, 0.2, 0.1]),
        (ct.Linear(0.4, 0.1), [0.1, 0.5, 0.9, 1]),
        (ct.Sigmoid(1, math.log(3)), [0.25, 0.5, 0.75, 0.9]),
        (ct.ByCount([0, 1, 0]), [0, 1, 0, 0]),
        (ct.Threshold(2, miss=0.1, false_alarm=0.3), [0.3, 0.3, 0.9, 0.9]),
        (ct.NoisyOr({"A": 0.1, "B": 0.5, "C": 1}), [0, 0.1, 0.55, 1]),
        (ct.Linear({"A": 0.1, "B": 0.5, "C": 1}), [0, 0.1, 0.6, 1]),
    ],
    ids=repr,
)
def test_forms(form, expected):
    known = dict.fromkeys("ABC", True)
    posterior = ct.infer(ct.BlicketTheory(form), [], objects=list("ABC"), known=known)
    assert [posterior.predict(test) for test in ("{}", "A", "AB", "ABC")] == approx(expected)


def test_sigmoid_check():
    assert ct.Sigmoid(0.81, 7.37).probability(1, 0) == approx(0.802, abs=5e-4)


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
@pytest.mark.parametrize("r", [1 / 6, 0.5, 5 / 6])
def test_blicket_closed_forms(r, engine):
    z = 1 + r - r * r
    for trials, causes, evidence in [
        ("AB+", [1 / (2 - r)] * 2, r * (2 - r)),
        ("AB+ A+", [1, r], r),
        ("AB+ AC+", [1 / z, r * (2 - r) / z, r * (2 - r) / z], r * z),
    ]:
        posterior = ct.infer(ct.BlicketTheory(ct.ActivationLaw(), r), trials, engine=engine)
        assert list(posterior.causes()) == approx(causes, abs=1e-12)
        assert math.exp(posterior.log_evidence) == approx(evidence)


def test_base_rate_is_learned():
    theory = ct.BlicketTheory(ct.ActivationLaw(), stats.uniform())
    pretraining = [([f"X{i}"], i < 2) for i in range(12)]
    learned = ct.infer(theory, pretraining).transfer()
    assert ct.infer(learned, [], objects=["A"]).causes()["A"] == approx(3 / 14, abs=1e-6)


def test_known_objects_weigh_theories():
    rates = {"rare": 1 / 6, "common": 5 / 6}
    either = ct.Mixture({n: ct.BlicketTheory(ct.ActivationLaw(), r) for n, r in rates.items()})
    known = {f"X{i}": i < 2 for i in range(12)}
    posterior = ct.infer(either, [], objects=list(known), known=known)
    assert posterior.theories()["rare"] == approx(0.9999974, abs=5e-8)
    assert posterior.log_evidence == 0


def test_limits_renormalise_for_each_base_rate():
    theory = ct.BlicketTheory(ct.ActivationLaw(), stats.uniform(), min_causes=1)
    assert list(ct.infer(theory, [], objects="AB").causes()) == approx([math.log(2)] * 2, abs=1e-6)


@pytest.mark.parametrize(
    ("training", "causes", "expected"),
    [
        ("", None, [0.10689, 0.15790, 0.86834]),
        (AND, "AC", [0.78780, 0.44579, 0.91273]),
        ("A+ B- C- AB+ AC+ BC-", "A", [0.01554, 0.05535, 0.95980]),
        ("A+ B- C- AB- AC+ BC-", "A", [0.13883, 0.22240, 0.88273]),
        (AND, None, [0.29559, 0.26199, 0.86423]),
        ("A+ B- C- AB+ AC+ BC-", None, [0.03769, 0.07966, 0.94063]),
        ("A+ B- C- AB- AC+ BC-", None, [0.20499, 0.26266, 0.81700]),
        ("A+ B+ C- AB+ AC+ BC+", None, [0.03709, 0.09054, 0.91184]),
        ("A+ A- A- B- C- AB- AC+ BC-", None, [0.26401, 0.27402, 0.81224]),
        ("A+ A+ A+ A- A+ A+ B- C- AB- AC+ BC-", None, [0.16424, 0.26160, 0.82765]),
        ("A- A- A- A+ A- A- B- C- AB- AC+ BC-", None, [0.25122, 0.22394, 0.88437]),
    ],
)
def test_learning_the_form(training, causes, expected):
    assert transferred(meter(), training, causes) == approx(expected, abs=2e-5)


def test_transfer_through_pgmpy():
    found = transferred(meter(), AND, "AC", engine="pgmpy")
    assert found == approx([0.78780, 0.44579, 0.91273], abs=2e-5)


def test_far_tail():
    found = transferred(meter(), "A- B- C- AB- AC- BC- ABC+ " * 20, test="D- DE- DEF+")
    assert found == approx([0.99054, 0.99054, 0.99079], abs=2e-5)


def test_children():
    child = meter(0.85, 1.45)
    assert transferred(child, AND) == approx([0.63628, 0.41910, 0.84768], abs=2e-5)
    found = transferred(child, "A+ B- C+ AB+ AC+ BC+")
    assert found == approx([0.16961, 0.24329, 0.83216], abs=2e-5)


def test_generic_prior():
    parts = ct.joint(stats.uniform(), stats.uniform(), weight=lambda w, b: np.cosh(2.4 * (w - b)))
    found = transferred(ct.BlicketTheory(ct.NoisyOr(*parts)), AND, "AC")
    assert found == approx([0.43639, 0.39868, 0.78418], abs=2e-5)


def test_three_parameters():
    def gamma(mean, variance):
        return stats.gamma(mean**2 / variance, scale=variance / mean)

    child = ct.BlicketTheory(ct.Sigmoid(gamma(1.2, 1.9), gamma(1.2, 1.3)), stats.beta(4.5, 4.5))
    for _ in range(2):
        child = ct.infer(child, AND).transfer()
    known = {f"X{i}": i == 0 for i in range(5)}
    child = ct.infer(child, [], objects=list(known), known=known).transfer()
    found = ct.infer(child, "D- D- D- E- DF+ DEF+ DF+", objects="DEFG").causes()
    assert list(found) == approx([0.707, 0.468, 0.869, 0.444], abs=6e-4)
