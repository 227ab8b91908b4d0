import numpy as np
import pytest

from pointlk.data import Cloud, InputError, common_unit, read_cloud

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
