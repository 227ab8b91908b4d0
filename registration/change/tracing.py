"""Finding a tunnel's centre line from its surface, round bends and past junctions.

The longest way through the surface runs along a wall. That path is drawn into the open space,
and then again and again to the middle of each section.
"""

from dataclasses import replace

import numpy as np

from ...data import InputError
from ..geometry import WANTED_VOXELS, choose_voxel, middle, voxelise
from .centre_line import CentreLine
from .config import CENTRE_LINE
from .open_space import Probes, probe

ROUNDS = 4


def find_centre_line(surface: np.ndarray, unit: float = 1.0) -> CentreLine | None:
    """Of (N, 3) points, or None if they are not one tunnel. `unit` is metres per length."""
    origin, probes = _probed(surface, unit)
    points, width = probes.grid.points, probes.width
    if np.isnan(width):
        return None
    step = CENTRE_LINE.step_widths * width
    path = _drawn_inside(_resampled(_longest_path(points, width), step), points, width)
    for _ in range(ROUNDS):
        if _length(path) < CENTRE_LINE.min_length_widths * width / 2:
            return None
        path = _centred(_extended(_smoothed(path, step), width, step), points, width)
    if len(path) < 2:
        return None
    path = _extended(_smoothed(path, step), width, step)
    if max(path[-1] - path[0], key=abs) < 0:
        path = path[::-1]
    try:
        line = CentreLine(path).fitted_to(points, width)
    except InputError:
        return None
    places = line.locate(points)
    angles, inside = line.about_middle(places)
    crown = np.mean(inside & (np.abs(angles) < 2 * np.pi / CENTRE_LINE.sectors))
    if inside.mean() < CENTRE_LINE.min_share_in_reach or crown < CENTRE_LINE.min_crown_share:
        return None
    first, last = places.chainage[inside].min(), places.chainage[inside].max()
    length, *section = np.ptp(np.quantile(np.array(places)[:, inside], [0.02, 0.98], 1), 0)
    if length < CENTRE_LINE.min_length_widths * max(section):  # a room
        return None
    trimmed = line.at(np.linspace(first, last, int((last - first) / step) + 2))
    return replace(line, points=trimmed + origin)


def fit_centre_line(line: CentreLine, surface: np.ndarray, unit: float) -> CentreLine:
    """A user's line, with the section that the (N, 3) points have around it."""
    origin, probes = _probed(surface, unit)
    points = probes.grid.points + origin
    # In a cutting, or under a roof alone, rays find no width.
    width = (
        probes.width
        if np.isfinite(probes.width)
        else 4 * np.sqrt(np.linalg.eigvalsh(np.cov(points.T))[1])
    )
    return line.fitted_to(points, width)


def _probed(surface: np.ndarray, unit: float) -> tuple[np.ndarray, Probes]:
    origin = middle(surface)
    size = choose_voxel([surface]) * np.sqrt(WANTED_VOXELS / CENTRE_LINE.probes)
    size = min(size, CENTRE_LINE.max_probe_metres / unit)
    return origin, probe(voxelise(surface, size / 2, origin=origin).points, size)


def _longest_path(points: np.ndarray, width: float) -> np.ndarray:
    """(K, 3) the shortest way between the two of (P, 3) points that are farthest by the surface."""
    from scipy.sparse import coo_array, csgraph  # slow to import
    from scipy.spatial import KDTree

    # Voxels this large bridge the gaps between scan lines.
    nodes = voxelise(points, width / 4).points
    pairs = KDTree(nodes).query_pairs(width / 2, output_type="ndarray").T.astype(np.int32)
    lengths = np.linalg.norm(nodes[pairs[0]] - nodes[pairs[1]], axis=1)
    graph = coo_array((lengths, tuple(pairs)), shape=(len(nodes),) * 2).tocsr()
    parts = csgraph.connected_components(graph, directed=False)[1]
    end = int(np.argmax(parts == np.bincount(parts).argmax()))
    for _ in range(2):
        distances, previous = csgraph.dijkstra(graph, False, end, return_predecessors=True)
        end = int(np.nan_to_num(distances, posinf=-1).argmax())
    rows = [end]
    while previous[rows[-1]] >= 0:
        rows.append(previous[rows[-1]])
    return nodes[rows]


def _drawn_inside(path: np.ndarray, points: np.ndarray, width: float) -> np.ndarray:
    """Each of (K, 3) points on a wall goes to the mean of the surface around it."""
    from scipy.spatial import KDTree

    tree = KDTree(points)
    for _ in range(2):
        balls = tree.query_ball_point(path, width)
        path = np.array([points[rows].mean(axis=0) for rows in balls if rows])
    return path


def _level_or_upright(path: np.ndarray) -> np.ndarray:
    """The longest part of an even (K, 3) path that is all tunnel or all shaft."""
    rows, span = np.arange(len(path)), int(1 / CENTRE_LINE.step_widths)
    chords = path.take(rows + span, axis=0, mode="clip") - path[(rows - span).clip(0)]
    steep = np.abs(chords[:, 2]) > np.hypot(*chords.T[:2])
    return max(np.split(path, np.flatnonzero(np.diff(steep)) + 1), key=len)


def _centred(path: np.ndarray, points: np.ndarray, width: float) -> np.ndarray:
    """(K, 3) midway between opposite walls, at those of a path's points that have walls."""
    import polars as pl

    line, sectors = CentreLine(path, radius=width / 2), CENTRE_LINE.sectors
    places = line.locate(points)
    angles, inside = line.about_middle(places)
    rows = np.rint(np.interp(places.chainage, line.chainages, np.arange(len(path)))).astype(int)
    cells = rows * sectors + np.rint(angles / (2 * np.pi) * sectors).astype(int) % sectors
    table = pl.DataFrame({"cell": cells, "wall": np.hypot(places.right, places.up)}).filter(inside)
    medians = table.group_by("cell").median()
    walls = np.full((len(path), 2, sectors // 2), np.nan)
    walls.flat[medians["cell"].to_numpy()] = medians["wall"].to_numpy()
    misses = (walls[:, 0] - walls[:, 1]) / 2
    seen, misses = np.isfinite(misses), np.nan_to_num(misses)
    turns = 2 * np.pi * np.arange(sectors // 2) / sectors
    ways, shifts = np.c_[np.sin(turns), np.cos(turns)], np.zeros((len(path), 2))
    for scale in 1.0, 0.2, 0.05:  # Cauchy's weights, against niches and side passages
        weights = seen / (1 + ((misses - shifts @ ways.T) / (scale * width)) ** 2)
        normal = np.einsum("ks,si,sj->kij", weights, ways, ways) + 0.05 * np.eye(2)
        shifts = np.linalg.solve(normal, ((weights * misses) @ ways)[..., None])[..., 0]
    centres = path + np.einsum("ki,kij->kj", shifts, line.frames_at(line.chainages)[:, 1:])
    whole = seen.mean(1) >= CENTRE_LINE.min_sector_share
    return centres[whole][_usual(walls[whole].sum(axis=1))]


def _usual(spans: np.ndarray) -> np.ndarray:
    """(K,) whether sections have the size of those around, by (K, S) spans from wall to wall."""
    from scipy.ndimage import median_filter

    if not len(spans):
        return np.zeros(0, bool)
    typical = np.ma.median(np.ma.masked_invalid(spans), axis=0).filled(np.nan)
    sizes = np.nanmean(spans / typical, axis=1)
    window = int(2 * CENTRE_LINE.smoothing_widths / CENTRE_LINE.step_widths) + 1
    around = median_filter(sizes, min(window, len(sizes)), mode="mirror")
    return np.abs(sizes / around - 1) < CENTRE_LINE.max_size_change


def _smoothed(path: np.ndarray, step: float) -> np.ndarray:
    """By local parabolas, which do not cut the corner of a bend."""
    from scipy.signal import savgol_filter

    path = _level_or_upright(_resampled(path, step))
    window = min(int(CENTRE_LINE.smoothing_widths / CENTRE_LINE.step_widths) + 1, len(path))
    return savgol_filter(path, window, 2 if window > 8 else 1, axis=0)


def _extended(path: np.ndarray, length: float, step: float) -> np.ndarray:
    """Straight on from both ends."""
    back = min(int(length / step), len(path) - 1)
    ways = path[[0, -1]] - path[[back, -1 - back]]
    before, after = path[[0, -1]] + length * ways / np.linalg.norm(ways, axis=1, keepdims=True)
    return _resampled(np.r_[[before], path, [after]], step)


def _resampled(path: np.ndarray, step: float) -> np.ndarray:
    run = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    even = np.linspace(0, run[-1], int(run[-1] / step) + 2)
    return np.stack([np.interp(even, run, column) for column in path.T], 1)


def _length(path: np.ndarray) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
