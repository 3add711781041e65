"""Every way to give a prior means what it says."""

import pickle
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct


def prior_mean(prior):
    posterior = ct.infer(ct.BlicketTheory(ct.Sigmoid(prior, 1)), objects="A")
    return posterior.parameters().loc["bias", "mean"]


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        (ct.Discrete(pd.Series({0.2: 0.9, 0.8: 0.1})), 0.26),
        (ct.Discrete(pd.Series({1: 0.9, 2: 0.1})), 1.1),
        (ct.Discrete(pd.Series([3, 1], [0.2, 0.8], name="weight")), 0.35),
        (ct.Discrete(pd.Series([1, 1, 2], [0.2, 0.2, 0.8])), 0.5),
        (ct.Discrete(pd.Series([0, 0, 0, 1]).value_counts()), 0.25),
        (ct.Discrete(pd.Series([0.1, 0.1, 0.1, 0.9])), 0.3),
        (ct.Discrete([0.1, 0.1, 0.1, 0.9]), 0.3),
        (ct.Discrete(np.array([1, 1, 4])), 2),
        (ct.joint(pd.Series({(1, 5): 3, (2, 5): 1}))[0], 1.25),
        (stats.rv_discrete(values=([1, 2], [0.5, 0.5]))(loc=1), 2.5),
        (stats.rv_discrete(values=([0.1, 0.2], [0.25, 0.75]))(loc=0.1), 0.275),
        (stats.rv_discrete(values=([1, 2], [0.5, 0.5])), 1.5),
        (stats.poisson(2, loc=0.1), 2.1),
        (stats.binom(3, 0.5, loc=0.5), 2),
        (stats.randint(-2, 2), -0.5),
    ],
)
def test_the_mean_of_a_finite_prior(prior, mean):
    assert prior_mean(prior) == approx(mean)


@pytest.mark.parametrize(
    "series", [pd.Series({0: 0.2, 1: 0.8}), pd.Series([0.1, 0.4], [3, 7], name="rate")]
)
def test_a_series_that_could_be_values_or_weights_is_refused(series):
    with pytest.raises(ct.BadInput, match=r"list\(series\)"):
        ct.Discrete(series)


@pytest.mark.parametrize(
    ("strength", "mean"),
    [
        (stats.truncnorm(-3, 7, 0.3, 0.1), stats.truncnorm(-3, 7, 0.3, 0.1).mean()),
        (stats.uniform(0.1 + 0.2, 0.7000000000000002), 0.65),
        (ct.Discrete([0.3 - 3 * 0.1, 1 + 2e-16]), 0.5),
        (0.3 - 3 * 0.1, 0),
    ],
)
def test_rounding_does_not_carry_a_probability_out_of_range(strength, mean):
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(strength), 1), objects="A")
    assert posterior.predict("A") == approx(mean, abs=1e-4)


def test_a_prior_that_is_really_out_of_range_is_refused():
    with pytest.raises(ct.BadInput, match="runs from -1e-06"):
        ct.NoisyOr(stats.uniform(-1e-6, 0.5))


@pytest.mark.parametrize("strength", [{0: 0.2, 1: 0.7}, pd.Series({"0": 0.2, "1": 0.7})])
def test_the_keys_of_a_mapping_are_names(strength):
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(strength), 1), objects=[0, 1])
    assert posterior.predict([1]) == approx(0.7)


def test_later_edits_to_a_container_change_nothing():
    @dataclass(frozen=True)
    class Listed(ct.Form):
        table: list

        def probability(self, present, absent):
            return np.where(present > 0, self.table[1], self.table[0])

    table = [0.1, 0.8]
    forms = defaultdict(None, x=Listed(table), y=Listed(table))
    posterior = ct.infer(ct.GraphTheory(form=forms), {"x": [1, 1, 0], "y": [1, 1, 0]})
    before = posterior.edges()
    table[1], forms["y"] = 0.2, ct.NoisyOr(0.1, 0.5)
    assert posterior.update([]).edges().equals(before)


def test_a_posterior_with_a_lambda_in_its_prior_pickles():
    w, b = ct.joint(stats.uniform(), stats.uniform(), weight=lambda w, b: w * (1 - b))
    theory = ct.BlicketTheory(ct.NoisyOr(w, b))
    posterior = ct.infer(theory, "A+ B-")
    copies = pickle.loads(pickle.dumps((theory, posterior, posterior.transfer())))
    assert ct.infer(copies[0], "A+ B-").predict("A") == posterior.predict("A")
    assert copies[1].predict("A") == posterior.predict("A")
    assert (
        ct.infer(copies[2], "C+").log_evidence == ct.infer(posterior.transfer(), "C+").log_evidence
    )
