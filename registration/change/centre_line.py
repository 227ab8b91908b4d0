"""A tunnel's centre line, and places in the tunnel by chainage.

Chainage is measured in plan and sections are vertical, as surveyors have them. In a shaft it is
measured along the line, sections are square to it, and north stands for up.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data import InputError
from ..geometry import sample
from .config import CENTRE_LINE

NORTH, UP = np.eye(3)[1:]
CHORD_ERROR = 0.05  # by which the step between listed chainages may differ from its chord
MOST_MARKS = 200_000


class Places(NamedTuple):
    """Lengths are in the files' unit."""

    chainage: np.ndarray  # (N,)
    right: np.ndarray  # (N,) of the line, looking along it
    up: np.ndarray  # (N,) over it


@dataclass(frozen=True)
class CentreLine:
    points: np.ndarray  # (K, 3) in order of rising chainage
    start: float = 0.0  # the first one's chainage, in the files' unit
    # (2,) right and up from the line to the middle of a section: a design's line is often the floor
    offset: tuple[float, float] = (0.0, 0.0)
    radius: float = np.inf  # from that middle to the walls, at the median
    runs: np.ndarray | None = None  # (K,) from the start, where listed: a chord is short of its arc

    @classmethod
    def through(cls, points: np.ndarray, chainages: np.ndarray | None = None) -> "CentreLine":
        """A user's (K, 3) points, joined by straight lines, with any (K,) rising chainages."""
        if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
            raise InputError("a centre line is a list of points, each with x, y and z")
        kept = np.r_[True, cls(points)._legs.any(axis=1)]
        if kept.sum() < 2:
            raise InputError("a centre line needs at least two different points")
        if chainages is None:
            return cls(points[kept])
        listed, chords = chainages[kept], np.diff(cls(points[kept]).chainages)
        if len(off := np.flatnonzero(np.abs(np.diff(listed) / chords - 1) > CHORD_ERROR)):
            raise InputError(
                f"the centre line's points at chainage {listed[off[0]]:.10g} and "
                f"{listed[off[0] + 1]:.10g} are {chords[off[0]]:.3f} apart: give chainages in the "
                "coordinates' unit, and enough points on each curve"
            )
        return cls(points[kept], float(listed[0]), runs=listed - listed[0])

    @cached_property
    def upright(self) -> bool:
        legs = np.diff(self.points, axis=0)
        return bool(np.abs(legs[:, 2]).sum() > np.hypot(*legs.T[:2]).sum())

    @cached_property
    def chainages(self) -> np.ndarray:
        """(K,)"""
        chords = np.r_[0, np.linalg.norm(self._legs, axis=1).cumsum()]
        return self.start + (chords if self.runs is None else self.runs)

    def at(self, chainages: np.ndarray) -> np.ndarray:
        """(C, 3) points of the line."""
        return np.stack([np.interp(chainages, self.chainages, each) for each in self.points.T], -1)

    def frames_at(self, chainages: np.ndarray) -> np.ndarray:
        """(C, 3, 3) rows: ahead, to the right and up."""
        legs = self._legs[self.chainages[1:-1].searchsorted(chainages, "right")]
        ahead = legs / np.linalg.norm(legs, axis=1, keepdims=True).clip(1e-12)
        right = np.cross(ahead, NORTH if self.upright else UP)
        right /= np.linalg.norm(right, axis=1, keepdims=True).clip(1e-12)
        return np.stack([ahead, right, np.cross(right, ahead)], 1)

    def locate(self, points: np.ndarray) -> Places:
        """Of (N, 3) points. Past an end, the line carries straight on."""
        from scipy.spatial import KDTree  # slow to import

        first, last = self.chainages[[0, -1]]
        gap = self.radius / 4 if self.radius < np.inf else (last - first) / 5000
        marks = np.linspace(first, last, int(min((last - first) / gap, MOST_MARKS)) + 2)
        rows = KDTree(self.at(marks)).query(points)[1]
        chainages = marks[rows]
        for _ in range(2):  # from the nearest mark to the section that holds the point
            chainages = chainages.clip(first, last)
            frames, offsets = self.frames_at(chainages), points - self.at(chainages)
            ahead, right, up = np.einsum("nij,nj->in", frames, offsets)
            chainages = chainages + ahead
        return Places(chainages, right, up)

    def about_middle(self, places: Places) -> tuple[np.ndarray, np.ndarray]:
        """(N,) radians clockwise from the crown, and (N,) whether a place is in this tunnel."""
        right, up = places.right - self.offset[0], places.up - self.offset[1]
        inside = np.hypot(right, up) < 2 * CENTRE_LINE.reach_widths * self.radius
        inside &= (self.chainages[0] <= places.chainage) & (places.chainage <= self.chainages[-1])
        return np.arctan2(right, up), inside

    def fitted_to(self, surface: np.ndarray, width: float) -> "CentreLine":
        """With the offset and radius of the (N, 3) even points of a tunnel about that wide."""
        chainage, right, up = replace(self, radius=width / 2).locate(sample(surface))
        beside = (self.chainages[0] <= chainage) & (chainage <= self.chainages[-1])
        section = np.c_[right, up][beside & (np.hypot(right, up) < 2 * width)]
        if len(section) < CENTRE_LINE.sectors:
            raise InputError(
                "the centre line does not pass through the scans: give it in the earlier one's "
                "coordinates, with easting before northing or under headings"
            )
        offset = np.median(section, axis=0)
        for _ in range(3):  # midway between opposite walls, whatever passages lead off them
            distances = np.linalg.norm(section - offset, axis=1)
            walls = section[distances <= 2 * CENTRE_LINE.reach_widths * np.median(distances)]
            offset = np.quantile(walls, [0.1, 0.9], axis=0).mean(axis=0)
        radius = float(np.median(np.linalg.norm(walls - offset, axis=1)))
        return replace(self, offset=tuple(offset.tolist()), radius=radius)

    @cached_property
    def _legs(self) -> np.ndarray:
        """(K - 1, 3) as they count for chainage."""
        return np.diff(self.points, axis=0) * [1, 1, self.upright]
