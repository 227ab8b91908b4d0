"""A site: a folder of scans, with their true poses in `pairs.json` if they are known."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import InputError
from .output import atomic_output
from .rigid import as_rigid

PAIRS_FILE = "pairs.json"


@dataclass(frozen=True)
class PosedPair:
    source: Path
    target: Path
    target_from_source: np.ndarray  # (4, 4)
    overlap: float | None = None  # the share of the source that the target also covers
    solvable: bool = True


def read_pairs(folder: Path) -> list[PosedPair]:
    path = folder / PAIRS_FILE
    try:
        rows = json.loads(path.read_bytes())
        pairs = [
            PosedPair(
                folder / row["source"],
                folder / row["target"],
                np.array(row["transform"], float),
                row.get("overlap"),
                row.get("solvable", True),
            )
            for row in rows
        ]
        for pair in pairs:
            as_rigid(pair.target_from_source)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: each pair needs 'source', 'target' and 'transform'") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return pairs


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
