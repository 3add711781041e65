"""A graph as a set of links that also knows their signs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from .notation import Link, label_links


class SignedLinks(frozenset[Link]):
    """A frozenset of (cause, effect) pairs, with the sign of each in ``signs``.

    Two of them are equal only if their signs are too. A plain set leaves the signs open.

    >>> helps, blocks = (SignedLinks({("x", "y"): s}) for s in ("generative", "preventive"))
    >>> blocks, ("x", "y") in blocks, helps == blocks
    ({x -| y}, True, False)
    """

    signs: Mapping[Link, str]

    def __new__(cls, signs: Mapping[Link, str]) -> Self:
        links = super().__new__(cls, signs)
        links.signs = dict(signs)
        return links

    def __eq__(self, other: object) -> bool:
        if isinstance(other, SignedLinks):
            return self.signs == other.signs
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = frozenset.__hash__

    def __reduce__(self) -> tuple[type[Self], tuple[Mapping[Link, str]]]:
        return type(self), (self.signs,)

    def __repr__(self) -> str:
        return f"{{{label_links(self.signs)}}}"
