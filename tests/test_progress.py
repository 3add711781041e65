"""Long calls show one bar where someone is watching, and nothing elsewhere."""

import io
import sys
import threading
from dataclasses import dataclass

import pytest

import causal_theories as ct
from causal_theories import progress
from causal_theories.progress import progress_bar

PATIENCE = 20  # seconds to wait for a bar that should come at once


class Pipe(io.StringIO):
    def __init__(self):
        super().__init__()
        self.written = threading.Condition()

    def write(self, text):
        with self.written:
            self.written.notify_all()
            return super().write(text)

    def shows(self, text, patience=PATIENCE):
        with self.written:
            return self.written.wait_for(lambda: text in self.getvalue(), patience)


class Terminal(Pipe):
    def isatty(self):
        return True


class Notebook(Pipe):
    __module__ = "ipykernel.iostream"


@pytest.fixture
def watch(monkeypatch):
    def start(kind, delay=0.01):
        monkeypatch.setattr(progress, "DELAY", delay)
        monkeypatch.setattr(sys, "stderr", kind())
        return sys.stderr

    return start


@pytest.mark.parametrize("kind", [Terminal, Notebook])
def test_nested_tasks_show_the_outermost_that_has_a_total(kind, watch):
    screen = watch(kind)
    with progress_bar(None, "Whole"):
        assert screen.shows("Whole: 00:")
        with progress_bar(4, "People", "person") as people, progress_bar(1, "Sampling"):
            people.update(3)
            assert screen.shows("3/4")
    assert "Sampling" not in screen.getvalue() and "\n" not in screen.getvalue()
    assert screen.getvalue().endswith(" \r")  # the line was wiped


@pytest.mark.parametrize(("kind", "delay"), [(Pipe, 0.001), (Terminal, 0.5)])
def test_a_pipe_and_a_quick_call_show_nothing(kind, delay, watch):
    screen = watch(kind, delay)
    with progress_bar(1, "Sampling"):
        screen.shows("Sampling", patience=0.02)
    assert screen.getvalue() == ""


def test_any_slow_step_of_inference_shows_and_an_error_ends_it(watch):
    screen = watch(Terminal)

    @dataclass(frozen=True)
    class Slow(ct.Form):
        def probability(self, present, absent):
            assert screen.shows("Inference")
            return 0.0 * present

    with pytest.raises(ct.ImpossibleEvidence):
        ct.infer(ct.BlicketTheory(Slow()), "A+")
    assert screen.getvalue().endswith(" \r")
