"""Pickles from version 0.1.0, against what that version said of them. See pickles/make.py."""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import causal_theories as ct

FOLDER = Path(__file__).parent / "pickles"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
WITH_BYTECODE = {"by_participant", "own_form", "posterior"}


def unzipped(name):
    path = Path(f"{name}.pkl")
    path.write_bytes(gzip.decompress((FOLDER / f"{name}.pkl.gz").read_bytes()))
    return path


def detector(rate):
    return ct.BlicketTheory(ct.ActivationLaw(), rate)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_numbers_are_kept_and_can_be_saved_anew(name):
    old, expected = ct.load_fit(unzipped(name)), EXPECTED[name]
    old.save("fit.json")
    for fit in (old, ct.load_fit("fit.json"), pickle.loads(pickle.dumps(old))):
        assert np.ravel(fit.parameters).tolist() == approx(expected["parameters"])
        assert list(fit.predictions["prediction"].fillna(-1)) == approx(expected["predictions"])
        assert [fit.log_likelihood, fit.aic, fit.bic] == approx(expected["scores"])
        assert fit.identified.isna().all(axis=None) and repr(fit).startswith("Fit(")


@pytest.mark.parametrize("name", EXPECTED)
def test_the_rebuilt_model_makes_the_old_predictions(name):
    if name in WITH_BYTECODE and sys.version_info[:2] != (3, 11):
        pytest.skip("Its functions were compiled by Python 3.11.")
    record = ct.load_fit(unzipped(name)).record
    for estimate in record.estimates.values():
        fresh = record.estimator.assess(estimate, estimate.rows)["prediction"]
        tolerance = 5e-3 if name == "preferences" else 1e-5  # whose posterior is sampled
        assert fresh == approx(record.assessed["prediction"][estimate.rows], abs=tolerance)


@pytest.mark.parametrize(("name", "python"), [("by_participant", (3, 11)), ("python312", (3, 12))])
def test_functions_run_only_under_the_python_that_compiled_them(name, python):
    fit = ct.load_fit(unzipped(name))
    assert list(fit.failures.index) == ["P2"] and fit.study.citation == "Made up"
    assert list(fit.parameters["rate"]) == approx(EXPECTED["by_participant"]["parameters"])
    if sys.version_info[:2] != python:
        with pytest.raises(ct.BadInput, match=r"load_fit\(path, model=..., study=...\)"):
            fit.bootstrap()
        conditions = dict(fit.study.conditions)
        asked = {"alone": lambda posterior: posterior.probability({"A"})}
        conditions["blocking"] = conditions["blocking"].replace(questions=asked)
        study = ct.Study(conditions, fit.study.responses, fit.scale)
        fit = ct.load_fit(f"{name}.pkl", detector, study=study)
    assert fit.model["P1"].base_rate == approx(fit.parameters.loc["P1", "rate"])
    again = ct.fit(detector, fit.study, {"rate": (0.05, 0.95)}, by="participant")
    table = ct.fitting.compare({"old": fit, "new": again}, "condition")
    assert table.loc["old", "cv_mse"] == approx(table.loc["new", "cv_mse"])


def test_reports_are_counted_as_they_are_today():
    assert ct.load_fit(unzipped("graphs")).n == 3


def test_a_new_pickle_opens_too():
    fit = ct.load_fit(unzipped("trap_door"))
    Path("new.pkl").write_bytes(pickle.dumps(fit))
    assert ct.load_fit("new.pkl").model == fit.model


def test_no_other_suffix_is_unpickled():
    class Announces:
        def __reduce__(self):
            return Path("ran").touch, ()

    for name in ("fit.json", "fit.pickle", "fit"):
        Path(name).write_bytes(pickle.dumps(Announces()))
        with pytest.raises(ct.BadInput, match="If you trust it"):
            ct.load_fit(name)
    assert not Path("ran").exists()


def test_a_damaged_pickle():
    whole = unzipped("baseline").read_bytes()
    for content in (b"", b"text", whole[:40], whole[:-200], pickle.dumps({"a": 1})):
        Path("bad.pkl").write_bytes(content)
        with pytest.raises(ct.BadInput, match=r"Cannot load bad.pkl"):
            ct.load_fit("bad.pkl")
