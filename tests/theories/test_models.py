"""CausalModel: alone, among candidates, and yielded by a theory."""

import pickle
from dataclasses import dataclass
from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import XMLBIFReader
from scipy import stats

import causal_theories as ct

URNS = {"green": 0.1, "blue": 0.9, "cheer": ct.NoisyOr(0.9, 0.05).of(["win"])}
BOTH = ct.CausalModel(URNS | {"win": lambda green, blue: green & blue})
EITHER = ct.CausalModel(URNS | {"win": lambda green, blue: green | blue})


def test_a_model_answers_as_pgmpy_does_on_its_network():
    by_pgmpy = VariableElimination(BOTH.network).query(["green"], {"cheer": 1}, show_progress=False)
    by_hand = 0.1 * (0.9 * 0.905 + 0.1 * 0.05) / (0.09 * 0.905 + 0.91 * 0.05)
    assert ct.infer(BOTH).query("green", given={"cheer": 1}) == pytest.approx(by_hand)
    assert by_pgmpy.values[1] == pytest.approx(by_hand)
    assert set(BOTH.graph.edges) == {("green", "win"), ("blue", "win"), ("win", "cheer")}


@pytest.mark.parametrize(
    ("function", "table", "signs"),
    [
        (lambda A, B: A & ~B, [0, 0, 1, 0], {"A": "generative", "B": "preventive"}),
        (lambda A, B: 1 - B, [1, 0, 1, 0], {"B": "preventive"}),
        (lambda A, B: A + B > 1, [0, 0, 0, 1], {"A": "generative", "B": "generative"}),
        (lambda A, B: 0.8 * ~(A ^ B), [0.8, 0, 0, 0.8], {"A": "generative", "B": "generative"}),
    ],
)
def test_functions_mean_what_they_say(function, table, signs):
    model = ct.CausalModel({"effect": function})
    posterior = ct.infer(model, objects="AB")
    assert [posterior.predict(test) for test in ("{}", "B", "A", "AB")] == pytest.approx(table)
    assert {cause: sign for cause, _, sign in model.graph.edges(data="sign")} == signs


def test_priors_in_a_model_are_learned_and_transfer():
    coin = ct.CausalModel({"x": stats.beta(1, 1), "y": ct.NoisyOr(stats.beta(2, 2)).of(["x"])})
    posterior = ct.infer(coin, {"x": [1, 1, 1, 0], "y": [1, 1, 0, 0]})
    assert posterior.parameters()["mean"].to_dict() == pytest.approx(
        {"x": 4 / 6, "y.strength": 4 / 7}, abs=1e-4
    )
    assert ct.infer(posterior.transfer()).query("y") == pytest.approx(4 / 6 * 4 / 7, abs=1e-4)


def test_states_and_names_that_are_no_identifiers():
    model = ct.CausalModel(
        {
            "the dose": {"none": 0.5, "low": 0.3, "high": 0.2},
            "cured?": ct.Mechanism(
                lambda d: 0.1 + 0.4 * (d == "low") + 0.8 * (d == "high"), ["the dose"]
            ),
        }
    )
    found = ct.infer(model).query("the dose", given={"cured?": 1})
    assert found.to_dict() == pytest.approx({"none": 5 / 38, "low": 15 / 38, "high": 18 / 38})
    assert model.network.get_cpds("the dose").state_names["the dose"] == ["none", "low", "high"]


def test_a_variable_that_is_a_number():
    model = ct.CausalModel({"rain": 0.3, "drops": lambda rain: stats.poisson(1 + 4 * rain)})
    posterior = ct.infer(model)
    assert posterior.query("drops") == pytest.approx(2.2)
    wet, dry = 0.3 * stats.poisson.pmf(3, 5), 0.7 * stats.poisson.pmf(3, 1)
    assert posterior.query("rain", given={"drops": 3}) == pytest.approx(wet / (wet + dry))
    drops = ct.simulate(model, [{"rain": 1}] * 2000, seed=0).to_frame()["drops"]
    assert drops.mean() == pytest.approx(5, abs=4 * np.sqrt(5 / 2000))
    assert list(model.graph.edges) == [("rain", "drops")]
    with pytest.raises(ct.BadInput, match="'drops' is a number"):
        _ = model.network


def test_a_density_above_one_is_evidence_like_any_other():
    model = ct.CausalModel({"on": 0.5, "size": lambda on: stats.norm(0.01 * on, 0.01)})
    found = ct.infer(model).query("on", given={"size": 0.01})
    assert found == pytest.approx(1 / (1 + np.exp(-0.5)))


def test_a_model_goes_where_a_network_does(tmp_path):
    trials = {"green": [1, 0], "blue": [0, 1], "win": [None, None], "cheer": [1, 0]}
    expected = 0.05 * 0.95 / (0.05 * 0.95 + 0.905 * 0.095)
    for either in (EITHER, EITHER.network):
        posterior = ct.infer(ct.Candidates({"both": BOTH, "either": either}), trials)
        assert posterior.probability("both") == pytest.approx(expected)
    hypothesis = ct.Hypothesis("both", network=BOTH)
    assert set(hypothesis.network.edges) == set(hypothesis.graph.edges) == set(BOTH.graph.edges)
    assert len(ct.simulate(hypothesis, 3)) == 3
    ct.write_network(BOTH, tmp_path / "urns.xmlbif")
    assert len(XMLBIFReader(tmp_path / "urns.xmlbif").get_model()) == 4
    assert pickle.loads(pickle.dumps(BOTH)).graph.edges == BOTH.graph.edges


def test_a_candidate_s_priors_are_integrated_and_not_averaged():
    unknown, fair = ct.CausalModel({"x": stats.uniform()}), ct.CausalModel({"x": 0.5})
    posterior = ct.infer(ct.Candidates({"unknown": unknown, "fair": fair}), {"x": [1] * 4})
    assert posterior.probability("unknown") == pytest.approx((1 / 5) / (1 / 5 + 1 / 16), abs=1e-4)
    assert list(posterior.parameters().index) == ["unknown[x]"]


def test_candidates_whose_effect_is_a_number():
    theory = ct.Candidates(
        {
            "sum": ct.CausalModel({"effect": lambda A, B: stats.norm(A + B, 0.5)}),
            "only A": ct.CausalModel({"effect": lambda A: stats.norm(A, 0.5)}),
        }
    )
    posterior, p = ct.infer(theory, [(["A", "B"], 1.75)]), 1 / (1 + np.exp(-1))
    assert posterior.causes().to_dict() == pytest.approx({"A": 1, "B": p})
    assert posterior.predict("AB") == pytest.approx(1 + p)


@dataclass(frozen=True)
class Subsets(ct.Theory):
    strength: ct.Parameter = 0.8
    as_functions: bool = False

    def hypotheses(self, objects):
        for size in range(len(objects) + 1):
            for causes in combinations(objects, size):
                mechanism = ct.NoisyOr(self.strength, 0.1).of(causes)
                if self.as_functions:
                    mechanism = ct.Mechanism(
                        lambda *on: 1 - 0.9 * (1 - self.strength) ** sum(on), causes
                    )
                prior = 0.3**size * 0.7 ** (len(objects) - size)
                yield ct.Hypothesis("".join(causes), ct.CausalModel({"effect": mechanism}), prior)


@pytest.mark.parametrize(
    ("theory", "objects"),
    [
        (Subsets(), "ABCDEFGHIJKLM"),
        (Subsets(as_functions=True), "ABCDEFGHI"),
        (Subsets(ct.Discrete([0, 0.5, 1])), "ABC"),
        (Subsets(stats.beta(3, 2)), "ABC"),
    ],
)
def test_yielded_models_equal_the_built_in_theory(theory, objects):
    built_in = ct.BlicketTheory(ct.NoisyOr(theory.strength, 0.1), 0.3)
    found, expected = (
        ct.infer(t, "AB+ BC- A+", objects=objects).update("C-") for t in (theory, built_in)
    )
    assert list(found.causes()) == pytest.approx(list(expected.causes()), abs=1e-4)
    assert found.predict("BC") == pytest.approx(expected.predict("BC"), abs=1e-4)
    assert found.best().name == "A"
    assert found.best().posterior == pytest.approx(expected.best().posterior, abs=1e-4)


@dataclass(frozen=True)
class Machines(ct.Theory):
    """The models differ in their strengths, their hidden causes and the direction of a link."""

    as_networks: bool = False

    def hypotheses(self, objects):
        rate = {"x": 0.3, "y": 0.3}
        models = {"none": rate}
        for w, (a, b) in product([0.5, 0.9], ["xy", "yx"]):
            models[f"{a}->{b} {w}"] = rate | {b: ct.NoisyOr(w, 0.3).of([a])}
            models[f"{a}-|{b} {w}"] = rate | {b: ct.NoisyAndNot({a: w}, 0.3).of([a])}
        models["hidden"] = {
            "h": 0.4,
            "x": lambda h: 0.9 * h,
            "y": lambda h: {1: 0.8 * h, 0: 1 - 0.8 * h},
        }
        for name, mechanisms in models.items():
            model = ct.CausalModel(mechanisms)
            if self.as_networks:
                model = model.network
                model.latents = set(model) - {"x", "y"}
            yield ct.Hypothesis(name, model)


def test_yielded_models_equal_their_networks():
    trials = ct.Trials({"x": [1, 1, 0, 1], "y": [1, None, 0, 1]}, do={"x": [0, 0, 0, 1]})
    found, expected = (ct.infer(Machines(flag), trials) for flag in (False, True))
    pd.testing.assert_frame_equal(found.hypotheses(None), expected.hypotheses(None))
    for sign in ("generative", "preventive"):
        pd.testing.assert_frame_equal(
            found.edges(sign=sign), expected.edges(sign=sign), check_like=True
        )
    for one, other in zip(found.ranked(), expected.ranked()):
        assert nx.utils.edges_equal(one.graph.edges(data="sign"), other.graph.edges(data="sign"))
        assert set(one.graph) == set(one.network) == set(other.graph)
    assert pickle.loads(pickle.dumps(found.best())).graph.edges == found.best().graph.edges
    assert set(ct.check_theory(Machines(), trials=trials)) == {"passed"}


def test_a_yielding_theory_learns_a_field_that_is_no_number():
    @dataclass(frozen=True)
    class Gate(ct.Theory):
        gate: ct.Parameter

        def hypotheses(self, objects):
            combine = {"and": np.all, "or": np.any}[self.gate]
            lit = ct.Mechanism(lambda *on: 0.1 + 0.8 * combine(on, axis=0), objects)
            yield ct.Hypothesis("all", ct.CausalModel({"effect": lit}))

    trained = ct.infer(Gate(ct.Discrete(["and", "or"])), "A+", objects="AB")
    assert trained.theories().to_dict() == pytest.approx({"gate=and": 0.1, "gate=or": 0.9})
    assert ct.infer(trained.transfer(), objects="CD").predict("C") == pytest.approx(0.82)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"x": 0.5, "y": lambda z: z}, r"'second'.*Unknown cause of 'y': 'z'"),
        ({"x": 0.5}, "'second' has no mechanism for 'y'"),
        ({"x": lambda y: y, "y": lambda x: x}, "'second' has a cycle"),
        ({"x": 0.5, "y": lambda x: 2 * x}, r"'second'.*'y' gives 2 where x=1"),
        ({"x": 0.5, "y": {"a": 0.5, "b": 0.5}}, "Give it the same states"),
        ({"x": 0.5, "y": ct.NoisyOr(stats.uniform()).of(["x"])}, "Make that a field"),
    ],
)
def test_a_mistake_in_a_yielded_model_names_it(second, message):
    class Two(ct.Theory):
        def hypotheses(self, objects):
            yield ct.Hypothesis("first", ct.CausalModel({"x": 0.5, "y": lambda x: x}))
            yield ct.Hypothesis("second", ct.CausalModel(second))

    with pytest.raises(ct.BadInput, match=message):
        ct.infer(Two(), {"x": [1], "y": [1]})
