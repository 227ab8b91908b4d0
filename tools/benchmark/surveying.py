"""Rows for `survey`: by the scans alone, and on control points that spheres mark."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ...data import write_points
from ...data.simulation.targets import Sphere, with_targets
from ...registration.survey import Survey, survey
from .bench import Bench, Row
from .scans import Scans

GRID_ORIGIN = np.array([494_400.0, 4_877_400.0, 130.0])  # of the site, on the control's grid
# Each scanner has one sphere behind it and one ahead, between these corners, in metres from it.
NEAREST, FURTHEST = (1.5, 0.4, -0.6), (3.0, 1.1, 0.7)


def without_control(bench: Bench) -> Iterator[Row]:
    stations = bench.scans.stations
    yield bench.time(
        f"{len(stations)} stations",
        partial(survey, stations, device=bench.device),
        ["survey", *stations, "-o", bench.out / "survey", "--device", bench.device],
        lambda result: f"{len(result.poses)} placed",
    )


def with_control(bench: Bench) -> Iterator[Row]:
    control, scanners = _write_marked_site(bench.scans)
    stations, options = list(scanners), ["--control", control, "--device", bench.device]

    def accuracy(result: Survey) -> str:
        truth = {path.name: place for path, place in scanners.items()}
        errors = [np.linalg.norm(pose[:3, 3] - truth[name]) for name, pose in result.poses.items()]
        return f"{len(errors)} placed, the worst {1000 * max(errors):.1f} mm off"

    yield bench.time(
        f"{len(stations)} stations, {2 * len(stations)} spheres",
        partial(survey, stations, control=control, device=bench.device),
        ["survey", *stations, "-o", bench.out / "survey", *options],
        accuracy,
    )


def _write_marked_site(scans: Scans) -> tuple[Path, dict[Path, np.ndarray]]:
    """The control list, and each scan's file with its scanner's true (3,) place on the grid."""
    stations, rng = scans.simulate(), np.random.default_rng(scans.seed)
    origins = np.array([station.site_from_scan[:3, 3] for station in stations])
    offsets = rng.uniform(NEAREST, FURTHEST, (len(stations), 2, 3)) * [[-1, -1, 1], [1, 1, 1]]
    centres = (origins[:, None] + offsets).reshape(-1, 3)
    paths = [scans.folder / f"marked{n}.laz" for n in range(len(stations))]
    for n, (path, station) in enumerate(zip(paths, stations, strict=True)):
        marked = with_targets(station, map(Sphere, centres), seed=n)
        write_points(path, marked.points, marked.intensity)
    rows = (f"T{n},{x:.4f},{y:.4f},{z:.4f}\n" for n, (x, y, z) in enumerate(centres + GRID_ORIGIN))
    control = scans.folder / "control.csv"
    control.write_text("Point,Easting,Northing,Height\n" + "".join(rows))
    return control, dict(zip(paths, origins + GRID_ORIGIN, strict=True))
