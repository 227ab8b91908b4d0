"""What a caller says about links and picked places, in terms of the stations' numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from ...data import InputError, read_point_pairs
from ...data.control_list import read_picks
from ..inputs import as_pose
from ..picks import as_picks, fit_picks
from .link import Basis, Ends
from .roster import Row
from .sources import Finder, Source, is_path
from .targets import Sighting
from .tasks import Request

Unordered = frozenset[int]
Names = tuple[str | Path, str | Path]

PICK_SIGMA_MM = 10.0  # the window draws only some of the points
THINNEST = 0.02  # width over length, of picks that are not on a line


@dataclass(frozen=True)
class Instructions:
    only: list[Ends] | None  # the pairs to align, if not any that overlap
    given: dict[Ends, Request]  # by a matrix, or by picks
    disabled: set[Unordered]
    forced: set[Unordered]


def listed_links(
    rows: list[Row] | None, find: Finder, within: float | None
) -> tuple[list[Ends] | None, dict[Ends, Request]]:
    """The pairs, and a request for each that has a matrix, which is good to `within` metres."""
    listed: dict[Ends, np.ndarray | None] = {}
    for source, target, matrix in rows or ():
        pair = _pair(find, (source, target))
        if matrix is not None or not {pair, pair[::-1]} & listed.keys():
            listed.pop(pair[::-1], None)
            listed[pair] = as_pose(matrix)
    given = {p: Request(p, Basis.GIVEN, m, within) for p, m in listed.items() if m is not None}
    if within is not None and not given:
        raise InputError("--init-within says how good the links' matrices are, and there is none")
    return None if rows is None else list(listed), given


def switched_links(
    find: Finder,
    earlier: dict[str, Any],
    disable: Iterable[Names],
    force: Iterable[Names],
    reset: Iterable[Names],
) -> tuple[set[Unordered], set[Unordered]]:
    """The disabled pairs and the forced ones: those of the job's `earlier` settings, as changed."""

    def remembered(key: str) -> set[Unordered]:
        pairs = ([find.get(name) for name in names] for names in earlier.get(key, ()))
        return {frozenset((a, b)) for a, b in pairs if a is not None and b is not None}

    off, on, neither = (
        {frozenset(_pair(find, n)) for n in each} for each in (disable, force, reset)
    )
    if off & on or (off | on) & neither:
        raise InputError("a link is either disabled, forced or reset, and not two of these")
    disabled, forced = remembered("disabled_links"), remembered("forced_links")
    return (disabled | off) - on - neither, (forced | on) - off - neither


@dataclass(frozen=True)
class Picks:
    named: list[tuple[Sighting, ...]]  # for each station
    pairs: dict[Ends, np.ndarray]  # (2, K, 3) places in two scans

    @classmethod
    def of(cls, given: Iterable[Any], sources: Sequence[Source]) -> "Picks":
        """Each is a file of named picks, or a source, a target and their point pairs."""
        find, pairs = Finder(sources), {}
        named = [{p.name: p for p in s.earlier.picks} if s.earlier else {} for s in sources]
        for each in [given] if is_path(given) else given:
            if is_path(each):
                for scan, point, position in read_picks(Path(str(each))):
                    pick = Sighting("pick", position, PICK_SIGMA_MM, point)
                    named[_by_name_or_stem(find, sources, scan)][point] = pick
            else:
                *scans, places = each
                places = read_point_pairs(places) if is_path(places) else places
                pairs[_pair(find, scans)] = as_picks(places)
        picked = [number for number, own in enumerate(named) if len(own) > 2]
        for a, b in combinations(picked, 2):
            if len(shared := sorted(named[a].keys() & named[b].keys())) > 2:
                both = [[named[end][name].position for name in shared] for end in (a, b)]
                length, width, _ = np.linalg.svd(both[0] - np.mean(both[0], 0)).S
                if width > THINNEST * length:
                    pairs.setdefault((a, b), np.array(both))
        return cls([tuple(own.values()) for own in named], pairs)

    def requests(self, names: list[str], levelled: bool, unit: float) -> dict[Ends, Request]:
        requests = {}
        for pair, places in self.pairs.items():
            try:
                picked = fit_picks(places, levelled, unit)
            except InputError as error:
                raise InputError(f"{names[pair[0]]} and {names[pair[1]]}: {error}") from None
            requests[pair] = Request(pair, Basis.GIVEN, picked.transform, picked.within)
        return requests


def _by_name_or_stem(find: Finder, sources: Sequence[Source], scan: str) -> int:
    alike = [n for n, each in enumerate(sources) if Path(each.name).stem == scan]
    return alike[0] if len(alike) == 1 and find.get(scan) is None else find(scan)


def _pair(find: Finder, names: Sequence[Any]) -> Ends:
    source, target = map(find, names)
    if source == target:
        raise InputError(f"{names[0]}: is linked to itself")
    return source, target
