"""The baselines against reference values, closed forms and brute force."""

import math
import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories import baselines as b

TEST = "D- D- D- E- DF+ DF+"


def rated(model, condition):
    return ct.Study({"only": condition}, scale=(0, 10)).predict(model)["prediction"].tolist()


def test_delta_p_and_power():
    assert b.delta_p(6, 2, 4, 4) == 0.25
    assert b.causal_power(6, 2, 4, 4) == 0.5
    assert b.causal_power(2, 6, 6, 2, preventive=True) == approx(2 / 3)
    for model in (b.DeltaP(), b.CausalPower()):
        assert rated(model, ct.Condition(TEST)) == approx([4, 0, 10])


def test_what_is_undefined_is_an_error_alone_and_counted_in_a_fit():
    with pytest.raises(b.Undefined, match="always"):
        b.causal_power(8, 0, 8, 0)
    with pytest.raises(b.Undefined, match="never"):
        b.causal_power(0, 8, 0, 8, preventive=True)
    with pytest.raises(b.Undefined, match="without it"):
        b.delta_p(3, 1, 0, 0)
    rows = pd.DataFrame({"condition": "c", "object": list("DEFG"), "response": [4, 0, 9, 5]})
    study = ct.Study({"c": ct.Condition(TEST, objects="DEFG")}, rows, (0, 10))
    found = ct.fit(b.DeltaP(), study)
    assert (found.n, found.undefined, found.mse) == (3, 1, approx(1 / 3))


@pytest.mark.parametrize(
    ("table", "generative", "preventive"),
    [
        ((21, 9, 0, 30), 17.4157, -2.8482),
        ((28, 0, 14, 14), 9.9191, -3.3673),
        ((27, 3, 25, 5), 0.1466, -2.5705),
        ((0, 8, 6, 2), -2.1972, 4.4980),
        ((0, 0, 0, 0), 0, 0),
    ],
)
def test_causal_support(table, generative, preventive):
    assert b.causal_support(*table) == approx(generative, abs=1e-4)
    assert b.causal_support(*table, preventive=True) == approx(preventive, abs=1e-4)


def test_sparse_and_strong_support():
    assert b.causal_support(21, 9, 0, 30, prior="sparse and strong") == approx(16.4030, abs=1e-4)


@pytest.mark.parametrize("preventive", [False, True])
@pytest.mark.parametrize("prior", ["uniform", "sparse and strong"])
@pytest.mark.parametrize("table", [(6, 2, 2, 6), (1, 7, 5, 3), (8, 0, 8, 0)])
def test_support_and_strength_against_gauss_legendre(table, prior, preventive):
    x, weights = np.polynomial.legendre.leggauss(80)
    w0, w1, weights = (x[:, None] + 1) / 2, (x + 1) / 2, np.outer(weights, weights)
    alpha, beta = (0, 0) if prior == "uniform" else (5, 20)
    if preventive:
        p, alone = w0 * (1 - w1), np.exp(-alpha * (1 - w0))
        linked = alone * (np.exp(-alpha * w1) + np.exp(-alpha * (1 - w1)))
    else:
        p, alone = w0 + w1 - w0 * w1, np.exp(-alpha * w0) + np.exp(-alpha * (1 - w0))
        linked = np.exp(-alpha * (w0 + 1 - w1)) + np.exp(-alpha * (1 - w0 + w1))

    def likelihood(p):
        return p ** table[0] * (1 - p) ** table[1] * w0 ** table[2] * (1 - w0) ** table[3]

    def mean(values, density):
        return (weights * density * values).sum() / (weights * density).sum()

    ratio = mean(likelihood(p), linked * np.exp(-beta * (1 - w1))) / mean(likelihood(w0), alone)
    assert b.causal_support(*table, preventive, prior) == approx(math.log(ratio), abs=1e-4)
    strength = mean(w1, linked * likelihood(p))
    assert b.mean_strength(*table, preventive, prior) == approx(strength, abs=1e-4)


def test_support_is_a_theory_that_pickles():
    theory = pickle.loads(pickle.dumps(b.support_theory(prior="sparse and strong")))
    posterior = ct.infer(theory, "C+*21 C-*9 {}-*30")
    assert posterior.bayes_factor("link", "no link", log=True) == approx(16.4030, abs=1e-4)


def test_a_question_about_prevention_turns_the_rule_round():
    asked = ct.Condition(b.table_trials(2, 6, 6, 2), questions={"stops": b.Prevents("C")})
    assert rated(b.DeltaP(), asked) == [5]
    assert rated(b.DeltaP(preventive=True), asked) == [5]
    assert rated(b.DeltaP(), ct.Condition(asked.trials)) == [0]
    odds = math.exp(b.causal_support(2, 6, 6, 2, preventive=True))
    for model in (b.CausalSupport(), b.support_theory(preventive=True)):
        assert rated(model, asked)[0] == approx(10 * odds / (1 + odds))


def test_tables_of_variables():
    frame = pd.DataFrame({"x": [1, 1, 0, 0, 1], "y": [1, 0, 1, 0, None], "n": [6, 2, 1, 3, 9]})
    trials = ct.Trials(frame, do=["x"], counts="n")
    assert b.contingencies(trials, effect="y").loc["x"].tolist() == [6, 2, 1, 3]
    rows = pd.DataFrame({"condition": "c", "object": ["x->y", "y->x", "x"], "response": 0.5})
    found = ct.Study({"c": ct.Condition(trials)}, rows).predict(b.DeltaP(effect="y"))
    # x was always forced, so nothing is known of its causes.
    assert found["prediction"].tolist() == approx([0.5, math.nan, 0.5], nan_ok=True)
    with pytest.raises(ct.UnknownName, match="effect="):
        b.contingencies(trials)
    with pytest.raises(ct.BadInput, match="unseen"):
        b.contingencies(ct.Trials(frame, counts="n"), effect="x")


def test_rescorla_wagner():
    assert b.rescorla_wagner("AB+ A+").tolist() == [0.75, 0.5]
    weights = {"A": 0.4, "B": 0.4, "C": 0.4, "context": 0}
    for present, outcome in [("AB", 1)] * 7 + [("", 0)] * 2 + [("AC", 0)] * 3:
        error = outcome - sum(weights[cue] for cue in [*present, "context"])
        for cue in [*present, "context"]:
            weights[cue] += 0.2 * error
    found = b.rescorla_wagner("AB+*7 {}-*2 B? AC-*3", 0.2, 0.4, context=True)
    assert found.tolist() == approx([weights[cue] for cue in "ABC"])
    assert b.rescorla_wagner("AB+*1000000000", 0.1).tolist() == approx([0.5, 0.5])
    with pytest.raises(ct.BadInput, match="without limit"):
        b.rescorla_wagner("ABC+*5000", rate=1)


def test_rescorla_wagner_is_fitted_by_its_class():
    rows = pd.DataFrame({"condition": "c", "object": list("ABB"), "after": [2, 2, 0]})
    rows["response"] = [0.566, 0.38, 0.2]
    study = ct.Study({"c": ct.Condition("AB+ A+")}, rows)
    found = ct.fit(b.RescorlaWagner, study, {"rate": (0, 1), "start": (0, 1)})
    assert found.parameters.tolist() == approx([0.3, 0.2], abs=1e-4)


def test_deduction():
    assert b.deduction("AB+ A+").tolist() == [1, 0]
    assert b.deduction("AB+ AC+").tolist() == [1, 0, 0]
    assert b.deduction("AB+ AC+", known={"A": False}).tolist() == [0, 1, 1]
    with pytest.raises(ct.ImpossibleEvidence):
        b.deduction("A- B- AB+")
    assert np.isnan(rated(b.Deduction(), ct.Condition("A- B- AB+"))).all()


def random_trials(seed, names="ABCDE"):
    rng = np.random.default_rng(seed)
    causes = set(rng.choice(list(names), 2))
    placed = [[name for name in names if rng.random() < 0.4] for _ in range(6)]
    return [(on, bool(causes & set(on))) for on in placed]


@pytest.mark.parametrize("seed", range(4))
def test_deduction_against_brute_force(seed):
    trials = random_trials(seed)
    sets = [set(some) for size in range(6) for some in combinations("ABCDE", size)]
    fitting = [s for s in sets if all(bool(s & set(on)) == lit for on, lit in trials)]
    smallest = [s for s in fitting if len(s) == len(fitting[0])]
    expected = [np.mean([name in s for s in smallest]) for name in "ABCDE"]
    assert b.deduction(trials, objects="ABCDE").tolist() == approx(expected)


@pytest.mark.parametrize("trials", [random_trials(1, "ABC"), [("AB", True), ("A", True)], []])
def test_k2_against_its_formula(trials):
    weights = {}
    for flags in product([0, 1], repeat=3):
        counts = {}
        for on, lit in trials:
            row = tuple(flag and name in on for flag, name in zip(flags, "ABC"))
            counts.setdefault(row, [0, 0])[lit] += 1
        weights[flags] = math.prod(
            1 / ((n + m + 1) * math.comb(n + m, n)) for n, m in counts.values()
        )
    expected = np.average(list(weights), 0, list(weights.values()))
    found = b.k2([(list(on), lit) for on, lit in trials], objects="ABC")
    assert found.tolist() == approx(expected)


def test_pc_needs_many_trials(capfd):
    for few in ([], "A+", "AB+ A+", "A+ A+", TEST):
        assert not b.pc(few, objects="ABDEF").any()
    # B goes with the effect, but only because it goes with A.
    assert b.pc("AB+*40 A+*10 AB-*8 A-*2 B-*8 {}-*40 B+*2 {}+*10").tolist() == [1, 0]
    p = stats.chi2_contingency([[7, 1], [1, 7]]).pvalue
    links = [b.pc(b.table_trials(7, 1, 1, 7), level)["C"] for level in (0.99 * p, 1.01 * p)]
    assert links == [0, 1]
    assert capfd.readouterr() == ("", "")


def test_training_blind_pools_only_over_training():
    conditions = {
        "one": ct.Condition("A+", training="X+"),
        "two": ct.Condition("A+", training="X-"),
        "other": ct.Condition("A-", training="X+"),
    }
    rows = pd.DataFrame({"condition": [*conditions, "one"], "object": "A", "after": [1, 1, 1, 0]})
    study = ct.Study(conditions, rows.assign(response=[7, 5, 2, 3]), (1, 7))
    found = ct.fit(b.TrainingBlind(), study)
    assert found.predictions["prediction"].tolist() == approx([6, 6, 2, 3])
    assert found.scores["parameters"] == 4  # three means and the sd


def test_generic_prior():
    told = ct.Condition("A- B- C- AB- AC+ BC-", known={"A": True, "B": False, "C": True})
    theory = pickle.loads(pickle.dumps(b.generic_prior()))
    found = rated(theory, ct.Condition(TEST, training=told))
    assert found == approx([4.3639, 3.9868, 7.8418], abs=2e-4)


def test_the_trap_doors_rating_models_can_be_fitted():
    design = ct.studies.load("tenenbaum_griffiths_2003_trap_door")
    rows = design.responses
    odds = 8 * np.exp(-0.7 * rows["delay"] - 0.1 * rows["distance"])
    study = ct.Study(design.conditions, rows.assign(response=odds / (1 + odds)))
    decay = ct.fit(b.Decay, study, {"odds": (0.1, 100), "time": (0, 5), "space": (0, 1)})
    assert decay.parameters.tolist() == approx([8, 0.7, 0.1], rel=1e-3)
    q = 2 * stats.norm.sf(1 / np.sqrt(0.5 * rows["distance"] ** -0.3))
    odds = 40 * q * (1 - q) ** (np.round(rows["delay"] / 0.1) - 1)
    study = ct.Study(design.conditions, rows.assign(response=odds / (1 + odds)))
    limit = ct.fit(b.DoorLimit, study, {"odds": (1, 200), "coupling": (0.1, 2), "falloff": (0, 1)})
    assert limit.parameters.tolist() == approx([40, 0.5, 0.3], rel=1e-3)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: b.delta_p(-1, 2, 3, 4), ct.BadInput, "a is -1"),
        (lambda: b.causal_support(1, 2.5, 3, 4), ct.BadInput, "b is 2.5"),
        (lambda: b.causal_support(1, 2, math.nan, 4), ct.BadInput, "c is nan"),
        (lambda: b.causal_support(1, 2, 3, 4, "no"), ct.BadInput, "preventive"),
        (lambda: b.mean_strength(1, 2, 3, 4, prior="sparse"), ct.UnknownName, "sparse and strong"),
        (lambda: b.rescorla_wagner("A+", rate=2), ct.BadInput, "between 0 and 1"),
        (lambda: b.rescorla_wagner("AB+", objects="A"), ct.UnknownName, "objects="),
        (lambda: b.rescorla_wagner([ct.Drop(1, 1)]), ct.BadInput, "objects and outcomes"),
        (lambda: b.k2("ABCDEFGHIJK+"), ct.TooLarge, "11 objects"),
        (lambda: b.pc("A+*1000000000"), ct.TooLarge, "trials"),
        (lambda: b.generic_prior(math.inf), ct.BadInput, "alpha"),
        (
            lambda: rated(b.DeltaP(), ct.Condition("A+", questions={"q": b.Prevents("Z")})),
            ct.UnknownName,
            "'Z'",
        ),
    ],
)
def test_mistakes_are_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()
