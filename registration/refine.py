"""Robust plane-to-plane refinement on the finest level.

Each scan gets a plane fitted within the same small ball, and the gap between the two is closed.
Both are smoothed alike, so curvature cancels and every point helps to average the noise out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import se3
from .gauss_newton import Motions, normal_equations, plane_rows
from .grid import nearest
from .pair import Pair
from .planes import Planes, fit_planes
from .settle import ALIKE
from .voxels import sample

SMALLEST_BALL = 0.55
LARGEST_BALL = 2.4
FEWEST_PLANES = 12
CALIBRATION = 0.004  # voxels by which even a fine scanner bends a surface
DAMPING = 1e-6
ROUNDS = 5  # of fitting planes
STEPS = 3  # with each set of planes
STILL = 0.01  # voxels: a round that moves less would fit the same planes again
CAUCHY = 2.4  # in robust standard deviations


@dataclass(frozen=True)
class Contact:
    """Where both scans have a plane in the same ball, in the target's frame."""

    sites: np.ndarray  # (M, 3) the source's points around which the balls lie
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

    @property
    def residuals(self) -> np.ndarray:
        """(M,) heights of the source's own points over the target's planes."""
        return np.einsum("ij,ij->i", self.sites - self.target.centroids, self.target.normals)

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
        return 1 / (self.variances * (1.48 * self.misfit + 1e-3) ** 2 + (self.gaps / CAUCHY) ** 2)

    def motions(self, levelled: bool) -> Motions:
        return Motions.of(self.source.centroids, np.ones(len(self)), levelled)

    def moved(self, pose: np.ndarray) -> "Contact":
        return Contact(
            se3.apply(pose, self.sites), self.source.moved(pose), self.target, self.variances
        )


def find_contact(pair: Pair, pose: np.ndarray, balls: int) -> Contact:
    """At most `balls` planes of each scan, spread over the overlap at the (4, 4) `pose`."""
    source, target, voxel = pair.source, pair.target, pair.voxel
    if balls <= len(source.flat):
        sites = source.surface.points[np.unique(source.probes(3 * balls))]
    else:  # between the surface's points too, so that few fine points go unused
        sites = sample(source.fine.points, 2 * balls)
    sites = sample(sites[nearest(target.surface.grid, se3.apply(pose, sites), voxel) >= 0], balls)
    largest = LARGEST_BALL * voxel
    ours = fit_planes(source.fine, source.fine_counts, sites, SMALLEST_BALL * voxel, largest)
    theirs = fit_planes(
        target.fine, target.fine_counts, se3.apply(pose, sites), ours.radii, largest
    )
    grown = np.flatnonzero(theirs.radii > ours.radii)
    again = fit_planes(source.fine, source.fine_counts, sites[grown], theirs.radii[grown], 0.0)
    for field, values in zip(ours, again, strict=True):
        field[grown] = values
    ours = ours.moved(pose)
    cosines = np.einsum("ij,ij->i", ours.normals, theirs.normals)  # 0 where either has no plane
    theirs.normals[cosines < 0] *= -1
    rows = np.flatnonzero(np.abs(cosines) > ALIKE)
    ours, theirs = ours.take(rows), theirs.take(rows)
    return Contact(se3.apply(pose, sites[rows]), ours, theirs, _variances(ours, theirs, voxel))


def refine(
    pair: Pair, pose: np.ndarray, balls: int, held: np.ndarray | None = None
) -> tuple[np.ndarray, Contact]:
    """The (4, 4) pose that closes the gaps, from one that is within about half a voxel.

    It does not move along the (6, H) twists that are `held`. Also gives the contact at that pose.
    """
    for _ in range(ROUNDS):
        contact = find_contact(pair, pose, balls)
        if len(contact) < FEWEST_PLANES:
            break
        motions, travelled = contact.motions(pair.levelled).without(held), 0.0
        rows = plane_rows(contact.source.centroids, contact.normals)
        for _ in range(STEPS):
            equations = normal_equations(rows, contact.gaps, contact.weights)
            step, length = motions.step(*equations, DAMPING)
            pose, contact, travelled = step @ pose, contact.moved(step), travelled + float(length)
        if travelled < STILL * pair.voxel:
            break
    return pose, contact


def _variances(ours: Planes, theirs: Planes, voxel: float) -> np.ndarray:
    """Noise averages out over a plane's points; roughness that the scans sample apart does not."""
    thickness = (ours.thickness**2 + theirs.thickness**2) / 2
    thickness += 0.25 * np.median(thickness) if len(thickness) else 0
    offsets = np.square(ours.centroids - theirs.centroids).sum(1) / ours.radii**2
    unaveraged = 1 / ours.support + 1 / theirs.support + 0.03 + offsets
    return thickness * unaveraged + (CALIBRATION * voxel) ** 2
