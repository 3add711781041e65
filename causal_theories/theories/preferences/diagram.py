"""The graphical model of a theory of preferences, for pictures."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from ...networks.hypothesis import digraph
from .evidence import Choice, Reaction
from .options import is_hidden, owner_of

if TYPE_CHECKING:
    from networkx import DiGraph

    from .theory import PreferenceTheory


def graphical_model(theory: PreferenceTheory, trials: Collection[Choice | Reaction]) -> DiGraph:
    """Each node stands for all of an agent's trials of one kind, or for what causes them."""
    graph = digraph([], [])
    for trial in trials or [Choice("agent", "option", ["option"])]:
        causes = {f"{owner_of(theory, trial.agent)}'s tastes": "preference"}
        if isinstance(trial, Choice):
            effect, effect_type = f"{trial.agent}'s choices", "choice"
            causes[f"{trial.agent}'s options"] = "options"
            if theory.unseen:
                causes = {"unseen option": "hidden object", **causes}
        else:
            effect, effect_type = f"{trial.agent}'s reaction to {trial.about}", "reaction"
            causes[trial.about] = "hidden object" if is_hidden(theory, trial.about) else "options"
        for cause, kind in causes.items():
            graph.add_node(cause, type=kind, hidden=kind != "options")
            graph.add_node(effect, type=effect_type, hidden=False)
            graph.add_edge(cause, effect)
    return graph
