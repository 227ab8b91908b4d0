"""ShapeNetPart, in the layout of `shapenetcore_partanno_segmentation_benchmark_v0_normal`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError
from ..modelnet import POINTS
from ..reading import ContentError, read_small_text, reading
from .shape_text import read_lines, read_numbers

CATEGORIES = "synsetoffset2category.txt"
# The data set numbers its 50 parts through the categories, in this order.
PART_COUNTS = {
    **{"Airplane": 4, "Bag": 2, "Cap": 2, "Car": 4, "Chair": 4, "Earphone": 3, "Guitar": 3},
    **{"Knife": 2, "Lamp": 4, "Laptop": 2, "Motorbike": 6, "Mug": 2, "Pistol": 3, "Rocket": 3},
    **{"Skateboard": 3, "Table": 3},
}
CATEGORY_OF_PART = np.repeat(np.arange(len(PART_COUNTS)), list(PART_COUNTS.values()))


@dataclass(frozen=True)
class PartShapes:
    points: np.ndarray  # (S, N, 3) float32
    labels: np.ndarray  # (S,) each one's place in PART_COUNTS
    parts: np.ndarray  # (S, N)


def is_shapenet_part(folder: Path) -> bool:
    return (folder / CATEGORIES).is_file()


def list_shapes(folder: Path, split: Literal["train", "val", "test"]) -> list[tuple[Path, int]]:
    """Each shape's file and category. A split may be empty."""
    categories = _read_categories(folder / CATEGORIES)
    with reading(path := folder / "train_test_split" / f"shuffled_{split}_file_list.json"):
        names = json.loads(read_small_text(path))
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise ContentError("not a list of names")
        shapes = [Path(name) for name in names]
        if strays := [shape for shape in shapes if shape.parent.name not in categories]:
            raise ContentError(f"{strays[0]} is of no category in {CATEGORIES}")
    return [
        (folder / shape.parent.name / f"{shape.name}.txt", categories[shape.parent.name])
        for shape in shapes
    ]


def load_shapes(shapes: list[tuple[Path, int]]) -> PartShapes:
    """The same POINTS random points of each shape, every time."""
    tables = []
    for path, category in shapes:
        table = read_numbers(path, 4)
        if not np.isin(table[:, -1], np.flatnonzero(category == CATEGORY_OF_PART)).all():
            name = list(PART_COUNTS)[category]
            raise InputError(f"{path}: its last column is not all parts of a {name}")
        if not np.ptp(table[:, :3], axis=0).any():
            raise InputError(f"{path}: all its points are in one place")
        rows = np.resize(np.random.default_rng(0).permutation(len(table)), POINTS)
        tables.append(table[rows][:, [0, 1, 2, -1]].astype("f4"))
    stacked, labels = np.stack(tables), np.array([category for _, category in shapes])
    return PartShapes(stacked[..., :3].copy(), labels, stacked[..., 3].astype(int))


def _read_categories(path: Path) -> dict[str, int]:
    """By the name of their folders."""
    categories = {}
    for line in read_lines(path):
        name, *folder = line.split()
        if name.capitalize() not in PART_COUNTS or len(folder) != 1:
            raise InputError(f"{path}: {line!r} is not a ShapeNetPart category and its folder")
        categories[folder[0]] = list(PART_COUNTS).index(name.capitalize())
    return categories
