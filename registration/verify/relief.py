"""Relief, cell by cell: it stays the same under an even coat, and cannot slide along a tunnel."""

from typing import NamedTuple

import numpy as np

from ..config import ChangeConfig
from ..icp.plane_pairs import PlanePairs


class Relief(NamedTuple):
    """At one pose, for the C cells that hold enough plane pairs."""

    keys: np.ndarray  # (C,) the same at every pose
    errors: np.ndarray  # (C,) normalised residuals, without the cell's offset
    moved: np.ndarray  # (C,) bool

    @classmethod
    def of(cls, planes: PlanePairs) -> "Relief":
        if not planes.touching:
            return cls(np.empty(0), np.empty(0), np.empty(0, bool))
        keys, counts = np.unique_counts(planes.keys)
        # A geometric mean, so that an edge in the cell does not count for all of it.
        logs = np.bincount(planes.cells, np.log(planes.relief_errors + 0.05)) / counts
        # Each scanner sees one side of the bumps, so thin scans' errors do not average out.
        deviations = np.sqrt(counts / np.bincount(planes.cells, 1 / planes.variances))
        moved = np.abs(planes.offsets.means) > np.maximum(planes.moved_beyond, deviations)
        kept = counts >= planes.config.change.min_cell_pairs
        return cls(keys[kept], np.exp(logs[kept] / 2), moved[kept])

    def errors_at(self, keys: np.ndarray) -> np.ndarray:
        """(K,) for sorted keys; infinite where there is no such cell."""
        errors = np.full(len(keys), np.inf)
        _, theirs, ours = np.intersect1d(keys, self.keys, assume_unique=True, return_indices=True)
        errors[theirs] = self.errors[ours]
        return errors

    def kinds(self, config: ChangeConfig) -> dict[str, np.ndarray]:
        """(C,) bool each: which cells are stable, moved with the same relief, and different."""
        usual = np.quantile(self.errors, config.min_stable_share) if len(self.keys) else 0.0
        same = self.errors < config.different_ratio * max(usual, config.noise_error)
        return {"stable": same & ~self.moved, "moved": same & self.moved, "different": ~same}

    def shares(self, config: ChangeConfig) -> tuple[float, float, float]:
        """Of the cells, for each of those kinds."""
        if not len(self.keys):
            return 0.0, 0.0, 1.0
        stable, moved, different = (float(cells.mean()) for cells in self.kinds(config).values())
        return stable, moved, different
