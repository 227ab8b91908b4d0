"""Seeing an alignment: in a window, as a picture, or as a report."""

from ..window.launch import ViewerError
from .plots import write_picture
from .report import write_report
from .viewer import view, view_clouds

__all__ = ["ViewerError", "view", "view_clouds", "write_picture", "write_report"]
