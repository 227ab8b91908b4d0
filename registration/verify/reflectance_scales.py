"""Whether two scans show the same stains at every scale.

Formwork or a roller can leave the same pattern in two places, but not the same dirt on top of it.
Two halves of one scan's points tell how much there is to see at a scale, whatever the noise.
"""

import numpy as np

from ..geometry import se3
from ..geometry.neighbours import nearest
from ..geometry.threads import in_parallel
from ..geometry.voxels import cube_numbers, sample
from ..preprocess.pair import Pair


def same_at_every_scale(pair: Pair, pose: np.ndarray) -> bool:
    """At an exact (4, 4) pose. Only the better half of the cells count, as a site does change."""
    assert pair.reflectance is not None
    config, (source, target) = pair.config.reflectance, pair.reflectance
    points = sample(source.fine.grid.points, 5 * config.samples)
    radii = pair.voxel * np.array(config.scales_voxels)
    shared = nearest(target.fine.grid, se3.apply(pose, points), radii[0] / 2) >= 0
    points = sample(points[shared], config.samples)

    def means(side: int) -> list:
        places = se3.apply(pose, points) if side else points
        halves = (source, target)[side].halves
        return [[half.around(places, radius) for half in halves] for radius in radii]

    fine, broad = np.concatenate(in_parallel(means, (0, 1)), 1)  # (4, N) each
    known = np.isfinite(fine).all(0)
    cells = cube_numbers(points[known], config.cell_voxels[0] * pair.voxel)
    bands = np.stack([fine - broad, broad])[..., known]
    return all(_shared(band, cells, config.min_cell_samples) > config.min_shared for band in bands)


def _shared(values: np.ndarray, cells: np.ndarray, fewest: int) -> float:
    """The share of what each scan shows that the other shows too; 1 if they show only noise.

    The (4, N) values are the source's two halves, and then the target's.
    """
    counts = np.bincount(cells)
    if not (full := counts >= fewest).any():
        return 0.0

    def sums(products: np.ndarray) -> np.ndarray:
        return np.bincount(cells, products)[full]

    a, a2, b, b2 = (each - (np.bincount(cells, each) / counts)[cells] for each in values)
    ours, theirs = (a + a2) / 2, (b + b2) / 2
    between = sums(ours * theirs)
    correlations = between / np.sqrt(sums(ours**2) * sums(theirs**2) + 1e-12)
    better = correlations >= np.median(correlations)
    within = sums(a * a2)[better].sum(), sums(b * b2)[better].sum()
    return float(between[better].sum() / np.sqrt(np.prod(within))) if min(within) > 0 else 1.0
