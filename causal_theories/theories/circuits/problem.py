"""The problem of a circuit: a blicket problem whose objects are the terms.

The blicket engines give the evidence, predictions, each term's probability, rankings and draws.
They cannot give the links, since a link depends on many terms at once. Those are summed over a
list of every circuit where the circuits are few. Otherwise they are counted in independent draws
from the exact posterior, and so have a standard error.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from ...errors import TooLarge
from ...evidence.kinds import Placement, Trial
from ...evidence.notation import Link
from ...evidence.signed_links import SignedLinks
from ...evidence.trials import Trials
from ...forms import NoisyOr
from ...mechanisms.influence import NO_LINK, contradicts, signs_of
from ...networks.hypothesis import digraph
from ...networks.tables import Table, Tables, binary_table, parent_states
from ...networks.twins import TwinQuestion
from ...numerics import (
    MAX_WORK,
    NO_ROWS,
    Array,
    log,
    logsumexp,
    normalised,
    require_within,
    restored,
)
from ...priors import Parameter, as_prior, is_prior, support
from ..abilities import (
    ChecksWithPgmpy,
    HasJointTable,
    Inexact,
    Mean,
    Samplable,
    Searchable,
    SumsOutcomeEntropy,
    SumsTwins,
)
from ..blickets.model import CauseModel
from ..blickets.problem import CausesProblem
from ..blickets.theory import BlicketTheory
from ..blickets.twins import EffectTwin
from ..problem import Bound, Known, Problem, Solution
from ..system import Objects, System
from . import sums
from .gates import with_gates
from .influence import Circuits, Influence, every_circuit, listed_kinds
from .particles import CircuitParticles
from .questions import AnswersAboutTerms, Statistic, has_link
from .scoring import CircuitEntropy, CircuitJointTable
from .terms import Circuit, terms_of
from .twins import CircuitNoise, chances_by_term

if TYPE_CHECKING:
    from networkx import DiGraph

    from ..belief import Belief

_MOST_LISTED_TERMS = 20  # a million circuits
_MOST_LISTED_ENTRIES = 3e8  # circuits times values of the parameters: about two seconds
_MOST_BITS = 1000  # a count of circuits stops at 2^1000, which is near the largest float
_SEARCHED = 8192  # draws, among which the best circuits are sought where no exact search fits


class CircuitProblem(
    AnswersAboutTerms,
    Problem,
    ChecksWithPgmpy,
    Searchable,
    Samplable,
    Inexact,
    HasJointTable,
    SumsOutcomeEntropy,
    SumsTwins,
):
    """A `NoisyLogical` bound to objects and trials. A structure is a `Circuit`.

    Attributes
    ----------
    blickets
        The same trials with the terms that hold in place of the objects. It has nothing ``known``.
    lists
        Whether links are summed over a list of the circuits. The first `check` settles it.
    """

    effect: str
    engines = CausesProblem.engines
    noise = 0.0
    watches_links = False

    def __init__(self, theory: Bound, system: System) -> None:
        super().__init__(theory, system)
        by_term = BlicketTheory(NoisyOr(theory.strength, theory.background))
        by_object = CausesProblem(by_term, system._replace(known={}))
        self.effect, self.inputs = by_object.effect, by_object.objects
        self.variables = by_object.variables
        self.links = self.preventable = by_object.links
        self.known = self.resolve(system.known)

        self.terms = terms_of(tuple(self.inputs), theory.max_literals)
        self.influence = Influence(self.terms, _terms_felt(theory.strength, theory.background))
        self.count = 2.0 ** min(len(self.terms), _MOST_BITS)
        self.lists = len(self.terms) <= _MOST_LISTED_TERMS
        self._checked = False

        tally: Counter[Trial] = Counter()
        for trial, repeats in system.trials.tally.items():
            tally[self.over_terms(trial)] += repeats
        names = Objects(self.terms.names)
        trials = Trials.coded(tally, np.arange(len(tally)), np.array([*tally.values()], int), names)
        self.blickets = CausesProblem(
            by_term, system._replace(objects=names, trials=trials, known={})
        )

    # From objects to terms.

    def holding(self, trial: Trial) -> Array:
        """Whether each term holds in a trial."""
        return self.terms.holding(trial.as_placement(self.effect).names)

    def over_terms(self, trial: Trial) -> Placement:
        """A trial as the blicket engines take it."""
        names = tuple(compress(self.terms.names, self.holding(trial)))
        return trial.as_placement(self.effect)._replace(names=names)

    def as_blickets(self, theory: Bound) -> BlicketTheory:
        """A bound theory as the blicket engines take it."""
        rarity, shapes = theory.rarity, self.terms.shapes
        by_shape = rarity if isinstance(rarity, dict) else dict.fromkeys(shapes, rarity)
        rates = {shape: by_shape[shape] ** len(shape) for shape in set(shapes)}
        return self.blickets.theory.bound(
            {
                ("form", "strength"): theory.strength,
                ("form", "background"): theory.background,
                ("base_rate",): {name: rates[s] for name, s in zip(self.terms.names, shapes)},
            }
        )

    def log_outcomes(self, theory: Bound, holding: Array) -> tuple[Array, Array]:
        """log P(no effect) and log P(effect), given how many of a circuit's terms hold."""
        form = self.blickets.theory.form.bound(
            {("strength",): theory.strength, ("background",): theory.background}
        )
        return form.response(holding, 0)

    def disagreements(self, bits: Array, known: Known) -> Array:
        """How many of some known links each circuit contradicts."""
        possible = [link for link in known if link in self.links]
        kinds = self.influence.kinds(bits, [self.links.index(link) for link in possible])
        rows = dict(zip(possible, kinds))
        count = np.zeros(len(bits), int)
        for link, value in known.items():
            count += contradicts(rows.get(link, NO_LINK), value)
        return count

    # The choice of a method.

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.blickets.method + ("" if self.lists else " with sampled links")

    @property
    def footprint(self) -> float:  # type: ignore[override]
        return self.blickets.footprint

    @property
    def search_batch(self) -> float:  # type: ignore[override]
        return self.blickets.search_batch

    def check(self, probe: Callable[[], Bound], nodes: float) -> None:
        engine = self.system.engine
        most = MAX_WORK if engine == "exact" or self.known else _MOST_LISTED_ENTRIES
        if not self._checked:  # a later check is for a transfer, which must not change this answer
            self.lists, self._checked = self.lists and self.count * nodes <= most, True
        if engine == "exact" or self.known:
            mend = "Lower max_literals, fix a parameter, or leave engine= out to sample."
            what = "Exact links need a list of {} circuits"
            require_within(self.count, 2**_MOST_LISTED_TERMS, what, mend)
            limit = MAX_WORK if engine != "auto" else _MOST_LISTED_ENTRIES
            require_within(self.count * nodes, limit, "Exact links take {} operations", mend)
        self.blickets.check(lambda: self.as_blickets(probe()), nodes)

    def particles(self) -> CircuitParticles | None:
        by_term = self.blickets.particles()
        return None if by_term is None else CircuitParticles(self, by_term)

    def rebuilt(self, system: System) -> CircuitProblem:
        other = CircuitProblem(self.source, system)
        other.lists = self.lists
        return other

    def accuracy(self, belief: Belief) -> tuple[float, bool]:
        if self.lists or belief.structures_sampled or belief.log_total == -math.inf:
            return 0.0, False
        # A share of n draws has a variance of at most 1 / 4n. Batches share their random numbers.
        errors = [
            math.sqrt(np.exp(2 * weights).sum() / (4 * self._draws_each(len(weights))))
            for _, weights in belief.batches()
        ]
        return sum(errors), True

    def _draws_each(self, batch: int) -> int:
        return sums.draws_each(batch, len(self.terms))

    # Sums, searches and draws.

    def solve(self, theory: Bound, marginals: bool = True) -> Solution:
        log_evidence, _, chances = self.blickets.solve(self.as_blickets(theory), marginals=False)
        if self.known and self.lists:
            log_evidence = sums.log_total(self._blocks(theory))
        elif self.known:  # only `given` asks for this: `check` leaves the rest to the sampler
            log_evidence = log_evidence + log(self._mean_of_draws(theory, self._agrees)[0])
        links = self.mean_of(theory, has_link) if marginals else NO_ROWS
        return Solution(log_evidence, links, chances)

    def _agrees(self, circuits: Circuits) -> Array:
        return self.disagreements(circuits.bits, self.known)[None] == 0

    def chances(self, theory: Bound) -> Array:
        return self.blickets.chances(self.as_blickets(theory))

    def mean_of(self, theory: Bound, statistic: Statistic) -> Array:
        if self.lists:
            return sums.mean(self._blocks(theory), statistic)
        return self._mean_of_draws(theory, statistic)

    def term_probabilities(self, theory: Bound) -> Array:
        if self.known:
            return super().term_probabilities(theory)
        return self.blickets.solve(self.as_blickets(theory)).marginals

    def _mean_of_draws(self, theory: Bound, statistic: Statistic) -> Array:
        by_term = self.as_blickets(theory)
        model = CauseModel(self.blickets.data, by_term)
        picks = np.arange(model.batch).repeat(self._draws_each(model.batch))
        plan = self.blickets.factors_for(by_term, model)
        bits = sums.drawn_bits(model, plan, picks, np.random.default_rng(self.system.seed))
        rows = np.asarray(statistic(Circuits(self.influence, bits)))
        return rows.reshape(len(rows), model.batch, -1).mean(2)

    @cached_property
    def _agreeing(self) -> list[Circuits]:
        """The blocks of all the circuits that agree with what is known."""
        blocks = every_circuit(self.terms, self.influence.felt)
        if not self.known:
            return blocks
        kept = [each.bits[self._agrees(each)[0]] for each in blocks]
        return [Circuits(self.influence, bits) for bits in kept if len(bits)]

    def _blocks(self, theory: Bound) -> sums.Blocks:
        return sums.Blocks(self._agreeing, CauseModel(self.blickets.data, self.as_blickets(theory)))

    def log_joint(self, theory: Bound, structures: Sequence[Circuit]) -> Array:
        return self.log_joint_of_bits(theory, self.terms.bits(structures))

    def log_joint_of_bits(self, theory: Bound, bits: Array) -> Array:
        """`log_joint` of circuits that are given as (circuits, terms)."""
        model = CauseModel(self.blickets.data, self.as_blickets(theory))
        return restored(model.log_joint(bits.astype(float))) + self._log_agreement(bits)

    def log_prior(self, theory: Bound, structures: Sequence[Circuit]) -> Array:
        log_prior = self.blickets.log_prior(self.as_blickets(theory), structures)
        return log_prior + self._log_agreement(self.terms.bits(structures))

    def _log_agreement(self, bits: Array) -> Array:
        return np.where(self.disagreements(bits, self.known), -np.inf, 0)[:, None]

    def search(self, theory: Bound, log_weights: Array, top: int) -> list[Circuit]:
        if self.known:
            return list(map(self.terms.circuit, sums.best(self._blocks(theory), log_weights, top)))
        try:
            return self.blickets.search(self.as_blickets(theory), log_weights, top)
        except TooLarge:  # ranking needs larger tables than summing does
            if self.lists:
                raise
        rng = np.random.default_rng(self.system.seed)
        shares = normalised(log_weights + self.log_evidence(theory))[1]
        found = list(
            dict.fromkeys(self.draw(theory, rng.choice(len(shares), _SEARCHED, p=shares), rng))
        )
        scores = logsumexp(self.log_joint(theory, found) + log_weights)
        return [found[place] for place in np.argsort(-scores, kind="stable")[:top]]

    def draw(self, theory: Bound, picks: Array, rng: np.random.Generator) -> list[Circuit]:
        if self.known:
            return list(map(self.terms.circuit, sums.drawn(self._blocks(theory), picks, rng)))
        return self.blickets.draw(self.as_blickets(theory), picks, rng)

    def twin_chances(self, question: TwinQuestion) -> Mean:
        return chances_by_term(self, question, lambda asked: partial(self._averaged, asked))

    def _averaged(self, question: TwinQuestion, theory: Bound) -> Array:
        listed = None
        if self.known:
            blocks = self._blocks(theory)
            listed = ((b.bits[rows], blocks.log_joint(b, rows)) for b, rows in blocks.parts())
        return EffectTwin(self.blickets, question).averaged(self.as_blickets(theory), listed)

    # Scoring tests.

    def joint_table(self, belief: Belief, log_share: float) -> CircuitJointTable:
        return CircuitJointTable(belief, log_share)

    def outcome_entropy(self, hidden: Collection[str]) -> CircuitEntropy | None:
        return None if self.known else CircuitEntropy(self)

    # One circuit.

    def structures(self) -> Iterator[Circuit]:
        return self.blickets.structures()

    def signs(self, structure: Circuit) -> dict[Link, str]:
        """The sign of each link that a circuit has."""
        if self.lists:  # whose links are found in bulk, which is far quicker for a long ranking
            kinds = listed_kinds(self.terms, self.influence.felt, structure)
        else:
            kinds = self.influence.kinds(self.terms.bits([structure]))[:, 0].tolist()
        return signs_of(self.links, kinds)

    def links_of(self, structure: Circuit) -> list[Link]:
        return list(self.signs(structure))

    def tables(self, theory: Bound, structure: Circuit) -> Tables:
        """An object with no link changes nothing, so it is held absent."""
        parents = parent_states([cause for cause, _ in self.links_of(structure)])
        needs = {}
        for term in self.terms.in_order(structure):
            row = self.terms.literals[self.terms.places[term]]
            needs[term] = [(name, bool(sign > 0)) for name, sign in zip(self.inputs, row) if sign]
        noise = CircuitNoise(self.effect, self.as_blickets(theory).form, needs, parents)
        holding = np.atleast_1d(sum(noise.holding(parents).values()))
        table = binary_table(list(parents), *self.log_outcomes(theory, holding))
        # Placements are interventions, so the objects' own tables never enter a likelihood.
        placed = dict.fromkeys(self.inputs, Table((), np.full((2, 1), 0.5)))
        return placed | {self.effect: table._replace(noise=noise)}

    def simulate(
        self, theory: Bound, structure: Circuit, tests: Sequence[Trial], rng: np.random.Generator
    ) -> list[Trial]:
        over_terms = {test: self.over_terms(test) for test in set(tests)}
        asked = [over_terms[test] for test in tests]
        seen = self.blickets.simulate(self.as_blickets(theory), structure, asked, rng)
        return [
            test.as_placement(self.effect)._replace(outcome=trial.as_placement(self.effect).outcome)
            for test, trial in zip(tests, seen)
        ]

    def graph(self, structure: Circuit) -> DiGraph:
        edges = [(*link, {"sign": sign}) for link, sign in self.signs(structure).items()]
        return self.system.marked(digraph(self.variables, edges))

    def picture(self, structure: Circuit) -> DiGraph:
        return with_gates(self.graph(frozenset()), self.terms, structure, self.effect)

    def label(self, structure: Circuit) -> str:
        return " | ".join(self.terms.in_order(structure)) or "{}"

    def public(self, structure: Circuit) -> SignedLinks:
        return SignedLinks(self.signs(structure))


def _terms_felt(strength: Parameter, background: Parameter) -> float:
    """See `Influence`. A link exists if it does at any value that the parameters can take."""
    weakest, strongest = _range(strength)
    if strongest == 0 or _range(background)[0] == 1:
        return 0
    return 1 if weakest == 1 else np.inf


def _range(parameter: Parameter) -> tuple[float, float]:
    return support(as_prior(parameter)) if is_prior(parameter) else (parameter, parameter)
