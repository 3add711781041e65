"""Two designs from Lucas et al. (2014), PLOS ONE 9(3), e92160, and the model's predictions.

The paper's supplement, which has its foods and its prior on hidden objects, was not available.
Every assumption that the functions state is therefore this project's, and none was fitted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ..errors import BadInput, number, whole
from ..inference import infer
from ..numerics import draw
from ..theories.preferences.evidence import Choice, Reaction
from ..theories.preferences.theory import PreferenceTheory

VARIANCE = 2.6
"""The paper's variance for the prior on each feature's weight."""

UTILITIES = pd.DataFrame(
    [[2.0, 1, -1, -2], [1, 0, 0, -1], [1.5, 1.5, -2, -1]],
    index=["child", "parent", "sibling"],
    columns=["cracker", "fruit", "cheese", "broccoli"],
)
"""The simulated family: all prefer crackers to broccoli, and they differ in degree."""

_CHOICES_PER_ROUND = {"child": 10, "parent": 1, "sibling": 1}

# The features in `fawcett_markson`: of the pairs' category, of the other, and of both.
_SIMILAR = [f"own {i}" for i in range(4)]
_DIFFERENT = [f"other {i}" for i in range(4)]
_SPANNING = [f"both {i}" for i in range(4)]
_CATEGORIES = {"similar": _SIMILAR, "different": _DIFFERENT}
_FEELINGS = {"like": "favourite", "dislike": "dislike"}


def fawcett_markson(variance: float = VARIANCE, seed: int = 0) -> pd.DataFrame:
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
    theory = hidden_objects(variance)
    table: dict[tuple[str, str], dict[int, float]] = {}
    for reaction, category in product(_FEELINGS, _CATEGORIES):
        column = table[reaction, category] = {}
        for matched in (4, 3):
            posterior = infer(theory, two_actors(matched, reaction, category), seed=seed)
            column[matched] = posterior.predict(boxes(category), agent="child").iloc[0]
    return pd.DataFrame(table).rename_axis(index="matched", columns=["reaction", "category"])


def boxes(category: str) -> list[str]:
    """The names of actor 1's and actor 2's hidden objects in `fawcett_markson`."""
    return [f"{category} box {i}" for i in (1, 2)]


def hidden_objects(variance: float = VARIANCE) -> PreferenceTheory:
    """The theory of `fawcett_markson`."""
    features = {name: [name] for name in _SIMILAR + _DIFFERENT + _SPANNING}
    hidden = {box: _CATEGORIES[kind] + _SPANNING for kind in _CATEGORIES for box in boxes(kind)}
    return PreferenceTheory(variance, features=features, hidden=hidden, tolerance=0.015)


def two_actors(matched: int, reaction: str, category: str) -> list[Choice | Reaction]:
    """The choices and reactions in one condition of `fawcett_markson`."""
    # Actor 1 takes the first of each pair, which has the category's feature in every other pair.
    pairs = [
        (similar, spanning) if place % 2 == 0 else (spanning, similar)
        for place, (similar, spanning) in enumerate(zip(_SIMILAR, _SPANNING))
    ]
    seen: list[Choice | Reaction] = []
    for pair in pairs:
        seen += [Choice("actor 1", pair[0], pair), Choice("actor 2", pair[1], pair)]
    for actor, box in zip(["actor 1", "actor 2"], boxes(category)):
        seen.append(Reaction(actor, _FEELINGS[reaction], box))
    for place, pair in enumerate(pairs):
        seen.append(Choice("child", pair[0] if place < matched else pair[1], pair))
    return seen


def repacholi_gopnik(
    choices: Sequence[int] = (1, 5, 10, 20, 50, 100),
    same: float = 0.9,
    variance: float = VARIANCE,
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
    each_run = offers(childhoods(choices, variance, runs, seed), same)
    return each_run.groupby("choices", sort=False).mean()


def childhoods(
    choices: Sequence[int], variance: float = VARIANCE, runs: int = 15, seed: int = 0
) -> pd.DataFrame:
    """The runs of `repacholi_gopnik`, before any prior on whether tastes are the same.

    By run and count of choices, it has P(offer cracker) "if same" and "if different", and the
    "log Bayes factor" in favour of the first.
    """
    counts, runs = [whole(count, "A count in choices", 0) for count in choices], whole(runs, "runs")
    if not counts:
        raise BadInput("choices= takes one or more counts, such as [1, 10].")
    different = PreferenceTheory(variance, tolerance=0.01)  # far below the spread between runs
    theories = replace(different, shared=True), different
    rng, pair, rows = np.random.default_rng(seed), ["cracker", "broccoli"], {}
    for run in range(runs):
        childhood = {
            who: _simulated_choices(who, rate * max(counts), rng)
            for who, rate in _CHOICES_PER_ROUND.items()
        }
        for count in counts:
            seen = []
            for who, rate in _CHOICES_PER_ROUND.items():
                seen += childhood[who][: rate * count]
            seen.append(Choice("actor", "broccoli", pair))
            one, own = (infer(theory, seen, seed=seed) for theory in theories)
            rows[run, count] = {
                "if same": one.predict(pair, agent="actor")["cracker"],
                "if different": own.predict(pair, agent="actor")["cracker"],
                "log Bayes factor": one.log_evidence - own.log_evidence,
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["run", "choices"])


def offers(runs: pd.DataFrame, same: float) -> pd.DataFrame:
    """Average the two theories in each row of `childhoods`. ``same`` is the first's prior."""
    from scipy.special import expit, logit

    log_odds = logit(number(same, "same", 0, 1)) + runs["log Bayes factor"]
    p_same = expit(log_odds)
    offer = p_same * runs["if same"] + (1 - p_same) * runs["if different"]
    return pd.DataFrame({"P(offer cracker)": offer, "P(same preferences)": p_same})


def _simulated_choices(who: str, count: int, rng: np.random.Generator) -> list[Choice]:
    """What one of the family chooses, by the logit of their utilities."""
    foods = list(UTILITIES)
    possible = [Choice(who, food, foods) for food in foods]
    return [possible[pick] for pick in draw(np.tile(UTILITIES.loc[who], (count, 1)).T, rng)]
