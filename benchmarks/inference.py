"""Inference, beside pyAgrum, pgmpy and NumPy."""

import dataclasses
import json
import subprocess
import sys
import warnings
from collections import Counter
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
from harness import Workload
from scipy import stats
from scipy.special import expit, logsumexp

import causal_theories as ct

with warnings.catch_warnings(action="ignore"):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

BIAS, GAIN = stats.expon(scale=1 / 4.329), stats.expon(scale=1 / 0.299)
TRAINING, TEST = "A- B- C- AB- AC+ BC-", "D- D- D- E- DF+ DF+"
KNOWN = {"A": True, "B": False, "C": True}


def mid_quantiles(count):
    """Values of the bias and of the gain that are equally likely."""
    return [prior.ppf((np.arange(count) + 0.5) / count) for prior in (BIAS, GAIN)]


def sigmoid_table(count, most):
    """P(effect), as (causes present, point of the grid)."""
    bias, gain = (axis.ravel() for axis in np.meshgrid(*mid_quantiles(count)))
    return expit(gain * (np.arange(most + 1)[:, None] - bias))


def pairs(notation):
    return [(list(trial[:-1]), trial[-1] == "+") for trial in notation.split()]


def simulated(theory, tests, names, seed):
    return [
        (list(t.names), t.outcome) for t in ct.simulate(theory, tests, objects=names, seed=seed)
    ]


def random_trials(theory, size, seed):
    """Twice as many simulated trials as objects, each of one to four objects."""
    rng, names = np.random.default_rng(seed), [f"X{i}" for i in range(size)]
    tests = [rng.choice(names, rng.integers(1, 5), replace=False) for _ in range(2 * size)]
    return names, simulated(theory, tests, names, seed)


def agrum(names, trials, table, rate, known=()):
    """One network: a node for each object, one for the parameters, one for each distinct trial."""
    net, points = gum.BayesNet(), table.shape[1]
    shared = [net.add("theta", points)] if points > 1 else []
    for node in shared:
        net.cpt(node).fillWith(1 / points)
    ids = {name: net.add(name, 2) for name in names}
    for node in ids.values():
        net.cpt(node).fillWith([1 - rate, rate])
    evidence, filled = {ids[name]: int(known[name]) for name in known}, {}
    for (placed, seen), repeats in Counter((tuple(p), s) for p, s in trials).items():
        node = net.add(f"trial{len(evidence)}", 2)
        for parent in shared + [ids[name] for name in placed]:
            net.addArc(parent, node)
        key = (len(placed), seen, repeats)
        if key not in filled:
            p = (table if seen else 1 - table)[np.indices((2,) * len(placed)).sum(0)] ** repeats
            filled[key] = np.stack([1 - p, p], -1).reshape(net.cpt(node).shape[::-1])
        net.cpt(node).fillWith(filled[key])
        evidence[node] = 1
    engine = gum.LazyPropagation(net)
    engine.setEvidence(evidence)
    engine.makeInference()
    return [engine.posterior(ids[name])[1] for name in names]


PGMPY_SCRIPT = """
from pgmpy.factors.discrete import TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork

def blocking(rate):
    net = DiscreteBayesianNetwork([("A", "first"), ("B", "first"), ("A", "second")])
    net.add_cpds(
        *(TabularCPD(name, 2, [[1 - rate], [rate]]) for name in "AB"),
        TabularCPD("first", 2, [[1, 0, 0, 0], [0, 1, 1, 1]], ["A", "B"], [2, 2]),
        TabularCPD("second", 2, [[1, 0], [0, 1]], ["A"], [2]),
    )
    found = VariableElimination(net).query(["A", "B"], {"first": 1, "second": 1}, joint=False)
    return [float(found[name].values[1]) for name in "AB"]
"""


def numpy_on_counts(names, trials, table):
    """Every structure's histogram of (outcome, count), times the table of logs."""
    bits = (np.arange(2 ** len(names))[:, None] >> np.arange(len(names)) & 1).astype(float)
    placed = np.array([[name in objects for objects, _ in trials] for name in names], float)
    cells = (bits @ placed).astype(int) + len(table) * np.array([seen for _, seen in trials])
    cells += 2 * len(table) * np.arange(len(bits))[:, None]
    counts = np.bincount(cells.ravel(), minlength=2 * len(table) * len(bits)).reshape(len(bits), -1)
    joint = counts @ np.log(np.concatenate([1 - table, table]).clip(1e-300))
    joint -= joint.max()
    mass = np.exp(joint, out=joint).sum(1)
    return mass @ bits / mass.sum()


def pgmpy_loop(count):
    """Transfer by a network for each structure and each point of the grid."""

    def likelihood(causes, trials, table):
        net = DiscreteBayesianNetwork([(name, "effect") for name in causes])
        net.add_node("effect")
        p = table[[sum(states) for states in product([0, 1], repeat=len(causes))]]
        net.add_cpds(*(TabularCPD(name, 2, [[0.5], [0.5]]) for name in causes))
        net.add_cpds(TabularCPD("effect", 2, [1 - p, p], causes or None, [2] * len(causes) or None))
        engine, total = VariableElimination(net), 1
        for (placed, seen), repeats in Counter((tuple(p), s) for p, s in trials).items():
            given = {name: int(name in placed) for name in causes}
            total *= engine.query(["effect"], given).values[int(seen)] ** repeats
        return total

    bits, mass = np.array(list(product([0, 1], repeat=3))), 0
    for table in sigmoid_table(count, 3).T:
        tests = [
            likelihood(list(np.compress(row, list("DEF"))), pairs(TEST), table) for row in bits
        ]
        mass += likelihood(["A", "C"], pairs(TRAINING), table) * np.array(tests)
    return mass @ bits / mass.sum()


@cache
def all_dags(size):
    """Each DAG as a parent mask for each node."""
    masks = [[m for m in range(2**size) if not m >> v & 1] for v in range(size)]
    parents = np.array(np.meshgrid(*masks)).reshape(size, -1)
    left = np.full(parents.shape[1], 2**size - 1)
    for v in list(range(size)) * size:
        left = np.where(parents[v] & left, left, left & ~(1 << v))
    return parents[:, left == 0]


def family_scores(values, forced):
    """The noisy-OR log-likelihood, as (node, parent mask)."""
    size = values.shape[1]
    on = (np.arange(2**size)[:, None] >> np.arange(size) & 1) @ values.T
    off = 0.9 * 0.2**on
    return np.array([np.log(np.where(y, 1 - off, off)) @ ~do for y, do in zip(values.T, forced.T)])


def numpy_dags(values, forced):
    size = values.shape[1]
    dags, scores = all_dags(size), family_scores(values, forced)
    joint = sum(own[masks] for own, masks in zip(scores, dags))
    mass = np.exp(joint - logsumexp(joint))
    bits = np.arange(2**size)[:, None] >> np.arange(size) & 1
    return np.array([np.bincount(masks, mass, 2**size) @ bits for masks in dags]).T


def agrum_dags(values, forced):
    """One network: a node for each variable's parent set, with acyclicity as evidence."""
    size = values.shape[1]
    bits = np.arange(2**size)[:, None] >> np.arange(size) & 1
    masks = [np.flatnonzero(bits[:, v] == 0) for v in range(size)]
    net = gum.BayesNet()
    nodes = [net.add(f"parents{v}", len(masks[v])) for v in range(size)]
    acyclic = net.add("acyclic", 2)
    for node, own, scores in zip(nodes, masks, family_scores(values, forced)):
        net.cpt(node).fillWith(np.exp(scores[own] - logsumexp(scores[own])))
        net.addArc(node, acyclic)
    table = np.zeros([len(own) for own in masks])
    table[tuple(np.searchsorted(own, row) for own, row in zip(masks, all_dags(size)))] = 1
    net.cpt(acyclic).fillWith(np.ascontiguousarray(np.stack([1 - table.T, table.T], -1)))
    engine = gum.LazyPropagation(net)
    engine.setEvidence({acyclic: 1})
    return np.array([engine.posterior(n).toarray() @ bits[own] for n, own in zip(nodes, masks)]).T


def blickets(name, theory, names, trials, table, target, **others):
    peers = {"pyAgrum": lambda: agrum(names, trials, table, theory.base_rate)} if target else {}
    return Workload(
        name,
        lambda: ct.infer(theory, trials, objects=names, engine="exact").causes(),
        peers | others,
        {"pyAgrum": target, "NumPy": 1},
    )


NOISY = ct.BlicketTheory(ct.NoisyOr(0.9, 0.05), 1 / 6)
NOISY_TABLE = 1 - 0.95 * 0.1 ** np.arange(5)[:, None]
GRID = ct.BlicketTheory(ct.Sigmoid(*map(ct.Discrete, mid_quantiles(20))))


def small(seed):
    detector, script = ct.BlicketTheory(ct.ActivationLaw(), 1 / 6), {}
    exec(PGMPY_SCRIPT, script)
    yield Workload(
        "Backwards blocking",
        lambda: ct.infer(detector, "AB+ A+").causes(),
        {
            "pyAgrum": lambda: agrum("AB", pairs("AB+ A+"), np.array([[0], [1], [1.0]]), 1 / 6),
            "pgmpy": lambda: script["blocking"](1 / 6),
        },
        {"pgmpy": 2},
    )
    meter, table = ct.BlicketTheory(ct.Sigmoid(BIAS, GAIN)), sigmoid_table(100, 2)

    def transfer():
        return ct.infer(ct.infer(meter, TRAINING, known=KNOWN).transfer(), TEST).causes()

    # The peers' grids miss the true integral by 0.025.
    both = pairs(f"{TRAINING} {TEST}")
    peers = {
        "pyAgrum": lambda: agrum("ABCDEF", both, table, 0.5, KNOWN)[3:],
        "pgmpy": lambda: pgmpy_loop(100),
    }
    targets = {"pyAgrum": 2, "pgmpy": 1000}
    yield Workload("Transfer, continuous priors", transfer, peers, targets, 0.03, slow=("pgmpy",))

    def run(*command):
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout

    program = Path(sys.executable).with_name("causal-theories")
    yield Workload(
        "The command line, whole process",
        lambda: list(json.loads(run(program, "infer", "AB+ A+", "--json"))["causes"].values()),
        {
            "pgmpy": lambda: json.loads(
                run(sys.executable, "-c", f"{PGMPY_SCRIPT}print(blocking(0.5))")
            )
        },
        {"pgmpy": 3},
        once=True,
    )


def sparse(seed):
    yield noisy_or(24, seed, peers=True)
    yield noisy_or(112, seed, peers=False)
    for size, target in ((1000, 10), (10_000, 0)):
        names = [f"X{i}" for i in range(size)]
        trials = simulated(NOISY, [names[i : i + 3] for i in range(size - 2)], names, seed)
        yield blickets(f"Noisy-OR, a chain of {size:,}", NOISY, names, trials, NOISY_TABLE, target)
    table = sigmoid_table(20, 4)
    for size, target in ((16, 4), (24, 4), (40, 0)):
        trials = random_trials(GRID, size, seed)
        yield blickets(f"Sigmoid grid, {size} objects", GRID, *trials, table, target)
    yield dataclasses.replace(dense_grid(16, seed, peers=True), slow=("pyAgrum",))


def noisy_or(size, seed, peers):
    trials = random_trials(NOISY, size, seed)
    return blickets(f"Noisy-OR, {size} objects", NOISY, *trials, NOISY_TABLE, 3 if peers else 0)


def dense_grid(size, seed, peers):
    rng, names = np.random.default_rng(seed), [f"X{i}" for i in range(size)]
    tests = [rng.choice(names, size // 2, replace=False) for _ in range(2 * size)]
    trials, table = simulated(GRID, tests, names, seed), sigmoid_table(20, size // 2)
    name = f"Sigmoid grid, {size // 2} of {size} in each trial"
    peer = {"NumPy": lambda: numpy_on_counts(names, trials, table)} if peers else {}
    return blickets(name, GRID, names, trials, table, 2 if peers else 0, **peer)


def graphs(size, seed, peers):
    theory, names = ct.GraphTheory(form=ct.NoisyOr(0.8, 0.1)), [f"v{i}" for i in range(size)]
    tests = [{name: 1} for name in np.random.default_rng(seed).choice(names, 20)]
    frame = ct.simulate(theory, tests, objects=names, seed=seed).to_frame()[names]
    forced = pd.DataFrame(tests, columns=names).notna()
    arrays = frame.to_numpy(), forced.to_numpy()
    jobs = {"pyAgrum": lambda: agrum_dags(*arrays), "NumPy": lambda: numpy_dags(*arrays)}
    return Workload(
        f"All DAGs on {size} nodes",
        lambda: ct.infer(theory, ct.Trials(frame, do=forced)).edges(),
        jobs if peers else {},
        {"pyAgrum": 200},
    )


def workloads(seed):
    yield from small(seed)
    yield from sparse(seed)
    yield graphs(5, seed, peers=True)
    yield graphs(12, seed, peers=False)
