"""Where scans are laid for picking, and which of their points are the roof."""

import numpy as np

from ...data.rigid import move_points
from ..viewing.route import Route, extent
from .scene import Arrangement, Scene


def side_by_side(scene: Scene, home: Arrangement) -> Arrangement:
    """The source beside the target and parallel to it, so that a click can mean only one."""
    assert scene.before is not None
    target, source = scene.layers
    ours, theirs = scene.route, Route.of(move_points(home.poses[1], source.points))
    ways = theirs.axes * ([[-1], [-1], [1]] if theirs.axes[0] @ ours.axes[0] < 0 else 1)
    pose = np.eye(4)
    pose[:3, :3] = ours.axes.T @ ways
    pose[:3, 3] = ours.origin - pose[:3, :3] @ theirs.origin
    pose = pose @ home.poses[1]
    far_side = extent(ours.local(move_points(pose, source.points))[:, 1])[1]
    gap = extent(ours.local(target.points)[:, 1])[0] - far_side - ours.width
    pose[:3, 3] += gap * ours.axes[1]
    return Arrangement("Picking point pairs", [np.eye(4), pose], scene.before.colours)


def roof(points: np.ndarray) -> np.ndarray:
    """(N,) whether each of (N, 3) points is in the upper half of its scan."""
    heights = Route.of(points).off_centre(points)[:, 1]
    return heights > extent(heights).mean()
