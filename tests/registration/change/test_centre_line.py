"""The centre line: found in known shapes, read from lists, and places along it."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data import InputError
from pointlk.data.centre_line import read_centre_line
from pointlk.registration.change import CentreLine, find_centre_line, side_names

STEPS = np.linspace(0, 1, 4001)
TURNS = 3 * np.pi * STEPS
PATHS = {
    "straight": np.outer(STEPS, [30, -40, 0]),
    "spiral decline": np.c_[20 * np.cos(TURNS), 20 * np.sin(TURNS), -26 * STEPS],
    "s-bend": np.c_[80 * STEPS, 8 * np.sin(2 * np.pi * STEPS), 4 * STEPS],
    "shaft": np.outer(STEPS, [0, 0, 50]),
}


def around(path, count=40_000):
    """A round tunnel of 2 m radius."""
    rng = np.random.default_rng(0)
    rows, angles = rng.integers(len(path), size=count), rng.uniform(0, 2 * np.pi, (count, 1))
    ahead = np.gradient(path, axis=0)[rows]
    right = np.cross(ahead, [0, 0.01, 1])
    right, up = (v / np.linalg.norm(v, axis=1)[:, None] for v in (right, np.cross(right, ahead)))
    return path[rows] + 2 * (np.sin(angles) * right + np.cos(angles) * up)


@pytest.mark.parametrize("shape", PATHS)
def test_the_line_follows_the_middle_from_end_to_end(shape):
    path = PATHS[shape] + [500_000, 5_400_000, 300]
    line = find_centre_line(around(path))
    misses = KDTree(path).query(line.points)[0]
    assert np.median(misses) < 0.05 and misses.max() < 0.6
    assert line.chainages[-1] == pytest.approx(CentreLine(path).chainages[-1], abs=1)
    assert line.radius == pytest.approx(2, abs=0.05) and line.upright == (shape == "shaft")


def test_a_side_passage_neither_bends_the_line_nor_gets_a_chainage():
    main, side = around(np.outer(STEPS, [70, 0, 0])), around(np.outer(STEPS, [0, 14, 0]), 8000)
    side = side[np.hypot(*side.T[1:]) > 2] + [33, 0, 0]
    main = main[(np.hypot(main[:, 0] - 33, main[:, 2]) > 2) | (main[:, 1] < 0)]
    line = find_centre_line(np.r_[main, side])
    assert np.abs(line.points[:, 1:]).max() < 0.15
    assert not line.about_middle(line.locate(side[side[:, 1] > 5]))[1].any()


def test_a_room_and_open_ground_have_none():
    inside = np.random.default_rng(0).uniform(-1, 1, (40_000, 3))
    room = inside / np.abs(inside).max(axis=1, keepdims=True) * [15, 12, 2]
    assert find_centre_line(room) is None
    assert find_centre_line(inside * [30, 5, 0]) is None


def test_chainage_is_in_plan_and_sections_are_vertical():
    line = CentreLine.through(np.array([[0, 0, 0], [0, 0, 0], [0, 70, -10], [30, 70, -10.0]]))
    places = line.locate(np.array([[1, 35, -1], [20, 72, -10], [0, -7, 0.0]]))
    assert np.allclose(places[:2], [[35, 90, -7], [1, -2, 0]], atol=1e-6)
    assert places.up[:2] == pytest.approx([4, 0], abs=1e-6)


@pytest.mark.parametrize("way", [1, -1])
def test_a_shafts_walls_are_named_by_the_compass(way):
    line = CentreLine(np.array([[0, 0, 0], [0, 0, 20.0 * way]]), radius=2)
    compass = {"north": [0, 2], "east": [2, 0], "south": [0, -2], "west": [-2, 0]}
    angles, _ = line.about_middle(line.locate(np.c_[[*compass.values()], np.full(4, way)]))
    names = [side_names(line)[round(angle / (np.pi / 2)) % 4] for angle in angles]
    assert names == [f"{name} wall" for name in compass]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("10.5 20.5 3.5\n14.5 23.5 3.25\n", 0),
        ("Main drive\nPoint;Northing;Easting;Level\nA;20,5;10,5;3,5\nB;23,5;14,5;3,25\n", 0),
        ("Chainage (m),E,N,RL\n1200.0,10.5,20.5,3.5\n1205.0,14.5,23.5,3.25\n", 1200),
        ("Ch,x,y,z\n1+205.0,14.5,23.5,3.25\n1+200.0,10.5,20.5,3.5\n", 1200),
    ],
)
def test_lists_as_surveyors_save_them(text, start, tmp_path):
    (path := tmp_path / "line.csv").write_text(text)
    line = CentreLine.through(*read_centre_line(path))
    assert line.points.tolist() == [[10.5, 20.5, 3.5], [14.5, 23.5, 3.25]]
    assert line.chainages.tolist() == [start, start + 5]


def test_listed_chainages_hold_round_a_curve_unless_they_are_in_another_unit():
    turns = np.linspace(0, 3, 11)
    points = 100 * np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    places = CentreLine.through(points, 100 * turns).locate(points)
    assert places.chainage == pytest.approx(100 * turns, abs=0.01)
    with pytest.raises(InputError, match="coordinates' unit"):
        CentreLine.through(points, turns / 10)


def test_a_list_without_levels_is_refused(tmp_path):
    (path := tmp_path / "line.csv").write_text("Chainage,E,N\n0.0,10.5,20.5\n5.0,14.5,23.5\n")
    with pytest.raises(InputError, match="Easting, Northing and Level"):
        read_centre_line(path)
