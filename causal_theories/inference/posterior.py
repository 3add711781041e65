"""`infer`, and the posterior that it returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..approximate import Approximate, Frame, marked
from ..display import html_table
from ..errors import (
    BadInput,
    ImpossibleEvidence,
    counted,
    number,
    require_known,
    require_level,
    whole,
)
from ..evidence.names import EFFECT
from ..evidence.notation import SIGNS, Link
from ..evidence.trials import Trials
from ..files import participant_column
from ..networks.hypothesis import Hypothesis
from ..numerics import Seed, generator
from ..portable import Portable
from ..progress import methods_show_progress, shows_progress
from ..theories.base import Theory
from ..theories.hypotheses import Drawn
from ..theories.mixture import Lesson, Trained
from ..theories.system import NEW_NAME, Objects, System, as_objects
from . import choices, claims, counterfactuals, predictions, ranking, samples, summaries, utilities
from .average import ModelAverage, evidence_error

_LARGEST_LOG = 709  # whose exp is still a float


def infer(
    theory: Theory,
    trials: Any = (),
    *,
    objects: Iterable[Any] | Mapping[Any, str] | pd.DataFrame | None = None,
    known: Mapping[Any, Any] | None = None,
    engine: str = "auto",
    seed: int = 0,
) -> Posterior:
    """Weigh a theory's hypotheses against some trials.

    Parameters
    ----------
    theory
        Any theory, mixture or result of `Posterior.transfer`.
    trials
        Notation, ``(objects, outcome)`` pairs, drops, choices or `Trials`. None give the prior.
    objects
        All the objects, a mapping from each to its type, or a table of their features with a row
        for each. By default, those in the trials.
    known
        True or False for some objects, or for some ``(cause, effect)`` links.
    engine
        ``"auto"`` takes the cheapest exact method, and samples past exact reach. ``"exact"``
        raises `TooLarge` there, and ``"sample"`` always samples. ``"pgmpy"`` takes every
        likelihood from pgmpy. A theory's own methods can be named too, as ``"elimination"``.
    seed
        Used only for sampling.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> infer(BlicketTheory(ActivationLaw(), base_rate=1/6), "AB+ A+").causes().round(3).to_dict()
    {'A': 1.0, 'B': 0.167}
    """
    return Posterior(theory, as_system(theory, trials, objects, known, engine, seed))


def as_system(theory: Any, trials: Any, objects: Any, known: Any, engine: str, seed: int) -> System:
    """Check the arguments of `infer`."""
    if not isinstance(theory, Theory):
        raise BadInput(
            f"infer takes a theory such as BlicketTheory(ActivationLaw()), not {theory!r}."
        )
    if not (known is None or isinstance(known, Mapping | pd.Series)):
        raise BadInput(f"known= maps names to True or False, as in {{'A': True}}, not {known!r}.")
    trials = require_one_learner(Trials.of(trials))
    names = Objects(trials.names) if objects is None else as_objects(objects)
    told = {} if known is None else dict(known.items())
    return System(names, trials, told, engine, seed)


def require_one_learner(trials: Trials) -> Trials:
    """Refuse a log of several participants, since no one learner saw all of its trials."""
    if trials.extra is None or (column := participant_column(trials)) is None:
        return trials
    if (count := trials.extra[column].nunique()) > 1:
        raise BadInput(
            f"These trials are those of {count} participants, by the column {column!r}. For a "
            f"posterior each, use sweep, or loop over trials.groupby({column!r}). For one learner "
            "who saw them all, pass trials.pooled()."
        )
    return trials


@methods_show_progress
class Posterior(Portable):
    """What a learner believes after some trials. It never changes: `update` returns a new one.

    Where it was sampled, each table says so in its heading, and each float is an `Approximate`.
    """

    @shows_progress("Inference")
    def __init__(self, theory: Theory, system: System, earlier: ModelAverage | None = None) -> None:
        require_objects(theory, system)
        self.average = earlier.with_evidence(system) if earlier else ModelAverage(theory, system)
        if not self.average.live:
            raise self.average.refutation()

    @property
    def theory(self) -> Theory:
        """The theory that was given to `infer`."""
        return self.average.theory

    @property
    def trials(self) -> Trials:
        """All the trials so far."""
        return self.average.system.trials

    @property
    def objects(self) -> tuple[str, ...]:
        """The objects or variables, which are fixed at `infer`."""
        return self.average.system.objects

    @property
    def log_evidence(self) -> float:
        """ln P(outcomes | what was placed or forced, ``known``, features, and the theory)."""
        average = self.average
        if not len(self.trials):
            return 0.0
        value = average.log_total
        error = average.evidence_error() if self.approximate else 0.0
        if average.conditioned:
            value -= average.prior.log_total
            error = math.hypot(error, average.prior.evidence_error())
        return Approximate(value, error) if self.approximate else value

    @property
    def method(self) -> str:
        """The methods that were used."""
        return "; ".join(dict.fromkeys(belief.method for belief in self.average.all))

    @property
    def approximate(self) -> bool:
        """Whether the answers come from sampling. If so, see `errors`."""
        return self.average.approximate

    @property
    def error(self) -> float:
        """The largest estimated error of the probability of a link, or of a choice.

        Where anything was sampled, it is a standard error.
        """
        errors = summaries.link_errors(self.average).values()
        within = [math.exp(weight) * belief.error for belief, weight in self.average.live]
        return max(*errors, *within, 0.0)

    def _marked(self, table: Frame) -> Frame:
        return marked(table, self.approximate)

    def _by_cause(self, values: dict[Link, float], effect: str | None, name: str) -> pd.Series:
        average = self.average
        effect = average.effect() if effect is None else str(effect)
        if effect is None:
            raise BadInput("This theory has no single effect. Use causes(effect), or edges().")
        require_known([effect], average.variables, "variable")
        names = tuple([v for v in average.variables if v != effect])
        column = np.array([values.get((cause, effect), 0.0) for cause in names])
        return self._marked(pd.Series(column, _index(names).view(), name=name, copy=False))

    def causes(self, effect: str | None = None) -> pd.Series:
        """The probability that each object causes the effect. Name it if there are several."""
        return self._by_cause(summaries.link_probabilities(self.average), effect, "P(cause)")

    def errors(self, choice: str | None = None) -> pd.Series | pd.DataFrame:
        """The estimated error of each of `causes`, or of `edges` if there are several effects.

        Given the name of a choice, it is that of each probability or mean in `choices`.
        """
        if choice is not None:
            return choices.errors(self.average, choice)
        errors = summaries.link_errors(self.average)
        if self.average.problem.effect is None:
            return summaries.square(self.average, errors)
        return self._by_cause(errors, None, "error")

    def edges(self, log_odds: bool = False, sign: str | None = None) -> pd.DataFrame:
        """P(the row causes the column directly), with either sign or with the one given.

        ``log_odds`` stays exact where a probability would round to 0 or 1.
        """
        values = summaries.link_probabilities(self.average)
        if sign is not None:
            require_known([sign], SIGNS, "sign")
            values = {link: self.probability({link: sign}) for link in values}
        if log_odds:
            values = {
                link: claims.log_odds(self.average, link, p, sign) for link, p in values.items()
            }
        return self._marked(summaries.square(self.average, values, -np.inf if log_odds else 0.0))

    def paths(self) -> pd.DataFrame:
        """P(the row causes the column, directly or through other variables)."""
        return self._marked(
            summaries.square(self.average, summaries.path_probabilities(self.average))
        )

    def attributes(self) -> pd.Series:
        """The probability that each object has each hidden attribute of a `GraphTheory`."""
        pooled = summaries.attribute_probabilities(self.average)
        index = pd.MultiIndex.from_tuples(pooled, names=["object", "attribute"])
        return self._marked(pd.Series(list(pooled.values()), index, float, "P(attribute)"))

    def theories(self) -> pd.Series:
        """The probability of each theory of a mixture."""
        average = self.average
        names = [b.branch.name or type(b.branch.theory).__name__ for b in average.all]
        weights = [math.exp(belief.log_mass - average.log_total) for belief in average.all]
        return self._marked(pd.Series(weights, pd.Index(names, name="theory"), name="P(theory)"))

    def log_evidences(self) -> pd.Series:
        """The `log_evidence` of each theory of a mixture on its own."""
        pairs = zip(self.average.all, self.average.prior.all)
        logs = [b.log_total - a.log_total if a.log_total > -np.inf else -np.inf for b, a in pairs]
        return self._marked(pd.Series(logs, self.theories().index, name="log evidence"))

    def bayes_factor(self, theory: str, against: str, log: bool = False) -> float:
        """How many times more probable the trials are under one theory than under another."""
        logs = self.log_evidences().to_dict()
        require_known([theory, against], logs, "theory")
        if logs[theory] == logs[against] == -math.inf:
            raise ImpossibleEvidence(
                f"The trials refute both {theory!r} and {against!r}. Compare another."
            )
        gap = logs[theory] - logs[against]
        factor = math.exp(gap) if gap < _LARGEST_LOG else math.inf
        compared = [b for name, b in zip(logs, self.average.all) if name in (theory, against)]
        if not any(belief.approximate for belief in compared):
            return gap if log else factor
        error = math.hypot(*map(evidence_error, compared))
        return Approximate(gap, error) if log else Approximate(factor, factor * error)

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """The mean, sd and central interval of each uncertain parameter, given each theory."""
        require_level(level)
        rows = {
            (belief.branch.name, name): row
            for belief, _ in self.average.live
            for name, row in summaries.parameter_rows(belief, level).items()
        }
        if self.average.mixed:
            index = pd.MultiIndex.from_tuples(rows, names=["theory", "parameter"])
        else:
            index = pd.Index([name for _, name in rows], dtype=str, name="parameter")
        columns = ["mean", "sd", "low", "high"]
        return self._marked(pd.DataFrame(list(rows.values()), index, columns, float))

    def ranked(self, top: int | None = 10) -> list[Hypothesis]:
        """The most probable hypotheses, best first. ``top=None`` lists them all."""
        return list(ranking.ranked(self.average, None if top is None else whole(top, "top")))

    def best(self) -> Hypothesis:
        """The most probable hypothesis."""
        return self.ranked(1)[0]

    def hypotheses(self, top: int | None = 10) -> pd.DataFrame:
        """The prior, likelihood, posterior and log-likelihood of each of `ranked`."""
        return self._marked(ranking.table(self.average, None if top is None else whole(top, "top")))

    def probability(self, claim: Any, about: Iterable[Any] | None = None) -> float:
        """The probability of one structure, or of a statement about a few objects.

        Parameters
        ----------
        claim
            A structure is the set of all causes, a graph, its links as in ``"x -> y, y -| z"``, or
            a candidate's name. A statement is a mapping like ``known``, or a function of whether
            each of some objects is a cause.
        about
            The objects or links that the function is given. By default, its parameters' names.

        Examples
        --------
        >>> from causal_theories import ActivationLaw, BlicketTheory
        >>> posterior = infer(BlicketTheory(ActivationLaw()), "AB+")
        >>> round(posterior.probability({"A"}), 3)
        0.333
        >>> round(posterior.probability(lambda A, B: A != B), 3)
        0.667
        """
        return claims.probability(self.average, claim, about)

    def expect(self, function: Callable[..., Any]) -> float:
        """The mean of a function of a generated theory's choices, or of its uncertain fields.

        Each parameter's name says which it gets, and it arrives as it does in ``generate``. So the
        probability that two objects are of one kind is ``lambda kind: kind["A"] == kind["B"]``.
        """
        return choices.expect(self.average, function)

    def choices(self, name: str) -> pd.DataFrame:
        """The posterior of one of a generated theory's choices, with a row for each item.

        It has the probability of each value; for a continuous choice, its mean and sd; and for a
        partition, the probability that each pair of items is of one kind.
        """
        return choices.table(self.average, name)

    def predict(self, test: Any, **details: Any) -> Any:
        """The probability of the next outcome.

        For objects placed (notation, or a list of names) it is that of the effect, or the mean of
        an effect that is a number. For a `Drop` it is that of the drop.
        For options, with ``agent=``, it is a Series of each being chosen.
        """
        return predictions.predict(self.average, test, details)

    def utilities(
        self, options: Any = None, agent: Any = None, *, features: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The mean, sd and central interval of options' utilities, to one agent or to each.

        With no options, it is of each feature's weight. ``features`` describes new options.
        """
        return self._marked(utilities.utilities(self.average, options, agent, features, level))

    def features(self, hidden: str) -> pd.Series:
        """The probability that a hidden object of a `PreferenceTheory` has each feature."""
        return self._marked(utilities.hidden_features(self.average, hidden))

    def query(
        self,
        variable: Any,
        given: Mapping[Any, Any] | None = None,
        do: Mapping[Any, Any] | None = None,
    ) -> Any:
        """P(``variable`` | ``given``, ``do``) on one more trial, over all hypotheses.

        It is a float for a binary variable's being on, or for a mapping from variables to values,
        and otherwise a Series by state. For a variable that is a number, it is the mean.
        What is ``given`` is evidence about the hypotheses too.
        """
        return predictions.query(self.average, variable, given, do)

    def counterfactual(
        self,
        variable: Any,
        *,
        actual: Any = None,
        forced: Mapping[Any, Any] | None = None,
        trial: int | None = None,
        do: Mapping[Any, Any] | None = None,
        given: Mapping[Any, Any] | None = None,
        stability: float = 1.0,
    ) -> Any:
        """What ``variable`` would have been on one trial, over all hypotheses.

        The answer takes the same forms as that of `query`.

        Parameters
        ----------
        actual, forced
            One more trial: notation, a row of `Trials`, or the values that were seen and those
            that were forced. It may leave variables unseen, and is evidence about the hypotheses.
        trial
            In place of ``actual``, one of `trials`, counting from 1.
        do, given
            What is forced in the other world, and what is observed there. Whatever else was forced
            stays forced.
        stability
            The chance that each noise term keeps its value in the other world, and is not drawn
            afresh (Lucas & Kemp 2015). 1 is Pearl's counterfactual, and 0 ignores what happened.

        Examples
        --------
        >>> from causal_theories import BlicketTheory, NoisyOr
        >>> posterior = infer(BlicketTheory(NoisyOr(0.8, 0.1)), "A+ B-")
        >>> round(posterior.counterfactual("effect", actual="AB+", do={"A": 0}), 3)
        0.283
        """
        world = counterfactuals.ActualWorld.of(self.average, actual, forced, trial)
        return counterfactuals.counterfactual(world, variable, do, given, stability)

    def sample(self, count: int, seed: Seed = None) -> pd.DataFrame:
        """Draws from the posterior, a row each: the theory, the structure and the parameters.

        A structure is a frozenset of causes or of links, or a candidate's name. The draws are
        fresh at each call, unless there is a ``seed``.
        """
        return self._marked(samples.table(self.average, whole(count, "count"), generator(seed)))

    def draw(self, seed: Seed = None) -> Hypothesis:
        """One structure with one value of each parameter: a hidden truth for `simulate`."""
        rng = generator(seed)
        belief, values, structures = next(samples.draws(self.average, 1, rng))
        return Drawn(belief, structures[0], values, rng)

    def update(self, trials: Any) -> Posterior:
        """The posterior after more trials with the same objects."""
        system = self.average.system
        more = require_one_learner(Trials.of(trials))
        return Posterior(self.theory, system._replace(trials=system.trials + more), self.average)

    def transfer(self, shared: float = 1.0) -> Theory:
        """A theory for new objects, whose prior over parameters and theories is this posterior.

        With ``shared`` below 1, the new objects are of a new domain. It has the same form with
        that probability, and otherwise draws a fresh one.
        """
        shared = number(shared, "shared", 0, 1)
        average, theory = self.average, self.theory
        learned = [belief.learned() for belief in average.all]
        branches = tuple(b._replace(log_weight=b.log_weight - average.log_total) for b in learned)
        before = theory if isinstance(theory, Trained) else Trained(theory, (), 0, ())
        lesson = Lesson(average.system, shared)
        lessons = None if before.lessons is None else (*before.lessons, lesson)
        count = before.trials + len(self.trials)
        return Trained(before.untrained, branches, count, lessons).into_domain(shared)

    def __repr__(self) -> str:
        table = self._glance().to_string(max_rows=12, float_format="{:.3f}".format)
        return f"Posterior({self._heading()})\n{table}"

    def _repr_html_(self) -> str:
        return html_table(f"Posterior: {self._heading()}", self._glance(), digits=3)

    def _heading(self) -> str:
        mark = f"; approximate, estimated error up to {self.error:.1g}" if self.approximate else ""
        return f"{counted(len(self.trials), 'trial')}; {self.method}{mark}"

    def _glance(self) -> pd.Series | pd.DataFrame:
        """The one table that best shows this posterior."""
        average = self.average
        if (tastes := utilities.glance(average)) is not None:
            return tastes
        if not any(belief.problem.links for belief in average.all):
            return self.theories()
        effects = {belief.problem.effect for belief in average.all}
        targets = {effect for belief in average.all for _, effect in belief.problem.links}
        return self.causes() if effects == targets and len(effects) == 1 else self.edges()


@lru_cache(maxsize=16)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Making an index of text takes a third of the time of the backwards-blocking benchmark."""
    return pd.Index(names, dtype=str)


def require_objects(theory: Theory, system: System) -> None:
    """Refuse a name in the trials that is neither an object nor a variable of the theory's own."""
    if system.objects == system.trials.names:
        return
    used = {name for trial in system.trials.distinct for name in trial.names}
    if new := used - {*system.objects, EFFECT}:
        blank = system._replace(trials=system.trials.take(slice(0)), known={})
        problems = [branch.theory.problem(blank) for branch in theory.branches()]
        variables = {name for problem in problems for name in problem.variables} - {EFFECT}
        require_known(sorted(new), [*system.objects, *variables], mend=NEW_NAME)
