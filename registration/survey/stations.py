"""A survey's scans, at one voxel size and in one unit, and what stays in memory of each."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...data import Cloud, InputError, common_unit
from ...data.record_store import Record, RecordStore, digest
from ..geometry import se3
from . import tasks
from .periods import Period
from .scan_summary import ScanSummary
from .sources import Source, fingerprints
from .targets import Sighting
from .tasks import READER_VERSION, TARGETS_VERSION, TYPICAL
from .workers import Worker, Workers


class Stations:
    """Reads only the scans of which the store knows too little. One that it cannot gets a fault."""

    def __init__(
        self,
        sources: list[Source],
        workers: Workers,
        store: RecordStore,
        units: str | None = None,
        earlier: dict[str, Any] | None = None,
    ) -> None:
        """`earlier` are the settings of the job's last run."""
        self.sources, self.workers, self._store = list(sources), workers, store
        self.names, self.fingerprints = [each.name for each in sources], fingerprints(sources)
        unit = (earlier or {}).get("metres_per_unit", 0.0)
        last = store.load("voxel") or {"voxel": earlier["voxel_metres"] / unit if earlier else 0.0}
        sizes = self._sizes(last["voxel"], units)
        self.keys = [  # of summaries and links
            sizes[number]["key"] if number in sizes else fingerprint
            for number, fingerprint in enumerate(self.fingerprints)
        ]
        self.unit = _common_unit(self.sources, sizes, units, unit)
        scans = [size["voxel"] for number, size in sizes.items() if not sources[number].is_map]
        self.voxel = _common_voxel(
            scans or [size["voxel"] for size in sizes.values()], last["voxel"]
        )
        store.save("voxel", {"voxel": self.voxel})

        tags = [f"{kind}-{digest(self.voxel)[:8]}" for kind in ("sketch", "period", "walls")]
        found = self._records(
            "preparing",
            tags,
            self.keys,
            sizes,
            lambda each: partial(tasks.summarise, self.voxel, each),
        )
        self.summaries = [
            ScanSummary(**found[number][0]) if number in found else _unseen(source)
            for number, source in enumerate(self.sources)
        ]
        self.periods = {number: Period(**records[1]) for number, records in found.items()}
        self.walls = {number: records[2]["picture"] for number, records in found.items()}
        self.estimated = [  # whether a position is not the file's own for its scanner
            found[n][2]["estimated"] if n in found else not each.earlier or each.earlier.estimated
            for n, each in enumerate(self.sources)
        ]
        self.targets = {  # of the scans that have been searched
            number: source.earlier.targets
            for number, source in enumerate(self.sources)
            if source.earlier and source.earlier.targets is not None
        }

    @property
    def readable(self) -> list[int]:
        return [number for number, source in enumerate(self.sources) if not source.fault]

    @property
    def positions(self) -> np.ndarray:
        """(S, 3) of each scanner, or else each scan's centre, in its file."""
        return np.array([summary.position for summary in self.summaries])

    def search_for_targets(self, numbers: Iterable[int]) -> None:
        """Adds them to `targets`."""
        wanted = [n for n in numbers if n not in self.targets and not self.sources[n].is_map]
        found = self._records(
            "looking for targets in",
            [f"targets-{TARGETS_VERSION}-{digest(self.unit)[:8]}"],
            self.keys,
            wanted,
            lambda each: partial(tasks.search_for_targets, self.voxel, self.unit, each),
        )
        for number, (record,) in found.items():
            self.targets[number] = tuple(map(Sighting.from_plain, json.loads(record["found"])))

    def _sizes(self, voxel: float, units: str | None) -> dict[int, Record]:
        """The last run's voxel, or else the first scan's, is nearly always the one chosen."""
        tags = [f"size-{READER_VERSION}{'-intensity' * any(s.intensity for s in self.sources)}"]
        waiting = sorted(range(len(self.sources)), key=lambda number: self.sources[number].is_map)
        keys = dict(zip(self.names, self.fingerprints, strict=True))
        sizes: dict[int, Record] = {}

        def task_for(source: Source) -> Callable[[Worker], list[Record]]:
            first = self._store.load(f"sketch-{digest(voxel)[:8]}-{keys[source.name]}")
            return partial(tasks.measure, voxel, units, keys[source.name], first, source)

        while waiting:
            batch, waiting = (waiting, []) if voxel else (waiting[:1], waiting[1:])
            found = self._records("reading", tags, self.fingerprints, batch, task_for)
            sizes |= {number: record for number, (record,) in found.items()}
            voxel = voxel or next((size["voxel"] for size in sizes.values()), 0.0)
        placed = [each for each in self.sources if each.earlier and each.earlier.pose is not None]
        if not placed and len(sizes) < min(2, len(self.sources)):
            raise InputError(next(each.fault for each in self.sources if each.fault))
        return dict(sorted(sizes.items()))

    def _records(
        self,
        doing: str,
        tags: list[str],
        keys: list[str],
        numbers: Iterable[int],
        task_for: Callable[[Source], Callable[[Worker], list[Record]]],
    ) -> dict[int, list[Record]]:
        """A record under each tag for these stations, from the store or else from their task."""
        found, missing = {}, []
        for number in numbers:
            records = [self._store.load(f"{tag}-{keys[number]}") or {} for tag in tags]
            if all(records):
                found[number] = records
            elif not self.sources[number].fault:
                missing.append(number)
        work = [
            (f"{doing} {self.names[n]}", partial(_or_fault, task_for(self.sources[n])))
            for n in missing
        ]
        for done, records in self.workers.run(work):
            source = self.sources[number := missing[done]]
            if isinstance(records, str) and source.path is None:
                raise InputError(records)
            if isinstance(records, str):
                self.sources[number] = replace(source, fault=records)
                continue
            found[number] = records
            for tag, record in zip(tags, records, strict=True):
                self._store.save(f"{tag}-{keys[number]}", record)
        return dict(sorted(found.items()))


def _or_fault(task: Callable[[Worker], list[Record]], worker: Worker) -> list[Record] | str:
    try:
        return task(worker)
    except InputError as error:
        return str(error)


def _unseen(source: Source) -> ScanSummary:
    """For a scan that cannot be read, of which the job may still know the scanner's place."""
    position, earlier = np.zeros(3), source.earlier
    if earlier and earlier.pose is not None and earlier.position is not None:
        position = se3.apply(np.linalg.inv(earlier.pose), earlier.position[None])[0]
    return ScanSummary(position, np.empty((0, 3)), np.empty((0, 0)), np.empty(0))


def _common_unit(
    sources: list[Source], sizes: dict[int, Record], units: str | None, earlier: float
) -> float:
    """Metres per unit, which must be what it was `earlier`, unless that is 0."""
    empty = np.empty((0, 3))
    headers = [
        Cloud(empty, None, size["unit"] or None, path=sources[n].path or Path(sources[n].name))
        for n, size in sizes.items()
    ]
    if earlier:
        headers.append(Cloud(empty, None, earlier, path=Path("the job")))
    stated = max(headers, key=lambda header: header.metres_per_unit or 0)
    return max(common_unit(stated, header, units) for header in headers)


def _common_voxel(sizes: list[float], last: float) -> float:
    """The last run's size, or else the first scan's that is typical of them all.

    An average would let one odd or new scan change every other result.
    """
    median = sorted(sizes)[len(sizes) // 2] if sizes else last
    return next(size for size in [last, *sizes] if 1 / TYPICAL < size / median < TYPICAL)
