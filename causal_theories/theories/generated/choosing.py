"""Run a theory's ``generate``, answering each ``choose`` from a state.

This is the trace of a probabilistic program with named random choices (Wingate, Stuhlmüller &
Goodman 2011), for a whole batch of hypotheses at once. The first run finds the sites. Every later
run must meet the same ones.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import BadInput, require_entries
from ...mechanisms.arrays import named, not_by_case
from ...numerics import Array
from ..system import Objects
from .distributions import Distribution, Options, Partition, as_distribution
from .partitions import from_rows, leads, log_concentration_term, log_size_term, seated
from .sites import WHOLE_SYSTEM, Chosen, Kinds, Site, State, items_of

Drawer = Callable[[Distribution, tuple[int, ...]], Array]
"""Gives a state of some shape from a prior."""

_Priors = list[tuple[slice, Distribution]]  # some of a block's items, and their prior


class Request(NamedTuple):
    """What to run a theory on.

    Attributes
    ----------
    state
        The choices. A site that it lacks is drawn from its prior.
    fresh
        For some sites, which entries of the state to draw from the prior too.
    drawer
        What draws them, if not ``rng``.
    """

    batch: int
    state: State
    fresh: Mapping[str, Array] = {}
    rng: np.random.Generator | None = None
    drawer: Drawer | None = None


class Chooser:
    """The ``choose`` that a theory is given, and the record of what it has answered.

    Attributes
    ----------
    state
        The choices so far.
    values
        What the theory was given for each choice, in the newest system.
    fields
        The theory's uncertain fields, as it was given them.
    log_weights
        For each site, the log prior of each entry of its state. For a partition it has one row,
        which leaves out `log_size_term`.
    counted
        For a shared site, which items count towards the prior: the first to hold each value.
    concentrations
        That of each partition.
    """

    def __init__(self, sites: dict[str, Site], request: Request, finding: bool = False) -> None:
        """With ``finding``, the sites are filled in as they are met."""
        self.sites, self.request, self.finding = sites, request, finding
        self.state: State = {}
        self.log_weights: State = {}
        self.counted: State = {}
        self.concentrations: State = {}
        self.values: dict[str, Any] = {}
        self.fields: dict[Hashable, Array] = {}
        self._rows: dict[str, list[Array]] = {}  # the values of each site, in all the systems
        self.system = -1

    def begin(self, objects: Objects) -> None:
        """Start on the next system."""
        self.system, self.objects, self.values = self.system + 1, objects, {}

    def end(self) -> None:
        """Check that the system's run made every choice."""
        for name in self.sites:
            if name not in self.values:
                raise _changed(name)

    def __call__(self, name: str, prior: Any, each: Any = None) -> Any:
        """Make a choice: one for the system, or one for ``each`` of some items."""
        if not isinstance(name, str):
            raise BadInput(
                f"choose takes a name first, as in choose('blicket', 0.3), not {name!r}."
            )
        if name in self.values:
            raise BadInput(f"There are two choices called {name!r}. Rename one, or use each=.")
        what = f"the choice {name!r}"
        items, partitions = items_of(each, what)
        if isinstance(prior, Partition):
            if each is None or partitions:
                raise BadInput(f"The partition {name!r} needs a list of items in each=.")
            site = self._site(name, items, (), None)
            self.values[name] = self._partition(site, np.asarray(prior.concentration))
            return self.values[name]
        priors = _priors(prior, items, what)
        rows = self._values(self._site(name, items, partitions, priors), priors)
        self.values[name] = named(rows[0], what) if each is None else Chosen(name, items, rows)
        return self.values[name]

    # The prior of what was chosen.

    @cached_property
    def log_prior(self) -> Array:
        """Of the choices that are not clamped."""
        total = np.zeros(self.request.batch)
        for name, site in self.sites.items():
            total += self.summed(name, self.log_weights[name])
            if site.is_partition:
                total += log_size_term(self.state[name])
        return total

    def summed(self, name: str, by_item: Array) -> Array:
        """The sum of something over those items of a site that count towards `log_prior`."""
        site = self.sites[name]
        if name in self.counted:
            return np.where(self.counted[name], by_item, 0).sum(0)
        return (by_item[site.free] if site.clamped else by_item).sum(0)

    def log_seen(self) -> Array:
        """The log-probability of each thing that is seen, as (things, batch)."""
        rows = [np.zeros((0, self.request.batch))]
        for name, site in self.sites.items():
            if site.clamped:
                rows.append(self.log_weights[name][list(site.clamped)])
            elif site.seen:
                # One row for each contradiction, so that a sampler can count its way down.
                wrong = site.disagreements(self.state[name]) > np.arange(len(site.seen))[:, None]
                rows.append(np.where(wrong, -np.inf, 0))
        return np.vstack(rows)

    # One choice.

    def _site(
        self,
        name: str,
        items: tuple[Hashable, ...],
        partitions: tuple[Kinds, ...],
        priors: _Priors | None,
    ) -> Site:
        """The site of a choice. It is checked against the first run, or added to on that run."""
        options: list[Options | None] = [None] * len(items)
        if priors is not None:
            options = [prior.options for some, prior in priors for _ in items[some]]
        shape = (priors is None, tuple(kinds.name for kinds in partitions))
        if self.finding and self.system == 0:
            self.sites[name] = Site(name, *shape, members=[[] for _ in partitions])
        site = self.sites.get(name)
        if site is None or (site.is_partition, site.partitions) != shape:
            raise _changed(name)
        if self.finding:
            site.extend(items, options, partitions, self.objects)
        known = [site.options[place] for place in site.places[self.system]]
        if site.blocks[self.system] != items or known != options:
            raise _changed(name)
        return site

    def _partition(self, site: Site, concentration: Array) -> Kinds:
        name, request, places = site.name, self.request, site.places[self.system]
        if concentration.size not in (1, request.batch):
            raise not_by_case(f"The concentration of {name!r}")
        earlier = self.state.get(name, np.zeros((0, request.batch), np.intp))
        more = sum(place >= len(earlier) for place in places)
        if name in request.state:
            leaders = request.state[name][: len(earlier) + more]
        else:
            assert request.rng is not None
            leaders = seated(earlier, more, concentration, request.rng)
        self.state[name], self.concentrations[name] = leaders, concentration
        self.log_weights[name] = log_concentration_term(leaders, concentration)[None]
        return Kinds(name, site.blocks[self.system], places, leaders)

    def _values(self, site: Site, priors: _Priors) -> list[Array]:
        name, batch, places = site.name, self.request.batch, site.places[self.system]
        if any(prior.batch not in (1, batch) for _, prior in priors):
            raise not_by_case(f"The prior of the choice {name!r}")
        start = len(self.state.get(name, ()))
        is_new = [place >= start for place in places]
        stop, priors = start + sum(is_new), _of_new_items(priors, is_new)
        leaders = site.leaders(self.state, stop)
        state = self._joined(self.state, name, self._block(site, priors, start, stop))
        if leaders is not None:
            self.counted[name] = leads(leaders)
            if name in self.request.fresh or name not in self.request.state:
                state = from_rows(state, leaders)  # the items of a kind were drawn apart
        self.state[name] = state

        block, logs, rows = state[start:], [], self._rows.setdefault(name, [])
        for some, prior in priors:
            logs.append(prior.log_weights(block[some]))
            rows.extend(prior.values(block[some], logs[-1]))
        together = logs[0] if len(logs) == 1 else np.vstack([np.zeros((0, batch)), *logs])
        self.log_weights[name] = self._joined(self.log_weights, name, together)
        return [rows[place] for place in places]

    def _block(self, site: Site, priors: _Priors, start: int, stop: int) -> Array:
        """This system's part of a site's state, with whatever is fresh drawn from the prior."""
        request, name = self.request, site.name
        if name in request.state and name not in request.fresh:
            return request.state[name][start:stop]
        block = np.empty((stop - start, request.batch), float if site.is_numeric else np.intp)
        fresh = np.ones(block.shape, bool)
        if name in request.state:
            block[:], fresh = request.state[name][start:stop], request.fresh[name][start:stop]
        for some, prior in priors:
            rows = np.arange(len(block))[some][fresh[some].any(1)]
            if len(rows):
                block[rows] = np.where(fresh[rows], self._draw(prior, len(rows)), block[rows])
        for item, seen in site.clamped.items():
            if start <= item < stop:
                block[item - start] = seen
        return block

    def _draw(self, prior: Distribution, rows: int) -> Array:
        request = self.request
        if request.drawer is not None:
            return request.drawer(prior, (rows, request.batch))
        assert request.rng is not None
        return prior.draw((rows, request.batch), request.rng)

    @staticmethod
    def _joined(record: State, name: str, block: Array) -> Array:
        return np.vstack([record[name], block]) if name in record else block


def _priors(prior: Any, items: tuple[Hashable, ...], what: str) -> _Priors:
    """One prior for all the items, or one for each."""
    if not isinstance(prior, Mapping | pd.Series):
        return [(slice(None), as_distribution(prior, what))] if items else []
    if items == (WHOLE_SYSTEM,):
        raise BadInput(
            f"The prior of {what} is a mapping, which gives each item its own and so needs each=. "
            "For weights by value, write Discrete({...})."
        )
    require_entries(items, prior.keys(), f"The prior of {what}")
    return [
        (slice(place, place + 1), as_distribution(prior[item], f"{what} for {item!r}"))
        for place, item in enumerate(items)
    ]


def _of_new_items(priors: _Priors, is_new: list[bool]) -> _Priors:
    """An item that an earlier system had was drawn there, and needs no prior here."""
    if all(is_new):
        return priors
    if len(priors) == 1:
        return priors if any(is_new) else []
    kept = compress((prior for _, prior in priors), is_new)
    return [(slice(place, place + 1), prior) for place, prior in enumerate(kept)]


def _changed(name: str) -> BadInput:
    return BadInput(
        f"The choice {name!r} changed from one call of generate to the next. Make the same choices "
        "every time, for the same items and with the same possible values. Only their "
        "probabilities may vary."
    )
