import struct

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList

from pointlk.data import Cloud, InputError, read_cloud, write_moved, write_points
from pointlk.data.rigid import move_points


def patch(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_records_survive_and_directions_turn(make_las, tmp_path, turn, suffix):
    def edit(las):
        normals = [laspy.ExtraBytesParams(f"Normal{axis}", "f4") for axis in "XYZ"]
        las.add_extra_dims([*normals, laspy.ExtraBytesParams("echoes", "3u2")])
        las.NormalZ, las.x_t = np.ones(200), np.full(200, 2.0)
        las.echoes, las.gps_time = np.arange(600).reshape(200, 3), np.arange(200) / 7
        las.header.file_source_id = 17
        las.vlrs.append(laspy.VLR("site", 1, "notes", b"heading north"))
        las.evlrs = VLRList([laspy.VLR("site", 2, "log", b"x" * 70_000)])

    source = make_las(f"a.{suffix}", point_format=9, crs="EPSG:32632", edit=edit)
    assert write_moved(source, turn, tmp_path / f"b.{suffix}") == []
    before, after = laspy.read(source), laspy.read(tmp_path / f"b.{suffix}")
    assert np.linalg.norm(after.xyz - move_points(turn, before.xyz), axis=1).max() < 1e-4
    assert np.allclose([after.header.mins, after.header.maxs], [after.xyz.min(0), after.xyz.max(0)])
    for name in "intensity", "classification", "gps_time", "echoes":
        assert np.array_equal(after[name], before[name])
    assert np.allclose(np.c_[after.NormalX, after.NormalY, after.NormalZ], turn[:3, 2])
    assert np.allclose(np.c_[after.x_t, after.y_t, after.z_t], 2 * turn[:3, 0])
    assert after.vlrs.get_by_id("site")[0].record_data == b"heading north"
    assert after.evlrs[0].record_data == b"x" * 70_000
    assert (after.header.file_source_id, after.header.parse_crs().to_epsg()) == (17, 32632)


@pytest.mark.parametrize("source_format", [3, 6])
@pytest.mark.parametrize("target_format", [3, 6])
def test_the_output_has_the_targets_crs(make_las, tmp_path, source_format, target_format):
    source = make_las("a.las", source_format, "EPSG:32632")
    target = read_cloud(make_las("b.las", target_format, "EPSG:25833"))
    for suffix in "laz", "e57":
        write_moved(source, np.eye(4), tmp_path / f"c.{suffix}", target=target)
        assert read_cloud(tmp_path / f"c.{suffix}").crs.name == "ETRS89 / UTM zone 33N"
    assert laspy.read(tmp_path / "c.laz").header.parse_crs().to_epsg() == 25833
    assert write_moved(source, np.eye(4), tmp_path / "c.ply", target=target) == ["CRS"]


def test_a_target_with_no_crs_takes_the_sources_away(make_las, tmp_path, utm_points):
    source = make_las("a.las", crs="EPSG:32632")
    write_moved(source, np.eye(4), tmp_path / "b.las", target=Cloud(utm_points))
    assert read_cloud(tmp_path / "b.las").crs is None


def test_a_unit_key_overrules_the_epsg_code(make_las, tmp_path):
    keys = struct.pack("<16H", 1, 1, 0, 3, 1024, 0, 1, 1, 3072, 0, 1, 32632, 3076, 0, 1, 9002)
    record = laspy.VLR("LASF_Projection", 34735, "", keys)
    cloud = read_cloud(make_las("a.las", edit=lambda las: las.vlrs.append(record)))
    assert cloud.metres_per_unit == 0.3048
    write_moved(make_las("b.las", 6), np.eye(4), tmp_path / "wkt.las", target=cloud)
    assert read_cloud(tmp_path / "wkt.las").metres_per_unit == 0.3048
    assert "the unit (E57 readers assume metres)" in write_moved(
        cloud, np.eye(4), tmp_path / "c.e57"
    )


def test_wrong_header_bounds_do_no_harm(make_las, tmp_path, turn):
    source = patch(make_las("a.las"), 179, "<6d", *[0] * 6)
    write_moved(source, turn, tmp_path / "b.las")
    expected = move_points(turn, laspy.read(source).xyz)
    assert np.abs(laspy.read(tmp_path / "b.las").xyz - expected).max() < 1e-4


def test_a_cloud_too_wide_for_the_grid_says_so(tmp_path):
    points = np.array([[0, 0, 0], [1e6, 1, 1.0]])
    assert write_moved(Cloud(points), np.eye(4), tmp_path / "a.las") == ["detail finer than 0.001"]
    assert np.abs(read_cloud(tmp_path / "a.las").points - points).max() < 1e-3


def test_a_small_object_gets_a_finer_grid(tmp_path):
    points = np.random.default_rng(0).random((50, 3)) / 5
    write_points(tmp_path / "a.las", points)
    assert np.abs(read_cloud(tmp_path / "a.las").points - points).max() < 1e-7


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_a_promise_of_billions_is_refused(make_las, suffix):
    with pytest.raises(InputError, match="promises 4,000,000,000 points"):
        read_cloud(patch(make_las(f"a.{suffix}"), 107, "<I", 4_000_000_000))


def test_a_huge_chunk_size_is_not_allocated(make_las):
    path = make_las("a.laz")
    chunk_size_at = path.read_bytes().index(b"laszip encoded") + 52 + 12
    assert len(read_cloud(patch(path, chunk_size_at, "<I", 4_000_000_000)).points) == 200


def test_fractional_intensity_is_spread_and_also_kept(save, tmp_path):
    write_moved(save("a.xyz", "1.5 2 3 0.25\n2.5 3 4 1.0\n"), np.eye(4), tmp_path / "b.las")
    las = laspy.read(tmp_path / "b.las")
    assert (las.intensity.tolist(), las.raw_intensity.tolist()) == ([16384, 65535], [0.25, 1])


def test_waveforms_after_the_points_are_kept(samples, tmp_path, turn):
    source = samples / "formats/las/laspy_simple1_3.las"
    write_moved(source, turn, tmp_path / "b.las")
    start = laspy.read(tmp_path / "b.las").header.start_of_waveform_data_packet_record
    assert (tmp_path / "b.las").read_bytes()[start:] == source.read_bytes()[62728:]
