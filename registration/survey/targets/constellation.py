"""Which points of one set are which of another, from the distances between them alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...geometry import se3

MOST_COMPARISONS = 3e8  # of distances, in one search
MOST_TRIANGLES = 3000
BEND = 0.003  # a chain's drift, as a share of its length; it hardly changes distances
RIVAL_SHARE = 0.7  # of the best match's points
SURE = 6  # points, which chance does not match
DECOYS = 1 + 0.035 * np.r_[-10:0, 1:11]  # scales at which nothing should match


@dataclass(frozen=True)
class Match:
    pairs: dict[int, int]  # our row, and theirs
    pose: np.ndarray  # (4, 4) that takes ours to theirs
    rms: float
    doubtful: bool = False  # another assignment, or chance, would do nearly as well


@dataclass(frozen=True)
class _Search:
    ours: np.ndarray  # (N, 3)
    theirs: np.ndarray  # (M, 3)
    slack: float  # between two distances
    stretch: float  # more slack, as a share of the distance
    up: np.ndarray | None  # (3,) in our frame, if it is roughly known; in theirs it is z

    def matches(self) -> list[Match]:
        """All that grow from a triangle, the largest and then the closest first."""
        found: list[Match] = []
        holding = defaultdict[tuple[int, int], set[int]](set)  # the matches that hold each pair
        fresh = (
            pairs
            for pairs in self._triangles()
            if not set.intersection(*(holding[pair] for pair in pairs.items()))
        )
        for pairs in islice(fresh, MOST_TRIANGLES):
            if match := self._fitted(pairs) and self._fitted(self._grown(pairs)):
                for pair in match.pairs.items():
                    holding[pair].add(len(found))
                found.append(match)
        return sorted(found, key=lambda each: (-len(each.pairs), each.rms))

    def _agree(self, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return np.abs(ours - theirs) < self.slack + self.stretch * ours

    def _triangles(self) -> Iterator[dict[int, int]]:
        """Triples that have the same sides in both sets, on the shortest bases first."""
        sides, spent = cdist(self.ours, self.ours), 0
        reach = self.slack + (1 + self.stretch) * sides.max()
        ends = KDTree(self.theirs).query_pairs(reach, output_type="ndarray")
        lengths = np.linalg.norm(self.theirs[ends[:, 0]] - self.theirs[ends[:, 1]], axis=1)
        ends, lengths = ends[lengths.argsort()], np.sort(lengths)
        for a, b in sorted(combinations(range(len(sides)), 2), key=sides.__getitem__):
            slack = self.slack + self.stretch * sides[a, b]
            alike = ends[slice(*lengths.searchsorted([sides[a, b] - slack, sides[a, b] + slack]))]
            for i, j in np.r_[alike, alike[:, ::-1]].tolist():
                from_i, from_j = cdist(self.theirs[[i, j]], self.theirs)
                tips = self._agree(sides[a, :, None], from_i) & self._agree(
                    sides[b, :, None], from_j
                )
                tips[[a, b]] = tips[:, [i, j]] = False
                yield from ({a: i, b: j, c: k} for c, k in np.argwhere(tips).tolist())
                if (spent := spent + tips.size + 5000) > MOST_COMPARISONS:
                    return

    def _grown(self, seed: dict[int, int]) -> dict[int, int]:
        """With each further pair, the nearest first, that is as far from all the others in both."""
        pairs, possible = {}, np.ones((len(self.ours), len(self.theirs)), bool)
        waiting, nearest = list(seed.items()), np.full(len(self.ours), np.inf)
        while waiting:
            row, other = waiting.pop()
            pairs[row] = other
            ours = np.linalg.norm(self.ours - self.ours[row], axis=1)
            theirs = np.linalg.norm(self.theirs - self.theirs[other], axis=1)
            possible &= self._agree(ours[:, None], theirs)
            possible[row], possible[:, other], nearest = False, False, np.minimum(nearest, ours)
            if not waiting and (rows := np.flatnonzero(possible.sum(1) == 1)).size:
                row = int(rows[nearest[rows].argmin()])
                waiting.append((row, int(possible[row].argmax())))
        return pairs

    def _fitted(self, pairs: dict[int, int]) -> Match | None:
        """None for a mirror image, which has the same distances."""
        ours, theirs = self.ours[list(pairs)], self.theirs[list(pairs.values())]
        pose, rms = fit_upright(ours, theirs, self.up)
        size = np.linalg.norm(ours - ours.mean(0), axis=1).max()
        bend = BEND if self.stretch else 0.0
        return Match(pairs, pose, rms) if rms < self.slack + bend * size else None


def match_by_geometry(
    ours: np.ndarray,
    theirs: np.ndarray,
    slack: float,
    stretch: float = 0.0,
    up: np.ndarray | None = None,
    known: Mapping[int, int] | None = None,
) -> Match | None:
    """The most of (N, 3) points, three at least, that are a rigid copy of some of (M, 3) others.

    Distances may differ by `slack`, plus `stretch` times their length. `up` (3,) is the direction
    in our frame that is roughly their z, if that is known. Of two matches, that with more of the
    `known` pairs wins.
    """
    if min(len(ours), len(theirs)) < 3:
        return None
    if not (found := _Search(ours, theirs, slack, stretch, up).matches()):
        return None
    agreed = [len(each.pairs.items() & (known or {}).items()) for each in found]
    found = [each for each, count in zip(found, agreed, strict=True) if count == max(agreed)]
    best, count = found[0], len(found[0].pairs)
    others = [each for each in found if len(each.pairs.items() & best.pairs.items()) < 3]
    doubtful = any(len(each.pairs) > RIVAL_SHARE * count for each in others)
    if count + 2 * max(agreed) < SURE and not doubtful:
        decoys = (_Search(scale * ours, theirs, slack, stretch, up).matches() for scale in DECOYS)
        doubtful = any(each and len(each[0].pairs) >= count for each in decoys)
    return Match(best.pairs, best.pose, best.rms, doubtful)


def fit_upright(
    ours: np.ndarray, theirs: np.ndarray, up: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """The (4, 4) pose between (N, 3) points and its RMS miss, with any (3,) `up` kept near z.

    Points in one plane fit their mirror image upside down, and points in a row fit at any roll.
    """
    weights = np.ones(len(ours))
    pose = se3.kabsch(ours, theirs, weights)
    if up is not None and (pose[:3, :3] @ up)[2] < 0.95:
        size = np.linalg.norm(ours - ours.mean(0), axis=1).max()
        tips = ours.mean(0) + size * up, theirs.mean(0) + np.array([0, 0, size])
        ends = np.r_[ours, tips[0][None]], np.r_[theirs, tips[1][None]]
        pose = se3.kabsch(*ends, np.r_[weights, len(ours)])
    return pose, float(np.sqrt(((se3.apply(pose, ours) - theirs) ** 2).sum(1).mean()))
