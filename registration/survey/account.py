"""A finished network in the caller's terms: names, millimetres and reasons."""

from collections.abc import Iterator

import numpy as np

from ..geometry import se3
from .graph import Graph
from .link import Link
from .link_cache import Logbook
from .loops import find_loops
from .motion import sizes
from .pose_graph import Network
from .result import LinkReport, LoopReport, Outcome, Station, Survey

CONTRADICTED = "the pair fits, but other links or scans contradict it"


class Account:
    def __init__(self, book: Logbook, network: Network, reference: int) -> None:
        self.book, self.network, self.reference = book, network, reference
        self.names = [source.name for source in book.stations.sources]
        self.millimetres = 1000 * book.stations.unit
        self.used = set(network.used)

    def survey(self, settings: dict) -> Survey:
        book = self.book
        made = sum(link.basis != "neighbours" for link in book.links) - book.reused
        return Survey(
            self.names[self.reference],
            tuple(self._stations()),
            tuple(map(self._link, self._worth_showing())),
            tuple(self._loops()),
            made,
            book.reused,
            settings,
        )

    def _stations(self) -> Iterator[Station]:
        stations, reference = self.book.stations, self.reference
        unaided = Graph(link for link in self.used if link.pinned)
        measured = {reference, *(station for station, _ in unaided.walk(reference))}
        for number, (source, sketch) in enumerate(
            zip(stations.sources, stations.sketches, strict=True)
        ):
            pose = position = note = None
            if self.network.joins((number, reference)):
                pose = (
                    np.eye(4) if number == reference else self.network.predict((number, reference))
                )
                position = se3.apply(pose, sketch.position[None])[0]
                if number not in measured:
                    note = "the scans leave a direction free, which stays as a given matrix has it"
            else:
                note = self._why_unplaced(number)
            yield Station(
                source.name, source.path, source.scan, pose, position, sketch.outline, note
            )

    def _why_unplaced(self, station: int) -> str:
        groups, names = self.network.groups, self.names
        if (size := (groups == groups[station]).sum()) > 1:
            return f"it is one of {size} stations tied to each other, but not to the reference"
        own = [link for link in self._worth_showing() if station in link.pair]
        if not own:
            return "no link names it" if self.book.listed else "it resembles no other scan"
        for link in sorted(own, key=lambda link: (not link.ties, -link.overlap)):
            if link.ties:
                return f"its link to {names[link.other(station)]} was rejected: {CONTRADICTED}"
            if link.status == "ambiguous":
                return f"its link to {names[link.other(station)]} is ambiguous: {link.reason}"
        return f"it fits no scan that it was tried against ({len(own)})"

    def _worth_showing(self) -> list[Link]:
        """Those used or rejected and, for any other pair, the attempt that found most overlap."""
        shown = [link for link in self.book.links if link in self.used or link.ties]
        covered = {frozenset(link.pair) for link in shown}
        others = {
            frozenset(link.pair): link
            for link in sorted(self.book.links, key=lambda link: link.overlap)
            if link.basis != "trial" and frozenset(link.pair) not in covered
        }
        return sorted([*shown, *others.values()], key=lambda link: sorted(link.pair))

    def _link(self, link: Link) -> LinkReport:
        outcome: Outcome = "rejected" if link.status == "aligned" else link.status
        outcome = "used" if link in self.used else outcome
        mdeg = mm = None
        if link.status == "aligned" and self.network.joins(link.pair):
            degrees, length = link.between(link.transform, self.network.predict(link.pair))
            mdeg, mm = 1000 * degrees, self.millimetres * length
        return LinkReport(
            self.names[link.source],
            self.names[link.target],
            link.basis,
            outcome,
            CONTRADICTED if outcome == "rejected" else link.reason,
            link.transform,
            link.overlap,
            None if np.isnan(link.rms_mm) else link.rms_mm,
            mm,
            mdeg,
        )

    def _loops(self) -> Iterator[LoopReport]:
        measured = [link for link in self.network.used if link.pinned]
        for loop in self.network.open_loops + find_loops(measured, self.book.stations.voxel):
            degrees, length = sizes(loop.misclosure)
            names = tuple(self.names[station] for station in loop.stations)
            yield LoopReport(names, self.millimetres * length, 1000 * degrees, loop.closes)
