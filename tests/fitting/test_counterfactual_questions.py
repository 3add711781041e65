"""Counterfactuals and causal judgments as the questions of a study."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import causal_theories as ct
from causal_theories import studies
from causal_theories.fitting import CausalJudgment, Counterfactual, Reasoner

DETECTOR = ct.BlicketTheory(ct.NoisyOr(0.8, 0.1))
QUESTIONS = {
    "without A": Counterfactual("effect", actual="AB+", do={"A": 0}),
    "first": Counterfactual("effect", trial=1, do={"A": 0}),
    "blame": CausalJudgment("effect", "A", actual="AB+"),
}


def detector_study(responses):
    rows = pd.DataFrame(
        {"condition": "c", "object": list(responses), "response": responses.values()}
    )
    return ct.Study({"c": ct.Condition("A+ B-", questions=QUESTIONS)}, rows, (0, 1))


def reasoner(stability):
    return Reasoner(DETECTOR, stability)


def test_a_theory_answers_with_the_defaults_and_a_reasoner_with_its_own():
    study = detector_study({"without A": 0.3, "blame": 0.7, "A": 0.9})
    plain = study.predict(DETECTOR)["prediction"].tolist()
    assert plain == approx([0.283442, np.nan, 0.82 / 0.92], abs=1e-6, nan_ok=True)
    model = Reasoner(DETECTOR, measure="necessity")
    expected = [0.283442, 1 - 0.283442, 0.82 / 0.92]
    assert study.predict(model)["prediction"].tolist() == approx(expected, abs=1e-6)
    assert model.ratings(study.conditions["c"])["blame"] == approx(expected[1], abs=1e-6)


def test_a_simulated_stability_is_recovered_and_the_fit_is_saved(tmp_path):
    posterior = ct.infer(DETECTOR, "A+ B-")
    simulated = {name: QUESTIONS[name](posterior, stability=0.4) for name in ("without A", "first")}
    fit = ct.fit(reasoner, detector_study(simulated), {"stability": (0, 1)})
    assert fit.parameters["stability"] == approx(0.4, abs=1e-3)
    fit.save(tmp_path / "fit.json")
    assert ct.load_fit(tmp_path / "fit.json").study.conditions == fit.study.conditions


def test_the_stories_of_lucas_and_kemp(tmp_path):
    study = studies.load("lucas_kemp_2015")
    fit = ct.fit(Reasoner(stability=0.53), study)
    assert fit.r == approx(0.969, abs=5e-4)
    assert fit.predictions["prediction"].tolist() == approx(
        study.responses["paper_model"].tolist(), abs=0.005
    )
    fit.save(tmp_path / "fit.json")
    for copy in (ct.load_fit(tmp_path / "fit.json").study, pickle.loads(pickle.dumps(study))):
        assert copy.conditions == study.conditions


@pytest.mark.parametrize(
    ("structure", "cells", "r", "published"),
    [("conjunctive", 99, 0.881, 0.734), ("disjunctive", 81, 0.421, 0.640)],
)
def test_the_urns_of_morris_et_al(structure, cells, r, published):
    study = studies.load("morris_2019").select(structure=structure)
    sizes = study.predict(Reasoner(measure="effect size"))
    assert sizes["prediction"].count() == cells
    assert sizes["prediction"].corr(sizes["response"]) == approx(r, abs=5e-4)
    # The closed forms of Icard, Kominsky & Knobe also have a value where a draw is certain.
    rows = study.responses
    focal, other = rows["focal_rate"], rows["alternative_rate"]
    formula = 1 - focal + focal * other if structure == "conjunctive" else focal
    assert formula.corr(rows["response"]) == approx(published, abs=5e-4)
    some = study.select(focal_rate=0.3).predict(Reasoner(measure="necessity and sufficiency"))
    assert some["prediction"][:9].tolist() == approx(formula[focal == 0.3][:9].tolist())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Reasoner(0.5), "first argument is a theory"),
        (lambda: Reasoner(stability=2), "between 0 and 1"),
        (lambda: Reasoner(measure="blame"), "Unknown measure"),
        (lambda: Counterfactual("x", told={"x": 0.5}), "told= takes a theory"),
        (lambda: detector_study({"first": 0.5}).predict(Reasoner()), "give the Reasoner a theory"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ct.BadInput, match=message):
        call()
