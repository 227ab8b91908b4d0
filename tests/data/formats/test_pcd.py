import struct

import lzf
import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, summarise, write_moved, write_points

HEADER = (
    "# .PCD v.7\nVERSION .7\nFIELDS x y z _ echo\nSIZE 4 4 4 1 2\nTYPE F F F U U\nCOUNT 1 1 1 4 2\n"
    "WIDTH 2\nHEIGHT 2\nVIEWPOINT 1 2 4 1 0 0 0\nPOINTS 4\nDATA "
)
RECORDS = np.array(
    [(x, 2 * x, 3 * x, [0] * 4, [7, 8]) for x in (1, np.nan, 2, 3)], "<f4,<f4,<f4,(4,)u1,(2,)<u2"
)


def body(encoding):
    if encoding == "ascii":
        return "".join(f"{x}\t{y}\t{z}\t0 0 0 0 7 8\n" for x, y, z, *_ in RECORDS).encode()
    if encoding == "binary":
        return RECORDS.tobytes()
    columns = b"".join(RECORDS[name].tobytes() for name in RECORDS.dtype.names)
    packed = lzf.compress(columns, 200)
    return struct.pack("<II", len(packed), len(columns)) + packed


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_an_organised_cloud_keeps_its_grid(save, tmp_path, turn, encoding):
    data = f"{HEADER}{encoding}\n".encode() + body(encoding)
    cloud = read_cloud(save("a.pcd", data))
    assert cloud.points.tolist() == [[1, 2, 3], [2, 4, 6], [3, 6, 9]]
    assert cloud.scanner.tolist() == [1, 2, 4]
    poses, doubles = write_moved(cloud, turn, tmp_path / "b.pcd")
    assert poses == "scanner poses" and "open3d.io reads as zeros" in doubles
    header, _, records = (tmp_path / "b.pcd").read_bytes().partition(b"DATA binary\n")
    assert b"SIZE 8 8 8 2\nTYPE F F F U\nCOUNT 1 1 1 2\nWIDTH 2\nHEIGHT 2\n" in header
    assert b"VIEWPOINT 0 0 0 1 0 0 0\n" in header
    assert "the grid of rows and columns" in write_moved(cloud, turn, tmp_path / "b.ply")
    assert np.frombuffer(records, "(3,)<f8,(2,)<u2")["f1"].tolist() == [[7, 8]] * 4
    with pytest.raises(InputError, match="promises 400,000,000 points"):
        read_cloud(save("c.pcd", data.replace(b"POINTS 4", b"POINTS 400000000")))


def test_a_local_cloud_is_float32_as_pcl_needs(tmp_path, utm_points):
    local = utm_points - utm_points.mean(axis=0)
    write_points(tmp_path / "a.pcd", local)
    cloud = read_cloud(tmp_path / "a.pcd")
    assert b"SIZE 4 4 4\n" in (tmp_path / "a.pcd").read_bytes()
    assert np.abs(cloud.points - local).max() < 1e-5 and cloud.scanner is None


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("POINTS 4", "POINTS 3", "counts 3 points, but the file holds"),
        ("1 4 2", "1 4 400000000", "400,000,007 values"),
        ("COUNT 1", "COUNT 2", "x, y and z must|truncated"),
        ("SIZE 4", "SIZE 400000000", "no number is of TYPE 'F' and SIZE"),
        ("1 2 4 1 0", "1 2 nan 1 0", "VIEWPOINT"),
    ],
)
def test_a_header_at_odds_with_the_points_is_refused(save, encoding, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(
            save("a.pcd", f"{HEADER.replace(old, new)}{encoding}\n".encode() + body(encoding))
        )


def test_the_zeros_that_pcl_pads_with_are_no_points(save):
    path = save("a.pcd", f"{HEADER}binary\n".encode() + body("binary") + bytes(4000))
    assert summarise(path)["records"] == 4


def test_a_viewpoint_at_map_coordinates_is_an_offset(save, tmp_path):
    text = HEADER.replace("1 2 4 1", "500000 5400000 300 1") + "ascii\n" + body("ascii").decode()
    write_moved(save("a.pcd", text), np.eye(4), tmp_path / "b.pcd")
    for name in "a.pcd", "b.pcd":
        cloud = read_cloud(tmp_path / name)
        assert cloud.points[0].tolist() == [500_001, 5_400_002, 303] and cloud.scanner is None
    assert "offset" in summarise(tmp_path / "a.pcd")["notes"][0]


def test_attributes_are_float32_but_times_are_not(save, tmp_path):
    text = "x y z nx ny nz depth time\n0.5 0.1 0.2 0.6 0.8 0 0.1 0.1\n250.5 2 1 0 0.6 0.8 0.3 9.1\n"
    assert write_moved(save("a.xyz", text), np.eye(4), tmp_path / "b.pcd") == []
    assert b"SIZE 4 4 4 4 4 4 4 8\n" in (tmp_path / "b.pcd").read_bytes()
