"""Trials, tests and links, in each way that they can be given."""

import numpy as np
import pandas as pd
import pytest

import causal_theories as ct
from causal_theories.evidence.notation import label_links, parse_links
from causal_theories.evidence.tests import parse_test, parse_tests


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("AB+, A−;{}+\nX1X2–*3", ["AB+", "A-", "{}+", *["X1X2-"] * 3]),
        ("{red block, blue}- {Würfel}+", ["{red block, blue}-", "{Würfel}+"]),
        ("  ", []),
    ],
)
def test_notation(text, rows):
    assert list(map(str, ct.Trials.of(text))) == rows


@pytest.mark.parametrize(
    "placed",
    [{"A": 1, "B": 0}, {"A": np.True_, "B": False}, pd.Series({"A": 1, "B": 0}), pd.Series(["A"])],
)
def test_an_object_that_is_flagged_off_is_not_placed(placed):
    assert [str(trial) for trial in ct.Trials.of([(placed, True)])] == ["A+"]


def test_an_object_that_is_flagged_off_is_still_an_object():
    assert ct.Trials.of([({"A": 1, "B": 0}, True)]).names == ("A", "B")


@pytest.mark.parametrize(
    "placed", [[True, False], np.array([True, False]), {"A": 0.5}, {"A": "no"}]
)
def test_flags_never_become_names(placed):
    with pytest.raises(ct.BadInput, match="True"):
        ct.Trials.of([(placed, True)])


def test_adding_trials_keeps_who_is_who():
    log = ct.read_trials(
        pd.DataFrame({"subject": [1, 2], "objects": ["A", "B"], "outcome": [1, 0]})
    )
    assert (log + "A+").extra["subject"].isna().tolist() == [False, False, True]


def test_a_variable_called_count_survives_in_the_frame():
    frame = ct.Trials({"count": [1, 0], "n": [2, 3]}, counts="n").to_frame()
    assert frame.to_dict("list") == {"count": [1, 0], "count_": [2, 3]}


@pytest.mark.parametrize("given", ["AB", ["red", "blue"], [], {"x": 1, "y": 0}, {}, "x=1"])
def test_a_tests_label_reads_back_as_that_test(given):
    test = parse_test(given)
    assert parse_test(test.test_label()) == test
    assert parse_tests(test.test_label()) == ([test], [1])


@pytest.mark.parametrize("text", ["x -> y, y -| z", "y-|z;x->y", "[x → y -| z]"])
def test_links_in_any_order_and_spacing(text):
    links = parse_links(text)
    assert links == {("x", "y"): True, ("y", "z"): "preventive"}
    assert parse_links(label_links(links)) == links


@pytest.mark.parametrize("text", ["x -> ", "x -> y, z", "x -> y, x -| y"])
def test_broken_links_are_refused(text):
    with pytest.raises(ct.BadInput, match="link"):
        parse_links(text)


@pytest.mark.parametrize("rows", [[(["A"], True)], pd.DataFrame({"objects": [{"A": 1}], "y": 1})])
def test_placements_are_not_taken_for_rows_of_variables(rows):
    with pytest.raises(ct.BadInput, match=r"use Trials\.of"):
        ct.Trials(rows)
