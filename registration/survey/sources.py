"""What a caller names as a survey's scans and links, as one source for each station."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Cloud, InputError, read_pair_list
from ...data.formats import open_stream
from ...data.record_store import digest, file_digest
from ..inputs import as_cloud, as_pose
from ..preprocess import load
from .link import Ends

Listed = dict[Ends, np.ndarray | None]  # the caller's links, each with a rough 4x4 if given


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    path: Path | None = None
    scan: int | None = None  # in a file that holds several
    given: Any = None  # the points, where there is no file
    columns: str | None = None  # of a text file
    intensity: bool = True  # whether it is wanted

    def read(self) -> Cloud:
        cloud = self.given
        if self.path is not None:
            cloud = load(self.path, self.scan, self.columns, self.intensity)
        try:
            return as_cloud(cloud, f"scan {self.name!r}", self.intensity)
        except InputError as error:
            raise InputError(f"{error}{'' if self.scan is None else f' ({self.name})'}") from None


def gather(
    scans: Any, links: Any, columns: str | None = None, intensity: bool = True
) -> tuple[list[Source], Listed | None]:
    """The stations in the caller's order, and the links between them if any are listed."""
    if isinstance(links, str | os.PathLike):
        links = [(row.source, row.target, row.matrix) for row in read_pair_list(Path(links))]
    rows: list[tuple] | None = None if links is None else [(*row, None)[:3] for row in links]
    if isinstance(scans, Mapping):
        named = list(scans.items())
    else:
        given = [scans] if isinstance(scans, str | os.PathLike) else list(scans)
        named = _named(given or _files_of(rows or []))
    sources = [
        replace(source, intensity=intensity)
        for name, scan in named
        for source in _stations_in(str(name), scan, columns)
    ]
    if len(sources) < 2:
        raise InputError("a survey needs two or more scans, or one file that holds several")
    if twice := [name for name, count in Counter(s.name for s in sources).items() if count > 1]:
        raise InputError(f"{twice[0]}: is given twice")
    if rows is None:
        return sources, None
    listed: Listed = {}
    for source, target, matrix in rows:
        pair = find(sources, source), find(sources, target)
        if pair[0] == pair[1]:
            raise InputError(f"{source}: is linked to itself")
        if matrix is not None or not {pair, pair[::-1]} & listed.keys():
            listed.pop(pair[::-1], None)
            listed[pair] = as_pose(matrix)
    return sources, listed


def find(sources: list[Source], wanted: str | Path) -> int:
    """The station with that name or path, which is `FILE#N` for one of a file's several scans."""
    by_name = {source.name: number for number, source in enumerate(sources)}
    by_path = {
        _absolute(_numbered(str(source.path), source.scan)): number
        for number, source in enumerate(sources)
        if source.path
    }
    found = by_name.get(str(wanted), by_path.get(_absolute(wanted)))
    if found is None:
        some = ", ".join(list(by_name)[:4]) + ", ..." * (len(by_name) > 4)
        raise InputError(f"{wanted}: is not one of the stations, which are {some}")
    return found


def fingerprints(sources: list[Source]) -> list[str]:
    """A key for each station that follows its content, not its name or place in the order."""
    of_file, seen, keys = cache(file_digest), Counter[str](), []
    for source in sources:
        if source.path:
            content = digest(of_file(source.path), source.scan, *filter(None, [source.columns]))
        else:
            cloud = source.read()
            values = [] if cloud.intensity is None else [cloud.intensity]
            content = digest(cloud.points, cloud.scanner, cloud.metres_per_unit, *values)
        keys.append(digest(content, seen[content]))  # copies of one scan are separate stations
        seen[content] += 1
    return keys


def _files_of(rows: list[tuple]) -> list[Path]:
    """Each file once, the first link's target first: it is the one that was meant to stay."""
    return list(dict.fromkeys(_absolute(path) for row in rows for path in (row[1], row[0])))


def _named(scans: list) -> list[tuple[str, Any]]:
    """A file goes by its name, with as many folders as tell it from its namesakes."""
    paths = [_absolute(scan) for scan in scans if isinstance(scan, str | os.PathLike)]

    def name(path: Path) -> str:
        shared = os.path.commonpath([other.parent for other in paths if other.name == path.name])
        return path.relative_to(shared).as_posix()

    return [
        (name(_absolute(scan)) if isinstance(scan, str | os.PathLike) else str(number), scan)
        for number, scan in enumerate(scans)
    ]


def _stations_in(name: str, scan: Any, columns: str | None) -> list[Source]:
    if not isinstance(scan, str | os.PathLike):
        return [Source(name, given=scan)]
    whole = Source(name, Path(scan), columns=columns)
    numbers = open_stream(Path(scan), columns=columns).scans
    if len(numbers) < 2:
        return [whole]
    return [replace(whole, name=_numbered(name, number), scan=number) for number in numbers]


def _numbered(name: str, scan: int | None) -> str:
    return name if scan is None else f"{name}#{scan}"


def _absolute(path: str | os.PathLike) -> Path:
    """Symbolic links are not followed, so that a station keeps the name it was given by."""
    return Path(os.path.normpath(Path(path).absolute()))
