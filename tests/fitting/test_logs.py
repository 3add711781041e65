"""Studies from logs, and learners in each of the calls that take a model."""

import pickle

import joblib
import numpy as np
import own_theories
import pandas as pd
import pytest
from scipy import optimize, stats

import causal_theories as ct
from causal_theories.fitting import Reported, ReportOutsideTheory
from causal_theories.learners import Discounting, Ideal, NeurathsShip, WinStayLoseSample

THEORY = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
GRAPHS = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))
FREE = {"steps": (0, 50), "power": (0, 100)}


def ship(steps, power):
    return NeurathsShip(THEORY, steps=steps, power=power)


def log_of(text, **options):
    lines = [line.split(";") for line in text.strip().splitlines()]
    table = pd.DataFrame([[cell.strip() for cell in line] for line in lines[1:]])
    return ct.read_trials(table.set_axis([name.strip() for name in lines[0]], axis=1), **options)


def design(people, problems, trials=5):
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [range(people), range(problems), range(trials)], names=["subject", "problem", "trial"]
    )
    table = index.to_frame(index=False)
    table["objects"] = rng.choice(["A", "B", "C", "A, B", "B, C", "A, C"], len(table))
    table["outcome"] = rng.integers(2, size=len(table))
    table["age"], table["said"] = 20 + table["subject"], None
    log = ct.read_trials(table)
    return ct.Study.from_log(log, reported="said", episode="problem", objects="ABC")


@pytest.fixture(scope="module")
def study():
    response = Reported(lapse=0.1)
    return ct.fitting.simulate_study(ship(1.5, 3), design(3, 6), response=response, seed=1)


@pytest.fixture(scope="module")
def fitted(study):
    return ct.fit(ship, study, FREE, by="participant")


# Reading.


def test_a_log_keeps_its_columns_and_counts_its_blanks():
    log = log_of("""
        subject; condition; age; objects;   outcome; said
        p;       easy;      5;   red, blue; 1;       ['red', 'blue']
        q;       hard;      7;   red;       0;       {}
        p;       easy;      5;   red;       1;       red
        q;       hard;      7;   blue;      1;       NA
    """)
    study = ct.Study.from_log(log, reported="said")
    rows = study.responses
    assert rows["participant"].tolist() == ["p", "q", "p", "q"]
    assert rows["after"].tolist() == [1, 1, 2, 2]
    assert [set(label.strip("{}").split(", ")) for label in rows["object"][:3]] == [
        {"red", "blue"},
        {""},
        {"red"},
    ]
    assert rows["age"].tolist() == ["5", "7", "5", "7"]
    assert rows["condition (other)"].tolist() == ["easy", "hard"] * 2
    found = ct.fit(WinStayLoseSample(THEORY), study, by="participant")
    assert (study.missing, found.missing, found.n) == (1, 1, 3)
    for table in (found.predictions, study.predict(THEORY)):
        assert table[["object", "prediction"]].isna().sum(axis=1).tolist() == [0, 0, 0, 2]


def test_people_who_saw_the_same_share_a_condition():
    log = log_of("""
        subject; problem; objects; outcome; count; A
        p;       1;       A;       1;       3;     9
        q;       1;       A;       1;       3;     7
        p;       2;       A;       0;       1;     2
        q;       2;       A;       1;       1;     8
    """)
    study = ct.Study.from_log(log, ratings=["A"], episode="problem", scale=(0, 10))
    names = ["problem 1", "problem 2, participant p", "problem 2, participant q"]
    assert list(study.conditions) == names
    assert study.means().responses[["after", "response"]].iloc[0].tolist() == [3, 8]


MIXED = """
    problem; do_w; do_x; do_y; w; x; y; said;       wy; guess
    1;       0;    1;    0;    ;  1; 1; x->y;       ;   yes
    1;       0;    0;    1;    ;  0; 1; x->y;       ;
    2;       1;    0;    0;    1; 1; 0; w -> x;     1;  no
    2;       0;    1;    0;    0; 1; 1; w->x->y;    0;  yes
"""


def test_episodes_may_differ_in_their_variables():
    log = log_of(MIXED, variables=list("wxy"))
    study = ct.Study.from_log(log, reported="said", episode="problem")
    assert [len(each.structures) for each in study.conditions.values()] == [3, 25]
    first = ct.infer(GRAPHS, ct.Trials({"x": [1], "y": [1]}, do=["x"]))
    assert study.predict(Ideal(GRAPHS))["prediction"][0] == pytest.approx(first.probability("x->y"))
    guessing = ct.fit(NeurathsShip(GRAPHS, 1), study, response=Reported(lapse=1))
    assert guessing.log_likelihood == pytest.approx(-2 * np.log(3 * 25))


def test_predictions_come_before_their_trial_and_ratings_after():
    log = log_of(MIXED, variables=list("wxy"))
    study = ct.Study.from_log(
        log, ratings={"wy": "w->y"}, predicted={"guess": "y"}, episode="problem"
    )
    assert study.missing == 0
    assert study.responses["after"].tolist() == [0, 0, 1, 1, 2]
    seen = ct.infer(GRAPHS, ct.Trials({"w": [1], "x": [1], "y": [0]}, do=["w"]))
    expected = [seen.edges().loc["w", "y"], seen.query("y", do={"x": 1})]
    for model in (GRAPHS, Ideal(GRAPHS)):
        assert study.predict(model)["prediction"][2:4].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("carry", [True, 0.6])
def test_parameters_carry_over_within_a_person(carry):
    log = log_of("""
        subject; problem; objects; outcome; said
        p;       1;       A;       0;       {}
        p;       1;       B;       0;       {}
        p;       1;       A, B;    1;       AB
        q;       2;       A, B;    1;       AB
        p;       2;       A, B;    1;       AB
    """)
    theory = ct.BlicketTheory(ct.NoisyOr(stats.uniform(), 0.1))
    study = ct.Study.from_log(log, reported="said", episode="problem", carry=carry)
    trained = ct.infer(theory, "A- B- AB+").transfer(float(carry))
    expected = [ct.infer(prior, "AB+").probability("AB") for prior in (theory, trained)]
    assert abs(expected[0] - expected[1]) > 0.005
    for model in (theory, Ideal(theory)):
        assert study.predict(model)["prediction"][3:].tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("said", "why"),
    [
        ("x->y, y->x", "cycle"),
        ("x->x", "cycle"),
        ("x->q", "Unknown name 'q'"),
        ("w->x", "Unknown name 'w'"),
        ("x -| y", "none of the structures"),
        ("x->", "no link"),
        ("dunno", "Unknown name 'dunno'"),
    ],
)
def test_a_bad_report_names_its_row(said, why):
    log = log_of(MIXED.replace("0; 1; x->y", f"0; 1; {said}"), variables=list("wxy"))
    with pytest.raises(ct.BadInput, match=f"Row 2 of the log, trial 2 .* in 'said'.*{why}"):
        ct.Study.from_log(log, reported="said", episode="problem")


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({}, "Say what people gave"),
        ({"reported": "said", "ratings": ["wy"]}, "a study of each"),
        ({"reported": "siad"}, "Did you mean 'said'"),
        ({"ratings": {"said": "x->y"}}, "Row 1 .* plain number"),
        ({"ratings": {"wy": "w->y"}, "scale": (1, 7)}, "Row 4 .* outside the scale"),
        ({"predicted": {"guess": "x"}}, "Row 1 .* was forced"),
        ({"predicted": "guess"}, "Row 1 .* Map each column"),
        ({"reported": "said", "carry": 2}, "carry is 2"),
        ({"reported": "said", "participant": "guess"}, "Row 2 of the log has no 'guess'"),
    ],
)
def test_bad_arguments_are_explained(options, why):
    with pytest.raises(ct.BadInput, match=why):
        ct.Study.from_log(log_of(MIXED, variables=list("wxy")), episode="problem", **options)


@pytest.mark.parametrize("cell", ["", "N/A", "#REF!"])
def test_a_row_with_no_episode_is_refused(cell):
    log = log_of(f"objects; problem; outcome; said \n A; 1; 1; A \n B; {cell}; 1; AB")
    with pytest.raises(ct.BadInput, match="Row 2 of the log has no 'problem'"):
        ct.Study.from_log(log, reported="said", episode="problem")


def test_a_report_that_the_theory_lacks_is_never_passed_over():
    log = log_of("objects; outcome; said \n A; 1; A \n A, B; 1; AB")
    study, one = (
        ct.Study.from_log(log, reported="said"),
        ct.BlicketTheory(THEORY.form, max_causes=1),
    )
    with pytest.raises(ct.BadInput, match=r"row 2 .* reported 'AB'"):
        ct.fit(NeurathsShip(one, 1), study)
    with pytest.warns(ReportOutsideTheory, match="row 2 "):
        found = ct.fit(Ideal(one), study, response=Reported(lapse=0.2))
    assert found.predictions["prediction"][1] == pytest.approx(0.2 / 4)


# Fitting.


def test_a_fit_is_as_good_as_a_plain_search(study, fitted):
    one = study.select(participant=0)

    def loss(point):
        p = one.predict(ship(*point[:2]))["prediction"]
        return -np.log((1 - point[2]) * p + point[2] / 8).sum()

    bounds = [(0, 50), (0, 100), (1e-9, 1)]
    plain = optimize.minimize(loss, [1.5, 3, 0.1], bounds=bounds, options={"ftol": 1e-7})
    found = fitted.parameters.loc[0]
    assert found["tau"] == 1
    least = loss(found[["steps", "power", "lapse"]].tolist())
    assert least <= plain.fun + 1e-6
    assert fitted.scores.loc[0, "log_likelihood"] == pytest.approx(-least)
    assert fitted.scores.loc[0, "parameters"] == 3


def test_a_theory_is_sharpened_and_agrees_with_inference_at_each_stage(study):
    one = study.select(participant=0)
    found = ct.fit(THEORY, one)
    tau, lapse = found.parameters[["tau", "lapse"]]
    assert found.scores["parameters"] == 2
    expected = 0
    for row in one.responses.itertuples():
        posterior = one.conditions[row.condition].after(row.after).posterior(THEORY)
        weights = posterior.hypotheses(None)["posterior"] ** tau
        share = posterior.probability(row.object) ** tau / weights.sum()
        expected += np.log((1 - lapse) * share + lapse / 8)
    assert found.log_likelihood == pytest.approx(expected)


def test_the_generating_learner_wins_a_comparison(study):
    models = {
        "ship": (ship, FREE),
        "win-stay": (WinStayLoseSample(THEORY), {}),
        "ideal": (THEORY, {}),
    }
    fits = {name: ct.fit(model, study, free) for name, (model, free) in models.items()}
    table = ct.fitting.compare(fits, "problem", folds=2)
    assert table["bic"].idxmin() == table["cv_log_likelihood"].idxmax() == "ship"
    assert table["cv_n"].tolist() == [90] * 3
    _, of_ship, *_ = ct.plot.fit(fits).axes[0].lines
    means = fits["ship"].means
    unlikely = means.loc[means["prediction"] < 0.1, ["prediction", "response"]]
    assert of_ship.get_xydata()[0] == pytest.approx(unlikely.mean().tolist())


def test_simulated_reports_follow_the_learner():
    log = log_of("objects; outcome; said \n A; 1; \n A; 0; ")
    blank = ct.Study.from_log(log, reported="said")
    simulated = ct.fitting.simulate_study(
        WinStayLoseSample(THEORY), blank, 2000, response=Reported(lapse=0), seed=0
    )
    said = simulated.responses.pivot(index="participant", columns="after", values="object") == "A"
    posterior = 0.82 * 0.18 / (0.82 * 0.18 + 0.1 * 0.9)
    assert said[1].mean() == pytest.approx(0.9 * 0.82 / 0.92, abs=0.03)
    assert said[2][said[1]].mean() == pytest.approx(0.18 + 0.82 * posterior, abs=0.04)
    assert said[2][~said[1]].mean() == pytest.approx(0.1 * posterior, abs=0.04)


def test_a_simulation_keeps_what_describes_people_and_episodes(study):
    assert {"age", "problem"} <= set(study.responses)
    assert "trial" not in study.responses


def test_learners_and_their_parameters_are_recovered():
    blank, response = design(1, 30), Reported(lapse=0.05)
    free = {"steps": (0.3, 3), "power": 3}
    found = ct.fitting.recover_parameters(ship, blank, free, 8, response=response)
    assert found.table.loc["steps", "r"] > 0.8
    models = {"ship": ship(1.5, 3), "win-stay": WinStayLoseSample(THEORY), "ideal": Ideal(THEORY)}
    confusion = ct.fitting.recover_models(models, blank, 2, response=response).table
    assert np.diag(confusion).tolist() == [1, 1, 1]


def test_a_theorys_own_parameter_is_fitted_within_a_learner():
    log = log_of("objects; outcome; A \n A; 1; 0.5 \n A; 0; 0.5")
    blank = ct.Study.from_log(log, ratings=["A"])

    def learner(rate, retention):
        return Discounting(ct.BlicketTheory(THEORY.form, rate), retention)

    exact = ct.fitting.simulate_study(learner(0.2, 0.6), blank)
    found = ct.fit(learner, exact, {"rate": (0, 1), "retention": (0, 1)}, starts=1)
    assert found.parameters.tolist() == pytest.approx([0.2, 0.6], abs=1e-4)


def test_a_fit_is_saved_pickled_and_resampled(study, fitted):
    fitted.save("ship.json")
    bare, whole = ct.load_fit("ship.json"), ct.load_fit("ship.json", ship)
    for loaded in (bare, whole, pickle.loads(pickle.dumps(fitted))):
        pd.testing.assert_frame_equal(loaded.scores, fitted.scores)
    assert whole.model[0] == fitted.model[0]
    with pytest.raises(ct.BadInput, match="not the model"):
        ct.load_fit("ship.json", lambda steps, power: ship(steps + 1, power))

    together = ct.fit(ship, study, {"steps": (0, 50), "power": 3})
    interval = together.bootstrap(6, over="model").table.loc["steps"]
    assert interval["low"] < together.parameters["steps"] < interval["high"]
    grid = {"steps": [1, 2, 9], "power": [1, 3]}
    with joblib.parallel_config("threading"):
        threaded = together.sensitivity(grid, "log_likelihood", n_jobs=2)
    alone = ct.fit(ship(9, 3), study, response=Reported(lapse=together.parameters["lapse"]))
    assert threaded.loc[9, 3] == pytest.approx(alone.log_likelihood)


def test_predictions_are_saved_with_their_questions():
    log = log_of(MIXED, variables=list("wxy"))
    found = ct.fit(
        Ideal(GRAPHS), ct.Study.from_log(log, predicted={"guess": "y"}, episode="problem")
    )
    found.save("guesses.json")
    assert ct.load_fit("guesses.json", Ideal(GRAPHS)).model == Ideal(GRAPHS)


def test_conditions_that_differ_only_in_features_are_kept_apart():
    theory = own_theories.ColourRule()
    conditions = {
        colour: ct.Condition("A+", objects=own_theories.features(colour=["red", colour]))
        for colour in ("red", "blue")
    }
    ratings = pd.DataFrame({"condition": ["red", "blue"], "object": "B", "response": [1, 0.1]})
    expected = [0.905 / 1.005, 0.05 / 1.005]
    for model in (theory, Ideal(theory)):
        ct.fit(model, ct.Study(conditions, ratings)).save("colours.json")
        loaded = ct.load_fit("colours.json", model)
        assert loaded.study.predict(model)["prediction"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("objects", "repeats"), [(160, 1), (3, 10**6)])
def test_a_theory_still_answers_where_no_learner_could_follow(objects, repeats):
    names = [f"X{i}" for i in range(objects)]
    conditions = {
        count: ct.Condition(f"X0+*{repeats + count}", objects=names)
        for count in range(160 // objects)
    }
    assert ct.Study(conditions).predict(THEORY)["prediction"][1] == pytest.approx(0.5)


def test_a_study_is_made_again_from_its_own_parts(study, fitted):
    again = ct.Study(study.conditions, study.responses)
    one = fitted.model[0]
    assert again.predict(one)["prediction"].tolist() == study.predict(one)["prediction"].tolist()
