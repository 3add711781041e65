"""One progress bar for whatever is running, shown only on a terminal or in a notebook.

A task only notes when it began and how far it has got, which takes a few microseconds. While any
is running, one background thread draws the bar. So tasks may nest or run in several threads, and
the clock moves even during one long array operation.
"""

from __future__ import annotations

import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Class = TypeVar("_Class", bound=type)

DELAY = 1.0
"""The seconds before a bar appears, so that quick calls leave no trace."""

_REDRAWS_PER_DELAY = 5


class Task:
    """Some work in progress, for a ``with`` block. ``n`` is how much of the ``total`` is done."""

    def __init__(self, total: float | None, description: str, unit: str | None) -> None:
        self.total, self.description, self.unit = total, description, unit
        self.n = self.start = 0.0

    def update(self, done: float = 1) -> None:
        """Note that this much more is done."""
        self.n += done

    def __enter__(self) -> Self:
        self.start = time.monotonic()
        _display.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _display.remove(self)


def progress_bar(total: float | None, description: str, unit: str | None = None) -> Task:
    """A task that gets a bar if it takes long. Nothing is written to a file or a pipe.

    Without a ``unit`` the bar shows no counts and no estimate of the time left. Without a ``total``
    it shows only the time so far, and gives way to any long task inside it that has one.
    """
    return Task(total, description, unit)


def shows_progress(
    description: str,
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Make each call of a function a task with no total."""

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        @functools.wraps(function)
        def timed(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
            with Task(None, description, None):
                return function(*args, **options)

        return timed

    return decorate


def methods_show_progress(owner: _Class) -> _Class:
    """Apply `shows_progress` to each public method of a class."""
    for name, method in list(vars(owner).items()):
        if isinstance(method, FunctionType) and not name.startswith("_"):
            setattr(owner, name, shows_progress(f"{owner.__name__}.{name}")(method))
    return owner


class _Display:
    """The running tasks, oldest first, and the bar of one of them."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.lock = threading.RLock()  # the collector may end a generator's task at any moment
        self.drawing = False
        self.unwatched: object = None  # the last such stream, since asking takes a system call
        self.shown: Task | None = None
        self.bar: tqdm | None = None

    def add(self, task: Task) -> None:
        with self.lock:
            self.tasks.append(task)
            if self.drawing or sys.stderr is self.unwatched:
                return
            if not _is_watched():
                self.unwatched = sys.stderr
            else:
                with suppress(RuntimeError):  # Python in a browser has no threads
                    threading.Thread(target=self._draw_while_busy, daemon=True).start()
                    self.drawing = True

    def remove(self, task: Task) -> None:
        with self.lock:
            if task in self.tasks:  # a forked process starts with none
                self.tasks.remove(task)
            if task is self.shown:
                self._clear()

    def _draw_while_busy(self) -> None:
        while True:  # until nothing is running
            time.sleep(DELAY / _REDRAWS_PER_DELAY)
            with self.lock:
                if not (self.tasks and _is_watched()):
                    self.drawing = False
                    return
                self._draw()

    def _draw(self) -> None:
        from tqdm import tqdm

        now = time.monotonic()
        long = [task for task in self.tasks if now - task.start > DELAY]
        if not long:
            return
        task = next((task for task in long if task.total), long[0])
        if task is not self.shown or self.bar is None:
            self._clear()
            layout = "{l_bar}{bar}| {elapsed}" if task.total else "{desc}: {elapsed}"
            self.shown = task
            self.bar = tqdm(
                total=task.total,
                desc=task.description,
                unit=task.unit or "",
                bar_format=None if task.unit else layout,
                leave=False,
            )
            self.bar.start_t -= now - task.start
        self.bar.n = int(task.n) if task.unit else task.n
        self.bar.refresh()

    def _clear(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.shown = self.bar = None


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, and this is no worker process."""
    stream = sys.stderr
    # A notebook's stream is no terminal, but redraws a line like one. So it needs no widgets.
    if not type(stream).__module__.startswith("ipykernel"):
        try:
            if not stream.isatty():
                return False
        except (AttributeError, ValueError):  # there is no stream, or it is closed
            return False
    processes = sys.modules.get("multiprocessing.process")
    return processes is None or processes.current_process().name == "MainProcess"


_display = _Display()
if hasattr(os, "register_at_fork"):  # a child has no drawing thread, and may inherit a held lock
    os.register_at_fork(after_in_child=functools.partial(_Display.__init__, _display))
