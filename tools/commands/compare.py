"""`pointlk compare`: what moved between two visits, or how a scan differs from its design."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...data import InputError, check_outputs, read_matrix
from ...data.centre_line import read_centre_line
from ..terminal.progress import progress_display
from .align import REGION, parse_regions
from .drawing_options import (
    Details,
    ScaleMm,
    Title,
    check_png,
    check_report,
    check_scale,
    check_wanted,
    parse_details,
)
from .options import (
    NOT_ALIGNED,
    Columns,
    Device,
    InitWithin,
    Levelled,
    ModelName,
    NoIntensity,
    Overwrite,
    Units,
    note,
)
from .scan_arguments import check_scans
from .view import read_pair

METRES = "METRES"


def compare(
    later: Annotated[Path, Argument(metavar="LATER", help="A scan or a merged survey.")],
    earlier: Annotated[Path, Argument(metavar="EARLIER", help="The same, or a design mesh.")],
    output: Annotated[Path | None, Option("-o", "--output", help="Save the change cloud.")] = None,
    report: Annotated[Path | None, Option(help="Save an HTML report.")] = None,
    table: Annotated[Path | None, Option("--csv", help="Save the change by chainage.")] = None,
    png: Annotated[Path | None, Option(help="Save the report's map.")] = None,
    overwrite: Overwrite = False,
    matrix: Annotated[Path | None, Option(help="The 4x4 that moves LATER; do not align.")] = None,
    same_grid: Annotated[
        bool, Option("--same-grid", help="Both are in one frame; do not align.")
    ] = False,
    registration_mm: Annotated[
        float | None, Option(help="How good that matrix or grid is (95%). Default: ask the scans.")
    ] = None,
    centre_line: Annotated[
        Path | None, Option(help="A list of its points, in EARLIER's frame. Default: find it.")
    ] = None,
    start_chainage: Annotated[
        float | None, Option(metavar=METRES, help="At the centre line's first point.")
    ] = None,
    every: Annotated[float | None, Option(metavar=METRES, help="Between sections.")] = None,
    scale_mm: ScaleMm = None,
    title: Title = None,
    details: Details = None,
    radius: Annotated[
        float | None, Option(metavar=METRES, help="Of M3C2's cylinders. Default: from the scans.")
    ] = None,
    normal_radius: Annotated[
        float | None, Option(metavar=METRES, help="For normals. Default: twice the radius.")
    ] = None,
    max_change: Annotated[
        float | None, Option(metavar=METRES, help="The farthest that is measured. Default: 1.")
    ] = None,
    init: Annotated[Path | None, Option(help="A rough 4x4 pose to align from.")] = None,
    init_within: InitWithin = None,
    ignore: Annotated[
        list[str] | None, Option(metavar=REGION, help="Align without this part of EARLIER.")
    ] = None,
    stable: Annotated[
        list[str] | None, Option(metavar=REGION, help="Align on only this part of EARLIER.")
    ] = None,
    no_intensity: NoIntensity = False,
    levelled: Levelled = False,
    units: Units = None,
    later_scan: Annotated[int | None, Option(help="Only this scan of LATER, from 0.")] = None,
    earlier_scan: Annotated[int | None, Option(help="Only this scan of EARLIER, from 0.")] = None,
    columns: Columns = None,
    earlier_columns: Annotated[
        str | None, Option(metavar="X,Y,Z", help="The same for EARLIER, if it differs from LATER.")
    ] = None,
    model: ModelName = "pointnet-tunnel",
    device: Device = None,
) -> None:
    """Measure what changed between two visits. Exits with 3 if they cannot be aligned.

    \b
    Examples:
      pointlk compare may.laz april.laz -o change.laz --report change.html --csv sections.csv
      pointlk compare may.laz april.laz --same-grid --centre-line line.csv --report change.html
      pointlk compare scan.laz design.ply --same-grid --png overbreak.png
    """
    ignored, still, job = parse_regions(ignore), parse_regions(stable), parse_details(details)
    regions = [each for each in ignored + still if isinstance(each, Path)]
    inputs = [later, earlier, matrix, init, centre_line, Path(model), *regions]
    files = [(later, later_scan, columns), (earlier, earlier_scan, earlier_columns or columns)]
    check_scans(files)
    check_wanted(report, title, details)
    if report:
        check_report(report, inputs)
    if png:
        check_png(png, inputs)
    check_outputs([report, table, png], inputs, [output], overwrite)
    check_scale(scale_mm)
    if every is not None and not 0 < every < float("inf"):
        raise InputError("--every must be a number of metres, more than 0")
    for path, read in (matrix, read_matrix), (init, read_matrix), (centre_line, read_centre_line):
        if path:
            read(path)  # a wrong file is refused before the scans are read

    from ...registration import change as comparison
    from .. import comparing
    from ..terminal.columns import in_columns

    try:
        with progress_display() as say:
            change = comparison.compare(
                *read_pair(files, say, intensity=not no_intensity),
                matrix=matrix,
                same_grid=same_grid,
                registration_mm=registration_mm,
                centre_line=centre_line,
                start_chainage=start_chainage,
                radius=radius,
                normal_radius=normal_radius,
                max_change=max_change,
                units=units,
                progress=say,
                init=init,
                init_within=init_within,
                ignore=ignored,
                stable=still,
                levelled=levelled,
                model=model,
                device=device,
            )
    except comparison.NotAlignedError as error:
        note(str(error))
        for path in (output, report, table, png):
            if path and path.exists():
                note(f"{path} is not from this run")
        raise Exit(NOT_ALIGNED) from None

    lines = in_columns(list(comparing.figures(change)), labels=2)
    print(comparing.headline(change), *lines, sep="\n", flush=True)
    with progress_display() as say:
        say("saving")
        lost = comparing.write_change(change, output) if output else []
        if report:
            comparing.write_change_report(
                change, report, every=every, scale_mm=scale_mm, title=title, details=job
            )
        if png:
            comparing.write_change_map(change, png, scale_mm=scale_mm)
        if table:  # last, as a site that is no tunnel has all but this
            comparing.write_sections(change, table, every)
    if lost:
        note(f"{output} cannot hold: {', '.join(lost)}")
    if not (output or report or table or png):
        note("nothing was saved; -o, --report, --csv and --png save the results")
