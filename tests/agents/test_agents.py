"""Games in text and in Gymnasium, and the report."""

import pickle
import runpy
import warnings

import gymnasium
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env
from scipy import stats

import causal_theories as ct
from causal_theories.active import AgentFailed, Interrupted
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


def stopped_at_call(count, move):
    """An agent whose user presses Ctrl-C during one of its calls."""
    calls = iter(range(1, count + 1))

    def agent(_):
        if next(calls) == count:
            raise KeyboardInterrupt
        return move

    return agent


def test_ctrl_c_keeps_the_finished_episodes():
    game = ct.Game(NOISY, "AB", budget=2)
    whole = ct.score_agent(game, lambda trials: "A", episodes=2, seed=0)
    with pytest.warns(Interrupted, match="after 2 of 9 episodes") as scoring:
        report = ct.score_agent(game, stopped_at_call(6, "A"), episodes=9, seed=0)
    pd.testing.assert_frame_equal(report.scores(), whole.scores())
    with pytest.warns(Interrupted, match="after 2 of 9 episodes") as simulating:
        policy = stopped_at_call(6, "A")
        alone = ct.simulate_learner(NOISY, "AB", policy=policy, budget=2, episodes=9, seed=0)
    assert {each.filename for each in [*scoring, *simulating]} == {__file__}
    pd.testing.assert_frame_equal(alone.summary, whole.learners["agent"].summary)
    with pytest.warns(Interrupted, match="after 1 of 9 episodes"):
        text = ct.score_agent(ct.TextGame(game), stopped_at_call(2, "answer: A"), episodes=9)
    assert list(text.transcripts) == [1]
    assert len(ct.score_agent(game, report.played + alone.played).log) == 8
    with pytest.raises(KeyboardInterrupt):
        ct.score_agent(game, stopped_at_call(1, "A"))


@pytest.mark.parametrize("kind", [KeyboardInterrupt, MemoryError])
def test_what_stops_the_scoring_carries_the_episodes(kind):
    game, calls = ct.Game(NOISY, "AB", budget=1), []

    def agent(trials):
        calls.append(trials)
        return "A"

    def about(hypothesis):
        if calls:
            raise kind
        return hypothesis.name

    with pytest.raises(kind) as raised:
        ct.score_agent(game, agent, episodes=3, about=about)
    assert "score_agent(game, error.played)" in raised.value.__notes__[0]
    assert len(ct.score_agent(game, raised.value.played).log) == 3


def test_a_log_of_named_states_replays_from_its_file(tmp_path):
    code = """
import causal_theories as ct
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork

NAMES = {"dose": ["none", "NA", "high"], "pain": [0, 1, 2], "sex": ["m", "f"], "ok": ["no", "yes"]}

def network(cause, effect):
    built = DiscreteBayesianNetwork([(cause, effect)])
    built.add_nodes_from(NAMES)
    table = [[0.7, 0.2, 0.1], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]]
    built.add_cpds(TabularCPD(effect, 3, table, [cause], [3], state_names=NAMES))
    for name in NAMES.keys() - {effect}:
        size = len(NAMES[name])
        built.add_cpds(TabularCPD(name, size, [[1 / size]] * size, state_names=NAMES))
    return built

theory = ct.Candidates({"forward": network("dose", "pain"), "back": network("pain", "dose")})
"""
    (tmp_path / "theory.py").write_text(code)
    theory = runpy.run_path(str(tmp_path / "theory.py"))["theory"]
    tests = [{"dose": "none", "sex": "f"}, {"pain": 0, "ok": "no"}, {"pain": 2}, {"dose": "NA"}]
    game = ct.Game(theory, budget=4)
    report = ct.score_agent(game, lambda trials: tests[len(trials)], episodes=2, seed=0)
    path, out = tmp_path / "log.csv", tmp_path / "steps.csv"
    ct.files.write_table(report.log_table(), path)
    with pytest.raises(ct.BadInput, match=r"row .*, column .*states=True"):
        ct.read_trials(path)
    log = ct.read_trials(path, states=True)
    assert [trial.columns() for trial in log] == [trial.columns() for trial in report.log]
    flags = ["replay", str(path), "--theory", str(tmp_path / "theory.py"), "--by", "episode"]
    assert "--states" in CliRunner().invoke(main, flags).output
    result = CliRunner().invoke(main, [*flags, "--states", "--reported", "truth", "--out", out])
    assert result.exit_code == 0, result.output
    columns = ["probability", "expected_gain", "reported"]
    expected = report.learners["agent"].steps[columns]
    np.testing.assert_allclose(pd.read_csv(out)[columns], expected, atol=1e-12)


def test_messages_and_intervals_fit_a_game():
    game = ct.Game(NOISY, "ABC", budget=1)
    game.reset(seed=0)
    for move in (game.step, game.answer):
        with pytest.raises(ct.BadInput, match=r"Unknown object 'Q'\. Known: [^.]*\.$"):
            move("Q")
    with pytest.raises(ct.BadInput, match="An agent is a function"):
        ct.score_agent(game, "ideal", episodes=2)
    moves = iter(["A", "ABC"])
    report = ct.score_agent(game, lambda trials: next(moves), episodes=2, seed=0)
    assert report.scores().loc[("efficiency", "agent"), "high"] == 1
