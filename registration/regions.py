"""Parts of the target that the user names, as boxes or as clouds."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data import Cloud, InputError
from ..data.cloud import bounds
from .geometry.voxels import middle, sample
from .inputs import FARTHEST, as_array
from .preprocess.streaming import Condensed, load, voxels_of

Mask = Callable[[np.ndarray], np.ndarray]  # which of (M, 3) places are inside, as (M,) bool
Region = np.ndarray | Cloud  # a box is its (2, 3) lowest and highest corner

SHAPES = "a box of six numbers (two opposite corners), an (N, 3) cloud or its file"
DETAIL = 0.25  # voxels, to which a cloud is thinned
SPACING_NEIGHBOUR = 4  # the distance to it spans the gaps in a grid, or between random points
AT_ONCE = 100_000  # points


def as_regions(given: Any, role: str) -> list[Region]:
    """From None, one region or a sequence of them."""
    if given is None:
        return []
    if isinstance(given, str | PathLike):
        given = load(Path(given), intensity=False)
    if isinstance(given, Condensed):
        return [given]
    complaint, path = f"{role} takes {SHAPES}", getattr(given, "path", None)
    try:
        numbers = as_array(getattr(given, "points", given), complaint)
    except InputError:
        if not isinstance(given, Sequence):
            raise
    else:
        if numbers.shape in ((6,), (2, 3)) and not hasattr(given, "points"):
            corners = np.sort(numbers.reshape(2, 3), axis=0)
            if not (corners[0] < corners[1]).all():  # NaN fails this too
                raise InputError(f"{role}: a box's two corners must differ in x, in y and in z")
            return [corners]
        if numbers.shape[1:] == (3,):
            return [Cloud(numbers[(np.abs(numbers) < FARTHEST).all(1)], path=path)]
        if numbers.ndim < 2 and numbers.shape != (0,):
            raise InputError(complaint)
    return [region for each in given for region in as_regions(each, role)]


def mask_of(regions: list[Region], target: Cloud, voxel: float, role: str) -> Mask | None:
    """Of all the regions together, in the target's file. Each must hold some of its points."""
    masks = [
        _near(each, voxel) if isinstance(each, Cloud) else partial(_in_box, each)
        for each in regions
    ]
    parts = [part.points[:, :3] for part in target.parts] if isinstance(target, Condensed) else []
    for number, (region, mask) in enumerate(zip(regions, masks, strict=True), 1):
        if not any(_holds_any(mask, points) for points in [target.points, *parts]):
            name = getattr(region, "path", None) or f"region {number}"
            raise InputError(
                f"{role}: {name} holds none of the target's points; "
                "give it in the target's coordinates"
            )
    return (lambda places: np.any([mask(places) for mask in masks], axis=0)) if masks else None


def _holds_any(mask: Mask, points: np.ndarray) -> bool:
    """An even part of the points at a time, as the first nearly always tells."""
    stride = len(points) // AT_ONCE + 1
    return any(mask(points[first::stride]).any() for first in range(stride))


def _in_box(corners: np.ndarray, places: np.ndarray) -> np.ndarray:
    return ((corners[0] <= places) & (places <= corners[1])).all(1)


def _near(cloud: Cloud, voxel: float) -> Mask:
    """Within a voxel of its points, or within their spacing if that is more."""
    from scipy.spatial import KDTree  # slow to load, and most runs name no cloud

    if not len(cloud.points):
        return lambda places: np.zeros(len(places), bool)
    origin = middle(cloud.points)
    points = voxels_of(cloud, DETAIL * voxel, origin).points[:, :3] + origin
    tree, reach = KDTree(points, balanced_tree=False), voxel
    if len(points) > SPACING_NEIGHBOUR:
        spacings, _ = tree.query(sample(points, 1000), [SPACING_NEIGHBOUR + 1])
        reach = max(voxel, float(np.median(spacings)))
    box = bounds(points) + np.array([[-reach], [reach]])

    def near(places: np.ndarray) -> np.ndarray:
        inside = _in_box(box, places)
        inside[inside] = tree.query(places[inside], distance_upper_bound=reach)[0] < np.inf
        return inside

    return near
