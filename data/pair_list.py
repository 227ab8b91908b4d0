"""Text lists of scan pairs: a source, a target and optionally a matrix file on each line."""

import os
from dataclasses import dataclass
from pathlib import Path

from .formats import READ
from .formats.table import SEPARATORS, split
from .point_pairs import SOURCE_WORDS, TARGET_WORDS
from .reading import ContentError, read_small_text, reading


@dataclass(frozen=True)
class ScanPair:
    source: Path
    target: Path
    matrix: Path | None = None


def read_pair_list(path: str | Path) -> list[ScanPair]:
    """The pairs in order. Names are relative to the list's folder, and the files must exist."""
    path = Path(path)
    pairs: list[ScanPair] = []
    headings: list[str] = []
    with reading(path):
        for number, line in enumerate(read_small_text(path).splitlines(), 1):
            readings = [split(line.lstrip("# "), separator) for separator in SEPARATORS]
            if not all(readings):
                continue
            if line.lstrip().startswith("#"):  # a remark, unless it is only `# target source`
                named = (cells for cells in readings if len(cells) <= 3 and len(_roles(cells)) == 2)
                headings = headings if pairs else next(named, headings)
                continue
            cells = max(readings, key=lambda cells: _plausibility(cells, path.parent))
            names = _in_order(cells, headings)
            if len(names) >= 2 and all(map(_names_cloud, names[:2])):
                files = [_locate(name, path.parent) for name in names]
                if missing := [str(file) for file in files if not _exists(file)]:
                    cause = "not UTF-8 text" if "\ufffd" in missing[0] else "no such file"
                    raise ContentError(f"line {number}: {cause}: {missing[0][-200:]}")
                pairs.append(ScanPair(*files))
            elif pairs or len(names) >= 2 or _plausibility(cells, path.parent)[0]:
                raise ContentError(f"line {number} does not name two scans: {line.strip()[:60]!r}")
            else:  # a title, or the headings
                headings = max(readings, key=lambda cells: (len(_roles(cells)), len(cells) > 1))
        if not pairs:
            raise ContentError("lists no pairs; each line needs a source file and a target file")
    return pairs


def _names_cloud(cell: str) -> bool:
    return Path(cell).suffix.lower() in READ


def _locate(name: str, folder: Path) -> Path:
    return folder / name.replace("\\", "/")


def _exists(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (`Path.is_file` raises on an overlong name)


def _plausibility(cells: list[str], folder: Path) -> tuple[int, int]:
    """Names may hold blanks or commas, so the right separator is the one that yields real files."""
    clouds = list(filter(_names_cloud, cells))
    return sum(_exists(_locate(cell, folder)) for cell in clouds), len(clouds)


def _roles(headings: list[str]) -> dict[str, int]:
    """The column of the source and that of the target, as far as the headings say."""
    roles: dict[str, int] = {}
    for column, heading in enumerate(headings):
        sides = bool(SOURCE_WORDS.search(heading)), bool(TARGET_WORDS.search(heading))
        if sum(sides) == 1:  # `source_to_target` heads the matrices
            roles.setdefault("source" if sides[0] else "target", column)
    return roles


def _in_order(cells: list[str], headings: list[str]) -> list[str]:
    """Source, target and any matrix. A pair's number or a remark has no extension."""
    files = {column: cell for column, cell in enumerate(cells) if Path(cell).suffix[1:2].isalpha()}
    roles = _roles(headings)
    if files and len(roles) == 2 and max(roles.values()) <= len(cells):  # else it was a title
        return [files.pop(roles["source"], ""), files.pop(roles["target"], ""), *files.values()][:3]
    if len(headings) == len(cells) and roles.get("target") == min(files, default=-1):
        raise ContentError("the target seems to come first: name the columns source and target")
    return list(files.values())[:3]
