"""Fit six learners to each of 111 simulated people, as Bramley et al. (2017) did to real ones."""

from collections.abc import Iterator
from itertools import permutations, product

import networkx as nx
import numpy as np
import pandas as pd
from harness import Workload
from scipy import special, stats

import causal_theories as ct
from causal_theories.learners import NeurathsShip, Rational, SimpleEndorser, WinStayLoseSample

THEORY = ct.GraphTheory(form=ct.NoisyOr(stats.uniform(), stats.uniform()))
SHIP = {"steps": (0, 50), "power": (0, 100)}

# The peer's grids, which come within 0.5% of the optima.
STEPS = np.r_[0, np.geomspace(0.1, 50, 24)]
POWERS = np.r_[0, np.geomspace(0.3, 100, 11)]
SHARPNESS = np.r_[0, np.geomspace(0.5, 1000, 40)]
RATES, LAPSES = np.linspace(0, 1, 41), np.linspace(1e-9, 1, 21)
LONGEST_SEARCH = 90  # steps, past which a Poisson with a mean of 50 has under 1e-6


def ship(steps: float, power: float) -> NeurathsShip:
    return NeurathsShip(THEORY, steps, power)


def simulated(names: str, people: int, problems: int, tests: int, seed: int) -> pd.DataFrame:
    """A log of random tests on random devices, with the reports of a Neurath's ship."""
    rng, count, size = np.random.default_rng(seed), people * problems, len(names)
    order = rng.random((count, size)).argsort(axis=1)
    links = (order[:, :, None] < order[:, None]) & (rng.random((count, size, size)) < 0.6)
    forced = rng.choice([0, 0, 1, -1], (count, tests, size))
    acts = links[:, None] & (rng.random((count, tests, size, size)) < 0.85)
    background, values = rng.random(forced.shape) < 0.15, forced == 1
    for _ in names:
        caused = background | (values[..., None] & acts).any(axis=2)
        values = np.where(forced == 0, caused, forced == 1)
    index = pd.MultiIndex.from_product(
        map(range, (people, problems, tests)), names=["participant", "problem", "trial"]
    )
    columns = np.dstack([values, forced]).reshape(-1, 2 * size).astype(int)
    table = pd.DataFrame(columns, index, [*names, *(f"do_{name}" for name in names)])
    table = table.reset_index().assign(judgment="")
    response = ct.fitting.Reported(lapse=0.1)
    answered = ct.fitting.simulate_study(ship(2, 6), read(table), response=response, seed=seed)
    reports = answered.responses.astype({"problem": int})
    reports = reports.sort_values(["participant", "problem", "after"])
    return table.assign(judgment=reports["object"].to_numpy())


def read(table: pd.DataFrame) -> ct.Study:
    log = ct.read_trials(table, variables=[name for name in table if f"do_{name}" in table])
    return ct.Study.from_log(log, reported="judgment", episode="problem")


def six_fits(table: pd.DataFrame) -> np.ndarray:
    """The log of each model's negative log-likelihood, so that a tolerance is a share."""
    study = read(table)
    models = [
        (Rational(THEORY, 0), {}),
        (ship, SHIP | {"power": 0}),
        (lambda rate: SimpleEndorser(rate), {"rate": (0, 1)}),
        (WinStayLoseSample(THEORY), {}),
        (ship, SHIP),
        (lambda sharpness: Rational(THEORY, sharpness), {"sharpness": (0, 1000)}),
    ]
    fits = [ct.fit(model, study, free, by="participant") for model, free in models]
    return np.log([-fit.log_likelihood for fit in fits])


def on_grids(table: pd.DataFrame) -> np.ndarray:
    """NumPy written for this one design, on all the people at once."""
    pairs = list(permutations(range(3), 2))
    graphs = [np.zeros((3, 3), bool) for _ in range(64)]
    for graph, bits in zip(graphs, product([0, 1], repeat=6)):
        graph[*zip(*pairs)] = bits
    dags = np.array([g for g in graphs if nx.is_directed_acyclic_graph(nx.DiGraph(g))])
    labels = [", ".join(f"{'xyz'[a]}->{'xyz'[b]}" for a, b in np.argwhere(g)) or "{}" for g in dags]
    people, tests = table["participant"].nunique(), table["trial"].nunique()
    said = table["judgment"].map({label: i for i, label in enumerate(labels)}).to_numpy()
    held = np.where(table["trial"] == 0, 0, np.roll(said, 1))
    on, free = table[list("xyz")].to_numpy(), table[["do_x", "do_y", "do_z"]].to_numpy() == 0
    rows = np.arange(len(said))

    roots, weights = special.roots_sh_legendre(10)  # exact, as the likelihood is a polynomial
    strength, background = (axis.ravel() for axis in np.meshgrid(roots, roots))
    weights = np.outer(weights, weights).ravel()
    distinct, codes = np.unique(np.c_[on, free], axis=0, return_inverse=True)
    causes = np.einsum("tc,gce->tge", distinct[:, :3], dags)[..., None]
    off = (1 - background) * (1 - strength) ** causes
    each = np.where(distinct[:, None, :3, None], 1 - off, off)
    likelihood = np.where(distinct[:, None, 3:, None], each, 1).prod(axis=2)
    last, whole, recent = (likelihood @ weights)[codes], *np.empty((2, len(said), 25))
    so_far = since = 1.0
    for test in range(tests):
        now = rows[test::tests]
        so_far, since = so_far * likelihood[codes[now]], since * likelihood[codes[now]]
        whole[now], recent[now] = so_far @ weights, since @ weights
        since[said[now] != held[now]] = 1
    posterior = whole / whole.sum(axis=1, keepdims=True)

    def best(chances: np.ndarray) -> float:
        """From (grid, reports) to the sum of each person's least loss."""
        logs = [np.log((1 - lapse) * chances + lapse / 25) for lapse in LAPSES]
        return -np.reshape(logs, (-1, people, len(said) // people)).sum(-1).max(0).sum()

    changed = dags[:, None] != dags
    changed = changed | changed.swapaxes(2, 3)
    one_pair = [(changed.sum((2, 3)) == 2 * changed[..., a, b]) * 1.0 for a, b in pairs if a < b]
    poisson = stats.poisson.pmf(np.arange(LONGEST_SEARCH), STEPS[:, None])
    ships = []
    for power in POWERS:
        weight = np.maximum((recent / recent.max(axis=1, keepdims=True)) ** power, 1e-150)
        chances = [weight / (3 * weight @ near) for near in one_pair]
        walk, reached = np.eye(25)[held], []
        for _ in range(LONGEST_SEARCH):
            reached.append(walk[rows, said])
            walk = sum((walk @ near) * chance for near, chance in zip(one_pair, chances))
        ships.append(poisson @ reached)

    aimed = (on * ~free)[:, :, None].astype(bool) & free[:, None]
    added = aimed & on[:, None].astype(bool)
    edited = (dags[held] & ~aimed & ~added.swapaxes(1, 2)) | added
    found = (edited[:, None] == dags).all(axis=(2, 3))
    endorsed = np.where(found.any(axis=1), found.argmax(axis=1), held)
    stay = last[rows, held]
    softmax = special.softmax(SHARPNESS[:, None, None] * posterior, axis=2)
    losses = [
        len(said) * np.log(25),
        best(ships[0]),
        best(np.outer(RATES, said == endorsed) + np.outer(1 - RATES, said == held)),
        best(stay * (said == held) + (1 - stay) * posterior[rows, said]),
        best(np.concatenate(ships)),
        best(softmax[:, rows, said]),
    ]
    return np.log(losses)


def workloads(seed: int) -> Iterator[Workload]:
    many, one = simulated("xyz", 111, 7, 6, seed), simulated("wxyz", 1, 5, 8, seed)
    yield Workload(
        "Six learners for each of 111 people, 4,662 reports",
        lambda: six_fits(many),
        {"NumPy on grids": lambda: on_grids(many)},
        {"NumPy on grids": 1},
        tolerance=0.005,
        once=True,
    )
    yield Workload(
        "Neurath's ship for one person, 40 reports on 4 variables",
        lambda: ct.fit(ship, read(one), SHIP).log_likelihood,
    )
