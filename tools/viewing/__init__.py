"""Seeing an alignment: in a window, as a picture, or as a report.

Each name is imported on first use: the window's process needs `route`, and must not load PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..window.launch import ViewerError
    from .plots import write_picture
    from .report import write_report
    from .viewer import view, view_change, view_clouds, view_survey

__all__ = [
    "ViewerError",
    "view",
    "view_change",
    "view_clouds",
    "view_survey",
    "write_picture",
    "write_report",
]

_MODULES = {
    "ViewerError": "..window.launch",
    "view": ".viewer",
    "view_change": ".viewer",
    "view_clouds": ".viewer",
    "view_survey": ".viewer",
    "write_picture": ".plots",
    "write_report": ".report",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
