"""The job's frame, and the groups of stations that can be put in it."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...data import InputError
from ...data.control_list import ControlList
from ..geometry import se3
from .adjustment import Control
from .control import (
    Grid,
    UnmatchedError,
    in_likelier_order,
    locate,
    match_by_position,
    undetermined,
)
from .control.matching import GATE_METRES
from .levelling import common_up
from .pose_graph import PoseGraph
from .result import Datum
from .settings import Settings
from .stations import Stations
from .targets import Marks

SIGMA_MM = 2.0  # of a control point whose list gives none
EXACT_TILT = 1e-6


@dataclass(frozen=True)
class Frame:
    """Where the job's earlier runs have left it, or else the reference."""

    datum: Datum
    reference: int | None  # None if it has left the job
    poses: dict[int, np.ndarray]  # (4, 4) each, on the ground; the reference's first
    held: dict[int, np.ndarray]  # those of them that must not move
    grid: Grid


@dataclass(frozen=True)
class Placement:
    datum: Datum
    poses: np.ndarray  # (S, 4, 4) on the ground, roughly
    placed: np.ndarray  # (S,) bool
    grid: Grid
    control: ControlList | None = None  # with eastings first, in the scans' unit
    matched: dict[int, int] = field(default_factory=dict)  # marks, and their rows of the list
    unmatched: dict[int, str] = field(
        default_factory=dict
    )  # by group: why it is not on the control

    def observations(self, matched: dict[int, int], unit: float) -> Control:
        """Of the matched points that are not checks."""
        points = self.control.points if self.control else ()
        used = {mark: points[row] for mark, row in sorted(matched.items()) if not points[row].check}
        sigmas = np.reshape([each.sigma_mm or (SIGMA_MM,) * 2 for each in used.values()], (-1, 2))
        listed = self.grid.to_ground(np.reshape([each.position for each in used.values()], (-1, 3)))
        return Control(np.array(list(used), int), listed, sigmas[:, [0, 0, 1]] / (1000 * unit))


def in_frame(graph: PoseGraph, frame: Frame) -> Placement:
    """The groups that the frame has a pose in. Without control, only one group can stay."""
    poses, placed = graph.poses.copy(), np.zeros(len(graph.groups), bool)
    for station, pose in (frame.held or frame.poses).items():
        if not placed[station] and (frame.datum == "control" or not placed.any()):
            placed |= (members := graph.groups == graph.groups[station])
            if not frame.held:
                poses[members] = pose @ np.linalg.inv(graph.poses[station]) @ graph.poses[members]
                poses[station] = pose
    return Placement(frame.datum, poses, placed, frame.grid)


def on_control(
    placement: Placement,
    frame: Frame,
    graph: PoseGraph,
    marks: Marks,
    tilts: dict[int, float],
    stations: Stations,
    settings: Settings,
) -> Placement:
    """With the list's points matched to marks, and every group placed that they can place."""
    placement = _by_position(placement, frame, marks, stations, settings)
    groups, sizes = np.unique(graph.groups, return_counts=True)
    for group in groups[np.argsort(-sizes, kind="stable")].tolist():
        if not placement.placed[group]:
            members = graph.groups == group
            tilt = min((sigma for n, sigma in tilts.items() if members[n]), default=None)
            tilt = EXACT_TILT if settings.levelled else tilt
            try:
                placement = _by_geometry(placement, members, marks, tilt, stations.unit, settings)
            except UnmatchedError as why:
                placement = replace(placement, unmatched=placement.unmatched | {group: str(why)})
    if not placement.placed.any():
        raise InputError(f"the control cannot be used: {next(iter(placement.unmatched.values()))}")
    return placement


def _by_position(
    placement: Placement, frame: Frame, marks: Marks, stations: Stations, settings: Settings
) -> Placement:
    """If the job is in the list's frame already. If not, nothing is placed yet."""
    control, unit = settings.listed_in(stations.unit), stations.unit
    nowhere = Placement(
        "control", placement.poses, np.zeros_like(placement.placed), Grid(), control
    )
    if not frame.held and (frame.datum != "control" or settings.names_another_grid):
        return nowhere
    # A chain that is free again has drifted, so the job's poses tell where its marks are.
    poses, known = placement.poses.copy(), placement.placed & bool(frame.held)
    for station, pose in frame.poses.items():
        poses[station], known[station] = pose, placement.placed[station]
    positions = marks.keeping(known[marks.stations]).positions(poses)
    scanners = se3.apply(poses, stations.positions[:, None])[known, 0]
    places = np.r_[positions[np.isfinite(positions[:, 0])], scanners]
    try:
        control = in_likelier_order(control, places, unit)
    except UnmatchedError as why:
        if frame.datum == "control" and frame.held:
            raise InputError(f"the control cannot be used: {why}") from None
    if frame.held:
        control = settings.with_earlier_points(control)
    listed, names = placement.grid.to_ground(control.positions), [p.name for p in control.points]
    matched = match_by_position(marks, positions, listed, names, unit)
    gaps = [unit * np.linalg.norm(positions[mark] - listed[row]) for mark, row in matched.items()]
    near = sum(gap < GATE_METRES for gap in gaps) if control.order_stated else 0
    if not frame.held and near < 2:
        return nowhere
    if not near and settings.new_control:
        advice = "; --readjust moves the job onto it" * (frame.datum != "map")
        raise InputError(f"no point of the control is on a target in the job's frame{advice}")
    return replace(placement, control=control, matched=matched)


def _by_geometry(
    placement: Placement,
    members: np.ndarray,
    marks: Marks,
    tilt: float | None,
    unit: float,
    settings: Settings,
) -> Placement:
    assert placement.control is not None
    own, poses = marks.keeping(members[marks.stations]), placement.poses.copy()
    match, control = locate(own, poses, placement.control, common_up(poses[members]), unit)
    found = own.positions(poses)[list(match.pairs)]
    listed, grid = control.positions[list(match.pairs.values())], placement.grid
    if not placement.placed.any() and settings.grid_scale:
        grid = Grid(settings.grid_scale, tuple(listed.mean(0).tolist()))
    elif not placement.placed.any():
        grid = Grid.fitting(se3.apply(match.pose, found), listed, settings.crs, unit)
    placement = replace(placement, control=control, grid=grid)
    used = placement.observations(match.pairs, unit)
    if free := undetermined(used, tilt):
        advice = "add a point off that line, or give --levelled" if "roll" in free else "add more"
        raise UnmatchedError(
            f"the points that are found ({len(used.marks)}, checks apart) leave {free} "
            f"undetermined: {advice}"
        )
    # Level scans are only turned about z, so that a wrong height cannot tip them from the start.
    upright = _upright(poses[members]) if tilt else np.eye(4)
    fit = se3.kabsch(
        se3.apply(upright, found), grid.to_ground(listed), np.ones(len(found)), bool(tilt)
    )
    poses[members] = fit @ upright @ poses[members]
    placed, matched = placement.placed | members, placement.matched | match.pairs
    return replace(placement, poses=poses, placed=placed, matched=matched)


def _upright(poses: np.ndarray) -> np.ndarray:
    """The (4, 4) turn that takes the usual z axis of (N, 4, 4) poses to the frame's."""
    axis = np.cross(up := np.median(poses[:, :3, 2], axis=0), [0, 0, 1])
    sine = np.linalg.norm(axis)
    return se3.turn_about(np.zeros(3), axis * np.arctan2(sine, up[2]) / (sine + 1e-30))
