"""The trap door."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import causal_theories as ct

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


def test_query_is_refused_with_what_to_ask_instead():
    posterior = ct.infer(DOOR, [ct.Drop(1, 0.3)])
    for question in ("door", "block", {"door": 1}):
        with pytest.raises(ct.BadInput, match=r"predict\(Drop"):
            posterior.query(question)


def test_a_prediction_is_a_ratio_of_evidences():
    first, second = ct.Drop(7, 0.9), ct.Drop(1, 0.5, opened=False)
    before, after = ct.infer(DOOR, [first]), ct.infer(DOOR, [first, second])
    assert before.predict(second) == approx(math.exp(after.log_evidence - before.log_evidence))
