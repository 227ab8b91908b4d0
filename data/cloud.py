"""A point cloud in memory."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from .crs import Crs

HELD_WHOLE = 3_000_000  # points; a larger scan is condensed as it is read for aligning


@dataclass(frozen=True, eq=False)
class Cloud:
    """The valid points of a scan. Other attributes stay in the file, for `write_moved`."""

    points: np.ndarray  # (N, 3) float64 in the file's coordinates, poses applied
    scanner: np.ndarray | None = None  # (3,), where the file gives one position
    metres_per_unit: float | None = None  # None where the file does not say
    crs: Crs | None = None
    path: Path | None = None
    scan: int | None = None  # the scan picked from the file; None for all of them
    columns: str | None = None  # what the user said the columns of a text file are
    unit_assumed: bool = False  # the unit is the format's custom, which a user may overrule
    heading: np.ndarray | None = None  # (3,) the scanner's own +y axis, where `scanner` is given
    intensity: np.ndarray | None = None  # (N,) on any scale; or else the colour's brightness

    def rows(self) -> np.ndarray:
        """(N, 3) points, or (N, 4) with the intensity: to thin or resample them together."""
        if self.intensity is None:
            return self.points
        rows = np.empty((len(self.points), 4))
        # Each point as one item of 24 bytes, which is copied twice as fast as three numbers.
        rows[:, :3].view("V24")[:] = np.ascontiguousarray(self.points, float).view("V24")
        rows[:, 3] = self.intensity
        return rows

    def with_rows(self, rows: np.ndarray) -> "Cloud":
        """With other points and intensity, from an array such as `rows` gives."""
        intensity = rows[:, 3].astype(np.float32) if rows.shape[1] > 3 else None
        return replace(self, points=np.ascontiguousarray(rows[:, :3]), intensity=intensity)

    def without_points(self) -> "Cloud":
        """What is known of its file, which is all that `write_moved` needs."""
        plain = Cloud(**{each.name: getattr(self, each.name) for each in fields(Cloud)})
        return replace(plain, points=np.empty((0, 3)), intensity=None)

    def take(self, which: np.ndarray | slice) -> "Cloud":
        """Some of the points, with their intensity."""
        intensity = None if self.intensity is None else np.ascontiguousarray(self.intensity[which])
        return replace(self, points=np.ascontiguousarray(self.points[which]), intensity=intensity)


def bounds(points: np.ndarray, so_far: np.ndarray | None = None) -> np.ndarray:
    """The (2, 3) minimum and maximum of (N, 3) points and earlier bounds; infinite if empty."""
    low, high = np.full((2, 3), [[np.inf], [-np.inf]]) if so_far is None else so_far
    # Column by column is several times faster than `min(axis=0)` on three columns.
    columns = zip(points.T, low, high, strict=True)
    return np.array([[c.min(initial=least), c.max(initial=most)] for c, least, most in columns]).T
