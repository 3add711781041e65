"""Many posteriors in one call: for arrays of parameter values, and for many participants.

`table` is the call, and `settings` puts values into a theory. Each posterior is a *row*: `rows`
gives the likelihoods of many rows at once, and `batched` integrates them and weighs the theories.
Whatever cannot be batched is left to `infer`, one row at a time, so the answers never differ.
"""

from .table import sweep

__all__ = ["sweep"]
