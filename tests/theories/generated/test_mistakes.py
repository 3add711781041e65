"""Each mistake in a theory gets an error that names the choice or the variable."""

import itertools
import math

import numpy as np
import pytest
from own_theories import ColouredKinds, Kinds, Magnitudes, Strengths, features
from scipy import stats

import causal_theories as ct

LAW = ct.ActivationLaw()


def theory_of(generate):
    class Mine(ct.Theory):
        def generate(self, objects, choose):
            return generate(objects, choose)

    return Mine()


CALLS = itertools.count()

MISTAKES = {
    r"whether the choice 'on' is true.*np\.where": lambda o, choose: {
        "effect": 0.9 if choose("on", 0.5) else 0.1
    },
    r"whether the choice 'b' is true": lambda o, choose: {
        "effect": LAW.of([name for name, is_one in choose("b", 0.5, each=o).items() if is_one])
    },
    r"whether the cause 'A' is true": lambda o, choose: {"effect": lambda A, B: A and B},
    "two choices called 'b'": lambda o, choose: [choose("b", 0.5), choose("b", 0.5)],
    r"The choice 'b\d+' changed": lambda o, choose: {"effect": choose(f"b{next(CALLS)}", 0.5)},
    r"The mechanism of 'h\d+' changed": lambda o, choose: {"effect": 0.5, f"h{next(CALLS)}": 0.5},
    "Unknown cause of 'effect': 'C'": lambda o, choose: {"effect": lambda A, C: A & C},
    r"'effect' gives 2 where A=1, B=1.*A \| B": lambda o, choose: {"effect": lambda A, B: A + B},
    "probability of the choice 'b' is 1.5": lambda o, choose: choose("b", 1.5, each=o),
    r"NoisyOr's strength\['.'\] is 2": lambda o, choose: {
        "effect": ct.NoisyOr(choose("w", ct.Discrete([2]), each=o)).of(o)
    },
    r"Whether '.' causes 'effect' is 0.5": lambda o, choose: {
        "effect": LAW.of(choose("w", ct.Discrete([0.5, 1]), each=o))
    },
    r"form of 'effect' needs its causes": lambda o, choose: {"effect": LAW},
    "in generate draw it with choose": lambda o, choose: {
        "effect": ct.NoisyOr(stats.uniform()).of(o)
    },
    r"np\.exp in place of math\.exp": lambda o, choose: {
        "effect": math.exp(-choose("x", ct.Discrete([1, 2])))
    },
    "Give a mechanism for each variable": lambda o, choose: None,
    "no mechanism for 'effect'|Which variable is the outcome": lambda o, choose: {"x": 0.5},
    "partition 'kind' needs a list": lambda o, choose: choose("kind", ct.Partition()),
    "prior of the choice 'b' has no entry for 'B'": lambda o, choose: choose(
        "b", {"A": 0.5}, each=o
    ),
    "states of 'effect' sum to 0.9": lambda o, choose: {"effect": {0: 0.5, 1: 0.4}},
    r"mechanism of 'effect' gives another result.*axis=0": lambda o, choose: {
        "effect": lambda A, B: np.any([A, B])
    },
    "mechanism of 'effect' gives another result for a case alone": lambda o, choose: {
        "effect": np.mean(list(choose("b", 0.9, each=o).values()))
    },
    "prior of the choice 'c' gives another": lambda o, choose: {
        "effect": choose("c", 0.1 + 0.8 * choose("b", 0.5).max())
    },
    r"'in' would search.*map": lambda o, choose: (
        "A" in choose("set", ct.Discrete([("A",), ("A", "B")]))
    ),
    r"look something up by the choice 'b'.*map": lambda o, choose: {0: 0.1, 1: 0.9}[
        choose("b", 0.5)
    ],
    r"the choice 'b' is an array, so it cannot index.*map": lambda o, choose: [0.1, 0.9][
        choose("b", 0.5)
    ],
    r"Look one up, as in b\[item\]": lambda o, choose: choose("b", 0.5, each=o) == 1,
    "mechanism of 'effect' has an array whose entries": lambda o, choose: {
        "effect": ct.NoisyOr(np.array([0.9, 0.1])).of(choose("b", 0.5, each=o))
    },
    "choice 'b' has an array whose entries": lambda o, choose: choose(
        "b", np.array([0.9, 0.1]), each=o
    ),
    "If it needs features": lambda o, choose: o.features.red,
    "Every hypothesis has a cycle": lambda o, choose: {
        "x": lambda y: y,
        "y": lambda x: x,
        "effect": 0.5,
    },
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_generate(message):
    with pytest.raises(ct.BadInput, match=message):
        ct.infer(theory_of(MISTAKES[message]), "AB+ A-")


def test_an_if_is_refused_even_where_there_is_one_hypothesis():
    with pytest.raises(ct.BadInput, match=r"np\.where"):
        ct.infer(theory_of(lambda o, choose: {"effect": 1 if choose("on", 1) else 0}), "A+")


def test_a_theory_with_neither_method():
    with pytest.raises(ct.BadInput, match="must define generate"):
        ct.infer(ct.Theory(), "A+")


def test_features_that_cannot_be():
    with pytest.raises(ct.BadInput, match="The 'red' of 'B' is 'maybe'"):
        ct.infer(ColouredKinds(), objects=features(red=[1, "maybe"]))

    def never_red(objects, choose):
        choose("red", 0 * choose("x", 0.5), each=objects)
        return {"effect": 0.5}

    with pytest.raises(ct.ImpossibleEvidence, match="features in 'red'"):
        ct.infer(theory_of(never_red), "A+", objects=features(red=[1]))


def test_a_column_that_is_nearly_a_choice():
    with pytest.raises(ct.BadInput, match="column 'Red', and there is a choice 'red'"):
        ct.infer(ColouredKinds(), objects=features(Red=[1, 0]))


def test_cases_that_are_mixed_outside_generate():
    with pytest.raises(ct.BadInput, match="given to expect gives another result"):
        ct.infer(Kinds(), objects="AB").expect(lambda power: np.sum(list(power.values())))
    collapsed = ct.CausalModel({"A": 0.5, "B": 0.5, "e": lambda A, B: 0.9 * np.all([A, B])})
    for theory in (collapsed, ct.Candidates({"one": collapsed})):
        with pytest.raises(ct.BadInput, match="axis=0"):
            ct.infer(theory)


def test_choices_behave_as_single_values_would():
    def generate(objects, choose):
        rule = choose("rule", ct.Discrete([("A",), ("B",), ("A", "B")]))
        strength = choose("grade", ct.Discrete(["weak", "strong"])).map(
            {"weak": 0.2, "strong": 0.8}
        )
        choose("flag", 0.3, each=objects)
        causes = {name: rule.map(lambda members, name=name: name in members) for name in objects}
        return {"effect": ct.NoisyOr(strength).of(causes)}

    prior = ct.infer(theory_of(generate), objects="AB")
    assert prior.predict("A") == pytest.approx(2 / 3 * 0.5)
    assert prior.expect(lambda flag: (flag["A"] == 1) + (flag["B"] == 1)) == pytest.approx(0.6)
    assert prior.expect(lambda flag: np.array([0.1, 0.9])[flag["A"]]) == pytest.approx(0.34)


def test_spaces_that_are_too_large():
    many = [f"X{i}" for i in range(2000)]
    with pytest.raises(ct.TooLarge, match="one step takes"):
        ct.infer(Kinds(), objects=many)
    with pytest.raises(ct.TooLarge, match="An exact sum"):
        ct.infer(Kinds(), objects=many[:14], engine="exact")
    with pytest.raises(ct.TooLarge, match="'strength' is continuous"):
        ct.infer(Strengths(), "A+", engine="exact")


def test_questions_that_do_not_apply():
    kinds, blickets = ct.infer(Kinds(), "A+ B-"), ct.infer(ct.BlicketTheory(LAW), "A+")
    with pytest.raises(ct.UnknownName, match="Did you mean 'power'"):
        kinds.choices("powr")
    with pytest.raises(ct.UnknownName, match="choice 'colour'"):
        kinds.expect(lambda colour: colour)
    with pytest.raises(ct.BadInput, match="one number for each hypothesis"):
        kinds.expect(lambda power: np.array(list(power.values())))
    with pytest.raises(ct.BadInput, match="makes no named choices"):
        blickets.choices("blicket")


def test_a_magnitude_needs_a_theory_of_magnitudes():
    with pytest.raises(ct.BadInput, match=r"outcome of A=1\.5 must be True or False"):
        ct.infer(ct.BlicketTheory(LAW), [(["A"], 1.5)])
    with pytest.raises(ct.BadInput, match="state of 'effect'"):
        ct.infer(Kinds(), [(["A"], 1.5)])
    with pytest.raises(ct.BadInput, match="a number in only some theories"):
        ct.infer(ct.Mixture({"size": Magnitudes(), "light": Kinds()}), "A+")


def test_a_stated_model_is_read_once():
    calls = []

    class Counted(ct.CausalModel):
        def generate(self, objects, choose):
            calls.append(objects)
            return self.mechanisms

    model = Counted({"effect": ct.NoisyOr(0.8).of(["A", "B"])})
    assert ct.infer(model, "A+ B-").predict("AB") == pytest.approx(0.96)
    assert len(calls) == 1


@pytest.mark.parametrize(
    "mechanism",
    [
        np.array([0.1, 0.2]),
        ct.NoisyOr(np.array([0.1, 0.2])).of(["a"]),
        lambda a: a.mean(),
        lambda: 1 / (2 + next(CALLS)),
    ],
)
def test_one_model_still_needs_one_result_for_each_case(mechanism):
    with pytest.raises(ct.BadInput, match="The mechanism of 'b'"):
        ct.infer(ct.CausalModel({"a": 0.5, "b": mechanism}))
