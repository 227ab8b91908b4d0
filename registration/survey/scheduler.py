"""Which pairs of stations to align, and from what pose."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ..result import MOST_RIVALS
from .candidates import Candidates
from .link import DECISIVE_OVERLAP, Basis, Ends, Link
from .link_cache import LinkCache, StoppedError
from .pose_graph import Held, PoseGraph
from .target_ties import tie_by_targets
from .tasks import Request

MOST_GROUP_FAILURES = 20  # failed searches between two groups of stations
MOST_ATTEMPTS = 4  # on one pair, so that conflicting links cannot keep the survey going
TEST_PAIRS = 3  # on which each pose of an ambiguous link is tested
MOST_AMBIGUOUS = 3  # links that are tested between two groups


class Scheduler:
    """Each step looks at the current pose graph, and adds the links that it lacks to the cache.

    A step asks for its alignments all at once, so they are the same for any number of workers.
    """

    def __init__(self, cache: LinkCache, held: Held) -> None:
        self.cache, self.held, self.stopped = cache, held, False
        self.voxel, self.count = cache.stations.voxel, len(cache.stations.names)
        self.candidates = Candidates(cache.stations)
        self._checked = {station for link in cache.links for station in link.pair} & held.keys()

    def run(self) -> PoseGraph:
        steps = self._steps()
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
        except StoppedError:
            self.stopped = True
            return self._pose_graph()

    def _steps(self) -> list[Callable[[PoseGraph], None]]:
        """The surest and cheapest first. A number is how many searches a station may fail."""
        pairs, join, only = self.candidates, self.join_groups, self.cache.told.only
        by_targets = partial(tie_by_targets, self.cache, pairs)
        if only is not None:
            listed = partial(join, lambda _: only, np.inf)
            return [listed, self.close_loops, self.resolve_ambiguous, by_targets]
        return [
            partial(join, pairs.by_clear_walls, np.inf),
            partial(join, pairs.on_the_map, np.inf),
            partial(join, pairs.ends_by_patches, 3),
            partial(join, pairs.ends_by_walls, 5),
            partial(join, pairs.by_name, np.inf),
            self.close_loops,
            by_targets,
            partial(join, pairs.branches_by_patches, 8),
            self.resolve_ambiguous,
        ]

    def align_given(self) -> None:
        """Align the pairs that come with a pose, and those that are forced."""
        cache, given = self.cache, self.cache.told.given
        cache.align([request for pair, request in given.items() if cache.may_align(pair)])
        forced = sorted(self.candidates.ordered(*pair) for pair in cache.told.forced)
        for pair in filter(cache.may_align, forced):
            own = [each for each in cache.of_pair(pair) if each.can_place or each.basis.independent]
            best = max(
                own or cache.align([Request(pair)]),
                key=lambda link: (link.basis == Basis.GIVEN, link.can_place),
            )
            if not np.isnan(best.rms_mm):  # the scans touch
                cache.add(replace(best, status="aligned", forced=True))

    def join_groups(
        self, ranking: Callable[[PoseGraph], list[Ends]], patience: float, graph: PoseGraph
    ) -> None:
        """Search the likeliest pairs that would connect separate groups, round after round."""
        cache, groups = self.cache, graph.groups.copy()
        if len(set(groups[cache.stations.readable])) < 2:
            return
        pairs = ranking(graph)
        while pairs := [pair for pair in pairs if self._untried(pair, groups)]:
            if not (chosen := self._spanning(pairs, groups, patience)):
                return
            for link in cache.align([Request(pair) for pair in chosen]):
                if link.can_place:
                    low, high = sorted(groups[list(link.pair)])
                    groups[groups == high] = low

    def close_loops(self, graph: PoseGraph) -> None:
        """Align neighbours from the predicted pose, which is cheap, and search if that misfits."""
        cache = self.cache
        used = {frozenset(link.pair) for link in graph.used if link.observable}
        pairs = [
            pair
            for pair in self._neighbours(graph, set(range(self.count)) - self._checked)
            if frozenset(pair) not in used and len(cache.of_pair(pair)) < MOST_ATTEMPTS
        ]
        checks = cache.align([Request(p, Basis.PREDICTED, graph.predict(p)) for p in pairs])
        misfits = [each for each in checks if not each.can_place and each.refutes_start(self.voxel)]
        cache.align([Request(check.pair) for check in misfits])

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
                pose = poses[confirmed.index(True)]
                (chosen,) = self.cache.align([Request(link.pair, Basis.HYPOTHESIS, pose)])
                if chosen.status == "aligned" and chosen.observable:
                    reason = "several poses fit the scans; only this one suits their neighbours"
                    # Not in the store: it holds only while those neighbours are in the survey.
                    self.cache.add(replace(chosen, basis=Basis.NEIGHBOURS, reason=reason))
                    return

    def _pose_graph(self) -> PoseGraph:
        return PoseGraph.of(
            self.count, self.cache.links, self.voxel, self.cache.levelled, self.held
        )

    def _untried(self, pair: Ends, groups: np.ndarray) -> bool:
        if groups[pair[0]] == groups[pair[1]] or not self.cache.may_align(pair):
            return False
        return not any(link.basis.independent for link in self.cache.of_pair(pair))

    def _spanning(self, pairs: list[Ends], groups: np.ndarray, patience: float) -> list[Ends]:
        """The first pairs that would join the groups if each aligned.

        Failures cost the most, so their number is held in proportion to the stations.
        """
        of_station, between = Counter[int](), Counter[frozenset]()
        for link in self.cache.links:
            failed = link.basis.independent and not link.can_place
            if failed and self.candidates.new.intersection(link.pair):
                of_station.update(link.pair)
                between[frozenset(groups[list(link.pair)].tolist())] += 1
        joined, chosen, labels = DisjointSet(groups.tolist()), [], groups.tolist()
        for pair in pairs:
            ends = [labels[station] for station in pair]
            hopeful = max(of_station[station] for station in pair) < patience
            hopeful &= patience == np.inf or between[frozenset(ends)] < MOST_GROUP_FAILURES
            if hopeful and joined.merge(*ends):
                chosen.append(pair)
                of_station.update(pair)
        return chosen

    def _resolvable(self, link: Link) -> bool:
        """Only among a few distinct poses: a full list of rivals may have left out the true one."""
        resolved = any(other.basis == Basis.NEIGHBOURS for other in self.cache.of_pair(link.pair))
        few = link.observable and link.exhaustive and len(link.rivals) < MOST_RIVALS
        ambiguous = link.basis.independent and link.status == "ambiguous"
        possible = self.cache.may_align(link.pair) and not resolved
        return ambiguous and few and link.overlap > DECISIVE_OVERLAP and possible

    def _test_hypothesis(self, graph: PoseGraph, link: Link, pose: np.ndarray) -> bool | None:
        """Whether other scans confirm this (4, 4) pose of the link, or None if they cannot say."""
        groups, poses = graph.groups.copy(), graph.poses.copy()
        moving = groups == groups[link.source]
        shift = poses[link.target] @ pose @ np.linalg.inv(poses[link.source])
        groups[moving], poses[moving] = groups[link.target], shift @ poses[moving]
        joined = replace(graph, groups=groups, poses=poses)
        across = [
            pair
            for pair in self._neighbours(joined, set(link.pair))
            if not graph.connects(pair) and set(pair) != set(link.pair)
        ]
        confirmed = None
        for pair in across[:TEST_PAIRS]:
            (check,) = self.cache.align([Request(pair, Basis.HYPOTHESIS, joined.predict(pair))])
            if check.refutes_start(self.voxel):
                return False
            if joined.confirms(check, self.voxel):
                confirmed = True
        return confirmed

    def _neighbours(self, graph: PoseGraph, among: set[int]) -> list[Ends]:
        """Pairs that may be aligned and overlap at the graph's poses, for the stations `among`."""
        only = self.cache.told.only
        pairs = self.candidates.neighbours(graph, among) if only is None else only
        return [pair for pair in pairs if graph.connects(pair) and self.cache.may_align(pair)]
