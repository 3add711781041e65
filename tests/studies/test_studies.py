"""The shipped studies, and the figures that an independent computation gives for them."""

import math
import pickle

import pandas as pd
import pytest
from pytest import approx

import causal_theories as ct
from causal_theories import baselines, studies
from causal_theories.studies import preference_designs

FORMS = studies.load("lucas_griffiths_2010")
EIGHT = FORMS.select(lambda name: "words" not in name, experiment=[1, 2, 3])


@pytest.mark.parametrize("name", studies.available().index)
def test_every_value_has_its_provenance(name):
    study = studies.load(name)
    rows = study.responses
    assert study.name == name and "(20" in study.citation and study.notes
    assert set(rows["condition"]) == set(study.conditions)
    assert rows["response"].count() == studies.available().loc[name, "values"]
    given = rows["provenance"].isin(["text", "digitised", "from raw data", "second-hand"])
    assert given.equals(rows["response"].notna())
    assert (rows["provenance"][~given] == "not available").all()
    if "paper_model" in rows:
        assert rows["paper_model"].notna().equals(rows["paper_model_provenance"].notna())
    assert pickle.loads(pickle.dumps(study)).conditions == study.conditions


def test_the_catalogue():
    assert studies.available()["values"].tolist() == [0, 0, 29, 12, 12, 16, 9, 4, 8, 2, 30, 21, 200]
    assert set(studies.published()["study"]) <= set(studies.available().index)
    with pytest.raises(ct.UnknownName, match="Did you mean 'lucas_griffiths_2010'"):
        studies.load("lucas_griffith_2010")
    people = FORMS.responses.drop_duplicates("condition").groupby("experiment")["n"].sum()
    assert people.tolist() == [57, 102, 41, 41]  # the totals in the paper's Methods


def test_each_condition_of_lucas_and_griffiths():
    noisy = [2.0499, 2.6266, 8.1700]
    expected = [
        *(7.8780, 4.4579, 9.1273, 0.1554, 0.5535, 9.5980, 1.3883, 2.2240, 8.8273),
        *(2.9559, 2.6199, 8.6423, 0.3769, 0.7966, 9.4063, *noisy, 0.3709, 0.9054, 9.1184),
        *(2.6401, 2.7402, 8.1224, *noisy, 1.6424, 2.5122),
    ]
    found = FORMS.predict(studies.form_learner())
    assert found["prediction"].tolist() == approx(expected, abs=3e-4)
    assert (found["prediction"] - found["paper_model"]).abs().max() == approx(0.33, abs=0.005)


@pytest.mark.parametrize(("experiment", "mse", "r"), [(1, 0.369, 0.991), (2, 0.264, 0.990)])
def test_the_fit_of_lucas_and_griffiths(experiment, mse, r):
    found = ct.fit(studies.form_learner(), FORMS.select(experiment=experiment))
    assert (found.mse, found.r) == approx((mse, r), abs=5e-4)


@pytest.mark.parametrize("model", [baselines.DeltaP(), baselines.CausalPower()])
@pytest.mark.parametrize(("experiment", "mse", "r"), [(1, 5.83, 0.82), (2, 4.03, 0.90)])
def test_delta_p_and_power_match_the_paper(model, experiment, mse, r):
    found = ct.fit(model, FORMS.select(experiment=experiment))
    # The paper had the ratings themselves, and these are digitised.
    assert (found.mse, found.r) == (approx(mse, abs=0.01), approx(r, abs=0.005))


def test_training_blind_against_the_paper():
    first = ct.fit(baselines.TrainingBlind(), FORMS.select(experiment=1))
    assert first.mse == approx(3.97, abs=0.005)
    # That MSE fixes r, which is therefore not the paper's .83.
    variance = first.predictions["response"].var(ddof=0)
    assert first.r == approx((1 - 3.97 / variance) ** 0.5, abs=1e-4)
    # The paper's figures for Experiment 2 are those without the base-rate control.
    three = FORMS.select(lambda name: "control" not in name, experiment=2)
    second = ct.fit(baselines.TrainingBlind(), three)
    assert (second.mse, second.r) == approx((0.63, 0.97), abs=0.005)


def test_the_eight_conditions():
    assert ct.fit(studies.form_learner(), EIGHT).mse == approx(0.299, abs=5e-4)
    assert ct.fit(baselines.generic_prior(), EIGHT).mse == approx(0.76, abs=0.005)
    refit = ct.fit(studies.form_learner, EIGHT, {"mean_bias": (0.05, 2), "mean_gain": (0.5, 10)})
    assert refit.mse == approx(0.261, abs=5e-4)
    assert refit.parameters.tolist() == [approx(0.205, abs=5e-4), approx(3.44, abs=0.005)]


def test_the_generic_prior_matches_the_paper_on_all_nine_conditions():
    nine = FORMS.select(experiment=[1, 2, 3])
    assert ct.fit(baselines.generic_prior(), nine).mse == approx(0.707, abs=5e-4)


def test_the_grid_matches_the_papers_bars():
    found = FORMS.predict(studies.form_learner_on_grid())
    assert (found["prediction"] - found["paper_model"]).abs().max() == approx(0.018, abs=5e-4)


def test_only_a_changed_story_can_lose_the_form():
    study = studies.load("lucas_griffiths_2010_domains").select(object="D")
    found = study.predict(ct.fitting.Domains(studies.form_learner(), 0))["prediction"]
    assert found.tolist() == approx([7.8780, 7.8780, 1.0689, 1.0689], abs=3e-4)


@pytest.mark.parametrize(
    ("group", "priors", "mse"),
    [("adults", "adults", 0.81), ("children", "children", 0.18), ("children", "adults", 8.04)],
)
def test_children_and_adults(group, priors, mse):
    study = studies.load("lucas_gopnik_griffiths_2010").select(group=group)
    assert 100 * ct.fit(studies.age_groups_2010()[priors], study).mse == approx(mse, abs=0.005)


def test_pretraining_gives_the_base_rate():
    from scipy.stats import uniform

    study = studies.load("tenenbaum_griffiths_2003").select(after=0, object="A")
    found = study.predict(ct.BlicketTheory(ct.ActivationLaw(), uniform()))["prediction"]
    assert found.tolist() == approx([3 / 14, 11 / 14, 3 / 14])


def test_the_trap_doors_design():
    door = ct.TrapDoorTheory(0.5, 0.3, 0.3, link_prior=0.05)
    found = studies.load("tenenbaum_griffiths_2003_trap_door").select(distance=7).predict(door)
    expected = [0.859416, 0.832322, 0.726583, 0.289646, 0.001471]
    assert found["prediction"].tolist() == approx(expected, abs=1e-6)


def test_the_preference_studies():
    tastes, sampling = ct.PreferenceTheory(2.6), studies.load("kushnir_xu_wellman")
    found = ct.fit(tastes, sampling)
    expected = [1 / 3, 1 / 3, 1 / 3, 0.6412, 0.0686, 0.2902, 0.7317, 0.0291, 0.2393]
    assert found.predictions["prediction"].tolist() == approx(expected, abs=1e-3)
    unseen = ct.fit(ct.PreferenceTheory(2.6, unseen=True), sampling)
    assert (found.r, unseen.r) == approx((0.92, 0.95), abs=0.005)
    graded = studies.load("hu_et_al").predict(tastes)["prediction"]
    assert graded.tolist() == approx([0.2284, 0.7015, 0.4664, 0.3210], abs=1e-3)


def test_one_taste_for_all_offers_more_crackers():
    study = studies.load("repacholi_gopnik")
    assert study.responses["response"].tolist() == approx([7 / 8, 8 / 26], abs=1e-6)
    same, own = (study.predict(ct.PreferenceTheory(2.6, shared=s)) for s in (True, False))
    # One choice of each food, by symmetry.
    assert same["prediction"].tolist() == approx([0.5, 0.5], abs=2e-3)
    assert (own["prediction"] < 0.4).all()


def test_childhoods_are_averaged_as_in_a_mixture():
    # With no choices by the family, the evidence is the actor's one choice under both theories.
    runs = preference_designs.childhoods([0], runs=1)
    assert preference_designs.offers(runs, 0.9)["P(same preferences)"].item() == approx(0.9)
    runs = pd.DataFrame({"if same": [0.8], "if different": 0.2, "log Bayes factor": math.log(3)})
    assert preference_designs.offers(runs, 0.5).iloc[0].tolist() == approx([0.65, 0.75])
    assert preference_designs.offers(runs, 1).iloc[0].tolist() == approx([0.8, 1])


def test_the_contingency_study():
    study = studies.load("buehner_cheng_clifford_2003")
    rows = study.predict(baselines.DeltaP()).set_index("condition")
    columns = ["response", "prediction"]
    assert rows.loc["generative: 6 with, 2 without", columns].tolist() == [54.02, 50]
    assert rows.loc["preventive: 2 with, 8 without", columns].tolist() == [71.54, 75]
    assert ct.fit(baselines.CausalPower(), study).undefined == 2
    generative = study.select(direction="generative")
    support = ct.fit(baselines.CausalSupport(), generative)
    assert list(support.parameters.index) == ["gamma", "intercept", "slope"]
    for rival in (baselines.DeltaP(), baselines.CausalPower()):
        assert support.r > ct.fit(rival, generative, response="power").r
