"""The figures of a comparison: its maps, its movement along the tunnel and its cross-sections."""

import numpy as np
from matplotlib.figure import Figure

from ...registration.change import Change, Section, Seen
from ...registration.geometry import sample
from ..viewing.maps import Patches, add_key, add_scale, fill, unrolled_map
from ..viewing.plots import OKABE_ITO, draw_dots, frame_on
from ..viewing.route import extent
from ..viewing.site_plan import WIDE, Plan
from ..viewing.thinning import PLOTTED
from ..window import paint
from ..window.scene import Measured
from .summary import directions, visits

CUTS, IN_A_ROW = 6, 3
CUT_RADII = 2.0  # cylinder radii to either side of a cross-section's chainage
EXAGGERATED = 0.15  # of the tunnel's radius, that the end of the colour scale is drawn as
STEEP = 0.3  # a normal's upward part, below which it is a wall's
LEAST_ROOF = 0.1  # of the measured area, for a plan of its own


def change_map(change: Change, scale_mm: float) -> Figure:
    """The tunnel unrolled, or else the floor and the walls in plan."""
    if change.centre_line is None:
        return _plan_map(change, change.normals[:, 2] > -STEEP, scale_mm)
    layers = _layers(change, np.ones(len(change.points), bool), scale_mm)
    return _with_key(unrolled_map(layers, change.centre_line, change.unit), change, scale_mm)


def roof_map(change: Change, scale_mm: float) -> Figure | None:
    """What `change_map` leaves out of a plan, where it would hide the floor."""
    roof = change.normals[:, 2] <= -STEEP
    area = change.areas_m2[roof & (change.seen == Seen.BOTH)].sum()
    if change.centre_line or area < LEAST_ROOF * change.totals.measured_m2:
        return None
    return _plan_map(change, roof, scale_mm)


def movement_plot(sections: list[Section], scale_mm: float) -> Figure:
    """Each side's movement by chainage, over the band in which it would not be detected."""
    figure = Figure(figsize=(WIDE, 3.0), layout="constrained")
    axes, chainages = figure.subplots(), [section.chainage_m for section in sections]
    values = np.array([list(section.sides.values()) for section in sections])  # (S, 4, 2)
    band = np.ma.median(np.ma.masked_invalid(values[..., 1]), axis=1)
    axes.fill_between(chainages, -band, band, color="0.9", label="level of detection")
    for name, moved, colour, mark in zip(
        sections[0].sides, values[..., 0].T, OKABE_ITO, "^>s<", strict=False
    ):
        axes.plot(chainages, moved, color=colour, marker=mark, markersize=3, lw=1.2, label=name)
    # A muck pile on the floor would flatten all else, so the floor may run off the plot.
    most = 1.1 * np.nanmax(np.abs(values[:, [0, 1, 3], 0]), initial=scale_mm)
    axes.set_ylim(*np.clip(axes.get_ylim(), -most, most))
    axes.axhline(0, color="0.5", linewidth=0.6)
    axes.set_xlabel("chainage, m", fontsize=9)
    axes.set_ylabel("into the open space, mm", fontsize=9)
    axes.ticklabel_format(useOffset=False)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return figure


def exaggeration(change: Change, scale_mm: float) -> float:
    assert change.centre_line is not None
    wanted = EXAGGERATED * 1000 * change.unit * change.centre_line.radius / scale_mm
    return paint.round_up(max(wanted / 2, 1))


def cross_sections(change: Change, sections: list[Section], scale_mm: float) -> Figure:
    """The earlier outline, the later one with its change exaggerated, and each side's figure."""
    line, places, unit = change.centre_line, change.places, change.unit
    assert line is not None and places is not None
    chosen, times, cuts = _to_draw(sections), exaggeration(change, scale_mm), []
    for section in chosen:
        rows = section.rows[change.seen[section.rows] != Seen.LATER_ONLY]
        gaps = np.abs(unit * places.chainage[rows] - section.chainage_m)
        rows = rows[gaps < CUT_RADII * float(change.settings["radius_metres"])]
        earlier = unit * np.c_[places.right[rows], places.up[rows]]
        normals = change.normals[rows] @ line.frames_at(places.chainage[section.rows[:1]])[0, 1:].T
        moves = np.where(change.significant[rows], change.change_mm[rows], 0)
        # Past the scale's end, change is drawn no larger than that end, or else as it is.
        drawn = np.maximum(times * np.abs(moves).clip(max=scale_mm), np.abs(moves))
        cuts.append((rows, earlier, earlier + np.copysign(drawn, moves)[:, None] / 1000 * normals))
    box = extent(np.vstack([earlier for _, earlier, _ in cuts] + [unit * np.array([line.offset])]))
    box += 0.25 * unit * line.radius * np.array([[-1], [1]])
    columns = min(IN_A_ROW, len(chosen))
    figure = Figure(layout="constrained")
    grid = figure.subplots(
        -(-len(chosen) // columns), columns, squeeze=False, sharex=True, sharey=True
    )
    for axes in grid.flat[len(chosen) :]:
        axes.set_visible(False)
    for axes, section, (rows, earlier, later) in zip(grid.flat, chosen, cuts, strict=False):
        frame_on(axes, box)
        draw_dots(axes, [earlier], ["#8a929c"], 2.0)
        moved = change.significant[rows]
        colours = paint.by_change(change.change_mm[rows], scale_mm)
        axes.scatter(*later[moved].T, s=4, c=colours[moved], linewidths=0, zorder=2)
        axes.set_title(f"chainage {section.chainage_m:z.10g} m", fontsize=10)
        spots = np.array([[0, 0.22], [0.2, 0], [0, -0.22], [-0.2, 0]]) + 0.5
        for spot, (moved_mm, lod_mm) in zip(spots, section.sides.values(), strict=True):
            text = "" if np.isnan(moved_mm) else f"{moved_mm:+z.1f}"
            style = {"weight": "bold"} if abs(moved_mm) > lod_mm else {"color": "0.45"}
            axes.text(
                *spot, text, transform=axes.transAxes, ha="center", va="center", size=9, **style
            )
    height = len(grid) * (WIDE / IN_A_ROW * min(grid[0, 0].get_data_ratio(), 1.2) + 0.3)
    figure.set_size_inches(WIDE * columns / IN_A_ROW, height + 0.2)
    return figure


def _to_draw(sections: list[Section]) -> list[Section]:
    """From each of a few stretches that were well measured, the one that has changed most."""
    areas = np.array([section.amounts.measured_m2 for section in sections])
    full = np.flatnonzero(areas >= 0.6 * np.quantile(areas, 0.8))
    volumes = np.array([each.amounts.inward_m3 + each.amounts.outward_m3 for each in sections])
    stretches = np.array_split(full, min(CUTS, len(full)))
    return [sections[rows[volumes[rows].argmax()]] for rows in stretches]


def _plan_map(change: Change, shown: np.ndarray, scale_mm: float) -> Figure:
    measured = sample(change.points[change.seen == Seen.BOTH], PLOTTED)
    plan = Plan.of(measured, change.unit, change.crs)
    layers = [
        each._replace(points=plan.flat(each.points)) for each in _layers(change, shown, scale_mm)
    ]
    fill(plan.axes, layers, plan.axes.get_data_ratio())
    return _with_key(plan.figure, change, scale_mm)


def _layers(change: Change, shown: np.ndarray, scale_mm: float) -> list[Patches]:
    """What was measured, over what was not."""
    colours = paint.by_detection(Measured(change.change_mm, change.lod_mm, change.seen), scale_mm)
    reach = 1.3 * np.sqrt(change.areas_m2)  # with room for uneven spacing
    both = change.seen == Seen.BOTH
    return [Patches(change.points[r], colours[r], reach[r]) for r in (shown & ~both, shown & both)]


def _with_key(figure: Figure, change: Change, scale_mm: float) -> Figure:
    inward, outward = directions(change)
    add_scale(figure, scale_mm, f"mm: {inward} +, {outward} \N{MINUS SIGN}")
    alone = {
        f"{name} only": colour for name, colour in zip(visits(change), paint.ONLY, strict=True)
    }
    add_key(figure, {"below the level of detection": paint.UNCHANGED, **alone})
    return figure
