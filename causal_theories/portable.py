"""Pickling for objects that hold a user's lambdas, so that they can be saved or sent to workers."""

from __future__ import annotations

import pickle
from collections.abc import Callable


class Portable:
    """Pickles by value the lambdas, local functions and local classes that it holds."""

    def __reduce__(self) -> tuple[Callable[[type, bytes], object], tuple[type, bytes]]:
        import cloudpickle

        return _restored, (type(self), cloudpickle.dumps(vars(self)))


def _restored(kind: type, state: bytes) -> object:
    restored: object = object.__new__(kind)
    vars(restored).update(pickle.loads(state))
    return restored
