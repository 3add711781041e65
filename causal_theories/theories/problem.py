"""The seam between theories and inference: a theory bound to objects and evidence."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ..errors import BadInput, require_known, truth
from ..evidence.kinds import Observation, Trial, Values
from ..evidence.names import EFFECT
from ..evidence.notation import SIGNS, Link
from ..evidence.trials import Trials
from ..networks.hypothesis import digraph
from ..networks.states import require_state
from ..networks.tables import Tables, simulate_tables
from ..numerics import BLOCK, NO_ROWS, Array, most_floats, normalised, require_within
from .categorical import draw_in_columns
from .system import NEW_NAME, System

if TYPE_CHECKING:
    from networkx import DiGraph

    from .base import Theory

Bound: TypeAlias = Any
"""A problem's own theory, with an array of shape (batch,) in place of each uncertain parameter."""

Structure: TypeAlias = Any
"""One hypothesis about a system, spelt as its problem likes. It is hashable."""

LogMass = Callable[[Bound], Array]
"""From a bound theory to a log-probability for each of its batch."""

Known = dict[Link, bool | str]
"""For some links, whether each exists, or its sign."""

_LARGEST_BATCH = 8192  # past which the interpreter's share of the time is already negligible
_FLOATS_PER_STRUCTURE = 32  # the memory that one takes in a list, as a Python object


class Solution(NamedTuple):
    """What an engine finds for a batch. An axis for the batch comes last, and may have size 1."""

    log_evidence: Array  # log P(trials, known | parameters)
    marginals: Array = NO_ROWS  # P(link | trials, known, parameters), a row for each link
    chances: Array = NO_ROWS  # the probabilities through which the parameters reach the trials


class Problem:
    """A sum over the structures of one system.

    A new kind of problem sets the attributes below, and defines `structures`, `log_joint`,
    `links_of` and `tables`. The other methods follow from those by listing the structures, and a
    subclass overrides one only to be faster. `abilities` has what only some problems can do.

    Attributes
    ----------
    source, theory
        The theory as the user gave it, and with only the parameters that this system needs.
    variables, links, effect
        The nodes, the links that may exist, and the node whose causes are asked about.
    preventable
        The links that may be preventive.
    inputs
        The variables that are always forced, as placed objects are, and so have no probability.
    hidden
        The variables that the theory itself says are never observed.
    numeric
        The variables that are numbers, and so have no list of states.
    explained
        The columns of the objects' features that are evidence: their probability is in each sum.
    names
        The structures' names, where the user named them.
    count
        The number of structures, or more.
    footprint
        The floats that `solve` holds for each of a batch, which sets the size of a batch.
    smooth
        Whether the parameters that are in no form reach the trials by smooth, monotone formulas.
        If not, the integrator scans `chances` along them for windows, steps and peaks.
    watches_links
        Whether a quadrature should watch the links too. If not, they are found only when asked for.
    costly_values
        Whether each value of the parameters takes a Python loop, so that scans must be coarser.
    method, engines
        How it sums, in words; and its methods that ``engine=`` can ask for by name.
    """

    variables: Sequence[str] = ()
    links: Sequence[Link] = ()
    effect: str | None = None
    preventable: Collection[Link] = ()
    inputs: Sequence[str] = ()
    hidden: Sequence[str] = ()
    numeric: Sequence[str] = ()
    explained: Sequence[str] = ()
    names: Sequence[str] = ()
    count: float = 1
    footprint: float = 1
    smooth = True
    watches_links = True
    costly_values = False
    method = "enumeration"
    engines: ClassVar[tuple[str, ...]] = ()

    def __init__(self, theory: Theory, system: System) -> None:
        self.source = theory
        self.theory: Bound = theory
        self.system = system

    # What a subclass defines.

    def structures(self) -> Iterator[Structure]:
        """Every structure, lazily."""
        raise NotImplementedError

    def log_joint(self, theory: Bound, structures: Sequence[Structure]) -> Array:
        """log P(structure, trials, known | parameters), as (structures, batch)."""
        raise NotImplementedError

    def links_of(self, structure: Structure) -> Collection[Link]:
        """The links of one structure."""
        raise NotImplementedError

    def tables(self, theory: Bound, structure: Structure) -> Tables:
        """The network of one structure."""
        raise NotImplementedError

    # Sums over the structures.

    @property
    def batch(self) -> int:
        """How many values of the parameters to solve for at once."""
        return int(min(_LARGEST_BATCH, max(1, BLOCK // self.footprint)))

    @property
    def events(self) -> int:
        """How many chance events the trials hold. That bounds how narrow a peak can be."""
        return len(self.system.trials)

    def check(self, probe: Callable[[], Bound], nodes: float) -> None:
        """Raise `TooLarge` if solving for this many values of the parameters is out of reach.

        ``probe`` gives the theory at a few typical values, for a problem that plans by them.
        """

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        """Sum over the structures."""
        structures = self.listed()
        total, shares = normalised(self.log_joint(theory, structures), axis=0)
        present = [self.links_of(structure) for structure in structures]
        holds = np.array([[link in links for links in present] for link in self.links])
        return Solution(total, holds.reshape(len(self.links), len(structures)) @ shares)

    def log_evidence(self, theory: Bound) -> Array:
        """log P(trials, known | parameters)."""
        return self.solve(theory, marginals=False).log_evidence

    def chances(self, theory: Bound) -> Array:
        """The solution's ``chances`` alone."""
        return self.solve(theory, marginals=False).chances

    def listed(self) -> list[Structure]:
        """Every structure, where they are few enough."""
        require_within(
            self.count,
            most_floats() / _FLOATS_PER_STRUCTURE,
            "This needs a list of {} structures",
            "Ask for the top few, or for samples.",
        )
        return list(self.structures())

    def draw(self, theory: Bound, picks: Array, rng: np.random.Generator) -> list[Structure]:
        """A structure from the posterior for each pick, which is a place in the batch."""
        structures = self.listed()
        joint = self.log_joint(theory, structures)
        return [structures[i] for i in draw_in_columns(joint, picks, rng)]

    # The same sum with more evidence.

    def rebuilt(self, system: System) -> Problem:
        """The same problem with other evidence."""
        return self.source.problem(system)

    def after(self, trial: Trial) -> LogMass:
        """log P(one more trial, trials, known | parameters)."""
        trials = self.system.trials + Trials.of([trial])
        return self.rebuilt(self.system._replace(trials=trials)).log_evidence

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        """log P(these links, trials, known | parameters)."""
        merged = merged_links(self.resolve(self.system.known), self.resolve(known))
        if merged is None:
            return lambda theory: np.array([-np.inf])
        return self.rebuilt(self.system._replace(known=merged)).log_evidence

    def log_known(self, structures: Sequence[Structure]) -> Array:
        """For `log_joint`: 0 where a structure agrees with ``known=``, and -inf where not."""
        known = self.resolve(self.system.known)
        agrees = [not known or _agrees(self.graph(each), known) for each in structures]
        return np.where(agrees, 0, -np.inf).reshape(-1, 1)

    def resolve(self, known: Mapping[Any, Any]) -> Known:
        """Spell each key of ``known=`` as a (cause, effect) pair, and check its value."""
        return resolved_links(known, self.variables, self.effect)

    # Trials.

    def states(self, variable: str) -> Sequence[Hashable]:
        """The values that a variable can take."""
        return (0, 1)

    def forcible_states(self, variable: str) -> Sequence[Hashable]:
        """Those of the `states` that every structure has, so that a test can force them."""
        return self.states(variable)

    def spelt(self, values: Iterable[tuple[str, Hashable]]) -> Values:
        """Each variable's value as `states` spells it. Refuses one that is not among them."""
        spelt = []
        for name, value in values:
            if name not in self.numeric:
                states = self.states(name)
                value = states[require_state(states, value, name)]
            spelt.append((name, value))
        return tuple(spelt)

    def observation(self, trial: Trial) -> Observation:
        """A trial as values of this problem's variables."""
        return trial.as_observation(self.system.objects, self.effect, self.variables)

    def simulate(
        self, theory: Bound, structure: Structure, tests: Sequence[Trial], rng: np.random.Generator
    ) -> list[Trial]:
        """Give each test an outcome, under one structure and one value of each parameter."""
        asked = [self.observation(test) for test in tests]
        rows = simulate_tables(self.tables(theory, structure), asked, rng)
        return [test.completed(row, self.effect) for test, row in zip(tests, rows)]

    # How a structure is shown.

    def graph(self, structure: Structure) -> DiGraph:
        """Its nodes may have a ``type`` or be ``hidden``, and edges a ``sign``."""
        return self.system.marked(digraph(self.variables, self.links_of(structure)))

    def picture(self, structure: Structure) -> DiGraph:
        """What is drawn of it: the `graph`, unless there is more or less to see."""
        return self.graph(structure)

    def scaffold(self) -> list[Link]:
        """Possible links that put types in order and the effect last, whichever links there are."""
        types = self.system.objects.types
        return [(a, b) for a, b in self.links if b == self.effect or types.get(a) != types.get(b)]

    def label(self, structure: Structure) -> str:
        """A structure's name."""
        return str(structure)

    def public(self, structure: Structure) -> Hashable:
        """A structure as `Posterior.probability` takes it."""
        return structure


def resolved_links(known: Mapping[Any, Any], variables: Sequence[str], sole: str | None) -> Known:
    """See `Problem.resolve`. ``sole`` is the effect, where there is only one."""
    links: Known = {}
    names = set(variables) if known else ()
    for key, value in known.items():
        if not isinstance(key, tuple) and sole is None:
            raise BadInput(f"There are several effects, so write {key!r} as (cause, effect).")
        if isinstance(key, tuple) and len(key) != 2:
            raise BadInput(f"A link is a (cause, effect) pair, not {key!r}.")
        cause, effect = map(str, key if isinstance(key, tuple) else (key, sole))
        require_known([cause, effect], names, mend=NEW_NAME)
        signed = isinstance(value, str) and value in SIGNS
        links[cause, effect] = value if signed else truth(value, f"What is known of {key!r}")
    return links


def _agrees(graph: DiGraph, known: Known) -> bool:
    signs = {
        (cause, effect): sign for cause, effect, sign in graph.edges(data="sign", default=SIGNS[0])
    }
    return all(value in (link in signs, signs.get(link)) for link, value in known.items())


def merged_links(first: Known, second: Known) -> Known | None:
    """All that is known in either, or None if the two conflict."""
    merged = dict(first)
    for link, value in second.items():
        before = merged.setdefault(link, value)
        if before is True and value:  # a sign says more than that the link exists
            merged[link] = value
        elif before != value and not (value is True and before):
            return None
    return merged


def sole_effect(variables: Sequence[str], links: Sequence[Link]) -> str | None:
    """The variable called "effect", or else the only one that may be caused and causes nothing."""
    if EFFECT in variables:
        return EFFECT
    sinks = {effect for _, effect in links} - {cause for cause, _ in links}
    return sinks.pop() if len(sinks) == 1 else None


def require_columns(trials: Trials, variables: Sequence[str]) -> None:
    """Refuse graph trials that leave out a variable without declaring it hidden."""
    for trial in trials.observations:
        if missing := set(variables) - set(trial.names):
            name = min(missing)
            raise BadInput(
                f"The trials have no column for {name!r}. Add one, or if it was never observed, "
                f"pass hidden=[{name!r}] to Trials."
            )
