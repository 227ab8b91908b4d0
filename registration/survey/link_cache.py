"""Every alignment that a survey has tried, each made once and saved as soon as it ends."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from ...data.record_store import Record, RecordStore, digest
from . import tasks
from .instructions import Instructions, Unordered
from .link import SAME_POSE_VOXELS, Basis, Ends, Link
from .stations import Stations
from .tasks import Request


class StoppedError(Exception):
    """The caller wants no more alignments."""


class LinkCache:
    def __init__(
        self,
        stations: Stations,
        told: Instructions,
        levelled: bool,
        store: RecordStore,
        stop: Callable[[], bool],
    ) -> None:
        self.stations, self.told, self.levelled = stations, told, levelled
        self._store, self._stop = store, stop
        self.links: list[Link] = []
        self.made = self.reused = 0
        self._by_pair: dict[Unordered, list[Link]] = {}
        self._by_stains: set[int] = set()  # stations with a link that rests on reflectance
        # What one scan shows of the tunnel holds for the others, which may see each feature once.
        lengths = filter(None, (each.length for each in stations.periods.values()))
        self._periods = list({round(each / stations.voxel): each for each in lengths}.values())
        names = store.names("link-*")
        self._serial = max((int(name[5:]) for name in names if name[5:].isdecimal()), default=0)

    def take_up(self, remembered: Iterable[Link], held: Collection[int]) -> None:
        """The job's own links, and whatever else the store has."""
        for link in remembered:
            self.add(link)
        numbers = {key: number for number, key in enumerate(self.stations.keys)}
        records = filter(None, map(self._store.load, self._store.names("link-*")))
        stored = filter(None, (_from_record(record, numbers) for record in records))
        only = None if self.told.only is None else set(map(frozenset, self.told.only))
        wanted = [
            link
            for link in stored
            if not any(own.forced or own.basis == link.basis for own in self.of_pair(link.pair))
            and frozenset(link.pair) not in self.told.disabled
            and self._still_wanted(link, only)
        ]
        for link in self._with_repeats(wanted, held):
            self.add(link)
        self.reused = len(self.links)

    def of_pair(self, pair: Iterable[int]) -> list[Link]:
        return self._by_pair.get(frozenset(pair), [])

    def may_align(self, pair: Ends) -> bool:
        readable = not any(self.stations.sources[end].fault for end in pair)
        forced = any(link.forced for link in self.of_pair(pair))
        return readable and not forced and frozenset(pair) not in self.told.disabled

    def add(self, link: Link) -> None:
        """A forced link is its pair's only one."""
        own = self._by_pair.setdefault(frozenset(link.pair), [])
        while link.forced and own:
            self.links.remove(own.pop())
        self.links.append(link)
        own.append(link)
        self._by_stains.update(link.pair if link.by_reflectance else ())

    def align(self, requests: list[Request]) -> list[Link]:
        """A link for each, in their order, however the work was shared out."""
        stations, found = self.stations, [self._made_before(each) for each in requests]
        missing = [number for number, link in enumerate(found) if link is None]
        if missing and self.links and self._stop():  # the first alignment is always made
            raise StoppedError
        made, serial = {}, self._serial
        self._serial += len(missing)
        for done, link in stations.workers.run([self._task(requests[n]) for n in missing]):
            self._store.save(f"link-{serial + done + 1:08}", _to_record(link, stations.keys))
            made[missing[done]], self.made = link, self.made + 1
            if len(made) < len(missing) and self._stop():
                break
        numbers = sorted(made)
        for number, link in zip(
            numbers, self._with_repeats([made[n] for n in numbers]), strict=True
        ):
            self.add(link)
            found[number] = link
        if len(made) < len(missing):
            raise StoppedError
        return list(filter(None, found))

    def _made_before(self, request: Request) -> Link | None:
        for link in self.of_pair(request.pair):
            if (link.pair, link.basis) == request[:2] and (
                request.start is None
                or link.same_pose(link.start, request.start, self.stations.voxel)
            ):
                return link
        return None

    def _task(self, request: Request) -> tuple[str, partial]:
        stations, independent = self.stations, request.basis.independent
        if not independent:
            within = SAME_POSE_VOXELS * stations.voxel * stations.unit
            # Where stains fix the poses, ICP alone would leave this one centimetres off.
            stages = ("lk", "refine") if self._by_stains.intersection(request.pair) else ("refine",)
            request = request._replace(within=within, stages=stages)
        ends = [stations.sources[end] for end in request.pair]
        doing = f"{'aligning' if independent else 'checking'} {ends[0].name} and {ends[1].name}"
        return doing, partial(
            tasks.align, request, ends, stations.voxel, stations.unit, self.levelled
        )

    def _with_repeats(self, links: list[Link], held: Collection[int] = ()) -> list[Link]:
        """A link that fits as well a period away has poses without end, so the scans choose none.

        This is saved apart, as the scan that shows the period may join or leave the survey.
        """
        stations, links, work = self.stations, list(links), []
        for number, link in enumerate(links if self._periods else ()):
            settled = link.status == "failed" or link.by_reflectance
            if settled or all(end in held for end in link.pair) or not self.may_align(link.pair):
                continue
            name = f"repeat-{digest(self._periods, link.transform)}"
            if record := self._store.load(name):
                links[number] = _repeating(link, record["length"], stations.unit)
                continue
            ends = [stations.sources[end] for end in link.pair]
            arguments = (
                link,
                ends,
                stations.voxel,
                stations.periods[link.target].axis,
                self._periods,
            )
            work.append((number, name, partial(tasks.find_repeat, *arguments)))
        for done, length in stations.workers.run([("examining a link", w[2]) for w in work]):
            number, name, _ = work[done]
            self._store.save(name, {"length": length})
            links[number] = _repeating(links[number], length, stations.unit)
        return links

    def _still_wanted(self, link: Link, only: set[Unordered] | None) -> bool:
        """Not if its line, its matrix or an accuracy that it may rest on has since changed."""
        if link.basis != Basis.GIVEN:
            return only is None or frozenset(link.pair) in only
        if (given := self.told.given.get(link.pair)) is None:
            return False
        by_scans = link.status == "aligned" and link.unambiguous
        same_prior = link.within == (given.within or np.inf)
        return np.array_equal(np.asarray(given.start), link.start) and (by_scans or same_prior)


def _repeating(link: Link, length: float, unit: float) -> Link:
    if not length:
        return link
    stayed = link.pose_error(link.start, link.transform)[1] < length / 2
    if stayed and (not link.basis.independent or link.within < length * unit / 2):
        return replace(link, exhaustive=False)  # its start has chosen the period
    reason = (
        f"the tunnel repeats every {length * unit:.1f} m, and the scans also fit that far along"
    )
    return replace(link, exhaustive=False, status="ambiguous", reason=reason)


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
