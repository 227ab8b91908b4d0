"""What each scan says about where a pose puts the other's surface."""

from typing import NamedTuple

import numpy as np

from ..icp.nearest_points import find_partners
from ..preprocess.pair import Pair

ON_SURFACE = 0.25
FREE_MARGIN = 0.5
PRESUMED = 0.003  # the contradiction that any pose is charged with
SQUARE_ON = 0.5  # the least cosine between a direction and a surface that faces it


class Testimony(NamedTuple):
    """For each of P poses, shares of the source's and of the target's surface."""

    overlap: np.ndarray  # (2, P)
    confirmed: np.ndarray  # (2, P) by salience
    contradicted: np.ndarray  # (2, P) by salience
    normals: np.ndarray  # (2, N, 3) of the probes at the first pose, in the target's frame
    votes: np.ndarray  # (2, N) 1 where that pose is confirmed, -1 where it is contradicted

    @property
    def doubt(self) -> np.ndarray:
        """(P,) what contradicts each pose for what confirms it. A small overlap proves little."""
        return (self.contradicted.sum(0) + PRESUMED) / (self.confirmed.sum(0) + 1e-9)

    def facing(self, direction: np.ndarray) -> tuple[float, float]:
        """The shares of all probes that face along a (3,) direction: confirmed, contradicted."""
        votes = self.votes[np.abs(self.normals @ direction) > SQUARE_ON]
        return (votes > 0).sum() / self.votes.size, (votes < 0).sum() / self.votes.size


def testify(pair: Pair, poses: np.ndarray, probes: int) -> Testimony:
    """About (P, 4, 4) poses, from that many probes in each scan."""
    ours = _one_way(pair, poses, probes)
    theirs = _one_way(pair.reversed(), np.linalg.inv(poses), probes)
    theirs = theirs._replace(normals=theirs.normals @ poses[0, :3, :3].T)
    return Testimony(*map(np.array, zip(ours, theirs, strict=True)))


def _one_way(pair: Pair, poses: np.ndarray, probes: int) -> Testimony:
    source, voxel, image = pair.source, pair.voxel, pair.target.range_image
    rows = source.samples(probes)
    partners = find_partners(pair, poses, rows, 1.0 if image else 2.5)
    near, heights = partners.distances < voxel, np.abs(partners.heights)
    confirmed = near & partners.alike & (heights < ON_SURFACE * voxel)
    if image:
        flattened = partners.points.reshape(-1, 3), partners.normals.reshape(-1, 3)
        contradicted = image.sees_through(*flattened, FREE_MARGIN * voxel).reshape(near.shape)
    else:  # with no beams to go by: a surface that hovers squarely over the other
        squarely = partners.distances**2 - heights**2 < (0.7 * voxel) ** 2
        contradicted = partners.alike & squarely & (heights > FREE_MARGIN * voxel)
    contradicted &= source.flat[rows] & ~confirmed
    areas = 1 / source.normal_space_weights[rows]
    overlap = np.einsum("pn,n->p", near, areas) / areas.sum()
    votes = confirmed[0].view(np.int8) - contradicted[0].view(np.int8)
    return Testimony(overlap, confirmed.mean(1), contradicted.mean(1), partners.normals[0], votes)
