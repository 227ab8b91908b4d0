"""`compare`: two visits in, what changed between them out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Cloud, Crs, InputError, as_rigid, common_unit
from ...data.centre_line import read_centre_line
from ...data.crs import parse
from ..geometry import middle, se3
from ..geometry.threads import serial_blas
from ..inputs import as_array, as_clouds, as_pose, check_positive
from ..preprocess import point_count
from ..result import Result
from . import placement
from .centre_line import CentreLine
from .config import CYLINDERS
from .design import design_near, is_mesh
from .measure import NORMAL_95, Cylinders, level_of_detection, measure
from .placement import Placement
from .result import Change, Seen, Visit
from .surface import Surface, choose_radius, scanned
from .tracing import find_centre_line, fit_centre_line

MOST_RADII = 200  # in the greatest change, as each is a step along every cylinder
NORMAL_RADII = 1.0, 12.0  # the least and the most that a normal's ball may be


@serial_blas()
def compare(
    later: Any,
    earlier: Any,
    *,
    matrix: Any = None,
    same_grid: bool = False,
    registration_mm: float | None = None,
    centre_line: Any = None,
    start_chainage: float | None = None,
    radius: float | None = None,
    normal_radius: float | None = None,
    max_change: float | None = None,
    units: str | None = None,
    progress: Callable[[str], None] | None = None,
    **alignment: Any,
) -> Change:
    """Measure how the surface has moved from `earlier` to `later`, in the earlier's frame.

    Args:
        later, earlier: (N, 3) arrays or tensors, clouds, or paths. `earlier` may be a mesh's.
        matrix: the 4x4 that takes `later` into the earlier's frame, its file, or a `Result`.
        same_grid: both are in one frame already. With neither, they are aligned on stable ground.
        registration_mm: the 95% bound on that matrix or grid. Without it the stable ground says
            how far off the pose is; against a mesh it is then taken as exact.
        centre_line: (K, 3) points in the earlier's frame, or their file. By default it is found.
        start_chainage: metres, at the line's first point.
        radius: of the cylinders, in metres. By default it suits the scans, and grows in gaps.
        normal_radius: metres, within which a normal is fitted. By default twice `radius`.
        max_change: metres. Surfaces that are farther apart count as seen by one visit only.
        units: as for `align`.
        progress: called with a few words as each step starts.
        alignment: for `align`, such as `stable`, `ignore`, `init` and `init_within`.

    Raises:
        InputError: for bad input, and its subclass `NotAlignedError` if the pose is in doubt.
    """
    say = progress or (lambda doing: None)
    given = _given_pose(matrix, same_grid, registration_mm, alignment)
    lengths = {"--radius": radius, "--normal-radius": normal_radius, "--max-change": max_change}
    for name, length in lengths.items():
        check_positive(length, name, "metres")
    listed = _listed(centre_line, start_chainage)
    say("reading")
    new, old = as_clouds(later, earlier, alignment.pop("intensity", True))
    unit, design = common_unit(new, old, units), is_mesh(old)
    if same_grid and new.crs and old.crs and not _same_system(new.crs, old.crs):
        raise InputError(f"they are not on one grid, but in {new.crs.name} and {old.crs.name}")
    sizes = _cylinders([new] if design else [new, old], unit, radius, normal_radius, max_change)

    say("aligning")
    fit = partial(_align, new, old, units=units, **alignment)
    placed = _placed(given, registration_mm, design, fit, middle(new.points), unit)

    say("measuring")
    origin = se3.apply(placed.transform, middle(new.points)[None])[0]
    before, after = _surfaces(old, new, design, se3.translation(-origin), placed.transform, sizes)
    found, unmatched = measure(before, after, sizes)
    if not np.isfinite(found.along).any():
        raise InputError("the two have no surface in common, at this pose and with these radii")
    pose_variances = placed.variances(before.cores + origin, before.normals)
    lod = level_of_detection(found, pose_variances)
    # A layer on a hollow wall is smaller than the wall times its thickness.
    volumes = before.areas * found.along * (1 - before.curvatures * found.along / 2)

    say("following the tunnel")
    points = np.r_[before.cores, after.cores[unmatched]] + origin
    unseen, seen = np.full(unmatched.sum(), np.nan), np.isnan(found.along) * Seen.EARLIER_ONLY
    registration = NORMAL_95 * np.sqrt(np.median(pose_variances[seen == Seen.BOTH]))
    return Change(
        points=points,
        normals=np.r_[before.normals, after.normals[unmatched]],
        change_mm=1000 * unit * np.r_[found.along, unseen],
        lod_mm=1000 * unit * np.r_[lod, unseen],
        seen=np.r_[seen, np.full(len(unseen), Seen.LATER_ONLY)].astype(np.uint8),
        areas_m2=unit**2 * np.r_[before.areas, after.areas[unmatched]],
        volumes_m3=unit**3 * np.r_[volumes, unseen],
        placement=placed,
        registration_mm=float(1000 * unit * registration),
        centre_line=_centre_line(
            listed, start_chainage, before.cores[seen == Seen.BOTH] + origin, unit
        ),
        later=Visit(new.path, point_count(new), new.crs),
        earlier=Visit(old.path, point_count(old), old.crs),
        crs=old.crs or (new.crs if same_grid else None),
        is_design=design,
        unit=unit,
        settings={
            "radius_metres": unit * sizes.radius,
            "largest_radius_metres": unit * sizes.largest,
            "normal_radius_metres": unit * sizes.normal_radius,
            "max_change_metres": unit * sizes.depth,
            "centre_line": "given" if listed else "found",
        },
    )


def _align(*clouds: Cloud, **options: Any) -> Result:
    from ..api import align  # with it PyTorch, which a pose of stated accuracy does not need

    return align(*clouds, **options)


def _given_pose(
    matrix: Any, same_grid: bool, registration_mm: float | None, alignment: dict[str, Any]
) -> Result | np.ndarray | None:
    if matrix is not None and same_grid:
        raise InputError("give a matrix or --same-grid, not both")
    given = np.eye(4) if same_grid else matrix if isinstance(matrix, Result) else as_pose(matrix)
    starts = (alignment.get(name) for name in ("init", "init_within", "point_pairs"))
    if given is not None and any(start is not None for start in starts):
        raise InputError("--init is a start for aligning; --matrix and --same-grid are final")
    if registration_mm is not None and not isinstance(given, np.ndarray):
        raise InputError("--registration-mm says how good --matrix or --same-grid is, so needs one")
    if registration_mm != 0:
        check_positive(registration_mm, "--registration-mm", "millimetres")
    return given


def _same_system(first: Crs, second: Crs) -> bool:
    """In plan, as far as their EPSG codes tell: programs name and word one system differently."""
    systems = (parse(each.wkt) if each.wkt else None for each in (first, second))
    return len({each.to_2d().to_epsg() for each in systems if each} - {None}) < 2


def _placed(
    given: Result | np.ndarray | None,
    registration_mm: float | None,
    design: bool,
    fit: Callable[..., Result],
    centre: np.ndarray,
    unit: float,
) -> Placement:
    if not isinstance(given, np.ndarray):
        return placement.aligned(given or fit())
    pose = as_rigid(given, at=centre)
    if registration_mm is None and not design:  # a design has no stable ground to check it by
        return placement.checked(pose, fit)
    return placement.stated(pose, (registration_mm or 0) / 1000 / unit)


def _cylinders(
    scans: list[Cloud],
    unit: float,
    radius: float | None,
    normal_radius: float | None,
    max_change: float | None,
) -> Cylinders:
    """From lengths in metres. A radius that the user gives holds everywhere."""
    least = radius / unit if radius else choose_radius(scans, unit)
    ball = normal_radius / unit if normal_radius else CYLINDERS.normal_radii * least
    # By default, a small object's cylinders are as long for their width as a tunnel's.
    usual = CYLINDERS.max_change_metres * min(1 / unit, least / CYLINDERS.radius_metres)
    depth = max_change / unit if max_change else usual
    if not NORMAL_RADII[0] <= ball / least <= NORMAL_RADII[1]:
        low, high = (unit * least * each for each in NORMAL_RADII)
        raise InputError(f"beside this radius, --normal-radius must be {low:.3g} to {high:.3g} m")
    if depth > MOST_RADII * least:
        most = MOST_RADII * unit * least
        raise InputError(f"beside this radius, --max-change must be at most {most:.3g} m")
    return Cylinders(least, least * (1 if radius else CYLINDERS.max_growth), ball, depth)


def _surfaces(
    old: Cloud, new: Cloud, design: bool, to_local: np.ndarray, pose: np.ndarray, sizes: Cylinders
) -> tuple[Surface, Surface]:
    radii = sizes.radius, sizes.normal_radius
    after = scanned(new, to_local @ pose, *radii)
    if not design:
        return scanned(old, to_local, *radii), after
    faces = design_near(old, to_local, after.grid.points, sizes.radius, sizes.depth)
    return Surface.of(faces, *radii).oriented(sizes.radius, None, False), after


def _listed(centre_line: Any, start_chainage: float | None) -> CentreLine | None:
    if start_chainage is not None and not np.isfinite(start_chainage):
        raise InputError("--start-chainage must be a number of metres")
    if centre_line is None:
        return None
    if isinstance(centre_line, str | PathLike):
        return CentreLine.through(*read_centre_line(Path(centre_line)))
    return CentreLine.through(as_array(centre_line, "the centre line must be a file or points"))


def _centre_line(
    listed: CentreLine | None, start_chainage: float | None, points: np.ndarray, unit: float
) -> CentreLine | None:
    line = fit_centre_line(listed, points, unit) if listed else find_centre_line(points, unit)
    return (
        replace(line, start=start_chainage / unit) if line and start_chainage is not None else line
    )
