"""Put anyone's agent in front of a `Game`, and score it against the ideal learner."""

from typing import Any

from .scoring import AgentReport, score_agent
from .text import PROMPT, TextGame

__all__ = ["PROMPT", "AgentReport", "TextGame", "score_agent"]


def __getattr__(name: str) -> Any:
    """Gymnasium is an extra, so it is imported only when it is asked for."""
    if name == "GameEnv":
        from .environment import GameEnv

        return GameEnv
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
