"""The problem of which links a set of binary variables has: family scores of a DAG."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ...errors import BadInput, require_known
from ...evidence.kinds import Observation
from ...evidence.notation import SIGNS, Link
from ...networks.likelihood import log_likelihoods
from ...networks.tables import Tables, ancestral, signed_tables
from ...numerics import (
    IMPOSSIBLE,
    MAX_WORK,
    NO_ROWS,
    Array,
    finite,
    logsumexp,
    require_within,
    restored,
    stacked,
)
from ..abilities import ChecksWithPgmpy, HasJointTable, Searchable, SumsOutcomeEntropy
from ..belief import Belief
from ..problem import LogMass, Problem, Solution, Structure, require_columns, sole_effect
from .components import ranked, split
from .families import PREVENTIVE, Family
from .joint_table import GraphJointTable
from .outcome_entropy import InterventionEntropy

_FEW = 30_000  # structures: all DAGs on five nodes


class GraphProblem(Problem, ChecksWithPgmpy, Searchable, HasJointTable, SumsOutcomeEntropy):
    """A structure is a tuple of one option for each variable's family.

    Trials in which all that matters was seen add to each family's score. Any other trial ties the
    families together, so the structures are listed, and pgmpy sums out what was not seen.
    """

    def describe(self, families: list[Family]) -> None:
        """Set the attributes that follow from the families, and sort the trials."""
        self.families, self.components = families, split(families)
        self.variables = [family.name for family in families]
        self.parents = {family.name: family.parents for family in families}
        self.links = [(parent, family.name) for family in families for parent in family.parents]
        self.preventable = [
            (cause, family.name)
            for family in families
            for cause, kinds in family.kinds.items()
            if PREVENTIVE in kinds
        ]
        self.effect = sole_effect(self.variables, self.links)
        require_columns(self.system.trials, self.variables)
        whole: dict[Observation, int] = {}
        self.incomplete_trials: dict[Observation, int] = {}
        for trial, repeats in self.system.trials.tally.items():
            trial = self.observation(trial)
            kind = self.incomplete_trials if self.unseen_ancestors(trial) else whole
            kind[trial] = kind.get(trial, 0) + repeats
        values, seen = self.encode(list(whole))
        counts = np.array(list(whole.values()), float)
        for v, family in enumerate(families):
            rows = values[seen[:, v]]
            family.observe(rows[:, self.columns_of(family)], rows[:, v], counts[seen[:, v]])
        self.method = "listed graphs" if self.incomplete_trials else "family scores"
        self.footprint = sum(family.footprint for family in families)
        self.footprint += sum(part.footprint for part in self.components)

    def form_of(self, theory: Any, name: str) -> Any:
        """The form of one variable."""
        raise NotImplementedError

    def chance_of(self, theory: Any, link: Link) -> Any:
        """The prior probability of one link, before cycles are ruled out."""
        raise NotImplementedError

    def constant(self, theory: Any) -> Any:
        """The part of the log joint that is the same for every structure."""
        raise NotImplementedError

    def unseen_ancestors(self, trial: Observation) -> list[str]:
        """The unseen variables that may bear on what was seen."""
        forced, seen = dict(trial.do), dict(trial.seen)
        if len(forced) + len(seen) == len(self.parents):
            return []
        cut = {name: () if name in forced else parents for name, parents in self.parents.items()}
        return [name for name in ancestral(cut, seen) if name not in forced and name not in seen]

    def observation(self, trial: Any) -> Observation:
        trial = super().observation(trial)
        for name, value in trial.do + trial.seen:
            if name not in self.parents or value not in (0, 1):
                require_known([name], self.parents, "variable")
                raise BadInput(f"{name!r} is {value!r}, but it must be 1 or 0 (True or False).")
        return trial

    def columns_of(self, family: Family) -> list[int]:
        """Where a family's possible parents are among the variables."""
        return [self.variables.index(parent) for parent in family.parents]

    def encode(self, trials: list[Observation]) -> tuple[Array, Array]:
        """Each variable's value (0 if unknown), and whether it was seen, as (trials, variables)."""
        rows = [
            dict(trial.seen) | {name: 2 + (value == 1) for name, value in trial.do}
            for trial in trials
        ]
        codes = np.array([[row.get(name, 2) for name in self.variables] for row in rows], int)
        codes = codes.reshape(len(rows), len(self.variables))
        return codes & 1, codes < 2

    def check(self, probe: Callable[[], Any], nodes: float) -> None:
        work, what = 3 * self.footprint, "Summing over these graphs takes {} operations"
        mend = "Allow fewer links, or fix a parameter."
        if self.incomplete_trials:
            work += self.count * self._listed_width(list(self.incomplete_trials))
            what = "With hidden variables or blank cells, every graph is visited. " + what
            require_within(self.count, 2**19, what.replace("takes {} operations", "means {}"), mend)
        require_within(work * nodes, MAX_WORK, what, mend)

    def _listed_width(self, trials: list[Observation]) -> int:
        """The floats that one structure takes for each of a batch, when trials are partial."""
        unseen = max(len(self.unseen_ancestors(trial)) for trial in trials)
        sizes = [len(family.parents) + 1 for family in self.families]
        return sum(2**size + 2 * len(trials) * 2 ** min(size, unseen) for size in sizes)

    @cached_property
    def count(self) -> float:  # type: ignore[override]
        total = self._total([family.barred for family in self.families])
        return float(np.exp(min(total[0], 700)).round())

    def _total(self, scores: Sequence[Array]) -> Array:
        return sum((part.solve(scores, False)[0] for part in self.components), np.zeros(1))

    def family_scores(self, theory: Any, trials: bool = True) -> tuple[list[Array], Array]:
        """Each family's scores, and the rest of the log joint."""
        priors = [
            family.log_prior([self.chance_of(theory, (p, family.name)) for p in family.parents])
            for family in self.families
        ]
        allowed = self._total(priors)
        if allowed.max() < IMPOSSIBLE / 2 and not self.theory.slots:
            raise BadInput("The links that are required form a cycle. Make one of them optional.")
        scores = [prior + family.barred for prior, family in zip(priors, self.families)]
        if trials:
            forms = (self.form_of(theory, name) for name in self.variables)
            scores = [
                s + f.log_likelihood(form) for s, f, form in zip(scores, self.families, forms)
            ]
        rest = self.constant(theory) - np.where(allowed < IMPOSSIBLE / 2, -IMPOSSIBLE, allowed)
        return scores, finite(rest)

    def solve(self, theory: Any, marginals: bool = True) -> Solution:
        shares: dict[int, Array] = {}
        if self.incomplete_trials:
            joint = finite(self.log_joint(theory, self._every))
            total = logsumexp(joint, 0)
            weights = np.exp(joint - total)
            rows = [
                family.linked[own].T @ weights for family, own in zip(self.families, self._every.T)
            ]
        else:
            scores, total = self.family_scores(theory)
            for part in self.components:
                own, found = part.solve(scores, marginals)
                total = total + own
                shares.update(zip(part.places, found))
            rows = [self.families[v].linked.T @ shares[v] for v in sorted(shares)]
        return Solution(restored(total), stacked([NO_ROWS, *rows]), self.chances(theory))

    def chances(self, theory: Any) -> Array:
        rows = [NO_ROWS]
        for family in self.families if self.theory.slots else ():
            rows.append(np.exp(family.watched.logs(self.form_of(theory, family.name))[1]))
        table = stacked(rows)
        return table[:: 1 + len(table) // 32]

    @cached_property
    def _every(self) -> Array:
        return np.array(self.listed(), int).reshape(-1, len(self.families))

    def structures(self) -> Iterator[Structure]:
        allowed = [family.barred[:, 0] == 0 for family in self.families]
        order = np.argsort([v for part in self.components for v in part.places]).tolist()

        def extend(c: int, chosen: tuple[int, ...]) -> Iterator[Structure]:
            for own in self.components[c].choices(allowed):
                if c + 1 == len(self.components):
                    yield tuple(map((chosen + own).__getitem__, order))
                else:
                    yield from extend(c + 1, chosen + own)

        return extend(0, ())

    def log_prior(self, theory: Any, structures: Any) -> Array:
        return self._summed(*self.family_scores(theory, trials=False), structures)

    def _summed(self, scores: list[Array], rest: Array, structures: Any) -> Array:
        chosen = np.reshape(structures, (-1, len(scores))).T
        return restored(sum((own[options] for own, options in zip(scores, chosen)), rest))

    def log_joint(self, theory: Any, structures: Any) -> Array:
        joint = self._summed(*self.family_scores(theory), structures)
        return (
            joint + self._partial(theory, np.asarray(structures), self.incomplete_trials)
            if self.incomplete_trials
            else joint
        )

    def _partial(self, theory: Any, structures: Array, trials: dict[Observation, int]) -> Array:
        """The log-likelihood of partial trials. Structures join the batch that pgmpy sums over."""
        forms = [self.form_of(theory, name) for name in self.variables]
        batch, repeats = self.chances(theory).shape[1], np.array(list(trials.values()))
        step = max(1, 2**22 // (batch * self._listed_width(list(trials))))
        parts = [np.zeros((0, batch))]
        for start in range(0, len(structures), step):
            tables = {}
            for family, form, own in zip(self.families, forms, structures[start : start + step].T):
                values = family.full_tables(form, own)
                tables[family.name] = family.table(
                    np.broadcast_to(values, (*values.shape[:3], batch))
                )
            parts.append(
                (repeats @ finite(log_likelihoods(tables, list(trials)))).reshape(-1, batch)
            )
        return restored(np.concatenate(parts))

    def after(self, trial: Any) -> LogMass:
        trial = self.observation(trial)
        unseen = self.unseen_ancestors(trial)

        def listed(theory: Any) -> Array:
            joint = self.log_joint(theory, self._every) + self._partial(
                theory, self._every, {trial: 1}
            )
            return logsumexp(joint, 0)

        def averaged(theory: Any) -> Array:
            # With no cycle to rule out, families are independent, so each table can be averaged.
            scores, rest = self.family_scores(theory)
            tables = {}
            for family, own in zip(self.families, scores):
                values = family.full_tables(self.form_of(theory, family.name), np.arange(len(own)))
                tables[family.name] = family.table(
                    (values * np.exp(own - logsumexp(own, 0))).sum(2)
                )
            return restored(rest + self._total(scores)) + log_likelihoods(tables, [trial])[0]

        if self.incomplete_trials:
            return listed
        if len(unseen) > 8 and not any(part.cyclic for part in self.components):
            return averaged
        return lambda theory: self._completed(theory, trial, unseen)

    def _completed(self, theory: Any, trial: Observation, unseen: list[str]) -> Array:
        """Sum the evidence over every way to fill in a trial, with those ways in the batch."""
        scores, rest = self.family_scores(theory)
        batch = max(self.chances(theory).shape[1], *(own.shape[1] for own in scores))
        what = "This query sums over unseen variables in {} operations"
        work = 2.0 ** len(unseen) * self.footprint * batch
        require_within(work, MAX_WORK, what, "Give or force more variables, or use sample().")
        (values,), (seen,) = self.encode([trial])
        columns = [self.variables.index(name) for name in unseen]
        seen[columns], parts = True, []
        for codes in np.array_split(
            np.arange(2 ** len(unseen)), min(2 ** len(unseen), 1 + int(work) // 2**22)
        ):
            rows = np.tile(values, (len(codes), 1))
            rows[:, columns] = codes[:, None] >> np.arange(len(unseen)) & 1
            filled = []
            for v, (family, own) in enumerate(zip(self.families, scores)):
                own = own[:, None] + np.zeros((len(codes), batch))
                if seen[v]:
                    cells = family.inputs(rows[:, self.columns_of(family)])
                    own += cells.logs(self.form_of(theory, family.name))[rows[:, v], cells.places]
                filled.append(own.reshape(len(own), -1))
            parts.append(self._total(filled).reshape(len(codes), batch))
        return restored(rest + logsumexp(np.concatenate(parts), 0))

    def search(self, theory: Any, log_weights: Array, top: int) -> list[Structure]:
        if self.incomplete_trials or self.count <= 1000:
            return self.listed()
        scores, rest = self.family_scores(theory)
        return list(islice(ranked(self.components, scores, log_weights + rest), top))

    def draw(self, theory: Any, picks: Array, rng: np.random.Generator) -> list[Structure]:
        if self.incomplete_trials or self.count * len(picks) <= 100 * _FEW:
            return super().draw(theory, picks, rng)
        scores = self.family_scores(theory)[0]
        chosen = np.empty((len(scores), len(picks)), int)
        for part in self.components:
            chosen[part.places] = part.sample(scores, picks, rng)
        return list(map(tuple, chosen.T.tolist()))

    def joint_table(self, belief: Belief, log_share: float) -> GraphJointTable:
        return GraphJointTable(belief, log_share)

    def outcome_entropy(self, hidden: Collection[str]) -> InterventionEntropy | None:
        return None if hidden or self.incomplete_trials else InterventionEntropy(self)

    def signed(self, structure: Structure) -> dict[Link, bool]:
        """Each link of a structure, and whether it is preventive."""
        return {
            (parent, family.name): kind == PREVENTIVE
            for family, option in zip(self.families, structure)
            for parent, kind in zip(family.parents, family.options[option].tolist())
            if kind
        }

    def links_of(self, structure: Structure) -> list[Link]:
        return list(self.signed(structure))

    def public(self, structure: Structure) -> frozenset[Link]:
        return frozenset(self.signed(structure))

    def tables(self, theory: Any, structure: Structure) -> Tables:
        forms = {name: self.form_of(theory, name) for name in self.variables}
        return signed_tables(forms, self.signed(structure))

    def graph(self, structure: Structure) -> Any:
        graph = super().graph(structure)
        for link, preventive in self.signed(structure).items():
            graph.edges[link]["sign"] = SIGNS[preventive]
        return graph

    def label(self, structure: Structure) -> str:
        links = self.signed(structure).items()
        return ", ".join(f"{a} {'-|' if no else '->'} {b}" for (a, b), no in links) or "no links"
