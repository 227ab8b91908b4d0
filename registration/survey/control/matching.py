"""Which of the marks in the scans are which points of a control list."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ....data.control_list import ControlList
from ....data.units import METRES_PER_UNIT
from ..targets import Marks, Match, fit_upright, match_by_geometry

SLACK_METRES = 0.015  # between a distance in the scans and that in the list
STRETCH = 0.001  # and for a grid's scale
GATE_METRES = 0.5  # between a mark and its listed place, once they are in one frame
CLEARLY_BETTER = 3.0  # times, in RMS
HEAD_THEM = "head its columns Easting and Northing"
PICK_ONE = "name one of them with --picks"


class UnmatchedError(Exception):
    """Why a group of stations cannot be put on the control."""


def locate(
    marks: Marks, poses: np.ndarray, control: ControlList, up: np.ndarray | None, unit: float
) -> tuple[Match, ControlList]:
    """Marks and rows of the list, and the list with eastings first. `up` (3,) is roughly known."""
    positions = marks.positions(poses)
    numbers = np.flatnonzero(np.isfinite(positions[:, 0]))
    ours, rows = positions[numbers], {point.name: n for n, point in enumerate(control.points)}
    named = {n: rows[name] for n, mark in enumerate(numbers) if (name := marks.names[mark]) in rows}
    best_sigmas = [marks.sigmas[marks.marks == mark].min() for mark in numbers]
    slack = max(SLACK_METRES / unit, 4 * max(best_sigmas, default=0))

    def matched(listed: np.ndarray, up: np.ndarray | None = up) -> Match | None:
        found = match_by_geometry(ours, listed, slack, STRETCH, up, named)
        agreed = len(found.pairs.items() & named.items()) if found else 0
        if len(named) > 1 and 2 * agreed <= len(
            named
        ):  # the user's word stands, and is tested later
            return Match(named, *fit_upright(ours[list(named)], listed[list(named.values())], up))
        return found if agreed or not named else None

    match, mirrored = matched(control.positions), matched(control.swapped().positions)
    if control.order_stated and not _outdoes(match, mirrored, slack):
        hanging = matched(control.positions, None)  # a scanner may hang upside down
        match = hanging if _outdoes(hanging, mirrored, slack) else match
        if mirrored and not mirrored.doubtful and _outdoes(mirrored, match, slack):
            raise UnmatchedError(
                "it fits only with eastings and northings swapped: check its headings"
            )
    elif _outdoes(mirrored, match, slack):
        match, control = mirrored, control.swapped()
    elif match and not _outdoes(match, mirrored, slack):
        raise UnmatchedError(f"it fits with northing or easting first: {HEAD_THEM}")
    if match is None:
        raise UnmatchedError(_why_not(ours, control, slack, up, unit))
    if match.doubtful:
        raise UnmatchedError(
            f"{len(match.pairs)} targets fit it, but others would too, or chance: {PICK_ONE}"
        )
    pairs = {int(numbers[ours]): theirs for ours, theirs in match.pairs.items()}
    return replace(match, pairs=pairs), replace(control, order_stated=True)


def match_by_position(
    marks: Marks, positions: np.ndarray, listed: np.ndarray, names: list[str], unit: float
) -> dict[int, int]:
    """Marks at (T, 3) positions and their rows of a (C, 3) list in that frame, by name or place."""
    rows, there = {name: row for row, name in enumerate(names)}, np.isfinite(positions[:, 0])
    pairs = {n: rows[name] for n, name in enumerate(marks.names) if there[n] and name in rows}
    nameless = [n for n, name in enumerate(marks.names) if there[n] and name not in rows]
    if nameless:
        gaps, nearest = KDTree(listed).query(positions[nameless], [1, 2])
        closest = KDTree(positions[there]).query(listed)[0]
        for mark, (gap, next_gap), (row, _) in zip(nameless, gaps, nearest, strict=True):
            if unit * gap < GATE_METRES and next_gap > 2 * gap and gap <= closest[row] * 1.001:
                pairs[mark] = int(row)
    return pairs


def in_likelier_order(control: ControlList, places: np.ndarray, unit: float) -> ControlList:
    """Eastings first, for a job whose stations and marks at (N, 3) places are on its grid."""
    if control.order_stated:
        return control
    orders = control, control.swapped()
    gaps = [unit * KDTree(places).query(each.positions)[0] for each in orders]
    counts, nearest = [(each < GATE_METRES).sum() for each in gaps], [each.min() for each in gaps]
    for ours, other in (0, 1), (1, 0):
        if counts[ours] > 2 * counts[other] or 100 * max(nearest[ours], 1) < nearest[other]:
            return replace(orders[ours], order_stated=True)
    raise UnmatchedError(f"it does not show whether northing or easting is first: {HEAD_THEM}")


def _outdoes(ours: Match | None, theirs: Match | None, slack: float) -> bool:
    if not (ours and theirs):
        return bool(ours)
    more = len(ours.pairs) - len(theirs.pairs)
    return more > 1 or (more > -2 and theirs.rms > CLEARLY_BETTER * ours.rms + slack / 3)


def _why_not(
    ours: np.ndarray, control: ControlList, slack: float, up: np.ndarray | None, unit: float
) -> str:
    if len(ours) < 3:
        return (
            f"the scans show {len(ours)} target{'s' * (len(ours) != 1)}, and it takes three "
            "to tell which is which: name points with --picks, or list where scanners stood"
        )
    for name in ("m", "ft") if control.metres_per_unit is None else ():
        for each in control, control.swapped():
            listed = each.positions * METRES_PER_UNIT[name] / unit
            if (
                match := match_by_geometry(ours, listed, slack, STRETCH, up)
            ) and not match.doubtful:
                return f"it fits only in another unit: give --control-units {name}" + (
                    " or us-ft" * (name == "ft")
                )
    return (
        f"no three of the {len(ours)} targets in the scans are as far apart as three of its points"
    )
