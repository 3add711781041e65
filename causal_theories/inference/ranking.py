"""Hypotheses in order of their posterior probability."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..numerics import Array, memory_budget, require_within
from ..theories.belief import Belief
from ..theories.hypotheses import Generated
from ..theories.problem import Problem, Structure
from .average import ModelAverage

_FEW = 256  # structures, up to which even a refuted theory shows its own
_PART = 4096  # structures scored together: few enough that a list of them takes no real memory
_TIE_DIGITS = 9  # logs that agree this far are ties, and keep the theory's own order

# The bytes that one hypothesis takes, with room for sorting: as a row of a table, and as an object.
_ROW_BYTES, _OBJECT_BYTES = 1024, 4096


class _Scored(NamedTuple):
    """Some structures of one theory, with their log-probabilities before and after the trials."""

    belief: Belief
    structures: list[Structure]
    log_priors: Array
    log_posteriors: Array


def ranked(average: ModelAverage, top: int | None) -> list[Generated]:
    """The best hypotheses. Refuted ones come last, where the structures are few enough to list."""
    _require_room(average, top, _OBJECT_BYTES)
    rows = [
        (part.belief, *row)
        for part in _scored(average, top)
        for row in zip(part.structures, part.log_priors.tolist(), part.log_posteriors.tolist())
    ]
    order = _best_first(np.array([row[-1] for row in rows]), top)
    return [_hypothesis(average, *rows[i]) for i in order.tolist()]


def one(average: ModelAverage, belief: Belief, structure: Structure) -> Generated:
    """One structure of one of the beliefs, whatever its rank."""
    prior = average.prior
    before = prior.all[average.all.index(belief)]
    logs = [-math.inf, -math.inf]
    if before.log_mass > -math.inf:
        logs[0] = before.log_priors([structure])[0] + before.log_mass - prior.log_total
    if belief.log_mass > -math.inf:
        logs[1] = belief.log_posteriors([structure])[0] + belief.log_mass - average.log_total
    with np.errstate(invalid="ignore"):  # where known= rules it out, it has no likelihood
        hypothesis = _hypothesis(average, belief, structure, *logs)
    if logs[1] == -math.inf:
        hypothesis.log_likelihood = -math.inf
    return hypothesis


def table(average: ModelAverage, top: int | None) -> pd.DataFrame:
    """The same as a table. It keeps only names and numbers, so it has room for more."""
    _require_room(average, top, _ROW_BYTES)
    theories: list[str] = []
    labels: list[str] = []
    logs = []
    for belief, structures, log_priors, log_posteriors in _scored(average, top):
        theories += [belief.branch.name] * len(structures)
        labels += map(belief.problem.label, structures)
        logs.append([log_priors, log_posteriors])
    log_priors, log_posteriors = np.concatenate(logs, axis=1)
    log_likelihoods = _log_likelihoods(average, log_priors, log_posteriors)
    index = pd.Index(labels, dtype=str, name="structure")
    if average.mixed:
        index = pd.MultiIndex.from_arrays([theories, index], names=["theory", "structure"])
    columns = {
        "prior": np.exp(log_priors),
        "likelihood": np.exp(log_likelihoods),
        "posterior": np.exp(np.minimum(log_posteriors, 0)),
        "log_likelihood": log_likelihoods,
    }
    return pd.DataFrame(columns, index).iloc[_best_first(log_posteriors, top)]


def in_parts(problem: Problem) -> Iterator[list[Structure]]:
    """Every structure, a few thousand at a time."""
    _require_listable(problem.count, _ROW_BYTES)
    structures = problem.structures()
    while part := list(islice(structures, _PART)):
        yield part


def _require_room(average: ModelAverage, top: int | None, size: int) -> None:
    count = sum(belief.solver.count for belief in average.all)
    _require_listable(count if top is None else min(top, count), size)


def _require_listable(count: float, size: int) -> None:
    mend = "Ask for the top few, or for samples."
    require_within(count, memory_budget() / size, "This needs a list of {} structures", mend)


def _scored(average: ModelAverage, top: int | None) -> Iterator[_Scored]:
    """Hypotheses that were possible before the trials, among which are the ``top`` best."""
    prior = average.prior
    for belief, before in zip(average.all, prior.all):
        alive = belief.log_mass > -math.inf
        worth_showing = alive or top is None or before.solver.count <= _FEW
        if before.log_mass == -math.inf or not worth_showing:
            continue
        source = belief if alive else before
        for structures in in_parts(source.solver) if top is None else [source.candidates(top)]:
            if not structures:
                continue
            after = np.full(len(structures), -np.inf)
            if alive:
                after = belief.log_posteriors(structures) + belief.log_mass - average.log_total
            if top is not None and (len(structures) > _FEW or before.structures_sampled):
                best = _best_first(after, top)
                structures, after = [structures[i] for i in best], after[best]
            log_priors = before.log_priors(structures) + before.log_mass - prior.log_total
            kept = np.flatnonzero(log_priors > -np.inf)
            yield _Scored(belief, [structures[i] for i in kept], log_priors[kept], after[kept])


def _best_first(log_posteriors: Array, top: int | None) -> Array:
    return np.argsort(-log_posteriors.round(_TIE_DIGITS), kind="stable")[:top]


def _log_likelihoods(average: ModelAverage, log_priors: Array, log_posteriors: Array) -> Array:
    """By Bayes' rule. What differs from 0 by rounding alone is 0."""
    logs = log_posteriors - log_priors + average.log_total - average.prior.log_total
    return np.where(logs.round(_TIE_DIGITS + 3) == 0, 0.0, logs)


def _hypothesis(
    average: ModelAverage,
    belief: Belief,
    structure: Structure,
    log_prior: float,
    log_posterior: float,
) -> Generated:
    hypothesis = Generated(belief, structure, math.exp(log_prior))
    hypothesis.posterior = math.exp(min(log_posterior, 0))
    if average.approximate:
        hypothesis.posterior = average.probability(
            lambda other: (
                (lambda theory: belief.solver.log_joint(theory, [structure])[0])
                if other is belief
                else None
            )
        )
    hypothesis.log_likelihood = float(
        _log_likelihoods(average, np.array(log_prior), np.array(log_posterior))
    )
    return hypothesis
