"""What one cell of a log says: a reported structure, a rating or a prediction."""

from __future__ import annotations

from ..errors import BadInput, require_known
from ..evidence.kinds import Trial
from ..evidence.names import EFFECT, label
from ..evidence.notation import parse_links
from ..files import cells
from ..files.placed import links_text, split_names
from .conditions import Condition
from .questions import Prediction, Query
from .scales import Scale
from .structures import spelling


def answer(text: str, scale: Scale) -> float:
    """A number on the scale, yes or no where that is from 0 to 1, or NaN for a blank."""
    is_word = not cells.is_number(text) and cells.is_yes_no(text) and scale == (0, 1)
    value = cells.yes_no(text) if is_word and text.isalpha() else cells.number(text)
    if value < scale.low or value > scale.high:
        raise BadInput(
            f"That is outside the scale, {scale.low:g} to {scale.high:g}. Correct "
            "it, leave it blank, or give the study its scale=."
        )
    return value


def prediction_of(trial: Trial, variable: str) -> tuple[str, Prediction | Query]:
    """The label and the question, for what was predicted of one trial."""
    if trial.places_objects:
        return f"{trial.test_label()}?", Prediction(list(trial.names))
    forced = trial.as_observation((), None, ()).do
    return f"{variable} under {trial.test_label()}?", Query(variable, forced)


def require_free(condition: Condition, trial: Trial, variable: str) -> None:
    """Refuse a prediction of a variable that the trial forced, or does not have."""
    mend = "Map each column in predicted= to the variable that it predicts."
    free = [EFFECT] if trial.places_objects else condition.objects
    require_known([variable], free, "variable", mend)
    if variable in dict(trial.as_observation((), EFFECT, ()).do):
        raise BadInput(f"{variable!r} was forced, so it cannot be predicted. Leave the cell blank.")


def is_blank(text: str, condition: Condition) -> bool:
    """Whether a cell holds no report. An object may really be called NA."""
    return text.casefold() in cells.MISSING and text not in condition.objects


def offered_label(condition: Condition, text: str) -> str:
    """The offered structure that is spelt as ``x->y``, ``AB``, ``red, blue`` or a printed list."""
    if text in condition.structures:
        return text
    names = split_names(text)
    if (written := links_text(text)) is not None:
        text = written
    elif names != (text,) or text in condition.objects or spelling(text) is None:
        text = label(names) if set(names) <= set(condition.objects) else text
    if found := condition.structure_label(text):
        return found
    links = [link for link, _ in spelling(text) or spelling(set(names)) or ()]
    mend = "Write {} for no links. For an object that was never tried, give objects=."
    if list(condition.structures.values()) == list(condition.structures) and not parse_links(text):
        require_known([text], condition.structures, "structure")
    known = condition.objects if condition.has_variables else [*condition.objects, EFFECT]
    require_known(sorted({name for link in links for name in link}), known, "name", mend)
    import networkx as nx

    if not nx.is_directed_acyclic_graph(nx.DiGraph(links)):
        raise BadInput("That has a cycle, so it is no structure. Correct it, or leave it blank.")
    raise BadInput("That is none of the structures that were offered. List them in structures=.")
