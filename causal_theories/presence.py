"""Which causes are on, for many cases and many hypotheses at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .numerics import Array


class Presence(Mapping[str, Array]):
    """The ``on`` that a form gets: for each possible cause, whether it is a cause and is on.

    Each entry is (cases, batch). They are kept as two factors, so that a weighted sum over the
    causes is one matrix product. ``values`` is (cases, causes), and ``is_cause`` (causes, batch).
    """

    def __init__(self, causes: Sequence[str], values: Array, is_cause: Array) -> None:
        self._places = {cause: place for place, cause in enumerate(causes)}
        self._values, self._is_cause = values, is_cause

    def __getitem__(self, cause: str) -> Array:
        place = self._places[cause]
        return (self._values[:, place, None] * self._is_cause[place]).astype(int)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def total(self, weights: Array) -> Array:
        """The sum of ``weights``, as (causes, batch), over the causes that are on."""
        if not self._is_cause.all():
            weights = weights * self._is_cause
        return self._values @ weights
