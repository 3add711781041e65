"""What is written reads back the same in other programs, and a failure destroys nothing."""

import csv
import json
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.readwrite import XMLBIFReader

from causal_theories.errors import BadInput
from causal_theories.files import atomic_write, read_trials, write_network, write_table

CAUSE = "roter Würfel <&>"
TABLE = [[0.9, 1 / 3], [0.1, 2 / 3]]


def hypothesis(states=(0, 1)):
    network = DiscreteBayesianNetwork([(CAUSE, "effect")])
    names = {CAUSE: list(states), "effect": [0, 1]}
    network.add_cpds(
        TabularCPD(CAUSE, 2, [[0.5], [0.5]], state_names={CAUSE: list(states)}),
        TabularCPD("effect", 2, TABLE, [CAUSE], [2], state_names=names),
    )
    return SimpleNamespace(network=network, graph=nx.DiGraph({CAUSE: ["effect"], "idle": []}))


def test_a_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.html"
    path.write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(path) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_success_keeps_the_link_and_the_permissions(tmp_path):
    path, link = tmp_path / "result.txt", tmp_path / "latest.txt"
    path.write_text("old")
    path.chmod(0o640)
    link.symlink_to(path)
    with atomic_write(link) as draft:
        draft.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink()


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    index = pd.Index(["=1+1", "Würfel"], name="@who")
    frame = pd.DataFrame({"+p": [-0.5, 1e-300], "note": ["-A", -2]}, index=index)
    write_table(frame, tmp_path / "new" / "out.csv")
    with open(tmp_path / "new" / "out.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'@who", "'+p", "note"],
            ["'=1+1", "-0.5", "'-A"],
            ["Würfel", "1e-300", "-2"],
        ]
    assert frame["note"].tolist() == ["-A", -2]


def test_guarded_names_read_back(tmp_path):
    write_table(pd.DataFrame({"objects": ["=x"], "outcome": ["+"]}), tmp_path / "out.tsv")
    assert list(read_trials(tmp_path / "out.tsv")) == [(("=x",), True)]


def test_json_is_exact_and_standard(tmp_path):
    odds = pd.Series({"=A": 1e-300, "B": np.nan, "C": -np.inf}, name="p").rename_axis("object")
    write_table(odds, tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == [
        {"object": "=A", "p": 1e-300},
        {"object": "B", "p": None},
        {"object": "C", "p": "-Infinity"},
    ]


def test_pgmpy_reads_the_network_back(tmp_path):
    write_network(hypothesis(), tmp_path / "net.xmlbif")
    network = XMLBIFReader(tmp_path / "net.xmlbif").get_model(state_name_type=int)
    assert list(network.edges) == [(CAUSE, "effect")]
    assert network.get_cpds("effect").get_values().tolist() == TABLE


def test_networkx_reads_the_graph_back(tmp_path):
    write_network(hypothesis(), tmp_path / "net.graphml")
    graph = nx.read_graphml(tmp_path / "net.graphml")
    assert nx.to_dict_of_lists(graph) == {CAUSE: ["effect"], "effect": [], "idle": []}


def test_refusals_write_nothing(tmp_path):
    with pytest.raises(BadInput, match="'grün'"):
        write_network(hypothesis(["rot", "grün"]), tmp_path / "net.xmlbif")
    with pytest.raises(BadInput, match="graphml"):
        write_network(hypothesis(), tmp_path / "net.png")
    with pytest.raises(BadInput, match="csv"):
        write_table(pd.DataFrame(), tmp_path / "out.xlsx")
    with pytest.raises(BadInput, match="folder"), atomic_write(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
