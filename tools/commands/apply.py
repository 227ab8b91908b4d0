"""`pointlk apply`: move a cloud by a saved matrix."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def apply(
    matrix: Annotated[Path, typer.Argument(metavar="MATRIX", help="Four rows of four numbers.")],
    source: Annotated[Path, typer.Argument(metavar="IN", help="The cloud to move.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="Its extension sets the format.")],
    target: Annotated[
        Path | None, typer.Option(help="The cloud whose frame IN moves into: OUT gets its CRS.")
    ] = None,
    scan: Annotated[int | None, typer.Option(help="Only this scan of IN, from 0.")] = None,
) -> None:
    """Move a cloud by a matrix, keeping its points, attributes and header records.

    \b
    Examples:
      pointlk apply m.txt full.laz aligned.laz
      pointlk apply m.txt local.e57 utm.laz --target control.laz
    """
    from ...data import check_output, read_matrix, write_moved

    check_output(output, [matrix, source, target], cloud=True)
    lost = write_moved(source, read_matrix(matrix), output, target=target, scan=scan)
    if lost:
        print(f"pointlk: {output} cannot hold: {', '.join(lost)}", file=sys.stderr)
    print(f"Wrote {output}")
