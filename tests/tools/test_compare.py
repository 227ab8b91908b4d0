"""`pointlk compare`, its files and report, and what `pointlk view` makes of one argument."""

import csv
import re
from html import escape
from pathlib import Path

import laspy
import numpy as np
import pytest
from matplotlib.colors import to_rgb

from pointlk.data import Cloud, write_moved, write_points
from pointlk.data.change_cloud import read_change_cloud
from pointlk.data.control_list import read_picks
from pointlk.data.crs import crs_from_text
from pointlk.data.simulation import simulate
from pointlk.registration.change import compare
from pointlk.tools.comparing import plots, write_change, write_change_report
from pointlk.tools.viewing import view_change, viewer
from pointlk.tools.viewing.site_plan import Plan, site_figures
from pointlk.tools.window import paint
from pointlk.tools.window.labels import _status, labels
from pointlk.tools.window.state import State

UTM = np.array([500_000.0, 5_400_000.0, 300.0])
EXACT = "--same-grid", "--registration-mm", 1
SIZE = 1280, 800


def tube(seed, crown_mm=0):
    """Along x. From 4 to 8 m, the crown has come down."""
    rng = np.random.default_rng(seed)
    along, angle = rng.uniform((0, -np.pi), (14, np.pi), (40_000, 2)).T
    moved = (np.abs(along - 6) < 2) & (np.abs(angle) < 0.7)
    radius = rng.normal(2 - moved * crown_mm / 1000, 0.001)
    return np.c_[along, radius * np.sin(angle), radius * np.cos(angle)] + UTM


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, crs = tmp_path_factory.mktemp("private-folder"), crs_from_text("EPSG:25832")
    for name, points in ("may.laz", tube(1, 15)), ("april.laz", tube(0)):
        points = points[points[:, 0] < UTM[0] + (13 if name == "may.laz" else 14)]
        write_moved(Cloud(points, crs=crs), np.eye(4), folder / name)
    return folder / "may.laz", folder / "april.laz"


@pytest.fixture(scope="module")
def change(files):
    return compare(*files, same_grid=True, registration_mm=1)


@pytest.fixture
def scenes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(viewer, "launch", (launched := []).append)
    return launched


def test_one_command_writes_the_cloud_the_table_and_the_report(pointlk, files, scenes):
    Path("line.csv").write_text("Ch,E,N,Z\n100,500000,5400000,298\n114,500014,5400000,298\n")
    options = "--csv", "s.csv", "--centre-line", "line.csv", "--every", 2
    job = "--report", "r.html", "--title", "<i>West</i>", "--detail", "Client=A & B=C"
    status, out, _ = pointlk("compare", *files, *EXACT, "-o", "c.laz", *options, *job)
    assert status == 0 and "from chainage 100.0 to 114.0 m" in out
    cloud = laspy.read("c.laz")
    assert cloud.header.parse_crs().to_epsg() == 25832
    crown = (np.abs(cloud.xyz - UTM - [6, 0, 2]) < 0.8).all(axis=1)
    assert np.nanmedian(cloud["change_mm"][crown]) == pytest.approx(15, abs=0.3)
    assert 1 < np.nanmedian(cloud["lod_mm"]) < 4 and cloud["significant"][crown].mean() > 0.95
    rows = {
        row["chainage_m"]: row for row in csv.DictReader(Path("s.csv").read_text().splitlines())
    }
    assert float(rows["106"]["crown_mm"]) == pytest.approx(15, abs=0.3)
    assert float(rows["106"]["inward_m3"]) == pytest.approx(0.015 * 2 * 2.8, rel=0.06)
    page = Path("r.html").read_text()
    assert f"<h1>{escape('<i>West</i>')}</h1>" in page and "A &amp; B=C" in page
    assert "UTM zone 32N" in page and "with pointlk 0." in page and "private-folder" not in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 5
    assert f">+{rows['106']['crown_mm']}<" in page
    assert pointlk("compare", *files, *EXACT, *options)[0] == 0  # its own table is renewed


def test_the_map_shows_the_change_at_its_chainage_and_side(change):
    image = plots.change_map(change, 20).axes[0].images[0]
    pixels, (first, last, *_) = image.get_array(), image.get_extent()
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 0.3)
    assert first + columns.mean() / pixels.shape[1] * (last - first) == pytest.approx(6, abs=0.2)
    assert rows.mean() / len(pixels) == pytest.approx(0.5, abs=0.01)


def test_a_room_gets_plans_of_its_floor_and_roof(tmp_path):
    inside = np.random.default_rng(0).uniform(-1, 1, (2, 30_000, 3))
    rooms = inside / np.abs(inside).max(axis=2, keepdims=True) * [6, 5, 1.5]
    write_change_report(compare(*rooms, same_grid=True, registration_mm=1), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "The floor and the walls in plan" in page and "The roof in plan" in page


def test_one_grid_means_one_coordinate_system(pointlk, files, scenes, change):
    write_moved(Cloud(tube(1), crs=crs_from_text("EPSG:25833")), np.eye(4), "other.laz")
    status, _, errors = pointlk("compare", "other.laz", files[1], *EXACT)
    assert status == 2 and "not on one grid" in errors
    assert compare(files[0], tube(0), same_grid=True, registration_mm=1).crs == change.crs


def test_scans_that_cannot_be_aligned_leave_no_file(pointlk, files, scenes):
    write_points("far.ply", tube(1) + 300)
    status, _, errors = pointlk("compare", "far.ply", files[1], "--same-grid", "-o", "c.laz")
    assert status == 3 and "nothing was measured" in errors and not Path("c.laz").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--title West", "need --report"),
        ("--report r.html --detail West", "NAME=TEXT"),
        ("--csv s.laz", "named as a point cloud"),
        ("--every 0", "--every"),
        ("--scale-mm -1", "colour scale"),
        ("--centre-line missing.csv", "no such file"),
    ],
)
def test_bad_requests_get_one_line_and_no_file(pointlk, files, scenes, arguments, cause):
    status, _, errors = pointlk("compare", *files, *arguments.split())
    assert status == 2 and cause in errors and errors.count("\n") == 1
    assert not list(Path().iterdir())


@pytest.mark.parametrize("suffix", ["laz", "ply", "pcd", "e57", "csv"])
def test_every_format_keeps_the_fields_and_their_gaps(change, suffix, tmp_path):
    write_change(change, tmp_path / f"c.{suffix}")
    assert np.isnan(change.change_mm).any()
    cloud, fields = read_change_cloud(tmp_path / f"c.{suffix}")
    assert np.abs(cloud.points - change.points).max() < 2e-4
    assert np.allclose(fields["change_mm"], change.change_mm, atol=1e-4, equal_nan=True)
    assert np.array_equal(fields["seen"], change.seen)


@pytest.mark.parametrize("degrees", [0, 30, 80, 135])
def test_a_plans_grid_lines_lie_at_the_coordinates_that_label_them(degrees):
    way = np.exp(1j * np.radians(degrees))
    flat = ((tube(0) - UTM) @ [5, 1j, 0]) * way
    points = np.c_[flat.real, flat.imag, 0 * flat.real] + UTM
    plan = Plan.of(points / 0.3048, 0.3048, crs_from_text("EPSG:2263"))
    corner, found = [plan.axes.get_xlim()[0], plan.axes.get_ylim()[0]], set()
    for edge, axis in enumerate((plan.axes.xaxis, plan.axes.yaxis)):
        for tick, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True):
            place = np.where(np.arange(2) == edge, tick, corner) / 0.3048
            letter, value = label.get_text().split()
            true = plan.route.origin + place @ plan.route.axes[:2]
            assert true["EN".index(letter)] == pytest.approx(float(value), abs=1e-3)
            found.add(letter)
    assert found == {"E", "N"}


def test_the_long_section_follows_a_hairpin():
    along, across, up = (tube(0) - UTM).T
    turn = along / 14 * np.pi
    points = np.c_[(15 + across) * np.cos(turn), (15 + across) * np.sin(turn), up + turn]
    dots = site_figures([(points, "black")], 1.0, None)[1].axes[0].lines[0].get_xydata()
    assert np.ptp(dots[:, 0]) == pytest.approx(15 * np.pi, abs=1)
    assert np.ptp(dots[:, 1]) == pytest.approx(4 + np.pi, abs=0.3)


def test_the_window_has_a_key_and_keys_for_a_change_clouds_scale(pointlk, change, scenes):
    write_change(change, "c.laz")
    assert pointlk("view", "c.laz", "--scale-mm", 20)[0] == 0
    state = State(scenes[0], SIZE)
    assert "+20 mm or more, into the open space" in [row.text for row in _status(state)]
    red = state.colours[:, 0] - state.colours[:, 2] > 0.2
    middle = state.points[red].mean(axis=0) + scenes[0].route.origin - UTM
    assert middle == pytest.approx([6, 0, 1.85], abs=0.1)
    assert [state.press(key) or state.scale_mm for key in "---++"] == [10, 5, 2, 5, 10]
    plain = np.isclose(state.colours / state.colours[:, :1], to_rgb(paint.UNCHANGED), atol=0.09)
    state.press("L")
    assert plain.all(axis=1).mean() > 0.85 and state.undetected and list(labels(state))
    view_change(change)
    assert State(scenes[1], SIZE).scale_mm == 20


def pick_the_middle(scene):
    state = State(scene, SIZE)
    for key in "1", "P", "Enter":
        state.press(key)
    assert not state.finished
    for _ in range(2):
        state.pick(np.divide(SIZE, 2))
    assert list(labels(state))
    state.press("Enter")
    return state.marks()


def test_points_picked_in_one_cloud_are_added_to_a_table(pointlk, files, scenes, monkeypatch):
    monkeypatch.setattr(viewer, "launch", pick_the_middle)
    for path in files:
        assert pointlk("view", path, "--names", "=T1", "--save-points", "picks.csv")[0] == 0
    header, *rows = csv.reader(Path("picks.csv").read_text().splitlines())
    assert header == ["scan", "point", "x", "y", "z"]
    assert [row[:2] for row in rows] == [[p.name, name] for p in files for name in ("'=T1", "2")]
    assert [each.scan for each in read_picks("picks.csv")] == [row[0] for row in rows]
    assert np.array(rows[2][2:], float) - UTM == pytest.approx([7, 0, 2], abs=0.2)


def test_a_surveys_folder_opens_with_its_scans_in_place(pointlk, scenes):
    for number, station in enumerate(stations := simulate("drift", 7, spacing=6.0, step=1.0)):
        write_points(f"{number}.laz", station.points)
    assert pointlk("survey", "0.laz", "1.laz", "-o", "job", "--title", "West")[0] == 0
    page = Path("job/report.html").read_text()
    assert "<h1>West</h1>" in page and "A long section" in page and "Coordinate system" in page
    assert pointlk("view", "job")[0] == 0
    first, second = scenes[0].after.poses
    assert np.abs(np.linalg.inv(first) @ second - stations[1].pose_in(stations[0])).max() < 0.02
    assert [layer.name for layer in scenes[0].layers] == ["0.laz", "1.laz"]
    assert pointlk("view", ".")[0] == 2
    Path("1.laz").unlink()
    assert pointlk("view", "job")[0] == 0 and "1 whose files are missing" in scenes[1].after.caption
