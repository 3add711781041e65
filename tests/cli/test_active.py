"""The replay and suggest commands."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from causal_theories.cli import main

LOG = """participant,objects,outcome,own,said
ann,"A, B",1,no,
ann,A,0,yes,B
bo,A,1,yes,
bo,A,0,yes,
cy,B,1,yes,"A, B"
"""
DAGS = "import causal_theories as ct\ndags = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))\n"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "log.csv"


def test_replay_saves_the_table_and_the_summary(log):
    steps, people = log.with_name("steps.csv"), log.with_name("people.csv")
    flags = ["--chosen", "own", "--reported", "said", "--out", steps, "--summary", people]
    result = run("replay", log, *flags)
    assert result.exit_code == 0 and "trial 2 (A-) of 'bo'" in result.stderr
    assert list(pd.read_csv(steps)["probability"]) == pytest.approx([3 / 4, 1 / 3, 0.5, 0, 0.5])
    summary = pd.read_csv(people, index_col="participant")
    assert summary["reported"].dropna().to_dict() == pytest.approx({"ann": 1, "cy": 0.5})
    assert summary["resolved_after"].dropna().to_dict() == {"ann": 1}
    assert summary["impossible_at"].dropna().to_dict() == {"bo": 2}


def test_replay_prints_text_and_json(log):
    text = run("replay", log).stdout
    assert "expected_gain" in text and "resolved_after" in text and "NA" not in text
    result = run("replay", log, "--json", "--options", "--test", "A B")
    document = json.loads(result.stdout)
    assert len(document["options"]) == 11 and document["summary"][2]["resolved_after"] is None
    assert result.stderr.count("Warning") == 1


def test_a_failed_replay_leaves_the_files_alone(log):
    people = log.with_name("people.csv")
    people.write_text("before")
    result = run("replay", log, "--summary", people, "--out", log / "steps.csv")
    assert result.exit_code == 2 and people.read_text() == "before"


def test_suggest(log):
    rows = json.loads(run("suggest", "AB+", "--objects", "A,B,C", "--top", 1, "--json").stdout)
    assert rows == [{"test": "C", "gain": pytest.approx(1)}]
    assert "Every test scores 0" in run("suggest", "A+").stdout
    each = run("suggest", log, "--top", 1, "--score", "probability", "--json")
    assert [row["participant"] for row in json.loads(each.stdout)] == ["ann", "cy"]
    assert "'bo'" in each.stderr
    theory = log.with_name("theory.py")
    theory.write_text(DAGS)
    tests = ["--test", "do()", "--test", "x=1,y=0", "--test", "do(x=1)"]
    result = run("suggest", "--theory", theory, "--objects", "x,y,z", *tests, "--json")
    gains = {row["test"]: round(row["gain"], 6) for row in json.loads(result.stdout)}
    assert gains == {"do(x=1)": 0.795969, "do(x=1, y=0)": 0.378793, "do()": 0.153574}


def test_pooling_keeps_the_other_columns(log):
    flags = ["--pool", "--chosen", "own", "--miss", 0.1, "--false-alarm", 0.1, "--json"]
    document = json.loads(run("replay", log, *flags).stdout)
    assert len(document["trials"]) == 5 and len(document["summary"]) == 1
    assert document["approximate"] is False


def test_sampled_scores_are_marked():
    flags = ["AB+", "--form", "by-count", "--table", ",".join(["uniform()"] * 5), "--json"]
    assert all(row["approximate"] for row in json.loads(run("suggest", *flags).stdout))
    assert json.loads(run("replay", *flags).stdout)["approximate"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["replay"], "Give trials"),
        (["replay", "A+ A-"], "trial 2"),
        (["suggest"], "--objects"),
        (["suggest", "A+", "--test", "A+"], "no outcome"),
        (["suggest", "A+", "--test", "A=1=0"], "one intervention"),
        (["suggest", "--objects", ",".join(f"X{i}" for i in range(30))], "--test"),
    ],
)
def test_refusals(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 2 and message in result.stderr


def test_replay_computes_the_columns_asked_for(log):
    noisy = ["--miss", 0.1, "--false-alarm", 0.1]
    document = json.loads(run("replay", log, *noisy, "--columns", "P(A),chosen", "--json").stdout)
    assert list(document["trials"][0]) == ["participant", "trial", "P(A)", "chosen"]
    assert document["summary"][0] == {"participant": "ann", "tests": 2}
    text = run("replay", "AB+", "--columns", "probability").stdout
    assert text.split() == ["Trials", "trial", "probability", "1", "0.7500"]


def test_replay_carries_parameters_between_episodes(tmp_path):
    (tmp_path / "log.csv").write_text("participant,machine,objects,outcome\nann,1,A,1\nann,2,A,1\n")
    flags = ["--form", "noisy-or", "--strength", "uniform()", "--min-causes", 1, "--json"]
    for more, expected in [([], 1 / 2), (["--transfer"], 2 / 3)]:
        result = run("replay", tmp_path / "log.csv", "--episode", "machine", *flags, *more)
        assert json.loads(result.stdout)["trials"][1]["probability"] == pytest.approx(expected)
