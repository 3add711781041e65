"""A file gives the same trials however it was saved, and wherever it comes from."""

import io
import subprocess
import sys

import openpyxl
import pytest

from causal_theories.errors import BadInput, TooLarge, UnknownName
from causal_theories.files import FileWarning, limits, read_table, read_trials

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = 'objects,outcome\n"Würfel, niño",1\nWürfel,0\n'
TRIALS = [(("Würfel", "niño"), True), (("Würfel",), False)]
ROWS = [["objects", "outcome"], ["Würfel, niño", True], ["Würfel", 0]]


def read(data, **options):
    return list(
        read_trials(io.BytesIO(data.encode() if isinstance(data, str) else data), **options)
    )


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, end):
    assert read(CLEAN.replace("\n", end).encode(encoding)) == TRIALS


@pytest.mark.parametrize("detected", [None, "koi8-r"])
def test_a_guessed_encoding_is_named_whatever_detector_is_installed(detected, monkeypatch, capfd):
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda _: detected)
    with pytest.warns(FileWarning, match="windows-1252.*'Würfel'"):
        assert read(CLEAN.encode("cp1252")) == TRIALS
    for name, guess in [("Dvořák", "windows-1252.*'Dvoøák'"), ("Šťastný", "latin-1")]:
        data = f"objects,outcome\n{name},1".encode("cp1250")
        with pytest.warns(FileWarning, match=guess):
            read(data)
        assert read(data, encoding="cp1250") == [((name,), True)]
    assert not capfd.readouterr().err


def test_another_encoding_is_an_option():
    assert read(CLEAN.encode("mac-roman"), encoding="mac-roman") == TRIALS
    with pytest.raises(BadInput, match="encoding="):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(
    "content",
    [
        "Lab 3, spring, wave 2;\n;\nOBJECTS ;Outcome\nWürfel, niño;WAHR\n;\nWürfel;FALSCH\n;\n",
        "sep=;\nobjects;outcome;\nWürfel, niño;1,0;\nWürfel;0,0;",
        "Participant,P4\nDate,today\n\n" + CLEAN,
        "objects\toutcome\nWürfel, niño\tyes\n  \nWu\u0308rfel\xa0\tno",
        ' objects, outcome\n "Würfel ,niño" , 1\nWürfel , 0',
        ',objects,outcome,note\n0,"Würfel, niño",1,"two\nlines"\n1,Würfel,0',
        '[{"objects": ["Würfel", "niño"], "outcome": true}, {"objects": "Würfel", "outcome": 0}]',
        '{"id": 4, "log": [{"cues": "Würfel, niño", "lit": 1}, {"cues": "Würfel", "lit": 0}]}',
        "{Würfel, niño}+\n{Würfel}–\n",
    ],
)
def test_files_as_people_save_them(content):
    assert read(content) == TRIALS


def test_sheets():
    book = workbook(notes=[["Run in May"]], data=[["Pilot"], [], *ROWS])
    assert read(book) == read(book, sheet="data") == read(book, sheet=1) == TRIALS
    with pytest.raises(UnknownName, match="Did you mean 'data'"):
        read(book, sheet="Data")
    with pytest.raises(BadInput, match=r"'may', 'june'.*sheet="):
        read(workbook(may=ROWS, june=ROWS))
    with pytest.raises(BadInput, match="sheet 'data', row 4, column 'outcome' has '#DIV/0!'"):
        read(workbook(data=[*ROWS, ["niño", "#DIV/0!"]]))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert list(read_trials("-")) == TRIALS


def test_several_files(tmp_path):
    one, two = tmp_path / "one.csv", tmp_path / "two.tsv"
    one.write_text("objects,outcome\nA,1")
    two.write_text("Outcome\tObjects\tnote\n0\tB\tlate")
    trials = read_trials([one, two])
    assert list(map(str, trials)) == ["A+", "B-"]
    assert trials.extra.to_dict("list") == {"file": [str(one), str(two)], "note": ["", "late"]}
    assert read_table([one, two]).labels() == [f"{one}, row 2", f"{two}, row 2"]
    two.write_text("objects\trang\nB\t0")
    with pytest.raises(BadInput, match=r"two\.tsv has no column 'outcome'"):
        read_trials([one, two])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("\ufeff", "is empty"),
        (";;\n;;", "no header"),
        ("objects,outcome\n", "no rows"),
        ("objects,outcome\nA,1\nA, B,1", "row 3 has 3 cells.*quotes"),
        ('objects,outcome,note\nA,1,"odd\nB,0,\nC,1,"fine"', "row 2.*quotation mark"),
        ("objects,outcome,outcome\nA,1,0", "two columns named 'outcome'"),
        ("trial,objects,outcome\n1,A,1\nTotal,,1", "row 3.*summary"),
        ('{"objects": [], "outcome": 1}\n{"objects": [', "line 2.*not valid JSON"),
        ("[[1, 2]]", "record 1 is not a record"),
        (CLEAN.encode("utf-16-le"), "encoding="),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0", r"\.xlsx"),
    ],
)
def test_broken_files(data, message):
    with pytest.raises(BadInput, match=message):
        read(data)


def test_bad_sources(tmp_path):
    for source in (tmp_path / "missing.csv", tmp_path, [], 3):
        with pytest.raises(BadInput):
            read_trials(source)


def test_size_is_checked_before_reading(tmp_path):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(TooLarge, match="1,000,000,000"):
        read_trials(path)


def test_importing_is_light():
    heavy = "{'pgmpy', 'matplotlib', 'scipy.stats', 'openpyxl'}"
    code = f"import sys, causal_theories.files; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
