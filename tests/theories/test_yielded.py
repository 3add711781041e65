"""Theories and forms from scratch."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from bayes_nets import cpd, network
from pgmpy.factors.discrete import TabularCPD
from pytest import approx
from scipy import special, stats

import causal_theories as ct


@dataclass(frozen=True)
class Wiring(ct.Theory):
    fault_rate: ct.Parameter

    def hypotheses(self, objects):
        switches = [TabularCPD(name, 2, [[0.5], [0.5]]) for name in objects[:2]]
        for name, closed in [("series", [0, 0, 0, 1]), ("parallel", [0, 1, 1, 1])]:
            lit = np.array(closed) * (1 - self.fault_rate)
            bulb = TabularCPD("bulb", 2, [1 - lit, lit], list(objects[:2]), [2, 2])
            yield ct.Hypothesis(name, network=network(*switches, bulb), prior=0.5)


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
def test_a_theory_from_scratch(engine):
    posterior = ct.infer(Wiring(stats.uniform()), "AB+ A-", engine=engine)
    series, parallel = 1 / 2, special.beta(2, 2)
    assert posterior.probability("series") == approx(series / (series + parallel))
    assert posterior.log_evidence == approx(math.log((series + parallel) / 2))
    assert posterior.predict("B") == approx(special.beta(2, 3) / (series + parallel))
    assert posterior.best().network.get_cpds("bulb").values[1, 1, 1] == approx(2 / 3)
    mean = (special.beta(2, 2) + special.beta(3, 2)) / (series + parallel)
    later = ct.infer(posterior.transfer(), [], objects="XY", engine=engine)
    assert later.parameters().loc["fault_rate", "mean"] == approx(mean)
    assert later.probability("series") == approx(0.5)


def test_a_theory_from_scratch_in_a_mixture():
    either = ct.Mixture({"sound": Wiring(0.0), "faulty": Wiring(0.5)})
    frame = pd.DataFrame({"A": [1, 1], "B": [1, None], "bulb": [1, 0]})
    posterior = ct.infer(either, ct.Trials(frame, do=["A"]))
    assert posterior.bayes_factor("sound", "faulty") == approx(0.5 / (0.5 * (0.75 + 0.5)))


def test_a_form_of_your_own_shows_its_priors_as_the_built_in_ones_do():
    @dataclass(frozen=True)
    class Flat(ct.Form):
        rate: ct.Parameter

        def probability(self, present, absent):
            return self.rate + 0 * present

    assert repr(Flat(stats.beta(8, 2))) == "Flat(rate=beta(8, 2))"


@dataclass(frozen=True)
class Brake(ct.Theory):
    """Either b lowers e, or it raises it, or it does nothing. One network is edited throughout."""

    grip: ct.Parameter

    def hypotheses(self, objects):
        model = network(cpd("b", [0.5, 0.5]), cpd("e", [0.5] * 4, b=(0, 1)))
        for name, on in [("lowers", 0.5 - self.grip / 2), ("raises", 0.5 + self.grip / 2)]:
            model.get_cpds("e").values[:, 1] = [1 - on, on]
            model.nodes["b"]["colour"] = name
            yield ct.Hypothesis(name, model)


@pytest.mark.parametrize("grip, lowers", [(0.5, 0.75), (stats.uniform(), 0.75)])
def test_signs_and_marks_of_yielded_networks(grip, lowers):
    posterior = ct.infer(Brake(grip), {"b": [1], "e": [0]})
    assert posterior.edges(sign="preventive").loc["b", "e"] == approx(lowers)
    assert posterior.edges(sign="generative").loc["b", "e"] == approx(1 - lowers)
    best = posterior.best()
    assert best.graph.edges["b", "e"]["sign"] == "preventive"
    assert best.graph.nodes["b"]["colour"] == best.network.nodes["b"]["colour"] == "lowers"
    assert posterior.average.problem.preventable == {("b", "e")}
    told = ct.infer(Brake(grip), {"b": [1], "e": [0]}, known={("b", "e"): "generative"})
    assert told.probability("raises") == approx(1)


@dataclass(frozen=True)
class OneAmongMany(ct.Theory):
    """The parameter is in one entry of a network that has 90."""

    rate: ct.Parameter
    place: int

    def hypotheses(self, objects):
        rates = [self.rate if i == self.place else 0.5 for i in range(45)]
        tables = [cpd(f"x{i}", [1 - p, p]) for i, p in enumerate(rates)]
        yield ct.Hypothesis("only", network(*tables, latents=[f"x{i}" for i in range(45)]))


def test_a_sharp_posterior_in_one_entry_of_a_large_network():
    trials = ct.Trials({"x7": [1, 0], "n": [61_300, 38_700]}, counts="n")
    posterior = ct.infer(OneAmongMany(stats.uniform(), 7), trials)
    assert posterior.log_evidence == approx(special.betaln(61_301, 38_701), abs=1e-4)


@dataclass(frozen=True)
class Window(ct.Theory):
    level: ct.Parameter

    def hypotheses(self, objects):
        for name, p in [
            ("flat", 0.05),
            ("window", 0.95 if abs(self.level - 0.613) < 0.02 else 0.05),
        ]:
            yield ct.Hypothesis(name, network(cpd("x", [1 - p, p])))


def test_a_window_in_a_table_is_found():
    window = 0.04 * 0.95**2 + 0.96 * 0.05**2
    posterior = ct.infer(Window(stats.uniform()), {"x": [1, 1]})
    assert posterior.probability("window") == approx(window / (window + 0.05**2), abs=1e-4)


def test_a_hypothesis_is_a_copy_of_its_network():
    model = network(cpd("x", [0.2, 0.8]), cpd("y", [[0.1, 0.6], [0.9, 0.4]], x=(0, 1)), latents="x")
    hypothesis = ct.Hypothesis("h", model)
    model.get_cpds("x").values[:] = [1, 0]
    model.remove_node("y")
    assert hypothesis.network.get_cpds("x").values.tolist() == [0.2, 0.8]
    assert hypothesis.network.latents == {"x"} and hypothesis.graph.nodes["x"]["hidden"]
    assert list(hypothesis.graph.edges(data="sign")) == [("x", "y", "preventive")]
    assert "x (prevents)" in hypothesis._repr_html_()


def test_the_graphs_must_not_depend_on_the_parameters():
    @dataclass(frozen=True)
    class Shifty(ct.Theory):
        rate: ct.Parameter

        def hypotheses(self, objects):
            yield ct.Hypothesis(str(self.rate > 0.5), network(cpd("x", [0.5, 0.5])))

    with pytest.raises(ct.BadInput, match="same graphs"):
        ct.infer(Shifty(stats.uniform()), {"x": [1]})


def test_a_network_in_a_field_is_copied():
    @dataclass(frozen=True)
    class Given(ct.Theory):
        model: object

        def hypotheses(self, objects):
            yield ct.Hypothesis("given", self.model)

    model = network(cpd("x", [0.2, 0.8]))
    posterior = ct.infer(Given(model), {"x": [1]})
    model.get_cpds("x").values[:] = 0.5
    assert posterior.update([]).query("x") == approx(0.8)
