"""Learners that weigh several objects at once: by association, by deduction, or bottom-up."""

from __future__ import annotations

from contextlib import suppress
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, ImpossibleEvidence, number, truth
from ..evidence.names import EFFECT
from ..forms import ActivationLaw
from ..inference import infer
from ..numerics import logsumexp, require_within
from ..theories.blickets.theory import BlicketTheory
from . import discovery
from .cues import Cues

_MOST_OBJECTS = 10  # both of pgmpy's learners go through subsets of the objects
_MOST_TRIALS = 100_000  # and need a row for every trial
_EXACT_DIGITS = 12  # so that a share of 1 is not left at 0.9999999999999999


def rescorla_wagner(
    trials: Any,
    rate: float = 0.5,
    start: float = 0.0,
    context: bool = False,
    *,
    objects: Any = None,
    effect: str = EFFECT,
) -> pd.Series:
    """Each object's associative weight after the trials (Rescorla & Wagner 1972).

    On each trial, every present cue's weight moves by ``rate`` × (outcome − Σ present weights).

    Parameters
    ----------
    start
        Every object's weight before the trials.
    context
        Whether there is one more cue, which is always present and starts at 0.
    objects, effect
        The objects, if not those in the trials, and the effect's column in a table of variables.

    Examples
    --------
    >>> rescorla_wagner("AB+ A+").to_dict()
    {'A': 0.75, 'B': 0.5}
    """
    number(rate, "rate", 0, 1)
    number(start, "start")
    cues = Cues.of(trials, objects, effect)
    weights = np.append(np.full(len(cues.names), float(start)), 0.0)  # the context's comes last
    always = [len(cues.names)] if truth(context, "context") else []
    with np.errstate(over="ignore", invalid="ignore"):
        for present, outcome, repeats in cues.rows:
            if on := present + always:
                # Each repeat multiplies the error by the same factor.
                share_left = np.float64(1 - rate * len(on)) ** repeats
                error = outcome - weights[on].sum()
                weights[on] += error * (1 - share_left) / len(on)
    if not np.isfinite(weights).all():
        raise BadInput(
            f"At rate {rate:g} the weights grow without limit. Keep the rate below 2 divided by "
            "the number of cues that are present together."
        )
    return cues.labelled(weights[:-1], "weight")


def deduction(trials: Any, *, objects: Any = None, known: Any = None) -> pd.Series:
    """Deduction from the activation law, with Occam's razor (Tenenbaum & Griffiths 2003).

    Each object gets the share that hold it, of the smallest sets of causes that explain the
    trials. If no set does, this raises `ImpossibleEvidence`.

    >>> deduction("AB+ AC+").to_dict()
    {'A': 1.0, 'B': 0.0, 'C': 0.0}
    """
    posterior = infer(BlicketTheory(ActivationLaw()), trials, objects=objects, known=known)
    # Some set explains the trials, or that would have raised. Look for the smallest.
    for size in range(len(posterior.objects)):
        with suppress(ImpossibleEvidence):
            theory = BlicketTheory(ActivationLaw(), max_causes=size)
            posterior = infer(theory, posterior.trials, objects=posterior.objects, known=known)
            break
    return posterior.causes().round(_EXACT_DIGITS).rename("share")


def _matrix(cues: Cues) -> np.ndarray:
    mend = "Use a theory, or a baseline that takes one cause at a time."
    require_within(len(cues.names), _MOST_OBJECTS, "pgmpy would learn about {} objects", mend)
    trials = sum(row.repeats for row in cues.rows)
    require_within(trials, _MOST_TRIALS, "pgmpy would learn from {} trials", mend)
    return cues.matrix()


def pc(trials: Any, level: float = 0.05, *, objects: Any = None, effect: str = EFFECT) -> pd.Series:
    """1 for each object that pgmpy's PC algorithm leaves linked to the effect, and otherwise 0.

    A link needs chi-square tests to reject independence at the significance ``level``. Trials
    that allow no test, as when an object is always present, are no evidence of a link.

    >>> pc("AB+ A+").to_dict(), pc("A+*20 B-*20 AB+*20 {}-*20").to_dict()
    ({'A': 0.0, 'B': 0.0}, {'A': 1.0, 'B': 0.0})
    """
    number(level, "level", 0, 1)
    cues = Cues.of(trials, objects, effect)
    return cues.labelled(discovery.pc_neighbours(_matrix(cues), level), "link")


def k2(trials: Any, *, objects: Any = None, effect: str = EFFECT) -> pd.Series:
    """P(each object is a cause) under pgmpy's K2 score, which assumes nothing about the form.

    Every set of causes is equally likely beforehand, and every entry of the effect's table has
    a uniform prior of its own (Cooper & Herskovits 1992).

    >>> k2("AB+ A+").round(3).to_dict()
    {'A': 0.5, 'B': 0.429}
    """
    cues = Cues.of(trials, objects, effect)
    matrix, places = _matrix(cues), range(len(cues.names))
    sets = list(product([0, 1], repeat=len(places)))
    scores = discovery.k2_scores(matrix, [list(compress(places, chosen)) for chosen in sets])
    return cues.labelled(np.exp(scores - logsumexp(scores)) @ np.array(sets), "P(cause)")
