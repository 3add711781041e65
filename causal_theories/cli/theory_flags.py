"""The flags that give the theory: a blicket theory's parts or a Python file, and its training."""

from __future__ import annotations

import dataclasses
import inspect
import re
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click import option

from .. import forms
from ..errors import BadInput, listing, require_known
from ..inference import infer
from ..theories.base import Theory
from ..theories.blickets.theory import BlicketTheory
from . import values
from .flags import Decorator, flag_for, flag_group, names_flag, objects_from
from .messages import THEORY_MODULE, Refusal, plain_errors
from .output import prints_to_stderr
from .overwriting import protect, protecting_what_is_read
from .trial_flags import load_trials, several_participants

_POOL = "To give all the training to one learner, pass --pool."

FORMS: dict[str, Any] = {
    "activation": forms.ActivationLaw,
    "threshold": forms.Threshold,
    "all-causes": forms.AllCauses,
    "noisy-or": forms.NoisyOr,
    "noisy-and-not": forms.NoisyAndNot,
    "linear": forms.Linear,
    "sigmoid": forms.Sigmoid,
    "by-count": forms.ByCount,
}


def _theory_from_file(given: str) -> Theory:
    """Run ``file.py`` and take its theory ``name``, given ``file.py:name``."""
    file, name = given.rsplit(":", 1) if re.search(r":\w*$", given) else (given, "")
    path = Path(file).expanduser()
    if not path.is_file():
        raise BadInput(f"There is no file {file!r}. Write --theory file.py:name.")
    protect(path)
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    try:
        with prints_to_stderr(), protecting_what_is_read():
            defined = runpy.run_path(str(path), run_name=THEORY_MODULE)
    except SyntaxError as error:
        raise Refusal(f"{error.filename or file}, line {error.lineno}: {error.msg}") from None
    theories = {key: item for key, item in defined.items() if isinstance(item, Theory)}
    named = defined.get(name)
    if isinstance(named, type) and issubclass(named, Theory):
        return _with_defaults(named, file)
    if not name and len(theories) == 1:
        return theories.popitem()[1]
    if not name or (name in defined and name not in theories):
        raise BadInput(
            f"Write --theory {file}:name, where the name is that of a theory object such as "
            f"BlicketTheory(...). The file's theories: {listing(theories)}."
        )
    require_known([name], theories, f"theory in {file}:")
    return theories[name]


def _with_defaults(kind: type[Theory], file: str) -> Theory:
    """The theory that a class gives with no arguments."""
    try:
        inspect.signature(kind).bind()
    except TypeError as error:
        name = kind.__name__
        raise BadInput(
            f"{name} is {error}. Add a line such as mine = {name}(...) to the file, and write "
            f"--theory {file}:mine."
        ) from None
    return kind()


def _fields(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind)}


def _theory_from_flags(form: str = "activation", **given: Any) -> Theory:
    """A blicket theory. Each flag is named for a field of the theory or of its form."""
    for_theory = {name: given.pop(name) for name in _fields(BlicketTheory) if name in given}
    fields = _fields(FORMS[form])
    for name in given:
        if name not in fields:
            takers = " or ".join(other for other in FORMS if name in _fields(FORMS[other]))
            raise BadInput(f"The {form} form takes no {flag_for(name)}. Use --form {takers}.")
    missing = [
        flag_for(name)
        for name, field in fields.items()
        if field.default is dataclasses.MISSING and name not in given
    ]
    if missing:
        raise BadInput(f"The {form} form needs {' and '.join(missing)}.")
    return BlicketTheory(FORMS[form](**given), **for_theory)


def _trained(theory: Theory, sources: Sequence[str], objects: Any, known: Any) -> Theory:
    trials = load_trials(sources)
    pool = click.get_current_context().params["pool"]
    if not pool and (column := several_participants(trials, _POOL)):
        count = len(list(trials.groupby(column)))
        raise BadInput(f"Column {column!r} has {count} participants. {_POOL}")
    if not objects and not sources:
        objects = list(known)
    with prints_to_stderr():
        return infer(theory, trials.pooled(), objects=objects, known=known).transfer()


def _load_theory(
    theory: str | None,
    train: Sequence[str],
    train_objects: Any,
    train_features: str | None,
    train_known: Any,
    **flags: Any,
) -> dict[str, object]:
    given = {name: value for name, value in flags.items() if value is not None}
    if theory is not None and given:
        raise BadInput(f"--theory gives the whole theory. Set {flag_for(min(given))} in its file.")
    loaded = _theory_from_flags(**given) if theory is None else _theory_from_file(theory)
    if train or train_known:
        with plain_errors("In training: ", objects="--train-objects", known="--train-known"):
            objects = objects_from(train_objects, train_features, "--train-")
            loaded = _trained(loaded, train, objects, train_known)
    elif train_objects or train_features:
        flag = "--train-objects" if train_objects else "--train-features"
        raise BadInput(f"{flag} needs training. Add --train or --train-known.")
    return {"theory": loaded}


def _parameter(flag: str, help: str) -> Decorator:
    return option(flag, type=values.parameter, metavar="VALUE", help=help)


theory_flags = flag_group(
    _load_theory,
    option("--form", type=click.Choice(FORMS, False), help="[default: activation]"),
    _parameter("--k", "threshold: how many causes it takes."),
    _parameter("--strength", "noisy-or, noisy-and-not, linear: of each cause."),
    _parameter("--background", "The same forms: P(effect) with no cause."),
    _parameter("--bias", "sigmoid: the count at which P(effect) is 1/2."),
    _parameter("--gain", "sigmoid: how steeply P(effect) rises."),
    option("--table", type=values.parameters, metavar="VALUES", help="by-count: as in 0,1,0."),
    _parameter("--miss", "P(an effect goes unseen)."),
    _parameter("--false-alarm", "P(an effect is seen where there was none)."),
    _parameter("--base-rate", "P(an object is a cause).  [default: 1/2]"),
    option("--min-causes", type=int, help="The fewest causes."),
    option("--max-causes", type=int, help="The most causes."),
    option("--theory", metavar="FILE.py:NAME", help="Any theory, in place of the flags above."),
    option("--train", multiple=True, metavar="TRIALS", help="Earlier trials with other objects."),
    names_flag("--train-objects", "As --objects, for the training.", values.objects),
    option("--train-features", metavar="FILE", help="As --features, for the training."),
    names_flag("--train-known", "As --known, for the training.", values.known),
)
