"""Which model most people use, and comparisons over the same people."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import causal_theories as ct
from causal_theories import fitting

SIX = [(0, -1, -2), (0, -3, -1), (-2, 0, -1), (0, -0.5, -4), (-1, -2, 0), (0, -2, -2)]
RATE = {"rate": (0, 1)}


class Constant:
    """A baseline that fails in the conditions of ``refused`` trials."""

    def __init__(self, rate, refused=None):
        self.rate, self.refused = rate, refused

    def ratings(self, condition):
        if len(condition.trials) == self.refused:
            raise ZeroDivisionError("no")
        return {"A": self.rate}


def rated(y):
    """Participants by repeats. The first participant has a longer condition than the others."""
    table = pd.DataFrame({"participant": np.indices(y.shape)[0].ravel(), "response": y.ravel()})
    table = table.assign(object="A", condition=np.where(table["participant"], "short", "long"))
    return ct.Study({"short": ct.Condition("A+"), "long": ct.Condition("A+ A+")}, table, (0, 100))


@pytest.mark.parametrize("against", [-80, -np.inf])
def test_decisive_people_give_a_beta_posterior(against):
    found = fitting.select([(0, against)] * 7 + [(against, 0)] * 3)
    assert found["frequency"].tolist() == approx([8 / 12, 4 / 12])
    assert found["exceedance"][0] == approx(0.88671875, abs=1e-8)
    assert found.attrs["risk"] == approx(0.56313993, abs=1e-8)
    assert found["protected_exceedance"][0] == approx(0.6689, abs=5e-5)


def test_three_models_whatever_each_persons_baseline():
    found = fitting.select(pd.DataFrame(SIX, columns=list("abc")).add(np.arange(6) * -1e4, axis=0))
    assert list(found.index) == ["a", "b", "c"]
    assert (9 * found["frequency"]).tolist() == approx([5.3587, 1.9258, 1.7155], abs=1e-4)
    assert found["exceedance"].tolist() == approx([0.8672, 0.0751, 0.0578], abs=1e-4)
    assert found.attrs["risk"] == approx(0.6175, abs=1e-4)
    assert found["protected_exceedance"].tolist() == approx([0.5375, 0.2345, 0.2279], abs=1e-4)


def test_exceedance_among_thousands_of_people_is_a_beta_tail():
    from scipy.stats import beta

    found = fitting.select([(0, -99)] * 2540 + [(-99, 0)] * 2460)
    assert found["exceedance"][0] == approx(beta(2541, 2461).sf(0.5), abs=1e-7)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"a": [0, None], "b": [0, 1]}, ["P1", "P2"]), "Row P2 has nan for 'a'"),
        ({"who": ["P1"], "a": [0], "b": [1]}, "Names go in the index"),
        ([(0, 0), (-np.inf, -np.inf)], "Row 1 rules out every model"),
        ([[0], [1]], "two or more models"),
        ("fits", "takes fits by name"),
    ],
)
def test_bad_tables(given, message):
    with pytest.raises(ct.BadInput, match=message):
        fitting.select(given)


@pytest.mark.parametrize(("spread", "best"), [(25, "each"), (0, "one")])
def test_three_ratings_each_find_the_true_model(spread, best):
    rates = 50 + spread * np.linspace(-1.5, 1.5, 30)[:, None]
    study = rated(np.random.default_rng(2).normal(rates, 4, (30, 3)))
    each, half = (ct.fit(Constant, study, free, by="participant") for free in (RATE, {"rate": 0.5}))
    assert fitting.select({"each": each, "one": half})["protected_exceedance"][best] > 0.95
    shared = ct.fit(Constant, study, RATE)
    assert ct.fitting.compare({"each": each, "one": shared})["delta_bic"].idxmin() == best
    with pytest.raises(ct.BadInput, match="'one' was fitted with by=None"):
        fitting.select({"each": each, "one": shared})


def test_someone_who_fails_in_one_fit_is_left_out_of_all(tmp_path):
    study = rated(np.random.default_rng(0).normal(40, 8, (4, 5)))

    def fitted(data):
        return {
            "fails": ct.fit(lambda rate: Constant(rate, 2), data, RATE, by="participant"),
            "works": ct.fit(Constant(0.4), data, by="participant"),
        }

    fits, without = fitted(study), fitted(study.select(participant=[1, 2, 3]))
    table = fitting.compare(fits)
    assert table["failed"].tolist() == [1, 0] and table["n"].tolist() == [15, 15]
    assert table["bic"].tolist() == approx([each.bic for each in without.values()])
    with pytest.warns(UserWarning, match="failed for participant 0"):
        selected = fitting.select(fits)
    assert selected.to_numpy() == approx(fitting.select(without).to_numpy())

    page = ct.report.write(fits, tmp_path).read_text()
    saved = pd.read_csv(tmp_path / "tables/fit_model_selection.csv", index_col="model")
    assert saved.to_numpy() == approx(selected.to_numpy()) and "over the 3 people" in page
