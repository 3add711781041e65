"""A few named graphs or networks."""

import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from bayes_nets import cpd, network
from pgmpy.factors.discrete import NoisyORCPD, TabularCPD
from pytest import approx
from scipy import special, stats

import causal_theories as ct


def test_networks_with_several_states():
    def candidate(table):
        states = {"dose": ["none", "low", "high"], "mood": ["bad", "fair", "good"]}
        dose = TabularCPD("dose", 3, [[0.2], [0.3], [0.5]], state_names=states)
        return network(dose, TabularCPD("mood", 3, table, ["dose"], [3], state_names=states))

    theory = ct.Candidates(
        {"works": candidate(np.eye(3) * 0.7 + 0.1), "inert": candidate(np.full((3, 3), 1 / 3))},
        priors={"works": 1, "inert": 3},
    )
    frame = pd.DataFrame({"dose": ["high", None], "mood": ["good", "bad"]})
    posterior = ct.infer(theory, frame)
    works = 0.8 * 0.24 / (0.8 * 0.24 + 3 / 9)
    assert posterior.probability("works") == approx(works)
    assert posterior.query("mood", do={"dose": "low"})["fair"] == approx(
        0.8 * works + (1 - works) / 3
    )
    with pytest.raises(ct.UnknownName, match="'good'"):
        posterior.query("dose", given={"mood": "god"})


def test_only_an_intervention_tells_two_directions_apart():
    graphs = {"forward": nx.DiGraph([("x", "y")]), "back": nx.DiGraph([("y", "x")])}
    theory, frame = ct.Candidates(graphs, ct.NoisyOr(0.8, 0.1)), pd.DataFrame({"x": [1], "y": [1]})
    assert ct.infer(theory, frame).probability("forward") == approx(0.5)
    forced = ct.infer(theory, ct.Trials(frame, do=["x"]))
    assert (
        forced.probability("forward")
        == approx(0.82 / 0.92)
        == forced.probability(graphs["forward"])
    )


def one(model):
    return ct.Candidates({"only": model})


TWO_AND_THREE = {
    "two": network(cpd("x", [0.2, 0.8], ["hi", "lo"])),
    "three": network(cpd("x", [0.5, 0.25, 0.25], ["lo", "hi", "mid"])),
}


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
@pytest.mark.parametrize("mixed", [False, True])
def test_states_are_pooled_by_name(engine, mixed):
    theory = ct.Candidates(TWO_AND_THREE)
    if mixed:
        theory = ct.Mixture({name: one(model) for name, model in TWO_AND_THREE.items()})
    prior = ct.infer(theory, engine=engine)
    assert prior.query("x").to_dict() == approx({"hi": 0.225, "lo": 0.65, "mid": 0.125})


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
def test_a_state_that_one_candidate_lacks_refutes_it(engine):
    theory = ct.Candidates(TWO_AND_THREE)
    for do in ([], ["x"]):
        posterior = ct.infer(theory, ct.Trials({"x": ["mid"]}, do=do), engine=engine)
        assert posterior.probability("three") == 1
    assert posterior.query("x", do={"x": "mid"})["mid"] == 1
    with pytest.raises(ct.BadInput, match="'two' lacks a state"):
        ct.infer(theory, engine=engine).query("x", do={"x": "mid"})
    with pytest.raises(ct.UnknownName, match="Did you mean 'mid'"):
        ct.infer(theory, {"x": ["midd"]}, engine=engine)


PAIRS = [(1, 0), (True, False), ("yes", "no"), ("True", "False"), ("ON", "OFF"), ("1", "0")]


@pytest.mark.parametrize("states", PAIRS, ids=str)
def test_any_spelling_of_yes_matches_any_other(states):
    theory = one(network(cpd("x", [0.9, 0.1], states)))
    prior = ct.infer(theory)
    for yes, no in [*PAIRS, ("present", "absent")]:
        assert ct.infer(theory, {"x": [yes, yes, no]}).log_evidence == approx(math.log(0.081))
        assert prior.query({"x": yes}) == approx(0.9)
        assert prior.query({"x": yes}, given={"x": 1}) == 1
        assert prior.query({"x": no}, do={"x": True}) == 0


def test_a_file_of_yes_and_no(tmp_path):
    path = tmp_path / "rain.csv"
    path.write_text("rain\nyes\nno\nyes\n")
    theory = one(network(cpd("rain", [0.9, 0.1], ["yes", "no"])))
    posterior = ct.infer(theory, ct.read_trials(path, variables=["rain"]))
    assert posterior.log_evidence == approx(math.log(0.081))


def test_placements_on_a_noisy_or_table():
    effect = NoisyORCPD("effect", [0.8, 0.5], ["A", "B"])
    theory = one(network(cpd("A", [0.5, 0.5]), cpd("B", [0.5, 0.5], ["yes", "no"]), effect))
    posterior = ct.infer(theory, "AB+ A-")
    assert posterior.log_evidence == approx(math.log(0.9 * 0.2))
    assert posterior.predict("B") == approx(0.5)
    outcomes = [trial.outcome for trial in ct.simulate(posterior.best(), "A*2000 {}*50", seed=0)]
    assert np.mean(outcomes[:2000]) == approx(0.8, abs=0.03) and not any(outcomes[2000:])


def test_a_graph_beside_a_network_with_named_states():
    structures = {"graph": nx.empty_graph(["x"], nx.DiGraph)}
    structures["network"] = network(cpd("x", [0.7, 0.3], ["yes", "no"]))
    prior = ct.infer(ct.Candidates(structures, ct.NoisyOr(0.5, 0.1)))
    assert prior.query("x").to_dict() == approx({"yes": 0.4, "no": 0.6})


def test_nodes_that_are_not_text():
    model = network(cpd(0, [0.2, 0.8]), TabularCPD(("y", 1), 2, [[1, 0.5], [0, 0.5]], [0], [2]))
    assert ct.infer(one(model)).query(("y", 1)) == approx(0.4)
    assert ct.infer(one(model)).query(0, given={("y", 1): 1}) == approx(1)
    with pytest.raises(ct.BadInput, match="ename one"):
        one(network(cpd(0, [0.5, 0.5]), cpd("0", [0.5, 0.5])))


def confounded():
    copies = [[0.9, 0.1], [0.1, 0.9]]
    tables = cpd("u", [0.5, 0.5]), cpd("x", copies, u=(0, 1)), cpd("y", copies, u=(0, 1))
    return network(*tables, latents=["u"])


def test_latents_are_hidden():
    posterior = ct.infer(one(confounded()), {"x": [1], "y": [1]})
    assert posterior.log_evidence == approx(math.log(0.41))
    assert posterior.query("u", given={"x": 1}) == approx(0.9)
    best = posterior.best()
    assert best.graph.nodes["u"]["hidden"] and best.network.latents == {"u"}
    for source in (one(confounded()), best, ct.Hypothesis("h", confounded())):
        trials = ct.simulate(source, 20, seed=0)
        assert set(trials.to_frame()) == {"x", "y"}
        assert len(ct.infer(one(confounded()), trials).trials) == 20


def test_values_that_were_recorded_for_a_latent_are_used():
    posterior = ct.infer(one(confounded()), {"u": [1], "x": [1], "y": [1]})
    assert posterior.log_evidence == approx(math.log(0.405))


def test_the_marks_of_a_graph_are_kept_and_honoured():
    graph = nx.DiGraph([("gene", "x", {"colour": "red"})], title="mine")
    graph.add_node("gene", hidden=True, type="root", place=[0, 1])
    forms = {"root": ct.NoisyOr(0, 0.3), "x": ct.NoisyOr(0.5)}
    theory = ct.Candidates({"g": graph}, forms)
    graph.nodes["gene"]["place"].append(2)
    posterior = ct.infer(theory, {"x": [1]})
    assert posterior.log_evidence == approx(math.log(0.15))
    for shown in (posterior.best().graph, posterior.best().network):
        assert shown.nodes["gene"]["place"] == [0, 1] and shown.graph["title"] == "mine"
        assert shown.edges["gene", "x"] == {"colour": "red", "sign": "generative"}


def test_a_and_not_b():
    effect = cpd("effect", [[1, 1, 0, 1], [0, 0, 1, 0]], A=(0, 1), B=(0, 1))
    posterior = ct.infer(one(network(cpd("A", [0.5, 0.5]), cpd("B", [0.5, 0.5]), effect)), "A+ AB-")
    assert posterior.edges(sign="generative")["effect"].to_dict() == {"A": 1, "B": 0, "effect": 0}
    assert posterior.edges(sign="preventive")["effect"].to_dict() == {"A": 0, "B": 1, "effect": 0}
    assert posterior.best().graph.edges["B", "effect"]["sign"] == "preventive"


def test_later_edits_change_nothing():
    model = network(cpd("x", [0.2, 0.8]))
    structures = {"a": model, "b": nx.empty_graph(["x"], nx.DiGraph)}
    priors, forms = {"a": 1, "b": 1}, {"x": ct.NoisyOr(0.5, 0.4)}
    theory = ct.Candidates(structures, forms, priors)
    model.get_cpds("x").values[:] = [1, 0]
    structures.pop("b").add_node("y")
    priors["a"], forms["x"] = 9, ct.NoisyOr(0.5, 0.9)
    for kept in (theory, pickle.loads(pickle.dumps(theory))):
        assert ct.infer(kept, {"x": [1]}).probability("a") == approx(2 / 3)
    assert theory.structures["a"].get_cpds("x").values.tolist() == [0.2, 0.8]


def test_a_sharp_posterior_among_many_tables():
    names = [f"x{i}" for i in range(40)]
    graph = nx.path_graph(names, nx.DiGraph)
    nx.set_node_attributes(graph, True, "hidden")
    forms = dict.fromkeys(names, ct.NoisyOr(0.5, 0.1)) | {"x7": ct.NoisyOr(stats.uniform())}
    trials = ct.Trials({"x6": [1, 1], "x7": [1, 0], "n": [61_300, 38_700]}, ["x6"], counts="n")
    posterior = ct.infer(ct.Candidates({"chain": graph}, forms), trials)
    assert posterior.log_evidence == approx(special.betaln(61_301, 38_701), abs=1e-4)


def test_marks_survive_a_file(tmp_path):
    from pgmpy.readwrite import XMLBIFReader

    model = confounded()
    model.nodes["x"]["place"] = (0, 1)
    for suffix in ("xmlbif", "graphml"):
        ct.write_network(ct.infer(one(model)).best(), tmp_path / f"best.{suffix}")
    back = XMLBIFReader(str(tmp_path / "best.xmlbif")).get_model()
    assert ct.infer(one(back), {"x": [1], "y": [1]}).log_evidence == approx(math.log(0.41))
    graph = nx.read_graphml(tmp_path / "best.graphml")
    assert graph.nodes["u"]["hidden"] and graph.nodes["x"]["place"] == "(0, 1)"
