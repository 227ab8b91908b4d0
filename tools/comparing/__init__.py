"""A comparison's files: the change cloud, the table of sections, the report and the map."""

from .files import write_change, write_sections
from .report import write_change_map, write_change_report
from .summary import figures, headline

__all__ = [
    "figures",
    "headline",
    "write_change",
    "write_change_map",
    "write_change_report",
    "write_sections",
]
