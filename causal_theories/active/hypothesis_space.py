"""The hypotheses of one prior, numbered: each theory's structures, one theory after another."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.notation import Link
from ..files.placed import links_text, split_names
from ..inference import claims
from ..inference.average import ModelAverage
from ..networks.hypothesis import Hypothesis
from ..numerics import IMPOSSIBLE, Array, draw, most_floats, require_within
from ..theories.hypotheses import Generated
from ..theories.joint_table import JointTable
from ..theories.problem import Known
from .focus import numbered_rows
from .scoring import TabulatedPosterior
from .weights import possible

_FLOATS_PER_HYPOTHESIS = 100  # its links, and its weights in the states that are worked on


class HypothesisSpace:
    """The hypotheses that a replay or a simulated learner follows.

    Attributes
    ----------
    size
        How many there are.
    spans
        Where each theory's are among them, by the theory's name.
    """

    def __init__(self, prior: TabulatedPosterior) -> None:
        self.prior, self.tables = prior, prior.tables
        require_within(
            sum(table.size for table in self.tables),
            most_floats() / _FLOATS_PER_HYPOTHESIS,
            "A replay would follow {} hypotheses",
            "Give known= for some links, or use fewer objects.",
        )
        self.size = 0
        self.spans: dict[str, slice] = {}
        for table in self.tables:
            self.spans[table.belief.branch.name] = slice(self.size, self.size + table.size)
            self.size += table.size

    @cached_property
    def links(self) -> list[Link]:
        """Those that any of the theories allows."""
        return list(dict.fromkeys(link for table in self.tables for link in table.problem.links))

    @cached_property
    def features(self) -> Array:
        """Whether each hypothesis has each of `features_of` the prior, as 0 or 1."""
        columns = {key: column for column, key in enumerate(features_of(self.prior).values())}
        flags = np.zeros((self.size, len(columns)))
        for table, (theory, span) in zip(self.tables, self.spans.items()):
            flags[span, [columns[link] for link in table.problem.links]] = table.has_link
            if theory in columns:
                flags[span, columns[theory]] = 1
        return flags

    def having(self, structure: Any) -> Array:
        """Which hypotheses have a structure, given in any way that `read_structure` takes."""
        claim = read_structure(self.prior.average, structure)
        if isinstance(claim, str):
            return np.concatenate([_named(table, claim) for table in self.tables])
        return np.concatenate([_with_exactly(table, claim) for table in self.tables])

    @cached_property
    def answers(self) -> Array:
        """A number for each hypothesis, shared by those with one name, or else one signed graph."""
        links = self.links
        names: dict[str, int] = {}
        keys = np.zeros((self.size, 1 + len(links)), np.int32)
        for table, span in zip(self.tables, self.spans.values()):
            if table.problem.names:
                keys[span, 0] = [names.setdefault(s, 1 + len(names)) for s in table.structures]
                continue
            columns = [1 + links.index(link) for link in table.problem.links]
            keys[span, columns] = table.has_link
            if table.problem.preventable:
                keys[span, columns] += table.prevents
        return numbered_rows(keys)

    def log_masses(self, posterior: TabulatedPosterior) -> Array:
        """The log-probability of each hypothesis in the prior or a later posterior."""
        logs = np.full(self.size, IMPOSSIBLE)
        for weights in posterior.weights:
            logs[self.spans[weights.table.belief.branch.name]] = weights.log_masses[0]
        return logs

    @cached_property
    def log_priors(self) -> Array:
        """`log_masses` before any trial."""
        return self.log_masses(self.prior)

    def draw(self, structure: Any, rng: np.random.Generator) -> Hypothesis:
        """One of the hypotheses that have a structure, in proportion to their priors."""
        logs = np.where(self.having(structure), self.log_priors, -np.inf)
        if not possible(logs).any():
            raise BadInput(
                f"The theory rules out the structure {structure!r}. For a truth outside it, give "
                "a hypothesis of another theory."
            )
        return self.hypothesis(int(draw(logs, rng)))

    def hypothesis(self, place: int) -> Hypothesis:
        """The one with this number."""
        theories = zip(self.tables, self.spans.values())
        table, span = next((table, span) for table, span in theories if place < span.stop)
        prior = float(np.exp(self.log_priors[place]))
        return Generated(table.belief, table.structure(place - span.start), prior)


def features_of(prior: TabulatedPosterior) -> dict[str, Link | str]:
    """The links and theories in which a replay follows the belief, by their columns' names."""
    space, features = prior.space, dict[str, Link | str]()
    for cause, effect in (link for belief, _ in prior.beliefs for link in belief.problem.links):
        is_object = space.placing and effect == space.effect
        features[f"P({cause})" if is_object else f"P({cause} -> {effect})"] = cause, effect
    if prior.average.mixed:
        features |= {f"P(theory: {b.branch.name})": b.branch.name for b in prior.average.all}
    return features


def read_structure(average: ModelAverage, structure: Any) -> str | Known:
    """A candidate's name, or some links, from what `Posterior.probability` takes or a file holds.

    Text may be ``x -> y, y -| z``, ``AB``, ``red``, ``red, blue`` or a printed list.
    """
    candidates = [name for belief in average.all for name in belief.problem.names]
    if isinstance(structure, Hypothesis):
        structure = structure.name if structure.name in candidates else structure.graph
    if not isinstance(structure, str):
        return claims.links_in(average, structure)
    if structure in candidates:
        return structure
    if structure.startswith("{") and structure.endswith("}"):
        inside = [name.strip() for name in structure[1:-1].split(",")]
        if set(inside) <= set(average.system.objects):  # our notation, whatever signs a name has
            return claims.links_in(average, inside)
    text, names = structure, split_names(structure)
    if (written := links_text(text)) is not None:
        return claims.links_in(average, written)
    if candidates:
        require_known([text], candidates, "candidate")
    is_notation = names == (text,) and text not in average.system.objects
    return claims.links_in(average, text if is_notation else names)


def _named(table: JointTable, name: str) -> Array:
    if name not in table.problem.names:
        return np.zeros(table.size, bool)
    return np.array([structure == name for structure in table.structures])


def _with_exactly(table: JointTable, links: Known) -> Array:
    """Which structures have these links and no others. A link's value is True, or its sign."""
    if not links.keys() <= set(table.problem.links):
        return np.zeros(table.size, bool)
    fits = (table.has_link == [link in links for link in table.problem.links]).all(axis=1)
    for column, link in enumerate(table.problem.links):
        if isinstance(links.get(link), str):
            fits &= table.prevents[:, column] == (links[link] == "preventive")
    return fits
