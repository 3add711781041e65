"""Draws come from the continuous posterior, and are held to its known distribution."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

U = stats.uniform()
COUNT = 20_000


def assert_drawn_from(values, cdf):
    assert len(np.unique(values)) > 0.99 * len(values)
    assert stats.kstest(values, cdf).pvalue > 0.001


def sample(form, trials, count=COUNT, **options):
    return ct.infer(ct.BlicketTheory(form), trials, **options).sample(count, seed=0)


@pytest.mark.parametrize(
    ("trials", "exact"),
    [
        ("", (1, 1)),
        ("A+", (2, 1)),
        ("A+*3 A-*40", (4, 41)),
        ("A+*600000 A-*400000", (600001, 400001)),
    ],
)
def test_one_parameter(trials, exact):
    draws = sample(ct.NoisyOr(U), trials, objects="A")
    assert_drawn_from(draws.strength, stats.beta(*exact).cdf)


def test_three_parameters():
    known = dict.fromkeys("AB", True)
    draws = sample(ct.ByCount([U, U, U]), "{}-*3 A+*2 A- AB+*6", known=known)
    for column, exact in zip(draws.columns[1:], [(1, 4), (3, 2), (7, 1)], strict=True):
        assert_drawn_from(draws[column], stats.beta(*exact).cdf)
    assert abs(draws.iloc[:, 1].corr(draws.iloc[:, 2])) < 4 / COUNT**0.5


def test_a_thin_curved_ridge():
    # x = (1 - w)(1 - b) is all but 0.3, and along that curve log(1 - w) is uniform.
    draws = sample(ct.NoisyOr(U, U), "A+*70000 A-*30000", 5000, known={"A": True})
    x = (1 - draws.strength) * (1 - draws.background)
    assert_drawn_from(x, stats.beta(30001, 70001).cdf)
    assert_drawn_from(np.log1p(-draws.strength) / np.log(x), U.cdf)


def test_no_draw_falls_past_a_step():
    draws = sample(ct.Threshold(stats.uniform(0, 20)), "ABCD+ ABC- ABD- ACD- BCD-")
    assert_drawn_from(draws.k, stats.uniform(3, 1).cdf)
    assert draws.k.min() > 3 and draws.k.max() <= 4


def test_no_draw_falls_past_a_kink():
    draws = sample(ct.Linear(U, U), "A-", known={"A": True})
    assert (draws.strength + draws.background).max() < 1
    assert_drawn_from(draws.strength, stats.beta(1, 3).cdf)


def test_a_disc():
    @dataclass(frozen=True, repr=False)
    class Disc(ct.Form):
        a: object
        b: object

        def probability(self, present, absent):
            return 1.0 * (np.hypot(self.a - 0.6, self.b - 0.3) < 0.05) * (present >= 1)

    draws = sample(Disc(U, U), "A+", 5000)
    radius = np.hypot(draws.a - 0.6, draws.b - 0.3) / 0.05
    assert radius.max() < 1
    assert_drawn_from(radius**2, U.cdf)
    assert_drawn_from(
        np.arctan2(draws.a - 0.6, draws.b - 0.3), stats.uniform(-np.pi, 2 * np.pi).cdf
    )


def test_structures_and_discrete_values_go_with_the_continuous_ones():
    draws = sample(ct.NoisyOr(U, ct.Discrete([0.0, 0.5])), "A+")
    cause = draws.structure == frozenset("A")
    quiet = draws.background == 0
    assert not (quiet & ~cause).any()
    assert (quiet & cause).mean() == approx(0.5 / 1.75, abs=0.012)
    assert_drawn_from(draws.strength[quiet], stats.beta(2, 1).cdf)
    assert_drawn_from(draws.strength[~cause], U.cdf)
    assert_drawn_from(draws.strength[cause & ~quiet], lambda w: (2 * w + w**2) / 3)


def test_a_joint_prior():
    form = ct.NoisyOr(*ct.joint(U, U, weight=lambda w, b: 1.0 * (w > b)))
    draws = sample(form, "", 5000, objects="A")
    assert (draws.strength > draws.background).all()
    assert_drawn_from(draws.background, stats.beta(1, 2).cdf)


def test_after_transfer_and_pickling():
    learned = ct.infer(ct.BlicketTheory(ct.NoisyOr(U)), "A+*5 A-*2").transfer()
    posterior = pickle.loads(pickle.dumps(ct.infer(learned, "B+")))
    assert_drawn_from(posterior.sample(COUNT, seed=0).strength, stats.beta(7, 3).cdf)


def test_single_draws_of_a_ridge():
    posterior = ct.infer(ct.BlicketTheory(ct.Linear(U, U)), "A+*500 A-*500", known={"A": True})
    values = [posterior.draw(seed).parameters for seed in range(100)]
    shares = [v["strength"] / (v["strength"] + v["background"]) for v in values]
    assert_drawn_from(shares, U.cdf)


@pytest.mark.parametrize(
    ("form", "trials", "exact"),
    [
        (ct.NoisyOr(U, U), "{}-*5 {}+", U),
        (ct.Linear(U, U), "A-", stats.beta(1, 3)),
        (ct.Threshold(stats.uniform(0, 20)), "A-", stats.uniform(1, 19)),
    ],
)
def test_intervals(form, trials, exact):
    posterior = ct.infer(ct.BlicketTheory(form), trials, objects="A", known={"A": True})
    first = posterior.parameters(0.8).drop(index="background", errors="ignore").iloc[0]
    assert [first.low, first.high] == approx(exact.interval(0.8), abs=0.01 * exact.std())


def test_simulations_of_a_hypothesis_share_its_parameters_between_links():
    known = {("x", "y"): True, ("y", "z"): True, ("x", "z"): False}
    posterior = ct.infer(ct.GraphTheory(form=ct.NoisyOr(U)), objects=[*"xyz"], known=known)
    best = posterior.best()
    rates = [
        ct.simulate(best, [{"x": 1}] * 50, seed=seed).to_frame().z.mean() for seed in range(250)
    ]
    assert posterior.query("z", do={"x": 1}) == approx(1 / 3, abs=1e-4)
    assert np.mean(rates) == approx(1 / 3, abs=3 * stats.sem(rates))
