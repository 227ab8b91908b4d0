import numpy as np
import pyproj
import pytest

from pointlk.data import Cloud, InputError, common_unit, read_cloud
from pointlk.data.crs import crs_from_text

POINTS = np.random.default_rng(0).random((50, 3))


def pair(*units):
    return [Cloud(POINTS, metres_per_unit=unit) for unit in units]


def test_the_files_speak_first_then_the_user_then_metres():
    assert common_unit(*pair(0.3048, 0.3048), None) == 0.3048
    assert common_unit(*pair(None, 0.3048), "ft") == 0.3048
    assert common_unit(*pair(None, None), "mm") == 0.001
    assert common_unit(*pair(None, None), None) == common_unit(*pair(1, None), None) == 1


@pytest.mark.parametrize(
    ("units", "given", "cause"),
    [
        ((1, 0.3048), "m", "source is in m but the target is in ft"),
        ((0.3048, None), None, "pass --units ft"),
        ((1, None), "mm", "is in m, not mm"),
        ((None, None), "yd", "unknown unit"),
    ],
)
def test_units_that_may_differ_are_refused(units, given, cause):
    with pytest.raises(InputError, match=cause):
        common_unit(*pair(*units), given)


@pytest.mark.parametrize(
    ("crs", "cause"), [("EPSG:4326", "in degrees"), ("EPSG:26910+6360", "in m but z in us-ft")]
)
def test_a_crs_that_is_not_cartesian_is_refused(make_las, crs, cause):
    cloud = read_cloud(make_las("a.las", 6, crs))
    with pytest.raises(InputError, match=cause):
        common_unit(cloud, cloud, None)


def test_degrees_are_noticed_without_a_crs():
    cloud = Cloud(POINTS * [0.001, 0.001, 8] + [8.5, 47.3, 400])
    with pytest.raises(InputError, match="seems to be in degrees"):
        common_unit(cloud, cloud, None)
    assert common_unit(cloud, cloud, "m") == 1


def projected(code, longitude, latitude):
    crs = crs_from_text(f"EPSG:{code}")
    points = POINTS + np.array([*pyproj.Proj(f"EPSG:{code}")(longitude, latitude), 0])
    return Cloud(points, metres_per_unit=crs.metres_per_unit, crs=crs)


@pytest.mark.parametrize(
    ("place", "scale"),
    [
        ((3857, 9, 60), "2.000"),
        ((3395, 9, -20), "1.064"),
        ((4087, 9, 60), "(2.000|1.995)"),  # older PROJ takes this one on a sphere
        ((32632, 30, 0), "1.07"),
    ],
)
def test_a_projection_that_stretches_is_refused(place, scale):
    with pytest.raises(InputError, match=f"whose scale there is {scale}"):
        common_unit(projected(*place), projected(*place))


@pytest.mark.parametrize(
    "place",
    [(3857, 104, 1.3), (25833, 5.3, 60.4), (2154, 9.4, 41.5), (2227, -122, 37.5), (2056, 8, 47)],
)
def test_national_grids_pass(place):
    cloud = projected(*place)
    assert common_unit(cloud, cloud) == cloud.metres_per_unit


def tunnel(count=20_000, length=30):
    rng = np.random.default_rng(0)
    angle, along = rng.uniform(0, 2 * np.pi, count), rng.uniform(0, length, count)
    radius = rng.normal(3, 0.02, count)
    return np.c_[radius * np.cos(angle), along, radius * np.sin(angle)]


def raster(step):
    x, y = np.mgrid[:150, :150].reshape(2, -1) * step
    return np.c_[x, y, np.sin(x) + np.cos(y / 3)]


MAP = np.array([500_000, 5_400_000, 300])


@pytest.mark.parametrize(
    ("points", "step"),
    [
        ((tunnel() + MAP).astype("f4"), 0.5),
        ((tunnel(500) + MAP).astype("f4"), 0.5),
        ((tunnel() + MAP).astype("f4").astype("f8").round(3) - MAP, 0.5),
        ((tunnel() + np.array([2_600_000, 1_200_000, 0])).astype("f4"), 0.25),
        (np.char.mod("%.7g", tunnel() + MAP).astype(float), 1),
        (np.round(tunnel() * 2) / 2, 0.5),
        (np.round(tunnel() / 100, 2), 0.01),
    ],
)
def test_coarsely_rounded_coordinates_are_refused(points, step):
    with pytest.raises(InputError, match=f"steps of {step} m"):
        common_unit(Cloud(POINTS), Cloud(points.astype(float)))


@pytest.mark.parametrize(
    "points",
    [
        (tunnel() + MAP).round(3),
        (tunnel(200_000, 2) / 4).round(2),
        (tunnel() + 20_000).astype("f4"),
        (tunnel() * 1000).round(),
        raster(1).round(2) + MAP,
        (raster(0.5) + MAP).astype("f4"),
        np.unique(np.round(tunnel() * 4) / 4, axis=0),
        tunnel().round(3) // [0.001, 0.5, 0.001] * [0.001, 0.5, 0.001] + MAP,
        tunnel() * [1, 1, 0],
    ],
)
def test_fine_rounding_rasters_voxels_and_profiles_pass(points):
    assert common_unit(Cloud(points.astype(float)), Cloud(POINTS)) == 1
