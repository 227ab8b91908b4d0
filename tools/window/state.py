"""What the window shows now, and what each key does to that. No Open3D in here."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ...data.rigid import move_points
from ..viewing.route import Route, extent
from . import paint
from .camera import Camera
from .scene import Arrangement, PointPairs, Scene

SECTION_STOPS = 100  # at least, from end to end
OBLIQUE = 35.0  # degrees down
SCALE_MEDIANS = 4  # not a high quantile: that would measure the overlap's rim
PICK_PIXELS = 5
FEWEST_PAIRS = 3


class State:
    """`points` and `colours` are what to draw, around the route's origin so that float32 holds."""

    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        self.scene, self.camera = scene, Camera(size)
        self.route = replace(scene.route, origin=np.zeros(3))
        self.home = scene.after or scene.before
        assert self.home is not None
        self.shown: Arrangement = self.home
        self.by_distance = self.roofless = self.picking = self.finished = False
        self.with_help, self.by_intensity = True, scene.by_intensity
        self.section: float | None = None  # the distance along the route
        self.picks: tuple[list[np.ndarray], ...] = [], []  # in the target, and in the source
        self.complaint, self._picked_layers = scene.complaint, list[int]()
        self._distances = cache(lambda shown: paint.distances(scene.layers, shown.poses))
        self._roofs = cache(lambda: [_roof(layer.points) for layer in scene.layers])
        if scene.picked:
            self.picks = list(scene.picked[1]), list(scene.picked[0])
            self._picked_layers = [1, 0] * len(scene.picked[0])
            self._toggle_picking()
        self.refresh()
        self.look(OBLIQUE)

    def controls(self) -> list[tuple[str, str, list[Callable[[], object]]]]:
        """The keys that work now: their names, what they do, and an action for each."""
        scene, free = self.scene, not self.picking
        flips, steps, rivals = (
            free and has for has in (scene.before and scene.after, scene.steps, scene.rivals)
        )
        lit = any(layer.intensity is not None for layer in scene.layers)
        looks = [partial(self.look, degrees) for degrees in (90, 0, OBLIQUE)]
        rows: list[tuple[object, str, str, list[Callable[[], object]]]] = [
            (flips, "Space", "before, after", [self._flip]),
            (steps, "Left Right", "stages and LK iterations", _both_ways(self._step)),
            (rivals, "Tab", "rival poses", [self._next_rival]),
            (free, "R", "distances", [partial(self._toggle, "by_distance")]),
            (lit, "I", "intensity", [self._toggle_intensity]),
            (free, "C", "cross-section", [self._toggle_section]),
            (self.section is not None, "Down Up", "move it along", _both_ways(self._slide)),
            (True, "X", "roof off", [partial(self._toggle, "roofless")]),
            (True, "1 2 3", "plan, side, oblique", list(looks)),
            (scene.before, "P", "pick point pairs" if free else "back", [self._toggle_picking]),
            (self.picking, "Backspace", "undo a pick", [self._undo]),
            (self.picking, "Enter", "use these pairs", [self._accept]),
            (True, "H", "hide this", [partial(self._toggle, "with_help")]),
            (True, "Escape", "close", [self._close]),
        ]
        return [(names, text, actions) for works, names, text, actions in rows if works]

    def press(self, key: str) -> None:
        for names, _, actions in self.controls():
            if key in names.split():
                actions[names.split().index(key)]()

    def refresh(self) -> None:
        """Work out what to draw."""
        shown, layers = self.shown, self.scene.layers
        self.points = np.vstack([self.place(row, layer.points) for row, layer in enumerate(layers)])
        if self.by_distance:
            self.colours = paint.by_distance(np.hstack(self._distances(shown)) / self.scale())
        else:
            painter = paint.by_intensity if self.by_intensity else paint.lit
            self.colours = np.vstack(list(map(painter, layers, shown.poses, shown.colours)))
        kept = ~np.hstack(self._roofs()) if self.roofless else np.ones(len(self.points), bool)
        if self.by_distance and len(layers) > 1:  # the first has none, and would veil the others'
            kept[: len(layers[0].points)] = False
        if self.section is not None:
            kept &= self.route.in_section(self.points, self.section)
        self._rows = np.flatnonzero(kept)
        if not kept.all():
            self.points, self.colours = self.points[self._rows], self.colours[self._rows]

    @property
    def outline(self) -> np.ndarray:
        """(M, 3) enough of `points` to frame them by."""
        return self.points[:: self._stride()]

    def place(self, layer: int, points: np.ndarray) -> np.ndarray:
        """Where (N, 3) points in a layer's file coordinates are drawn."""
        pose = self.shown.poses[layer].copy()
        pose[:3, 3] -= self.scene.route.origin
        return move_points(pose, points)

    def scale(self) -> float:
        """The distance with the last colour. It is the same for all poses, to compare them."""
        gaps, millimetre = np.hstack(self._distances(self.home)), 0.001 / self.scene.unit
        gaps = gaps[np.isfinite(gaps)]
        usual = SCALE_MEDIANS * np.median(gaps) if len(gaps) else 0.0
        return paint.round_up(max(usual / millimetre, 1.0)) * millimetre

    def look(self, degrees_down: float) -> None:
        if self.section is not None:
            self.section = None
            self.refresh()
        self.camera.face(self.route.axes[0], degrees_down, self.outline)

    def zoom(self, notches: float, cursor: np.ndarray) -> None:
        """Towards what is at the (2,) pixel, which then is also as deep as the camera's pivot."""
        if (row := self._row_at(cursor, self._stride())) is not None:
            forward = self.camera.axes[2]
            self.camera.centre += (self.points[row] - self.camera.centre) @ forward * forward
        self.camera.zoom(notches, cursor)

    def pick(self, cursor: np.ndarray) -> None:
        """Mark the point at the (2,) pixel. A scan's n-th mark belongs to pair n."""
        if not self.picking or (drawn := self._row_at(cursor)) is None:
            return
        row, targets = self._rows[drawn], len(self.scene.layers[0].points)
        layer = int(row >= targets)
        self.picks[layer].append(self.scene.layers[layer].points[row - layer * targets])
        self._picked_layers.append(layer)
        self.complaint = ""

    def point_pairs(self) -> PointPairs | None:
        """What the user accepted, if they did."""
        accepted = self.finished and self.picking
        return (np.array(self.picks[1]), np.array(self.picks[0])) if accepted else None

    def _row_at(self, cursor: np.ndarray, stride: int = 1) -> int | None:
        """The row of `points` nearest the (2,) pixel on the foremost surface there, if any."""
        seen = self.camera.project(self.points[::stride])
        misses = np.linalg.norm(seen[:, :2] - cursor, axis=1)
        if not len(near := np.flatnonzero(misses < PICK_PIXELS)):
            return None
        front = near[seen[near, 2] > seen[near, 2].max() - 4 * PICK_PIXELS]
        return stride * int(front[misses[front].argmin()])

    def _stride(self) -> int:
        return len(self.points) // 50_000 + 1

    def show(self, arrangement: Arrangement | None) -> None:
        assert arrangement is not None
        self.shown = arrangement
        self.refresh()

    def _toggle(self, name: str) -> None:
        setattr(self, name, not getattr(self, name))
        self.refresh()

    def _toggle_intensity(self) -> None:
        self.by_intensity, self.by_distance = self.by_distance or not self.by_intensity, False
        self.refresh()

    def _flip(self) -> None:
        self.show(self.home if self.shown is self.scene.before else self.scene.before)

    def _step(self, way: int) -> None:
        story = [self.scene.before, *self.scene.steps, self.home]
        now = story.index(self.shown) if self.shown in story else len(story) - 1
        self.show(story[(now + way) % len(story)])

    def _next_rival(self) -> None:
        poses = [self.home, *self.scene.rivals]
        self.show(poses[(poses.index(self.shown) + 1) % len(poses) if self.shown in poses else 1])

    def _toggle_section(self) -> None:
        if self.section is not None:
            self.look(OBLIQUE)
            return
        self._ends = extent(self.outline @ self.route.axes[0])
        self.section = float(np.clip(self.camera.centre @ self.route.axes[0], *self._ends))
        self.refresh()
        self.camera.face(self.route.square_at(self.section)[1][1], 0, self.points)

    def _slide(self, way: int) -> None:
        """The camera travels with the section, and keeps the user's zoom."""
        assert self.section is not None
        stride = min(self.route.section, np.ptp(self._ends) / SECTION_STOPS)
        old_centre, old_axes = self.route.square_at(self.section)
        self.section = float(np.clip(self.section + way * stride, *self._ends))
        centre, axes = self.route.square_at(self.section)
        self.camera.centre = centre + (self.camera.centre - old_centre) @ old_axes.T @ axes
        self.camera.heading += np.arcsin(np.cross(old_axes[0], axes[0])[2])
        self.refresh()

    def _toggle_picking(self) -> None:
        self.picking, self.by_distance, self.section = not self.picking, False, None
        self.show(self._side_by_side() if self.picking else self.home)
        self.look(OBLIQUE)

    def _side_by_side(self) -> Arrangement:
        """The source beside the target and parallel to it, so that a click can mean only one."""
        assert self.scene.before is not None and self.home is not None
        target, source = self.scene.layers
        ours, theirs = self.scene.route, Route.of(move_points(self.home.poses[1], source.points))
        ways = theirs.axes * ([[-1], [-1], [1]] if theirs.axes[0] @ ours.axes[0] < 0 else 1)
        pose = np.eye(4)
        pose[:3, :3] = ours.axes.T @ ways
        pose[:3, 3] = ours.origin - pose[:3, :3] @ theirs.origin
        pose = pose @ self.home.poses[1]
        far_side = extent(ours.local(move_points(pose, source.points))[:, 1])[1]
        gap = extent(ours.local(target.points)[:, 1])[0] - far_side - ours.width
        pose[:3, 3] += gap * ours.axes[1]
        return Arrangement("Picking point pairs", [np.eye(4), pose], self.scene.before.colours)

    def _undo(self) -> None:
        if self._picked_layers:
            self.picks[self._picked_layers.pop()].pop()
        self.complaint = ""

    def _accept(self) -> None:
        self.finished = len(self.picks[0]) == len(self.picks[1]) >= FEWEST_PAIRS
        self.complaint = f"Each scan needs the same number of marks, {FEWEST_PAIRS} or more"

    def _close(self) -> None:
        self.finished, self.picking = True, False


def _both_ways(move: Callable[[int], None]) -> list[Callable[[], object]]:
    return [partial(move, -1), partial(move, 1)]


def _roof(points: np.ndarray) -> np.ndarray:
    """(N,) whether each of (N, 3) points is in the upper half of its scan."""
    heights = Route.of(points).off_centre(points)[:, 1]
    return heights > extent(heights).mean()
