"""Objects' features, and effects that are numbers."""

from io import StringIO

import pandas as pd
import pytest
from own_theories import ColouredKinds, Magnitudes, features

import causal_theories as ct


def read(text, **options):
    return ct.read_features(StringIO(text), **options)


def test_each_column_gets_its_own_kind():
    table = read("Name;red;mass;shape;Type\n007;ja;1,5;cube;1\nB;nein;NA;;2\n")
    assert table.loc["007"].tolist() == [1, 1.5, "cube", "1"]
    assert table.loc["B"].isna().to_dict() == {"red": 0, "mass": 1, "shape": 1, "type": 0}


def test_a_table_that_pandas_saved_gives_the_reference_value():
    table = read(features(red=[1, 1, 0, 1]).to_csv())
    posterior = ct.infer(ColouredKinds(), "A+*9 A- B+*9 B- C+ C-*9", objects=table)
    assert posterior.predict("D") == pytest.approx(0.769316, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("object,red\nA,1\nA,0", "row 3.*earlier row"),
        ("object,red\nA,1\n,0", "row 3.*Name the object"),
        ("object,red\nA,1\n```", "row 3.*Markdown"),
        ("toy,red\nA,1", "objects="),
        ("object,colour\nA,red\nB,Red", "row 3.*letter case"),
    ],
)
def test_mistakes_name_their_row(text, message):
    with pytest.raises(ct.BadInput, match=message):
        read(text)


def test_row_numbers_are_no_feature():
    assert list(read(",object,red\n0,A,1\n1,B,0")) == ["red"]


def test_a_stray_cell_among_numbers_is_pointed_out():
    with pytest.warns(ct.FileWarning, match="row 4.*'3 kg'"):
        read("toy,mass\nA,1\nB,2\nC,3 kg", objects="toy")


@pytest.mark.parametrize("suffix", ["csv", "json"])
@pytest.mark.parametrize("outcomes", [[1.1, -0.9, None], [1, 0, 3], [1, 0, 1]])
def test_numbers_are_written_and_read_back(tmp_path, outcomes, suffix):
    trials = ct.Trials.of(list(zip([["A"], ["B"], ["A", "B"]], outcomes)))
    path = tmp_path / f"trials.{suffix}"
    ct.write_table(trials.to_frame(), path)
    again = ct.read_trials(path, numeric=True)
    assert [trial.outcome for trial in again] == outcomes
    first, second = (ct.infer(Magnitudes(), each).log_evidence for each in (trials, again))
    assert first == pytest.approx(second)


def test_a_stray_number_among_yeses_and_noes_is_refused():
    rows = pd.DataFrame({"objects": ["A", "B", "A"], "outcome": [1, 0, 2]})
    with pytest.raises(ct.BadInput, match=r"row 4.*has '2'.*numeric=True"):
        ct.read_trials(StringIO(rows.to_csv(index=False)))
    with pytest.raises(ct.BadInput, match=r"row 3.*plain number"):
        ct.read_trials(StringIO("objects,outcome\nA,2\nB,yes"), numeric=True)
