"""A site: pairs of scans with true poses, and the `pairs.json` and `site.json` that store one."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..output import atomic_output
from ..reading import ContentError, reading
from ..rigid import require_rigid
from .folders import counting_order

PAIRS_FILE = "pairs.json"
SETTINGS_FILE = "site.json"


@dataclass(frozen=True)
class PosedPair:
    source: Path
    target: Path
    target_from_source: np.ndarray  # (4, 4)
    overlap: float | None = None  # the share of the source that the target also covers
    solvable: bool = True
    matrix_file: Path | None = None  # where a pair list names one


@dataclass(frozen=True)
class Limits:
    """How near the true pose a result must be. The metres are at the source's centroid."""

    max_degrees: float = 0.5
    max_metres: float = 0.1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (_is_number(value) and 0 < value < np.inf):
                raise InputError(f"{name} must be a number above 0, not {value!r}")


@dataclass(frozen=True)
class Site:
    name: str
    pairs: list[PosedPair]
    limits: Limits = field(default_factory=Limits)
    files: tuple[Path, ...] = ()  # all that it is read from, which no output may replace
    unposed: tuple[Path, ...] = ()  # scans that are in no pair

    @property
    def scans(self) -> list[Path]:
        """Each once, with 2 before 10."""
        paired = (path for pair in self.pairs for path in (pair.source, pair.target))
        return sorted({*paired, *self.unposed}, key=counting_order)


def read_pairs(folder: Path) -> list[PosedPair]:
    """The pairs in a folder's `pairs.json`. `layouts.read_site` takes the other layouts too."""
    path, pairs = folder / PAIRS_FILE, []
    if not isinstance(rows := read_json(path), list):
        raise InputError(f"{path}: must hold a list of pairs")
    for number, row in enumerate(rows, 1):
        try:
            source, target = (
                folder / row[role].replace("\\", "/") for role in ("source", "target")
            )
            pose, overlap = require_rigid(row["transform"]), row.get("overlap")
            if overlap is not None and not (_is_number(overlap) and 0 <= overlap <= 1):
                raise InputError(f"'overlap' must be a number from 0 to 1, not {overlap!r}")
            if (solvable := row.get("solvable", True)) not in (True, False):
                raise InputError(f"'solvable' must be true or false, not {solvable!r}")
            pairs.append(PosedPair(source, target, pose, overlap, bool(solvable)))
        except (KeyError, TypeError, AttributeError) as error:
            needs = "needs the file names 'source' and 'target', and a 'transform'"
            raise InputError(f"{path}: pair {number} {needs}") from error
        except InputError as error:
            raise InputError(f"{path}: pair {number}: {error}") from error
    return pairs


def read_limits(folder: Path) -> Limits:
    """What a folder's `site.json` sets, and the defaults for the rest."""
    path = folder / SETTINGS_FILE
    if not isinstance(settings := read_json(path) if path.exists() else {}, dict):
        raise InputError(f"{path}: must hold an object with 'max_degrees' or 'max_metres'")
    known = vars(Limits())
    try:
        if unknown := [key for key in settings if key.lower()[:3] == "max" and key not in known]:
            raise InputError(f"there is no limit {unknown[0]!r}; there are: {', '.join(known)}")
        return Limits(**{key: settings[key] for key in known if key in settings})
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def write_pairs(folder: Path, pairs: list[PosedPair]) -> None:
    rows = [
        {
            "source": pair.source.relative_to(folder).as_posix(),
            "target": pair.target.relative_to(folder).as_posix(),
            "transform": pair.target_from_source.tolist(),
            "overlap": pair.overlap,
            "solvable": pair.solvable,
        }
        for pair in pairs
    ]
    with atomic_output(folder / PAIRS_FILE) as temporary:
        temporary.write_text(json.dumps(rows))


def read_json(path: Path) -> Any:
    with reading(path):
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise ContentError(f"not valid JSON: {error}") from error


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
