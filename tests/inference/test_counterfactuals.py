"""Counterfactuals: published values, brute force over both worlds' noise, and pgmpy."""

import pickle
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import two_worlds
from own_theories import Blickets, Kinds, Magnitudes, StickBall, Strengths
from pgmpy.inference import VariableElimination
from scipy import integrate, stats
from two_worlds import Rule, root

import causal_theories as ct

DETECTOR = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
WITHOUT_A = {"actual": "AB+", "do": {"A": 0}}


def known(engine="auto", **mechanisms):
    return ct.infer(ct.CausalModel(mechanisms), engine=engine)


def exactly(value):
    return pytest.approx(value, abs=1e-11)


@pytest.mark.parametrize("engine", ["auto", "elimination", "pgmpy"])
def test_would_it_have_lit_without_a(engine):
    posterior = ct.infer(DETECTOR, "A+ B-", engine=engine)
    assert posterior.counterfactual("effect", **WITHOUT_A) == pytest.approx(0.283442, abs=1e-6)
    # Only the background could have lit it: .1 of the time, of the .1 + .9 × .8 if A is a cause.
    assert posterior.counterfactual("effect", trial=1, do={"A": 0}) == exactly(0.1 / 0.46)
    fresh = ct.infer(DETECTOR, engine=engine)
    assert fresh.counterfactual("effect", **WITHOUT_A) == pytest.approx(0.680473, abs=1e-6)


def test_each_way_to_give_the_actual_trial():
    posterior = ct.infer(DETECTOR, "A+ B-")
    row = ct.Trials({"A": [1], "B": [1], "effect": [1]}, do=["A", "B"])
    ways = [{"actual": way} for way in ((["A", "B"], True), row, {"A": 1, "B": "on", "effect": 1})]
    ways.append({"actual": {"effect": 1}, "forced": {"A": 1, "B": 1}})
    for way in ways:
        found = posterior.counterfactual("effect", do={"A": 0}, **way)
        assert found == pytest.approx(0.283442, abs=1e-6)
    unseen = posterior.counterfactual("effect", actual="AB?", do={"A": 0})
    assert unseen == exactly(posterior.predict("B"))
    assert posterior.counterfactual({"A": 0, "B": 1}, **WITHOUT_A) == exactly(1)


STORIES = [
    ({"A": 0.1, "B": 0.1}, "11", {"A": 0}, {"B": 0.5770}),
    (
        {"A": 0.1, "B": ct.NoisyOr(0.75).of(["A"]), "C": ct.NoisyOr(0.75).of(["B"])},
        "111",
        {"B": 0},
        {"A": 0.1381},
    ),
    ({"A": 0.25, "B": 0.1, "C": lambda A, B: A ^ B}, "110", {"A": 0}, {"B": 0.5770}),
    (
        {"A": 0.9, "B": 0.9, "C": lambda A, B: A | B, "D": lambda C: C},
        "0000",
        {"C": 1},
        {"A": 0.6341},
    ),
    (
        {
            "A": 0.75,
            "B": 0.75,
            "C": ct.NoisyOr({"A": 1, "B": 0.9}).of(["A", "B"]),
            "D": lambda C: C,
        },
        "1111",
        {"C": 0},
        {"B": 0.4289},
    ),
    (
        {"A": 0.25, "u": 0.1, "v": 0.1, "B": lambda A, u: A ^ u, "C": lambda B, v: B ^ v},
        "001",
        {"B": 1},
        {"A": 0.7297, "C": 0.4230},
    ),
]


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
@pytest.mark.parametrize(("mechanisms", "actual", "given", "expected"), STORIES)
def test_the_stories_of_lucas_and_kemp(mechanisms, actual, given, expected, engine):
    posterior, values = known(engine, **mechanisms), dict(zip("ABCD", map(int, actual)))
    for name, value in expected.items():
        found = posterior.counterfactual(name, actual=values, given=given, stability=0.53)
        assert found == pytest.approx(value, abs=5e-5)


def test_the_posterior_over_the_noise_is_joint():
    link = ct.NoisyOr(2 / 3, 0.2)
    chain = known(B=0.5, S=link.of(["B"]), N=link.of(["S"]))
    asked = {"actual": {"B": 1, "S": 1, "N": 1}, "given": {"S": 0}, "stability": 0.5}
    assert chain.counterfactual("N", **asked) == pytest.approx(0.2364, abs=5e-5)
    assert chain.counterfactual("B", **asked) == pytest.approx(0.3636, abs=5e-5)
    either = known(U=0.5, V=0.5, X=0.5, E=lambda U, V: U | V)
    assert either.counterfactual("E", actual={"E": 1}, do={"X": 1}) == 1


def random_question(rng, names):
    """Each variable but the last may be seen, forced or neither, and then forced or given."""
    question = {"actual": {}, "forced": {}, "do": {}, "given": {}}
    for name in names:
        before = rng.choice(["actual", "actual", "actual", "forced", "none"])
        after = rng.choice(["do", "given", "none"]) if name != names[-1] else "none"
        for role in (before, after):
            if role != "none" and (before, role) != ("forced", "given"):
                question[role][name] = int(rng.integers(2))
    return question | {"stability": float(rng.choice([0, 0.4, 1, 1]))}


def agrees(posteriors, models, variable, question):
    try:
        expected = two_worlds.counterfactual(models, variable, **question)
    except ZeroDivisionError:
        for posterior in posteriors:
            with pytest.raises(ct.ImpossibleEvidence):
                posterior.counterfactual(variable, **question)
    else:
        for posterior in posteriors:
            assert posterior.counterfactual(variable, **question) == exactly(expected), question


def graph_of(model):
    graph = nx.DiGraph()
    graph.add_nodes_from(model)
    for name, rule in model.items():
        graph.add_edges_from((cause, name) for cause in rule.causes)
        graph.add_edges_from(((cause, name) for cause in rule.preventers), sign="preventive")
    return graph


@pytest.mark.parametrize("seed", range(16))
def test_random_models_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    model = two_worlds.random_model(rng, preventers=seed % 2)
    forms = {name: rule.form() for name, rule in model.items()}
    theory = ct.Candidates({"only": graph_of(model)}, forms)
    if seed % 2 == 0:
        theory = ct.CausalModel({v: forms[v].of(list(rule.causes)) for v, rule in model.items()})
    posteriors = [ct.infer(theory, engine=engine) for engine in ("auto", "pgmpy")]
    for _ in range(3):
        names = [str(name) for name in rng.permutation(list(model))]
        agrees(posteriors, [(1, model)], names[-1], random_question(rng, names))


def weighted_graphs(posterior, rule):
    """Each hypothesis of a posterior as a model, whose rules come from its signed parents."""
    models = []
    for hypothesis in posterior.ranked(None):
        graph, model = hypothesis.graph, {}
        for name in nx.topological_sort(graph):
            signs = {cause: sign for cause, _, sign in graph.in_edges(name, data="sign")}
            preventers = [cause for cause, sign in signs.items() if sign == "preventive"]
            model[name] = rule(name, [c for c in signs if c not in preventers], preventers)
        models.append((hypothesis.posterior, model))
    return models


@pytest.mark.parametrize(
    ("blank", "engine"), [(1, "auto"), (None, "family scores"), (None, "listed graphs")]
)
@pytest.mark.parametrize("signed", [False, True])
def test_uncertain_graphs_against_brute_force(blank, engine, signed):
    form = ct.NoisyOr(0.7, 0.2, prevention=0.6)
    relations = [ct.Relation(a, b, sign="unknown") for a, b in ("xy", "xz", "yz")]
    theory = ct.GraphTheory(relations, form, {"x": 0.2}) if signed else ct.GraphTheory(form=form)
    rows = pd.DataFrame({"x": [1, 0, blank], "y": [1, 0, 1], "z": [0, 0, 1]})
    posterior = ct.infer(theory, rows, engine=engine)

    def rule(name, causes, preventers):
        return Rule(
            "or", dict.fromkeys(causes, 0.7), 0.2, preventers=dict.fromkeys(preventers, 0.6)
        )

    models, rng = weighted_graphs(posterior, rule), np.random.default_rng(signed)
    for _ in range(5):
        names = [str(name) for name in rng.permutation(list("xyz"))]
        agrees([posterior], models, names[-1], random_question(rng, names))
    # A trial that was seen is not counted twice.
    earlier = weighted_graphs(ct.infer(theory, rows[:2]), rule)
    asked = {"given": {"y": 0}, "stability": 0.6}
    expected = two_worlds.counterfactual(earlier, "z", rows.iloc[2].dropna().to_dict(), **asked)
    assert posterior.counterfactual("z", trial=3, **asked) == exactly(expected)


def test_all_dags_on_six_nodes_need_no_list():
    rows = pd.DataFrame(np.random.default_rng(0).integers(2, size=(12, 6)), columns=list("abcdef"))
    theory = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.2))
    posterior, earlier = ct.infer(theory, rows), ct.infer(theory, rows[:11])
    do = {"a": 1 - rows.a[11]}
    ignored = posterior.counterfactual("f", trial=12, do=do, stability=0)
    assert ignored == exactly(posterior.query("f", do=do))
    expected = earlier.counterfactual("f", actual=rows.iloc[11], do=do)
    assert posterior.counterfactual("f", trial=12, do=do) == exactly(expected)


def test_sampled_graphs():
    theory, rows = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.2)), pd.DataFrame(np.tri(3, dtype=int))
    asked = {"trial": 3, "do": {"0": 0}}
    found = ct.infer(theory, rows, engine="sample").counterfactual("2", **asked)
    assert abs(found - ct.infer(theory, rows).counterfactual("2", **asked)) < 4 * found.error < 0.08


def test_each_variable_with_a_background_of_its_own():
    """Had x been off, y would have been on by its background b alone: E[b] / E[.8 + .2 b]."""
    forms = {name: ct.NoisyOr(0.8, ct.Discrete(np.linspace(0, 1, 41))) for name in "wyz"}
    theory = ct.GraphTheory([ct.Relation("x", name, 1) for name in forms], forms)
    posterior = ct.infer(theory, ct.Trials({name: [1] for name in "wxyz"}, do=["x"]))
    assert "by family" in posterior.method
    assert posterior.counterfactual("y", trial=1, do={"x": 0}) == exactly(0.5 / 0.9)


def test_the_actual_trial_teaches_a_sources_rate():
    theory = ct.GraphTheory([ct.Relation("x", "y")], ct.NoisyOr(0.8, 0.1))
    before = ct.infer(theory, pd.DataFrame({"x": [1, 0, 0], "y": [1, 0, 0]}))
    actual = {"x": 1, "y": 1}
    after = before.update(pd.DataFrame([actual]))
    expected = 0.4 + 0.6 * 3 / 6  # kept, or else Laplace's rule after two of four
    assert before.counterfactual("x", actual=actual, stability=0.4) == exactly(expected)
    assert after.counterfactual("x", trial=4, stability=0.4) == exactly(expected)


def test_a_hidden_common_cause_is_inferred_from_its_effects():
    relations = [ct.Relation("h", "x", 1), ct.Relation("h", "y"), ct.Relation("x", "y")]
    theory = ct.GraphTheory(relations, ct.NoisyOr(0.9, 0.1), rates={"h": 0.3})
    posterior = ct.infer(theory, ct.Trials({"x": [1, 0], "y": [1, 0]}, hidden=["h"]))
    models = weighted_graphs(
        posterior,
        lambda v, causes, _: root(0.3) if v == "h" else Rule("or", dict.fromkeys(causes, 0.9), 0.1),
    )
    agrees([posterior], models, "y", {"actual": {"x": 1, "y": 1}, "do": {"x": 0}})


FORMS = [
    ct.NoisyOr(0.7, 0.1, miss=0.1),
    ct.NoisyOr(dict(zip("ABCD", (0.9, 0.5, 0.3, 0.7))), 0.1),
    ct.NoisyAndNot(0.4, 0.9),
    ct.Sigmoid(1.2, 2),
    ct.AllCauses(miss=0.2, false_alarm=0.1),
    ct.NoisyOr(ct.Discrete([0.4, 0.9]), 0.1),
]


@pytest.mark.parametrize("form", FORMS, ids=repr)
def test_blicket_engines_agree_with_pgmpy(form):
    theory = ct.BlicketTheory(form, base_rate=0.4, max_causes=3)
    told = {"trials": "AB+ BC- CD+", "known": {"D": True}}
    ours, *others = (ct.infer(theory, **told, engine=e) for e in ("auto", "elimination", "pgmpy"))
    for question in (
        {"actual": "AD+", "do": {"A": 0, "C": 1}},
        {"trial": 2, "do": {"B": 0}, "stability": 0.3},
    ):
        expected = exactly(ours.counterfactual("effect", **question))
        assert [other.counterfactual("effect", **question) for other in others] == [expected] * 2


def test_forty_objects_need_only_those_that_were_placed():
    names = [f"o{i}" for i in range(40)]
    trials = [([a, b], i % 3 > 0) for i, (a, b) in enumerate(pairwise(names))]
    posterior = ct.infer(DETECTOR, trials)
    placed, models = names[4:7], []
    for flags in product([False, True], repeat=3):
        causes = {name: 0.8 for name, flag in zip(placed, flags) if flag}
        model = dict.fromkeys(placed, root(0.5)) | {"effect": Rule("or", causes, 0.1)}
        models.append((posterior.probability(dict(zip(placed, flags))), model))
    changes = {"do": {"o5": 0}, "stability": 0.8}
    forced = dict.fromkeys(placed, 1)
    expected = two_worlds.counterfactual(models, "effect", {"effect": 1}, forced=forced, **changes)
    assert posterior.counterfactual("effect", actual=(placed, True), **changes) == exactly(expected)
    with pytest.raises(ct.TooLarge, match="turns on 40 objects"):
        posterior.counterfactual("effect", actual=(names, True), **changes)


def test_an_uncertain_strength_is_shared_by_both_worlds():
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.1))
    posterior = ct.infer(theory, "A+", objects="AB", known={"A": True, "B": True})

    def lit(w, causes):
        return 1 - 0.9 * (1 - w) ** causes

    both, actual = (integrate.quad(lambda w, n=n: lit(w, 1) * lit(w, n), 0, 1)[0] for n in (1, 2))
    assert posterior.counterfactual("effect", **WITHOUT_A) == pytest.approx(both / actual, abs=1e-7)


def test_a_kink_is_integrated_on_more_points_and_marked():
    """With two uniform chances, E[min(p, q)] / E[q] is 2 / 3."""
    theory = ct.BlicketTheory(ct.ByCount([0, stats.uniform(), stats.uniform()]))
    posterior = ct.infer(theory, objects="AB", known={"A": True, "B": True})
    found = posterior.counterfactual("effect", **WITHOUT_A)
    assert abs(found - 2 / 3) < found.error / 4 < 5e-4
    blame = ct.causal_judgment(posterior, "effect", actual="AB+", measure="necessity")
    assert blame.attrs["approximate"]


def test_mixtures_and_transfers_average_their_theories():
    forms = {"or": ct.NoisyOr(0.8, 0.1), "and": ct.Threshold(2, miss=0.1, false_alarm=0.1)}
    theories = {name: ct.BlicketTheory(form) for name, form in forms.items()}
    trained = ct.infer(ct.Mixture(theories), "C- D- CD+").transfer()
    posterior = pickle.loads(pickle.dumps(ct.infer(trained, "A+ B-")))
    weights = posterior.update("AB+").theories()
    parts = [ct.infer(t, "A+ B-").counterfactual("effect", **WITHOUT_A) for t in theories.values()]
    assert posterior.counterfactual("effect", **WITHOUT_A) == exactly(weights @ parts)


def test_generated_theories():
    generated = ct.infer(Blickets(0.5, ct.NoisyOr(0.8, 0.1)), "A+ B-")
    assert generated.counterfactual("effect", **WITHOUT_A) == pytest.approx(0.283442, abs=1e-6)
    moves = ct.Trials({"a": [1, 0], "b": [1, 0]})
    for theory, trials, variable, do in [
        (Kinds(), "AB+ A-", "effect", {"B": 0}),
        (StickBall(), moves, "b", {"a": 0}),
    ]:
        fast, slow = (ct.infer(theory, trials, engine=engine) for engine in ("auto", "pgmpy"))
        asked = {"trial": 1, "do": do, "stability": 0.7}
        assert fast.counterfactual(variable, **asked) == exactly(
            slow.counterfactual(variable, **asked)
        )


@pytest.mark.parametrize("theory", [DETECTOR, Blickets(0.5, ct.NoisyOr(0.8, 0.1))])
def test_a_sampled_answer_says_so_and_is_within_its_error(theory):
    posterior = ct.infer(theory, "A+ B-", engine="sample")
    for asked, exact in ((WITHOUT_A, 0.283442), ({"trial": 1, "do": {"A": 0}}, 0.1 / 0.46)):
        found = posterior.counterfactual("effect", **asked)
        assert isinstance(found, ct.Approximate)
        assert abs(found - exact) < 4 * found.error < 0.08


def test_a_circuit_has_a_switch_for_each_term():
    theory, terms = ct.NoisyLogical(0.8, 0.1, 0.3, max_literals=1), ["A", "~A", "B", "~B"]
    posterior, models = ct.infer(theory, "A+ B-"), []
    for hypothesis in posterior.ranked(None):
        causes = {term: 0.8 for term, has in hypothesis.choices["term"].items() if has}
        model = dict.fromkeys(terms, root(0.5)) | {"effect": Rule("or", causes, 0.1)}
        models.append((hypothesis.posterior, model))
    worlds = {"forced": dict(zip(terms, [1, 0, 1, 0])), "do": {"A": 0, "~A": 1}}
    expected = two_worlds.counterfactual(models, "effect", {"effect": 1}, **worlds)
    for engine in ("auto", "pgmpy", "sample"):
        found = ct.infer(theory, "A+ B-", engine=engine).counterfactual("effect", **WITHOUT_A)
        assert found == pytest.approx(
            expected, abs=4 * found.error if engine == "sample" else 1e-11
        )
    assert posterior.counterfactual("A", **WITHOUT_A) == 0
    fast, slow = (ct.infer(theory, "A+ B-", known={"B": True}, engine=e) for e in ("auto", "pgmpy"))
    expected = slow.counterfactual("effect", **WITHOUT_A)
    assert fast.counterfactual("effect", **WITHOUT_A) == exactly(expected)


def test_continuous_choices():
    posterior = ct.infer(Strengths(0.5), objects="AB")
    found = posterior.counterfactual("effect", **WITHOUT_A)
    assert abs(found - 0.5 / 0.75) < 4 * found.error < 0.04
    with pytest.raises(ct.BadInput, match="continuous choices open"):
        posterior.best().twin_network()


@dataclass(frozen=True)
class SameAsNoisyOr(ct.NoisyOr):
    def probability(self, present, absent):
        return 1 - (1 - self.strength) ** present


@dataclass(frozen=True)
class WithSwitches(SameAsNoisyOr):
    def switches(self):
        return ct.Switches(self.strength)


class OneNetwork(ct.Theory):
    def hypotheses(self, objects):
        model = ct.CausalModel({"a": 0.5, "b": 0.5, "e": ct.NoisyOr(0.6).of(["a", "b"])})
        yield ct.Hypothesis("only", model.network)


def test_equal_tables_may_have_different_noise():
    """A failed alone. Would B have? One number says yes, and a switch for each link says maybe."""
    asked = {"actual": {"a": 1, "b": 0, "e": 0}, "do": {"a": 0, "b": 1}}
    for form, expected in ((ct.NoisyOr, 0.6), (SameAsNoisyOr, 0), (WithSwitches, 0.6)):
        posterior = known(a=0.5, b=0.5, e=form(0.6).of(["a", "b"]))
        assert posterior.counterfactual("e", **asked) == exactly(expected)
    network = next(OneNetwork().hypotheses(())).network
    for theory in (OneNetwork(), ct.Candidates({"only": network})):
        assert ct.infer(theory).counterfactual("e", **asked) == 0


def two_models(strength):
    roots, causes = {"a": 0.5, "b": 0.5}, ["a", "b"]
    return {
        "switches": ct.CausalModel(roots | {"e": ct.NoisyOr(strength).of(causes)}),
        "one number": ct.CausalModel(roots | {"e": lambda a, b: 0.5 * (a | b)}),
    }


@dataclass(frozen=True)
class TwoModels(ct.Theory):
    strength: ct.Parameter
    one_as_network: bool = False

    def hypotheses(self, objects):
        switches, other = two_models(self.strength).values()
        yield ct.Hypothesis("switches", switches)
        yield ct.Hypothesis("one number", other.network if self.one_as_network else other)


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
def test_each_listed_model_keeps_its_own_noise(engine):
    """B would have worked only under switches: E[(1 − w) w] / (E[1 − w] + 1 / 2)."""
    asked = {"actual": {"a": 1, "b": 0, "e": 0}, "do": {"a": 0, "b": 1}}
    strength = ct.Discrete([0.2, 0.6])
    theories = [TwoModels(strength), ct.Candidates(two_models(strength))]
    for theory in [*theories, TwoModels(strength, one_as_network=True)]:
        found = ct.infer(theory, engine=engine).counterfactual("e", **asked)
        assert found == exactly(0.2 / 1.1)


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
def test_more_than_two_states(engine):
    sky = {"sun": 0.5, "rain": 0.3, "snow": 0.2}

    def coat(sky, out):
        warm = out * (sky == "snow")
        return {"none": 1 - out, "light": out - warm, "warm": warm}

    def mood(out):
        return {"low": 0.5 - 0.3 * out, "fair": 0.3, "high": 0.2 + 0.3 * out}

    posterior = known(engine, sky=sky, out=0.5, coat=coat)
    found = posterior.counterfactual(
        "coat", actual={"sky": "snow", "out": 0}, do={"out": 1}, stability=0.5
    )
    assert found.to_dict() == exactly({"none": 0, "light": 0.4, "warm": 0.6})
    posterior, actual = known(engine, out=0.5, mood=mood), {"out": 0, "mood": "low"}
    with pytest.raises(ct.BadInput, match=r"'mood' has 3 states.*State its noise"):
        posterior.counterfactual("mood", actual=actual, do={"out": 1})
    fresh = posterior.counterfactual("mood", actual=actual, do={"out": 1}, stability=0)
    assert fresh["high"] == exactly(0.5)


def test_the_twin_network_is_pgmpys_own():
    posterior = ct.infer(DETECTOR, "A+", known={"A": True, "B": True}, objects="AB")
    twin = posterior.best().twin_network({"A": 0}, forced={"A": 1, "B": 1}, stability=0.8)
    assert twin.check_model()
    terms = {"switch A to effect", "switch B to effect", "background of effect"}
    assert twin.latents == terms | {f"{term}'" for term in terms}
    found = VariableElimination(twin).query(["effect'"], {"effect": 1}, show_progress=False)
    assert found.values[1] == exactly(
        posterior.counterfactual("effect", **WITHOUT_A, stability=0.8)
    )

    unsure = ct.infer(ct.BlicketTheory(ct.NoisyOr(stats.uniform())), "A+")
    with pytest.raises(ct.BadInput, match=r"uncertain parameter.*draw\(\)"):
        unsure.best().twin_network()
    truth = unsure.draw(seed=0)
    switch = truth.twin_network().get_cpds("switch A to effect")
    assert switch.values[1] == exactly(truth.parameters["strength"])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"actual": {"a": 0, "b": 1}}, ct.ImpossibleEvidence, "allows the actual trial"),
        ({"actual": {"a": 1}, "given": {"b": 0}}, ct.ImpossibleEvidence, "do=, or lower the stab"),
        ({"actual": {"c": 1}}, ct.UnknownName, "variable 'c'"),
        ({"actual": {"a": 2}}, ct.UnknownName, "state of 'a'"),
        ({"trial": 1, "do": {"z": 1}}, ct.UnknownName, "variable 'z'"),
        ({"trial": 1, "stability": 1.5}, ct.BadInput, "between 0 and 1"),
        ({"trial": 0}, ct.BadInput, "seen 1 trial, numbered from 1"),
        ({"trial": 2}, ct.BadInput, "seen 1 trial"),
        ({}, ct.BadInput, "Say what actually happened"),
        ({"trial": 1, "actual": {"a": 1}}, ct.BadInput, "either with actual="),
        ({"trial": 1, "do": {"a": 0}, "given": {"a": 0}}, ct.BadInput, "both given and forced"),
        ({"actual": {"a": 1}, "forced": {"a": 0}}, ct.BadInput, "disagree on 'a'"),
        ({"actual": pd.DataFrame({"a": [1, 1]})}, ct.BadInput, "one trial, but this is 2"),
    ],
)
def test_bad_questions(arguments, error, message):
    posterior = known(a=0.5, b=lambda a: a).update(pd.DataFrame({"a": [1], "b": [1]}))
    with pytest.raises(error, match=message):
        posterior.counterfactual("b", **arguments)


def test_what_has_no_counterfactual():
    posterior = ct.infer(DETECTOR, "A+ B-")
    with pytest.raises(ct.BadInput, match="whether 'B' was placed"):
        posterior.counterfactual("effect", actual={"A": 1, "effect": 1})
    with pytest.raises(ct.UnknownName, match="'C'"):
        posterior.counterfactual("effect", actual="AC+")
    door = ct.infer(ct.TrapDoorTheory(1, 1, 0.5), [ct.Drop(1, 0.5)])
    for other in (door, ct.infer(Magnitudes(), [(["A"], 0.7)])):
        with pytest.raises(ct.BadInput, match="a few states each"):
            other.counterfactual("effect", trial=1)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("stability", [0, 0.5])
def test_thirty_causes_that_may_all_differ(stability, listed):
    strengths = {f"c{i}": 0.02 + 0.01 * i for i in range(30)}
    effect = ct.NoisyOr(strengths, 0.1).of(list(strengths))
    model = ct.CausalModel(dict.fromkeys(strengths, 0.2) | {"e": effect})
    posterior = ct.infer(ct.Candidates({"only": model}) if listed else model)
    actual = dict.fromkeys(strengths, 1) | {"e": 0}
    # Every cause was on and every switch off. The effect needs a switch to be drawn afresh, and on.
    on, fresh = stability + (1 - stability) * 0.2, 1 - stability
    stays_off = (1 - fresh * 0.1) * np.prod([1 - on * fresh * w for w in strengths.values()])
    assert posterior.counterfactual("e", actual=actual, stability=stability) == exactly(
        1 - stays_off
    )


@pytest.mark.parametrize("seed", range(10))
def test_mechanisms_taken_in_steps_against_brute_force(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    model = two_worlds.random_model(rng, preventers=seed % 2)
    forms = {name: rule.form() for name, rule in model.items()}
    posterior = ct.infer(ct.Candidates({"only": graph_of(model)}, forms))
    last, seen = list(model)[-1], dict.fromkeys(model, 1)
    blame = partial(ct.causal_judgment, posterior, last, actual=seen, causes=list(model)[:-1])
    try:
        whole = blame(measure="attribution")
    except ct.ImpossibleEvidence:
        whole = None
    monkeypatch.setattr("causal_theories.networks.twins._LARGE_FACTOR", 0)
    if whole is not None:
        pd.testing.assert_series_equal(blame(measure="attribution"), whole, rtol=1e-11)
    for _ in range(3):
        names = [str(name) for name in rng.permutation(list(model))]
        agrees([posterior], [(1, model)], names[-1], random_question(rng, names))


def test_a_refusal_names_what_stands_in_the_way():
    with pytest.raises(ct.ImpossibleEvidence, match=r"'A' was forced or placed.*do=, not given="):
        ct.infer(DETECTOR, "A+").counterfactual("effect", trial=1, given={"A": 0}, stability=0)
    with pytest.raises(ct.BadInput, match="'n' is a number"):
        known(a=0.5, n=lambda a: stats.poisson(1 + a)).counterfactual("a", actual={"a": 1})
    with pytest.raises(ct.BadInput, match="shows no possible cause of 'b'"):
        ct.causal_judgment(known(a=0.5, b=lambda a: a), "b", actual={"b": 1})
