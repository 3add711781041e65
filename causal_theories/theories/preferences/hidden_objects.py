"""Integrate the tastes of agents who react to one hidden object.

Given what the object is, the agents are independent. So each keeps a cloud of their own few
weights, in which the others appear only as a prior over the object's candidates.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from ...integration.sobol import REPLICATES
from ...numerics import Array, log, logsumexp
from .importance import Cloud, Effort, Estimate, average, normalised
from .logit import Tastes, chunks

_ROUGH = 1e-2  # the standard error of the passes that only steer the points
_FLOOR = 1e-6  # mixed into a prior that steers, so that no candidate is lost for good


class Member(NamedTuple):
    """One agent: their likelihood, the object's place in it, and how to make their cloud."""

    likelihood: Tastes
    place: int
    cloud: Callable[[Tastes, Effort], Cloud]
    effort: Effort


class Tie(NamedTuple):
    """Each agent's posterior, the log evidence of them all, and the candidates' log posterior."""

    clouds: list[Cloud]
    evidence: Estimate
    log_shares: Array


def tie(members: Sequence[Member]) -> Tie:
    """Sum the object out of the product of the agents' evidences."""
    log_prior = log(members[0].likelihood.objects[members[0].place].prior)
    messages = np.zeros((len(members), len(log_prior)))  # log P(an agent's trials | candidate)
    clouds: dict[int, Cloud] = {}
    shares, errors = np.zeros(messages.shape), np.zeros(len(members))

    def given_others(i: int) -> Array:
        logs = log_prior + np.delete(messages, i, 0).sum(0)
        return normalised(logs) if logs.max() > -np.inf else np.exp(log_prior)

    for last in (False, False, True):
        for i, (likelihood, place, make, effort) in enumerate(members):
            rough = effort._replace(tolerance=max(effort.tolerance, _ROUGH), needed=math.inf)
            prior = given_others(i) + _FLOOR / len(log_prior)
            cloud = clouds[i] = make(likelihood.with_prior(place, prior), rough)
            if cloud.evidence.value == -np.inf:
                return Tie([], cloud.evidence, log_prior)
            shares[i], errors[i] = (effort if last else rough).refined(
                partial(_masses, cloud, place), min(cloud.most, effort.affordable(cloud.cost))
            )
            found = shares[i] if last else shares[i] + _FLOOR * prior
            messages[i] = cloud.evidence.value + log(found / prior)
    joint = log_prior + messages.sum(0)
    total = logsumexp(joint)
    if total == -np.inf:
        return Tie([], Estimate(total, math.inf), log_prior)
    for i, member in enumerate(members):
        clouds[i].retarget(member.likelihood.with_prior(member.place, given_others(i)))
    # An error grows by as much as the points were aimed away from the final posterior.
    misses = (np.exp(2 * (joint - total)) / shares.clip(1e-300)).sum(1) * shares.sum(1)
    return Tie(list(clouds.values()), Estimate(total, math.sqrt(misses @ errors**2)), joint - total)


def _masses(cloud: Cloud, place: int, size: int, batch: int) -> Estimate:
    """Each candidate's part of the evidence, in units of the cloud's own estimate of the whole."""
    points, log_weights = cloud.at(size, batch)
    reacted = cast(Tastes, cloud.likelihood).objects[place]
    weights = np.exp(log_weights - cloud.evidence.value) / size
    masses = np.zeros((len(reacted.prior), REPLICATES))
    for replicate in range(REPLICATES):
        for part in chunks(size, len(masses)):
            joint = reacted.joint(points[:, replicate, part])
            masses[:, replicate] += joint @ (weights[replicate, part] / joint.sum(0).clip(1e-300))
    totals = masses.sum(0).clip(1e-300)
    features = (reacted.candidates.T @ masses / totals)[..., None]
    error = totals.std(ddof=1) / totals.mean() / math.sqrt(REPLICATES)
    return Estimate(
        masses.mean(1), max(error, average(features, totals[:, None] / totals.sum()).error)
    )
