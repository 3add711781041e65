"""Pictures of hypotheses and beliefs. Each plot takes ``ax=`` and returns the axes it drew on."""

from .curves import beliefs, forms
from .graphs import hypotheses, hypothesis
from .style import save

__all__ = ["beliefs", "forms", "hypotheses", "hypothesis", "save"]
