"""Units of length, and whether two scans are in coordinates that can be aligned."""

import math

import numpy as np

from .cloud import Cloud, bounds
from .errors import InputError
from .rounding import coarse_step

METRES_PER_UNIT = {"m": 1.0, "mm": 0.001, "cm": 0.01, "ft": 0.3048, "us-ft": 1200 / 3937}
_REPROJECT = "first, for example with `pdal translate IN OUT reprojection`"
_SCALE_ERROR = 0.01  # UTM and national grids stay within 0.003, even well outside their zones
_LOCAL = 10_000  # metres: coordinates so near the origin are a site's own, whatever their CRS
_HARMLESS_STEP = 0.015  # metres: rounding to centimetres averages out


def unit_name(metres_per_unit: float) -> str:
    for name, metres in METRES_PER_UNIT.items():
        if math.isclose(metres, metres_per_unit, rel_tol=1e-7):
            return name
    return f"units of {metres_per_unit:g} m"


def common_unit(source: Cloud, target: Cloud, units: str | None = None) -> float:
    """Metres per unit of a pair. `units` speaks for the files that do not say; the default is m.

    Refuses coordinates in which a rigid move means nothing, or cannot be found.
    """
    if units is not None and units.lower() not in METRES_PER_UNIT:
        raise InputError(f"unknown unit {units!r}: use one of {', '.join(METRES_PER_UNIT)}")
    clouds = {source: "the source", target: "the target"}
    names = {cloud: str(cloud.path or role) for cloud, role in clouds.items()}
    for cloud, name in names.items():
        _require_cartesian(cloud, name, trust_numbers=units is not None)
    unit = _agreed_unit(names, units)
    for cloud, name in names.items():
        _require_true_scale(cloud, name, unit)
        if step := coarse_step(cloud.points, _HARMLESS_STEP / unit):
            raise InputError(
                f"{name} has coordinates rounded to steps of {step:.3g} {unit_name(unit)}, too "
                "coarse to align: export it again from the original, as LAS, E57 or with doubles"
            )
    return unit


def _agreed_unit(names: dict[Cloud, str], units: str | None) -> float:
    stated, silent = [], []
    for cloud, name in names.items():
        if cloud.metres_per_unit is None or (cloud.unit_assumed and units is not None):
            silent.append(name)
        else:
            stated.append((name, cloud.metres_per_unit))
    given = METRES_PER_UNIT[(units or "m").lower()]
    if not stated:
        return given

    (name, unit), (other_name, other_unit) = stated[0], stated[-1]
    fact = f"{name} is in {unit_name(unit)}"
    if not _same(unit, other_unit):
        raise InputError(
            f"{fact} but {other_name} is in {unit_name(other_unit)}: convert one {_REPROJECT}"
        )
    if units is not None and not _same(unit, given):
        raise InputError(f"{fact}, not {units}: leave out --units, or correct the file")
    if silent and not _same(unit, given):
        raise InputError(
            f"{fact} but {silent[0]} does not give its unit: "
            f"pass --units {unit_name(unit)} if it is the same, or else convert one first"
        )
    return unit


def _same(first: float, second: float) -> bool:
    """The two feet count as one: they differ by 0.2 mm in 100 m."""
    return math.isclose(first, second, rel_tol=1e-5)


def _require_cartesian(cloud: Cloud, name: str, trust_numbers: bool) -> None:
    crs = None if cloud.unit_assumed else cloud.crs  # there, the format overrules the CRS
    if crs and crs.degrees:
        raise InputError(f"{name} is in degrees: project it to metres {_REPROJECT}")
    xy_unit, z_unit = cloud.metres_per_unit, crs and crs.metres_per_z_unit
    if xy_unit and z_unit and not _same(xy_unit, z_unit):
        raise InputError(
            f"{name} has x and y in {unit_name(xy_unit)} but z in {unit_name(z_unit)}: "
            f"convert it to one unit {_REPROJECT}"
        )
    unsure = xy_unit is None or bool(cloud.crs and cloud.crs.degrees)
    if unsure and not trust_numbers and _looks_like_degrees(cloud.points):
        raise InputError(
            f"{name} seems to be in degrees: project it to metres first, or pass --units if not"
        )


def _require_true_scale(cloud: Cloud, name: str, unit: float) -> None:
    crs, points = cloud.crs, cloud.points
    if not (crs and crs.metres_per_unit and len(points)):
        return
    metres = unit * np.median(points[:: len(points) // 1000 + 1, :2], axis=0)
    scale = crs.scale_at(*metres / crs.metres_per_unit) if np.abs(metres).max() > _LOCAL else 1
    if abs(scale - 1) > _SCALE_ERROR:
        raise InputError(
            f"{name} is in {crs.name}, whose scale there is {scale:.3f}, so its lengths are not "
            f"true: convert it to UTM or a local grid {_REPROJECT}"
        )


def _looks_like_degrees(points: np.ndarray) -> bool:
    """A needle that stands far from the origin, yet within 180 of it."""
    if len(points) < 3:
        return False
    box = bounds(points[:: len(points) // 10_000 + 1])
    size, reach = box[1] - box[0], np.abs(box[:, :2]).max()
    width = size[:2].max()
    return bool(size[:2].min() > 0 and 100 * width < size[2] and 10 * width < reach <= 180)
