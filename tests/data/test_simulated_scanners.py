"""Carriers and instrument errors, against known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data.rigid import move_points
from pointlk.data.simulation import CARRIERS, simulate, simulate_pair
from pointlk.data.simulation.instrument import Instrument
from pointlk.data.simulation.layout import Layout
from pointlk.data.simulation.scene import cast


def instrument(**errors):
    return replace(Instrument(0, 0, 0, 0, 0, False, 0, 0, np.random.default_rng(0)), **errors)


def polar(points):
    x, y, z = points.T
    return np.c_[np.linalg.norm(points, axis=1), np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]


@pytest.mark.parametrize("scanner", ["tripod", "spinning"])
@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_carrier_keeps_its_place_in_the_scanners_frame(carrier, scanner):
    scans = simulate("blank", 1, stations=3, step=1, dust=0, carrier=carrier, scanner=scanner)
    bodies = []
    for scan in scans:
        _, y, z = move_points(scan.site_from_scan, scan.points).T
        bodies.append(scan.points[(abs(y) < 1.2) & (z > 0.3) & (z < 2)])
    for body in bodies[1:]:
        assert len(body) > 50
        assert np.median(KDTree(bodies[0]).query(body)[0]) < 0.04


def test_a_carrier_turns_the_scanner_with_the_route():
    scans = simulate("workings", 0, stations=8, step=30, carrier="trolley")
    turns = [scan.pose_in(scans[0]) for scan in scans]
    headings = np.degrees([np.arctan2(turn[1, 0], turn[0, 0]) for turn in turns])
    assert np.median(abs((headings + 45) % 90 - 45)) < 8
    assert abs(headings).max() > 80


@pytest.mark.parametrize("two_faces", [False, True])
def test_axis_errors_follow_the_theodolites_equations(two_faces):
    points = np.random.default_rng(0).normal(size=(500, 3)) * (20, 20, 5)
    points = points[(abs(polar(points)[:, 2]) < 1.2) & (abs(points[:, 1]) > 0.1)]
    ranges, azimuth, elevation = polar(points).T
    errors = {"collimation": 1e-4, "trunnion": -2e-4, "vertical_index": 5e-5}
    faulty = instrument(range_offset=0.002, range_scale=3e-5, two_faces=two_faces, **errors)
    farther, turned, raised = (polar(faulty.measured(points)) - polar(points)).T
    face = np.sign(azimuth) if two_faces else 1
    assert farther == pytest.approx(0.002 + 3e-5 * ranges, abs=3e-6)
    assert turned * face == pytest.approx(
        1e-4 / np.cos(elevation) - 2e-4 * np.tan(elevation), abs=1e-6
    )
    assert raised * face == pytest.approx(5e-5, abs=1e-6)


def test_only_beams_that_straddle_an_edge_are_mixed():
    site = Layout(np.zeros((2, 2)), (0, 0))
    site.cut((0, 0), (22, 40, 40))  # a wall at x = 11
    site.put((10.005, 5, 20), (0.01, 10, 30))  # and at x = 10 a plate, to the left of y = 0
    rng, eye, half_beam = np.random.default_rng(0), np.array([0, 0, 20.0]), 0.001
    rock, across = site.rock(rng), np.linspace(-0.5, 0.5, 200_000)
    rays = np.c_[np.cos(across), np.sin(across), 0 * across]
    sharp = cast(rock, site.solids(), eye, rays, rng.random(len(rays)), 60.0)
    mixed = instrument(half_beam=half_beam).mixed_at_edges(
        rock, site.solids(), eye, rays, sharp, 60.0
    )
    rows = mixed != sharp
    assert abs(across[rows]).max() <= 0.01
    assert np.all((mixed[rows] > 9.99) & (mixed[rows] < 11.02))
    # The edge lies at any angle to the line along which a beam is tried.
    assert rows.mean() == pytest.approx(2 * half_beam * 2 / np.pi, rel=0.2)


def test_a_map_warps_slowly_and_keeps_its_pose():
    points = np.random.default_rng(0).uniform(-1, 1, (5000, 3)) * (20, 3, 2)
    drift = instrument(warp=0.01).warped(points) - points
    assert 0.004 < np.sqrt(np.mean(drift**2)) < 0.03
    assert abs(drift.mean(axis=0)).max() < 1e-12
    assert abs(np.cross(points, drift).mean(axis=0)).max() < 1e-12
    assert abs(drift - drift[KDTree(points).query(points, 2)[1][:, 1]]).max() < 0.006


def test_each_visit_brings_another_scanner_with_errors_of_millimetres():
    offsets = []
    for seed in range(8):
        ideal, real = (simulate_pair("hall", seed, step=6, dust=0, errors=on) for on in (0, 1))
        for one, other in zip(ideal, real, strict=True):
            assert np.array_equal(one.site_from_scan, other.site_from_scan)
            assert np.median(np.linalg.norm(other.points - one.points, axis=1)) < 0.005
            offsets.append(np.median(polar(other.points)[:, 0] - polar(one.points)[:, 0]))
    assert np.std(offsets) == pytest.approx(0.001, rel=0.5)
    assert np.median(abs(np.diff(offsets)[::2])) > 3e-4
