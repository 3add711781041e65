"""Average a counterfactual over one theory's structures, at each value of its parameters.

A problem that is a `SumsTwins` does that itself. For any other, each structure's network is built,
and its twin is summed by elimination, or by pgmpy under ``engine="pgmpy"``.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..errors import BadInput
from ..forms import Form
from ..networks.tables import Tables, causes_in, noise_in
from ..networks.twin_network import TwinTables, pgmpy_twin_chances
from ..networks.twins import Twin, TwinQuestion, Worlds
from ..numerics import Array, normalised, require_within
from .abilities import HasUniformRates, MakesChoices, Mean, SumsTwins
from .belief import Belief
from .problem import Bound, Problem, Structure

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork

_MOST_NETWORKS = 20_000  # each takes a millisecond or two
_PROBES = 64  # values of the parameters, at which a twin network must be the same


def twin_chances(belief: Belief, question: TwinQuestion, values: Array) -> Array:
    """The answer given the evidence and some values of the parameters, as (events, values).

    Where the structures were sampled, the values must be those of the nodes.
    """
    if not question.counted:
        question = question._replace(worlds=_for_one_more_trial(belief.problem, question.worlds))
    mean: Mean | None = None
    if isinstance(belief.solver, SumsTwins) and belief.problem.system.engine != "pgmpy":
        mean = belief.solver.twin_chances(question)
    # A theory that is run for each value states its noise for one value at a time.
    size = 1 if mean is None and belief.problem.costly_values else 0
    if mean is None:
        mean = partial(_by_particle if belief.structures_sampled else _by_list, belief, question)
    batches = belief.batches_of(values, np.zeros(values.shape[1]), size)
    return np.hstack([mean(theory) + zeros for theory, zeros in batches])


def may_have_kinks(belief: Belief) -> bool:
    """Whether a counterfactual may turn a corner as an integrated parameter varies.

    Under the default noise it does wherever two worlds' probabilities cross. Switches never do.
    """
    if belief.rule is None:
        return False
    theory, rows = belief.problem.theory, belief.space.rows[-1]
    for path in (path for path, row in rows.items() if row < len(belief.space.continuous)):
        holders = (theory.value_at(path[:length]) for length in range(1, len(path)))
        form = next((holder for holder in holders if isinstance(holder, Form)), None)
        has_switches = form is not None and form.switches() is not None
        if not (belief.problem.smooth and (form is None or has_switches)):
            return True
    return False


def _for_one_more_trial(problem: Problem, worlds: Worlds) -> Worlds:
    """Allow for what the actual trial teaches about the rates that are integrated in closed form.

    Under a uniform prior and n trials, two more draws are those of Pólya's urn: the second copies
    the first with probability 1 / (n + 3), and is otherwise drawn at the mean rate.
    """
    if not isinstance(problem, HasUniformRates):
        return worlds
    kept = worlds.stability
    counts = problem.source_counts.items()
    return worlds._replace(stabilities={v: kept + (1 - kept) / (sum(n) + 3) for v, n in counts})


def _in_network(problem: Problem, tables: Tables, question: TwinQuestion) -> Array:
    if problem.system.engine == "pgmpy" and question.worlds.traced is None:
        return pgmpy_twin_chances(tables, question)
    states = {name: table.states for name, table in tables.items()}
    return Twin(causes_in(tables), states, question).chances(noise_in(tables))


def _by_list(belief: Belief, question: TwinQuestion, theory: Bound) -> Array:
    problem, solver = belief.problem, belief.solver
    require_within(
        solver.count,
        _MOST_NETWORKS,
        "This counterfactual needs the networks of {} structures",
        "Give more of the actual trial, or infer with known= or engine='sample'.",
    )
    structures = solver.listed()
    shares = normalised(solver.log_joint(theory, structures), axis=0)[1]
    total = np.zeros((len(question.events), 1))
    for structure, share in zip(structures, shares):
        if share.any():
            total = total + share * _in_network(
                problem, problem.tables(theory, structure), question
            )
    return total


def _by_particle(belief: Belief, question: TwinQuestion, theory: Bound) -> Array:
    """Each node has one structure. Those that have the same one share a network."""
    values = belief.nodes.values
    places = np.arange(values.shape[1])
    nodes_of: dict[Structure, list[int]] = defaultdict(list)
    for place, structure in enumerate(belief.solver.draw(theory, places, np.random.default_rng(0))):
        nodes_of[structure].append(place)
    chances = np.empty((len(question.events), len(places)))
    for structure, nodes in nodes_of.items():
        tables = belief.problem.tables(belief.bound(values[:, nodes]), structure)
        chances[:, nodes] = _in_network(belief.problem, tables, question)
    return chances


def twin_network(belief: Belief, structure: Structure, worlds: Worlds) -> DiscreteBayesianNetwork:
    """That of one structure. The worlds share the parameters, so no mean can stand in for them."""
    if isinstance(belief.problem, MakesChoices) and belief.problem.has_continuous_choices:
        raise BadInput(
            "This hypothesis leaves its continuous choices open, so it has no one twin network. "
            "Take that of posterior.draw()."
        )
    belief = belief.with_all_parameters
    problem, values = belief.problem, belief.nodes.values
    values = values[:, :: 1 + values.shape[1] // _PROBES]
    for name, table in problem.tables(belief.bound(values), structure).items():
        if np.ptp(table.values, axis=-1).any():
            raise BadInput(
                f"The mechanism of {name!r} has an uncertain parameter, so this hypothesis has no "
                "one twin network. Take that of posterior.draw(), or fix the parameter."
            )
    tables = problem.tables(belief.bound(values[:, :1]), structure)
    return TwinTables(tables, _for_one_more_trial(problem, worlds)).network()
