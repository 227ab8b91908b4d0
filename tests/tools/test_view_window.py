"""The window's behaviour, without a window."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate
from pointlk.registration import align
from pointlk.registration.result import Rival, Step
from pointlk.tools.viewing import view, view_clouds, viewer
from pointlk.tools.window.labels import labels
from pointlk.tools.window.launch import ViewerError, launch
from pointlk.tools.window.state import State

UTM = np.array([500_000.0, 5_400_000.0, 300.0])
SIZE = 1280, 800


def shifted(pose, shift):
    moved = pose.copy()
    moved[:3, 3] += shift
    return moved


@pytest.fixture(scope="module")
def pair():
    fixed, moving = simulate("drift", seed=7, spacing=6.0, step=1.0)
    source, target = moving.points, fixed.points + UTM
    truth = shifted(moving.pose_in(fixed), UTM)
    result = align(source, target, init=truth, stages=[])
    steps = tuple(Step(stage, truth) for stage in ("search", "lk", "lk", "refine"))
    rivals = (Rival(shifted(truth, [0, 0, 0.1]), 0.1, 0.0),)
    return source, target, replace(result, transform=truth, steps=steps, rivals=rivals)


@pytest.fixture(scope="module")
def scene(pair):
    scenes = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(viewer, "launch", scenes.append)
        view(*pair)
    return scenes[0]


@pytest.fixture
def state(scene):
    return State(scene, SIZE)


def captions(state, *keys):
    return [state.press(key) or state.shown.caption for key in keys]


def test_utm_scans_are_drawn_near_the_origin_before_and_after(state):
    assert np.abs(state.points).max() < 200
    assert "centre on centre" in captions(state, "Space")[0]
    assert np.abs(state.points).max() < 200


def test_keys_walk_through_the_steps_and_the_rivals(state):
    home = state.shown.caption
    assert captions(state, "Space", "Right", "Right", "Right", "Right", "Right")[1:] == [
        "Step 1 of 4: search",
        "Step 2 of 4: LK iteration 1",
        "Step 3 of 4: LK iteration 2",
        "Step 4 of 4: refinement",
        home,
    ]
    assert captions(state, "Tab", "Tab") == ["Rival 1 of 1: 0.10 m and 0.0 degrees away", home]


def test_a_wrong_pose_shows_larger_distances(state):
    state.press("R")
    right = state.colours.copy()
    state.press("Tab")
    yellow = [
        ((colours[:, 0] > 0.9) & (colours[:, 2] < 0.3)).mean() for colours in (right, state.colours)
    ]
    assert yellow[1] > 2 * yellow[0] > 0


def test_a_cross_section_is_thin_and_travels(state):
    state.press("C")
    start = state.section
    state.press("Up")
    assert state.section > start
    assert len(state.points) > 100
    assert np.ptp(state.points @ state.camera.axes[2]) < 1.01 * state.route.section


def test_every_key_works_after_every_other(state):
    keys = ["C", "R", "X", "Space", "Left", "Tab", "Down", "1", "P", "Backspace", "Enter", "H"]
    for key in np.random.default_rng(0).choice(keys, 60):
        state.press(key)
        assert all(label.image.width for label in labels(state))
    assert np.isfinite(state.camera.project(state.points)).all()


def test_clicks_give_pairs_in_the_files_coordinates(state, pair):
    source, _, result = pair
    for key in "P", "1":
        state.press(key)
    high = source[(source[:, 2] > 1.5) & (np.linalg.norm(source, axis=1) < 5)]
    for place in high[:: len(high) // 4][:4]:
        for layer, point in (1, place), (0, move_points(result.transform, place)):
            state.camera.centre, state.camera.pixel = state.place(layer, point), 0.06
            state.pick(np.divide(SIZE, 2))
    state.press("Backspace")
    state.press("Enter")
    assert state.point_pairs() is None and "same number" in state.complaint
    state.press("Backspace")
    state.press("Enter")
    ours, theirs = state.point_pairs()
    assert len(ours) == 3
    assert np.abs(move_points(result.transform, ours) - theirs)[:, :2].max() < 0.6


def test_pairs_that_fit_no_pose_go_back_to_the_window(pair, monkeypatch):
    good = np.eye(3), np.eye(3) + 5
    answers, scenes = [good, (np.eye(3), 9 * np.eye(3))], []
    monkeypatch.setattr(viewer, "launch", lambda scene: scenes.append(scene) or answers.pop())
    assert view(*pair) is good
    reopened = State(scenes[1], SIZE)
    assert "do not fit" in reopened.complaint and len(reopened.picks[0]) == 3


def test_many_scans_get_their_own_colours_and_share_the_budget(pair, monkeypatch):
    source, target, result = pair
    scenes = []
    monkeypatch.setattr(viewer, "launch", scenes.append)
    monkeypatch.setattr(viewer, "SHOWN", 9000)
    poses = {"b": result.transform, "c": result.transform}
    view_clouds({"a": target, "b": source, "c": source}, poses)
    state = State(scenes[0], SIZE)
    assert len(set(state.shown.colours)) == 3
    assert 3000 < len(state.points) <= 9000 and np.abs(state.points).max() < 200


def test_without_open3d_the_viewer_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(ViewerError, match="pip install open3d"):
        launch(None)
