import struct

import lzf
import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, write_moved, write_points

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
    assert write_moved(cloud, turn, tmp_path / "b.pcd") == []
    header, _, records = (tmp_path / "b.pcd").read_bytes().partition(b"DATA binary\n")
    assert b"SIZE 8 8 8 2\nTYPE F F F U\nCOUNT 1 1 1 2\nWIDTH 2\nHEIGHT 2\n" in header
    assert np.frombuffer(records, "(3,)<f8,(2,)<u2")["f1"].tolist() == [[7, 8]] * 4
    with pytest.raises(InputError, match="promises 400,000,000 points"):
        read_cloud(save("c.pcd", data.replace(b"POINTS 4", b"POINTS 400000000")))


def test_a_local_cloud_is_float32_as_pcl_needs(tmp_path, utm_points):
    local = utm_points - utm_points.mean(axis=0)
    write_points(tmp_path / "a.pcd", local)
    cloud = read_cloud(tmp_path / "a.pcd")
    assert b"SIZE 4 4 4\n" in (tmp_path / "a.pcd").read_bytes()
    assert np.abs(cloud.points - local).max() < 1e-5 and cloud.scanner is None
