"""What pictures show of a posterior: its links as one graph, its course, and its forms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..errors import BadInput, require_known
from ..evidence.notation import Link
from ..forms import Form
from ..networks.hypothesis import digraph
from ..numerics import Array, most_floats, require_within
from ..theories.abilities import MakesChoices
from ..theories.base import form_path
from ..theories.belief import Belief
from ..theories.problem import Bound
from .posterior import Posterior
from .summaries import link_errors, link_probabilities

if TYPE_CHECKING:
    from networkx import DiGraph


def links(posterior: Posterior) -> pd.DataFrame:
    """The probability and the error of each link that may exist, by (cause, effect)."""
    found, errors = link_probabilities(posterior.average), link_errors(posterior.average)
    possible = dict.fromkeys(
        link for belief in posterior.average.all for link in belief.problem.links
    )
    rows = [(found.get(link, 0.0), errors.get(link, 0.0)) for link in possible]
    index = pd.MultiIndex.from_tuples(possible, names=["cause", "effect"])
    return pd.DataFrame(rows, index, ["probability", "error"], float)


def link_graph(posterior: Posterior, least: float) -> DiGraph:
    """The links at least this probable, each with its ``probability`` and its likelier sign."""
    beliefs = posterior.average
    graph = beliefs.system.marked(digraph(beliefs.variables, []))
    for name in (name for belief in beliefs.all for name in belief.problem.hidden):
        graph.nodes[name]["hidden"] = True
    preventable = {link for belief in beliefs.all for link in belief.problem.preventable}
    for link, p in link_probabilities(beliefs).items():
        if p > 0 and p >= least:
            prevents = link in preventable and posterior.probability({link: "preventive"}) > p / 2
            graph.add_edge(*link, probability=p, sign="preventive" if prevents else "generative")
    return graph


def scaffold(posterior: Posterior) -> list[Link]:
    """The `Problem.scaffold` of all its theories."""
    return [link for belief in posterior.average.all for link in belief.problem.scaffold()]


def shared_kinds(posterior: Posterior, choice: str | None) -> pd.DataFrame:
    """P(each pair is of one kind), ordered by average-linkage clustering to keep kinds together."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    problems = [belief.problem for belief, _ in posterior.average.live]
    names = [n for each in problems if isinstance(each, MakesChoices) for n in each.partitions]
    if not names:
        raise BadInput("This theory has no kinds, as it chooses no Partition. Plot its hypotheses.")
    if choice is None and len(set(names)) > 1:
        raise BadInput(f"The theory has several partitions. Name one, as in choice={names[0]!r}.")
    choice = names[0] if choice is None else choice
    require_known([choice], names, "partition")
    table = posterior.choices(choice).rename_axis(columns=choice)
    if table.empty:
        raise BadInput(f"The partition {choice!r} has no items. Give infer some objects=.")
    apart = (1 - table.to_numpy()[np.triu_indices(len(table), 1)]).clip(0)
    order = leaves_list(linkage(apart, "average")) if len(apart) else [0]
    return table.iloc[order, order]


def course(posterior: Posterior, counts: Iterable[int]) -> Iterator[Posterior]:
    """The posterior after each of these numbers of its trials, with the same objects."""
    system, trials = posterior.average.system, posterior.trials
    for count in counts:
        early = system._replace(trials=trials.head(count) + trials.unobserved())
        yield posterior if count == len(trials) else Posterior(posterior.theory, early)


def form_curve(
    posterior: Posterior, causes: int, level: float, effect: str | None = None
) -> pd.DataFrame:
    """P(effect) with 0 to all of ``causes`` present: its mean and central interval over forms."""
    present = np.arange(causes + 1)[:, None]

    def curves(belief: Belief, theory: Bound) -> Array:
        return np.exp(form_of(belief, theory, effect).response(present, causes - present)[1])

    covers = [(belief, weight, *belief.cover()) for belief, weight in posterior.average.live]
    size = (causes + 1) * sum(len(log_weights) for *_, log_weights in covers)
    require_within(size, most_floats() / 8, "The curves hold {} values", "Ask for fewer causes.")
    mean, parts, masses = np.zeros(causes + 1), [], []
    for belief, weight, values, log_weights in covers:
        mean += math.exp(weight) * belief.mean(partial(curves, belief))
        for theory, batch in belief.batches_of(values, log_weights):
            parts.append(np.broadcast_to(curves(belief, theory), (causes + 1, len(batch))))
            masses.append(np.exp(weight + batch))
    tails, mass = [(1 - level) / 2, (1 + level) / 2], np.concatenate(masses)
    low, high = np.quantile(np.hstack(parts), tails, axis=1, weights=mass, method="inverted_cdf")
    return pd.DataFrame({"mean": mean, "low": low, "high": high}).rename_axis("present")


def form_of(belief: Belief, theory: Bound, effect: str | None) -> Form:
    """One effect's form, in any theory that has a field called ``form``."""
    problem, form = belief.problem, vars(theory).get("form")
    if form is None:
        raise BadInput(f"{type(theory).__name__} has no form to plot. Plot its hypotheses.")
    if effect is not None:
        require_known([effect], {effect for _, effect in problem.links}, "effect")
    name = effect or problem.effect
    if isinstance(form, Mapping) and name:
        form = theory.value_at(form_path(form, name, problem.system.objects.types.get(name, name)))
    if isinstance(form, Form) and form.individual:
        raise BadInput("The causes have strengths of their own, so no curve by count shows them.")
    if name:
        return form.at(name, ())
    if isinstance(form, Mapping) or any(isinstance(v, Mapping) for v in vars(form).values()):
        raise BadInput("The effects have different forms. Name one with effect=.")
    return form
