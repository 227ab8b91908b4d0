import struct

import laspy
import numpy as np
import pyproj
import pytest

from pointlk.data import read_cloud, write_moved

US_FOOT = 1200 / 3937
UTM_10 = {2048: 4269, 3072: 32767, 3074: 16010}
USER_DEFINED = {3072: 32767, 3074: 32767, 3076: 9001}


@pytest.fixture
def through_wkt(make_las, tmp_path):
    """The CRS of a file with these keys, and what a file of point format 6 takes of it."""

    def convert(keys):
        entries, doubles = [1, 1, 0, len(keys) + 1, 1024, 0, 1, 1], []
        for key, value in sorted(keys.items()):
            is_double = isinstance(value, float)
            entries += [key, 34736, 1, len(doubles)] if is_double else [key, 0, 1, value]
            doubles += [value] * is_double
        records = {
            34735: struct.pack(f"<{len(entries)}H", *entries),
            34736: np.array(doubles).tobytes(),
        }
        vlrs = [laspy.VLR("LASF_Projection", tag, "", data) for tag, data in records.items()]
        target = read_cloud(make_las("target.las", edit=lambda las: las.vlrs.extend(vlrs)))
        lost = write_moved(make_las("a.las", 6), np.eye(4), tmp_path / "b.las", target=target)
        header = laspy.read(tmp_path / "b.las").header
        assert header.global_encoding.wkt and [vlr.record_id for vlr in header.vlrs] == [2112]
        return target.crs, read_cloud(tmp_path / "b.las").crs, lost

    return convert


@pytest.mark.parametrize(
    ("keys", "units"),
    [
        ({3072: 26910, 4099: 9003}, (1, US_FOOT)),
        ({**UTM_10, 3076: 9001, 4096: 6360}, (1, US_FOOT)),
        ({**UTM_10, 3076: 32767, 3077: 0.30480061}, (US_FOOT, 0)),
        ({3072: 26910, 4096: 5103, 4099: 9002}, (1, 0.3048)),
        ({3072: 32767, 3076: 9002, 4099: 9001}, (0.3048, 1)),
    ],
)
def test_units_are_read_and_passed_on(through_wkt, keys, units):
    for crs in through_wkt(keys)[:2]:
        assert (crs.metres_per_unit, crs.metres_per_z_unit or 0) == pytest.approx(units, rel=1e-12)


@pytest.mark.parametrize(
    ("keys", "datum"),
    [
        ({4096: 5703}, "NAVD88"),
        ({4096: 5103}, "NAVD88"),
        ({4096: 32767, 4098: 5103}, "NAVD88"),
        ({4096: 32767, 4098: 5109}, "Normaal Amsterdams Peil"),
    ],
)
def test_the_vertical_datum_is_kept(through_wkt, keys, datum):
    _, written, lost = through_wkt({3072: 26910, **keys})
    assert datum in written.name and lost == []


@pytest.mark.parametrize(
    ("keys", "code", "place"),
    [
        ({2048: 4258, 3075: 1, 3080: 9.0, 3082: 5e5, 3092: 0.9996}, 25832, (8, 50)),
        (
            {
                2050: 6171,
                3075: 8,
                3078: 49.0,
                3079: 44.0,
                3084: 3.0,
                3085: 46.5,
                3086: 7e5,
                3087: 6.6e6,
            },
            2154,
            (5, 45),
        ),
        (
            {
                2048: 4269,
                3075: 1,
                3076: 9002,
                3080: -110 - 1 / 6,
                3081: 31.0,
                3082: 7e5,
                3092: 0.9999,
            },
            2222,
            (-110, 33),
        ),
    ],
)
def test_a_user_defined_projection_becomes_wkt(through_wkt, keys, code, place):
    _, written, lost = through_wkt(USER_DEFINED | keys)
    expected = pyproj.Proj(f"EPSG:{code}")(*place)
    assert pyproj.Proj(written.wkt)(*place) == pytest.approx(expected, abs=1e-4) and lost == []


@pytest.mark.parametrize("keys", [USER_DEFINED | {2048: 4258, 3075: 22}, {3072: 26910, 4096: 5030}])
def test_what_cannot_be_put_as_wkt_is_named(through_wkt, keys):
    assert through_wkt(keys)[2] == ["the user-defined part of the CRS"]
