"""Integrate the weights of agents who all react to one hidden object, by message passing.

Given what the object is, the agents are independent. So each has an importance sample of their own
few weights, in which the others appear only as a prior over the object's candidates. Each agent's
message is log P(their trials | candidate). The cost is linear in the number of agents. Several
objects come here taken as one.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...integration.sobol import REPLICATES
from ...numerics import Array, log, logsumexp
from .budget import Budget, Estimate, importance_weights, weighted_mean
from .importance import ImportanceSample, NormalPrior
from .logit import GroupLikelihood, chunks

_ROUGH_PASSES = 2  # which only steer each agent's points towards the candidates that matter
_ROUGH_ERROR = 1e-2  # the standard error that they aim for
_FLOOR = 1e-6  # mixed into a prior that steers, so that no candidate is lost for good


class Reactor(NamedTuple):
    """One agent who reacts to the object: the arguments of their `ImportanceSample`."""

    prior: NormalPrior
    column: int
    likelihood: GroupLikelihood
    budget: Budget


class SharedObject(NamedTuple):
    """Each agent's posterior, the log evidence of them all, and the candidates' log posterior."""

    samples: list[ImportanceSample]
    evidence: Estimate
    log_posterior: Array


def integrate_shared(name: str, reactors: Sequence[Reactor]) -> SharedObject:
    """Sum the object of this name out of the product of the agents' evidences."""
    log_prior = log(reactors[0].likelihood.objects[name].prior)
    messages = np.zeros((len(reactors), len(log_prior)))
    shares, errors = np.zeros(messages.shape), np.zeros(len(reactors))
    samples: dict[int, ImportanceSample] = {}

    def given_others(i: int) -> Array:
        logs = log_prior + np.delete(messages, i, 0).sum(0)
        return importance_weights(logs) if logs.max() > -np.inf else np.exp(log_prior)

    for final in [False] * _ROUGH_PASSES + [True]:
        for i, (prior, column, likelihood, budget) in enumerate(reactors):
            rough = budget._replace(aim=max(budget.aim, _ROUGH_ERROR), limit=math.inf)
            steering = given_others(i) + _FLOOR / len(log_prior)
            sample = ImportanceSample(prior, column, likelihood.with_prior(name, steering), rough)
            if sample.evidence.value == -np.inf:
                return SharedObject([], sample.evidence, log_prior)
            most = min(sample.most, budget.affordable(sample.cost))
            refined = budget.refined if final else rough.refined
            shares[i], errors[i] = refined(partial(_shares, sample, name), most)
            found = shares[i] if final else shares[i] + _FLOOR * steering
            samples[i], messages[i] = sample, sample.evidence.value + log(found / steering)
    joint = log_prior + messages.sum(0)
    total = logsumexp(joint)
    if total == -np.inf:
        return SharedObject([], Estimate(total, math.inf), log_prior)
    for i, reactor in enumerate(reactors):
        samples[i].retarget(reactor.likelihood.with_prior(name, given_others(i)))
    # An agent's variance grows by as much as their points were steered away from the posterior.
    inflation = (np.exp(2 * (joint - total)) / shares.clip(1e-300)).sum(1) * shares.sum(1)
    evidence = Estimate(total, math.sqrt(inflation @ errors**2))
    return SharedObject(list(samples.values()), evidence, joint - total)


def _shares(sample: ImportanceSample, name: str, size: int, batch: int) -> Estimate:
    """Each candidate's part of the evidence, in units of the sample's own estimate of the whole."""
    weights, log_weights = sample.points(size, batch)
    reacted = sample.likelihood.objects[name]
    importance = np.exp(log_weights - sample.evidence.value) / size
    masses = np.zeros((len(reacted.prior), REPLICATES))
    for replicate in range(REPLICATES):
        for part in chunks(size, len(masses)):
            joint = reacted.joint(weights[:, replicate, part])
            scaled = importance[replicate, part] / joint.sum(0).clip(1e-300)
            masses[:, replicate] += joint @ scaled
    totals = masses.sum(0).clip(1e-300)
    total_error = totals.std(ddof=1) / totals.mean() / math.sqrt(REPLICATES)
    features = (reacted.candidates.T @ masses / totals)[..., None]
    feature_error = weighted_mean(features, totals[:, None] / totals.sum()).error
    return Estimate(masses.mean(1), max(total_error, feature_error))
