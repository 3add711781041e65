"""Priors for single links and objects, and draws of whole graphs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import causal_theories as ct

FORM = ct.NoisyOr(0.8, 0.1)
TYPES = {"A": "block", "B": "block", "m": "machine", "n": "machine"}


def test_a_prior_for_each_link_or_cause():
    prior = {"A": 0.2, ("A", "n"): 1, "B": stats.beta(3, 1), "unused": stats.uniform()}
    posterior = ct.infer(
        ct.GraphTheory([ct.Relation("block", "machine", prior)], FORM), objects=TYPES
    )
    edges = posterior.edges().loc[["A", "B"], ["m", "n"]]
    assert edges.to_numpy() == approx(np.array([[0.2, 1], [0.75, 0.75]]))
    assert len(posterior.parameters()) == 1


def test_an_attributes_prior_for_each_object():
    theory = ct.GraphTheory(
        [ct.Relation("block", "machine", 1, needs="blicket")],
        ct.ActivationLaw(),
        attributes=[ct.Attribute("blicket", "block", {"A": 0.1, "B": 0.5})],
    )
    posterior = ct.infer(theory, "AB+", objects={"A": "block", "B": "block", "effect": "machine"})
    assert list(posterior.attributes()) == approx([0.1 / 0.55, 0.5 / 0.55])


def test_mistakes_are_errors():
    with pytest.raises(ct.UnknownName, match=r"block->machine.*\('B', 'm'\)"):
        ct.infer(ct.GraphTheory([ct.Relation("block", "machine", {"A": 0.2})], FORM), objects=TYPES)
    with pytest.raises(ct.BadInput, match="one name"):
        ct.Relation(["block", "toy"], "machine")
    with pytest.raises(ct.BadInput, match="list of pairs"):
        ct.GraphTheory(form=FORM, required={("x", "y"): False})
    hidden = ct.Trials(pd.DataFrame({"x": [1, 0], "n": 10**6}), counts="n", hidden=["h"])
    with pytest.raises(ct.TooLarge, match="hidden variables"):
        ct.infer(ct.GraphTheory(form=FORM), hidden, engine="family scores")
    with pytest.raises(ct.BadInput, match="max_parents"):
        ct.GraphTheory(form=FORM, max_parents=0)
    with pytest.raises(ct.BadInput, match="more causes than max_parents=1"):
        ct.infer(
            ct.GraphTheory(form=FORM, required=[("x", "z"), ("y", "z")], max_parents=1),
            objects=list("xyz"),
        )
    with pytest.raises(ct.UnknownName, match="background"):
        ct.GraphTheory(form=FORM, separate="backgrund")
    with pytest.raises(ct.BadInput, match="joint prior"):
        ct.GraphTheory(form=ct.NoisyOr(*ct.joint({(0.5, 0.1): 1})), separate="background")


def test_constraints_may_come_from_a_generator():
    theory = ct.GraphTheory(form=FORM, required=zip("xy", "yz"))
    assert ct.infer(theory, objects=list("xyz")).edges().loc["y", "z"] == approx(1)


def test_a_drawn_structure_keeps_its_signs():
    theory = ct.GraphTheory([ct.Relation("x", "y", sign="unknown")], FORM)
    posterior = ct.infer(theory, pd.DataFrame({"x": [1], "y": [0]}))
    shares = posterior.sample(4000, seed=0)["structure"].value_counts(normalize=True)
    weights = np.array([0.5 * 0.9, 0.25 * 0.98, 0.25 * 0.18])  # no link, prevents, generates
    assert [posterior.probability(s) for s in shares.index] == approx(weights / weights.sum())
    assert list(shares) == approx(weights / weights.sum(), abs=0.03)
    prevents = pickle.loads(pickle.dumps(shares.index[1]))
    assert ("x", "y") in prevents and prevents.signs == {("x", "y"): "preventive"}


@pytest.mark.parametrize("strength", [0.6, ct.Discrete([0.2, 0.9])])
def test_every_dag_is_drawn_as_often_as_it_should_be(strength):
    trials = pd.DataFrame([[1, 1, 0, 1], [0, 1, 0, 0]], columns=list("wxyz"))
    posterior = ct.infer(ct.GraphTheory(form=ct.NoisyOr(strength, 0.3)), trials)
    drawn = posterior.sample(40_000, seed=0)["structure"].value_counts().to_dict()
    ranked = posterior.ranked(None)
    counts = np.array([drawn.get(frozenset(h.graph.edges), 0) for h in ranked])
    expected = 40_000 * np.array([h.posterior for h in ranked])
    assert counts.sum() == 40_000
    rare = expected < 5
    pooled = [np.append(each[~rare], each[rare].sum()) for each in (counts, expected)]
    assert (
        stats.chi2.sf(((pooled[0] - pooled[1]) ** 2 / (pooled[1] + 1e-12)).sum(), (~rare).sum())
        > 0.001
    )
