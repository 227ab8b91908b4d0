"""What the window is handed: thinned scans, and the poses in which to show them."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..viewing.route import Route

PointPairs = tuple[np.ndarray, np.ndarray]  # (K, 3) in the source, (K, 3) in the target
Marks = list[tuple[str, np.ndarray]]  # a layer's name, and a (3,) point in its file


class Measured(NamedTuple):
    """The fields of a change cloud, (N,) each."""

    change_mm: np.ndarray
    lod_mm: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True)
class Layer:
    """One scan in its file's coordinates, with the plane around each point."""

    name: str
    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3) unit vectors of either sign, or zero where there is no plane
    heights: np.ndarray  # (N,) of each point over its plane
    reach: float  # a point farther than this from the scan is outside the overlap
    intensity: np.ndarray | None = None  # (N,) on the scan's own scale
    change: Measured | None = None


@dataclass(frozen=True, eq=False)
class Arrangement:
    """A pose and a colour for each layer."""

    caption: str
    poses: list[np.ndarray]  # (4, 4) each
    colours: list[str]


@dataclass(frozen=True)
class Scene:
    layers: list[Layer]  # for a pair: the target, then the source
    route: Route
    unit: float  # metres per length
    after: Arrangement | None
    before: Arrangement | None = None  # only a pair has one
    steps: tuple[Arrangement, ...] = ()
    rivals: tuple[Arrangement, ...] = ()
    picked: PointPairs | None = None  # to carry on with
    complaint: str = ""  # about `picked`
    by_intensity: bool = False  # to start with
    markable: bool = False  # whether single points can be picked, where there is no pair
    mark_names: tuple[str, ...] = ()  # of those points, in order; any more are numbered
    scale_mm: float | None = None  # where the colours of a change end, to start with
    png: Path | None = None  # render to this file, and open no window

    def mark_name(self, number: int) -> str:
        """Of the point picked after `number` others."""
        return self.mark_names[number] if number < len(self.mark_names) else str(number + 1)
