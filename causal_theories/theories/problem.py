"""The seam between theories and engines: a theory bound to objects and evidence."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.notation import Placement, distinct_names, parse_objects
from ..evidence.observations import Observation, truth
from ..evidence.trials import EFFECT, Trials
from ..networks.hypothesis import digraph
from ..networks.tables import Tables, simulate_tables
from ..numerics import NO_ROWS, Array, draw, most_floats, require_within

Link = tuple[str, str]
Structure = Any
LogMass = Callable[[Any], Array]
"""From a theory with a batch of numbers bound, a log-probability for each of the batch."""

SIGNS = ("generative", "preventive")


class Objects(tuple[str, ...]):
    """The names of a system's objects or variables. ``types`` has the type of each that has one."""

    types: Mapping[str, str] = {}


class System(NamedTuple):
    """One set of objects, and all that is known about them."""

    objects: Objects
    trials: Trials
    known: Mapping[Any, Any] = {}
    engine: str = "auto"
    seed: int = 0


class Solution(NamedTuple):
    """What an engine finds for a batch. An axis for the batch comes last, and may have size 1."""

    log_evidence: Array  # log P(trials, known | parameters)
    marginals: Array = NO_ROWS  # P(link | trials, known, parameters), a row for each link
    chances: Array = NO_ROWS  # the probabilities through which the parameters reach the trials


class Problem:
    """A sum over the structures of one system.

    Methods take ``theory``: this problem's own, with an array of shape (batch,) bound to each
    uncertain parameter. A subclass defines `solve`, and the methods on structures that it can.

    Attributes
    ----------
    theory
        The theory with a slot for each parameter that this system needs, and no others.
    variables, links, effect
        The nodes, the links that may exist, and the node whose causes are asked about.
    count
        The number of structures, or more.
    footprint
        The floats that `solve` holds for each of a batch, which sets the size of a batch.
    """

    variables: Sequence[str] = ()
    links: Sequence[Link] = ()
    names: Sequence[str] = ()  # of the structures, where the user named them
    attributes: Collection[tuple[str, str]] = ()  # hidden ones, as (object, attribute)
    inputs: Sequence[str] = ()  # variables that are always forced, and so have no probability
    effect: str | None = None
    replaceable = False  # whether engine="pgmpy" can take over its likelihoods
    repeats = 0  # of chance events, where a trial holds more than one
    method = ""
    count: float = 1
    footprint: float = 1
    noise = 0.0  # in the log evidence, where `solve` has an integral of its own
    searchable = 2**62  # the largest batch that `search` has room for

    def __init__(self, theory: Any, system: System) -> None:
        self.source = self.theory = theory
        self.system = system

    @property
    def batch(self) -> int:
        """How many values of the parameters to solve for at once."""
        return int(min(8192, max(1, 2**22 // self.footprint)))

    def check(self, probe: Callable[[], Any], nodes: float) -> None:
        """Raise `TooLarge` if solving for this many values of the parameters is out of reach."""

    def accuracy(self, belief: Any) -> tuple[float, bool]:
        """The error of what `solve` integrates by itself, and whether that counts as sampling."""
        return 0.0, False

    def walkers(self) -> Any:
        """What the sampler moves, for a problem that can be sampled."""
        return None

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        """Sum over the structures."""
        raise NotImplementedError

    def structures(self) -> Iterator[Structure]:
        """Every structure, lazily."""
        raise NotImplementedError

    def log_joint(self, theory: Any, structures: Sequence[Structure]) -> Array:
        """log P(structure, trials, known | parameters), as (structures, batch)."""
        raise NotImplementedError

    def log_prior(self, theory: Any, structures: Sequence[Structure]) -> Array:
        """`log_joint` less the likelihood that `tables` gives to the trials."""
        raise NotImplementedError

    def tables(self, theory: Any, structure: Structure) -> Tables:
        """The network of one structure."""
        raise NotImplementedError

    def links_of(self, structure: Structure) -> Collection[Link]:
        """The links of one structure."""
        raise NotImplementedError

    def graph(self, structure: Structure) -> Any:
        """The graph of one structure.

        Nodes may have a ``type`` or be ``hidden``, and edges may have a ``sign``.
        """
        return self.marked(digraph(self.variables, self.links_of(structure)))

    def marked(self, graph: Any) -> Any:
        """Give a graph's nodes their types, and mark the hidden ones."""
        types, hidden = self.system.objects.types, self.system.trials.hidden
        for name, marks in graph.nodes.items():
            marks.update({"type": types[name]} if name in types else {})
            marks.update({"hidden": True} if name in hidden else {})
        return graph

    def label(self, structure: Structure) -> str:
        """A structure's name."""
        return str(structure)

    def public(self, structure: Structure) -> Any:
        """A structure as `Posterior.probability` takes it."""
        return structure

    def states(self, variable: str) -> Sequence[Hashable]:
        """The values that a variable can take."""
        return (0, 1)

    def listed(self) -> list[Structure]:
        """Every structure, where they are few enough."""
        require_within(
            self.count,
            most_floats() / 32,
            "This needs a list of {} structures",
            "Ask for the top few, or for samples.",
        )
        return list(self.structures())

    def search(self, theory: Any, log_weights: Array, top: int) -> list[Structure]:
        """Structures among which are the best few, with the parameters weighted as given."""
        return self.listed()

    def draw(self, theory: Any, picks: Array, rng: np.random.Generator) -> list[Structure]:
        """A structure from the posterior for each pick, which is a place in the batch."""
        structures = self.listed()
        joint = self.log_joint(theory, structures)
        step = max(1, 2**22 // len(structures))
        chosen = [
            draw(joint[:, picks[start : start + step] % joint.shape[1]], rng)
            for start in range(0, len(picks), step)
        ]
        return [structures[i] for i in np.concatenate(chosen)]

    def after(self, trial: Any) -> LogMass:
        """log P(one more trial, trials, known | parameters)."""
        return self.rebuilt(
            self.system._replace(trials=self.system.trials + Trials.of([trial]))
        ).log_evidence

    def given(self, known: Mapping[Any, Any]) -> LogMass:
        """log P(these links, trials, known | parameters)."""
        merged = self.merged(known)
        if merged is None:
            return lambda theory: np.array([-np.inf])
        return self.rebuilt(self.system._replace(known=merged)).log_evidence

    def merged(self, known: Mapping[Any, Any]) -> dict[Link, Any] | None:
        """These links with those already known, or None if the two conflict."""
        merged = self.resolve(self.system.known)
        for link, value in self.resolve(known).items():
            before = merged.setdefault(link, value)
            if before is True and value:
                merged[link] = value
            elif before != value and not (value is True and before):
                return None
        return merged

    def rebuilt(self, system: System) -> Problem:
        """The same problem with other evidence."""
        return self.source.problem(system)

    def outcomes(self, test: Any) -> Any:
        """What `Posterior.predict` asks about: a trial, or a mapping from labels to trials."""
        if self.effect is None or isinstance(test, Mapping) or not isinstance(test, Iterable):
            raise BadInput(
                "predict takes the objects placed, as 'AB' or a list of names, where there is one "
                f"effect. For values of variables, as in {test!r}, use query."
            )
        names = parse_objects(test) if isinstance(test, str) else distinct_names(test)
        require_known(names, set(self.system.objects), mend=NEW_NAME)
        return Placement(names, True)

    def settled(self, rng: np.random.Generator) -> Problem:
        """This problem with a value drawn for whatever it integrates out by itself."""
        return self

    def simulate(
        self, theory: Any, structure: Structure, tests: Sequence[Any], rng: np.random.Generator
    ) -> list[Any]:
        """Complete each test, a trial with nothing seen, under one structure and its parameters."""
        asked = [self.observation(test) for test in tests]
        seen = simulate_tables(self.tables(theory, structure), asked, rng)
        return [
            test._replace(outcome=bool(dict(row.seen)[str(self.effect)]))
            if isinstance(test, Placement)
            else row
            for test, row in zip(tests, seen)
        ]

    def log_evidence(self, theory: Any) -> Array:
        """log P(trials, known | parameters)."""
        return self.solve(theory, marginals=False).log_evidence

    def chances(self, theory: Any) -> Array:
        """The solution's ``chances`` alone."""
        return self.solve(theory, marginals=False).chances

    def resolve(self, known: Mapping[Any, Any]) -> dict[Link, Any]:
        """Spell each key of ``known`` as a (cause, effect) pair."""
        links: dict[Link, Any] = {}
        variables = set(self.variables) if known else ()
        for key, value in known.items():
            if not isinstance(key, tuple) and self.effect is None:
                raise BadInput(f"There are several effects, so write {key!r} as (cause, effect).")
            cause, effect = map(str, key if isinstance(key, tuple) else (key, self.effect))
            require_known([cause, effect], variables, mend=NEW_NAME)
            signed = isinstance(value, str) and value in SIGNS
            links[cause, effect] = value if signed else truth(value, f"What is known of {key!r}")
        return links

    def observation(self, trial: Any) -> Observation:
        """A trial as values of variables. Placing some objects forces all of them on or off."""
        if isinstance(trial, Observation):
            return trial
        if not isinstance(trial, Placement):
            raise self.refusal(trial)
        if self.effect is None or self.effect in trial.names:
            raise BadInput(
                f"Which variable is the outcome of {trial}? Call it {EFFECT!r}, or give the "
                "trials as Trials(frame, do=...)."
            )
        objects = [name for name in self.system.objects if name != self.effect]
        forced = tuple((name, int(name in trial.names)) for name in objects)
        seen = () if trial.outcome is None else ((self.effect, int(trial.outcome)),)
        return Observation(forced, seen, tuple(set(self.variables) - {*objects, self.effect}))

    def refusal(self, trial: Any) -> BadInput:
        """The error for a kind of trial that the theory says nothing about."""
        return BadInput(
            f"{type(self.source).__name__} cannot explain a {type(trial).__name__} such as "
            f"{trial}. Use a theory of that kind of trial."
        )


NEW_NAME = "Objects are fixed at infer: list untried ones in objects=, or transfer() to a new set."


def sole_effect(variables: Sequence[str], links: Sequence[Link]) -> str | None:
    """The variable called "effect", or else the only one that may be caused and causes nothing."""
    sinks = {effect for _, effect in links} - {cause for cause, _ in links}
    return EFFECT if EFFECT in variables else sinks.pop() if len(sinks) == 1 else None


def require_columns(trials: Trials, variables: Sequence[str]) -> None:
    """Refuse graph trials that leave out a variable without declaring it hidden."""
    for trial in trials.distinct:
        if isinstance(trial, Observation) and (missing := set(variables) - set(trial.names)):
            name = min(missing)
            raise BadInput(
                f"The trials have no column for {name!r}. Add one, or if it was never observed, "
                f"pass hidden=[{name!r}] to Trials."
            )
