"""Fits to simulated choices whose parameters are known."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import causal_theories as ct


def simulated(weight, temperature, lapse, trials, seed, normalise="raw"):
    """Choices among three to six options, from scores ``a`` and ``b``, with their true chances."""
    rng, rows = np.random.default_rng(seed), []
    for trial in range(trials):
        raw = rng.random((rng.integers(3, 7), 2)) * rng.uniform(0.5, 2)
        seen = {"raw": raw, "sum": raw / raw.sum(0), "range": (raw - raw.min(0)) / np.ptp(raw, 0)}
        pull = np.exp(seen[normalise] @ [weight, 1 - weight] / temperature)
        chances = (1 - lapse) * pull / pull.sum() + lapse / len(pull)
        pick = rng.choice(len(pull), p=chances)
        rows += [(trial, i == pick, *raw[i], chances[i]) for i in range(len(pull))]
    return pd.DataFrame(rows, columns=["trial", "chosen", "a", "b", "chance"])


@pytest.mark.parametrize("normalise", ["raw", "sum", "range"])
def test_known_parameters_are_recovered(normalise):
    table = simulated(0.7, 0.05, 0.15, 2500, 0, normalise).sample(frac=1, random_state=0)
    fit = ct.fit_choices(table, ["a", "b"], normalise=normalise)
    expected = {"a": 0.7, "b": 0.3, "temperature": 0.05, "lapse": 0.15}
    assert fit.parameters.to_dict() == pytest.approx(expected, rel=0.2)
    assert 0 <= fit.log_likelihood - np.log(table["chance"][table["chosen"]]).sum() < 8
    predictions = fit.predictions
    a, _, temperature, lapse = fit.parameters
    at_estimates = simulated(a, temperature, lapse, 20, 0, normalise)["chance"]
    assert predictions["prediction"][at_estimates.index].to_numpy() == pytest.approx(at_estimates)
    assert np.log(predictions["prediction"][table["chosen"]]).sum() == pytest.approx(
        fit.log_likelihood
    )
    assert fit.bic == pytest.approx(3 * math.log(2500) - 2 * fit.log_likelihood)


def test_the_units_of_a_score_do_not_change_the_fit():
    table = simulated(0.5, 0.1, 0, 200, 1)
    plain = ct.fit_choices(table, ["a", "b"], lapse=0)
    scaled = ct.fit_choices(table.assign(a=table["a"] * 1e6, c=3), ["a", "b", "c"], lapse=0)
    assert scaled.aic == pytest.approx(plain.aic) and scaled.parameters["c"] == 0


def test_each_participant_and_cross_validation():
    people = {"ann": simulated(1, 0.1, 0, 60, 2), "bo": simulated(0, 0.1, 0, 60, 3)}
    table = pd.concat(people, names=["who"]).reset_index(0)
    fit = ct.fit_choices(table, ["a", "b"], by="who", lapse=stats.beta(2, 20))
    assert fit.parameters.loc["ann", "a"] > 0.8 and fit.parameters.loc["bo", "b"] > 0.8
    assert pickle.loads(pickle.dumps(fit)).scores.equals(fit.scores) and fit.failures.empty
    assert "120 choices by who" in repr(fit) and "temperature" in fit._repr_html_()
    assert ct.fit_choices(table, "a").scores["n"] == 120
    strategies = {"a": "a", "b": ["b"], "random": []}
    held = ct.compare_strategies(table, strategies, by="who", folds=3)
    assert held.idxmax(axis=1).to_dict() == {"ann": "a", "bo": "b"}
    assert held["random"].to_numpy() == pytest.approx(fit.scores["chance"] / 60)
    assert held.loc["ann", "a"] < ct.fit_choices(people["ann"], "a").log_likelihood / 60
    lone = pd.concat([table, people["bo"].query("trial == 0").assign(who="cy")])
    with pytest.warns(UserWarning, match="'cy' is left out"):
        assert len(ct.compare_strategies(lone, {"random": []}, by="who")) == 2


def test_the_temperature_of_a_simulated_learner_is_recovered():
    theory = ct.BlicketTheory(ct.NoisyOr(0.9, 0.05))
    played = ct.simulate_learner(theory, "ABC", policy="softmax", budget=6, episodes=60, seed=0)
    options = ct.replay(theory, played.trials, by="episode", options=True)
    fit = ct.fit_choices(options, ["gain", "positive_testing"], lapse=0)
    assert fit.parameters["gain"] / fit.parameters["temperature"] == pytest.approx(10, rel=0.2)


GOOD = pd.DataFrame({"trial": [1, 1, 2, 2], "chosen": [1, 0, 0, 1], "a": [1, 0, -1, 2]})


@pytest.mark.parametrize(
    ("table", "given", "message"),
    [
        (GOOD.assign(chosen=[1, 1, 0, 1]), {}, "2 options are chosen where trial = 1"),
        (GOOD.assign(chosen=[1, 0, 0, None]), {}, "True or False"),
        (GOOD.assign(a=[1, None, 0, 1]), {}, "Row 1 has nan"),
        (GOOD.rename(columns={"trial": "step"}), {}, "trial="),
        (GOOD, {"normalise": "sum"}, "negative"),
        (GOOD, {"lapse": (0, 2)}, "between 0 and 1"),
        (GOOD[:0], {}, "a row for each option"),
    ],
)
def test_bad_tables(table, given, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.fit_choices(table, ["a"], **given)


def test_the_repr_says_when_an_estimate_is_at_a_bound():
    options = pd.DataFrame({"trial": [1, 1, 2, 2], "gain": [0, 1] * 2, "chosen": [0, 1] * 2})
    assert "lapse at a bound" in repr(ct.fit_choices(options, ["gain"]))


def test_people_are_pooled_only_on_request():
    people = {"ann": simulated(1, 0.1, 0, 30, 2), "bo": simulated(0, 0.1, 0, 30, 3)}
    table = pd.concat(people, names=["Subject ID"]).reset_index(0)
    apart, pooled = (
        ct.fit_choices(table, "a", lapse=0),
        ct.fit_choices(table, "a", lapse=0, pool=True),
    )
    assert type(apart) is ct.fitting.Fit and (apart.by, pooled.by) == ("Subject ID", None)
    alone = ct.fit_choices(people["ann"], "a", lapse=0)
    assert list(apart.parameters.loc["ann"]) == list(alone.parameters)
    assert list(ct.compare_strategies(table, {"random": []}).index) == ["ann", "bo"]
    assert ct.fitting.compare({"apart": apart, "pooled": pooled})["bic"].idxmin() == "apart"
    numbered = people["ann"].assign(id=people["ann"].groupby("trial").cumcount())
    assert ct.fit_choices(numbered, "a", lapse=0).by is None


def pairs(first_chosen, **scores):
    """Choices between two options. Each score is given for the first, and is 0 for the second."""
    count = len(first_chosen)
    columns = {
        name: np.ravel([np.broadcast_to(s, count), np.zeros(count)], "F")
        for name, s in scores.items()
    }
    chosen = np.ravel([first_chosen, np.logical_not(first_chosen)], "F")
    return pd.DataFrame({"trial": np.arange(2 * count) // 2, "chosen": chosen, **columns})


@pytest.mark.parametrize(
    ("table", "lapse", "unidentified"),
    [
        (pairs([1, 1, 0, 1, 1, 1, 0], a=[1] * 3 + [0] * 4, b=[0] * 3 + [1] * 4), 0, []),
        (pairs([1, 1, 0], a=1, b=2), 0, ["a", "b", "temperature"]),
        (pairs([1, 1, 0], a=1, b=1), 0, ["a", "b"]),
        (pairs([1, 1, 1], a=[1, 2, 1], b=[2, 1, 1]), 0, ["a", "b", "temperature"]),
        (pairs([0, 0, 1], a=1, b=[1, 2, 1]), 0, ["a", "b", "temperature"]),
        (pairs([1, 1, 0], a=1, b=0), 0, ["b"]),
        (pairs([1, 1, 0], a=1), (0, 1), ["temperature", "lapse"]),
    ],
)
def test_what_choices_cannot_identify(table, lapse, unidentified):
    fit = ct.fit_choices(table, list(table.columns[2:]), lapse=lapse)
    assert list(fit.identified.index[~fit.identified]) == unidentified
    assert all(f"{name} not identified" in repr(fit) for name in unidentified)


def test_a_fit_of_choices_is_resampled_like_any_other():
    # With one score of 1, the slope is the log odds of a binomial, whose error is known.
    fit = ct.fit_choices(pairs([1] * 300 + [0] * 100, a=1), "a", lapse=0)
    error = math.sqrt(1 / 300 + 1 / 100) / math.log(3) ** 2
    assert fit.bootstrap(100).table.loc["temperature", "se"] == pytest.approx(error, rel=0.25)
    assert fit.cross_validate("trial", folds=2).table["n"] == 400
    grid = fit.sensitivity({"temperature": [1], "lapse": [1]}, "log_likelihood")
    assert grid.iloc[0, 0] == pytest.approx(fit.scores["chance"])
    assert list(fit.means["prediction"]) == pytest.approx([0.75, 0.25], abs=1e-4)


def test_scores_from_a_sampled_posterior_mark_the_fit():
    table = GOOD.copy()
    table.attrs["approximate"] = True
    assert ct.fit_choices(table, "a", lapse=0).approximate
