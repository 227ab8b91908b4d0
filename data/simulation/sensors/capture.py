"""What a sensor brings back from a site, and the steps that several sensors share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from ...datasets.site import Limits


@dataclass(frozen=True)
class Scoring:
    """How a site's pairs are chosen and judged."""

    limits: Limits
    voxels: tuple[float, ...]  # metres, for aligners that must be told a size
    overlap_metres: float  # a point this near the other scan overlaps it
    onto_first: bool = False  # the first scan is a map, and the target of every pair


class Capture(NamedTuple):
    scans: list[tuple[np.ndarray, np.ndarray]]  # (N, 3) in the site's frame, (4, 4) site_from_scan
    scoring: Scoring


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def direction(heading: float, elevation: float = 0.0) -> np.ndarray:
    """A (3,) unit vector, from angles in radians."""
    return np.cos(elevation) * np.array([np.cos(heading), np.sin(heading), np.tan(elevation)])


def pose_at(place: np.ndarray, heading: float, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """A (4, 4) frame whose x points along `direction(heading, pitch)`."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZYX", [heading, -pitch, roll]).as_matrix()
    pose[:3, 3] = place
    return pose


def looking_at(target: np.ndarray, eye: np.ndarray, roll: float = 0.0) -> np.ndarray:
    """A (4, 4) frame at the eye whose x points at the target."""
    x, y, z = target - eye
    return pose_at(eye, np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)), roll)


def level_frame(points: np.ndarray, rng: Generator) -> np.ndarray:
    """A (4, 4) frame with z up, any heading, and its origin somewhere about (N, 3) points."""
    place = points.mean(axis=0) + rng.normal(size=3) * points.std(axis=0)
    return pose_at(place, rng.uniform(0, 2 * np.pi))


def voxel_means(points: np.ndarray, voxel: float, frame: np.ndarray) -> np.ndarray:
    """The (M, 3) means of (N, 3) points in each cell of a grid that lies along a (4, 4) frame."""
    cells = np.floor((points - frame[:3, 3]) @ frame[:3, :3] / voxel).astype(np.int64)
    _, cell, counts = np.unique(
        cells @ [1, 1 << 20, 1 << 40], return_inverse=True, return_counts=True
    )
    return np.column_stack([np.bincount(cell, column) / counts for column in points.T])
