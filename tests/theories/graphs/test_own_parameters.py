"""Parameters that are integrated inside one family, against one integral over them all."""

import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graph_cases import random_trials
from pytest import approx
from scipy import stats

import causal_theories as ct

BY_FAMILY = "quadrature by family"
BACKGROUNDS = ct.GraphTheory(form=ct.NoisyOr(0.8, stats.uniform()), separate="background")


def gauss_legendre(count):
    """A uniform prior as a table, which is exact for polynomials below twice this degree."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return ct.Discrete(dict(zip((points + 1) / 2, weights)))


@pytest.mark.parametrize(("strength", "blanks"), [(0.8, 0), (ct.Discrete([0.4, 0.9]), 0.15)])
def test_backgrounds_equal_a_sum_over_all_of_them(strength, blanks):
    trials, _ = random_trials("xyz", 5, blanks, count=7)
    found, whole = (
        ct.infer(
            ct.GraphTheory(form=ct.NoisyOr(strength, prior), separate="background"),
            trials,
            engine=engine,
        )
        for prior, engine in ((stats.uniform(), "exact"), (gauss_legendre(5), "listed graphs"))
    )
    assert BY_FAMILY in found.method and not found.approximate and found.error < 1e-4
    assert found.log_evidence == approx(whole.log_evidence, abs=1e-7)
    assert found.edges().to_numpy() == approx(whole.edges().to_numpy(), abs=1e-7)
    assert found.query("x", {"y": 1}) == approx(whole.query("x", {"y": 1}), abs=1e-7)
    assert found.probability("x -> y") == approx(whole.probability("x -> y"), abs=1e-7)
    moments = whole.parameters()[["mean", "sd"]]
    assert found.parameters()[["mean", "sd"]].to_numpy() == approx(moments.to_numpy(), abs=1e-6)
    assert list(found.parameters().index) == list(moments.index)
    assert found.best().name == whole.best().name
    for name, table in whole.best().tables.items():
        assert found.best().tables[name].values == approx(table.values, abs=1e-7)

    drawn, expected = found.sample(200, seed=0), whole.parameters()["mean"]
    gaps = drawn[expected.index].mean() - expected
    assert (gaps.abs() < 4 * drawn[expected.index].sem()).all()


def test_a_draw_depends_on_its_structure():
    theory = ct.GraphTheory([ct.Relation("v", "v")], BACKGROUNDS.form, separate="background")
    trials = ct.Trials({"x": [1], "y": [1], "z": [0], "n": [6]}, ["x", "z"], "n")
    options = {"objects": dict.fromkeys("xyz", "v")}
    drawn = ct.infer(theory, trials, **options).sample(500, seed=0)
    for linked, values in drawn.groupby([("x", "y") in s for s in drawn.structure]):
        given = ct.infer(theory, trials, known={("x", "y"): linked}, **options).parameters()
        gap = values["background[y]"].mean() - given["mean"]["background[y]"]
        assert abs(gap) < 4 * values["background[y]"].sem() < 0.1


def test_eight_backgrounds_have_beta_posteriors_where_there_are_no_links():
    frame = pd.DataFrame(np.random.default_rng(0).random((300, 8)) < np.linspace(0.02, 0.9, 8))
    posterior = ct.infer(BACKGROUNDS, frame, engine="exact")
    nothing = ct.GraphTheory(form=ct.NoisyOr(0, stats.uniform()), separate="background")
    unlinked = ct.infer(nothing, frame, engine="exact")
    on = frame.sum().to_numpy()
    log_evidence = sum(-math.log(301 * math.comb(300, count)) for count in on.tolist())
    assert unlinked.log_evidence == approx(log_evidence, abs=1e-6)
    dags = 783_702_329_343
    empty = math.exp(log_evidence - posterior.log_evidence) / dags
    assert posterior.probability(nx.DiGraph()) == approx(empty, rel=1e-5)
    beta = stats.beta(on + 1, 301 - on)
    expected = np.transpose([beta.mean(), beta.std(), beta.ppf(0.025), beta.ppf(0.975)])
    assert unlinked.parameters().to_numpy() == approx(expected, abs=1e-4)
    assert unlinked.query("7") == approx(beta.mean()[7])


def test_two_parameters_of_each_variable_and_the_rates_of_sources():
    def theory(prior):
        forms = {name: ct.Sigmoid(prior, 1, miss=prior) for name in "yz"}
        relations = [ct.Relation(*link) for link in ("xy", "xz", "yz")]
        return ct.GraphTheory(relations, forms, rates={"x": prior})

    trials, _ = random_trials("xyz", 1, 0.1)
    found = ct.infer(theory(stats.uniform()), trials)
    whole = ct.infer(theory(gauss_legendre(5)), trials, engine="listed graphs")
    assert BY_FAMILY in found.method
    assert found.edges().to_numpy() == approx(whole.edges().to_numpy(), abs=1e-5)
    assert found.query("z") == approx(whole.query("z"), abs=1e-5)


def test_a_mean_network_with_own_parameters_equals_one_more_trial():
    trials, _ = random_trials("wxyz", 2)
    posterior = ct.infer(BACKGROUNDS, trials)
    after = posterior.update({"w": [1], "x": [None], "y": [None], "z": [None]})
    assert posterior.query("w") == approx(math.exp(after.log_evidence - posterior.log_evidence))


def test_a_truth_has_its_own_values_and_tests_inform_about_them():
    theory = ct.GraphTheory(
        [ct.Relation("x", "x")], ct.NoisyOr(0, stats.uniform()), separate="background"
    )
    prior = ct.infer(theory, objects=dict.fromkeys("abc", "x"))
    truth = pickle.loads(pickle.dumps(prior)).draw(seed=0)
    means = ct.simulate(truth, 4000, seed=0).to_frame().mean()
    assert list(means) == approx([truth.parameters[f"background[{v}]"] for v in "abc"], abs=0.03)
    gain = ct.information_gain(prior, [{"a": 1, "b": 1}], about="all")
    assert gain.iloc[0] == approx(1 - 1 / (2 * math.log(2)), abs=1e-4)  # of one flip about a coin


def test_only_what_is_shared_transfers():
    form = ct.NoisyOr(ct.Discrete([0.3, 0.9]), stats.uniform())
    learned = ct.infer(
        ct.GraphTheory(form=form, separate="background"), random_trials("wxyz", 0)[0]
    )
    fresh = ct.infer(learned.transfer(), objects=list("wxyz")).parameters()["mean"]
    assert fresh["strength"] == approx(learned.parameters()["mean"]["strength"])
    assert fresh["background[w]"] == approx(0.5)


def test_a_separate_strength_belongs_to_a_link():
    theory = ct.GraphTheory(form=ct.NoisyOr(stats.uniform(), 0.1), separate=["strength"])
    names = ct.infer(theory, {"x": [1], "y": [1]}).parameters().index
    assert sorted(names) == ["strength[x->y]", "strength[y->x]"]


def test_the_form_of_one_variable_transfers():
    def posteriors(prior):
        theory = ct.GraphTheory(form={name: ct.NoisyOr(0.8, prior) for name in "xyz"})
        first = ct.infer(theory, {"x": [1, 1], "y": [0, 1], "z": [0, 0]})
        return first, ct.infer(first.transfer(), {"x": [1], "y": [1]}, objects=list("xy"))

    (first, found), (_, whole) = posteriors(stats.uniform()), posteriors(gauss_legendre(3))
    assert BY_FAMILY in first.method
    assert found.edges().to_numpy() == approx(whole.edges().to_numpy(), abs=1e-5)
