"""The position along a tunnel that the most places hold.

A bulkhead or a gantry resists that motion more than all the walls do. If it has moved by a hand's
width, ICP follows it, and the walls still fit nearly as well. So the pose is fitted again without
the firmest stretch, and where the two fits differ, each place along the tunnel has one vote.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..geometry import se3
from ..geometry.stretches import long_axis, outside_firmest_stretch
from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from .directions import weak_directions
from .gauss_newton import MotionBasis, plane_jacobian
from .loop import FINE, coarse_icp, fine_icp, iterate
from .plane_pairs import PlanePairs, find_plane_pairs
from .stable_ground import PAIRS

Region = Callable[[np.ndarray], np.ndarray]  # which of (M, 3) points in the target's frame it holds


class Dispute(NamedTuple):
    """Between a pose and the fit without its firmest stretch."""

    direction: np.ndarray  # (6,) a twist that moves the overlap by one length
    distance: float  # along it, to the other fit
    lead: float  # how many more places hold the other fit

    @property
    def error(self) -> float:
        """The winner's, as an RMS. At a tie it is the wrong one half the time."""
        return math.sqrt(math.exp(-(self.lead**2) / 2) / 2) * abs(self.distance)


def find_dispute(pair: Pair, pose: np.ndarray, planes: PlanePairs, count: int) -> Dispute | None:
    """Of a (4, 4) pose with its plane pairs, if the rest would move it by more than noise."""
    config, axis = pair.config, long_axis(planes.points)
    if (elsewhere := _outside_dominant_stretch(planes, axis)) is None:
        return None
    rest = planes.take(sample(np.flatnonzero(elsewhere(planes.points)), PAIRS))
    step = iterate(np.eye(4)[None], [lambda _: rest], FINE, pair.levelled, None)[0][0]
    if abs((se3.apply(step, planes.centre[None])[0] - planes.centre) @ axis) < planes.moved_beyond:
        return None
    other = _fitted_to(pair, elsewhere, step @ pose, count)
    direction = weak_directions(pair, sample(planes.points, config.weak_direction.samples))[:, :1]
    basis = MotionBasis.of(planes.points, planes.in_overlap, pair.levelled)
    distance = (basis.coordinates_along(direction) @ se3.log(other @ np.linalg.inv(pose))).item()
    ours, theirs = (
        _places_holding(each, axis, direction[:, 0], abs(distance) / 2)
        for each in (planes, find_plane_pairs(pair, other, count))
    )
    return Dispute(direction[:, 0], distance, theirs - ours)


def _outside_dominant_stretch(planes: PlanePairs, axis: np.ndarray) -> Region | None:
    """If one stretch resists a shift more than all the rest does."""
    ours, theirs = planes.source.normals * planes.offsets.weights[:, None], planes.target.normals
    length = planes.config.change.stretch_voxels * planes.voxel
    outside = outside_firmest_stretch(planes.points, ours, theirs, length)
    resistance = (ours @ axis) * (theirs @ axis)
    if outside.all() or 2 * resistance[outside].sum() > resistance.sum():
        return None
    chainages = planes.points[~outside] @ axis
    middle, half = (chainages.max() + chainages.min()) / 2, np.ptp(chainages) / 2
    return lambda points: np.abs(points @ axis - middle) > half


def _fitted_to(pair: Pair, ground: Region, pose: np.ndarray, count: int) -> np.ndarray:
    """The (4, 4) pose after coarse and fine ICP on that ground alone."""
    config, source = pair.config.icp, pair.source
    samples = source.samples(config.finalist.samples)
    samples = samples[ground(se3.apply(pose, source.surface.points[samples]))]
    pose = coarse_icp(pair, pose[None], samples, config.finalist.distances_voxels)[0]
    return fine_icp(replace(pair, stable=ground), pose, count, config.winner.max_rounds)[0]


def _places_holding(
    planes: PlanePairs, axis: np.ndarray, direction: np.ndarray, within: float
) -> float:
    """Those that would move the pose by less than `within`. However firm, each counts once."""
    if not planes.touching:
        return 0.0
    config, chainages = planes.config.change, planes.points @ axis
    places = ((chainages - chainages.min()) / (config.place_voxels * planes.voxel)).astype(int)
    slopes = []
    for side in planes.source, planes.target:
        rows, residuals, weights = planes.equations(
            plane_jacobian(planes.points, side.normals), planes.residuals, 1.0
        )
        slopes.append(rows @ direction)
    ours, theirs = slopes
    mean = (ours + theirs) / 2
    gradient, total, shared = (
        np.bincount(places, weights * each) for each in (mean * residuals, mean**2, ours * theirs)
    )
    # Noise in the normals seems to resist motion, but only what both scans share does.
    holds = np.abs(gradient) < within * shared
    firmness = (config.min_offset_voxels * planes.voxel * shared[holds]) ** 2 / total[holds]
    return float(np.sum(firmness / (1 + firmness)))
