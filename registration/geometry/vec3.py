"""Vectors as tuples of three, which kernels keep in registers."""

import numpy as np

from ...backbones.ops.compiled import helper

Triple = tuple[float, float, float]
Rotation = tuple[Triple, Triple, Triple]  # its rows


@helper
def row_of(vectors: np.ndarray, i: int) -> Triple:
    return vectors[i, 0], vectors[i, 1], vectors[i, 2]


@helper
def rotation_of(poses: np.ndarray, p: int) -> Rotation:
    return (
        (poses[p, 0, 0], poses[p, 0, 1], poses[p, 0, 2]),
        (poses[p, 1, 0], poses[p, 1, 1], poses[p, 1, 2]),
        (poses[p, 2, 0], poses[p, 2, 1], poses[p, 2, 2]),
    )


@helper
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def turned(rotation: Rotation, vector: Triple) -> Triple:
    return dot(rotation[0], vector), dot(rotation[1], vector), dot(rotation[2], vector)
