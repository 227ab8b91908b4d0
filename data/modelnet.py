"""ModelNet10 and ModelNet40: the usual HDF5 packs, the official meshes, or resampled text."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from .datasets.folders import entries
from .datasets.shape_text import read_lines, read_numbers
from .datasets.upright import to_official_axes, up_axis
from .errors import InputError
from .mesh import sample_faces
from .reading import ContentError, reading

POINTS = 1024
NAMES = "shape_names.txt"
AXES = "xyz"
Split = Literal["train", "test"]

_log = logging.getLogger("pointlk")


@dataclass(frozen=True)
class Shapes:
    points: np.ndarray  # (S, N, 3) float32, centred, with a longest side of 1
    labels: np.ndarray  # (S,) each one's place in `classes`
    classes: list[str]


def is_modelnet(path: Path) -> bool:
    return _holds(path, "train") or _holds(path, "test")


def load_modelnet(path: str | Path, split: Split, up: str = "auto") -> Shapes:
    """`path` is a folder or, to choose among resampled sets, a `modelnet10_shape_names.txt`.

    The shapes are turned so that their axis `up` becomes z. With "auto" that axis is measured.
    """
    path = Path(path)
    if up not in ("auto", *AXES):
        raise InputError(f"up is auto, x, y or z, not {up!r}")
    shapes = _read(path, split)
    axis, clear = up_axis(shapes.points)
    if up != "auto":
        if clear and AXES[axis] != up:
            _log.warning("%s: %s seems to be up, not %s; try --up auto", path, AXES[axis], up)
        return replace(shapes, points=np.roll(shapes.points, "zyx".index(up), axis=2))
    if AXES[axis] == "z":
        return shapes
    if not clear:
        _log.warning("%s: the shapes do not show which axis is up; taking z, or give --up", path)
        return shapes
    _log.info("%s: %s is up in these shapes, so they are turned", path, AXES[axis])
    # Both splits must face one way, and training must not read the test split.
    examples = _read(path, "train") if split == "test" and _holds(path, "train") else shapes
    return replace(shapes, points=shapes.points @ to_official_axes(examples.points, axis))


def _holds(path: Path, split: str) -> bool:
    return bool(_packs(path, split) or _meshes(path, split) or _text_list(path, split))


def _read(path: Path, split: Split) -> Shapes:
    if packs := _packs(path, split):
        shapes = _from_packs(path, packs)
    elif meshes := _meshes(path, split):
        shapes = _from_meshes(path, meshes)
    elif listing := _text_list(path, split):
        shapes = _from_text(listing, listing.with_name(listing.name.replace(f"{split}.txt", NAMES)))
    else:
        raise InputError(
            f"{path}: found no *{split}*.h5, <class>/{split}/*.off or modelnet*_{split}.txt"
        )
    points = shapes.points
    sides = np.ptp(points, axis=1).max(1)
    if len(broken := np.flatnonzero(~(np.isfinite(sides) & (sides > 0)))):
        raise InputError(f"{path}: {split} shape {broken[0] + 1} is not finite, or has no size")
    points = (points - points.mean(1, keepdims=True)) / sides[:, None, None]
    return Shapes(points.astype("f4"), shapes.labels, shapes.classes)


def _packs(folder: Path, split: str) -> list[Path]:
    return sorted(path for path in folder.glob(f"*{split}*.h5") if not path.name.startswith("."))


def _meshes(folder: Path, split: str) -> list[Path]:
    return sorted(folder.glob(f"*/{split}/[!.]*.off"))


def _text_list(path: Path, split: str) -> Path | None:
    if path.name.endswith(NAMES):
        listing = path.with_name(path.name.replace(NAMES, f"{split}.txt"))
        return listing if listing.is_file() else None
    return max(path.glob(f"modelnet*_{split}.txt"), default=None)


def _from_packs(folder: Path, packs: list[Path]) -> Shapes:
    clouds, each_labels = zip(*map(_read_pack, packs), strict=True)
    points, labels = _at_one_length(clouds), np.concatenate(each_labels)
    if not (folder / NAMES).exists():
        return Shapes(points, labels, [str(label) for label in range(labels.max() + 1)])
    classes = read_lines(folder / NAMES)
    if labels.max() >= len(classes):
        raise InputError(f"{folder / NAMES}: has no name for label {labels.max()}")
    return Shapes(points, labels, classes)


def _read_pack(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with reading(path), h5py.File(path) as pack:
        if not {"data", "label"} <= pack.keys():
            raise ContentError("not an HDF5 pack with 'data' and 'label'")
        data, labels = pack["data"], pack["label"][:].ravel().astype(int)
        if data.ndim != 3 or data.shape[2] < 3 or not data.size or len(data) != len(labels):
            raise ContentError(f"'data' is {data.shape}, not ({len(labels)} shapes, points, 3)")
        if labels.min() < 0:
            raise ContentError("a label is negative")
        return data[:, :POINTS, :3].astype("f4"), labels


def _from_meshes(folder: Path, meshes: list[Path]) -> Shapes:
    from .formats.off import read_mesh

    rng, points = np.random.default_rng(0), []
    for path in meshes:
        with reading(path):
            if not len(sampled := sample_faces(*read_mesh(path), POINTS, rng)):
                raise ContentError("the mesh has no surface to sample")
        points.append(rng.permutation(sampled))  # so that any first part covers the whole shape
    classes = sorted(path.name for path in entries(folder) if any(path.glob("*/[!.]*.off")))
    labels = [classes.index(path.parent.parent.name) for path in meshes]
    return Shapes(np.stack(points), np.array(labels), classes)


def _from_text(listing: Path, names: Path) -> Shapes:
    classes, clouds, labels = read_lines(names), [], []
    for shape in read_lines(listing):
        if (name := shape.rpartition("_")[0]) not in classes:
            raise InputError(f"{listing}: {shape!r} is of no class in {names.name}")
        clouds.append(read_numbers(listing.parent / name / f"{shape}.txt", 3, POINTS)[None, :, :3])
        labels.append(classes.index(name))
    return Shapes(_at_one_length(clouds), np.array(labels), classes)


def _at_one_length(clouds: Sequence[np.ndarray]) -> np.ndarray:
    """(S, N, 3) from batches of shapes. Short ones repeat their points."""
    rows = np.arange(max(cloud.shape[1] for cloud in clouds))
    return np.concatenate([cloud.take(rows, axis=1, mode="wrap") for cloud in clouds])
