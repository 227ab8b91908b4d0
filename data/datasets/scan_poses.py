"""One pose for each scan, into a frame that they share, and the pairs that follow from them."""

import os
import re
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import valid_chunks
from ..formats import open_stream
from ..formats.table import read_small_table
from ..matrix import read_matrix
from ..reading import ContentError, read_small_text, reading
from ..rigid import move_points, require_rigid
from .folders import entries, only_scan, scans_in
from .site import PosedPair, read_json

POSES = ("poses", "poses.csv", "poses.tsv", "poses.txt", "poses.json")
SURVEY_FILE = "survey.json"
SURVEY_VERSION = 2

Poses = dict[Path, np.ndarray]  # each scan's (4, 4) site_from_scan


def read_poses(path: Path) -> Poses:
    """From matrix files named after the scans beside their folder, a table, or a survey's JSON."""
    elsewhere: dict[str, Path] = {}
    if path.is_dir():
        files = [file for file in entries(path) if file.is_file()]
        named = [(file.stem, read_matrix(file)) for file in files]
    elif path.suffix.lower() == ".json":
        named, elsewhere = _read_object(path), _surveyed_scans(path.with_name(SURVEY_FILE))
    else:
        named = _read_table(path)
    poses: Poses = {}
    scans = _scans_by_name(path.parent)
    for name, pose in named:
        if (scan := elsewhere.get(name) or _named_scan(path.parent, name, scans)) in poses:
            raise InputError(f"{path}: gives two poses for {scan.name}")
        poses[scan] = pose
    return poses


def pair_of(poses: Poses, source: Path, target: Path) -> PosedPair:
    return PosedPair(source, target, np.linalg.inv(poses[target]) @ poses[source])


def neighbouring_pairs(poses: Poses) -> list[PosedPair]:
    """The shortest tree through the scans. Each is read, as its origin may be far from it."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    scans = list(poses)
    if len(scans) < 2:
        return []
    places = np.array([move_points(pose, _middle(scan)) for scan, pose in poses.items()])
    lengths = 1 + np.linalg.norm(places[:, None] - places, axis=-1)  # 0 would mean no edge
    edges = zip(*minimum_spanning_tree(np.triu(lengths, 1)).nonzero(), strict=True)
    return [pair_of(poses, scans[later], scans[earlier]) for earlier, later in sorted(edges)]


def _middle(scan: Path) -> np.ndarray:
    """(3,) near the scanner, where the points are densest."""
    samples = [
        points[:: len(points) // 1000 + 1].copy() for points in valid_chunks(open_stream(scan))
    ]
    if not sum(map(len, samples)):
        raise InputError(f"{scan}: holds no points")
    return np.median(np.concatenate(samples), axis=0)


def _read_table(path: Path) -> list[tuple[str, np.ndarray]]:
    with reading(path):
        layout, columns = read_small_table(path, read_small_text(path).splitlines())
        numeric = layout.numeric
        names = [columns[index] for index in sorted(layout.labels) if all(columns[index])]
        if len(numeric) in (13, 17) and numeric[0] in layout.integers:
            names.append(columns[numeric.pop(0)].astype(int).astype(str))
        if len(numeric) not in (12, 16) or not names:
            raise ContentError("each row needs a scan's name, then its matrix as 12 or 16 numbers")
        named = []
        for name, row in zip(names[0], np.transpose([columns[n] for n in numeric]), strict=True):
            matrix = np.r_[row, 0, 0, 0, 1][:16].reshape(4, 4)
            try:
                named.append((name.strip(), require_rigid(matrix)))
            except InputError as error:
                raise ContentError(
                    f"{name}, read row by row whatever the headings: {error}"
                ) from None
    return named


def _read_object(path: Path) -> list[tuple[str, np.ndarray]]:
    if not isinstance(poses := read_json(path), dict):
        raise InputError(f"{path}: must hold an object from each scan's name to its 4x4 matrix")
    named = []
    for name, matrix in poses.items():
        try:
            if re.search(r"\.\w+#\d+$", name):
                raise InputError("is one of a file's several scans; a site needs a file for each")
            named.append((name, require_rigid(matrix)))
        except InputError as error:
            raise InputError(f"{path}: {name}: {error}") from None
    return named


def _surveyed_scans(path: Path) -> dict[str, Path]:
    """Where `pointlk survey` read each station, if it is still there.

    A relative path starts from the survey's folder or, in version 1, from wherever it was run.
    """
    if not path.is_file():
        return {}
    try:
        if (survey := read_json(path))["format_version"] > SURVEY_VERSION:
            raise InputError(f"{path}: written by a newer pointlk; upgrade to read it")
        given = [
            (each["name"], Path(each[key]))
            for each in survey["stations"]
            for key in ("relative_path", "path")
            if each.get(key)
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: is not what pointlk survey writes") from error
    found: dict[str, Path] = {}
    for start in (*path.absolute().parents, Path.cwd()):
        for name, scan in given:
            if (start / scan).is_file():
                found.setdefault(name, Path(os.path.normpath(start / scan)))
    return found


def _scans_by_name(folder: Path) -> dict[str, list[Path]]:
    """A name may lack its extension, and a number the zeros that a spreadsheet drops."""
    scans: dict[str, list[Path]] = {}
    for scan in scans_in(folder):
        for name in scan.stem, scan.name:
            scans.setdefault(name.lower().lstrip("0"), []).append(scan)
    return scans


def _named_scan(folder: Path, name: str, scans: dict[str, list[Path]]) -> Path:
    if (path := folder / name.replace("\\", "/")).is_file():
        return path
    matches = scans.get(name.lower().lstrip("0"), [])
    return only_scan(matches, folder, f"named {name!r}, though a pose is given for it")
