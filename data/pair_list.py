"""Text lists of scan pairs: a source, a target and optionally a matrix file on each line."""

from dataclasses import dataclass
from pathlib import Path

from .formats import READ
from .formats.table import SEPARATORS, split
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
            readings = [split(line, separator) for separator in SEPARATORS]
            if line.lstrip().startswith("#") or not all(readings):
                continue
            cells = max(readings, key=lambda cells: _plausibility(cells, path.parent))
            names = _in_order(cells, headings)
            if len(names) >= 2 and all(map(_names_cloud, names[:2])):
                files = [_locate(name, path.parent) for name in names]
                if missing := [file for file in files if not file.is_file()]:
                    raise ContentError(f"line {number}: no such file: {missing[0]}")
                pairs.append(ScanPair(*files))
            elif pairs or len(names) >= 2 or _plausibility(cells, path.parent)[0]:
                raise ContentError(f"line {number} does not name two scans: {line.strip()[:60]!r}")
            else:  # a title, or the headings
                headings = [cell.lower() for cell in max(readings, key=_count_roles)]
        if not pairs:
            raise ContentError("lists no pairs; each line needs a source file and a target file")
    return pairs


def _names_cloud(cell: str) -> bool:
    return Path(cell).suffix.lower() in READ


def _locate(name: str, folder: Path) -> Path:
    return folder / name.replace("\\", "/")


def _plausibility(cells: list[str], folder: Path) -> tuple[int, int]:
    """Names may hold blanks or commas, so the right separator is the one that yields real files."""
    clouds = list(filter(_names_cloud, cells))
    return sum(_locate(cell, folder).is_file() for cell in clouds), len(clouds)


def _count_roles(cells: list[str]) -> int:
    return sum(cell.lower().startswith(("source", "target")) for cell in cells)


def _in_order(cells: list[str], headings: list[str]) -> list[str]:
    """Source, target and any matrix. A pair's number or a remark has no extension."""
    files = {column: cell for column, cell in enumerate(cells) if Path(cell).suffix[1:2].isalpha()}
    if _count_roles(headings) != 2:
        return list(files.values())[:3]
    column_of = {heading[:6]: column for column, heading in enumerate(headings)}
    scans = [files.pop(column_of.get(role, -1), "") for role in ("source", "target")]
    return [*scans, *files.values()][:3]
