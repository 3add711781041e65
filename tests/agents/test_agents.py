"""Games in text and in Gymnasium, and the report."""

import pickle
import warnings

import gymnasium
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env
from scipy import stats

import causal_theories as ct
from causal_theories.active import AgentFailed
from causal_theories.agents import GameEnv, intervals
from causal_theories.cli import main

DETECTOR = ct.BlicketTheory(ct.ActivationLaw())
NOISY = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
DAGS = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))


def scripted(*replies):
    moves = iter(replies)
    return lambda transcript: next(moves)


@pytest.mark.parametrize(
    ("theory", "objects", "reply", "test"),
    [
        (DETECTOR, "ABC", "I will test: A first.\nTest results help.\n**Test:** b and C.", "BC"),
        (DETECTOR, "ABC", "test: A\nNo, rather:\n`test: {C, A}`\nTest it, please", "AC"),
        (DETECTOR, "ABC", "cb", "BC"),
        (DETECTOR, "ABC", "\ufeffTest: A was off.\r\n2. **My next test：** ['B']\r\n", "B"),
        (DETECTOR, "ABC", "test nothing", "{}"),
        (DETECTOR, ["red block", "red", "1", "12"], "TEST: Red Block, 12", "{red block, 12}"),
        (DETECTOR, ["none", "a", "A"], "test: none", "{none}"),
        (DAGS, ["x", "y"], "test: Y = off, x=1.", "do(x=1, y=0)"),
        (DAGS, ["x", "y"], "test: nothing", "do()"),
    ],
)
def test_replies_that_are_read(theory, objects, reply, test):
    episode = ct.TextGame(ct.Game(theory, objects)).play(scripted(reply, "answer: nothing"), seed=0)
    assert [trial.test_label() for trial in episode.trials] == [test]
    assert episode.lost_turns == 0 and episode.error is None


def test_an_unreadable_move_gets_a_message_and_costs_a_turn():
    text = ct.TextGame(ct.Game(DETECTOR, "AB", budget=7, truth={"A"}))
    text.reset()
    unreadable = ["I wonder.\nHmm.", "test: Z", None, "answer: Z", "test:", "test: " + "A" * 10**6]
    for left, reply in zip(range(6, 0, -1), unreadable):
        said = text.step(reply)
        assert "cannot be made" in said and f"{left} test" in said and len(said) < 300
    assert "comes on" in text.step("test: A") and text.result is None
    assert "over" in text.step("test: B")
    assert (text.result.lost_turns, text.result.answer, text.result.accuracy) == (6, None, 0)
    with pytest.raises(ct.BadInput, match="reset"):
        text.step("answer: A")


def test_the_prompt_can_be_replaced_and_never_depends_on_the_truth():
    for game in (ct.Game(DETECTOR, "ABC"), ct.Game(DAGS, list("xyz"), available=[{"x": 1}])):
        assert len({ct.TextGame(game).reset(seed) for seed in range(10)}) == 1
    game = ct.Game(DETECTOR, "AB", budget=3)
    assert ct.TextGame(game, "{$objects}: $budget for $$1").reset() == "{A, B}: 3 tests for $1"
    with pytest.raises(ct.BadInput, match="Did you mean 'objects'"):
        ct.TextGame(game, "$object")


@pytest.mark.parametrize(
    "game",
    [
        ct.Game(NOISY, "ABC", 4),
        ct.Game(DAGS, list("xyz"), 3, hidden="z"),
        ct.Game(DETECTOR, "AB", 3, available=lambda last: ["AB"] if last else ["A", "B"]),
    ],
)
def test_gymnasiums_checker(game):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make("causal_theories/Game-v0", game=game).unwrapped)


def test_the_environment_is_the_same_game():
    game = ct.Game(NOISY, "AB", budget=6)
    env, other = GameEnv(game), GameEnv(game)
    for seed in range(4):
        episode = game.play(lambda _: "A", seed=seed)
        env.reset(seed=seed), other.reset(seed=seed + 1)
        for _ in range(6):
            seen, reward, done, _, info = env.step(env.tests.index("A"))
            assert (reward, done, list(info)) == (0, False, ["action_mask"])
        assert list(seen["seen"][:, 2] == 2) == [trial.outcome for trial in episode.trials]
        assert seen["forced"].tolist() == [[2, 1, 0]] * 6
        assert info["action_mask"].tolist() == [0] * 4 + [1] * 4
        _, reward, done, _, info = env.step(4 + env.answers.index(episode.truth.name))
        assert (reward, done, info["result"].seed) == (1, True, seed)


@pytest.mark.parametrize(
    ("game", "policy", "reading"),
    [
        (
            ct.Game(NOISY, ["red", "007", "=blue"], 3),
            lambda t: [["red", "007"], [], ["=blue"]][len(t)],
            {},
        ),
        (ct.Game(DAGS, list("xyz"), 2, hidden="y"), lambda t: {"x": 1}, {"hidden": "y"}),
    ],
)
def test_the_saved_log_replays_to_the_same_scores(game, policy, reading, tmp_path):
    report = ct.score_agent(game, policy, episodes=3, seed=0)
    report.save(tmp_path)
    log = ct.read_trials(tmp_path / "log.csv", **reading)
    steps = ct.replay(game.theory, log, objects=game.objects, by="episode", reported="truth")
    expected = report.learners["agent"].steps
    pd.testing.assert_frame_equal(steps.astype({"episode": int}), expected)
    assert len({tuple(each.summary["truth"]) for each in report.learners.values()}) == 1
    with pytest.raises(ct.BadInput, match="exists"):
        report.save(tmp_path)


def test_the_report_of_a_text_agent():
    replies = ["A", "B", "answer: A", "A", "?", "answer: A", RuntimeError, "answer: B"]
    moves = iter(replies)

    def agent(transcript):
        if (reply := next(moves)) is RuntimeError:
            raise RuntimeError("timed out")
        return reply

    game = ct.Game(DETECTOR, "AB", budget=4)
    with pytest.warns(AgentFailed, match="timed out"):
        report = ct.score_agent(ct.TextGame(game), agent, truth=[{"A"}, {"A", "B"}, {"A"}, {"B"}])
    scores = report.scores().xs("agent", level="learner")
    names = ["accuracy", "observer_accuracy", "tests", "lost_turns", "failed"]
    assert scores.loc[names, "mean"].tolist() == pytest.approx([0.5, 0.5, 0.75, 0.25, 0.25])
    curves = report.uncertainty()["mean"]
    assert list(curves["agent"][:3]) == pytest.approx([2, 1.5, 1.25])
    assert list(curves["ideal"][:3]) == pytest.approx([2, 1, 0])
    paired = stats.ttest_rel([2, 1, 0, 0], [2] * 4).confidence_interval()
    assert report.differences().loc["tests", "ideal"].tolist() == pytest.approx([-1.25, *paired])
    lines = {line.get_label(): list(line.get_ydata()) for line in report.plot().lines}
    assert lines["agent"] == list(curves["agent"])
    assert "> ?" in report.transcripts[2] and "0.50 [0.15, 0.85]" in repr(report)
    assert pickle.loads(pickle.dumps(report))._repr_html_() == report._repr_html_()


def test_intervals_for_shares():
    for wins in (0, 7, 20):
        wilson = stats.binomtest(wins, 20).proportion_ci(0.9, "wilson")
        found = intervals.share_interval((np.arange(20) < wins) * 1.0, 0.9)
        assert found == pytest.approx((wins / 20, *wilson))
    # The paired interval covers, even where most runs show no difference at all.
    gaps = np.random.default_rng(0).choice([-1.0, 0, 1], (500, 20), p=[0.06, 0.93, 0.01])
    found = np.array([intervals.share_difference_interval(row, 0.95) for row in gaps])
    assert np.mean((found[:, 1] <= -0.05) & (found[:, 2] >= -0.05)) >= 0.95
    assert np.mean(found[:, 2] - found[:, 1]) < 0.35


def test_play_at_the_command_line(tmp_path):
    episode = ct.Game(DETECTOR, "AB").play(lambda _: None, seed=5)
    flags = ["play", "--objects", "A,B", "--budget", "2", "--seed", "5"]
    typed = f"Z\nA\nB\nanswer {episode.truth.name}\n"
    result = CliRunner().invoke(main, [*flags, "--out", str(tmp_path / "me.csv")], input=typed)
    assert "Unknown object 'Z'" in result.stdout and "You are right" in result.stdout
    assert "ideal learner" in result.stdout and len(ct.read_trials(tmp_path / "me.csv")) == 2
    for typed in ("", "quit\n", "y\n" * 100):
        result = CliRunner().invoke(main, flags, input=typed)
        assert result.exit_code == 0 and "no answer" in result.stdout
