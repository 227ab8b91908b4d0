"""Setting part of the data aside: whole sites, or else whole stations, or else a stretch."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from ....data.rigid import move_points
from ....registration.geometry import middle, voxelise
from .field_sites import FieldSite

MANY_SITES = 5
EVERY = 8  # of many sites, one in this many is held out
SHARE = 0.25  # of a site's stations, or of its surface
COARSE = 3.0  # voxels, at which a surface is measured


@dataclass(frozen=True)
class Split:
    training: list[FieldSite]
    held_out: list[FieldSite]
    names: list[str]  # of what is held out


def hold_out(sites: list[FieldSite]) -> Split:
    if len(sites) >= MANY_SITES:
        aside = ([site for site in sites if site.links] or sites)[::-EVERY]
        training = [site for site in sites if not any(site is each for each in aside)]
        return Split(training, aside, [site.name for site in aside])
    parts = [
        _by_stretch(site) if len(site.scans) - bool(site.links) < 2 else _by_station(site)
        for site in sites
    ]
    return Split(*map(list, zip(*parts, strict=True)))


def long_axis(points: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """The (3,) direction in which a surface is longest, and (M,) places of its parts along it."""
    surface = _evened(points, voxel)
    axis = np.linalg.svd(surface - surface.mean(0), full_matrices=False).Vh[0]
    return axis, surface @ axis


def _by_station(site: FieldSite) -> tuple[FieldSite, FieldSite, str]:
    """The last stations. A pair is held out if either of its scans is."""
    places = list(site.scans)
    aside = places[-math.ceil(SHARE * len(places)) :]
    links = [link for link in site.links if link.source in aside or link.target in aside]
    ends = {end for link in links for end in (link.source, link.target)}
    held_out = replace(site.only(sorted(ends) or aside), links=links)
    names = ", ".join(site.scans[place].name for place in aside)
    return site.only(places[: -len(aside)]), held_out, f"{names} of {site.name}"


def _by_stretch(site: FieldSite) -> tuple[FieldSite, FieldSite, str]:
    """One end of a lone scan, or of the overlap of a lone pair."""
    link = site.links[0] if site.links else None
    place = link.target if link else next(iter(site.scans))
    points = site.scans[place].read().points
    if link:
        source = move_points(link.truth, _evened(site.scans[link.source].read().points, site.voxel))
        shared = KDTree(_evened(points, site.voxel)).query(source)[0] < COARSE * site.voxel
        points = source[shared] if shared.any() else points
    axis, along = long_axis(points, site.voxel)
    planes = {place: np.r_[axis, -np.quantile(along, 1 - SHARE)]}
    if link:
        planes[link.source] = planes[place] @ link.truth

    def side(sign: int) -> FieldSite:
        return replace(site, scans={n: site.scans[n].beyond(sign * planes[n]) for n in planes})

    return side(-1), side(1), f"one end of {site.name}"


def _evened(points: np.ndarray, voxel: float) -> np.ndarray:
    """(M, 3) points that are as dense far from the scanner as near it."""
    origin = middle(points)
    return voxelise(points, COARSE * voxel, origin=origin).points + origin
