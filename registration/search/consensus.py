"""Poses on which many matches agree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import kernel
from ..geometry import se3
from ..geometry.threads import in_parts
from ..geometry.vec3 import rotation_of, turned
from ..hypotheses import Hypotheses, Hypothesis
from ..preprocess.pair import Pair
from ..result import Step

MEMBERS = 64  # matches that a pose is fitted to, at most
FRAME_TOLERANCE = 0.2  # radians


class Matches(NamedTuple):
    """One scan's end of M matches, the surest first."""

    points: np.ndarray  # (M, 3)
    frames: np.ndarray  # (M, 3, 3) whose first row is the normal


def consensus(
    pair: Pair, source: Matches, target: Matches, *, tiers: tuple[int, ...]
) -> Iterator[Hypotheses]:
    """Tiers of so many distinct poses, by votes. Each seed match's two frames give one pose."""
    if not len(source.points):
        return
    config = pair.config.search
    turns = (target.frames[: config.seeds].mT @ source.frames[: config.seeds]).astype(np.float32)
    stacked = np.hstack([source.points, target.points, source.frames[:, 0], target.frames[:, 0]])
    columns = np.ascontiguousarray(stacked.T, np.float32)
    columns[:6] /= config.length_tolerance_voxels * pair.voxel
    agree, votes = np.empty((len(turns), len(stacked)), bool), np.empty(len(turns), int)
    in_parts(
        lambda seeds: _vote(columns, turns, seeds.start, seeds.stop, agree, votes), len(turns), 200
    )
    # The tips of the normals hold the rotation where the points are few or in a row.
    ends = [
        np.stack([side.points, side.points + 4 * pair.voxel * side.frames[:, 0]], 1)
        for side in (source, target)
    ]
    most = votes.max()
    for tier, count in enumerate(tiers):
        members, tallies = _clusters(agree, votes, count)
        if not len(tallies):
            return
        poses = _fitted(ends, members, pair.voxel, pair.levelled)
        yield by_votes(pair, poses, tallies, most if tier else None)


def by_votes(
    pair: Pair, poses: np.ndarray, tallies: np.ndarray, winner: float | None = None
) -> Hypotheses:
    """(P, 4, 4) poses with falling (P,) votes. `winner` is the votes of an earlier, better one."""
    ranking, leading = pair.config.ranking, winner is None
    shares = (tallies / (winner or tallies[0])).tolist()
    won = _won_clearly(pair, poses, tallies) & leading
    return Hypotheses.of(
        Hypothesis(
            (Step("search", pose),),
            vote_share=share,
            favoured=leading and n < ranking.favoured and share >= ranking.favoured_vote_share,
            clear_winner=bool(won[n]),
        )
        for n, (pose, share) in enumerate(zip(poses, shares, strict=True))
    )


def _won_clearly(pair: Pair, poses: np.ndarray, tallies: np.ndarray) -> np.ndarray:
    """(P,) which of (P, 4, 4) poses are at the first one's place, if no other is near it in votes.

    Whatever repeats splits its votes, so such a lead is beyond chance.
    """
    config = pair.config.search
    here = pair.apart(poses, poses[:1])[:, 0] <= config.other_place_voxels * pair.voxel
    return here & (tallies[~here].max(initial=0) < config.max_rival_share * tallies[0])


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
