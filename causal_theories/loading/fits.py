"""`load_fit`, and how a fit is put together from a file and the code that is given back."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..active.choice_estimator import ChoiceEstimator
from ..errors import BadInput, CausalError, listing
from ..fitting import Fit, Study, saving
from ..fitting.encoding import left_out
from ..fitting.estimation import Estimator, FitRecord, GroupEstimate, rows_by_group
from ..fitting.learner_estimator import study_estimator
from ..fitting.responses import Response
from ..fitting.saving import SavedFit
from ..fitting.study_estimator import StudyEstimator
from ..progress import shows_progress

# How far the model that is given back may be from the saved predictions, as a share of the scale:
_SAME_MODEL = 1e-3  # room for another version's quadrature
_SAME_SAMPLED_MODEL = 0.05


@shows_progress("Loading")
def load_fit(
    path: str | os.PathLike[str],
    model: Any = None,
    *,
    study: Study | None = None,
    free: Mapping[str, Any] | None = None,
    response: Response | None = None,
    lapse: Any = None,
) -> Fit:
    """Open a fit that `Fit.save` wrote, or one that was pickled to a ``.pkl`` file.

    Opening a ``.pkl`` runs code from it, so open only one that you trust. No file with another
    suffix is ever unpickled.

    Parameters
    ----------
    path
        The file.
    model
        What was given to `fit`. JSON holds no code, so without this the fit has its estimates,
        scores and predictions, but no ``model``, bootstrap, cross-validation or map. It must give
        the saved predictions.
    study, free, response, lapse
        What was given to `fit` or `fit_choices`, in the rare case that it held code: a question
        that is a function, or a distribution of your own. An error names any that is needed.
    """
    parts = {"model": model, "study": study, "free": free, "response": response, "lapse": lapse}
    given = {name: part for name, part in parts.items() if part is not None}
    if not isinstance(path, str | os.PathLike):
        raise BadInput(f"load_fit takes the path of a file, not {path!r}.")
    file = Path(path).expanduser()
    try:
        content = file.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    try:
        fit = _opened(content, file.suffix.lower())
    except CausalError as error:
        raise BadInput(f"Cannot load {path}. {error}") from error
    except Exception as error:  # a damaged file can fail in any way
        raise BadInput(
            f"Cannot load {path}: it is damaged, or is not a fit ({type(error).__name__}: {error})."
            " Use another copy, or fit again."
        ) from error
    return _with_code(fit, given) if given else fit


def _opened(content: bytes, suffix: str) -> Fit:
    if suffix == ".pkl":
        from .pickles import unpickled

        found = unpickled(content)
        return found if isinstance(found, Fit) else _assembled(found)
    if content.startswith(b"\x80"):  # as every pickle since protocol 2 does
        raise BadInput("It is a pickle, which can run code. If you trust it, rename it to .pkl.")
    return _assembled(saving.read(content))


def _estimator(kind: str, settings: Mapping[str, Any], by: str | None) -> Estimator:
    if kind == ChoiceEstimator.kind:
        return ChoiceEstimator(by=by, **settings)
    if kind == StudyEstimator.kind:
        return study_estimator(**{"model": left_out, **settings})
    raise BadInput(f"It is a fit of {kind!r}, which this version lacks. Upgrade causal-theories.")


def _assembled(saved: SavedFit) -> Fit:
    estimator = _estimator(saved.kind, saved.settings, saved.by)
    estimator.lacking = tuple(saved.lacking)
    members = rows_by_group(estimator.table, saved.by)
    if len(saved.assessed) != len(estimator.table) or len(saved.groups) != len(members):
        raise BadInput("It is damaged: its results do not match its data. Use another copy.")
    record = FitRecord(estimator, saved.by, {}, {}, saved.assessed, saved.population)
    for (label, rows), group in zip(members.items(), saved.groups):
        if "failure" in group:
            record.failures[label] = group["failure"]
        else:
            fields = {name: group[name] for name in GroupEstimate._fields if name != "rows"}
            record.estimates[label] = _checked(GroupEstimate(rows, **fields))
    if saved.population is not None and len(saved.population.log_marginals) != len(
        record.estimates
    ):
        raise BadInput("It is damaged: its population does not match its people. Use another copy.")
    return Fit(record)


def _checked(estimate: GroupEstimate) -> GroupEstimate:
    """An estimate from a file, whose faults must show now and not at some later use."""
    names = list(estimate.values)
    return estimate._replace(
        values={name: float(estimate.values[name]) for name in names},
        at_bound={name: bool(estimate.at_bound[name]) for name in names},
        identified={name: estimate.identified[name] for name in names},
    )


def _with_code(fit: Fit, given: dict[str, Any]) -> Fit:
    """The same fit with some of its arguments given back, if they are the ones that it had."""
    saved = fit.record.estimator
    settings = saved.settings()
    if unused := [name for name in given if name not in settings]:
        raise BadInput(f"This is a fit of {saved.kind}, which takes no {listing(unused)}.")
    estimator = _estimator(saved.kind, settings | given, fit.by)
    estimator.lacking = tuple(name for name in saved.lacking if name not in given)
    if not estimator.has_same_data(saved):
        raise BadInput("The study is not the one that was fitted: its responses differ.")
    record = fit.record._replace(estimator=estimator)
    if not estimator.lacking:
        _require_same_predictions(record)
    return Fit(record)


def _require_same_predictions(record: FitRecord) -> None:
    low, high = record.estimator.scale
    for estimate in record.estimates.values():
        saved = record.assessed["prediction"][estimate.rows]
        try:
            fresh = record.estimator.assess(estimate, estimate.rows)["prediction"]
        except KeyError as error:
            raise BadInput(
                f"The saved fit has no parameter {error}. Give what was fitted."
            ) from None
        tolerance = (_SAME_SAMPLED_MODEL if estimate.approximate else _SAME_MODEL) * (high - low)
        differing = np.flatnonzero(~np.isclose(fresh, saved, 0, tolerance, equal_nan=True))
        if len(differing):
            raise BadInput(
                f"This is not the model that was fitted: at the saved estimates it predicts "
                f"{fresh[differing[0]]:.4g} where the fit has {saved[differing[0]]:.4g}. Give the "
                "same model, or fit this one afresh."
            )
