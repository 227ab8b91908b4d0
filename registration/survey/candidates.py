"""Which pairs of stations are likely to overlap: by their looks, and by what is placed so far."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice, pairwise, product
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from ...data.datasets.folders import counting_order
from ..geometry import se3
from ..geometry.threads import tensors_in_parallel
from . import walls
from .link import Ends
from .pose_graph import PoseGraph
from .scan_summary import overlap, similarity
from .stations import Stations

NEIGHBOURS = 4  # that each station is checked against
NEAREST = 10  # stations, among which those neighbours are sought
LEAST_OVERLAP = 0.2  # between outlines
ENDS = 4  # of a group, which may have branches


class Candidates:
    """Each ranking gives pairs that have a new station in them, the likeliest first."""

    def __init__(self, stations: Stations) -> None:
        self.stations, sources = stations, stations.sources
        self.maps = [number for number in stations.readable if sources[number].is_map]
        self._scans = [number for number in stations.readable if not sources[number].is_map]
        self.new = {n for n in self._scans if not sources[n].earlier} or set(self._scans)
        self._similarities: dict[Ends, float] = {}

    def by_clear_walls(self, graph: PoseGraph) -> list[Ends]:
        """Each station with the few whose unrolled walls correlate with its own beyond chance."""
        scores = {
            self.ordered(station, int(other)): row[other]
            for station, row in self._wall_scores.items()
            for other in np.argsort(-row)[:NEIGHBOURS]
            if row[other] > walls.CLEAR
        }
        return _ranked(scores)

    def on_the_map(self, graph: PoseGraph) -> list[Ends]:
        return list(product(sorted(self.new), self.maps))

    def ends_by_patches(self, graph: PoseGraph) -> list[Ends]:
        """A group of stations is most likely continued at one of its ends."""
        ends = self._ends(graph)
        return self._by_patches(self._apart(graph, ends, ends))

    def ends_by_walls(self, graph: PoseGraph) -> list[Ends]:
        ends, scores = self._ends(graph), self._wall_scores
        pairs = self._apart(graph, ends, ends)
        return _ranked({(a, b): scores[a][b] if a in scores else scores[b][a] for a, b in pairs})

    def branches_by_patches(self, graph: PoseGraph) -> list[Ends]:
        """The end of one group may meet the middle of another."""
        return self._by_patches(self._apart(graph, self._ends(graph), self._scans))

    def by_name(self, graph: PoseGraph) -> list[Ends]:
        """Each station with the next, as people count: 9 comes before 10."""
        ordered = sorted(self._scans, key=lambda n: counting_order(Path(self.stations.names[n])))
        return [self.ordered(*pair) for pair in pairwise(ordered) if self.new.intersection(pair)]

    def neighbours(self, graph: PoseGraph, among: Iterable[int]) -> list[Ends]:
        """Pairs that overlap at the graph's poses, for the stations `among`."""
        places, pairs = self._places(graph), list[Ends]()
        scans, stations = np.array(self._scans, int), self.stations
        # Stations of different groups are far apart in a fourth dimension.
        places = np.c_[places, 1e12 * graph.groups]
        tree = KDTree(places[scans])

        def overlaps(pair: Ends) -> bool:
            source, target = (stations.summaries[end] for end in pair)
            return overlap(source, target, graph.predict(pair), stations.voxel) > LEAST_OVERLAP

        for station in sorted(set(among).intersection(self._scans)):
            rows = tree.query(places[station], range(1, min(NEAREST + 1, len(scans)) + 1))[1]
            near = [self.ordered(station, int(n)) for n in scans[rows] if n != station]
            pairs += islice(filter(overlaps, filter(graph.connects, near)), NEIGHBOURS)
            pairs += filter(graph.connects, product([station], self.maps))
        return list(dict.fromkeys(pairs))

    def ordered(self, first: int, second: int) -> Ends:
        """By content, so that the order in which scans are given does not change a link."""
        source, target = sorted(
            (first, second), key=lambda n: (n in self.maps, self.stations.fingerprints[n])
        )
        return source, target

    @cached_property
    def _wall_scores(self) -> dict[int, np.ndarray]:
        """Each new station's (S,) scores."""
        self.stations.workers.progress("comparing the scans", 0.0)
        order = sorted(self._scans, key=lambda number: number not in self.new)
        scores = np.zeros((len(self.new), len(self.stations.names)))
        if order:
            pictures = [self.stations.walls[number] for number in order]
            scores[:, order] = walls.correlations(pictures, len(self.new))
        return dict(zip(order, scores, strict=False))

    def _by_patches(self, pairs: list[Ends]) -> list[Ends]:
        summaries = self.stations.summaries
        missing = [pair for pair in pairs if pair not in self._similarities]
        found = tensors_in_parallel(lambda pair: similarity(*(summaries[n] for n in pair)), missing)
        self._similarities.update(zip(missing, found, strict=True))
        return _ranked({pair: self._similarities[pair] for pair in pairs})

    def _apart(self, graph: PoseGraph, some: list[int], others: list[int]) -> list[Ends]:
        pairs = (pair for pair in product(some, others) if not graph.connects(pair))
        return sorted({self.ordered(*pair) for pair in pairs if self.new.intersection(pair)})

    def _ends(self, graph: PoseGraph) -> list[int]:
        """In each group, the stations that are farthest from its middle and from each other."""
        places, scans, ends = self._places(graph), np.array(self._scans, int), []
        for group in np.unique(graph.groups[scans]):
            members = scans[graph.groups[scans] == group]
            distances = np.linalg.norm(places[members] - places[members].mean(0), axis=1)
            for count in range(min(ENDS, len(members))):
                ends.append(end := int(members[distances.argmax()]))
                onward = np.linalg.norm(places[members] - places[end], axis=1)
                distances = np.minimum(distances, onward) if count else onward
        return ends

    def _places(self, graph: PoseGraph) -> np.ndarray:
        return se3.apply(graph.poses, self.stations.positions[:, None])[:, 0]


def _ranked(scores: dict[Ends, float]) -> list[Ends]:
    return sorted(scores, key=lambda pair: -scores[pair])
