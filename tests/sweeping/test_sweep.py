"""A sweep against brute force, against pgmpy, and against a loop over `infer`."""

import math
import pickle
from dataclasses import dataclass
from itertools import product

import brute
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import causal_theories as ct
from causal_theories.sweeping import results

VALUES = [0.0, 0.3, 0.8, 1.0]
TRIALS = "AB+ A- BC+*2 C-"
FRAME = pd.DataFrame({"x": [1, 0, 1, 1], "y": [1, 0, 0, 1], "z": [1, 0, 1, None]})
GRAPH_TRIALS = ct.Trials(FRAME, do=pd.DataFrame({"x": [True, False, False, True]}))
COIN = ct.Discrete([0.05, 0.3])


@dataclass(frozen=True)
class Kinds(ct.Theory):
    background: ct.Parameter = 0.1
    concentration: ct.Parameter = 1.0

    def generate(self, objects, choose):
        kind = choose("kind", ct.Partition(self.concentration), each=objects)
        blicket = choose("blicket", 0.4, each=kind)
        return {"effect": ct.NoisyOr(0.8, self.background).of(blicket)}


def noisy(strength=0.5, background=0.1, **options):
    return ct.BlicketTheory(ct.NoisyOr(strength, background), **options)


def mixed(strength=0.5, background=0.1):
    law = ct.BlicketTheory(ct.ActivationLaw(miss=0.1, false_alarm=0.2))
    line = ct.BlicketTheory(ct.Linear(strength, 0.05))
    theories = {"or": noisy(strength, background), "law": law, "line": line}
    return ct.Mixture(theories, {"or": 3, "law": 1, "line": 2})


def trained(theory, shared=1.0):
    first = ct.infer(theory, "P+ PQ+ Q-", known={"P": True}).transfer(shared)
    return ct.infer(first, "R+ R-").transfer()


@pytest.fixture
def singly(monkeypatch):
    """The systems that a sweep did not batch."""
    systems = []

    def counting(theory, system):
        systems.append(system)
        return ct.Posterior(theory, system)

    monkeypatch.setattr(results, "Posterior", counting)
    return systems


def inferred(make, trials, **options):
    """The row of a sweep, from the public questions of one posterior."""
    try:
        posterior = ct.infer(make(), trials, **options)
    except ct.ImpossibleEvidence:
        return {"log_evidence": -math.inf}
    row = {"log_evidence": posterior.log_evidence}
    for (cause, effect), p in posterior.edges().stack().items():
        row[f"P({cause} -> {effect})"] = p
        if effect == posterior.average.problem.effect:
            row[f"P({cause})"] = p
    return row | {f"P(theory: {name})": p for name, p in posterior.theories().items()}


def assert_same(table, rows, tolerance=1e-12):
    expected = pd.DataFrame(rows)[table.columns].to_numpy()
    assert table.to_numpy() == approx(expected, abs=tolerance, nan_ok=True)


def test_a_grid_equals_brute_force_and_pgmpy(singly):
    grid, trials = {"strength": VALUES, "base_rate": [0.2, 0.6]}, [("AB", 1), ("A", 0), ("BC", 1)]
    table = ct.sweep(noisy(), "AB+ A- BC+", grid, known={"C": False})
    assert not singly and list(table.index.names) == ["strength", "base_rate"]
    assert list(table) == ["log_evidence", "P(A)", "P(B)", "P(C)"]
    assert list(table.index) == list(product(*grid.values()))
    for (strength, rate), row in table.iterrows():
        chance = lambda on, _: 1 - 0.9 * (1 - strength) ** len(on)  # noqa: B023, E731
        joint = brute.blickets(chance, "ABC", trials, rate, known={"C": False})
        assert list(row) == approx([math.log(sum(joint.values())), *brute.marginals(joint, "ABC")])
    some = table.index.to_frame().iloc[2:5]
    slow = ct.sweep(noisy(), "AB+ A- BC+", some, known={"C": False}, engine="pgmpy")
    assert len(singly) == 3 and slow.to_numpy() == approx(table[2:5].to_numpy(), abs=1e-12)


def candidates(strength):
    graphs = {"chain": nx.DiGraph(["xy", "yz"]), "fork": nx.DiGraph(["xy", "xz"])}
    return ct.Candidates(graphs, ct.NoisyOr(strength, 0.2))


def by_cause(value):
    return noisy({"A": value, "B": 0.5, "C": COIN, "P": 0.7, "Q": 0.2, "R": 0.4})


def graphs(strength):
    return ct.GraphTheory(form=ct.NoisyOr(strength, COIN))


BATCHED = {
    "impossible at some values": (lambda v: noisy(v, 0), "strength", TRIALS),
    "a discrete prior": (lambda v: noisy(v, COIN, max_causes=2), "strength", TRIALS),
    "a mixture": (mixed, "strength", TRIALS),
    "one theory of a mixture": (lambda v: mixed(0.5, v), "or/background", TRIALS),
    "transfer": (lambda v: trained(mixed(v, COIN)), "strength", TRIALS),
    "transfer to a new domain": (lambda v: trained(mixed(v, COIN), 0.4), "strength", TRIALS),
    "refuted in training": (lambda v: trained(noisy(v, 0)), "strength", TRIALS),
    "one cause's strength": (lambda v: trained(by_cause(v)), "strength[A]", TRIALS),
    "graphs": (graphs, "strength", GRAPH_TRIALS),
    "candidates": (candidates, "strength", GRAPH_TRIALS),
    "generated": (Kinds, "background", TRIALS),
    "generated, with kinds carried": (lambda v: trained(Kinds(v)), "background", "A+ A-"),
}


@pytest.mark.parametrize(("make", "name", "trials"), BATCHED.values(), ids=BATCHED)
def test_values_equal_a_loop(make, name, trials, singly):
    table = ct.sweep(make(0.5), trials, {name: VALUES})
    assert not singly
    assert_same(table, [inferred(lambda v=v: make(v), trials) for v in VALUES])


def test_another_parameter_is_still_integrated(singly):
    """With A known to be a cause of strength 0, the background has a conjugate prior."""
    theory = noisy(background=stats.beta(2, 3))
    for hits, misses in [(2, 1), (30, 70), (40_000, 60_000)]:
        table = ct.sweep(theory, f"A+*{hits} A-*{misses}", {"strength": VALUES}, known={"A": True})
        exact = special.betaln(2 + hits, 3 + misses) - special.betaln(2, 3)
        assert table["log_evidence"][0] == approx(exact, abs=1e-4)
        assert table["log_evidence"][1] == -math.inf
        if hits < 100:
            assert len(singly) <= 2  # only the impossible row, each time

    def make(value):
        return trained(mixed(value, stats.uniform()), 0.5)

    table = ct.sweep(make(0.5), TRIALS, {"strength": VALUES})
    assert_same(table, [inferred(lambda v=v: make(v), TRIALS) for v in VALUES], 1e-4)


@pytest.mark.parametrize(
    ("make", "name", "values"),
    [
        (lambda v: noisy(max_causes=v), "max_causes", [1, 2]),
        (noisy, "strength", [stats.beta(1, 3), 0.4]),
        (lambda v: noisy(stats.uniform(), stats.uniform(), base_rate=v), "base_rate", [0.1, 0.7]),
        (lambda v: trained(noisy(COIN, min_causes=v)), "min_causes", [0, 1]),
        (lambda v: ct.BlicketTheory(ct.Threshold(stats.expon(), miss=v)), "miss", [0.1, 0.2]),
    ],
)
def test_what_cannot_be_batched_equals_a_loop(make, name, values):
    table = ct.sweep(pickle.loads(pickle.dumps(make(values[1]))), TRIALS, {name: values})
    assert_same(table, [inferred(lambda v=v: make(v), TRIALS) for v in values])


def test_a_value_holds_for_every_variable_that_had_its_own():
    def make(value):
        return ct.GraphTheory(form=ct.NoisyOr(0.8, value), separate="background")

    table = ct.sweep(make(COIN), GRAPH_TRIALS, {"background": [0.1, 0.4]})
    assert_same(table, [inferred(lambda v=v: make(v), GRAPH_TRIALS) for v in (0.1, 0.4)])


def test_sampled_rows_say_so():
    table = ct.sweep(noisy(), "AB+", {"strength": [0.5, 0.9]}, engine="sample")
    exact = ct.sweep(noisy(), "AB+", {"strength": [0.5, 0.9]})
    assert table.attrs["approximate"] and "error" not in exact and not exact.attrs
    assert ((table["P(A)"] - exact["P(A)"]).abs() < 4 * table["error"]).all()


def placements(people=6, trials=5):
    rng = np.random.default_rng(0)
    size = people * trials
    columns = {
        "participant": [f"p{i}" for i in rng.integers(people, size=size)],
        "objects": rng.choice(["A", "B", "A, B", "B, C", "A, B, C"], size),
        "outcome": rng.integers(2, size=size),
        "block": rng.integers(2, size=size),
    }
    return ct.read_trials(pd.DataFrame(columns))


def rows_of_variables():
    frame = pd.concat([FRAME, FRAME[::-1], FRAME[:1]]).assign(do_x=[True, False, False] * 3)
    return ct.read_trials(frame.assign(participant=list("aaabbcccd")), variables=list("xyz"))


PEOPLE = {
    "some are impossible": (ct.BlicketTheory(ct.ActivationLaw(miss=0.1)), {"B": False}, 1e-12),
    "a mixture after training": (trained(mixed(0.7, COIN), 0.5), {"A": True}, 1e-12),
    "strengths by cause": (by_cause(0.9), {}, 1e-12),
    "a continuous prior": (trained(noisy(stats.uniform(), COIN)), {"C": False}, 1e-4),
    "generated": (Kinds(COIN), {"A": True}, 1e-12),
    "generated, with kinds carried": (ct.infer(Kinds(), "P+").transfer(), {}, 1e-12),
    "graphs": (graphs(0.8), {("x", "y"): True}, 1e-12),
    "candidates": (candidates(0.7), {}, 1e-12),
}


@pytest.mark.parametrize("case", PEOPLE)
def test_participants_equal_a_loop(case, singly):
    theory, known, tolerance = PEOPLE[case]
    log = rows_of_variables() if case in ("graphs", "candidates") else placements()
    table, groups = ct.sweep(theory, log, known=known), dict(log.groupby("participant"))
    assert not singly and list(table.index) == list(groups) and table.index.name == "participant"
    rows = [inferred(lambda: theory, seen, known=known) for seen in groups.values()]
    assert_same(table, rows, tolerance)


def test_rates_that_are_integrated_in_closed_form_tie_a_persons_trials_together():
    theory = ct.GraphTheory([ct.Relation("source", "sink", 0.5)], ct.NoisyOr(0.8, 0.1))
    types, log = {"x": "source", "y": "source", "z": "sink"}, rows_of_variables()
    rows = [inferred(lambda: theory, seen, objects=types) for _, seen in log.groupby("participant")]
    table = ct.sweep(theory, log, objects=types)
    assert list(table["log_evidence"]) == approx([row["log_evidence"] for row in rows])


@pytest.mark.parametrize("values", [[0.2, 0.9], np.linspace(0.1, 0.9, 13)], ids=["few", "many"])
def test_groups_by_values_and_people_are_never_pooled_unasked(values, singly):
    log = placements(3)
    table = ct.sweep(noisy(), log, {"strength": values}, by="block")
    assert not singly and table.index.names == ["participant", "block", "strength"]
    groups = dict(log.groupby(["participant", "block"]))
    rows = [inferred(lambda v=v: noisy(v), groups[p, b]) for p, b, v in table.index]
    assert len(rows) == len(groups) * len(values)
    assert_same(table, rows)
    assert_same(ct.sweep(noisy(), log, by=[]), [inferred(noisy, log.pooled())])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"strenght": [0.5]}, {}, "Did you mean 'strength'"),
        ({"strength": [0.5, 1.5]}, {}, "strength is 1.5"),
        ({"strength": [0.5, math.nan]}, {}, "finite numbers"),
        ({"strength": 0.5}, {}, "must be a list"),
        ({"strength": []}, {}, "must be a list"),
        ([0.5], {}, "maps names to lists"),
        ({"strength": [0.5], "or/strength": [0.5]}, {}, "the same parameter"),
        ({"strength": VALUES}, {"objects": "AB"}, "'C'"),
        ({"strength": VALUES}, {"engine": "fast"}, "engine"),
        ({"strength": VALUES}, {"by": "age"}, "column"),
        (dict.fromkeys(["strength", "miss", "base_rate"], np.zeros(999)), {}, "combinations"),
    ],
)
def test_bad_input(values, options, message):
    with pytest.raises(ct.CausalError, match=message):
        ct.sweep(mixed(), TRIALS, values, **options)


def test_a_row_that_is_too_large_is_named():
    many = ct.Discrete(np.linspace(0, 1, 2000))
    with pytest.raises(ct.TooLarge, match=r"For base_rate 0\.2: "):
        ct.sweep(noisy(many, many), TRIALS, {"base_rate": [0.2, 0.3]}, engine="exact")
