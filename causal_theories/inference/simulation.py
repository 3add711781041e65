"""Simulate trials from a theory or from one hypothesis."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..errors import BadInput, require_known, whole
from ..evidence.kinds import Observation, Trial
from ..evidence.names import hidden_names
from ..evidence.tests import parse_tests
from ..evidence.trials import Trials
from ..networks.hypothesis import Hypothesis
from ..numerics import Seed, generator, require_within
from ..progress import shows_progress
from ..theories.base import Theory
from ..theories.candidates import Candidates
from ..theories.hypotheses import Drawn, Generated
from ..theories.system import NEW_NAME
from .posterior import infer

_MOST_TRIALS = 5_000_000  # each is a Python object while it is simulated


@shows_progress("Simulation")
def simulate(
    source: Theory | Hypothesis,
    tests: Any,
    *,
    objects: Any = None,
    hidden: Iterable[str] = (),
    seed: Seed = None,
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
    seed
        Give one to get the same trials every time.

    Examples
    --------
    >>> from causal_theories import ActivationLaw, BlicketTheory
    >>> simulate(infer(BlicketTheory(ActivationLaw()), "A+ B-").best(), "AB B*2")
    Trials(3: AB+; B-; B-)
    """
    rng, hidden = generator(seed), hidden_names(hidden)
    asked = _tests(tests)
    distinct = dict.fromkeys(asked)
    if objects is None:
        objects = Trials.of([test for test in distinct if not test.has_variables]).names
    truth = world_of(source, objects, rng)
    problem = truth.problem
    used = [name for test in distinct for name in test.names]
    require_known([*used, *hidden], problem.variables, mend=NEW_NAME)
    hiding = {test: test.hiding(hidden) for test in distinct}
    outcomes = problem.simulate(truth.bound, truth.structure, [hiding[t] for t in asked], rng)
    trials = Trials.of(outcomes)
    names: Iterable[str] = problem.system.objects
    if trials.observations:
        names = [name for name in problem.variables if name in trials.names]
    return Trials.coded(trials.distinct, trials.codes, trials.repeats, names, hidden)


def world_of(source: Theory | Hypothesis, objects: Any, rng: np.random.Generator) -> Drawn:
    """One structure with one value of each parameter, drawn where the source leaves them open."""
    if isinstance(source, Hypothesis) and not isinstance(source, Generated):
        source = Candidates({source.name: source.model or source.network})
    if isinstance(source, Theory):
        source = infer(source, objects=objects).draw(rng)
    if not isinstance(source, Generated):
        raise BadInput(f"simulate takes a theory or a hypothesis, not {source!r}.")
    if isinstance(source, Drawn):
        return source
    values, structure = source.belief.draw_given(source.structure, rng)
    return Drawn(source.belief, structure, values, rng)


def _tests(given: Any) -> list[Trial]:
    """A test for each trial that is to be simulated."""
    tests: list[Trial]
    if isinstance(given, Integral):
        tests, repeats = [Observation()], [whole(given, "The number of trials", least=0)]
    elif isinstance(given, Iterable) and not isinstance(given, Mapping):
        tests, repeats = parse_tests(given)
    else:
        raise BadInput(f"tests must be notation, a list or a number of trials, not {given!r}.")
    require_within(sum(repeats), _MOST_TRIALS, "That is {} trials", "Simulate them in parts.")
    return [test for test, count in zip(tests, repeats) for _ in range(count)]
