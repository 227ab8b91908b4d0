"""Reflectance and the scanners' response, against known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data import InputError, read_cloud
from pointlk.data.layouts import read_sites
from pointlk.data.rigid import move_points
from pointlk.data.simulation import KINDS, SCANNERS, simulate, simulate_pair
from pointlk.data.simulation.finish import Finish
from pointlk.data.simulation.layout import Layout
from pointlk.data.simulation.response import USUAL_REFLECTANCE, Response
from pointlk.data.simulation.scene import CYLINDER, trace
from pointlk.data.simulation.stains import Stains, stains_at
from pointlk.data.simulation.surface import shade
from pointlk.tools.commands.simulate import simulate as simulate_command

GAIN = 0.05  # so low that nothing saturates


def response(**laws):
    plain = Response(GAIN, 0, 0, 0, 0, 1, 1, 0, 2**30, np.ones(181), np.random.default_rng(0))
    return replace(plain, **laws)


def recorded(cosines=1.0, ranges=2.0, rises=0.0, **laws):
    beams = np.broadcast_arrays([np.log(USUAL_REFLECTANCE)], cosines, ranges, rises)
    return response(**laws).recorded(*beams)


@pytest.fixture
def true_reflectance(monkeypatch):
    monkeypatch.setattr(Response, "drawn", lambda scanner, rng: response())


def walls(station):
    """The (N, 3) places in the site that are clear of the floor, and their (N,) log intensity."""
    places = move_points(station.site_from_scan, station.points)
    rows = places[:, 2] > 0.6
    return places[rows], np.log(station.intensity[rows])


def shared_tones(first, second):
    """(M, 3) places that both scans see, and the (M,) tones that each finds there."""
    (places, tones), (others, other_tones) = walls(first), walls(second)
    gaps, rows = KDTree(others).query(places)
    return places[gaps < 0.04], tones[gaps < 0.04], other_tones[rows[gaps < 0.04]]


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


def tube_pair(*changes, **options):
    return simulate_pair("blank", 1, changes, step=0.7, dust=0, spacing=2, stains=0.2, **options)


@pytest.mark.parametrize("scanner", SCANNERS)
def test_intensity_is_a_share_for_each_point_and_leaves_the_points_alone(scanner):
    options = {"scanner": scanner, "step": 3, "wet": 0.2, "errors": True}
    plain = simulate_pair("bolted", 2, ["shotcrete"], stains=0, **options)[1]
    stained = simulate_pair("bolted", 2, ["shotcrete", "paint", "wet"], **options)[1]
    assert np.array_equal(plain.points, stained.cloud.points)
    assert stained.cloud.intensity.shape == (len(plain.points),)
    assert 0 <= stained.intensity.min() < stained.intensity.max() <= 1


@pytest.mark.parametrize("seed", range(4))
def test_the_pattern_has_an_rms_of_one_and_does_not_repeat_along_a_tunnel(seed):
    stains = Stains.drawn(rng := np.random.default_rng(seed))
    places = rng.uniform(-1, 1, (300, 3)) * (30, 4, 4)
    here = stains_at(stains, places)
    assert here.std() == pytest.approx(1, abs=0.25)
    shifted = (stains_at(stains, places + np.array([x, 0, 0])) for x in np.arange(20, 400, 0.1))
    assert max(correlation(here, there) for there in shifted) < 0.4


@pytest.mark.parametrize("stains", [0, 0.05, 0.3])
def test_stains_are_the_rms_of_the_log_reflectance(stains, true_reflectance):
    scans = simulate("blank", 0, stations=8, step=3, dust=0, stains=stains)
    tones = np.concatenate([walls(scan)[1] for scan in scans])
    assert tones.std() == pytest.approx(stains, rel=0.2, abs=1e-5)


@pytest.mark.parametrize("options", [{}, {"scanner": "handheld"}])
def test_stains_stay_on_the_ground(options, true_reflectance):
    assert correlation(*shared_tones(*tube_pair("convergence", **options))[1:]) > 0.9


def test_incidence_is_that_of_each_surface():
    site, rng = Layout(np.zeros((2, 2)), (0, 0)), np.random.default_rng(0)
    site.cut((0, 0), (22, 60, 40))  # a wall at x = 11
    site.put((5, 3, 20), (1, 2, 30))
    site.put((5, -3, 20), (2, 2, 30), CYLINDER)
    eye, across = np.array([0, 0, 20.0]), np.linspace(-0.9, 0.9, 500)
    rock, solids, rays = (
        site.rock(rng),
        site.solids(),
        np.c_[np.cos(across), np.sin(across), 0 * across],
    )
    ranges, struck = trace(rock, solids, eye, rays, 0 * across, 60.0)
    _, cosines = shade(rock, solids, Finish.drawn(0, rng), eye, rays, ranges, struck)
    hits, normals = eye + rays * ranges[:, None], np.tile([1.0, 0, 0], (len(rays), 1))
    normals[(struck == 0) & (hits[:, 0] > 4.5001)] = 0, 1, 0
    normals[struck == 1] = hits[struck == 1] - (5, -3, 20)
    assert set(struck) == {-1, 0, 1}
    assert cosines == pytest.approx(np.abs(np.sum(normals * rays, axis=1)), abs=0.02)


def test_an_unstained_lining_has_a_strong_pattern_that_repeats():
    site, rng = KINDS["niches"](np.random.default_rng(1)), np.random.default_rng(0)
    site.lengthen(300, rng)
    site.fit_patterns(300)
    site.fixed, rays = len(site.things), rng.normal(size=(20_000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    rock, solids, finish = site.rock(rng), site.solids(), Finish.drawn(0, rng)

    def tones(periods):
        eye = np.array([30 + periods * site.patterns[0][0], 0, 1.5])
        return shade(
            rock, solids, finish, eye, rays, *trace(rock, solids, eye, rays, rays[:, 0] * 0, 60.0)
        )[0]

    assert np.sum(np.abs(tones(0) - tones(3)) > 0.01) < 5
    assert np.sum(np.abs(tones(0) - tones(3.1)) > 0.3) > 50


def test_a_carriers_stains_travel_with_it(true_reflectance):
    first, second = simulate("blank", 1, step=0.7, dust=0, stains=0, carrier="vehicle")
    _, y, z = move_points(first.site_from_scan, first.points).T
    body = (abs(y) < 1) & (z > 0.5) & (z < 2)
    rows = KDTree(second.points).query(first.points[body])[1]
    assert np.log(first.intensity[body]).std() > 0.08
    assert correlation(first.intensity[body], second.intensity[rows]) > 0.9


def test_shotcrete_has_stains_of_its_own(true_reflectance):
    first, second = simulate_pair("blank", 1, ["shotcrete:even"], step=0.7, dust=0, stains=0.2)
    (places, tones), (others, other_tones) = walls(second), walls(first)
    gaps, rows = KDTree(others).query(places)
    [(start, end, thickness, *_)], x = second.works.coats, places[:, 0]
    coated = (x > start + 0.5) & (x < end - 0.5) & (gaps < thickness + 0.04)
    assert tones[coated].std() > 0.1
    assert abs(correlation(tones[coated], other_tones[rows[coated]])) < 0.35


def test_paint_is_even_and_leaves_the_rest(true_reflectance):
    assert walls(tube_pair("paint:whole")[1])[1].std() < 1e-5
    first, second = tube_pair("paint:stretch")
    (places, before, after), [(start, end, *_)] = shared_tones(first, second), second.finish.paints
    within = np.minimum(places[:, 0] - start, end - places[:, 0])
    assert after[within > 0.1].std() < 1e-5 < before[within > 0.1].std()
    assert correlation(before[within < -0.1], after[within < -0.1]) > 0.9


def test_wet_patches_are_dark_and_lie_elsewhere_on_each_visit(true_reflectance):
    scans = simulate_pair("blank", 1, ["wet"], scanner="handheld", dust=0, spacing=1, stains=0)
    before, after = (tones < tones.max() - 0.6 for tones in shared_tones(*scans)[1:])
    assert 0.03 < before.mean() < 0.6 and 0.03 < after.mean() < 0.6
    assert abs(correlation(before, after)) < 0.4


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"ranges": [2, 4, 40]}, [1, 1, 1]),
        ({"ranges": [2, 4, 20], "range_power": 2}, [1, 0.25, 0.01]),
        ({"ranges": [1, 3, 20], "near_range": 3}, np.array([0.1, 0.5, 400 / 409]) * 409 / 400),
        ({"cosines": [1, 0.25], "incidence_power": 0.5}, [1, 0.5]),
        ({"cosines": [1, 0.7], "specular": 2, "specular_width": 0.1}, [3, 1]),
        ({"gamma": 0.5}, [GAIN**-0.5]),
        ({"gain": 3}, [1 / GAIN]),
        ({"levels": 255}, [13 / 255 / GAIN]),
        ({"rises": [-0.1, 0.1], "laser_gains": np.repeat([1, 2], [90, 91])}, [1, 2]),
    ],
)
def test_the_response_follows_its_laws(options, shares):
    assert recorded(**options) / GAIN == pytest.approx(shares, rel=1e-4)


def test_noise_is_a_share_of_each_value():
    assert recorded(np.ones(5000), noise=0.05).std() == pytest.approx(0.05 * GAIN, rel=0.05)


@pytest.mark.parametrize("stains", [-0.1, 2, np.nan])
def test_impossible_stains_are_refused(stains):
    with pytest.raises(InputError, match="stains must be"):
        simulate("blank", stains=stains)


@pytest.mark.parametrize(("stains", "solvable"), [(None, True), (0.0, False)])
def test_a_tube_is_written_with_intensity_and_is_solvable_if_stained(stains, solvable, tmp_path):
    simulate_command(tmp_path, "blank", stations=2, step=1, stains=stains)
    [pair] = read_sites(tmp_path)[0].pairs
    expected = simulate("blank", step=1, stains=stains)[0].intensity
    assert correlation(read_cloud(pair.target).intensity, expected) > 0.9999
    assert pair.solvable == solvable
