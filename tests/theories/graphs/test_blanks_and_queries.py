"""Completions, mean networks and limits on parents, against lists of graphs."""

import math
from itertools import permutations, product

import brute
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graph_cases import FORM, noisy, random_trials
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories.theories.graphs import scores

TYPES = dict(zip("habcs", ["habit", "disease", "disease", "disease", "symptom"]))
CLINIC = ct.GraphTheory(
    [
        ct.Relation("habit", "disease", 0.3),
        ct.Relation("disease", "disease", 0.4, "unknown"),
        ct.Relation("disease", "symptom", 0.5),
    ],
    {
        "disease": ct.NoisyOr(ct.Discrete([0.5, 0.9]), 0.2),
        "symptom": ct.AllCauses(miss=0.1, false_alarm=0.2),
    },
    max_parents=2,
)


def with_blanks(names, seed):
    """Ten rows. One has two blanks, and another has one and is repeated three times."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(2, size=(10, len(names))), columns=list(names), dtype=float)
    frame.iloc[0, 1:3] = frame.iloc[1, 2] = np.nan
    forced = {names[1]: np.arange(10) > 7}
    return ct.Trials(frame.assign(n=[1, 3] + [1] * 8), do=forced, counts="n")


@pytest.mark.parametrize("room", [scores.BLOCK, 20_000])
@pytest.mark.parametrize(
    ("theory", "objects"),
    [
        (CLINIC, TYPES),
        (
            ct.GraphTheory(
                form=ct.NoisyOr(dict(zip("habcs", [0.3, 0.5, 0.6, 0.8, 0.9])), 0.1), max_parents=2
            ),
            list("habcs"),
        ),
    ],
)
def test_completions_and_mean_networks_equal_the_list(theory, objects, room, monkeypatch):
    monkeypatch.setattr(scores, "BLOCK", room)  # so that the completions come in parts
    trials = with_blanks(list(objects), 0)
    found, listed = (
        ct.infer(theory, trials, objects=objects, engine=engine)
        for engine in ("family scores", "listed graphs")
    )
    assert found.log_evidence == approx(listed.log_evidence, abs=1e-10)
    assert found.edges().to_numpy() == approx(listed.edges().to_numpy(), abs=1e-10)
    for query in [("s", None, None), ("a", {"s": 0}, None), ("s", None, {"b": 1}), ("h", {"c": 1})]:
        assert found.query(*query) == approx(listed.query(*query), abs=1e-10)
    best = found.hypotheses(5)["posterior"]
    assert list(best) == approx(list(listed.hypotheses(5)["posterior"]))
    drawn = found.sample(2000, seed=0)["structure"]
    for link in permutations("abc", 2):
        share = np.mean([link in links for links in drawn])
        assert share == approx(listed.edges().loc[link], abs=0.04)


def test_a_limit_on_parents_renormalises_the_prior():
    names = list("wxyz")
    trials, rows = random_trials(names, 4)
    every = [
        {(a, b) for a, b in zip(parents, names) if a != b} for parents in product(names, repeat=4)
    ]
    kept = [
        {(link, 1) for link in g}
        for g in every
        if nx.is_directed_acyclic_graph(nx.DiGraph(list(g)))
    ]
    assert len(kept) == 5**3  # Cayley's count of rooted forests
    likelihoods = [math.prod(brute.chance_of(g, names, noisy, *row) for row in rows) for g in kept]
    posterior = ct.infer(ct.GraphTheory(form=FORM, max_parents=1), trials)
    assert posterior.log_evidence == approx(math.log(np.mean(likelihoods)), abs=1e-10)
    has_link = [("w", "x") in dict(graph) for graph in kept]
    assert posterior.edges().loc["w", "x"] == approx(np.average(has_link, weights=likelihoods))


def test_one_blank_on_eight_nodes_weighs_its_two_values():
    theory = ct.GraphTheory(form=FORM)
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(20, 8)), dtype=float)
    posteriors = []
    for value in (0, 1, np.nan):
        frame.iloc[0, 3] = value
        posteriors.append(ct.infer(theory, frame, engine="exact"))
    *filled, blank = posteriors
    weights = np.exp([each.log_evidence - blank.log_evidence for each in filled])
    assert weights.sum() == approx(1)
    mean = sum(weight * each.edges().to_numpy() for weight, each in zip(weights, filled))
    assert blank.edges().to_numpy() == approx(mean)


def test_a_query_that_only_very_unlikely_graphs_allow():
    """With no background, z is on only through a link, and the trials put each below 1e-1000."""
    theory = ct.GraphTheory(
        [ct.Relation("v", "v"), ct.Relation("v", "z")], {"v": FORM, "z": ct.NoisyOr(0.8)}
    )
    trials = ct.Trials({"w": [1], "x": [1], "y": [1], "z": [0], "n": [2000]}, list("wxy"), "n")
    objects = dict.fromkeys("wxy", "v") | {"z": "z"}
    found, listed = (
        ct.infer(theory, trials, objects=objects, engine=engine).query("x", given={"z": 1})
        for engine in ("auto", "listed graphs")
    )
    assert 0.1 < found < 0.9 and found == approx(listed)


@pytest.mark.parametrize(("prior", "base_rate"), [(1, 0.3), (0.6, stats.beta(2, 3))])
def test_an_attribute_of_many_objects(prior, base_rate):
    names = [f"X{i}" for i in range(11 if prior == 1 else 5)]
    rng = np.random.default_rng(0)
    trials = [(rng.choice(names, 3, replace=False), bool(rng.integers(2))) for _ in range(12)]
    theory = ct.GraphTheory(
        [ct.Relation("block", "machine", prior, needs="blicket")],
        FORM,
        attributes=[ct.Attribute("blicket", "block", base_rate)],
    )
    found = ct.infer(theory, trials, objects=dict.fromkeys(names, "block") | {"effect": "machine"})
    rate = base_rate if prior == 1 else stats.beta(2, 3, scale=prior)
    blickets = ct.infer(ct.BlicketTheory(FORM, rate), trials, objects=names)
    assert list(found.causes()) == approx(list(blickets.causes()), abs=1e-5)
    assert found.log_evidence == approx(blickets.log_evidence, abs=1e-5)
    best = [list(each.hypotheses(3)["posterior"]) for each in (found, blickets)]
    assert best[0] == approx(best[1], abs=1e-5)
    assert found.predict(names[:2]) == approx(blickets.predict(names[:2]), abs=1e-5)


def test_paths_need_no_list():
    theory, trials = (
        ct.GraphTheory(form=ct.NoisyOr(ct.Discrete([0.4, 0.9]), 0.1)),
        with_blanks(list("wxyz"), 1),
    )
    found, listed = (ct.infer(theory, trials, engine=e) for e in ("family scores", "listed graphs"))
    assert found.paths().to_numpy() == approx(listed.paths().to_numpy(), abs=1e-10)
    # A forest on 8 nodes is a tree on 9. By Cayley's formula, a node is this deep in so many.
    depths = np.arange(1, 9)
    trees = [math.perm(7, d - 1) * (d + 1) * 9.0 ** (7 - d) for d in depths]
    paths = ct.infer(ct.GraphTheory(form=FORM, max_parents=1), objects=range(8)).paths()
    assert paths.loc["0", "1"] == approx(np.average(depths - 1, weights=trees) / 7)
