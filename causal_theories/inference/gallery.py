"""Which hypotheses a gallery shows, with those that are one network drawn once.

A theory that makes up hidden causes can give the same network under several numberings of them.
Two hypotheses share a panel if their pictures and their tables are equal once those causes are put
in a standard order. Causes that tie in that order keep their own, so at worst a panel is repeated.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import BadInput, TooLarge
from ..networks.tables import Tables
from ..theories.abilities import MakesChoices
from ..theories.hypotheses import Generated
from ..theories.problem import Problem
from . import ranking
from .average import ModelAverage

if TYPE_CHECKING:
    from networkx import DiGraph

_MOST_COMPARED = 1024  # hypotheses, each of which takes a millisecond or two
_MOST_COMPARED_IF_SAMPLED = 128  # where each also takes an integral of its own
_PARAMETER_VALUES = 3  # at which tables are compared
_DIGITS = 9  # tables that agree this far are equal


class Panel(NamedTuple):
    """One picture, and the hypotheses that it stands for.

    ``is_whole`` is False where some that it stands for may have been too improbable to be listed.
    """

    picture: DiGraph
    members: list[Generated]
    is_whole: bool = True

    @property
    def posterior(self) -> float:
        return sum(each.posterior or 0 for each in self.members)

    @property
    def prior(self) -> float:
        return sum(each.prior for each in self.members)

    @property
    def ruled_out(self) -> bool:
        return all(each.log_likelihood == -np.inf for each in self.members)


def panels(average: ModelAverage, top: int | None) -> list[Panel]:
    """The most probable pictures, best first."""
    if not any(_makes_up_causes(belief.problem) for belief in average.all):
        return [Panel(each.picture, [each]) for each in ranking.ranked(average, top)]
    depth = _MOST_COMPARED_IF_SAMPLED if average.approximate else _MOST_COMPARED
    ranked = ranking.ranked(average, depth)
    found: dict[Hashable, Panel] = {}
    for each in ranked:
        picture = each.picture
        found.setdefault(_identity(each, picture), Panel(picture, [])).members.append(each)
    is_whole = len(ranked) < depth or len(found) == len(ranked)
    best_first = sorted(found.values(), key=lambda panel: -round(panel.posterior, _DIGITS))
    return [panel._replace(is_whole=is_whole) for panel in best_first[:top]]


def same_panels(average: ModelAverage, other: ModelAverage, top: int | None) -> list[Panel]:
    """The `panels` of another posterior, with their probabilities under this one."""
    if repr(average.theory) != repr(other.theory) or average.system.objects != other.system.objects:
        raise BadInput(
            "order= takes a posterior with the same theory and objects. Give both the same "
            "objects=, or make one from the other with update."
        )
    beliefs = dict(zip(other.all, average.all))
    return [
        panel._replace(
            members=[ranking.one(average, beliefs[m.belief], m.structure) for m in panel.members]
        )
        for panel in panels(other, top)
    ]


def _makes_up_causes(problem: Problem) -> bool:
    """Hypotheses that the user named are never merged, whatever is hidden in them."""
    return isinstance(problem, MakesChoices) and bool(problem.hidden)


def _identity(hypothesis: Generated, picture: DiGraph) -> Hashable:
    """What two hypotheses share if they differ only in the numbering of made-up variables."""
    belief, problem = hypothesis.belief, hypothesis.problem
    if not _makes_up_causes(problem) or belief.log_mass == -np.inf:
        return id(hypothesis)
    values = belief.nodes.values
    some = np.linspace(0, values.shape[1] - 1, _PARAMETER_VALUES).astype(int)
    try:
        tables = problem.tables(belief.bound(values[:, some]), hypothesis.structure)
    except (BadInput, TooLarge):  # with no tables to compare, it cannot be shown to be the same
        return id(hypothesis)
    names = _standard_names(picture, tables)
    described = []
    for node, marks in picture.nodes.items():
        table = tables[node]
        axes = sorted(range(len(table.parents)), key=lambda axis: names[table.parents[axis]])
        chances = table.values.transpose(0, *(axis + 1 for axis in axes), -1).round(_DIGITS)
        parents = tuple(names[table.parents[axis]] for axis in axes)
        described.append((names[node], repr(marks), parents, chances.tobytes()))
    return hypothesis.theory, frozenset(described)


def _standard_names(picture: DiGraph, tables: Tables) -> dict[str, str]:
    """Number the made-up variables by what they are linked to, and then by their tables."""
    made_up = [node for node, is_made_up in picture.nodes(data="made_up") if is_made_up]

    def role(node: str) -> tuple[list[str], list[str], list[float]]:
        children, parents = (
            sorted("" if other in made_up else f"{other} {marks}" for other, marks in ends.items())
            for ends in (picture.succ[node], picture.pred[node])
        )
        return children, parents, sorted(tables[node].values[-1].round(_DIGITS).flat)

    numbered = {node: str(place) for place, node in enumerate(sorted(made_up, key=role))}
    return {node: repr(node) for node in picture} | numbered
