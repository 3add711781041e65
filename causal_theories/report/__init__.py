"""Reports: figures, tidy tables and one page, for the published studies or for your own fits."""

from .reports import reproduce, write

__all__ = ["reproduce", "write"]
