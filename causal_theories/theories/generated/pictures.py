"""What the picture of a generated hypothesis shows besides its links."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...mechanisms.linked_forms import FormConditional
from ...mechanisms.outline import Conditionals

if TYPE_CHECKING:
    from networkx import DiGraph


def mark_kinds(graph: DiGraph, partitions: Mapping[str, object]) -> None:
    """Give nodes their ``kind``, from the first of these partitions that is of nodes."""
    for name, kinds in partitions.items():
        if isinstance(kinds, Mapping) and all(item in graph for item in kinds):
            for item, kind in kinds.items():
                graph.nodes[item]["kind"] = f"{name} {kind}"
            return


def mark_strengths(graph: DiGraph, conditionals: Conditionals) -> None:
    """Give each link its ``strength``, where that is the same throughout the batch."""
    for cause, effect, marks in graph.edges(data=True):
        conditional = conditionals[effect]
        if isinstance(conditional, FormConditional):
            strength = vars(conditional.form).get("strength")
            strength = strength[cause] if isinstance(strength, Mapping) else strength
            if strength is not None and np.ptp(strength) == 0:
                marks["strength"] = float(np.ravel(strength)[0])


def drop_idle(graph: DiGraph, made_up: Collection[str]) -> None:
    """Leave out the made-up variables that reach no other kind, and mark the rest ``made_up``."""
    from networkx import descendants

    graph.remove_nodes_from([v for v in made_up if descendants(graph, v) <= set(made_up)])
    for name in graph.nodes.keys() & made_up:
        graph.nodes[name]["made_up"] = True
