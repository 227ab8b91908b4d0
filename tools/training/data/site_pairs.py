"""The pairs that one site gives. Each call gives other ones, at another heading and voxel size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ....data import Cloud
from ....registration import is_plausible
from ....registration.geometry import choose_voxel
from ....registration.preprocess import Pair, voxels_of
from ...evaluation.copies import random_turn
from .field_sites import FieldSite
from .holdout import SHARE
from .resampling import stretches, two_samplings
from .scan_pairs import VOXEL_RANGE, ScanPair, View, pair_in_one_frame, random_heading

THINNED = 0.3  # how often a site's scans are thinned, as exports often are
THINNING = 0.25, 0.7  # voxels
SHORTEST_STRETCH = 0.08  # of a lone cloud's surface
FEWEST_POINTS = 200


def overlap_pairs(
    site: FieldSite, varied: bool, doubted: set[str], rng: np.random.Generator
) -> Iterator[ScanPair]:
    """Linked scans, and scans with themselves where poses are lacking.

    Unless `varied`, they are as `align` would see them. Given poses that the scans contradict are
    named in `doubted` and left out.
    """
    voxel = site.voxel * (rng.uniform(*VOXEL_RANGE) if varied else 1)
    spacing = site.voxel * rng.uniform(*THINNING) if varied and rng.random() < THINNED else None

    @cache
    def view(place: int) -> View | None:
        cloud = site.scans[place].read()
        if len(cloud.points) < FEWEST_POINTS:
            return None
        return View.of(_thinned(cloud, spacing) if spacing else cloud, voxel, random_heading(rng))

    linked = set()
    for link in site.links:
        source, target = view(link.source), view(link.target)
        pair = source.paired_with(target, link.truth) if source and target else None
        if pair and pair.useful and is_plausible(Pair(pair.source, pair.target), pair.truth):
            linked |= {link.source, link.target}
            yield pair
        elif link.basis == "given" and not spacing:
            names = (site.scans[place].name for place in (link.source, link.target))
            doubted.add(f"{site.name}: {' > '.join(names)}")
    if varied or not linked:
        unlinked = [scan for place, scan in site.scans.items() if place not in linked]
        for cloud in (scan.read() for scan in unlinked):
            yield from _resampled_pairs(cloud, voxel, len(site.scans) == 1, varied, rng)


def copied_pairs(site: FieldSite, rng: np.random.Generator) -> Iterator[ScanPair]:
    """Each scan's rotated copy with the scan."""
    for scan in site.scans.values():
        cloud, heading = scan.read(), random_heading(rng)
        if len(cloud.points) >= FEWEST_POINTS:
            copy = View.of(cloud, site.voxel, heading @ random_turn(cloud.points, rng))
            yield copy.paired_with(View.of(cloud, site.voxel, heading), np.eye(4))


def _thinned(cloud: Cloud, spacing: float) -> Cloud:
    origin = cloud.points[len(cloud.points) // 2]
    thinned = cloud.with_rows(voxels_of(cloud, spacing, origin).points)
    return replace(thinned, points=thinned.points + origin)


def _resampled_pairs(
    cloud: Cloud, voxel: float, lone: bool, varied: bool, rng: np.random.Generator
) -> Iterator[ScanPair]:
    """Of a whole station, or of stretches of a site's only cloud."""
    if len(cloud.points) < FEWEST_POINTS:
        return
    shortest = SHORTEST_STRETCH if varied else SHORTEST_STRETCH / SHARE
    for part in stretches(cloud, voxel, shortest, rng) if lone else [cloud]:
        if len(part.points) >= FEWEST_POINTS:
            size = choose_voxel([part.points]) if lone else voxel
            if (pair := pair_in_one_frame(two_samplings(part, size, rng), size, rng)).useful:
                yield pair
