"""The search along a weak direction: other places down the tunnel that might fit as well."""

from collections.abc import Callable

import numpy as np

from ..geometry import se3
from ..geometry.planes import fit_planes
from ..geometry.threads import in_parts
from ..hypotheses import Hypotheses, Hypothesis
from ..icp.gauss_newton import MotionBasis, plane_jacobian
from ..icp.loop import coarse_icp
from ..icp.nearest_points import find_nearest_points
from ..preprocess.pair import Pair
from ..preprocess.up_axis import up_axis_pairs
from ..verify.free_space import check_free_space
from ..verify.verdict import is_convincing
from .consensus import rival_share

Allows = Callable[[np.ndarray], np.ndarray] | None  # which of (P, 4, 4) poses may be found


def may_have_slipped(pair: Pair, best: Hypothesis, found: Hypotheses) -> bool:
    """Whether a verified pose needs this search. `found` are the poses that it was chosen from."""
    config, evidence = pair.config.weak_direction, best.evidence
    if best.explored or (degeneracy := evidence.degeneracy) is None:
        return False
    # On the wrong steel set a pose is firmly held, but the rock between the sets does not fit.
    _, across, along = np.linalg.eigvalsh(np.cov(evidence.planes.points.T))
    rough = evidence.normalised_residual > config.max_normalised_residual
    if not is_convincing(pair, best) or (rough and along > config.long_variance_ratio * across):
        return True
    clear_winner = rival_share(pair, found, best.pose) < config.max_rival_share
    weak = degeneracy.smallest_eigenvalue < config.max_eigenvalue_share
    return weak and not (clear_winner and degeneracy.distinctive)


def along_weak_direction(pair: Pair, hypothesis: Hypothesis, allows: Allows) -> Hypotheses:
    """The few best places along the way, for the pose as it is and turned end for end."""
    config, pose = pair.config.weak_direction, hypothesis.pose
    found = find_nearest_points(pair, pose[None], config.samples, 2.0)
    if len(overlap := found.points[found.matched]) < 3:
        return Hypotheses()
    _, up = up_axis_pairs(pair.source, pair.target, pair.levelled)[0]
    reversed_pose = se3.turn_about(overlap.mean(0), np.pi * up) @ pose
    poses = _follow(pair, np.stack([pose, reversed_pose]), _weak_direction(pair, overlap))
    if not len(poses := poses[allows(poses)] if allows else poses):
        return Hypotheses()

    def settled(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        moved = coarse_icp(pair, poses[rows], config.samples, config.distances_voxels)
        return moved, check_free_space(pair, moved, config.samples).rough_cost

    poses, costs = map(np.concatenate, zip(*in_parts(settled, len(poses), 32), strict=True))
    poses = poses[costs.argsort(kind="stable")]
    ranking, origin = pair.config.ranking, Hypothesis(hypothesis.history, explored=True)
    kept = poses[pair.distinct(poses, ranking.same_pose_voxels, ranking.finalists)]
    return Hypotheses.of(origin.moved("slide", each) for each in kept)


def _weak_direction(pair: Pair, overlap: np.ndarray) -> np.ndarray:
    """The (6,) twist that the site's overall form constrains least, around (N, 3) points.

    The planes are wide, since steel sets would make the way along a tunnel look well constrained.
    """
    radius = pair.config.weak_direction.plane_radius_voxels * pair.voxel
    planes = fit_planes(pair.target.surface.grid, overlap, radius, radius)
    basis = MotionBasis.of(overlap, np.ones(len(overlap)), pair.levelled)
    jacobian = plane_jacobian(overlap, planes.normals) @ basis.twists
    return basis.twists @ np.linalg.eigh(jacobian.T @ jacobian).eigenvectors[:, 0]


def _follow(pair: Pair, starts: np.ndarray, twist: np.ndarray) -> np.ndarray:
    """(P, 4, 4) evenly spaced poses, each way from (S, 4, 4) starts until the overlap ends.

    ICP corrects the other motions after each stride, so the way follows a tunnel's bends.
    """
    config = pair.config.weak_direction
    poses, signs = starts.repeat(2, axis=0), np.tile([1, -1], len(starts))
    spacing = config.spacing_voxels * pair.voxel
    lengths = spacing * np.outer(signs, np.arange(config.poses_per_stride + 1))
    strides, passed = se3.exp(lengths[..., None] * twist), [np.empty((0, 4, 4))]
    for _ in range(config.max_strides):
        poses = coarse_icp(
            pair, poses, config.samples, config.stride_distances_voxels, twist[:, None]
        )
        shares = find_nearest_points(pair, poses, config.samples, 1.0).matched.mean(1)
        if not (going := shares > config.min_overlap_share).any():
            break
        strides = strides[going]
        ahead = strides @ poses[going, None]
        passed.append(ahead[:, :-1].reshape(-1, 4, 4))
        poses = ahead[:, -1]
    return np.concatenate(passed)
