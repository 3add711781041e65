"""Theories written with ``generate``, beside WebPPL and beside NumPy written for the one job.

WebPPL is used if Node can find it: run ``npm install webppl@0.9.15`` in this folder, or set
NODE_PATH. It is started and compiled before it is timed.
"""

import atexit
import itertools
import json
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from harness import Workload
from scipy.special import gammaln

import causal_theories as ct

POWERS, BACKGROUND = np.array([0.1, 0.5, 0.9]), 0.05
HERE = Path(__file__).parent

# With this many steps WebPPL's chain is still less accurate than our sample, so the ratio of the
# times is a lower bound. `python benchmarks/own_theories.py` measures both errors.
MCMC_STEPS = 400_000


@dataclass(frozen=True)
class Kinds(ct.Theory):
    def generate(self, objects, choose):
        kind = choose("kind", ct.Partition(1.0), each=objects)
        power = choose("power", ct.Discrete(POWERS), each=kind)
        return {"effect": ct.NoisyOr(power, BACKGROUND).of(objects)}


@dataclass(frozen=True)
class Blickets(ct.Theory):
    def generate(self, objects, choose):
        return {"effect": ct.NoisyOr(0.9, BACKGROUND).of(choose("blicket", 1 / 6, each=objects))}


def simulated(count, seed):
    """2N trials of one to three objects, each as (the objects' numbers, the outcome)."""
    rng = np.random.default_rng(seed)
    powers, trials = rng.choice(POWERS, count), []
    for _ in range(2 * count):
        placed = rng.choice(count, rng.integers(1, 4), replace=False)
        fails = (1 - BACKGROUND) * np.prod(1 - powers[placed])
        trials.append((placed.tolist(), bool(rng.random() > fails)))
    return trials


def ours(trials, count, seed=0):
    """The posterior mean of each object's power."""
    return ct.infer(Kinds(), trials, objects=range(count), seed=seed).choices("power") @ POWERS


def by_numpy(trials, count):
    """List the partitions as restricted growth strings, and cross each with its kinds' powers."""
    labels = np.zeros((1, 1), int)
    for _ in range(count - 1):
        rows, label = np.nonzero(np.arange(count) <= labels.max(1, keepdims=True) + 1)
        labels = np.column_stack([labels[rows], label])
    placed = np.array([np.isin(range(count), names) for names, _ in trials], float)
    lit = np.array([outcome for _, outcome in trials])
    total, sums = 0.0, np.zeros(count)
    for kinds in range(1, count + 1):
        some = labels[labels.max(1) + 1 == kinds]
        log_prior = gammaln((some[..., None] == np.arange(kinds)).sum(1)).sum(1) - kinds * np.log(3)
        picks = np.array(list(itertools.product(range(3), repeat=kinds)), np.int8)[:, some]
        log_fails = np.log1p(-POWERS)[picks]  # (powers, partitions, objects)
        lights = 1 - (1 - BACKGROUND) * np.exp(log_fails @ placed[lit].T)
        weights = np.exp(log_prior + log_fails @ placed[~lit].sum(0)) * lights.prod(-1)
        total += weights.sum()
        sums += np.tensordot(weights, POWERS[picks], 2)
    return sums / total


def by_gibbs(trials, count, chains=100, sweeps=120):
    """With the kinds summed out, the powers follow a Pólya urn. The first third is burn-in."""
    rng, log_fails = np.random.default_rng(0), np.log1p(-POWERS)
    placed = np.array([np.isin(range(count), names) for names, _ in trials], float)
    lit = np.array([outcome for _, outcome in trials])
    picks, means = rng.integers(3, size=(count, chains)), []
    for _ in range(sweeps):
        for i in range(count):
            rows = np.flatnonzero(placed[:, i])
            others = np.log1p(-BACKGROUND) + placed[rows] @ log_fails[picks] - log_fails[picks[i]]
            fails = others + log_fails[:, None, None]  # (powers, trials, chains)
            logs = np.where(lit[rows, None], np.log(-np.expm1(fails)), fails).sum(1)
            alike = (np.delete(picks, i, 0) == np.arange(3)[:, None, None]).sum(1)
            picks[i] = np.argmax(logs + np.log(alike + 1 / 3) + rng.gumbel(size=logs.shape), 0)
        means.append(POWERS[picks].mean(1))
    return np.mean(means[sweeps // 3 :], axis=0)


@cache
def webppl():
    """A running WebPPL that answers one line of JSON with another, or None."""
    if not shutil.which("node"):
        return None
    process = subprocess.Popen(
        ["node", HERE / "kinds.js"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    atexit.register(process.kill)
    return process if process.stdout.readline().strip() == "ready" else None


def by_webppl(trials, count, steps=0, javascript=True):
    """By enumeration, or by so many steps of MCMC. The likelihood may be in plain JavaScript."""
    job = {"trials": trials, "count": count, "steps": steps, "javascript": javascript}
    print(json.dumps(job), file=webppl().stdin, flush=True)
    return json.loads(webppl().stdout.readline())


def kinds(count, seed):
    trials = simulated(count, seed)
    peers = {"NumPy": lambda: by_numpy(trials, count)}
    if count < 9 and webppl():
        peers["WebPPL"] = lambda: by_webppl(trials, count, javascript=False)
        peers["WebPPL with JavaScript"] = lambda: by_webppl(trials, count)
    name = f"Latent kinds, {count} objects"
    return Workload(name, lambda: ours(trials, count), peers, {"WebPPL": 20}, once=count > 7)


def sampled_kinds(seed, count=40):
    trials = simulated(count, seed)
    peers = {"NumPy Gibbs": lambda: by_gibbs(trials, count)}
    if webppl():
        peers["WebPPL MCMC"] = lambda: by_webppl(trials, count, MCMC_STEPS)
    # Gibbs is the check on our answer. WebPPL's chain strays by up to 0.2 on the first objects.
    tolerance = {"NumPy Gibbs": 0.05, "WebPPL MCMC": 0.25}
    name = f"Latent kinds, {count} objects, sampled"
    return Workload(name, lambda: ours(trials, count), peers, {"WebPPL MCMC": 2}, tolerance, True)


def blickets(seed, count=14):
    trials = simulated(count, seed)
    built_in = ct.BlicketTheory(ct.NoisyOr(0.9, BACKGROUND), 1 / 6)
    return Workload(
        f"Blickets by generate, {count} objects",
        lambda: ct.infer(Blickets(), trials, objects=range(count)).causes(),
        {"BlicketTheory": lambda: ct.infer(built_in, trials, objects=range(count)).causes()},
        {"BlicketTheory": 0.1},
    )


def workloads(seed):
    yield from (kinds(count, seed) for count in (7, 8, 9))
    yield sampled_kinds(seed)
    yield blickets(seed)


if __name__ == "__main__":
    data = simulated(40, 101)
    for who, runs in {
        "ours": [ours(data, 40, seed) for seed in range(4)],
        f"WebPPL, {MCMC_STEPS:,} steps": [by_webppl(data, 40, MCMC_STEPS) for _ in range(4)],
    }.items():
        spread = np.var(runs, axis=0, ddof=1).mean() ** 0.5
        print(f"{who}: the standard error of a mean power is {spread:.4f}")
