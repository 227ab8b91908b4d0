"""What the window shows now, and what each key does to that. No Open3D in here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ...data.rigid import move_points
from ..viewing.route import extent
from . import paint
from .camera import Camera
from .layout import roof, side_by_side
from .scene import Arrangement, Marks, PointPairs, Scene

SECTION_STOPS = 100  # at least, from end to end
OBLIQUE = 35.0  # degrees down
SCALE_MEDIANS = 4  # not a high quantile: that would measure the overlap's rim
SCALES_MM = 0.1, 1e5
PICK_PIXELS = 5
FEWEST_PAIRS = 3


class State:
    """`points` and `colours` are what to draw, around the route's origin so that float32 holds."""

    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        self.scene, self.camera = scene, Camera(size)
        self.route = replace(scene.route, origin=np.zeros(3))
        home = scene.after or scene.before
        assert home is not None
        self.home = self.shown = home
        self.change, self.undetected = scene.layers[0].change, False
        self._scale_mm = scene.scale_mm
        self.by_distance = self.roofless = self.picking = self.finished = False
        self.with_help, self.by_intensity = True, scene.by_intensity
        self.section: float | None = None  # the distance along the route
        self.picks: tuple[list[np.ndarray], ...] = tuple([] for _ in scene.layers)
        self.complaint, self._picked_layers = scene.complaint, list[int]()
        self._distances = cache(lambda shown: paint.distances(scene.layers, shown.poses))
        self._roofs = cache(lambda: [roof(layer.points) for layer in scene.layers])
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
        several, picked = len(scene.layers) > 1, "point pairs" if scene.before else "points"
        looks = [partial(self.look, degrees) for degrees in (90, 0, OBLIQUE)]
        rows: list[tuple[object, str, str, list[Callable[[], object]]]] = [
            (flips, "Space", "before, after", [self._flip]),
            (steps, "Left Right", "stages and LK iterations", _both_ways(self._step)),
            (rivals, "Tab", "rival poses", [self._next_rival]),
            (free and several, "R", "distances", [partial(self._toggle, "by_distance")]),
            (self.by_distance or self.change, "- +", "colour scale", _both_ways(self._rescale)),
            (self.change, "L", "undetected change", [partial(self._toggle, "undetected")]),
            (lit, "I", "intensity", [self._toggle_intensity]),
            (free or not scene.before, "C", "cross-section", [self._toggle_section]),
            (self.section is not None, "Down Up", "move it along", _both_ways(self._slide)),
            (True, "X", "roof off", [partial(self._toggle, "roofless")]),
            (True, "1 2 3", "plan, side, oblique", list(looks)),
            (
                scene.before or scene.markable,
                "P",
                f"pick {picked}" if free else "back",
                [self._toggle_picking],
            ),
            (self.picking, "Backspace", "undo a pick", [self._undo]),
            (self.picking, "Enter", f"use these {picked}", [self._accept]),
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
            millimetres = 1000 * self.scene.unit * np.hstack(self._distances(shown))
            self.colours = paint.by_distance(millimetres / self.scale_mm)
        elif self.change:
            self.colours = paint.by_detection(self.change, self.scale_mm, self.undetected)
            self.colours *= paint.shading(layers[0])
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

    @property
    def scale_mm(self) -> float:
        """The distance with the last colour. It is the same for all poses, to compare them."""
        if self._scale_mm is None and self.change:
            self._scale_mm = paint.change_scale(self.change.change_mm, self.change.lod_mm)
        elif self._scale_mm is None:
            gaps = 1000 * self.scene.unit * np.hstack(self._distances(self.home))
            usual = SCALE_MEDIANS * np.nanmedian(gaps) if np.isfinite(gaps).any() else 0.0
            self._scale_mm = paint.round_up(max(float(usual), 1.0))
        return self._scale_mm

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
        """Mark the point at the (2,) pixel. Of a pair, a scan's n-th mark belongs to pair n."""
        if not self.picking or (drawn := self._row_at(cursor)) is None:
            return
        starts = np.cumsum([0, *(len(layer.points) for layer in self.scene.layers)])
        layer = int(starts.searchsorted(row := self._rows[drawn], "right")) - 1
        self.picks[layer].append(self.scene.layers[layer].points[row - starts[layer]])
        self._picked_layers.append(layer)
        self.complaint = ""

    def point_pairs(self) -> PointPairs | None:
        """What the user accepted, if they did."""
        accepted = self.finished and self.picking
        return (np.array(self.picks[1]), np.array(self.picks[0])) if accepted else None

    def marks(self) -> Marks | None:
        """The same where there is no pair."""
        layers = self.scene.layers
        marks = [(layers[layer].name, point) for layer, _, point in self.named_picks()]
        return marks if self.finished and self.picking else None

    def named_picks(self) -> Iterator[tuple[int, str, np.ndarray]]:
        """In the order that they were made: each one's layer, its name and its (3,) point."""
        turns = [enumerate(picks) for picks in self.picks]
        for number, layer in enumerate(self._picked_layers):
            pair, point = next(turns[layer])
            yield layer, self.scene.mark_name(pair if self.scene.before else number), point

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

    def _rescale(self, way: int) -> None:
        """To the next round figure, up or down."""
        scale = paint.round_up(self.scale_mm * (1.5 if way > 0 else 0.35))
        self._scale_mm = float(np.clip(scale, *SCALES_MM))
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
        self.picking, self.by_distance = not self.picking, False
        self.section = None if self.scene.before else self.section
        paired = self.picking and self.scene.before
        self.show(side_by_side(self.scene, self.home) if paired else self.home)
        if self.scene.before:
            self.look(OBLIQUE)

    def _undo(self) -> None:
        if self._picked_layers:
            self.picks[self._picked_layers.pop()].pop()
        self.complaint = ""

    def _accept(self) -> None:
        if not self.scene.before:
            self.finished, self.complaint = any(self.picks), "Click a point first"
            return
        self.finished = len(self.picks[0]) == len(self.picks[1]) >= FEWEST_PAIRS
        self.complaint = f"Each scan needs the same number of marks, {FEWEST_PAIRS} or more"

    def _close(self) -> None:
        self.finished, self.picking = True, False


def _both_ways(move: Callable[[int], None]) -> list[Callable[[], object]]:
    return [partial(move, -1), partial(move, 1)]
