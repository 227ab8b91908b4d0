"""ModelNet10 and ModelNet40, from the usual HDF5 packs or the official folders of meshes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from .errors import InputError

POINTS = 1024


@dataclass(frozen=True)
class Shapes:
    points: np.ndarray  # (S, N, 3) float32, centred, with a longest side of 1
    labels: np.ndarray  # (S,) the class's place in alphabetical order


def is_modelnet(folder: Path) -> bool:
    return any(_packs(folder, "train")) or any(_meshes(folder, "train"))


def load_modelnet(folder: str | Path, split: Literal["train", "test"]) -> Shapes:
    folder = Path(folder)
    if packs := _packs(folder, split):
        points, labels = map(np.concatenate, zip(*map(_read_pack, packs), strict=True))
    elif meshes := _meshes(folder, split):
        from .formats.off import read_mesh

        rng = np.random.default_rng(0)
        classes = sorted(path.name for path in folder.iterdir() if any(path.glob("*/*.off")))
        points = np.stack([sample_mesh(*read_mesh(path), POINTS, rng) for path in meshes])
        labels = np.array([classes.index(path.parent.parent.name) for path in meshes])
    else:
        raise InputError(f"{folder}: holds neither *{split}*.h5 nor <class>/{split}/*.off files")
    points = points - points.mean(1, keepdims=True)
    return Shapes((points / np.ptp(points, axis=1).max(1)[:, None, None]).astype("f4"), labels)


def sample_mesh(
    vertices: np.ndarray, triangles: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, 3) points spread evenly over (T, 3) triangles of (V, 3) vertices."""
    corners = vertices[triangles]
    sides = corners[:, 1:] - corners[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    chosen = corners[rng.choice(len(areas), count, p=areas / areas.sum())]
    return (rng.dirichlet(np.ones(3), count)[..., None] * chosen).sum(1)


def _packs(folder: Path, split: str) -> list[Path]:
    return sorted(folder.glob(f"*{split}*.h5"))


def _meshes(folder: Path, split: str) -> list[Path]:
    return sorted(folder.glob(f"*/{split}/*.off"))


def _read_pack(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        with h5py.File(path) as pack:
            return pack["data"][:, :POINTS].astype("f4"), pack["label"][:].ravel().astype(int)
    except (OSError, KeyError) as error:
        raise InputError(f"{path}: not an HDF5 pack with 'data' and 'label'") from error
