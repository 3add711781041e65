"""Reading the files that labs keep, and writing results."""

from .choices import ChoiceRecord, read_choice_records
from .responses import read_responses
from .sources import Reading, Source, read_table
from .table import FileWarning, Table
from .trials import participant_column, read_trials
from .writing import atomic_write, format_table, write_network, write_table

__all__ = [
    "ChoiceRecord",
    "FileWarning",
    "Reading",
    "Source",
    "Table",
    "atomic_write",
    "format_table",
    "participant_column",
    "read_choice_records",
    "read_responses",
    "read_table",
    "read_trials",
    "write_network",
    "write_table",
]
