"""How well two aligned scans fit: cross-sections, a residual map and a histogram."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..window.paint import DISTANCE_COLOURS, UNMEASURED, round_up
from .plots import Palette, add_legend, draw_dots, fit_height, frame_on
from .route import Route, extent, in_frame

SECTIONS = 6
IN_A_ROW = 3
TUNNEL_SHAPE = 0.45  # height over width, below which sections are drawn two in a row
BINS = 50


def cross_sections(
    clouds: list[np.ndarray], overlap: np.ndarray, route: Route, unit: float, palette: Palette
) -> Figure:
    """Sections of the (N, 3) target and moved source, spread over the (M, 3) `overlap`."""
    shares = (np.arange(SECTIONS) + 0.5) / SECTIONS
    distances, cuts = np.quantile(route.local(overlap)[:, 0], shares), []
    for distance in distances:
        slabs = (points[route.in_section(points, distance)] for points in clouds)
        cuts.append([unit * in_frame(slab, *route.square_at(distance))[:, 1:] for slab in slabs])
    box = extent(np.vstack([points for cut in cuts for points in cut] + [np.zeros((1, 2))]))
    width, height = np.ptp(box, axis=0)
    columns = IN_A_ROW if height > TUNNEL_SHAPE * width else IN_A_ROW - 1
    figure = Figure(figsize=(10, 6), layout="constrained")
    grid = figure.subplots(SECTIONS // columns, columns, sharex=True, sharey=True)
    for plot, distance, cut in zip(grid.flat, distances, cuts, strict=True):
        frame_on(plot, box)
        # Small dots on large ones, so that both show where they coincide.
        draw_dots(plot, cut[:1], [palette.target], 10.0)
        draw_dots(plot, cut[1:], [palette.aligned], 1.2)
        plot.set_title(f"at {unit * distance:+.1f} m", fontsize=10)
    fit_height(figure, grid[:, 0], 9.6 / columns)
    add_legend(figure, {"target": palette.target, "source, moved": palette.aligned})
    return figure


def residual_map(
    target: np.ndarray, places: np.ndarray, millimetres: np.ndarray, route: Route, unit: float
) -> Figure:
    """(M,) residuals at (M, 3) places, from above and from the side, over the (N, 3) target."""
    figure = Figure(figsize=(10, 5), layout="constrained")
    rows = figure.subplots(2, sharex=True)
    backdrop, places = unit * route.local(target), unit * route.local(places)
    for axes, column, label in zip(rows, (1, 2), ("plan", "side"), strict=True):
        frame_on(axes, extent(places[:, [0, column]]))
        draw_dots(axes, [backdrop[:, [0, column]]], [UNMEASURED], 1.0)
        x, y = places[:, [0, column]].T
        dots = axes.scatter(x, y, s=5, c=millimetres, cmap=DISTANCE_COLOURS, linewidths=0)
        dots.set_clim(0, _scale(millimetres, 0.9))
        axes.set_ylabel(f"{label}, m", fontsize=9)
    rows[1].set_xlabel("along, m", fontsize=9)
    fit_height(figure, rows, 6.5)
    figure.colorbar(dots, ax=rows, label="residual, mm", extend="max", shrink=0.8)
    return figure


def histogram(millimetres: np.ndarray, tolerance_mm: float, colour: str) -> Figure:
    """Of (M,) residuals. The last bar holds all that are larger."""
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    axes, most = figure.subplots(), max(_scale(millimetres, 0.95), 1.25 * tolerance_mm)
    shares = np.full(len(millimetres), 1 / len(millimetres))
    axes.hist(millimetres.clip(max=most), bins=BINS, range=(0, most), weights=shares, color=colour)
    axes.axvline(tolerance_mm, color="black", linestyle="--", label="tolerance")
    axes.set(xlabel="residual, mm", ylabel="share of the overlap", xlim=(0, most))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure


def _scale(millimetres: np.ndarray, share: float) -> float:
    return round_up(max(float(np.quantile(millimetres, share)), 1.0))
