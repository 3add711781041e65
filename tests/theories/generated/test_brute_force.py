"""Seeded random theories, each a mix of the things that generate can do."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import programs
import pytest
from own_theories import ColouredKinds, ColourRule, Kinds, Relations, features

import causal_theories as ct
from causal_theories.inference import views

STATES = {"dose": (0, 1, 2)}


@dataclass(frozen=True)
class RandomTheory(ct.Theory):
    """The same seed makes the same decisions on every call."""

    seed: int
    rate: ct.Parameter

    def generate(self, objects, choose):
        rng = np.random.default_rng(self.seed)
        names = [name for name in objects if name != "dose"]
        pairs = list(permutations(names, 2))
        strong = choose("strong", self.rate) if rng.random() < 0.5 else 1
        kind = choose("kind", ct.Partition(1 + self.rate), each=names)
        if rng.random() < 0.4:
            link = choose("link", self.rate, each=kind.pairs())
        else:
            rates = {(a, b): np.where(kind[a] == kind[b], self.rate, 0.2) for a, b in pairs}
            link = choose("link", rates, each=pairs)
        power = dict.fromkeys(names, 0.7)
        if rng.random() < 0.5:
            power = choose("power", ct.Discrete({0.0: 1, 0.8: 1 + strong}), each=kind)
        model = {"H": 0.2 + 0.5 * strong}
        model["dose"] = lambda H: {
            0: 0.6 - 0.4 * H,
            1: 0.3,
            2: 0.1 + 0.4 * H,
        }
        for name in names:
            causes = {other: link[other, name] for other in names if other != name}
            form = [
                ct.NoisyOr(power | {"H": 0.5}, 0.1),
                ct.NoisyAndNot(0.6, background=power[name] + 0.1),
                ct.Sigmoid(0.5, 1 + 2 * strong),
                None,
            ][rng.integers(4)]
            if form is None:
                model[name] = lambda dose, H,: (
                    0.1 + 0.3 * (dose > 0) * strong + 0.5 * H * (dose < 2)
                )
            else:
                model[name] = form.of(causes | {"H": kind[name] == 0})
        return model


def random_rows(names, rng):
    """Each is what was seen and what was forced. Some cells are blank."""
    rows = []
    for _ in range(5):
        values = {name: int(rng.integers(len(STATES.get(name, "01")))) for name in names}
        roles = dict(
            zip(names, rng.choice(["seen", "forced", "blank"], len(names), p=[0.7, 0.2, 0.1]))
        )
        rows.append([{n: values[n] for n in names if roles[n] == r} for r in ("seen", "forced")])
    return rows


def as_trials(rows, names):
    frame = pd.DataFrame([seen | forced for seen, forced in rows], columns=names)
    return ct.Trials(frame, do={name: [name in forced for _, forced in rows] for name in names})


@pytest.mark.parametrize("seed", range(12))
def test_random_theories_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    names = ["a", "b", "dose"]
    theory = RandomTheory(seed, ct.Discrete({0.3: 2, 0.7: 1}) if seed % 2 else 0.4)
    rows = random_rows(names, rng)
    worlds = list(programs.worlds(theory, names, STATES))
    joint = np.array([w.prior * math.prod(w.likelihood(*row) for row in rows) for w in worlds])
    shares, links = joint / joint.sum(), [world.links() for world in worlds]

    posterior = ct.infer(theory, as_trials(rows, names))
    assert posterior.log_evidence == pytest.approx(math.log(joint.sum()))
    for link, p in posterior.edges().stack().items():
        assert p == pytest.approx(shares @ [link in each for each in links], abs=1e-9)
    lowers = shares @ [not each.get(("a", "b"), True) for each in links]
    assert posterior.probability({("a", "b"): "preventive"}) == pytest.approx(lowers, abs=1e-9)
    alike = shares @ [w.chosen["kind"]["a"] == w.chosen["kind"]["b"] for w in worlds]
    assert posterior.expect(lambda kind: kind["a"] == kind["b"]) == pytest.approx(alike)
    both, given = (
        shares @ [w.likelihood(seen, {"a": 1}) for w in worlds]
        for seen in ({"b": 1, "dose": 2}, {"dose": 2})
    )
    assert posterior.query("b", given={"dose": 2}, do={"a": 1}) == pytest.approx(both / given)
    if seed < 3:
        by_pgmpy = ct.infer(theory, as_trials(rows, names), engine="pgmpy")
        assert by_pgmpy.log_evidence == pytest.approx(math.log(joint.sum()))


@pytest.mark.parametrize("seed", range(1, 4))
def test_sampled_random_theories_equal_exact_ones(seed):
    names = ["a", "b", "c", "dose"]
    trials = as_trials(random_rows(names, np.random.default_rng(seed)), names)
    exact, sampled = (
        ct.infer(RandomTheory(seed, 0.4), trials, engine=e) for e in ("exact", "sample")
    )
    assert sampled.approximate
    found = views.links(sampled)
    assert all(abs(found.probability - views.links(exact).probability) <= 4.5 * found.error)
    assert abs(sampled.log_evidence - exact.log_evidence) < 4.5 * sampled.log_evidence.error


@pytest.mark.parametrize("concentration", [1.5, ct.Discrete([0.3, 3])])
def test_transfer_equals_inferring_on_all_the_objects(concentration):
    theory, red = ColouredKinds(concentration), features(red=[1, 0, None, 1])
    first = ct.infer(theory, "A+*3 B-*3", objects=red[:2])
    second = ct.infer(first.transfer(), "C+", objects=red[2:3])
    third = ct.infer(second.transfer(), "D-", objects=red[3:])
    together = ct.infer(theory, "A+*3 B-*3 C+ D-", objects=red)
    assert third.predict("D") == pytest.approx(together.predict("D"))
    assert list(third.choices("power").loc["D"]) == pytest.approx(
        list(together.choices("power").loc["D"])
    )
    before = ct.infer(theory, "A+*3 B-*3 C+", objects=red)
    assert third.log_evidence == pytest.approx(together.log_evidence - before.log_evidence)


def test_new_objects_may_have_old_names():
    trained = ct.infer(Kinds(), "A+*5 B-*5").transfer()
    together = ct.infer(Kinds(), "A+*5 B-*5 C+")
    assert ct.infer(trained, "B+").predict("B") == pytest.approx(together.predict("C"))


def test_choices_for_pairs_of_kinds_transfer():
    theory = Relations(coarse=True)
    old, new = {"AB": [1, 1], "BA": [0, 0]}, {"CD": [1, 1], "DC": [None, None]}
    trained = ct.infer(theory, old).transfer()
    together = ct.infer(theory, old | new)
    assert ct.infer(trained, new).query("DC") == pytest.approx(together.query("DC"))


class ByColour(ct.Theory):
    """Its items are colours, which are the same whichever objects have them."""

    def generate(self, objects, choose):
        colours = objects.features.colour
        kind = choose("kind", ct.Partition(), each=sorted(set(colours), reverse=True))
        power = choose("power", ct.Discrete([0.1, 0.9]), each=kind)
        boost = choose("boost", dict.fromkeys(set(colours), 0.3), each=set(colours))
        strengths = {name: power[c] + 0.1 * boost[c] for name, c in colours.items()}
        return {"effect": ct.NoisyOr(strengths).of(objects)}


@pytest.mark.parametrize("engine", ["auto", "sample"])
def test_choices_that_are_not_about_the_objects_transfer(engine):
    colours = features(colour=["red", "blue", "red", "green"])
    trained = ct.infer(ByColour(), "A+*5 B-*3", objects=colours[:2]).transfer()
    later = ct.infer(trained, "D+", objects=colours[2:], engine=engine)
    together = ct.infer(ByColour(), "A+*5 B-*3 D+", objects=colours)
    for found, expected in [
        [posterior.predict("C") for posterior in (later, together)],
        [each.expect(lambda kind: kind["red"] == kind["green"]) for each in (later, together)],
    ]:
        assert found == pytest.approx(expected, abs=4 * getattr(found, "error", 1e-12))


def test_a_rule_about_features_is_learned_and_carried_over():
    colours = features(colour=["red", "blue", "red", "green"])
    trained = ct.infer(ColourRule(), "A+ B-", objects=colours[:2])
    weights = {"red": 0.905 * 0.95, "blue": 0.05 * 0.095, "green": 0.05 * 0.95}
    red, _, green = np.array(list(weights.values())) / sum(weights.values())
    assert trained.choices("colour").loc["colour", "red"] == pytest.approx(red)
    causes = ct.infer(trained.transfer(), objects=colours[2:]).causes()
    assert causes.to_dict() == pytest.approx({"C": red, "D": green})


def test_a_theory_does_not_lose_for_explaining_features_that_its_rival_ignores():
    both = ct.Mixture({"coloured": ColouredKinds(), "plain": Kinds()})
    red = features(red=[1, 1, 0])
    assert list(ct.infer(both, objects=red).theories()) == pytest.approx([0.5, 0.5])
    alone = [ct.infer(t, "A+ B+ C-", objects=red).log_evidence for t in both.theories.values()]
    mixed = ct.infer(both, "A+ B+ C-", objects=red)
    assert list(mixed.theories()) == pytest.approx(np.exp(alone) / np.exp(alone).sum())
