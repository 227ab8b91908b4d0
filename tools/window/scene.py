"""What the window is handed: thinned scans, and the poses in which to show them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..viewing.route import Route

PointPairs = tuple[np.ndarray, np.ndarray]  # (K, 3) in the source, (K, 3) in the target


@dataclass(frozen=True)
class Layer:
    """One scan in its file's coordinates, with the plane around each point."""

    name: str
    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3) unit vectors of either sign, or zero where there is no plane
    heights: np.ndarray  # (N,) of each point over its plane
    reach: float  # a point farther than this from the scan is outside the overlap
    intensity: np.ndarray | None = None  # (N,) on the scan's own scale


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
    png: Path | None = None  # render to this file, and open no window
