"""The alternatives from which people report a whole structure, and the ways to spell one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, permutations
from typing import Any, TypeVar

from ..errors import BadInput
from ..evidence.names import EFFECT, label
from ..evidence.notation import Link, parse_links, parse_objects
from ..numerics import require_within

Spelling = frozenset[tuple[Link, bool]]
"""What all the ways to write one structure share: its links, and whether each prevents."""

_Item = TypeVar("_Item")
_MOST_CAUSES = 10  # which make 1,024 sets
_MOST_VARIABLES = 4  # which make 543 graphs. Five make 29,281.


def as_structures(given: Any, objects: Sequence[str], has_variables: bool) -> dict[str, Any]:
    """The alternatives by label. ``"all"`` is every set of causes, or on a graph every DAG."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {str(name): claim for name, claim in given.items()}
    if isinstance(given, Iterable) and not isinstance(given, str):
        return {str(name): name for name in given}
    if given != "all":
        raise BadInput(f"structures= takes a mapping, a list of names or 'all', not {given!r}.")
    size, mend = "structures='all' has {} objects", "List the structures that were offered."
    if has_variables and EFFECT not in objects:
        require_within(len(objects), _MOST_VARIABLES, size, mend)
        return dict(_labelled_dags(tuple(objects)))
    causes = [name for name in objects if name != EFFECT]
    require_within(len(causes), _MOST_CAUSES, size, mend)
    return {label(some): frozenset(some) for some in _subsets(causes)}


def _subsets(items: Sequence[_Item]) -> Iterator[tuple[_Item, ...]]:
    for size in range(len(items) + 1):
        yield from combinations(items, size)


@lru_cache(maxsize=16)  # each of a log's episodes offers the same ones
def _labelled_dags(variables: tuple[str, ...]) -> dict[str, frozenset[Link]]:
    return {_graph_label(links): frozenset(links) for links in _all_dags(variables)}


def _all_dags(variables: Sequence[str]) -> list[tuple[Link, ...]]:
    """Sparsest first. A DAG is any subset of the links that run forward in some order."""
    dags = {
        tuple(sorted(links))
        for order in permutations(variables)
        for links in _subsets(list(combinations(order, 2)))
    }
    return sorted(dags, key=lambda links: (len(links), links))


def _graph_label(links: Iterable[Link]) -> str:
    return ", ".join(map("->".join, links)) or label([])


def spelling(structure: Any) -> Spelling | None:
    """Of notation, a graph, or a set of causes or links. None for a name or a statement.

    >>> spelling("y->z, x->y") == spelling("x -> y -> z"), spelling("BA") == spelling({"A", "B"})
    (True, True)
    """
    if isinstance(structure, str):
        with suppress(BadInput):
            links = parse_links(structure)
            if links is None:
                return spelling(_causes_in(structure))
            return frozenset((link, sign == "preventive") for link, sign in links.items())
        return None
    if isinstance(structure, set | frozenset | list | tuple):
        items = (item if isinstance(item, tuple) else (item, EFFECT) for item in structure)
        return frozenset(((str(a), str(b)), "preventive" in sign) for a, b, *sign in items)
    from networkx import DiGraph

    if isinstance(structure, DiGraph):
        edges = structure.edges(data="sign")
        return frozenset(((str(a), str(b)), sign == "preventive") for a, b, sign in edges)
    return None


def _causes_in(text: str) -> set[str]:
    """Read ``AB`` or ``{A, B}``, or a list with no braces, as a log has it: ``A, B``."""
    is_bare_list = "," in text and "{" not in text
    return set(parse_objects(f"{{{text}}}" if is_bare_list else text))


def labels_by_spelling(structures: Mapping[str, Any]) -> dict[Spelling, str]:
    """Each alternative's label, under its spelling. One that several share names none of them."""
    found: dict[Spelling, list[str]] = {}
    for name, claim in structures.items():
        spelt = spelling(claim)
        if spelt is None:
            spelt = spelling(name)
        if spelt is not None:
            found.setdefault(spelt, []).append(name)
    return {spelt: names[0] for spelt, names in found.items() if len(names) == 1}
