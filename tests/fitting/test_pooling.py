"""Partial pooling, against quadrature and against the populations that people were drawn from."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats
from scipy.special import expit, logit, logsumexp, softmax

import causal_theories as ct
from causal_theories import fitting
from causal_theories.fitting.covariates import read_covariates
from causal_theories.fitting.hierarchy import Hierarchy
from causal_theories.fitting.population_sampler import PopulationSampler
from causal_theories.fitting.unknowns import Unknown
from causal_theories.numerics import weighted_quantiles

RATE, SD = {"rate": (0, 1)}, 8
POOLED = {"by": "participant", "pooling": "partial"}
KNOWN_NOISE = POOLED | {"response": fitting.Identity(sd=SD)}
CONDITIONS = {str(i): ct.Condition("AB+ A+") for i in range(3)} | {"odd": ct.Condition("B+")}


def detector(rate):
    """After AB+ A+, its belief in B is the base rate."""
    return ct.BlicketTheory(ct.ActivationLaw(), rate)


class Rate:
    """The same in closed form. It fails in the odd condition."""

    def __init__(self, rate):
        self.rate = rate

    def ratings(self, condition):
        return {"B": self.rate / (len(condition.trials) - 1)}


def simulated(count, seed, effect, sd=SD):
    """Three ratings each from people whose log odds are Normal(−0.4 + effect × years, 0.5)."""
    rng, age = np.random.default_rng(seed), np.linspace(4, 12, count)
    truth = expit(rng.normal(-0.4 + effect * (age - 8), 0.5))
    y = rng.normal(100 * truth[:, None], sd, (count, 3)).clip(0, 100)
    table = pd.DataFrame({"participant": range(count), "age": age}).loc[np.arange(count).repeat(3)]
    table = table.assign(condition=list("012") * count, object="B", response=y.ravel())
    return table.reset_index(drop=True), y, truth


def study(table):
    return ct.Study(CONDITIONS, table, (0, 100))


TABLE, Y, _ = simulated(8, 0, effect=0.2)


@pytest.fixture(scope="module")
def aged():
    return ct.fit(Rate, study(TABLE), RATE, **POOLED, covariates={"rate": "age"})


def test_a_whole_posterior_against_quadrature():
    found = ct.fit(detector, study(TABLE), RATE, **KNOWN_NOISE)
    z, means, sds = np.linspace(-5, 5, 601), np.linspace(-2.5, 2, 91), np.linspace(0.05, 3, 119)
    likelihoods = stats.norm.pdf(Y[:, :, None], 100 * expit(z), SD).prod(axis=1)  # (people, z)
    masses = stats.norm.pdf(z, means[:, None, None], sds[:, None]) * (z[1] - z[0])
    marginals = masses @ likelihoods.T  # (means, sds, people)
    prior = stats.norm.pdf(means[:, None], 0, 2.5) * stats.gamma.pdf(sds, 2, scale=0.5)
    posterior = prior * marginals.prod(axis=2)
    posterior /= posterior.sum()

    table = found.population.loc["rate"]
    for term, grid, mass in [("mean", means, posterior.sum(1)), ("sd", sds, posterior.sum(0))]:
        expected = np.interp([0.5, 0.025, 0.975], mass.cumsum() - mass / 2, grid)
        assert list(table.loc[term, ["estimate", "low", "high"]]) == approx(expected, abs=0.025)
    own = np.einsum("msp,msz,pz->pz", posterior[..., None] / marginals, masses, likelihoods)
    assert logit(found.parameters["rate"]).tolist() == approx(own @ z, abs=0.01)
    assert found.model[3].base_rate == approx(found.parameters["rate"][3], abs=1e-4)


def test_the_marginal_likelihood_against_quadrature(aged):
    at = aged.population["estimate"]
    z, log_sd = np.linspace(-5, 5, 401), np.linspace(-3, 6, 181)
    means = at["rate", "mean"] + at["rate", "age"] * np.linspace(-4, 4, 8)
    masses = stats.norm.logpdf(z, means[:, None], at["rate", "sd"])[:, :, None] + np.log(
        0.025 * 0.05
    )
    masses = masses + stats.norm.logpdf(log_sd, at["rating sd", "mean"], at["rating sd", "sd"])
    logs = stats.norm.logpdf(Y[..., None, None], 100 * expit(z)[:, None], 1 + np.exp(log_sd))
    expected = logsumexp(logs.sum(axis=1) + masses, axis=(1, 2))
    assert aged.scores["log_likelihood"].tolist() == approx(expected, abs=0.06)
    assert abs(aged.log_likelihood - expected.sum()) < 3 * aged.log_likelihood.error < 0.3
    row = fitting.compare({"pooled": aged}).loc["pooled"]
    assert row["parameters"] == 5 and row["approximate"]
    assert row["bic"] == approx(5 * np.log(24) - 2 * aged.log_likelihood)


def test_intervals_cover_age_is_recovered_and_estimates_improve():
    covered, effects, pooled, apart = [], [], [], []
    noisy = POOLED | {"response": fitting.Identity(sd=18)}  # so that half of a mean is noise
    for seed in range(8):
        table, y, truth = simulated(10, seed, effect=0.15, sd=18)
        found = ct.fit(Rate, study(table), RATE, **noisy, covariates={"rate": "age"})
        rows = found.population.loc["rate"].loc[["mean", "sd", "age"]]
        covered.append((rows["low"] < [-0.4, 0.5, 0.15]) & (rows["high"] > [-0.4, 0.5, 0.15]))
        effects.append(rows["estimate"]["age"])
        pooled.append((found.parameters["rate"] - truth) ** 2)
        apart.append((y.mean(axis=1) / 100 - truth) ** 2)  # a separate fit is the mean rating
    assert np.mean(covered) > 0.81  # three standard errors below 95%
    assert np.mean(effects) == approx(0.15, abs=0.06)  # two standard errors
    assert np.mean(pooled) < np.mean(apart)


def test_choices_against_quadrature_and_in_any_order(tmp_path):
    rng, shape = np.random.default_rng(0), (6, 25, 3)  # people, choices, options
    scores, weights = rng.random((*shape, 2)), np.linspace(0.2, 0.8, 6)[:, None, None]
    values = weights * scores[..., 0] + (1 - weights) * scores[..., 1]
    chosen = rng.multinomial(1, softmax(values / 0.15, axis=2))
    person, trial, _ = np.indices(shape).reshape(3, -1)
    options = pd.DataFrame({"participant": person, "trial": trial, "chosen": chosen.ravel()})
    options[["a", "b"]] = scores.reshape(-1, 2)
    ages = pd.DataFrame({"participant": list("543210"), "age": list("987654")})  # as in a file
    found = ct.fit_choices(
        options, ["a", "b"], pooling="partial", lapse=0, covariates={"b": "age"}, people=ages
    )

    at, (nodes, masses) = found.population["estimate"], np.polynomial.hermite_e.hermegauss(40)
    temperature = np.exp(at["temperature", "mean"] + at["temperature", "sd"] * nodes)
    expected = 0
    for own, taken, age in zip(scores, chosen, np.arange(6) - 2.5):
        b = expit(at["b", "mean"] + at["b", "age"] * age + at["b", "sd"] * nodes)
        chances = softmax((own @ [1 - b, b])[..., None] / temperature, axis=1)
        expected += np.log(masses @ chances[taken == 1].prod(axis=0) @ masses / (2 * np.pi))
    assert found.log_likelihood == approx(expected, abs=0.1)
    assert at["b", "age"] < 0 and found.parameters[["a", "b"]].sum(axis=1).tolist() == approx(
        [1] * 6
    )
    found.save(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(ct.load_fit(tmp_path / "fit.json").intervals, found.intervals)


def test_a_learners_lapses_against_quadrature():
    reports = [
        "x->y",
        "x->y",
        "y->x",
        "x->y",
        "",
        "x->y",
        "x->y",
        "x->y",
        "y->x",
        "y->x",
        "x->y",
        "x->y",
    ]
    log = pd.DataFrame({"participant": np.arange(12) // 3, "report": reports})
    trials = ct.read_trials(log.assign(x=1, y=1, do="x"), variables=["x", "y"], do="do")
    data = ct.Study.from_log(trials, reported="report")
    learner = ct.learners.WinStayLoseSample(ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)))
    found = ct.fit(learner, data, **POOLED)

    sure = ct.fit(learner, data, response=fitting.Reported(tau=1, lapse=0)).predictions.dropna()
    at, (nodes, masses) = found.population["estimate"], np.polynomial.hermite_e.hermegauss(40)
    lapse, expected = expit(at["lapse", "mean"] + at["lapse", "sd"] * nodes), 0
    for _, chances in sure.groupby("participant")["prediction"]:
        likelihoods = (lapse / 3 + (1 - lapse) * chances.to_numpy()[:, None]).prod(axis=0)
        expected += np.log(likelihoods @ masses / masses.sum())
    assert found.log_likelihood == approx(expected, abs=0.02) and found.missing == 1


def test_parameters_that_trade_off_have_no_interval():
    free = {"a": (0, 0.5), "b": (0, 0.5)}
    few = study(TABLE[TABLE["participant"] < 3])
    found = ct.fit(lambda a, b: Rate(a + b), few, free, **KNOWN_NOISE)
    assert found.notes == ["approximate", "a not identified", "b not identified"]
    assert found.population["low"].isna().all()


def test_intervals_reach_the_ends_of_a_ridge():
    """Ratings show a + b well and a − b barely. The reference is a grid over the population."""
    design, rng = np.array([[1, 1], [1, 0.85], [1, 1.15], [1, 1]]), np.random.default_rng(1)
    y = 50 + 10 * rng.normal(0.2, 0.3, (20, 2)) @ design.T + rng.normal(0, 3, (20, 4))

    def log_likelihoods(person, z):
        return -((50 + 10 * (4 * expit(z) - 2) @ design.T - y[person]) ** 2).sum(axis=-1) / 18

    found = PopulationSampler(
        list(range(20)),
        lambda people: Hierarchy([Unknown(-2, 2)] * 2, [np.zeros((20, 0))] * 2),
        lambda points: ({who: log_likelihoods(who, z) for who, z in points.items()}, {}),
    ).run()

    z, means, log_sds = np.arange(-4, 6, 0.05), np.arange(-2, 3.5, 0.1), np.arange(-4, 0.7, 0.2)
    masses = softmax(-(((z - means[:, None, None]) / np.exp(log_sds)[:, None]) ** 2) / 2, axis=2)
    masses = masses.reshape(-1, len(z)).clip(1e-50)
    prior = (-((means[:, None] / 2.5) ** 2) / 2 + 2 * log_sds - 2 * np.exp(log_sds)).ravel()
    logs, plane = prior[:, None] + prior, np.stack(np.meshgrid(z, z, indexing="ij"), axis=-1)
    for person in range(20):
        logs += np.log(masses @ np.exp(log_likelihoods(person, plane).clip(-100)) @ masses.T)
    posterior = softmax(logs).reshape(len(means), len(log_sds), len(means), len(log_sds))
    for axis, (column, grid) in enumerate([(0, means), (2, log_sds), (1, means), (3, log_sds)]):
        mass = np.einsum(posterior, range(4), [axis])
        expected = np.interp([0.025, 0.975], mass.cumsum() - mass / 2, grid)
        ends = weighted_quantiles(found.populations[:, column], found.weights, [0.025, 0.975])
        if grid is log_sds:
            expected, ends = np.exp(expected), np.exp(ends)
        assert np.ptp(ends) == approx(np.ptp(expected), rel=0.1)


def test_a_pooled_learner_is_selected_for_people_who_follow_it():
    theory, lapse = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)), fitting.Reported(tau=1, lapse=0.1)
    log = pd.DataFrame({"do": list("xyxyxy"), "x": [1, 0, 1, 1, 1, 0], "y": [1, 1, 0, 1, 1, 1]})
    trials = ct.read_trials(log.assign(report="x->y"), variables=["x", "y"], do="do")
    endorser = ct.learners.SimpleEndorser
    design = ct.Study.from_log(trials, reported="report")
    people = fitting.simulate_study(endorser(0.9), design, 6, response=lapse, seed=0)
    pooled = ct.fit(endorser, people, RATE, **POOLED, response=lapse)
    ideal = ct.fit(theory, people, by="participant", response=lapse)
    low, high = pooled.population.loc[("rate", "typical"), ["low", "high"]]
    assert low < 0.9 < high
    fits = {"endorser": pooled, "ideal": ideal}
    assert fitting.log_evidences(fits).sum()["endorser"] == approx(-pooled.bic / 2)
    assert fitting.select(fits)["exceedance"]["endorser"] > 0.9


def test_a_replayed_log_brings_its_covariates():
    tests = ["A", "B", "A, B", "C"] * 4
    log = pd.DataFrame({"participant": np.arange(16) // 4, "objects": tests, "outcome": 1})
    log = log.assign(age=4 + log["participant"], seconds=range(16), worker_id="unknown")
    theory = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
    options = ct.replay(theory, ct.read_trials(log), options=["gain"])
    assert list(options) == ["participant", "trial", "option", "chosen", "gain", "age"]
    asked = POOLED | {"lapse": 0, "covariates": {"temperature": "age"}}
    found = ct.fit_choices(options, "gain", **asked)
    listed = ct.fit_choices(options.drop(columns="age"), "gain", **asked, people=log)
    pd.testing.assert_frame_equal(found.population, listed.population)

    log.loc[5, "age"] = 50
    with pytest.raises(ct.BadInput, match="'age' varies within participant"):
        ct.fit_choices(ct.replay(theory, ct.read_trials(log), options=["gain"]), "gain", **asked)


def test_the_reference_weight_is_as_open_as_the_others():
    rng = np.random.default_rng(0)
    options = pd.DataFrame({"participant": np.arange(12) // 4, "trial": np.arange(12) // 2})
    options = options.assign(chosen=[1, 0] * 6, a=[1, 0] * 6, b=np.tile([1, 0], 6) + rng.random(12))
    found = ct.fit_choices(options, ["a", "b"], **POOLED, lapse=0)
    assert not found.identified[["a", "b"]].any(axis=None)
    assert found.population.loc[["a", "b"], "low"].isna().all()


def test_failures_are_reported_and_change_nothing_else_on_any_workers():
    extra = pd.DataFrame({"participant": [8, 9], "condition": ["odd", "0"], "response": [50, None]})
    table = pd.concat([TABLE, extra.assign(object="B")], ignore_index=True)
    found = ct.fit(Rate, study(table), RATE, **KNOWN_NOISE)
    assert "ZeroDivisionError" in found.failures[8] and "blank" in found.failures[9]
    without = ct.fit(Rate, study(TABLE), RATE, **KNOWN_NOISE)
    assert found.parameters.to_numpy() == approx(without.parameters.to_numpy(), abs=0.003)
    with joblib.parallel_config(backend="threading"):
        assert ct.fit(Rate, study(table), RATE, **KNOWN_NOISE, n_jobs=2).bic == found.bic


def test_saving_and_pickling(aged, tmp_path):
    aged.save(tmp_path / "fit.json")
    for other in (ct.load_fit(tmp_path / "fit.json", Rate), pickle.loads(pickle.dumps(aged))):
        pd.testing.assert_frame_equal(other.population, aged.population)
        pd.testing.assert_frame_equal(other.scores, aged.scores)
        assert repr(other) == repr(aged)
    with pytest.raises(ct.BadInput, match="has its intervals already"):
        aged.bootstrap()


def test_cross_validation_predicts_a_new_person_from_the_others_population():
    found = ct.fit(Rate, study(TABLE), RATE, **KNOWN_NOISE)
    new = found.cross_validate("participant", folds=2)
    for _, fold in new.runs.groupby("fold"):
        others = TABLE["response"].drop(fold.index)
        assert fold["prediction"].to_numpy() == approx(others.mean(), abs=3)
    assert found.cross_validate("condition", folds=2).table["mse"] < 2 * SD**2 < new.table["mse"]


def test_recovery_of_each_persons_value():
    design = ct.Study({"0": CONDITIONS["0"]}, TABLE[TABLE["condition"] == "0"], (0, 100))
    found = fitting.recover_parameters(
        Rate, design, RATE, 2, pooling="partial", response=fitting.Identity(sd=2)
    )
    assert found.runs["true"].nunique() == 16 and found.table["rmse"]["rate"] < 0.03


def test_the_plot_and_the_report(aged, tmp_path):
    ax = ct.plot.population(aged, ax=Figure().add_subplot())
    line, people = ax.lines
    assert people.get_xdata() == approx(np.linspace(4, 12, 8)) and ax.get_xlabel() == "age"
    assert people.get_ydata() == approx(aged.parameters["rate"].to_numpy())
    slopes = np.diff(logit(line.get_ydata())) / np.diff(line.get_xdata())
    assert slopes == approx(aged.population["estimate"]["rate", "age"], abs=0.02)
    ct.report.write(aged, tmp_path)
    saved = pd.read_csv(tmp_path / "tables/population_1_population.csv")
    assert saved["high"].tolist() == approx(aged.population["high"].tolist())


def test_formulas_of_text_read_from_a_file(tmp_path):
    rows = "".join(f"{i},{i + 1},{'xy'[i % 2]},{i * i}\n" for i in range(8))
    (tmp_path / "people.csv").write_text("participant,in years,group,scale\n" + rows)
    formulas = {"a": "in years", "b": "group * scale", "c": "center(`in years`) + poly(age, 2)"}
    members = fitting.groups(TABLE["participant"])
    terms = read_covariates(formulas, TABLE, "participant", members, tmp_path / "people.csv").terms
    assert terms["a"]["in years"].tolist() == list(range(1, 9))
    assert terms["b"].to_numpy()[3].tolist() == [1, 9, 9]
    assert terms["c"].shape == (8, 3) and terms["c"].iloc[0, 0] == -3.5


def with_age(row, value):
    return TABLE.assign(age=TABLE["age"].astype(object).mask(TABLE.index.isin(row), value))


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (with_age([4], None), {}, "'age' is missing for participant 1, in row 4"),
        (with_age([4], 30), {}, "'age' varies within participant 1: .* 30 in row 4"),
        (with_age([3, 4, 5], "5y"), {}, "'age' is '5y' for participant 1"),
        (TABLE.assign(age=7), {}, "same for everyone"),
        (TABLE, {"covariates": {"rate": "age + I(2 * age)"}}, "follows from the other terms"),
        (TABLE, {"covariates": {"rate": "log(age - 4)"}}, "-inf for participant 0"),
        (TABLE, {"covariates": {"rate": "agee"}}, "Did you mean 'age'"),
        (TABLE, {"covariates": {"rate": "rate ~ age"}}, "right side"),
        (TABLE, {"covariates": {"rate": "age +* ("}}, "Cannot use the formula"),
        (TABLE, {"covariates": {"rte": "age"}}, "Did you mean 'rate'"),
        (TABLE, {"people": TABLE[3:]}, "no row for participant 0"),
        (TABLE[:6], {}, "at least 3 people"),
        (TABLE, {"pooling": None}, "Add pooling='partial'"),
        (TABLE, {"by": None}, "Name their column"),
    ],
)
def test_refusals(table, arguments, message):
    with pytest.raises(ct.BadInput, match=message):
        ct.fit(Rate, study(table), RATE, **POOLED | {"covariates": {"rate": "age"}} | arguments)
