"""Pictures of hypotheses and beliefs. Each plot takes ``ax=`` and returns the axes it drew on."""

from .curves import beliefs, forms
from .fits import fit
from .graphs import hypotheses, hypothesis
from .matrix import kinds
from .people import population
from .style import save

__all__ = ["beliefs", "fit", "forms", "hypotheses", "hypothesis", "kinds", "population", "save"]
