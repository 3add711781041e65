"""Pictures of hypotheses and beliefs. Each plot takes ``ax=`` and returns the axes it drew on."""

from .style import save

__all__ = ["save"]
