"""What `survey` gives back, and a job keeps. Poses lead from a file into the job's frame."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..result import _plain
from .link import Basis
from .targets import Sighting

FORMAT_VERSION = 2
TOLERANCE_MM = 10.0

Outcome = Literal["used", "rejected", "ambiguous", "failed"]
Datum = Literal["station", "map", "control"]


@dataclass(frozen=True)
class Station:
    name: str
    path: Path | None
    scan: int | None  # in a file that holds several
    pose: np.ndarray | None  # (4, 4); None if unplaced
    position: np.ndarray | None  # (3,) of the scanner, or else the scan's centre, once placed
    note: str | None  # why it is unplaced, or what a user should know of its place
    advice: str | None = None  # what to try, if it is unplaced
    estimated: bool = True  # whether the position comes from the points, and not from the file
    precision_mm: float | None = None  # 95% bound on the position, relative to the datum
    precision_mdeg: float | None = None
    kept: bool = False  # whether its pose is that of an earlier run
    readable: bool = True  # whether its scan was there, and sound
    columns: str | None = None  # of a text file
    content: str | None = None  # a digest of the scan
    stamp: str | None = None  # the file's size and time, when that was taken
    targets: tuple[Sighting, ...] | None = None  # None if it was never searched for any
    picks: tuple[Sighting, ...] = ()
    # (N, 3) a few thousand points of its surface, in its file's coordinates; not saved
    outline: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))


@dataclass(frozen=True)
class LinkReport:
    source: str
    target: str
    basis: Basis
    outcome: Outcome
    reason: str
    transform: np.ndarray  # (4, 4) as the pair alone gave it
    overlap: float  # the smaller of the two scans' shares
    rms_mm: float | None
    correction_mm: float | None  # how far the adjusted poses differ, in the middle of the overlap
    correction_mdeg: float | None
    unambiguous: bool = True  # whether the two scans alone allow no other pose
    observable: bool = True  # whether they fix all six directions
    forced: bool = False
    passes: bool | None = None  # whether the correction is within tolerance, if the link is used
    centre: np.ndarray | None = None  # (3,) of the overlap, in the target's frame
    information: np.ndarray | None = None  # (6, 6) of a twist about it


@dataclass(frozen=True)
class LoopReport:
    stations: tuple[str, ...]
    misclosure_mm: float  # before adjustment, in the middle of the first two stations' overlap
    misclosure_mdeg: float
    closes: bool  # within what its links' errors explain
    passes: bool | None = None  # within tolerance; None if one of its links is not used


@dataclass(frozen=True)
class PointReport:
    name: str
    # A suspect is one of several that could be the blunder.
    outcome: Literal["control", "check", "blunder", "suspect", "not found"]
    listed: np.ndarray  # (3,) easting, northing and height
    residual_mm: np.ndarray | None = None  # (3,) where the scans have it, less `listed`
    passes: bool | None = None  # None if it is left out, or not found
    kind: str | None = None  # of mark, such as "145 mm sphere"
    seen_from: tuple[str, ...] = ()
    undetectable_mm: float | None = None  # the largest error in it that might not be noticed


@dataclass(frozen=True)
class Survey:
    reference: str  # the station whose frame the poses are in, unless the datum is the control
    stations: tuple[Station, ...]  # the job's earlier ones first, and in the order given
    links: tuple[LinkReport, ...]
    loops: tuple[LoopReport, ...]
    alignments_made: int
    alignments_reused: int  # from an earlier run
    settings: dict[str, Any]
    datum: Datum = "station"
    control: tuple[PointReport, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def poses(self) -> dict[str, np.ndarray]:
        """The (4, 4) pose of each placed station, by name."""
        return {each.name: each.pose for each in self.stations if each.pose is not None}

    @property
    def unplaced(self) -> dict[str, str]:
        """Why each of the others has none, by name."""
        return {each.name: str(each.note) for each in self.stations if each.pose is None}

    @property
    def tolerance_mm(self) -> float:
        return self.settings.get("tolerance_mm") or TOLERANCE_MM

    @property
    def passes(self) -> bool:
        """Whether all stations are placed, and no link, loop or point is out of tolerance."""
        judged: list[Any] = [*self.links, *self.loops, *self.control]
        return not self.unplaced and all(each.passes is not False for each in judged)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        values = _plain(asdict(self, dict_factory=_saved))
        return {"format_version": FORMAT_VERSION, "passes": self.passes, **values}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Survey":
        """From `to_dict` of this version or an earlier one, whose missing keys get defaults."""
        return _loaded(cls, values)


def _saved(items: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = ((name, str(v) if isinstance(v, Path | Basis) else v) for name, v in items)
    return {name: value for name, value in plain if name != "outline"}


def _loaded[Report](kind: type[Report], values: dict[str, Any]) -> Report:
    parts = {"stations": Station, "links": LinkReport, "loops": LoopReport, "control": PointReport}

    def converted(name: str, annotation: Any, value: Any) -> Any:
        if value is None:
            return None
        if kind is Survey and name in parts:
            return tuple(_loaded(parts[name], each) for each in value)
        if name in ("targets", "picks"):
            return tuple(map(Sighting.from_plain, value))
        if annotation in (np.ndarray, np.ndarray | None):
            return np.array(value, float)
        plain = tuple if isinstance(value, list) else lambda same: same
        return {"path": Path, "basis": Basis}.get(name, plain)(value)

    known = [each for each in fields(kind) if each.name in values]  # type: ignore[arg-type]
    return kind(**{each.name: converted(each.name, each.type, values[each.name]) for each in known})
