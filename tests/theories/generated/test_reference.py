"""Values from brute force that was written apart from the package."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from own_theories import (
    Blickets,
    ColouredKinds,
    Kinds,
    Magnitudes,
    Relations,
    StickBall,
    Strengths,
    features,
)
from scipy import stats

import causal_theories as ct

TRIALS = "A+*9 A- B+*9 B- C+ C-*9"


def exactly(value):
    return pytest.approx(value, abs=1e-6)


def within_errors(estimate, value):
    return estimate.error < 0.03 and abs(estimate - value) < 4 * estimate.error


def test_kinds():
    posterior = ct.infer(Kinds(), f"{TRIALS} D+")
    assert posterior.predict("D") == exactly(0.816424)
    assert posterior.expect(lambda kind: kind["A"] == kind["B"]) == exactly(0.737652)
    assert posterior.choices("kind").loc["A", "D"] == exactly(0.631919)
    assert posterior.log_evidence == exactly(-13.986248)
    assert len(posterior.hypotheses(None)) == 309
    assert posterior.best().name == "kind: ABD | C; power: ABD=0.9, C=0.1"
    assert ct.infer(Kinds(), "D+").predict("D") == exactly(0.708365)


def test_mean_powers():
    posterior = ct.infer(Kinds(2), "AB+*3 BC-*3 CD+*2 DE+ E-*2 A+")
    table = posterior.choices("power")
    means = table @ table.columns.to_numpy()
    assert list(means) == exactly([0.833226, 0.155414, 0.154428, 0.792119, 0.175733])
    assert posterior.log_evidence == exactly(-6.547834)


@pytest.mark.parametrize(("red", "expected"), [(1, 0.769316), (0, 0.388277)])
def test_a_feature_is_evidence_about_kinds(red, expected):
    posterior = ct.infer(ColouredKinds(), TRIALS, objects=features(red=[1, 1, 0, red]))
    assert posterior.predict("D") == exactly(expected)


@pytest.mark.parametrize(
    ("moved_by_hand", "expected"),
    [(False, [0.686796, 0.343815, -4.631391]), (True, [0.966010, 0.010770, -7.558330])],
)
def test_the_stick_ball_machine(moved_by_hand, expected):
    trials = ct.Trials({"a": [1] * 4, "b": [1] * 4})
    if moved_by_hand:
        trials += ct.Trials({"a": [1, 1], "b": [0, 0]}, do=["a"])
        trials += ct.Trials({"a": [0, 0], "b": [1, 1]}, do=["b"])
    posterior = ct.infer(StickBall(), trials)
    one_source = posterior.expect(lambda source: source["a"] == source["b"])
    assert [one_source, posterior.edges().loc["a", "b"], posterior.log_evidence] == exactly(
        expected
    )


def test_strengths_from_a_learned_distribution():
    trained = ct.infer(Strengths(), "A+*3 A- B+*2 B-").transfer()
    assert within_errors(ct.infer(trained, objects="C").predict("C"), 0.774468)


def test_additive_against_saturating_magnitudes():
    either = ct.Mixture({"sum": Magnitudes(), "largest": Magnitudes(additive=False)})
    posterior = ct.infer(either, [(["A"], 1.1), (["B"], 0.9), (["A", "B"], 1.2)])
    assert posterior.theories()["largest"] == exactly(0.954140)
    assert posterior.log_evidence == exactly(-1.497795)


def test_the_block_model():
    row = {a + b: [a in "ABC" and b in "DEF"] for a, b in permutations("ABCDEF", 2)}
    posterior = ct.infer(Relations(), pd.DataFrame(row))

    def true_partition(kind):
        return np.all([kind[name] == (name in "DEF") for name in "ABCDEF"], axis=0)

    assert within_errors(posterior.expect(true_partition), 0.902052)
    assert within_errors(posterior.expect(lambda kind: kind["A"] == kind["B"]), 0.966009)
    assert abs(posterior.log_evidence + 13.586864) < 4 * posterior.log_evidence.error


@pytest.mark.parametrize("rate", [1 / 6, ct.Discrete([0.2, 0.6]), stats.beta(2, 3)])
@pytest.mark.parametrize(
    "form",
    [ct.ActivationLaw(), ct.NoisyOr(stats.uniform(), 0.1), ct.Sigmoid(1.5, ct.Discrete([2, 9]))],
)
def test_blickets_equal_the_built_in_theory(form, rate):
    own, built_in = (
        ct.infer(ct.infer(theory, "AB+ A+ C-").transfer(), "DE+ EF-")
        for theory in (Blickets(rate, form), ct.BlicketTheory(form, rate))
    )
    assert list(own.causes()) == pytest.approx(list(built_in.causes()), abs=1e-4)
    assert own.log_evidence == pytest.approx(built_in.log_evidence, abs=1e-4)
    assert own.predict("DF") == pytest.approx(built_in.predict("DF"), abs=1e-4)
