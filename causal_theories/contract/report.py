"""`check_theory`: run every identity on a theory, and say how each went."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..errors import BadInput, CausalError, TooLarge
from ..numerics import Seed, generator
from ..progress import shows_progress
from ..theories.base import Theory
from .example import Example, Mismatch
from .identities import IDENTITIES


class BrokenContract(CausalError, AssertionError):
    """A theory's answers contradict one another."""


@shows_progress("Checking")
def check_theory(
    theory: Theory, objects: Any = None, trials: Any = None, *, seed: Seed = 0
) -> pd.Series:
    """Put every public question to a theory, and check identities that need no reference.

    Probabilities must sum to 1, ``update`` must equal inferring at once, a prediction must equal a
    ratio of evidences, pgmpy must agree with the engine, draws must agree with the posterior, and
    so on. A question that does not apply must get a clear refusal.

    Parameters
    ----------
    theory
        Any theory that `infer` takes.
    objects
        As for `infer`. Keep them few. By default they are those of the trials, the theory's own
        variables, or else A, B and C.
    trials
        The evidence to check with. By default a few trials are simulated from the theory.
    seed
        For those trials and for the draws.

    Returns
    -------
    pandas.Series
        For each check, "passed", or "does not apply" with the refusal.

    Raises
    ------
    BrokenContract
        If any check fails. It names each one that did, with the numbers that disagree.

    Examples
    --------
    >>> from causal_theories import BlicketTheory, NoisyOr
    >>> set(check_theory(BlicketTheory(NoisyOr(0.8, 0.1)), objects="AB"))
    {'passed'}
    """
    if not isinstance(theory, Theory):
        raise BadInput(f"check_theory takes a theory such as BlicketTheory(...), not {theory!r}.")
    example = Example(theory, objects, trials, generator(seed))
    results, failures = {}, []
    for identity in IDENTITIES:
        name = identity.__name__.replace("_", " ")
        try:
            identity(example)
        except Mismatch as mismatch:
            failures.append(f"- {name}: {mismatch}")
        except (BadInput, TooLarge) as refusal:
            results[name] = f"does not apply: {refusal}"
        except Exception as error:
            raise BrokenContract(
                f"{theory!r} broke in the check that {name}, with {error!r}, on {example.trials!r}."
            ) from error
        else:
            results[name] = "passed"
    if failures:
        raise BrokenContract(
            f"On {example.trials!r}, {theory!r} fails these checks:\n" + "\n".join(failures) + "\n"
            "A theory must give the same hypotheses whenever it is asked: it may draw no random "
            "numbers, and keep no state."
        )
    return pd.Series(results, name="result").rename_axis("check")
