"""Change by chainage: the movement of the crown, walls and floor, and areas and volumes."""

from typing import NamedTuple

import numpy as np

from ...data import InputError
from ..inputs import check_positive
from .centre_line import CentreLine
from .config import SECTIONS
from .result import Amounts, Change, Seen

MOST_SECTIONS = 100_000


class Movement(NamedTuple):
    """Medians over one side of a section. NaN where too little of it was measured."""

    change_mm: float
    lod_mm: float


class Section(NamedTuple):
    chainage_m: float  # of its middle
    length_m: float
    sides: dict[str, Movement]  # by the names that `side_names` gives
    amounts: Amounts
    rows: np.ndarray  # (R,) its points in the `Change`


def side_names(line: CentreLine) -> tuple[str, ...]:
    """Clockwise from the top, looking the way that the chainage rises."""
    if not line.upright:
        return "crown", "right wall", "floor", "left wall"
    right, left = ("west", "east") if line.points[-1, 2] > line.points[0, 2] else ("east", "west")
    return "north wall", f"{right} wall", "south wall", f"{left} wall"


def sections_of(change: Change, every: float | None = None) -> list[Section]:
    """One for each multiple of `every` metres, along the stretch that both visits saw."""
    check_positive(every, "--every", "metres")
    line, places = change.centre_line, change.places
    if line is None or places is None:
        raise InputError("no one tunnel was found to cut sections of; give --centre-line")
    angles, inside = line.about_middle(places)
    metres, measured = change.unit * places.chainage, inside & (change.seen == Seen.BOTH)
    if not measured.any():
        return []
    first, last = metres[measured].min(), metres[measured].max()
    every = every or _round_spacing((last - first) / SECTIONS.most, 4 * change.unit * line.radius)
    if (last - first) / every > MOST_SECTIONS:
        raise InputError(f"--every {every:g} would give over {MOST_SECTIONS:,} sections")
    sides = np.where(measured, _sides(change, angles), -1)
    rows = np.flatnonzero(inside)
    rows = rows[metres[rows].argsort()]
    numbers = np.arange(round(first / every), round(last / every) + 1)
    starts, stops = (metres[rows].searchsorted((numbers + half) * every) for half in (-0.5, 0.5))
    sections = []
    for number, held in zip(numbers, map(slice, starts, stops), strict=True):
        part = rows[held]
        moved = [_movement(change, part[sides[part] == side]) for side in range(4)]
        named = dict(zip(side_names(line), moved, strict=True))
        sections.append(Section(float(number * every), every, named, change.amounts(part), part))
    return sections


def _sides(change: Change, angles: np.ndarray) -> np.ndarray:
    """(N,) each point's side, from 0 at the crown; -1 between sides, or if it faces elsewhere."""
    assert change.centre_line is not None and change.places is not None
    quarters = np.rint(angles / (np.pi / 2))
    middles = quarters * np.pi / 2
    frames = change.centre_line.frames_at(change.places.chainage)
    outward = np.sin(middles)[:, None] * frames[:, 1] + np.cos(middles)[:, None] * frames[:, 2]
    facing = -np.vecdot(change.normals, outward) > np.cos(np.radians(SECTIONS.max_tilt_degrees))
    central = np.abs(angles - middles) < np.radians(SECTIONS.side_degrees)
    return np.where(facing & central, quarters % 4, -1)


def _movement(change: Change, rows: np.ndarray) -> Movement:
    if len(rows) < SECTIONS.min_points:
        return Movement(np.nan, np.nan)
    return Movement(float(np.median(change.change_mm[rows])), float(np.median(change.lod_mm[rows])))


def _round_spacing(least: float, width: float) -> float:
    """1, 2 or 5 times a power of ten: at least `least`, and a metre if the tunnel is that wide."""
    least = max(least, min(1.0, width / 4))
    rounds = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(least))
    return float(rounds[rounds >= least][0])
