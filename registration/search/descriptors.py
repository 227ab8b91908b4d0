"""Candidate poses from patches that look alike and agree on where they are."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...backbones import Model
from ...backbones.heads.describer import DESCRIPTOR_WIDTH
from ...backbones.ops.pointwise import argmax_over_points, pointwise
from ..geometry.threads import serial_torch, tensors_in_parallel
from ..preprocess.pair import Pair
from ..preprocess.scan import Scan
from ..preprocess.up_axis import up_axis_pairs
from .consensus import Proposals, consensus
from .patches import Keypoints, as_cells, cut_patches, find_keypoints

QUERIES = 1000  # keypoints of the smaller scan; the larger one keeps all of its own
GLIMPSE = 700, 400  # keypoints of the larger and the smaller scan, that are enough if...
ONE_SIDED = 0.33  # ...no other pose gets this share of the winner's votes
WORTH_A_GLIMPSE = 3000  # points of the surface
GOLDEN = (5**0.5 - 1) / 2  # its multiples order keypoints so that the first few are spread evenly
MATCHES_A_QUERY = 3
BATCH = 400  # patches described at once; few enough to stay in a CPU's cache
GROUPS = 96  # of keypoints, each of which offers a query its best


class Description(NamedTuple):
    points: np.ndarray  # (K, 3) keypoints
    frames: np.ndarray  # (K, 3, 3)
    descriptors: Tensor  # (K, D) unit vectors


def propose(model: Model, pair: Pair) -> Iterator[Proposals]:
    """Proposals for each reference direction in turn, worked out only when asked for."""
    references = up_axis_pairs(pair.source, pair.target, pair.levelled)
    if min(len(pair.source.flat), len(pair.target.flat)) > WORTH_A_GLIMPSE:
        glimpse = next(_tiers(model, pair, references[0], GLIMPSE), None)
        if glimpse and glimpse.contested(pair, glimpse.poses[0]) < ONE_SIDED:
            yield glimpse
    for ups in references:
        yield from _tiers(model, pair, ups, (None, QUERIES))


def _tiers(
    model: Model, pair: Pair, ups: tuple[np.ndarray, np.ndarray], counts: tuple[int | None, int]
) -> Iterator[Proposals]:
    """From so many keypoints of the larger scan and of the smaller."""
    order = 1 if len(pair.target.flat) < len(pair.source.flat) else -1
    jobs = zip((pair.source, pair.target)[::order], ups[::order], counts, strict=True)
    larger, smaller = tensors_in_parallel(lambda job: describe(model, *job), list(jobs))
    if min(len(larger.points), len(smaller.points)) >= 3:
        rows = match(smaller.descriptors, larger.descriptors)[::-order]
        sides = list(zip((larger, smaller)[::order], rows, strict=True))
        points = [side.points[row] for side, row in sides]
        yield from consensus(
            points, [side.frames[row] for side, row in sides], pair.voxel, pair.levelled
        )


def describe(model: Model, scan: Scan, up: np.ndarray, most: int | None = None) -> Description:
    """The keypoints that the (3,) direction `up` gives a frame, or `most` of them, evenly spread.

    The scan remembers them, and asking for more describes only the rest.
    """

    @torch.no_grad()
    def of_batch(rows: np.ndarray) -> Tensor:
        assert model.describer is not None
        patches = cut_patches(scan, keypoints.take(rows), up)
        return model.describer(as_cells(patches, model.device))

    if (key := (model, tuple(up))) not in scan.memo:
        keypoints = find_keypoints(scan)
        rows = np.flatnonzero(keypoints.framed_by(up))
        keypoints = keypoints.take(rows[(np.arange(len(rows)) * GOLDEN % 1).argsort()])
        nothing = torch.empty(0, DESCRIPTOR_WIDTH, device=model.device)
        scan.memo[key] = Description(keypoints.points, keypoints.frames(up), nothing)
    points, frames, descriptors = scan.memo[key]
    keypoints = Keypoints(points[:most], frames[:most, 0])
    if len(missing := np.arange(len(descriptors), len(keypoints.points))):
        batches = np.array_split(missing, math.ceil(len(missing) / BATCH))
        descriptors = torch.cat([descriptors, *tensors_in_parallel(of_batch, batches)])
        scan.memo[key] = Description(points, frames, descriptors)
    return Description(points[:most], frames[:most], descriptors[:most])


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
