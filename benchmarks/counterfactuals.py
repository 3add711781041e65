"""Counterfactuals: a known network against pyAgrum, and a blicket theory of 20 objects.

The peer gets a twin network built by hand. It has a noise node for each variable, whose states are
the settings of that variable's switches, and a copy of only what the intervention can reach. Both
sides start from the links and the strengths. The blicket row has no peer, and a target of 1 second.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyagrum as gum
from harness import Workload

import causal_theories as ct

NAMES = [f"v{i}" for i in range(12)]
CAUSE, EFFECT = NAMES[0], NAMES[-1]
BACKGROUND = 0.1

Strengths = dict[str, dict[str, float]]


def network(rng: np.random.Generator) -> Strengths:
    """Each variable follows the one before it, and up to two earlier ones."""
    strengths: Strengths = {CAUSE: {}}
    for place, name in enumerate(NAMES[1:]):
        parents = sorted({place, *rng.integers(place + 1, size=2).tolist()})
        strengths[name] = {NAMES[parent]: rng.uniform(0.3, 0.9) for parent in parents}
    return strengths


def ours(strengths: Strengths, actual: dict[str, int]) -> float:
    model = {v: ct.NoisyOr(w, BACKGROUND).of(list(w)) if w else 0.5 for v, w in strengths.items()}
    return ct.infer(ct.CausalModel(model)).counterfactual(EFFECT, actual=actual, do={CAUSE: 0})


def by_pyagrum(strengths: Strengths, actual: dict[str, int]) -> float:
    net = gum.BayesNet()
    for name, chances in ((CAUSE, [0.5, 0.5]), (CAUSE + "'", [1, 0])):
        net.cpt(net.add(name, 2)).fillWith(chances)
    for name in NAMES[1:]:
        parents, chances = list(strengths[name]), [*strengths[name].values(), BACKGROUND]
        settings, patterns = np.arange(2 ** len(chances)), np.arange(2 ** len(parents))
        is_on = settings[:, None] >> np.arange(len(chances)) & 1
        noise = net.add(f"noise {name}", len(settings))
        net.cpt(noise).fillWith(np.where(is_on, chances, 1 - np.array(chances)).prod(1).tolist())
        occurs = settings[:, None] & (patterns | len(patterns)) > 0
        table = np.stack([~occurs, occurs], axis=-1).astype(float).ravel().tolist()
        for world in ("", "'"):
            node = net.add(name + world, 2)
            for parent in parents:
                net.addArc(parent + world, name + world)
            net.addArc(noise, node)
            net.cpt(node).fillWith(table)
    engine = gum.LazyPropagation(net)
    engine.setEvidence(actual)
    engine.setTargets({EFFECT + "'"})
    return engine.posterior(EFFECT + "'")[1]


def blickets(trials: list[tuple[list[str], bool]], objects: list[str]) -> float:
    posterior = ct.infer(ct.BlicketTheory(ct.NoisyOr(0.8, 0.1)), trials, objects=objects)
    return posterior.counterfactual("effect", actual=(objects[:4], True), do={objects[0]: 0})


def workloads(seed: int) -> Iterator[Workload]:
    rng = np.random.default_rng(seed)
    strengths = network(rng)
    everything = dict(zip(NAMES, (rng.random(len(NAMES)) < 0.8).astype(int).tolist()))
    ends = {CAUSE: 1, EFFECT: 1}
    for seen, actual in (("all seen", everything | ends), ("two seen", ends)):
        yield Workload(
            f"A counterfactual on 12 noisy-OR variables: {seen}",
            partial(ours, strengths, actual),
            {"pyAgrum": partial(by_pyagrum, strengths, actual)},
            {"pyAgrum": 2},
        )
    objects = [f"o{i}" for i in range(20)]
    trials = [(rng.choice(objects, 3, replace=False).tolist(), i % 3 > 0) for i in range(30)]
    yield Workload("A counterfactual on 20 objects", partial(blickets, trials, objects))
