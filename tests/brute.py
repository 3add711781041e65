"""Brute force in plain Python, sharing no code with the package."""

import math
from itertools import combinations, product

import networkx as nx


def subsets(names):
    return [frozenset(c) for size in range(len(names) + 1) for c in combinations(names, size)]


def blickets(chance, names, trials, rate=0.5, low=0, high=None, known=None):
    """P(structure, outcomes | known) for each set of causes. chance(causes placed, all causes)."""
    high = len(names) if high is None else high
    prior = {
        causes: rate ** len(causes) * (1 - rate) ** (len(names) - len(causes))
        for causes in subsets(names)
        if low <= len(causes) <= high
        and all((name in causes) == value for name, value in (known or {}).items())
    }
    total, joint = sum(prior.values()), {}
    for causes, weight in prior.items():
        chances = [(chance(causes & set(placed), causes), seen) for placed, seen in trials]
        joint[causes] = weight / total * math.prod(p if seen else 1 - p for p, seen in chances)
    return joint


def marginals(joint, names):
    total = sum(joint.values())
    return [sum(p for causes, p in joint.items() if name in causes) / total for name in names]


def graphs(names, links):
    """The prior of each DAG. ``links`` maps a link to the weights of none, +1 and -1."""
    prior = {}
    for kinds in product([0, 1, -1], repeat=len(links)):
        weight = math.prod(weights[kind] for weights, kind in zip(links.values(), kinds))
        graph = {link: kind for link, kind in zip(links, kinds) if kind}
        if weight and nx.is_directed_acyclic_graph(nx.DiGraph(list(graph))):
            prior[frozenset(graph.items())] = weight
    total = sum(prior.values())
    return {graph: weight / total for graph, weight in prior.items()}


def chance_of(graph, names, chance, seen, do):
    """P(seen | do), from the joint table. chance(variable, causes on, preventers on)."""
    free = [name for name in names if name not in seen and name not in do]
    total = 0
    for values in product([0, 1], repeat=len(free)):
        row = {**seen, **do, **dict(zip(free, values))}
        term = 1
        for name in set(names) - set(do):
            on = [[a for (a, b), s in graph if b == name and row[a] and s == k] for k in (1, -1)]
            p = chance(name, *on)
            term *= p if row[name] else 1 - p
        total += term
    return total
