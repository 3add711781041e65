"""Sampled graphs, against exact sums. Errors are held to the standard errors that are reported."""

import math
import pickle
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graph_cases import CASES, D1, D2, FORM, HABIT, random_trials
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories.theories.graphs.large import LargeGraphProblem
from causal_theories.theories.system import System, as_objects

FOUR = dict.fromkeys("wxyz", "v")
SIGNED = ct.Relation("v", "v", 0.4, "unknown")
PROBLEMS = {
    "signs and constraints": (*CASES["signs and constraints"][:2], {(D2, HABIT): "preventive"}),
    "uncertain form": (
        ct.GraphTheory(form=ct.NoisyOr(stats.uniform(), 0.2), max_parents=2),
        list("wxyz"),
        {},
    ),
    "uncertain density": (
        ct.GraphTheory([ct.Relation("v", "v", stats.beta(2, 3))], FORM, max_parents=2),
        FOUR,
        {},
    ),
    "absent causes and a source": (
        ct.GraphTheory(
            [SIGNED, ct.Relation("s", "v")], ct.AllCauses(miss=0.1, false_alarm=0.2, prevention=0.7)
        ),
        FOUR | {"w": "s"},
        {("x", "y"): False},
    ),
}


def scores(sampled, exact):
    """The error of each uncertain link, in standard errors."""
    truth = exact.edges().to_numpy()
    gaps = sampled.edges().to_numpy() - truth
    return gaps[truth > 0] / sampled.errors().to_numpy()[truth > 0]


def both(theory, trials, **options):
    return [ct.infer(theory, trials, engine=engine, **options) for engine in ("sample", "exact")]


def assert_within_error(estimate, truth):
    assert abs(estimate - truth) <= 4 * estimate.error


@pytest.mark.parametrize("case", PROBLEMS)
def test_sampled_graphs_agree_with_the_sum(case):
    theory, objects, known = PROBLEMS[case]
    trials, _ = random_trials(list(objects), 2, 0.15, count=10)
    sampled, exact = both(theory, trials, objects=objects, known=known)
    assert sampled.method == "sampling" and sampled.error < 0.03
    assert np.abs(scores(sampled, exact)).max() < 4
    assert_within_error(sampled.log_evidence, exact.log_evidence)
    first, second, third = list(objects)[:3]
    query = second, {third: 1}, {first: 0}
    assert_within_error(sampled.query(*query), exact.query(*query))
    claim = {(second, third): "generative", (first, third): False}
    assert_within_error(sampled.probability(claim), exact.probability(claim))
    best = sampled.best()
    assert_within_error(best.posterior, exact.probability(best.graph))
    assert best.prior == approx(
        ct.infer(theory, objects=objects, known=known).probability(best.graph), rel=1e-3
    )
    assert sampled.paths().to_numpy() == approx(exact.paths().to_numpy(), abs=0.06)


def test_modes_that_no_single_move_joins_are_weighed():
    """Three variables are nearly always equal, so each of nine trees is a mode of its own."""
    frame = pd.DataFrame({"x": [0, 1, 1], "y": [0, 1, 0], "z": [0, 1, 1], "n": [300, 100, 0]})
    theory = ct.GraphTheory(
        form=ct.NoisyOr(0.99, {"x": 0.02, "y": 0.02, "z": 0.02001}), max_parents=1
    )
    trials = ct.Trials(frame, counts="n")
    exact = ct.infer(theory, trials)
    assert exact.hypotheses(9)["posterior"].min() > 0.05
    runs = [ct.infer(theory, trials, engine="sample", seed=seed) for seed in range(3)]
    assert 0.5 < np.sqrt(np.mean([scores(run, exact) ** 2 for run in runs])) < 1.6


def test_a_hidden_common_cause():
    frame = pd.DataFrame({"x": [0, 1, 1], "y": [0, 1, 0], "z": [0, 1, 1], "n": [140, 60, 20]})
    sampled, exact = both(ct.GraphTheory(form=FORM), ct.Trials(frame, counts="n", hidden=["h"]))
    assert np.abs(scores(sampled, exact)).max() < 4
    assert_within_error(sampled.log_evidence, exact.log_evidence)


def test_a_query_with_many_unseen_variables():
    names = list("abcdefgh")
    theory = ct.GraphTheory([ct.Relation(*link) for link in pairwise(names)], FORM)
    sampled, exact = both(theory, random_trials(names, 0)[0])
    assert_within_error(sampled.query("h"), exact.query("h"))
    assert_within_error(sampled.query("f", {"h": 1}), exact.query("f", {"h": 1}))


def test_past_exact_reach_graphs_are_sampled():
    theory = ct.GraphTheory(form=FORM, max_parents=1)
    prior = pickle.loads(pickle.dumps(ct.infer(theory, objects=range(16))))
    # Of the 17^15 rooted forests, each is a tree on one more node, so 1 in 17 has a given link.
    assert prior.approximate
    assert prior.edges().to_numpy().sum() / (16 * 15) == approx(1 / 17, rel=0.005)
    best = prior.best()
    assert math.log(best.prior) == approx(-15 * math.log(17))
    assert best.network.check_model()
    for links in prior.sample(20, seed=0)["structure"]:
        assert nx.is_branching(nx.DiGraph(list(links)))


@pytest.mark.parametrize("max_parents", [None, 2])
def test_the_prior_by_layers_equals_that_by_sinks(max_parents):
    relations = [
        SIGNED,
        ct.Relation("v", "u", 0.7),
        ct.Relation("u", "v", 0.001),
        ct.Relation("s", "v"),
    ]
    theory = ct.GraphTheory(
        relations, FORM, required=[("a", "b")], forbidden=[("c", "f")], max_parents=max_parents
    )
    objects = as_objects(dict(zip("abcdefg", "vvvvvus")))
    system = System(objects, random_trials(objects, 0, 0.05)[0], {("c", "d"): False})
    summed, large = theory.problem(system), LargeGraphProblem(theory, system, "")
    untold = theory.problem(system._replace(known={}))
    graphs = untold.draw(untold.theory, np.zeros(30, int), np.random.default_rng(0))
    expected = summed.log_joint(summed.theory, graphs)
    assert np.isinf(expected).any() and large.log_joint(large.theory, graphs) == approx(expected)


def test_a_mixture_and_a_transfer():
    trials, _ = random_trials("xyz", 2, count=10)
    free = ct.GraphTheory(form=ct.NoisyOr(ct.Discrete([0.3, 0.9]), 0.3))
    sampled, exact = both(
        ct.Mixture({"free": free, "sparse": replace(free, max_parents=1)}), trials
    )
    assert list(sampled.theories()) == approx(list(exact.theories()), abs=0.04)
    later = [ct.infer(each.transfer(), {"a": [1], "b": [1]}) for each in (sampled, exact)]
    assert later[0].edges().to_numpy() == approx(later[1].edges().to_numpy(), abs=0.02)


def test_what_cannot_be_sampled_is_refused():
    names = [f"v{i}" for i in range(16)]
    with pytest.raises(ct.TooLarge, match="16 variables"):
        ct.infer(ct.GraphTheory(form=ct.NoisyOr(dict.fromkeys(names, 0.5))), objects=names)
    with pytest.raises(ct.BadInput, match="cycle"):
        ct.infer(ct.GraphTheory(form=FORM, required=[names[:2], names[1::-1]]), objects=names)
    with pytest.raises(ct.ImpossibleEvidence, match="known="):
        known = {(D1, D2): True, (D2, D1): True}
        ct.infer(ct.GraphTheory(form=FORM), objects=[D1, D2], known=known, engine="sample")


def test_continuous_priors_can_put_graphs_past_exact_reach():
    theory = ct.GraphTheory(form=ct.NoisyOr(stats.uniform(), stats.uniform()), max_parents=1)
    system = System(as_objects(range(12)), ct.Trials.of([]))
    assert isinstance(theory.problem(system), LargeGraphProblem)
    with pytest.raises(ct.TooLarge, match="operations"):
        ct.infer(theory, objects=range(12), engine="exact")
    assert ct.infer(theory, objects=range(12)).best().prior == approx(13.0**-11, rel=1e-4, abs=0)
