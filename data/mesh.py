"""Meshes: polygons as triangles, and triangles as points."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from .reading import ContentError, parse_count, require_count


def text_polygons(rows: Iterable[str]) -> Iterator[np.ndarray]:
    """Groups of (P, K) corners, from rows that start with K and then the corners."""
    groups = defaultdict(list)
    for row in rows:
        groups["".join(row.split(None, 1)[:1])].append(row)
    for word, group in sorted(groups.items()):
        if (size := parse_count(word, "the count of a face's corners")) >= 3:
            require_count(size, len(group[0].split()) - 1, "corners in a face")
            try:
                corners = np.loadtxt(group, np.int64, None, usecols=range(1, size + 1), ndmin=2)
            except ValueError:
                raise ContentError("a face is cut short, or not of whole numbers") from None
            yield corners


def triangulate(polygons: Iterable[np.ndarray], vertices: int) -> np.ndarray:
    """(T, 3) int64 from groups of (P, K) corners. Each polygon becomes a fan."""
    fans = [np.empty((0, 3), np.int64)]
    for corners in polygons:
        if not ((corners >= 0) & (corners < vertices)).all():
            raise ContentError("a face refers to a vertex that is not there")
        second = np.arange(1, corners.shape[1] - 1)
        fan = np.stack([np.zeros_like(second), second, second + 1], axis=1)
        fans.append(corners[:, fan].reshape(-1, 3).astype(np.int64))
    return np.concatenate(fans)


@np.errstate(invalid="ignore", over="ignore")
def face_areas(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(T,) of (T, 3) triangles; 0 where a corner is not finite."""
    first, second, third = vertices[triangles.T, :3]
    doubled = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    return np.nan_to_num(doubled, posinf=0) / 2


@np.errstate(invalid="ignore", over="ignore")
def sample_faces(
    vertices: np.ndarray, triangles: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, 3) points spread evenly over (T, 3) triangles, in their order; none if no area.

    Any columns of `vertices` after z are interpolated with them.
    """
    first = vertices[triangles[:, 0]]
    sides = [vertices[triangles[:, corner]] - first for corner in (1, 2)]
    areas = face_areas(vertices, triangles)
    if not 0 < areas.sum() < np.inf:
        return vertices[:0]
    shares = np.diff(np.rint(areas.cumsum() / areas.sum() * count), prepend=0).astype(int)
    steps = rng.random((2, shares.sum(), 1))
    steps = np.where(steps.sum(axis=0) > 1, 1 - steps, steps)  # the parallelogram, folded in half
    points = first.repeat(shares, axis=0)
    for side, step in zip(sides, steps, strict=True):
        points += step * side.repeat(shares, axis=0)
    return points
