"""Every alignment that a survey has tried, each made once and saved as soon as it ends."""

from dataclasses import asdict, replace

import numpy as np

from ...data.record_store import Record, RecordStore
from ..api import align_prepared
from ..inputs import STAGES
from ..preprocess import Pair
from .link import SAME_POSE_VOXELS, Basis, Ends, Link
from .periods import repeat_of
from .sources import Listed
from .stations import Stations


class LinkCache:
    def __init__(
        self,
        stations: Stations,
        listed: Listed | None,
        within: float | None,
        levelled: bool,
        store: RecordStore,
    ) -> None:
        """`within` is the metres by which the listed matrices may be off."""
        self._within = within
        self.stations, self.listed, self.levelled, self._store = stations, listed, levelled, store
        self.links: list[Link] = []
        self._by_pair: dict[frozenset[int], list[Link]] = {}
        # What one scan shows of the tunnel holds for the others, which may see each feature once.
        self._periods = list(
            {
                round(each.length / stations.voxel): each.length
                for each in stations.periods
                if each.length
            }.values()
        )
        names = store.names("link-*")
        self._serial = max((int(name[5:]) for name in names if name[5:].isdecimal()), default=0)
        numbers = {key: number for number, key in enumerate(stations.keys)}
        for record in filter(None, map(store.load, names)):
            if (link := _from_record(record, numbers)) and self._still_listed(link):
                self.add(self._with_repeats(link))
        self.reused = len(self.links)

    def of_pair(self, pair: Ends) -> list[Link]:
        return self._by_pair.get(frozenset(pair), [])

    def add(self, link: Link) -> None:
        self.links.append(link)
        self._by_pair.setdefault(frozenset(link.pair), []).append(link)

    def align(self, pair: Ends, basis: Basis, start: np.ndarray | None = None) -> Link:
        """Align (source, target) from a (4, 4) pose or from none, unless that has been done."""
        stations, (source, target) = self.stations, pair
        for link in self.of_pair(pair):
            if (link.pair, link.basis) == (pair, basis) and (
                start is None or link.same_pose(link.start, start, stations.voxel)
            ):
                return link
        scans = Pair(stations.scans[source], stations.scans[target], self.levelled)
        stages = STAGES if basis.independent else ("refine",)
        same_pose = SAME_POSE_VOXELS * stations.voxel * stations.unit
        within = {Basis.SEARCH: None, Basis.GIVEN: self._within}.get(basis, same_pose)
        result = align_prepared(
            scans, stations.model, stations.unit, stages, pose=start, init_within=within
        )
        link = replace(Link.of(pair, basis, start, result), within=within or np.inf)
        self._serial += 1
        self._store.save(f"link-{self._serial:08}", _to_record(link, stations.keys))
        self.add(link := self._with_repeats(link))
        return link

    def _with_repeats(self, link: Link) -> Link:
        """A link that fits as well a period away has poses without end, so the scans choose none.

        This is not saved, as the scan that shows the period may join or leave the survey.
        """
        if not self._periods or link.status == "failed" or link.by_reflectance:
            return link
        stations = self.stations
        source, target = (stations.scans[end] for end in link.pair)
        axis = stations.periods[link.target].axis
        if not (length := repeat_of(source, target, link.transform, axis, self._periods)):
            return link
        metres = length * stations.unit
        stayed = link.pose_error(link.start, link.transform)[1] < length / 2
        if stayed and (not link.basis.independent or link.within < metres / 2):
            return replace(link, exhaustive=False)  # its start has chosen the period
        reason = f"the tunnel repeats every {metres:.1f} m, and the scans also fit that far along"
        return replace(link, exhaustive=False, status="ambiguous", reason=reason)

    def _still_listed(self, link: Link) -> bool:
        """Not if its line, its matrix or an accuracy that it may rest on has since changed."""
        if link.basis == Basis.GIVEN:
            given = (self.listed or {}).get(link.pair)
            by_scans = link.status == "aligned" and link.unambiguous
            same_prior = link.within == (self._within or np.inf)
            return (
                given is not None and np.array_equal(given, link.start) and (by_scans or same_prior)
            )
        return self.listed is None or link.pair in self.listed or link.pair[::-1] in self.listed


def _to_record(link: Link, keys: list[str]) -> Record:
    """Stations go by their keys, as their numbers may differ in the next run."""
    record = asdict(link) | {"source": keys[link.source], "target": keys[link.target]}
    record["pinned"] = record.pop("observable")  # its name in the stored format
    return record


def _from_record(record: Record, numbers: dict[str, int]) -> Link | None:
    """None if one of its stations is no longer in the survey."""
    source, target = numbers.get(record.pop("source")), numbers.get(record.pop("target"))
    if source is None or target is None:
        return None
    basis, observable = Basis(record.pop("basis")), record.pop("pinned")
    record.setdefault("within", np.nan)  # stored by 0.1.0; equal to no stated accuracy
    return Link(source, target, basis, observable=observable, **record)
