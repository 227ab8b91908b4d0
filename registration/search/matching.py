"""Matching descriptors by their cosines."""

import numpy as np
import torch
from torch import Tensor, nn

from ...backbones.ops.pointwise import argmax_over_points, pointwise
from ..geometry.threads import serial_torch, tensors_in_parallel

CPU_BATCH, GPU_BATCH = 400, 2000  # queries
GROUPS = 96  # of keypoints, each of which offers a query its best


@serial_torch()
def match(queries: Tensor, others: Tensor, per_query: int, turns: int = 1) -> np.ndarray:
    """(2, M) rows of (Q, D) queries and of their likeliest (K, D) others, the surest first.

    Each run of `turns` rows is one keypoint's, and counts as one query.
    """
    parts = queries.split(CPU_BATCH if queries.is_cpu else GPU_BATCH)
    batches = tensors_in_parallel(lambda part: _likeliest(part, others), parts)
    scores, columns = map(torch.cat, zip(*batches, strict=True))
    offered = scores.shape[1]
    places = torch.arange(scores.numel(), device=scores.device).view(-1, turns * offered)
    scores, best = scores.reshape(places.shape).topk(offered)
    # A blank wall resembles everything, so a match counts by how far it stands out.
    margins = (scores - scores[:, -1:])[:, :per_query]
    order = margins.flatten().argsort(descending=True, stable=True)
    places = places.gather(1, best[:, :per_query]).flatten()[order]
    return torch.stack([places // offered, columns.flatten()[places]]).cpu().numpy()


def _likeliest(queries: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """(Q, 12) cosines and rows of `others`. Maxima are far quicker to find than a top twelve."""
    groups = min(GROUPS, len(others))
    padded = nn.functional.pad(others, (0, 0, 0, -len(others) % groups))
    cosines = pointwise(padded, queries).view(1, -1, groups * len(queries))
    rows = argmax_over_points(cosines)
    scores, columns = cosines[0].gather(0, rows).view(groups, -1).T.topk(min(groups, 12))
    rows = rows.view(groups, -1).T.gather(1, columns) * groups + columns
    return scores, rows.clamp(max=len(others) - 1)
