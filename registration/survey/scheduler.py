"""Which pairs of stations to align, and from what pose."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import combinations, islice, pairwise

import numpy as np

from ..geometry import se3
from ..geometry.threads import tensors_in_parallel
from ..result import MOST_RIVALS
from .link import TELLING_OVERLAP, Basis, Link
from .link_cache import Logbook
from .pose_graph import Network
from .scan_summary import likeness, overlap
from .stations import Progress

NEIGHBOURS = 4  # that each station is checked against, of the...
NEAREST = 10  # ...this many nearest
LEAST_OVERLAP = 0.2  # between outlines
PATIENCE = 8  # searches in vain for a station, and...
GROUP_PATIENCE = 20  # ...between two groups of stations
MOST_ATTEMPTS = 4  # on one pair, so that links in dispute cannot keep the survey going
WITNESSES = 3  # pairs on which each pose of an ambiguous link is tried
MOST_TRIALS = 3  # ambiguous links, between two groups

Ends = tuple[int, int]  # source and target


class Strategy:
    """Each step adds to the logbook what the network, as it stands, leaves to be done."""

    def __init__(self, book: Logbook, progress: Progress) -> None:
        self.book, self.progress = book, progress
        self.sketches, self.voxel = book.stations.sketches, book.stations.voxel
        self.names = [source.name for source in book.stations.sources]

    def run(self) -> Network:
        book, given = self.book, self.book.listed or {}
        for done, (pair, pose) in enumerate(given.items()):
            if pose is not None:
                self._attempt(pair, "given", pose, done / len(given))
        while True:
            network = Network.of(len(self.names), book.links, self.voxel, book.levelled)
            known = len(book.links)
            for step in self.join_groups, self.close_loops, self.settle_ambiguous:
                step(network)
                if len(book.links) > known:
                    break
            else:
                return network

    def join_groups(self, network: Network) -> None:
        """Search the likeliest pairs that would tie separate groups together."""
        groups = network.groups.copy()
        if not groups.any():
            return
        in_vain = [link.pair for link in self.book.links if _searched(link) and not link.ties]

        def untried(pair: Ends) -> bool:
            apart = groups[pair[0]] != groups[pair[1]]
            return apart and not any(map(_searched, self.book.of_pair(pair)))

        def search(pair: Ends) -> bool:
            done = (len(groups) - len(set(groups))) / (len(groups) - 1)
            if ties := self._attempt(pair, "search", None, done).ties:
                low, high = sorted(groups[list(pair)])
                groups[groups == high] = low
            else:
                in_vain.append(pair)
            return ties

        named = filter(untried, self.book.listed or self._next_by_name())
        for pair in filter(untried, self._likeliest):
            if _worth_trying(pair, in_vain, groups) and not search(pair) and _stuck(pair, in_vain):
                # Where all scans look alike, as in a lined tunnel, their numbers are a better
                # guide. It is followed until it fails too.
                all(map(search, named))
        for pair in named:
            search(pair)

    def close_loops(self, network: Network) -> None:
        """Align neighbours from the pose that the network predicts, which is cheap."""
        used = {frozenset(link.pair) for link in network.used if link.pinned}
        pairs = [pair for pair in self._neighbours(network) if frozenset(pair) not in used]
        for done, pair in enumerate(pairs):
            if len(self.book.of_pair(pair)) < MOST_ATTEMPTS:
                check = self._attempt(pair, "predicted", network.predict(pair), done / len(pairs))
                if not check.ties and check.objects(self.voxel):
                    self._attempt(pair, "search", None, done / len(pairs))  # a second opinion

    def settle_ambiguous(self, network: Network) -> None:
        """Take an ambiguous link's one pose that suits the neighbours, if they refute the rest."""
        trials = Counter[frozenset]()
        for link in sorted(self.book.links, key=lambda link: -link.overlap):
            groups = frozenset(network.groups[list(link.pair)])
            if len(groups) == 1 or not self._can_be_settled(link) or trials[groups] >= MOST_TRIALS:
                continue
            trials[groups] += 1
            poses = [link.transform, *link.rivals]
            verdicts = [self._on_trial(network, link, pose) for pose in poses]
            if verdicts.count(False) == len(poses) - 1 and True in verdicts:
                chosen = self._attempt(link.pair, "trial", poses[verdicts.index(True)], 1.0)
                if chosen.status == "aligned" and chosen.pinned:
                    reason = "several poses fit the scans; only this one suits their neighbours"
                    # Not saved: it holds only while those neighbours are in the survey.
                    self.book.enter(replace(chosen, basis="neighbours", reason=reason))
                    return

    def _can_be_settled(self, link: Link) -> bool:
        """Only among a few distinct poses: a full list of rivals may have left out the true one."""
        settled = any(other.basis == "neighbours" for other in self.book.of_pair(link.pair))
        few = link.pinned and len(link.rivals) < MOST_RIVALS and link.overlap > TELLING_OVERLAP
        return _searched(link) and link.status == "ambiguous" and few and not settled

    def _on_trial(self, network: Network, link: Link, pose: np.ndarray) -> bool | None:
        """Whether other scans bear out this (4, 4) pose of the link, or None if they cannot say."""
        groups, poses = network.groups.copy(), network.poses.copy()
        moving = groups == groups[link.source]
        shift = poses[link.target] @ pose @ np.linalg.inv(poses[link.source])
        groups[moving], poses[moving] = groups[link.target], shift @ poses[moving]
        supposed = replace(network, groups=groups, poses=poses)
        across = [
            pair
            for pair in self._neighbours(supposed, among=link.pair)
            if not network.joins(pair) and set(pair) != set(link.pair)
        ]
        verdict = None
        for pair in across[:WITNESSES]:
            witness = self._attempt(pair, "trial", supposed.predict(pair), 1.0)
            if witness.objects(self.voxel):
                return False
            verdict = verdict or supposed.bears_out(witness, self.voxel) or None
        return verdict

    def _neighbours(self, network: Network, among: Ends | None = None) -> list[Ends]:
        """Pairs that the network lays on each other, for all stations or those `among`."""
        if self.book.listed is not None:
            return list(filter(network.joins, self.book.listed))
        own = np.array([sketch.position for sketch in self.sketches])
        places, pairs = se3.apply(network.poses, own[:, None])[:, 0], list[Ends]()
        for station in among or range(len(places)):
            distances = np.linalg.norm(places - places[station], axis=1)
            fellows = [
                n for n in distances.argsort() if n != station and network.joins((n, station))
            ]
            near = (self._ordered(station, int(other)) for other in fellows[:NEAREST])
            touching = (pair for pair in near if self._overlap(network, pair) > LEAST_OVERLAP)
            pairs += islice(touching, NEIGHBOURS)
        return list(dict.fromkeys(pairs))

    def _overlap(self, network: Network, pair: Ends) -> float:
        source, target = (self.sketches[station] for station in pair)
        return overlap(source, target, network.predict(pair), self.voxel)

    @cached_property
    def _likeliest(self) -> list[Ends]:
        everyone = combinations(range(len(self.names)), 2)
        pairs = list(self.book.listed or (self._ordered(*pair) for pair in everyone))
        self.progress("comparing the scans", 0.0)
        scores = tensors_in_parallel(
            lambda pair: likeness(*(self.sketches[end] for end in pair)), pairs
        )
        return [pairs[row] for row in np.argsort(np.negative(scores), kind="stable")]

    def _next_by_name(self) -> list[Ends]:
        """Each station with the next, as people count: 9 comes before 10."""
        padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in self.names]
        return [self._ordered(*ends) for ends in pairwise(np.argsort(padded).tolist())]

    def _ordered(self, first: int, second: int) -> Ends:
        """By content, so that the order in which scans are given does not change a link."""
        keys = self.book.stations.keys
        return (first, second) if keys[first] < keys[second] else (second, first)

    def _attempt(self, pair: Ends, basis: Basis, start: np.ndarray | None, done: float) -> Link:
        doing = "aligning" if basis in ("search", "given") else "checking"
        self.progress(f"{doing} {self.names[pair[0]]} and {self.names[pair[1]]}", done)
        return self.book.attempt(pair, basis, start)


def _searched(link: Link) -> bool:
    return link.basis in ("search", "given")


def _stuck(pair: Ends, in_vain: list[Ends]) -> bool:
    """Whether one of its stations has failed before, so that this was no mere mishap."""
    return any(np.equal(in_vain, end).sum() > 1 for end in pair)


def _worth_trying(pair: Ends, in_vain: list[Ends], groups: np.ndarray) -> bool:
    """Failures cost the most, so their number is held in proportion to the stations."""
    failed = np.reshape(in_vain, (-1, 2)).astype(int)
    between_groups = (np.sort(groups[failed]) == np.sort(groups[list(pair)])).all(1).sum()
    return between_groups < GROUP_PATIENCE and all((failed == end).sum() < PATIENCE for end in pair)
