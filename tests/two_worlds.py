"""Counterfactuals by brute force: a sum over every value of both worlds' noise.

A model here shares no code with the package. It maps each variable, in causal order, to a `Rule`.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise, product

import numpy as np

import causal_theories as ct


@dataclass
class Rule:
    """``kind`` is "or", "and not", or "count", whose ``table`` has a chance for each count."""

    kind: str
    causes: dict = field(default_factory=dict)  # each with its strength
    background: float = 0.0
    table: tuple = ()
    preventers: dict = field(default_factory=dict)
    miss: float = 0.0
    false_alarm: float = 0.0

    def terms(self):
        """Each noise term's values and their chances."""
        chances = {"miss": self.miss, "alarm": self.false_alarm} | self.preventers
        if self.kind != "count":
            chances |= self.causes | {"background": self.background}
        terms = {name: {0: 1 - p, 1: p} for name, p in chances.items()}
        if self.kind == "count":
            edges = sorted({0, 1, *self.table})
            terms["number"] = {(a + b) / 2: b - a for a, b in pairwise(edges)}
        return {name: {v: p for v, p in each.items() if p} for name, each in terms.items()}

    def value(self, world, noise):
        if self.kind == "count":
            count = sum(world[cause] for cause in self.causes)
            on = noise["number"] < self.table[min(count, len(self.table) - 1)]
        else:
            acts = any(world[cause] and noise[cause] for cause in self.causes)
            on = noise["background"] or acts if self.kind == "or" else noise["background"] > acts
        on = on and not any(world[cause] and noise[cause] for cause in self.preventers)
        return int(not noise["miss"] if on else noise["alarm"])

    def noise_pairs(self, stability):
        """Every value of the terms in the actual world, with every value in the other."""
        terms = self.terms()
        each = [
            [
                (a, b, weight)
                for a, b in product(values, repeat=2)
                if (weight := values[a] * (stability * (a == b) + (1 - stability) * values[b]))
            ]
            for values in terms.values()
        ]
        for combination in product(*each):
            actual, other, weights = zip(*combination)
            yield dict(zip(terms, actual)), dict(zip(terms, other)), math.prod(weights)

    def form(self):
        rest = {"miss": self.miss, "false_alarm": self.false_alarm}
        if self.preventers:
            rest["prevention"] = self.preventers
        if self.kind == "count":
            return ct.ByCount(self.table, **rest)
        kind = ct.NoisyOr if self.kind == "or" else ct.NoisyAndNot
        return kind(self.preventers | self.causes or 0.5, self.background, **rest)


def root(rate):
    return Rule("count", table=(rate,))


def mass(model, actual, event, forced=None, do=None, stability=1.0):
    """P(what was seen in the actual world, and an event in the other)."""
    forced = forced or {}
    other_forced = forced | (do or {})
    worlds = {((), ()): 1.0}
    for name, rule in model.items():
        pairs, grown = list(rule.noise_pairs(stability)), defaultdict(float)
        for (first, second), weight in worlds.items():
            one, two = dict(first), dict(second)
            for noise, other_noise, chance in pairs:
                a = forced[name] if name in forced else rule.value(one, noise)
                b = other_forced[name] if name in other_forced else rule.value(two, other_noise)
                if actual.get(name, a) == a and event.get(name, b) == b:
                    grown[(*first, (name, a)), (*second, (name, b))] += weight * chance
        worlds = grown
    return sum(worlds.values())


def counterfactual(weighted_models, variable, actual, given=None, **changes):
    """Over some (weight, model) pairs."""
    given = given or {}
    joint, premise = (
        sum(weight * mass(model, actual, event, **changes) for weight, model in weighted_models)
        for event in (given | {variable: 1}, given)
    )
    return joint / premise


def random_model(rng, size=4, preventers=True):
    def chance():
        return float(np.round(rng.uniform(0.1, 0.9), 2))

    model = {}
    for name in "abcdef"[:size]:
        parents = {str(parent): chance() for parent in rng.permutation(list(model))[:2]}
        if not parents:
            model[name] = root(chance())
            continue
        rule = Rule(str(rng.choice(["or", "and not", "count"])), parents, chance())
        rule.table = (chance(), chance(), chance())
        if preventers and len(parents) > 1 and rng.random() < 0.5:
            rule.preventers = dict([parents.popitem()])
        if rng.random() < 0.3:
            rule.miss, rule.false_alarm = chance() / 2, chance() / 4
        model[name] = rule
    return model
