"""Reading the files that labs keep, and writing results.

Reading has two steps. `read_table` turns any source into a `SourceTable` of cells (``sources``,
``formats``, and a module for each family of formats). Then ``trials``, ``responses`` or ``choices``
says what the cells mean, with the help of ``cells``, ``placed``, ``printed`` and ``participants``.
"""

from .features import read_features
from .participants import PARTICIPANT, participant_column
from .responses import read_responses
from .sources import ReadingOptions, Source, read_table
from .table import SourceTable
from .trials import read_trials
from .warning import FileWarning
from .writing import atomic_write, format_table, write_network, write_table

__all__ = [
    "PARTICIPANT",
    "FileWarning",
    "ReadingOptions",
    "Source",
    "SourceTable",
    "atomic_write",
    "format_table",
    "participant_column",
    "read_features",
    "read_responses",
    "read_table",
    "read_trials",
    "write_network",
    "write_table",
]
