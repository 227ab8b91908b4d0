import json
import subprocess
import sys

import numpy as np
import pytest

from pointlk.data import Cloud, InputError, files, read_cloud, summarise, write_moved, write_points
from pointlk.data.formats import open_stream, records, stream, table
from pointlk.data.formats.names import canonical
from pointlk.data.rigid import move_points

BINARY = ["las", "laz", "e57", "ply", "pcd"]
WRITTEN = [*BINARY, "csv", "xyz"]


def doubles(suffix):
    """What is said of an output at map coordinates."""
    note = "x, y and z as float32 (they are float64, which open3d.io reads as zeros)"
    return [note] if suffix == "pcd" else []


def attributes_of(path):
    (chunk,) = open_stream(path).chunks()
    return {canonical(name): values for name, values in chunk.attributes.items()}


@pytest.mark.parametrize("second", WRITTEN)
@pytest.mark.parametrize("first", WRITTEN)
def test_moving_between_formats_keeps_a_tenth_of_a_millimetre(
    tmp_path, utm_points, turn, first, second
):
    write_points(tmp_path / f"a.{first}", utm_points)
    cloud = read_cloud(tmp_path / f"a.{first}")
    lost = write_moved(cloud, turn, tmp_path / f"b.{second}")
    assert lost == ["scan descriptions"] * (first == "e57" != second) + doubles(second)
    moved = read_cloud(tmp_path / f"b.{second}").points
    assert np.linalg.norm(cloud.points - utm_points, axis=1).max() < 1e-4
    assert np.linalg.norm(moved - move_points(turn, cloud.points), axis=1).max() < 1e-4
    assert moved.dtype == np.float64 and moved.flags.c_contiguous and moved.flags.writeable


@pytest.mark.parametrize("suffix", WRITTEN)
def test_chunk_boundaries_lose_nothing(tmp_path, utm_points, monkeypatch, suffix):
    for module in "stream", "e57_tree":
        monkeypatch.setattr(f"{stream.__package__}.{module}.CHUNK_POINTS", 64)
    monkeypatch.setattr(table, "_BLOCK_LINES", 64)
    write_points(tmp_path / f"a.{suffix}", utm_points)
    write_moved(tmp_path / f"a.{suffix}", np.eye(4), tmp_path / f"b.{suffix}")
    assert np.abs(read_cloud(tmp_path / f"b.{suffix}").points - utm_points).max() < 1e-4


@pytest.mark.parametrize("suffix", WRITTEN)
def test_attributes_cross_formats_and_normals_turn(save, tmp_path, turn, suffix):
    source = save(
        "a.csv",
        "X,Y,Z,Nx,Ny,Nz,R,G,B,Intensity,GpsTime,Code\n"
        "1.5,2.5,3.5,1.0,0.0,0.0,255,0,10,40000,245380.782549,WALL\n"
        "4.5,5.5,6.5,0.0,0.0,1.0,1,128,20,7,245381.000001,ROOF\n",
    )
    lost = write_moved(source, turn, tmp_path / f"b.{suffix}")
    assert lost == (["Code"] if suffix in BINARY else []) + doubles(suffix)
    write_moved(tmp_path / f"b.{suffix}", np.eye(4), tmp_path / "c.ply")
    found = attributes_of(tmp_path / "c.ply")
    assert np.allclose([found["nx"], found["ny"], found["nz"]], turn[:3, [0, 2]])
    assert np.array([found["red"], found["green"], found["blue"]]).T.tolist() == [
        [255, 0, 10],
        [1, 128, 20],
    ]
    assert found["intensity"].tolist() == [40000, 7]
    assert found["gps_time"].tolist() == [245380.782549, 245381.000001]


@pytest.mark.parametrize("suffix", WRITTEN)
def test_points_with_no_position_are_kept_or_named(tmp_path, utm_points, suffix):
    utm_points[[3, 9, 12], 1] = np.nan, np.inf, -3.4e38
    lost = write_moved(Cloud(utm_points), np.eye(4), tmp_path / f"a.{suffix}")
    summary = summarise(tmp_path / f"a.{suffix}")
    assert summary["points"] == 197
    if suffix in ("e57", "pcd"):
        assert (summary["records"], lost) == (200, doubles(suffix))
    else:
        assert lost == ["3 records with no position"]


def test_the_scanner_moves_with_the_cloud(tmp_path, utm_points, turn):
    write_moved(Cloud(utm_points, scanner=utm_points[0]), turn, tmp_path / "a.e57")
    scanner = read_cloud(tmp_path / "a.e57").scanner
    assert np.abs(scanner - move_points(turn, utm_points[0])).max() < 1e-6


@pytest.mark.parametrize("suffix", BINARY)
def test_a_file_cut_anywhere_is_refused_or_whole(tmp_path, save, utm_points, suffix):
    write_points(tmp_path / f"a.{suffix}", utm_points)
    data, whole = (tmp_path / f"a.{suffix}").read_bytes(), read_cloud(tmp_path / f"a.{suffix}")
    for size in [0, 3, len(data) - 1, *np.random.default_rng(1).integers(0, len(data), 30)]:
        try:
            assert np.array_equal(
                read_cloud(save(f"cut.{suffix}", data[:size])).points, whole.points
            )
        except InputError as error:
            assert f"cut.{suffix}: " in str(error) and "\n" not in str(error)


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_damaged_file_gives_finite_points_or_one_line(tmp_path, save, utm_points, suffix):
    write_points(tmp_path / f"a.{suffix}", utm_points)
    rng = np.random.default_rng(2)
    for _ in range(30):
        data = np.fromfile(tmp_path / f"a.{suffix}", np.uint8)
        data[rng.integers(0, 500, 2)] = rng.integers(0, 256, 2)
        try:
            assert np.isfinite(read_cloud(save(f"bad.{suffix}", data.tobytes())).points).all()
        except InputError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_full_disk_leaves_the_old_file(tmp_path, save, suffix):
    resource = pytest.importorskip("resource")
    output, points = save(f"a.{suffix}", "old"), np.random.default_rng(0).random((5000, 3))
    write_points(tmp_path / f"fits.{suffix}", points)  # so that nothing is imported under the limit
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot be written"):
            write_points(output, points)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert output.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_what_is_no_cloud_is_named(tmp_path, save):
    cases = {
        tmp_path / "missing.laz": "no such file",
        tmp_path: "is a folder",
        save("empty.ply", ""): "is empty",
        save("scan.docx", "1 2 3"): "unknown kind of file",
        save("page.laz", "<html>"): "not a LAS",
        save("page.e57", "<html>"): "not an E57",
        save("wide.txt", "1 2 3".encode("utf-16")): "not UTF-8",
    }
    for path, cause in cases.items():
        with pytest.raises(InputError, match=cause):
            read_cloud(path)


def test_columns_are_remembered_and_leave_other_formats_alone(make_las, utm_points):
    cloud = read_cloud(make_las("a.las"), columns="y,x,z")
    assert cloud.columns == "y,x,z" and np.abs(cloud.points - utm_points).max() < 0.01


@pytest.mark.parametrize("suffix", WRITTEN)
def test_repeated_zeros_are_no_returns_and_do_not_move(tmp_path, utm_points, turn, suffix):
    points = utm_points - [500_000.123, 5_400_000, 300]
    points[0] = 0
    write_points(tmp_path / f"one.{suffix}", points)
    assert len(read_cloud(tmp_path / f"one.{suffix}").points) == 200
    points[:180] = 0
    write_points(tmp_path / f"a.{suffix}", points)
    assert summarise(tmp_path / f"a.{suffix}")["records"] == 200
    for output in f"b.{suffix}", "c.laz":
        lost = write_moved(tmp_path / f"a.{suffix}", turn, tmp_path / output)
        found = read_cloud(tmp_path / output).points
        assert np.abs(found - move_points(turn, points[180:])).max() < 2e-4
    assert "180 records with no position" in lost


@pytest.mark.parametrize("suffix", WRITTEN)
@pytest.mark.parametrize("point_format", [3, 6])
def test_withheld_points_pass_through_but_do_not_count(make_las, tmp_path, point_format, suffix):
    flags = np.arange(200) % 4 == 0
    source = make_las("a.laz", point_format, edit=lambda las: setattr(las, "withheld", flags))
    write_moved(source, np.eye(4), tmp_path / f"b.{suffix}")
    for path in source, tmp_path / f"b.{suffix}":
        assert (len(read_cloud(path).points), summarise(path)["records"]) == (150, 200)


@pytest.mark.parametrize("fault", [TypeError, KeyError, ValueError, AttributeError])
def test_a_bug_is_not_called_a_damaged_file(tmp_path, utm_points, monkeypatch, fault):
    def fail(*arguments):
        raise fault

    write_points(tmp_path / "a.ply", utm_points)
    monkeypatch.setattr(records, "unpack", fail)
    with pytest.raises(fault) as raised:
        read_cloud(tmp_path / "a.ply")
    assert raised.type is fault


def test_a_failed_import_is_not_called_a_damaged_file(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "lzf", None)
    path = save("a.pcd", "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nDATA binary_compressed\n")
    with pytest.raises(InputError, match=r"library for this format fails to load .*lzf"):
        read_cloud(path)


def test_all_but_e57_works_without_pye57(tmp_path):
    code = f"""
import sys
sys.modules["pye57"] = None
from pointlk.data import InputError, read_cloud, write_points
for suffix in {WRITTEN}:
    try:
        write_points("a." + suffix, [[1, 2, 3.5]])
        print(len(read_cloud("a." + suffix).points))
    except InputError as error:
        print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    first, second, refusal, *rest = lines.splitlines()
    assert [first, second, *rest] == ["1"] * 6 and "E57 needs the package pye57" in refusal


def test_too_many_points_are_refused(make_las, monkeypatch):
    monkeypatch.setattr(files, "MAX_POINTS", 199)
    with pytest.raises(InputError, match="limit of 199 points"):
        read_cloud(make_las("a.las"))


def test_the_import_needs_no_format_library():
    code = "import sys, pointlk.data; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"laspy", "pye57", "polars", "pyproj", "scipy", "torch"} & set(loaded)


def test_files_of_other_programs(samples, save):
    folder = samples / "formats"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        summary = summarise(folder / name)
        for key in "points", "records", "scans", "min", "max":
            assert summary[key] == pytest.approx(expected[key], abs=1e-6), (name, key)
        if "header_count" in expected:
            data = (folder / name).read_bytes()
            with pytest.raises(InputError):
                read_cloud(save((folder / name).name, data[: len(data) // 2]))


@pytest.mark.parametrize("suffix", WRITTEN)
def test_writing_many_points_keeps_them_all_and_leaves_the_array_alone(tmp_path, suffix):
    points = np.random.default_rng(0).uniform(0, 80, (20_000, 3))
    points[7, 1] = np.nan
    points.flags.writeable = False
    write_points(tmp_path / f"a.{suffix}", points)
    found = read_cloud(tmp_path / f"a.{suffix}").points
    assert np.abs(found - np.delete(points, 7, axis=0)).max() < 1e-4
