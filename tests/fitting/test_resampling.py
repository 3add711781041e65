"""Bootstraps, cross-validation, simulation and recovery, alone and on several workers."""

import os
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories import fitting

RATE = {"rate": (0.05, 0.95)}
DESIGN = ct.Study({"blocking": ct.Condition("AB+ A+"), "pair": ct.Condition("AB+")}, scale=(0, 100))
Y = np.array([[22, 31, 40], [35, 50, 41], [28, 30, 47], [52, 44, 60], [33, 39, 36.0]])


def detector(rate):
    return ct.BlicketTheory(ct.ActivationLaw(), base_rate=rate)


def rated(y=Y):
    """Participants by conditions. Each prediction is the base rate, so an estimate is a mean."""
    table = pd.DataFrame(y).rename_axis(index="participant", columns="condition")
    table = table.stack(future_stack=True)  # which keeps missing values under pandas 2 as well
    conditions = dict.fromkeys(range(y.shape[1]), ct.Condition("AB+ A+"))
    return ct.Study(conditions, table.reset_index(name="response").assign(object="B"), (0, 100))


@dataclass
class Average:
    """A baseline that is made from the responses."""

    mean: float = 0
    parameter_count = 1

    def learn(self, study):
        return Average(study.responses["response"].mean() / 100)

    def ratings(self, condition):
        return {"B": self.mean}


@pytest.mark.parametrize(("by", "axis"), [("condition", 0), ("participant", 1)])
def test_cross_validation_never_sees_what_it_predicts(by, axis):
    others = (Y.sum() - Y.sum(axis, keepdims=True)) / (Y.size - Y.shape[axis])
    fits = {"theory": ct.fit(detector, rated(), RATE), "average": ct.fit(Average(), rated())}
    table = fitting.compare(fits, by)
    assert list(table["cv_mse"]) == approx([((Y - others) ** 2).mean()] * 2)
    assert list(table["mse"]) == approx([Y.var()] * 2)
    assert table["bic"]["theory"] == approx(table["bic"]["average"])


def test_cross_validation_within_each_participant():
    found = ct.fit(detector, rated(), RATE, by="participant")
    others = (Y.sum(1, keepdims=True) - Y) / 2
    assert list(found.cross_validate().runs["prediction"]) == approx(others.ravel())
    with pytest.raises(ct.BadInput, match="its own fit"):
        found.cross_validate("participant")


def test_folds_keep_a_participant_whole():
    runs = ct.fit(detector, rated(), RATE).cross_validate("participant", folds=2).runs
    assert sorted(runs.groupby("fold").size()) == [6, 9]
    assert (runs.groupby("participant")["fold"].nunique() == 1).all()


def test_only_like_fits_are_compared():
    with pytest.raises(ct.BadInput, match="different responses"):
        fitting.compare({"a": ct.fit(Average(), rated()), "b": ct.fit(Average(), rated(Y + 1))})


@pytest.mark.parametrize(
    ("over", "units"), [(None, Y.mean(1)), ("condition", Y.mean(0)), ("model", Y.ravel())]
)
def test_bootstrap_of_a_mean_is_students_interval(over, units):
    found = ct.fit(detector, rated(), RATE, starts=1).bootstrap(300, over=over, level=0.9)
    row, se = 100 * found.table.loc["rate"], stats.sem(units)
    assert row["estimate"] == approx(Y.mean())
    assert row["se"] == approx(se, rel=0.12)  # three standard errors of an sd from 300 samples
    width = 2 * se * stats.t.ppf(0.95, len(units) - 1)
    assert row["high"] - row["low"] == approx(width, rel=0.15)  # the same, of two percentiles


def test_bootstrap_of_each_participant():
    y = np.array([[30, 32, 28, 30], [30, 50, 70, 50], [40, np.nan, np.nan, np.nan]])
    found = ct.fit(detector, rated(y), RATE, by="participant", starts=1).bootstrap(60)
    assert list(100 * found.table["se"]) == approx(stats.sem(y[:2], axis=1), rel=0.3)
    assert len(found.failures) == 60 and "60 failed" in repr(found)


def test_probability_matching():
    # After AB+, the base rates 0.2 and 0.8 have the posterior 0.36 : 0.96.
    theory, pair = detector(ct.Discrete([0.2, 0.8])), DESIGN.select("pair")
    simulated = fitting.simulate_study(theory, pair, 2000, matching=True, step=1, seed=0)
    ratings = simulated.responses.pivot(index="participant", columns="object", values="response")
    assert ratings["A"].equals(ratings["B"]) and "simulated" in repr(simulated)
    shares = ratings["A"].value_counts(normalize=True).to_dict()
    assert shares == approx({round(100 / 1.8): 3 / 11, round(100 / 1.2): 8 / 11}, abs=0.03)


def test_simulated_answers_follow_the_lapse():
    design = ct.Study(DESIGN.conditions).select("blocking")
    study = fitting.simulate_study(
        detector(0.25), design, 3000, response=fitting.Bernoulli(lapse=0.2), seed=0
    )
    assert list(study.means().responses["response"]) == approx([0.9, 0.3], abs=0.025)
    with pytest.raises(ct.BadInput, match="give 'lapse' a number"):
        fitting.simulate_study(detector(0.25), design, response="bernoulli")
    assert list(
        fitting.recover_parameters(detector, study, RATE, 2, participants=30).table.index
    ) == ["rate", "lapse"]


def test_parameter_recovery():
    design = DESIGN.select("blocking", object="B")
    found = fitting.recover_parameters(
        detector,
        design,
        {"rate": stats.beta(9, 9)},
        100,
        participants=25,
        response=fitting.Identity(sd=5),
        starts=1,
    )
    assert found.table.loc["rate", "rmse"] == approx(0.05 / 5, rel=0.22)
    assert found.runs["true"].std() == approx(stats.beta(9, 9).std(), rel=0.22)


def test_model_recovery():
    noisy = ct.BlicketTheory(ct.NoisyOr(0.3, 0.3))
    # At a high base rate the law rates B alike in both conditions, as the average does.
    law = (detector, {"rate": (0.05, 0.5)})
    models = {"law": law, "noisy": noisy, "twin": noisy, "average": Average()}
    found = fitting.recover_models(models, DESIGN.select(object="B"), 6, participants=20, sd=1)
    expected = [[1, 0, 0, 0], [0, 0.5, 0.5, 0], [0, 0.5, 0.5, 0]]
    assert found.table.values.tolist() == expected


def everything(n_jobs):
    def model(rate):
        return ct.BlicketTheory(ct.ActivationLaw(), base_rate=rate)

    study = rated(np.vstack([Y, np.full(3, np.nan)]))
    apart = ct.fit(model, study, RATE, by="participant", n_jobs=n_jobs)
    together = ct.fit(model, study, RATE, response="linear")
    models = {"law": (model, RATE), "fixed": model(0.5)}
    return [
        apart.parameters,
        apart.failures,
        ct.fit(model, study, RATE).bootstrap(6, n_jobs=n_jobs).runs,
        together.cross_validate(n_jobs=n_jobs).runs,
        fitting.recover_parameters(model, DESIGN, RATE, 4, n_jobs=n_jobs).runs,
        fitting.recover_models(models, DESIGN, 2, n_jobs=n_jobs).runs,
    ]


def test_any_number_of_workers():
    for alone, shared in zip(everything(1), everything(2), strict=True):
        assert alone.equals(shared) and len(alone)


def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    # Even with no dashboard, the scheduler would take port 8787 for its health checks.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        found = everything(None)
        used = fitting.each(lambda _: os.getpid(), dict.fromkeys(range(8))).results
        assert set(used.values()) <= set(client.run(os.getpid).values())
    for alone, shared in zip(everything(1), found, strict=True):
        assert alone.equals(shared)


def test_held_out_ratings_follow_the_predictive_density_of_a_mean():
    """Integrate a flat mean and a scaled inverse chi-square variance on a grid."""
    runs = ct.fit(detector, rated(Y[:1]), RATE).cross_validate().runs
    mean, sd = np.linspace(-3000, 3000, 6001)[:, None], np.geomspace(1, 1000, 300)
    weights = np.exp(-(10**2) / (2 * sd**2)) / sd * stats.norm.pdf(22, mean, sd)
    weights *= stats.norm.pdf(31, mean, sd)
    expected = (weights * stats.norm.pdf(40, mean, sd)).sum() / weights.sum()
    assert runs["log_likelihood"].iloc[2] == approx(np.log(expected), abs=1e-3)


@pytest.mark.parametrize("spread, best", [(20, "each"), (0, "one")])
def test_held_out_likelihood_finds_the_true_model_from_three_ratings_each(spread, best):
    rng = np.random.default_rng(0)
    study = rated(rng.normal(50 + spread * np.linspace(-1.5, 1.5, 20)[:, None], 5, (20, 3)))
    fits = {"each": ct.fit(detector, study, RATE, by="participant")}
    fits["one"] = ct.fit(detector, study, RATE)
    assert fitting.compare(fits, "condition")["cv_log_likelihood"].idxmax() == best


def test_a_lapse_rate_of_zero_does_not_rule_out_a_held_out_answer():
    answers = pd.DataFrame({"participant": 1, "condition": range(4), "response": [1, 1, 1, 0]})
    conditions = dict.fromkeys(range(4), ct.Condition("A+"))
    study = ct.Study(conditions, answers.assign(object="A"))
    runs = ct.fit(detector(0.5), study).cross_validate().runs
    assert runs["log_likelihood"].iloc[3] == approx(np.log(1 / 4 / 2), abs=1e-3)


def test_a_participant_with_one_condition_is_left_out_for_every_model():
    y = Y.copy()
    y[0, 1:] = np.nan
    study = rated(y)
    fits = {"each": ct.fit(detector, study, RATE, by="participant")}
    fits["one"] = ct.fit(detector, study, RATE)
    table = fitting.compare(fits, "condition")
    assert table["cv_n"].tolist() == [12, 12]
    for name, fit in fits.items():
        others = fit.cross_validate().runs.query("participant != 0 and participant != '0'")
        assert table.loc[name, "cv_log_likelihood"] == approx(others["log_likelihood"].sum())


def test_a_study_names_the_place_in_the_file_of_responses_read_before(tmp_path):
    (tmp_path / "wide.csv").write_text("subject,q1\nP1,30\n")
    responses = ct.read_responses(tmp_path / "wide.csv", design={"q1": ("blocking", "B")})
    with pytest.raises(ct.BadInput, match=r"^\S*wide.csv, row 2, column 'q1': the response 30"):
        ct.Study(DESIGN.conditions, responses)


def test_the_multiprocessing_backend_and_a_numpy_count_of_workers():
    alone = ct.fit(detector, rated(), RATE, by="participant")
    with joblib.parallel_config(backend="multiprocessing"):
        model = lambda rate: detector(rate)  # noqa: E731, since plain pickle cannot send a lambda
        shared = ct.fit(model, rated(), RATE, by="participant", n_jobs=np.int64(2))
    assert shared.parameters.equals(alone.parameters)


@pytest.mark.parametrize("ratings", [2, 3, 5])
@pytest.mark.parametrize(("spread", "best"), [(25, "each"), (0, "one")])
def test_bic_finds_the_true_model_from_a_few_ratings_each(spread, best, ratings):
    rates = 50 + spread * np.linspace(-1.5, 1.5, 20)[:, None]
    study = rated(np.random.default_rng(1).normal(rates, 4, (20, ratings)))
    fits = {"each": ct.fit(detector, study, RATE, by="participant")}
    fits["one"] = ct.fit(detector, study, RATE)
    assert fitting.compare(fits)["delta_bic"].idxmin() == best


def test_simulated_studies_are_fresh_unless_seeded():
    def ratings(**seed):
        return fitting.simulate_study(detector(0.5), DESIGN, 2, sd=5, **seed).responses

    assert not ratings().equals(ratings()) and ratings(seed=1).equals(ratings(seed=1))


def test_matching_draws_from_the_continuous_posterior():
    # Under a uniform prior, A+ leaves the base rate with Beta(2, 1). It is the rating of G.
    design = ct.Study({"c": ct.Condition("A+", objects="AG")}).select(object="G")
    people = fitting.simulate_study(detector(stats.uniform()), design, 400, matching=True, seed=0)
    ratings = people.responses["response"]
    assert ratings.nunique() == 400 and stats.kstest(ratings, stats.beta(2, 1).cdf).pvalue > 0.01


@pytest.mark.parametrize(
    "theory",
    [
        detector(0.3),
        ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.1), ct.Discrete([0.2, 0.6])),
        ct.Mixture({"any": detector(stats.uniform()), "noisy": ct.BlicketTheory(ct.NoisyOr(0.7))}),
        ct.NoisyLogical(),
    ],
)
def test_matching_in_a_batch_equals_inferring_for_each_person(theory):
    # A question that is a function is answered by an inference under each person's draw.
    slowly = {name: lambda posterior, name=name: posterior.causes()[name] for name in "DE"}
    found = []
    for questions in (None, slowly):
        condition = ct.Condition("DE+ D+", training="A+ B-", questions=questions)
        rows = pd.DataFrame({"condition": "c", "object": ["E", "D"], "response": 0.5})
        design = ct.Study({"c": condition}, rows)
        found.append(fitting.simulate_study(theory, design, 8, matching=True, seed=1).responses)
    assert found[0]["response"].tolist() == approx(found[1]["response"].tolist(), abs=1e-6)
