"""More candidates, by sliding a pose along its weak axis, both as it is and turned end for end."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..geometry import se3
from ..icp.nearest_points import find_partners, settle
from ..preprocess.pair import Pair
from ..preprocess.up_axis import common_normals
from ..verify.free_space import testify

STRIDE = 8  # voxels between the poses that are settled; the ones between are interpolated
MOST_STRIDES = 80
LEAST_OVERLAP = 0.06
PROBES = 320
KEPT = 16


def slide(
    pair: Pair,
    pose: np.ndarray,
    twist: np.ndarray,
    allows: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """The (P, 4, 4) least doubtful poses along a (6,) twist that moves the overlap by one unit."""
    partners = find_partners(pair, pose[None], pair.source.samples(PROBES), 2.0)
    if not partners.alike.any():
        return pose[None]
    centre = partners.points[partners.alike].mean(0)
    flipped = se3.turn_about(centre, np.pi * common_normals(pair.target)[0]) @ pose
    poses = np.stack([pose, pose, flipped, flipped])
    twists = np.array([[1], [-1], [1], [-1]]) * twist * pair.voxel
    steps = se3.exp(np.arange(STRIDE + 1)[:, None] * twists[:, None])
    lanes: list[list[np.ndarray]] = [[] for _ in poses]
    going = np.arange(len(poses))
    for _ in range(MOST_STRIDES):
        poses = settle(pair, poses, PROBES, (2.5, 1.0), held=twist[:, None])
        reached = find_partners(pair, poses, pair.source.samples(PROBES), 1.0).alike.mean(1)
        poses, going = poses[reached > LEAST_OVERLAP], going[reached > LEAST_OVERLAP]
        if not len(going):
            break
        ahead = steps[going] @ poses[:, None]
        for lane, stretch in zip(going, ahead, strict=True):
            lanes[lane].append(stretch[:-1])
        poses = ahead[:, -1]
    tried = np.concatenate([pose[None], *(stretch for lane in lanes for stretch in lane)])
    tried = tried[allows(tried)] if allows else tried
    if not len(tried):
        return pose[None]
    doubt = testify(pair, tried, PROBES).doubt
    dips = np.flatnonzero(doubt == sliding_window_view(np.pad(doubt, 2, "edge"), 5).min(1))
    return tried[dips[doubt[dips].argsort(kind="stable")[:KEPT]]]
