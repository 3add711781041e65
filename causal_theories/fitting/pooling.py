"""Partial pooling: fit people together, as draws from one population.

It asks an `Estimator` only for a person's unknowns and for their likelihood, so it serves ratings,
reports and choices alike. `population_sampler` does the integration.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..numerics import Array, central_interval, logsumexp, weighted_quantiles
from .covariates import Covariates, read_covariates, require_estimable
from .estimation import (
    Estimator,
    FitRecord,
    GroupEstimate,
    Population,
    assessment,
    fit_separately,
    noise_name,
    rows_by_group,
    unassessed,
)
from .hierarchy import Hierarchy
from .parallel import Outcomes, each, try_each
from .population_sampler import PopulationSample, PopulationSampler, resampled
from .unknowns import Unknown

LEVEL = 0.95
"""Of every interval in a pooled fit."""

_UNINFORMED = 0.6  # of its prior's sd: two means that only trade off each keep 0.71
_PREDICTIVE_DRAWS = 128  # of a person's parameters, over which a held-out response is averaged


def fit_groups(
    estimator: Estimator,
    by: str | None,
    pooling: str | None,
    covariates: Mapping[str, str] | None,
    people: Any,
    n_jobs: int | None,
) -> FitRecord:
    """Fit the groups apart or together. The arguments are those of `fit`."""
    if pooling is not None:
        mend = "For one fit to everyone, leave out by= and pooling=."
        require_known([pooling], ["none", "partial"], "value of pooling=:", mend)
    if pooling != "partial":
        if covariates is not None or people is not None:
            raise BadInput("Covariates are of a population. Add pooling='partial'.")
        return fit_separately(estimator, by, n_jobs)
    if by is None:
        raise BadInput("Partial pooling is over people. Name their column: by='participant'.")
    if not isinstance(covariates, Mapping | None):
        raise BadInput("covariates= maps parameters to formulas, as in {'rate': 'age'}.")
    if people is not None and not covariates:
        raise BadInput("people= holds covariates. Say which, as in covariates={'rate': 'age'}.")
    members = rows_by_group(estimator.table, by)
    unknowns = estimator.unknowns(list(covariates or {}))
    if not unknowns:
        raise BadInput("The model has no parameters to pool. Free some, or drop pooling=.")
    require_known(covariates or {}, unknowns, "free parameter in covariates=:")
    known = read_covariates(covariates or {}, estimator.table, by, members, people)
    return _Pool(estimator, by, known).record(n_jobs)


def foresee_pooled(
    record: FitRecord, population: Population, is_out: Array
) -> tuple[Array, dict[Hashable, str]]:
    """The `assessment` of the rows that are out, from a pooled fit to the others, and who failed.

    It averages over each person's posterior. That of someone with no rows left is the population.
    """
    assert record.by is not None
    pool = _Pool(record.estimator, record.by, population.covariates)
    rows = {person: estimate.rows for person, estimate in record.estimates.items()}
    sample = pool.sample({person: own[~is_out[own]] for person, own in rows.items()}, n_jobs=1)

    def job(person: Hashable) -> Array:
        left_out = rows[person][is_out[rows[person]]]
        drawn = resampled(
            sample.nodes[person].points, sample.node_weights[person], _PREDICTIVE_DRAWS
        )
        estimates = (pool.estimate(left_out, point) for point in drawn)
        draws = np.array([record.estimator.assess(one, left_out) for one in estimates])
        logs = logsumexp(draws["log_likelihood"], axis=0) - math.log(len(draws))
        return assessment(draws["prediction"].mean(axis=0), logs)

    wanted = {person: person for person in sample.nodes if is_out[rows[person]].any()}
    foreseen, failures = try_each(job, wanted, n_jobs=1)
    assessed = unassessed(len(is_out))
    for person, part in foreseen.items():
        assessed[rows[person][is_out[rows[person]]]] = part
    return assessed, sample.failures | failures


class _Pool:
    """An estimator's people, with their unknowns and their covariates."""

    def __init__(self, estimator: Estimator, by: str, covariates: Covariates) -> None:
        self.estimator, self.by, self.covariates = estimator, by, covariates
        self.members = rows_by_group(estimator.table, by)
        self.places = {person: place for place, person in enumerate(self.members)}
        self.unknowns = estimator.unknowns(list(covariates.terms))

    def _terms(self, name: str) -> pd.DataFrame:
        return self.covariates.terms.get(name, pd.DataFrame(index=range(len(self.members))))

    def _hierarchy(self, people: list[Hashable]) -> Hierarchy:
        places = [self.places[person] for person in people]
        terms = {name: self._terms(name).iloc[places] for name in self.unknowns}
        for name, table in terms.items():
            require_estimable(name, table)
        arrays = [table.to_numpy(float) for table in terms.values()]
        return Hierarchy(list(self.unknowns.values()), arrays)

    def sample(self, rows: Mapping[Hashable, Array], n_jobs: int | None) -> PopulationSample:
        """The posterior given these rows of each person."""
        estimator, unknowns = self.estimator, self.unknowns
        is_first_round = True

        def job(item: tuple[Array, Array]) -> Array:
            answered, points = estimator.answered(item[0]), item[1]
            if not len(answered):
                return np.zeros(len(points))
            logs = estimator.log_likelihoods_at(answered, _values(unknowns, points))
            if not np.isfinite(logs).any():
                raise BadInput("The likelihood is 0 at every value tried. Check the bounds.")
            return np.where(np.isfinite(logs), logs, -np.inf)

        def evaluate(points: Mapping[Hashable, Array]) -> Outcomes[Array]:
            nonlocal is_first_round
            # Later rounds are for some of the people, so it is no fault of the model if all fail.
            run, is_first_round = each if is_first_round else try_each, False
            items = {person: (rows[person], own) for person, own in points.items()}
            return run(job, items, n_jobs=n_jobs, unit=str(self.by))

        return PopulationSampler(list(rows), self._hierarchy, evaluate).run()

    def _reported(self, points: Array) -> dict[str, Array]:
        """Every parameter's values at some points, the noise's included."""
        values, noise = self.estimator.reported(_values(self.unknowns, points))
        return values | {noise_name(name): column for name, column in noise.items()}

    def estimate(self, rows: Array, point: Array) -> GroupEstimate:
        """A person's estimate at a point on the unbounded scales."""
        values, noise = (
            {name: column.tolist()[0] for name, column in part.items()}
            for part in self.estimator.reported(_values(self.unknowns, point[None]))
        )
        at_bound, identified = dict.fromkeys(values, False), dict.fromkeys(values, True)
        return GroupEstimate(rows, values, at_bound, identified, noise, len(point), False)

    def record(self, n_jobs: int | None) -> FitRecord:
        """Fit everyone who answered anything."""
        estimator = self.estimator
        rows = {who: own for who, own in self.members.items() if len(estimator.answered(own))}
        if not rows:
            raise BadInput("Every response is blank. To predict without a fit, use study.predict.")
        sample = self.sample(rows, n_jobs)
        loose = self._unidentified(sample)

        def job(estimate: GroupEstimate) -> tuple[GroupEstimate, Array]:
            identified = {name: name not in loose for name in estimate.values}
            approximate = estimator.is_approximate(estimate)
            estimate = estimate._replace(identified=identified, approximate=approximate)
            return estimate, estimator.assess(estimate, estimate.rows)

        estimates = {
            person: self.estimate(rows[person], sample.node_weights[person] @ nodes.points)
            for person, nodes in sample.nodes.items()
        }
        results, failures = each(job, estimates, n_jobs=n_jobs, unit=str(self.by))
        population = self._population(sample, list(results), loose)
        record = FitRecord(estimator, self.by, {}, {}, unassessed(len(estimator.table)), population)
        reasons = sample.failures | failures
        for person, own in self.members.items():
            if person in results:
                record.estimates[person], record.assessed[own] = results[person]
            else:
                record.failures[person] = reasons.get(person, "Every response is blank.")
        return record

    # Summaries of the sample.

    def _unidentified(self, sample: PopulationSample) -> set[str]:
        """Those that one fit to everyone leaves open, and means that keep most of their prior's sd.

        The sample alone would not do: it may hold only part of a long ridge.
        """
        rows = np.concatenate([self.members[person] for person in sample.nodes])
        loose = {
            name for name, sure in self.estimator.estimate(rows).identified.items() if not sure
        }
        for (name, unknown), places in zip(self.unknowns.items(), sample.hierarchy.places):
            sd = _summary(sample.populations[:, places[0]], sample.weights)["se"]
            if sd > _UNINFORMED * max(unknown.doubt, unknown.unit):
                loose.add(name)
        return loose | self._following(loose)

    def _following(self, names: set[str]) -> set[str]:
        """The parameters that change with these unknowns, as weights that sum to 1 do."""
        points = np.array([[unknown.centre for unknown in self.unknowns.values()]] * 2)
        moved = [axis for axis, name in enumerate(self.unknowns) if name in names]
        points[1, moved] += 1 + np.arange(len(moved))
        return {name for name, pair in self._reported(points).items() if pair[0] != pair[1]}

    def _population(
        self, sample: PopulationSample, kept: list[Hashable], loose: set[str]
    ) -> Population:
        hierarchy = sample.hierarchy
        medians = np.array([_summary(x, sample.weights)["estimate"] for x in sample.populations.T])
        places = {person: place for place, person in enumerate(sample.nodes)}
        marginals, errors = [], []
        for who in kept:
            nodes, normals = sample.nodes[who], hierarchy.normals(medians[None], places[who])
            marginals.append(float(nodes.log_marginals(*normals)[0]))
            errors.append(nodes.errors(*normals)[0])
        people = [row for who in kept for row in self._person(sample, who, places[who])]
        return Population(
            self.covariates,
            _without_intervals(self._table(sample), loose),
            _without_intervals(pd.DataFrame(people), loose),
            marginals,
            math.hypot(*errors),
            hierarchy.size,
        )

    def _table(self, sample: PopulationSample) -> pd.DataFrame:
        """For each parameter: the typical person's value, and then the terms of its normal."""
        hierarchy, populations = sample.hierarchy, sample.populations
        typical = self._reported(populations[:, [places[0] for places in hierarchy.places]])
        rows = []
        for name, values in typical.items():
            if name not in self.unknowns and np.ptp(values) == 0:
                continue  # it is held at a number
            terms = [("typical", "own", values)]
            if name in self.unknowns:
                axis, link = list(self.unknowns).index(name), self.unknowns[name].link
                mean, *effects = populations[:, hierarchy.places[axis]].T
                terms += [("mean", link, mean), ("sd", link, hierarchy.sds(populations)[:, axis])]
                for term, effect, sd in zip(self._terms(name), effects, hierarchy.term_sds[axis]):
                    terms.append((term, link, effect / sd))
            for term, scale, draws in terms:
                summary = _summary(draws, sample.weights)
                rows.append({"parameter": name, "term": term, **summary, "scale": scale})
        return pd.DataFrame(rows)

    def _person(self, sample: PopulationSample, person: Hashable, place: int) -> list[dict]:
        """For each parameter: a person's interval, and what is expected of people like them."""
        weights = sample.node_weights[person]
        own = self._reported(sample.nodes[person].points)
        estimate = self._reported((weights @ sample.nodes[person].points)[None])
        expected = self._reported(sample.hierarchy.means(sample.populations, place))
        rows = []
        for name, values in own.items():
            if np.ptp(values) > 0:
                alike = _summary(expected[name], sample.weights)
                row = {"place": self.places[person], "parameter": name} | _summary(values, weights)
                row |= {"estimate": estimate[name][0], "expected": alike["estimate"]}
                rows.append(row | {"expected_low": alike["low"], "expected_high": alike["high"]})
        return rows


def _values(unknowns: Mapping[str, Unknown], points: Array) -> dict[str, Array]:
    return {name: unknown.at(axis) for (name, unknown), axis in zip(unknowns.items(), points.T)}


def _without_intervals(table: pd.DataFrame, parameters: set[str]) -> pd.DataFrame:
    """The interval of what is not identified would say more of the prior than of the data."""
    columns = [name for name in table if name.endswith(("low", "high")) or name == "se"]
    table.loc[table["parameter"].isin(parameters), columns] = np.nan
    return table


def _summary(draws: Array, weights: Array) -> dict[str, float]:
    """The median, the sd and the central interval of weighted draws."""
    median, low, high = weighted_quantiles(draws, weights, [0.5, *central_interval(LEVEL)]).tolist()
    sd = math.sqrt(weights @ (draws - weights @ draws) ** 2)
    return {"estimate": median, "se": sd, "low": low, "high": high}
