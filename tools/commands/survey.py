"""`pointlk survey`: a pose for every station, from scans in any order."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ...data import InputError, read_pair_list
from ...data.output import TABLES
from ..terminal.progress import progress_display
from ..window.launch import ViewerError
from .drawing_options import TOLERANCE_MM, check_png, check_report
from .options import (
    NOT_ALIGNED,
    AsJson,
    Columns,
    Device,
    InitWithin,
    ModelName,
    NoIntensity,
    Units,
    note,
)
from .scan_arguments import check_scans
from .view import ColourBlind

if TYPE_CHECKING:
    from ...registration.survey import Survey


def survey(
    output: Annotated[Path, Option("-o", "--output", metavar="FOLDER", help="For the results.")],
    scans: Annotated[
        list[Path] | None, Argument(metavar="SCAN", help="In any order, or one file of several.")
    ] = None,
    links: Annotated[
        Path | None, Option(help="Align only these pairs: source, target and maybe a matrix file.")
    ] = None,
    init_within: InitWithin = None,
    reference: Annotated[
        str | None, Option(help="The scan that stays fixed, or FILE#N. Default: the first.")
    ] = None,
    clouds: Annotated[
        str | None, Option(metavar="EXT", help="Save each moved scan, as laz, e57, ply...")
    ] = None,
    merged: Annotated[Path | None, Option(help="Save all scans as one thinned cloud.")] = None,
    spacing: Annotated[float, Option(help="Metres between the merged cloud's points.")] = 0.02,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Also replace files that this survey did not write.")
    ] = False,
    report: Annotated[Path | None, Option(help="Default: FOLDER/report.html.")] = None,
    png: Annotated[Path | None, Option(help="Save a picture; needs no display.")] = None,
    view: Annotated[bool, Option("--view", help="Then show the stations in a window.")] = False,
    colour_blind: ColourBlind = False,
    no_intensity: NoIntensity = False,
    levelled: Annotated[bool, Option("--levelled", help="All scans are level.")] = False,
    units: Units = None,
    columns: Columns = None,
    model: ModelName = "pointnet-tunnel",
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Align many scans into one frame. Exits with 3 if a station is unplaced, 2 for bad input.

    Run it again with the same FOLDER to resume, or to add a station.

    \b
    Examples:
      pointlk survey scans/*.laz -o result
      pointlk survey stations.e57 -o result --reference stations.e57#3 --clouds laz
      pointlk survey --links links.csv -o result --merged result/all.laz --view
    """
    scans, report = scans or [], report or output / "report.html"
    if not links and len(scans) == 1 and scans[0].suffix.lower() in TABLES:
        scans, links = [], scans[0]  # such a file holds one scan at most, so alone it is a list
    if not (scans or links):
        raise InputError("name the scans, or a list of links with --links")
    pairs = read_pair_list(links) if links else []
    listed = [path for pair in pairs for path in (pair.source, pair.target)]
    check_scans([(path, None, columns) for path in dict.fromkeys(scans or listed)])
    with progress_display() as say:
        say("loading the model")
        from ...registration import survey as surveys
        from ...registration.survey import gather
        from ..surveying import SurveyFolder, write_survey_report
        from ..surveying.merge import check_spacing
        from ..surveying.summary import summary_lines

        sources, _ = gather(scans, links, columns)
        matrices = [pair.matrix for pair in pairs]
        inputs = [*dict.fromkeys(each.path for each in sources), links, *matrices, Path(model)]
        check_spacing(spacing)
        folder = SurveyFolder(output, [each.name for each in sources], clouds, merged, spacing)
        folder.check(inputs, [report, png], overwrite)
        check_report(report, inputs, TOLERANCE_MM)
        if png:
            check_png(png, inputs)

        result = surveys.survey(
            scans,
            links=links,
            init_within=init_within,
            reference=reference,
            resume=output / "resume",
            model=model,
            intensity=not no_intensity,
            levelled=levelled,
            units=units,
            columns=columns,
            device=device,
            progress=say,
        )
        say("saving")
        folder.write_poses(result, inputs)
        write_survey_report(result, report, colour_blind=colour_blind)
        losses = {}
        for path, lost in folder.write_clouds(result, columns):
            losses[path] = lost
            say(f"wrote {path.name}", len(losses) / (len(result.poses) + bool(merged)))
    lines = [json.dumps(result.to_dict())] if as_json else summary_lines(result)
    print("\n".join(lines if as_json else [*lines, f"{'poses':10} {folder.poses}"]), flush=True)
    for path, lost in losses.items():
        if lost:
            note(f"{path} cannot hold: {', '.join(lost)}")
    if stale := folder.stale_files(result):
        note(f"{len(stale)} files, such as {stale[0]}, are from an earlier run and not updated")
    if png or view:
        _show(result, columns, png, view, colour_blind)
    if result.unplaced:
        raise Exit(NOT_ALIGNED)


def _show(
    result: "Survey", columns: str | None, png: Path | None, window: bool, colour_blind: bool
) -> None:
    """The survey stands even if Open3D cannot draw."""
    from ...registration.preprocess import load
    from ..viewing import view_clouds
    from ..viewing.thinning import thin
    from ..viewing.viewer import SHOWN

    poses, unit = result.poses, result.settings["metres_per_unit"]
    clouds = {
        each.name: thin(
            load(each.path, each.scan, columns, intensity=False), 2 * SHOWN // len(poses)
        )
        for each in result.stations
        if each.path and each.name in poses
    }
    try:
        if png:
            view_clouds(clouds, poses, png=png, colour_blind=colour_blind, unit=unit)
        if window:
            view_clouds(clouds, poses, colour_blind=colour_blind, unit=unit)
    except ViewerError as error:
        note(str(error))
