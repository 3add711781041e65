"""Candidates, theories from scratch, and the trap door."""

import math
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from pytest import approx
from scipy import special, stats

import causal_theories as ct


def network(*cpds):
    model = DiscreteBayesianNetwork([(p, c.variable) for c in cpds for p in c.variables[1:]])
    model.add_nodes_from(cpd.variable for cpd in cpds)
    model.add_cpds(*cpds)
    return model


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


def test_a_table_that_is_no_distribution_is_refused():
    with pytest.raises(ct.BadInput, match="sum to 1"):
        ct.infer(ct.Candidates({"loose": network(TabularCPD("x", 2, [[0.5], [0.505]]))}))


def test_unroll_gives_a_markov_chain():
    first = [TabularCPD("x", 2, [[1], [0]])]
    later = [TabularCPD("x", 2, [[0.9, 0.3], [0.1, 0.7]], ["x(t-1)"], [2])]
    unrolled = ct.unroll(first, later, 100)
    assert unrolled.check_model()
    prior = ct.infer(ct.Candidates({"chain": unrolled}))
    assert [prior.query("x(2)"), prior.query("x(100)")] == approx([0.16, 0.25])


DOOR = ct.TrapDoorTheory(coupling=0.5, falloff=0.3, noise_sd=0.3, link_prior=0.05, step=0.1)
DELAYS = [0.1, 0.3, 0.9, 2.7, 8.1]
LINK = {
    1: [0.922085, 0.885339, 0.681982, 0.043923, 0.000000],
    3: [0.892856, 0.861751, 0.722899, 0.160542, 0.000075],
    7: [0.859416, 0.832322, 0.726583, 0.289646, 0.001471],
    15: [0.818159, 0.794663, 0.711214, 0.388257, 0.010746],
}


def link(*drops, theory=DOOR, **options):
    return ct.infer(theory, drops, **options).causes()["block"]


@pytest.mark.parametrize("distance", LINK)
def test_trap_door_reference(distance):
    assert [link(ct.Drop(distance, delay)) for delay in DELAYS] == approx(LINK[distance], abs=1e-6)


@pytest.mark.parametrize("drops", [[(7, 8.1)], [(3, 0.3), (1, 2.0, False), (3, 0.3)], [(1, 40)]])
def test_closed_form_equals_the_dynamic_net(drops):
    fast, slow = (ct.infer(DOOR, [ct.Drop(*d) for d in drops], engine=e) for e in ("auto", "pgmpy"))
    assert fast.log_evidence == approx(slow.log_evidence, abs=1e-9)
    odds = [p.edges(log_odds=True).loc["block", "door"] for p in (fast, slow)]
    assert odds[0] == approx(odds[1], abs=1e-9)


def test_a_dynamic_net_too_improbable_for_floats():
    loud = ct.TrapDoorTheory(0.5, 0.3, noise_sd=50)
    fast, slow = (
        ct.infer(loud, [ct.Drop(1, 20)], engine=e).log_evidence for e in ("auto", "pgmpy")
    )
    assert fast == approx(slow, abs=1e-9) and fast < -750


def test_the_dynamic_net_crosses_over():
    near, far = ([link(ct.Drop(x, t), engine="pgmpy") for t in (0.1, 2.7)] for x in (1, 15))
    assert near[0] > far[0] and near[1] < far[1]


def test_the_rival_never_crosses_over():
    from causal_theories.baselines import Decay

    for odds, time, space in np.random.default_rng(0).uniform(0.01, 2, (200, 3)):
        rival = Decay(odds, time, space)
        assert all(rival.rate(ct.Drop(1, t)) > rival.rate(ct.Drop(15, t)) for t in DELAYS)


def test_steps_are_counted_without_rounding_error():
    assert ct.Drop(1, 0.14).steps(0.02) == 7


def test_uncertain_coupling():
    def evidence(coupling):
        q = special.erfc(1 / np.sqrt(2 * (0.09 + coupling * 7**-0.3)))
        return q * (1 - q) ** 8

    posterior = ct.infer(ct.TrapDoorTheory(stats.expon(), 0.3, 0.3), [ct.Drop(7, 0.9)])
    linked = stats.expon.expect(evidence)
    assert posterior.causes()["block"] == approx(linked / (linked + evidence(0)), abs=1e-5)
    best = posterior.best()
    assert best.network.check_model() and set(best.graph.edges) == set(best.network.edges)


def test_a_form_of_your_own_shows_its_priors_as_the_built_in_ones_do():
    @dataclass(frozen=True)
    class Flat(ct.Form):
        rate: ct.Parameter

        def probability(self, present, absent):
            return self.rate + 0 * present

    assert repr(Flat(stats.beta(8, 2))) == "Flat(rate=beta(8, 2))"
