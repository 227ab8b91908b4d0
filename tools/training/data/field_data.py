"""From folders of scans, with poses or without, to training pairs and held-out pairs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ....backbones import Model
from ....data import InputError
from ....data.datasets.site import Site
from ....data.layouts import read_sites
from ..budget import Budget
from .field_sites import FieldSite, Progress, reduce_sites, self_aligned, with_chained_links
from .holdout import hold_out
from .scan_pairs import ScanPair, with_reflectance
from .site_pairs import copied_pairs, overlap_pairs

CACHE = ".pointlk-cache"
SCAN_TERMS = "Trained on scans, whose own terms apply."
# Each step's share of the time that is left when it starts, at most.
READING, ALIGNING, HOLDING_OUT, PREPARING = 0.35, 0.2, 0.05, 0.2
ROUNDS = 16  # through the training sites, at most
HELD_OUT_PAIRS = 12  # are made, by more rounds if need be
HELD_OUT_ROUNDS = 4
MOST_HELD_OUT = 48  # pairs: each keeps its prepared scans in memory
MOST_VOXELS = 50_000_000  # in all the prepared scans: up to 7 GB, with what is made of them

PairMaker = Callable[[FieldSite, bool], Iterator[ScanPair]]  # of a site, varied or not


@dataclass(frozen=True)
class Reading:
    """How folders of scans are taken."""

    scenes: Sequence[str] = ()
    poses: bool = True  # False ignores those that are given
    units: str | None = None
    cache: Path | None = None  # by default, beside the output

    def sites(self, data: Sequence[Path]) -> list[Site]:
        """Files that are named one by one are stations of one site."""
        found = [(path, site) for path in data for site in read_sites(path, self.scenes, True)]
        sites = [
            _within(path, site) if len(data) > 1 else site
            for path, site in found
            if site.pairs or path.is_dir()
        ]
        if loose := tuple(path for path, site in found if not site.pairs and path.is_file()):
            sites.append(Site(loose[0].resolve().parent.name, [], files=loose, unposed=loose))
        if self.poses:
            return sites
        return [replace(site, pairs=[], unposed=tuple(site.scans)) for site in sites]


def _within(folder: Path, site: Site) -> Site:
    """Named apart from its namesakes in other folders."""
    outer = folder.resolve().name
    return site if site.name == outer else replace(site, name=f"{outer}/{site.name}")


@dataclass
class FieldData:
    training: list[ScanPair]
    held_out: list[tuple[FieldSite, ScanPair]]
    record: dict[str, Any]  # for the model's card: names and counts, but no paths
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    @property
    def validation(self) -> list[ScanPair]:
        return [pair for _, pair in self.held_out]

    @property
    def has_reflectance(self) -> bool:
        return all(map(with_reflectance, (self.training, self.validation)))


def gather(
    sites: Sequence[Site],
    reading: Reading,
    output: Path,
    aligner: Model | None,
    budget: Budget,
    rng: np.random.Generator,
    progress: Progress,
    copies: bool = False,
) -> FieldData:
    """`aligner` finds poses where none are given. `copies` pairs each scan with its own copy."""
    cache = reading.cache or output.parent / CACHE
    reduced, unread = reduce_sites(sites, cache, reading.units, budget.share(READING), progress)
    if copies:
        reduced = [replace(site, links=[]) for site in reduced]
    elif aligner is not None:
        aligning = budget.share(ALIGNING)
        reduced = [
            site if site.posed else self_aligned(site, aligner, aligning, progress)
            for site in reduced
        ]
    if not reduced:
        raise InputError("no pair is listed, or all are marked unsolvable: nothing to train on")
    bases = [link.basis for site in reduced for link in site.links]
    split, doubted = hold_out([with_chained_links(site) for site in reduced]), set[str]()

    def pairs_of(site: FieldSite, varied: bool) -> Iterator[ScanPair]:
        progress(f"preparing {site.name}", 0)
        return copied_pairs(site, rng) if copies else overlap_pairs(site, varied, doubted, rng)

    held_out = _held_out_pairs(split.held_out, pairs_of, budget.share(HOLDING_OUT))
    training = _training_pairs(split.training, pairs_of, budget.share(PREPARING), rng)
    if not (training and held_out):
        raise InputError("the scans show too little surface to train on some and hold out the rest")
    record = {
        "sites": [site.name for site in reduced],
        "scans": sum(len(site.scans) for site in reduced),
        "given_poses": bases.count("given"),
        "found_poses": bases.count("aligned"),
        "training_pairs": len(training),
        "held_out": split.names,
    }
    notes = [f"left out {name}: under its pose they disagree or barely meet" for name in doubted]
    if unread:
        notes.append(f"no time to read {unread} files; the others are cached for the next run")
    order = rng.permutation(len(held_out))
    return FieldData(training, [held_out[index] for index in order], record, sorted(notes))


def _held_out_pairs(
    sites: list[FieldSite], pairs_of: PairMaker, budget: Budget
) -> list[tuple[FieldSite, ScanPair]]:
    """Enough to judge by, however many stations are held out. Each site has an equal share."""
    pairs, share = list[tuple[FieldSite, ScanPair]](), max(1, MOST_HELD_OUT // len(sites))
    for _ in range(HELD_OUT_ROUNDS):
        for site in sites:
            for pair in islice(pairs_of(site, False), share):
                pairs.append((site, pair))
                if len(pairs) >= (HELD_OUT_PAIRS if budget.spent else MOST_HELD_OUT):
                    return pairs
        if len(pairs) >= HELD_OUT_PAIRS or (pairs and budget.spent):
            break
    return pairs


def _training_pairs(
    sites: list[FieldSite], pairs_of: PairMaker, budget: Budget, rng: np.random.Generator
) -> list[ScanPair]:
    """Round after round, while time and memory last."""
    pairs, voxels = [], dict[int, int]()
    for index in np.concatenate([rng.permutation(len(sites)) for _ in range(ROUNDS)]):
        for pair in pairs_of(sites[index], True):
            pairs.append(pair)
            voxels |= {id(scan): len(scan.fine.points) for scan in (pair.source, pair.target)}
            if budget.spent or sum(voxels.values()) > MOST_VOXELS:
                return pairs
    return pairs
