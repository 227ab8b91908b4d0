"""Starting the child process, and saying why it could not draw."""

import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...data import InputError
from .scene import Scene

CANNOT_LOAD, NO_WINDOW = 20, 21  # the child's exit statuses
PACKAGES = "on Debian or Ubuntu: apt install libusb-1.0-0 libgl1 libegl1 libgl1-mesa-dri"
NOT_INSTALLED = (
    "the window and --png need Open3D: pip install open3d; "
    "where it has no wheel, align --report draws the fit without it"
)


class ViewerError(InputError):
    """Open3D, a system library or a display is missing. Aligning and reports need none of them."""


def launch(scene: Scene) -> Any:
    """Show or render the scene. Gives the `PointPairs` or the `Marks` that the user picked."""
    if not find_spec("open3d"):
        raise ViewerError(NOT_INSTALLED)
    with TemporaryDirectory(prefix="pointlk-") as folder:
        answer = Path(folder, "answer")
        # -P, so that a file in the user's folder cannot stand in for a module.
        command = [sys.executable, "-P", "-m", __package__, str(answer)]
        child = subprocess.run(command, input=pickle.dumps(scene), capture_output=True)
        if answer.exists():  # even if the driver then crashed on its way out
            return pickle.loads(answer.read_bytes())
    last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if child.returncode == CANNOT_LOAD:
        raise ViewerError(f"Open3D cannot load ({last_words}); {PACKAGES}")
    if child.returncode == NO_WINDOW and scene.png:
        raise ViewerError(f"Open3D found no OpenGL driver; {PACKAGES}")
    if child.returncode == NO_WINDOW:
        raise ViewerError("there is no display with OpenGL for a window; --png needs no display")
    raise ViewerError(f"the viewer stopped with status {child.returncode}: {last_words}")
