"""Candidate poses from patches that look alike and agree on where they are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..backbones import Model
from ..backbones.describer import DESCRIPTOR_WIDTH
from ..backbones.pointwise import argmax_over_points, pointwise
from .consensus import Proposals, consensus
from .parallel import serial_torch, tensors_in_parallel
from .patches import as_cells, cut_patches, find_keypoints
from .prepare import Scan
from .reference import reference_pairs
from .voxels import sample

QUERIES = 1000  # keypoints of the smaller scan; the larger one keeps all of its own
MATCHES_A_QUERY = 3
BATCH = 352  # patches described at once; few enough to stay in a CPU's cache
GROUPS = 96  # of keypoints, each of which offers a query its best


class Description(NamedTuple):
    points: np.ndarray  # (K, 3) keypoints
    frames: np.ndarray  # (K, 3, 3)
    descriptors: Tensor  # (K, D) unit vectors


def propose(model: Model, source: Scan, target: Scan, levelled: bool) -> Iterator[Proposals]:
    """Proposals for each reference direction in turn, worked out only when asked for."""
    order = 1 if len(target.flat) < len(source.flat) else -1  # the larger scan first
    for ups in reference_pairs(source, target, levelled):
        jobs = zip((source, target)[::order], ups[::order], (None, QUERIES), strict=True)
        larger, smaller = tensors_in_parallel(lambda job: describe(model, *job), list(jobs))
        if min(len(larger.points), len(smaller.points)) < 3:
            continue
        sides = (larger, smaller)[::order]
        rows = match(smaller.descriptors, larger.descriptors)[::-order]
        points = [side.points[row] for side, row in zip(sides, rows, strict=True)]
        frames = [side.frames[row] for side, row in zip(sides, rows, strict=True)]
        yield from consensus(points, frames, source.voxel, levelled)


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
        batches = tensors_in_parallel(of_batch, range(0, len(keypoints.points), BATCH))
        descriptors = torch.cat([torch.empty(0, DESCRIPTOR_WIDTH, device=model.device), *batches])
        scan.memo[key] = Description(keypoints.points, keypoints.frames(up), descriptors)
    return scan.memo[key]


@serial_torch()
def match(queries: Tensor, others: Tensor) -> np.ndarray:
    """(2, M) rows of (Q, D) queries and of their likeliest (K, D) others, the surest first."""
    batches = tensors_in_parallel(lambda batch: _likeliest(batch, others), queries.split(BATCH))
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
