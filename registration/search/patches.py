"""Keypoints, and the patches around them that the descriptor looks at.

A patch's frame is its normal and an up axis. Any direction serves as that, so long as it is the
same in both scans. Without one, a patch is tried at several turns about its normal. The sizes here
are the ones that the weights were trained on.
"""

from typing import NamedTuple

import numpy as np
import torch

from ...backbones import Cells
from ...backbones.heads.describer import PATCH_CHANNELS
from ...backbones.ops.compiled import helper, kernel
from ..geometry.neighbours import neighbours
from ..preprocess.reflectance import standardised
from ..preprocess.scan import Scan

KEYPOINT_SPACING = 2.0
FACING_RADIUS = 4.0
SIZES = ((1.5, 8.0, 96), (5.0, 20.0, 64))  # each patch's level, radius and number of points
CONTRAST_SIZE = 2.0, 10.0, 96
STEEPEST = 0.9  # the cosine between normal and up beyond which they make no frame
TURNS = 12  # about the normal, at which a patch with no up axis is tried
NO_SLOPE = 2.0  # no cosine: it tells the descriptor that the turn is only roughly right
QUIETEST = 2e-4  # relief below this share of the radius is noise, and is not amplified


class Frames(NamedTuple):
    """Keypoints with their local reference frames."""

    points: np.ndarray  # (K, 3)
    axes: np.ndarray  # (K, 3, 3) with the rows normal, sideways and upwards
    slopes: np.ndarray  # (K,) cosines between the normal and the up axis

    def take(self, rows: np.ndarray | slice) -> "Frames":
        return Frames(self.points[rows], self.axes[rows], self.slopes[rows])

    def mirrored(self) -> "Frames":
        """Left-handed, so that the patches are those of the scan's mirror image."""
        return self._replace(axes=self.axes * [[1], [-1], [1]])


class Keypoints(NamedTuple):
    points: np.ndarray  # (K, 3)
    normals: np.ndarray  # (K, 3)

    def take(self, rows: np.ndarray | slice) -> "Keypoints":
        return Keypoints(self.points[rows], self.normals[rows])

    def framed_by(self, up: np.ndarray) -> np.ndarray:
        """(K,) whether each has a frame with the (3,) direction `up`."""
        return np.abs(self.normals @ up) < STEEPEST

    def upright(self, up: np.ndarray) -> Frames:
        return Frames(self.points, self._axes(up), self.normals @ up)

    def towards(self, directions: np.ndarray) -> Frames:
        """With no common up axis: each leans to its own of (K, 3) directions."""
        return Frames(self.points, self._axes(directions), np.full(len(self.points), NO_SLOPE))

    def turned(self, angles: np.ndarray) -> Frames:
        """The same at (K,) angles about the normals, from an arbitrary start."""
        _, sideways, upwards = self._axes(np.eye(3)[np.abs(self.normals).argmin(1)]).swapaxes(0, 1)
        return self.towards(np.cos(angles)[:, None] * upwards + np.sin(angles)[:, None] * sideways)

    def _axes(self, up: np.ndarray) -> np.ndarray:
        upwards = up - np.vecdot(self.normals, up)[:, None] * self.normals
        upwards /= np.linalg.norm(upwards, axis=1, keepdims=True)
        return np.stack([self.normals, np.cross(upwards, self.normals), upwards], 1)


def find_keypoints(scan: Scan) -> Keypoints:
    if "keypoints" not in scan.memo:
        scan.memo["keypoints"] = _keypoints(scan)
    return scan.memo["keypoints"]


def _keypoints(scan: Scan) -> Keypoints:
    level = scan.level(KEYPOINT_SPACING)
    points = level.points[level.areas > 1]
    around = neighbours(level.grid, points, FACING_RADIUS * scan.voxel, 32)
    facing = np.zeros_like(points)
    _add_normals(level.points, level.normals, level.areas, points, around, scan.voxel, facing)
    lengths = np.sqrt(np.einsum("ij,ij->i", facing, facing))
    return Keypoints(points, facing / (lengths[:, None] + 1e-30)).take(lengths > 0)


def cut_patches(scan: Scan, frames: Frames) -> list[np.ndarray]:
    """For each size, (K, N, PATCH_CHANNELS) float32. Padding lies outside the unit ball."""
    patches = []
    for voxels, radius, count in SIZES:
        level, reach = scan.level(voxels), radius * scan.voxel
        around = neighbours(level.grid, frames.points, reach, count)
        patch = np.empty((*around.shape, PATCH_CHANNELS), np.float32)
        rows = np.empty((PATCH_CHANNELS + 7, count), np.float32)
        _fill(level.points, level.normals, around, *frames, reach, rows, patch)
        patches.append(patch)
    return patches


def cut_contrast_patches(scan: Scan, frames: Frames) -> list[np.ndarray]:
    """The same for reflectance, in one size: (K, N, 4) positions and contrast."""
    assert scan.reflectance is not None
    voxels, radius, count = CONTRAST_SIZE
    (grid, values), reach = scan.reflectance.level(voxels), radius * scan.voxel
    around = neighbours(grid, frames.points, reach, count)
    offsets = grid.points.take(around, axis=0) - frames.points[:, None]
    patch = np.empty((*around.shape, 4), np.float32)
    patch[..., :3] = offsets @ (frames.axes.mT / reach)
    patch[..., 3] = standardised(values.take(around), around >= 0)[0]
    patch[around < 0] = 1
    return [patch]


def as_cells(patches: list[np.ndarray], device: torch.device) -> list[Cells]:
    tensors = [torch.from_numpy(patch).to(device) for patch in patches]
    return [Cells(points, points[..., 0] < 1, faded=True) for points in tensors]


@kernel
def _add_normals(
    points: np.ndarray,
    normals: np.ndarray,
    areas: np.ndarray,
    centres: np.ndarray,
    around: np.ndarray,
    voxel: float,
    sums: np.ndarray,
) -> None:
    """Onto (K, 3) `sums`, those around each centre, faded with distance."""
    for k in range(len(centres)):
        for n in range(around.shape[1]):
            i = around[k, n]
            if i >= 0:
                fade = (FACING_RADIUS * voxel) ** 2
                for axis in range(3):
                    fade -= (points[i, axis] - centres[k, axis]) ** 2
                for axis in range(3):
                    sums[k, axis] += fade * areas[i] * normals[i, axis]


@kernel
def _fill(
    points: np.ndarray,
    normals: np.ndarray,
    around: np.ndarray,
    centres: np.ndarray,
    frames: np.ndarray,
    slopes: np.ndarray,
    radius: float,
    rows: np.ndarray,
    patches: np.ndarray,
) -> None:
    """Each patch is made in `rows`, a channel to a row, so that the loops are vectorised."""
    count = around.shape[1]
    for k in range(len(centres)):
        for n in range(count):
            i = np.uint32(max(around[k, n], 0))
            for axis in range(3):
                rows[8 + axis, n] = (points[i, axis] - centres[k, axis]) / radius
                rows[11 + axis, n] = normals[i, axis]
        for channel in range(6):
            axis, first = channel % 3, np.uint32(8 + channel // 3 * 3)
            a, b, c = (
                np.float32(frames[k, axis, 0]),
                np.float32(frames[k, axis, 1]),
                np.float32(frames[k, axis, 2]),
            )
            for n in range(count):
                turned = a * rows[first, n] + b * rows[first + 1, n] + c * rows[first + 2, n]
                rows[channel, n] = turned if around[k, n] >= 0 else np.float32(1)
        _add_relief(rows)
        for n in range(count):
            for channel in range(7):
                patches[k, n, channel] = rows[channel, n]
            patches[k, n, 7] = slopes[k]


@helper
def _add_relief(rows: np.ndarray) -> None:
    """Row 6: the height over a fitted quadric, in units of its own RMS. Later rows are scratch.

    This makes a centimetre of shotcrete as plain to the network as a metre of rock.
    """
    count, zero, one = rows.shape[1], np.float32(0), np.float32(1)
    for n in range(count):
        x, y, z = rows[0, n], rows[1, n], rows[2, n]
        # Surfaces that face another way, such as the floor below a wall, are not its relief.
        weight = max(one - x * x - y * y - z * z, zero) * max(rows[3, n] - np.float32(0.6), zero)
        rows[7, n] = np.sqrt(weight)
    for n in range(count):
        rows[8, n], rows[9, n], rows[10, n] = (
            rows[7, n],
            rows[7, n] * rows[1, n],
            rows[7, n] * rows[2, n],
        )
    for n in range(count):
        rows[11, n], rows[12, n] = rows[9, n] * rows[1, n], rows[9, n] * rows[2, n]
        rows[13, n], rows[14, n] = rows[10, n] * rows[2, n], rows[7, n] * rows[0, n]
    total = squares = zero
    for first in range(8, 15):  # Gram-Schmidt leaves the weighted misfit in the last row
        squares = np.float32(1e-9)
        for n in range(count):
            squares += rows[first, n] * rows[first, n]
        total = squares if first == 8 else total
        for later in range(first + 1, 15):
            shared = zero
            for n in range(count):
                shared += rows[first, n] * rows[later, n]
            shared /= squares + np.float32(1e-5) * total
            for n in range(count):
                rows[later, n] -= shared * rows[first, n]
    gain, most = np.float32(0.5 / (np.sqrt(squares / total) + QUIETEST)), np.float32(1.5)
    for n in range(count):
        rows[6, n] = min(max(gain * rows[14, n] / rows[7, n], -most), most) if rows[7, n] else zero
