"""Keypoints, and the patches around them that the descriptor looks at.

A patch's frame is its normal and a reference direction, "up". Any direction serves, so long as
it is the same in both scans.
"""

from typing import NamedTuple

import numpy as np
import torch

from ..backbones import Cells
from ..backbones.describer import PATCH_CHANNELS
from .compiled import kernel
from .grid import neighbours
from .prepare import Scan

KEYPOINT_SPACING = 2.0
FACING_RADIUS = 4.0
SIZES = ((1.5, 8.0, 96), (5.0, 20.0, 64))  # each patch's level, radius and number of points
STEEPEST = 0.9  # the cosine between normal and up beyond which they make no frame
QUIETEST = 2e-4  # relief below this share of the radius is noise, and is not amplified


class Keypoints(NamedTuple):
    points: np.ndarray  # (K, 3)
    normals: np.ndarray  # (K, 3)

    def take(self, rows: np.ndarray | slice) -> "Keypoints":
        return Keypoints(self.points[rows], self.normals[rows])

    def framed_by(self, up: np.ndarray) -> np.ndarray:
        """(K,) whether each has a frame with the (3,) direction `up`."""
        return np.abs(self.normals @ up) < STEEPEST

    def frames(self, up: np.ndarray) -> np.ndarray:
        """(K, 3, 3) with the rows normal, sideways and upwards."""
        sideways = np.cross(up, self.normals)
        sideways /= np.linalg.norm(sideways, axis=1, keepdims=True)
        return np.stack([self.normals, sideways, np.cross(self.normals, sideways)], 1)


def find_keypoints(scan: Scan) -> Keypoints:
    level = scan.level(KEYPOINT_SPACING)
    points = level.points[level.areas > 1]
    around = neighbours(level.grid, points, FACING_RADIUS * scan.voxel, 32)
    facing = _facing(level.points, level.normals, level.areas, points, around, scan.voxel)
    lengths = np.linalg.norm(facing, axis=1)
    return Keypoints(points, facing / (lengths[:, None] + 1e-30)).take(lengths > 0)


def cut_patches(scan: Scan, keypoints: Keypoints, up: np.ndarray) -> list[np.ndarray]:
    """For each size, (K, N, PATCH_CHANNELS) float32. Padding lies outside the unit ball."""
    frames, patches = keypoints.frames(up), []
    for voxels, radius, count in SIZES:
        level, reach = scan.level(voxels), radius * scan.voxel
        around = neighbours(level.grid, keypoints.points, reach, count)
        patch = np.ones((*around.shape, PATCH_CHANNELS), np.float32)
        patch[..., 7] = (keypoints.normals @ up)[:, None]
        _into_frames(level.points, level.normals, around, keypoints.points, frames, reach, patch)
        _add_relief(patch)
        patches.append(patch)
    return patches


def as_cells(patches: list[np.ndarray], device: torch.device) -> list[Cells]:
    tensors = [torch.from_numpy(patch).to(device) for patch in patches]
    return [Cells(points, points[..., 0] < 1, faded=True) for points in tensors]


@kernel
def _facing(
    points: np.ndarray,
    normals: np.ndarray,
    areas: np.ndarray,
    centres: np.ndarray,
    around: np.ndarray,
    voxel: float,
) -> np.ndarray:
    """(K, 3) the sum of the normals around each centre, faded with distance."""
    sums = np.zeros((len(centres), 3))
    for k in range(len(centres)):
        for i in around[k]:
            if i >= 0:
                fade = (FACING_RADIUS * voxel) ** 2
                for axis in range(3):
                    fade -= (points[i, axis] - centres[k, axis]) ** 2
                for axis in range(3):
                    sums[k, axis] += fade * areas[i] * normals[i, axis]
    return sums


@kernel
def _into_frames(
    points: np.ndarray,
    normals: np.ndarray,
    around: np.ndarray,
    centres: np.ndarray,
    frames: np.ndarray,
    radius: float,
    patches: np.ndarray,
) -> None:
    for k in range(len(centres)):
        for n in range(around.shape[1]):
            i = around[k, n]
            if i < 0:
                break
            for row in range(3):
                offset = normal = 0.0
                for axis in range(3):
                    offset += frames[k, row, axis] * (points[i, axis] - centres[k, axis])
                    normal += frames[k, row, axis] * normals[i, axis]
                patches[k, n, row], patches[k, n, 3 + row] = offset / radius, normal


@kernel
def _add_relief(patches: np.ndarray) -> None:
    """Channel 6: the height over a fitted quadric, in units of its own RMS.

    This makes a centimetre of shotcrete as plain to the network as a metre of rock.
    """
    count = patches.shape[1]
    terms, weights = np.empty((7, count), np.float32), np.empty(count, np.float32)
    for k in range(len(patches)):
        for n in range(count):
            x, y, z = patches[k, n, 0], patches[k, n, 1], patches[k, n, 2]
            # Surfaces that face another way, such as the floor below a wall, are not its relief.
            weights[n] = max(1 - x * x - y * y - z * z, 0) * max(patches[k, n, 3] - 0.6, 0)
            terms[0, n], terms[1, n], terms[2, n], terms[3, n] = 1, y, z, y * y
            terms[4, n], terms[5, n], terms[6, n] = y * z, z * z, x
        total = squares = np.float32(1e-6)
        for first in range(7):  # Gram-Schmidt leaves the misfit in the last row
            squares = np.float32(1e-9)
            for n in range(count):
                squares += weights[n] * terms[first, n] ** 2
            total = squares if first == 0 else total
            for later in range(first + 1, 7):
                shared = np.float32(0)
                for n in range(count):
                    shared += weights[n] * terms[first, n] * terms[later, n]
                shared /= squares + np.float32(1e-5) * total
                for n in range(count):
                    terms[later, n] -= shared * terms[first, n]
        gain = 0.5 / (np.sqrt(squares / total) + QUIETEST)
        for n in range(count):
            patches[k, n, 6] = min(max(gain * terms[6, n], -1.5), 1.5) * (weights[n] > 0)
