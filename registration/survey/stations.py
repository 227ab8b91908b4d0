"""A survey's scans, made ready at one voxel size and in one unit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from ...backbones import Model
from ...data import Cloud, common_unit
from ..geometry.voxels import choose_voxel
from ..preprocess.scan import Scan, prepare
from .scan_cache import Shelf
from .scan_summary import Sketch
from .sources import Source, digest, fingerprints
from .store import Record, Store

TYPICAL = 1.3  # times the median voxel size, either way

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished


class Stations:
    """Reads one full-size scan at a time, and only those of which the store knows too little."""

    def __init__(
        self,
        sources: list[Source],
        model: Model,
        units: str | None,
        store: Store,
        scratch: IO[bytes],
        progress: Progress,
    ) -> None:
        self.sources, self.model, self._units = sources, model, units
        progress("looking for changed files", 0.0)
        self.keys = fingerprints(sources)
        self.scans = Shelf(self._prepare, scratch)
        # The last run's size, or else the first scan's, is nearly always the one that is chosen.
        self.voxel = (store.load("voxel") or {}).get("voxel", 0.0)

        def each(doing: str, tag: str, work: Callable[[int], Record]) -> list[Record]:
            records = []
            for number, key in enumerate(self.keys):
                progress(f"{doing} {sources[number].name}", number / len(sources))
                records.append(store.remember(f"{tag}-{key}", partial(work, number)))
            return records

        sizes = each("reading", "size", self._measure)
        self.unit = _one_unit(sources, [size["unit"] for size in sizes], units)
        guess, self.voxel = self.voxel, _one_voxel([size["voxel"] for size in sizes], store)
        if guess != self.voxel:
            self.scans = Shelf(self._prepare, scratch)
        sketches = each("preparing", f"sketch-{digest(self.voxel)[:8]}", self._sketch)
        self.sketches = [Sketch(**record) for record in sketches]

    def _measure(self, number: int) -> Record:
        cloud = self.sources[number].read()
        common_unit(cloud, cloud, self._units)  # refuses degrees, which takes the points
        size = choose_voxel([cloud.points])
        self.voxel = self.voxel or size
        if 1 / TYPICAL**2 < size / self.voxel < TYPICAL**2:  # spares reading the file again
            self.scans.put(number, lambda _: prepare(cloud, self.voxel))
        return {"voxel": size, "unit": cloud.metres_per_unit or 0.0}

    def _prepare(self, number: int) -> Scan:
        return prepare(self.sources[number].read(), self.voxel)

    def _sketch(self, number: int) -> Record:
        return Sketch.of(self.scans[number], self.model)._asdict()


def _one_unit(sources: list[Source], stated: list[float], units: str | None) -> float:
    """Metres per unit. `stated` is what each file says, or 0."""
    headers = [
        Cloud(np.empty((0, 3)), metres_per_unit=unit or None, path=source.path or Path(source.name))
        for source, unit in zip(sources, stated, strict=True)
    ]
    return max(common_unit(headers[np.argmax(stated)], header, units) for header in headers)


def _one_voxel(sizes: list[float], store: Store) -> float:
    """The last run's size, or else the first scan's that is typical of them all.

    An average would let one odd or new scan change every other result.
    """
    median, last = sorted(sizes)[len(sizes) // 2], store.load("voxel")
    choices = [last["voxel"], *sizes] if last else sizes
    voxel = next(size for size in choices if 1 / TYPICAL < size / median < TYPICAL)
    store.save("voxel", {"voxel": voxel})
    return voxel
