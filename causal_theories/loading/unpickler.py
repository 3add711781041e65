"""Read a pickle from version 0.1.0 without the classes that wrote it.

Each of that version's objects is read as a `Record` of its class's name and its fields. Pickles
build from the inside out, so as soon as a record is complete it can be replaced by today's object,
wherever it is: in a field, a dict's key or a function's closure.
"""

from __future__ import annotations

import dataclasses
import io
import opcode
import pickle
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from ..fitting import Fit
from ..fitting.encoding import left_out, public
from ..parameters import Parameterised
from ..portable import Portable
from .rebuilding import PUBLIC_CLASSES, Record, rebuilt, rebuilt_tuple

_PACKAGE = "causal_theories"
_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "networkx", "pgmpy", "cloudpickle")
_USUAL_BUILD: Callable[..., None] = pickle._Unpickler.dispatch[pickle.BUILD[0]]
_BYTECODE = 6  # its place among the arguments of a code object, from Python 3.11 on


class _LostCode:
    """A function that was compiled by another Python, or whose module is gone."""

    def __call__(self, *args: object, **kwargs: object) -> None:
        left_out()


class _Memo(dict[int, Any]):
    """Gives a later reference to a record the object that replaced it."""

    def __getitem__(self, key: int) -> Any:
        found = super().__getitem__(key)
        if isinstance(found, Record) and found.replacement is not None:
            return found.replacement
        return found


# The unpickler that is written in C has no hook for building an object. joblib and pandas extend
# this one for the same reason.
class ReleaseUnpickler(pickle._Unpickler):
    """Unpickles to today's objects, and to records for what was internal.

    Attributes
    ----------
    lost
        ``"study"`` if code in a condition cannot run here, and ``"model"`` if any other cannot.
    """

    dispatch: ClassVar = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, content: bytes, lost: set[str], part: str = "model") -> None:
        super().__init__(io.BytesIO(content))
        self.memo, self.lost, self.part = _Memo(), lost, part

    def find_class(self, module: str, name: str) -> Any:
        library = module.partition(".")[0]
        if library == _PACKAGE:
            return self._from_package(module, name)
        try:
            found = super().find_class(module, name)
        except (ImportError, AttributeError):
            if library in _LIBRARIES:
                raise
            self.lost.add(self.part)  # the user's own module, or a script's function
            return Record.named(name)
        guards: dict[str, Callable[..., Any]] = {
            "_builtin_type": self._builtin_type,
            "_make_function": self._make_function,
            "_function_setstate": self._function_setstate,
            "subimport": self._subimport,
        }
        if library == "cloudpickle" and name in guards:
            return partial(guards[name], found)
        return found

    def _from_package(self, module: str, name: str) -> Any:
        if module == Portable.__module__:  # which only today's pickles name
            return super().find_class(module, name)
        if name == "_restored":
            return self._nested
        if name == "Fit":
            return Fit
        if name == "_itself":
            return Record.named(name)
        if name == "Parameterised.__repr__":  # which every user's form holds
            return Parameterised.__repr__
        if name in PUBLIC_CLASSES or name.islower():
            return public(name) or Record.named(name)
        return Record.named(name)

    def _nested(self, kind: type, content: bytes) -> Any:
        """Fits and conditions held their fields as a pickle within the pickle."""
        part = "study" if kind.__name__ == "Condition" else "model"
        record = Record.named(kind.__name__)()
        record.fields = ReleaseUnpickler(content, self.lost, part).load()
        return rebuilt(record)

    # Objects.

    def load_newobj(self) -> None:
        arguments, kind = self.stack.pop(), self.stack.pop()
        if kind.__module__.partition(".")[0] == _PACKAGE:
            self.stack.append(rebuilt_tuple(Record.named(kind.__name__)(*arguments)))
        else:
            self.stack.append(kind.__new__(kind, *arguments))

    def load_build(self) -> None:
        target = self.stack[-2]
        if isinstance(target, Record):
            target.fields = self.stack.pop()
            target.replacement = self.stack[-1] = rebuilt(target)
        elif isinstance(target, Parameterised):
            _revive(target, self.stack.pop())
        else:
            _USUAL_BUILD(self)

    dispatch[pickle.NEWOBJ[0]] = load_newobj  # type: ignore[assignment]
    dispatch[pickle.BUILD[0]] = load_build  # type: ignore[assignment]

    # Functions, which cloudpickle stores as bytecode. Another Python's could crash this one.

    def _builtin_type(self, find: Callable[[str], type], name: str) -> Callable[..., Any]:
        return self._code if name == "CodeType" else find(name)

    def _code(self, *arguments: Any) -> types.CodeType | None:
        if _is_native(arguments[_BYTECODE]):
            return types.CodeType(*arguments)
        self.lost.add(self.part)
        return None

    def _make_function(self, make: Callable[..., Any], code: Any, *rest: Any) -> Any:
        return _LostCode() if code is None else make(code, *rest)

    def _function_setstate(self, fill: Callable[..., None], function: Any, state: Any) -> None:
        if not isinstance(function, _LostCode):
            fill(function, state)

    def _subimport(self, load: Callable[[str], Any], name: str) -> Any:
        try:
            return load(name)
        except ImportError:
            # cloudpickle lists the package's inner modules whether or not a function needs them.
            if name.partition(".")[0] != _PACKAGE:
                self.lost.add(self.part)
            return None


def _revive(target: Parameterised, fields: dict[str, Any]) -> None:
    """Fill a form or a theory of the user's own class, which may lean on today's base class."""
    fields.pop("slots", None)  # a cache, of internal objects
    vars(target).update(fields)
    if dataclasses.is_dataclass(target):
        with suppress(Exception):  # its constructor may be lost, and the fields then have to do
            vars(target).update(vars(dataclasses.replace(target)))


def _is_native(bytecode: bytes) -> bool:
    """Whether this Python compiled the bytecode. A pickle does not say, so the layout must tell.

    Each instruction is followed by a set number of blank cache entries. Those numbers, and the
    opcodes, differ between versions.
    """
    caches: Any = vars(opcode)["_inline_cache_entries"]
    if sys.version_info >= (3, 13):
        caches = [caches.get(name, 0) for name in opcode.opname]
    instructions, known = list(bytecode[::2]), set(opcode.opmap.values()) - {0}
    blanks_due = 0
    for instruction in instructions:
        if blanks_due:
            if instruction != 0:
                return False
            blanks_due -= 1
        elif instruction in known:
            blanks_due = caches[instruction]
        else:
            return False
    return not blanks_due and opcode.opmap["RESUME"] in instructions
