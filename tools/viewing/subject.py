"""What callers hand over to be drawn, checked and brought into one form."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Cloud, as_rigid, common_unit
from ...data.rigid import move_points
from ...registration import Result, as_cloud, as_pose
from ...registration.geometry import middle
from .route import Route
from .thinning import PLOTTED, thin


@dataclass(frozen=True)
class Subject:
    source: Cloud
    target: Cloud
    transform: np.ndarray | None  # (4, 4)
    result: Result | None
    unit: float  # metres per length

    @classmethod
    def of(cls, source: Any, target: Any, alignment: Any, units: str | None = None) -> "Subject":
        """From two scans as `align` takes them, and a `Result`, a 4x4, its file or None."""
        result = alignment if isinstance(alignment, Result) else None
        pose = result.transform if result else as_pose(alignment)
        source, target = as_cloud(source, "source"), as_cloud(target, "target")
        unit = result.settings["metres_per_unit"] if result else common_unit(source, target, units)
        transform = None if pose is None else as_rigid(pose, at=middle(source.points))
        return cls(source, target, transform, result, unit)

    @property
    def paths(self) -> list[Path | None]:
        return [self.source.path, self.target.path]

    @cached_property
    def plotted_target(self) -> np.ndarray:
        """(N, 3) as many of its points as a plot shows."""
        return thin(self.target, PLOTTED)

    @cached_property
    def plotted_both(self) -> np.ndarray:
        """(N, 3) of the target and the moved source together, if it is known where that belongs."""
        if self.transform is None or (self.result and self.result.status == "failed"):
            return self.plotted_target
        return np.r_[self.plotted_target, move_points(self.transform, thin(self.source, PLOTTED))]

    @cached_property
    def route(self) -> Route:
        return Route.of(self.plotted_both)

    @property
    def caption(self) -> str:
        """For a picture of the moved source."""
        if self.result is None or self.result.status == "aligned":
            return "After"
        return f"Best guess ({self.result.status}): not to be relied on"


def file_name(cloud: Cloud) -> str:
    """Without its folder, and empty for a cloud that has no file."""
    name = cloud.path.name if cloud.path else ""
    return name if cloud.scan is None else f"{name}, scan {cloud.scan}"
