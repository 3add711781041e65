"""No command writes over what it reads."""

import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from causal_theories.cli import main

LOG = "objects,outcome\nA,1\nB,0\n"
THEORY = """\
import causal_theories as ct
theory = ct.infer(ct.BlicketTheory(ct.ActivationLaw()), ct.read_trials("log.csv")).transfer()
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("log.csv").write_text(LOG)
    Path("theory.py").write_text(THEORY)
    for link, target in [("link.csv", "log.csv"), ("link.png", "log.csv"), ("t.xml", "theory.py")]:
        Path(link).symlink_to(target)
    Path("hard.csv").hardlink_to("log.csv")
    Path("here").symlink_to(".")


def run(line):
    return CliRunner().invoke(main, shlex.split(line), input=LOG)


@pytest.mark.parametrize("command", ["infer", "replay", "suggest"])
@pytest.mark.parametrize(
    "flags",
    [
        "log.csv --out log.csv",
        "log.csv --out ./new/../log.csv",
        "log.csv --out ~/log.csv",
        "log.csv --out here/log.csv",
        "log.csv --out link.csv",
        "link.csv --out log.csv",
        "log.csv --out hard.csv",
        "- --out log.csv",
        "C+ --train log.csv --out log.csv",
        "C+ --train - --out link.csv",
        "C+ --theory theory.py --out log.csv",
    ],
)
def test_an_input_is_never_replaced(command, flags):
    result = run(f"{command} {flags}")
    assert result.exit_code == 2 and "would replace" in result.stderr
    assert Path("log.csv").read_text() == Path("hard.csv").read_text() == LOG


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay log.csv --summary log.csv", "would replace"),
        ("infer log.csv --figure link.png", "would replace"),
        ("infer C+ --theory theory.py --network t.xml", "would replace"),
        ("replay log.csv --out new.csv --summary here/new.csv", "the same file"),
        ("infer C+ --out link.csv --figure link.png", "the same file"),
    ],
)
def test_every_kind_of_output(line, message):
    result = run(line)
    assert result.exit_code == 2 and message in result.stderr
    assert (Path("log.csv").read_text(), Path("theory.py").read_text()) == (LOG, THEORY)


def test_an_earlier_result_is_replaced():
    Path("result.csv").write_text("old")
    assert run("infer - --theory theory.py --out result.csv").exit_code == 0
    assert Path("result.csv").read_text().startswith("cause,")
