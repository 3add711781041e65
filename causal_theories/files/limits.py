"""How much a reader takes before it refuses."""

from __future__ import annotations

from ..errors import TooLarge

MAX_BYTES = 10**9
"""Of a file, once unpacked. The whole of it is held in memory, several times over."""

MAX_CELLS = 10**8
"""Of a table. Each cell takes a pointer of 8 bytes, besides its text."""


def check_bytes(name: str, size: int) -> None:
    """Refuse a file that has too many bytes."""
    _check(name, size, MAX_BYTES, "bytes")


def check_cells(name: str, size: int) -> None:
    """Refuse a table that has too many cells."""
    _check(name, size, MAX_CELLS, "cells")


def _check(name: str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise TooLarge(
            f"{name} holds at least {size:,} {unit}, and the limit is {limit:,}. Split it, or "
            "drop the columns that you do not need."
        )
