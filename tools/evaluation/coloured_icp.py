"""Open3D's coloured ICP (Park, Zhou and Koltun, 2017), as a peer that also uses intensity."""

from typing import Any, NamedTuple

import numpy as np

from ...data import Cloud, InputError
from ...registration.geometry import se3

# Voxels in metres, with their iterations. Open3D's example halves the voxel likewise, from 4 cm
# for a depth camera's scans of a room.
SCALES = ((0.4, 50), (0.2, 50), (0.1, 30), (0.05, 14))
# The weight of shape against colour. At Open3D's 0.968, the bright ground beside each scanner pulls
# the two together.
LAMBDA_GEOMETRIC = 0.999
WHITE = 0.99  # the quantile of each scan's intensity, since gains differ


class PeerResult(NamedTuple):
    transform: np.ndarray  # (4, 4)
    status: str = "aligned"  # it has no verdict of its own, so any pose counts as accepted
    reasons: tuple[str, ...] = ()


def load_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise InputError(f"coloured ICP needs Open3D: pip install open3d ({error})") from error
    return open3d


def coloured_icp(source: Cloud, target: Cloud, start: np.ndarray, unit: float) -> PeerResult:
    """From a (4, 4) pose, coarse to fine. `unit` is metres per length."""
    o3d = load_open3d()
    methods = o3d.pipelines.registration
    # It linearises about the origin, and weighs colour against distances in metres.
    frames = [se3.translation(cloud.points.mean(0)) for cloud in (source, target)]
    clouds = [_in_grey(o3d, cloud, unit) for cloud in (source, target)]
    pose = se3.in_units(np.linalg.inv(frames[1]) @ start @ frames[0], 1 / unit)
    weighting = methods.TransformationEstimationForColoredICP(LAMBDA_GEOMETRIC)
    for voxel, iterations in SCALES:
        thinned = [cloud.voxel_down_sample(voxel) for cloud in clouds]
        for cloud in thinned:
            cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
        stop = methods.ICPConvergenceCriteria(max_iteration=iterations)
        try:
            fit = methods.registration_colored_icp(*thinned, voxel, pose, weighting, stop)
        except RuntimeError:
            return PeerResult(start, "failed", ("Open3D found no correspondences",))
        pose = fit.transformation
    return PeerResult(frames[1] @ se3.in_units(pose, unit) @ np.linalg.inv(frames[0]))


def _in_grey(o3d: Any, cloud: Cloud, unit: float) -> Any:
    """About its centroid, in metres."""
    if cloud.intensity is None:
        raise InputError(f"{cloud.path}: has no intensity, which coloured ICP needs")
    grey = np.interp(cloud.intensity, np.quantile(cloud.intensity, [0, WHITE]), [0, 1])
    vectors = o3d.utility.Vector3dVector
    coloured = o3d.geometry.PointCloud(vectors(unit * (cloud.points - cloud.points.mean(0))))
    coloured.colors = vectors(np.repeat(grey[:, None], 3, axis=1))
    return coloured
