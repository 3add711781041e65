"""Held nodes against fresh inference, and the fits of Lucas & Griffiths (2010)."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories import fitting
from causal_theories.fitting import conditions, predictions, reweighting

FREE = {"mean_bias": (0.05, 2), "mean_gain": (0.5, 10)}


def learner(mean_bias, mean_gain):
    return ct.BlicketTheory(ct.Sigmoid(stats.expon(scale=mean_bias), stats.expon(scale=mean_gain)))


@pytest.fixture(scope="module")
def eight():
    study = ct.studies.load("lucas_griffiths_2010")
    return study.select(lambda name: name[0] in "123" and "words" not in name)


@pytest.fixture
def inferences(monkeypatch):
    calls = []
    monkeypatch.setattr(conditions, "infer", lambda *a, **k: calls.append(a) or ct.infer(*a, **k))
    return calls


def test_published_priors(eight):
    found = ct.fit(learner(1 / 4.329, 1 / 0.299), eight.select(lambda name: name[0] == "1"))
    assert (found.mse, found.r) == approx((0.369, 0.991), abs=5e-4)


def test_a_refit_infers_each_system_once(eight, inferences):
    found = ct.fit(learner, eight, FREE)
    assert len(inferences) == 16
    assert [found.mse, found.parameters["mean_bias"]] == approx([0.261, 0.205], abs=5e-4)
    assert found.parameters["mean_gain"] == approx(3.44, abs=5e-3)
    assert found.predictions["prediction"].equals(eight.predict(found.model)["prediction"])


@pytest.mark.parametrize("step", [1 / 4, 2])
def test_nodes_that_are_too_coarse_are_caught(eight, monkeypatch, step):
    study = eight.select(lambda name: name[0] == "1")
    expected = ct.fit(learner, study, FREE, starts=1).parameters
    monkeypatch.setitem(reweighting._SPACING, 2, step)
    assert list(ct.fit(learner, study, FREE, starts=1).parameters) == approx(list(expected), 2e-3)


def noisy(strength, base_rate=0.4):
    return ct.BlicketTheory(ct.NoisyOr(strength, 0.1), base_rate)


def tilted(x):
    parts = ct.joint(stats.uniform(), stats.uniform(), weight=lambda w, b: np.cosh(x * (w - b)))
    return ct.BlicketTheory(ct.NoisyOr(*parts))


MODELS = {
    "a scale": lambda x: learner(x, 3),
    "a fixed number": lambda x: noisy(stats.beta(3, 2), x),
    "a support": lambda x: noisy(stats.uniform(0, x)),
    "a narrow prior": lambda x: noisy(stats.beta(4000 * x, 4000 * (1 - x))),
    "a table's weights": lambda x: noisy(ct.Discrete({0.3: x, 0.9: 1})),
    "a table's values": lambda x: noisy(ct.Discrete([x, 0.95]), stats.beta(2, 2)),
    "a tilt": lambda x: tilted(5 * x),
    "a mixture": lambda x: ct.Mixture(
        {"or": noisy(stats.beta(5 * x, 2)), "and": ct.BlicketTheory(ct.Threshold(2))},
        {"or": x, "and": 1},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_held_nodes_equal_fresh_inference(name, inferences):
    first = ct.Condition("A- B- AB+", known={"A": True})
    second = ct.Condition("A+ A- AB+", shared=0.7)
    designs = {
        "alone": ct.Condition("D- DE+"),
        "trained": ct.Condition("D- DE+", training=first, known={"E": True}),
        "domains": ct.Condition("D- DE+", training=[first, second], shared=0.4),
        "fresh": ct.Condition("D- DE+", training=first, shared=0),
    }
    exact = predictions.Predictor(MODELS[name], ct.Study(designs).layout.stages)
    held = predictions.Reweighter(exact, {"x": 0.5}, 0)
    found = [held({"x": x}, range(4)) for x in (0.5, 0.2, 0.8)]
    assert not inferences
    assert np.array(found) == approx(
        np.array([exact({"x": x}, range(4)) for x in (0.5, 0.2, 0.8)]), abs=1e-4
    )


def test_strengths_by_cause_fall_back_on_inference():
    def model(a):
        return noisy({"A": stats.beta(a, 1)})

    # With one success, the odds of a link are 0.4 (0.1 + 0.9 E[strength]) to 0.6 × 0.1.
    odds = 0.4 * (0.1 + 0.9 * 3 / 4) / 0.06
    rating = pd.DataFrame({"condition": ["c"], "object": "A", "response": odds / (1 + odds)})
    found = ct.fit(model, ct.Study({"c": ct.Condition("A+")}, rating), {"a": (0.5, 9)})
    assert found.parameters["a"] == approx(3, abs=1e-3)


def test_sensitivity_equals_fixed_fits(eight):
    study = eight.select(lambda name: name[0] == "1")
    grid = {"mean_bias": [0.15, 0.3, 0.5], "mean_gain": [2.5, 5]}
    found = ct.fit(learner, study, FREE).sensitivity(grid)
    expected = [[ct.fit(learner(b, g), study).mse for g in grid["mean_gain"]] for b in found.index]
    assert found.to_numpy() == approx(np.array(expected), abs=1e-3)
    assert (found.index.name, found.columns.name) == tuple(grid)


def test_participants_and_equal_designs_share_inference(inferences):
    design = ct.Study({name: ct.Condition("D- DE+", training="A+ B-") for name in "xyz"})
    study = fitting.simulate_study(noisy(0.8), design, 200, sd=0.1, seed=0)
    inferences.clear()
    assert len(ct.fit(noisy(0.8), study, by="participant", response="linear").parameters) == 200
    assert len(inferences) == 2


def test_workers_do_not_change_reweighted_fits():
    design = ct.Study({"c": ct.Condition("D- DE+ E+ E-", training="A+ A+ A- B-")})
    study = fitting.simulate_study(noisy(stats.beta(3, 2)), design, 6, sd=0.02, seed=0)
    one, two = (
        ct.fit(lambda a: noisy(stats.beta(a, 2)), study, {"a": (1, 9)}, by="participant", n_jobs=n)
        for n in (1, 2)
    )
    assert one.parameters.equals(two.parameters) and one.parameters["a"].nunique() > 1
