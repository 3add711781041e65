"""What people saw in each study. A design is a function of the study's table of responses."""

from __future__ import annotations

from collections.abc import Callable

import pandas as pd

from ..baselines import Prevents, table_trials
from ..fitting import Condition, Prediction
from ..theories.preferences.evidence import Choice
from ..theories.trapdoor import Drop
from .counterfactual_designs import stories, urns
from .preference_designs import boxes, two_actors

Conditions = dict[str, Condition]

TEST = "D- D- D- E- DF+ DF+"
CONJUNCTIVE = "A- B- C- AB- AC+ BC-"
DISJUNCTIVE = "A+ B- C- AB+ AC+ BC-"
NOISY = "A+ B- C- AB- AC+ BC-"
AND_OR = {"AND": CONJUNCTIVE, "OR": "A+ B- C+ AB+ AC+ BC+"}
GROUPS = ("children", "adults")


def _told(trials: str, blickets: str) -> Condition:
    """Training in which people are told which of A, B and C are the blickets."""
    return Condition(trials, known={name: name in blickets for name in "ABC"})


def _backwards_blocking(rows: pd.DataFrame) -> Conditions:
    def twelve_objects(blickets: int) -> list[tuple[list[str], bool]]:
        return [([f"X{number}"], number <= blickets) for number in range(1, 13)]

    rare, common = twelve_objects(2), twelve_objects(10)
    return {
        "rare": Condition("AB+ A+", training=rare),
        "common": Condition("AB+ A+", training=common),
        "rare and ambiguous": Condition("AB+ AC+", training=rare),
    }


def _trap_door(rows: pd.DataFrame) -> Conditions:
    return {row.condition: Condition([Drop(row.distance, row.delay)]) for row in rows.itertuples()}


def _forms(rows: pd.DataFrame) -> Conditions:
    training = {
        "1: conjunctive": _told(CONJUNCTIVE, "AC"),
        "1: deterministic disjunctive": _told(DISJUNCTIVE, "A"),
        "1: noisy disjunctive": _told(NOISY, "A"),
        "2: conjunctive": CONJUNCTIVE,
        "2: deterministic disjunctive": DISJUNCTIVE,
        "2: noisy disjunctive": NOISY,
        "2: base-rate control": "A+ B+ C- AB+ AC+ BC+",
        "3: noise shown": "A+ A- A- B- C- AB- AC+ BC-",
        "3: noise described in words": NOISY,
        "4: low noise": "A+ A+ A+ A- A+ A+ B- C- AB- AC+ BC-",
        "4: high noise": "A- A- A- A+ A- A- B- C- AB- AC+ BC-",
    }
    return {name: Condition(TEST, training=seen) for name, seen in training.items()}


def _domains(rows: pd.DataFrame) -> Conditions:
    stories = [("dax", "dax"), ("meter", "meter"), ("dax", "meter"), ("meter", "dax")]
    return {
        f"{first} then {second}": Condition(
            TEST, training=_told(CONJUNCTIVE, "AC"), shared=1 if first == second else 0.5
        )
        for first, second in stories
    }


def _children(rows: pd.DataFrame) -> Conditions:
    return {
        f"{group}: {rule}": Condition(TEST, training=seen)
        for group in GROUPS
        for rule, seen in AND_OR.items()
    }


def _children_with_base_rate(rows: pd.DataFrame) -> Conditions:
    one_in_five = Condition(known={f"X{i + 1}": i == 0 for i in range(5)})
    return {
        f"{group}: {rule}": Condition(
            "D- D- D- E- DF+ DEF+ DF+", training=[one_in_five, seen, seen], objects="DEFG"
        )
        for group in GROUPS
        for rule, seen in AND_OR.items()
    }


def _sampling(rows: pd.DataFrame) -> Conditions:
    toys = ["target", "alternative", "distractor"]
    asked = {toy: Prediction(toys, option=toy, agent="squirrel") for toy in toys}
    contents = [{"target": 38}, {"target": 19, "alternative": 19}, {"target": 7, "alternative": 31}]
    return {
        f"{box['target']} of 38 are targets": Condition(
            [Choice("squirrel", chose="target", among=box)] * 5, questions=asked
        )
        for box in contents
    }


def _graded(rows: pd.DataFrame) -> Conditions:
    times = {("A", "AC"): 5, ("B", "BC"): 7, ("C", "BC"): 3}
    seen = []
    for (chosen, pair), count in times.items():
        seen += [Choice("agent", chosen, list(pair))] * count
    return {
        f"{x} or {y}": Condition(seen, questions={x: Prediction([x, y], option=x, agent="agent")})
        for x, y in ("BA", "AD", "BD", "CD")
    }


def _whose_taste(rows: pd.DataFrame) -> Conditions:
    design = {}
    for row in rows.itertuples():
        hidden = boxes(row.category)
        design[row.condition] = Condition(
            two_actors(row.matched, row.reaction, row.category),
            questions={"actor 1": Prediction(hidden, option=hidden[0], agent="child")},
        )
    return design


def _differences(rows: pd.DataFrame) -> Conditions:
    foods = ["cracker", "broccoli"]
    seen = [Choice("child", "cracker", foods), Choice("actor", "broccoli", foods)]
    asked = {"cracker": Prediction(foods, option="cracker", agent="actor")}
    return {age: Condition(seen, questions=asked) for age in rows["condition"]}


def _contingency(rows: pd.DataFrame) -> Conditions:
    return {
        row.condition: Condition(
            table_trials(row.a, row.b, row.c, row.d),
            questions={"C": Prevents("C")} if row.direction == "preventive" else None,
        )
        for row in rows.itertuples()
    }


DESIGNS: dict[str, Callable[[pd.DataFrame], Conditions]] = {
    "tenenbaum_griffiths_2003": _backwards_blocking,
    "tenenbaum_griffiths_2003_trap_door": _trap_door,
    "lucas_griffiths_2010": _forms,
    "lucas_griffiths_2010_domains": _domains,
    "lucas_gopnik_griffiths_2010": _children,
    "lucas_bridgers_griffiths_gopnik_2014": _children_with_base_rate,
    "kushnir_xu_wellman": _sampling,
    "hu_et_al": _graded,
    "fawcett_markson": _whose_taste,
    "repacholi_gopnik": _differences,
    "buehner_cheng_clifford_2003": _contingency,
    "lucas_kemp_2015": stories,
    "morris_2019": urns,
}
