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
from ...files.choices import read_choice_log

REACTIONS = ("like", "dislike", "favourite")
_LARGEST = 1e9  # of a feature: past it, rounding hides the weights of ordinary ones
_MOST_COPIES = 1e15  # of an option: past it, a float cannot tell whole numbers apart


def as_name(value: Any, what: str) -> str:
    """Take text or a number as a name."""
    if not isinstance(value, str | Real) or pd.isna(value) or value == "":
        raise BadInput(f"{what} is {value!r}, but it must be a name.")
    return str(value)


def _is_keyed(values: object) -> bool:
    return isinstance(values, Mapping | pd.Series)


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
    pairs = options.items() if _is_keyed(options) else ((name, 1) for name in options)
    counts: Counter[str] = Counter()
    for name, count in pairs:
        is_number = isinstance(count, int | float | np.number)
        if not (is_number and 0 <= count < _MOST_COPIES and count == int(count)):
            raise BadInput(
                f"There are {count!r} of {name!r}. A count is a whole number, 0 or more."
            )
        counts[as_name(name, "An option")] += int(count)
    offered = {name: count for name, count in counts.items() if count}
    if not offered:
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
    among: Any  # as given, and then a dict of counts

    def __post_init__(self) -> None:
        agent, chose = as_name(self.agent, "The agent"), as_name(self.chose, "The choice")
        vars(self).update(agent=agent, chose=chose, among=as_options(self.among))
        if chose not in self.among:
            raise BadInput(
                f"{agent!r} chose {chose!r}, which is not among the options: "
                f"{listing(self.among)}. Add it to among=, or check its spelling."
            )

    @property
    def options(self) -> tuple[str, ...]:
        """The names of what was on offer."""
        return tuple(self.among)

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

    @property
    def options(self) -> tuple[str, ...]:
        """The name of the one object."""
        return (self.about,)

    def __str__(self) -> str:
        return f"{self.agent} on {self.about}: {self.feeling}"


class Features:
    """A number for each option and feature.

    It takes a frame with a row for each option, or a mapping from each option to its values by
    feature, or to a list of the features that it has.

    Attributes
    ----------
    rows, names, values
        The row of each option, the features, and the numbers as (options, features).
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
        faults = np.argwhere(~(np.abs(self.values) <= _LARGEST))
        if len(faults):
            row, column = faults[0]
            cell = table.iloc[row, column]
            fault = "no value" if pd.isna(cell) is True else f"the value {cell}"
            raise BadInput(
                f"Option {list(self.rows)[row]!r} has {fault} for the feature "
                f"{self.names[column]!r}. Give a number within ±{_LARGEST:g}, or 0 if it lacks it."
            )

    def __repr__(self) -> str:
        return f"<{len(self.rows):,} options × {len(self.names)} features>"


def only_lists(table: object) -> bool:
    """Whether every option lists the features that it has, so that it lacks all others."""
    return isinstance(table, Mapping) and not any(map(_is_keyed, table.values()))


def _frame(table: Mapping[Any, Any]) -> pd.DataFrame:
    """A feature that a list leaves out is 0. One that a mapping leaves out stays missing."""
    rows = {option: by_feature(features, option, 1) for option, features in table.items()}
    frame = pd.DataFrame(list(rows.values()), list(rows))
    listed = np.array([not _is_keyed(features) for features in table.values()], bool)
    return frame.mask(frame.isna() & listed[:, None], 0)


def by_feature(features: Any, option: object, listed: float) -> dict[str, Any]:
    """An option's values by feature. Each feature of a list has the value ``listed``."""
    if _is_keyed(features):
        return {str(name): value for name, value in features.items()}
    if isinstance(features, Iterable) and not isinstance(features, str):
        names = list(features)
        if all(isinstance(name, str) for name in names):
            if isinstance(features, set | frozenset):
                names.sort()
            return dict.fromkeys(names, listed)
    raise BadInput(
        f"The features of {option!r} are {features!r}. List their names, as in ['red', 'round'], "
        "or map each name to a number."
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

    Returns
    -------
    Trials
        In the order of the rows. The other columns are in ``extra``, for ``groupby``.

    Examples
    --------
    >>> from io import StringIO
    >>> read_choices(StringIO("agent;chose;among;n\\nfrog;disc;disc: 7, flower: 31;5"))
    Trials(5: frog chose disc from {disc: 7, flower: 31}*5)
    """
    log = read_choice_log(source, **options)
    # Rows that list their options in another order are still one trial.
    choices = Trials.of([Choice(*record) for record in log.distinct])
    return Trials.coded(choices.distinct, choices.codes[log.codes], log.repeats, extra=log.extra)
