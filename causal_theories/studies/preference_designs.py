"""Two designs from Lucas et al. (2014), PLOS ONE 9(3), e92160, and the model's predictions.

The paper's supplement, which has its foods and its prior on hidden objects, was not available.
Every assumption that the functions state is therefore this project's, and none was fitted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from numbers import Integral

import numpy as np
import pandas as pd

from ..errors import BadInput
from ..inference import infer
from ..numerics import draw
from ..theories.mixture import Mixture
from ..theories.preferences.evidence import Choice, Reaction
from ..theories.preferences.theory import PreferenceTheory

UTILITIES = pd.DataFrame(
    [[2.0, 1, -1, -2], [1, 0, 0, -1], [1.5, 1.5, -2, -1]],
    index=["child", "parent", "sibling"],
    columns=["cracker", "fruit", "cheese", "broccoli"],
)
"""The simulated family: all prefer crackers to broccoli, and they differ in degree."""


def fawcett_markson(variance: float = 2.6, seed: int = 0) -> pd.DataFrame:
    """P(the child takes actor 1's hidden object rather than actor 2's), in each condition.

    Two actors choose opposite objects from four pairs, and the child chooses from the same pairs.
    Then each actor shows the same feeling about a hidden object of her own. The assumptions:

    - There are 12 binary features: four of the pairs' category, four of the other category, and
      four that span both.
    - Each pair differs in two features, one of its category and one that spans. Actor 1's object
      has the first in two pairs and the second in the other two, and actor 2's has the other.
    - A hidden object has each of its category's features, and each that spans, with chance 1/2.
    - To like is to show a favourite, and to dislike is to find the utility below 0.

    Returns
    -------
    DataFrame
        A row for the number of pairs in which the child matched actor 1, 4 or 3, and a column
        for each (reaction, category).
    """
    theory, table = hidden_objects(variance), {}
    for reaction, category in product(_FEELINGS, _CATEGORIES):
        table[reaction, category] = {
            matched: infer(theory, two_actors(matched, reaction, category), seed=seed)
            .predict(boxes(category), agent="child")
            .iloc[0]
            for matched in (4, 3)
        }
    return pd.DataFrame(table).rename_axis(index="matched", columns=["reaction", "category"])


_OWN, _OTHER, _SPANNING = ([f"{kind} {i}" for i in range(4)] for kind in ("own", "other", "both"))
_CATEGORIES = {"similar": _OWN, "different": _OTHER}
_FEELINGS = {"like": "favourite", "dislike": "dislike"}


def boxes(category: str) -> list[str]:
    """The names of actor 1's and actor 2's hidden objects in `fawcett_markson`."""
    return [f"{category} box {i}" for i in (1, 2)]


def hidden_objects(variance: float = 2.6) -> PreferenceTheory:
    """The theory of `fawcett_markson`."""
    features = {name: [name] for name in _OWN + _OTHER + _SPANNING}
    hidden = {box: own + _SPANNING for kind, own in _CATEGORIES.items() for box in boxes(kind)}
    return PreferenceTheory(variance, features=features, hidden=hidden, tolerance=0.015)


def two_actors(matched: int, reaction: str, category: str) -> list[Choice | Reaction]:
    """The choices and reactions in one condition of `fawcett_markson`."""
    pairs = [pair[:: (-1) ** i] for i, pair in enumerate(zip(_OWN, _SPANNING))]
    return [
        *(Choice(f"actor {i + 1}", pair[i], pair) for pair in pairs for i in (0, 1)),
        *(Reaction(f"actor {i + 1}", _FEELINGS[reaction], boxes(category)[i]) for i in (0, 1)),
        *(Choice("child", pair[i >= matched], pair) for i, pair in enumerate(pairs)),
    ]


def repacholi_gopnik(
    choices: Sequence[int] = (1, 5, 10, 20, 50, 100),
    same: float = 0.9,
    variance: float = 2.6,
    runs: int = 15,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate a child who comes to see that tastes differ, and so stops offering crackers.

    The child sees a parent and a sibling choose among four foods, and makes ten times as many
    choices herself. Then an actor takes broccoli over a cracker once. The assumptions:

    - Each food has a weight of its own, and the family chooses by the logit of `UTILITIES`.
    - All four foods are on offer at each of the family's choices.
    - The child offers a food with the probability that the actor would choose it.

    Parameters
    ----------
    choices
        The numbers of choices that the parent and the sibling have each made.
    same
        The prior probability that everyone has the same preferences.
    runs
        The simulated childhoods to average. In each, the choices accumulate.

    Returns
    -------
    DataFrame
        By ``choices``: the means of "P(offer cracker)" and of "P(same preferences)".
    """
    if not (len(choices) and all(isinstance(n, Integral) and n >= 0 for n in (*choices, runs - 1))):
        raise BadInput(f"choices={choices!r} and runs={runs!r} must be counts, with 1 run or more.")
    own = PreferenceTheory(variance, tolerance=0.01)  # far below the spread between runs
    either = Mixture(
        {"same": replace(own, shared=True), "different": own}, {"same": same, "different": 1 - same}
    )
    rng, foods, pair = np.random.default_rng(seed), list(UTILITIES), ["cracker", "broccoli"]
    possible = {who: [Choice(who, food, foods) for food in foods] for who in UTILITIES.index}
    rates, found = {"child": 10, "parent": 1, "sibling": 1}, np.zeros((runs, len(choices), 2))
    for run in found:
        picks = {
            who: draw(np.tile(UTILITIES.loc[who], (rate * max(choices), 1)).T, rng)
            for who, rate in rates.items()
        }
        for row, count in zip(run, choices):
            seen = [possible[who][i] for who in rates for i in picks[who][: rates[who] * count]]
            posterior = infer(either, [*seen, Choice("actor", "broccoli", pair)], seed=seed)
            row[:] = posterior.predict(pair, agent="actor").iloc[0], posterior.theories()["same"]
    columns = ["P(offer cracker)", "P(same preferences)"]
    return pd.DataFrame(found.mean(0), pd.Index(choices, name="choices"), columns)
