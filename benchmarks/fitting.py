"""Fit the means of both priors of Lucas & Griffiths (2010) to eight of its conditions."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import pyagrum as gum
from harness import Workload
from inference import agrum
from scipy import optimize, special, stats

import causal_theories as ct

BOUNDS = {"mean_bias": (0.05, 2), "mean_gain": (0.5, 10)}
GRID = 100


def learner(mean_bias: float, mean_gain: float) -> ct.Theory:
    form = ct.Sigmoid(bias=stats.expon(scale=mean_bias), gain=stats.expon(scale=mean_gain))
    return ct.BlicketTheory(form)


def network(condition: ct.Condition, on: np.ndarray) -> tuple[gum.BayesNet, dict[str, int]]:
    """One node for (bias, gain), one for each object, and one for each distinct trial."""
    net, evidence = gum.BayesNet(), {}
    net.add(gum.RangeVariable("form", "", 0, GRID**2 - 1))
    for system in (*condition.training, condition):
        for name in system.objects:
            net.add(name, 2)
            net.cpt(name).fillWith([0.5, 0.5])
        evidence |= {name: int(value) for name, value in system.known.items()}
        for (names, outcome), repeats in system.trials.tally.items():
            node = f"trial {net.size()}"
            net.add(node, 2)
            for parent in (*names, "form"):
                net.addArc(parent, node)
            chance = on[:, [sum(bits) for bits in product([0, 1], repeat=len(names))]]
            chance = (chance if outcome else 1 - chance) ** repeats
            net.cpt(node).fillWith(np.stack([1 - chance, chance], -1).ravel().tolist())
            evidence[node] = 1
    return net, evidence


def optimum(predict: Callable[[np.ndarray], list[float]], study: ct.Study) -> np.ndarray:
    """Least squares from one start, where `fit` also checks that there is no other optimum."""
    people = study.responses["response"].to_numpy()
    low, high = np.transpose(list(BOUNDS.values()))
    return optimize.least_squares(
        lambda means: 10 * np.array(predict(means)) - people,
        np.sqrt(low * high),
        bounds=(low, high),
    ).x


def rebuilt(study: ct.Study) -> np.ndarray:
    """The peer of the transfer workload, on the mid-quantiles of each step's priors."""
    quantiles = stats.expon.ppf((np.arange(GRID) + 0.5) / GRID)
    designs = [
        ([*c.training[0].trials, *c.trials], c.training[0].known) for c in study.conditions.values()
    ]

    def predict(means: np.ndarray) -> list[float]:
        bias, gain = (axis.ravel() for axis in np.meshgrid(*np.outer(means, quantiles)))
        table = special.expit(gain * (np.arange(3)[:, None] - bias))
        return [
            p for trials, known in designs for p in agrum("ABCDEF", trials, table, 0.5, known)[3:]
        ]

    return optimum(predict, study)


def reweighted(study: ct.Study) -> np.ndarray:
    """A grid chosen for this problem, and networks built once. A step only changes the prior."""
    edges = np.linspace(0, 1, GRID + 1)
    bias, gain = np.meshgrid(*(top * ((edges[1:] + edges[:-1]) / 2) ** 2 for top in (4, 60)))
    bias, gain = bias.ravel(), gain.ravel()
    on = special.expit(gain[:, None] * (np.arange(3) - bias[:, None]))
    engines = []
    for condition in study.conditions.values():
        net, evidence = network(condition, on)
        net.cpt("form").fillWith(1 / GRID**2)
        engine = gum.LazyPropagation(net)
        engine.setEvidence(evidence | {"form": [1.0] * GRID**2})
        engine.setTargets(set("DEF"))
        engines.append((engine, net))

    def predict(means: np.ndarray) -> list[float]:
        prior = (np.sqrt(bias * gain) * np.exp(-bias / means[0] - gain / means[1])).tolist()
        found = []
        for engine, _ in engines:
            engine.chgEvidence("form", prior)
            engine.makeInference()
            found += [engine.posterior(name)[1] for name in "DEF"]
        return found

    return optimum(predict, study)


def workloads(seed: int) -> Iterator[Workload]:
    """The ratings are the published ones, so the seed changes nothing."""
    whole = ct.studies.load("lucas_griffiths_2010")
    eight = whole.select(lambda name: name[0] in "123" and "words" not in name)

    def ours(starts: int) -> np.ndarray:
        # A copy of the study, so that no call reuses what an earlier one laid out.
        return ct.fit(learner, eight.select(), BOUNDS, starts=starts).parameters.to_numpy()

    for starts, name in ((3, "three starts (the default)"), (1, "one start, like the peers")):
        yield Workload(
            f"Fit two hyperparameters, {name}",
            partial(ours, starts),
            {"pyAgrum": lambda: rebuilt(eight), "pyAgrum reweighted": lambda: reweighted(eight)},
            {"pyAgrum": 10},
            {"pyAgrum": 0.3, "pyAgrum reweighted": 2e-3},  # mid-quantiles overrate the gain by 0.27
            once=True,
        )
