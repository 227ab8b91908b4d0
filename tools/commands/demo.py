"""`pointlk demo`: the whole job on a simulated tunnel, with nothing to download."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Annotated

from typer import Argument

from ...data import InputError, check_outputs, read_matrix, write_points
from ..written import WrittenClouds
from .align import align

FILES = "source.laz", "target.laz", "aligned.laz", "matrix.txt", "before-after.png"


def demo(
    folder: Annotated[Path, Argument(help="A new folder for the files.")] = Path("pointlk-demo"),
) -> None:
    """Simulate two scans of a tunnel, align them, and compare with the true pose."""
    import numpy as np

    from ..terminal.progress import progress_display

    source, target, cloud, matrix, picture = paths = [folder / name for name in FILES]
    clouds, marker, written = paths[:3], folder / ".pointlk-demo", WrittenClouds(folder)
    taken = [path for path in paths if path.exists()]
    if marker.exists():  # the demo has run here; version 0.1.0 kept no record of its clouds
        recorded = clouds if written.path.exists() else []
        taken = [path for path in taken if path in recorded and path not in written]
    if taken:
        raise InputError(f"{taken[0]}: is not the demo's own; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([matrix, picture], [], clouds, overwrite=True)
    marker.touch()
    with progress_display() as report:
        report("simulating two scans, 12 m apart")
        from ...data.simulation import simulate
        from ...registration.geometry import se3
        from ..viewing import write_picture

        fixed, moving = simulate("drift", seed=7, spacing=12.0)
    try:
        write_points(source, moving.points, moving.intensity)
        write_points(target, fixed.points, fixed.intensity)
        align(source, target, output=cloud, matrix=matrix, overwrite=True)
    finally:
        written.add(*filter(Path.exists, clouds))
    write_picture(source, target, matrix, picture)
    error = np.linalg.inv(moving.pose_in(fixed)) @ read_matrix(matrix)
    print(
        f"\nFrom the true pose: {1000 * np.degrees(se3.angle(error)):.1f} mdeg, "
        f"{1000 * np.linalg.norm(error[:3, 3]):.1f} mm at the scanner"
    )
    print(f"In {folder}: {', '.join(FILES)}")
    quote = subprocess.list2cmdline if os.name == "nt" else shlex.join
    print(
        "To look around: pointlk view", quote([str(source), str(target), "--matrix", str(matrix)])
    )
