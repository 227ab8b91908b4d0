"""From a scan of any size to as many points as are worth drawing."""

from dataclasses import replace

import numpy as np

from ...data import Cloud
from ...registration.geometry import WANTED_VOXELS, choose_voxel, middle, sample
from ...registration.preprocess import Condensed, voxels_of
from .route import extent

PLOTTED = 60_000  # points of each scan, in a plot
LOOKED_AT = 25  # points for each that is kept: more change nothing that can be seen
OUT_OF_SIGHT = 3.0  # scan lengths between two scans that would be specks in one picture


def thin(cloud: Cloud, count: int) -> np.ndarray:
    """At most (count, 3) points, spread evenly: far walls count as much as near ones."""
    return thinned(replace(cloud, intensity=None), count).points


def thinned(cloud: Cloud, count: int) -> Cloud:
    """`thin`, with any intensity."""
    few = cloud.take(sample(np.arange(len(cloud.points)), LOOKED_AT * count))
    size, origin = choose_voxel([few.points]) * np.sqrt(WANTED_VOXELS / count), middle(cloud.points)
    if isinstance(cloud, Condensed):  # its sample is sparse far from the scanner
        few, size = cloud, max(size, cloud.size)
    rows = sample(voxels_of(few, size, origin).points, count)
    rows[:, :3] += origin
    return Cloud(cloud.points).with_rows(rows)


def pose_before(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, str]:
    """The (4, 4) pose at which to show (N, 3) source points as they came, and its caption."""
    pose, shift = np.eye(4), middle(target) - middle(source)
    length = np.ptp(extent(sample(target)), axis=0).max()
    if np.linalg.norm(shift) < OUT_OF_SIGHT * length:
        return pose, "Before"
    pose[:3, 3] = shift
    return pose, "Before (far apart, so drawn centre on centre)"
