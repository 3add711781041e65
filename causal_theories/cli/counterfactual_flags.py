"""The flags by which ``infer`` asks what would have happened on one of its trials."""

from __future__ import annotations

from typing import NamedTuple

import click
import pandas as pd

from ..approximate import Approximate
from ..errors import BadInput, CausalError, ImpossibleEvidence, counted
from ..inference import Posterior
from . import values
from .flags import flag_group
from .messages import with_flags


class Supposition(NamedTuple):
    """The arguments of `Posterior.counterfactual`. No ``variables`` means the effect."""

    trial: int
    variables: list[str]
    do: dict[str, str]
    given: dict[str, str]
    stability: float

    def answer(self, posterior: Posterior) -> tuple[pd.DataFrame, bool]:
        """A table, and whether it is approximate, as it can be under an exact posterior.

        There is a row for each variable, or for each state of one that is no yes or no.
        """
        effect = posterior.average.effect()
        if not self.variables and effect is None:
            raise BadInput("This theory has no single effect. Name the variables with --would.")
        if self.trial > len(posterior.trials):  # which need not stop the other participants
            seen = counted(len(posterior.trials), "trial")
            raise ImpossibleEvidence(
                f"There is no trial {self.trial}: the learner has seen {seen}."
            )
        rows, approximate = [], posterior.approximate
        for name in self.variables or [str(effect)]:
            found = self._ask(posterior, name)
            if isinstance(found, pd.Series):
                by_state = found.to_dict()
                approximate |= "approximate" in found.attrs
            else:
                by_state = {1: found}
                approximate |= isinstance(found, Approximate)
            rows += [(name, state, float(p)) for state, p in by_state.items()]
        return pd.DataFrame(rows, columns=["variable", "state", "probability"]), approximate

    def _ask(self, posterior: Posterior, name: str) -> float | pd.Series:
        try:
            return posterior.counterfactual(
                name, trial=self.trial, do=self.do, given=self.given, stability=self.stability
            )
        except CausalError as error:
            error.args = (with_flags(error, {"do": "--had"}),)  # --do is about the trials' columns
            raise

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
        type=values.chance,
        metavar="S",
        help="The chance that each noise term keeps its value.  [default: 1]",
    ),
)
