"""Progress bars that show only where someone is watching."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

_DELAY = 1.0  # seconds before a bar appears, so that quick calls leave no trace


def progress_bar(total: float, description: str, unit: str | None = None) -> tqdm:
    """A bar on a terminal or in a notebook. It writes nothing to a file or a pipe.

    Use it in a ``with`` block, and call its ``update``. Without a ``unit`` it shows no counts, and
    no estimate of the time left.
    """
    from tqdm import tqdm

    # A notebook's stream is no terminal, but redraws a line like one. So it needs no widgets.
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return tqdm(
        total=total,
        desc=description,
        unit=unit or "",
        bar_format=None if unit else "{l_bar}{bar}| {elapsed}",
        disable=False if in_notebook else None,  # None asks whether the stream is a terminal
        delay=_DELAY,
        leave=False,
        miniters=0,
    )
