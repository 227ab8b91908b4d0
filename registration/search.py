"""Candidate poses from patches that look alike and agree on where they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..backbones import Model
from ..backbones.describer import DESCRIPTOR_WIDTH
from . import se3
from .compiled import kernel
from .patches import as_cells, cut_patches, find_keypoints
from .prepare import Scan
from .reference import reference_pairs
from .voxels import sample

QUERIES = 1000  # keypoints of the smaller scan; the larger one keeps all of its own
MATCHES_A_QUERY = 3
BATCH = 4096  # patches described at once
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
        sides = [
            describe(model, source, source_up, None if asker else QUERIES),
            describe(model, target, target_up, QUERIES if asker else None),
        ]
        if min(len(side.points) for side in sides) < 3:
            continue
        rows = match(sides[asker].descriptors, sides[1 - asker].descriptors)[:: -1 if asker else 1]
        points = [side.points[row] for side, row in zip(sides, rows, strict=True)]
        frames = [side.frames[row] for side, row in zip(sides, rows, strict=True)]
        yield consensus(points, frames, source.voxel, levelled)


@torch.no_grad()
def describe(model: Model, scan: Scan, up: np.ndarray, most: int | None = None) -> Description:
    """The keypoints that the (3,) direction `up` gives a frame, or `most` of them."""
    assert model.describer is not None
    if (key := (model, tuple(up), most)) not in scan.memo:
        keypoints = find_keypoints(scan)
        rows = np.flatnonzero(keypoints.framed_by(up))
        keypoints = keypoints.take(sample(rows, most or len(rows)))
        descriptors = [torch.empty(0, DESCRIPTOR_WIDTH, device=model.device)]
        for first in range(0, len(keypoints.points), BATCH):
            patches = cut_patches(scan, keypoints.take(slice(first, first + BATCH)), up)
            descriptors.append(model.describer(as_cells(patches, model.device)))
        scan.memo[key] = Description(keypoints.points, keypoints.frames(up), torch.cat(descriptors))
    return scan.memo[key]


def match(queries: Tensor, others: Tensor) -> np.ndarray:
    """(2, M) rows of (Q, D) queries and of their likeliest (K, D) others, the surest first."""
    scores, columns = (queries @ others.T).topk(min(len(others), 12))
    # A blank wall resembles everything, so a match counts by how far it stands out.
    margins = (scores - scores[:, -1:])[:, :MATCHES_A_QUERY]
    order = margins.flatten().argsort(descending=True, stable=True)
    rows = torch.stack([order // margins.shape[1], columns[:, :MATCHES_A_QUERY].flatten()[order]])
    return rows.cpu().numpy()


def consensus(
    points: list[np.ndarray], frames: list[np.ndarray], voxel: float, levelled: bool
) -> Proposals:
    """Distinct poses from the source's and the target's (M, 3) points and (M, 3, 3) frames."""
    normals = [np.ascontiguousarray(frame[:, 0]) for frame in frames]
    turns = frames[1][:SEEDS].mT @ frames[0][:SEEDS]
    columns = np.ascontiguousarray(np.hstack(points).T, dtype=np.float32)
    members, votes = _cluster(columns, normals[0], normals[1], turns, LENGTH_TOLERANCE * voxel)
    # The tips of the normals hold the rotation where the points are few or in a row.
    source, target = (
        np.concatenate([each[members], (each + 4 * voxel * normal)[members]], 1)
        for each, normal in zip(points, normals, strict=True)
    )
    weights = present = np.tile(members >= 0, 2).astype(float)
    for scale in (4, 2, 1, 1):
        poses = se3.fit(source, target, weights, levelled)
        misses = np.square(se3.apply(poses, source) - target).sum(-1)
        weights = present / (1 + misses / (scale * voxel) ** 2) ** 2
    return Proposals(poses, votes)


@kernel
def _cluster(
    columns: np.ndarray,
    source_normals: np.ndarray,
    target_normals: np.ndarray,
    turns: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """(P, MEMBERS) matches that agree with a seed match's own rough pose, and (P,) how many.

    `columns` is (6, M): the source's x, y and z, then the target's.
    """
    count, seeds = columns.shape[1], len(turns)
    agree, votes = np.zeros((seeds, count), np.bool_), np.zeros(seeds, np.int64)
    xs, ys, zs, us, vs, ws = columns[0], columns[1], columns[2], columns[3], columns[4], columns[5]
    for i in range(seeds):
        row, slack = agree[i], np.float32(2 * tolerance**2)
        for j in range(count):  # lengths alone first, in a loop that vectorises
            here = (xs[j] - xs[i]) ** 2 + (ys[j] - ys[i]) ** 2 + (zs[j] - zs[i]) ** 2
            there = (us[j] - us[i]) ** 2 + (vs[j] - vs[i]) ** 2 + (ws[j] - ws[i]) ** 2
            row[j] = (here - there) ** 2 <= slack * (here + there)
        for j in map(int, np.nonzero(row)[0]):
            x, y, z = xs[j] - xs[i], ys[j] - ys[i], zs[j] - zs[i]
            miss = facing = 0.0
            for a in range(3):
                turned = turns[i, a, 0] * x + turns[i, a, 1] * y + turns[i, a, 2] * z
                miss += (turned - columns[3 + a, j] + columns[3 + a, i]) ** 2
                for b in range(3):
                    facing += target_normals[j, a] * turns[i, a, b] * source_normals[j, b]
            allowed = tolerance**2 + FRAME_TOLERANCE**2 * (x * x + y * y + z * z)
            row[j] = (miss < allowed) & (facing > 0.85)
            votes[i] += row[j]
    members, tallies = np.full((CLUSTERS, MEMBERS), -1), np.zeros(CLUSTERS, np.int64)
    for cluster in range(CLUSTERS):
        seed, found = int(votes.argmax()), 0
        if votes[seed] == 0:
            return members[:cluster], tallies[:cluster]
        tallies[cluster] = votes[seed]
        for j in range(count):
            if agree[seed, j]:
                if found < MEMBERS:
                    members[cluster, found] = j
                if j < seeds:
                    votes[j] = 0
                found += 1
    return members, tallies
