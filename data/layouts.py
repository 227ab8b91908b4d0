"""Finding and reading sites, in whichever layout their true poses come."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .datasets.folders import ALSO_NOTES, entries, entry, scans_in
from .datasets.scan_poses import POSES, SURVEY_FILE, neighbouring_pairs, pair_of, read_poses
from .datasets.site import PAIRS_FILE, SETTINGS_FILE, PosedPair, Site, read_limits, read_pairs
from .datasets.whu_tls import GROUND_TRUTH, LOG_FILE, LOG_FOLDER, read_log, read_official
from .errors import InputError
from .formats import READ
from .matrix import read_matrix
from .pair_list import read_pair_list

PAIR_LISTS = ("pairs.csv", "pairs.tsv", "pairs.txt")


def _listed_pairs(path: Path) -> list[PosedPair]:
    """A line without a matrix takes its pose from the scans' own."""
    listed, pairs = read_pair_list(path), []
    given = not all(pair.matrix for pair in listed) and entry(path.parent, *POSES)
    poses = read_poses(given) if given else {}
    for pair in listed:
        if pair.matrix:
            pose = read_matrix(pair.matrix)
            pairs.append(PosedPair(pair.source, pair.target, pose, matrix_file=pair.matrix))
        elif pair.source in poses and pair.target in poses:
            pairs.append(pair_of(poses, pair.source, pair.target))
        else:
            raise InputError(
                f"{path}: {pair.source.name} and {pair.target.name} have no true pose: "
                "name a matrix file after them, or give each a row in poses.csv"
            )
    return pairs


# What marks a folder as a site, and what reads it. The first that a folder holds is used.
LAYOUTS: dict[str, Callable[[Path], list[PosedPair]]] = {
    PAIRS_FILE: lambda path: read_pairs(path.parent),
    GROUND_TRUTH: read_official,
    LOG_FILE: read_log,
    **dict.fromkeys(PAIR_LISTS, _listed_pairs),
    **dict.fromkeys(POSES, lambda path: neighbouring_pairs(read_poses(path))),
}


def find_sites(folder: Path) -> list[Path]:
    """The folders in or under `folder` that `read_site` takes. There is at least one."""
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    if folder.is_file():
        return [folder]
    if not (sites := [each for each in _walk(folder, set()) if entry(each, *LAYOUTS)]):
        raise InputError(
            f"{folder}: found no scans with true poses; a site holds {PAIRS_FILE}, "
            f"{PAIR_LISTS[0]}, poses.csv, poses.json, poses/, {GROUND_TRUTH}/ or {LOG_FILE}"
        )
    return sites


def read_site(path: Path) -> Site:
    """The site in a folder, or in a file. A file that `LAYOUTS` does not name is a pair list."""
    marker = entry(path, *LAYOUTS) if path.is_dir() else path
    if marker is None:
        raise InputError(f"{path}: holds none of: {', '.join(LAYOUTS)}")
    readers = {name.lower(): reader for name, reader in LAYOUTS.items()}
    pairs = readers.get(marker.name.lower(), _listed_pairs)(marker)
    folder = marker.parent
    return Site(_name(folder, folder), pairs, read_limits(folder), _files(marker, pairs))


def read_sites(folder: Path, scenes: Sequence[str] = (), unposed: bool = False) -> list[Site]:
    """Every site under a folder, or those named. `11-Tunnel` also answers to `tunnel`.

    With `unposed`, a scan's file and any other folder of scans are sites too, without pairs.
    """
    found = _with_unposed(folder) if unposed else dict.fromkeys(find_sites(folder), ())
    names = {path: _name(path, folder) for path in found}
    keys = {path: {_key(name), _key(Path(name).name)} for path, name in names.items()}
    for scene in scenes:
        if not any(_key(scene) in each for each in keys.values()):
            raise InputError(f"{folder}: has no scene {scene!r}, only: {', '.join(names.values())}")
    chosen = [path for path in names if not scenes or keys[path] & set(map(_key, scenes))]
    sites = [replace(read_site(path), name=names[path]) for path in chosen if not found[path]]
    # A survey's output may lie among the very scans that it gives poses for.
    posed = {scan.resolve() for site in sites for scan in site.scans}
    for path in chosen:
        if scans := tuple(scan for scan in found[path] if scan.resolve() not in posed):
            sites.append(Site(names[path], [], read_limits(scans[0].parent), scans, scans))
    return sites


def _with_unposed(root: Path) -> dict[Path, Sequence[Path]]:
    """Each site under `root`, with its scans if it has no poses."""
    if not root.exists():
        raise InputError(f"{root}: no such file or folder")
    if root.is_file():
        is_scan = root.suffix.lower() in READ and root.name.lower() not in LAYOUTS
        return {root: [root] if is_scan else []}
    found: dict[Path, Sequence[Path]] = {}
    for folder in _walk(root, set()):
        if entry(folder, *LAYOUTS):
            found[folder] = []
        elif scans := scans_in(folder):
            found[folder] = scans
    if not found:
        raise InputError(f"{root}: holds no scans; they are read from {' '.join(READ)}")
    clouds = {
        folder: scans
        for folder, scans in found.items()
        if not scans or scans[0].suffix.lower() not in ALSO_NOTES
    }
    return clouds or found


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, as large data sets are often linked in. A site holds no further sites."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    yield folder
    if not entry(folder, *LAYOUTS):
        for child in filter(Path.is_dir, entries(folder)):
            yield from _walk(child, seen)


def _files(marker: Path, pairs: list[PosedPair]) -> tuple[Path, ...]:
    tables = [
        marker,
        entry(marker.parent, *POSES),
        marker.parent / SETTINGS_FILE,
        marker.parent / SURVEY_FILE,
    ]
    within = [file for path in tables if path and path.is_dir() for file in path.rglob("*")]
    named = [path for pair in pairs for path in (pair.source, pair.target, pair.matrix_file)]
    return tuple(dict.fromkeys(filter(None, [*tables, *within, *named])))


def _name(site: Path, root: Path) -> str:
    parts = [part for part in site.relative_to(root).parts if part != LOG_FOLDER]
    folder = (site if site.is_dir() else site.parent).resolve()
    return "/".join(parts) or (folder.parent if folder.name == LOG_FOLDER else folder).name


def _key(name: str) -> str:
    return re.sub(r"^\d+-(?=[^\W\d])|[\W_]", "", name).casefold()
