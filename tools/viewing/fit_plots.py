"""How well two aligned scans fit: cross-sections, maps and a histogram."""

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...registration.change import CentreLine
from ..window.paint import by_change, round_up
from .maps import Patches, add_key, add_scale, fill, unrolled_map
from .plots import Palette, add_legend, draw_dots, fit_height, frame_on
from .route import Route, extent, in_frame
from .site_plan import Plan
from .subject import Subject

SECTIONS = 6
IN_A_ROW = 3
TUNNEL_SHAPE = 0.45  # height over width, below which sections are drawn two in a row
BINS = 50
GROUND = {"stable": "#009e73", "moved": "#e69f00", "different": "#8c3a8c"}


def cross_sections(
    clouds: list[np.ndarray],
    overlap: np.ndarray,
    route: Route,
    line: CentreLine | None,
    unit: float,
    palette: Palette,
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
        where = f"at {unit * distance:+.1f} m"
        if line and not line.upright:
            chainage = line.locate(route.square_at(distance)[0][None]).chainage[0]
            where = f"chainage {unit * chainage:.1f} m"
        plot.set_title(where, fontsize=10)
    fit_height(figure, grid[:, 0], 9.6 / columns)
    add_legend(figure, {"target": palette.target, "source, moved": palette.aligned})
    return figure


def residual_map(
    subject: Subject, line: CentreLine | None, places: np.ndarray, millimetres: np.ndarray
) -> Figure:
    """(M,) signed residuals at (M, 3) places: unrolled about the line, or else in plan."""
    scale = _scale(np.abs(millimetres), 0.9)
    figure = _map(subject, line, places, by_change(millimetres, scale))
    add_scale(figure, scale, "residual, mm")
    return figure


def ground_map(subject: Subject, line: CentreLine, ground: dict[str, np.ndarray]) -> Figure:
    """The (M, 3) places of each kind of ground, unrolled."""
    colours = [np.tile(to_rgb(GROUND[kind]), (len(places), 1)) for kind, places in ground.items()]
    figure = _map(subject, line, np.vstack([*ground.values()]), np.vstack(colours))
    add_key(figure, GROUND)
    return figure


def _map(
    subject: Subject, line: CentreLine | None, places: np.ndarray, colours: np.ndarray
) -> Figure:
    assert subject.result is not None
    patches = Patches(
        places, colours, np.full(len(places), subject.result.settings["voxel_metres"])
    )
    if line:
        return unrolled_map([patches], line, subject.unit)
    plan = Plan.of(places, subject.unit, subject.target.crs)
    fill(plan.axes, [patches._replace(points=plan.flat(places))], plan.axes.get_data_ratio())
    return plan.figure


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
