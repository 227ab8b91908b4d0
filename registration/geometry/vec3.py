"""Vectors as tuples of three, which kernels keep in registers."""

import numpy as np

from ...backbones.ops.compiled import helper

Vec3 = tuple[float, float, float]
Rotation = tuple[Vec3, Vec3, Vec3]  # its rows


@helper
def row_of(vectors: np.ndarray, i: int) -> Vec3:
    return vectors[i, 0], vectors[i, 1], vectors[i, 2]


@helper
def rotation_of(poses: np.ndarray, p: int) -> Rotation:
    return (
        (poses[p, 0, 0], poses[p, 0, 1], poses[p, 0, 2]),
        (poses[p, 1, 0], poses[p, 1, 1], poses[p, 1, 2]),
        (poses[p, 2, 0], poses[p, 2, 1], poses[p, 2, 2]),
    )


@helper
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def turned(rotation: Rotation, vector: Vec3) -> Vec3:
    return dot(rotation[0], vector), dot(rotation[1], vector), dot(rotation[2], vector)
