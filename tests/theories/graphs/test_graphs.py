"""Graph theories against a brute-force joint table."""

import math
from itertools import pairwise, permutations

import brute
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graph_cases import CASES, D1, D2, FORM, HABIT, random_trials
from pytest import approx
from scipy import stats

import causal_theories as ct


@pytest.mark.parametrize("engine", ["family scores", "listed graphs", "pgmpy"])
@pytest.mark.parametrize(("seed", "blanks"), [(0, 0), (1, 0.3), (2, 0.15)])
@pytest.mark.parametrize("case", CASES)
def test_against_the_joint_table(case, seed, blanks, engine):
    theory, names, links, chance = CASES[case]
    trials, rows = random_trials(names, seed, blanks, 3 if engine == "pgmpy" else 8)
    joint = {
        graph: prior * math.prod(brute.chance_of(graph, names, chance, *row) for row in rows)
        for graph, prior in brute.graphs(names, links).items()
    }
    total = sum(joint.values())

    def mean(function):
        return sum(p * function(graph) for graph, p in joint.items()) / total

    posterior = ct.infer(theory, trials, objects=names, engine=engine)
    assert posterior.log_evidence == approx(math.log(total), abs=1e-10)
    edges, paths = posterior.edges(), posterior.paths()
    drawn = {graph: nx.DiGraph(list(dict(graph))) for graph in joint}
    for a, b in permutations(names, 2):
        assert edges.loc[a, b] == approx(mean(lambda g: (a, b) in dict(g)), abs=1e-10)  # noqa: B023
        leads = mean(lambda g: a in drawn[g] and b in nx.descendants(drawn[g], a))  # noqa: B023
        assert paths.loc[a, b] == approx(leads, abs=1e-10)
    both, given = (
        mean(lambda g, seen=seen: brute.chance_of(g, names, chance, seen, {D2: 0}))
        for seen in ({HABIT: 1, D1: 1}, {D1: 1})
    )
    assert posterior.query(HABIT, given={D1: True}, do={D2: 0}) == approx(both / given, abs=1e-10)
    best = posterior.best()
    assert best.network.check_model()
    assert best.posterior == approx(max(joint.values()) / total)
    assert posterior.probability(best.graph) == approx(best.posterior)
    blocks = mean(lambda g: ((D1, D2), -1) in g)
    assert posterior.probability({(D1, D2): "preventive"}) == approx(blocks, abs=1e-10)


@pytest.mark.parametrize(("size", "count"), [(3, 25), (4, 543), (5, 29_281), (6, 3_781_503)])
def test_the_number_of_dags(size, count):
    posterior = ct.infer(ct.GraphTheory(form=FORM), [], objects=list("uvwxyz"[:size]))
    assert posterior.probability(nx.DiGraph()) == approx(1 / count)


def test_the_prior_of_an_edge():
    assert ct.infer(ct.GraphTheory(form=FORM), [], objects=list("xyz")).edges().loc[
        "x", "y"
    ] == approx(8 / 25)


@pytest.mark.parametrize("strength", [0.8, ct.Discrete([0.3, 0.6, 0.9])])
def test_search_and_sampling_equal_the_list(strength):
    trials, _ = random_trials("vwxyz", 3, count=25)
    posterior = ct.infer(ct.GraphTheory(form=ct.NoisyOr(strength, 0.1)), trials)
    (belief,) = posterior.average.all
    every = belief.problem.listed()
    masses = np.exp(belief.log_posteriors(every))
    assert list(posterior.hypotheses(20)["posterior"]) == approx(np.sort(masses)[:-21:-1])
    assert posterior.edges().loc["v", "w"] == approx(
        sum(p for s, p in zip(every, masses) if ("v", "w") in belief.problem.signed(s))
    )
    drawn = posterior.sample(1500, seed=0)["structure"]
    assert all(nx.is_directed_acyclic_graph(nx.DiGraph(list(links))) for links in set(drawn))
    for a, b in permutations("vwxyz", 2):
        share = np.mean([(a, b) in links for links in drawn])
        assert share == approx(posterior.edges().loc[a, b], abs=0.045)


def test_ten_nodes_recover_a_chain():
    names = [f"v{i}" for i in range(10)]
    chain = ct.Candidates({"chain": nx.path_graph(names, nx.DiGraph)}, FORM)
    trials = ct.simulate(chain, [{name: 1} for name in names] * 60, seed=0)
    posterior = ct.infer(ct.GraphTheory(form=FORM), trials)
    assert set(posterior.best().graph.edges) == set(pairwise(names))
    assert posterior.edges().loc["v3", "v4"] > 0.999
    assert posterior.query("v4", do={"v3": 1}) == approx(0.82, abs=0.01)


def test_a_query_on_a_long_typed_chain():
    names = [f"v{i}" for i in range(20)]
    theory = ct.GraphTheory([ct.Relation(a, b) for a, b in pairwise(names)], FORM)
    chance = 0.5
    for _ in names[1:]:
        chance = 0.1 + 0.5 * 0.72 * chance
    assert ct.infer(theory, [], objects=names).query("v19") == approx(chance)


def contingency(a, b, c, d):
    frame = pd.DataFrame({"c": [1, 1, 0, 0], "e": [1, 0, 1, 0], "n": [a, b, c, d]})
    return ct.Trials(frame, counts="n")


@pytest.mark.parametrize(
    ("table", "generative", "preventive"),
    [((21, 9, 0, 30), 17.4157, -2.8482), ((0, 8, 6, 2), -2.1972, 4.4980)],
)
def test_log_odds_are_causal_support(table, generative, preventive):
    for sign, support in [("generative", generative), ("preventive", preventive)]:
        form = ct.NoisyOr(stats.uniform(), stats.uniform())
        posterior = ct.infer(
            ct.GraphTheory([ct.Relation("c", "e", sign=sign)], form), contingency(*table)
        )
        assert posterior.edges(log_odds=True).loc["c", "e"] == approx(support, abs=2e-4)


def test_log_odds_do_not_round():
    posterior = ct.infer(ct.GraphTheory([ct.Relation("c", "e")], FORM), contingency(1000, 0, 0, 9))
    assert posterior.edges(log_odds=True).loc["c", "e"] == approx(1000 * math.log(8.2))


def test_a_source_has_a_rate_of_its_own():
    relations, trials = [ct.Relation("c", "e")], contingency(5, 1, 1, 2)
    closed = ct.infer(ct.GraphTheory(relations, FORM), trials)
    integrated = ct.infer(ct.GraphTheory(relations, FORM, {"c": stats.uniform()}), trials)
    assert closed.log_evidence == approx(integrated.log_evidence, abs=1e-6)
    assert closed.query("c") == approx(7 / 11) == integrated.query("c")
    assert closed.query("c", do={"e": 1}) == approx(7 / 11)
    assert closed.query("e", do={"c": 1, "e": 0}) == 0


def test_an_unseen_source_is_integrated():
    trials = ct.Trials(pd.DataFrame({"e": [1, 1, 1]}), hidden=["c"])
    posterior = ct.infer(ct.GraphTheory([ct.Relation("c", "e")], FORM), trials)
    linked = (0.82**4 - 0.1**4) / (4 * 0.72)
    assert posterior.causes()["c"] == approx(linked / (linked + 0.001), abs=1e-6)
    assert posterior.best().graph.nodes["c"]["hidden"]


def test_an_uncertain_link_prior_renormalises_and_transfers():
    theory = ct.GraphTheory([ct.Relation("v", "v", stats.uniform())], FORM)
    objects = {"x": "v", "y": "v"}
    # Given p, each direction has p (1 - p) / (1 - p²) = p / (1 + p).
    assert ct.infer(theory, [], objects=objects).edges().loc["x", "y"] == approx(1 - math.log(2))
    learned = ct.infer(theory, [], objects=objects, known={("x", "y"): True}).transfer()
    expected = (1.5 - 2 * math.log(2)) / (1 - math.log(2))
    assert ct.infer(learned, [], objects=objects).edges().loc["x", "y"] == approx(expected)


def ontology(base_rate, detector):
    return ct.GraphTheory(
        [ct.Relation("block", "machine", prior=1, needs=["blicket", "detector"])],
        ct.ActivationLaw(),
        attributes=[
            ct.Attribute("blicket", "block", base_rate),
            ct.Attribute("detector", "machine", detector),
        ],
    )


@pytest.mark.parametrize("base_rate", [1 / 6, stats.beta(2, 3)])
def test_blickets_are_the_one_machine_case(base_rate):
    objects = dict.fromkeys("ABC", "block") | {"effect": "machine"}
    graph = ct.infer(ontology(base_rate, 1), "AB+ AC+", objects=objects)
    blicket = ct.infer(ct.BlicketTheory(ct.ActivationLaw(), base_rate), "AB+ AC+")
    assert list(graph.causes()) == approx(list(blicket.causes()))
    assert graph.log_evidence == approx(blicket.log_evidence)
    assert graph.predict("BC") == approx(blicket.predict("BC"))


def test_one_attribute_ties_links_to_several_machines():
    frame = pd.DataFrame({"A": [1], "m1": [1], "m2": [None]})
    objects = {"A": "block", "m1": "machine", "m2": "machine"}
    posterior = ct.infer(ontology(0.2, 0.7), ct.Trials(frame, do=["A"]), objects=objects)
    assert list(posterior.attributes()) == approx([1, 1, 0.7])
    assert posterior.edges().loc["A", "m2"] == approx(0.7)
    assert posterior.probability({("m2", "detector"): False}) == approx(0.3)


def test_both_kinds_share_a_mixture():
    graph = ct.GraphTheory([ct.Relation("block", "machine", 0.3)], FORM)
    either = ct.Mixture({"graph": graph, "blicket": ct.BlicketTheory(FORM, 0.3)})
    frame = pd.DataFrame({"A": [True, True], "B": [True, False], "effect": [True, True]})
    objects = {"A": "block", "B": "block", "effect": "machine"}
    for trials in ("AB+ A+", ct.Trials(frame, do=["A", "B"])):
        assert list(ct.infer(either, trials, objects=objects).theories()) == approx([0.5, 0.5])


def test_mistakes_are_errors():
    theory, frame = ct.GraphTheory(form=ct.ActivationLaw()), pd.DataFrame({"rain": [0], "wet": [0]})
    posterior = ct.infer(theory, frame)
    with pytest.raises(ct.UnknownName, match="Did you mean 'rain'"):
        posterior.query("wet", given={"rian": 1})
    with pytest.raises(ct.ImpossibleEvidence, match="given"):
        posterior.query("wet", given={"rain": 1})
    with pytest.raises(ct.BadInput, match="hidden="):
        ct.infer(theory, frame, objects=["rain", "wet", "hose"])
    with pytest.raises(ct.BadInput, match="leaves it blank"):
        ct.Trials(frame.assign(rain=np.nan), do=["rain"])
    with pytest.raises(ct.BadInput, match="1 or 0"):
        ct.infer(theory, frame.assign(rain=2))
    with pytest.raises(ct.BadInput, match="cycle"):
        ct.infer(ct.GraphTheory(form=FORM, required=[("rain", "wet"), ("wet", "rain")]), frame)
    with pytest.raises(ct.TooLarge, match="16 variables"):
        ct.infer(theory, [], objects=range(16), engine="exact")


def test_the_label_of_a_test_can_be_given_back():
    posterior = ct.infer(ct.GraphTheory(form=FORM), {"x": [1], "y": [1]})
    gains = ct.information_gain(posterior)
    best = gains.idxmax()
    assert ct.information_gain(posterior, best).to_dict() == approx({best: gains.max()})
    assert str(next(iter(ct.simulate(posterior.draw(), [best])))).startswith(best)
