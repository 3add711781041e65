"""The studies in which people were told a causal model, and asked about one thing that happened."""

from __future__ import annotations

import pandas as pd

from ..fitting import CausalJudgment, Condition, Counterfactual
from ..forms import ActivationLaw, AllCauses, ByCount, LinkedForm, NoisyOr
from ..theories.model import CausalModel

_EITHER, _BOTH, _JUST_ONE = ActivationLaw(), AllCauses(), ByCount([0, 1, 0])

# In the last story, a copy is sometimes the opposite of its original. Whether it is flipped is one
# noise term whatever the original is, so it is a variable of its own.
_STORIES: dict[int, dict[str, float | LinkedForm]] = {
    1: {"A": 0.1, "B": 0.1},
    2: {"A": 0.1, "B": NoisyOr(0.75).of(["A"]), "C": NoisyOr(0.75).of(["B"])},
    3: {"A": 0.25, "B": 0.1, "C": _JUST_ONE.of(["A", "B"])},
    4: {"A": 0.9, "B": 0.9, "C": _EITHER.of(["A", "B"]), "D": _EITHER.of(["C"])},
    5: {
        "A": 0.75,
        "B": 0.75,
        "C": NoisyOr({"A": 1, "B": 0.9}).of(["A", "B"]),
        "D": _EITHER.of(["C"]),
    },
    6: {
        "A": 0.25,
        "flip B": 0.1,
        "flip C": 0.1,
        "B": _JUST_ONE.of(["A", "flip B"]),
        "C": _JUST_ONE.of(["B", "flip C"]),
    },
}


def stories(rows: pd.DataFrame) -> dict[str, Condition]:
    """Lucas & Kemp (2015). The premise is observed in the other world, so people may backtrack."""
    design = {}
    for name, asked in rows.groupby("condition", sort=False):
        first = asked.iloc[0]
        told = CausalModel(_STORIES[first["story"]])
        actual = {v: int(v in first["were_on"]) for v in "ABCD" if v in told.mechanisms}
        given = {first["premise"]: 1 - actual[first["premise"]]}
        design[name] = Condition(
            questions={
                variable: Counterfactual(variable, actual=actual, given=given, told=told)
                for variable in asked["object"]
            }
        )
    return design


def urns(rows: pd.DataFrame) -> dict[str, Condition]:
    """Morris et al. (2019). Both draws come up, and the player wins."""
    design, won = {}, {"focal": 1, "alternative": 1, "win": 1}
    for row in rows.itertuples():
        form = _BOTH if row.structure == "conjunctive" else _EITHER
        rates = {"focal": row.focal_rate, "alternative": row.alternative_rate}
        told = CausalModel(rates | {"win": form.of(list(rates))})
        blame = CausalJudgment("win", "focal", actual=won, told=told)
        design[row.condition] = Condition(questions={"focal": blame})
    return design
