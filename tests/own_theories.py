"""Theories written with ``generate``, which several test modules use."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats

import causal_theories as ct


@dataclass(frozen=True)
class Blickets(ct.Theory):
    base_rate: ct.Parameter = 0.3
    form: ct.Form = ct.ActivationLaw()  # noqa: RUF009

    def generate(self, objects, choose):
        blicket = choose("blicket", self.base_rate, each=objects)
        return {"effect": self.form.of(blicket)}


@dataclass(frozen=True)
class Kinds(ct.Theory):
    concentration: ct.Parameter = 1.0

    def generate(self, objects, choose):
        kind = choose("kind", ct.Partition(self.concentration), each=objects)
        power = choose("power", ct.Discrete([0.1, 0.5, 0.9]), each=kind)
        return {"effect": ct.NoisyOr(power, background=0.05).of(objects)}


@dataclass(frozen=True)
class ColouredKinds(ct.Theory):
    concentration: ct.Parameter = 1.0

    def generate(self, objects, choose):
        kind = choose("kind", ct.Partition(self.concentration), each=objects)
        power = choose("power", ct.Discrete([0.1, 0.5, 0.9]), each=kind)
        shade = choose("shade", ct.Discrete([0.1, 0.9]), each=kind)
        choose("red", shade, each=objects)
        return {"effect": ct.NoisyOr(power, background=0.05).of(objects)}


@dataclass(frozen=True)
class StickBall(ct.Theory):
    link_rate: ct.Parameter = 0.3

    def generate(self, balls, choose):
        link = choose("link", self.link_rate, each=permutations(balls, 2))
        source = choose("source", ct.Partition(1.0), each=balls)
        model = {f"H{k}": 0.4 for k in range(len(balls))}
        for b in balls:
            causes = {a: link[a, b] for a in balls if a != b}
            causes |= {f"H{k}": source[b] == k for k in range(len(balls))}
            model[b] = ct.NoisyOr(0.9).of(causes)
        return model


@dataclass(frozen=True)
class Strengths(ct.Theory):
    mean: ct.Parameter = ct.Discrete([0.2, 0.8])  # noqa: RUF009

    def generate(self, objects, choose):
        prior = stats.beta(10 * self.mean, 10 * (1 - self.mean))
        return {"effect": ct.NoisyOr(choose("strength", prior, each=objects)).of(objects)}


@dataclass(frozen=True)
class Magnitudes(ct.Theory):
    additive: bool = True

    def generate(self, objects, choose):
        cause = choose("cause", 0.5, each=objects)

        def size(*placed):
            count = sum(on * cause[name] for name, on in zip(objects, placed))
            return stats.norm(count if self.additive else np.minimum(count, 1), 0.3)

        return {"effect": ct.Mechanism(size, objects)}


@dataclass(frozen=True)
class Relations(ct.Theory):
    """The block model, with a variable for each ordered pair."""

    coarse: bool = False

    def generate(self, pairs, choose):
        names = sorted({name for pair in pairs for name in pair})
        kind = choose("kind", ct.Partition(1.0), each=names)
        prior = ct.Discrete([0.1, 0.9]) if self.coarse else stats.uniform()
        chance = choose("chance", prior, each=kind.pairs())
        return {pair: chance[tuple(pair)] for pair in pairs}


@dataclass(frozen=True)
class ColourRule(ct.Theory):
    colour: ct.Parameter = ct.Discrete(["red", "blue", "green"])  # noqa: RUF009

    def generate(self, objects, choose):
        causes = {name: self.colour == objects.features.colour[name] for name in objects}
        return {"effect": ct.NoisyOr(0.9, 0.05).of(causes)}


def features(**columns):
    """A table for the objects A, B, C and so on."""
    table = pd.DataFrame(columns)
    return table.set_axis(list("ABCDEFGH"[: len(table)]))
