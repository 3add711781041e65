"""Simulate trials from a theory or from one hypothesis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..errors import BadInput, require_known
from ..evidence.kinds import Observation, Placement
from ..evidence.names import distinct_names, hidden_names
from ..evidence.notation import parse, parse_intervention, parse_objects
from ..evidence.trials import Trials
from ..networks.hypothesis import Hypothesis
from ..numerics import require_within
from ..theories.base import Theory
from ..theories.candidates import Candidates
from ..theories.hypotheses import Drawn, Generated
from ..theories.system import NEW_NAME
from .posterior import infer

_MOST_TRIALS = 5_000_000


def simulate(
    source: Theory | Hypothesis,
    tests: Any,
    *,
    objects: Any = None,
    hidden: Iterable[str] = (),
    seed: Any = 0,
) -> Trials:
    """Simulate the outcome of each test, all in one world.

    Parameters
    ----------
    source
        A theory, from which one structure and one value of each parameter are drawn. Or a
        hypothesis; `Posterior.draw` gives one whose truth you can read.
    tests
        Placements in notation without outcomes (``"A AB*3"``), or a list of them or of lists of
        names. Or a list of interventions such as ``{"x": 1}``, a number of trials to watch, or a
        list of drops, each watched for its ``delay``.
    objects
        As for `infer`, where the source is a theory. By default, those in the tests.
    hidden
        Variables to leave out of the record.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> simulate(infer(BlicketTheory(ActivationLaw()), "A+ B-").best(), "AB B*2")
    Trials(3: AB+; B-; B-)
    """
    rng, hidden = np.random.default_rng(seed), hidden_names(hidden)
    asked = _tests(tests, hidden)
    placed = Trials.of([test for test in asked if not isinstance(test, Observation)]).names
    source = world_of(source, placed if objects is None else objects, rng)
    problem = source.problem
    used = {name for test in set(asked) for name in test.names}
    require_known(sorted(used), problem.variables, mend=NEW_NAME)
    trials = Trials.of(problem.simulate(source.bound, source.structure, asked, rng))
    rows = any(isinstance(trial, Observation) for trial in trials.distinct)
    names = source.tables if rows else problem.system.objects
    return Trials.coded(trials.distinct, trials.codes, trials.repeats, names, hidden)


def world_of(source: Theory | Hypothesis, objects: Any, rng: np.random.Generator) -> Drawn:
    """One structure with one value of each parameter, drawn where the source leaves them open."""
    if isinstance(source, Hypothesis) and not isinstance(source, Generated):
        source = Candidates({source.name: source.network})
    if isinstance(source, Theory):
        source = infer(source, objects=objects).draw(rng)
    if not isinstance(source, Generated):
        raise BadInput(f"simulate takes a theory or a hypothesis, not {source!r}.")
    if isinstance(source, Drawn):
        return source
    values = source.belief.given(source.structure).draw_values(1, rng)
    return Drawn(source.belief, source.structure, values, rng)


def _tests(tests: Any, hidden: tuple[str, ...]) -> list[Any]:
    """Each test as a trial with nothing seen."""
    rows: list[Any]
    if isinstance(tests, Integral):
        rows, repeats = [Observation(unseen=hidden)], [int(tests)]
    elif isinstance(tests, str):
        rows, repeats = parse(tests, outcomes=False)
    elif isinstance(tests, Iterable) and not isinstance(tests, Mapping):
        rows = [_test(test, hidden) for test in tests]
        repeats = [1] * len(rows)
    else:
        raise BadInput(f"tests must be notation, a list or a number of trials, not {tests!r}.")
    require_within(sum(repeats), _MOST_TRIALS, "That is {} trials", "Simulate them in parts.")
    return [row for row, count in zip(rows, repeats) for _ in range(count)]


def _test(test: Any, hidden: tuple[str, ...]) -> Any:
    if isinstance(test, str) and (values := parse_intervention(test)) is not None:
        test = values
    if isinstance(test, Mapping):
        forced = {str(name): value for name, value in test.items()}
        return Observation(tuple(forced.items()), (), tuple(v for v in hidden if v not in forced))
    if hasattr(test, "names"):
        return test
    return Placement(parse_objects(test) if isinstance(test, str) else distinct_names(test), None)
