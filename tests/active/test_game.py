"""The game, and agents in `simulate_learner`."""

import pickle
from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from own_theories import Blickets, Kinds
from scipy import stats

import causal_theories as ct
from causal_theories.active import AgentFailed, IllegalMove

NOISY = ct.NoisyOr(0.8, 0.1)
DETECTOR = ct.BlicketTheory(ct.ActivationLaw())
EITHER = ct.Mixture(
    {
        "any": ct.BlicketTheory(ct.ActivationLaw(), min_causes=1),
        "all": ct.BlicketTheory(ct.AllCauses(), min_causes=1),
    }
)
DAGS = ct.GraphTheory(form=NOISY)


def one_by_one(trials):
    return "ABC"[len(trials)] if len(trials) < 3 else None


def those_that_worked(trials):
    return {name for trial in trials if trial.outcome for name in trial.names}


def outcomes(game, seed, tests):
    game.reset(seed=seed)
    seen = {}
    for test in tests:
        trial = game.step(test)
        seen.setdefault(trial.test_label(), []).append(trial.outcome_label())
    return game.answer(None).truth.name, seen


@pytest.mark.parametrize(
    ("game", "first", "second"),
    [
        (ct.Game(ct.BlicketTheory(ct.NoisyOr(0.5, 0.3)), "AB"), "A", ["B", "A"]),
        (ct.Game(DAGS, list("xyz")), {"x": 1}, {"z": 0, "y": True}),
    ],
)
def test_players_who_choose_differently_meet_the_same_truth_and_noise(game, first, second):
    met = []
    for seed in range(8):
        met.append(outcomes(game, seed, [first] * 5 + [second] * 5))
        assert outcomes(game, seed, [second, first] * 5) == met[-1]
    assert len({truth for truth, _ in met}) > 1
    assert any(len(set(runs)) > 1 for _, seen in met for runs in seen.values())
    assert outcomes(game, None, [first, second] * 10) != outcomes(game, None, [first, second] * 10)


def test_the_noise_has_the_truths_own_probabilities_and_is_independent():
    game = ct.Game(ct.BlicketTheory(ct.NoisyOr(0.5, 0.2)), "AB", 600, truth={"A"})
    seen = outcomes(game, 0, ["A", "AB", "B"] * 200)[1]
    on = {test: np.array(runs) == "+" for test, runs in seen.items()}
    events = [(on["A"], 0.6), (on["B"], 0.2), (on["A"] & on["AB"], 0.36)]
    for happened, p in [*events, (on["A"][::2] & on["A"][1::2], 0.36)]:
        assert stats.binomtest(happened.sum(), len(happened), p).pvalue > 0.001


def test_what_an_agent_is_handed_is_the_same_under_any_truth():
    """Each chain turns nothing on, but lists its variables in an order of its own."""
    form, handed = ct.NoisyOr(1.0, 0.0), set()

    def spy(trials):
        if len(trials):
            handed.add(pickle.dumps(trials))
        return {}

    game = ct.Game(ct.GraphTheory(form=form), list("xyz"), budget=2)
    for order in permutations("xyz"):
        model = ct.Candidates({"chain": nx.path_graph(order, nx.DiGraph)}, form)
        game.play(spy, truth=model, seed=0)
    assert len(handed) == 1
    assert b"hypotheses" not in handed.pop()
    game.reset(seed=0)
    assert game.result is None and not [name for name in dir(game) if name.startswith("truth")]


def test_a_policy_and_its_answer():
    played = ct.simulate_learner(
        DETECTOR, "ABC", policy=one_by_one, answer=those_that_worked, episodes=6, seed=0
    )
    assert played.means()[["tests", "efficiency", "accuracy"]].tolist() == [3, 1, 1]
    assert list(played.summary["answer"]) == list(played.summary["truth"])
    ideal = ct.simulate_learner(DETECTOR, "ABC", episodes=8, seed=0)
    assert list(ideal.summary["truth"][:6]) == list(played.summary["truth"])
    game = ct.Game(DETECTOR, "ABC")
    again = [game.play(one_by_one, seed=seed).truth.name for seed in played.summary["seed"]]
    assert again == list(played.summary["truth"])

    wrong = ct.simulate_learner(
        DETECTOR, "ABC", policy=one_by_one, answer=lambda _: "B", truth=[{"A"}, {"B"}]
    )
    assert list(wrong.summary["accuracy"]) == [0, 1]
    assert list(wrong.summary["observer_accuracy"]) == [1, 1]


def test_an_agent_that_raises_or_cheats_loses_only_that_episode():
    moves = iter(["A", ValueError("no reply"), ValueError("none"), "Z", "A", "B"])

    def agent(trials):
        if isinstance(move := next(moves), Exception):
            raise move
        return move

    with pytest.warns(AgentFailed, match="3 of 4 episodes.*ValueError: no reply"):
        played = ct.simulate_learner(DETECTOR, "AB", policy=agent, budget=2, truth=[{"A"}] * 4)
    summary = played.summary
    assert list(summary["accuracy"]) == [0, 0, 0, 1] and list(summary["tests"]) == [1, 0, 0, 2]
    assert list(summary["entropy"]) == pytest.approx([1, 2, 2, 0])
    assert "Unknown object 'Z'" in summary["error"][3]
    assert list(played.steps["episode"]) == list(played.trials.extra["episode"]) == [1, 4, 4]


@pytest.mark.parametrize(("theory", "objects"), [(DETECTOR, "AB"), (DAGS, ["x", "y"])])
def test_an_agent_that_never_tests(theory, objects):
    played = ct.simulate_learner(theory, objects, policy=lambda _: None, episodes=2, seed=0)
    count = len(ct.infer(theory, objects=objects).ranked(None))
    assert len(played.steps) == len(played.trials) == 0
    assert list(played.summary["accuracy"]) == pytest.approx([1 / count] * 2)


def test_the_observer_names_the_most_probable_structure_over_all_theories():
    """The best single hypothesis is "b", but the other two theories agree on the cause A."""

    def only(name):
        return ct.Candidates({name: nx.DiGraph({name: ["effect"], "AB".strip(name): []})}, NOISY)

    theory = ct.Mixture(
        {"a": only("A"), "also a": only("A"), "b": only("B")}, {"a": 3, "also a": 3, "b": 4}
    )
    played = ct.simulate_learner(theory, "AB", policy=lambda _: None, truth=[{"A"}, {"B"}])
    assert list(played.summary["accuracy"]) == [1, 0]


def test_the_rules():
    def one_more(last):
        placed = set(last.names) if last else set()
        return [placed | {name} for name in "AB" if name not in placed]

    game = ct.Game(EITHER, "AB", budget=5, available=one_more)
    with pytest.raises(ct.BadInput, match="reset"):
        game.step("A")
    game.reset(seed=1)
    for test, message in [("AB", "not available"), ("Z", "Unknown object"), (3, "as a test")]:
        with pytest.raises(IllegalMove, match=message):
            game.step(test)
    with pytest.raises(IllegalMove, match="Unknown object"):
        game.answer({"Z"})
    assert (game.turns_left, game.tests()) == (5, ["A", "B"])
    game.step("B"), game.step(["B", "A"])
    with pytest.raises(IllegalMove, match="No tests are left"):
        game.step("A")
    copy = pickle.loads(pickle.dumps(game))
    assert copy.answer("A").truth.name == game.answer("A").truth.name

    blind = ct.Game(DAGS, list("xyz"), hidden="y")
    blind.reset(seed=0)
    assert [name for name, _ in blind.step({"x": 1}).seen] == ["z"]
    for test in ({"y": 1}, "AB", {"x": 2}):
        with pytest.raises(IllegalMove):
            blind.step(test)


def credit(game, truth, answer):
    game.reset(truth=truth)
    return game.answer(answer).accuracy


def test_a_vague_answer_gains_nothing():
    signed = ct.Game(ct.GraphTheory([ct.Relation("x", "y", 0.5, "unknown")], NOISY), ["x", "y"])
    answers = ["x -| y", "x -> y", "no links"]
    assert [credit(signed, "x -| y", answer) for answer in answers] == [1, 0, 0]
    only_prevents = ct.GraphTheory([ct.Relation("x", "y", 0.5, "preventive")], NOISY)
    assert credit(ct.Game(only_prevents, ["x", "y"]), "x -| y", "x -> y") == 1

    def network(strength):
        theory = ct.Candidates({"link": nx.DiGraph(["xy"])}, ct.NoisyOr(strength, 0.1))
        return ct.infer(theory).best().network

    twins = ct.Game(ct.Candidates({"weak": network(0.2), "strong": network(0.9)}))
    assert [credit(twins, "weak", answer) for answer in ("weak", "strong", "x -> y")] == [1, 0, 0.5]


def test_a_game_needs_no_list_of_structures_until_it_is_scored():
    names = [f"X{i}" for i in range(40)]
    episode = ct.Game(DETECTOR, names, 40).play(lambda t: names[len(t)], those_that_worked, seed=0)
    assert episode.accuracy == 1
    with pytest.raises(ct.TooLarge):
        ct.simulate_learner(DETECTOR, names, policy=lambda _: pytest.fail("played"))


def test_a_generated_theory_plays_as_the_built_in_one():
    theories = [Blickets(0.3, NOISY), ct.BlicketTheory(NOISY, 0.3)]
    truth = ct.infer(theories[0], "A+*9 B-*9").best()
    ours, built_in = (
        ct.simulate_learner(theory, "AB", truth=truth, budget=3, episodes=2, seed=0).summary
        for theory in theories
    )
    pd.testing.assert_frame_equal(ours, built_in)


def test_a_question_in_place_of_the_structure():
    def same_kind(hypothesis):
        """Are they of one kind?"""
        return len(set(hypothesis.choices["kind"].values())) == 1

    with pytest.raises(ct.BadInput, match="question="):
        ct.score_agent(ct.Game(Kinds(), "AB"), one_by_one)
    text = ct.TextGame(ct.Game(Kinds(3.0), "AB", 2, question=same_kind))
    assert "Are they of one kind?" in text.reset()
    played = [text.play(lambda _: "answer: false", seed=seed) for seed in range(6)]
    right = [not same_kind(episode.truth) for episode in played]
    summary = ct.score_agent(text, played).learners["agent"].summary
    # With no trial the observer says False too, since that has a prior of 3/4.
    assert list(summary["accuracy"]) == list(summary["observer_accuracy"]) == right
    assert len(set(right)) == 2

    both = ct.CausalModel({"x": 0.5, "y": 0.5, "z": lambda x, y: x & y})
    either = ct.CausalModel({"x": 0.5, "y": 0.5, "z": lambda x, y: x | y})
    game = ct.Game(ct.Mixture({"and": both, "or": either}), budget=1, question=lambda h: h.theory)
    report = ct.score_agent(
        game,
        lambda _: {"x": 1, "y": 0},
        lambda trials: "or" if trials.to_frame()["z"][0] else "and",
        episodes=4,
        seed=0,
    )
    assert report.scores().loc["accuracy", "mean"][["agent", "ideal"]].tolist() == [1, 1]


def test_a_test_may_be_one_objects_name():
    game = ct.Game(DETECTOR, ["red", "blue block"], truth={"red"})
    game.reset(seed=0)
    assert [game.step("red").outcome, game.step("blue block").outcome] == [True, False]
    game = ct.Game(ct.GraphTheory(form=NOISY), ["x", "y"])
    game.reset(seed=0)
    with pytest.raises(IllegalMove, match="as an intervention"):
        game.step("x")
