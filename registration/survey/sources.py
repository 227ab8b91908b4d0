"""One source for each station: where its scan is, and how it is known again."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...data import Cloud, InputError
from ...data.datasets.folders import scans_in
from ...data.formats import open_stream
from ...data.record_store import digest, file_digest
from ..inputs import as_cloud
from ..preprocess import load
from .result import Station


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    path: Path | None = None
    scan: int | None = None  # in a file that holds several
    given: Any = None  # the points, where there is no file
    columns: str | None = None  # of a text file
    intensity: bool = True  # whether it is wanted
    is_map: bool = False
    content: str = ""  # a digest of the scan
    stamp: str | None = None  # the file's size and time, when that was taken
    fault: str | None = None  # why it cannot be read
    earlier: Station | None = None  # as the job's last run left it

    def read(self) -> Cloud:
        cloud = self.given
        if self.path is not None:
            cloud = load(self.path, self.scan, self.columns, self.intensity)
        try:
            return as_cloud(cloud, f"scan {self.name!r}", self.intensity)
        except InputError as error:
            raise InputError(f"{error}{'' if self.scan is None else f' ({self.name})'}") from None

    def identified(self) -> "Source":
        """With its content, or else its fault. A file whose stamp is known is not read."""
        if self.path is None:
            cloud = self.read()
            values = [] if cloud.intensity is None else [cloud.intensity]
            content = digest(cloud.points, cloud.scanner, cloud.metres_per_unit, *values)
            return replace(self, content=content)
        try:
            if not self.path.is_file():
                raise InputError(f"{self.path}: no such file")
            stamp = f"{(status := self.path.stat()).st_size}:{status.st_mtime_ns}"
            if self.content and stamp == self.stamp:
                return self
            columns = filter(None, [self.columns])
            content = digest(_file_digest(self.path, stamp), self.scan, *columns)
            return replace(self, content=content, stamp=stamp)
        except InputError as error:
            return replace(self, fault=str(error))


def files_of(scans: Iterable[Any], others: Iterable[Path | None] = ()) -> list[Any]:
    """Each folder gives its scans, but for the `others` files. Anything else stays as it is."""
    files, left_out = [], {absolute(path) for path in others if path}
    for scan in scans:
        if not (is_path(scan) and Path(scan).is_dir()):
            files.append(scan)
        elif found := [path for path in scans_in(Path(scan)) if absolute(path) not in left_out]:
            files += found
        else:
            raise InputError(f"{scan}: holds no scans (folders within it are not searched)")
    return files


def sources_of(scans: Any, columns: str | None, intensity: bool) -> list[Source]:
    """From a mapping by name, or from paths, clouds and arrays, in that order."""
    named = scans.items() if isinstance(scans, Mapping) else _named(scans)
    sources = [
        replace(source, intensity=intensity)
        for name, scan in named
        for source in _stations_in(str(name), scan, columns)
    ]
    if twice := [name for name, count in Counter(s.name for s in sources).items() if count > 1]:
        raise InputError(f"{twice[0]}: is given twice")
    return sources


class Finder:
    """Stations by name or by path, which is `FILE#N` for one of a file's several scans."""

    def __init__(self, stations: Sequence[Source | Station]) -> None:
        self._by_name = {each.name: number for number, each in enumerate(stations)}
        self._by_path = {
            absolute(_numbered(str(each.path), each.scan)): number
            for number, each in enumerate(stations)
            if each.path
        }

    def get(self, wanted: str | Path) -> int | None:
        return self._by_name.get(str(wanted), self._by_path.get(absolute(wanted)))

    def __call__(self, wanted: str | Path) -> int:
        if (found := self.get(wanted)) is None:
            some = ", ".join(list(self._by_name)[:4]) + ", ..." * (len(self._by_name) > 4)
            raise InputError(f"{wanted}: is not one of the stations, which are {some}")
        return found


def fingerprints(sources: Iterable[Source]) -> list[str]:
    """A key for each station that follows its content, not its name or place in the order."""
    seen, keys = Counter[str](), []
    for source in sources:
        keys.append(digest(source.content, seen[source.content]))  # copies are separate stations
        seen[source.content] += 1
    return keys


def is_path(scan: Any) -> bool:
    return isinstance(scan, str | os.PathLike)


def absolute(path: str | os.PathLike) -> Path:
    """Symbolic links are not followed, so that a station keeps the name it was given by."""
    return Path(os.path.normpath(Path(path).absolute()))


@lru_cache(maxsize=4096)
def _file_digest(path: Path, stamp: str) -> str:
    return file_digest(path)


def _named(scans: list) -> list[tuple[str, Any]]:
    """A file goes by its name, with as many folders as tell it from its namesakes."""
    folders = defaultdict(list)
    for path in map(absolute, filter(is_path, scans)):
        folders[path.name].append(path.parent)

    def name(path: Path) -> str:
        return path.relative_to(os.path.commonpath(folders[path.name])).as_posix()

    return [(name(absolute(s)) if is_path(s) else str(number), s) for number, s in enumerate(scans)]


def _stations_in(name: str, scan: Any, columns: str | None) -> list[Source]:
    if not is_path(scan):
        return [Source(name, given=scan)]
    whole = Source(name, absolute(scan), columns=columns)
    try:
        numbers = open_stream(Path(scan), columns=columns).scans
    except InputError as error:
        if not Path(scan).exists():  # a slip of the pen, and no scan at all
            raise
        return [replace(whole, fault=str(error))]
    if len(numbers) < 2:
        return [whole]
    return [replace(whole, name=_numbered(name, number), scan=number) for number in numbers]


def _numbered(name: str, scan: int | None) -> str:
    return name if scan is None else f"{name}#{scan}"
