"""The search for an optimum and the check that it is identified, against closed forms."""

import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import causal_theories as ct
from causal_theories import fitting


def rated(*rows, scale=(0, 1)):
    """A study from rows of trials, an object and its rating."""
    table = pd.DataFrame(rows, columns=["condition", "object", "response"])
    return ct.Study({trials: ct.Condition(trials) for trials in table["condition"]}, table, scale)


def detector(rate):
    return ct.BlicketTheory(ct.ActivationLaw(), rate)


def test_a_threshold_is_found_on_its_plateau():
    def model(k, rate):
        return ct.BlicketTheory(ct.Threshold(k, miss=0.1, false_alarm=0.1), rate)

    rows = [("AB+ A+", "A", 5), ("AB+ A+", "B", 6), ("AB+ A-", "A", 10), ("AB+ A-", "B", 8)]
    found = ct.fit(model, rated(*rows, scale=(0, 10)), {"k": (0.01, 3), "rate": (0, 1)})
    # Above 1 a trial of A alone says nothing, so the model gives all four the same rating.
    assert found.mse == approx(np.var([5, 6, 10, 8])) and found.parameters["k"] > 1
    # The plateaus below and above 2 reach that rating from different rates.
    assert found.identified.to_dict() == {"k": False, "rate": False}
    assert "k not identified" in repr(found) and "k not identified" in found._repr_html_()
    assert fitting.compare({"threshold": found})["unidentified"].tolist() == [2]


def test_the_deeper_of_two_wells():
    def wells(v):
        wide, narrow = (v["x"] - 0.5) ** 2 / 0.01, (v["x"] - 0.94) ** 2 / 2e-3
        return -math.exp(-wide) - 2 * math.exp(-narrow)

    assert fitting.minimise(wells, {"x": (0, 1)}).values["x"] == approx(0.94, abs=1e-3)
    assert fitting.minimise(wells, {"x": (0, 1)}, starts=1).values["x"] == approx(0.5, abs=1e-3)
    assert fitting.minimise(wells, {"x": (0, 1)}, near={"x": 0.92}).loss == approx(-2)


@pytest.mark.parametrize("seed", range(4))
def test_steep_sigmoids_against_a_grid(seed):
    counts, targets = np.arange(5), np.random.default_rng(seed).random(5)

    def residuals(bias, gain):
        return expit(gain * (counts - bias)) - targets

    bias, gain = (axis[..., None] for axis in np.mgrid[-2:6:200j, -20:20:200j])
    best = fitting.minimise(lambda v: residuals(**v), {"bias": (-2, 6), "gain": (-20, 20)})
    assert best.loss <= (residuals(bias, gain) ** 2).sum(axis=-1).min() + 1e-9


def test_steps_in_two_parameters_beside_a_smooth_one():
    def stairs(v):
        return abs(math.floor(v["a"]) - 37) + abs(math.floor(v["b"]) - 2) + (v["c"] - 0.3) ** 2

    best = fitting.minimise(stairs, {"a": (0, 100), "b": (0, 9), "c": (0, 1)})
    assert best.loss == approx(0, abs=1e-8)


def test_a_smooth_bowl_costs_little():
    calls = []

    def residuals(v):
        calls.append(v)
        return np.array([v["x"] - 0.3, v["x"] + v["y"] - 1, 0.5])

    best = fitting.minimise(residuals, {"x": (0, 1), "y": (0, 1)})
    assert best.values == approx({"x": 0.3, "y": 0.7}, abs=1e-4) and len(calls) < 50


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize(
    "bounds", [(1e-3, 1e3), (0, math.inf), (-math.inf, 20), (-math.inf, math.inf)]
)
def test_wide_and_open_bounds(bounds, smooth):
    best = fitting.minimise(lambda v: (v["x"] - 3) ** 2, {"x": bounds}, smooth=smooth)
    assert best.values["x"] == approx(3, abs=1e-3 if smooth else 0.2) and not best.at_bound["x"]


UNIT = (0.01, 0.99)
# After AB+ A+, the rating of B is the base rate. After AB+ alone it is 1 / (2 - rate).
TWO = [("AB+ A+", "B", 0.3), ("AB+", "B", 0.7)]


@pytest.mark.parametrize("response", ["identity", fitting.Bernoulli(lapse=0)])
@pytest.mark.parametrize(
    ("model", "free", "unidentified"),
    [
        (lambda a: detector(a), {"a": UNIT}, ""),
        (lambda a, b: detector(a), {"a": UNIT, "b": UNIT}, "b"),  # flat
        (lambda a, b: detector(a * b), {"a": UNIT, "b": UNIT}, "ab"),  # a curved ridge
        (lambda a: detector(max(a, 0.6)), {"a": UNIT}, "a"),  # the edge of a plateau
        (lambda a: detector(0.6 + 0.3 / (1 + a)), {"a": (0, math.inf)}, "a"),  # off to infinity
        (lambda a: detector(a**2), {"a": (-0.99, 0.99)}, "a"),  # two equal optima
        (lambda a: detector(a), {"a": (0.6, 0.9)}, ""),  # held by a bound
    ],
)
def test_what_the_data_cannot_identify(model, free, unidentified, response):
    study = rated(*TWO)
    found = ct.fit(model, study.with_rows(study.rows.assign(n=10)), free, response=response)
    assert list(found.identified.index[~found.identified]) == list(unidentified)


def test_a_ridge_spares_the_parameter_that_is_not_on_it():
    def model(a, b, miss):
        return ct.BlicketTheory(ct.ActivationLaw(miss=miss), (a + b) / 2)

    study = rated(("AB+ A+", "B", 0.4), ("A-", "A", 0.1), ("A- A-", "A", 0.05))
    found = ct.fit(model, study, dict.fromkeys(["a", "b", "miss"], UNIT), starts=1)
    assert found.identified.to_dict() == {"a": False, "b": False, "miss": True}


def test_a_line_through_two_points_leaves_nothing_for_the_rate():
    found = ct.fit(detector, rated(*TWO), {"rate": UNIT}, response="linear")
    assert not found.identified.any()
    assert ct.fit(detector(0.5), rated(*TWO), response="linear").identified.all()
    assert not ct.fit(detector(0.5), rated(TWO[0]), response="linear").identified.any()


def test_an_unidentified_estimate_has_no_interval():
    free, response = {"a": UNIT, "b": UNIT}, fitting.Identity(sd=0.1)
    found = ct.fit(lambda a, b: detector(a), rated(*TWO), free, response=response, starts=1)
    intervals = found.bootstrap(3)
    assert intervals.table["se"].isna().to_dict() == {"a": False, "b": True}
    assert "b not identified" in repr(intervals)


@pytest.mark.parametrize(("seed", "on_grid"), [(5075, 0.0355589), (5177, 1.40318)])
def test_a_narrow_basin_among_three_parameters(seed, on_grid):
    problem = runpy.run_path(Path(__file__).parents[2] / "benchmarks/optima.py")["Problem"](seed)
    best = fitting.minimise(lambda v: problem.predictions(v)[:, 0] - problem.answers, problem.free)
    assert best.loss < on_grid
