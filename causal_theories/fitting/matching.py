"""Probability matching: each simulated person answers under one draw from the posterior.

A draw is one theory of a mixture, with one value of each parameter (Lucas 2010, chapter 2). The
structures are still summed. Questions about links take one batched sum for all the people. Any
other question takes one inference for each distinct draw.
"""

from __future__ import annotations

import numpy as np

from ..inference.samples import draws
from ..numerics import Array
from ..theories.base import Theory
from ..theories.belief import Belief
from .predictions import Stage
from .questions import is_about_link


def matched_answers(theory: Theory, stage: Stage, people: int, rng: np.random.Generator) -> Array:
    """Each person's number for each of the stage's questions, as (people, questions)."""
    parts = []
    for belief, values, _ in draws(stage.condition.posterior(theory).average, people, rng):
        distinct, draw_of_person = np.unique(values, axis=1, return_inverse=True)
        parts.append(_answers_at(belief, distinct, stage)[draw_of_person.ravel()])
    return rng.permutation(np.concatenate(parts))


def _answers_at(belief: Belief, values: Array, stage: Stage) -> Array:
    """From values as (parameters, draws), the answers as (draws, questions)."""
    asked = _links_asked(belief, stage)
    if asked is not None:
        _, marginals = belief.likelihood.with_marginals(values)
        return marginals[asked].T.clip(0, 1)
    return np.array([stage.answered_by(belief.bound(row)).numbers for row in values.T.tolist()])


def _links_asked(belief: Belief, stage: Stage) -> list[int] | None:
    """Each question's place among the links, if the probabilities of links answer them all."""
    problem = belief.problem
    signs_matter = stage.condition.bipolar and problem.preventable
    if signs_matter or belief.structures_sampled or not all(map(is_about_link, stage.questions)):
        return None
    places: dict[object, int] = {link: place for place, link in enumerate(problem.links)}
    links = [(each, problem.effect) if isinstance(each, str) else each for each in stage.questions]
    return [places[link] for link in links] if all(link in places for link in links) else None
