"""Every kind of theory keeps the contract, and one that does not is caught."""

import itertools
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from own_theories import (
    Blickets,
    ColouredKinds,
    ColourRule,
    Kinds,
    Magnitudes,
    StickBall,
    Strengths,
    features,
)
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from scipy import stats

import causal_theories as ct
from causal_theories.theories.blickets.problem import CausesProblem

NOISY = ct.NoisyOr(0.8, 0.1)
BLICKETS = ct.BlicketTheory(NOISY, 0.3)
CHAINS = {"forward": nx.DiGraph(["xy", "yz"]), "fork": nx.DiGraph(["yx", "yz"])}
URNS = ct.CausalModel({"a": stats.beta(2, 2), "b": 0.9, "win": lambda a, b: a & b})
CHOICES = [ct.Choice("Ann", "ball", ["ball", "car"]), ct.Choice("Ann", "car", ["car", "doll"])]


def coin(p):
    network = DiscreteBayesianNetwork([("x", "y")])
    y = TabularCPD("y", 2, [[0.9, 1 - p], [0.1, p]], ["x"], [2])
    network.add_cpds(TabularCPD("x", 2, [[0.5], [0.5]]), y)
    return network


@dataclass(frozen=True)
class Coins(ct.Theory):
    def hypotheses(self, objects=()):
        yield ct.Hypothesis("weak", coin(0.3), prior=2)
        yield ct.Hypothesis("strong", coin(0.9))


# A theory, the arguments of check_theory, and words from the checks that do not apply to it.
CASES = {
    "blickets": (BLICKETS, {}, []),
    "uncertain form": (ct.BlicketTheory(ct.NoisyOr(stats.beta(4, 2), 0.1)), {"objects": "AB"}, []),
    "mixture": (ct.Mixture({"any": BLICKETS, "two": ct.BlicketTheory(ct.Threshold(2))}), {}, []),
    "transferred": (ct.infer(Kinds(), "A+ A+").transfer(), {"objects": "BC"}, []),
    "graphs": (ct.GraphTheory(form=NOISY), {"objects": ["x", "y", "z"]}, []),
    "candidates": (ct.Candidates(CHAINS, NOISY), {}, []),
    "networks": (Coins(), {}, []),
    "trap door": (ct.TrapDoorTheory(1.0, 1.0, 0.5), {}, ["counterfactuals", "gains", "replay"]),
    "preferences": (
        ct.PreferenceTheory(),
        {"trials": CHOICES},
        ["counterfactuals", "networks", "gains", "replay"],
    ),
    "model": (URNS, {}, []),
    "generated": (Blickets(ct.Discrete([0.2, 0.6]), NOISY), {}, []),
    "kinds": (ColouredKinds(), {"objects": features(red=[1, None])}, []),
    "rule": (ColourRule(), {"objects": features(colour=["red", "blue", "red"])}, []),
    "stick-ball": (StickBall(), {"objects": ["a", "b"]}, []),
    "magnitudes": (
        Magnitudes(),
        {"objects": "AB"},
        ["prediction", "counterfactuals", "networks", "simulation", "gains"],
    ),
    "continuous choices": (Strengths(), {"objects": "AB"}, ["networks", "gains"]),
}


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_theory_keeps_the_contract(case):
    theory, arguments, refused = CASES[case]
    results = ct.check_theory(theory, **arguments)
    skipped = results[results != "passed"]
    assert [name.split()[0] for name in skipped.index] == refused, skipped.to_dict()


def test_a_theory_that_draws_its_own_random_numbers_is_caught():
    rng = np.random.default_rng(0)

    class Fickle(ct.Theory):
        def hypotheses(self, objects):
            yield ct.Hypothesis("weak", coin(0.3))
            yield ct.Hypothesis("strong", coin(rng.uniform(0.5, 0.9)))

    with pytest.raises(ct.BrokenContract, match="update equals inferring at once"):
        ct.check_theory(Fickle())


def test_an_engine_that_draws_wrongly_is_caught(monkeypatch):
    def always_the_first(self, theory, picks, rng):
        return list(itertools.islice(self.structures(), 1)) * len(picks)

    monkeypatch.setattr(CausesProblem, "draw", always_the_first)
    with pytest.raises(ct.BrokenContract, match="draws agree with the posterior"):
        ct.check_theory(BLICKETS, trials="AB+ A+")


def test_a_form_whose_noise_belies_its_probability_is_caught():
    class Misstated(ct.NoisyOr):
        def switches(self):
            return ct.Switches(self.strength / 2, self.background)

    with pytest.raises(ct.BrokenContract, match="counterfactuals keep their two limits"):
        ct.check_theory(ct.BlicketTheory(Misstated(0.8, 0.1)), trials="AB+")


def test_only_a_theory_is_checked():
    with pytest.raises(ct.BadInput, match="takes a theory"):
        ct.check_theory(pd.DataFrame())
