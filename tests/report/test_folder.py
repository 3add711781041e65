"""A report replaces an earlier report, and nothing else.

``first_format`` is a report of made-up ratings, as ``report.write`` saved it before pages listed
their files.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import causal_theories as ct
from causal_theories.cli import main
from causal_theories.report.folder import replace_report

FIRST_FORMAT = Path(__file__).parent / "first_format"
NAMES = sorted(path.relative_to(FIRST_FORMAT).as_posix() for path in FIRST_FORMAT.rglob("*.*"))


def write(folder, version=b"new"):
    others = {name: version + name.encode() for name in NAMES if name != "index.html"}
    return replace_report(folder, b"<html>" + version + b"</html>\n", others)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, within, words):
    before = contents(within)
    with pytest.raises(ct.BadInput, match=words):
        write(folder)
    assert contents(within) == before


@pytest.fixture(params=["empty", "earlier", "first format"])
def folder(request, tmp_path):
    out = tmp_path / "report"
    if request.param == "earlier":
        write(out, b"old")
    elif request.param == "first format":
        shutil.copytree(FIRST_FORMAT, out)
    return out


def test_an_earlier_report_is_replaced_and_other_files_stay(folder):
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    (folder / "tables/mine.csv").write_text("mine")
    write(folder)
    assert all(b"new" in (folder / name).read_bytes() for name in NAMES)
    assert (folder / "tables/mine.csv").read_text() == "mine"


@pytest.mark.parametrize("name", NAMES)
def test_someones_own_file_is_not_replaced(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("participant,rating\nComputed by causal-theories 0.1.0.,7\n")
    assert_refused(folder, folder, "not part of an earlier report")


@pytest.mark.parametrize("name", ["index.html", "figures/fit.png"])
@pytest.mark.parametrize("exists", [True, False])
def test_nothing_is_written_through_a_link(folder, tmp_path, name, exists):
    if exists:
        (tmp_path / "mine").write_text("mine")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(tmp_path / "mine")
    assert_refused(folder, tmp_path, "is a link")


def test_a_linked_folder_of_data_is_safe(folder, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/fit.csv").write_text("mine")
    folder.mkdir(exist_ok=True)
    shutil.rmtree(folder / "tables", ignore_errors=True)
    (folder / "tables").symlink_to(tmp_path / "data")
    assert_refused(folder, tmp_path, "fit.csv")


def test_edits_to_a_report_are_kept(tmp_path):
    page = write(tmp_path / "new", b"old")
    page.write_bytes(page.read_bytes().replace(b"old", b"my notes"))
    assert_refused(page.parent, tmp_path, "was changed since")
    table = shutil.copytree(FIRST_FORMAT, tmp_path / "first") / "tables/fit.csv"
    table.write_bytes(table.read_bytes().replace(b"people,9", b"people,8"))
    assert_refused(tmp_path / "first", tmp_path, "fit.csv")


def test_two_kinds_of_report_can_take_turns(folder):
    replace_report(folder, b"<html></html>\n", {"tables/other.csv": b"other"})
    assert b"new" in write(folder).read_bytes()


def test_both_ways_to_report_refuse_a_web_site(tmp_path):
    (tmp_path / "index.html").write_text("<h1>My lab</h1>")
    rows = pd.DataFrame({"condition": ["c"], "object": "A", "response": 1})
    found = ct.fit(ct.baselines.DeltaP(), ct.Study({"c": ct.Condition("A+ B-")}, rows))
    with pytest.raises(ct.BadInput, match=r"index\.html"):
        ct.report.write(found, tmp_path)
    result = CliRunner().invoke(main, ["reproduce", "--out", str(tmp_path)])
    assert result.exit_code == 2 and "index.html" in result.output
    assert contents(tmp_path) == {tmp_path / "index.html": b"<h1>My lab</h1>"}
