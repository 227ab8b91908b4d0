"""`pointlk apply`: move a cloud by a saved matrix."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Columns, Overwrite, note


def apply(
    matrix: Annotated[Path, typer.Argument(metavar="MATRIX", help="Four rows of four numbers.")],
    source: Annotated[Path, typer.Argument(metavar="IN", help="The cloud to move.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="Its extension sets the format.")],
    target: Annotated[
        Path | None, typer.Option(help="The cloud whose frame IN moves into: OUT gets its CRS.")
    ] = None,
    scan: Annotated[int | None, typer.Option(help="Only this scan of IN, from 0.")] = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Move a cloud by a matrix, keeping its points, attributes and header records.

    \b
    Examples:
      pointlk apply m.txt full.laz aligned.laz
      pointlk apply m.txt local.e57 utm.laz --target control.laz
    """
    from ...data import InputError, check_outputs, read_matrix, write_moved
    from ...data.matrix import is_matrix
    from .scan_arguments import check_scans

    if not is_matrix(matrix) and (found := next(filter(is_matrix, (source, output)), None)):
        raise InputError(f"the arguments are swapped: the matrix {found} goes first, before IN OUT")
    if output.is_file() and not source.exists():
        raise InputError(f"{source}: no such file, but {output} exists (are IN and OUT swapped?)")
    transform = read_matrix(matrix)
    check_scans([(source, scan, columns)])
    check_outputs([], [matrix, source, target], [output], overwrite)
    if lost := write_moved(source, transform, output, target=target, scan=scan, columns=columns):
        note(f"{output} cannot hold: {', '.join(lost)}")
    print(f"Wrote {output}")
