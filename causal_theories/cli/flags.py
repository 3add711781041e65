"""Groups of flags that several commands share. Each is a decorator that loads its flags' values.

==================  ===========================================================================
Decorator           Arguments that the command receives
==================  ===========================================================================
``trial_flags``     ``trials``, and ``by``: the column of participants, or None for one learner
``object_flags``    ``objects`` and ``known``, as `infer` takes them
``theory_flags``    ``theory``, trained if there were training trials
``output_flags``    ``output``, an `Output`
``test_flags``      ``tests``, which is None for all, and ``about``
==================  ===========================================================================
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import click

from ..errors import BadInput
from ..evidence.kinds import Trial
from ..evidence.tests import parse_tests
from ..files import read_features
from ..theories.system import as_objects
from . import values
from .messages import plain_errors
from .overwriting import protect

Decorator: TypeAlias = Callable[[Any], Any]


def flag_group(load: Callable[..., Mapping[str, object]], *flags: Decorator) -> Decorator:
    """A decorator that adds flags to a command, and gives it what ``load`` makes of them."""

    def add_flags(command: Any) -> Any:
        for flag in reversed(flags):
            command = flag(command)
        return command

    names = [str(parameter.name) for parameter in add_flags(click.Command("")).params]

    def decorator(command: Callable[..., None]) -> Any:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            loaded = load(**{name: given.pop(name) for name in names})
            command(**given, **loaded)

        return add_flags(run)

    return decorator


def flag_for(keyword: str) -> str:
    """The flag that is spelt like a Python keyword."""
    return "--" + keyword.replace("_", "-")


def names_flag(flag: str, help: str, read: Callable[[str], object] = values.names) -> Decorator:
    """A flag that takes names with commas between them."""
    return click.option(flag, type=read, metavar="NAMES", help=help)


def objects_from(listed: object, features: str | None, prefix: str = "--") -> object:
    """The objects that were listed, or those of a file of features, which no output may replace."""
    if features is None:
        return listed
    if listed:
        raise BadInput(f"{prefix}features lists the objects. Drop {prefix}objects.")
    if not Path(features).expanduser().is_file():
        raise BadInput(f"There is no file {features!r}. Check the path after {prefix}features.")
    protect(features)
    column = click.get_current_context().params["features_column"]
    with plain_errors(objects="--features-column"):
        return as_objects(read_features(Path(features), column))


def _load_objects(
    objects: object, features: str | None, features_column: str | None, known: object
) -> dict[str, object]:
    if features_column and not (features or click.get_current_context().params["train_features"]):
        raise BadInput("--features-column is for a file of features. Add --features FILE.")
    return {"objects": objects_from(objects, features), "known": known}


object_flags = flag_group(
    _load_objects,
    click.option(
        "--features", metavar="FILE", help="All objects, a row each, with their features."
    ),
    click.option("--features-column", metavar="COLUMN", help="That file's column of names."),
    names_flag("--objects", "All objects, tried or not: A,B,C or name=type,...", values.objects),
    names_flag("--known", "Known causes or links: A=yes,B=no or 'x->y=yes'.", values.known),
)


def _load_tests(tests: tuple[str, ...], about: str) -> dict[str, object]:
    parsed: list[Trial] = []
    for text in tests:
        parsed += parse_tests(text)[0]
    return {"tests": parsed or None, "about": about}


test_flags = flag_group(
    _load_tests,
    click.option(
        "--test",
        "tests",
        multiple=True,
        metavar="TEST",
        help="Only these can be run: 'A AB', or x=1,y=0. Repeat it for more.  [default: all]",
    ),
    click.option(
        "--about",
        default="all",
        metavar="WHAT",
        help="What to learn: all, structure, form, a link as in 'x->y', or a variable's effects."
        "  [default: all]",
    ),
)
