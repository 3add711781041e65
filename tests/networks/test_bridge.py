"""Reading the networks of users: states, signs, sums and precision."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pgmpy
import pytest
from bayes_nets import cpd, network
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories.networks.states import find_state, merged_states


def prior_of(*cpds, engine="auto"):
    return ct.infer(ct.Candidates({"only": network(*cpds)}), engine=engine)


def test_a_child_may_list_its_parents_states_in_any_order():
    rates = {"lo": 0.1, "mid": 0.4, "hi": 0.9}
    parent = cpd("x", [0.2, 0.3, 0.5], list(rates))
    for order in itertools.permutations(rates):
        on = np.array([rates[state] for state in order])
        assert prior_of(parent, cpd("y", [1 - on, on], x=order)).query("y") == approx(0.59)


def test_states_that_do_not_match_are_refused():
    with pytest.raises(ct.BadInput, match=r"'y' gives 'x' the states \['lo', 'top'\]"):
        prior_of(cpd("x", [0.5, 0.5], ["lo", "hi"]), cpd("y", [0.5] * 4, x=["lo", "top"]))


def test_a_word_for_no_counts_only_beside_a_word_for_yes():
    assert find_state(("t", "f"), 0) == 1 and find_state(("m", "f"), 0) is None
    assert find_state(("yes", "no", "maybe"), True) == 0 and find_state(("0", "1", "2"), 2) == 2
    assert find_state(("no", "off", "on"), 0) is None
    assert merged_states([(0, 1), ("absent", "mild")], "x") == ("absent", "mild", 1)
    with pytest.raises(ct.BadInput, match="same names"):
        merged_states([(0, 1), ("absent", "mild"), ("f", "m")], "x")


def test_columns_that_pgmpy_takes_are_renormalised():
    assert prior_of(cpd("x", [0.3333] * 3, "abc")).query("x").tolist() == approx([1 / 3] * 3, 1e-12)
    with pytest.raises(ct.BadInput, match=r"'y' must .* column 2 sums to 1\.1\b"):
        prior_of(cpd("x", [0.5, 0.5]), cpd("y", [[0.5, 0.5], [0.5, 0.6]], x=(0, 1)))
    with pytest.raises(ct.BadInput, match="nan"):
        prior_of(cpd("x", [0.5, math.nan]))


@pytest.mark.parametrize(
    "cause, effect, rows, unmarked, marked",
    [
        (("yes", "no"), (0, 1), [[0.9, 0.2], [0.1, 0.8]], "preventive", "preventive"),
        ((0, 1), ("True", "False"), [[0.9, 0.2], [0.1, 0.8]], "preventive", "preventive"),
        (("on", "off"), ("on", "off"), [[0.9, 0.2], [0.1, 0.8]], "generative", "generative"),
        ((0, 1), (0, 1, 2), [[0.2, 0.3], [0.3, 0.5], [0.5, 0.2]], "preventive", "preventive"),
        ((0, 1, 2), (0, 1), [[0.2, 0.9, 0.5], [0.8, 0.1, 0.5]], "generative", "preventive"),
        ((0, 1), (0, 1), [[0.5, 0.5], [0.5, 0.5]], "generative", "preventive"),
        (("red", "blue"), (0, 1), [[0.2, 0.9], [0.8, 0.1]], "generative", "preventive"),
    ],
)
def test_the_table_gives_the_sign_and_otherwise_the_mark_does(
    cause, effect, rows, unmarked, marked
):
    model = network(cpd("x", [1 / len(cause)] * len(cause), cause), cpd("y", rows, effect, x=cause))
    assert ct.Hypothesis("h", model).graph.edges["x", "y"]["sign"] == unmarked
    model.edges["x", "y"]["sign"] = "preventive"
    assert ct.Hypothesis("h", model).graph.edges["x", "y"]["sign"] == marked


@dataclass(frozen=True)
class Coin(ct.Theory):
    rate: ct.Parameter

    def hypotheses(self, objects):
        yield ct.Hypothesis("coin", network(cpd("x", [1 - self.rate, self.rate])))


def answers(engine):
    rare = [cpd(f"y{i}", [[0.999, 0.998], [0.001, 0.002]], x=(0, 1)) for i in range(30)]
    theory = ct.Candidates({"rare": network(cpd("x", [0.1, 0.9]), *rare, latents="x")})
    return [
        ct.infer(theory, {f"y{i}": [1] for i in range(30)}, engine=engine).log_evidence,
        ct.infer(Coin(stats.uniform()), {"x": [1, 1, 0]}, engine=engine).log_evidence,
    ]


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_the_settings_of_pgmpy_change_no_answer(engine, backend):
    if backend == "torch":
        pytest.importorskip("torch")
    expected = answers(engine)
    assert expected == approx([math.log(0.1 * 0.001**30 + 0.9 * 0.002**30), -math.log(12)], 1e-5)
    try:
        pgmpy.config.set_backend(backend, dtype="float32" if backend == "numpy" else None)
        before = pgmpy.config.get_dtype()
        assert answers(engine) == approx(expected, abs=1e-12)
        assert (pgmpy.config.get_backend(), pgmpy.config.get_dtype()) == (backend, before)
        assert ct.infer(Coin(0.3), engine=engine).best().network.check_model()
    finally:
        pgmpy.config.set_backend("numpy")
