"""What `align` gives back. Poses are between the files' coordinates; lengths say their unit."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from .reasons import Finding, Reason

FORMAT_VERSION = 1
MOST_RIVALS = 5

Status = Literal["aligned", "ambiguous", "failed"]


@dataclass(frozen=True)
class Overlap:
    """The share of each scan's surface that lies within a voxel of the other's."""

    source: float
    target: float


@dataclass(frozen=True)
class Ground:
    """Shares of the overlap, by what has happened to it between the scans."""

    stable: float  # the same surface, in the same place
    moved: float  # the same surface at an offset, as under an even coat or after convergence
    different: float  # another surface


@dataclass(frozen=True)
class Residuals:
    """Gaps between planes fitted to both scans in the same small balls, edges left out."""

    rms_mm: float
    median_mm: float
    p95_mm: float


@dataclass(frozen=True)
class Movement:
    """What the transform does at the source's centre, which its last column does not show."""

    degrees: float
    metres: float


@dataclass(frozen=True)
class Scanner:
    """Where the source's scanner stood, in the target's frame."""

    position: np.ndarray  # (3,) in the files' unit
    bearing_degrees: float | None  # of its +y axis, clockwise from the target's; None if upright
    estimated: bool  # whether the position comes from the points, as the file does not give it


@dataclass(frozen=True)
class WeakestDirection:
    kind: Literal["shift", "turn"]
    axis: np.ndarray  # (3,) unit vector in the target's frame
    bound_mm: float | None  # 95% bound on how far this moves the overlap; None if nothing pins it


@dataclass(frozen=True)
class Uncertainty:
    """Bounds hold with 95% confidence, and are None where a direction is not pinned down."""

    weakest: WeakestDirection
    position_mm: float | None  # at the source's centre
    rotation_mdeg: float | None
    centre: np.ndarray  # (3,) of the overlap, in the target's frame
    information: np.ndarray  # (6, 6) of a twist about `centre`: radians, then the files' unit


@dataclass(frozen=True)
class Rival:
    transform: np.ndarray  # (4, 4)
    metres_apart: float  # from the result, at the source's centre
    degrees_apart: float


@dataclass(frozen=True)
class Step:
    stage: str  # "start", "search", "lk" (one for each iteration), "slide" or "refine"
    transform: np.ndarray  # (4, 4)


@dataclass(frozen=True, repr=False)
class Result:
    transform: np.ndarray  # (4, 4) float64, source into target; always a finite best guess
    status: Status
    reasons: tuple[str, ...]  # in words
    overlap: Overlap
    residuals: Residuals | None  # None where the scans do not touch
    uncertainty: Uncertainty | None
    movement: Movement
    rivals: tuple[Rival, ...]
    steps: tuple[Step, ...]  # how the pose was reached
    seconds: dict[str, float]  # by stage
    settings: dict[str, Any]
    reason_codes: tuple[Reason, ...] = ()  # one for each of `reasons`, for programs to test
    ground: Ground | None = None  # None where the scans do not touch
    scanner: Scanner | None = None  # None where the source has no single viewpoint
    pairs_left_out: tuple[int, ...] = ()  # the point pairs that are blunders, numbered from 1

    def __repr__(self) -> str:
        movement, overlap = self.movement, min(self.overlap.source, self.overlap.target)
        facts = f"{movement.degrees:.3f} degrees and {movement.metres:.4f} m, {overlap:.0%} overlap"
        return f"<Result {self.status}: {self.reasons[0]}; moves {facts}>"

    def with_finding(self, finding: Finding, first: bool = False) -> "Result":
        """With one more reason, after the others or before them."""
        reasons, codes = list(self.reasons), list(self.reason_codes)
        reasons.insert(0 if first else len(reasons), str(finding))
        codes.insert(0 if first else len(codes), finding.reason)
        return replace(self, reasons=tuple(reasons), reason_codes=tuple(codes))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        return {"format_version": FORMAT_VERSION, **_plain(asdict(self))}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Reason):
        return value.value
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
