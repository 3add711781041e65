"""Tables that summarise beliefs: links, paths, parameters and ranked hypotheses."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from ..evidence.notation import Link
from ..numerics import Array
from ..theories.abilities import HasAttributes
from ..theories.belief import Belief
from ..theories.graphs.components import reachable
from ..theories.hypotheses import Generated
from .average import ModelAverage


def link_probabilities(beliefs: ModelAverage) -> dict[Link, float]:
    """P(link), pooled over the theories."""
    pooled: dict[Link, float] = {}
    for belief, weight in beliefs.live:
        share = math.exp(weight)
        for link, p in zip(belief.problem.links, belief.marginals.tolist()):
            pooled[link] = min(1.0, pooled.get(link, 0.0) + share * p)
    return pooled


def link_errors(beliefs: ModelAverage) -> dict[Link, float]:
    """The error of each P(link): each theory's own, and that of the theories' weights."""
    pooled = link_probabilities(beliefs)
    variances = dict.fromkeys(pooled, 0.0)
    for belief, weight in beliefs.live:
        links = belief.problem.links
        own = dict(zip(links, belief.marginals))
        errors = dict(zip(links, np.broadcast_to(belief.errors, len(links))))
        drift = belief.sample.evidence_error() if belief.sample else belief.error
        for link, p in pooled.items():
            spread = errors.get(link, 0) ** 2 + (drift * (own.get(link, 0) - p)) ** 2
            variances[link] += math.exp(2 * weight) * spread
    return {link: math.sqrt(variance) for link, variance in variances.items()}


def square(beliefs: ModelAverage, values: dict[Link, float], missing: float = 0.0) -> pd.DataFrame:
    """Values by link, as a table of causes by effects."""
    places = {name: i for i, name in enumerate(beliefs.variables)}
    table = np.full((len(places), len(places)), missing)
    for (cause, effect), value in values.items():
        table[places[cause], places[effect]] = value
    names = pd.Index(beliefs.variables)
    return pd.DataFrame(table, names.rename("cause"), names.rename("effect"))


def path_probabilities(beliefs: ModelAverage) -> dict[Link, float]:
    """P(there is a directed path), from the list of all structures."""
    places = {name: i for i, name in enumerate(beliefs.variables)}
    total = np.zeros((len(places), len(places)))
    for belief, weight in beliefs.live:
        structures = belief.solver.listed()
        for start in range(0, len(structures), 4096):
            some = structures[start : start + 4096]
            links = np.zeros((len(some), *total.shape), bool)
            for table, structure in zip(links, some):
                for cause, effect in belief.problem.links_of(structure):
                    table[places[cause], places[effect]] = True
            total += np.tensordot(np.exp(weight + belief.log_posteriors(some)), reachable(links), 1)
    return {(a, b): min(1.0, total[i, j]) for a, i in places.items() for b, j in places.items()}


def ranked(beliefs: ModelAverage, top: int | None) -> list[Generated]:
    """The best hypotheses. Refuted ones come last, where the structures are few enough to list."""
    found = []
    for place, (belief, before) in enumerate(zip(beliefs.all, beliefs.prior.all)):
        alive = belief.log_mass > -math.inf
        if before.log_mass == -math.inf or not (alive or top is None or before.solver.count <= 256):
            continue
        structures = (belief if alive else before).candidates(top)
        after = np.full(len(structures), -np.inf)
        if alive and structures:
            after = belief.log_posteriors(structures) + belief.log_mass - beliefs.log_total
        if top is not None and len(structures) > 256:
            best = np.argsort(-after, kind="stable")[:top]
            structures, after = [structures[i] for i in best], after[best]
        priors = before.log_posteriors(structures) + before.log_mass - beliefs.prior.log_total
        found += [
            row
            for row in zip(after.tolist(), priors.tolist(), [place] * len(after), structures)
            if row[1] > -math.inf
        ]
    # Ties keep the theory's own order, whatever rounding does.
    found.sort(key=lambda row: -round(row[0], 9))
    hypotheses = []
    for after_one, prior, place, structure in found[:top]:
        hypothesis = Generated(beliefs.all[place], structure, math.exp(prior))
        hypothesis.posterior = math.exp(min(after_one, 0))
        hypothesis.log_likelihood = after_one - prior + beliefs.log_total - beliefs.prior.log_total
        hypotheses.append(hypothesis)
    return hypotheses


def parameter_rows(belief: Belief, level: float) -> dict[str, list[float]]:
    """The mean, the sd and a central interval of each of this system's uncertain parameters."""
    tails = np.array([1 - level, 1 + level]) / 2
    return {
        slot.name: _summary(belief, belief.space.rows[-1][slot.path], tails)
        for slot in belief.problem.theory.slots
        if slot.path[0] != "has" or not isinstance(belief.problem, HasAttributes)
    }


def _summary(belief: Belief, row: int, tails: Array) -> list[float]:
    values, mass = belief.nodes.values[row], np.exp(belief.nodes.log_weights)
    mean = mass @ values
    return [mean, math.sqrt(mass @ (values - mean) ** 2), *belief.quantiles(row, tails)]
