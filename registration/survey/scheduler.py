"""Which pairs of stations to align, and from what pose."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice, pairwise

import numpy as np

from ..geometry import se3
from ..geometry.threads import tensors_in_parallel
from ..result import MOST_RIVALS
from .link import DECISIVE_OVERLAP, Basis, Ends, Link
from .link_cache import LinkCache
from .pose_graph import PoseGraph
from .scan_summary import overlap, similarity
from .stations import Progress

NEIGHBOURS = 4  # that each station is checked against
NEAREST = 10  # stations, among which those neighbours are sought
LEAST_OVERLAP = 0.2  # between outlines
MOST_STATION_FAILURES = 8  # failed searches with one station
MOST_GROUP_FAILURES = 20  # failed searches between two groups of stations
MOST_ATTEMPTS = 4  # on one pair, so that conflicting links cannot keep the survey going
TEST_PAIRS = 3  # on which each pose of an ambiguous link is tested
MOST_AMBIGUOUS = 3  # links that are tested between two groups


class _StoppedError(Exception):
    """The caller wants no more alignments."""


class Scheduler:
    """Each step looks at the current pose graph, and adds the links that it lacks to the cache."""

    def __init__(self, cache: LinkCache, progress: Progress, stop: Callable[[], bool]) -> None:
        self.cache, self.progress, self._stop = cache, progress, stop
        self.summaries, self.voxel = cache.stations.summaries, cache.stations.voxel
        self.names = cache.stations.names
        self.stopped = False

    def run(self) -> PoseGraph:
        steps = self.join_groups, self.close_loops, self.resolve_ambiguous
        try:
            self.align_given()
            while True:
                graph, known = self._pose_graph(), len(self.cache.links)
                for step in steps:
                    step(graph)
                    if len(self.cache.links) > known:
                        break
                else:
                    return graph
        except _StoppedError:
            self.stopped = True
            return self._pose_graph()

    def align_given(self) -> None:
        """Align the listed pairs that come with a matrix."""
        listed = self.cache.listed or {}
        for done, (pair, pose) in enumerate(listed.items()):
            if pose is not None:
                self._align(pair, Basis.GIVEN, pose, done / len(listed))

    def join_groups(self, graph: PoseGraph) -> None:
        """Search the most similar pairs that would connect separate groups."""
        cache, groups = self.cache, graph.groups.copy()
        if not groups.any():
            return
        failed = [
            each.pair for each in cache.links if each.basis.independent and not each.can_place
        ]

        def untried(pair: Ends) -> bool:
            apart = groups[pair[0]] != groups[pair[1]]
            return apart and not any(link.basis.independent for link in cache.of_pair(pair))

        def search(pair: Ends) -> bool:
            done = (len(groups) - len(set(groups))) / (len(groups) - 1)
            if joined := self._align(pair, Basis.SEARCH, None, done).can_place:
                low, high = sorted(groups[list(pair)])
                groups[groups == high] = low
            else:
                failed.append(pair)
            return joined

        by_name = filter(untried, cache.listed or self._consecutive_by_name())
        for pair in filter(untried, self._by_similarity):
            if _worth_trying(pair, failed, groups) and not search(pair) and _recurs(pair, failed):
                # Where all scans look alike, as in a lined tunnel, their numbers are a better
                # guide. It is followed until it fails too.
                all(map(search, by_name))
        for pair in by_name:
            search(pair)

    def close_loops(self, graph: PoseGraph) -> None:
        """Align neighbours from the predicted pose, which is cheap, and search if that misfits."""
        used = {frozenset(link.pair) for link in graph.used if link.observable}
        pairs = [pair for pair in self._neighbours(graph) if frozenset(pair) not in used]
        for done, pair in enumerate(pairs):
            if len(self.cache.of_pair(pair)) < MOST_ATTEMPTS:
                check = self._align(pair, Basis.PREDICTED, graph.predict(pair), done / len(pairs))
                if not check.can_place and check.refutes_start(self.voxel):
                    self._align(pair, Basis.SEARCH, None, done / len(pairs))

    def resolve_ambiguous(self, graph: PoseGraph) -> None:
        """Take an ambiguous link's one pose that suits the neighbours, if they refute the rest."""
        tested = Counter[frozenset]()
        for link in sorted(self.cache.links, key=lambda link: -link.overlap):
            groups = frozenset(graph.groups[list(link.pair)])
            if len(groups) == 1 or not self._resolvable(link) or tested[groups] >= MOST_AMBIGUOUS:
                continue
            tested[groups] += 1
            poses = [link.transform, *link.rivals]
            confirmed = [self._test_hypothesis(graph, link, pose) for pose in poses]
            if confirmed.count(False) == len(poses) - 1 and True in confirmed:
                chosen = self._align(link.pair, Basis.HYPOTHESIS, poses[confirmed.index(True)], 1.0)
                if chosen.status == "aligned" and chosen.observable:
                    reason = "several poses fit the scans; only this one suits their neighbours"
                    # Not saved: it holds only while those neighbours are in the survey.
                    self.cache.add(replace(chosen, basis=Basis.NEIGHBOURS, reason=reason))
                    return

    def _pose_graph(self) -> PoseGraph:
        return PoseGraph.of(len(self.names), self.cache.links, self.voxel, self.cache.levelled)

    def _resolvable(self, link: Link) -> bool:
        """Only among a few distinct poses: a full list of rivals may have left out the true one."""
        resolved = any(other.basis == Basis.NEIGHBOURS for other in self.cache.of_pair(link.pair))
        few = link.observable and link.exhaustive and len(link.rivals) < MOST_RIVALS
        ambiguous = link.basis.independent and link.status == "ambiguous"
        return ambiguous and few and link.overlap > DECISIVE_OVERLAP and not resolved

    def _test_hypothesis(self, graph: PoseGraph, link: Link, pose: np.ndarray) -> bool | None:
        """Whether other scans confirm this (4, 4) pose of the link, or None if they cannot say."""
        groups, poses = graph.groups.copy(), graph.poses.copy()
        moving = groups == groups[link.source]
        shift = poses[link.target] @ pose @ np.linalg.inv(poses[link.source])
        groups[moving], poses[moving] = groups[link.target], shift @ poses[moving]
        joined = replace(graph, groups=groups, poses=poses)
        across = [
            pair
            for pair in self._neighbours(joined, among=link.pair)
            if not graph.connects(pair) and set(pair) != set(link.pair)
        ]
        confirmed = None
        for pair in across[:TEST_PAIRS]:
            check = self._align(pair, Basis.HYPOTHESIS, joined.predict(pair), 1.0)
            if check.refutes_start(self.voxel):
                return False
            if joined.confirms(check, self.voxel):
                confirmed = True
        return confirmed

    def _neighbours(self, graph: PoseGraph, among: Ends | None = None) -> list[Ends]:
        """Pairs that overlap at the graph's poses, for all stations or those `among`."""
        if self.cache.listed is not None:
            return list(filter(graph.connects, self.cache.listed))
        own = np.array([summary.position for summary in self.summaries])
        positions, pairs = se3.apply(graph.poses, own[:, None])[:, 0], list[Ends]()
        for station in among or range(len(positions)):
            by_distance = np.linalg.norm(positions - positions[station], axis=1).argsort()
            others = [n for n in by_distance if n != station and graph.connects((n, station))]
            near = (self._ordered(station, int(other)) for other in others[:NEAREST])
            overlapping = (pair for pair in near if self._overlap(graph, pair) > LEAST_OVERLAP)
            pairs += islice(overlapping, NEIGHBOURS)
        return list(dict.fromkeys(pairs))

    def _overlap(self, graph: PoseGraph, pair: Ends) -> float:
        source, target = (self.summaries[station] for station in pair)
        return overlap(source, target, graph.predict(pair), self.voxel)

    @cached_property
    def _by_similarity(self) -> list[Ends]:
        all_pairs = combinations(range(len(self.names)), 2)
        pairs = list(self.cache.listed or (self._ordered(*pair) for pair in all_pairs))
        self.progress("comparing the scans", 0.0)
        scores = tensors_in_parallel(
            lambda pair: similarity(*(self.summaries[end] for end in pair)), pairs
        )
        return [pairs[row] for row in np.argsort(np.negative(scores), kind="stable")]

    def _consecutive_by_name(self) -> list[Ends]:
        """Each station with the next, as people count: 9 comes before 10."""
        padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in self.names]
        return [self._ordered(*ends) for ends in pairwise(np.argsort(padded).tolist())]

    def _ordered(self, first: int, second: int) -> Ends:
        """By content, so that the order in which scans are given does not change a link."""
        contents = self.cache.stations.fingerprints
        return (first, second) if contents[first] < contents[second] else (second, first)

    def _align(self, pair: Ends, basis: Basis, start: np.ndarray | None, done: float) -> Link:
        if self.cache.links and self._stop():  # the first alignment is always made
            raise _StoppedError
        doing = "aligning" if basis.independent else "checking"
        self.progress(f"{doing} {self.names[pair[0]]} and {self.names[pair[1]]}", done)
        return self.cache.align(pair, basis, start)


def _recurs(pair: Ends, failed: list[Ends]) -> bool:
    """Whether one of its stations has failed more than once."""
    return any(np.equal(failed, end).sum() > 1 for end in pair)


def _worth_trying(pair: Ends, failed: list[Ends], groups: np.ndarray) -> bool:
    """Failures cost the most, so their number is held in proportion to the stations."""
    ends = np.reshape(failed, (-1, 2)).astype(int)
    between_groups = (np.sort(groups[ends]) == np.sort(groups[list(pair)])).all(1).sum()
    of_a_station = max((ends == end).sum() for end in pair)
    return between_groups < MOST_GROUP_FAILURES and of_a_station < MOST_STATION_FAILURES
