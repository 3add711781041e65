"""Fill in a posterior for each person and setting: in batches where that works, or else singly."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from ..errors import CausalError, ImpossibleEvidence, NotConverged, TooLarge
from ..evidence.notation import Link
from ..inference import Posterior
from ..inference.summaries import link_errors, link_probabilities
from ..numerics import Array, most_floats, require_within
from ..progress import progress_bar
from ..theories.base import Theory
from ..theories.system import System
from . import batched
from .people import People
from .settings import Settings, taught, untaught, with_values


class Results:
    """Each array is (people, settings). A cell with no answer is NaN in ``log_evidence``.

    Attributes
    ----------
    links, theories
        The probability of each.
    approximate, errors, largest_error
        Which cells were sampled, with the standard error of each link and `Posterior.error`.
    failures
        Why a cell, as (person, setting), has no answer.
    """

    effect: str | None = None

    def __init__(self, theory: Theory, settings: Settings, people: People, system: System) -> None:
        self.theory, self.settings, self.people, self.system = theory, settings, people, system
        self.shape = (people.count, len(settings.labels))
        self.links: dict[Link, Array] = {}
        self.theories: dict[str, Array] = {}
        self.errors: dict[Link, Array] = {}
        self.failures: dict[tuple[int, int], CausalError] = {}
        self._require_room(len(system.objects))
        self.log_evidence = np.full(self.shape, np.nan)
        self.approximate, self.largest_error = np.zeros(self.shape, bool), np.zeros(self.shape)

    def _require_room(self, columns: int) -> None:
        size = self.shape[0] * self.shape[1] * (columns + 1)
        require_within(size, most_floats(), "The table would hold {} numbers", "Sweep in parts.")

    def _system_of(self, person: int) -> System:
        return self.system._replace(trials=self.people.trials(person))

    def _store(self, cells: Any, found: batched.Posteriors) -> None:
        self.log_evidence[cells], self.effect = found.log_evidence, found.effect
        self._store_columns(self.links, cells, found.links)
        self._store_columns(self.theories, cells, found.theories)

    def _store_columns(self, columns: dict[Any, Array], cells: Any, new: dict[Any, Any]) -> None:
        if new.keys() - columns.keys():
            self._require_room(len(columns.keys() | new.keys()))
        for key, values in new.items():
            if key not in columns:
                columns[key] = np.zeros(self.shape)
            columns[key][cells] = values

    def fill_in_batches(self) -> None:
        """Along the longer of the two axes, and then along the other for what that left."""
        passes = [self._batch_settings, self._batch_people]
        for fill in passes if self.shape[1] >= self.shape[0] else reversed(passes):
            fill()

    def _batch_settings(self) -> None:
        def batch(person: int) -> batched.Posteriors:
            return batched.at_settings(self.theory, self.settings, self._system_of(person))

        self._each_line(self.log_evidence, batch, lambda person: person)

    def _batch_people(self) -> None:
        def batch(setting: int) -> batched.Posteriors:
            return batched.for_people(self._theory_at(setting), self.people, self.system)

        self._each_line(self.log_evidence.T, batch, lambda setting: (slice(None), setting))

    def _each_line(
        self,
        log_evidence: Array,
        batch: Callable[[int], batched.Posteriors],
        cells: Callable[[int], Any],
    ) -> None:
        """Batch each row of ``log_evidence`` that is wholly unanswered, until one cannot be."""
        if log_evidence.shape[1] < 2:
            return
        lines = np.flatnonzero(np.isnan(log_evidence).all(1)).tolist()
        with (
            suppress(*batched.REFUSALS),
            progress_bar(len(lines) if len(lines) > 1 else None, "Sweep") as bar,
        ):
            for line in lines:
                with suppress(ImpossibleEvidence):  # in training, at this line's values alone
                    self._store(cells(line), batch(line))
                bar.update()

    def _theory_at(self, setting: int) -> Theory:
        return with_values(self.theory, self.settings.at(setting), taught)

    def fill_singly(self, left: Array, keep_going: bool = False) -> None:
        """Infer these cells. A cell that is too large or too hard raises, unless ``keep_going``."""
        settings = np.flatnonzero(left.any(0)).tolist()
        for setting in settings:  # so that a bad value is refused before any long wait
            with_values(self.theory, self.settings.at(setting), untaught)
        with progress_bar(int(left.sum()), "Sweep", "row") as bar:
            for setting in settings:
                alike: dict[Hashable, list[int]] = {}
                for person in np.flatnonzero(left[:, setting]).tolist():
                    alike.setdefault(self.people.history(person), []).append(person)
                theory = cache(partial(self._theory_at, setting))
                for people in alike.values():
                    try:
                        self._store_posterior(
                            (people, setting), Posterior(theory(), self._system_of(people[0]))
                        )
                    except (ImpossibleEvidence, NotConverged, TooLarge) as error:
                        if isinstance(error, ImpossibleEvidence):
                            self.log_evidence[people, setting] = -np.inf
                        elif not keep_going:
                            error.args = (f"{self._place(people[0], setting)}{error}",)
                            raise
                        # Its traceback would keep alive all that the inference held.
                        self.failures |= {(p, setting): error.with_traceback(None) for p in people}
                    bar.update(len(people))

    def _store_posterior(self, cells: Any, posterior: Posterior) -> None:
        average = posterior.average
        possible = {link: 0.0 for belief in average.all for link in belief.problem.links}
        links: dict[Link, Any] = possible | link_probabilities(average)
        theories = posterior.theories().to_dict() if average.mixed else {}
        effects = {belief.problem.effect for belief in average.all}
        effect = effects.pop() if len(effects) == 1 else None
        evidence = np.array(float(posterior.log_evidence))
        self._store(cells, batched.Posteriors(evidence, links, theories, effect))
        if posterior.approximate:
            self.approximate[cells] = True
            self._store_columns(self.errors, cells, link_errors(average))
            self.largest_error[cells] = posterior.error

    def _place(self, person: int, setting: int) -> str:
        """The start of a message about one cell."""
        parts = []
        for labels, place in ((self.people.labels, person), (self.settings.labels, setting)):
            if labels is not None and labels.names[0] is not None:
                row = labels.to_frame().iloc[[place]].to_dict("records")[0]
                parts += [f"{name} {value!r}" for name, value in row.items()]
        return f"For {', '.join(parts)}: " if parts else ""
