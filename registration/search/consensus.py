"""Poses on which many matches agree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import kernel
from ..geometry import se3
from ..geometry.threads import in_parts
from ..geometry.vec3 import rotation_of, turned
from ..preprocess.pair import Pair

SEEDS = 800
TIERS = 48, 80  # poses; among repeating columns the true one may be far down the list
MEMBERS = 64
ELSEWHERE = 4.5
LENGTH_TOLERANCE = 1.8
FRAME_TOLERANCE = 0.2  # radians


class Proposals(NamedTuple):
    poses: np.ndarray  # (P, 4, 4), the best supported first
    votes: np.ndarray  # (P,)
    beaten_by: int  # the most votes in an earlier tier, if there was one

    def contested(self, pair: Pair, pose: np.ndarray) -> float:
        """The most votes for another place, over those for where a (4, 4) pose is."""
        elsewhere = pair.apart(self.poses, pose[None])[:, 0] > ELSEWHERE * pair.voxel
        rival = self.votes[elsewhere].max(initial=self.beaten_by)
        return float(rival / self.votes[~elsewhere].max(initial=0).clip(1))


def consensus(
    points: list[np.ndarray], frames: list[np.ndarray], voxel: float, levelled: bool
) -> Iterator[Proposals]:
    """Tiers of distinct poses, from each scan's (M, 3) points and (M, 3, 3) frames."""
    normals = [frame[:, 0] for frame in frames]
    turns = (frames[1][:SEEDS].mT @ frames[0][:SEEDS]).astype(np.float32)
    columns = np.ascontiguousarray(np.hstack([*points, *normals]).T, np.float32)
    columns[:6] /= LENGTH_TOLERANCE * voxel
    agree, votes = np.empty((len(turns), len(points[0])), bool), np.empty(len(turns), int)
    in_parts(
        lambda seeds: _vote(columns, turns, seeds.start, seeds.stop, agree, votes), len(turns), 200
    )
    # The tips of the normals hold the rotation where the points are few or in a row.
    ends = [
        np.stack([each, each + 4 * voxel * normal], 1)
        for each, normal in zip(points, normals, strict=True)
    ]
    beaten_by = 0
    for count in TIERS:
        members, tallies = _clusters(agree, votes, count)
        if len(tallies):
            yield Proposals(_fitted(ends, members, voxel, levelled), tallies, beaten_by)
            beaten_by = max(beaten_by, tallies[0])


def _fitted(
    ends: list[np.ndarray], members: np.ndarray, voxel: float, levelled: bool
) -> np.ndarray:
    """(P, 4, 4) robust fits to the (P, MEMBERS) rows of the two scans' (M, 2, 3) points."""
    source, target = (each.take(members, axis=0).reshape(len(members), -1, 3) for each in ends)
    weights = present = np.repeat(members >= 0, 2, axis=1).astype(float)
    for scale in (4, 2, 1, 1):
        poses = se3.kabsch(source, target, weights, levelled)
        misses = (se3.apply(poses, source) - target) / (scale * voxel)
        weights = present / (1 + np.einsum("pni,pni->pn", misses, misses)) ** 2
    return poses


def _clusters(agree: np.ndarray, votes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(P, MEMBERS) matches around the best of the (S,) seeds, padded with -1, and (P,) how many.

    It spends the seeds' `votes`, so that another call gives the next best.
    """
    members, tallies = np.full((count, MEMBERS), -1), list[int]()
    while len(tallies) < count and votes[seed := votes.argmax()]:
        rows = agree[seed].nonzero()[0][:MEMBERS]
        members[len(tallies), : len(rows)] = rows
        tallies.append(votes[seed])
        votes[agree[seed, : len(votes)]] = 0
    return members[: len(tallies)], np.array(tallies)


@kernel
def _vote(
    m: np.ndarray, turns: np.ndarray, first: int, stop: int, agree: np.ndarray, votes: np.ndarray
) -> None:
    """Which matches agree with each seed match's own rough pose, and how many.

    `m` is (12, M): the source's and the target's points, in tolerances, and then their normals.
    """
    one, slack, least = np.float32(1), np.float32(FRAME_TOLERANCE**2), np.float32(0.85)
    for i in range(np.uint32(first), np.uint32(stop)):
        xi, yi, zi, ui, vi, wi = m[0, i], m[1, i], m[2, i], m[3, i], m[4, i], m[5, i]
        turn, count = rotation_of(turns, i), 0
        for j in range(m.shape[1]):
            offset = m[0, j] - xi, m[1, j] - yi, m[2, j] - zi
            u, v, w = m[3, j] - ui, m[4, j] - vi, m[5, j] - wi
            x, y, z = turned(turn, offset)
            here, there = x * x + y * y + z * z, u * u + v * v + w * w
            miss = (x - u) ** 2 + (y - v) ** 2 + (z - w) ** 2
            x, y, z = turned(turn, (m[6, j], m[7, j], m[8, j]))
            facing = x * m[9, j] + y * m[10, j] + z * m[11, j]
            same_length = (here - there) ** 2 <= (one + one) * (here + there)
            agree[i, j] = agrees = same_length & (miss < one + slack * here) & (facing > least)
            count += agrees
        votes[i] = count
