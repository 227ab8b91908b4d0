"""The search from above, for scans from the air: every heading and shift of two height maps.

Patches need normals, and foliage has none that two flights agree on. The canopy's height stays.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..geometry import se3
from ..geometry.threads import tensors_in_parallel
from ..hypotheses import Hypotheses
from ..preprocess.pair import Pair
from ..preprocess.scan import Scan
from .consensus import by_votes

LEVEL = 0.7  # the cosine of the steepest roof
RADIUS = 36  # cells, of the smaller map at most
HEADINGS = 150  # so the rim moves by one and a half cells from each to the next
MOST_CELLS = 400  # across the larger map
WINDOW = 5  # cells, across which heights are compared
QUIETEST = 0.02  # cells: relief below this is noise, and is not amplified
BATCH = 10  # headings
BLOCK = 8  # cells. Each block of shifts offers its best, so that whatever repeats splits the votes


class HeightMap(NamedTuple):
    corner: np.ndarray  # (2,) of the first cell
    heights: Tensor  # (X, Y) of the highest point in each cell, or NaN
    contrast: Tensor  # (X, Y) those less their surroundings', in units of the relief there

    @classmethod
    def of(cls, points: np.ndarray, cell: float) -> "HeightMap":
        """From (N, 3) points."""
        corner = points[:, :2].min(0)
        rows = ((points[:, :2] - corner) / cell).astype(int)
        tops = np.full(rows.max(0) + 1, np.nan)
        np.fmax.at(tops, tuple(rows.T), points[:, 2])
        heights = torch.from_numpy(tops)
        relief = (heights - _local_means(heights)) / cell
        contrast = relief / (_local_means(relief**2) + QUIETEST**2).sqrt()
        return cls(corner, heights, contrast.nan_to_num().float())


def seen_from_above(pair: Pair) -> bool:
    """Whether a sensor moved, and both scans show mostly ground and roofs."""
    cosines = (np.abs(scan.surface.normals[scan.flat, 2]) for scan in (pair.source, pair.target))
    return not pair.oriented and all(4 * np.sum(each > LEVEL) > 3 * len(each) for each in cosines)


def search_from_above(pair: Pair) -> Hypotheses:
    """The few level poses at which the maps correlate best. Each cell has a vote."""
    order = pair.larger_first
    larger, smaller = (pair.source, pair.target)[::order]
    radius = np.linalg.norm(smaller.surface.points[:, :2], axis=1).max()
    width = np.ptp(larger.surface.points[:, :2], axis=0).max()
    cell = max(pair.voxel, radius / RADIUS, width / MOST_CELLS)
    fixed, moving = (HeightMap.of(_points_near_surface(scan), cell) for scan in (larger, smaller))
    rows = moving.heights.isfinite().nonzero(as_tuple=True)
    tops = np.c_[moving.corner + cell * (np.transpose(rows) + 0.5), moving.heights[rows]]
    turns = se3.exp(np.outer(np.arange(HEADINGS) * 2 * np.pi / HEADINGS, np.eye(6)[2]))
    places = torch.from_numpy(se3.apply(turns, tops)[..., :2] / cell).round().long()
    count = pair.config.search.tiers[0]
    votes, headings, shifts = _peaks(fixed.contrast, moving.contrast[rows], places, count)
    if votes[0] <= 0:  # as on a perfect plane
        return Hypotheses()
    poses = turns[headings]
    poses[:, :2, 3] = fixed.corner + cell * (shifts + 0.5)
    poses[:, 2, 3] = _rises(fixed, se3.apply(poses, tops), cell)
    return by_votes(pair, np.linalg.inv(poses) if order == 1 else poses, votes)


def _points_near_surface(scan: Scan) -> np.ndarray:
    """(N, 3) without strays beyond the surface's bounds."""
    points, bounds = scan.fine.points, scan.surface.points
    inside = (points > bounds.min(0) - scan.voxel) & (points < bounds.max(0) + scan.voxel)
    return points[inside.all(1)]


def _local_means(values: Tensor) -> Tensor:
    """(X, Y) over each cell's window, leaving out NaN."""
    both = torch.stack([values.nan_to_num(), values.isfinite().to(values)])
    sums, counts = nn.functional.avg_pool2d(both, WINDOW, 1, WINDOW // 2)
    return sums / counts


def _peaks(image: Tensor, values: Tensor, places: Tensor, count: int) -> tuple[np.ndarray, ...]:
    """The `count` highest correlations of an (X, Y) image with (N,) values at (H, N, 2) cells.

    Gives those in falling order, their headings' rows, and their (count, 2) shifts in cells.
    """
    reach = int(places.abs().max()) + 1
    shape = [-(-(side + 2 * reach) // 16) * 16 for side in image.shape]  # so that nothing wraps
    spectrum = torch.fft.rfft2(image, shape)

    def of_batch(cells: Tensor) -> tuple[Tensor, Tensor]:
        rows = cells[..., 0] % shape[0] * shape[1] + cells[..., 1] % shape[1]
        turned = image.new_zeros(len(rows), shape[0] * shape[1])
        turned.scatter_add_(1, rows, values.expand_as(rows))
        product = spectrum * torch.fft.rfft2(turned.unflatten(1, shape)).conj()
        correlations = torch.fft.irfft2(product, shape)
        return nn.functional.max_pool2d(correlations, BLOCK, return_indices=True)

    batches = tensors_in_parallel(of_batch, places.split(BATCH))
    peaks, at = map(torch.cat, zip(*batches, strict=True))
    votes, best = peaks.flatten().topk(count)
    shifts = np.transpose(np.unravel_index(at.flatten()[best].numpy(), shape))
    return votes.numpy(), best.numpy() // peaks[0].numel(), (shifts + reach) % shape - reach


def _rises(fixed: HeightMap, tops: np.ndarray, cell: float) -> np.ndarray:
    """(P,) the median heights of a map over (P, N, 3) points."""
    heights = np.pad(fixed.heights.numpy(), 1, constant_values=np.nan)
    rows = ((tops[..., :2] - fixed.corner) // cell + 1).astype(int)
    x, y = np.moveaxis(rows.clip(0, np.subtract(heights.shape, 1)), -1, 0)
    return torch.from_numpy(heights[x, y] - tops[..., 2]).nanmedian(1).values.nan_to_num().numpy()
