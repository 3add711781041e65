"""What a study keeps apart, what it counts, and how its labels are spelt."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories import baselines, fitting

DEVICE = ct.Trials({"x": [1], "y": [1], "z": [1]}, do=["x"])
GRAPHS = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1))


def logged(**columns):
    return ct.read_trials(pd.DataFrame({"objects": ["A", "B"], "outcome": [1, 0], **columns}))


def reports(labels, condition):
    rows = pd.DataFrame({"participant": range(len(labels)), "condition": "c", "object": labels})
    return ct.Study({"c": condition}, rows.assign(response=1))


class TotalDelay:
    def ratings(self, condition):
        delay = sum(step.trials.extra["delay"].sum() for step in (*condition.training, condition))
        return dict.fromkeys(condition.objects, delay)


def test_conditions_keep_their_other_columns():
    short, long = logged(delay=[0.1, 0.1]), logged(delay=[0.2, 0.3])
    conditions = {
        "short": ct.Condition(short),
        "long": ct.Condition(long),
        "short, short": ct.Condition(short, training=short),
        "long, short": ct.Condition(short, training=long),
    }
    rows = pd.DataFrame({"condition": [*conditions, "short", "long"], "object": "A"})
    study = ct.Study(conditions, rows.assign(after=[2, 2, 2, 2, 1, 1], response=0))
    assert list(study.predict(TotalDelay())["prediction"]) == approx([0.2, 0.5, 0.4, 0.7, 0.1, 0.2])
    assert conditions["short"] == ct.Condition(logged(delay=[0.1, 0.1])) != conditions["long"]


def test_training_blind_is_blind_to_a_column_that_names_the_training():
    conditions = {name: ct.Condition(logged(arm=name), training=name) for name in ("X+", "X-")}
    rows = pd.DataFrame({"condition": list(conditions), "object": "A", "response": [0.2, 0.6]})
    found = ct.Study(conditions, rows).predict(baselines.TrainingBlind())
    assert list(found["prediction"]) == approx([0.4, 0.4])


def test_predictions_that_print_alike_are_not_confused():
    objects = [f"X{i}" for i in range(1500)]
    tests = [np.array([name for name in objects if name != out]) for out in ("X700", "X701")]
    assert repr(tests[0]) == repr(tests[1])
    assert fitting.Prediction(tests[0]) != fitting.Prediction(tests[1])
    assert fitting.Prediction(tests[0]) == fitting.Prediction(tests[0].copy())


@pytest.mark.parametrize(
    "call",
    [
        ct.Condition,
        lambda trials: ct.Condition("D+", training=trials),
        baselines.contingencies,
        baselines.rescorla_wagner,
        baselines.deduction,
        baselines.k2,
    ],
)
def test_people_are_pooled_only_when_asked(call):
    log = logged(participant=["P1", "P2"])
    with pytest.raises(ct.BadInput, match="groupby"):
        call(log)
    call(log.pooled())
    call(logged(participant="P1"))


def test_structures_are_counted_once_each():
    labels = ["x->y, y->z"] * 40 + ["x->y, x->z"] * 25 + ["{}"] * 5
    study = reports(labels, ct.Condition(DEVICE, structures="all"))
    assert "70 responses" in repr(study)
    assert study.responses["object"].tolist() == labels == list(study.predict(GRAPHS)["object"])
    assert list(study.responses) == ["participant", "condition", "after", "object", "response"]
    found = ct.fit(GRAPHS, study, response=fitting.Reported(tau=1, lapse=0))
    p = study.predict(GRAPHS)["prediction"]
    assert (found.n, len(found.predictions)) == (70, 70)
    assert (found.mse, found.log_likelihood) == approx((((1 - p) ** 2).mean(), np.log(p).sum()))
    shares = study.means().responses.set_index("object")["response"]
    assert len(shares) == 25 and shares["{}"] == approx(5 / 70) and shares.sum() == approx(1)
    simulated = fitting.simulate_study(
        GRAPHS, study, seed=0, response=fitting.Reported(tau=1, lapse=0)
    )
    assert simulated.responses["response"].tolist() == [1] * 70


def test_least_squares_still_weighs_the_structures_that_were_not_reported():
    # The posterior is 0 : 1/3 : 1/3 : 1/3, and a lapse of 0.4 makes it .1 : .3 : .3 : .3.
    study = reports(["{}"] + ["A", "B", "AB"] * 3, ct.Condition("AB+", structures="all"))
    theory, response = ct.BlicketTheory(ct.ActivationLaw()), fitting.Reported(tau=1)
    found = ct.fit(theory, study, response=response, method="least squares")
    assert found.parameters["lapse"] == approx(0.4, abs=1e-4)


CHAIN = ["y->z, x->y", "x -> y -> z", "x → y; y → z"]


@pytest.mark.parametrize(
    ("condition", "spellings", "label"),
    [
        (ct.Condition(DEVICE, structures="all"), CHAIN, "x->y, y->z"),
        (ct.Condition(DEVICE, structures="all"), ["no links", "{}"], "{}"),
        (ct.Condition(DEVICE, structures={"chain": nx.DiGraph(["xy", "yz"])}), CHAIN, "chain"),
        (ct.Condition(DEVICE, structures=["x->y,y->z", "x->y"]), CHAIN, "x->y,y->z"),
        (ct.Condition("AB+", structures="all"), ["BA", "{B, A}", "B->effect, A->effect"], "AB"),
        (ct.Condition(DEVICE), ["x -> y", "x→y"], "x->y"),
    ],
)
def test_any_spelling_of_a_label(condition, spellings, label):
    assert set(reports(spellings, condition).responses["object"]) == {label}


def test_a_graph_that_was_not_offered_is_not_taken_for_another():
    with pytest.raises(ct.UnknownName, match="no structure that was offered") as refusal:
        reports(["x->y, y->x"], ct.Condition(DEVICE, structures="all"))
    assert "Did you mean" not in str(refusal.value)


def test_domains_answers_whatever_its_theory_does():
    study = ct.Study({"c": ct.Condition(DEVICE, structures="all"), "d": ct.Condition(DEVICE)})
    assert study.predict(fitting.Domains(GRAPHS, 0.5)).equals(study.predict(GRAPHS))


def test_sampled_predictions_are_marked():
    strengths = {name: stats.uniform() for name in "ABCD"}
    theory = ct.BlicketTheory(ct.NoisyOr(strengths, 0.1))
    study = ct.Study({"one": ct.Condition("A+"), "four": ct.Condition("AB+ CD-")})
    table = study.predict(theory)
    assert table["approximate"].tolist() == [False] + [True] * 4 and table.attrs["approximate"]
    assert "approximate" not in study.select("one").predict(theory)


def test_someone_who_reports_twice_counts_twice():
    rows = pd.DataFrame({"participant": [1, 1, 2, 2], "object": ["A", "B", "A", "A"]})
    conditions = {"c": ct.Condition("AB+", structures="all")}
    study = ct.Study(conditions, rows.assign(condition="c", response=1))
    shares = study.means().responses.set_index("object")["response"]
    assert shares.to_dict() == {"A": 0.75, "B": 0.25, "{}": 0, "AB": 0}
    theory, response = ct.BlicketTheory(ct.ActivationLaw()), fitting.Reported(tau=1, lapse=0)
    simulated = fitting.simulate_study(theory, study, response=response, seed=0)
    assert sorted(simulated.responses["participant"]) == [1, 1, 2, 2]


def test_a_set_of_causes_has_the_spellings_of_a_log():
    rows = pd.DataFrame({"participant": [1, 2, 3], "object": ["BA", "B, A", "{A,B}"]})
    conditions = {"c": ct.Condition("AB+", structures="all")}
    study = ct.Study(conditions, rows.assign(condition="c", response=1))
    assert study.responses["object"].tolist() == ["AB"] * 3
