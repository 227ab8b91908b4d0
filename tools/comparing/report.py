"""The report of a comparison: where the ground has moved, and by how much."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...registration.change import Change, Section, Seen, sections_of
from ...registration.geometry import sample
from ..commands.drawing_options import check_png, check_report, check_scale
from ..viewing.page import describe_crs, matrix_text, write_page
from ..viewing.plots import write_figure
from ..viewing.site_plan import Plan, long_section
from ..viewing.thinning import PLOTTED
from ..window import paint
from . import plots
from .summary import directions, figures, headline, visits

OUTLINE = "#c3c8ce"


def write_change_map(change: Change, path: str | Path, *, scale_mm: float | None = None) -> None:
    """Save the report's map as a PNG. Its colours run `scale_mm` each way."""
    check_png(path, change.paths)
    write_figure(plots.change_map(change, _scale(change, scale_mm)), path)


def write_change_report(
    change: Change,
    path: str | Path,
    *,
    every: float | None = None,
    scale_mm: float | None = None,
    title: str | None = None,
    details: Mapping[str, str] | None = None,
) -> None:
    """Save one self-contained HTML page, with sections `every` so many metres."""
    check_report(path, change.paths)
    scale, both = _scale(change, scale_mm), (change.earlier, change.later)
    names = [visit.path.name if visit.path else "in memory" for visit in both]
    sections = sections_of(change, every) if change.centre_line else []
    write_page(
        "comparing/report.html.jinja",
        path,
        title=title,
        details=details,
        crs=describe_crs(change.crs, change.unit),
        subtitle=" against ".join(reversed(names)) if all(change.paths) else "",
        change=change,
        headline=headline(change),
        directions=directions(change),
        visits=visits(change),
        figures=[
            (name, text.replace(" m2", " m²").replace(" m3", " m³"))
            for name, text in figures(change)
        ],
        map=plots.change_map(change, scale),
        roof=plots.roof_map(change, scale),
        tunnel=_tunnel(change, sections, scale) if sections else None,
        site=_site(change),
        matrix=matrix_text(change.transform),
        inputs=[
            (
                role.capitalize(),
                name,
                f"{visit.points:,}",
                visit.crs.name if visit.crs else "not stated",
            )
            for role, name, visit in zip(visits(change), names, both, strict=True)
        ],
    )


def _scale(change: Change, scale_mm: float | None) -> float:
    check_scale(scale_mm)
    return scale_mm or paint.change_scale(change.change_mm, change.lod_mm)


def _site(change: Change) -> dict[str, Any]:
    """The plan and the long section, with change in the colours of the scale's ends."""
    rows = sample(np.flatnonzero(change.seen != Seen.LATER_ONLY), 2 * PLOTTED)
    points, signs = change.points[rows], np.sign(change.change_mm[rows]) * change.significant[rows]
    clouds = [(points[(signs != 1) & (signs != -1)], OUTLINE)]
    clouds += (points[signs == 1], paint.INWARD), (points[signs == -1], paint.OUTWARD)
    plan = Plan.of(points, change.unit, change.crs)
    plan.draw(clouds)
    if change.centre_line:
        plan.draw_centre_line(change.centre_line)
    return {"plan": plan.figure, "section": long_section(clouds, change.centre_line, change.unit)}


def _tunnel(change: Change, sections: list[Section], scale: float) -> dict[str, Any]:
    ways = [name.capitalize() for name in directions(change)]
    return {
        "movement": plots.movement_plot(sections, scale),
        "cuts": plots.cross_sections(change, sections, scale),
        "exaggeration": plots.exaggeration(change, scale),
        "every": sections[0].length_m,
        "header": [
            "Chainage, m",
            *(f"{side.capitalize()}, mm" for side in sections[0].sides),
            "Level of detection, mm",
            "Measured, m²",
            *(f"{way}, {unit}" for unit in ("m²", "m³") for way in ways),
        ],
        "rows": list(map(list, map(_section_row, sections))),
    }


def _section_row(section: Section) -> Iterator[str]:
    yield f"{section.chainage_m:z.10g}"
    for moved, lod in section.sides.values():
        yield (
            "-" if np.isnan(moved) else f"{moved:+z.1f}" if abs(moved) > lod else f"({moved:+z.1f})"
        )
    lods = [lod for _, lod in section.sides.values() if not np.isnan(lod)]
    yield f"{np.median(lods):.1f}" if lods else "-"
    yield from (f"{area:.1f}" for area in section.amounts[:3])
    yield from (f"{volume:.3f}" for volume in section.amounts[3:5])
