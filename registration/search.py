"""Candidate poses from patches that look alike and agree on where they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..backbones import Model
from ..backbones.compiled import kernel
from ..backbones.describer import DESCRIPTOR_WIDTH
from ..backbones.pointwise import argmax_over_points, pointwise
from . import se3
from .parallel import in_parallel, in_parts, serial_torch
from .patches import as_cells, cut_patches, find_keypoints
from .prepare import Scan
from .reference import reference_pairs
from .triples import rotation_of, turned
from .voxels import sample

QUERIES = 1000  # keypoints of the smaller scan; the larger one keeps all of its own
MATCHES_A_QUERY = 3
BATCH = 512  # patches described at once; few enough to stay in a CPU's cache
GROUPS = 96  # of keypoints, each of which offers a query its best
SEEDS = 800
CLUSTERS = 48
MEMBERS = 64
LENGTH_TOLERANCE = 1.8
FRAME_TOLERANCE = 0.2  # radians


class Proposals(NamedTuple):
    poses: np.ndarray  # (P, 4, 4), the best supported first
    votes: np.ndarray  # (P,)


class Description(NamedTuple):
    points: np.ndarray  # (K, 3) keypoints
    frames: np.ndarray  # (K, 3, 3)
    descriptors: Tensor  # (K, D) unit vectors


def propose(model: Model, source: Scan, target: Scan, levelled: bool) -> Iterator[Proposals]:
    """Proposals for each reference direction in turn, worked out only when asked for."""
    asker = int(len(target.flat) < len(source.flat))
    for source_up, target_up in reference_pairs(source, target, levelled):
        jobs = [
            (source, source_up, None if asker else QUERIES),
            (target, target_up, QUERIES if asker else None),
        ]
        with serial_torch():
            sides = in_parallel(lambda job: describe(model, *job), jobs)
        if min(len(side.points) for side in sides) < 3:
            continue
        rows = match(sides[asker].descriptors, sides[1 - asker].descriptors)[:: -1 if asker else 1]
        points = [side.points[row] for side, row in zip(sides, rows, strict=True)]
        frames = [side.frames[row] for side, row in zip(sides, rows, strict=True)]
        yield consensus(points, frames, source.voxel, levelled)


@serial_torch()
def describe(model: Model, scan: Scan, up: np.ndarray, most: int | None = None) -> Description:
    """The keypoints that the (3,) direction `up` gives a frame, or `most` of them."""

    @torch.no_grad()
    def of_batch(first: int) -> Tensor:
        assert model.describer is not None
        patches = cut_patches(scan, keypoints.take(slice(first, first + BATCH)), up)
        return model.describer(as_cells(patches, model.device))

    if (key := (model, tuple(up), most)) not in scan.memo:
        keypoints = find_keypoints(scan)
        rows = np.flatnonzero(keypoints.framed_by(up))
        keypoints = keypoints.take(sample(rows, most or len(rows)))
        batches = in_parallel(of_batch, range(0, len(keypoints.points), BATCH))
        descriptors = torch.cat([torch.empty(0, DESCRIPTOR_WIDTH, device=model.device), *batches])
        scan.memo[key] = Description(keypoints.points, keypoints.frames(up), descriptors)
    return scan.memo[key]


@serial_torch()
def match(queries: Tensor, others: Tensor) -> np.ndarray:
    """(2, M) rows of (Q, D) queries and of their likeliest (K, D) others, the surest first."""
    batches = in_parallel(lambda batch: _likeliest(batch, others), queries.split(BATCH // 2))
    scores, columns = map(torch.cat, zip(*batches, strict=True))
    # A blank wall resembles everything, so a match counts by how far it stands out.
    margins = (scores - scores[:, -1:])[:, :MATCHES_A_QUERY]
    order = margins.flatten().argsort(descending=True, stable=True)
    rows = torch.stack([order // margins.shape[1], columns[:, :MATCHES_A_QUERY].flatten()[order]])
    return rows.cpu().numpy()


def _likeliest(queries: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """(Q, 12) cosines and rows of `others`. Maxima are far quicker to find than a top twelve."""
    groups = min(GROUPS, len(others))
    padded = nn.functional.pad(others, (0, 0, 0, -len(others) % groups))
    cosines = pointwise(padded, queries).view(1, -1, groups * len(queries))
    rows = argmax_over_points(cosines)
    scores, columns = cosines[0].gather(0, rows).view(groups, -1).T.topk(min(groups, 12))
    rows = rows.view(groups, -1).T.gather(1, columns) * groups + columns
    return scores, rows.clamp(max=len(others) - 1)


def consensus(
    points: list[np.ndarray], frames: list[np.ndarray], voxel: float, levelled: bool
) -> Proposals:
    """Distinct poses from the source's and the target's (M, 3) points and (M, 3, 3) frames."""
    normals = [frame[:, 0] for frame in frames]
    turns = (frames[1][:SEEDS].mT @ frames[0][:SEEDS]).astype(np.float32)
    columns = np.ascontiguousarray(np.hstack([*points, *normals]).T, np.float32)
    columns[:6] /= LENGTH_TOLERANCE * voxel
    agree, votes = np.empty((len(turns), len(points[0])), bool), np.empty(len(turns), int)
    in_parts(
        lambda seeds: _vote(columns, turns, seeds.start, seeds.stop, agree, votes), len(turns), 200
    )
    members, votes = _clusters(agree, votes)
    # The tips of the normals hold the rotation where the points are few or in a row.
    source, target = (
        np.concatenate([each[members], (each + 4 * voxel * normal)[members]], 1)
        for each, normal in zip(points, normals, strict=True)
    )
    weights = present = np.tile(members >= 0, 2).astype(float)
    for scale in (4, 2, 1, 1):
        poses = se3.fit(source, target, weights, levelled)
        misses = (se3.apply(poses, source) - target) / (scale * voxel)
        weights = present / (1 + np.einsum("pni,pni->pn", misses, misses)) ** 2
    return Proposals(poses, votes)


def _clusters(agree: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(P, MEMBERS) matches around the best of the (S,) seeds, padded with -1, and (P,) how many."""
    members, tallies = np.full((CLUSTERS, MEMBERS), -1), list[int]()
    while len(tallies) < CLUSTERS and votes[seed := votes.argmax()]:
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
