import struct

import laspy
import numpy as np
import pytest
from laspy.header import Version
from laspy.vlrs.vlrlist import VLRList

from pointlk.data import Cloud, InputError, read_cloud, summarise, write_moved, write_points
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


@pytest.mark.parametrize("bound", [0, 1e300, np.nan])
def test_wrong_header_bounds_do_no_harm(make_las, tmp_path, turn, bound):
    source = patch(make_las("a.las"), 179, "<6d", *[bound] * 6)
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


@pytest.mark.parametrize("count", [0, 70, 199])
@pytest.mark.parametrize(("point_format", "at", "layout"), [(3, 107, "<I"), (6, 247, "<Q")])
def test_a_count_too_low_loses_no_points(make_las, tmp_path, count, point_format, at, layout):
    source = patch(make_las("a.las", point_format), at, layout, count)
    write_moved(source, np.eye(4), tmp_path / "b.las")
    assert len(laspy.read(tmp_path / "b.las")) == len(read_cloud(source).points) == 200
    assert summarise(source)["notes"] == [f"the header counts only {count} of the points"]
    with pytest.raises(InputError, match=f"counts {count} points, but the file holds"):
        read_cloud(patch(make_las("a.laz", point_format), at, layout, count))


def test_alike_points_in_a_laz_are_not_taken_for_uncounted_ones(tmp_path):
    write_points(tmp_path / "a.laz", np.ones((53_000, 3)))
    assert len(read_cloud(tmp_path / "a.laz").points) == 53_000
    with pytest.raises(InputError, match="counts 50,000 points"):
        read_cloud(patch(tmp_path / "a.laz", 247, "<Q", 50_000))


def test_bytes_after_the_points_do_not_become_points(make_las, save):
    data, index = make_las("a.las").read_bytes(), struct.pack("<2x16sHQ32x", b"LAStools", 30, 8)
    for tail in bytes(340), index + b"LASXLASX":
        assert len(read_cloud(save("b.las", data + tail)).points) == 200
    with pytest.raises(InputError, match="counts 200 points, but the file holds 210"):
        read_cloud(save("b.las", data + np.random.default_rng(0).bytes(340)))


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_the_count_of_earlier_versions_is_read_and_written(make_las, tmp_path, suffix):
    source = make_las(f"a.{suffix}", edit=lambda las: setattr(las.header, "version", Version(1, 4)))
    write_moved(patch(patch(source, 247, "<Q", 0), 107, "<I", 200), np.eye(4), tmp_path / "b.las")
    assert len(laspy.read(tmp_path / "b.las")) == 200
    assert struct.unpack_from("<I", (tmp_path / "b.las").read_bytes(), 107) == (200,)


@pytest.mark.parametrize("marker", [1e20, -1e9, [500_001, 5_400_001, -9_999_999], 0])
def test_a_stray_point_is_named_and_costs_the_others_nothing(tmp_path, utm_points, marker):
    utm_points[0] = marker
    write_points(tmp_path / "a.ply", utm_points)
    lost = write_moved(tmp_path / "a.ply", np.eye(4), tmp_path / "b.las")
    assert lost == ["1 stray point far from all the rest"]
    assert np.abs(laspy.read(tmp_path / "b.las").xyz - utm_points[1:]).max() < 1e-4


def test_a_stray_point_in_a_las_does_not_coarsen_its_copy(make_las, tmp_path, turn):
    source = make_las("a.las", edit=lambda las: las.X.put(0, 2_000_000_000))
    assert write_moved(source, turn, tmp_path / "b.las") == ["1 stray point far from all the rest"]
    expected = move_points(turn, laspy.read(source).xyz[1:])
    assert np.abs(laspy.read(tmp_path / "b.las").xyz - expected).max() < 1e-4


def test_a_second_site_is_no_stray(tmp_path, utm_points):
    points = np.r_[utm_points + 1e6, *(utm_points + shift for shift in range(9))]
    assert write_moved(Cloud(points), np.eye(4), tmp_path / "a.las") == ["detail finer than 0.001"]
    assert np.abs(read_cloud(tmp_path / "a.las").points - points).max() < 1e-3


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_header_records_keep_every_byte(make_las, save, tmp_path, suffix):
    def edit(las):
        las.add_extra_dim(laspy.ExtraBytesParams("FIELD", "u1", "DESCRIPTION"))
        las.vlrs.append(laspy.VLR("CLASSNAME", 0, "", classes))
        las.vlrs.append(laspy.VLR("VENDOR", 7, "", b"abcd"))

    classes = struct.pack("<B15sB15s", 64, b"rock_bolt-2", 65, "Stoß".encode("latin-1"))
    data = make_las("a.las", edit=edit).read_bytes().replace(b"CLASSNAME", b"LASF_Spec")
    data = data.replace(b"VENDOR" + bytes(10), b"\x8bsixteen letters").replace(
        b"FIELD", b"H\xf6he\0"
    )
    data = data.replace(b"DESCRIPTION", b"\xb0ESCRIPTION")
    assert write_moved(save("b.las", data), np.eye(4), tmp_path / f"c.{suffix}") == []
    assert data[227 : -200 * 35] in (tmp_path / f"c.{suffix}").read_bytes()
    assert len(read_cloud(tmp_path / f"c.{suffix}").points) == 200


@pytest.mark.parametrize(("point_format", "minor", "written"), [(1, 0, 1), (3, 1, 2), (4, 2, 3)])
def test_the_version_rises_to_one_that_has_the_point_format(
    make_las, tmp_path, point_format, minor, written
):
    write_moved(
        patch(make_las("a.las", point_format), 25, "B", minor), np.eye(4), tmp_path / "b.las"
    )
    las = laspy.read(tmp_path / "b.las")
    assert (las.header.version.minor, las.point_format.id, len(las)) == (written, point_format, 200)


@pytest.mark.parametrize(
    "kind", [{"type": "3f4"}, {"type": "3i1", "scales": [1 / 127] * 3, "offsets": [0] * 3}]
)
def test_normals_in_one_field_turn(make_las, tmp_path, turn, kind):
    def edit(las):
        las.add_extra_dim(laspy.ExtraBytesParams("normals", **kind))
        las.normals = np.tile(turn[0, :3], (200, 1))

    for output in "b.las", "b.ply":
        write_moved(make_las("a.las", edit=edit), turn, tmp_path / output)
    write_moved(tmp_path / "b.ply", np.eye(4), tmp_path / "c.las")
    copy, converted = laspy.read(tmp_path / "b.las"), laspy.read(tmp_path / "c.las")
    assert np.allclose(copy.normals, [1, 0, 0], atol=0.01)
    assert np.allclose(np.c_[converted.nx, converted.ny, converted.nz], [1, 0, 0], atol=0.01)


def test_the_time_type_is_kept_or_named(make_las, tmp_path):
    source = make_las("a.las", edit=lambda las: setattr(las, "gps_time", np.full(200, 3e8)))
    (lost,) = write_moved(patch(source, 6, "<H", 1), np.eye(4), tmp_path / "b.ply")
    assert "GPS time type" in lost
    for name in "a.las", "b.ply":
        write_moved(tmp_path / name, np.eye(4), tmp_path / f"{name}.laz")
        assert laspy.read(tmp_path / f"{name}.laz").header.global_encoding.gps_time_type == 1


@pytest.mark.parametrize(("at", "layout"), [(100, "<I"), (243, "<I"), (375 + 20, "<H")])
def test_records_that_the_file_cannot_hold_are_refused(make_las, at, layout):
    with pytest.raises(InputError, match=r"truncated|runs into the points"):
        read_cloud(patch(make_las("a.las", 6, "EPSG:32632"), at, layout, 65_000))
