"""Theories written with generate, and their objects' features, on the command line."""

import json
import shutil
from pathlib import Path

import own_theories
import pytest
from click.testing import CliRunner

import causal_theories as ct
from causal_theories.cli import main

FEATURES = "object,red\nA,yes\nB,no\nC,yes\n"
BUILT_IN = """
import causal_theories as ct
from causal_theories import CausalSchemata
schemata, circuits = CausalSchemata(ct.NoisyOr(0.9, 0.1)), ct.NoisyLogical()
"""
SCHEMATA = ct.CausalSchemata(ct.NoisyOr(0.9, 0.1))
TABLE = own_theories.features(red=[1, 0, 1])
GIVEN = "--theory built.py:schemata --features objects.csv"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(own_theories.__file__, "mine.py")
    Path("built.py").write_text(BUILT_IN)
    Path("objects.csv").write_text(FEATURES)


def run(command):
    return CliRunner().invoke(main, command.split())


def answer(command):
    result = run(f"{command} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_every_command_takes_features():
    posterior = ct.infer(SCHEMATA, "A+ B-", objects=TABLE)
    assert answer(f"infer A+ B- {GIVEN}")["causes"] == pytest.approx(posterior.causes().to_dict())
    best = answer(f"suggest A+ B- {GIVEN}")[0]
    assert list(best.values())[1] == pytest.approx(ct.information_gain(posterior).max())
    last = answer(f"replay A+ B- C+ {GIVEN}")["trials"][-1]
    assert last["probability"] == pytest.approx(posterior.predict("C"))


def test_training_has_features_of_its_own():
    Path("new.csv").write_text("toy,red\nX,1\n")
    Path("old.csv").write_text(FEATURES.replace("object", "toy"))
    flags = "--features new.csv --train A+ --train-features old.csv --features-column toy"
    trained = ct.infer(SCHEMATA, "A+", objects=TABLE).transfer()
    expected = ct.infer(trained, objects=TABLE[:1].set_axis(["X"])).causes().to_dict()
    assert answer(f"infer --theory built.py:schemata {flags}")["causes"] == pytest.approx(expected)


def test_a_class_with_defaults_is_a_theory():
    shown = answer("infer A+*9 A- B+*9 B- C+ C-*9 D+ --theory mine.py:Kinds")
    assert shown["log_evidence"] == pytest.approx(-13.986248, abs=1e-6)
    assert run("infer A+ B- --theory mine.py:Kinds --plot kinds --figure k.png").exit_code == 0
    assert Path("k.png").stat().st_size


def test_circuits():
    shown = answer("infer A+*4 B+*4 AB-*4 --theory built.py:circuits")
    assert shown["log_evidence"] == pytest.approx(-4.382811, abs=1e-6)


def test_outcomes_that_are_numbers():
    Path("sizes.csv").write_text("objects,outcome\nA,1.1\nB,0.9\n")
    command = "infer sizes.csv --theory mine.py:Magnitudes"
    expected = ct.infer(own_theories.Magnitudes(), [(["A"], 1.1), (["B"], 0.9)]).log_evidence
    assert answer(f"{command} --numeric")["log_evidence"] == pytest.approx(expected)
    assert "pass --numeric" in run(command).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *(
            (f"{c} A+ {GIVEN} --out ./objects.csv", "replace")
            for c in ("infer", "suggest", "replay")
        ),
        ("infer X+ --train A+ --train-features objects.csv --out objects.csv", "replace"),
        (f"infer A+ {GIVEN} --objects A,B", "Drop --objects"),
        (f"infer Z+ {GIVEN}", "'Z'"),
        ("infer A+ --features missing.csv", "no file"),
        ("infer A+ --train-features objects.csv", "needs training"),
        ("infer A+ --theory built.py:CausalSchemata", "mine = CausalSchemata"),
    ],
)
def test_refusals_leave_the_features_as_they_were(command, message):
    result = run(command)
    assert result.exit_code == 2
    assert message in result.stderr
    assert Path("objects.csv").read_text() == FEATURES
