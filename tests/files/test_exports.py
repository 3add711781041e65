"""Made-up data in the shapes that experiment platforms and programming languages export."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

from causal_theories import read_choices
from causal_theories.errors import BadInput
from causal_theories.evidence.trials import Trials
from causal_theories.files import (
    FileWarning,
    participant_column,
    read_responses,
    read_trials,
)

pytestmark = pytest.mark.filterwarnings("error")

DESIGN = {"Q1": ("c", "A"), "Q2": ("c", "B")}


def read(content, **options):
    return read_trials(StringIO(content), **options)


def log_with(**columns):
    return read_trials(pd.DataFrame({"objects": list("ABAB"), "outcome": 1, **columns}))


def placed(*cells):
    frame = pd.DataFrame({"objects": cells, "outcome": 1})
    return read(frame.to_csv(index=False))


TWO, ONE, FOUR = list("xxyy"), list("zzzz"), list("1234")


@pytest.mark.parametrize(
    "columns",
    [
        {"ResponseId": ["R_1", "R_2", "R_3", "R_4"], "PROLIFIC_PID": ["", "", "p", "q"]},
        {"Participant Private ID": TWO, "Participant Public ID": ["BLINDED"] * 4},
        {"participant.code": TWO, "participant.label": [""] * 4, "session.code": ONE},
        {"child__hashed_id": TWO, "participant__hashed_id": ONE, "response__id": FOUR},
        {"run_id": TWO, "trial_index": FOUR},
        {"PROLIFIC_PID": TWO, "participant": [""] * 4, "SESSION_ID": FOUR},
        {"Participant id": TWO, "Submission id": TWO},
        {"subject": TWO, "user_id": list("1122"), "id": FOUR},
        {"ID": TWO},
    ],
)
def test_the_first_column_is_the_participant(columns):
    assert participant_column(log_with(**columns)) == next(iter(columns))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Versuchsperson": TWO}, "'Versuchsperson' may hold participants"),
        ({"session_id": TWO}, "pooled"),
        ({"participant": ONE, "prolific_pid": TWO}, "disagree"),
        ({"participant": ["x", "", "y", ""]}, "blank for others"),
    ],
)
def test_doubtful_participants(columns, message):
    with pytest.raises(BadInput, match=message):
        participant_column(log_with(**columns))


def test_columns_that_are_not_participants():
    assert (
        participant_column(log_with(subject_age=TWO, app_name=TWO, trial_id=FOUR, session_id=ONE))
        is None
    )
    with pytest.warns(FileWarning, match="number the rows"):
        assert participant_column(log_with(id=FOUR)) is None


def test_participants_of_responses():
    content = "{},condition,object,response\n5,c,A,1\n8,c,A,0\n"
    assert read_responses(StringIO(content.format("ID")))["participant"].tolist() == ["5", "8"]
    doubtful = content.format("player") + "8,c,B,0"
    with pytest.raises(BadInput, match="participant='player'"):
        read_responses(StringIO(doubtful))
    assert "participant" not in read_responses(StringIO(doubtful), participant=False)


@pytest.mark.parametrize(
    "content", ["ID,Q1,Q2\n3,10,4\n5,20,6\n\n,15,5", "Q1,Q2\n10,4\n20,6\n\n15,5"]
)
def test_a_footer_of_means_is_nobody(content):
    with pytest.warns(FileWarning, match=r"summary.*row 5"):
        assert read_responses(StringIO(content), design=DESIGN)["response"].tolist() == [
            10,
            4,
            20,
            6,
        ]


def test_means_with_no_label_are_nobody():
    with pytest.warns(FileWarning, match="summary"):
        found = read_responses(StringIO("who,Q1,Q2\nann,10,4\nbo,20,6\n,15,5"), design=DESIGN)
    assert found["response"].tolist() == [10, 4, 20, 6]


@pytest.mark.parametrize("last", [",15,3", "Average,15,3"])
def test_a_footer_with_no_gap_is_refused(last):
    with pytest.raises(BadInput, match=r"row 4.*summary"):
        read_responses(StringIO(f"ID,Q1,Q2\n3,10,4\n5,20,2\n{last}"), design=DESIGN)


@pytest.mark.parametrize("has_import_ids", [True, False])
def test_qualtrics(has_import_ids):
    rows = [["Start Date", "Response ID", "Is A one?\nSay, 0 to 100", "And B?"]]
    if has_import_ids:
        rows.append(
            [f'{{"ImportId":"{name}"}}' for name in ("startDate", "_recordId", "QID1", "x")]
        )
    rows.append(["2026-03-01", "R_k3", "70", "15"])
    frame = pd.DataFrame(rows, columns=["StartDate", "ResponseId", "Q1", "Q2"])
    for source in (frame, StringIO(frame.to_csv(index=False))):
        found = read_responses(source, design=DESIGN)
        assert found[["participant", "response"]].values.tolist() == [["R_k3", 70], ["R_k3", 15]]


def test_the_end_of_a_gorilla_file():
    trials = read("Event Index,Participant Private ID,objects,outcome\n1,44,A,1\nEND OF FILE,,,\n")
    assert list(map(str, trials)) == ["A+"]


def test_a_wide_sheet_with_conditions():
    sheet = "ID,group,Q1,Q2\n1,early,10,\n2,late,20,30\n"

    def rows(design, content=sheet):
        found = read_responses(StringIO(content), design=design, condition="group")
        return found[["condition", "object", "response"]].dropna().values.tolist()

    expected = [["early", "A", 10], ["late", "A", 20], ["late", "B", 30]]
    assert rows({"Q1": "A", "Q2": (None, "B")}) == expected
    design = pd.DataFrame(
        {
            "column": ["Q1", "Q1", "Q2"],
            "condition": ["early", "late", "late"],
            "object": list("AAB"),
        }
    )
    assert rows(design) == expected
    with pytest.raises(BadInput, match="row 2, column 'Q2'"):
        rows(design, sheet.replace("10,", "10,5"))


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("2:4", "234"),
        ("c(1L, 3:2)", "132"),
        ('list("A", "B")', "AB"),
        ('[1] "A" "B"', "AB"),
        ("c(A = TRUE, B = FALSE)", "A"),
        ("numeric(0)", ""),
        ("list()", ""),
        (repr([np.str_("A"), np.int64(2)]), "A2"),
        (repr(np.str_("A")), "A"),
        (repr(np.array(["A", "B"])), "AB"),
        (repr(np.array([], int)), ""),
        (str(np.array([1.0, 2.0])), "12"),
        (repr({"A": np.True_, "B": np.False_}), "A"),
        (repr(frozenset("A")), "A"),
        (repr({"A": 1}.keys()), "A"),
        ('{"A":0,"B":1}', "B"),
        ("{ A: true, B: true }", "AB"),
        ('"[\\"A\\",\\"B\\"]"', "AB"),
        ("true,false,true", "AC"),
        (str(np.array([False, True])), "B"),
        ("c(TRUE, FALSE)", "A"),
        ('["null"]', ["null"]),
        ("cube (big)", ["cube (big)"]),
    ],
)
def test_printed_values(cell, names):
    assert set(placed(cell).distinct[0].names) == set(names)


@pytest.mark.parametrize(
    "cell",
    [
        *("null", "NULL", "None", "undefined", "NaN", "nan", "<NA>", "NA", "true", "A,undefined"),
        *("[object Object]", "[object Object],[object Object]", '["A", null]', 'c("A", NA)'),
        *('[["A"], ["B"]]', '[{"name": "A"}]', '{"A": "left"}', '{"A": null}', "A: true"),
        *("range(0, 3)", "range(3)", "Array(2)", 'Set(1) {"A"}', 'factor("A")', "<chr [2]>"),
        *("[0 1 ... 8 9]", "[b'A']", "1:999999999", "#REF!", "2026-01-02", "02-Jan"),
    ],
)
def test_syntax_never_becomes_a_name(cell):
    with pytest.raises(BadInput, match="row 3"):
        placed('["Z"]', cell)


def test_a_mapping_names_objects_that_were_never_placed():
    assert placed('{"A": true, "B": false}').names == ("A", "B")


def test_a_name_that_looks_like_code_can_be_insisted_on():
    assert read("objects,outcome\nnull,1\n1:3,0", separator=",").names == ("1:3", "null")


def test_screens_that_are_not_trials():
    with pytest.warns(FileWarning, match="2 of 3 rows"):
        assert len(read("objects,outcome\nnull,null\nundefined,\nA,true")) == 1


def test_printed_options():
    content = "chose;among\nnp.str_('cup');c(cup = 2, pen = 1)\n2;1:2"
    assert [(each.chose, each.among) for each in read_choices(StringIO(content))] == [
        ("cup", {"cup": 2, "pen": 1}),
        ("2", {"1": 1, "2": 1}),
    ]


@pytest.mark.parametrize(
    "content",
    [
        'objects,outcome,note,note\nA,1,x,y\nB,0,,""',
        "objects,outcome,outcome\nA,1,1\nB,0,0",
        f"objects,outcome,mouse\nA,1,{'x' * 200_000}\nB,0,",
        '"objects"\t"outcome"\n"4"\t"A"\tTRUE\n"9"\t"B"\tFALSE\n',
        '"objects" "outcome"\n"one" "A" 1\n"two" "B" 0\n',
        "objects,outcome\n1,A,1\n2,B,0\n",
        "trial,objects,outcome,note\n1,A,1,,\n2,B,0,,\n",
    ],
    ids=range(7),
)
def test_ordinary_files(content):
    assert list(read(content)) == list(Trials.of("A+ B-"))


def test_row_names_beside_an_empty_last_column():
    with pytest.warns(FileWarning, match="row names"):
        trials = read("subject\tobjects\toutcome\tnote\n1\tS4\tA\t1\t\n")
    assert trials.extra["subject"].tolist() == ["S4"]
    with pytest.raises(BadInput, match=r"row name.*ends in a separator"):
        read_responses(StringIO("subject,Q1,Q2,age\n1,5,6,7,\n2,5,6,7,"), design=DESIGN)


@pytest.mark.parametrize("footer", ["M,95,30", "Ø,95,30\nSD,7,14"])
def test_a_row_of_means_is_nobody_under_any_label(footer):
    design = {"q1": ("c", "A"), "q2": ("c", "B")}
    sheet = "ID,q1,q2\nP7,100,20\nP9,90,40\n"
    with pytest.raises(BadInput, match=r"row 4.*holds the means"):
        read_responses(StringIO(sheet + footer), design=design)
    assert len(read_responses(StringIO(sheet + "M,70,30"), design=design)) == 6


@pytest.mark.parametrize("column", ["agent", "learner_id", "ppn", "p_num", "part_id", "SNo"])
def test_other_names_for_a_learner_are_never_pooled(column):
    log = pd.DataFrame({column: list("aabb"), "objects": "A", "outcome": [1, 1, 0, 0]})
    with pytest.raises(BadInput, match="may hold participants"):
        participant_column(read_trials(log))
