"""The arguments of `pointlk survey` that take some reading. A scan's name may hold commas."""

from pathlib import Path

from ...data import InputError, read_pair_list
from ...data.output import TABLES


def is_pair_list(path: Path, could_be_a_scan: object) -> bool:
    """A table holds one scan at most, which is enough only for some jobs."""
    if path.suffix.lower() not in TABLES or not could_be_a_scan:
        return path.suffix.lower() in TABLES
    try:
        return bool(read_pair_list(path))
    except InputError:
        return False


def split_picks(text: str) -> tuple[str, Path]:
    """Any stations, and the file after them."""
    cuts = [-1, *(at for at, char in enumerate(text) if char == ",")]
    at = next((at for at in cuts if Path(text[at + 1 :]).is_file()), cuts[-1])
    return text[: max(at, 0)], Path(text[at + 1 :])


def split_link(text: str, names: list[str]) -> tuple[str, str]:
    cuts = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == ","]
    if not cuts:
        raise InputError(f"{text}: a link is two stations with a comma between, as in a.laz,b.laz")
    return max(cuts, key=lambda pair: sum(each in names or Path(each).is_file() for each in pair))
