"""One alignment of two stations: an edge of the pose graph."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from ..geometry import se3
from ..reasons import Reason
from ..result import Result, Status

SAME_POSE_VOXELS = 0.6
SAME_POSE_DEGREES = 1.0
DECISIVE_OVERLAP = 0.3  # above which a poor fit is evidence against a pose
FREE_WEIGHT = 2.0  # times the weak prior's, below which a direction is not observed
EXHAUSTIVE = Reason.SURFACES_AGREE, Reason.REFLECTANCE_AGREES, Reason.RIVAL

Ends = tuple[int, int]  # the numbers of the source and the target station


def weak_sigmas(voxel: float) -> np.ndarray:
    """(6,) of a twist that the scans leave free."""
    return np.repeat([np.radians(SAME_POSE_DEGREES), voxel], 3)


class Basis(StrEnum):
    """Where an alignment's starting pose came from. The values are stored in survey folders."""

    SEARCH = "search"  # there was none
    GIVEN = "given"  # the caller
    PREDICTED = "predicted"  # the pose graph
    HYPOTHESIS = "trial"  # one of an ambiguous link's poses, while it is tested
    NEIGHBOURS = "neighbours"  # the only such pose that the neighbouring scans confirm
    TARGETS = "targets"  # three or more that both scans show

    @property
    def independent(self) -> bool:
        """Whether it owes nothing to other links, so that the whole pipeline runs."""
        return self in (Basis.SEARCH, Basis.GIVEN)


@dataclass(frozen=True, eq=False)
class Link:
    source: int
    target: int
    basis: Basis
    start: np.ndarray  # (4, 4); the identity for a search
    transform: np.ndarray  # (4, 4) the source's file into the target's
    status: Status
    reason: str  # only ever shown
    rivals: np.ndarray  # (R, 4, 4) other transforms that fit
    observable: bool  # whether the scans fix all six directions
    centre: np.ndarray  # (3,) of the overlap, in the target's frame
    information: np.ndarray  # (6, 6) of a twist about `centre`; never singular
    overlap: float  # the smaller of the two scans' shares
    rms_mm: float  # NaN where the scans do not touch
    exhaustive: bool = True  # whether the scans allow no pose beside `transform` and `rivals`
    within: float = np.inf  # metres by which the start was taken to be off, at most
    by_reflectance: bool = False  # its stains match, and they do not repeat as a lining does
    forced: bool = False  # the user wants it used, whatever speaks against it

    @classmethod
    def of(cls, pair: Ends, basis: Basis, start: np.ndarray | None, result: Result) -> "Link":
        uncertainty, settings = result.uncertainty, result.settings
        voxel = settings["voxel_metres"] / settings["metres_per_unit"]
        # A weak prior holds a degenerate direction in place, unless another link observes it.
        information = np.diag(weak_sigmas(voxel) ** -2.0)
        if uncertainty:
            information += uncertainty.information
        if settings["levelled"]:
            information[0, 0] = information[1, 1] = information[2, 2]
        return cls(
            *pair,
            basis=basis,
            start=np.eye(4) if start is None else start,
            transform=result.transform,
            status=result.status,
            reason=result.reasons[0],
            rivals=np.reshape([rival.transform for rival in result.rivals], (-1, 4, 4)),
            observable=uncertainty is not None and uncertainty.weakest.bound_mm is not None,
            centre=uncertainty.centre if uncertainty else np.zeros(3),
            information=information,
            overlap=min(result.overlap.source, result.overlap.target),
            rms_mm=result.residuals.rms_mm if result.residuals else np.nan,
            exhaustive=result.reason_codes[0] in EXHAUSTIVE,
            by_reflectance=result.reason_codes[0] == Reason.REFLECTANCE_AGREES,
        )

    @property
    def pair(self) -> Ends:
        return self.source, self.target

    @property
    def unambiguous(self) -> bool:
        """Whether the scans allow one pose only, whatever the start."""
        return self.observable and self.exhaustive and not len(self.rivals)

    @property
    def can_place(self) -> bool:
        """Whether it can place a station. One that only repeats a predicted pose cannot."""
        by_scans = self.unambiguous and self.basis != Basis.HYPOTHESIS
        by_start = self.basis in (Basis.GIVEN, Basis.NEIGHBOURS, Basis.TARGETS)
        return self.status == "aligned" and (by_scans or by_start or self.forced)

    def refutes_start(self, voxel: float) -> bool:
        """Whether the scans overlap well, yet do not fit at the starting pose."""
        if self.status == "failed" or self.observable:
            fits = self.status != "failed" and self.same_pose(self.start, self.transform, voxel)
        else:  # ICP wanders along a direction that the scans leave free, and that is no evidence
            sigmas, (ours, theirs) = weak_sigmas(voxel), self.frames
            twist = se3.log(np.linalg.solve(theirs, self.start @ ours)) / sigmas
            weights, directions = np.linalg.eigh(self.information * np.outer(sigmas, sigmas))
            observed = directions[:, weights > FREE_WEIGHT]
            turn, shift = np.linalg.norm(np.split(observed @ observed.T @ twist, 2), axis=1)
            fits = turn < 1 and shift < SAME_POSE_VOXELS
        return not fits and self.overlap > DECISIVE_OVERLAP

    @cached_property
    def frames(self) -> np.ndarray:
        """(2, 4, 4) a frame at `centre`, in the source's coordinates and in the target's."""
        in_target = se3.translation(self.centre)
        return np.stack([np.linalg.solve(self.transform, in_target), in_target])

    def other(self, station: int) -> int:
        return self.source + self.target - station

    def pose_of_other(self, station: int) -> np.ndarray:
        """The (4, 4) pose of the other end in this station's frame."""
        return self.transform if station == self.target else np.linalg.inv(self.transform)

    def pose_error(self, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
        """Degrees, and length in the middle of the overlap, between two (4, 4) transforms."""
        return se3.pose_error(first, second, at=self.frames[0, :3, 3])

    def same_pose(self, first: np.ndarray, second: np.ndarray, voxel: float) -> bool:
        degrees, length = self.pose_error(first, second)
        return degrees < SAME_POSE_DEGREES and length < SAME_POSE_VOXELS * voxel
