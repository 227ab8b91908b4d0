"""The stations of this run: the job's own, wherever their scans now are, and then the new ones."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from ...data import InputError, read_pair_list
from ...data.formats import READ
from ...data.record_store import RecordStore, digest
from .job import Job
from .result import Station
from .scan_summary import lies_on
from .sources import Finder, Source, absolute, files_of, is_path, sources_of

Row = tuple[Any, Any, Any]  # a source, a target and a matrix or None


def link_rows(links: Any) -> list[Row] | None:
    if is_path(links):
        return [(row.source, row.target, row.matrix) for row in read_pair_list(Path(links))]
    return None if links is None else [(*row, None)[:3] for row in links]


def gather(
    scans: Any,
    links: Any = None,
    columns: str | None = None,
    intensity: bool = True,
    *,
    job: Job | None = None,
    base_map: Any = None,
    remove: Iterable[str | Path] = (),
    readjust: bool = False,
) -> list[Source]:
    """The arguments are those of `survey`."""
    earlier = job.stations if job else ()
    removed = set(map(Finder(earlier), remove))
    own = [
        _remembered(job, s, intensity) for n, s in enumerate(earlier) if job and n not in removed
    ]
    if not isinstance(scans, Mapping):
        # The first link's target comes first: it is the one that was meant to stay.
        named = (absolute(end) for row in link_rows(links) or () for end in (row[1], row[0]))
        scans = files_of([scans] if is_path(scans) else scans) or list(dict.fromkeys(named))
    given = sources_of(scans, columns, intensity)
    if base_map is not None:
        whole = _as_map(base_map, columns, intensity)
        given = [whole, *(each for each in given if not whole.path or each.path != whole.path)]
    given = [each if each.fault else each.identified() for each in given]
    sources = _merged(own, given, job, readjust)
    # An unplaced station whose scan has gone has nothing left to keep.
    return [each for each in sources if each.earlier is None or _placed(each) or not _gone(each)]


def without_misread_poses(sources: list[Source], job: Job) -> list[Source]:
    """Version 1 missed some files' offsets and headings: its poses for them are wrong now."""

    def misread(source: Source) -> bool:
        for path in job.resume.glob(f"*/sketch-*-{digest(source.content, 0)}.npz"):
            store = RecordStore(path.parent)
            if (summary := store.load(path.stem)) and (size := store.load("voxel")):
                return not lies_on(summary["outline"], source.read(), size["voxel"])
        return False

    return [
        replace(each, earlier=None) if _placed(each) and not each.fault and misread(each) else each
        for each in sources
    ]


def _remembered(job: Job, station: Station, intensity: bool) -> Source:
    """It has a fault if its file has gone, or now holds another scan."""
    is_map = bool(job.survey and job.survey.settings.get("map") == station.name)
    kept = station.name, station.path, station.scan, None, station.columns, intensity, is_map
    source = Source(*kept, station.content or "", station.stamp, earlier=station)
    if station.path is None:
        return replace(source, fault="its points were not given again")
    found = source.identified()
    same = found.content == source.content
    if not source.content:
        same = _was_read(found, job) or not any(job.resume.glob("*/size-*.npz"))
    if found.fault or same:
        return found
    if station.pose is None:
        return replace(found, earlier=None)
    return replace(source, fault=f"{station.path}: has changed since it was placed")


def _was_read(scan: Source, job: Job) -> bool:
    """Version 1 names no content, but its finished work goes by that."""
    return any(job.resume.glob(f"*/size-*{digest(scan.content, 0)}.npz"))


def _merged(own: list[Source], given: list[Source], job: Job | None, again: bool) -> list[Source]:
    """A given scan is one of the job's if it has its content, or else its place."""
    sources, waiting, unclaimed = list(own), [], dict(enumerate(own))
    for scan in given:
        same = [n for n, each in unclaimed.items() if _is_same(each, scan, job)]
        if not same:
            waiting.append(scan)
            continue
        at = unclaimed.pop(number := min(same, key=lambda n: _place(own[n]) != _place(scan)))
        moved = replace(scan, name=at.name, is_map=at.is_map or scan.is_map, earlier=at.earlier)
        sources[number] = moved if at.fault or not at.path else replace(at, is_map=moved.is_map)
    places = {_place(each): number for number, each in unclaimed.items()}
    names = {each.name for each in own}
    for scan in waiting:
        if (found := places.get(_place(scan))) is None:
            sources.append(replace(scan, name=_unused_name(scan, names)))
            names.add(sources[-1].name)
        elif not _placed(own[found]) or (again and not scan.fault):
            sources[found] = replace(scan, name=own[found].name, is_map=own[found].is_map)
        elif not scan.fault:
            raise InputError(
                f"{own[found].name}: has changed since it was placed. Give a new scan another name "
                "or folder, or add --remove with this one's name to place it afresh"
            )
    return sources


def _is_same(own: Source, scan: Source, job: Job | None) -> bool:
    if scan.fault:
        return False
    if own.path and not own.fault and _place(own) == _place(scan):
        # `--columns` means nothing to a format that names its own.
        return own.content == scan.content or READ[own.path.suffix.lower()] not in ("text", "leica")
    if own.content or not (job and own.path and scan.path):
        return own.content == scan.content
    return (own.path.name, own.scan) == (scan.path.name, scan.scan) and _was_read(scan, job)


def _unused_name(scan: Source, names: set[str]) -> str:
    """With as many of its folders as tell it from the job's stations, or else with a number."""
    name = scan.name
    for folder in list(scan.path.parents)[name.count("/") : -1] if scan.path else ():
        if name in names:
            name = f"{folder.name}/{name}"
    return next(each for n in count(1) if (each := name + f"~{n}" * (n > 1)) not in names)


def _as_map(given: Any, columns: str | None, intensity: bool) -> Source:
    if not is_path(given):
        return Source("map", given=given, intensity=intensity, is_map=True)
    if fault := (first := sources_of([given], columns, intensity)[0]).fault:
        raise InputError(fault)
    return replace(first, name=Path(given).name, scan=None, is_map=True)


def _place(source: Source) -> tuple:
    return source.path or source.name, source.scan


def _placed(source: Source) -> bool:
    return source.earlier is not None and source.earlier.pose is not None


def _gone(source: Source) -> bool:
    return source.given is None and not (source.path and source.path.is_file())
