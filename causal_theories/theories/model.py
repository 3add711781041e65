"""`CausalModel`: one network, stated as what each variable does."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from ..errors import BadInput, require_known
from ..evidence.names import EFFECT
from ..evidence.notation import Link
from ..integration.space import Space
from ..mechanisms.outline import Outline, as_conditionals
from ..networks.hypothesis import Hypothesis, StatedNetwork
from ..networks.tables import Tables
from ..parameters import PROBABILITY, Slot, checked, slots_in
from ..portable import Portable
from ..priors import is_prior
from .base import Choose, Theory
from .problem import Problem
from .system import Objects, System

if TYPE_CHECKING:
    from networkx import DiGraph
    from pgmpy.models import DiscreteBayesianNetwork


@dataclass(frozen=True, repr=False)
class CausalModel(Portable, Theory, StatedNetwork):
    """A network stated as a mechanism for each variable. It is a theory with one hypothesis.

    Parameters
    ----------
    mechanisms
        For each variable, one of these:

        - A rate, or a prior on one. For more than two states, a mapping from each to its chance.
        - A function of its causes, which are its parameters' names and arrive as arrays. It
          returns a probability, a mapping from states to probabilities, or for a variable that is
          a number a scipy.stats distribution. `Mechanism` names the causes apart.
        - ``form.of(causes)``.

    Examples
    --------
    >>> from causal_theories import infer
    >>> urns = CausalModel({"green": 0.1, "blue": 0.9, "win": lambda green, blue: green & blue})
    >>> list(urns.graph.edges)
    [('green', 'win'), ('blue', 'win')]
    >>> round(infer(urns).query("green", given={"win": 0}), 3)
    0.011
    """

    mechanisms: Mapping[str, Any]
    is_stated: ClassVar = True

    def __post_init__(self) -> None:
        if not (isinstance(self.mechanisms, Mapping) and self.mechanisms):
            raise BadInput("CausalModel takes mechanisms by name: {'x': 0.3, 'y': lambda x: x}.")
        super().__post_init__()
        vars(self)["mechanisms"] = {
            str(name): checked(given, f"The rate of {name!r}", *PROBABILITY)
            if is_prior(given) or isinstance(given, int | float)
            else given
            for name, given in self.mechanisms.items()
        }

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """Each is named after its variable. They belong to the model, so they all transfer."""
        found = (slots_in(m, ("mechanisms", name), name) for name, m in self.mechanisms.items())
        return tuple(slot._replace(local=False) for slots in found for slot in slots)

    @property
    def inputs(self) -> list[str]:
        """The causes that have no mechanism."""
        example = Space([self.slots]).spread(self, 1)
        conditionals = as_conditionals(example.mechanisms).values()
        causes = dict.fromkeys(cause for each in conditionals for cause in each.causes)
        return [cause for cause in causes if cause not in self.mechanisms]

    def tables(self, links: Collection[Link], placed: Sequence[str]) -> Tables:
        """The network with these links, once each uncertain parameter is bound to a batch."""
        conditionals = as_conditionals(self.mechanisms)
        return Outline(conditionals, placed).tables(conditionals, links)

    def generate(self, objects: Objects, choose: Choose) -> Mapping[str, Any]:
        return self.mechanisms

    def problem(self, system: System) -> Problem:
        problem = super().problem(system)
        if not problem.effect or system.trials.observations:  # an object may be placed in vain
            named = [*self.mechanisms, *(cause for cause, _ in problem.links)]
            require_known(system.objects, named, "variable")
        return problem

    def as_hypothesis(self) -> Hypothesis:
        return self._hypothesis(self.inputs)

    def _alone(self) -> Hypothesis:
        """Only in a model of a detector is a cause with no mechanism an object, and not a slip."""
        return self._hypothesis(self.inputs if EFFECT in self.mechanisms else ())

    def _hypothesis(self, placed: Sequence[str]) -> Hypothesis:
        first, *others = self.hypotheses(placed)
        if others:
            raise BadInput(
                "This model's links depend on its uncertain parameters, so it has no one network. "
                "Use infer(model).ranked()."
            )
        return first

    @property
    def network(self) -> DiscreteBayesianNetwork:
        """The pgmpy network. Uncertain tables hold their mean."""
        return self._alone().network

    @property
    def graph(self) -> DiGraph:
        """The ``networkx.DiGraph``. It has a link wherever a cause can change its effect."""
        return self._alone().graph

    @property
    def picture(self) -> DiGraph:
        """What `plot.hypothesis` draws: the `graph`, with each link's strength."""
        return self._alone().picture
