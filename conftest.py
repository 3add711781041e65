"""Run every test, and the code in the docs, in an empty folder and with no screen."""

import gc
import os
import sys

import pytest

os.environ["MPLBACKEND"] = "Agg"


def pytest_collection_finish():
    """The libraries are loaded by now. Spare the garbage collector from walking through them."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
