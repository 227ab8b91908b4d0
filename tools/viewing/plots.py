"""Plans and long sections, drawn with matplotlib: no Open3D, display or system library.

Make figures with `matplotlib.figure.Figure`, not pyplot, and pass `parse_math=False` with any
text that may hold a file name.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...data import Cloud, InputError, atomic_output
from ...data.rigid import move_points
from ..commands.drawing_options import check_png
from .route import Route, extent
from .subject import Subject
from .thinning import PLOTTED, pose_before, thin

MARGIN = 0.04
TURNS = 12  # in which the dots of several clouds are drawn
DPI = 110

Side = Literal["plan", "long section"]


class Palette(NamedTuple):
    target: str
    source: str
    aligned: str


PAPER = Palette("#d62728", "#2ca02c", "#1f5fd0")  # red, green and blue, as in the IGCN paper
COLOUR_BLIND = Palette("#e69f00", "#303030", "#0072b2")
OKABE_ITO = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#303030", "#f0e442"]


def choose_palette(colour_blind: bool) -> Palette:
    return COLOUR_BLIND if colour_blind else PAPER


def station_colours(count: int, colour_blind: bool = False) -> list[str]:
    """A colour for each of many scans. They repeat after 10, or after 8 for the colour-blind."""
    cycle = OKABE_ITO if colour_blind else [to_hex(colormaps["tab10"](row)) for row in range(10)]
    return [cycle[row % len(cycle)] for row in range(count)]


def draw_pair(
    axes: Axes,
    source: np.ndarray,
    target: np.ndarray,
    transform: np.ndarray | None = None,
    *,
    side: Side = "plan",
    palette: Palette = PAPER,
    with_source: bool = False,
    unit: float = 1.0,
    count: int = PLOTTED,
) -> None:
    """Draw (N, 3) `target` points, and `source` points moved by the (4, 4) `transform`.

    Without a transform, or `with_source`, the source is drawn as it came. Scans of any size are
    thinned to `count` points; `thin` them first if you keep many. `unit` is metres per length.
    """
    source, target = thin(Cloud(source), count), thin(Cloud(target), count)
    clouds = [(target, palette.target)]
    if transform is None or with_source:
        clouds.append((move_points(pose_before(source, target)[0], source), palette.source))
    if transform is not None:
        clouds.append((move_points(transform, source), palette.aligned))
    draw_clouds(axes, clouds, Route.of(target), side, unit)


def draw_clouds(
    axes: Axes,
    clouds: Sequence[tuple[np.ndarray, str]],
    route: Route,
    side: Side = "plan",
    unit: float = 1.0,
) -> None:
    """Draw (points, colour) clouds, thinned and in one frame, with `route` from left to right."""
    columns = [0, 1 if side == "plan" else 2]
    flat = [unit * route.local(points)[:, columns] for points, _ in clouds]
    frame_on(axes, np.vstack([extent(points) for points in flat]))
    if side != "plan":
        in_slab = [np.abs(route.off_centre(each)[:, 0]) < route.section for each, _ in clouds]
        flat = [points[kept] for points, kept in zip(flat, in_slab, strict=True)]
    draw_dots(axes, flat, [colour for _, colour in clouds], 0.5 if side == "plan" else 1.5)


def draw_dots(axes: Axes, clouds: list[np.ndarray], colours: list[str], size: float) -> None:
    """(N, 2) clouds, in turns so that the last does not hide the others. `size` is a dot's area.

    As markers of one colour, which matplotlib stamps: it would trace each dot of a scatter.
    """
    turns = TURNS if len(clouds) > 1 else 1
    style: dict[str, Any] = {"markersize": size**0.5, "markeredgewidth": 0, "rasterized": True}
    for turn in range(turns):
        for points, colour in zip(clouds, colours, strict=True):
            axes.plot(*points[turn::turns].T, "s", color=colour, zorder=1, **style)


def frame_on(axes: Axes, corners: np.ndarray) -> None:
    """Show at least the (K, 2) `corners`, to scale, whatever is drawn afterwards."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = MARGIN * (high - low).max()
    axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin))
    axes.set_aspect("equal")
    axes.tick_params(labelsize=8, length=2, color="0.6")
    axes.spines[:].set_color("0.75")


def add_legend(figure: Figure, colours: dict[str, str]) -> None:
    """A row of names and their colours, under a figure with a constrained layout."""
    dots = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours.values()]
    legend = figure.legend(
        dots, list(colours), loc="outside lower center", ncols=min(len(dots), 6), frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def before_and_after(subject: Subject, palette: Palette) -> Figure:
    """Two scans in plan as they came, and in plan and long section as they were moved."""
    if subject.transform is None:
        raise InputError("a picture of before and after needs a result or a matrix")
    source, target = thin(subject.source, PLOTTED), subject.plotted_target
    route, unit = subject.route, subject.unit
    before, caption = pose_before(source, target)
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    panels = figure.subplot_mosaic(
        [["before", "plan"], ["before", "long section"]], width_ratios=[1, 2]
    )
    unmoved = [(target, palette.target), (move_points(before, source), palette.source)]
    moved = [(target, palette.target), (move_points(subject.transform, source), palette.aligned)]
    draw_clouds(panels["before"], unmoved, route, "plan", unit)
    for side in get_args(Side):
        draw_clouds(panels[side], moved, route, side, unit)
        panels[side].set_ylabel(f"{side}, m", fontsize=9)
    panels["before"].set_title(caption, fontsize=11, wrap=True)
    panels["plan"].set_title(subject.caption, fontsize=11)
    panels["long section"].set_xlabel("along, m", fontsize=9)
    fit_height(figure, [panels["plan"], panels["long section"]], 6.6)
    add_legend(figure, dict(zip(("target", "source", "source, moved"), palette, strict=True)))
    return figure


def fit_height(figure: Figure, rows: Sequence[Axes], inches_wide: float) -> None:
    """Size a figure to its `rows` of axes, which are to scale and would else float in white."""
    heights = np.array([min(axes.get_data_ratio(), 1.0) for axes in rows]) * inches_wide
    layout = rows[0].get_gridspec()
    assert layout is not None
    layout.set_height_ratios(heights)
    figure.set_figheight(heights.sum() + 1.4)


def write_figure(figure: Figure, path: str | Path) -> None:
    """Save in the format that the extension names, and never half a file."""
    with atomic_output(path) as temporary:
        figure.savefig(temporary, dpi=DPI, bbox_inches="tight")


def write_picture(
    source: Any, target: Any, alignment: Any, path: str | Path, *, colour_blind: bool = False
) -> None:
    """Save plan and long section, before and after a `Result`, a 4x4 or its file, as a PNG."""
    subject = Subject.of(source, target, alignment)
    check_png(path, subject.paths)
    write_figure(before_and_after(subject, choose_palette(colour_blind)), path)
