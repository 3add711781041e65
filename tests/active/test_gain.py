"""Scores of tests, against mutual information from a joint table written out in plain Python."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import brute
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from scipy import integrate, stats

import causal_theories as ct
from causal_theories.active.scores import GAINS
from causal_theories.active.scoring import TabulatedPosterior

NOISY = ct.NoisyOr(0.8, 0.1)
EITHER = ct.Mixture(
    {
        "any": ct.BlicketTheory(ct.ActivationLaw(), min_causes=1),
        "all": ct.BlicketTheory(ct.AllCauses(), min_causes=1),
    }
)


def entropy(weights):
    return -sum(p * math.log2(p) for p in weights if p > 0)


def scores(worlds):
    """From (theory, parameters, structure, weight, P(each outcome)) for each world."""
    total = sum(world[3] for world in worlds)

    def joint(key):
        table = defaultdict(float)
        for theory, values, structure, weight, chances in worlds:
            table[key(theory, values, structure)] += np.array(chances) * weight / total
        return np.array(list(table.values()))

    def information(table):
        return entropy(table.sum(0)) + entropy(table.sum(1)) - entropy(table.ravel())

    hypotheses = joint(lambda theory, values, structure: (theory, structure))
    return [
        information(joint(lambda *world: world)),
        information(joint(lambda theory, values, structure: structure)),
        information(joint(lambda theory, values, structure: (theory, values))),
        hypotheses.max(0).sum() - hypotheses.sum(1).max(),
    ]


def ours(posterior, tests, method="auto"):
    gains = [ct.information_gain(posterior, tests, about, method=method) for about in GAINS]
    return np.transpose([*gains, ct.probability_gain(posterior, tests, method=method)])


def sigmoid(bias, gain):
    return lambda on, causes: 1 / (1 + math.exp(-gain * (len(on) - bias)))


def by_cause(a):
    strengths = {"A": a, "B": 0.5, "C": 0.7, "D": 0.2}
    return lambda on, causes: 1 - 0.9 * math.prod(1 - strengths[name] for name in on)


# Each theory, with (parameters, prior, P(effect), arguments of the structures' prior).
BLICKETS = {
    "sigmoid": (
        ct.BlicketTheory(
            ct.Sigmoid(ct.Discrete({0.5: 3, 1.5: 1}), ct.Discrete([2, 6])), ct.Discrete([0.2, 0.6])
        ),
        [
            ((bias, gain, rate), weight / 16, sigmoid(bias, gain), {"rate": rate})
            for (bias, weight), gain, rate in product([(0.5, 3), (1.5, 1)], [2, 6], [0.2, 0.6])
        ],
    ),
    "all": (
        ct.BlicketTheory(ct.AllCauses(miss=ct.Discrete([0.1, 0.3])), min_causes=1, max_causes=3),
        [
            (m, 0.5, lambda on, causes, m=m: (1 - m) * (on == causes), {"low": 1, "high": 3})
            for m in (0.1, 0.3)
        ],
    ),
    "any": (ct.BlicketTheory(ct.ActivationLaw()), [((), 1, lambda on, causes: 1 * bool(on), {})]),
    "each": (
        ct.BlicketTheory(
            ct.NoisyOr({"A": ct.Discrete([0.3, 0.9]), "B": 0.5, "C": 0.7, "D": 0.2}, 0.1)
        ),
        [(a, 0.5, by_cause(a), {}) for a in (0.3, 0.9)],
    ),
}
TRIALS = [(["A", "B", "C"], True), (["C"], False), (["A", "B"], True)]


def blicket_worlds(names, test, known=None):
    return [
        (name, values, causes, prior * weight, [1 - p, p])
        for name in names
        for values, prior, chance, limits in BLICKETS[name][1]
        for causes, weight in brute.blickets(chance, "ABCD", TRIALS, **limits).items()
        if all((v in causes) == value for v, value in (known or {}).items())
        for p in [chance(causes & set(test), causes)]
    ]


def mixed(names):
    return ct.Mixture({name: BLICKETS[name][0] for name in names})


def test_reference_values():
    plain = ct.infer(ct.BlicketTheory(ct.ActivationLaw()), objects="ABC")
    gains = ct.information_gain(plain)
    assert list(gains.index) == ["{}", "A", "AB", "ABC", "AC", "B", "BC", "C"]
    assert list(gains[["A", "AB", "ABC"]]) == pytest.approx([1, 0.811278, 0.543564], abs=1e-6)
    either = ours(ct.infer(EITHER, objects="ABC"), ["A"])[0, :3]
    assert either == pytest.approx([0.940286, 0.511715, 0.151836], abs=1e-6)
    dags = ct.infer(ct.GraphTheory(form=NOISY), objects=["x", "y", "z"])
    gains = ct.information_gain(dags, [{}, {"x": 1}, {"x": 0}, {"y": 0, "x": 1}])
    assert list(gains) == pytest.approx([0.153574, 0.795969, 0.050196, 0.378793], abs=1e-6)
    every = ct.information_gain(dags)
    assert len(every) == 27 and list(every[gains.index]) == pytest.approx(list(gains))


@pytest.mark.parametrize("known", [None, {"A": True, "D": False}])
@pytest.mark.parametrize("names", [*zip(BLICKETS), ("sigmoid", "all", "any"), tuple(BLICKETS)])
def test_blickets_match_brute_force(names, known, monkeypatch):
    posterior = ct.infer(mixed(names), TRIALS, objects="ABCD", known=known)
    labels = ct.information_gain(posterior).index
    expected = np.array([scores(blicket_worlds(names, x.strip("{}"), known)) for x in labels])
    assert ours(posterior, None) == pytest.approx(expected, abs=1e-10)
    assert ours(posterior, list(labels[::-5])) == pytest.approx(expected[::-5], abs=1e-10)
    for column, about in [(0, "all"), (2, "form")]:
        gains = ct.information_gain(posterior, about=about, method="sums")
        assert list(gains) == pytest.approx(expected[:, column], abs=1e-10)
    if "each" in names:
        with pytest.raises(ct.BadInput, match="method='transform' cannot"):
            ours(posterior, None, "transform")
    else:
        assert ours(posterior, None, "transform") == pytest.approx(expected, abs=1e-10)
        by_method = [ct.positive_testing(posterior, method=m) for m in ("table", "transform")]
        pd.testing.assert_series_equal(*by_method)
    # Under a small budget, the table is built a few tests and nodes at a time.
    monkeypatch.setenv("CAUSAL_THEORIES_MEMORY_GB", "0.00007")
    assert ours(posterior, None, "table") == pytest.approx(expected, abs=1e-10)


def test_pgmpy_engine_and_a_graph_theory_in_the_mixture():
    graph = ct.GraphTheory([ct.Relation(v, "effect", 0.3) for v in "ABC"], NOISY)
    types = {v: v for v in [*"ABC", "effect"]}
    twin = ct.BlicketTheory(NOISY, 0.3)
    tests = ["A", "BC", "{}"]
    expected = ours(ct.infer(ct.Mixture({"a": twin, "b": EITHER}), TRIALS), tests)
    with_graph = ct.infer(ct.Mixture({"a": graph, "b": EITHER}), TRIALS, objects=types)
    by_pgmpy = ct.infer(ct.Mixture({"a": twin, "b": EITHER}), TRIALS, engine="pgmpy")
    assert ours(with_graph, tests) == pytest.approx(expected, abs=1e-10)
    assert ours(by_pgmpy, tests) == pytest.approx(expected, abs=1e-10)


def test_continuous_prior_after_transfer():
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform()))
    trained = ct.infer(theory, "A+*3 A-", known={"A": True}).transfer()
    strength = stats.beta(4, 2)
    noise = integrate.quad(lambda s: strength.pdf(s) * entropy([s, 1 - s]), 0, 1)[0]
    given = integrate.quad(lambda s: strength.pdf(s) * entropy([s / 2, 1 - s / 2]), 0, 1)[0]
    outcome = entropy([1 / 3, 2 / 3])
    expected = [outcome - noise / 2, outcome / 2, outcome - given]
    assert ours(ct.infer(trained, objects="D"), ["D"])[0, :3] == pytest.approx(expected, abs=1e-4)


def graph_worlds(names, rows, test, hidden=()):
    watched = [v for v in names if v not in test and v not in hidden]
    links = {(a, b): (1, 1, 0) for a in names for b in names if a != b}
    worlds = []
    for strength, graph in product([0.5, 0.9], brute.graphs(names, links)):

        def chance(name, on, preventers, strength=strength):
            return 1 - 0.9 * (1 - strength) ** len(on)

        weight = math.prod(brute.chance_of(graph, names, chance, *row) for row in rows)
        outcomes = product([0, 1], repeat=len(watched))
        each = [
            brute.chance_of(graph, names, chance, dict(zip(watched, o)), test) for o in outcomes
        ]
        worlds.append(("", strength, graph, weight, each))
    return worlds


@pytest.mark.parametrize("hidden", [(), ("z",)])
def test_interventions_match_brute_force(hidden):
    frame = pd.DataFrame({"x": [1, 0], "y": [1, 1], "z": [0, 1]}).drop(columns=list(hidden))
    rows = [(row, {"x": row.pop("x")}) for row in frame.to_dict("records")]
    theory = ct.GraphTheory(form=ct.NoisyOr(ct.Discrete([0.5, 0.9]), 0.1))
    posterior = ct.infer(theory, ct.Trials(frame, do=["x"], hidden=hidden))
    tests = [{}, {"y": 1}, {"x": 1, "y": 0}]
    expected = np.array([scores(graph_worlds("xyz", rows, test, hidden)) for test in tests])
    assert ours(posterior, tests) == pytest.approx(expected, abs=1e-10)
    if not hidden:
        gains = ct.information_gain(posterior, tests, method="sums")
        assert list(gains) == pytest.approx(expected[:, 0], abs=1e-10)


@pytest.mark.parametrize("hidden", [(), ("x",)])
def test_a_source_with_the_default_rate_is_one_with_a_uniform_prior(hidden):
    rows = {"y": []} if hidden else {"x": [1, 1, 0], "y": [1, 1, 0]}
    trials, found = ct.Trials(rows, hidden=hidden), []
    for rates in ({}, {"x": stats.uniform()}):
        theory = ct.GraphTheory([ct.Relation("x", "y")], NOISY, rates)
        found.append(ours(ct.infer(theory, trials), [{}, {"y": 1}]))
    assert found[0] == pytest.approx(found[1], abs=1e-4)
    assert found[0][0, 2] > 0.01


def test_hidden_attributes_are_not_the_form():
    theory = ct.GraphTheory(
        [ct.Relation("block", "machine", 1, needs=["blicket"])],
        NOISY,
        attributes=[ct.Attribute("blicket", "block", 0.3)],
    )
    posterior = ct.infer(theory, "AB+", objects={"A": "block", "B": "block", "effect": "machine"})
    expected = ours(ct.infer(ct.BlicketTheory(NOISY, 0.3), "AB+"), None)
    assert ours(posterior, None) == pytest.approx(expected, abs=1e-10)


def test_networks_that_share_a_graph_are_one_structure():
    def network(form):
        return ct.infer(ct.BlicketTheory(form), objects="AB", known={"A": 1, "B": 1}).best().network

    @dataclass(frozen=True)
    class Wiring(ct.Theory):
        def hypotheses(self, objects):
            yield ct.Hypothesis("series", network(ct.AllCauses()))
            yield ct.Hypothesis("parallel", network(ct.ActivationLaw()))

    twins = {h.name: h.network for h in Wiring().hypotheses("AB")}
    for theory in (Wiring(), ct.Candidates(twins)):
        prior = ct.infer(theory, objects="AB")
        assert ct.information_gain(prior).to_dict() == pytest.approx(
            {"{}": 0, "A": 1, "AB": 0, "B": 1}
        )
        assert not ct.information_gain(prior, about="structure").any()
        assert ct.probability_gain(prior)["A"] == pytest.approx(0.5)


def x_and_y(on, states=(0, 1)):
    """x is a fair coin. ``on`` has P(y is on) for each value of x, or once for no link."""
    names = {"x": list(states), "y": list(states)}
    parents = ["x"] if len(on) == 2 else []
    network = DiscreteBayesianNetwork([(parent, "y") for parent in parents])
    network.add_nodes_from("xy")
    values = [[1 - p for p in on], on]
    network.add_cpds(
        TabularCPD("x", 2, [[0.5], [0.5]], state_names={"x": names["x"]}),
        TabularCPD("y", 2, values, parents, [2] * len(parents), state_names=names),
    )
    return network


def test_twins_are_pooled_beside_other_structures_and_across_theories():
    networks = {"copy": x_and_y([0, 1]), "flip": x_and_y([1, 0]), "off": x_and_y([0])}
    split = ct.Mixture({name: ct.Candidates({name: net}) for name, net in networks.items()})
    # With x on, y is a fair coin given the link, and off without it.
    expected = entropy([1 / 3, 2 / 3]) - 2 / 3
    for theory in (ct.Candidates(networks), split):
        gain = ct.information_gain(ct.infer(theory), [{"x": 1}], "structure")
        assert gain.item() == pytest.approx(expected)


def test_the_sign_of_a_certain_link_is_not_which_links_exist():
    theory = ct.GraphTheory([ct.Relation("x", "y", 1, "unknown")], NOISY, {"x": 0.5})
    prior = ct.infer(theory, objects=["x", "y"])
    assert ct.information_gain(prior, [{"x": 1}]).item() > 0.3
    assert ct.information_gain(prior, [{"x": 1}], "structure").item() == 0
    with pytest.raises(ct.BadInput, match="method='sums' cannot"):
        ct.information_gain(prior, [{"x": 1}], "structure", method="sums")


def test_forcing_a_state_called_off_turns_nothing_on():
    prior = ct.infer(ct.Candidates({"copy": x_and_y([0, 1], ["off", "on"])}))
    assert list(ct.positive_testing(prior, [{"x": "off"}, {"x": "on"}])) == [0, 1]


def test_a_networks_latents_are_hidden():
    networks = {"copy": x_and_y([0, 1]), "off": x_and_y([0])}
    networks["copy"].latents = {"x"}
    theory = ct.Candidates(networks)
    gains = ct.information_gain(ct.infer(theory))
    expected = entropy([1 / 4, 3 / 4]) - 1 / 2
    assert gains.to_dict() == pytest.approx({"do()": expected, "do(y=0)": 0, "do(y=1)": 0})
    with pytest.raises(ct.BadInput, match="hidden one cannot be forced"):
        ct.information_gain(ct.infer(theory), [{"x": 1}])
    steps = ct.simulate_learner(theory, ["x", "y"], budget=2, episodes=3, seed=0).steps
    assert set(steps["outcome"]) <= {"y=0", "y=1"}
    assert steps["expected_gain"][0] == pytest.approx(expected)


def test_networks_with_different_states():
    def dial(weights):
        network = DiscreteBayesianNetwork()
        network.add_node("x")
        values = [[weight] for weight in weights.values()]
        network.add_cpds(TabularCPD("x", len(weights), values, state_names={"x": list(weights)}))
        return network

    two, three = dial({"hi": 0.2, "lo": 0.8}), dial({"lo": 0.5, "hi": 0.25, "mid": 0.25})
    expected = entropy([0.225, 0.65, 0.125]) - (entropy([0.2, 0.8]) + 1.5) / 2
    apart = {"two": ct.Candidates({"two": two}), "three": ct.Candidates({"three": three})}
    for theory in (ct.Candidates({"two": two, "three": three}), ct.Mixture(apart)):
        gains = ct.information_gain(ct.infer(theory))
        assert gains.to_dict() == pytest.approx({"do()": expected, "do(x=hi)": 0, "do(x=lo)": 0})


def test_a_score_of_the_users_own():
    def top(predictive):
        return predictive.expected_rise(lambda p: p.max(axis=-1))

    def certainty(predictive):
        return predictive.expected_rise(lambda p: -stats.entropy(p, base=2, axis=-1))

    posterior = ct.infer(EITHER, "AB+", objects="ABC")
    for score, expected in [(top, ct.probability_gain), (certainty, ct.information_gain)]:
        found = ct.score_tests(posterior, score)
        assert found.name == score.__name__
        assert found.to_dict() == pytest.approx(expected(posterior).to_dict(), abs=1e-10)
    options = ct.replay(EITHER, "AB+ A- C-", options=["gain", certainty])
    assert list(options["certainty"]) == pytest.approx(list(options["gain"]), abs=1e-10)
    with pytest.raises(ct.BadInput, match="shape"):
        ct.score_tests(posterior, lambda predictive: 1.0)


def test_positive_testing():
    graphs = {"chain": nx.DiGraph(["xy", "yz"]), "fork": nx.DiGraph(["xy", "xz"])}
    theory = ct.Candidates(graphs, ct.ActivationLaw())
    tests = [{"x": 1}, {"y": 1}, {"z": 1}, {"x": 0}, {"x": 1, "y": 0}]
    assert list(ct.positive_testing(ct.infer(theory), tests)) == [1, 0.5, 0, 0, 0.5]
    no_chain = ct.infer(theory, ct.Trials({"x": [0], "y": [1], "z": [0]}, do=["y"]))
    assert list(ct.positive_testing(no_chain, tests)) == [1, 0, 0, 0, 0.5]
    blickets = ct.infer(ct.BlicketTheory(ct.ActivationLaw()), "A+ C-", objects="ABC")
    assert list(ct.positive_testing(blickets, "A B C BC")) == [1, 0.5, 0, 0.5]


def test_a_few_tests_of_thirty_objects():
    names = [f"X{i}" for i in range(30)]
    trials = [([name], False) for name in names]
    posterior = ct.infer(ct.BlicketTheory(NOISY, 0.2), trials)
    cause = 0.2 * 0.2 / (0.2 * 0.2 + 0.8)
    counts, fails = stats.binom(20, cause).pmf(range(21)), 0.9 * 0.2 ** np.arange(21)
    noise = counts @ [entropy([q, 1 - q]) for q in fails]
    expected = entropy([counts @ fails, 1 - counts @ fails]) - noise
    for about in ("all", "structure"):
        assert ct.information_gain(posterior, [names[:20]], about).item() == pytest.approx(expected)
    with pytest.raises(ct.TooLarge, match="List some tests"):
        ct.information_gain(posterior)
    with pytest.raises(ct.TooLarge, match="structures"):
        ct.probability_gain(posterior, [names[:2]])
    one = ct.infer(ct.BlicketTheory(ct.ActivationLaw(), min_causes=1, max_causes=1), objects=names)
    assert ours(one, [names[:15]])[0] == pytest.approx([1, 1, 0, 1 / 30])


def test_a_sampled_posterior_gives_a_gain_that_is_marked_approximate():
    names = [f"X{i}" for i in range(10)]
    theory = ct.BlicketTheory(ct.Sigmoid(ct.Discrete([0.5, 1.5]), 3))
    trials = [(names[i : i + 4], i % 2) for i in range(7)]
    exact = ct.information_gain(ct.infer(theory, trials), [names[:2]])
    posterior = ct.infer(theory, trials, engine="sample")
    sampled = ct.information_gain(posterior, [names[:2]])
    assert sampled.attrs["approximate"] and sampled.item() == pytest.approx(exact.item(), abs=0.02)
    with pytest.raises(ct.TooLarge, match="were sampled"):
        ct.information_gain(posterior, [names[:2]], about="form")


def test_a_wide_test_that_is_summed_as_a_chain():
    names = [f"X{i}" for i in range(16)]
    trials = [(names[i : i + 2], True) for i in range(15)]
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(ct.Discrete([0.2, 0.3]), 0.1), 0.2), trials)
    expected = ct.information_gain(posterior)["".join(names)]
    assert ct.information_gain(posterior, [names], method="sums").item() == pytest.approx(expected)


def test_names_that_need_braces_label_their_own_tests():
    posterior = ct.infer(ct.BlicketTheory(NOISY), [(["A", "red"], True), (["B"], False)])
    every = ct.information_gain(posterior)
    assert {"AB", "{A, red}", "{red}"} < set(every.index)
    pd.testing.assert_series_equal(ct.information_gain(posterior, list(every.index)), every)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["AZ"],), "objects="),
        ((["ab"],), "capital letter"),
        (([3],), "as a test"),
        (([{"A": 2}],), "state of 'A'"),
        (([{"effect": 1}],), "Force only the objects"),
        ((None, "forms"), "Did you mean 'form'"),
    ],
)
def test_bad_tests(arguments, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.information_gain(ct.infer(EITHER, "AB+"), *arguments)


def test_questions_with_no_meaning():
    door = ct.TrapDoorTheory(coupling=0.5, falloff=0.3, noise_sd=0.3, link_prior=0.05, step=0.1)
    with pytest.raises(ct.BadInput, match="no tests to score"):
        ct.information_gain(ct.infer(door, [ct.Drop(distance=7, delay=0.9)]))
    with pytest.raises(ct.BadInput, match="intervention"):
        ct.information_gain(ct.infer(ct.GraphTheory(form=NOISY), objects="XY"), ["X"])
    with pytest.raises(ct.BadInput, match="infer"):
        ct.information_gain(EITHER)


@pytest.mark.parametrize("base_rate", [0.3, ct.Discrete([0.2, 0.6])])
def test_structures_that_share_a_histogram_are_weighed_once(base_rate):
    """The table of outcomes weighs every structure, and so checks the merged rows."""
    form = ct.Sigmoid(ct.Discrete(np.linspace(0.5, 2, 8)), ct.Discrete(np.linspace(1, 6, 8)))
    theory = ct.BlicketTheory(form, base_rate, max_causes=6)
    posterior = ct.infer(theory, "ABC+ DE- AF+ GH+", objects="ABCDEFGHI", known={"H": True})
    rows, _ = TabulatedPosterior(posterior.average).tables[0].merged_log_blocks()
    assert len(set(rows)) < len(rows) / 2
    tests = ["A", "BI", "CDEFH"]
    assert ours(posterior, tests, "transform") == pytest.approx(ours(posterior, tests, "table"))
