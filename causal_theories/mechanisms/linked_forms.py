"""A form as a conditional, where the causes may differ from one hypothesis to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import BadInput
from ..forms import Form, LinkedForm, NoisyOr
from ..networks.states import BINARY, States, meaning
from ..numerics import Array, log_complement, stacked
from ..presence import Presence
from .arrays import not_by_case
from .conditionals import Cases, Conditional


class FormConditional(Conditional):
    """A form. ``is_cause`` is (possible causes, batch): which of them are causes."""

    def __init__(self, name: str, linked: LinkedForm) -> None:
        self.name, self.causes = name, tuple(linked.causes)
        require_numbers(name, linked.form)
        self.form: Form = linked.form.at(name, self.causes)
        self.is_cause = self._flags(linked.causes)

    def _flags(self, causes: Mapping[str, Any]) -> Array:
        if all(flag is True for flag in causes.values()):
            return np.ones((len(causes), 1))
        rows = [self._row(cause, flag) for cause, flag in causes.items()]
        if len({row.size for row in rows} - {1}) > 1:
            raise not_by_case(f"The mechanism of {self.name!r}")
        flags = stacked(rows)
        if (wrong := flags * (1 - flags) != 0).any():
            cause = self.causes[np.argwhere(wrong)[0, 0]]
            raise BadInput(
                f"Whether {cause!r} causes {self.name!r} is {flags[wrong][0]:g}, but it must be a "
                "yes or a no. Draw it with choose, or give it to the form as a strength."
            )
        return flags

    def _row(self, cause: str, flag: Any) -> Array:
        try:
            return np.asarray(meaning(flag) if isinstance(flag, str) else flag, float).reshape(
                1, -1
            )
        except (TypeError, ValueError):
            raise BadInput(
                f"Whether {cause!r} causes {self.name!r} must be a yes or a no, not {flag!r}."
            ) from None

    @property
    def is_plain(self) -> bool:
        return self.is_cause.shape[1] == 1 and not self.form.has_arrays

    @cached_property
    def totals(self) -> Array:
        """The number of causes, for each of the batch."""
        return self.is_cause.sum(0).astype(np.intp)

    def states(self, example: Cases) -> States:
        return BINARY

    def log_probabilities(self, cases: Cases) -> Sequence[Array]:
        present = (cases.matrix @ self.is_cause).astype(np.intp)
        on = Presence(self.causes, cases.matrix, self.is_cause) if self.form.individual else present
        no, yes = self.form.response(on, self.totals - present)
        shape = np.broadcast_shapes(np.shape(no), np.shape(yes), (cases.count, 1))
        return np.broadcast_to(no, shape), np.broadcast_to(yes, shape)

    def log_likelihood(self, cases: Cases, outcomes: Array) -> Array:
        """Logs are most of the cost, so each way takes as few as it can."""
        if self.by_count is not None:
            # A cause adds 1 to the flat place if it is absent, and a row's length if it is present.
            size = len(self.causes) + 1
            places = (1 + cases.matrix * (size - 1)) @ self.is_cause
            places += outcomes[:, None] * size**2
            return self.by_count.take(places.astype(np.intp))
        if not self.form.individual:
            return self._by_count_in_batch(cases, outcomes)
        if type(self.form) is NoisyOr and self.form.is_seen_exactly:
            logs = self.form.log_failure(Presence(self.causes, cases.matrix, self.is_cause))
            occurred = np.flatnonzero(outcomes)
            logs[occurred] = log_complement(logs[occurred])
            return logs
        return super().log_likelihood(cases, outcomes)

    @cached_property
    def by_count(self) -> Array | None:
        """log P(state), as (state, present, absent), if it is the same throughout the batch."""
        if self.form.individual or self.form.has_arrays:
            return None
        counts = np.arange(len(self.causes) + 1)
        logs = self.form.response(counts[:, None], counts)
        return np.array([np.broadcast_to(each, (len(counts), len(counts))) for each in logs])

    def _by_count_in_batch(self, cases: Cases, outcomes: Array) -> Array:
        """Tabulate (state, present, batch), for the counts that these cases can reach."""
        present = (cases.matrix @ self.is_cause).astype(np.intp)
        counts = np.arange(present.max(initial=0) + 1)[:, None]
        logs = self.form.response(
            np.minimum(counts, self.totals), np.maximum(self.totals - counts, 0)
        )
        table = np.concatenate(np.broadcast_arrays(*logs, counts + self.totals)[:2])
        batch = table.shape[1]
        return table.take((present + outcomes[:, None] * len(counts)) * batch + np.arange(batch))


def require_numbers(name: str, form: Form) -> None:
    """Refuse a form that was made with a prior after the theory's own priors were found."""
    if form.slots:
        raise BadInput(
            f"The form of {name!r} has a prior on its {form.slots[0].name}. Make that a field of "
            "the theory, or in generate draw it with choose."
        )
