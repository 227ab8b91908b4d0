"""What `compare` gives back. Coordinates are the earlier file's; other figures say their unit."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...data import Crs
from .centre_line import CentreLine, Places
from .placement import Placement


class Seen(IntEnum):
    BOTH = 0
    EARLIER_ONLY = 1
    LATER_ONLY = 2


class Amounts(NamedTuple):
    """Inward is into the open space. Only change above the level of detection is in or out."""

    measured_m2: float
    inward_m2: float
    outward_m2: float
    inward_m3: float
    outward_m3: float
    net_m3: float  # inward less outward, of all that was measured, detected or not
    earlier_only_m2: float
    later_only_m2: float


class Visit(NamedTuple):
    path: Path | None
    points: int
    crs: Crs | None


@dataclass(frozen=True, repr=False)
class Change:
    """N points: the earlier surface, evenly thinned, and then what only the later one has."""

    points: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3) towards the open space
    change_mm: np.ndarray  # (N,) positive into the open space; NaN unless both visits saw it
    lod_mm: np.ndarray  # (N,) the 95% level of detection
    seen: np.ndarray  # (N,) a `Seen` each
    areas_m2: np.ndarray  # (N,) that each point stands for
    volumes_m3: np.ndarray  # (N,) between the surfaces there, with the sign of the change
    placement: Placement
    registration_mm: float  # the pose's own part in the level of detection, at the median
    centre_line: CentreLine | None  # None where the site is not one tunnel
    later: Visit
    earlier: Visit
    crs: Crs | None  # of the points
    is_design: bool  # whether the earlier is a mesh, so that outward is overbreak
    unit: float  # metres per length
    settings: dict[str, float | str]

    @property
    def transform(self) -> np.ndarray:
        """(4, 4) the later file's coordinates into the earlier's."""
        return self.placement.transform

    @property
    def paths(self) -> list[Path | None]:
        return [self.later.path, self.earlier.path]

    @cached_property
    def significant(self) -> np.ndarray:
        """(N,) whether the change is above the level of detection."""
        return np.abs(self.change_mm) > self.lod_mm

    @cached_property
    def places(self) -> Places | None:
        return self.centre_line.locate(self.points) if self.centre_line else None

    @cached_property
    def totals(self) -> Amounts:
        return self.amounts(np.arange(len(self.points)))

    def amounts(self, rows: np.ndarray) -> Amounts:
        """Of the points with these (R,) indices."""
        areas, volumes, seen = self.areas_m2[rows], self.volumes_m3[rows], self.seen[rows]
        sign = np.where(self.significant[rows], np.sign(self.change_mm[rows]), 0)
        parts = [areas[seen == Seen.BOTH], areas[sign > 0], areas[sign < 0]]
        parts += volumes[sign > 0], -volumes[sign < 0], volumes[seen == Seen.BOTH]
        parts += areas[seen == Seen.EARLIER_ONLY], areas[seen == Seen.LATER_ONLY]
        return Amounts(*(float(part.sum()) for part in parts))

    def __repr__(self) -> str:
        totals = self.totals
        moved = f"{totals.inward_m2:.1f} m2 inward and {totals.outward_m2:.1f} m2 outward"
        return f"<Change: {moved}, of {totals.measured_m2:.1f} m2 measured>"
