"""A generated theory in the calls that were written for the built-in ones."""

import numpy as np
import pandas as pd
import pytest
from own_theories import Blickets, ColouredKinds, Kinds, StickBall, features
from scipy import stats

import causal_theories as ct

FORM = ct.NoisyOr(0.8, 0.1)


def test_scores_and_replay_equal_those_of_the_built_in_theory():
    rate = ct.Discrete([0.2, 0.6])
    own, built_in = Blickets(rate, FORM), ct.BlicketTheory(FORM, rate)
    for about in ("all", "structure", "form"):
        found, expected = (
            ct.information_gain(ct.infer(t, "AB+ C-"), about=about) for t in (own, built_in)
        )
        assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-12)
    pd.testing.assert_frame_equal(*(ct.replay(t, "AB+ C- A+") for t in (own, built_in)))


def test_a_fit_recovers_the_concentration_across_a_transfer():
    looks = features(red=[1, 0, 1])
    training = ct.Condition("A+*4 B-*4", objects=looks[:2])
    asked = {"works": ct.fitting.Prediction("C")}
    conditions = {
        name: ct.Condition(trials, training=training, objects=looks[2:], questions=asked)
        for name, trials in {"untried": "", "failed": "C-"}.items()
    }
    rows = [
        (
            name,
            "works",
            ct.infer(ColouredKinds(2.5), f"A+*4 B-*4 {trials}", objects=looks).predict("C"),
        )
        for name, trials in {"untried": "", "failed": "C-"}.items()
    ]
    study = ct.Study(
        conditions, pd.DataFrame(rows, columns=["condition", "object", "response"]), scale=(0, 1)
    )
    found = ct.fit(ColouredKinds, study, {"concentration": (0.1, 10)})
    assert found.parameters["concentration"] == pytest.approx(2.5, rel=1e-2)


def test_simulated_trials_do_not_give_away_hidden_variables():
    trials = ct.simulate(StickBall(), 4, objects=["a", "b"], seed=0)
    assert list(trials.to_frame()) == ["a", "b"]
    assert ct.infer(StickBall(), trials).objects == ("a", "b")
    assert ct.infer(StickBall(), trials).best().network.latents == {"H0", "H1"}


def test_known_links_are_conditioned_on():
    own, built_in = (
        ct.infer(t, "ABC+", known={"A": False})
        for t in (Blickets(0.3, FORM), ct.BlicketTheory(FORM, 0.3))
    )
    assert list(own.causes()) == pytest.approx(list(built_in.causes()))
    assert own.log_evidence == pytest.approx(built_in.log_evidence)


def test_a_hypothesis_is_a_claim_about_its_choices_and_not_only_its_links():
    posterior = ct.infer(Kinds(), "A+*3 B-*3")
    best = posterior.best()
    assert posterior.probability(best) == pytest.approx(best.posterior)
    assert posterior.probability(best.graph) == pytest.approx(1)


def test_a_narrow_window_in_generate_is_found():
    class Tuned(ct.Theory):
        def __init__(self, dial):
            self.dial = dial

        def generate(self, objects, choose):
            strength = np.where(abs(self.dial - 0.613) < 0.0006, 0.95, 0.05)
            return {"effect": ct.NoisyOr(strength).of(objects)}

    expected = 0.0012 * 0.95**5 + 0.9988 * 0.05**5
    assert ct.infer(Tuned(stats.uniform()), "A+*5").log_evidence == pytest.approx(
        np.log(expected), abs=1e-4
    )
