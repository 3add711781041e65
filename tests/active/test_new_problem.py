"""A new kind of problem gets every score, replay and learner from the general defaults."""

import ast
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import causal_theories as ct
from causal_theories.networks.tables import Table
from causal_theories.numerics import log
from causal_theories.theories.abilities import HasJointTable
from causal_theories.theories.joint_table import ALL, JointTable
from causal_theories.theories.problem import Problem

SHARES = np.array([0, 0.5, 1])  # of the theory's strength: no cause, a weak one, a strong one


def effect_probability(strength, levels, placed):
    """As (structures, batch), from levels as (structures, objects) and flags as (objects,)."""
    powers = (SHARES[np.array(levels)] * placed)[..., None] * np.atleast_1d(strength)
    return 1 - 0.9 * (1 - powers).prod(axis=1)


class LevelsProblem(Problem):
    """A structure gives each object a level, so its links are not the whole of it."""

    effect = "effect"

    def __init__(self, theory, system):
        super().__init__(theory, system)
        self.inputs = list(system.objects)
        self.variables = [*self.inputs, "effect"]
        self.links = [(name, "effect") for name in self.inputs]

    def log_likelihood(self, theory, levels, trial):
        p = effect_probability(theory.strength, levels, np.isin(self.inputs, trial.names))
        return log(p if trial.outcome else 1 - p)

    def structures(self):
        return product(range(3), repeat=len(self.inputs))

    def log_joint(self, theory, structures):
        total = np.full((len(structures), 1), -len(self.inputs) * np.log(3))
        for trial in self.system.trials:
            total = total + self.log_likelihood(theory, structures, trial)
        return total

    def links_of(self, structure):
        return [link for link, level in zip(self.links, structure) if level]

    def tables(self, theory, structure):
        patterns = product([0, 1], repeat=len(self.inputs))
        on = np.array([effect_probability(theory.strength, [structure], p)[0] for p in patterns])
        on = on.reshape(*[2] * len(self.inputs), -1)
        coins = dict.fromkeys(self.inputs, Table((), np.full((2, 1), 0.5)))
        return coins | {"effect": Table(tuple(self.inputs), np.array([1 - on, on]))}


class LevelsTable(JointTable):
    """The same structures as one array of small integers."""

    @cached_property
    def structures(self):
        size = len(self.problem.inputs)
        return np.indices([3] * size, np.int8).reshape(size, -1).T

    def structure(self, place):
        return tuple(self.structures[place].tolist())

    def log_likelihoods(self, trials, nodes=ALL):
        theory = self.theory(nodes)
        return np.array([self.problem.log_likelihood(theory, self.structures, t) for t in trials])

    @cached_property
    def has_link(self):
        return self.structures > 0


class ArrayProblem(LevelsProblem, HasJointTable):
    def joint_table(self, belief, log_share):
        return LevelsTable(belief, log_share)


@dataclass(frozen=True)
class Levels(ct.Theory):
    strength: object
    kind: type = LevelsProblem

    def problem(self, system):
        return self.kind(self, system)


def by_hand(trials, test):
    """The four scores of one test, from the joint table of (levels, strength, outcome)."""
    rows = []
    for a, b, strength in product(SHARES, SHARES, [0.4, 0.9]):

        def chance(names, outcome, a=a, b=b, strength=strength):
            off = 0.9 * (1 - a * strength * ("A" in names)) * (1 - b * strength * ("B" in names))
            return 1 - off if outcome else off

        weight = np.prod([chance(*trial) for trial in ct.Trials.of(trials)])
        for outcome in (False, True):
            rows.append(((a, b), (a > 0, b > 0), strength, outcome, weight * chance(test, outcome)))
    joint = pd.DataFrame(rows, columns=["levels", "links", "strength", "outcome", "p"])

    def entropy(*columns):
        return stats.entropy(joint.groupby(list(columns))["p"].sum(), base=2)

    abouts = [("levels", "strength"), ("links",), ("strength",)]
    gains = [entropy("outcome") + entropy(*x) - entropy("outcome", *x) for x in abouts]
    table = joint.groupby(["levels", "outcome"])["p"].sum().unstack() / joint["p"].sum()
    return [*gains, table.max().sum() - table.sum(axis=1).max()]


@pytest.mark.parametrize("kind", [LevelsProblem, ArrayProblem])
def test_scores_and_replay(kind):
    theory, names = Levels(ct.Discrete([0.4, 0.9]), kind), ["{}", "A", "AB", "B"]
    expected = np.array([by_hand("AB+ A-", test) for test in names])
    posterior = ct.infer(theory, "AB+ A-")
    scores = [ct.information_gain(posterior, about=about) for about in ("all", "structure", "form")]
    scores.append(ct.probability_gain(posterior))
    assert list(scores[0].index) == names
    assert np.transpose(scores) == pytest.approx(expected, abs=1e-10)
    assert list(ct.positive_testing(posterior)) == [0, 1, 1, 1]
    by_sums = ct.information_gain(posterior, about="form", method="sums")
    assert list(by_sums) == pytest.approx(expected[:, 2], abs=1e-10)

    last = ct.replay(theory, "AB+ A- B+", reported={"B"}).iloc[-1]
    assert [last["expected_gain"], last["best_gain"]] == pytest.approx(
        [expected[3, 0], expected[:, 0].max()]
    )
    causes = posterior.update("B+").causes()
    assert [last["P(A)"], last["P(B)"], last["possible"]] == pytest.approx([*causes, 9])
    assert 0 < last["reported"] < min(1 - causes["A"], causes["B"])


def test_a_continuous_prior_and_a_mixture_with_a_built_in_theory():
    theory = ct.Mixture(
        {"levels": Levels(stats.uniform()), "any": ct.BlicketTheory(ct.ActivationLaw())}
    )
    last = ct.replay(theory, "AB+ A-").iloc[-1]
    assert last["probability"] == pytest.approx(1 - ct.infer(theory, "AB+").predict("A"), abs=1e-6)
    assert last["P(theory: any)"] == pytest.approx(ct.infer(theory, "AB+ A-").theories()["any"])


@pytest.mark.parametrize("kind", [LevelsProblem, ArrayProblem])
def test_a_simulated_learner(kind):
    played = ct.simulate_learner(Levels(0.95, kind), "AB", truth={"A"}, episodes=5, seed=0)
    assert set(played.summary["truth"]) <= {"(1, 0)", "(2, 0)"}
    assert played.means()["efficiency"] == pytest.approx(1)
    assert played.summary["reported"].median() > 0.9  # noise misleads in a few episodes


def test_nothing_in_active_imports_a_particular_theory():
    for path in Path(ct.active.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not {"blickets", "graphs"} & set((node.module or "").split(".")), path
