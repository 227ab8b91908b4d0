"""The little of a scan that stays in memory: enough to guess its neighbours and draw a map."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree

from ...backbones import Model
from ...data import Cloud
from ..geometry import middle, sample, se3
from ..preprocess import Scan, voxels_of
from ..preprocess.up_axis import floor_normal
from ..search import Cue, describe

OUTLINE = 3000
DESCRIPTORS = 4000
QUERIES = 256
BEST_MATCHES = 32  # of the queries, so that an eighth of a scan in common is enough
OWN_MATCHES = 4  # a patch and its nearest in its own scan
OVERLAP_VOXELS = 3.0  # between points of two outlines
ON_THE_SCAN = 0.99  # of an outline, within a voxel


class ScanSummary(NamedTuple):
    position: np.ndarray  # (3,) of the scanner, or else the scan's centre, in the file's frame
    outline: np.ndarray  # (N, 3) spread evenly over the surface, in the file's frame
    descriptors: np.ndarray  # (K, D) float32 unit vectors
    rarities: np.ndarray  # (Q,) how unlike the rest of its own scan each query is

    @classmethod
    def of(cls, scan: Scan, model: Model) -> "ScanSummary":
        descriptors = describe(Cue.shape(model), scan, floor_normal(scan)).descriptors.cpu().numpy()
        descriptors = sample(descriptors, DESCRIPTORS)
        cosines = np.sort(_cosines(descriptors, descriptors).numpy())[:, -OWN_MATCHES:]
        return cls(
            scan.origin + (scan.centre if scan.sensor_origin is None else scan.sensor_origin),
            scan.origin + sample(scan.surface.points, OUTLINE),
            descriptors,
            _log_distance(cosines.min(1, initial=1)),
        )


def similarity(first: ScanSummary, second: ScanSummary) -> float:
    """By how much some patches are more like the other scan's than like any of their own.

    This is a ratio test: a blank wall matches everywhere, its own scan too, and counts for nothing.
    """
    if not (len(first.descriptors) and len(second.descriptors)):
        return -np.inf
    total = 0.0
    for ours, theirs in (first, second), (second, first):
        nearest = _log_distance(_cosines(ours.descriptors, theirs.descriptors).amax(1).numpy())
        total += np.sort(ours.rarities - nearest)[-BEST_MATCHES:].mean()
    return float(total)


def overlap(source: ScanSummary, target: ScanSummary, pose: np.ndarray, voxel: float) -> float:
    """Roughly the share of the source that a (4, 4) pose lays on the target."""
    moved = se3.apply(pose, sample(source.outline, QUERIES))
    return _share_within(moved, target.outline, OVERLAP_VOXELS * voxel)


def lies_on(outline: np.ndarray, cloud: Cloud, voxel: float) -> bool:
    """Whether an (N, 3) outline was made from points with these coordinates."""
    origin = middle(cloud.points)
    centroids = voxels_of(cloud, voxel, origin).points[:, :3]
    return _share_within(outline - origin, centroids, voxel) > ON_THE_SCAN


def _share_within(points: np.ndarray, others: np.ndarray, distance: float) -> float:
    distances, _ = KDTree(others).query(points, distance_upper_bound=distance)
    return float(np.isfinite(distances).mean())


def _cosines(ours: np.ndarray, theirs: np.ndarray) -> torch.Tensor:
    """(Q, K) between the queries among our descriptors and all (K, D) of theirs."""
    return torch.from_numpy(sample(ours, QUERIES)) @ torch.from_numpy(theirs).T


def _log_distance(cosines: np.ndarray) -> np.ndarray:
    return np.log((1 - cosines).clip(1e-4))
