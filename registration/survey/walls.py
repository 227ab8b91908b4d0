"""A tunnel's walls unrolled into a picture, to tell which of many look-alike scans overlap.

Among steel sets or rings every patch resembles every other. The whole wall does not: with what
repeats taken out, two scans' relief and stains correlate at one shift along the tunnel, or none.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from ..geometry import nearest
from ..geometry.stretches import long_axis
from ..preprocess import Scan
from ..preprocess.up_axis import KERNEL, VERTICAL, floor_normal

ROWS, COLUMNS = 160, 64  # along the tunnel and around it
ROW_VOXELS = 1.5
DEPTH_ROWS = 0.2  # of the ground in a cell, from its deepest point
STEEPEST = 0.3  # of the ground, along the tunnel
BAND_ROWS = 8  # that give one point of the centre line
TREND_ROWS = 3.0  # slower changes are the tunnel's course, or the scanner's fall-off
LEAST_FLOOR_SHARE = 0.08  # of the normals
NEAREST_ROWS = 4  # what keeps its place beside the scanner matches at smaller shifts
FEWEST_CELLS = 200  # that two pictures share
CLEAR = 7.5  # deviations, which unrelated walls seldom reach


def unrolled(scan: Scan) -> np.ndarray:
    """(2, ROWS, COLUMNS) float16 relief and contrast, centred on the scanner; 0 where unseen."""
    axis = long_axis(scan.surface.points)
    floor = floor_normal(scan)
    up = floor if (scan.surface.normals @ floor > KERNEL).mean() > LEAST_FLOOR_SHARE else VERTICAL
    picture, side = np.zeros((2, ROWS, COLUMNS), np.float16), np.cross(up, axis)
    if np.linalg.norm(side) < 0.5:  # a shaft has no floor to count the angles from
        return picture
    side /= np.linalg.norm(side)
    frame = np.stack([axis, side, np.cross(axis, side)], 1) / (ROW_VOXELS * scan.voxel)
    middle = scan.centre if scan.sensor_origin is None else scan.sensor_origin
    if (line := _centre_line((scan.surface.points - middle) @ frame)) is None:
        return picture
    cells, radii = _cells((scan.fine.points - middle) @ frame, line)
    # Each scanner sees its own side of ribs and fittings, so only the ground behind them counts.
    np.maximum.at(deepest := np.zeros(ROWS * COLUMNS + 1), cells, radii)
    owners = nearest(scan.surface.grid, scan.fine.points, scan.voxel)
    facing = (owners >= 0) & (np.abs(scan.surface.normals @ axis) < STEEPEST)[owners]
    ground = facing & (radii > deepest[cells] - DEPTH_ROWS)
    picture[0] = _detail(cells[ground], radii[ground])
    if reflectance := scan.reflectance:
        grid, contrast = reflectance.fine
        picture[1] = _detail(_cells((grid.points - middle) @ frame, line)[0], contrast)
    return picture


def correlations(pictures: Sequence[np.ndarray], count: int) -> np.ndarray:
    """(count, S) the best shift's correlation, in deviations, of the first pictures with all."""
    spectra = np.stack([_spectra(each) for each in pictures], 2)  # (F, 2, S, COLUMNS + 1)
    scores = np.zeros((count, len(pictures)))
    for row in range(min(count, len(pictures) - 1)):
        # The two axes may point the same way along the tunnel, or opposite ways.
        ours = np.stack([_spectra(pictures[row][:, ::way, ::way]) for way in (1, -1)], -1).conj()
        later = spectra[:, :, row + 1 :]
        products = fft.irfft(later[..., :-1] @ ours[:, :, :-1], axis=0)  # by shift
        chance = COLUMNS * fft.irfft(later[..., -1:] * ours[:, :, -1:], axis=0)
        deviations = products / np.sqrt(chance.clip(FEWEST_CELLS))
        # Neighbouring cells are not independent, so the other shifts show the true deviation.
        deviations /= np.sqrt((deviations**2).mean((0, 3), keepdims=True)).clip(0.7)
        best = np.maximum(deviations.max(1), deviations.sum(1) / np.sqrt(2))
        scores[row, row + 1 :] = best[NEAREST_ROWS : 1 - NEAREST_ROWS].max((0, 2))
    scores[:, :count] += scores[:, :count].T
    return scores


def _spectra(picture: np.ndarray) -> np.ndarray:
    """(F, 2, COLUMNS + 1) of each column, and of how much each row saw. No shift wraps around."""
    values = picture.astype(np.float32)
    seen = (values**2).mean(2, keepdims=True)
    return fft.rfft(np.concatenate([values, seen], 2), 2 * ROWS, axis=1).transpose(1, 0, 2)


def _centre_line(points: np.ndarray) -> np.ndarray | None:
    """(3, 2) a parabola through the middles of the cross-sections of (N, 3) points, in rows."""
    bands = np.floor(points[:, 0] / BAND_ROWS)
    numbers, counts = np.unique(bands[np.abs(points[:, 0]) < ROWS / 2], return_counts=True)
    if len(numbers) < 4:
        return None
    middles = [np.quantile(points[bands == n, 1:], [0.03, 0.97], axis=0).mean(0) for n in numbers]
    return np.polyfit((numbers + 0.5) * BAND_ROWS, middles, 2, w=counts)


def _cells(points: np.ndarray, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's (N,) cell, or -1 beyond the picture, and its (N,) distance from the line."""
    across, up = (points[:, 1:] - np.polyval(line, points[:, :1])).T
    rows = np.floor(points[:, 0] + ROWS / 2)
    columns = np.floor((np.arctan2(across, up) / (2 * np.pi) + 0.5) * COLUMNS) % COLUMNS
    cells = np.where((rows >= 0) & (rows < ROWS), rows * COLUMNS + columns, -1)
    return cells.astype(int), np.hypot(across, up)


def _detail(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(ROWS, COLUMNS) of (N,) values, less what runs along the tunnel or around it, squashed."""
    counts, sums = (
        np.bincount(cells + 1, each, ROWS * COLUMNS + 1)[1:].reshape(ROWS, COLUMNS)
        for each in (None, values)
    )
    seen, detail = counts > 0, sums / counts.clip(1)

    def smoothed(picture: np.ndarray, sigma: tuple[float, float]) -> np.ndarray:
        total, weight = (
            ndimage.gaussian_filter(each, sigma, mode=("constant", "wrap"))
            for each in (picture * seen, seen.astype(float))
        )
        return total / weight.clip(1e-9)

    for sigma in (TREND_ROWS, 0), (0, TREND_ROWS):
        detail = detail - smoothed(detail, sigma)
    scale = smoothed(np.abs(detail), (4 * TREND_ROWS, 1)) + 1e-12
    return np.tanh(detail / scale) * seen
