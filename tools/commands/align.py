"""`pointlk align`: the transform between two scans, the moved cloud and a verdict."""

import json
import sys
from itertools import combinations
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...data import (
    InputError,
    check_output,
    read_cloud,
    read_point_pairs,
    write_matrix,
    write_moved,
)
from .options import NOT_ALIGNED, AsJson, Device, Levelled, ModelName, Stages, Units, parse_stages

DOING = {
    "read": "checking the points",
    "prepare": "preparing the scans (the first run also compiles, once)",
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
    write_anyway: Annotated[
        bool, Option("--write-anyway", help="Save -o and --matrix even if not aligned.")
    ] = False,
    init: Annotated[Path | None, Option(help="A rough 4x4 pose to start from.")] = None,
    point_pairs: Annotated[
        Path | None, Option(help="Three or more rows of source x y z, target x y z.")
    ] = None,
    distance: Annotated[float | None, Option(help="Rough metres between the stations.")] = None,
    levelled: Levelled = False,
    units: Units = None,
    source_scan: Annotated[int | None, Option(help="Only this scan of SOURCE, from 0.")] = None,
    target_scan: Annotated[int | None, Option(help="Only this scan of TARGET, from 0.")] = None,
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
      pointlk align a.laz b.laz --init rough.txt --levelled
      pointlk align a.laz b.laz --init m.txt --stages none    (assess, do not move)
    """
    from ..progress import progress_display

    _check_outputs([output, matrix], [source, target, init, point_pairs, Path(model)], output)
    picked = read_point_pairs(point_pairs) if point_pairs else None
    with progress_display() as report:
        clouds = []
        for path, scan in (source, source_scan), (target, target_scan):
            report(f"reading {path.name}")
            clouds.append(read_cloud(path, scan))
        report("loading the model")
        from ... import registration
        from ..summary import summary_lines

        result = registration.align(
            *clouds,
            model=model,
            stages=parse_stages(stages),
            init=init,
            point_pairs=picked,
            distance=distance,
            levelled=levelled,
            units=units,
            cells=cells,
            device=device,
            progress=lambda stage: report(DOING[stage]),
        )
        saving, notes = result.status == "aligned" or write_anyway, []
        if saving and matrix:
            write_matrix(matrix, result.transform)
        if saving and output:
            report(f"writing {output.name}")
            if lost := write_moved(clouds[0], result.transform, output, target=clouds[1]):
                notes.append(f"{output} cannot hold: {', '.join(lost)}")
        if not saving and (output or matrix):
            notes.append("not aligned, so nothing was saved; --write-anyway saves the best guess")
    print(json.dumps(result.to_dict()) if as_json else "\n".join(summary_lines(result)))
    for note in notes:
        print(f"pointlk: {note}", file=sys.stderr)
    if result.status != "aligned":
        raise Exit(NOT_ALIGNED)


def _check_outputs(
    outputs: list[Path | None], inputs: list[Path | None], cloud: Path | None
) -> None:
    paths = [path for path in outputs if path]
    for path in paths:
        check_output(path, inputs, cloud=path is cloud)
    for first, second in combinations(paths, 2):
        if first.resolve() == second.resolve():
            raise InputError(f"{first}: is named for two outputs")
