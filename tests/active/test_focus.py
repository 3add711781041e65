"""Information about a link or a function of a hypothesis, against brute force."""

import math
from collections import defaultdict
from itertools import permutations, product

import brute
import numpy as np
import pytest
from scipy import stats

import causal_theories as ct

NAMES = list("xyz")
DAGS = ct.GraphTheory(form=ct.NoisyOr(ct.Discrete([0.5, 0.9]), 0.1))
SEEN = ct.Trials({"x": [1], "y": [1], "z": [0]}, do=["x"])
FORMS = {
    "any": (ct.NoisyOr(0.8, 0.1), lambda on, causes: 1 - 0.9 * 0.2 ** len(on)),
    "all": (ct.AllCauses(), lambda on, causes: float(on == causes)),
}
EITHER = ct.Mixture(
    {name: ct.BlicketTheory(form, min_causes=1) for name, (form, _) in FORMS.items()}
)


def information(worlds):
    """From (class, weight, P(each outcome)) for each world."""
    table = defaultdict(float)
    for key, weight, chances in worlds:
        table[key] += weight * np.array(chances)
    joint = np.array(list(table.values()))
    parts = [stats.entropy(p, base=2) for p in (joint.sum(0), joint.sum(1), joint.ravel())]
    return parts[0] + parts[1] - parts[2]


@pytest.mark.parametrize(
    ("about", "key"),
    [
        ("x -> y", lambda links: ("x", "y") in links),
        (("y", "z"), lambda links: ("y", "z") in links),
        ("y", lambda links: frozenset(b for a, b in links if a == "y")),
        ([("x", "z"), "z -> x"], lambda links: (("x", "z") in links, ("z", "x") in links)),
        (
            lambda h: h.graph.successors("y"),
            lambda links: frozenset(b for a, b in links if a == "y"),
        ),
        (lambda h: len(h.graph.edges) or math.inf * 0, len),
    ],
)
def test_a_focus_on_part_of_a_graph(about, key):
    graphs = brute.graphs(NAMES, dict.fromkeys(permutations(NAMES, 2), (1, 1, 0)))
    tests, expected = [{}, {"y": 1}, {"x": 0, "z": 1}], []
    for do in tests:
        free, worlds = [name for name in NAMES if name not in do], []
        for graph, strength in product(graphs, [0.5, 0.9]):

            def chance(name, causes, preventers, strength=strength):
                return 1 - 0.9 * (1 - strength) ** len(causes)

            weight = brute.chance_of(graph, NAMES, chance, {"y": 1, "z": 0}, {"x": 1})
            rows = [dict(zip(free, values)) for values in product([0, 1], repeat=len(free))]
            chances = [brute.chance_of(graph, NAMES, chance, row, do) for row in rows]
            worlds.append((key({link for link, _ in graph}), weight, chances))
        expected.append(information(worlds))
    assert list(ct.information_gain(ct.infer(DAGS, SEEN), tests, about)) == pytest.approx(expected)
    steps = ct.replay(DAGS, SEEN + SEEN, about=about, available=tests)
    ran = ct.information_gain(ct.infer(DAGS, SEEN), [{"x": 1}], about).item()
    assert steps["best_gain"][1] == pytest.approx(max(*expected, ran))


@pytest.mark.parametrize("method", ["table", "transform"])
@pytest.mark.parametrize(
    ("about", "key"),
    [
        ("A", lambda theory, causes: "A" in causes),
        (["B", ("C", "effect")], lambda theory, causes: causes & {"B", "C"}),
        (lambda h: (h.theory, min(h.structure)), lambda theory, causes: (theory, min(causes))),
    ],
)
def test_a_focus_on_some_objects(about, key, method):
    tests, expected = brute.subsets("ABC"), []
    for test in tests:
        worlds = []
        for name, (_, chance) in FORMS.items():
            for causes, weight in brute.blickets(chance, "ABC", [("AB", True)], low=1).items():
                p = chance(causes & test, causes)
                worlds.append((key(name, causes), weight, [1 - p, p]))
        expected.append(information(worlds))
    posterior = ct.infer(EITHER, "AB+", objects="ABC")
    gains = ct.information_gain(posterior, tests, about, method=method)
    assert list(gains) == pytest.approx(expected, abs=1e-9)


def test_a_sign_and_a_source_with_an_unknown_rate():
    """Whether x is on says nothing about its link, although it teaches x's rate."""
    theory = ct.GraphTheory([ct.Relation("x", "y", 0.5, "unknown")], ct.NoisyOr(1.0, 0.5))
    gains = ct.information_gain(
        ct.infer(theory, objects=["x", "y"]), [{"x": 1}, {"y": 1}], "x -| y"
    )
    worlds = [(False, 0.5, [0.5, 0.5]), (False, 0.25, [0, 1]), (True, 0.25, [1, 0])]
    assert list(gains) == pytest.approx([information(worlds), 0])


@pytest.mark.parametrize(
    ("about", "message"),
    [
        ("structur", "Did you mean 'structure'"),
        ("A -> B", "allows no link A -> B"),
        ("effect", "no effects"),
        (("Z", "effect"), "Unknown variable 'Z'"),
        ([], "names no link"),
        (None, "about="),
    ],
)
def test_a_bad_focus(about, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.information_gain(ct.infer(EITHER, "AB+"), about=about)


@pytest.mark.parametrize("value", [np.sum, np.square, max, lambda p: p.sum(axis=0)])
def test_a_function_that_does_not_remove_the_last_axis_is_refused(value):
    prior = ct.infer(ct.BlicketTheory(ct.ActivationLaw()), objects="ABC")
    with pytest.raises(ct.BadInput, match=r"expected_rise.*axis=-1"):
        ct.score_tests(prior, lambda predictive: predictive.expected_rise(value))


@pytest.mark.parametrize("columns", [None, ["expected_first"]])
def test_a_score_that_leaves_out_states_is_refused(columns):
    scores = {"first": lambda predictive: predictive.information("all")[:1]}
    theory = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
    with pytest.raises(ct.BadInput, match="A score must return an array of shape"):
        ct.replay(theory, "A- A+ A-", objects="AB", scores=scores, columns=columns)
