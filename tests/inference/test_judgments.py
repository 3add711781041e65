"""Causal judgment: the values that the R package causaljudgment documents, and closed forms."""

import math

import pandas as pd
import pytest

import causal_theories as ct

BOTH = "necessity and sufficiency"


def judged(mechanisms, actual=None, engine="auto", **options):
    posterior = ct.infer(ct.CausalModel(mechanisms), engine=engine)
    actual = dict.fromkeys(mechanisms, 1) | (actual or {})
    return ct.causal_judgment(posterior, "e", actual=actual, **options)


def two_of_three():
    return {"a": 0.05, "b": 0.5, "c": 0.95, "e": lambda a, b, c: a + b + c >= 2}


def double_prevention(u, d):
    return {"c": 0.5, "d": d, "u": u, "e": lambda c, u, d: c & (1 - (u & (1 - d)))}


@pytest.mark.parametrize(
    ("mechanisms", "actual", "sizes", "both"),
    [
        ({"a": 0.1, "b": 0.9, "e": lambda a, b: a & b}, {}, [0.9472197, 0.2739082], [0.99, 0.19]),
        ({"a": 0.1, "b": 0.9, "e": lambda a, b: a | b}, {}, [0.1485895, 0.5138470], [0.1, 0.9]),
        (two_of_three(), {}, [0.3389562, 0.4868692, 0.1987486], []),
        (two_of_three(), {"c": 0}, [0.6454083, 0.4649632], []),
        (double_prevention(0.5, 0.5), {}, [0.7117101, 0.5893530], [0.875, 0.6666667]),
        (double_prevention(0.9, 0.1), {}, [0.5450961, 0.7570712], [0.595, 0.9473684]),
    ],
)
def test_documented_values(mechanisms, actual, sizes, both):
    for expected, options in ((sizes, {"stability": 0.7}), (both, {"measure": BOTH})):
        found = judged(mechanisms, actual, **options).tolist()
        assert found[: len(expected)] == pytest.approx(expected, abs=1e-7)


def test_an_absent_cause_is_scored_by_its_absence():
    scores = judged({"a": 0.2, "b": 0.4, "e": lambda a, b: a & (1 - b)}, {"b": 0})
    assert scores["b"] == pytest.approx(0.2 * math.sqrt(0.24 / (0.12 * 0.88)))


def test_a_cause_that_has_causes_takes_its_spread_from_untouched_worlds():
    scores = judged({"a": 0.3, "b": lambda a: a, "e": lambda a, b: a & b})
    assert scores.to_dict() == pytest.approx({"a": 1, "b": 0.3})


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
def test_one_cause_against_a_background(engine):
    w, a = 0.6, 0.3
    model = {"c": 0.5, "e": ct.NoisyOr(w, a).of(["c"])}
    either = w + a - w * a
    expected = {"necessity": 1 - a / either, "sufficiency": w, "attribution": w / either}
    for measure, value in expected.items():
        assert judged(model, engine=engine, measure=measure)["c"] == pytest.approx(value)


def test_attribution_follows_a_chain_and_allows_for_misses():
    model = {
        "a": 0.5,
        "off": 0.5,
        "b": ct.NoisyOr(0.6, 0.5).of(["a", "off"]),
        "e": ct.NoisyOr(0.5, 0.2, miss=0.1, false_alarm=0.05).of(["b"]),
    }
    last = 0.5 * 0.9 / (0.6 * 0.9 + 0.4 * 0.05)
    scores = judged(model, {"off": 0}, measure="attribution")
    assert scores.to_dict() == pytest.approx({"a": 0.6 / 0.8 * last, "off": 0, "b": last})


def test_judgments_under_an_uncertain_graph():
    theory = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
    before, after = ct.infer(theory, "A+ B-"), ct.infer(theory, "A+ B- AB+")
    for measure in ("necessity", "sufficiency", "attribution"):
        new = ct.causal_judgment(before, "effect", actual="AB+", measure=measure)
        seen = ct.causal_judgment(after, "effect", trial=3, measure=measure)
        assert new.to_dict() == pytest.approx(seen.to_dict())
    a, b = before.causes()
    assert new["A"] == pytest.approx(0.8 * a / before.predict("AB"))
    needed = ct.causal_judgment(before, "effect", actual="AB+", measure="necessity", causes="A")
    assert needed.to_dict() == pytest.approx({"A": 1 - 0.283442}, abs=1e-6)

    graphs = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
    rows = pd.DataFrame({"x": [1, 0, 1], "y": [1, 0, 1], "z": [1, 0, 0]})
    posteriors = [ct.infer(graphs, rows, engine=engine) for engine in ("auto", "pgmpy")]
    fast, slow = (ct.causal_judgment(p, "z", trial=1, measure="attribution") for p in posteriors)
    assert fast.to_dict() == pytest.approx(slow.to_dict())

    sampled = ct.infer(theory, "A+ B-", engine="sample")
    scores = ct.causal_judgment(sampled, "effect", actual="AB+", measure="attribution")
    assert scores.name == "attribution (approximate)"
    assert scores["B"] == pytest.approx(0.8 * b / before.predict("AB"), abs=0.04)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "'e' cannot vary"),
        ({"measure": BOTH}, "'a' and 'e' cannot both be otherwise"),
        ({"measure": "attribution"}, "'e' has no switch"),
        ({"forced": {"a": 1}}, "forced has no rate"),
    ],
)
def test_an_undefined_score_says_why(options, reason):
    scores = judged({"a": 0.5, "b": 1.0, "e": lambda a, b: a | b}, **options)
    assert math.isnan(scores["a"])
    assert reason in scores.attrs["undefined"]["a"]
    assert reason in scores.name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "efect size"}, "Did you mean 'effect size'"),
        ({"measure": BOTH, "stability": 0.5}, "has no stability"),
        ({"stability": -1}, "between 0 and 1"),
        ({"causes": ["e"]}, "is the effect"),
        ({"causes": ["z"]}, "Unknown variable 'z'"),
        ({"actual": {"e": None}}, "does not show 'e'"),
        ({"actual": {"a": 0}}, "allows the actual trial"),
        ({"forced": {"e": 1}}, "was forced"),
    ],
)
def test_bad_questions(options, message):
    with pytest.raises(ct.CausalError, match=message):
        judged({"a": 0.5, "e": lambda a: a}, **options)
