"""Published studies, each with its citation and the provenance of every value.

A response's ``provenance`` is ``"text"`` (printed in the paper), ``"digitised"`` (measured from a
figure), ``"from raw data"`` (a mean of the authors' own records), ``"second-hand"`` (from a later
compilation) or ``"not available"`` (it is blank). Where the paper plots its own model's prediction,
that is in the column ``paper_model``.

>>> load("lucas_griffiths_2010")
Study('lucas_griffiths_2010', 11 conditions, 29 means from 0 to 10)
"""

from .catalogue import available, load, published
from .models import age_groups_2010, age_groups_2014, form_learner, form_learner_on_grid

__all__ = [
    "age_groups_2010",
    "age_groups_2014",
    "available",
    "form_learner",
    "form_learner_on_grid",
    "load",
    "published",
]
