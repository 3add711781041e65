"""The sampler's answers, errors and draws, against exact ones."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories.integration.annealing import anneal

NAMES = [f"X{i}" for i in range(12)]


def sampled(*args, **options):
    return ct.infer(*args, objects=NAMES, engine="sample", **options)


def dense(form, count=8):
    tests = [np.compress(row, NAMES) for row in np.random.default_rng(1).random((count, 12)) < 0.4]
    truth = ct.infer(
        ct.BlicketTheory(form), objects=NAMES, known={n: n in NAMES[:3] for n in NAMES}
    )
    return ct.simulate(truth.draw(seed=0), tests, seed=0)


def ring(names):
    """Each pair of neighbours works, which under EXACTLY_ONE says that they differ."""
    return [([a, b], True) for a, b in zip(names, names[1:] + names[:1])]


EXACTLY_ONE = ct.BlicketTheory(ct.ByCount([0, 1, 0]))
CASES = {
    "noisy": (ct.BlicketTheory(ct.NoisyOr(0.7, 0.1), 0.3), dense(ct.NoisyOr(0.7, 0.1))),
    "deterministic": (ct.BlicketTheory(ct.Threshold(2), 0.3, max_causes=5), dense(ct.Threshold(2))),
    "two modes": (EXACTLY_ONE, ring(NAMES)),
    "absent causes": (ct.BlicketTheory(ct.AllCauses(), 0.3), [(NAMES[:8], 1), (NAMES[3:], 0)]),
    "uncertain": (
        ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.1), ct.Discrete([0.2, 0.6])),
        dense(ct.NoisyOr(0.7, 0.1)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_errors_are_calibrated(case):
    theory, trials = CASES[case]
    exact, scores = ct.infer(theory, trials, objects=NAMES), []
    uncertain = exact.causes().between(0.01, 0.99)
    for seed in range(12):
        found = sampled(theory, trials, seed=seed)
        assert found.method == "sampling" and found.error < 0.05
        assert found.log_evidence == approx(exact.log_evidence, abs=0.4)
        scores += list(((found.causes() - exact.causes()) / found.errors())[uncertain])
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.5
    assert np.abs(scores).max() < 5


def test_each_object_keeps_its_own_base_rate():
    rates = {"A": 0.1, "B": 0.8, "C": 0.0, "D": 1.0, "E": stats.beta(1, 3)}
    theory = ct.BlicketTheory(ct.NoisyOr(0.7, 0.1), rates, max_causes=3)
    exact, found = (ct.infer(theory, "ABC+ AE- DE+", engine=name) for name in ("exact", "sample"))
    assert (abs(found.causes() - exact.causes()) < 4 * found.errors()).all()
    assert found.log_evidence == approx(exact.log_evidence, abs=4 * found.log_evidence.error)
    with pytest.raises(ct.ImpossibleEvidence, match="trial 2"):
        ct.infer(ct.BlicketTheory(ct.ActivationLaw(), rates), "ABDE+ C+", engine="sample")


def test_every_query_works_on_a_sample():
    theory, trials = CASES["uncertain"]
    exact, found = ct.infer(theory, trials, objects=NAMES), sampled(theory, trials)
    found = pickle.loads(pickle.dumps(found))
    for ask in [
        lambda p: p.predict("X0X5"),
        lambda p: p.probability(lambda X1, X2: X1 or X2),
        lambda p: p.parameters().loc["strength", "mean"],
        lambda p: p.sample(2000, seed=0)["structure"].map(len).mean() / 12,
        lambda p: p.best().posterior,
        lambda p: ct.infer(p.transfer(), "A+ B-").causes()["A"],
    ]:
        assert ask(found) == approx(ask(exact), abs=0.04)
    assert found.best().network.check_model()
    assert "approximate" in repr(found) and found.hypotheses().attrs["approximate"]


def test_draws_are_continuous_and_go_with_their_structures():
    """A is a cause, of a strength that is Beta(2, 1). The other objects keep their prior."""
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform()))
    posterior = ct.infer(theory, "A+", objects=["A", *NAMES, *"BCDEFGHIJKLM"], engine="sample")
    draws = posterior.sample(10_000, seed=0)
    assert draws["strength"].nunique() > 9_950 and draws["structure"].nunique() > 9_950
    assert stats.kstest(draws["strength"], stats.beta(2, 1).cdf).pvalue > 0.01
    assert all("A" in structure for structure in draws["structure"])


@dataclass(frozen=True)
class TwoPeaks(ct.Form):
    """Works only when its setting is near .2, or in a window three times as wide near .8."""

    setting: object = 0.5

    def probability(self, present, absent):
        near = (abs(self.setting - 0.2) < 0.01) | (abs(self.setting - 0.8) < 0.03)
        return np.where(near, 0.9, 0.01) + 0 * present


def test_the_modes_of_a_parameter_get_their_weights():
    posterior = ct.infer(ct.BlicketTheory(TwoPeaks(stats.uniform())), "A+*6", engine="sample")
    assert posterior.log_evidence == approx(np.log(0.08 * 0.9**6), abs=0.1)
    assert (posterior.sample(4000, seed=0)["setting"] > 0.5).mean() == approx(0.75, abs=0.03)


def test_with_nothing_to_sample_the_answer_is_exact():
    theory = ct.GraphTheory(form=ct.NoisyOr({"x": 0.8, "y": 0.6}, 0.1))
    rows = pd.DataFrame({"x": [1], "y": [1]})
    found = ct.infer(theory, rows, engine="sample")
    assert not found.approximate and found.edges().equals(ct.infer(theory, rows).edges())


@pytest.mark.parametrize(
    ("theory", "trials", "first"),
    [
        (EXACTLY_ONE, ring(NAMES[:5]), 5),
        (ct.BlicketTheory(ct.Threshold(3)), [(NAMES[:8], True), (NAMES[:11], False)], 2),
        (ct.BlicketTheory(ct.NoisyOr(stats.uniform()), max_causes=1), "X0+ X1+", 2),
        (ct.BlicketTheory(ct.AllCauses()), [(NAMES[:8], True), (NAMES[:9], False)], 2),
    ],
)
def test_impossible_trials_are_named(theory, trials, first):
    with pytest.raises(ct.ImpossibleEvidence) as raised:
        sampled(theory, trials)
    assert raised.value.trial == first


def test_a_refuted_theory_loses_its_weight_in_a_mixture():
    either = ct.Mixture({"sure": EXACTLY_ONE, "noisy": CASES["noisy"][0]})
    assert sampled(either, "X0X1+ X0X1-").theories().tolist() == [0, 1]


def test_what_is_known_can_be_impossible():
    with pytest.raises(ct.ImpossibleEvidence, match="known="):
        sampled(*CASES["noisy"], known={"X0": "preventive"})


def test_rare_values_that_are_never_drawn_do_not_count_as_impossible():
    """Eight thresholds must each fall in a tenth of their prior."""
    effects = [f"y{i}" for i in range(8)]
    forms = {name: ct.Threshold(stats.uniform(0, 10)) for name in effects}
    theory = ct.GraphTheory([ct.Relation("x", name, 1.0) for name in effects], forms)
    trials = ct.Trials(pd.DataFrame([dict.fromkeys(["x", *effects], 1)]), do=["x"])
    with pytest.raises(ct.NotConverged, match="cannot show"):
        ct.infer(theory, trials)


def test_replicates_that_disagree_raise():
    """Only the last count of a parity check is worth much, so single flips cannot find the way."""
    names, rng = [f"X{i}" for i in range(24)], np.random.default_rng(0)
    theory = ct.BlicketTheory(ct.ByCount([0.001, 0.999] * 4))
    trials = ct.simulate(theory, [rng.choice(names, 7, False) for _ in range(30)], seed=0)
    with pytest.raises(ct.NotConverged, match="disagree"):
        ct.infer(theory, trials, engine="sample")


def test_dense_trials_are_sampled_unless_exact_is_asked():
    names, rng = [f"X{i}" for i in range(60)], np.random.default_rng(0)
    theory = ct.BlicketTheory(ct.Sigmoid(3, 1), 0.1)
    trials = ct.simulate(theory, [rng.choice(names, 30, replace=False) for _ in range(30)], seed=0)
    assert ct.infer(theory, trials).approximate
    with pytest.raises(ct.TooLarge, match="limit"):
        ct.infer(theory, trials, engine="exact")


def test_annealing_a_normal_likelihood():
    """Each of ten unknowns is measured as 1, with a standard deviation of .1."""
    rng = np.random.default_rng(0)
    points, log_evidence = anneal(
        lambda z: (stats.norm.logpdf(z, 1, 0.1).sum(0), 100 * (1 - z)),
        rng.normal(size=(10, 8, 256)),
        rng,
    )
    assert log_evidence.mean() == approx(10 * stats.norm.logpdf(1, 0, 1.01**0.5), abs=0.3)
    assert [points.mean(), points.var()] == approx([100 / 101, 1 / 101], rel=0.05)
