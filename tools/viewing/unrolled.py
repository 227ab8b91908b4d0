"""The walls of two aligned scans, unrolled and shaded by intensity, to see that stains line up."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import distance_transform_edt, gaussian_filter

from ...data import Cloud
from ..window.paint import greys
from .plots import add_legend
from .route import Route

PIXELS_ROUND = 280
LONGEST = 1.0  # circumferences of the tunnel that are shown along it
SHORTEST = 0.25
BRIDGED = 3.0  # pixels from a point, up to which a gap is filled
DETAIL = 1.5  # pixels, over which noise is averaged out
TREND = 5.0, 15.0  # and round and along, over which stains are, to leave the fall-off with range
UNSEEN = 0.87, 0.92, 0.98
DARK_IN = {
    "dark in both": "#303030",
    "in the target only": "#30c030",
    "in the source only": "#e030e0",
}


def unrolled_walls(
    clouds: Sequence[Cloud], overlap: np.ndarray, route: Route, unit: float
) -> Figure:
    """Of the target and the moved source, around the middle of the (M, 3) `overlap`."""
    round_about = 2 * np.pi * np.median(np.hypot(*route.off_centre(overlap).T))
    low, middle, high = np.quantile(route.local(overlap)[:, 0], [0.05, 0.5, 0.95])
    length = np.clip(high - low, SHORTEST * round_about, LONGEST * round_about)
    start = np.clip(middle - length / 2, low, max(low, high - length))
    edges = (
        np.linspace(-np.pi, np.pi, PIXELS_ROUND + 1),
        np.linspace(start, start + length, round(PIXELS_ROUND * length / round_about) + 1),
    )
    target, source = (_picture(cloud, route, edges) for cloud in clouds)
    panels = {
        "Target": np.dstack([target] * 3),
        "Source, moved": np.dstack([source] * 3),
        "One over the other": np.dstack([target, source, target]),
    }
    figure = Figure(figsize=(10, 1.2 + min(3.1 * round_about / length, 6)), layout="constrained")
    row = figure.subplots(1, 3, sharex=True, sharey=True)
    box = unit * start, unit * (start + length), -unit * round_about / 2, unit * round_about / 2
    for axes, (title, picture) in zip(row, panels.items(), strict=True):
        picture[np.isnan(picture).any(axis=2)] = UNSEEN
        axes.imshow(picture, origin="lower", extent=box)
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("along, m", fontsize=9)
        axes.tick_params(labelsize=8, length=2, color="0.6")
    row[0].set_ylabel("round from the crown, m", fontsize=9)
    add_legend(figure, DARK_IN)
    return figure


def _picture(cloud: Cloud, route: Route, edges: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """(H, W) greys between the edges of angle and of distance along; NaN where unseen."""
    assert cloud.intensity is not None
    places = np.arctan2(*route.off_centre(cloud.points).T), route.local(cloud.points)[:, 0]
    values = greys(cloud.intensity)
    counts, sums = (np.histogram2d(*places, edges, weights=each)[0] for each in (None, values))
    picture, means, weights = (
        np.full(counts.shape, np.nan),
        sums / counts.clip(1),
        counts.clip(0, 1),
    )
    if weights.any():
        seen = distance_transform_edt(counts == 0) <= BRIDGED
        detail, trend = (
            gaussian_filter(means, pixels)[seen] / gaussian_filter(weights, pixels)[seen]
            for pixels in (DETAIL, TREND)
        )
        contrast = detail - trend
        # Stretched evenly about zero, or the two scans would tint each other.
        picture[seen] = greys(np.r_[contrast, -contrast])[: len(contrast)]
    return picture
