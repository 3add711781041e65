"""Integrals over parameters, on posteriors that a fixed grid gets wrong."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special, stats

import causal_theories as ct

U = stats.uniform()


def close(expected):
    return approx(expected, abs=1e-4)


def logistic(log_odds):
    return float(special.expit(log_odds))


@pytest.mark.parametrize(("a", "b"), [(0.05, 0.05), (0.5, 3), (300, 2), (1, 1)])
@pytest.mark.parametrize(("hits", "misses"), [(0, 0), (3, 0), (40, 9960), (600_000, 400_000)])
def test_a_beta_prior_is_conjugate(a, b, hits, misses):
    if (a, hits) == (300, 40):
        a = 100  # the posterior is then at the prior's quantile 1e-185
    trials = [f"A{sign}*{n}" for sign, n in (("+", hits), ("-", misses)) if n]
    theory = ct.BlicketTheory(ct.NoisyOr(stats.beta(a, b)))
    posterior = ct.infer(theory, " ".join(trials), objects="A", known={"A": True})
    exact = stats.beta(a + hits, b + misses)
    assert posterior.predict("A") == close(exact.mean())
    assert posterior.log_evidence == close(special.betaln(*exact.args) - special.betaln(a, b))
    expected = [exact.mean(), exact.std(), *exact.interval(0.95)]
    assert list(posterior.parameters().loc["strength"]) == approx(expected, abs=0.05 * exact.std())


def test_a_gamma_prior_that_is_infinite_at_zero():
    gain = stats.gamma(0.1, scale=20)
    posterior = ct.infer(ct.BlicketTheory(ct.Sigmoid(0.5, gain)), "A+ A+")
    on, off = (
        integrate.quad(lambda u, s=s: special.expit(s * gain.ppf(u)) ** 2, 0, 1)[0]
        for s in (0.5, -0.5)
    )
    assert posterior.causes()["A"] == close(on / (on + off))


@pytest.mark.parametrize(("base_rate", "size"), [(0.5, 10_000), (U, 10_000), (0.5, 1_000_000)])
def test_a_curved_ridge(base_rate, size):
    # (1 - w)(1 - b) has the density -ln x, whose moments are derivatives of the beta function.
    hits, misses = 7 * size // 10, 3 * size // 10
    theory = ct.BlicketTheory(ct.NoisyOr(U, U), base_rate)
    posterior = ct.infer(theory, f"A+*{hits} A-*{misses}")
    odds = special.digamma(size + 2) - special.digamma(misses + 1)
    assert posterior.causes()["A"] == close(odds / (1 + odds))
    exact = special.betaln(hits + 1, misses + 1) + math.log((1 + odds) / 2)
    assert posterior.log_evidence == close(exact)


def test_a_sheet_in_three_parameters():
    # With a uniform miss rate too, P(effect) = m (1 - x) has the density Li₂(1) - Li₂(p).
    theory = ct.BlicketTheory(ct.NoisyOr(U, U, miss=U))
    posterior = ct.infer(theory, "A+*7000 A-*3000")
    p = stats.beta(7001, 3001)
    within = {"lb": 0.65, "ub": 0.75}
    on = p.expect(lambda x: special.spence(0) - special.spence(1 - x), **within)
    off = p.expect(lambda x: -np.log(x), **within)
    assert posterior.causes()["A"] == close(on / (on + off))


@pytest.mark.parametrize("share", [0.5, 0.513, 0.52, 0.535])
def test_a_narrow_mode_beside_a_broad_one(share):
    hits = round(10_000 * share)
    theory = ct.BlicketTheory(ct.ByCount([0.5, stats.beta(1, 2)]))
    posterior = ct.infer(theory, f"A+*{hits} A-*{10_000 - hits}")
    odds = special.betaln(1 + hits, 10_002 - hits) - special.betaln(1, 2) + 10_000 * math.log(2)
    assert posterior.causes()["A"] == close(logistic(odds))


def test_two_narrow_modes():
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(U)), "AB+*7500 AB-*2500")
    one, two = special.betaln(7501, 2501), special.betaln(7501, 2500.5) - math.log(2)
    assert posterior.probability({"A", "B"}) == close(logistic(two - one - math.log(2)))


@pytest.mark.parametrize("hits", [3, 10_000])
def test_a_kink(hits):
    posterior = ct.infer(ct.BlicketTheory(ct.Linear(U, U), U), f"A+*{hits}")
    on, off = 0.5 + 1 / (hits + 2), 1 / (hits + 1)
    assert posterior.causes()["A"] == close(on / (on + off))
    assert posterior.log_evidence == close(math.log((on + off) / 2))


def test_steps():
    theory = ct.BlicketTheory(ct.Threshold(stats.expon()))
    known = dict.fromkeys("ABC", True)
    assert ct.infer(theory, objects="ABC", known=known).predict("AB") == close(1 - math.exp(-2))
    posterior = ct.infer(theory, "A- ABC+", known=known)
    assert posterior.predict("AB") == close((1 - math.exp(-1)) / (1 - math.exp(-2)))


def test_transferred_and_then_contradicted():
    theory = ct.BlicketTheory(ct.NoisyOr(U))
    learned = ct.infer(theory, "A+*1000 A-*2").transfer()
    posterior = ct.infer(learned, "B+ B-*3000")
    assert posterior.predict("B") == close(1002 / 4005)
    given_a_cause = special.betaln(1002, 3003) - special.betaln(1001, 3)
    assert posterior.log_evidence == close(given_a_cause + math.log(0.5))


def test_past_the_reach_of_the_prior_is_an_error():
    theory = ct.BlicketTheory(ct.NoisyOr(stats.beta(5000, 1)))
    with pytest.raises(ct.NotConverged, match="wider prior"):
        ct.infer(theory, "A+ A-*100000")


@pytest.mark.parametrize(
    "prior",
    [stats.poisson(1), stats.randint(1, 4), stats.cauchy(1), stats.lognorm(2), stats.triang(0.3)],
    ids=lambda prior: prior.dist.name,
)
def test_any_distribution(prior):
    posterior = ct.infer(ct.BlicketTheory(ct.Sigmoid(prior, 2)), "A+")
    on, off = (prior.expect(lambda b, n=n: special.expit(2 * (n - b))) for n in (1, 0))
    assert posterior.causes()["A"] == close(on / (on + off))


def test_four_parameters_are_sampled_with_a_stated_error():
    theory = ct.BlicketTheory(ct.ByCount([stats.beta(1, 3), U, U, U]))
    trials, known = "{}-*3 A+*2 A- AB+*30 ABC-*500 D+", dict.fromkeys("ABC", True)
    posterior = ct.infer(theory, trials, known=known)
    assert posterior.approximate and "approximate" in posterior.causes().name
    assert 0 < posterior.error < 0.005
    assert posterior.causes()["D"] == approx(0.6 / (0.6 + 1 / 7), abs=4 * posterior.error)
    assert posterior.predict("AB") == approx(31 / 32, abs=0.003)
    assert posterior.causes().equals(ct.infer(theory, trials, known=known).causes())
    with pytest.raises(ct.TooLarge, match="4 continuous"):
        ct.infer(theory, trials, engine="exact")


def test_a_sliver_beside_a_kink():
    # Below 1, the sum of two uniforms has the density p.
    posterior = ct.infer(ct.BlicketTheory(ct.Linear(U, U)), "A+*1000 A-")
    on, off = special.beta(1002, 2), special.beta(1001, 2)
    assert posterior.causes()["A"] == close(on / (on + off))
    assert posterior.log_evidence == close(math.log((on + off) / 2))
