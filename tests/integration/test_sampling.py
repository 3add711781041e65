"""The sampler's answers and its errors, against exact ones."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories.integration import sampling
from causal_theories.theories.blickets import problem as causes

NAMES = [f"X{i}" for i in range(12)]


def sampled(monkeypatch, *args, **options):
    with monkeypatch.context() as patch:
        patch.setattr(causes, "MAX_WORK", 0)
        return ct.infer(*args, objects=NAMES, **options)


def dense(form, count=8):
    tests = [np.compress(row, NAMES) for row in np.random.default_rng(1).random((count, 12)) < 0.4]
    truth = ct.infer(
        ct.BlicketTheory(form), objects=NAMES, known={n: n in NAMES[:3] for n in NAMES}
    )
    return ct.simulate(truth.draw(0), tests, seed=0)


# Either the even objects are the causes or the odd ones are, with nothing between.
TWO_MODES = [([a, b], True) for a, b in zip(NAMES, NAMES[1:] + NAMES[:1])]
CASES = {
    "noisy": (ct.BlicketTheory(ct.NoisyOr(0.7, 0.1), 0.3), dense(ct.NoisyOr(0.7, 0.1))),
    "deterministic": (ct.BlicketTheory(ct.Threshold(2), 0.3, max_causes=5), dense(ct.Threshold(2))),
    "two modes": (ct.BlicketTheory(ct.ByCount([0, 1, 0])), TWO_MODES),
    "absent causes": (ct.BlicketTheory(ct.AllCauses(), 0.3), [(NAMES[:8], 1), (NAMES[3:], 0)]),
    "uncertain": (
        ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.1), ct.Discrete([0.2, 0.6])),
        dense(ct.NoisyOr(0.7, 0.1)),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_errors_are_calibrated(case, monkeypatch):
    theory, trials = CASES[case]
    exact, scores = ct.infer(theory, trials, objects=NAMES), []
    uncertain = exact.causes().between(0.01, 0.99)
    for seed in range(12):
        found = sampled(monkeypatch, theory, trials, seed=seed)
        assert found.method == "sampling" and found.error < 0.05
        assert found.log_evidence == approx(exact.log_evidence, abs=0.4)
        scores += list(((found.causes() - exact.causes()) / found.errors())[uncertain])
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.5
    assert np.abs(scores).max() < 5


def test_every_query_works_on_a_sample(monkeypatch):
    theory, trials = CASES["uncertain"]
    exact, found = ct.infer(theory, trials, objects=NAMES), sampled(monkeypatch, theory, trials)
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


def test_replicates_that_disagree_raise(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_ERROR", 1e-4)
    with pytest.raises(ct.NotConverged, match="disagree"):
        sampled(monkeypatch, *CASES["two modes"])


def test_dense_trials_are_sampled_unless_exact_is_asked():
    names, rng = [f"X{i}" for i in range(60)], np.random.default_rng(0)
    theory = ct.BlicketTheory(ct.Sigmoid(3, 1), 0.1)
    trials = ct.simulate(theory, [rng.choice(names, 30, replace=False) for _ in range(30)])
    assert ct.infer(theory, trials).approximate
    with pytest.raises(ct.TooLarge, match="limit"):
        ct.infer(theory, trials, engine="exact")
