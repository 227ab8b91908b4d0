import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pointlk.data import InputError, write_matrix, write_points
from pointlk.data.datasets.site import Limits, PosedPair, write_pairs
from pointlk.data.layouts import find_sites, read_site, read_sites
from pointlk.data.rigid import move_points

ALONG = {1: 0.0, 2: 40.0, 10: 20.0}  # station 10 stands between the others


def pose_of(station):
    """Site from scan, for a scan whose scanner is hundreds of metres from its origin."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("zx", [70 * station, 1], degrees=True).as_matrix()
    pose[:3, 3] = [ALONG[station], 0, 0] - pose[:3, :3] @ [131, 319, 14]
    return pose


def truth(source, target):
    return np.linalg.inv(pose_of(target)) @ pose_of(source)


def write_scans(folder, name="{}.las"):
    folder.mkdir(parents=True, exist_ok=True)
    near = np.random.default_rng(0).normal(size=(50, 3))
    for station in ALONG:
        write_points(folder / name.format(station), near + np.array([131, 319, 14]))


def rows_of(matrix, separator=" ", between="\n"):
    return between.join(separator.join(map(repr, row)) for row in matrix.tolist())


def official(scene, name="{}.las"):
    write_scans(scene / "1-RawPointCloud", name)
    write_scans(scene / "2-AlignedPointCloud", name)
    for source, target, file in (1, 10, "transformation.txt"), (2, 10, "transformation-GT.txt"):
        folder = scene / "3-GroundTruth" / f"{source}-{target}"
        folder.mkdir(parents=True)
        write_matrix(folder / file, truth(source, target))
        write_matrix(folder / "transformation-Dong2018.txt", np.eye(4))
    (folder / "transformation-Dong2018.txt").write_text("rotation and translation:\n1 0")
    return scene


def logged(scene):
    write_scans(scene / "PointCloud", "cloud_bin_{}.ply")
    text = f"10\t1\t3\n{rows_of(truth(1, 10), chr(9))}\n10 2 3\r\n{rows_of(truth(2, 10))}\n\n"
    (scene / "PointCloud" / "gt.log").write_text(text)
    (scene / "PointCloud" / "gt.info").write_text("10\t1\t3\n" + rows_of(np.eye(6)))
    return scene


def assert_pairs(site, expected, name="{}.las"):
    found = [(pair.source.name, pair.target.name) for pair in site.pairs]
    assert found == [(name.format(source), name.format(target)) for source, target in expected]
    for pair, stations in zip(site.pairs, expected, strict=True):
        np.testing.assert_allclose(pair.target_from_source, truth(*stations), atol=1e-9)


@pytest.mark.parametrize("name", ["{}.las", "F{:02}.LAS"])
def test_the_official_layout_gives_raw_scans_and_no_decoy(tmp_path, name):
    site = read_site(official(tmp_path / "11-Tunnel", name))
    assert_pairs(site, [(1, 10), (2, 10)], name)
    assert {pair.source.parent.name for pair in site.pairs} == {"1-RawPointCloud"}
    scanner = move_points(site.pairs[0].target_from_source, np.array([131, 319, 14]))
    assert np.linalg.norm(scanner - [131, 319, 14]) == pytest.approx(20)


def test_a_decoy_never_stands_in_for_missing_ground_truth(tmp_path):
    (official(tmp_path) / "3-GroundTruth/1-10/transformation.txt").unlink()
    with pytest.raises(InputError, match="1-10: has no ground truth"):
        read_site(tmp_path)


def test_a_station_with_two_files_is_not_guessed(tmp_path):
    write_scans(official(tmp_path) / "1-RawPointCloud", "{}_thinned.las")
    with pytest.raises(InputError, match=r"could be 1\.las or 1_thinned\.las"):
        read_site(tmp_path)


def test_a_log_names_the_target_first(tmp_path):
    [site] = read_sites(logged(tmp_path / "Tunnel"))
    assert site.name == "Tunnel"
    assert_pairs(site, [(1, 10), (2, 10)], "cloud_bin_{}.ply")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("10 1 3\n1 0 0 0\n0 1 0 0\n", "line 1 is not followed by 4 rows"),
        (rows_of(np.eye(4)), "line 1 should be three whole numbers"),
        ("10 1 3\n" + rows_of(np.diag([2, 2, 2, 1])), "line 1: .* scales by 2"),
        ("10 7 3\n" + rows_of(np.eye(4)), "no scan numbered 7"),
    ],
)
def test_a_faulty_log_is_refused(tmp_path, text, message):
    (logged(tmp_path) / "PointCloud/gt.log").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sites(tmp_path)


def test_scenes_are_found_through_links_and_chosen_by_name(tmp_path):
    root = tmp_path / "WHU-TLS"
    official(root / "11-Tunnel")
    official(root / "10-UndergroundExcavation")
    (root / "Park").symlink_to(logged(tmp_path / "elsewhere"))
    (root / "loop").symlink_to(root)

    def names(*scenes):
        return [site.name for site in read_sites(root, scenes)]

    assert names() == ["10-UndergroundExcavation", "11-Tunnel", "Park"]
    assert names("tunnel") == names("11-Tunnel") == ["11-Tunnel"]
    assert names("park", "Underground excavation") == ["10-UndergroundExcavation", "Park"]
    with pytest.raises(InputError, match=r"no scene 'Campus', only: 10-Under"):
        names("Campus")


def test_a_pair_list_takes_matrices_or_else_the_scans_poses(tmp_path):
    write_scans(tmp_path)
    write_matrix(tmp_path / "m.txt", truth(2, 1))
    (tmp_path / "Pairs.CSV").write_text("source,target,matrix\n2.las,1.las,m.txt\n1.las,10.las\n")
    with pytest.raises(InputError, match=r"1\.las and 10\.las have no true pose"):
        read_site(tmp_path)
    (tmp_path / "poses").mkdir()
    for station in 1, 10:
        write_matrix(tmp_path / f"poses/{station}.txt", pose_of(station))
    site = read_site(tmp_path)
    assert_pairs(site, [(2, 1), (1, 10)])
    assert {tmp_path / name for name in ("m.txt", "Pairs.CSV", "poses/1.txt")} < set(site.files)
    [site] = read_sites((tmp_path / "Pairs.CSV").rename(tmp_path / "hard ones.txt"))
    assert_pairs(site, [(2, 1), (1, 10)])


@pytest.mark.parametrize(
    ("label", "rows", "separator", "decimal"),
    [("{:02}.las", 4, ",", "."), ("{}", 3, " ", "."), ("{:02}", 4, ";", ",")],
)
def test_poses_pair_each_scan_with_its_neighbours(tmp_path, label, rows, separator, decimal):
    write_scans(tmp_path, "{:02}.las")
    lines = [
        label.format(station)
        + separator
        + rows_of(pose_of(station)[:rows], separator, separator).replace(".", decimal)
        for station in ALONG
    ]
    (tmp_path / "poses.csv").write_text("\n".join(["Stations, day 2", *lines]))
    assert_pairs(read_site(tmp_path), [(10, 1), (10, 2)], "{:02}.las")


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["", ""], "needs a scan's name"), (["1", "1"], "two poses"), (["1", "3"], "named '3'")],
)
def test_poses_must_name_each_scan_once(tmp_path, labels, message):
    write_scans(tmp_path)
    rows = [f"{label} {rows_of(pose_of(1), between=' ')}" for label in labels]
    (tmp_path / "poses.txt").write_text("\n".join(rows))
    with pytest.raises(InputError, match=message):
        read_site(tmp_path)


def test_pairs_and_limits_in_json(tmp_path):
    write_pairs(
        tmp_path, [PosedPair(tmp_path / "2.las", tmp_path / "1.las", truth(2, 1), 0.4, False)]
    )
    (tmp_path / "site.json").write_text('{"max_metres": 0.3, "voxels": [1]}', "utf-8-sig")
    site = read_site(tmp_path)
    assert_pairs(site, [(2, 1)])
    assert (site.pairs[0].overlap, site.pairs[0].solvable) == (0.4, False)
    assert site.limits == Limits(0.5, 0.3)


ROW = {"source": "a.las", "target": "b.las", "transform": np.eye(4).tolist()}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pairs.json", ROW, "a list of pairs"),
        ("pairs.json", [ROW, {"source": "a.las"}], "pair 2 needs"),
        ("pairs.json", [ROW | {"overlap": "40%"}], "from 0 to 1"),
        ("pairs.json", [ROW | {"solvable": "no"}], "true or false"),
        ("pairs.json", [ROW | {"transform": [1, 2]}], "pair 1: the matrix must be 4x4"),
        ("site.json", {"max_metres": "0,1"}, "max_metres must be a number above 0"),
        ("site.json", {"max_meters": 0.1}, "no limit 'max_meters'"),
    ],
)
def test_faulty_json_is_refused(save, name, content, message):
    save("pairs.json", json.dumps([ROW]))
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_site(save(name, json.dumps(content)).parent)


def test_scans_without_poses_are_no_site(tmp_path):
    write_scans(tmp_path)
    with pytest.raises(InputError, match="found no scans with true poses"):
        find_sites(tmp_path)


def test_folders_of_scans_are_sites_only_when_asked_for(tmp_path):
    official(tmp_path / "11-Tunnel")
    write_scans(tmp_path / "monday")
    (tmp_path / "notes.txt").write_text("wet floor")
    assert [site.name for site in read_sites(tmp_path)] == ["11-Tunnel"]
    posed, bare = read_sites(tmp_path, unposed=True)
    assert (len(posed.pairs), bare.name, bare.pairs) == (2, "monday", [])
    assert [path.name for path in bare.scans] == ["1.las", "2.las", "10.las"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "must hold an object"),
        ({"1.las": [[1, 2]]}, "1.las: the matrix must be 4x4"),
        ({"all.e57#1": np.eye(4).tolist()}, "a site needs a file for each"),
        ({"7.las": np.eye(4).tolist()}, "holds no scan named '7.las'"),
    ],
)
def test_a_faulty_poses_json_is_named(tmp_path, content, message):
    write_scans(tmp_path)
    (tmp_path / "poses.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        read_sites(tmp_path)
