"""Open a saved fit: a JSON file from `Fit.save`, or a pickle."""

from .fits import load_fit

__all__ = ["load_fit"]
