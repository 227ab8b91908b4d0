"""Kinds of site that are not scanned from a route, and that each bring their own sensor."""

from collections.abc import Callable

from numpy.random import Generator

from .aerial import scan_terrain, scan_trees
from .campus import scan_campus
from .capture import Capture, Scoring
from .depth_camera import scan_room
from .objects import scan_object

# Each takes the number of scans.
SENSOR_KINDS: dict[str, Callable[[Generator, int], Capture]] = {
    "room": scan_room,
    "object": scan_object,
    "trees": scan_trees,
    "terrain": scan_terrain,
    "campus": scan_campus,
}

__all__ = ["SENSOR_KINDS", "Scoring"]
