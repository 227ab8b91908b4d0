"""`pointlk survey`: a pose for every station, from scans in any order."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ...data import InputError, read_pair_list
from ..terminal.progress import progress_display
from ..window.launch import ViewerError
from .drawing_options import Details, Title, check_png, check_report, parse_details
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
from .scan_arguments import check_columns
from .survey_arguments import is_pair_list, split_link, split_picks
from .view import ColourBlind

if TYPE_CHECKING:
    from ...registration.survey import Survey


Repeated = list[str] | None


def survey(
    output: Annotated[Path, Option("-o", "--output", metavar="JOB", help="The job's folder.")],
    scans: Annotated[
        list[Path] | None,
        Argument(metavar="SCAN", help="Files or folders, in any order. The new ones are enough."),
    ] = None,
    control: Annotated[
        Path | None, Option(help="Named points on the site's grid, to hold the stations to.")
    ] = None,
    crs: Annotated[str | None, Option(help="That grid's code, such as EPSG:32633.")] = None,
    control_units: Annotated[
        str | None, Option(help="Where the list does not say: m, mm, cm, ft, us-ft.")
    ] = None,
    grid_scale: Annotated[
        float | None, Option(help="A length on the grid over the true one. Default: by --crs.")
    ] = None,
    picks: Annotated[
        Repeated,
        Option(
            metavar="[A,B,]FILE",
            help="Named places in scans, from `view --save-points`; or point pairs from A to B.",
        ),
    ] = None,
    base_map: Annotated[
        Path | None, Option("--map", help="Place the scans on this cloud, in its frame.")
    ] = None,
    reference: Annotated[
        str | None, Option(help="The scan that stays fixed, or FILE#N. Default: the first.")
    ] = None,
    tolerance_mm: Annotated[
        float | None, Option(help="For links, loops and control to pass. Default: 10.")
    ] = None,
    readjust: Annotated[
        bool, Option("--readjust", help="Let the stations that are placed already move.")
    ] = False,
    remove: Annotated[Repeated, Option(metavar="SCAN", help="Take it out of the job.")] = None,
    links: Annotated[
        Path | None, Option(help="Align only these pairs: source, target and maybe a matrix file.")
    ] = None,
    init_within: InitWithin = None,
    disable_link: Annotated[Repeated, Option(metavar="A,B", help="Never use this link.")] = None,
    force_link: Annotated[Repeated, Option(metavar="A,B", help="Use it, even if in doubt.")] = None,
    reset_link: Annotated[Repeated, Option(metavar="A,B", help="Undo either of those.")] = None,
    clouds: Annotated[
        str | None, Option(metavar="EXT", help="Save each moved scan, as laz, e57, ply...")
    ] = None,
    merged: Annotated[Path | None, Option(help="Save all scans as one thinned cloud.")] = None,
    spacing: Annotated[float, Option(help="Metres between the merged cloud's points.")] = 0.02,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Also replace files that this survey did not write.")
    ] = False,
    report: Annotated[Path | None, Option(help="Default: JOB/report.html.")] = None,
    title: Title = None,
    details: Details = None,
    png: Annotated[Path | None, Option(help="Save a picture; needs no display.")] = None,
    view: Annotated[bool, Option("--view", help="Then show the stations in a window.")] = False,
    colour_blind: ColourBlind = False,
    no_intensity: NoIntensity = False,
    levelled: Annotated[
        bool | None, Option("--levelled/--not-levelled", help="All scans are exactly level.")
    ] = None,
    level_arcsec: Annotated[
        float | None, Option(help="How well they are levelled, or 0. Default: as the links show.")
    ] = None,
    units: Units = None,
    columns: Columns = None,
    model: ModelName = "pointnet-tunnel",
    device: Device = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Align many scans into one frame. Exits with 3 if a station is unplaced, 2 for bad input.

    With control or --tolerance-mm, it also exits with 3 if anything is out of tolerance.
    Run it again with the same JOB to resume, or to add stations: placed ones stay where they are.

    \b
    Examples:
      pointlk survey week1 -o job --control control.csv --tolerance-mm 5
      pointlk survey week2 -o job --merged job/all.e57
      pointlk survey stations.e57 -o job --reference stations.e57#3 --clouds laz
      pointlk survey --links links.csv -o job --view
    """
    scans, report = scans or [], report or output / "report.html"
    named = parse_details(details)
    has_job = (output / "survey.json").is_file()
    if not links and len(scans) == 1 and is_pair_list(scans[0], has_job or control or base_map):
        scans, links = [], scans[0]
    if not (scans or links or has_job):
        raise InputError("name the scans, or a list of links with --links")
    pairs = read_pair_list(links) if links else []
    with progress_display() as say:
        say("loading the model")
        from ...registration import survey as surveys
        from ..surveying import SurveyClouds, own_clouds, write_survey_report
        from ..surveying.cluster import executor_at
        from ..surveying.merge import check_spacing
        from ..surveying.summary import summary_lines

        check_spacing(spacing)
        job, tables = surveys.Job.open(output), [control, links, *(pair.matrix for pair in pairs)]
        picked = [split_picks(text) for text in picks or ()]
        tables += [file for _, file in picked]
        files = surveys.files_of(scans, [*tables, *own_clouds(job)])
        which: dict[str, Any] = {"base_map": base_map, "remove": remove or (), "readjust": readjust}
        sources = surveys.gather(files, links, columns, job=job, **which)
        names, paths = [each.name for each in sources], [each.path for each in sources]
        if columns:
            check_columns(list(filter(None, paths)))
        inputs = [*dict.fromkeys(paths), *tables, Path(model)]
        outputs = SurveyClouds(job, names, clouds, merged, spacing)
        outputs.check(inputs, [report, png], overwrite)
        check_report(report, inputs)
        if png:
            check_png(png, inputs)

        with executor_at(scheduler) as executor:
            result = surveys.survey(
                files,
                job=output,
                overwrite=overwrite,
                reference=reference,
                control=control,
                control_units=control_units,
                crs=crs,
                grid_scale=grid_scale,
                picks=[(*split_link(text, names), file) if text else file for text, file in picked],
                tolerance_mm=tolerance_mm,
                links=links,
                init_within=init_within,
                disable_links=[split_link(text, names) for text in disable_link or ()],
                force_links=[split_link(text, names) for text in force_link or ()],
                reset_links=[split_link(text, names) for text in reset_link or ()],
                levelled=levelled,
                level_arcsec=level_arcsec,
                model=model,
                intensity=not no_intensity,
                units=units,
                columns=columns,
                device=device,
                executor=executor,
                progress=say,
                **which,
            )
        say("saving")
        write_survey_report(result, report, colour_blind=colour_blind, title=title, details=named)
        losses = {}
        for path, lost in outputs.write(result):
            losses[path] = lost
            say(f"wrote {path.name}", len(losses) / (len(result.poses) + bool(merged)))
    lines = [json.dumps(result.to_dict())] if as_json else summary_lines(result)
    print("\n".join(lines if as_json else [*lines, f"{'poses':10} {job.poses}"]), flush=True)
    for path, lost in losses.items():
        if lost:
            note(f"{path} cannot hold: {', '.join(lost)}")
    if stale := outputs.stale_files(result):
        note(f"{len(stale)} files, such as {stale[0]}, are from an earlier run and not updated")
    if png or view:
        _show(result, png, view, colour_blind)
    judged = result.control or result.settings["tolerance_mm"]
    if result.unplaced or (judged and not result.passes):
        raise Exit(NOT_ALIGNED)


def _show(result: "Survey", png: Path | None, window: bool, colour_blind: bool) -> None:
    """The survey stands even if Open3D cannot draw."""
    from ..viewing import view_survey

    try:
        if png:
            view_survey(result, png=png, colour_blind=colour_blind)
        if window:
            view_survey(result, colour_blind=colour_blind)
    except ViewerError as error:
        note(str(error))
