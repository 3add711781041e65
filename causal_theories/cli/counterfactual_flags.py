"""The flags by which ``infer`` asks what would have happened on one of its trials."""

from __future__ import annotations

from typing import NamedTuple

import click
import pandas as pd

from ..errors import BadInput
from ..inference import Posterior
from . import values
from .flags import flag_group


class Supposition(NamedTuple):
    """The arguments of `Posterior.counterfactual`. No ``variables`` means the effect."""

    trial: int
    variables: list[str]
    do: dict[str, str]
    given: dict[str, str]
    stability: float

    def answer(self, posterior: Posterior) -> pd.DataFrame:
        """A row for each variable, or for each state of one that is no yes or no."""
        effect = posterior.average.effect()
        if not self.variables and effect is None:
            raise BadInput("This theory has no single effect. Name the variables with --would.")
        rows = []
        for name in self.variables or [str(effect)]:
            found = posterior.counterfactual(
                name, trial=self.trial, do=self.do, given=self.given, stability=self.stability
            )
            by_state = found.to_dict() if isinstance(found, pd.Series) else {1: found}
            rows += [(name, state, float(p)) for state, p in by_state.items()]
        return pd.DataFrame(rows, columns=["variable", "state", "probability"])

    def __str__(self) -> str:
        parts = [f"do({name}={value})" for name, value in self.do.items()]
        parts += [f"given {name}={value}" for name, value in self.given.items()]
        if self.stability < 1:
            parts.append(f"at stability {self.stability:g}")
        return f"Counterfactual about trial {self.trial}: {', '.join(parts) or 'nothing changed'}"


def _settings(text: str) -> dict[str, str]:
    found = values.listed_or_paired(text)
    if not isinstance(found, dict):
        raise BadInput(f"Write {text!r} as name=value, such as A=0.")
    return found


def _load(
    counterfactual: int | None,
    would: list[str] | None,
    had: dict[str, str] | None,
    given: dict[str, str] | None,
    stability: float | None,
) -> dict[str, Supposition | None]:
    if counterfactual is not None:
        kept = 1.0 if stability is None else stability
        return {"supposed": Supposition(counterfactual, would or [], had or {}, given or {}, kept)}
    if would or had or given or stability is not None:
        raise BadInput(
            "--had, --given, --would and --stability are about one trial. Give its number with "
            "--counterfactual."
        )
    return {"supposed": None}


counterfactual_flags = flag_group(
    _load,
    click.option(
        "--counterfactual",
        type=click.IntRange(1),
        metavar="TRIAL",
        help="Ask what would have happened on this trial, counting from 1.",
    ),
    click.option("--had", type=_settings, metavar="VALUES", help="Had these been forced: A=0,B=1."),
    click.option("--given", type=_settings, metavar="VALUES", help="Or had these been observed."),
    click.option(
        "--would",
        type=values.names,
        metavar="NAMES",
        help="The variables to ask about.  [default: the effect]",
    ),
    click.option(
        "--stability",
        type=click.FloatRange(0, 1),
        metavar="S",
        help="The chance that each noise term keeps its value.  [default: 1]",
    ),
)
