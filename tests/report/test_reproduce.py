"""The report of the published studies, which is built once, and the manual's page about it."""

import base64
import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from matplotlib.colors import to_hex
from pytest import approx

import causal_theories as ct
from causal_theories.cli import main
from causal_theories.report import page as pages

MANUAL = Path(__file__).parents[2] / "docs" / "reproduced.rst"


class Report(NamedTuple):
    folder: Path
    page: BeautifulSoup
    figures: list

    def table(self, name, **options):
        return pd.read_csv(self.folder / "tables" / f"{name}.csv", **options)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out, figures, save = tmp_path_factory.mktemp("new") / "a" / "report", [], pages._pictures
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "_pictures", lambda figure: figures.append(figure) or save(figure))
        result = CliRunner().invoke(main, ["reproduce", "--out", str(out)])
    assert (result.exit_code, result.output) == (0, f"Wrote {out / 'index.html'}\n")
    page = BeautifulSoup((out / "index.html").read_text("utf-8"), "html.parser")
    return Report(out, page, figures)


def test_the_page_and_its_files(report):
    out, page, _ = report
    names = [section.h2["id"] for section in page("section")]
    assert {f"tg_figure_{i}" for i in (1, 2, 3)} | {f"figure_2_{i}" for i in range(2, 9)} < {*names}
    for study in ct.studies.available().itertuples():
        assert study.citation in page.text
    assert [link["href"] for link in page.table("a")] == [f"#{name}" for name in names]
    assert {link["href"] for link in page("a")} == {f"#{each['id']}" for each in page("h2")}
    assert not page("script")
    for name, image in zip(["overview", *names], page("img"), strict=True):
        embedded = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"))
        assert embedded == (out / "figures" / f"{name}.png").read_bytes()
        assert (out / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert len(report.table(name))
    assert not list(out.rglob(".*"))


def test_the_values(report):
    table = report.table
    values = table("figure_2_3").pivot(
        index=["condition", "object"], columns="source", values="value"
    )
    assert ((values["people"] - values["hierarchical Bayes"]) ** 2).mean() == approx(
        0.369, abs=5e-4
    )
    assert table("tg_figure_2").query("source == 'people'")["value"].isna().all()
    assert table("figure_2_7")["mse"].min() == approx(0.261, abs=0.002)
    # On average, individuals who match probabilities give the posterior, but for rounding.
    people = table("figure_2_8").query("condition == '1: conjunctive'")
    assert people["share"] @ people["D"] == approx(7.878, abs=0.15)
    children = table("children_2014").query("condition == 'children: AND'")
    predicted = children[children["source"] == "the group's own priors"]["value"]
    assert predicted.tolist() == approx([0.707, 0.468, 0.869, 0.444], abs=6e-4)
    assert table("grid_sum_errors")["grid sum"][:2].tolist() == approx([0.374, 0.294], abs=5e-4)
    errors = table("figure_4_1b").query("source == 'preferences'").set_index("variance")["mse"]
    assert errors[2.6] == approx(0.009, abs=1e-4) and errors[2.6] < min(errors[0.25], errors[16])
    # The mean of 15 values between 0 and 1 has a standard error below 0.5 / √14.
    simulated = table("repacholi_gopnik").query("provenance == 'simulated'")
    assert simulated["se"].between(0, 0.134).all() and simulated["se"].max() > 0.02


def test_what_is_reproduced_comes_first_and_every_disagreement_next(report):
    page, checks = report.page, report.table("checks", dtype={"paper": str, "here": str})
    patterns = checks.query("paper == 'yes'")
    assert patterns["agrees"].all()
    opening = page.h1.find_next_sibling()
    assert opening.img and opening("li") and not opening.table
    assert f"Of {len(patterns)} patterns" in opening.text
    assert f"numbers, {checks['agrees'].sum() - len(patterns)} agree" in opening.text
    printed = checks["claim"].str.contains(r"(?:MSE|\br) \(")
    assert printed.sum() == len(ct.studies.published())
    differing = checks[~checks["agrees"]]
    assert len(page("tr", class_="differs")) == len(differing)
    for check in differing.itertuples():
        assert f"{check.claim}: {check.here}, against {check.paper}" in page.table.text


def test_each_model_keeps_one_colour(report):
    seen = {}
    for figure in report.figures:
        lines = [line for ax in figure.axes for line in ax.lines if line.get_marker() != "None"]
        here = {
            line.get_label().partition("\n(")[0]: (to_hex(line.get_color()), line.get_marker())
            for line in lines
            if not line.get_label().startswith("_")
        }
        assert len({colour for colour, _ in here.values()}) == len(here)
        for name, looks in here.items():
            assert seen.setdefault(name, looks) == looks, name
    assert {"ΔP", "generic prior", "hierarchical Bayes"} < set(seen)


def test_the_manual_gives_the_reports_figures(report):
    text = MANUAL.read_text("utf-8").partition("Beside the papers")[2].partition("Your own fit")[0]
    *_, rows, remarks = re.split(r"^=[= ]+$", text, flags=re.MULTILINE)
    # Where two sections have the same claim and printed value, they come in the same order.
    checks = report.table("checks", dtype=str).groupby(["claim", "paper"])["here"].agg(list)
    for row in rows.strip().splitlines():
        _, claim, paper, here = re.split(r"  +", row)
        half_a_digit = 0.501 * 10 ** -len(here.partition(".")[2])
        assert float(checks[claim, paper].pop(0)) == approx(float(here), abs=half_a_digit), row
    shown = " ".join(
        part.text for part in report.page.select("section > p, section > .table td, section > h2")
    )
    decimal = r"\d*\.\d+"
    on_page = set(map(float, re.findall(decimal, shown)))
    for figure in re.findall(decimal, remarks):
        assert float(figure) in on_page
