"""Whether a pose that is given as true fits the scans."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...data.datasets.site import Limits
from ...registration import Result
from .scoring import PoseError


@dataclass(frozen=True)
class PoseCheck:
    verdict: Literal["fits", "inverted", "off", "wrong", "unchecked"]
    overlap: float | None = None  # of the source; None unless the pose fits
    reason: str = ""

    @property
    def suspect(self) -> bool:
        return self.verdict not in ("fits", "unchecked")


def check_pose(
    align: Callable[..., Result], given: np.ndarray, centre: np.ndarray, limits: Limits
) -> PoseCheck:
    """`align` has the two scans bound to it, and `centre` is the source's (3,) centroid."""

    def assess(pose: np.ndarray) -> tuple[Result, PoseError]:
        """Refined only if it must be, as refining can slide along a featureless tunnel."""
        result = align(init=pose, stages=[])
        if result.status == "failed":
            result = align(init=pose, stages=["refine"])
        unit = result.settings["metres_per_unit"]
        return result, PoseError.between(result.transform, pose, centre, unit)

    result, moved = assess(given)
    if result.status != "failed" and moved.within(limits):
        return PoseCheck("fits", result.overlap.source)
    inverse, inverse_moved = assess(np.linalg.inv(given))
    if inverse.status != "failed" and inverse_moved.within(limits):
        reason = "its inverse fits the scans; are source and target swapped?"
        return PoseCheck("inverted", reason=reason)
    if result.status == "failed":
        doubt = "; a site that has changed much can look so too"
        return PoseCheck("wrong", reason=result.reasons[0] + doubt)
    reason = f"the scans fit {moved.centre_mm:.0f} mm and {moved.rotation_mdeg:.0f} mdeg from it"
    return PoseCheck("off", reason=reason)
