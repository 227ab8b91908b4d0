"""Where the later visit lies in the earlier one's frame, and how well that is known."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...data import InputError
from ..geometry import se3
from ..icp.gauss_newton import plane_jacobian
from ..result import Result
from ..verify.covariance import BOUND
from .measure import NORMAL_95

UNSEEN_VOXELS = 0.1  # the deviation of a given pose along a motion that the scans cannot check


class NotAlignedError(InputError):
    """The pose between the visits is in doubt, so nothing was measured. `result` says why."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class Placement:
    transform: np.ndarray  # (4, 4) the later file's coordinates into the earlier's
    centre: np.ndarray  # (3,) in the earlier's frame
    covariance: np.ndarray  # (6, 6) of a twist about `centre`
    basis: str  # "aligned"; or a given pose that is "checked", or whose accuracy is "stated"
    result: Result | None = None  # of the alignment, or of the check

    def variances(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(M,) of the pose's error at (M, 3) points of the earlier file, along their normals."""
        rows = plane_jacobian(points - self.centre, normals)
        return np.vecdot(rows @ self.covariance, rows)


def aligned(result: Result) -> Placement:
    if result.status != "aligned" or result.uncertainty is None:
        raise NotAlignedError(
            f"{result.status}, so nothing was measured: {result.reasons[0]}", result
        )
    unit = result.settings["metres_per_unit"]
    # A motion that the scans leave free was settled by the prior, and is as good as that.
    within = result.settings.get("init_within_metres", np.inf) / unit / BOUND
    covariance = _covariance(result, within)
    return Placement(result.transform, result.uncertainty.centre, covariance, "aligned", result)


def stated(pose: np.ndarray, bound: float) -> Placement:
    """A (4, 4) pose that the user knows to within a 95% `bound`, in every direction."""
    covariance = np.diag([0, 0, 0, 1, 1, 1]) * (bound / NORMAL_95) ** 2
    return Placement(pose, np.zeros(3), covariance, "stated")


def checked(pose: np.ndarray, refine: Callable[..., Result]) -> Placement:
    """A (4, 4) pose of unknown accuracy. It stands, and is as far off as the stable ground says."""
    result = refine(init=pose, stages=["refine"])
    if result.status == "failed" or result.uncertainty is None:
        raise NotAlignedError(
            f"the scans do not fit at the given pose, so nothing was measured: "
            f"{result.reasons[0]}. If the pose is right, give its accuracy with --registration-mm",
            result,
        )
    centre, settings = result.uncertainty.centre, result.settings
    difference = result.transform @ np.linalg.inv(pose)
    twist = se3.log(se3.translation(-centre) @ difference @ se3.translation(centre))
    unseen = UNSEEN_VOXELS * settings["voxel_metres"] / settings["metres_per_unit"]
    covariance = _covariance(result, unseen) + np.outer(twist, twist)
    return Placement(pose, centre, covariance, "checked", result)


def _covariance(result: Result, prior: float) -> np.ndarray:
    """(6, 6) from the information, with a `prior` deviation along what it says nothing of."""
    assert result.uncertainty is not None
    free = np.ix_(*[se3.free_axes(result.settings["levelled"])] * 2)
    # A turn is scaled to what it does at an arm's length of the overlap, some twenty voxels.
    arm = 20 * result.settings["voxel_metres"] / result.settings["metres_per_unit"]
    scales = np.outer(*[np.repeat([arm, 1.0], 3)] * 2)
    values, axes = np.linalg.eigh((result.uncertainty.information / scales)[free])
    known = values > 1e-10 * values.max()
    variances = np.full(len(values), min(prior, arm) ** 2)
    variances[known] = 1 / values[known]
    covariance = np.zeros((6, 6))
    covariance[free] = axes * variances @ axes.T
    return covariance / scales
