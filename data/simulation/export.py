"""Saving simulated scans as a site."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ..datasets.site import SETTINGS_FILE, PosedPair, write_pairs
from ..files import write_points
from ..output import atomic_output
from ..rigid import move_points
from .layout import REACH
from .sensors import Scoring
from .survey import Station

OVERLAP_VOXEL = 0.1
LEAST_OVERLAP = 0.1


def write_site(folder: Path, stations: list[Station], solvable: bool = True) -> list[PosedPair]:
    """Write `<n>.laz` for each station, and the pairs that overlap, across visits too.

    If there are several visits the names are `visit<v>-<n>.laz`, and n counts on through them.
    A site with its own scoring also gets a `site.json`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    prefix = "visit{}-" if any(station.visit for station in stations) else ""
    paths = [folder / f"{prefix.format(each.visit)}{n}.laz" for n, each in enumerate(stations)]
    for path, station in zip(paths, stations, strict=True):
        write_points(path, station.points, station.intensity)
    if scoring := stations[0].scoring:
        with atomic_output(folder / SETTINGS_FILE) as temporary:
            temporary.write_text(json.dumps(vars(scoring.limits) | {"voxels": scoring.voxels}))
    near = scoring.overlap_metres if scoring else OVERLAP_VOXEL
    trees, pairs = [KDTree(_thinned_in_site(station, near)) for station in stations], []
    for target, source in _candidates(stations, scoring):
        gaps, _ = trees[target].query(trees[source].data[::7], distance_upper_bound=near)
        if (overlap := round(float(np.isfinite(gaps).mean()), 3)) >= LEAST_OVERLAP:
            pose = stations[source].pose_in(stations[target])
            pairs.append(PosedPair(paths[source], paths[target], pose, overlap, solvable))
    write_pairs(folder, pairs)
    return pairs


def _candidates(stations: list[Station], scoring: Scoring | None) -> list[tuple[int, int]]:
    """The targets and sources that may overlap."""
    if scoring is None:
        origins = KDTree([station.site_from_scan[:3, 3] for station in stations])
        return sorted(origins.query_pairs(2 * REACH))
    if scoring.onto_first:
        return [(0, source) for source in range(1, len(stations))]
    return list(combinations(range(len(stations)), 2))


def _thinned_in_site(station: Station, voxel: float) -> np.ndarray:
    keys = np.floor(station.points / voxel).astype(np.int64) @ [1, 1 << 20, 1 << 40]
    return move_points(
        station.site_from_scan, station.points[np.unique(keys, return_index=True)[1]]
    )
