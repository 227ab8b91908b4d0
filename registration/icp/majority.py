"""The position along a tunnel that the most places hold.

A bulkhead or a gantry resists that motion more than all the walls do. If it has moved by a few
centimetres, ICP follows it, and the walls fit nearly as well. So the pose is fitted again without
the firmest stretch, and where the two fits differ, each place along the tunnel has one vote.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..geometry import se3
from ..geometry.stretches import long_axis
from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from ..regions import Mask
from .directions import weak_directions
from .gauss_newton import MotionBasis, plane_jacobian
from .loop import FINE, coarse_icp, fine_icp, iterate
from .plane_pairs import PlanePairs, find_plane_pairs
from .stable_ground import PAIRS

STEPS = 32  # stretches overlap: a new one begins this many times in each one's length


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
    """Of a (4, 4) pose with its plane pairs: the one with the most votes, if there is any.

    A gantry needs a whole stretch left out. Beside a bulkhead, that would take the landmarks too.
    """
    config, axis = pair.config.change, long_axis(planes.points)
    lengths = config.place_voxels, config.stretch_voxels
    regions = (_outside_dominant_stretch(planes, axis, voxels) for voxels in lengths)
    disputes = [_dispute(pair, pose, planes, count, axis, each) for each in regions if each]
    return max(filter(None, disputes), key=lambda each: each.lead, default=None)


def _dispute(
    pair: Pair, pose: np.ndarray, planes: PlanePairs, count: int, axis: np.ndarray, ground: Mask
) -> Dispute | None:
    """None if that ground alone would move the pose along `axis` by no more than noise."""
    rest = planes.take(sample(np.flatnonzero(ground(planes.points)), PAIRS))
    if not rest.touching:
        return None
    step = iterate(np.eye(4)[None], [lambda _: rest], FINE, pair.levelled, None)[0][0]
    if abs((se3.apply(step, planes.centre[None])[0] - planes.centre) @ axis) < planes.moved_beyond:
        return None
    other = _fitted_to(pair, ground, step @ pose, count)
    overlap = sample(planes.points, pair.config.weak_direction.samples)
    direction = weak_directions(pair, overlap)[:, :1]
    basis = MotionBasis.of(planes.points, planes.in_overlap, pair.levelled)
    distance = (basis.coordinates_along(direction) @ se3.log(other @ np.linalg.inv(pose))).item()
    ours, theirs = (
        _places_holding(each, axis, direction[:, 0], abs(distance) / 2)
        for each in (planes, find_plane_pairs(pair, other, count))
    )
    return Dispute(direction[:, 0], distance, theirs - ours)


def _outside_dominant_stretch(planes: PlanePairs, axis: np.ndarray, voxels: float) -> Mask | None:
    """If one stretch, of up to half the overlap, resists a shift more than all the rest does.

    `outside_firmest_stretch` stops at a third of the overlap, which can leave part of a gantry out.
    """
    chainages = planes.points @ axis
    first, extent = chainages.min(), np.ptp(chainages)
    if not (step := min(voxels * planes.voxel, extent / 2) / STEPS):
        return None
    ours, theirs = planes.source.normals @ axis, planes.target.normals @ axis
    steps = ((chainages - first) / step).astype(int)
    resistance = np.bincount(steps, planes.offsets.weights * ours * theirs)
    by_stretch = np.convolve(resistance, np.ones(STEPS), "valid")
    if 2 * by_stretch.max() <= resistance.sum():
        return None
    middle = first + (by_stretch.argmax() + STEPS / 2) * step
    return lambda points: np.abs(points @ axis - middle) > STEPS / 2 * step


def _fitted_to(pair: Pair, ground: Mask, pose: np.ndarray, count: int) -> np.ndarray:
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
