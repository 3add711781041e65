"""A sensitivity map from one sweep, against a fit with fixed values at each point."""

import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories.fitting import conditions

CONDITIONS = {
    "alone": ct.Condition("AB+ A-"),
    "trained": ct.Condition("AB+", training="P+ P- Q+", shared=0.7),
}
RESPONSES = pd.DataFrame(
    {"condition": ["alone", "alone", "trained"], "object": list("ABA"), "response": [2, 8, 6]}
)
GRID = {"strength": [0.2, 0.4, 0.6, 0.9], "rate": [0.1, 0.2, 0.5, 0.7]}


def integrating(strength, rate):
    return ct.BlicketTheory(ct.NoisyOr(strength, stats.beta(1, 4)), rate**2)


def switching(strength, rate):
    form = ct.Linear if strength == 0.4 else ct.NoisyOr
    return ct.BlicketTheory(form(strength, 0.1), rate)


def with_a_moving_prior(strength, rate):
    return ct.BlicketTheory(ct.NoisyOr(strength, ct.Discrete({0.1: rate, 0.3: 1})))


@pytest.mark.parametrize("model", [integrating, switching, with_a_moving_prior])
def test_a_map_equals_fixed_fits(model, monkeypatch):
    study, calls = ct.Study(CONDITIONS, RESPONSES, scale=(0, 10)), []
    fit = ct.fit(model, study, dict.fromkeys(GRID, (0.05, 0.95)), starts=1)
    monkeypatch.setattr(conditions, "infer", lambda *a, **k: calls.append(a) or ct.infer(*a, **k))
    found = fit.sensitivity(GRID)
    if model is integrating:
        assert len(calls) == 15  # three systems, at the centre and the corners
    for (strength, rate), mse in found.stack().items():
        assert mse == approx(ct.fit(model(strength, rate), study).mse, abs=2e-3)
