"""Where two scans touch: pairs of planes, one from each, fitted within the same small ball.

Both are smoothed alike, so curvature cancels and every point helps to average the noise out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry import se3
from ..geometry.neighbours import nearest
from ..geometry.planes import Planes, fit_planes
from ..geometry.threads import in_parts
from ..geometry.voxels import sample
from ..preprocess.pair import Pair
from ..preprocess.scan import FLAT
from .gauss_newton import Motions
from .nearest_points import ALIKE

SMALLEST_BALL = 0.55
LARGEST_BALL = 2.4
FEWEST_PLANES = 12
ASKEW, UNLIKE, APART = 0.7, 2.8, 0.15
PARALLEL = np.cos(np.radians(10))
CLEARLY = 0.3  # the cosine of incidence from which a scanner is surely on one side
CALIBRATION = 0.004  # voxels by which even a fine scanner bends a surface
CAUCHY = 2.4  # in robust standard deviations
LONE_SHARE = 20  # one ball in this many, at most, is around a lone point of each scan


@dataclass(frozen=True)
class Contact:
    """Where both scans have a plane in the same ball, in the target's frame."""

    source: Planes
    target: Planes  # its normals face as the source's do
    variances: np.ndarray  # (M,) of each gap, as noise and roughness would have it

    def __len__(self) -> int:
        return len(self.variances)

    @cached_property
    def normals(self) -> np.ndarray:
        return (self.source.normals + self.target.normals) / 2

    @cached_property
    def gaps(self) -> np.ndarray:
        """(M,) heights of the source's planes over the target's."""
        return np.einsum("ij,ij->i", self.source.centroids - self.target.centroids, self.normals)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.source.centroids.mean(0)

    @cached_property
    def misfit(self) -> float:
        """The median gap, in units of what noise and roughness explain."""
        return float(np.sqrt(np.median(self.gaps**2 / self.variances)))

    @cached_property
    def weights(self) -> np.ndarray:
        """(M,) inverse variances of the gaps, lowered for outliers."""
        return self.weights_at(self.gaps, 1.0)

    def plain(self) -> "Contact":
        """Without edges, where the scans fit their planes to different faces and no gap exists."""
        ours, theirs = self.source, self.target
        flat = np.maximum(ours.thickness, theirs.thickness) < FLAT * ours.radii
        rows = np.flatnonzero(
            flat & (np.einsum("ij,ij->i", ours.normals, theirs.normals) > PARALLEL)
        )
        return (
            Contact(ours.take(rows), theirs.take(rows), self.variances[rows]) if len(rows) else self
        )

    def weights_at(self, gaps: np.ndarray, leniency: float) -> np.ndarray:
        return 1 / (self._scatter + (gaps / (CAUCHY * leniency)) ** 2)

    @cached_property
    def _scatter(self) -> np.ndarray:
        # Planes that differ in slope, thickness or place were fitted to different sides of a bump.
        ours, theirs = self.source, self.target
        askew = _squares(ours.normals - theirs.normals) * (ASKEW * ours.radii) ** 2
        unlike = (UNLIKE * (ours.thickness - theirs.thickness)) ** 2
        apart = _squares(ours.centroids - theirs.centroids) - self.gaps**2
        variances = (self.variances + askew + unlike) * (1 + apart / (APART * ours.radii) ** 2)
        return variances * (1.48**2 * np.median(self.gaps**2 / variances) + 1e-6)

    def motions(self, levelled: bool) -> Motions:
        return Motions.of(self.source.centroids, np.ones(len(self)), levelled)

    def moved(self, pose: np.ndarray) -> "Contact":
        return Contact(self.source.moved(pose), self.target, self.variances)


def find_contact(pair: Pair, pose: np.ndarray, balls: int) -> Contact:
    """About `balls` planes of each scan, spread over the overlap at the (4, 4) `pose`."""
    sites = _sites(pair, pose, balls)
    parts = in_parts(lambda rows: _shared_planes(pair, pose, sites[rows]), len(sites), 1500)
    count = sum(len(planes.radii) for planes, _ in parts) // LONE_SHARE
    theirs, ours = _lone_points(pair.reversed(), np.linalg.inv(pose), count)
    parts += _lone_points(pair, pose, count), (ours.moved(pose), theirs.moved(pose))
    source, target = (Planes.joined(*side) for side in zip(*parts, strict=True))
    if pair.oriented:
        rows = np.flatnonzero(~_back_to_back(pair, pose, target))
        source, target = source.take(rows), target.take(rows)
    return Contact(source, target, _variances(source, target, pair.voxel))


def _back_to_back(pair: Pair, pose: np.ndarray, planes: Planes) -> np.ndarray:
    """(M,) planes with a scanner on either side: two faces of a rib, which must not be joined."""
    assert pair.source.sensor_origin is not None and pair.target.sensor_origin is not None
    eyes = np.stack(
        [se3.apply(pose, pair.source.sensor_origin[None])[0], pair.target.sensor_origin]
    )
    rays = np.subtract(eyes[..., None], planes.centroids.T, order="C")  # (2, 3, M)
    heights = np.einsum("eim,mi->em", rays, planes.normals)
    clear = heights**2 > CLEARLY**2 * np.einsum("eim,eim->em", rays, rays)
    return clear.all(0) & (heights[0] * heights[1] < 0)


def _sites(pair: Pair, pose: np.ndarray, balls: int) -> np.ndarray:
    """(M, 3) of the source's points, in the overlap."""
    source, target, voxel = pair.source, pair.target, pair.voxel
    if balls <= len(source.flat):
        probes = source.samples(3 * balls)
        sites = source.surface.points[probes[np.diff(probes, prepend=-1) > 0]]
    else:  # between the surface's points too, so that few fine points go unused
        sites = sample(source.fine.points, 2 * balls)
    touching = nearest(target.surface.grid, se3.apply(pose, sites), voxel) >= 0
    return sample(sites.compress(touching, axis=0), balls)


def _shared_planes(pair: Pair, pose: np.ndarray, sites: np.ndarray) -> tuple[Planes, Planes]:
    source, target, voxel = pair.source, pair.target, pair.voxel
    largest = LARGEST_BALL * voxel
    ours = fit_planes(source.fine, sites, SMALLEST_BALL * voxel, largest)
    theirs = fit_planes(target.fine, se3.apply(pose, sites), ours.radii, largest)
    grown = np.flatnonzero(theirs.radii > ours.radii)
    again = fit_planes(source.fine, sites[grown], theirs.radii[grown], 0.0)
    for field, values in zip(ours, again, strict=True):
        field[grown] = values
    ours = ours.moved(pose)
    cosines = np.einsum("ij,ij->i", ours.normals, theirs.normals)  # 0 where either has no plane
    theirs.normals[:] *= np.sign(cosines)[:, None]
    rows = np.flatnonzero(np.abs(cosines) > ALIKE)
    return ours.take(rows), theirs.take(rows)


def _lone_points(pair: Pair, pose: np.ndarray, count: int) -> tuple[Planes, Planes]:
    """The source's points that make no plane, each lent the plane of the target that it lies on.

    Far down a tunnel the floor is a few scan lines, and they alone fix the roll.
    """
    target, voxel = pair.target, pair.voxel
    points = se3.apply(pose, sample(pair.source.lone, 10 * count))
    planes = fit_planes(target.fine, points, SMALLEST_BALL * voxel, voxel)
    offsets = np.linalg.norm(points - planes.centroids, axis=1)
    good = (planes.support > 0) & (planes.thickness < FLAT * planes.radii) & (offsets < voxel / 2)
    rows = sample(np.flatnonzero(good), count)
    planes = planes.take(rows)
    return planes._replace(centroids=points[rows], support=np.ones(len(rows))), planes


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _variances(ours: Planes, theirs: Planes, voxel: float) -> np.ndarray:
    """Noise averages out over a plane's points; roughness that the scans sample apart does not."""
    thickness = (ours.thickness**2 + theirs.thickness**2) / 2
    thickness += 0.25 * np.median(thickness) if len(thickness) else 0
    offsets = _squares(ours.centroids - theirs.centroids) / ours.radii**2
    unaveraged = 1 / ours.support + 1 / theirs.support + 0.03 + offsets
    return thickness * unaveraged + (CALIBRATION * voxel) ** 2
