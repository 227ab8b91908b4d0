import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, summarise, write_moved
from pointlk.data.formats import open_stream

# A quarter turn about z at (10, 20, 5). PTX stores the matrix transposed.
PTX = (
    "3\n1\n10 20 5\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 5 1\n"
    "1 0 0 0.5\n0 0 0 0.5\n0 2 1 0.25\n"
)


def test_ptx_is_posed_without_its_no_returns(save):
    cloud = read_cloud(save("a.ptx", PTX.replace("10 20", "0 0") + PTX), scan=1)
    assert cloud.points.tolist() == [[10, 21, 5], [8, 20, 6]]
    assert cloud.scanner.tolist() == [10, 20, 5]


def test_ptx_stations_become_e57_scans(save, tmp_path):
    write_moved(save("a.ptx", PTX + PTX.replace("10 20", "30 20")), np.eye(4), tmp_path / "b.e57")
    summary = summarise(tmp_path / "b.e57")
    assert (summary["points"], summary["records"]) == (4, 6)
    assert [scan["scanner"] for scan in summary["per_scan"]] == [[10, 20, 5], [30, 20, 5]]


def test_pts_has_blocks_or_no_count_at_all(save):
    path = save("a.pts", "1\r\n1 2 3 -5 1 2 3\r\n\r\n2\r\n4 5 6 0 1 2 3\r\n7 8 9 0 1 2 3\r\n")
    assert read_cloud(path).points.tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert read_cloud(save("b.pts", "1 2 3\n")).points.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ptx", PTX[:30]),
        ("a.ptx", PTX[:-12]),
        ("a.ptx", PTX[:-6]),
        ("a.pts", "9000000000\n1 2 3"),
    ],
)
def test_truncation_is_refused(save, name, text):
    with pytest.raises(InputError, match="truncated"):
        read_cloud(save(name, text))


def unshifted(columns, rows, position, points):
    lines = [columns, rows, *(" ".join(map(str, r)) for r in (position, *np.eye(3), *np.eye(4)))]
    return "".join(
        f"{line}\n" for line in lines + ["{:.4f} {:.4f} {:.4f} 0.5".format(*p) for p in points]
    )


@pytest.mark.parametrize("position", [(1.5, 0.5, 0.3), (12, 3, 1), (500_000, 5_400_000, 300)])
@pytest.mark.parametrize("registered", [False, True])
def test_the_scanner_is_where_the_beams_come_from(save, position, registered):
    azimuth, elevation = np.mgrid[0:0.2:4j, -1:1:50j].reshape(2, -1)
    beams = np.c_[np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]
    scanner = np.multiply(position, registered)
    points = scanner + beams * np.random.default_rng(0).uniform(2, 2.2, (200, 1))
    assert np.array_equal(
        read_cloud(save("a.ptx", unshifted(4, 50, position, points))).scanner, scanner
    )


def test_the_grid_goes_into_e57_and_is_named_elsewhere(save, tmp_path):
    source = save("a.ptx", unshifted(3, 2, (0, 0, 0), np.arange(18).reshape(6, 3)))
    assert write_moved(source, np.eye(4), tmp_path / "b.e57") == []
    (chunk,) = open_stream(tmp_path / "b.e57").chunks()
    assert chunk.attributes["rowIndex"].tolist() == [0, 1, 0, 1, 0, 1]
    assert chunk.attributes["columnIndex"].tolist() == [0, 0, 1, 1, 2, 2]
    assert "the grid of rows and columns" in write_moved(source, np.eye(4), tmp_path / "b.laz")


@pytest.mark.parametrize(("name", "text"), [("a.ptx", PTX), ("a.pts", "1\n1 2 3 0\n")])
def test_more_points_than_the_header_counts_are_refused(save, name, text):
    with pytest.raises(InputError, match="but the file holds more"):
        read_cloud(save(name, text + "4 5 6 0\n"))


@pytest.mark.parametrize("suffix", ["csv", "e57"])
def test_scans_with_unlike_columns_and_infinite_values_are_written(save, tmp_path, suffix):
    source = save("a.pts", "1\n1.5 2 3 inf WALL\n1\n4.5 5 6 0.5\n")
    write_moved(source, np.eye(4), tmp_path / f"b.{suffix}")
    assert read_cloud(tmp_path / f"b.{suffix}").points.tolist() == [[1.5, 2, 3], [4.5, 5, 6]]


def test_a_matrix_that_mirrors_is_applied_and_written(save, tmp_path):
    write_moved(save("a.ptx", PTX.replace("0 0 1 0", "0 0 -1 0")), np.eye(4), tmp_path / "b.e57")
    cloud = read_cloud(tmp_path / "b.e57")
    assert (cloud.points.tolist(), cloud.scanner.tolist()) == (
        [[10, 21, 5], [8, 20, 4]],
        [10, 20, 5],
    )
