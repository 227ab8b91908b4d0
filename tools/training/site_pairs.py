"""The pairs that one site gives. Each call gives other ones, at another heading and voxel size."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ...data import Cloud
from ...registration.contest import HOPELESS
from ...registration.inputs import FEWEST_POINTS
from ...registration.pair import Pair
from ...registration.voxels import voxelise
from ...registration.witness import testify
from ..evaluation.copies import random_turn
from .field_sites import FieldSite
from .holdout import long_axis
from .scan_pairs import VOXEL_RANGE, ScanPair, View, pair_in_one_frame, random_heading

THINNED = 0.3  # how often a site's scans are thinned, as exports often are
THINNING = 0.25, 0.7  # voxels
STRETCHES = 6  # cut from a lone cloud
SHORTEST_STRETCH = 0.12  # of its surface
SPARSEST = 30_000  # points in the thinner of two samplings
NOISE = 0.06  # voxels, at most
PROBES = 400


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
        if pair and pair.useful and _fits(pair):
            linked |= {link.source, link.target}
            yield pair
        elif link.basis == "given" and not spacing:
            names = (site.scans[place].name for place in (link.source, link.target))
            doubted.add(f"{site.name}: {' > '.join(names)}")
    for place, scan in site.scans.items():
        if place not in linked and (varied or not linked):
            lone = len(site.scans) == 1
            cloud = scan.read()
            for part in _stretches(cloud, voxel, varied, rng) if lone else [cloud]:
                if len(part.points) > 10 * FEWEST_POINTS:
                    samplings = _two_samplings(part, voxel, rng)
                    pair = pair_in_one_frame(samplings, None if lone else voxel, rng)
                    yield from [pair] * pair.useful


def copied_pairs(site: FieldSite, rng: np.random.Generator) -> Iterator[ScanPair]:
    """Each scan's rotated copy with the scan."""
    for scan in site.scans.values():
        cloud, heading = scan.read(), random_heading(rng)
        if len(cloud.points) >= FEWEST_POINTS:
            copy = View.of(cloud, site.voxel, heading @ random_turn(cloud.points, rng))
            yield copy.paired_with(View.of(cloud, site.voxel, heading), np.eye(4))


def _fits(pair: ScanPair) -> bool:
    return testify(Pair(pair.source, pair.target), pair.truth[None], PROBES).doubt[0] < HOPELESS


def _thinned(cloud: Cloud, spacing: float) -> Cloud:
    origin = cloud.points[len(cloud.points) // 2]
    return replace(cloud, points=voxelise(cloud.points, spacing, origin=origin).points + origin)


def _stretches(
    cloud: Cloud, voxel: float, varied: bool, rng: np.random.Generator
) -> Iterator[Cloud]:
    """A long map is aligned piece by piece, at a finer voxel size than suits all of it."""
    if len(cloud.points) < FEWEST_POINTS:
        return
    axis, along = long_axis(cloud.points, voxel)
    places = cloud.points @ axis
    for share in (SHORTEST_STRETCH if varied else 0.5) ** rng.random(STRETCHES):
        low, high = np.quantile(along, rng.uniform(0, 1 - share) + np.array([0, share]))
        yield replace(cloud, points=cloud.points[(low <= places) & (places <= high)])


def _two_samplings(cloud: Cloud, voxel: float, rng: np.random.Generator) -> list[Cloud]:
    """They share no point. One may be thinner, as from a station further off; both are noisy."""
    lots = rng.random(len(cloud.points))
    thinner = min(0.5, SPARSEST / len(lots)) ** rng.random() / 2
    chosen = cloud.points[lots < thinner], cloud.points[lots >= 0.5]
    return [
        replace(cloud, points=rng.normal(points, rng.uniform(0, NOISE) * voxel))
        for points in chosen
    ]
