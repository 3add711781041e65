"""Ratings, judgements and choices."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

from causal_theories import read_choices
from causal_theories.errors import BadInput, TooLarge
from causal_theories.files import read_responses

pytestmark = pytest.mark.filterwarnings("error")

TIDY = pd.DataFrame(
    {
        "participant": ["01", "01", "02", "02"],
        "condition": "blocking",
        "object": ["A", "NA", "A", "NA"],
        "response": [9.5, 1.125, 8, np.nan],
    }
)
WIDE = "Ratings\nSubject,q1,q2\n01,9.5,1.125\n02,8,"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TIDY.to_csv(index=False), {}),
        (TIDY.to_csv(index=False, sep=";", decimal=",", na_rep="NA"), {}),
        (TIDY.to_json(orient="records"), {}),
        (
            TIDY.to_csv(index=False, header=["who", "Cond", "Item", "Rating"]),
            {"participant": "who"},
        ),
        (WIDE, {"design": {"q1": ("blocking", "A"), "Q2": ("blocking", "NA")}}),
        (WIDE, {"design": StringIO("column,condition,object\nq1,blocking,A\nq2,blocking,NA")}),
        (
            "subject,condition,q1,q2\n01,blocking,9.5,1.125\n02,blocking,8,",
            {"design": pd.DataFrame({"column": ["q1", "q2"], "object": ["A", "NA"]})},
        ),
    ],
)
def test_long_and_wide(content, options):
    read = read_responses(StringIO(content), **options)
    pd.testing.assert_frame_equal(read.reset_index(drop=True), TIDY)


def test_a_tidy_frame_passes_through():
    frame = TIDY.assign(participant=[1, 1, 2, 2], after=[0, 2, 0, 2], rating=[4, 5, 6, 7])
    read = read_responses(frame.set_axis([10, 11, 12, 13]))
    assert read.index[1] == "DataFrame, row 11"
    pd.testing.assert_frame_equal(read.reset_index(drop=True), frame)


def test_yes_and_no_with_no_participant(tmp_path):
    path = tmp_path / "answers.csv"
    path.write_text("condition,object,answer\nc,A,Yes\n\nc,B,no")
    read = read_responses(path)
    assert list(read) == ["condition", "object", "response"]
    assert read["response"].to_dict() == {f"{path}, row 2": 1, f"{path}, row 4": 0}


def test_wide_rows_are_participants():
    design = {"before": ("c", "A", 0), "end": ("c", "A")}
    read = read_responses(StringIO("before,end,age\n1,2,30\n3,4,40"), design=design)
    assert read["participant"].tolist() == [1, 1, 2, 2]
    assert read["age"].tolist() == ["30", "30", "40", "40"]
    np.testing.assert_array_equal(read["after"], [0, np.nan, 0, np.nan])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("c,A,50%,0", "row 2, column 'rating' has '50%'"),
        ('c,A,"1,250",0', "1250 or 1.250"),
        ("c,A,1,0\nc,B,-,0", "row 3.*leave the cell blank"),
        ("c,A,inf,0", "plain number"),
        ("c,A,yes,0\nc,B,maybe,0", "row 3.*neither yes nor no"),
        ("c,A,1,0\n,B,1,0", "row 3, column 'condition' is blank"),
        ("c,A,1,0\nc,a,1,0", "row 3.*letter case"),
        ("c,A,1,1.5", "column 'after'.*whole number"),
    ],
)
def test_bad_responses(rows, message):
    with pytest.raises(BadInput, match=message):
        read_responses(StringIO(f"condition,object,rating,after\n{rows}"))


def test_a_wide_table_needs_its_design():
    with pytest.raises(BadInput, match="design="):
        read_responses(StringIO(WIDE))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ('agent,chose,among\nowl,cup,"cup: 2, red ball: 1"\nowl,cup,"cup*2; red ball*1"', {}),
        ("Subject;Choice;Options;n\nowl;cup;cup, red ball, cup;2", {}),
        ('{"agent": "owl", "chose": "cup", "among": {"cup": 2, "red ball": 1}, "count": 2}', {}),
        (
            "who,chose,cup,red ball,pen,n\nowl,cup,2,1,0,2",
            {"agent": "who", "among": ["cup", "red ball", "pen"]},
        ),
    ],
)
def test_choices(content, options):
    expected = [("owl", "cup", {"cup": 2, "red ball": 1})] * 2
    found = read_choices(StringIO(content), **options)
    assert [(each.agent, each.chose, each.among) for each in found] == expected


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ("owl;pen;cup, ball;1", BadInput, "row 2, column 'chose' has 'pen'"),
        ("owl;cup;cup: 0, ball: 1;1", BadInput, "one of the row's options"),
        ("owl;cup;cup: 2, ball;1", BadInput, "every option a count"),
        (";cup;cup;1", BadInput, "column 'agent' is blank"),
        ("owl;cup;cup;999999999", TooLarge, "10,000,000"),
    ],
)
def test_bad_choices(row, error, message):
    with pytest.raises(error, match=message):
        read_choices(StringIO(f"agent;chose;among;count\n{row}"))
