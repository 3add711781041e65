"""Unrolling two slices of time."""

import itertools

import numpy as np
import pytest
from bayes_nets import cpd
from pgmpy.factors.discrete import TabularCPD
from pytest import approx

import causal_theories as ct


def test_unroll_gives_a_markov_chain():
    first = [TabularCPD("x", 2, [[1], [0]])]
    later = [TabularCPD("x", 2, [[0.9, 0.3], [0.1, 0.7]], ["x(t-1)"], [2])]
    unrolled = ct.unroll(first, later, 100)
    assert unrolled.check_model()
    prior = ct.infer(ct.Candidates({"chain": unrolled}))
    assert [prior.query("x(2)"), prior.query("x(100)")] == approx([0.16, 0.25])


def lamp_is_on(first, later, on="on"):
    unrolled = ct.unroll([first], [later], 2)
    assert unrolled.check_model()
    prior = ct.infer(ct.Candidates({"lamp": unrolled}))
    return [prior.query({f"lamp({time})": on}) for time in range(3)]


@pytest.mark.parametrize("orders", list(itertools.product([1, -1], repeat=3)), ids=str)
def test_states_are_matched_by_name(orders):
    start, now, before = orders
    states, change = ["off", "on"], np.array([[0.9, 0], [0.1, 1]])
    first = cpd("lamp", [1, 0][::start], states[::start])
    later = cpd("lamp", change[::now, ::before], states[::now], **{"lamp(t-1)": states[::before]})
    assert lamp_is_on(first, later) == approx([0, 0.1, 0.19])


def test_a_slice_with_no_names_takes_those_of_the_other():
    names, change = ["dark", "lit"], [[0.9, 0], [0.1, 1]]
    unnamed = cpd("lamp", change, **{"lamp(t-1)": (0, 1)})
    named = cpd("lamp", change, names, **{"lamp(t-1)": names})
    assert lamp_is_on(cpd("lamp", [1, 0], names), unnamed, "lit") == approx([0, 0.1, 0.19])
    assert lamp_is_on(cpd("lamp", [1, 0]), named, "lit") == approx([0, 0.1, 0.19])
    with pytest.raises(ct.BadInput, match="state_names"):  # is 0 the first state, or off?
        lamp_is_on(cpd("lamp", [0, 1], ["on", "off"]), unnamed)


def test_bad_slices_are_refused():
    first, flat = [cpd("x", [0.5, 0.5]), cpd("y", [0.5, 0.5])], [0.5] * 4
    with pytest.raises(ct.BadInput, match="cycle"):
        ct.unroll(first, [cpd("x", flat, y=(0, 1)), cpd("y", flat, x=(0, 1))], 2)
    with pytest.raises(ct.UnknownName, match="parent"):
        ct.unroll(first, [cpd("x", flat, z=(0, 1))], 2)
    with pytest.raises(ct.BadInput, match="whole number"):
        ct.unroll(first, first, -1)
    with pytest.raises(ct.TooLarge):
        ct.unroll(first, first, 10**9)
