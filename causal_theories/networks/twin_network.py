"""The twin network written out, with a node for each noise term (Balke & Pearl 1994).

Each variable is a function of its causes and its terms, in the actual world and again in the other.
At a stability of 1 the two worlds share each term. Below 1 the other world has a copy, which keeps
the term's value with that probability and is otherwise drawn afresh. pgmpy sums this network to
check `twins`, which never writes the terms out.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..errors import BadInput
from ..evidence.kinds import Observation
from ..numerics import Array, most_floats, require_within, stacked
from .bridge import pgmpy_log_likelihood, to_network
from .marks import Marks
from .noise import WrittenNoise
from .tables import Table, Tables, batch_size, causes_in, noise_in
from .twins import TwinQuestion, Worlds

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork


class TwinTables:
    """The tables of both worlds and their noise, for a batch.

    Attributes
    ----------
    prime
        What a name ends in, in the other world: one prime, or more if some name has one already.
    terms
        The nodes that are noise.
    """

    def __init__(self, original: Tables, worlds: Worlds) -> None:
        self.original, self.causes = original, causes_in(original)
        self.prime = "'" * (1 + max(len(name) - len(name.rstrip("'")) for name in original))
        self.tables: Tables = {}
        self.terms: list[str] = []
        states = {name: table.states for name, table in original.items()}
        forced, other_forced = worlds.forced(states)
        changed = worlds.changed(self.causes, states)
        for name, noise in noise_in(original).items():
            assert isinstance(noise, WrittenNoise)
            terms = {} if name in forced else noise.terms()
            self._add(name, name, noise, self._add_terms(terms), forced)
            if name in other_forced:
                terms = {}
            elif name in changed and worlds.stability_of(name) > 0 and len(states[name]) > 2:
                self._require_settled(name, noise)
            copies = self._add_copies(terms, worlds.stability_of(name))
            self._add(name, name + self.prime, noise, copies, other_forced)

    def _require_settled(self, name: str, noise: WrittenNoise) -> None:
        values = self.original[name].values
        columns = values.reshape(len(values), -1, values.shape[-1])
        for column in columns.swapaxes(0, 1):
            noise.require_settled(list(columns), list(column))

    def _add_terms(self, terms: Mapping[str, Array]) -> dict[str, str | int]:
        """Returns each term's node, or its value if it has only one."""
        nodes: dict[str, str | int] = {}
        for term, chances in terms.items():
            if term in self.original:
                raise BadInput(
                    f"{term!r} names some noise in the twin network. Rename the variable."
                )
            nodes[term] = _only_value(chances, term)
            if nodes[term] == term:
                self.tables[term] = Table((), chances, tuple(range(len(chances))))
                self.terms.append(term)
        return nodes

    def _add_copies(self, terms: Mapping[str, Array], stability: float) -> dict[str, str | int]:
        """The same for the other world."""
        nodes = {term: _only_value(chances, term) for term, chances in terms.items()}
        for term, chances in terms.items():
            if nodes[term] == term and stability < 1:
                kept = np.eye(len(chances))[..., None]
                values = stability * kept + (1 - stability) * chances[:, None]
                nodes[term] = copy = term + self.prime
                self.tables[copy] = Table((term,), values, self.tables[term].states)
                self.terms.append(copy)
        return nodes

    def _add(
        self,
        name: str,
        node: str,
        noise: WrittenNoise,
        terms: Mapping[str, str | int],
        forced: Mapping[str, int],
    ) -> None:
        """Add the node of one variable in one world. Its table holds only zeros and ones."""
        original, ending = self.original[name], node.removeprefix(name)
        size = len(original.states)
        if name in forced:
            self.tables[node] = Table((), np.eye(size)[:, [forced[name]]], original.states)
            return
        random = {term: each for term, each in terms.items() if isinstance(each, str)}
        sizes = [
            *(len(self.original[cause].states) for cause in self.causes[name]),
            *(len(self.tables[t].states) for t in random.values()),
        ]
        require_within(
            size * math.prod(sizes) * batch_size(self.original),
            most_floats(),
            f"The table of {name!r} with its noise needs {{}} numbers",
            "Posterior.counterfactual needs no such table.",
        )
        grid = np.indices((*sizes, 1), sparse=True)
        codes = {term: value for term, value in terms.items() if isinstance(value, int)}
        causes = dict(zip(self.causes[name], grid))
        state = noise.state(causes, codes | dict(zip(random, grid[len(causes) :])))
        state = state + np.zeros((*sizes, 1), int)
        parents = (*(cause + ending for cause in causes), *random.values())
        values = np.array([state == place for place in range(size)], float)
        self.tables[node] = Table(parents, values, original.states)

    def network(self) -> DiscreteBayesianNetwork:
        """The pgmpy network, whose latents are the noise. The batch must be 1."""
        hidden = {term: {"hidden": True} for term in self.terms}
        order = [*self.original, *self.terms, *(name + self.prime for name in self.original)]
        return to_network({node: self.tables[node] for node in order}, Marks({}, hidden, {}))


def pgmpy_twin_chances(tables: Tables, question: TwinQuestion) -> Array:
    """`Twin.chances`, by pgmpy."""
    twin, seen = TwinTables(tables, question.worlds), question.worlds.actual.seen
    rows = []
    for event in question.events:
        values = tuple((name + twin.prime, value) for name, value in event)
        rows.append(pgmpy_log_likelihood(twin.tables, Observation(seen=seen + values))[None])
    return question.chances(stacked(rows))


def _only_value(chances: Array, otherwise: str) -> str | int:
    """The value of a term that has only one, throughout the batch."""
    possible = np.flatnonzero(chances.any(1))
    return int(possible[0]) if len(possible) == 1 else otherwise
