"""Fits through their JSON files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import causal_theories as ct
from causal_theories import fitting

RATE = {"rate": stats.beta(2, b=3)}


def detector(rate):
    return ct.BlicketTheory(ct.NoisyOr(0.9, 0.1), rate)


def rated(**questions):
    conditions = {
        "blocking": ct.Condition("AB+ A+*2", known={"A": True}, questions=questions),
        "trained": ct.Condition("DE+", training="A+ B-", shared=0.5, objects="DEF"),
    }
    study = fitting.simulate_study(
        detector(0.3), ct.Study(conditions, scale=(1, 7)), 3, sd=1, seed=0
    )
    table = study.responses
    table = table.assign(
        response=table["response"].mask(table["participant"] == 2),
        group=pd.Categorical(table["participant"].map({1: "é", 2: "b"}), ["é", "b", "unused"]),
        when=pd.Timestamp("2020-01-02 03:04"),
        age=table["participant"].astype("Int64").mask(table["participant"] == 1),
    )
    return study.with_rows(table)


def reported():
    trials = ct.Trials({"x": [1, 1], "y": [1, 0], "z": [0, 1]}, do=["x"])
    design = ct.Study({"c": ct.Condition(trials, structures="all")})
    theory, response = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)), fitting.Reported(tau=1, lapse=0)
    return ct.fit(theory, fitting.simulate_study(theory, design, 9, response=response, seed=0))


def chosen():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": np.repeat(["a", "b"], 40), "trial": np.arange(80) // 2})
    first = rng.random(40) < 0.8
    table = table.assign(gain=[1, 0] * 40, chosen=np.column_stack([first, ~first]).ravel())
    return ct.fit_choices(table.sample(frac=1, random_state=0), "gain", lapse=stats.beta(2, 20))


def signed():
    design = ct.Study({"c": ct.Condition("A+ A- {}+ {}-*3")}, scale=(-100, 100))
    return ct.fit(ct.baselines.DeltaP(), design.with_responses(np.array([30.0])))


FITS = {
    "by participant": lambda: ct.fit(detector, rated(), RATE, by="participant"),
    "by a column with blanks": lambda: ct.fit(detector(0.3), rated(), by="group"),
    "a prediction": lambda: ct.fit(
        detector(0.3), rated(q=fitting.Prediction("B")), response="power"
    ),
    "structures": reported,
    "choices": chosen,
    "bipolar": signed,
}


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_answers_as_the_saved_one(name):
    fit = FITS[name]()
    fit.save("fit.json")
    loaded = ct.load_fit("fit.json")
    for table in (
        "parameters",
        "at_bound",
        "identified",
        "scores",
        "failures",
        "predictions",
        "means",
    ):
        assert_frame_equal(*(pd.DataFrame(getattr(each, table)) for each in (fit, loaded)))
    assert repr(loaded) == repr(fit) and loaded.response == fit.response
    if fit.study is not None:
        assert loaded.study.conditions == fit.study.conditions
        assert loaded.scale.bipolar == fit.scale.bipolar
    assert fitting.compare({"saved": fit, "loaded": loaded})["delta_bic"].tolist() == [0, 0]
    assert ct.plot.fit(loaded).axes
    loaded.save("again.json")
    text = Path("fit.json").read_text()
    assert Path("again.json").read_text() == text and '"_' not in text
    assert "causal_theories" not in text


def test_the_model_is_given_back():
    fit = ct.fit(detector, rated(), RATE)
    fit.save("fit.json")
    bare = ct.load_fit("fit.json")
    for call in (
        lambda: bare.model,
        bare.bootstrap,
        bare.cross_validate,
        lambda: bare.sensitivity({}),
    ):
        with pytest.raises(ct.BadInput, match=r"load_fit\(path, model=...\)"):
            call()
    whole = ct.load_fit("fit.json", model=detector)
    assert whole.model == fit.model
    assert_frame_equal(whole.bootstrap(3).runs, fit.bootstrap(3).runs)
    with pytest.raises(ct.BadInput, match="not the model that was fitted"):
        ct.load_fit("fit.json", lambda rate: detector(rate / 2))


def test_a_fit_of_choices_needs_nothing_back():
    fit = chosen()
    fit.save("fit.json")
    assert_frame_equal(ct.load_fit("fit.json").bootstrap(2).runs, fit.bootstrap(2).runs)
    with pytest.raises(ct.BadInput, match="takes no 'model'"):
        ct.load_fit("fit.json", detector)


def test_other_code_is_named_and_given_back():
    study = rated(alone=lambda posterior: posterior.probability({"A"}))
    free = {"rate": stats.rv_histogram(([1, 3], [0.1, 0.5, 0.9]), density=False)()}
    fit = ct.fit(detector, study, free)
    fit.save("fit.json")
    with pytest.raises(ct.BadInput, match=r"free=..., study=...\)"):
        ct.load_fit("fit.json", detector).cross_validate()
    assert ct.load_fit("fit.json", detector, study=study, free=free).model == fit.model
    with pytest.raises(ct.BadInput, match="its responses differ"):
        ct.load_fit("fit.json", detector, study=study.select("blocking"))


def test_a_failed_save_keeps_the_older_file(monkeypatch):
    fit = signed()
    fit.save("fit.json")

    def fill_the_disk(path, text, **options):
        path.write_bytes(text[:10].encode())
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(ct.BadInput, match="No space"):
        fit.save("fit.json")
    assert ct.load_fit("fit.json").mse == approx(fit.mse)
    with pytest.raises(ct.BadInput, match=r"in .json"):
        fit.save("fit.pkl")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade causal-theories"),
        ({"format": "other"}, "not written by Fit.save"),
        ({"groups": []}, "damaged"),
        ({"groups": [{"values": {}}]}, "damaged"),
        ({"predictions": [1, 2], "log_likelihoods": [1, 2]}, "damaged"),
        ({"settings": {"study": {"type": "write_table"}}}, "unknown type 'write_table'"),
    ],
)
def test_a_damaged_or_newer_file(change, message):
    signed().save("fit.json")
    text = Path("fit.json").read_text()
    Path("changed.json").write_text(json.dumps(json.loads(text) | change))
    Path("cut.json").write_text(text[:-30])
    for path, expected in {"changed": message, "cut": "damaged", "absent": "Cannot read"}.items():
        with pytest.raises(ct.BadInput, match=expected):
            ct.load_fit(f"{path}.json")
