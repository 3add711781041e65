"""Follow beliefs through many histories of trials about one system."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.trials import Trials
from ..inference import claims
from ..inference.average import ModelAverage
from ..inference.posterior import Posterior
from ..networks.hypothesis import Hypothesis
from ..numerics import IMPOSSIBLE, Array, draw, finite, most_floats, require_within, restored
from ..theories.graphs.families import LINK_KINDS
from ..theories.hypotheses import Generated
from .joint_table import FLOOR, JointTable, possible
from .scores import Outlook, Scorer
from .testspace import Menu

BLOCK = 2**18
"""How many numbers are worked on together, so that they stay in the cache."""


class States(NamedTuple):
    """Consecutive states of belief. After an impossible trial, the log evidence is -inf."""

    log_evidence: Array
    masses: Array  # (states, hypotheses), which may stop short of 0
    log_masses: Array  # the same, with log 0 held as `IMPOSSIBLE`
    scores: dict[str, Array]  # each (states, tests)


class Histories:
    """The hypotheses of one prior, and what becomes of them."""

    def __init__(self, prior: Posterior) -> None:
        self.outlook = Outlook(prior.average)
        self.bench, self.worlds = self.outlook.bench, self.outlook.worlds
        ends = np.cumsum([own.size for own in self.worlds]).tolist()
        self.spans = {
            own.belief.branch.name: slice(end - own.size, end)
            for own, end in zip(self.worlds, ends)
        }
        self.count = ends[-1]
        require_within(
            self.count,
            most_floats() / 100,
            "A replay would follow {} hypotheses",
            "Give known= for some links, or limit the number of causes.",
        )
        self.approximate = prior.approximate

    @cached_property
    def features(self) -> tuple[list[str], Array]:
        """Names for the links and the theories, and whether each hypothesis has each."""
        links = list(dict.fromkeys(link for own in self.worlds for link in own.problem.links))
        theories = list(self.spans) if self.outlook.beliefs.mixed else []
        table = np.zeros((self.count, len(links) + len(theories)))
        for k, (own, span) in enumerate(zip(self.worlds, self.spans.values())):
            table[span, list(map(links.index, own.problem.links))] = own.kinds > 0
            if theories:
                table[span, len(links) + k] = 1
        effect = self.bench.effect if self.bench.placing else None
        names = [a if b == effect else f"{a} -> {b}" for a, b in links]
        return [f"P({name})" for name in names + [f"theory: {t}" for t in theories]], table

    def having(self, structure: Any) -> Array:
        """Which hypotheses have a structure, given as for `Posterior.probability`."""
        names = [name for own in self.worlds for name in own.problem.names]
        if isinstance(structure, Hypothesis):
            structure = structure.name if structure.name in names else structure.graph
        if isinstance(structure, str) and names:
            require_known([structure], names, "candidate")
            return np.concatenate([_named(own, structure) for own in self.worlds])
        links, parts = claims.links_in(self.outlook.beliefs, structure), []
        for own in self.worlds:
            fits = np.full(own.size, links.keys() <= set(own.problem.links))
            for link, kinds in zip(own.problem.links, own.kinds.T):
                fits &= np.isin(kinds, LINK_KINDS[links.get(link, False)])
            parts.append(fits)
        return np.concatenate(parts)

    def follow(
        self, trials: Sequence[Any], steps: Array, menu: Menu, scores: Collection[str]
    ) -> Iterator[States]:
        """A state for each step: a place among the distinct ``trials``, or -1 to start afresh."""
        size = sum(own.size * own.nodes for own in self.worlds)
        # An integral's nodes cover only where its own posterior has mass, so they cannot be reused.
        fixed = not any(
            own.belief.rule or own.belief.sample or getattr(own.problem, "source_counts", None)
            for own in self.worlds
        )
        if fixed and size <= most_floats() / 8 and self.outlook.beliefs.system.engine != "pgmpy":
            return self._reweighted(trials, steps.tolist(), menu, scores)
        return self._inferred(trials, steps.tolist(), menu, scores)

    def _reweighted(
        self, trials: Sequence[Any], steps: list[int], menu: Menu, scores: Collection[str]
    ) -> Iterator[States]:
        scorer = Scorer(self.outlook, menu, scores)
        size = sum(own.size * own.nodes for own in self.worlds)
        count = BLOCK // max(size, len(menu))
        if set(scores) != {"gain"}:  # the others read a large table, so more states share a pass
            count = 16 * BLOCK // max(size, self.count * len(menu))
        walks = [_walk(own, trials, steps, max(count, 1), size) for own in self.worlds]
        for logs in zip(*walks):
            tops = [_merged(np.maximum, own) for own in logs]
            peak = restored(np.max([own.max(1) for own in tops], 0))
            shift = np.where(peak > -np.inf, peak, 0)[:, None]
            tops = [own - shift for own in tops]
            for own in logs:
                own -= shift[..., None]
                np.exp(np.maximum(own, FLOOR, out=own), out=own)
            total = np.sum([own.sum((1, 2)) for own in logs], 0)
            states, masses = [], []
            for worlds, own, top in zip(self.worlds, logs, tops):
                own *= 1 / total[:, None, None]
                top -= np.log(total)[:, None]
                masses.append(_merged(np.add, own))
                if worlds.nodes > 1:  # but the floor must not hide how small a mass is
                    np.log(masses[-1], out=top, where=top > FLOOR + 40)
                states.append(worlds.reweighted(own, top))
            yield States(peak + np.log(total), _joined(masses), _joined(tops), scorer(states))

    def _inferred(
        self, trials: Sequence[Any], steps: list[int], menu: Menu, scores: Collection[str]
    ) -> Iterator[States]:
        prior = self.outlook.beliefs
        blank = prior.system.trials
        seen: list[int] = []
        first = state = self._state(self.outlook, menu, scores)
        for step in steps:
            if step < 0:
                seen, state = [], first
            elif state.log_evidence[0] > -np.inf:
                seen.append(step)
                so_far = Trials.coded(trials, seen, [1] * len(seen), blank.names, blank.hidden)
                beliefs = ModelAverage(prior.theory, prior.system._replace(trials=so_far))
                state = self._state(Outlook(beliefs), menu, scores)
            yield state

    def _state(self, outlook: Outlook, menu: Menu, scores: Collection[str]) -> States:
        found = {name: np.zeros((1, len(menu))) for name in scores}
        if outlook.live:
            found = Scorer(outlook, menu, scores)(outlook.worlds)
        self.approximate |= any(belief.approximate for belief, _ in outlook.live)
        logs = self.log_masses(outlook)
        return States(np.array([outlook.beliefs.log_total]), np.exp(logs), logs, found)

    def log_masses(self, outlook: Outlook) -> Array:
        """The log-probability of each hypothesis in a later posterior, as one row."""
        logs = np.full((1, self.count), IMPOSSIBLE)
        for own in outlook.worlds:
            logs[:, self.spans[own.belief.branch.name]] = own.log_masses
        return logs

    def draw(self, structure: Any, rng: np.random.Generator) -> Hypothesis:
        """One of the hypotheses that have a structure, in proportion to their priors."""
        logs = np.where(self.having(structure), self.log_masses(self.outlook)[0], -np.inf)
        if not possible(logs).any():
            raise BadInput(
                f"The theory rules out the structure {structure!r}. For a truth outside it, give "
                "a hypothesis of another theory."
            )
        place = int(draw(logs, rng))
        own, span = next(p for p in zip(self.worlds, self.spans.values()) if place < p[1].stop)
        return Generated(own.belief, own.structure(place - span.start), float(np.exp(logs[place])))


def _walk(
    worlds: JointTable, trials: Sequence[Any], steps: list[int], count: int, size: int
) -> Iterator[Array]:
    """The log joint of each world and the trials so far, ``count`` steps at a time."""
    start = finite(np.concatenate([logs for _, logs in worlds.log_blocks()]))
    table = None
    if len(trials) * size <= most_floats() / 4:
        table = list(finite(worlds.log_chances(trials)))
    last, rest = start, iter(steps)
    while some := list(islice(rest, count)):
        logs = np.empty((len(some), *start.shape))
        for row, step in zip(logs, some):
            if step < 0:
                row[:] = start
            elif table:
                np.add(last, table[step], out=row)
            else:
                np.add(last, finite(worlds.log_chances([trials[step]])[0]), out=row)
            last = row
        last = last.copy()
        yield logs


def _merged(merge: np.ufunc, worlds: Array) -> Array:
    """Merge over the nodes. With only one, NumPy would make a slow copy."""
    return worlds[..., 0] if worlds.shape[-1] == 1 else merge.reduce(worlds, -1)


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, 1)


def _named(worlds: JointTable, name: str) -> Array:
    if name not in worlds.problem.names:
        return np.zeros(worlds.size, bool)
    return np.array([structure == name for structure in worlds.structures])
