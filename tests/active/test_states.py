"""The ways in which a replay finds its states of belief, and the columns that it computes."""

import math

import numpy as np
import pandas as pd
import pytest
from own_theories import Magnitudes, Strengths
from scipy import integrate, stats

import causal_theories as ct
from causal_theories.active import ImpossibleHistory, states
from causal_theories.active.scoring import Scorer
from causal_theories.integration.gauss import gauss_rule
from causal_theories.priors import Continuous

UNIFORM = ct.NoisyOr(stats.uniform(), stats.uniform())
DAGS = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
EITHER = ct.Mixture(
    {
        "any": ct.BlicketTheory(ct.NoisyOr(ct.Discrete([0.9, 1])), min_causes=1),
        "all": ct.BlicketTheory(ct.AllCauses(), min_causes=1),
    }
)


def episodes(theory, objects, lengths):
    """Of random tests, and of unequal lengths."""
    played = ct.simulate_learner(
        theory, objects, policy="random", budget=max(lengths), episodes=len(lengths), seed=0
    )
    steps = played.steps
    return played.trials.take(
        np.flatnonzero(steps["trial"] <= np.take(lengths, steps["episode"] - 1))
    )


@pytest.fixture
def inferred(monkeypatch):
    """The lengths of the histories that were inferred afresh."""
    lengths, afresh = [], states.States._inferred

    def spy(self, histories):
        lengths.extend(histories.lengths - 1)
        return afresh(self, histories)

    monkeypatch.setattr(states.States, "_inferred", spy)
    return lengths


@pytest.mark.parametrize(("theory", "objects"), [(DAGS, list("xyz")), (EITHER, "ABC")])
def test_each_column_alone_is_as_in_the_whole_table(theory, objects, monkeypatch):
    log = episodes(theory, objects, [2, 4, 1, 3, 4])
    given = {"by": "episode", "reported": "truth", "scores": "probability_gain"}
    whole = ct.replay(theory, log, **given)
    monkeypatch.setattr(states, "_FLOATS_IN_A_BLOCK", 100)  # so that histories span blocks
    for name in whole.columns[2:]:
        alone = ct.replay(theory, log, columns=name, **given)
        pd.testing.assert_frame_equal(alone, whole[["episode", "trial", name]])
    some = ct.replay(theory, log, columns=["entropy_after", "chosen"], **given)
    expected = ct.summarise_replay(whole)[["tests", "entropy"]]
    pd.testing.assert_frame_equal(ct.summarise_replay(some), expected)


def test_no_test_is_scored_unless_it_is_asked_for(monkeypatch):
    scored, begin = [], Scorer.__init__

    def spy(self, posterior, tests, *rest):
        scored.append(len(tests))
        begin(self, posterior, tests, *rest)

    monkeypatch.setattr(Scorer, "__init__", spy)
    for column in ("entropy_after", "expected_gain", "best_test"):
        ct.replay(EITHER, "A- AB+ A-", objects="ABCD", columns=column)
    assert scored == [2, 16]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"columns": ["best_gian"]}, "Did you mean 'best_gain'"),
        ({"columns": "P(Z)"}, "Unknown column 'P.Z.'"),
        ({"columns": "reported"}, "Give reported="),
        ({"columns": "test", "options": True}, "table of trials"),
    ],
)
def test_bad_columns(given, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.replay(EITHER, "AB+", **given)


def test_a_replay_with_no_list_of_hypotheses():
    theory, names = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1)), [f"X{i}" for i in range(40)]
    given = {"available": ["X1", "X2X3"], "reported": {"X1"}}
    many = ct.replay(theory, "X1X2+ X2- X3-", objects=names, **given)
    few = ct.replay(theory, "X1X2+ X2- X3-", **given)
    assert "entropy_after" not in many and "efficiency" in ct.summarise_replay(many)
    # The 37 untried objects change nothing, but that each must be no cause in the report.
    many["reported"] *= 2.0**37
    shared = [name for name in few if name in many]
    assert len(shared) == len(few.columns) - 6
    pd.testing.assert_frame_equal(many[shared], few[shared])


def test_a_replay_of_sampled_structures_and_of_numbers():
    table = ct.replay(Strengths(0.8), "A+", columns="probability")
    assert table.attrs["approximate"] and table["probability"][0] == pytest.approx(0.8, abs=0.02)
    sizes = ct.replay(Magnitudes(), [(["A"], 0.9)])
    densities = stats.norm([0, 1], 0.3).pdf(0.9)
    assert sizes.loc[0, ["outcome", "probability", "P(A)"]].tolist() == pytest.approx(
        [0.9, densities.mean(), densities[1] / densities.sum()]
    )
    assert "best_gain" not in sizes and "entropy_after" in sizes


@pytest.mark.parametrize(
    "prior", [stats.beta(2, 5), stats.uniform(3, 4), stats.gamma(2), stats.norm()]
)
def test_gauss_rules_have_their_priors_moments(prior):
    values, weights = gauss_rule(Continuous(prior), 12)
    moments = [weights @ values**power for power in range(5)]
    assert moments == pytest.approx([prior.moment(power) for power in range(5)], abs=1e-7)


def test_kept_nodes_against_a_double_integral(inferred):
    table = ct.replay(ct.BlicketTheory(UNIFORM), "A+ {}- A+")

    def mean(function):
        """Of a function of P(effect | A), times the likelihood of the first two trials."""

        def at(b, s):
            return sum(p * (1 - b) * function(p) for p in (b, 1 - (1 - b) * (1 - s)))

        return integrate.dblquad(at, 0, 1, 0, 1, epsabs=1e-6)[0]

    def entropy(p):
        return -p * math.log2(p) - (1 - p) * math.log2(1 - p)

    total = mean(lambda p: 1)
    on = mean(lambda p: p) / total
    found = table.loc[2, ["probability", "expected_gain"]].tolist()
    assert found == pytest.approx([on, entropy(on) - mean(entropy) / total], abs=2e-5)
    assert not inferred


@pytest.mark.parametrize(
    "theory",
    [
        ct.GraphTheory(form=UNIFORM),
        ct.Mixture(
            {"sure": DAGS, "unsure": ct.GraphTheory(form=ct.NoisyOr(stats.beta(2, 2), 0.1))}
        ),
        ct.infer(
            ct.GraphTheory(form=UNIFORM), ct.Trials({"a": [1], "b": [1]}, do=["a"])
        ).transfer(),
    ],
)
def test_kept_nodes_against_inferring_afresh(theory, inferred, monkeypatch):
    log = episodes(DAGS, ["x", "y"], [4, 2])
    kept = ct.replay(theory, log, by="episode")
    assert not inferred
    monkeypatch.setattr(states, "kept_nodes", lambda prior: ())
    afresh = ct.replay(theory, log, by="episode")
    pd.testing.assert_frame_equal(kept, afresh, rtol=0, atol=1e-4)


def test_a_long_history_gets_finer_nodes_than_a_short_one(inferred):
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform()), min_causes=1)
    frame = pd.DataFrame({"objects": "A", "outcome": [1, 1, 0], "count": [3, 60, 90]})
    log = ct.read_trials(frame.assign(episode=[1, 2, 2]))
    table = ct.replay(theory, log, by="episode", columns="probability")
    # Laplace's rule of succession.
    expected = [(n + 1) / (n + 2) for n in (*range(3), *range(60))]
    expected += [(n + 1) / (n + 62) for n in range(90)]
    assert list(table["probability"]) == pytest.approx(expected, abs=1e-6) and not inferred


def test_a_window_between_the_nodes_is_not_missed(inferred):
    """Only a bias between 1 and 2 fits. Every Gauss node is past 2, where all rules agree."""
    form = ct.Sigmoid(stats.uniform(0, 5000), 20, miss=0.01, false_alarm=0.01)
    theory, trials = ct.BlicketTheory(form, min_causes=2), "AB+*3 A-*2"
    table = ct.replay(theory, trials, columns="probability")
    assert np.log(table["probability"]).sum() == pytest.approx(
        ct.infer(theory, trials).log_evidence
    )
    assert inferred == [5] and table["probability"][2] > 0.5


def test_gentle_and_harsh_histories_side_by_side():
    """The second would underflow as a product, and the third is impossible."""
    theory = ct.BlicketTheory(ct.NoisyOr(ct.Discrete([0.99, 0.999])))
    frame = pd.DataFrame({"objects": ["A", "A", "A", "", "A"], "outcome": [1, 0, 1, 1, 1]})
    log = ct.read_trials(frame.assign(count=[1, 200, 1, 1, 1], episode=[1, 2, 2, 3, 3]))
    with pytest.warns(ImpossibleHistory, match="of 3"):
        table = ct.replay(theory, log, by="episode")
    assert list(table["possible"]) == [1, *[2] * 200, 1, 0, 0]
    assert table["P(A)"][201] == pytest.approx(1) and table["P(A)"][202:].isna().all()
    assert table["divergence"][201] == pytest.approx(200 * math.log2(100) + 1)
