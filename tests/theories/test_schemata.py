"""Causal schemata, against a plain loop over partitions, rates and causes."""

import itertools
import math

import pytest
from own_theories import features

import causal_theories as ct

FORM = ct.Threshold(ct.Discrete([1, 2]), miss=0.1, false_alarm=0.1)


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for place, kind in enumerate(rest):
            yield [*rest[:place], [items[0], *kind], *rest[place + 1 :]]


def brute(trials, red, concentration):
    """Each (joint probability, partition, causes, threshold). A kind's rates are summed out."""

    def alike(values):
        seen = [value for value in values if value is not None]
        return sum(math.prod(p if v else 1 - p for v in seen) for p in (0.1, 0.9)) / 2

    names, trials = list(red), list(ct.Trials.of(trials))
    for kinds in partitions(names):
        prior = math.prod(concentration * math.factorial(len(kind) - 1) for kind in kinds)
        for bits, k in itertools.product(itertools.product([0, 1], repeat=len(names)), [1, 2]):
            cause, joint = dict(zip(names, bits)), prior
            for kind in kinds:
                joint *= alike(map(red.get, kind)) * alike(map(cause.get, kind))
            for placed, outcome in trials:
                joint *= 0.9 if (sum(map(cause.get, placed)) >= k) == outcome else 0.1
            yield joint, kinds, cause, k


def mean(rows, function):
    return sum(row[0] * function(*row[1:]) for row in rows) / sum(row[0] for row in rows)


def test_kinds_causes_and_the_form_are_learned_together():
    trials, red = "A- B- AB+ AC-", [1, 1, 0, None]
    rows = list(brute(trials, dict(zip("ABCD", red)), 2))
    posterior = ct.infer(
        ct.CausalSchemata(FORM, concentration=2), trials, objects=features(red=red)
    )
    for name in "ABCD":
        expected = mean(rows, lambda _, cause, k, name=name: cause[name])
        assert posterior.expect(lambda cause, name=name: cause[name]) == pytest.approx(expected)
    together = mean(rows, lambda kinds, *_: any({"A", "B"} <= set(kind) for kind in kinds))
    assert posterior.choices("kind").loc["A", "B"] == pytest.approx(together)
    assert posterior.parameters().loc["k", "mean"] == pytest.approx(mean(rows, lambda *row: row[2]))


@pytest.mark.parametrize("red", [1, None])
def test_transfer_equals_inferring_on_all_the_objects(red):
    trained = ct.infer(ct.CausalSchemata(FORM), "A+ B-", objects=features(red=[1, 0]))
    new = "C" if red is None else features(red=[0, 0, red]).iloc[2:]
    rows = list(brute("A+ B- C-", {"A": 1, "B": 0, "C": red}, 1))
    expected = mean(rows, lambda _, cause, k: 0.9 if cause["C"] >= k else 0.1)
    assert ct.infer(trained.transfer(), "C-", objects=new).predict("C") == pytest.approx(expected)


def test_it_keeps_the_contract():
    theory = ct.CausalSchemata(ct.NoisyOr(ct.Discrete([0.5, 0.9]), 0.1))
    results = ct.check_theory(theory, features(red=[1, 0]))
    assert (results == "passed").all(), results.to_dict()


def test_mistakes():
    with pytest.raises(ct.BadInput, match="feature 'rde'"):
        ct.infer(ct.CausalSchemata(FORM, "rde"), objects=features(red=[1, 0]))
    trained = ct.infer(ct.CausalSchemata(FORM), "A+").transfer()
    with pytest.raises(ct.BadInput, match="Give the first objects that column"):
        ct.infer(trained, objects=features(red=[1]))
    with pytest.raises(ct.BadInput, match="lists the rates"):
        ct.CausalSchemata(FORM, cause_rates=0.5)
