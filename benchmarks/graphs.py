"""Graph theories, one step off the easy case: blanks, parameters of their own, and large sizes."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Workload
from scipy import stats

import causal_theories as ct

KNOWN_FORM = ct.NoisyOr(0.8, 0.1)
UNKNOWN_FORM = ct.NoisyOr(stats.uniform(), stats.uniform())


def simulated(size, rows, seed, blanks=0):
    """Rows of a random noisy-OR network with at most two parents each. Half force one variable."""
    rng = np.random.default_rng(seed)
    forced = rng.integers(2 * size, size=(rows, 1)) == np.arange(size)
    values = np.zeros((rows, size))
    for node in range(size):
        parents = rng.permutation(node)[: rng.integers(1, 3)]
        natural = rng.random(rows) > 0.9 * 0.2 ** values[:, parents].sum(1)
        values[:, node] = natural | forced[:, node]
    values.flat[rng.choice(np.flatnonzero(~forced), blanks, replace=False)] = np.nan
    return ct.Trials(pd.DataFrame(values, columns=[f"v{i}" for i in range(size)]), do=forced)


def edges(theory, trials, engine="exact"):
    return ct.infer(theory, trials, engine=engine).edges()


def blank_cells(seed):
    theory = ct.GraphTheory(form=UNKNOWN_FORM)
    yield Workload(
        "All DAGs on 4 nodes, two uniform priors, one blank cell",
        partial(edges, theory, simulated(4, 100, seed, 1)),
        {"The same with no blank": partial(edges, theory, simulated(4, 100, seed))},
        {"The same with no blank": 1 / 4},
        tolerance=1,  # one cell is evidence, so the answers differ
    )
    for size, blanks in [(4, 30), (5, 1), (8, 1)]:
        yield Workload(
            f"All DAGs on {size} nodes, two uniform priors, blank cells: {blanks}",
            partial(edges, theory, simulated(size, 100, seed, blanks)),
            once=size == 8,
        )


def own_backgrounds(seed):
    theory = ct.GraphTheory(form=ct.NoisyOr(0.8, stats.uniform()), separate="background")
    yield Workload(
        "All DAGs on 8 nodes, a background for each",
        partial(edges, theory, simulated(8, 100, seed)),
    )


def query(seed):
    posterior = ct.infer(ct.GraphTheory(form=KNOWN_FORM), simulated(12, 100, seed))
    yield Workload("A query over all DAGs on 12 nodes", lambda: posterior.query("v11"), once=True)


def attributes(seed):
    rng, names = np.random.default_rng(seed), [f"X{i}" for i in range(14)]
    blickets = ct.BlicketTheory(KNOWN_FORM, 0.3)
    tests = [rng.choice(names, 3, replace=False) for _ in range(28)]
    trials = ct.simulate(blickets, tests, objects=names, seed=seed)
    theory = ct.GraphTheory(
        [ct.Relation("block", "machine", prior=1, needs="blicket")],
        KNOWN_FORM,
        attributes=[ct.Attribute("blicket", "block", 0.3)],
    )
    objects = dict.fromkeys(names, "block") | {"effect": "machine"}
    yield Workload(
        "A hidden attribute of 14 objects",
        lambda: ct.infer(theory, trials, objects=objects).attributes(),
        {"BlicketTheory": lambda: ct.infer(blickets, trials, objects=names).causes()},
    )


def sampled(seed):
    theory = ct.GraphTheory(form=KNOWN_FORM, max_parents=3)
    for name, trials in [
        ("30 nodes with at most 3 parents", simulated(30, 100, seed)),
        ("8 nodes with 80 blank cells", simulated(8, 100, seed, 80)),
    ]:
        yield Workload(f"Sampled DAGs, {name}", partial(edges, theory, trials, "auto"), once=True)


def workloads(seed):
    for group in (blank_cells, own_backgrounds, query, attributes, sampled):
        yield from group(seed)
