"""Ground that has moved: each cell of the overlap may lie off the other scan by its own offset.

Shotcrete and convergence move a wall along its normal, but leave its relief. So the offsets are
unknowns beside the pose, with a heavy-tailed prior. A cell that has not moved then fixes the pose
fully, and one that has moved fixes it by its relief alone.
"""

from typing import NamedTuple

import numpy as np

from ...backbones.ops.compiled import kernel


class Offsets(NamedTuple):
    weights: np.ndarray  # (M,) of the residuals, lowered for those far from their cell's offset
    means: np.ndarray  # (C,) the offsets
    totals: np.ndarray  # (C,) of the weights

    @classmethod
    def of(
        cls, cells: np.ndarray, residuals: np.ndarray, variances: np.ndarray, deviations: float
    ) -> "Offsets":
        """From (M,) cell numbers, residuals and variances. Cauchy's scale is so many deviations."""
        means, totals = np.empty((2, cells.max() + 1))
        offsets = cls(1 / variances, means, totals)
        _fit(cells, residuals, variances, deviations, offsets)
        return offsets

    def freed(self, scale: float) -> np.ndarray:
        """(C,) from 0 for a stable cell to 1 for one whose offset is beyond `scale`.

        Taking this share of its mean out of a cell's equations is the same as solving for its
        offset, with a prior deviation that rises steeply past the scale.
        """
        variances = (self.means**2) ** 3 / scale**4
        return 1 - 1 / np.sqrt(1 + variances * self.totals)

    def taken_from(
        self, rows: np.ndarray, residuals: np.ndarray, cells: np.ndarray, freed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (M, 6) Jacobian and the (M,) residuals, less (C,) shares of the cell means."""
        sums, result = np.zeros((len(freed), 6)), np.empty(rows.shape)
        _subtract_means(rows, cells, self.weights, freed / self.totals, sums, result)
        return result, residuals - (freed * self.means).take(cells)


@kernel
def _fit(
    cells: np.ndarray, residuals: np.ndarray, variances: np.ndarray, deviations: float, out: Offsets
) -> None:
    for reweighting in range(3):
        for m in range(len(cells) if reweighting else 0):
            left = (residuals[m] - out.means[np.uint64(cells[m])]) / deviations
            out.weights[m] = 1 / (variances[m] + left * left)
        for cell in range(len(out.means)):
            out.means[cell] = out.totals[cell] = 0.0
        for m in range(len(cells)):
            out.means[np.uint64(cells[m])] += out.weights[m] * residuals[m]
            out.totals[np.uint64(cells[m])] += out.weights[m]
        for cell in range(len(out.means)):
            out.means[cell] /= out.totals[cell]


@kernel
def _subtract_means(
    rows: np.ndarray,
    cells: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    sums: np.ndarray,
    result: np.ndarray,
) -> None:
    for m in range(len(rows)):
        cell = np.uint64(cells[m])
        for k in range(6):
            sums[cell, k] += weights[m] * rows[m, k]
    for m in range(len(rows)):
        cell = np.uint64(cells[m])
        for k in range(6):
            result[m, k] = rows[m, k] - factors[cell] * sums[cell, k]
