"""The simulated learner."""

import pickle

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import causal_theories as ct
from causal_theories.active import ImpossibleHistory
from causal_theories.theories.blickets.problem import CausesProblem

NOISY = ct.NoisyOr(0.8, 0.1)
ANY = ct.BlicketTheory(ct.ActivationLaw(), min_causes=1)
GRAPHS = {"chain": nx.DiGraph(["xy", "yz"]), "fork": nx.DiGraph(["xy", "xz"])}


def test_the_ideal_learner_halves_the_hypotheses_and_beats_the_random_one():
    theory = ct.BlicketTheory(ct.ActivationLaw())
    ideal, soft, random = (
        ct.simulate_learner(
            theory, "ABCD", policy=policy, temperature=0.3, episodes=15, budget=60, seed=0
        )
        for policy in ("ideal", "softmax", "random")
    )
    assert set(ideal.summary["resolved_after"]) == {4}
    assert ideal.means()[["redundant", "efficiency", "accuracy"]].tolist() == [0, 1, 1]
    assert 4 < soft.means()["tests"] < random.means()["tests"]
    assert list(ideal.summary["truth"]) == list(random.summary["truth"])
    assert pickle.loads(pickle.dumps(ideal)).steps.equals(ideal.steps)
    assert "ideal" in repr(ideal) and "accuracy" in ideal._repr_html_()


def test_ties_share_the_credit_and_a_truth_may_refute_the_learner():
    short = ct.simulate_learner(
        ct.BlicketTheory(ct.ActivationLaw()), "ABC", truth={"A"}, budget=1, episodes=2, seed=0
    )
    assert list(short.summary["accuracy"]) == [0.25, 0.25]
    broken = ct.infer(ct.BlicketTheory(ct.ActivationLaw()), "A- B-").best()
    with pytest.warns(ImpossibleHistory):
        lost = ct.simulate_learner(ANY, "AB", truth=[broken] * 8, policy="random", seed=0)
    assert set(lost.summary["accuracy"]) == {0}
    with pytest.raises(ct.BadInput, match="rules out"):
        ct.simulate_learner(ANY, "AB", truth=set())
    with pytest.raises(ct.BadInput, match="as a set"):
        ct.simulate_learner(ANY, "AB", truth=["A", "B"])


def test_a_learner_of_graphs_with_a_hidden_variable():
    theory = ct.Candidates(GRAPHS, NOISY)
    played = ct.simulate_learner(theory, list("xyz"), truth=["chain", "fork"], budget=12, seed=0)
    assert list(played.summary["accuracy"]) == [1, 1] and list(played.summary["truth"]) == [*GRAPHS]
    blind = ct.simulate_learner(theory, list("xyz"), hidden=["y"], budget=2, episodes=2, seed=0)
    assert not np.any(
        blind.steps["test"].str.contains("y") | blind.steps["outcome"].str.contains("y")
    )


def test_episodes_are_fresh_unless_seeded():
    def truths(seed):
        played = ct.simulate_learner(ANY, "ABCDEF", budget=1, episodes=10, seed=seed)
        return list(played.summary["truth"])

    assert truths(3) == truths(3)
    assert truths(None) != truths(None)  # equal once in 63 ** 10


@pytest.mark.parametrize("truth", [None, {"A"}])
def test_hidden_truths_come_from_the_continuous_prior(truth):
    strengths = []

    class RecordedProblem(CausesProblem):
        def simulate(self, theory, *rest):
            strengths.append(np.asarray(theory.form.strength).item())
            return super().simulate(theory, *rest)

    class Recorded(ct.BlicketTheory):
        def problem(self, system):
            return RecordedProblem(self, system)

    theory = Recorded(ct.NoisyOr(stats.uniform()), min_causes=1)
    ct.simulate_learner(theory, "A", truth=truth, budget=1, episodes=100, seed=0)
    assert len(set(strengths)) == 100
    assert stats.kstest(strengths, "uniform").pvalue > 0.01


def test_what_was_sampled_is_marked_in_every_result():
    strengths = {name: stats.uniform() for name in "ABCD"}
    theory = ct.BlicketTheory(ct.NoisyOr(strengths), min_causes=4)
    played = ct.simulate_learner(theory, "ABCD", available=["AB"], budget=1, episodes=1, seed=0)
    summary = ct.summarise_replay(played.steps)
    for table in (played.steps, played.summary, played.means(), summary):
        assert table.attrs["approximate"] and "approximate" in repr(table)
    assert "approximate" in repr(played) and "approximate" in played._repr_html_()


@pytest.mark.parametrize(
    "given",
    [{"budget": 0}, {"episodes": 1.5}, {"temperature": 0}, {"policy": "best"}, {"truth": []}],
)
def test_bad_learners(given):
    with pytest.raises(ct.BadInput, match=next(iter(given))):
        ct.simulate_learner(ANY, "AB", **given)
