"""The report of a user's own fit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from matplotlib.figure import Figure
from pytest import approx

import causal_theories as ct
from causal_theories import baselines, report
from causal_theories.cli import main
from causal_theories.plot.fits import beside
from causal_theories.report.sections import number, predictions

ODD = "=<script>$\\x$</script>"


def read(page):
    return BeautifulSoup(page.read_text("utf-8"), "html.parser")


def learner(rate):
    return ct.BlicketTheory(ct.ActivationLaw(), rate)


@pytest.fixture(scope="module")
def fits():
    rows = pd.DataFrame(
        {
            "participant": [1, 1, 2, 2, 3, 3],
            "condition": ODD,
            "object": list("AB") * 3,
            "response": [100, 20, 90, 40, None, None],
        }
    )
    study = ct.Study({ODD: ct.Condition("AB+ A+")}, rows, (0, 100), name=ODD, citation=ODD)
    return {
        ODD: ct.fit(learner, study, {"rate": (0, 1)}),
        "each": ct.fit(learner, study, {"rate": (0, 1)}, by="participant"),
        "ΔP": ct.fit(baselines.DeltaP(), study),
    }


def test_a_number_agrees_only_to_the_printed_digit():
    assert number("r", "0.90", 0.897).agrees
    assert number("MSE", "0.38", 0.369)[1:] == ("0.38", "0.369", False)


def test_a_users_own_fits(fits, tmp_path):
    page = read(report.write(fits, tmp_path))
    assert not page("script")
    assert page.h1.text == ODD == page.find("td").text
    scores = pd.read_csv(tmp_path / "tables/fit_scores.csv")
    assert scores["model"].tolist() == [f"'{ODD}", "each", "ΔP"]
    assert scores["mse"][:2].tolist() == approx([75, 25])
    assert scores["missing"].tolist() == [2, 2, 2]
    estimates = pd.read_csv(tmp_path / "tables/fit_estimates.csv")
    assert estimates["estimate"].tolist() == approx([0.2, 0.4], abs=1e-4)
    assert pd.read_csv(tmp_path / "tables/fit_failures.csv")["group"].tolist() == [3]
    values = pd.read_csv(tmp_path / "tables/fit.csv")
    assert values["value"][:4].tolist() == approx([95, 30, 100, 30], abs=0.01)
    report.write(fits["ΔP"], tmp_path)
    assert pd.read_csv(tmp_path / "tables/fit_failures.csv").empty


def test_what_the_data_do_not_determine_is_marked_everywhere(fits, tmp_path):
    def idle(rate, unused):
        return learner(rate)

    study, free = fits["each"].study, {"rate": (0, 1), "unused": (0, 1)}
    both = {"one": ct.fit(idle, study, free), "each": ct.fit(idle, study, free, by="participant")}
    report.write(both, tmp_path)
    one, each = pd.read_csv(tmp_path / "tables/fit_scores.csv")["estimates"]
    assert one.startswith("rate 0.3, unused") and "(not identified" in one
    assert "unused not identified in 2 of 2" in each
    estimates = pd.read_csv(tmp_path / "tables/fit_estimates.csv")
    assert estimates["unidentified"].equals(estimates["parameter"] == "unused")
    legend = [text.get_text() for text in ct.plot.fit(both, Figure()).legends[0].texts]
    assert legend[1].startswith("one\n(unused not identified)")


def test_a_sampled_fit_is_marked_everywhere(tmp_path):
    seen = [ct.Choice("ann", "A", "ABCDE")]
    asked = {"A": ct.fitting.Prediction(list("AB"), option="A")}
    rows = pd.DataFrame({"condition": ["c"], "object": "A", "response": 0.7})
    found = ct.fit(
        ct.PreferenceTheory(), ct.Study({"c": ct.Condition(seen, questions=asked)}, rows)
    )
    report.write(found, tmp_path)
    assert pd.read_csv(tmp_path / "tables/fit.csv")["approximate"].tolist() == [False, True]
    assert ct.plot.fit(found, Figure()).legends[0].texts[1].get_text() == "model\n(approximate)"


def test_held_out_scores(tmp_path):
    study = ct.studies.load("lucas_griffiths_2010").select(experiment=1)
    page = report.write(
        ct.fit(baselines.TrainingBlind(), study), tmp_path, cross_validate="condition"
    )
    assert "held-out MSE" in read(page).text
    # Leaving one of three out of a mean makes each error 3/2 as large.
    scores = pd.read_csv(tmp_path / "tables/fit_scores.csv").iloc[0]
    assert scores["cv_mse"] == approx(scores["mse"] * 9 / 4)


def test_the_figure_shows_the_fit(fits):
    figure = ct.plot.fit(fits, Figure())
    (ax,) = figure.axes
    assert [bar.get_height() for bar in ax.patches] == [95, 30]
    marks = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert marks["each"] == approx([100, 30], abs=0.01)
    assert np.isnan(marks["ΔP"][0]) and marks["ΔP"][1] == 0
    assert len(figure.legends[0].texts) == 4


def test_a_large_study_is_one_scatter_plot():
    conditions = {n: ct.Condition(f"A+*{n} B-") for n in range(1, 41)}
    rows = pd.DataFrame({"condition": list(conditions), "object": "A", "response": 0.9})
    found = ct.fit(baselines.RescorlaWagner(), ct.Study(conditions, rows))
    (ax,) = ct.plot.fit(found).axes
    assert ax.lines[-1].get_xdata() == approx([1 - 0.5**n for n in conditions])


def test_a_failed_run_changes_nothing(fits, tmp_path):
    out = tmp_path / "out"
    report.write(fits["ΔP"], out)
    (out / "index.html").unlink()
    (out / "index.html").mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    with pytest.raises(ct.BadInput, match="is a folder"):
        report.write(fits, out)
    assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


def test_mistakes_are_errors(fits, tmp_path):
    (tmp_path / "file").write_text("mine")
    result = CliRunner().invoke(main, ["reproduce", "--out", str(tmp_path / "file" / "report")])
    assert result.exit_code == 2 and "needs a folder" in result.output
    with pytest.raises(ct.BadInput, match="fits by name"):
        ct.plot.fit(learner(0.5))
    other = ct.fit(baselines.DeltaP(), ct.studies.load("lucas_griffiths_2010"))
    with pytest.raises(ct.BadInput, match="different responses"):
        report.write(fits | {"other": other}, tmp_path)


def test_a_report_is_the_same_in_any_style(fits, tmp_path):
    plain = report.write(fits["ΔP"], tmp_path / "plain")
    with plt.style.context("dark_background"):
        dark = report.write(fits["ΔP"], tmp_path / "dark")
        assert plt.rcParams["text.color"] == "white"
    assert dark.read_bytes() == plain.read_bytes()


def test_bars_start_from_no_effect():
    rows = pd.DataFrame({"condition": "c", "object": ["A", "B"], "response": [6, 1]})
    study = ct.Study({"c": ct.Condition("A+ B-")}, rows, (1, 7), bipolar=True)
    (ax,) = ct.plot.fit(ct.fit(baselines.DeltaP(), study), Figure()).axes
    assert [(bar.get_y(), bar.get_height()) for bar in ax.patches] == [(4, 2), (4, -3)]


def test_a_missing_response_is_named_and_has_no_bar():
    rows = pd.DataFrame({"condition": "c", "object": ["A", "B"], "response": [0.6, None]})
    study = ct.Study({"c": ct.Condition("A+ B-")}, rows)
    (ax,) = beside(predictions(study, {"ΔP": baselines.DeltaP()}), Figure()).axes
    assert [bar.get_height() for bar in ax.patches] == [0.6]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["A", "B\n(no data)"]
