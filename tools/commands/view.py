"""`pointlk view`: scans, a survey or a change in a window, or in a picture."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...data import Cloud, InputError, atomic_output, check_outputs, read_matrix
from .drawing_options import ScaleMm, check_png
from .options import Columns, Units
from .scan_arguments import ScanFile, check_scans
from .view_one import view_one

ColourBlind = Annotated[
    bool, Option("--colour-blind", help="Orange, black and blue for red, green and blue.")
]
ShowIntensity = Annotated[
    bool, Option("--show-intensity", help="Draw the scans in the greys of their intensity.")
]
SourceScan = Annotated[int | None, Option(help="Only this scan of SOURCE, from 0.")]
TargetScan = Annotated[int | None, Option(help="Only this scan of TARGET, from 0.")]
TargetColumns = Annotated[
    str | None, Option(metavar="X,Y,Z", help="The same for TARGET, if it differs from SOURCE.")
]
PAIRS_HEADING = "source_x,source_y,source_z,target_x,target_y,target_z"


def view(
    source: Annotated[
        Path,
        Argument(
            metavar="SOURCE",
            help="A cloud, a change cloud or a survey's folder. Of two, green; blue once moved.",
        ),
    ],
    target: Annotated[Path | None, Argument(metavar="[TARGET]", help="Red.")] = None,
    matrix: Annotated[Path | None, Option(help="The 4x4 that moves SOURCE.")] = None,
    png: Annotated[Path | None, Option(help="Save a picture instead; needs no display.")] = None,
    save_pairs: Annotated[
        Path | None, Option(help="Save picked point pairs here, instead of printing them.")
    ] = None,
    save_points: Annotated[
        Path | None, Option(help="Add the points picked in one cloud or a survey to this CSV.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="A,B,C", help="Of those points, in the order of picking.")
    ] = None,
    scale_mm: ScaleMm = None,
    colour_blind: ColourBlind = False,
    show_intensity: ShowIntensity = False,
    units: Units = None,
    source_scan: SourceScan = None,
    target_scan: TargetScan = None,
    columns: Columns = None,
    target_columns: TargetColumns = None,
) -> None:
    """Show scans, a survey or a change in a window, which lists its keys.

    \b
    Examples:
      pointlk view a.laz b.laz --matrix m.txt
      pointlk view a.laz b.laz --matrix m.txt --png pair.png
      pointlk view a.laz b.laz --save-pairs picks.csv    (for align --point-pairs)
      pointlk view a.laz --names T1,T2,T3 --save-points picks.csv
      pointlk view change.laz --scale-mm 20
      pointlk view job
    """
    import numpy as np

    from ..terminal.progress import progress_display

    of_pairs = matrix, save_pairs, target_scan, target_columns
    if target is None:
        if any(each is not None for each in of_pairs):
            raise InputError("--matrix, --save-pairs and the --target options need a TARGET")
        drawing = {"png": png, "colour_blind": colour_blind, "show_intensity": show_intensity}
        view_one((source, source_scan, columns), units, scale_mm, names, save_points, drawing)
        return
    if save_points or names or scale_mm is not None:
        raise InputError("--save-points, --names and --scale-mm are for one cloud, not two")
    files = [(source, source_scan, columns), (target, target_scan, target_columns or columns)]
    check_scans(files)
    if png:
        check_png(png, [source, target, matrix])
    check_outputs([png, save_pairs], [source, target, matrix])
    transform = read_matrix(matrix) if matrix else None
    with progress_display() as report:
        moving, fixed = read_pair(files, report)
        from .. import viewing
    picked = viewing.view(
        moving,
        fixed,
        transform,
        png=png,
        colour_blind=colour_blind,
        show_intensity=show_intensity,
        units=units,
    )
    if picked:
        rows = [",".join(map(repr, row)) for row in np.hstack(picked).tolist()]
        text = "\n".join([PAIRS_HEADING, *rows])
        if save_pairs:
            with atomic_output(save_pairs) as temporary:
                temporary.write_text(text + "\n", encoding="ascii")
        else:
            print(text)
    if written := png or (picked and save_pairs):
        print(f"Wrote {written}")


def read_pair(
    files: Sequence[ScanFile], say: Callable[[str], None], intensity: bool = True
) -> list[Cloud]:
    say(f"reading {' and '.join(path.name for path, _, _ in files)}")
    from ...registration.geometry import in_parallel
    from ...registration.preprocess import load

    def read(file: ScanFile) -> Cloud:
        return load(*file, intensity)

    return in_parallel(read, files)
