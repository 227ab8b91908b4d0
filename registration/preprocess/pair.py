"""Two prepared scans, and how poses between them compare."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data import Cloud
from ..geometry import se3
from ..geometry.threads import FEW_POINTS, in_parallel
from .scan import Scan, prepare


@dataclass(frozen=True)
class Pair:
    source: Scan
    target: Scan
    levelled: bool = False

    @classmethod
    def of(cls, source: Cloud, target: Cloud, voxel: float, levelled: bool = False) -> "Pair":
        large = min(len(source.points), len(target.points)) > FEW_POINTS
        ours, theirs = in_parallel(lambda cloud: prepare(cloud, voxel), (source, target), large)
        return cls(ours, theirs, levelled)

    @property
    def voxel(self) -> float:
        return self.source.voxel

    @cached_property
    def oriented(self) -> bool:
        """Whether the normals' signs are sure, so that a wall's two faces can be told apart."""
        return self.source.sensor_origin is not None and self.target.sensor_origin is not None

    @cached_property
    def _corners(self) -> np.ndarray:
        """(4, 4) columns with the source's second moments, which any pose moves by as much."""
        points = self.source.surface.points[self.source.samples(32)]
        return np.linalg.qr(np.c_[points, np.ones(len(points))]).R.T / np.sqrt(len(points))

    def reversed(self) -> "Pair":
        return Pair(self.target, self.source, self.levelled)

    def to_local(self, poses: np.ndarray) -> np.ndarray:
        """(..., 4, 4) poses between the files, as poses between the scans' local coordinates."""
        return se3.translation(-self.target.origin) @ poses @ se3.translation(self.source.origin)

    def to_files(self, poses: np.ndarray) -> np.ndarray:
        return se3.translation(self.target.origin) @ poses @ se3.translation(-self.source.origin)

    def apart(self, poses: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(P, Q) RMS distances between where two sets of poses put the source."""
        moved, other = ((each[:, :3] @ self._corners).reshape(-1, 12) for each in (poses, others))
        misses = moved[:, None] - other
        return np.sqrt(np.einsum("pqi,pqi->pq", misses, misses))

    def difference(self, pose: np.ndarray, other: np.ndarray) -> tuple[float, float]:
        """Between two (4, 4) poses: the degrees, and the distance at the source's centre."""
        return se3.pose_error(pose, other, self.source.centre)

    def distinct(self, poses: np.ndarray, voxels: float) -> np.ndarray:
        """The rows of (P, 4, 4) poses that have no earlier one within `voxels`."""
        if len(poses) < 2:
            return np.arange(len(poses))
        close, kept = (self.apart(poses, poses) < voxels * self.voxel).tolist(), list[int]()
        for row, others in enumerate(close):
            if not any(others[each] for each in kept):
                kept.append(row)
        return np.array(kept, int)
