"""A survey's scans, prepared at one voxel size and in one unit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from ...backbones import Model
from ...data import Cloud, common_unit
from ...data.record_store import Record, RecordStore, digest
from ..geometry import choose_voxel
from ..preprocess import Scan, prepare
from .periods import Period
from .scan_cache import ScanCache
from .scan_summary import ScanSummary, lies_on
from .sources import Source, fingerprints

TYPICAL = 1.3  # times the median voxel size, either way
READER_VERSION = 2  # raise it when a file may be read into other coordinates than before

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished


class Stations:
    """Reads one full-size scan at a time, and only those of which the store knows too little."""

    def __init__(
        self,
        sources: list[Source],
        model: Model,
        units: str | None,
        store: RecordStore,
        scratch: IO[bytes],
        progress: Progress,
    ) -> None:
        self.sources, self.model, self._units, self._store = sources, model, units, store
        self.names = [source.name for source in sources]
        progress("looking for changed files", 0.0)
        self.fingerprints = fingerprints(sources)
        self.scans = ScanCache(self._prepare, scratch)
        # The last run's size, or else the first scan's, is nearly always the one that is chosen.
        self.voxel = (store.load("voxel") or {}).get("voxel", 0.0)

        def each(doing: str, tag: str, keys: list[str], make: Callable[[int], Record]) -> list:
            records = []
            for number, key in enumerate(keys):
                progress(f"{doing} {self.names[number]}", number / len(sources))
                records.append(store.load_or_make(f"{tag}-{key}", partial(make, number)))
            return records

        tag = f"size-{READER_VERSION}{'-intensity' * any(s.intensity for s in sources)}"
        sizes = each("reading", tag, self.fingerprints, self._measure)
        self.keys: list[str] = [size["key"] for size in sizes]  # of summaries and links
        self.unit = _common_unit(sources, [size["unit"] for size in sizes], units)
        guess, self.voxel = self.voxel, _common_voxel([size["voxel"] for size in sizes], store)
        if guess != self.voxel:
            self.scans = ScanCache(self._prepare, scratch)
        summaries = each("preparing", _summary_tag(self.voxel), self.keys, self._summarise)
        self.summaries = [ScanSummary(**record) for record in summaries]
        periods = each("examining", f"period-{digest(self.voxel)[:8]}", self.keys, self._period)
        self.periods = [Period(**record) for record in periods]

    def _measure(self, number: int) -> Record:
        cloud = self.sources[number].read()
        common_unit(cloud, cloud, self._units)  # refuses degrees, which takes the points
        size, key = choose_voxel([cloud.points]), self.fingerprints[number]
        if not self._stored_by_first_reader(key, cloud):
            self.voxel, key = self.voxel or size, digest(key, READER_VERSION)
            if 1 / TYPICAL**2 < size / self.voxel < TYPICAL**2:  # spares reading the file again
                self.scans.put(number, lambda _: prepare(cloud, self.voxel))
        if cloud.intensity is not None:  # its links are not those made by shape alone
            key = digest(key, "intensity")
        unit = None if cloud.unit_assumed else cloud.metres_per_unit
        return {"voxel": size, "unit": unit or 0.0, "key": key}

    def _stored_by_first_reader(self, fingerprint: str, cloud: Cloud) -> bool:
        """Whether there is work from version 1, whose key is the bare fingerprint, that holds.

        That reader missed some offsets and headings, and links between such points are wrong now.
        """
        record = self._store.load(f"{_summary_tag(self.voxel)}-{fingerprint}")
        return record is not None and lies_on(ScanSummary(**record), cloud, self.voxel)

    def _prepare(self, number: int) -> Scan:
        return prepare(self.sources[number].read(), self.voxel)

    def _summarise(self, number: int) -> Record:
        return ScanSummary.of(self.scans[number], self.model)._asdict()

    def _period(self, number: int) -> Record:
        return Period.of(self.scans[number])._asdict()


def _summary_tag(voxel: float) -> str:
    return f"sketch-{digest(voxel)[:8]}"  # its name in the stored format


def _common_unit(sources: list[Source], stated: list[float], units: str | None) -> float:
    """Metres per unit. `stated` is what each file says, or 0."""
    headers = [
        Cloud(np.empty((0, 3)), metres_per_unit=unit or None, path=source.path or Path(source.name))
        for source, unit in zip(sources, stated, strict=True)
    ]
    return max(common_unit(headers[np.argmax(stated)], header, units) for header in headers)


def _common_voxel(sizes: list[float], store: RecordStore) -> float:
    """The last run's size, or else the first scan's that is typical of them all.

    An average would let one odd or new scan change every other result.
    """
    median, last = sorted(sizes)[len(sizes) // 2], store.load("voxel")
    choices = [last["voxel"], *sizes] if last else sizes
    voxel = next(size for size in choices if 1 / TYPICAL < size / median < TYPICAL)
    store.save("voxel", {"voxel": voxel})
    return voxel
