"""The examples and the tour run from start to end."""

import runpy
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_prints_its_result_and_nothing_else(script, tmp_path, capfd, caplog):
    runpy.run_path(str(script), run_name="__main__")
    printed = capfd.readouterr()
    assert printed.out.strip()
    assert (printed.err, caplog.text) == ("", "")
    assert ("figures" in script.read_text()) == any(tmp_path.glob("figures/*.png"))


def test_the_tour_shows_tables_and_pictures(monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    tour = NotebookClient(nbformat.read(EXAMPLES / "tour.ipynb", 4), timeout=120).execute()
    outputs = [output for cell in tour.cells for output in cell.get("outputs", [])]
    assert {"text/html", "image/png"} <= {kind for o in outputs for kind in o.get("data", {})}
    assert not [output for output in outputs if output.get("name") == "stderr"]
