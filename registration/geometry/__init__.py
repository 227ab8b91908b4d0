"""Rigid motions, voxels, neighbours and planes: what every stage is built from."""

from . import se3
from .neighbours import build_grid, nearest
from .planes import fit_planes
from .threads import in_parallel
from .voxels import WANTED_VOXELS, choose_voxel, middle, sample, voxelise

__all__ = [
    "WANTED_VOXELS",
    "build_grid",
    "choose_voxel",
    "fit_planes",
    "in_parallel",
    "middle",
    "nearest",
    "sample",
    "se3",
    "voxelise",
]
