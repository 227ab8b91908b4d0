"""The child process: a pickled `Scene` comes in, and the picked points go to the named file."""

import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from ..collector import collect_seldom
from .launch import CANNOT_LOAD, NO_WINDOW
from .scene import Scene
from .state import OBLIQUE, State

WINDOW = 1280, 800
PANEL = 900, 640  # of a picture


def main(answer: Path) -> int:
    collect_seldom()
    scene: Scene = pickle.load(sys.stdin.buffer)
    try:
        from .canvas import Canvas, NoWindowError
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr)
        return CANNOT_LOAD
    states = [each for each in (scene.before, scene.after) if each]
    state = State(scene, PANEL if scene.png and len(states) > 1 else WINDOW)
    try:
        canvas = Canvas(state, visible=not scene.png)
    except NoWindowError:
        return NO_WINDOW
    if scene.png:
        state.with_help, panels, everything = False, [], []
        for arrangement in states:
            state.show(arrangement)
            everything.append(state.outline.copy())
        state.camera.face(state.route.axes[0], OBLIQUE, np.vstack(everything))
        for arrangement in states:
            state.show(arrangement)
            panels += [canvas.picture(), np.full((state.camera.size[1], 4, 3), 200, np.uint8)]
        Image.fromarray(np.hstack(panels[:-1])).save(scene.png, "png")
    else:
        canvas.run()
    answer.write_bytes(pickle.dumps(state.point_pairs() if scene.before else state.marks()))
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
