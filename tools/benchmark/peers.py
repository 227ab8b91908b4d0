"""The tools that one would otherwise align with: a global search, then ICP from coarse to fine.

`python -m` this with PEER SOURCE TARGET VOXEL REPEATS. It reads with laspy and prints JSON.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import Any, NamedTuple

import laspy
import numpy as np

from .clock import time_calls

FINE = 0.25  # of the search's voxel, for the last ICP


def kiss(source: np.ndarray, target: np.ndarray, voxel: float, levelled: bool) -> np.ndarray:
    """The (4, 4) pose of (N, 3) source points, by KISS-Matcher and small_gicp."""
    import small_gicp
    from kiss_matcher import KISSMatcher, KISSMatcherConfig

    cores = os.cpu_count()

    def thinned(clouds: list[np.ndarray], size: float) -> list[np.ndarray]:
        grids = (small_gicp.voxelgrid_sampling(points, size, cores) for points in clouds)
        return [np.ascontiguousarray(grid.points()[:, :3]) for grid in grids]

    # Thinned beforehand, because KISS-Matcher's binding copies its input one point at a time.
    fine = thinned([source, target], FINE * voxel)
    matcher = KISSMatcher(KISSMatcherConfig(voxel, use_voxel_sampling=False, use_quatro=levelled))
    match = matcher.estimate(*(points.astype(np.float32) for points in thinned(fine, voxel)))
    pose = np.vstack([np.c_[match.rotation, match.translation], [0, 0, 0, 1]])
    stop = {"max_iterations": 30, "rotation_epsilon": 1e-5, "translation_epsilon": 1e-4}
    for size in voxel, FINE * voxel:
        sizes = {"downsampling_resolution": size, "max_correspondence_distance": 2 * size}
        fit = small_gicp.align(fine[1], fine[0], pose, num_threads=cores, **sizes, **stop)
        pose = fit.T_target_source
    return pose


def fpfh(source: np.ndarray, target: np.ndarray, voxel: float) -> np.ndarray:
    """The same by Open3D: FPFH, RANSAC and point-to-plane ICP."""
    from open3d import geometry, pipelines, utility

    methods: Any = pipelines.registration  # its stubs ask for arguments that have defaults
    ball = geometry.KDTreeSearchParamHybrid
    utility.random.seed(0)

    def described(cloud: Any) -> Any:
        cloud.estimate_normals(ball(radius=2 * voxel, max_nn=30))
        cloud.orient_normals_towards_camera_location()
        return methods.compute_fpfh_feature(cloud, ball(radius=5 * voxel, max_nn=100))

    clouds = (geometry.PointCloud(utility.Vector3dVector(points)) for points in (source, target))
    fine = [cloud.voxel_down_sample(FINE * voxel) for cloud in clouds]
    coarse, near = [cloud.voxel_down_sample(voxel) for cloud in fine], 1.5 * voxel
    fit = methods.registration_ransac_based_on_feature_matching(
        *coarse,
        *map(described, coarse),
        mutual_filter=True,
        max_correspondence_distance=near,
        checkers=[
            methods.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            methods.CorrespondenceCheckerBasedOnDistance(near),
        ],
        criteria=methods.RANSACConvergenceCriteria(max_iteration=100_000, confidence=0.999),
    )
    fine[1].estimate_normals(ball(radius=voxel, max_nn=20))
    for level, limit in (coarse, near), (fine, voxel / 2):
        robust = methods.TransformationEstimationPointToPlane(methods.TukeyLoss(limit))
        fit = methods.registration_icp(*level, limit, fit.transformation, robust)
    return fit.transformation


class Peer(NamedTuple):
    align: Callable[[np.ndarray, np.ndarray, float], np.ndarray]
    needs: tuple[str, ...]


PEERS = {
    "KISS-Matcher + GICP": Peer(partial(kiss, levelled=False), ("kiss_matcher", "small_gicp")),
    "KISS levelled + GICP": Peer(partial(kiss, levelled=True), ("kiss_matcher", "small_gicp")),
    "Open3D FPFH + ICP": Peer(fpfh, ("open3d",)),
}


def main(name: str, source: str, target: str, voxel: str, repeats: str) -> None:
    clouds = [np.ascontiguousarray(laspy.read(path).xyz) for path in (source, target)]
    align = partial(PEERS[name].align, clouds[0], clouds[1], float(voxel))
    timing, poses = time_calls(align, int(repeats))
    answer = {"pose": poses[-1].tolist(), "timing": astuple(timing)}
    print("\n" + json.dumps(answer))  # on a line of its own, after whatever the peer printed


if __name__ == "__main__":
    main(*sys.argv[1:])
