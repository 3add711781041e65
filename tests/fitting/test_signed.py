"""Bipolar scales and the log-odds response, against closed forms."""

import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, special, stats

import causal_theories as ct
from causal_theories import baselines, fitting

TABLES = [(7, 1, 1, 7), (4, 4, 4, 4), (1, 7, 7, 1), (2, 6, 5, 3)]
BIPOLAR = (-100, 100)


def design(scale=BIPOLAR, tables=TABLES, questions=None, **options):
    conditions = {
        str(table): ct.Condition(baselines.table_trials(*table), questions=questions)
        for table in tables
    }
    return ct.Study(conditions, scale=scale, **options)


def rated(study, model):
    return study.predict(model)["prediction"].to_numpy()


def answered(study, responses):
    return ct.Study(study.conditions, study.responses.assign(response=responses), study.scale)


def posterior_of_signs(table, strength=0.8, background=0.5):
    """P(generative) and P(preventive), from priors of 1/4, 1/4 and 1/2 for no link."""
    rates = np.array([background + strength * (1 - background), background * (1 - strength)])
    rates = np.append(rates, background)
    joint = [0.25, 0.25, 0.5] * rates ** table[0] * (1 - rates) ** table[1]
    return joint[:2] / joint.sum()


@pytest.mark.parametrize(
    ("scale", "bipolar", "expected"),
    [
        (BIPOLAR, None, [75, 0, -75]),
        ((-40, 100), None, [75, 0, -30]),
        ((1, 7), True, [6.25, 4, 1.75]),
        ((-3, 3), False, [1.5, -3, -3]),
        ((0, 100), None, [75, 0, 0]),
    ],
)
def test_delta_p_on_each_kind_of_scale(scale, bipolar, expected):
    study = pickle.loads(pickle.dumps(design(scale, TABLES[:3], bipolar=bipolar).select()))
    assert rated(study, baselines.DeltaP()) == approx(expected)
    assert ct.fit(baselines.DeltaP(), answered(study, expected)).mse == approx(0)


def test_conditions_can_move_to_a_study_on_another_scale():
    moved = ct.Study(design().conditions, scale=(0, 1))
    assert rated(moved, baselines.MeanStrength())[2] == baselines.mean_strength(*TABLES[2])


def test_signed_power():
    for table in [(0, 10, 9, 1), (0, 30, 30, 0)]:
        assert baselines.causal_power(*table) == -1
        assert baselines.causal_power(*table, preventive=True) == 1
    assert baselines.causal_power(6, 2, 4, 4, preventive=True) == -0.5
    tables = [(2, 6, 6, 2), (8, 0, 8, 0), (0, 8, 0, 8), (6, 2, 4, 4)]
    assert rated(design(tables=tables), baselines.CausalPower()) == approx([-200 / 3, 0, 0, 50])


def test_signed_support_and_strength_against_a_grid():
    nodes, weights = np.polynomial.legendre.leggauss(20)
    background, strength = (nodes[:, None] + 1) / 2, (nodes + 1) / 2
    rates = [background + strength * (1 - background), background * (1 - strength), background]
    differences, strengths = [], []
    for a, b, c, d in TABLES:
        without = np.outer(weights, weights) * background**c * (1 - background) ** d
        raises, lowers, neither = (without * p**a * (1 - p) ** b for p in rates)
        differences.append((raises - lowers).sum() / (raises + lowers + 2 * neither).sum())
        strengths.append((strength * (raises - lowers)).sum() / (raises + lowers).sum())
    study = design((-1, 1))
    assert rated(study, baselines.CausalSupport()) == approx(differences, abs=1e-5)
    assert rated(study, baselines.MeanStrength()) == approx(strengths, abs=1e-5)


def test_learners_of_unsigned_links_take_the_sign_of_the_contingency():
    study = design((-1, 1), TABLES[:3])
    assert rated(study, baselines.PC()) == approx([1, 0, -1])
    link = baselines.k2(baselines.table_trials(*TABLES[0]))["C"]
    assert rated(study, baselines.K2()) == approx([link, 0, -link])


def graph(sign):
    return nx.DiGraph([("C", "effect", {"sign": sign})])


FORM = ct.NoisyOr(0.8, 0.5)
EITHER_SIGN = {
    "forms": ct.Mixture(
        {"up": ct.BlicketTheory(FORM), "down": ct.BlicketTheory(ct.NoisyAndNot(0.8, 0.5))}
    ),
    "a parameter": ct.BlicketTheory(ct.ByCount([0.5, ct.Discrete([0.1, 0.9])])),
    "marks": ct.Candidates(
        {
            "up": graph("generative"),
            "down": graph("preventive"),
            "none": nx.empty_graph(["C", "effect"], nx.DiGraph),
        },
        ct.NoisyOr(0.8, 0.5, prevention=0.8),
        priors={"up": 1, "down": 1, "none": 2},
    ),
}


@pytest.mark.parametrize("name", EITHER_SIGN)
def test_a_link_that_may_prevent(name):
    theory = EITHER_SIGN[name]
    up, down = np.transpose([posterior_of_signs(table) for table in TABLES])
    prevents = {"stops": baselines.Prevents("C")}
    assert rated(design(), theory) == approx(100 * (up - down))
    assert rated(design(), fitting.Domains(theory, 0.5)) == approx(100 * (up - down))
    assert rated(design(questions=prevents), theory) == approx(100 * (down - up))
    assert rated(design((0, 1)), theory) == approx(up + down)
    assert rated(design((0, 1), questions=prevents), theory) == approx(down)


def test_a_relation_of_unknown_sign():
    theory = ct.GraphTheory([ct.Relation("x", "y", sign="unknown")], FORM)
    trials = ct.Trials({"x": 1, "y": [1, 0], "n": [2, 6]}, do=["x"], counts="n")
    up, down = posterior_of_signs((2, 6))
    study = ct.Study({"c": ct.Condition(trials)}, scale=BIPOLAR)
    assert rated(study, theory) == approx([100 * (up - down)])


def test_probabilities_span_a_bipolar_scale_and_signed_functions_do_not_move():
    def change(posterior):
        return posterior.predict("{}") - posterior.predict("B")

    asked = {"B": "B", "lights": fitting.Prediction("B"), "change": fitting.Signed(change)}
    rows = pd.DataFrame({"condition": "c", "object": list(asked), "response": [25, -50, -25]})
    study = ct.Study({"c": ct.Condition("AB+ A+", questions=asked)}, rows, BIPOLAR)
    theory = ct.BlicketTheory(ct.ActivationLaw(), 0.25)
    for model in (theory, baselines.TrainingBlind()):
        assert rated(study, model) == approx([25, -50, -25])
    unmarked = ct.Study({"c": ct.Condition("AB+ A+", questions={"q": change})}, scale=BIPOLAR)
    with pytest.raises(ct.BadInput, match="Signed"):
        unmarked.predict(theory)


def test_a_signed_fit_with_a_continuous_prior():
    def preventer(rate):
        return ct.BlicketTheory(ct.NoisyAndNot(stats.uniform(), 0.5), rate)

    # One failure has probability 3/4 under a link, and 1/2 without one.
    study = ct.Study({"c": ct.Condition("A-")}, scale=BIPOLAR)
    found = ct.fit(preventer, answered(study, [-60]), {"rate": (0, 1)})
    assert found.parameters["rate"] == approx(0.5, abs=1e-4)


@pytest.mark.parametrize("response", ["identity", "linear"])
def test_simulated_ratings_are_signed(response):
    people = fitting.simulate_study(baselines.DeltaP(), design(), response=response, seed=0)
    assert people.responses["response"].tolist() == approx([75, 0, -75, -37.5])


def test_the_log_odds_response():
    study = design((0, 10), TABLES)
    support = np.array([baselines.causal_support(*table) for table in TABLES])
    study = answered(study, 10 * special.expit(0.4 * support - 0.3))
    for model in (baselines.CausalSupport(), baselines.support_theory()):
        found = ct.fit(model, study, response="log odds").parameters
        assert found.to_dict() == approx({"sensitivity": 0.4, "shift": -0.3}, abs=1e-4)


def test_log_odds_on_a_bipolar_scale_keep_zero_at_zero():
    study = answered(design(), 0)
    found = ct.fit(baselines.DeltaP(), study, response=fitting.LogOdds(sensitivity=0.5, shift=0))
    expected = [100 * math.tanh(math.atanh(change) / 2) for change in (0.75, 0, -0.75, -0.375)]
    assert found.predictions["prediction"].tolist() == approx(expected)


def test_a_sign_that_turns_within_a_continuous_prior():
    gain = stats.norm(0.7, 2)

    def joint(g):
        return gain.pdf(g) * special.expit(g) * special.expit(-g)

    up, down = integrate.quad(joint, 0, 30)[0], integrate.quad(joint, -30, 0)[0]
    study = ct.Study({"c": ct.Condition("A+ A-")}, scale=(-1, 1))
    found = rated(study, ct.BlicketTheory(ct.Sigmoid(0, gain)))
    assert found == approx([(up - down) / (up + down + 1 / 4)], abs=1e-4)
