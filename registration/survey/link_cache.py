"""Every alignment that a survey has tried, each made once and saved as soon as it ends."""

from dataclasses import asdict

import numpy as np

from ..api import align_prepared
from ..inputs import STAGES
from ..preprocess.pair import Pair
from .link import Basis, Link
from .sources import Listed
from .stations import Stations
from .store import Record, Store


class Logbook:
    def __init__(
        self, stations: Stations, listed: Listed | None, levelled: bool, store: Store
    ) -> None:
        self.stations, self.listed, self.levelled, self._store = stations, listed, levelled, store
        self.links: list[Link] = []
        self._by_pair: dict[frozenset[int], list[Link]] = {}
        names = store.names("link-")
        self._serial = max((int(name[5:]) for name in names if name[5:].isdecimal()), default=0)
        numbers = {key: number for number, key in enumerate(stations.keys)}
        for record in filter(None, map(store.load, names)):
            ends: Record = {end: numbers.get(record[end]) for end in ("source", "target")}
            if None not in ends.values() and self._still_wanted(link := Link(**record | ends)):
                self.enter(link)
        self.reused = len(self.links)

    def of_pair(self, pair: tuple[int, int]) -> list[Link]:
        return self._by_pair.get(frozenset(pair), [])

    def enter(self, link: Link) -> None:
        self.links.append(link)
        self._by_pair.setdefault(frozenset(link.pair), []).append(link)

    def attempt(self, pair: tuple[int, int], basis: Basis, start: np.ndarray | None = None) -> Link:
        """Align (source, target) from a (4, 4) pose or from none, unless that has been done."""
        stations, (source, target) = self.stations, pair
        for link in self.of_pair(pair):
            if (link.pair, link.basis) == (pair, basis) and (
                start is None or link.alike(link.start, start, stations.voxel)
            ):
                return link
        scans = Pair(stations.scans[source], stations.scans[target], self.levelled)
        stages = STAGES if basis in ("search", "given") else ("refine",)
        result = align_prepared(scans, stations.model, stations.unit, stages, pose=start)
        self.enter(link := Link.of(source, target, basis, start, result))
        self._serial += 1
        ends = {"source": stations.keys[source], "target": stations.keys[target]}
        self._store.save(f"link-{self._serial:08}", asdict(link) | ends)
        return link

    def _still_wanted(self, link: Link) -> bool:
        """Not if its line or its matrix has since left the list of links."""
        if link.basis == "given":
            given = (self.listed or {}).get(link.pair)
            return given is not None and np.array_equal(given, link.start)
        return self.listed is None or link.pair in self.listed or link.pair[::-1] in self.listed
