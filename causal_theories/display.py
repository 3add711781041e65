"""How results show themselves in a notebook."""

from __future__ import annotations

from html import escape

import pandas as pd

_MOST_ROWS = 20  # about what fits on a screen
_WIDEST_CELL = 200  # characters: enough for a form with its priors


def html_table(
    caption: str, table: pd.DataFrame | pd.Series, index: bool = True, digits: int | None = None
) -> str:
    """A caption above a small table, in which the user's names stay text."""
    body = f"<p>{escape(caption)}</p>"
    if len(table):
        rounded = None if digits is None else f"{{:.{digits}f}}".format
        with pd.option_context("display.max_colwidth", _WIDEST_CELL):
            body += pd.DataFrame(table).to_html(
                index=index, max_rows=_MOST_ROWS, na_rep="", float_format=rounded
            )
    # These classes stop a notebook from typesetting a name such as $x$ as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
