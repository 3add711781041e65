"""Windows, steps and peaks that lie between any quadrature's first nodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from pytest import approx
from scipy import integrate, special, stats

import causal_theories as ct
from causal_theories.theories.belief import Belief

U = stats.uniform()


def close(expected):
    return approx(expected, abs=1e-4)


@dataclass(frozen=True, repr=False)
class Shaped(ct.Form):
    """A cause works at a rate from ``low`` to ``high``, as a shape in the parameters says."""

    shape: Callable
    values: tuple
    low: float = 0.05
    high: float = 0.95

    def probability(self, present, absent):
        return self.low + (self.high - self.low) * self.shape(*self.values) * (present >= 1)


def near(x, centre, width):
    return abs(x - centre) < width / 2


WINDOWS = {  # the shape, its number of parameters, and its share of the prior
    "narrow": (lambda a: near(a, 0.613, 0.001), 1, 0.001),
    "wide": (lambda a: near(a, 0.41, 0.15), 1, 0.15),
    "in the tail": (lambda a: near(a, 0.0007, 0.001), 1, 0.001),
    "two": (lambda a: near(a, 0.5, 0.001) | near(a, 0.9, 0.02), 1, 0.021),
    "rectangle": (lambda a, b: near(a, 0.613, 0.01) & near(b, 0.3, 0.1), 2, 0.001),
    "disc": (lambda a, b: np.hypot(a - 0.613, b - 0.3) < 0.018, 2, math.pi * 0.018**2),
    "diagonal": (lambda a, b: near(a - b, 0.1, 0.01), 2, 0.009),
    "cube": (lambda a, b, c: near(a, 0.6, 0.1) & near(b, 0.3, 0.1) & near(c, 0.8, 0.1), 3, 0.001),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_a_window(name):
    shape, size, share = WINDOWS[name]
    posterior = ct.infer(ct.BlicketTheory(Shaped(shape, (U,) * size)), "A+*3")
    inside, outside = share * 0.95**3, (2 - share) * 0.05**3
    cause = 1 - 0.05**3 / (inside + outside)
    assert posterior.causes()["A"] == approx(cause, abs=posterior.error + 1e-7)
    assert posterior.error < 1e-4
    assert posterior.log_evidence == close(math.log((inside + outside) / 2))
    assert posterior.predict("A") == close((0.95 * inside + 0.05 * outside) / (inside + outside))


@pytest.mark.parametrize("name", ["narrow", "disc"])
def test_the_only_possible_region(name):
    shape, size, share = WINDOWS[name]
    posterior = ct.infer(ct.BlicketTheory(Shaped(shape, (U,) * size, 0, 1)), "A+*1000")
    assert posterior.log_evidence == close(math.log(share / 2))


@pytest.mark.parametrize("size", [1, 2])
def test_what_is_impossible_everywhere_is_refuted(size):
    theory = ct.BlicketTheory(Shaped(lambda *x: near(sum(x), 0.6, 0.1), (U,) * size, 0, 1))
    with pytest.raises(ct.ImpossibleEvidence):
        ct.infer(theory, "A+ A-")


@pytest.mark.parametrize("centre", [0.5, 0.613])
@pytest.mark.parametrize("width", [0.0005, 0.02])
@pytest.mark.parametrize(("hits", "misses"), [(5, 0), (500, 500)])
def test_a_smooth_peak(centre, width, hits, misses):
    def shape(a):
        return np.exp(-(((a - centre) / width) ** 2))

    a = np.linspace(centre - 6 * width, centre + 6 * width, 20_001)
    chances = 0.05 + 0.9 * shape(a)
    flat = 0.05**hits * 0.95**misses
    peak = np.trapezoid(chances**hits * (1 - chances) ** misses - flat, a)
    posterior = ct.infer(ct.BlicketTheory(Shaped(shape, (U,))), "A+ " * hits + "A- " * misses)
    assert posterior.log_evidence == close(math.log(flat + peak / 2))


@pytest.mark.parametrize("prior", [stats.uniform(0, 20), stats.expon(scale=0.1), stats.lognorm(3)])
def test_a_threshold_between_two_counts(prior):
    posterior = ct.infer(ct.BlicketTheory(ct.Threshold(prior)), "ABCD+ ABC- ABD- ACD- BCD-")
    assert list(posterior.causes()) == close([1] * 4)
    assert posterior.log_evidence == close(math.log((prior.sf(3) - prior.sf(4)) / 16))


@pytest.mark.parametrize("gain", [200, 1e6])
def test_a_sigmoid_that_is_all_but_a_threshold(gain):
    # 1 / (1 + exp(gain (bias - n))) falls at n, and its square 1 / gain sooner.
    theory = ct.BlicketTheory(ct.Sigmoid(stats.uniform(0, 200), gain, miss=0.1, false_alarm=0.1))
    posterior = ct.infer(theory, "ABCD+*2 ABC-", known=dict.fromkeys("ABCD", True))
    flat = 3 * 0.81 * 0.1 + 0.81 * 0.9 + 196 * 0.01 * 0.9
    assert posterior.log_evidence == close(math.log((flat - 0.64 * 0.9 / gain) / 200))


def test_later_questions_meet_steps_that_the_trials_did_not():
    names = list("ABCDEFGHIJKL")
    theory = ct.BlicketTheory(ct.Threshold(stats.uniform(0, 20)))
    posterior = ct.infer(theory, "A-", objects=names, known=dict.fromkeys(names, True))
    for count in (2, 7):
        assert posterior.predict(names[:count]) == close((count - 1) / 19)


def test_a_symmetric_prior_serves_later_questions():
    prior = stats.beta(0.05, 0.05)
    known = dict.fromkeys("AB", True)
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(prior)), objects="AB", known=known)
    assert posterior.predict("AB") == close(1 - prior.moment(2))


def test_a_window_after_transfer_and_beside_other_parameters():
    form = Shaped(lambda a, k: near(a, k, 0.002), (U, ct.Discrete([0.3, 0.7])))
    learned = ct.infer(ct.BlicketTheory(form, U), "A+*2", known={"A": True}).transfer()
    inside, outside = 0.002 * 0.95**2, 0.998 * 0.05**2
    works = (0.95 * inside + 0.05 * outside) / (inside + outside)
    # After one cause, the base rate has the mean 2/3.
    assert ct.infer(learned, "B+").causes()["B"] == close(2 * works / (2 * works + 0.05))


def test_a_window_in_the_weight_of_a_joint_prior():
    strength, background = ct.joint(
        U, U, weight=lambda w, b: near(w, 0.8, 0.01) & near(b, 0.3, 0.1)
    )
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(strength, background)), "A+")
    assert posterior.causes()["A"] == close(0.86 / (0.86 + 0.3))
    assert posterior.log_evidence == close(math.log((0.86 + 0.3) / 2))


def test_a_window_in_a_graph():
    theory = ct.GraphTheory(form=Shaped(lambda a: near(a, 0.613, 0.001), (U,)))
    posterior = ct.infer(theory, objects=["x", "y"], known={("x", "y"): True})
    assert posterior.query("y", do={"x": 1}) == approx(0.05 + 0.9 * 0.001, abs=1e-6)


def test_a_subclass_of_a_smooth_form_is_scanned():
    @dataclass(frozen=True, repr=False)
    class Tuned(ct.NoisyOr):
        def probability(self, present, absent):
            return 1.0 * near(self.strength * present, 0.613, 0.002)

    assert ct.infer(ct.BlicketTheory(Tuned(U)), "A+").log_evidence == close(math.log(0.001))


def test_a_window_in_a_theory_from_scratch():
    @dataclass(frozen=True)
    class Coin(ct.Theory):
        dial: object

        def hypotheses(self, objects):
            heads = 0.9 if near(self.dial, 0.613, 0.01) else 0.1
            network = DiscreteBayesianNetwork()
            network.add_node("coin")
            network.add_cpds(TabularCPD("coin", 2, [[1 - heads], [heads]]))
            yield ct.Hypothesis("only", network)

    assert ct.infer(Coin(U)).query("coin") == close(0.108)


def test_a_form_of_noise_is_refused():
    form = Shaped(lambda a: np.sin(1e9 * a) > 0, (U,))
    with pytest.raises(ct.NotConverged):
        ct.infer(ct.BlicketTheory(form), "A+*3")


@pytest.mark.parametrize("integrator", ["lattice", "panels", "sampling"])
def test_each_integrator_can_be_asked_for(integrator):
    usual = ct.infer(ct.BlicketTheory(ct.Sigmoid(stats.norm(), 2)), "A+*2").average.all[0]
    belief = Belief(usual.branch, usual.problem, integrator)
    on, off = (
        integrate.quad(lambda b, n=n: special.expit(2 * (n - b)) ** 2 * stats.norm.pdf(b), -9, 9)[0]
        for n in (1, 0)
    )
    assert belief.approximate == (integrator == "sampling")
    assert belief.marginals[0] == approx(on / (on + off), abs=4 * belief.error + 1e-8)
