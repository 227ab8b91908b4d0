"""Each point's colour: by its scan, lit so that shapes show, by intensity, distance or change."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, to_rgb, to_rgba_array

from ...data.rigid import move_points
from .scene import Layer, Measured

DISTANCE_COLOURS = "viridis"
UNMEASURED = "#c8c8c8"
OUTWARD, UNCHANGED, INWARD = "#3f8dc3", "#ece8df", "#dc6446"
CHANGE_COLOURS = LinearSegmentedColormap.from_list(
    "change", ["#0b3269", OUTWARD, UNCHANGED, INWARD, "#6d0a1f"], 255
)
ONLY = "#9aa0a6", "#a5c79a"  # surface that only the earlier visit has, and only the later
ON_SCALE = 0.97  # of the measured surface
ASIDE = 0.25  # of a layer's reach
LIGHT = np.array([0.36, 0.48, 0.8])
SHADES = 256
STRETCHED = 0.02, 0.98  # quantiles of a scan's intensity, which get the darkest and palest grey
GREYS = 0.05, 0.92  # not white, which is the background


def lit(layer: Layer, pose: np.ndarray, colour: str) -> np.ndarray:
    """(N, 3) RGB, darker where the surface is edge-on to the light and paler where it faces it."""
    facing = np.abs(np.einsum("ni,i", layer.normals, LIGHT @ pose[:3, :3]))
    facing[facing == 0] = 0.5  # where there is no plane
    shades = np.linspace(0, 1, SHADES)[:, None]
    table = np.array(to_rgb(colour)) * (0.45 + 0.4 * shades) + 0.3 * shades**3
    return table.take(np.rint((SHADES - 1) * facing).astype(np.intp), axis=0, mode="clip")


def by_intensity(layer: Layer, pose: np.ndarray, colour: str) -> np.ndarray:
    """(N, 3) RGB. A scan that has no intensity keeps its colour."""
    if layer.intensity is None:
        return lit(layer, pose, colour)
    return greys(layer.intensity)[:, None].repeat(3, axis=1)


def greys(values: np.ndarray) -> np.ndarray:
    """(N,) from 0 to 1 for (N,) values on any scale, whatever their outliers."""
    return np.interp(values, np.quantile(values, STRETCHED), GREYS)


def distances(layers: list[Layer], poses: list[np.ndarray]) -> list[np.ndarray]:
    """(N,) distances of each layer from the nearest layer before it; NaN outside the overlap."""
    from scipy.spatial import KDTree  # slow to load, and most views never ask for distances

    gaps = [np.full(len(layer.points), np.nan) for layer in layers]
    for row, fixed in enumerate(layers[:-1]):
        tree = KDTree(fixed.points, balanced_tree=False)
        for later in range(row + 1, len(layers)):
            points = move_points(np.linalg.inv(poses[row]) @ poses[later], layers[later].points)
            _, nearest = tree.query(points, distance_upper_bound=fixed.reach, workers=-1)
            found = np.flatnonzero(nearest < tree.n)
            nearest = nearest[found]
            normals, offsets = fixed.normals[nearest], points[found] - fixed.points[nearest]
            heights = np.vecdot(offsets, normals)
            aside = np.linalg.norm(offsets - heights[:, None] * normals, axis=1)
            # Beside a scan's points, as in a rib's shadow, its plane says nothing of the surface.
            over = normals.any(axis=1) & (aside < ASIDE * fixed.reach)
            measured = np.where(over, np.abs(heights + fixed.heights[nearest]), np.nan)
            gaps[later][found] = np.fmin(gaps[later][found], measured)
    return gaps


def by_distance(shares: np.ndarray) -> np.ndarray:
    """(N, 3) RGB for (N,) distances as shares of the scale."""
    return colormaps[DISTANCE_COLOURS].with_extremes(bad=UNMEASURED)(shares)[:, :3]


def by_change(millimetres: np.ndarray, scale: float, seen: np.ndarray | None = None) -> np.ndarray:
    """(N, 3) RGB for (N,) signed changes, but for those that (N,) `seen` gives to one visit."""
    colours = CHANGE_COLOURS(0.5 + millimetres / (2 * scale))[:, :3]
    for code, colour in enumerate(to_rgba_array(ONLY)[:, :3], 1) if seen is not None else ():
        colours[seen == code] = colour
    return colours


def by_detection(change: Measured, scale: float, undetected: bool = False) -> np.ndarray:
    """`by_change`, with what is below its level of detection as none, unless that is wanted."""
    shown = undetected | (np.abs(change.change_mm) > change.lod_mm)
    return by_change(np.where(shown, change.change_mm, 0), scale, change.seen)


def shading(layer: Layer) -> np.ndarray:
    """(N, 1) a little darker where the surface is edge-on to the light, so that its shape shows."""
    return 0.8 + 0.2 * np.abs(layer.normals @ LIGHT)[:, None]


def change_scale(millimetres: np.ndarray, lod: np.ndarray) -> float:
    """A round figure that holds nearly all of (N,) changes, and is well above their (N,) levels."""
    if not (measured := np.isfinite(millimetres)).any():
        return 1.0
    sizes, lod = np.abs(millimetres[measured]), lod[measured]
    return round_up(max(np.quantile(sizes * (sizes > lod), ON_SCALE), 2 * np.median(lod), 0.1))


def round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    rounds = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(value))
    return float(rounds[rounds >= value][0])
