"""One attempt to align two stations, cut down to what the network needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..geometry import se3
from ..result import Result, Status
from .motion import sizes, twist_of

# Where the starting pose came from: nowhere, the caller, the network, one of an ambiguous link's
# poses while it is on trial, or the one of them that the neighbours left standing.
Basis = Literal["search", "given", "predicted", "trial", "neighbours"]

SAME_SHIFT = 0.6  # voxels
SAME_TURN = 1.0  # degrees
TELLING_OVERLAP = 0.3  # above which scans that do not fit speak against a pose


@dataclass(frozen=True, eq=False)
class Link:
    source: int
    target: int
    basis: Basis
    start: np.ndarray  # (4, 4); the identity for a search
    transform: np.ndarray  # (4, 4) the source's file into the target's
    status: Status
    reason: str
    rivals: np.ndarray  # (R, 4, 4) other transforms that fit
    pinned: bool  # in every direction, by the scans
    centre: np.ndarray  # (3,) of the overlap, in the target's frame
    information: np.ndarray  # (6, 6) of a twist about `centre`; never singular
    overlap: float  # the smaller of the two scans' shares
    rms_mm: float  # NaN where the scans do not touch

    @classmethod
    def of(
        cls, source: int, target: int, basis: Basis, start: np.ndarray | None, result: Result
    ) -> "Link":
        known, settings = result.uncertainty, result.settings
        voxel = settings["voxel_metres"] / settings["metres_per_unit"]
        # A direction that the scans leave free stays where it was put, unless another link knows.
        information = np.diag(np.repeat([np.radians(SAME_TURN), voxel], 3) ** -2.0)
        if known:
            information += known.information
        if settings["levelled"]:
            information[0, 0] = information[1, 1] = information[2, 2]
        return cls(
            source,
            target,
            basis,
            np.eye(4) if start is None else start,
            result.transform,
            result.status,
            result.reasons[0],
            np.reshape([rival.transform for rival in result.rivals], (-1, 4, 4)),
            known is not None and known.weakest.bound_mm is not None,
            known.centre if known else np.zeros(3),
            information,
            min(result.overlap.source, result.overlap.target),
            result.residuals.rms_mm if result.residuals else np.nan,
        )

    @property
    def pair(self) -> tuple[int, int]:
        return self.source, self.target

    @property
    def ties(self) -> bool:
        """Whether it can place a station. What only echoes the network's prediction cannot."""
        unaided = self.pinned and not len(self.rivals) and self.basis != "trial"
        return self.status == "aligned" and (unaided or self.basis in ("given", "neighbours"))

    def objects(self, voxel: float) -> bool:
        """Whether the scans speak against the pose that it started from."""
        stayed = self.status == "aligned" and self.alike(self.start, self.transform, voxel)
        return not stayed and self.overlap > TELLING_OVERLAP

    @cached_property
    def frames(self) -> np.ndarray:
        """(2, 4, 4) a frame at `centre`, as the source's file and as the target's have it."""
        in_target = se3.translation(self.centre)
        return np.stack([np.linalg.solve(self.transform, in_target), in_target])

    def other(self, station: int) -> int:
        return self.source + self.target - station

    def onward(self, station: int) -> np.ndarray:
        """The (4, 4) pose of the other end in this station's frame."""
        return self.transform if station == self.target else np.linalg.inv(self.transform)

    def between(self, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
        """Degrees, and length in the middle of the overlap, between two (4, 4) transforms."""
        return sizes(twist_of(np.linalg.solve(first @ self.frames[0], second @ self.frames[0])))

    def alike(self, first: np.ndarray, second: np.ndarray, voxel: float) -> bool:
        degrees, length = self.between(first, second)
        return degrees < SAME_TURN and length < SAME_SHIFT * voxel
