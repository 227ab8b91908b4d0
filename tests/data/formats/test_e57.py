from dataclasses import replace

import laspy
import numpy as np
import pytest

from pointlk.data import InputError, common_unit, read_cloud, summarise, write_moved
from pointlk.data.formats import open_stream
from pointlk.data.rigid import move_points

pye57 = pytest.importorskip("pye57")
libe57 = pye57.libe57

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


@pytest.fixture
def make_e57(tmp_path):
    """A file of scans, each its columns and the rest of its tree. Integer columns have 12 bits."""
    from pointlk.data.formats.e57_tree import tree_of, write_vector

    def write(*scans, images=()):
        path = tmp_path / "made.e57"
        with pye57.E57(str(path), "w") as e57:
            file = e57.image_file
            for number, (columns, tree) in enumerate(scans):
                count = len(next(iter(columns.values())))
                columns = {
                    f"cartesian{axis}": np.arange(1.0, count + 1) for axis in "XYZ"
                } | columns
                prototype = {
                    name: libe57.IntegerNode(file, 0, 0, 4095)
                    if isinstance(values[0], int)
                    else 0.0
                    for name, values in columns.items()
                }
                codecs = libe57.VectorNode(file, True)
                points = libe57.CompressedVectorNode(file, tree_of(file, prototype), codecs)
                e57.data3d.append(tree_of(file, {"guid": str(number), "points": points, **tree}))
                write_vector(file, points, [{n: np.array(v) for n, v in columns.items()}], count)
            for image in images:
                e57.root["images2D"].append(tree_of(file, image))
        return path

    return write


def rewrite_xml(path, old, new):
    """In place, with the checksum that ends each page of 1,024 bytes."""
    data = path.read_bytes()
    content = b"".join(data[at : at + 1020] for at in range(0, len(data), 1024))
    assert old in content and len(new) <= len(old)
    content, pages = content.replace(old, new.ljust(len(old))), []
    for at in range(0, len(content), 1020):
        crc = 0xFFFFFFFF
        for byte in content[at : at + 1020]:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
        pages.append(content[at : at + 1020] + (crc ^ 0xFFFFFFFF).to_bytes(4, "big"))
    path.write_bytes(b"".join(pages))
    return path


def test_unflagged_zeros_are_dropped_before_the_pose(make_e57):
    columns = {f"cartesian{axis}": [0.0, 1.0, 0.0] for axis in "XYZ"}
    path = make_e57((columns, {"pose": {"translation": {"x": 5e5, "y": 0.0, "z": 0.0}}}))
    assert read_cloud(path).points.tolist() == [[500_001, 1, 1]]


def test_images_move_and_only_those_of_other_scans_stay_behind(make_e57, tmp_path, turn):
    scan = {"intensity": [0.5]}, {}
    images = [{"name": guid, "associatedData3DGuid": guid} for guid in "01"] + [{"name": "free"}]
    assert write_moved(make_e57(scan, scan, images=images), turn, tmp_path / "b.e57", scan=1) == []
    with pye57.E57(str(tmp_path / "b.e57")) as file:
        kept = [file.root["images2D"][at] for at in range(len(file.root["images2D"]))]
        assert [image["name"].value() for image in kept] == ["1", "free"]
        assert [image["pose/translation/x"].value() for image in kept] == [2e6, 2e6]


def test_a_prototype_with_no_value_within_its_limits_is_copied(make_e57, tmp_path):
    path = make_e57(({"intensity": [2.0, 3.0]}, {}))
    data = path.read_bytes()
    content = b"".join(data[at : at + 1020] for at in range(0, len(data), 1024))
    old = content[content.index(b"<cartesianZ") : content.index(b"</prototype>")]
    new = b'<cartesianZ type="Float"/><intensity type="Float" minimum="1"/>'
    write_moved(rewrite_xml(path, old, new), np.eye(4), tmp_path / "b.e57")
    assert next(open_stream(tmp_path / "b.e57").chunks()).attributes["intensity"].tolist() == [2, 3]


def test_e57_is_in_metres_unless_the_user_says_otherwise(make_las, tmp_path):
    write_moved(make_las("a.las", 6, "EPSG:2227+6360"), np.eye(4), tmp_path / "b.e57")
    cloud, summary = read_cloud(tmp_path / "b.e57"), summarise(tmp_path / "b.e57")
    assert (summary["unit"], summary["z_unit"], len(summary["notes"])) == ("m", "m", 1)
    cloud = replace(cloud, points=cloud.points - cloud.points[0])
    assert [common_unit(cloud, cloud, unit) for unit in (None, "m", "ft")] == [1, 1, 0.3048]
    lost = write_moved(cloud, np.eye(4), tmp_path / "c.las")
    assert "the unit (m, where its CRS says us-ft)" in lost


def test_white_stays_white_in_every_scan(make_e57, tmp_path):
    def scan(values, white=None):
        channels = [f"color{name}" for name in ("Red", "Green", "Blue")]
        limits = {"colorLimits": {f"{name}Maximum": white for name in channels}} if white else {}
        return dict.fromkeys(channels, values), limits

    source = make_e57(scan([4095, 0]), scan([255, 51], 255), scan([1.0, 0.2], 1.0))
    for output, expected in (
        ("b.ply", [255, 0, 255, 51, 255, 51]),
        ("b.las", [65535, 0] + [65535, 13107] * 2),
    ):
        write_moved(source, np.eye(4), tmp_path / output)
        assert (
            next(open_stream(tmp_path / output).chunks()).attributes["green"].tolist() == expected
        )


def test_an_intensity_maps_alike_whichever_scan_is_picked(make_e57, tmp_path):
    limits = {"intensityLimits": {"intensityMinimum": -2048.0, "intensityMaximum": 2047.0}}
    source = make_e57(
        ({"intensity": [100.0, -2000.0]}, limits), ({"intensity": [100.0, 7.0]}, limits)
    )
    for scan in 0, 1:
        write_moved(source, np.eye(4), tmp_path / f"{scan}.las", scan=scan)
        las = laspy.read(tmp_path / f"{scan}.las")
        assert (las.intensity[0], las.raw_intensity[0]) == (round(2148 / 4095 * 65535), 100)


def test_standard_fields_keep_their_meaning_through_las(make_e57, tmp_path):
    columns = {"returnIndex": [0, 1], "returnCount": [2, 2], "isIntensityInvalid": [1, 0]}
    write_moved(make_e57((columns, {})), np.eye(4), tmp_path / "b.las")
    las = laspy.read(tmp_path / "b.las")
    assert (list(las.return_number), list(las.number_of_returns)) == ([1, 2], [2, 2])
    write_moved(tmp_path / "b.las", np.eye(4), tmp_path / "c.e57")
    found = next(open_stream(tmp_path / "c.e57").chunks()).attributes
    assert {name: found[name].tolist() for name in columns} == columns
