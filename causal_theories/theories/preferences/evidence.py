"""What a theory of preferences is told: choices, reactions and the features of options."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...errors import BadInput, listing, require_known
from ...evidence.kinds import Trial
from ...evidence.names import distinct_names, natural_order
from ...evidence.notation import parse_objects
from ...evidence.trials import Trials
from ...files.choices import read_choice_records

REACTIONS = ("like", "dislike", "favourite")
_LARGEST = 1e9  # of a feature: past it, rounding hides the weights of ordinary ones


def as_name(value: Any, what: str) -> str:
    """Take text or a number as a name."""
    if not isinstance(value, str | Real) or value != value or value == "":
        raise BadInput(f"{what} is {value!r}, but it must be a name.")
    return str(value)


def as_options(options: Any) -> dict[str, int]:
    """How many there are of each option, from a mapping, a list of names or notation."""
    if isinstance(options, str):
        options = parse_objects(options)
    if not isinstance(options, Iterable):
        raise BadInput(f"The options must be a list of names, or their counts, not {options!r}.")
    if isinstance(options, set | frozenset):
        options = natural_order(map(str, options))
    if isinstance(options, pd.Series) and not pd.api.types.is_numeric_dtype(options):
        options = list(options)  # names, where numbers would be counts
    counts: Counter[str] = Counter()
    for name, n in options.items() if hasattr(options, "items") else ((o, 1) for o in options):
        if not (isinstance(n, int | float | np.number) and 0 <= n < 1e15 and n == int(n)):
            raise BadInput(f"There are {n!r} of {name!r}. A count is a whole number, 0 or more.")
        counts[as_name(name, "An option")] += int(n)
    if not (offered := dict(+counts)):
        raise BadInput("There are no options. List at least one, as in ['disc', 'flower'].")
    return offered


@dataclass(frozen=True)
class Choice(Trial):
    """An ``agent`` ``chose`` one option from ``among`` several.

    ``among`` lists the options, or maps each to the number of identical ones. A choice does not
    use an option up.

    >>> print(Choice("squirrel", chose="disc", among={"disc": 7, "flower": 31}))
    squirrel chose disc from {disc: 7, flower: 31}
    """

    agent: str
    chose: str
    among: Any

    def __post_init__(self) -> None:
        agent, chose = as_name(self.agent, "The agent"), as_name(self.chose, "The choice")
        vars(self).update(agent=agent, chose=chose, among=as_options(self.among))
        if chose not in self.among:
            raise BadInput(
                f"{agent!r} chose {chose!r}, which is not among the options: "
                f"{listing(self.among)}. Add it to among=, or check its spelling."
            )

    def __hash__(self) -> int:
        return hash((self.agent, self.chose, frozenset(self.among.items())))

    def __str__(self) -> str:
        options = (name if n == 1 else f"{name}: {n}" for name, n in self.among.items())
        return f"{self.agent} chose {self.chose} from {{{', '.join(options)}}}"


@dataclass(frozen=True)
class Reaction(Trial):
    """An ``agent`` shows a ``feeling`` about an object, which may be hidden from the learner.

    ``"like"`` says that its utility is above 0, and ``"dislike"`` that it is below.
    ``"favourite"`` says that nothing which the hidden object could be has a higher one.
    """

    agent: str
    feeling: str
    about: str

    def __post_init__(self) -> None:
        require_known([self.feeling], REACTIONS, "feeling")
        agent, about = as_name(self.agent, "The agent"), as_name(self.about, "The object")
        vars(self).update(agent=agent, about=about)

    def __str__(self) -> str:
        return f"{self.agent} on {self.about}: {self.feeling}"


class Features:
    """A number for each option and feature.

    It takes a frame with a row for each option, or a mapping from each option to its values by
    feature, or to a list of the features that it has.
    """

    def __init__(self, table: Any) -> None:
        if isinstance(table, Mapping):
            table = _frame(table)
        if not isinstance(table, pd.DataFrame) or table.empty:
            raise BadInput(
                "features= takes a DataFrame with a row for each option, or a mapping such as "
                "{'disc': ['red', 'round']} or {'disc': {'red': 1, 'size': 2.5}}."
            )
        self.rows = {name: i for i, name in enumerate(distinct_names(table.index))}
        self.names = distinct_names(table.columns)
        numbers = table.apply(pd.to_numeric, errors="coerce")
        self.values = numbers.to_numpy(float, na_value=np.nan, copy=True)
        for row, column in np.argwhere(~(np.abs(self.values) <= _LARGEST))[:1]:
            cell = table.iloc[row, column]
            fault = "no value" if pd.isna(cell) is True else f"the value {cell}"
            raise BadInput(
                f"Option {list(self.rows)[row]!r} has {fault} for the feature "
                f"{self.names[column]!r}. Give a number within ±{_LARGEST:g}, or 0 if it lacks it."
            )

    def __repr__(self) -> str:
        return f"<{len(self.rows):,} options × {len(self.names)} features>"


def _frame(table: Mapping[Any, Any]) -> pd.DataFrame:
    rows = {option: by_feature(own, option, 1) for option, own in table.items()}
    frame = pd.DataFrame(list(rows.values()), list(rows))
    listed = [not hasattr(own, "items") for own in table.values()]
    return frame.mask(frame.isna() & np.array(listed, bool)[:, None], 0)


def by_feature(own: Any, option: Any, listed: float) -> dict[str, Any]:
    """An option's values by feature. Each feature of a list has the value ``listed``."""
    if hasattr(own, "items"):
        return {str(name): value for name, value in own.items()}
    if isinstance(own, Iterable) and not isinstance(own, str):
        names = list(own)
        if all(isinstance(name, str) for name in names):
            return dict.fromkeys(
                sorted(names) if isinstance(own, set | frozenset) else names, listed
            )
    raise BadInput(
        f"The features of {option!r} are {own!r}. List their names, as in ['red', 'round'], or "
        "map each name to a number."
    )


def read_choices(source: Any, **options: Any) -> Trials:
    """Read a file with a row for each choice: the agent, what was chosen, and the options.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, a DataFrame, or a list of them.
    **options
        ``agent``, ``chose``, ``among`` and ``counts`` name the columns, where they have unusual
        names. ``among`` may also list a column of counts for each option. ``sheet``, ``encoding``
        and ``where`` are as in `read_trials`.

    Examples
    --------
    >>> from io import StringIO
    >>> read_choices(StringIO("agent;chose;among;n\\nfrog;disc;disc: 7, flower: 31;5"))
    Trials(5: frog chose disc from {disc: 7, flower: 31}*5)
    """
    records = read_choice_records(source, **options)
    # Equal rows share one record, so each run of them becomes one trial with a count.
    identities = np.fromiter(map(id, records), np.int64, len(records))
    starts = np.flatnonzero(np.diff(identities, prepend=0))
    choices = {id(records[i]): records[i] for i in starts}
    made = {key: Choice(*record) for key, record in choices.items()}
    runs = Trials.of([made[id(records[i])] for i in starts])
    return Trials.coded(runs.distinct, runs.codes, np.diff(starts, append=len(records)))
