"""`pointlk align`: the transform between two scans, the moved cloud and a verdict."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ...backbones import find_checkpoint
from ...data import (
    Cloud,
    InputError,
    check_outputs,
    read_matrix,
    read_point_pairs,
    write_matrix,
    write_moved,
)
from ...data.cloud import HELD_WHOLE
from ..solving.launch import solver
from ..terminal.progress import progress_display
from ..window.launch import ViewerError
from ..window.scene import PointPairs
from .drawing_options import (
    TOLERANCE_MM,
    Details,
    Title,
    check_png,
    check_report,
    check_wanted,
    parse_details,
)
from .options import (
    NOT_ALIGNED,
    AsJson,
    Columns,
    Device,
    InitWithin,
    Levelled,
    ModelName,
    NoIntensity,
    Overwrite,
    Stages,
    Units,
    note,
    parse_stages,
)
from .scan_arguments import check_scans
from .view import ColourBlind, ShowIntensity, SourceScan, TargetColumns, TargetScan, read_pair

if TYPE_CHECKING:
    from ...registration import Result

REGION = "X,Y,Z,X,Y,Z|FILE"
DOING = {
    "read": "checking the points",
    "prepare": "preparing the scans",
    "search": "searching for poses",
    "lk": "running Lucas-Kanade",
    "refine": "refining",
    "verify": "verifying",
}


def align(
    source: Annotated[Path, Argument(metavar="SOURCE", help="The scan to move.")],
    target: Annotated[Path, Argument(metavar="TARGET", help="The scan that stays.")],
    output: Annotated[Path | None, Option("-o", "--output", help="Save the moved source.")] = None,
    matrix: Annotated[Path | None, Option(help="Save the 4x4 transform.")] = None,
    overwrite: Overwrite = False,
    write_anyway: Annotated[
        bool, Option("--write-anyway", help="Save -o and --matrix even if not aligned.")
    ] = False,
    report: Annotated[Path | None, Option(help="Save an HTML report, aligned or not.")] = None,
    tolerance_mm: Annotated[
        float | None, Option(help="Not aligned if the 95% bound is above it. The report's limit.")
    ] = None,
    title: Title = None,
    details: Details = None,
    png: Annotated[Path | None, Option(help="Save a picture; needs no display.")] = None,
    view: Annotated[bool, Option("--view", help="Then show the result in a window.")] = False,
    colour_blind: ColourBlind = False,
    show_intensity: ShowIntensity = False,
    init: Annotated[Path | None, Option(help="A rough 4x4 pose to start from.")] = None,
    init_within: InitWithin = None,
    point_pairs: Annotated[
        Path | None, Option(help="Three or more rows of source x y z, target x y z.")
    ] = None,
    distance: Annotated[float | None, Option(help="Rough metres between the stations.")] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar=REGION, help="Leave out this part of the target.")
    ] = None,
    stable: Annotated[
        list[str] | None, Option(metavar=REGION, help="Fit only this part of the target.")
    ] = None,
    no_intensity: NoIntensity = False,
    levelled: Levelled = False,
    units: Units = None,
    source_scan: SourceScan = None,
    target_scan: TargetScan = None,
    columns: Columns = None,
    target_columns: TargetColumns = None,
    model: ModelName = "pointnet-tunnel",
    stages: Stages = "search,lk,refine",
    cells: Annotated[int | None, Option(help="How many LK compares; 1 is the whole cloud.")] = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Align two scans. Exits with 0 if aligned, 3 if ambiguous or failed, 2 for bad input.

    \b
    Examples:
      pointlk align a.laz b.laz -o aligned.laz --matrix m.txt
      pointlk align a.laz b.laz --report r.html --view
      pointlk align a.laz b.laz --init m.txt --init-within 0.2 --levelled
      pointlk align a.laz b.laz --init m.txt --stages none    (assess, do not move)
    """
    ignored, still = parse_regions(ignore), parse_regions(stable)
    region_files = [each for each in ignored + still if isinstance(each, Path)]
    inputs = [source, target, init, point_pairs, Path(model), *region_files]
    report_limit = TOLERANCE_MM if tolerance_mm is None else tolerance_mm
    files = [(source, source_scan, columns), (target, target_scan, target_columns or columns)]
    streams = check_scans(files)
    check_wanted(report, title, details)
    page = {"tolerance_mm": report_limit, "title": title, "details": parse_details(details)}
    if report:
        check_report(report, inputs, report_limit)
    if png:
        check_png(png, inputs)
    check_outputs([matrix, report, png], inputs, [output], overwrite)
    find_checkpoint(model)
    if init:
        read_matrix(init)  # a wrong file is refused before the scans are read
    picked = read_point_pairs(point_pairs) if point_pairs else None
    # Reading a scan this large takes as much memory as PyTorch, so the two take turns.
    large = any((each.records or 0) > HELD_WHOLE for each in streams)
    with solver(model, device, meanwhile=not large) as solve:
        with progress_display() as say:
            clouds = read_pair(files, say, intensity=show_intensity or not no_intensity)
            from ...registration import prepare_task
            from ..terminal.summary import summary_lines

        while True:  # again whenever points are picked in the window
            with progress_display() as say:
                task = prepare_task(
                    *clouds,
                    stages=parse_stages(stages),
                    init=init,
                    init_within=init_within,
                    point_pairs=picked,
                    distance=distance,
                    ignore=ignored,
                    stable=still,
                    tolerance_mm=tolerance_mm,
                    intensity=not no_intensity,
                    levelled=levelled,
                    units=units,
                    cells=cells,
                    progress=lambda stage: say(DOING[stage]),
                )
                if not (drawn := report or png or view):
                    clouds = [each.without_points() for each in clouds]
                moving, fixed = clouds
                say("loading the model")
                result = solve(task, lambda stage: say(DOING[stage]))
                say("saving")
                remark = _save(moving, fixed, result, matrix, output, write_anyway)
            lines = [json.dumps(result.to_dict())] if as_json else summary_lines(result)
            print("\n".join(lines), flush=True)
            if remark:
                note(remark)
            if not drawn:
                break
            init = init_within = None
            looks = colour_blind, show_intensity
            picked = _draw(moving, fixed, result, report, page, png, view, *looks)
            if not picked:
                break
    if result.status != "aligned":
        raise Exit(NOT_ALIGNED)


def parse_regions(texts: list[str] | None) -> list[Path | list[float]]:
    """Each is a file, or else a box."""
    regions: list[Path | list[float]] = []
    for text in texts or []:
        try:
            box = [float(word) for word in text.replace(",", " ").split()]
        except ValueError:
            box = []
        if len(box) != 6 and not Path(text).is_file():
            raise InputError(f"{text}: neither a file, nor two corners of a box as x,y,z,x,y,z")
        regions.append(box if len(box) == 6 else Path(text))
    return regions


def _save(
    source: Cloud,
    target: Cloud,
    result: "Result",
    matrix: Path | None,
    output: Path | None,
    write_anyway: bool,
) -> str | None:
    """Gives what the user should know about the files, if anything."""
    if not (output or matrix):
        return "no matrix or cloud was saved; --matrix FILE and -o FILE save them"
    if result.status != "aligned" and not write_anyway:
        earlier = [
            f"; {path} is not from this run" for path in (matrix, output) if path and path.exists()
        ]
        unsaved = (
            "not aligned, so no matrix or cloud was saved; --write-anyway saves the best guess"
        )
        return unsaved + "".join(earlier)
    if matrix:
        write_matrix(matrix, result.transform)
    if output and (lost := write_moved(source, result.transform, output, target=target)):
        return f"{output} cannot hold: {', '.join(lost)}"
    return None


def _draw(
    source: Cloud,
    target: Cloud,
    result: "Result",
    report: Path | None,
    page: dict[str, Any],
    png: Path | None,
    window: bool,
    colour_blind: bool,
    show_intensity: bool,
) -> PointPairs | None:
    """Gives the points picked in the window. The alignment stands even if Open3D cannot draw."""
    try:
        with progress_display() as say:
            say("drawing")
            from ..viewing import view, write_report

            show = partial(
                view,
                source,
                target,
                result,
                colour_blind=colour_blind,
                show_intensity=show_intensity,
            )
            if report:
                write_report(source, target, result, report, colour_blind=colour_blind, **page)
            if png:
                show(png=png)
        return show() if window else None
    except ViewerError as error:
        note(str(error))
        return None
