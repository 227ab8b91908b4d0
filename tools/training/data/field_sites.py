"""Sites to train on: reduced scans, and the poses that are given or can be found between them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np

from ....backbones import Model
from ....data import Cloud, InputError
from ....data.datasets.site import Limits, Site
from ....registration.survey import Survey, survey
from ..budget import Budget
from .reduced import ReducedScan, reduce_scans

FEWEST_SCANS = 3  # that are read however little time there is
SURVEYED_AT_ONCE = 8  # scans: all are held in memory, and prepared before the first link is found

Progress = Callable[[str, float], None]  # what is being done, and the share of it that is finished


@dataclass(frozen=True)
class Link:
    source: int  # places in the site's scans
    target: int
    truth: np.ndarray  # (4, 4) target_from_source
    basis: Literal["given", "aligned", "chained"]

    def reversed(self) -> "Link":
        return Link(self.target, self.source, np.linalg.inv(self.truth), self.basis)


@dataclass(frozen=True)
class FieldSite:
    name: str
    scans: dict[int, ReducedScan]
    links: list[Link]
    limits: Limits
    posed: bool  # whether it came with its poses

    @property
    def voxel(self) -> float:
        return median(scan.voxel for scan in self.scans.values())

    @property
    def unit(self) -> float:
        return next(iter(self.scans.values())).unit

    def only(self, places: Iterable[int]) -> "FieldSite":
        scans = {place: self.scans[place] for place in places}
        links = [link for link in self.links if link.source in scans and link.target in scans]
        return replace(self, scans=scans, links=links)


def reduce_sites(
    sites: Sequence[Site], cache: Path, units: str | None, budget: Budget, progress: Progress
) -> tuple[list[FieldSite], int]:
    """The sites as far as there is time to read them, and how many files were left out."""
    cache.mkdir(parents=True, exist_ok=True)
    reduced, read, total = [], 0, sum(len(site.scans) for site in sites)
    for site in sites:
        scans: list[ReducedScan] = []
        for path in site.scans:
            if budget.spent and read >= FEWEST_SCANS:
                break
            progress(f"reading {site.name}: {path.name}", read / total)
            scans += reduce_scans(path, cache, units, apart=not site.pairs)
            read += 1
        if odd := [
            each for each in scans if not math.isclose(each.unit, scans[0].unit, rel_tol=1e-5)
        ]:
            raise InputError(
                f"{site.name}: {scans[0].name} and {odd[0].name} differ in their units"
            )
        places = {path: place for place, path in enumerate(site.scans)}
        links = [
            Link(places[pair.source], places[pair.target], pair.target_from_source, "given")
            for pair in site.pairs
            if pair.solvable
        ]
        if scans and (links or not site.pairs):
            whole = FieldSite(site.name, dict(enumerate(scans)), links, site.limits, bool(links))
            reduced.append(whole.only(whole.scans))
    return reduced, total - read


def self_aligned(site: FieldSite, model: Model, budget: Budget, progress: Progress) -> FieldSite:
    """With the links that `survey` uses, in runs of consecutive scans that share their ends."""
    places, links = list(site.scans), list[Link]()
    for first in range(0, len(places) - 1, SURVEYED_AT_ONCE - 1):
        if budget.spent:
            break
        run = {f"{n}: {site.scans[n].name}": n for n in places[first : first + SURVEYED_AT_ONCE]}
        clouds = {name: site.scans[place].read() for name, place in run.items()}
        links += [
            Link(run[link.source], run[link.target], link.transform, "aligned")
            for link in _survey(clouds, model, budget, progress).links
            if link.outcome == "used"
        ]
    return replace(site, links=links)


def _survey(clouds: dict[str, Cloud], model: Model, budget: Budget, progress: Progress) -> Survey:
    """Each scan with the next is usually enough, and needs no good descriptor to rank the pairs."""
    with TemporaryDirectory(prefix="pointlk-") as folder:
        run = partial(
            survey, clouds, resume=folder, model=model, progress=progress, stop=lambda: budget.spent
        )
        result = run(links=[(later, earlier) for earlier, later in pairwise(clouds)])
        return run() if result.unplaced and not budget.spent else result


def with_chained_links(site: FieldSite) -> FieldSite:
    """Also each pair that two links join. These overlap least, so they have the most to teach."""
    links = {frozenset((link.source, link.target)): link for link in site.links}
    both_ways = [*site.links, *(link.reversed() for link in site.links)]
    leaving = defaultdict[int, list[Link]](list)
    for link in both_ways:
        leaving[link.source].append(link)
    for first in both_ways:
        for second in leaving[first.target]:
            if len(ends := frozenset((first.source, second.target))) == 2 and ends not in links:
                truth = second.truth @ first.truth
                links[ends] = Link(first.source, second.target, truth, "chained")
    return replace(site, links=list(links.values()))
