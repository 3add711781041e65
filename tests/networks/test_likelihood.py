"""Summing out unseen variables, against brute force, closed forms and pgmpy."""

import gzip
import itertools
import math
import subprocess
import sys
import tracemalloc
from importlib.resources import files

import numpy as np
import pytest
from bayes_nets import cpd, network
from pytest import approx

import causal_theories as ct
from causal_theories.evidence.kinds import Observation
from causal_theories.networks.bridge import pgmpy_log_likelihood
from causal_theories.networks.likelihood import log_likelihoods
from causal_theories.networks.tables import Table


def random_tables(rng, batch):
    """Five variables of one to three states, with some zeros, in no helpful order."""
    sizes = dict(zip("abcde", rng.integers(1, 4, 5).tolist()))
    tables = {}
    for place, name in enumerate(sizes):
        parents = tuple(str(p) for p in rng.permutation(list(sizes)[:place]) if rng.random() < 0.6)
        shape = [sizes[v] for v in (name, *parents)] + [rng.choice([1, batch])]
        values = rng.random(shape) * (rng.random(shape) < 0.8)
        values[0] += 0.01
        tables[name] = Table(parents, values / values.sum(0), tuple(range(sizes[name])))
    return {str(name): tables[name] for name in rng.permutation(list(tables))}


def random_trial(rng, tables):
    parts = [[], [], []]
    for name, table in tables.items():
        parts[rng.choice(3, p=[0.2, 0.4, 0.4])].append((name, int(rng.choice(table.states))))
    return Observation(tuple(parts[0]), tuple(parts[1]))


def brute_force(tables, trial):
    total, forced = np.zeros(1), dict(trial.do)
    for states in itertools.product(*(table.states for table in tables.values())):
        world = dict(zip(tables, states))
        if all(world[name] == value for name, value in trial.do + trial.seen):
            total = total + math.prod(
                table.values[tuple(world[v] for v in (name, *table.parents))]
                for name, table in tables.items()
                if name not in forced
            )
    return total


@pytest.mark.parametrize("seed", range(20))
def test_both_engines_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    tables = random_tables(rng, batch=3)
    trials = [random_trial(rng, tables) for _ in range(12)]
    # The same variables have values in these, but none is forced.
    trials += [Observation((), trial.do + trial.seen) for trial in trials]
    for trial, found in zip(trials, log_likelihoods(tables, trials)):
        expected = np.broadcast_to(brute_force(tables, trial), found.shape)
        assert np.exp(found) == approx(expected, abs=1e-14)
        assert np.exp(pgmpy_log_likelihood(tables, trial)) == approx(expected, abs=1e-14)


@pytest.mark.parametrize("engine", ["auto", "pgmpy"])
@pytest.mark.parametrize("steps", [45, 250])
def test_a_hidden_chain_listed_before_its_readings(steps, engine):
    change, reading = np.array([[0.9, 0.3], [0.1, 0.7]]), np.array([[0.999, 0.99], [0.001, 0.01]])
    chain = [cpd(f"h{t}", change, **{f"h{t - 1}": (0, 1)}) for t in range(1, steps)]
    readings = [cpd(f"r{t}", reading, **{f"h{t}": (0, 1)}) for t in range(steps)]
    hidden = [f"h{t}" for t in range(steps)]
    model = network(cpd("h0", [0.5, 0.5]), *chain, *readings, latents=hidden)
    belief, expected = np.array([0.5, 0.5]), 0.0
    for _ in range(steps):  # the forward algorithm
        expected += math.log(belief @ reading[1])
        belief = change @ (belief * reading[1] / (belief @ reading[1]))
    seen = {f"r{t}": [1] for t in range(steps)}
    posterior = ct.infer(ct.Candidates({"chain": model}), seen, engine=engine)
    assert posterior.log_evidence == approx(expected)


def test_a_state_too_improbable_for_floats_that_proves_to_be_the_true_one():
    hint = Table(("h",), np.array([[0.5, 1 - 1e-9], [0.5, 1e-9]])[..., None])
    tables = {"h": Table((), np.full((2, 1), 0.5))} | {f"r{i}": hint for i in range(50)}
    tables["proof"] = Table(("h",), np.eye(2)[..., None])
    trial = Observation(seen=tuple((name, 1) for name in tables if name != "h"))
    assert log_likelihoods(tables, [trial]).item() == approx(math.log(0.5) + 50 * math.log(1e-9))


def clique(size, batch=1):
    """Each pair of hidden causes has a reading, so the sum needs a table over all of them."""
    tables = {f"h{i}": Table((), np.full((2, batch), 0.5)) for i in range(size)}
    pairs = list(itertools.combinations(tables, 2))
    tables |= {str(pair): Table(pair, np.full((2, 2, 2, 1), 0.5)) for pair in pairs}
    return tables, Observation(seen=tuple((str(pair), 1) for pair in pairs))


@pytest.mark.parametrize("size", [28, 60])
def test_a_sum_past_the_budget_is_refused(size):
    tables, trial = clique(size)
    with pytest.raises(ct.TooLarge, match="unseen variables"):
        log_likelihoods(tables, [trial])
    with pytest.raises(ct.TooLarge, match="unseen variables"):
        pgmpy_log_likelihood(tables, trial)
    assert log_likelihoods(tables, [Observation(do=trial.seen)]).item() == 0


def test_a_large_batch_is_summed_in_blocks():
    tables, trial = clique(12, batch=5000)  # at once, its largest table would take 164 MB
    tracemalloc.start()
    found = log_likelihoods(tables, [trial])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == approx(np.full((1, 5000), 66 * math.log(0.5))) and peak < 100e6


@pytest.mark.parametrize("name", ["asia", "child", "alarm"])
def test_standard_networks_against_pgmpy(name):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    path = files("pgmpy") / "utils" / "example_models" / f"{name}.bif.gz"
    if not path.is_file():
        pytest.skip("This pgmpy ships no networks.")
    model = BIFReader(string=gzip.decompress(path.read_bytes()).decode()).get_model()
    prior = ct.infer(ct.Candidates({name: model}))
    (trial,) = ct.simulate(prior.best(), 1, seed=0)
    given = {node: state for node, state in trial.seen if not model.succ[node]}
    root = next(node for node in model if not model.pred[node])
    expected = VariableElimination(model).query([root], given, show_progress=False)
    found = prior.query(root, given=given)[expected.state_names[root]]
    assert found.to_numpy() == approx(expected.values, abs=1e-6)


def test_the_default_engine_does_not_import_pgmpy():
    program = (
        "import sys, networkx as nx, causal_theories as ct\n"
        "theory = ct.Candidates({'g': nx.DiGraph([('h', 'x')])}, ct.NoisyOr(0.8, 0.1))\n"
        "ct.infer(theory, ct.Trials({'x': [1]}, hidden=['h'])).query('h')\n"
        "assert 'pgmpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
