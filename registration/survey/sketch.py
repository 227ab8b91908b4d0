"""The little of a scan that stays in memory: enough to guess its neighbours and draw a map."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree

from ...backbones import Model
from .. import se3
from ..prepare import Scan
from ..reference import common_normals
from ..search import describe
from ..voxels import sample

OUTLINE = 3000
DESCRIPTORS = 4000
QUERIES = 256
TOUCHING = 3.0  # voxels between points of two outlines


class Sketch(NamedTuple):
    position: np.ndarray  # (3,) of the scanner, or else the scan's centre, in the file's frame
    outline: np.ndarray  # (N, 3) spread evenly over the surface, in the file's frame
    descriptors: np.ndarray  # (K, D) float32 unit vectors

    @classmethod
    def of(cls, scan: Scan, model: Model) -> "Sketch":
        descriptors = describe(model, scan, common_normals(scan)[0]).descriptors.cpu().numpy()
        return cls(
            scan.origin + (scan.centre if scan.eye is None else scan.eye),
            scan.origin + sample(scan.surface.points, OUTLINE),
            sample(descriptors, DESCRIPTORS),
        )


def likeness(source: Sketch, target: Sketch) -> float:
    """How closely the better half of some patches have twins in the other scan; no pose needed."""
    if not (len(source.descriptors) and len(target.descriptors)):
        return -np.inf
    queries = torch.from_numpy(sample(source.descriptors, QUERIES))
    misses = 1 - (queries @ torch.from_numpy(target.descriptors).T).amax(1)
    return -float(misses.clamp(min=1e-4).log().sort().values[: QUERIES // 2].mean())


def overlap(source: Sketch, target: Sketch, pose: np.ndarray, voxel: float) -> float:
    """Roughly the share of the source that a (4, 4) pose lays on the target."""
    moved = se3.apply(pose, sample(source.outline, QUERIES))
    gaps, _ = KDTree(target.outline).query(moved, distance_upper_bound=TOUCHING * voxel)
    return float(np.isfinite(gaps).mean())
