"""Studies and fits, against closed forms and published figures."""

import math
import pickle
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories import fitting
from causal_theories.fitting import Bernoulli, Identity, Prediction, Reported

BLOCKING = {"blocking": ct.Condition("AB+ A+"), "pair": ct.Condition("AB+")}
RATE = {"rate": (0, 1)}


def detector(rate):
    return ct.BlicketTheory(ct.ActivationLaw(), base_rate=rate)


def rows(*records, columns="condition object response"):
    return pd.DataFrame(records, columns=columns.split())


def people(ratings, scale=(0, 100)):
    """Ratings of B after blocking, whose prediction is the base rate itself."""
    records = [(who, "blocking", "B", y) for who, own in ratings.items() for y in own]
    return ct.Study(
        BLOCKING, rows(*records, columns="participant condition object response"), scale
    )


def means(conditions, values, label, scale=(0, 1)):
    return ct.Study(conditions, rows(*((n, label, y) for n, y in zip(conditions, values))), scale)


@dataclass
class Listed:
    """A baseline with a number for each count of trials."""

    numbers: list
    unbounded: bool = False

    def ratings(self, condition):
        return {"A": self.numbers[len(condition.trials) - 1]}


def counted(values, scale=(0, 100)):
    return means(
        {f"{k}": ct.Condition("A+ " * k) for k in range(1, len(values) + 1)}, values, "A", scale
    )


def test_questions_between_trials():
    asked = [("blocking", name, after, None) for after in (0, 1, None) for name in "AB"]
    study = ct.Study(BLOCKING, rows(*asked, columns="condition object after response"), (1, 7))
    expected = np.array([0.2, 0.2, 1 / 1.8, 1 / 1.8, 1, 0.2])
    assert list(study.predict(detector(0.2))["prediction"]) == approx(1 + 6 * expected)
    assert list(study.responses["after"]) == [0, 0, 1, 1, 2, 2]


def test_several_trainings_and_an_untried_object():
    training = [ct.Condition(known={"X": True, "Y": False, "Z": False}), "A- B-"]
    study = ct.Study({"c": ct.Condition(training=training, objects="G")})
    assert study.predict(detector(stats.uniform()))["prediction"][0] == approx(2 / 7, abs=1e-6)


def test_domain_sharing_is_fitted():
    condition = ct.Condition(training="A+ B+ C+", objects="G", shared=0.5)
    study = means({"new": condition}, [0.3 * 4 / 5 + 0.7 / 2], "G")
    found = ct.fit(lambda s: fitting.Domains(detector(stats.uniform()), s), study, {"s": (0, 1)})
    assert found.parameters["s"] == approx(0.3, abs=1e-5)


def test_other_questions():
    asked = {"lights": Prediction("B"), "alone": lambda p: p.probability({"A"}), "first": "A"}
    study = pickle.loads(pickle.dumps(ct.Study({"c": ct.Condition("AB+", questions=asked)})))
    found = study.predict(detector(0.5)).set_index("object")["prediction"]
    assert found[list(asked)].tolist() == approx([2 / 3, 1 / 3, 2 / 3])


def test_edges_of_a_graph_theory():
    trials = ct.Trials({"x": [1, 1, 0], "y": [1, 1, 0]}, do=["x"])
    graphs = {"link": nx.DiGraph([("x", "y")]), "none": nx.empty_graph("xy", nx.DiGraph)}
    odds = [1, 8.2, 8.2**2]  # each success is (1 - 0.9 × 0.2) / 0.1 times likelier with the link
    asked = [("c", "x->y", k, o / (1 + o)) for k, o in enumerate(odds)]
    study = ct.Study(
        {"c": ct.Condition(trials)}, rows(*asked, columns="condition object after response")
    )
    found = ct.fit(lambda w: ct.Candidates(graphs, ct.NoisyOr(w, 0.1)), study, {"w": (0, 1)})
    assert found.parameters["w"] == approx(0.8, abs=1e-5)


def test_a_design_on_a_graph_asks_about_links():
    trials = ct.Trials({"x": [1], "y": [1]}, do=["x"])
    found = ct.Study({"c": ct.Condition(trials)}).predict(ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)))
    assert dict(zip(found["object"], found["prediction"])) == approx({"x->y": 8.2 / 10.2})


def test_trap_door():
    table = {(1, 0.1): 0.922085, (1, 2.7): 0.043923, (7, 0.9): 0.726583, (15, 2.7): 0.388257}
    study = means({str(d): ct.Condition([ct.Drop(*d)]) for d in table}, table.values(), "block")
    free = {"coupling": (0.05, 3), "falloff": (0, 2), "noise_sd": 0.3, "link_prior": 0.05}
    found = ct.fit(ct.TrapDoorTheory, study, free)
    assert list(found.parameters) == approx([0.5, 0.3, 0.3, 0.05], abs=1e-4)
    rival = study.predict(ct.baselines.Decay(2, 0.5, 0.1))["prediction"]
    assert list(rival) == approx([1 / (1 + math.exp(0.5 * t + 0.1 * x) / 2) for x, t in table])


def test_preferences():
    toys = ["disc", "flower", "cylinder"]
    seen = [ct.Choice("squirrel", chose="disc", among={"disc": 7, "flower": 31})] * 5
    asked = {toy: Prediction(toys, option=toy, agent="squirrel") for toy in toys}
    shares = rows(*zip(["rare"] * 3, toys, [0.7317, 0.0291, 0.2393]))
    study = ct.Study({"rare": ct.Condition(seen, questions=asked)}, shares)
    found = ct.fit(ct.PreferenceTheory, study, {"variance": (0.5, 8)}, starts=1)
    assert found.parameters["variance"] == approx(2.6, abs=0.01)


def test_scores_of_a_group():
    y = np.array([10, 20, 45, 25.0])
    found = ct.fit(detector, people({"a": y[:2], "b": [*y[2:], None]}), RATE)
    expected = stats.norm(y.mean(), y.std()).logpdf(y).sum()
    assert found.parameters.to_dict() == approx({"rate": 0.25})
    assert (found.mse, found.log_likelihood) == approx((y.var(), expected))
    assert (found.aic, found.bic) == approx((4 - 2 * expected, 2 * math.log(4) - 2 * expected))
    assert (found.n, found.missing, found.study.missing) == (4, 1, 1)
    assert found.model.base_rate == approx(0.25)
    assert found.means[["response", "n", "prediction"]].values.tolist() == [approx([25, 4, 25])]


def test_each_participant_and_one_failure():
    study = people({"a": [10, 30], "b": [None], "c": [100], "d": [10, 30]})
    found = ct.fit(lambda rate: detector(rate), study, RATE, by="participant")
    found = pickle.loads(pickle.dumps(found))
    assert found.parameters["rate"].to_dict() == approx({"a": 0.2, "c": 1, "d": 0.2})
    assert found.at_bound["rate"].to_dict() == {"a": False, "c": True, "d": False}
    assert list(found.failures.index) == ["b"] and "blank" in found.failures["b"]
    assert found.model["a"].base_rate == approx(0.2)
    assert found.bic == approx(found.scores["bic"].sum())
    assert "1 failed" in repr(found) and "rate at a bound" in found._repr_html_()


def test_a_prior_gives_the_map_estimate():
    study, prior = people({"a": [20, 30]}), stats.norm(0.5, 0.05)
    found = ct.fit(detector, study, {"rate": prior}, response=Identity(sd=10))
    assert found.parameters["rate"] == approx((0.5 * 400 + 0.25 * 200) / 600, abs=1e-5)


def test_a_prior_counts_even_where_the_fit_could_be_perfect():
    grid = np.linspace(0.001, 0.999, 9981)
    posterior = stats.beta(8, 8).pdf(grid) / (100 + (100 * grid - 20) ** 2)
    found = ct.fit(detector, people({"a": [20]}), {"rate": stats.beta(8, 8)})
    assert found.parameters["rate"] == approx(grid[posterior.argmax()], abs=2e-4)


def test_yes_and_no():
    answers = [("B", "yes")] * 4 + [("B", "no")] * 6 + [("A", "yes")] * 9 + [("A", "no")]
    records = [(i, "blocking", *answer) for i, answer in enumerate(answers)]
    study = ct.Study(BLOCKING, rows(*records, columns="participant condition object response"))
    expected = 4 * math.log(0.4) + 6 * math.log(0.6) + 9 * math.log(0.9) + math.log(0.1)
    pooled = ct.fit(detector, study.means(), RATE, response="bernoulli")
    for found in (ct.fit(detector, study, RATE), pooled):
        assert found.parameters.to_dict() == approx({"rate": 0.375, "lapse": 0.2}, abs=1e-4)
        assert found.bic == approx(2 * math.log(20) - 2 * expected)


def test_least_squares_and_likelihood_differ_for_choices():
    table = rows(("a", "B", 0.1, 90), ("b", "B", 0.5, 10), columns="condition object response n")
    study = ct.Study(dict.fromkeys("ab", BLOCKING["blocking"]), table)
    for method, rate in {"least squares": 0.3, "likelihood": 0.14}.items():
        found = ct.fit(detector, study, RATE, response=Bernoulli(lapse=0), method=method)
        assert found.parameters["rate"] == approx(rate, abs=1e-5)


def test_reported_structures():
    # At a base rate of 0.2, {}, A, B and AB have the posterior 0 : 4 : 4 : 1.
    reports = ["{}"] * 2 + ["A"] * 18 + ["B"] * 18 + ["AB"] * 3
    records = [(i, "c", name, 1) for i, name in enumerate(reports)]
    table = rows(*records, columns="participant condition object response")
    found = ct.fit(detector(0.2), ct.Study({"c": ct.Condition("AB+", structures="all")}, table))
    assert found.parameters.to_dict() == approx({"tau": 2, "lapse": 8 / 41}, abs=2e-3)
    expected = sum(math.log(reports.count(name) / 41) for name in reports)
    assert found.bic == approx(2 * math.log(41) - 2 * expected, abs=1e-5)


def test_reported_graphs():
    trials = ct.Trials({"x": [1], "y": [1], "z": [0]}, do=["x"])
    design = ct.Study({"c": ct.Condition(trials, structures="all")})
    theory = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
    found = design.predict(theory).set_index("object")["prediction"]
    assert len(found) == 25 and found.sum() == approx(1)
    assert found["x->y"] / found["{}"] == approx(8.2)
    simulated = fitting.simulate_study(
        theory, design, 600, response=Reported(tau=1, lapse=0), seed=0
    )
    assert (simulated.responses.groupby("participant")["response"].sum() == 1).all()
    assert list(simulated.means().responses["response"]) == approx(list(found), abs=0.05)


def test_a_score_is_mapped_by_a_power_and_a_line():
    x = np.array([-4, -1, 0, 2, 9, 16.0])
    found = ct.fit(Listed(x, unbounded=True), counted(40 + 12 * np.sign(x) * np.abs(x) ** 0.5))
    assert found.parameters.to_dict() == approx({"gamma": 0.5, "intercept": 40, "slope": 12})


def test_a_line_is_a_regression_that_cannot_slope_down():
    x, y = [0.1, 0.4, 0.5, 0.9], [20, 30, 60, 70]
    found, line = ct.fit(Listed(x), counted(y), response="linear"), stats.linregress(x, y)
    assert [*found.parameters, found.r] == approx([line.intercept, line.slope, line.rvalue])
    assert ct.fit(Listed(x[::-1]), counted(y), response="linear").at_bound["slope"]


def test_undefined_predictions_are_counted_and_not_compared():
    study = counted([10, 50, 90])
    fits = {
        "gap": ct.fit(Listed([-0.3, np.nan, 0.8]), study),
        "all": ct.fit(Listed([0.5] * 3), study),
    }
    table = fitting.compare(fits)
    assert table.loc["gap", ["mse", "n", "undefined"]].tolist() == approx([100, 2, 1])
    assert table["bic"].isna().tolist() == [True, False]


def test_a_file_keeps_its_other_columns_and_names_its_bad_row(tmp_path):
    path = tmp_path / "ratings.csv"
    path.write_text("condition,object,response,source\npair,A,6,text\nblocking,B,11,figure\n")
    study = ct.Study(BLOCKING, path, (0, 20), citation="Simulated")
    part = study.select(source="figure")
    assert list(part.conditions) == ["blocking"] and part.citation == "Simulated"
    assert list(study.select(lambda name: name == "pair").responses["source"]) == ["text"]
    for source in (path, ct.read_responses(path)):
        with pytest.raises(ct.BadInput, match=r"ratings.csv.* 3.*outside the scale"):
            ct.Study(BLOCKING, source, (0, 10))


ONE = people({"a": [20]})
AFTER = "condition object response after"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.Study(BLOCKING, rows(("pair", "A", 1), ("pair", "C", 1))), "row 1.*object 'C'"),
        (lambda: ct.Study(BLOCKING, rows(("pairs", "A", 1))), "row 0.*Did you mean 'pair'"),
        (lambda: ct.Study(BLOCKING, rows(("pair", "A", 1, 2), columns=AFTER)), "row 0.*after is 2"),
        (lambda: ct.Study(BLOCKING, scale=(5, 1)), "scale is"),
        (lambda: ct.Study({"c": "AB+"}), "conditions by name"),
        (lambda: ct.Condition("A+", shared=2), "shared is 2"),
        (lambda: ct.Condition("A+", questions={"q": 3}), "Cannot ask"),
        (lambda: ct.fit(detector, ONE), "the model takes 'rate'"),
        (lambda: ct.fit(detector(0.5), ONE, RATE), "pass a function"),
        (lambda: ct.fit(lambda rate: rate, ONE, RATE), "A model is a theory"),
        (lambda: ct.fit(detector, ONE, {"rate": (1, 0)}), "low below high"),
        (lambda: ct.fit(detector, ONE, {"rate": (2, 3)}), "base_rate is 2.5"),
        (lambda: ct.fit(detector, ONE, RATE, by="subject"), "Unknown column"),
        (lambda: ct.fit(detector, ONE, RATE, response="bernoulli"), "neither yes or no"),
        (lambda: ct.fit(detector, ONE, RATE, response="structure"), "Nobody reported"),
        (lambda: ct.fit(detector, ct.Study(BLOCKING), RATE), "study.predict"),
        (lambda: ct.fit(detector(0), ONE), "In condition 'blocking'.*trial 1"),
        (lambda: Bernoulli(lapse=(0, 2)), "must stay from 0 to 1"),
        (lambda: ONE.select("nothing"), "Unknown condition"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ct.CausalError, match=message):
        call()


def test_reports_are_counted_and_not_the_alternatives():
    reports = ["A"] * 50 + ["AB"] * 20
    records = [(i, "c", name, 1) for i, name in enumerate(reports)]
    table = rows(*records, columns="participant condition object response")
    study = ct.Study({"c": ct.Condition("AB+", structures="all")}, table)
    found = ct.fit(detector(0.2), study, response=Reported(tau=1, lapse=0))
    assert found.n == len(found.predictions) == 70 and "70 responses" in repr(found)
    assert found.mse == approx((50 * (5 / 9) ** 2 + 20 * (8 / 9) ** 2) / 70)
    assert found.cross_validate("participant", folds=2).table["n"] == 70
    assert list(found.means["prediction"].sort_values()) == approx([0, 1 / 9, 4 / 9, 4 / 9])


def test_a_model_may_have_an_sd_of_its_own():
    found = ct.fit(lambda sd: detector(sd), people({"a": [10, 30]}), {"sd": (0, 1)})
    assert (found.parameters["sd"], found.mse) == approx((0.2, 100))


def test_a_fit_to_a_sampled_posterior_is_marked():
    theory = ct.BlicketTheory(ct.NoisyOr({name: stats.uniform() for name in "ABCD"}, 0.1))
    found = ct.fit(theory, means({"c": ct.Condition("ABCD+")}, [0.7], "A"))
    assert found.approximate and "approximate" in repr(found)
    assert all(table.attrs["approximate"] for table in (found.predictions, found.scores))
    assert fitting.compare({"sampled": found})["approximate"].all()
    assert not ct.fit(detector, ONE, RATE).approximate
