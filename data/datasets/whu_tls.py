"""WHU-TLS as its authors give it out, and in the `gt.log` layout of YOHO, RoReg and SGHR."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..formats.table import number
from ..matrix import read_matrix
from ..reading import ContentError, read_small_text, reading
from ..rigid import require_rigid
from .folders import entries, entry, only_scan, scans_in
from .site import PosedPair

RAW_SCANS = "1-RawPointCloud"
GROUND_TRUTH = "3-GroundTruth"
# Other matrices beside these, such as transformation-Dong2018.txt, are some method's results.
TRUTH_FILES = ("transformation.txt", "transformation-GT.txt", "transformation_gt.txt")
LOG_FILE = "gt.log"
LOG_FOLDER = "PointCloud"

_PAIR_FOLDER = re.compile(r"[A-Za-z]*(\d+)-[A-Za-z]*(\d+)")


def read_official(truths: Path) -> list[PosedPair]:
    """From a scene's `3-GroundTruth`, whose folder `a-b` takes raw scan a into raw scan b."""
    if not (raw := entry(truths.parent, RAW_SCANS)):
        raise InputError(f"{truths.parent}: has no {RAW_SCANS}, whose scans the poses refer to")
    pairs, scan = [], _scans_by_number(raw)
    for folder in entries(truths):
        if folder.is_dir() and (named := _PAIR_FOLDER.fullmatch(folder.name)):
            if not (truth := entry(folder, *TRUTH_FILES)):
                raise InputError(f"{folder}: has no ground truth ({' or '.join(TRUTH_FILES)})")
            source, target = (scan(int(each)) for each in named.groups())
            pairs.append(PosedPair(source, target, read_matrix(truth)))
    return pairs


def read_log(path: Path) -> list[PosedPair]:
    """From a `gt.log`, where the matrix under `i j n` takes scan j into scan i."""
    pairs, scan = [], _scans_by_number(path.parent)
    with reading(path):
        lines = enumerate(read_small_text(path).splitlines(), 1)
        rows = [(n, line.split()) for n, line in lines if line.strip()[:1] not in ("", "#")]
        for start in range(0, len(rows), 5):
            (line, header), *body = rows[start : start + 5]
            matrix = [[number(cell, ".") for cell in cells] for _, cells in body]
            if len(header) != 3 or not all(map(str.isdecimal, header)):
                raise ContentError(f"line {line} should be three whole numbers, 'i j n'")
            if [len(row) for row in matrix] != [4] * 4 or any(None in row for row in matrix):
                raise ContentError(f"line {line} is not followed by 4 rows of 4 numbers")
            try:
                pose = require_rigid(np.array(matrix))
            except InputError as error:
                raise ContentError(f"line {line}: {error}") from None
            target, source = (scan(int(each)) for each in header[:2])
            pairs.append(PosedPair(source, target, pose))
    return pairs


def _scans_by_number(folder: Path) -> Callable[[int], Path]:
    """Station 1 may be `1.las`, `01.las`, `F01.las` or `cloud_bin_1.ply`."""
    scans = defaultdict[int, list[Path]](list)
    for path in scans_in(folder):
        if len(numbers := re.findall(r"\d+", path.stem)) == 1:
            scans[int(numbers[0])].append(path)
    return lambda station: only_scan(scans[station], folder, f"numbered {station}")
