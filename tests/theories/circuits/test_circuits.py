"""Noisy-logical circuits, against reference values and a plain loop over every circuit."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import causal_theories as ct
from causal_theories.theories.blickets.problem import CausesProblem
from causal_theories.theories.circuits import problem
from causal_theories.theories.circuits.influence import Influence
from causal_theories.theories.circuits.terms import terms_of

PATTERNING = "A+*4 B+*4 AB-*4"
THREE = "A+*2 AB-*2 C+*2 BC+*2 B-*2"


def all_terms(objects, longest):
    """Each as (the objects that it needs present, those that it needs absent)."""
    roles = itertools.product("+-.", repeat=len(objects))
    found = [[{o for o, r in zip(objects, row) if r == sign} for sign in "+-"] for row in roles]
    return [(on, off) for on, off in found if 0 < len(on) + len(off) <= longest]


def chance(circuit, placed, strength=0.9, background=0.05):
    holding = sum(on <= set(placed) and not off & set(placed) for on, off in circuit)
    return 1 - (1 - background) * (1 - strength) ** holding


def sign_of(name, circuit, objects, **form):
    others = [other for other in objects if other != name]
    contexts = [c for size in range(len(objects)) for c in itertools.combinations(others, size)]
    changes = [chance(circuit, (*c, name), **form) - chance(circuit, c, **form) for c in contexts]
    return "generative" if max(changes) > 0 else "preventive" if min(changes) < 0 else False


def brute(trials, objects, longest=2, rarity=lambda on, off: 0.2, **form):
    """A row for each circuit: its prior, its joint probability and each object's sign."""
    terms, rows, trials = all_terms(objects, longest), [], list(ct.Trials.of(trials))
    rates = [rarity(len(on), len(off)) ** (len(on) + len(off)) for on, off in terms]
    for bits in itertools.product([0, 1], repeat=len(terms)):
        circuit = list(itertools.compress(terms, bits))
        joint = prior = math.prod(rate if bit else 1 - rate for rate, bit in zip(rates, bits))
        for placed, outcome in trials:
            p = chance(circuit, placed, **form)
            joint *= p if outcome else 1 - p
        signs = {name: sign_of(name, circuit, objects, **form) for name in objects}
        rows.append(
            {"prior": prior, "joint": joint, "all": chance(circuit, objects, **form)} | signs
        )
    return pd.DataFrame(rows)


def share(table, rows):
    return table["joint"][rows].sum() / table["joint"].sum()


@pytest.mark.parametrize(
    ("trials", "predictions", "log_evidence"),
    [
        (PATTERNING, {"A": 0.909144, "AB": 0.050203, "{}": 0.954707}, -4.382811),
        ("A-*4 B-*4 AB+*4", {"A": 0.050568, "AB": 0.904815, "{}": 0.084241}, -5.001169),
        (THREE, {"ABC": 0.804491, "AC": 0.956600, "AB": 0.058939}, -4.403269),
    ],
)
def test_reference_values(trials, predictions, log_evidence):
    posterior = ct.infer(ct.NoisyLogical(), trials)
    assert not posterior.approximate
    assert posterior.log_evidence == pytest.approx(log_evidence, abs=1e-6)
    assert {t: posterior.predict(t) for t in predictions} == pytest.approx(predictions, abs=1e-6)


@pytest.mark.parametrize(
    ("objects", "longest", "strength", "engine"),
    [
        ("AB", 2, 0.7, "auto"),
        ("AB", 2, 1.0, "auto"),
        ("ABC", 1, 0.7, "auto"),
        ("AB", 1, 1, "pgmpy"),
    ],
)
def test_signed_links_and_known_match_brute_force(objects, longest, strength, engine):
    trials, theory = "A+ AB- {}+ B+", ct.NoisyLogical(strength, rarity=0.4, max_literals=longest)
    table = brute(trials, objects, longest, lambda *_: 0.4, strength=strength)
    posterior = ct.infer(theory, trials, objects=objects, engine=engine)
    assert posterior.log_evidence == pytest.approx(math.log(table["joint"].sum()))
    for name in objects:
        assert posterior.causes()[name] == pytest.approx(share(table, table[name].astype(bool)))
    prevents = posterior.probability({"A": "preventive"})
    assert prevents == pytest.approx(share(table, table["A"] == "preventive"))

    left = table[~table["B"].astype(bool)]
    told = ct.infer(theory, trials, objects=objects, engine=engine, known={"B": False})
    assert told.log_evidence == pytest.approx(math.log(left["joint"].sum() / left["prior"].sum()))
    assert told.predict(objects) == pytest.approx(np.average(left["all"], weights=left["joint"]))
    assert told.best().posterior == pytest.approx(left["joint"].max() / left["joint"].sum())
    if engine == "auto":
        drawn = told.sample(2000, seed=0)["structure"]
        assert not any(("B", "effect") in links for links in drawn)
        with_a = np.mean([("A", "effect") in links for links in drawn])
        assert with_a == pytest.approx(share(left, left["A"].astype(bool)), abs=0.04)


@pytest.mark.parametrize(("longest", "strength"), [(2, 0.5), (2, 1.0), (4, 0.5)])
def test_the_links_of_larger_circuits(longest, strength):
    terms = terms_of(tuple("ABCD"), longest)
    bits = np.random.default_rng(0).random((60, len(terms))) < np.linspace(0, 0.2, 60)[:, None]
    kinds = Influence(terms, 1 if strength == 1 else np.inf).kinds(bits)
    for row, found in zip(bits, kinds.T):
        literals = [name.split(" & ") for name in terms.circuit(row)]
        circuit = [
            ({x for x in term if x[0] != "~"}, {x[1] for x in term if x[0] == "~"})
            for term in literals
        ]
        expected = [sign_of(name, circuit, "ABCD", strength=strength) for name in "ABCD"]
        assert [(False, "generative", "preventive")[kind] for kind in found] == expected


def test_an_object_that_is_named_but_changes_nothing_has_no_link():
    hypotheses = {h.name: h for h in ct.NoisyLogical().hypotheses("AB")}
    assert len(hypotheses) == 256
    cancelled = hypotheses["A & B | B & ~A"]
    assert list(cancelled.graph.edges) == [("B", "effect")]
    assert cancelled.network.get_cpds("effect").values[1] == pytest.approx([0.05, 0.905])
    assert hypotheses["~A"].graph.edges["A", "effect"]["sign"] == "preventive"


@pytest.mark.parametrize("strength", [0.9, stats.beta(4, 2)])
def test_links_counted_in_draws_are_within_their_error(monkeypatch, strength):
    theory = ct.NoisyLogical(strength)
    exact = ct.infer(theory, "A+ AB-")
    monkeypatch.setattr(problem, "_MOST_LISTED_TERMS", 0)
    drawn = ct.infer(theory, "A+ AB-")
    assert drawn.approximate
    assert 0 < drawn.error < 0.01
    assert drawn.predict("B") == pytest.approx(exact.predict("B"), abs=1e-6)
    assert drawn.causes().values == pytest.approx(exact.causes().values, abs=3 * drawn.error)
    for ask in (
        lambda each: each.probability({"B": "preventive"}),
        lambda each: each.expect(lambda term: term["A"] | term["~B"]),
    ):
        assert ask(drawn) == pytest.approx(ask(exact), abs=3 * ask(drawn).error)
    with pytest.raises(ct.TooLarge, match="Exact links"):
        ct.infer(theory, "A+ AB-", engine="exact")


@pytest.mark.parametrize("known", [{}, {"B": False}, {"A": "preventive"}])
def test_the_sampler_agrees_with_the_sum(known):
    exact, sampled = (
        ct.infer(ct.NoisyLogical(), THREE, known=known, engine=e) for e in ("exact", "sample")
    )
    assert sampled.causes().values == pytest.approx(exact.causes().values, abs=4 * sampled.error)
    for ask in (lambda each: each.predict("ABC"), lambda each: each.log_evidence):
        assert ask(sampled) == pytest.approx(ask(exact), abs=4 * ask(sampled).error)
    assert sampled.choices("term").values == pytest.approx(exact.choices("term").values, abs=0.05)


def test_a_rarity_for_each_shape_is_learned_and_transfers():
    values, shapes = (0.1, 0.8), [(1, 0), (0, 1)]
    total = both = 0
    for picks in itertools.product(values, repeat=2):
        rates = dict(zip(shapes, picks))
        first, second = (
            brute(trials, objects, 1, lambda *shape, rates=rates: rates[shape])
            for trials, objects in (("A- {}+ B+", "AB"), ("C+", "CD"))
        )
        total += first["joint"].sum() * second["joint"].sum()
        both += first["joint"].sum() * (second["joint"] @ second["all"])
    prior = ct.Discrete(values)
    for options in ({"rarity": prior, "by_shape": True}, {"rarity": {(1, 0): prior, "-": prior}}):
        trained = ct.infer(ct.NoisyLogical(max_literals=1, **options), "A- {}+ B+")
        assert list(trained.parameters().index) == ["rarity[+]", "rarity[-]"]
        later = ct.infer(pickle.loads(pickle.dumps(trained.transfer())), "C+", objects="CD")
        assert later.predict("CD") == pytest.approx(both / total)


def test_a_learner_carries_negative_patterning_to_new_objects_and_a_sigmoid_cannot():
    def together(theory, trained):
        for a, b in ("AB", "CD") if trained else ():
            theory = ct.infer(theory, f"{a}+*4 {b}+*4 {a}{b}-*4 {{}}-*4").transfer()
        return ct.infer(theory, "X+*4 Y+*4").predict("XY")

    circuits = ct.NoisyLogical(rarity=ct.Discrete([0.05, 0.5, 0.95]), by_shape=True)
    assert together(circuits, trained=True) < 0.5
    assert together(circuits, trained=False) > 0.75
    sigmoid = ct.Sigmoid(ct.Discrete([0.5, 1.5, 2.5]), ct.Discrete([0.5, 2, 8]))
    assert together(ct.BlicketTheory(sigmoid), trained=True) > 0.5


def test_information_gain_with_a_list_and_without():
    def entropy(p):
        return -(p * np.log2(p) + (1 - p) * np.log2(1 - p))

    table = brute("A+ B-", "AB")
    weights = table["joint"] / table["joint"].sum()
    expected = entropy(weights @ table["all"]) - weights @ entropy(table["all"])
    posterior = ct.infer(ct.NoisyLogical(), "A+ B-")
    assert ct.information_gain(posterior, about="all")["AB"] == pytest.approx(expected)

    large = ct.infer(ct.NoisyLogical(), "A+ B-", objects="ABCD")
    sampled = ct.infer(ct.NoisyLogical(), "A+ B-", objects="ABCD", engine="sample")
    gains = [ct.information_gain(each, ["AB", "CD"], about="all") for each in (large, sampled)]
    assert gains[0].values == pytest.approx(gains[1].values, abs=0.02)


def test_circuits_too_many_to_search_are_ranked_from_draws(monkeypatch):
    def refuse(*arguments):
        raise ct.TooLarge("Ranking needs too much memory.")

    def best():
        posterior = ct.infer(ct.NoisyLogical(), f"{PATTERNING} {{}}-*4 C- D-*2 CD-")
        return posterior.hypotheses(3)["posterior"].tolist()

    searched = best()
    monkeypatch.setattr(CausesProblem, "search", refuse)
    assert best() == pytest.approx(searched)


def test_a_fit_recovers_a_rarity_and_is_saved(tmp_path):
    def learner(rarity):
        return ct.NoisyLogical(rarity=rarity)

    asked = {"first": "A+ AB-", "second": "A- AB+"}
    rows = [
        (name, item, ct.infer(learner(0.3), trials).causes()[item])
        for name, trials in asked.items()
        for item in "AB"
    ]
    responses = pd.DataFrame(rows, columns=["condition", "item", "response"])
    study = ct.Study({k: ct.Condition(v) for k, v in asked.items()}, responses, scale=(0, 1))
    fitted = ct.fit(learner, study, free={"rarity": (0.05, 0.6)})
    assert fitted.model.rarity == pytest.approx(0.3, abs=1e-3)
    fitted.save(tmp_path / "fit.json")
    assert ct.load_fit(tmp_path / "fit.json", model=learner).model == fitted.model


def test_it_keeps_the_contract():
    results = ct.check_theory(ct.NoisyLogical(rarity=ct.Discrete([0.2, 0.5])), "AB")
    assert (results == "passed").all(), results.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rarity": {"+": 0.1}}, "rarity for the shape"),
        ({"rarity": {"A": 0.1}}, "keys are shapes"),
        ({"rarity": stats.uniform(), "by_shape": True, "max_literals": None}, "needs max_literals"),
        ({"strength": {"A": 0.1}}, "share one strength"),
        ({"max_literals": 0}, "max_literals"),
        ({"rarity": 2}, "rarity"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.NoisyLogical(**options)


def test_too_many_terms_are_refused():
    with pytest.raises(ct.TooLarge, match="possible terms"):
        ct.infer(ct.NoisyLogical(max_literals=None), objects=[f"x{i}" for i in range(300)])
