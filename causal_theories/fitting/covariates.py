"""What is known of each person, and the terms that a formula makes of it."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import BadInput, CausalError, listing, require_known
from ..files import cells, read_table
from ..numerics import Array

OWN_TERMS = ("typical", "mean", "sd")
"""The rows that a population's table has for each parameter, beside those of the covariates."""

_NAME = re.compile(r"`([^`]+)`|(?<![\w.'\"])([^\W\d]\w*)\b(?!\s*(?:\(|=[^=]))")  # not f( or key=


class Covariates(NamedTuple):
    """Tables with a row for each person, in the order of the data.

    Attributes
    ----------
    columns, terms
        By parameter: the columns that its formula names, and the numbers that it makes of them.
    """

    columns: dict[str, pd.DataFrame]
    terms: dict[str, pd.DataFrame]


def read_covariates(
    formulas: Mapping[str, str],
    table: pd.DataFrame,
    by: str,
    members: Mapping[Hashable, Array],
    people: Any,
) -> Covariates:
    """Evaluate each parameter's formula on the data's ``table``, or on the user's ``people``."""
    sources = [_Source(table, by, members)]
    if people is not None:
        sources.insert(0, _listed(people, by, members))
    known = {name: source for source in reversed(sources) for name in source.table}
    mend = "Keep it as a column of the data, or pass people=, a table with a row for each person."
    found = Covariates({}, {})
    for parameter, text in formulas.items():
        formula, names = _parsed(text, known)
        require_known(names, known, "covariate", mend)
        columns = pd.DataFrame({name: known[name].of_each_person(name) for name in names})
        found.columns[parameter] = columns
        found.terms[parameter] = _terms(text, formula, columns, by, list(members))
    return found


class _Source(NamedTuple):
    """A table, and each person's rows in it."""

    table: pd.DataFrame
    by: str
    members: Mapping[Hashable, Array]

    def of_each_person(self, name: str) -> pd.Series:
        """A column's one value for each person. Numbers that were read as text become numbers."""
        column = self.table[name]
        texts = np.array([cells.text(cell) for cell in column], object)
        for person, rows in self.members.items():
            who = f"{self.by} {person!r}"
            for row in rows.tolist():
                if texts[row].casefold() in cells.MISSING:
                    raise BadInput(
                        f"{name!r} is missing for {who}, in row {self.table.index[row]}. Fill it "
                        "in, or leave that person out."
                    )
                if texts[row] != texts[rows[0]]:
                    raise BadInput(
                        f"{name!r} varies within {who}: it is {texts[rows[0]]} in row "
                        f"{self.table.index[rows[0]]} and {texts[row]} in row "
                        f"{self.table.index[row]}. A covariate has one value for each person."
                    )
        firsts = [rows[0] for rows in self.members.values()]
        column, texts = column.iloc[firsts].reset_index(drop=True), texts[firsts]
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.cat.remove_unused_categories()
        is_number = np.array([cells.is_number(text) for text in texts])
        if is_number.all():
            return pd.Series([cells.number(text) for text in texts])
        if is_number.mean() > 0.5:  # one slip would otherwise make a category of every age
            place = int(is_number.argmin())
            raise BadInput(
                f"{name!r} is {texts[place]!r} for {self.by} {list(self.members)[place]!r}, and a "
                "number for most people. Correct it, or make the column a pandas Categorical."
            )
        return pd.Series(texts, dtype=object)


def _listed(people: Any, by: str, members: Mapping[Hashable, Array]) -> _Source:
    """The user's table of people. Names are matched as text, so that 7 is "7"."""
    if isinstance(people, pd.Series):
        people = people.to_frame()
    if not isinstance(people, pd.DataFrame):
        if not isinstance(people, str | os.PathLike):
            raise BadInput("people= takes a DataFrame or a file, with a row for each person.")
        source = read_table(people, expect=[by])
        people = source.extra().set_axis([source.place(row) for row in range(len(source))])
    if by not in people and people.index.name != by:
        raise BadInput(f"people= needs a column {by!r}, to say whom each row is about.")
    names = [cells.text(name) for name in people.get(by, people.index)]
    if not people.index.is_unique:
        people = people.reset_index(drop=True)  # so that a message can tell two rows apart
    rows = pd.Series(names).groupby(names).indices
    for person in members:
        if cells.text(person) not in rows:
            raise BadInput(f"people= has no row for {by} {person!r}. Add one.")
    return _Source(people, by, {person: rows[cells.text(person)] for person in members})


def _parsed(text: Any, columns: Mapping[str, _Source]) -> tuple[Any, list[str]]:
    """A formula, and the columns that it needs. A column's name is a formula, spaces and all."""
    from formulaic import Formula, SimpleFormula

    example = "such as 'age' or 'age + C(group)'"
    if not isinstance(text, str):
        raise BadInput(f"A parameter's covariates are one formula, {example}, not {text!r}.")
    try:
        formula = Formula(f"`{text}`" if text in columns else text)
        names = sorted(map(str, formula.required_variables))
    except Exception as error:
        raise _unusable(text, error) from error
    if not isinstance(formula, SimpleFormula):
        raise BadInput(f"{text!r} must be just the right side of a formula, {example}.")
    # formulaic's own list lacks the columns in poly(...), and those named like its functions.
    for factor in (factor.expr for term in formula for factor in term.factors):
        words = [factor] if factor in columns else map("".join, _NAME.findall(factor))
        names += [word for word in words if word in columns]
    if not names:
        raise BadInput(f"{text!r} names no column. Known: {listing(columns)}.")
    return formula, list(dict.fromkeys(names))


def _unusable(text: str, error: Exception) -> CausalError:
    return BadInput(f"Cannot use the formula {text!r}: {str(error).partition(chr(10))[0]}")


def _terms(
    text: str, formula: Any, columns: pd.DataFrame, by: str, people: list[Hashable]
) -> pd.DataFrame:
    """The formula's design matrix, without its intercept."""
    try:
        with np.errstate(all="ignore"):
            matrix = formula.get_model_matrix(columns, na_action="ignore")
        terms = pd.DataFrame(matrix.to_numpy(float), columns=list(matrix.columns))
    except Exception as error:  # a formula is Python, which can fail in any way
        raise _unusable(text, error) from error
    if "Intercept" not in terms:
        raise BadInput(f"{text!r} drops the intercept, but a population has a mean. Keep it.")
    terms = terms.drop(columns="Intercept")
    if taken := [name for name in terms if name in OWN_TERMS]:
        raise BadInput(f"The population's table has its own {listing(taken)}. Rename the column.")
    unusable = np.argwhere(~np.isfinite(terms.to_numpy()))
    if len(unusable):
        row, column = unusable[0]
        raise BadInput(
            f"{terms.columns[column]} is {terms.iat[row, column]} for {by} {people[row]!r}. "
            "Correct the covariate, or change the formula."
        )
    if terms.empty:
        raise BadInput(f"{text!r} is the same for everyone, so it has no effect to estimate.")
    return terms


def require_estimable(parameter: str, terms: pd.DataFrame) -> None:
    """Refuse terms whose effects these people cannot tell apart."""
    if len(terms) < terms.shape[1] + 2:
        raise BadInput(
            f"Pooling {parameter!r} needs at least {terms.shape[1] + 2} people, and has "
            f"{len(terms)}. Give more people or fewer covariates, or drop pooling=."
        )
    for count, name in enumerate(terms, 1):
        so_far = terms.iloc[:, :count]
        varies = so_far[name].nunique() > 1
        if not varies or np.linalg.matrix_rank((so_far - so_far.mean()) / so_far.std()) < count:
            raise BadInput(
                f"The effect of {name} on {parameter!r} cannot be estimated: it is the same for "
                "everyone, or follows from the other terms. Drop it."
            )
