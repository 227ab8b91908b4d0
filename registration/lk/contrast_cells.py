"""LK's cells on reflectance. The sizes here are the ones that the weights were trained on.

Two scanners sample a wall very differently, and features of their own points would differ for
that alone. So both clouds of a cell have the same points, those of the scan that is sparser there.
As in Lucas and Kanade's pictures, the points stay and a pose slides the contrast across them.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...backbones import Backbone, Cells
from ..geometry import se3
from ..geometry.neighbours import nearest, neighbours
from ..geometry.threads import in_parallel, in_parts
from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from ..preprocess.reflectance import Contrast, standardised
from .cells import as_tensor, cell_radius
from .solver import Linearisation, Problem

WIDE, MIDDLE, NARROW = 2.0, 1.0, 0.5  # the levels that cells are cut from
CELL_POINTS = 64
SPACING = 6.0  # between cells, in voxels of the level...
SMOOTHING = 1.4  # ...as is the radius within which contrast is averaged
MOST_CELLS = {WIDE: 48, MIDDLE: 192, NARROW: 512}  # those where the sparser scan is densest
ALIKE_RADIUS = 16.0  # voxels; wide, so that a cell is not chosen for its own noise
ALIKE_SHARE = 0.25  # of the agreement in the best tenth of the overlap
DIFFERENCE = 0.02  # cell radii, over which the Jacobian is taken


@dataclass(frozen=True)
class ContrastProblem(Problem):
    """Each point has its contrast as a fourth channel."""

    places: Tensor  # (P, K, N, 3) the points in their cell's own frame, whose x is its normal
    gradients: Tensor  # (P, K, N, 3) of the contrast in the target's frame, from the denser scan
    twists: Tensor  # (P, F, 6) the only motions to solve for; each moves the cells by a radius

    def source_cells(self, poses: Tensor) -> Cells:
        moved = se3.apply(poses[:, None].to(self.source), self.source[..., :3])
        return self._slid(self.source[..., 3], moved - self.target[..., :3])

    def target_cells(self) -> Cells:
        return self._slid(self.target[..., 3], torch.zeros_like(self.gradients))

    def linearised(self, backbone: Backbone, levelled: bool) -> Linearisation:
        template, count = self.target_cells(), self.twists.shape[1]
        graph, columns = backbone.build_graph(template), []
        features = backbone.encode(template, graph)
        for twist in self.twists[:, :, None, None].unbind(1):
            motions = torch.linalg.cross(twist[..., :3], self.target[..., :3]) + twist[..., 3:]
            slid = self._slid(self.target[..., 3], DIFFERENCE * motions)
            columns.append((backbone.encode(slid, graph) - features) / DIFFERENCE)
        jacobian = torch.stack(columns, -1).view(len(self.twists), -1, count)
        free = torch.eye(count).to(jacobian)
        return Linearisation(features.view(len(jacobian), -1), jacobian, free, self.twists)

    def _slid(self, contrast: Tensor, motions: Tensor) -> Cells:
        contrast = contrast - (self.gradients * motions).sum(-1)
        points = torch.cat([self.places, contrast[..., None]], -1)
        return Cells(points.flatten(0, 1), self.target_present.flatten(0, 1), faded=True)


def contrast_problem(
    pair: Pair,
    poses: np.ndarray,
    twists: np.ndarray,
    level: float,
    cells: int,
    device: torch.device,
) -> ContrastProblem:
    """To move (P, 4, 4) poses along their (P, 6, F) twists, which move points by one length."""
    radius = cell_radius(pair.target, level)
    cut = in_parallel(lambda pose: _cells(pair, pose, level, cells), list(poses))
    centres, ours, theirs, places, gradients, present = map(np.stack, zip(*cut, strict=True))
    scale, mask = [radius, radius, radius, 1], torch.from_numpy(present).to(device)
    return ContrastProblem(
        as_tensor(ours / scale, device),
        mask,
        as_tensor(theirs / scale, device),
        mask,
        as_tensor(centres / radius, device),
        faded=True,
        places=as_tensor(places / radius, device),
        gradients=as_tensor(gradients * radius, device),
        twists=as_tensor(twists.mT * [radius, radius, radius, 1, 1, 1], device),
    )


def _cells(pair: Pair, pose: np.ndarray, level: float, count: int) -> list[np.ndarray]:
    """The arrays of one pose's problem, padded to `count` cells."""
    centres = _centres(pair, pose, level, count)
    parts = in_parts(lambda rows: _cut(pair, pose, level, centres[rows]), len(centres), 96)
    missing = count - len(centres)
    return [
        np.concatenate([*arrays, np.zeros((missing, *arrays[0].shape[1:]), arrays[0].dtype)])
        for arrays in zip(*parts, strict=True)
    ]


def _cut(pair: Pair, pose: np.ndarray, level: float, centres: np.ndarray) -> list[np.ndarray]:
    """Those of the cells at (K, 3) centres."""
    assert pair.reflectance is not None
    points, present, target_is_sparser = _shared_points(pair, pose, level, centres)
    places, radius = (
        (se3.apply(np.linalg.inv(pose), points), points),
        SMOOTHING * level * pair.voxel,
    )
    samples = np.full((2, *present.shape, 4), np.nan)  # the contrast and its gradient
    for side, scan in enumerate(pair.reflectance):
        samples[side, present] = scan.level(level / 2).with_gradients(places[side][present], radius)
    present = np.isfinite(samples[..., 0]).all(0)
    contrast, gains = standardised(samples[..., 0], present)
    ours, theirs = np.where(present[..., None], samples[..., 1:], 0) * gains[..., None, None]
    gradients = np.where(target_is_sparser[:, None, None], ours @ pose[:3, :3].T, theirs)
    clouds = np.concatenate([places, contrast[..., None]], -1)
    offsets = (points - centres[:, None]) * present[..., None]
    local = offsets @ np.linalg.eigh(offsets.mT @ offsets).eigenvectors
    return [centres, *clouds, local, gradients, present]


def _centres(pair: Pair, pose: np.ndarray, level: float, count: int) -> np.ndarray:
    """(K, 3) at most `count` places where both scans are dense, and agree."""
    assert pair.reflectance is not None
    source, target = pair.reflectance
    radius, inverse = cell_radius(pair.target, level), np.linalg.inv(pose)
    coarse, other = (scan.level(SPACING * level).grid for scan in (target, source))
    found = nearest(other, se3.apply(inverse, coarse.points), radius)
    usable = (found >= 0) & (pair.stable(coarse.points) if pair.stable else True)
    usable[usable] = _alike(pair, pose, coarse.points[usable])
    counts = np.minimum(coarse.weights, other.weights[found]) * usable
    densest = np.argsort(-counts, kind="stable")[: min(usable.sum(), MOST_CELLS[level])]
    return coarse.points[sample(np.sort(densest), count)]


def _shared_points(
    pair: Pair, pose: np.ndarray, level: float, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(K, N, 3) points around the centres, which are present, and (K,) which are the target's."""
    assert pair.reflectance is not None
    radius, inverse = cell_radius(pair.target, level), np.linalg.inv(pose)
    ours, theirs = (scan.level(level).grid for scan in pair.reflectance)
    rows = np.stack(
        [
            neighbours(ours, se3.apply(inverse, centres), radius, CELL_POINTS),
            neighbours(theirs, centres, radius, CELL_POINTS),
        ]
    )
    sparser = (rows >= 0).sum(2).argmin(0)
    points = np.where(
        sparser[:, None, None],
        theirs.points.take(rows[1], 0),
        se3.apply(pose, ours.points.take(rows[0], 0)),
    )
    return points, rows[sparser, np.arange(len(centres))] >= 0, sparser > 0


def _alike(pair: Pair, pose: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(K,) whether the scans agree around (K, 3) places. A new coat would only add noise."""
    assert pair.reflectance is not None
    ours, theirs = (scan.level(WIDE) for scan in pair.reflectance)
    points = se3.apply(pose, ours.grid.points)
    products = ours.values * theirs.around(points, SMOOTHING * WIDE * pair.voxel)
    shared, radius = np.isfinite(products), ALIKE_RADIUS * pair.voxel
    agreement = np.nan_to_num(
        Contrast.of(points[shared], products[shared], radius / 2).around(places, radius)
    )
    return agreement > ALIKE_SHARE * np.quantile(np.r_[0, agreement], 0.9)
