import numpy as np
import pye57
import pytest
from pye57 import libe57

from pointlk.data import InputError, read_cloud, write_moved
from pointlk.data.rigid import move_points

FIRST = [[500_000, 5_400_001, 300], [499_998, 5_400_000, 301]]
SECOND = [[500_011, 5_400_000, 300], [500_010, 5_400_002, 301]]


@pytest.fixture
def stations(tmp_path):
    """Two posed scans, each with a no-return, and a photograph; written by pye57 alone."""
    columns = {
        "cartesianX": [1, 0, 0],
        "cartesianY": [0, 0, 2],
        "cartesianZ": [0, 0, 1],
        "cartesianInvalidState": [0, 2, 0],
        "rowIndex": [0, 1, 300],
        "columnIndex": [0, 5, 9],
    }
    data = {name: np.array(values) for name, values in columns.items()}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
        for x, rotation in (500_000, quarter_turn), (500_010, np.array([1, 0, 0, 0])):
            position = np.array([x, 5_400_000, 300])
            file.write_scan_raw(data, name=f"at {x}", rotation=rotation, translation=position)
        image, blob = libe57.StructureNode(file.image_file), libe57.BlobNode(file.image_file, 5)
        image.set("jpegImage", blob)
        file.root["images2D"].append(image)
        blob.write(np.arange(5, dtype=np.uint8), 0, 5)
    return tmp_path / "a.e57"


def test_poses_apply_and_a_scan_can_be_picked(stations):
    both, second = read_cloud(stations), read_cloud(stations, scan=1)
    assert np.abs(both.points - (FIRST + SECOND)).max() < 1e-8 and both.scanner is None
    assert second.points.tolist() == SECOND
    assert (second.scanner.tolist(), second.metres_per_unit) == ([500_010, 5_400_000, 300], 1)
    with pytest.raises(InputError, match="has no scan 2: it holds 2"):
        read_cloud(stations, scan=2)


def test_e57_to_e57_changes_only_the_poses(stations, tmp_path, turn):
    assert write_moved(stations, turn, tmp_path / "b.e57") == []
    with pye57.E57(str(stations)) as before, pye57.E57(str(tmp_path / "b.e57")) as after:
        for name, values in before.read_scan_raw(1).items():
            assert np.array_equal(after.read_scan_raw(1)[name], values)
        scan = after.read_scan(0)
        points = np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"])
        assert np.abs(points - move_points(turn, np.array(FIRST))).max() < 1e-6
        assert after.data3d[1]["name"].value() == "at 500010"
        assert after.root["images2D"][0]["jpegImage"].read_buffer().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("suffix", ["e57", "laz"])
def test_only_the_picked_scan_is_written(stations, tmp_path, suffix):
    write_moved(read_cloud(stations, scan=1), np.eye(4), tmp_path / f"b.{suffix}")
    assert np.abs(read_cloud(tmp_path / f"b.{suffix}").points - SECOND).max() < 1e-6


def test_a_rounded_rotation_is_applied_as_given(stations, tmp_path):
    matrix = np.eye(4)
    matrix[:2, :2] = [[0.707, -0.707], [0.707, 0.707]]
    assert write_moved(stations, matrix, tmp_path / "b.e57") == ["scan descriptions", "images"]
    expected = move_points(matrix, np.array(FIRST + SECOND))
    assert np.abs(read_cloud(tmp_path / "b.e57").points - expected).max() < 1e-6
