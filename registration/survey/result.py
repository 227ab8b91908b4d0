"""What `survey` gives back. Poses lead from a file's coordinates into the reference's."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..result import _plain
from .link import Basis

FORMAT_VERSION = 1
NOT_SAVED = "outline", "unambiguous"

Outcome = Literal["used", "rejected", "ambiguous", "failed"]


@dataclass(frozen=True)
class Station:
    name: str
    path: Path | None
    scan: int | None  # in a file that holds several
    pose: np.ndarray | None  # (4, 4); None if unplaced
    position: np.ndarray | None  # (3,) of the scanner, or else the scan's centre, once placed
    outline: np.ndarray  # (N, 3) a few thousand points of its surface, in its file's coordinates
    note: str | None  # why it is unplaced, or what its place rests on beside the scans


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
    unambiguous: bool  # whether the two scans alone allow no other pose


@dataclass(frozen=True)
class LoopReport:
    stations: tuple[str, ...]
    misclosure_mm: float  # before adjustment, in the middle of the first two stations' overlap
    misclosure_mdeg: float
    closes: bool  # within what its links' errors explain


@dataclass(frozen=True)
class Survey:
    reference: str
    stations: tuple[Station, ...]  # in the order given
    links: tuple[LinkReport, ...]
    loops: tuple[LoopReport, ...]
    alignments_made: int
    alignments_reused: int  # from an earlier run
    settings: dict[str, Any]

    @property
    def poses(self) -> dict[str, np.ndarray]:
        """The (4, 4) pose of each placed station, by name."""
        return {each.name: each.pose for each in self.stations if each.pose is not None}

    @property
    def unplaced(self) -> dict[str, str]:
        """Why each of the others has none, by name."""
        return {each.name: str(each.note) for each in self.stations if each.pose is None}

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        return {"format_version": FORMAT_VERSION, **_plain(asdict(self, dict_factory=_fields))}


def _fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {
        name: str(value) if isinstance(value, Path | Basis) else value
        for name, value in fields
        if name not in NOT_SAVED
    }
