"""Values on a surface as a flat picture: a tunnel unrolled, or any other site in plan."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.spatial import KDTree

from ...registration.change import CentreLine, side_names
from ..window.paint import CHANGE_COLOURS
from .route import extent
from .site_plan import WIDE

PIXELS = 1100  # along a map
HEIGHT = 2.6, 4.5  # the least and the most inches round a tunnel


class Patches(NamedTuple):
    """Bits of surface. Of several such sets, the later are drawn over the earlier."""

    points: np.ndarray  # (N, 3)
    colours: np.ndarray  # (N, 3) RGB
    reach: np.ndarray  # (N,) metres, up to which each fills the picture around it


def unrolled_map(layers: Sequence[Patches], line: CentreLine, unit: float) -> Figure:
    """Cut along the floor and seen from outside, over the chainages that the last set covers."""
    radius, flat = unit * line.radius, []
    for layer in layers:
        places = line.locate(layer.points)
        angles, inside = line.about_middle(places)
        sheet = np.c_[unit * places.chainage, -radius * angles]
        flat.append(Patches(sheet[inside], layer.colours[inside], layer.reach[inside]))
    chainages = flat[-1].points[:, 0]
    first, last = extent(chainages) if len(chainages) > 1 else unit * line.chainages[[0, -1]]
    half = np.pi * radius
    height = np.clip(WIDE * 2 * half / (last - first), *HEIGHT)
    figure = Figure(figsize=(WIDE, height + 0.9), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(first, last), ylim=(-half, half))
    fill(axes, flat, height / WIDE)
    top, right, bottom, left = side_names(line)
    axes.set_yticks(np.linspace(-half, half, 5), [bottom, right, top, left, bottom])
    axes.set_xlabel("chainage, m", fontsize=9)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.tick_params(labelsize=8, length=2, color="0.6")
    axes.spines[:].set_color("0.75")
    return figure


def fill(axes: Axes, layers: Sequence[Patches], shape: float) -> None:
    """Give each pixel its nearest patch's colour. Points are (N, 2); `shape` is height by width."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    rows = max(round(PIXELS * shape), 1)
    xs, ys = (np.arange(PIXELS) + 0.5) / PIXELS, (np.arange(rows) + 0.5) / rows
    pixels = np.dstack(np.meshgrid(left + xs * (right - left), bottom + ys * (top - bottom)))
    picture, least = np.zeros((rows, PIXELS, 4), np.float32), (right - left) / PIXELS
    for points, colours, reach in (layer for layer in layers if len(layer.points)):
        reach = np.r_[reach.clip(least), 0]  # the last is for a pixel with no point near it
        tree = KDTree(points, balanced_tree=False)
        distances, nearest = tree.query(pixels, distance_upper_bound=reach.max())
        covered = distances < reach[nearest]
        picture[covered, :3], picture[covered, 3] = colours[nearest[covered]], 1
    box = left, right, bottom, top
    axes.imshow(picture, origin="lower", extent=box, aspect=axes.get_aspect(), zorder=0.4)


def add_scale(figure: Figure, millimetres: float, label: str) -> None:
    """The diverging scale, which runs that far each way."""
    colours = ScalarMappable(Normalize(-millimetres, millimetres), CHANGE_COLOURS)
    bar = figure.colorbar(colours, ax=figure.axes[0], extend="both", fraction=0.025, pad=0.015)
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8)


def add_key(figure: Figure, colours: Mapping[str, str]) -> None:
    swatches = [Patch(facecolor=colour, edgecolor="0.6") for colour in colours.values()]
    place = {"loc": "outside lower center", "ncols": len(colours), "frameon": False}
    figure.legend(swatches, list(colours), fontsize=9, **place)  # type: ignore[call-overload]
