"""The little of a scan that stays in memory: enough to guess its neighbours and draw a map."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree

from ...backbones import Model
from ..geometry import se3
from ..geometry.voxels import sample
from ..preprocess.scan import Scan
from ..preprocess.up_axis import common_normals
from ..search.descriptors import describe

OUTLINE = 3000
DESCRIPTORS = 4000
QUERIES = 256
TWINS = 32  # of the queries, so that an eighth of a scan in common is enough
LOOKALIKES = 4  # a patch and its nearest in its own scan
TOUCHING = 3.0  # voxels between points of two outlines


class Sketch(NamedTuple):
    position: np.ndarray  # (3,) of the scanner, or else the scan's centre, in the file's frame
    outline: np.ndarray  # (N, 3) spread evenly over the surface, in the file's frame
    descriptors: np.ndarray  # (K, D) float32 unit vectors
    rarities: np.ndarray  # (Q,) how unlike the rest of its own scan each query is

    @classmethod
    def of(cls, scan: Scan, model: Model) -> "Sketch":
        descriptors = describe(model, scan, common_normals(scan)[0]).descriptors.cpu().numpy()
        descriptors = sample(descriptors, DESCRIPTORS)
        cosines = np.sort(_cosines(descriptors, descriptors).numpy())[:, -LOOKALIKES:]
        return cls(
            scan.origin + (scan.centre if scan.sensor_origin is None else scan.sensor_origin),
            scan.origin + sample(scan.surface.points, OUTLINE),
            descriptors,
            _unlikeness(cosines.min(1, initial=1)),
        )


def likeness(first: Sketch, second: Sketch) -> float:
    """By how much some patches are more like the other scan's than like any of their own.

    A blank wall has twins everywhere, in its own scan too, and so counts for nothing.
    """
    if not (len(first.descriptors) and len(second.descriptors)):
        return -np.inf
    total = 0.0
    for ours, theirs in (first, second), (second, first):
        misses = _unlikeness(_cosines(ours.descriptors, theirs.descriptors).amax(1).numpy())
        total += np.sort(ours.rarities - misses)[-TWINS:].mean()
    return float(total)


def overlap(source: Sketch, target: Sketch, pose: np.ndarray, voxel: float) -> float:
    """Roughly the share of the source that a (4, 4) pose lays on the target."""
    moved = se3.apply(pose, sample(source.outline, QUERIES))
    gaps, _ = KDTree(target.outline).query(moved, distance_upper_bound=TOUCHING * voxel)
    return float(np.isfinite(gaps).mean())


def _cosines(ours: np.ndarray, theirs: np.ndarray) -> torch.Tensor:
    """(Q, K) between the queries among our descriptors and all (K, D) of theirs."""
    return torch.from_numpy(sample(ours, QUERIES)) @ torch.from_numpy(theirs).T


def _unlikeness(cosines: np.ndarray) -> np.ndarray:
    return np.log((1 - cosines).clip(1e-4))
