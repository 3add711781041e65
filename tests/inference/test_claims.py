"""Statements, several participants, and what a sampled answer says of itself."""

import json
import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

DETECTOR = ct.BlicketTheory(ct.ActivationLaw())


@pytest.mark.parametrize(
    ("statement", "count"),
    [
        (lambda A, B: ~B, 2),
        (lambda A, B: ~A or B, 3),
        (lambda A, B: not ~B, 2),
        (lambda A, B: A & ~B, 1),
        (lambda A, B: ~(A | B), 1),
        (lambda A, B: ~(A == B), 2),
        (lambda A, B: ~(A > B), 3),
        (lambda A, B: ~(A + B > 1), 3),
        (lambda A, B: ~A + ~B == 2, 1),
        (lambda A, B: A + B > 1, 1),
        (lambda A, B: 1 - B, 2),
        (lambda A, B: B is True, 2),
        (lambda A, B: False, 0),
    ],
)
def test_a_statement_holds_in_so_many_of_four_equal_cases(statement, count):
    assert ct.infer(DETECTOR, objects="AB").probability(statement) == approx(count / 4)


@pytest.mark.parametrize("statement", [lambda A, B: A + B, lambda A: 0.3, lambda A: None])
def test_a_statement_must_be_true_or_false(statement):
    with pytest.raises(ct.BadInput, match="True or False"):
        ct.infer(DETECTOR, objects="AB").probability(statement)


def test_a_graph_is_named_by_its_links_in_any_order():
    prior = ct.infer(ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)), objects=["x", "y", "z"])
    for name in ("x -> y, y -> z", "y->z,x->y", "no links"):
        assert prior.probability(name) == approx(1 / 25)


def test_a_value_to_force_is_one_value():
    prior = ct.infer(ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)), objects=["x", "y"])
    for value in (stats.bernoulli(0.5), ct.Discrete([0, 1]), [0.5, 0.5], {0: 0.5, 1: 0.5}):
        with pytest.raises(ct.BadInput, match="one value"):
            prior.query("y", do={"x": value})


def test_people_are_pooled_only_by_name():
    rows = {"participant": ["p", "q", "q"], "objects": ["A, B", "A", "B"], "outcome": [1, 0, 1]}
    log = ct.read_trials(pd.DataFrame(rows))
    for call in (lambda: ct.infer(DETECTOR, log), lambda: ct.infer(DETECTOR, "AB?").update(log)):
        with pytest.raises(ct.BadInput, match=r"2 participants.*groupby.*pooled"):
            call()
    each = {who: ct.infer(DETECTOR, own).causes()["A"] for who, own in log.groupby("participant")}
    assert each == approx({"p": 2 / 3, "q": 0})
    assert ct.infer(DETECTOR, log.pooled()).log_evidence == approx(math.log(1 / 4))


def test_a_likelihood_too_small_for_a_float_has_its_log():
    best = ct.infer(ct.BlicketTheory(ct.NoisyOr(0.5)), "A+*1000 A-*1000").hypotheses().iloc[0]
    assert (best["likelihood"], best["posterior"]) == (0, 1)
    assert best["log_likelihood"] == approx(2000 * math.log(0.5))


def test_the_whole_table_of_hypotheses_stays_within_the_budget(monkeypatch):
    monkeypatch.setenv("CAUSAL_THEORIES_MEMORY_GB", "0.0336")
    posterior = ct.infer(DETECTOR, objects=[f"X{i}" for i in range(15)])
    tracemalloc.start()
    table = posterior.hypotheses(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 2**15 and table["posterior"].sum() == approx(1)
    assert peak < 0.0336e9
    with pytest.raises(ct.TooLarge, match="top few"):
        posterior.ranked(None)


def test_data_are_fresh_unless_seeded():
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.5))
    prior = ct.infer(theory, objects="A")
    for make in (
        lambda **seed: list(ct.simulate(theory, "{}*100", **seed)),
        lambda **seed: prior.sample(100, **seed).to_dict(),
        lambda **seed: [prior.draw(**seed).parameters for _ in range(30)],
    ):
        assert make() != make()
        assert make(seed=1) == make(seed=1)


def test_a_sampled_float_says_so_and_its_error_is_calibrated():
    theory = ct.BlicketTheory(ct.NoisyOr({"A": stats.uniform()}), 1)
    exact = {"predict": 3 / 5, "query": 3 / 5, "evidence": math.log(1 / 12)}  # A is Beta(3, 2)
    misses = []
    for seed in range(6):
        posterior = ct.infer(theory, "A+*2 A-", engine="sample", seed=seed)
        found = {
            "predict": posterior.predict("A"),
            "query": posterior.query("effect", do={"A": 1}),
            "evidence": posterior.log_evidence,
        }
        misses += [(found[name] - exact[name]) / found[name].error for name in exact]
    assert 0.4 < np.sqrt(np.mean(np.square(misses))) < 2
    p = pickle.loads(pickle.dumps(found["predict"]))
    assert isinstance(p, ct.Approximate) and "approximate" in repr(p) and 0 < p.error < 0.01
    assert json.loads(json.dumps(p)) == p
    assert "approximate" in repr(posterior.best())
    assert type(ct.infer(DETECTOR, "A+").predict("A")) is float
