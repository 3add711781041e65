"""A counterfactual about one effect, averaged over sets of causes.

Every object is forced in both worlds, so only the effect is free. Unless the form reads absent
causes, it depends only on the m objects that are placed in either world. Their joint posterior is
one elimination with a column of the batch for each of their 2^m patterns, in which the prior allows
that pattern alone. Where it is cheaper, the structures are enumerated.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ...networks.form_noise import COST_OF_PAIR, FormNoise
from ...networks.noise import Codes
from ...networks.states import BINARY
from ...networks.twins import Twin, TwinQuestion
from ...numerics import (
    IMPOSSIBLE,
    LOWEST,
    MAX_WORK,
    Array,
    log,
    normalised,
    require_within,
    restored,
    slices,
)
from ..chances import reads_absent
from . import enumeration
from .model import CauseModel
from .planning import cheapest

if TYPE_CHECKING:
    from .problem import CausesProblem
    from .theory import BlicketTheory

_BLOCKS_AT_ONCE = 16  # of enumeration, each of which is sized for the processor's cache
_MOST_BITS = 200  # 2^200 patterns are far past any limit, and far from overflow

Blocks = Iterator[tuple[Array, Array]]
"""Whether some objects are causes, as (rows, objects), with the log joint, as (rows, batch)."""


class EffectTwin:
    """One question about a `CausesProblem`. ``placed`` has the objects that either world places."""

    def __init__(self, problem: CausesProblem, question: TwinQuestion) -> None:
        self.problem = problem
        states = dict.fromkeys(problem.variables, BINARY)
        actual, other = question.worlds.forced(states)
        self.placed = [name for name in problem.objects if actual[name] or other[name]]
        self._worlds_of = {name: actual[name] + 2 * other[name] for name in problem.objects}
        causes = dict.fromkeys(problem.objects, ()) | {problem.effect: self.placed}
        self.twin = Twin(causes, states, question)

    def chances(self, theory: BlicketTheory, is_cause: Codes) -> Array:
        """As (events, rows, batch). ``is_cause`` has flags that broadcast to (rows, batch)."""
        twin, effect = self.twin, self.problem.effect
        form = theory.form.at(effect, self.problem.objects)
        places = np.arange(twin.completion_count)
        joint = np.ones((len(places), 1, 1))
        if effect in twin.scopes:
            noise = FormNoise(effect, form, is_cause, {})
            joint = joint * twin.factor(effect, noise, twin.completions(places[:, None, None]))
        return twin.question.chances(log(np.tensordot(twin.events_of(places), joint, 1)))

    def averaged(self, theory: BlicketTheory, listed: Blocks | None = None) -> Array:
        """Over the posterior of the causes, as (events, batch).

        ``listed`` restricts it to some structures, each with a bit for every undecided object.
        """
        data = self.problem.data
        model = CauseModel(data, theory)
        all_matter = reads_absent(model.form, data.possible_causes)
        matter = set(self.problem.objects if all_matter else self.placed)
        scope = [place for place, name in enumerate(data.undecided) if name in matter]
        names = [data.undecided[place] for place in scope]
        known = {name: 1 for name in data.known_causes if name in matter}
        # Where causes are alike, only four counts matter: in one world, the other, both, and none.
        alike = not model.form.individual and self.twin.worlds.traced is None
        count_codes = np.array([(len(scope) + 1.0) ** self._worlds_of[name] for name in names])

        if listed is None:
            blocks = self._blocks(theory, model, scope)
        else:
            blocks = ((bits[:, scope], joint) for bits, joint in listed)
        log_total, mean = np.array(-np.inf), np.zeros(())
        for bits, joint in blocks:
            codes = bits @ count_codes if alike else np.arange(len(bits))
            _, distinct, places = np.unique(codes, return_index=True, return_inverse=True)
            is_cause = known | dict(zip(names, bits[distinct].T[..., None].astype(int)))
            chances = self.chances(theory, is_cause) + np.zeros((len(distinct), 1))
            log_part, shares = normalised(restored(joint), 0)
            part = (chances[:, places] * shares).sum(1)
            log_before, log_total = log_total, np.logaddexp(log_total, log_part)
            scale = np.maximum(log_total, LOWEST)
            mean = mean * np.exp(log_before - scale) + part * np.exp(log_part - scale)
        return mean

    def _blocks(self, theory: BlicketTheory, model: CauseModel, scope: list[int]) -> Blocks:
        """Of the objects in the scope, by the cheaper way."""
        problem = self.problem
        each = model.batch * COST_OF_PAIR + len(scope)
        by_list = enumeration.cost(model, model.batch) + problem.count * each
        by_pattern = math.inf
        if problem.plan is not None:
            patterns = 2.0 ** min(len(scope), _MOST_BITS)
            by_pattern = patterns * (model.batch * problem.plan.tree.entries + each)
        require_within(
            min(by_list, by_pattern),
            MAX_WORK,
            f"This counterfactual turns on {len(scope)} objects, and takes {{}} operations",
            "Give known= for some of them, or infer with engine='sample'.",
        )
        if by_pattern < by_list:
            return self._patterns(theory, model.batch, scope)
        return _merged((bits[:, scope], joint) for bits, joint in enumeration.blocks(model))

    def _patterns(self, theory: BlicketTheory, batch: int, scope: list[int]) -> Blocks:
        problem, count = self.problem, 2 ** len(scope)
        at_once = int(max(1, min(problem.batch, problem.search_batch) // batch))
        for some in slices(count, at_once):
            bits = np.arange(*some.indices(count))[:, None] >> np.arange(len(scope)) & 1
            tiled = {
                slot.path: np.tile(np.broadcast_to(theory.value_at(slot.path), batch), len(bits))
                for slot in problem.theory.slots
            }
            model = CauseModel(problem.data, theory.bound(tiled))
            model.batch = len(bits) * batch
            log_rates = model.log_rates + np.zeros((len(problem.data.undecided), model.batch))
            allowed = np.array([1 - bits.T, bits.T]).repeat(batch, axis=2)
            log_rates[:, scope] = np.where(allowed, log_rates[:, scope], IMPOSSIBLE)
            model.log_rates = log_rates
            plan = cheapest(model, model.batch, problem.system.engine)[1]
            log_joint, _ = plan.solve(False) if plan else enumeration.solve(model, False)
            yield bits, np.broadcast_to(log_joint, model.batch).reshape(len(bits), batch)


def _merged(blocks: Blocks) -> Blocks:
    """The same in fewer and larger blocks, since each costs a pass over the noise's formulas."""
    while some := list(islice(blocks, _BLOCKS_AT_ONCE)):
        bits, joints = zip(*some)
        yield np.vstack(bits), np.vstack(joints)
