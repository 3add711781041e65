"""Writing a report's files into a folder, without replacing anything but an earlier report.

The last line of a report's page lists the SHA-256 digest of each of its files. A file is replaced
only if it still has that digest, so nobody's own file, and no edit to a report, is ever lost.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from ..errors import BadInput
from ..files import atomic_write
from .first_format import files_of_first_format

PAGE = "index.html"

_LISTING = "<!-- causal-theories report: {} -->\n"
_LISTED_PAGE = re.compile(rb"(?P<page>.*\n)<!-- causal-theories report: (?P<list>{.*}) -->\n", re.S)


def as_folder(out: str | os.PathLike[str]) -> Path:
    """Refuse, before any work is done, a path that cannot take a report."""
    folder = Path(out).expanduser()
    _earlier_report(folder)
    return folder


def replace_report(folder: Path, page: bytes, others: Mapping[str, bytes]) -> Path:
    """Write a page and its other files, by their paths within the folder. Returns the page.

    Every file is checked before any is written, and none is replaced until all are complete.
    """
    earlier = _earlier_report(folder)
    for name, content in others.items():
        path = folder / name
        _require_room(path)
        if path.exists() and _digest_of(path) not in (earlier.get(name), _digest(content)):
            raise _not_ours(path)

    # Files of an earlier report that this one leaves alone stay listed, for the next to replace.
    digests = earlier | {name: _digest(content) for name, content in {**others, PAGE: page}.items()}
    listing = _LISTING.format(json.dumps(digests, sort_keys=True)).encode()
    with ExitStack() as drafts:
        for name, content in {PAGE: page + listing, **others}.items():
            drafts.enter_context(atomic_write(folder / name)).write_bytes(content)
    return folder / PAGE


def _require_room(path: Path) -> None:
    """Refuse a path at which no ordinary file can be written."""
    if path.is_symlink():
        raise BadInput(f"{path} is a link, and a report never writes through one. Remove it.")
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Move it, or choose another folder for the report.")
    if path.exists() and not path.is_file():
        raise _not_ours(path)
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not nearest.is_dir():
        raise BadInput(f"{nearest} is a file, and a report needs a folder. Choose another path.")
    for place in (nearest, path):
        if place.exists() and not os.access(place, os.W_OK):
            raise BadInput(f"{place} is read-only. Choose another folder.")


def _earlier_report(folder: Path) -> dict[str, str]:
    """The digest that each file of the folder's report should have. Any other page is refused."""
    path = folder / PAGE
    _require_room(path)
    if not path.exists():
        return {}
    content = _read(path)
    if listed := _LISTED_PAGE.fullmatch(content):
        try:
            digests = json.loads(listed["list"])
        except ValueError:
            raise _not_ours(path) from None
        if digests.get(PAGE) == _digest(listed["page"]):
            return digests
    elif (names := files_of_first_format(folder, content.decode(errors="replace"))) is not None:
        return {name: _digest_of(folder / name) for name in names}
    raise _not_ours(path)


def _not_ours(path: Path) -> BadInput:
    return BadInput(
        f"{path} is not part of an earlier report, or was changed since, so it is not replaced. "
        "Move it, or choose another folder. Nothing was written."
    )


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Choose another folder.") from error


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_of(path: Path) -> str:
    return _digest(_read(path))
