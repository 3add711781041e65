"""Brute force for theories written with ``generate``: one hypothesis at a time, with plain numbers.

It shares only the vocabulary with the package. Every sum and formula is its own.
"""

import inspect
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

import causal_theories as ct


class KindOf(dict):
    def pairs(self):
        return KindPairs({(a, b): (self[a], self[b]) for a in self for b in self})


class KindPairs(dict):
    pass


class Trace:
    """One run, which follows a script of picks and takes the first option past its end."""

    def __init__(self, script):
        self.script, self.widths, self.prior, self.chosen = list(script), [], 1.0, {}

    def pick(self, weights):
        options = list(weights)
        self.widths.append(len(options))
        if len(self.script) < len(self.widths):
            self.script.append(0)
        value = options[self.script[len(self.widths) - 1]]
        self.prior *= weights[value] / sum(weights.values())
        return value

    def draw(self, prior):
        if isinstance(prior, ct.Discrete):
            return self.pick(dict(zip(prior.options, np.exp(prior.log_weights))))
        return self.pick({0: 1 - float(prior), 1: float(prior)})

    def choose(self, name, prior, each=None):
        if isinstance(prior, ct.Partition):
            value = KindOf()
            for item in each:
                sizes = {k: list(value.values()).count(k) for k in value.values()}
                value[item] = self.pick(sizes | {len(sizes): float(prior.concentration)})
        elif isinstance(each, KindOf | KindPairs):
            by_kind = {kind: self.draw(prior) for kind in dict.fromkeys(each.values())}
            value = {item: by_kind[kind] for item, kind in each.items()}
        elif each is None:
            value = self.draw(prior)
        else:
            value = {i: self.draw(prior[i] if isinstance(prior, Mapping) else prior) for i in each}
        self.chosen[name] = value
        return value


def causes_of(mechanism):
    if hasattr(mechanism, "causes"):
        return list(mechanism.causes)
    return list(inspect.signature(mechanism).parameters) if callable(mechanism) else []


def distribution(mechanism, values):
    """The probability of each state, given every variable's value."""
    causes = causes_of(mechanism)
    if hasattr(mechanism, "form"):
        form, on = mechanism.form, [c for c in causes if mechanism.causes[c] and values[c]]
        if isinstance(form, ct.Sigmoid):
            p = 1 / (1 + math.exp(-form.gain * (len(on) - form.bias)))
        else:
            each = form.strength
            fail = math.prod(1 - (each[c] if isinstance(each, Mapping) else each) for c in on)
            generates = isinstance(form, ct.NoisyOr)
            p = 1 - (1 - form.background) * fail if generates else form.background * fail
    else:
        function = getattr(mechanism, "function", mechanism)
        p = function(*(values[c] for c in causes)) if callable(function) else function
    return {k: float(v) for k, v in p.items()} if isinstance(p, Mapping) else {0: 1 - p, 1: p}


@dataclass
class World:
    prior: float
    chosen: dict
    mechanisms: dict
    states: dict

    def assignments(self, names):
        for values in itertools.product(*(self.states.get(name, (0, 1)) for name in names)):
            yield dict(zip(names, values))

    def links(self):
        """Those where changing the cause alone can change the effect, and whether it can rise."""
        found = {}
        for name, mechanism in self.mechanisms.items():
            for values in self.assignments(causes_of(mechanism)):
                before = distribution(mechanism, values)
                for cause, value in values.items():
                    if value + 1 in self.states.get(cause, (0, 1)):
                        after = distribution(mechanism, values | {cause: value + 1})
                        for level in before:
                            rise = sum(after[s] - before[s] for s in before if s > level)
                            if abs(rise) > 1e-12:
                                found[cause, name] = found.get((cause, name), False) or rise > 0
        return found

    def is_acyclic(self):
        parents = {name: [] for name in self.mechanisms}
        for cause, effect in self.links():
            parents[effect].append(cause)
        try:
            TopologicalSorter(parents).prepare()
        except CycleError:
            return False
        return True

    def likelihood(self, seen, forced):
        free = [name for name in self.mechanisms if name not in forced]
        total = 0.0
        for unseen in self.assignments([name for name in free if name not in seen]):
            values = forced | seen | unseen
            total += math.prod(distribution(self.mechanisms[v], values)[values[v]] for v in free)
        return total


def worlds(theory, objects, states):
    """Every hypothesis with no cycle, at each value of the fields. The priors sum to 1."""
    fields = {k: v for k, v in vars(theory).items() if isinstance(v, ct.Discrete)}
    tables = [zip(prior.options, np.exp(prior.log_weights)) for prior in fields.values()]
    for picks in itertools.product(*tables):
        values = {name: value for name, (value, _) in zip(fields, picks)}
        found, script = [], []
        while script is not None:
            trace = Trace(script)
            mechanisms = replace(theory, **values).generate(objects, trace.choose)
            world = World(trace.prior, values | trace.chosen, mechanisms, states)
            if world.is_acyclic():
                found.append(world)
            script = _next_script(trace)
        scale = math.prod(weight for _, weight in picks) / sum(world.prior for world in found)
        yield from (replace(world, prior=world.prior * scale) for world in found)


def _next_script(trace):
    for place in reversed(range(len(trace.widths))):
        if trace.script[place] + 1 < trace.widths[place]:
            return [*trace.script[:place], trace.script[place] + 1]
    return None
