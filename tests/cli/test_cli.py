"""``causal-theories infer``, and the flags that all commands share."""

import json
import math
import shlex
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx

from causal_theories.cli import main
from causal_theories.cli.messages import with_flags

THEORIES = """\
from dataclasses import dataclass
import causal_theories as ct

print("loading")
either = ct.Mixture(
    {"any": ct.BlicketTheory(ct.ActivationLaw()), "two": ct.BlicketTheory(ct.Threshold(2))}
)
dags = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
clinic = ct.GraphTheory([ct.Relation("habit", "disease")], ct.NoisyOr(0.8, 0.1))

@dataclass(frozen=True)
class Broken(ct.Form):
    def probability(self, present, absent):
        return presnt

broken = ct.BlicketTheory(Broken())
"""
FILES = {
    "theories.py": THEORIES,
    "syntax.py": "x = (\n",
    "raises.py": "import causal_theories as ct\nct.NoisyOr(2)\n",
    "one.csv": 'objects,outcome\n"A,B",1\nA,1\n',
    "people.csv": 'Subject,objects,outcome\nP1,"A,B",1\nP2,A,1\nP2,A,0\nP3,B,1\n',
    "odd.csv": "on,rang,who\nA,1,Ann\n=1+1,0,Bo\n",
    "wide.csv": "A,B,outcome\n1,1,1\n1,0,1\n",
    "graph.csv": "x,y,do_x,do_y\n1,1,1,0\n",
    "mixed.jsonl": '{"note": "start"}\n{"objects": ["A"], "outcome": true}\n',
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, content in FILES.items():
        Path(name).write_text(content)


def run(line, status=0, **options):
    result = CliRunner().invoke(
        main, ["infer", *shlex.split(line)], catch_exceptions=False, **options
    )
    assert result.exit_code == status, result.output
    return result


def answer(line, **options):
    return json.loads(run(f"{line} --json", **options).stdout, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "trials", ["'AB+ A+'", "AB+ A+", "one.csv", "-", "wide.csv --objects-column A,B"]
)
def test_backwards_blocking(trials):
    found = answer(f"{trials} --base-rate 1/6", input=FILES["one.csv"])
    assert found["causes"] == approx({"A": 1, "B": 1 / 6})
    assert found["log_evidence"] == approx(math.log(1 / 6))
    assert found["hypotheses"][0] == approx(
        {
            "structure": "A",
            "prior": 5 / 36,
            "likelihood": 1,
            "posterior": 5 / 6,
            "log_likelihood": 0,
        }
    )
    assert not found["approximate"]


def test_the_table():
    rows = [row.split() for row in run("'AB+ A+' --base-rate 1/6").stdout.splitlines()]
    assert ["B", "0.1667"] in rows and ["Log", "evidence:", "-1.7918"] in rows


def test_transfer():
    found = answer(
        "'D- D- D- E- DF+ DF+' --form sigmoid --bias 'expon(scale=1/4.329)' --gain "
        "'stats.expon(0, 1/0.299)' --train 'A- B- C- AB- AC+ BC-' --train-known A=yes,B=0,C"
    )
    assert found["causes"] == approx({"D": 0.78780, "E": 0.44579, "F": 0.91273}, abs=1e-4)
    assert [row["parameter"] for row in found["parameters"]] == ["bias", "gain"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("AB+ --form threshold --k '{1: 1, 2: 3}'", 5 / 6),
        ("A+ --form noisy-or --strength 1/2 --background 0.2", 0.6 / 0.8),
        ("A+ B? --form linear --strength '{A: 0.1, B: 0.5}' --background 0.2", 0.3 / 0.5),
        ("A- --form noisy-and-not --strength 0.5 --background 0.8", 0.6 / 0.8),
        ("AB- --form by-count --table 0,1,0", 1 / 2),
        ("A- --objects AB --form all-causes", 1 / 3),
        ("A+ --miss 0.2 --false-alarm 0.1", 0.8 / 0.9),
        ("AB+ --known B=no --engine pgmpy", 1),
        ("AB+ --max-causes 1", 1 / 2),
        ("--objects A,B --min-causes 1", 2 / 3),
        ("--objects A --base-rate 'uniform()' --train-known X=1,Y=0,Z=0", 2 / 5),
    ],
)
def test_flags_make_the_theory(line, expected):
    assert answer(line)["causes"]["A"] == approx(expected, abs=1e-5)


def test_a_mixture_from_a_file():
    found = answer("AB+ --theory theories.py:either")
    assert found["theories"] == approx({"any": 3 / 4, "two": 1 / 4})
    assert "Theories" in run("AB+ --theory theories.py:either").stdout


def test_graph_theories():
    links = answer("graph.csv --theory theories.py:dags")["links"]
    assert {(row["cause"], row["effect"]): row["probability"] for row in links} == approx(
        {("x", "y"): 0.82 / 1.02, ("y", "x"): 0.1 / 1.02}
    )
    typed = answer("graph.csv --theory theories.py:clinic --objects x=habit,y=disease")
    assert typed["causes"] == approx({"x": 0.82 / 0.92})
    known = answer("graph.csv --theory theories.py:dags --known 'y->x=no'")
    assert max(row["probability"] for row in known["links"]) == approx(0.82 / 0.92)


def test_an_impossible_participant_does_not_stop_the_others():
    first, second, third = answer("people.csv")["participants"]
    assert first["causes"] == approx({"A": 2 / 3, "B": 2 / 3})
    assert second["participant"] == "P2" and "trial 2" in second["error"]
    assert third["causes"] == approx({"A": 1 / 2, "B": 1})
    result = run("people.csv")
    assert "'P2'" in result.stderr and "No answer for 1 of 3" in result.stdout
    run("people.csv --out each.csv")
    saved = pd.read_csv("each.csv")
    assert saved["error"].notna().tolist() == [False, False, True, False, False]
    assert saved["participant"].tolist() == ["P1", "P1", "P2", "P3", "P3"]


def test_choosing_and_pooling_participants():
    assert answer("people.csv --where Subject=P3")["causes"] == {"B": 1}
    assert answer("people.csv --pool --where Subject=P1 --where Subject=P3")["trials"] == 2
    assert len(answer("one.csv one.csv --by file")["participants"]) == 1
    assert len(answer("odd.csv --objects-column on --outcome rang --by WHO")["participants"]) == 2


def test_a_doubtful_column_of_participants_needs_a_decision():
    log = "mturk_name,objects,outcome\nann,A,1\nann,B,0\nbo,A,1\n"
    message = run("-", 2, input=log).stderr
    assert "--by mturk_name" in message and "--pool" in message
    assert len(answer("- --by mturk_name", input=log)["participants"]) == 2
    assert answer("- --pool", input=log)["trials"] == 3


def test_names_that_the_terminal_cannot_show():
    def output(*flags):
        result = CliRunner(charset="cp1252").invoke(main, ["infer", "{Dvořák}+", *flags])
        assert result.exit_code == 0
        return result.stdout_bytes

    assert "Dvo\\u0159ák" in output().decode("cp1252")
    assert json.loads(output("--json").decode("utf-8"))["causes"] == {"Dvořák": 1}


def test_training_from_a_file():
    line = "X+ --miss 0.1 --false-alarm 0.1 --train people.csv"
    assert "3 participants" in run(line, 2).stderr and not run(f"{line} --pool").stderr


def test_approximate_answers_are_marked():
    line = "AB+ A- --form by-count --table " + ",".join(["'uniform()'"] * 5)
    found = answer(line)
    assert found["approximate"] and 0 < found["standard_errors"]["A"] < 0.05
    assert "(approximate)\ncause  probability  standard_error" in run(line).stdout
    run(f"{line} --out sampled.csv")
    assert pd.read_csv("sampled.csv")["approximate"].all()


def test_a_file_with_no_outcomes_is_pointed_out():
    assert "Every outcome is blank" in run("-", input="objects,outcome\nA,\nB,\n").stderr


def test_a_file_warning_is_plain():
    warning = run("mixed.jsonl").stderr
    assert warning.startswith("Warning: ") and "--where" in warning and ".py" not in warning


@pytest.mark.parametrize("plot", ["hypotheses", "links", "beliefs", "forms"])
def test_saving(plot):
    result = run(f"AB+ A+ --figure a/b.png --plot {plot} --network n.graphml --json --out o.json")
    assert not result.output and Path("a/b.png").read_bytes().startswith(b"\x89PNG")
    assert list(nx.read_graphml("n.graphml").edges) == [("A", "effect")]
    assert json.loads(Path("o.json").read_text())["causes"] == {"A": 1, "B": 0.5}


def test_a_name_is_no_formula():
    run("'{=1+1}+' --out out.csv")
    assert "'=1+1" in Path("out.csv").read_text()


def test_a_failed_run_replaces_no_file():
    Path("old.png").write_text("old")
    Path("folder.csv").mkdir()
    run("AB+ --figure old.png --out folder.csv", 2)
    assert Path("old.png").read_text() == "old"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Give trials"),
        ("ab+", "AB+ for A and B"),
        ("A+ A-", "--miss and --false-alarm"),
        ("A+ --known A=no", "given --known."),
        ("A+ --train A+ --train-known A=no", "In training: No hypothesis can explain trial 1"),
        ("A+ --known A=maybe", "maybe"),
        ("AB+ --objects A", "Known: 'A'."),
        ("A+ --known Z=1", "in --objects"),
        ("A+ --where kind=test", "--where is for reading files"),
        ("A+*999999999999", "limit"),
        ("A+ --base-rate 2", "between 0 and 1"),
        ("A+ --base-rate 1/0", "Cannot read '1/0'"),
        ("A+ --base-rate 0,5", "Write a number"),
        ("A+ --base-rate 'norm()'", "beta(2, 2)"),
        ("A+ --base-rate 'beta(2)'", "beta(a, b, loc=0, scale=1)"),
        ("A+ --base-rate 'bta(2, 2)'", "Did you mean 'beta'"),
        ("A+ --base-rate 'print(1)'", "Unknown distribution"),
        ("A+ --bias 1", "--form sigmoid"),
        ("A+ --form sigmoid --bias 1", "needs --gain"),
        ("missing.csv", "Cannot read missing.csv"),
        ("one.csv A+", "not both"),
        ("odd.csv --objects-column on", "--outcome"),
        ("wide.csv", "--objects-column A,B"),
        ("one.csv --by who", "Unknown column for --by"),
        ("people.csv --where Subject=P2 --by Subject", "No Subject has an answer"),
        ("people.csv --figure f.png", "--pool"),
        ("A+ --figure f.doc", ".png"),
        ("A+ --json --out o.csv", "End the name in .json"),
        ("A+ --theory nowhere.py:x", "no file 'nowhere.py'"),
        ("A+ --theory theories.py", "'either', 'dags'"),
        ("A+ --theory theories.py:eithr", "Did you mean 'either'"),
        ("A+ --theory theories.py:Broken", "theory object"),
        ("A+ --theory theories.py:broken", "theories.py, line 14: NameError"),
        ("A+ --theory syntax.py:x", "syntax.py, line 1"),
        ("A+ --theory raises.py:x", "raises.py, line 2: NoisyOr's strength"),
        ("A+ --theory theories.py:either --base-rate 0.1", "Set --base-rate in its file"),
    ],
)
def test_bad_input(line, message):
    result = run(line, 2)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("use separator=''.", "use --separator ''."),
        ("counts='n' if so, and counts=False if not", "--counts n if so, and --no-counts if not"),
        ("with do={'x': 'column'}", "with --do x=column"),
        ("pass do=['x', 'y'], not level=.", "pass --do x,y, not level=."),
        ("Trials(frame, do=['x'])", "Trials(frame, do=['x'])"),
        ("the row has 'by=' in (do(x=1), known=0)", "the row has 'by=' in (do(x=1), known=0)"),
    ],
)
def test_options_read_as_flags(python, shell):
    flags = {name: f"--{name}" for name in ("separator", "counts", "do", "by", "known")}
    assert with_flags(python, flags) == shell


def test_nothing_slow_is_imported():
    command = [sys.executable, "-X", "importtime", "-m", "causal_theories", "infer", "AB+ A+"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"scipy", "networkx", "matplotlib", "pgmpy", "bs4", "joblib", "tqdm"}
    assert not loaded & {"causal_theories.fitting.fits", "causal_theories.active.scores"}


def test_a_group_of_several_participants_is_pooled_only_when_asked():
    log = "subject,group,objects,outcome\n1,x,A,1\n2,x,B,0\n3,y,A,0\n"
    for command in ("infer", "suggest"):
        refused = CliRunner().invoke(main, [command, "-", "--by", "group"], input=log)
        assert refused.exit_code == 2 and "add --pool" in refused.stderr
    x, y = answer("- --by group --pool", input=log)["participants"]
    assert (x["causes"], y["causes"]) == ({"A": 1, "B": 0}, {"A": 0, "B": approx(0.5)})


def test_a_counterfactual_about_one_trial():
    line = (
        "'A+ B- AB+' --form noisy-or --strength 0.8 --background 0.1 --counterfactual 3 --had A=no"
    )
    (found,) = answer(line)["counterfactual"]
    assert found == {"variable": "effect", "state": 1, "probability": approx(0.283442, abs=1e-6)}
    assert run(line).stdout.startswith("Counterfactual about trial 3: do(A=no)\n")
    run(f"{line} --out table.csv")
    assert pd.read_csv("table.csv").to_dict("records") == [approx(found)]

    graph = "graph.csv --variables x,y --do x=do_x --theory theories.py:dags --counterfactual 1"
    rows = answer(f"{graph} --given y=0 --would x,y --stability 0.5")["counterfactual"]
    assert [row["probability"] for row in rows] == [1, 0]
    assert "--would" in run(graph, 2).stderr
    run("people.csv --counterfactual 1 --had A=0 --out each.csv")
    each = answer("people.csv --counterfactual 1 --had A=0")["participants"]
    expected = {
        p["participant"]: p["counterfactual"][0]["probability"] for p in each if "error" not in p
    }
    written = pd.read_csv("each.csv", index_col="participant")["probability"].dropna()
    assert written.to_dict() == approx(expected)
    assert "has seen 1 trial" in run("A+ --counterfactual 2", 2).stderr
    assert "--counterfactual" in run("A+ --had A=0", 2).stderr
    assert "name=value" in run("A+ --counterfactual 1 --had A", 2).stderr
    assert "with --had" in run("A+ --counterfactual 1 --given effect=0", 2).stderr
    assert "between 0 and 1" in run("A+ --counterfactual 1 --stability 2", 2).stderr
    assert answer(f"{line} --stability 1/2") == answer(f"{line} --stability 0.5")


def test_a_participant_without_that_trial_stops_nobody_else(tmp_path):
    log = tmp_path / "uneven.csv"
    log.write_text("participant,objects,outcome\nann,A,1\nann,A,1\nbob,A,1\n")
    ann, bob = answer(f"{log} --counterfactual 2 --had A=0")["participants"]
    assert ann["counterfactual"][0]["probability"] == 0
    assert "There is no trial 2" in bob["error"]


def test_an_approximate_counterfactual_of_an_exact_posterior_says_so(tmp_path):
    theory = tmp_path / "kinked.py"
    theory.write_text(
        "import causal_theories as ct\nfrom scipy import stats\n"
        "theory = ct.BlicketTheory(ct.ByCount([stats.uniform(), stats.uniform()]))\n"
    )
    assert not answer(f"A+ --theory {theory}")["approximate"]
    assert answer(f"A+ --theory {theory} --counterfactual 1 --had A=0")["approximate"]
