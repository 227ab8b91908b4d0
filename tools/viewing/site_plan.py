"""What every report shows of a site: a plan with its grid and north, and a long section."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...data import Crs
from ...registration.change import CentreLine, find_centre_line
from ..window.paint import round_up
from .plots import draw_dots, frame_on
from .route import Route, extent

Clouds = Sequence[tuple[np.ndarray, str]]  # (N, 3) thinned points in one frame, and their colour

WIDE = 10.0  # inches
LOWEST, TALLEST = 0.24, 0.7  # a plan's height over its width
FLATTEST = 0.08  # a long section's, below which its heights are exaggerated
GRID, INK = "#b4bcc6", "#1c2430"
GRID_LINES, CHAINAGES = 7, 8  # about as many, along the plan
NAMES, LONGEST_NAME = 60, 18  # that fit along it, and the characters of each
BACKING = {"boxstyle": "square,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
SLAB = 0.2  # radii to either side of the centre line, in a long section


@dataclass(frozen=True)
class Plan:
    """Turned so that the site runs from left to right. Draw on `axes` at `flat(points)`."""

    figure: Figure
    axes: Axes
    route: Route
    unit: float  # metres per length

    @classmethod
    def of(cls, points: np.ndarray, unit: float, crs: Crs | None) -> "Plan":
        """An empty sheet for (N, 3) even points, with the files' grid, north and a scale bar."""
        figure = Figure(layout="constrained")
        plan = cls(figure, figure.subplots(), Route.of(points), unit)
        box = extent(plan.flat(points))
        length, width = np.ptp(box, axis=0)
        width = max(1.2 * width, LOWEST * length)
        length = max(length, width / TALLEST)
        frame_on(plan.axes, box.mean(axis=0) + np.outer([-0.5, 0.5], [length, width]))
        figure.set_size_inches(WIDE, WIDE * plan.axes.get_data_ratio() + 0.7)
        plan.axes.set_autoscale_on(False)
        plan._draw_grid(("E", "N") if crs else ("x", "y"))
        plan._draw_north_and_scale()
        return plan

    def flat(self, points: np.ndarray) -> np.ndarray:
        """(N, 2) where (N, 3) points are on the sheet, in metres."""
        return self.unit * self.route.local(points)[:, :2]

    def draw(self, clouds: Clouds, size: float = 0.8) -> None:
        flat = [self.flat(points) for points, _ in clouds]
        draw_dots(self.axes, flat, [colour for _, colour in clouds], size)

    def draw_centre_line(self, line: CentreLine) -> None:
        """With round chainages, in metres. A shaft's is a point."""
        if line.upright:
            return
        self.axes.plot(*self.flat(line.points).T, color=INK, linewidth=0.8, linestyle="dashdot")
        first, last = self.unit * line.chainages[[0, -1]]
        step = round_up(np.ptp(self.axes.get_xlim()) / CHAINAGES / 1.5)
        chainages = step * np.arange(np.ceil(first / step), np.floor(last / step) + 1)
        for chainage, place in zip(
            chainages, self.flat(line.at(chainages / self.unit)), strict=True
        ):
            self.axes.plot(*place, "o", color=INK, markersize=3)
            where: dict[str, Any] = {
                "xytext": (0, 5),
                "textcoords": "offset points",
                "ha": "center",
            }
            self.axes.annotate(f"{chainage:z.10g}", place, size=8, bbox=BACKING, **where)

    def mark(self, places: Mapping[str, np.ndarray], colours: Sequence[str]) -> None:
        """Stations at (2,) places on the sheet, each with its name if there is room for it."""
        room, named = np.ptp(self.axes.get_xlim()) / NAMES * np.array([1, 6]), np.empty((0, 2))
        style: dict[str, Any] = {"rotation": 90, "ha": "center", "va": "top", "size": 7}
        for (name, place), colour in zip(places.items(), colours, strict=True):
            self.axes.plot(*place, "o", color=colour, markeredgecolor=INK, markersize=6, zorder=4)
            if (np.abs(named - place) > room).any(axis=1).all():
                named = np.r_[named, [place]]
                text = name if len(name) <= LONGEST_NAME else "\u2026" + name[1 - LONGEST_NAME :]
                where: dict[str, Any] = {"xytext": (0, -6), "textcoords": "offset points"}
                self.axes.annotate(
                    text, tuple(place), parse_math=False, bbox=BACKING, **where, **style
                )

    def _draw_grid(self, letters: tuple[str, str]) -> None:
        """Each family of lines is labelled on the edge that it crosses more squarely."""
        (left, right), (bottom, top) = self.axes.get_xlim(), self.axes.get_ylim()
        corners = np.array([[left, bottom], [right, bottom], [left, top], [right, top]])
        step = round_up((right - left) / self.unit / GRID_LINES / 1.5)
        ways = self.route.axes[:2, :2].T  # of the files' x and y, on the sheet
        upright = int(abs(ways[1, 0]) > abs(ways[0, 0]))
        for axis, (way, origin) in enumerate(zip(ways, self.route.origin, strict=False)):
            spans = (origin + corners @ way / self.unit) / step
            values = step * np.arange(np.ceil(spans.min()), np.floor(spans.max()) + 1)
            distances = self.unit * (values - origin)
            for distance in distances:
                ends = distance * way + np.outer([-2, 2], [-way[1], way[0]]) * np.abs(corners).max()
                self.axes.plot(*ends.T, color=GRID, linewidth=0.5, zorder=0.5)
            edge = int(axis != upright)  # 0 for the bottom, 1 for the left
            ticks = (distances - corners[0, 1 - edge] * way[1 - edge]) / way[edge]
            shown = (corners[0, edge] <= ticks) & (ticks <= corners[3, edge])
            labels = [f"{letters[axis]} {value:z.10g}" for value in values[shown]]
            (self.axes.xaxis, self.axes.yaxis)[edge].set_ticks(ticks[shown], labels)

    def _draw_north_and_scale(self) -> None:
        length = np.ptp(self.axes.get_xlim())
        corner = np.array([self.axes.get_xlim()[1], self.axes.get_ylim()[1]])
        pivot, north = corner - 0.055 * length, 0.022 * length * self.route.axes[:2, 1]
        arrow = {"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0}
        self.axes.annotate("", pivot + north, pivot - north, arrowprops=arrow)
        x, y = pivot + 1.7 * north
        self.axes.text(x, y, "N", ha="center", va="center", size=8, weight="bold")
        metres = round_up(length / 15)
        x, y = self.axes.get_xlim()[0] + 0.02 * length, self.axes.get_ylim()[0] + 0.015 * length
        self.axes.plot([x, x + metres], [y, y], color=INK, linewidth=2, solid_capstyle="butt")
        self.axes.text(x + metres / 2, y + 0.004 * length, f"{metres:g} m", ha="center", size=8)


def long_section(clouds: Clouds, line: CentreLine | None, unit: float) -> Figure:
    """A thin slab along the centre line, straightened. Without one, along the site's long way."""
    label = "chainage, m" if line else "along the site, m"
    line = line or _long_way(np.vstack([points for points, _ in clouds]))
    cuts = []
    for points, _ in clouds:
        places = line.locate(points)
        slab = np.abs(places.right - line.offset[0]) < SLAB * line.radius
        slab &= line.about_middle(places)[1]
        across = places.up if line.upright else places.chainage
        cuts.append(unit * np.c_[across, points[:, 2]][slab])
    figure = Figure(layout="constrained")
    axes, everything = figure.subplots(), np.vstack(cuts)
    frame_on(axes, extent(everything) if len(everything) > 1 else np.eye(2))
    if (ratio := axes.get_data_ratio()) < FLATTEST:
        low, high = extent(everything[:, 1])
        axes.set_ylim(low - 0.2 * (high - low) - 1e-3, high + 0.2 * (high - low) + 1e-3)
        ratio = axes.get_data_ratio()
    stretch = round_up(max(FLATTEST / ratio, 1))
    axes.set_aspect(stretch)
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.ticklabel_format(useOffset=False)
    draw_dots(axes, cuts, [colour for _, colour in clouds], 1.8)
    axes.set_xlabel("north of the centre line, m" if line.upright else label, fontsize=9)
    axes.set_ylabel("level, m" + f" (drawn x{stretch:g})" * (stretch > 1), fontsize=9)
    figure.set_size_inches(WIDE, WIDE * min(stretch * ratio, TALLEST / 1.5) + 0.9)
    return figure


def site_figures(clouds: Clouds, unit: float, crs: Crs | None) -> tuple[Plan, Figure]:
    """The plan of some clouds with their centre line, if they have one, and the long section."""
    everything = np.vstack([points for points, _ in clouds])
    plan, line = Plan.of(everything, unit, crs), find_centre_line(everything, unit)
    plan.draw(clouds)
    if line:
        plan.draw_centre_line(line)
    return plan, long_section(clouds, line, unit)


def _long_way(points: np.ndarray) -> CentreLine:
    route = Route.of(points)
    first, last = extent(route.local(points)[:, 0])
    path = np.array([route.square_at(distance)[0] for distance in np.linspace(first, last, 30)])
    return CentreLine(path, radius=max(route.width, np.ptp(extent(points[:, 2]))) / 2)
