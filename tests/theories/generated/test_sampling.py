"""Sampled choices against exact sums: the errors that are stated must be the true ones."""

import numpy as np
import pytest
from own_theories import ColouredKinds, Kinds, Relations, Strengths, features
from scipy import integrate, stats

import causal_theories as ct


class TwoReadings(ct.Theory):
    """Flipping every choice at once gives the same causes, so the posterior has two modes."""

    def generate(self, objects, choose):
        blicket = choose("blicket", 0.45, each=objects)
        inverted = choose("inverted", 0.3)
        return {"effect": ct.NoisyOr(0.95, 0.02).of({o: blicket[o] ^ inverted for o in objects})}


PROBLEMS = {
    "kinds": (Kinds(ct.Discrete([0.5, 2])), "AB+*3 BC-*3 CD+*2 DE+ E-*2 A+", None, "kind"),
    "features": (ColouredKinds(), "A+*5 B-*4", features(red=[1, 0, 1, None]), "power"),
    "pairs": (Relations(coarse=True), {"AB": [1, 1], "BA": [0, 0], "AC": [1, 0]}, None, "chance"),
    # No single flip leads from one mode to the other.
    "two modes": (TwoReadings(), "A+*6 B+*6 C-*6 D+*6 E-*6 F+*6", None, "blicket"),
}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_stated_errors_are_calibrated(problem):
    theory, trials, objects, choice = PROBLEMS[problem]
    exact = ct.infer(theory, trials, objects=objects)
    scores = []
    for seed in range(2):
        sampled = ct.infer(theory, trials, objects=objects, engine="sample", seed=seed)
        assert sampled.choices(choice).attrs["approximate"]
        assert 0 < sampled.error < 0.03
        gaps = sampled.choices(choice).to_numpy() - exact.choices(choice).to_numpy()
        scores += list((gaps / sampled.errors(choice).to_numpy())[abs(gaps) > 1e-9])
        scores.append((sampled.log_evidence - exact.log_evidence) / sampled.log_evidence.error)
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 2


def test_a_continuous_choice_has_the_posterior_of_a_conjugate_prior():
    posterior, exact = ct.infer(Strengths(0.3), "A+*6 A-*2"), stats.beta(3 + 6, 7 + 2)
    found, error = (
        posterior.choices("strength").loc["A"],
        posterior.errors("strength").loc["A", "mean"],
    )
    assert abs(found["mean"] - exact.mean()) < 4 * error < 0.02
    assert found["sd"] == pytest.approx(exact.std(), rel=0.1)
    draws = posterior.sample(3000, seed=0)["strength[A]"]
    assert draws.nunique() > 2000
    assert stats.kstest(draws, exact.cdf).statistic < 0.05


def test_a_step_in_a_continuous_field():
    posterior = ct.infer(Kinds(stats.expon()), "A+*4 B-*4")

    def density(concentration):
        return np.exp(ct.infer(Kinds(concentration), "A+*4 B-*4").log_evidence - concentration)

    above, below = (
        integrate.fixed_quad(np.vectorize(density), *ends, n=12)[0] for ends in ((1, 16), (0, 1))
    )
    assert posterior.expect(lambda concentration: concentration > 1) == pytest.approx(
        above / (above + below), abs=2e-3
    )


def test_the_best_sampled_hypotheses_have_their_true_priors():
    trials = "A+*9 B+*9 C-*9 D+*9 E-*9"
    exact, sampled = (
        ct.infer(Kinds(), trials, engine=engine).best() for engine in ("auto", "sample")
    )
    assert (sampled.name, sampled.prior) == (exact.name, pytest.approx(exact.prior))
    assert abs(sampled.posterior - exact.posterior) < 4 * sampled.posterior.error


def test_a_hypothesis_leaves_its_continuous_choices_open():
    best, exact = (
        ct.infer(Strengths(0.5), "AB+*3 AB-").best(),
        stats.beta(5, 5).rvs((2, 200_000), 0),
    )
    fails = (1 - exact).prod(0)
    weights = (1 - fails) ** 3 * fails
    both = best.network.get_cpds("effect").values[1, 1, 1]
    assert both == pytest.approx(np.average(1 - fails, weights=weights), abs=0.015)
    shares = [np.mean([t.outcome for t in ct.simulate(best, "A*200", seed=s)]) for s in range(30)]
    assert np.std(shares) > 0.09  # a fixed strength would give 0.035, and the posterior's is 0.14
