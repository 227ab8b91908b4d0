"""Drawing a `State` with Open3D, and passing it the keyboard and the mouse."""

import time
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
import open3d as o3d
from open3d.utility import Vector2dVector, Vector3dVector, Vector3iVector

from .labels import Label, labels
from .state import State

# GLFW's codes. A letter's or a digit's is its character's.
KEY_NAMES = {
    32: "Space",
    61: "+",  # the key that has it, with or without Shift
    256: "Escape",
    257: "Enter",
    258: "Tab",
    259: "Backspace",
    262: "Right",
    263: "Left",
    264: "Down",
    265: "Up",
    333: "-",
    334: "+",
    335: "Enter",
}
LAST_KEY = 348
LEFT_BUTTON = 0
CLICK_PIXELS = 4  # a press that travels farther is a drag
IDLE_SECONDS = 0.01
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)


class NoWindowError(Exception):
    pass


class Canvas:
    def __init__(self, state: State, visible: bool) -> None:
        self.state = state
        self.window: Any = o3d.visualization.VisualizerWithKeyCallback()
        with redirect_stdout(StringIO()) as log:
            opened = self.window.create_window("pointlk", *state.camera.size, visible=visible)
        # With no display Open3D draws offscreen, for ever, and only its log says so.
        if not opened or (visible and "offscreen" in log.getvalue()):
            raise NoWindowError
        options = self.window.get_render_option()
        options.light_on, options.mesh_show_back_face = False, True
        # Open3D takes its zoom and its depth range from the first thing that it is shown.
        self.span = 4 * float(np.abs(state.points).max())
        self.cloud = o3d.geometry.PointCloud(Vector3dVector(self.span * (np.eye(3) - 0.5)))
        self.window.add_geometry(self.cloud)
        self.control = self.window.get_view_control()
        self.control.change_field_of_view(-90)  # the narrowest is orthographic
        self.drawn: np.ndarray | None = None
        self.quads: list[o3d.geometry.TriangleMesh] = []
        self.cursor, self.pressed_at, self.button = np.zeros(2), np.zeros(2), -1
        self.stale = True

    def run(self) -> None:
        """Until the user closes the window, or accepts the picked points."""
        # Every key, since Open3D's own would change the view or drop files in the folder.
        for code in range(32, LAST_KEY + 1):
            name = KEY_NAMES.get(code, chr(code))
            self.window.register_key_callback(code, partial(self._on_key, name))
        self.window.register_mouse_button_callback(self._on_button)
        self.window.register_mouse_move_callback(self._on_move)
        self.window.register_mouse_scroll_callback(self._on_wheel)
        while not self.state.finished:
            size = self._size()
            if self.stale or size != self.state.camera.size:
                self.state.camera.size, self.stale = size, False
                self._draw()
            else:
                time.sleep(IDLE_SECONDS)
            if not self.window.poll_events():
                break
        self.window.destroy_window()

    def picture(self) -> np.ndarray:
        """(H, W, 3) bytes."""
        self._draw()
        return (255 * np.asarray(self.window.capture_screen_float_buffer(True))).astype(np.uint8)

    def _size(self) -> tuple[int, int]:
        """Only a perspective camera tells the window's size."""
        self.control.change_field_of_view(1)
        lens = self.control.convert_to_pinhole_camera_parameters().intrinsic
        self.control.change_field_of_view(-90)
        return lens.width, lens.height

    def _draw(self) -> None:
        state, camera = self.state, self.state.camera
        if self.drawn is not state.points:
            self.drawn = state.points
            self.cloud.points = Vector3dVector(state.points)
            self.cloud.colors = Vector3dVector(state.colours)
            self.window.update_geometry(self.cloud)
        self.window.get_render_option().point_size = 2 if state.section is None else 3
        self.control.set_lookat(camera.centre)
        self.control.set_front(camera.axes[2])
        self.control.set_up(camera.axes[1])
        self.control.set_zoom(camera.pixel * camera.size[1] / 2 / self.span)
        for quad in self.quads:
            self.window.remove_geometry(quad, reset_bounding_box=False)
        self.quads = [self._quad(label, order) for order, label in enumerate(labels(state))]
        for quad in self.quads:
            self.window.add_geometry(quad, reset_bounding_box=False)
        self.window.update_renderer()

    def _quad(self, label: Label, order: int) -> o3d.geometry.TriangleMesh:
        """A label, pixel for pixel, in front of the points and of the labels before it."""
        camera = self.state.camera
        pixels = CORNERS * label.image.size + (label.left, label.top)
        depth = np.full(4, (2 + 0.001 * order) * self.span / camera.pixel)
        triangles = np.array([[0, 1, 2], [0, 2, 3]], np.int32)
        quad = o3d.geometry.TriangleMesh(
            Vector3dVector(camera.unproject(np.c_[pixels, depth])), Vector3iVector(triangles)
        )
        quad.triangle_uvs = Vector2dVector(CORNERS[triangles.ravel()])
        quad.triangle_material_ids = o3d.utility.IntVector([0, 0])
        # With alpha, since OpenGL expects rows of whole words.
        quad.textures = [o3d.geometry.Image(np.array(label.image.convert("RGBA")).data)]
        return quad

    def _on_key(self, name: str, _: object) -> bool:
        self.state.press(name)
        return self._changed()

    def _on_button(self, _: object, button: int, down: int, modifiers: int) -> bool:
        if down:
            self.pressed_at = self.cursor
        elif button == LEFT_BUTTON and np.abs(self.cursor - self.pressed_at).max() < CLICK_PIXELS:
            self.state.pick(self.cursor)
        # With Shift or Ctrl the left button pans too, for a trackpad.
        self.button = button + bool(modifiers) if down else -1
        return self._changed()

    def _on_move(self, _: object, x: float, y: float) -> bool:
        drag, self.cursor = (x, y) - self.cursor, np.array([x, y])
        if self.button < 0:
            return False
        camera = self.state.camera
        (camera.turn if self.button == LEFT_BUTTON else camera.pan)(drag)
        return self._changed()

    def _on_wheel(self, _: object, sideways: float, notches: float) -> bool:
        self.state.zoom(notches, self.cursor)
        return self._changed()

    def _changed(self) -> bool:
        """False, or Open3D would send all the points to the graphics card again."""
        self.stale = True
        return False
