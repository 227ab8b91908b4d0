"""Intensity in the window and in the report."""

from dataclasses import replace

import numpy as np
import pytest

from pointlk.data import Cloud, write_points
from pointlk.registration import align
from pointlk.tools.viewing import ViewerError, view, viewer, write_report
from pointlk.tools.viewing.route import Route
from pointlk.tools.viewing.unrolled import unrolled_walls
from pointlk.tools.window.labels import labels
from pointlk.tools.window.state import State


def tube(seed, gain=1.0):
    """Along x, with a dark band at x = 3."""
    along, angle = np.random.default_rng(seed).uniform((-8, 0), (8, 2 * np.pi), (60_000, 2)).T
    values = gain * (1 - 0.8 * np.exp(-(((along - 3) / 0.2) ** 2)) + 0.01 * along)
    return Cloud(np.c_[along, 2 * np.cos(angle), 2 * np.sin(angle)], intensity=values)


@pytest.fixture
def scenes(monkeypatch):
    monkeypatch.setattr(viewer, "launch", (launched := []).append)
    return launched


def test_a_key_shows_each_scan_on_its_own_scale(scenes):
    view(tube(0, gain=65535), tube(1), np.eye(4))
    state = State(scenes[0], (1280, 800))
    coloured = state.colours
    for key in "RI":
        state.press(key)
    along, greys = state.points[:, 0] + scenes[0].route.origin[0], state.colours
    assert not np.ptp(greys, axis=1).any()
    assert greys[np.abs(along - 3) < 0.05].max() < 0.1
    assert greys[along > 7].min() > 0.85
    assert list(labels(state))
    state.press("I")
    assert np.array_equal(state.colours, coloured)


def test_the_option_starts_there_and_a_scan_with_none_keeps_its_colour(scenes, pointlk, tmp_path):
    lit, bare, cloud = tmp_path / "a.ply", tmp_path / "b.ply", tube(0)
    write_points(lit, cloud.points, cloud.intensity)
    write_points(bare, cloud.points)
    assert pointlk("view", lit, bare, "--show-intensity")[0] == 0
    tinted = np.ptp(State(scenes[0], (1280, 800)).colours, axis=1) > 0
    assert tinted[0] and not tinted[-1]
    with pytest.raises(ViewerError, match="neither scan has intensity"):
        view(bare, bare, show_intensity=True)


@pytest.mark.parametrize("slip", [0, 0.5])
def test_the_unrolled_walls_show_where_a_stain_is_in_each_scan(slip):
    target, source = tube(0), tube(1, gain=4000)
    source = replace(source, points=source.points + np.array([slip, 0, 0]))
    route = Route.of(target.points)
    image = unrolled_walls([target, source], target.points, route, 1.0).axes[2].images[0]
    profile = image.get_array().mean(axis=0)
    along = np.linspace(*image.get_extent()[:2], len(profile)) + route.origin[0]
    places = [along[channel < 0.15].mean() for channel in profile.T]
    assert places == pytest.approx([3, 3 + slip, 3], abs=0.05)


def test_the_report_has_that_picture_if_both_scans_have_intensity(tmp_path):
    source, target, path = tube(0), tube(1), tmp_path / "r.html"
    result = align(source, target, init=np.eye(4), stages=[])
    for given, shown in (source, True), (source.points, False):
        write_report(given, target, result, path)
        assert ("<h2>Intensity</h2>" in path.read_text()) == shown
