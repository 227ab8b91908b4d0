import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, summarise, write_moved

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
