"""Small surveys on control, whose scans are aligned once and shared."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data import InputError
from pointlk.data.control_list import ControlList, ControlPoint
from pointlk.data.crs import grid_named
from pointlk.data.simulation import simulate
from pointlk.data.simulation.targets import Checkerboard, Sphere, with_targets
from pointlk.registration.geometry import se3
from pointlk.registration.survey import survey
from pointlk.registration.survey.control import Grid

GRID = se3.translation(np.array([494_400.0, 4_877_400, 130]))
GRID[:3, :3] = Rotation.from_euler("z", 2.0).as_matrix()
OFFSETS = [(-3, 1, 0.5), (1.5, -1.1, -0.4), (-1.7, -1, 0.7), (2.2, 0.9, 0), (-2.5, 1.1, -0.6)]


class Site:
    def __init__(self, kind, resume, count, **options):
        stations = simulate(kind, 0, stations=count, step=1.0, spacing=5, **options)
        self.truth = {f"s{n}": GRID @ each.site_from_scan for n, each in enumerate(stations)}
        eyes = [each.site_from_scan[:3, 3] for each in stations]
        places = [eyes[n * count // 7] + OFFSETS[n % 5] for n in range(7)]
        targets = [Checkerboard(places[0], (1, 0, 0)), *map(Sphere, places[1:])]
        seen = [with_targets(each, targets, 0.15, 9) for each in stations]
        self.scans = {name: each.cloud for name, each in zip(self.truth, seen, strict=True)}
        self.listed, self.resume = se3.apply(GRID, np.array(places)), resume

    def control(self, listed=None, rows=range(7), checks=(), **options):
        listed = self.listed if listed is None else listed
        points = [ControlPoint(f"T{n}", tuple(listed[n]), n in checks) for n in rows]
        return ControlList(tuple(points), **options)

    def survey(self, names=None, **options):
        scans = self.scans if names is None else {name: self.scans[name] for name in names}
        return survey(scans, resume=self.resume, **options)

    def worst_mm(self, result):
        assert not result.unplaced
        ahead = np.array([[0, 0, 0], [3.0, 0, 0], [0, 3.0, 0]])
        errors = [se3.apply(pose - self.truth[name], ahead) for name, pose in result.poses.items()]
        return 1000 * np.linalg.norm(errors, axis=-1).max()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site("drift", tmp_path_factory.mktemp("resume"), 4)


def outcomes(result):
    return {each.name: each.outcome for each in result.control if each.outcome != "control"}


def test_stations_come_onto_the_grid_and_a_check_takes_no_part(site):
    listed = site.listed + 0.03 * np.outer(np.arange(7) == 3, [0, 0, 1])
    result = site.survey(control=site.control(listed, checks=[3]))
    assert result.datum == "control" and site.worst_mm(result) < 4
    assert outcomes(result) == {"T3": "check"} and not result.passes
    assert np.allclose(result.control[3].residual_mm, [0, 0, -30], atol=3)
    assert all(1 < each.precision_mm < 8 for each in result.stations)
    assert site.survey(control=site.control(listed, checks=[3]), tolerance_mm=40).passes


@pytest.mark.parametrize(("row", "error"), [(0, (0, 0, 0.2)), (4, (0.04, 0, 0)), (6, (0, -10, 0))])
def test_a_blunder_is_named_and_left_out(site, row, error):
    listed = site.listed + np.outer(np.arange(7) == row, error)
    result = site.survey(control=site.control(listed))
    assert outcomes(result) == {f"T{row}": "blunder"} and site.worst_mm(result) < 4
    assert np.allclose(result.control[row].residual_mm, np.multiply(error, -1000), atol=4)


def test_geometry_tells_whether_northings_come_first(site):
    swapped = site.listed[:, [1, 0, 2]]
    for listed, first in (site.listed, "eastings"), (swapped, "northings"):
        result = site.survey(control=site.control(listed, order_stated=False))
        assert (
            site.worst_mm(result) < 4
            and f"the control is read with {first} first" in result.remarks
        )
    with pytest.raises(InputError, match="only with eastings and northings swapped"):
        site.survey(control=site.control(swapped))


def test_control_in_feet_is_converted_once_it_says_so(site, tmp_path):
    feet = site.control(site.listed * 3937 / 1200)
    with pytest.raises(InputError, match="--control-units ft or us-ft"):
        site.survey(control=feet)
    assert site.worst_mm(site.survey(control=feet, control_units="us-ft", job=tmp_path)) < 4
    assert not outcomes(site.survey([], control=feet, job=tmp_path))
    with pytest.raises(InputError, match="no point of the control is on a target"):
        site.survey([], control=feet, control_units="ft", job=tmp_path)


def test_a_projection_shortens_the_distances_between_scanners(site):
    def shrunk(points):
        return GRID[:3, 3] + (points - GRID[:3, 3]) * [0.999, 0.999, 1]

    result = site.survey(control=site.control(shrunk(site.listed)), grid_scale=0.999)
    true = shrunk(np.array([pose[:3, 3] for pose in site.truth.values()]))
    assert np.abs([each.position for each in result.stations] - true).max() < 0.002


@pytest.mark.parametrize("scale", [1, 0.99958])
def test_the_lengths_tell_a_projected_grid_from_a_true_one(scale):
    found = np.random.default_rng(0).uniform(0, [300, 8, 2], (8, 3))
    listed, crs = GRID[:3, 3] + found * [scale, scale, 1], grid_named("32610")
    assert Grid.fitting(found, listed, crs, 1.0).scale == pytest.approx(scale, abs=2e-6)
    with pytest.raises(InputError, match=r"are 1\.0005\d times"):
        Grid.fitting(found * scale / 1.00055, listed, crs, 1.0)


def test_scanners_and_picks_serve_without_targets(site, tmp_path):
    stood = [ControlPoint(name.upper(), tuple(pose[:3, 3])) for name, pose in site.truth.items()]
    result = site.survey(control=ControlList(tuple(stood[::3])), level_arcsec=100)
    assert site.worst_mm(result) < 6 and {each.kind for each in result.control} == {"scanner"}
    with pytest.raises(InputError, match=r"leave the roll about the line .* undetermined"):
        site.survey(control=ControlList(tuple(stood[::3])), level_arcsec=0)
    with pytest.raises(InputError, match="fits with northing or easting first"):
        site.survey(control=ControlList(tuple(stood[::3]), False), level_arcsec=100)

    places = {
        name: site.scans[name].points[[500 * n, 20_000]] for n, name in enumerate(["s0", "s3"])
    }
    listed = np.vstack([se3.apply(site.truth[name], own) for name, own in places.items()])
    picked = np.vstack(list(places.values()))
    rows = [f"s{n // 2 * 3},T{n},{x},{y},{z}" for n, (x, y, z) in enumerate(picked)]
    (picks := tmp_path / "picks.csv").write_text("\n".join(["scan,point,x,y,z", *rows]))
    assert site.worst_mm(site.survey(control=site.control(listed, range(4)), picks=picks)) < 6


def test_three_points_cannot_hide_a_wrong_height(site):
    stood = {name: pose[:3, 3] for name, pose in site.truth.items() if name != "s1"}
    stood["s3"] = stood["s3"] + [0, 0, 0.1]
    control = ControlList(tuple(ControlPoint(name, tuple(at)) for name, at in stood.items()))
    result = site.survey(control=control)
    assert outcomes(result) == {"s3": "blunder"}


def test_a_list_of_another_site_is_refused(site):
    with pytest.raises(InputError, match="no three of the 7 targets"):
        site.survey(control=site.control(site.listed * 1.7))


def test_a_job_holds_its_stations_on_control_from_week_to_week(site, tmp_path):
    loose = site.survey(["s0", "s1"], job=tmp_path)
    with pytest.raises(InputError, match="--readjust moves the job onto it"):
        site.survey([], job=tmp_path, control=site.control(rows=range(5)))
    first = site.survey(
        loose.poses, job=tmp_path, control=site.control(rows=range(5)), readjust=True
    )
    swapped = site.control(site.listed[:, [1, 0, 2]], rows=[5, 6], order_stated=False)
    second = site.survey(job=tmp_path, control=swapped)
    assert all(np.array_equal(second.poses[name], pose) for name, pose in first.poses.items())
    assert site.worst_mm(second) < 5 and len(second.control) == 7 and not outcomes(second)
    again = site.survey([], job=tmp_path, readjust=True)
    assert site.worst_mm(again) < 4 and not np.array_equal(again.poses["s0"], first.poses["s0"])


def test_groups_that_no_link_joins_are_each_placed_by_the_control(site):
    result = site.survey(control=site.control(), links=[("s0", "s1"), ("s2", "s3")])
    assert site.worst_mm(result) < 5


def test_a_target_that_was_knocked_is_left_out_where_it_differs(site):
    at = se3.apply(np.linalg.inv(site.truth["s3"]), site.listed[4:5])
    points = site.scans["s3"].points
    knocked = points + 0.03 * (np.linalg.norm(points - at, axis=1) < 0.1)[:, None] * [0, 0, 1]
    scans = site.scans | {"s3": replace(site.scans["s3"], points=knocked)}
    result = survey(scans, resume=site.resume, control=site.control())
    assert site.worst_mm(result) < 4 and "sphere in s3 is at least" in result.remarks[0]


def test_targets_tie_the_stations_of_a_blank_tube(tmp_path):
    tube = Site("blank", tmp_path, 2, stains=0)
    result = tube.survey()
    found = result.poses["s1"] - np.linalg.solve(tube.truth["s0"], tube.truth["s1"])
    assert np.abs(found).max() < 0.003 and "targets" in {link.basis for link in result.links}
