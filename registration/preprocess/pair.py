"""Two prepared scans with the settings for aligning them, and how poses between them compare."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data import Cloud
from ..config import DEFAULTS, Config
from ..geometry import se3
from ..geometry.threads import FEW_POINTS, in_parallel
from .reflectance import Reflectance
from .scan import Scan, prepare


@dataclass(frozen=True)
class Pair:
    source: Scan
    target: Scan
    levelled: bool = False
    unit: float = 1.0  # metres per length
    config: Config = DEFAULTS
    # Which of (M, 3) places, in the target's local coordinates, the user knows to be stable ground.
    stable: Callable[[np.ndarray], np.ndarray] | None = None
    reads_reflectance: bool = False  # whether the model can

    @classmethod
    def of(
        cls,
        source: Cloud,
        target: Cloud,
        voxel: float,
        levelled: bool = False,
        config: Config = DEFAULTS,
    ) -> "Pair":
        def prepared(cloud: Cloud) -> Scan:
            scan = prepare(cloud, voxel, config)
            _ = scan.range_image, scan.normal_space_weights  # now, while both are worked on at once
            return scan

        large = min(len(source.points), len(target.points)) > FEW_POINTS
        order = -1 if len(source.points) < len(target.points) else 1  # a map gets the idle threads
        ours, theirs = in_parallel(prepared, (source, target)[::order], large)[::order]
        return cls(ours, theirs, levelled, config=config)

    @property
    def voxel(self) -> float:
        return self.source.voxel

    @property
    def larger_first(self) -> int:
        """The step that puts (source, target) in that order."""
        return 1 if len(self.target.flat) < len(self.source.flat) else -1

    @cached_property
    def oriented(self) -> bool:
        """Whether the normals' signs are sure, so that a wall's two faces can be told apart."""
        return self.source.sensor_origin is not None and self.target.sensor_origin is not None

    @property
    def oriented_alike(self) -> "Pair":
        """For comparing patches. A map's normals may face the wrong way: then so must a scan's."""
        if self.oriented:
            return self
        return replace(self, source=self.source.as_if_moving, target=self.target.as_if_moving)

    @property
    def has_intensity(self) -> bool:
        """Whether both scans have it, and the model can use it."""
        scans = self.source, self.target
        return self.reads_reflectance and all(scan.intensity is not None for scan in scans)

    @cached_property
    def reflectance(self) -> tuple[Reflectance, Reflectance] | None:
        """The source's and the target's, if both have it. Many pairs are decided without it."""
        if not self.has_intensity:
            return None
        scans = (self.source, self.target)[:: self.larger_first]
        ours, theirs = in_parallel(lambda scan: scan.reflectance, scans)[:: self.larger_first]
        return (ours, theirs) if ours and theirs else None

    @cached_property
    def _corners(self) -> np.ndarray:
        """(4, 4) columns with the source's second moments, which any pose moves by as much."""
        points = self.source.surface.points[self.source.samples(32)]
        return np.linalg.qr(np.c_[points, np.ones(len(points))]).R.T / np.sqrt(len(points))

    @property
    def as_given(self) -> np.ndarray:
        """The (4, 4) local pose that leaves the scans where their files have them."""
        return se3.translation(self.source.origin - self.target.origin)

    @property
    def centroids_matched(self) -> np.ndarray:
        """The (4, 4) local pose that lays the source's centroid on the target's, unturned."""
        return se3.translation(self.target.centre - self.source.centre)

    def reversed(self) -> "Pair":
        return replace(self, source=self.target, target=self.source)

    def sensors_at(self, pose: np.ndarray) -> np.ndarray:
        """(..., 2, 3) the source's sensor at (..., 4, 4) poses, and the target's."""
        ours, theirs = self.source.sensor_origin, self.target.sensor_origin
        assert ours is not None and theirs is not None
        moved = se3.apply(pose, ours[None])
        return np.concatenate([moved, np.broadcast_to(theirs, moved.shape)], -2)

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

    def distinct(self, poses: np.ndarray, voxels: float, most: int | None = None) -> list[int]:
        """The first `most` rows of (P, 4, 4) poses with no earlier one of them within `voxels`."""
        places = (poses[:, :3] @ self._corners).reshape(-1, 12)
        waiting, kept = np.ones(len(poses), bool), list[int]()
        while waiting.any() and len(kept) != most:
            kept.append(row := int(waiting.argmax()))
            offsets = places - places[row]
            waiting &= np.einsum("pi,pi->p", offsets, offsets) >= (voxels * self.voxel) ** 2
            waiting[row] = False
        return kept
