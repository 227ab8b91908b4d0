"""The output folder as a job, week after week."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from pointlk.data import InputError, read_cloud, write_matrix, write_points
from pointlk.data.formats import open_stream
from pointlk.data.rigid import move_points
from pointlk.data.simulation import simulate
from pointlk.registration import survey as surveys
from pointlk.registration.survey import job

FIRST, SECOND = ["st8.ply", "st9.ply"], ["st10.ply", "week2/st8.ply"]


@pytest.fixture(scope="module")
def site():
    stations = simulate("drift", 0, stations=4, step=1.0, spacing=5)
    return dict(zip(FIRST + SECOND, stations, strict=True))


@pytest.fixture(scope="module")
def first_week(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, station in site.items():
        (week := folder / ("week1" if name in FIRST else "week2")).mkdir(exist_ok=True)
        write_points(week / Path(name).name, station.points, station.intensity)
    surveys.survey(folder / "week1", job=folder / "job")
    return folder


@pytest.fixture
def survey(first_week, tmp_path, monkeypatch, pointlk):
    """Runs the command on a copy of the first week's job, which has moved with its scans."""
    monkeypatch.chdir(shutil.copytree(first_week, tmp_path / "moved"))
    record = Path("job/survey.json")
    record.write_text(record.read_text().replace(str(first_week), "/gone"))
    monkeypatch.setattr("pointlk.tools.surveying.report._site_plots", lambda *_: None)  # slow
    return partial(pointlk, "survey", "-o", "job")


def poses():
    return json.loads(Path("job/poses.json").read_text())


def worst(site, frame="st8.ply"):
    return max(np.abs(pose - site[n].pose_in(site[frame])).max() for n, pose in poses().items())


def test_new_scans_are_added_and_placed_stations_stay_exactly(survey, site):
    before = poses()
    shutil.rmtree("job/resume")
    Path("week2/broken.laz").write_bytes(b"LASF")
    Path("week2/control.csv").write_text("A,1.5,2.5,3.5")
    code, out, _ = survey("week2")
    assert code == 3 and "broken.laz is unplaced: it cannot be read" in out and "--remove" in out
    assert (
        poses().keys() == site.keys() and poses().items() >= before.items() and worst(site) < 0.01
    )
    Path("week2/broken.laz").unlink()
    second = poses()
    result = json.loads(survey("week2", "week1", "--json")[1])
    assert result["passes"] and result["alignments_made"] == 0 and poses() == second

    assert "--readjust makes it so" in survey("--reference", "st9.ply")[2] and poses() == second
    assert (
        survey("--readjust")[0] == 0
        and poses() != second
        and poses()["st8.ply"] == before["st8.ply"]
    )
    assert survey("--readjust", "--reference", "st9.ply")[0] == 0 and worst(site, "st9.ply") < 0.01

    code, out, _ = survey("--tolerance-mm", "0.001")
    assert code == 3 and "FAIL" in out and "verdict good" not in Path("job/report.html").read_text()
    assert survey()[0] == 3 and survey("--tolerance-mm", "10")[0] == 0


def test_a_station_outlives_its_scan_and_finds_it_again(survey):
    before = poses()
    Path("week1").rename("archive")
    code, out, _ = survey()
    assert code == 0 and "st9.ply keeps its pose" in out and "1 used" in out and poses() == before
    shutil.rmtree("job/resume")
    assert survey()[0] == 0 and poses() == before
    assert "needs the file of st8.ply" in survey("--merged", "all.ply")[2]
    Path("archive/st9.ply").rename("archive/renamed.ply")
    assert "keeps its pose" not in survey("archive")[1] and poses() == before


def test_links_are_disabled_forced_and_picked(survey, site):
    def outcomes():
        return [
            link["outcome"] for link in json.loads(Path("job/survey.json").read_text())["links"]
        ]

    before = poses()
    assert survey("--disable-link", "st8.ply,st9.ply")[0] == 0 and poses() == before
    code, out, _ = survey("--readjust")
    assert code == 3 and "--reset-link" in out and not outcomes() and len(poses()) == 1
    assert survey("--reset-link", "st9.ply,st8.ply")[0] == 0 and np.allclose(
        *(p["st9.ply"] for p in (before, poses()))
    )

    Path("tube").mkdir()
    tube = simulate("blank", 0, step=1.2, stains=0)
    for name, station in zip("ab", tube, strict=True):
        write_points(f"tube/{name}.ply", station.points)
    code, out, _ = survey("tube", "-o", "blank")
    assert code == 3 and "b.ply is unplaced" in out and "--picks" in out
    assert "rests on a forced link" in survey("-o", "blank", "--force-link", "a.ply,b.ply")[1]
    places = tube[1].points[:: len(tube[1].points) // 5]
    pairs = np.c_[places, move_points(tube[1].pose_in(tube[0]), places)]
    np.savetxt("picks.csv", pairs, delimiter=",")
    options = "--reset-link", "a.ply,b.ply", "--picks", "b.ply,a.ply,picks.csv", "--readjust"
    assert survey("-o", "blank", *options)[0] == 0
    found = json.loads(Path("blank/poses.json").read_text())["b.ply"]
    assert np.allclose(found, tube[1].pose_in(tube[0]), atol=0.02)


def test_a_job_starts_from_a_map(survey, site):
    on_grid = np.eye(4)
    on_grid[:3, 3] = 494_400, 4_877_400, 130
    parts = [move_points(on_grid @ site[name].site_from_scan, site[name].points) for name in FIRST]
    write_points("map.laz", np.vstack(parts))
    code, out, _ = survey("week2/st10.ply", "--map", "map.laz", "-o", "mapped")
    found = json.loads(Path("mapped/poses.json").read_text())
    assert code == 0 and "in the frame of map.laz" in out and found["map.laz"] == np.eye(4).tolist()
    assert np.allclose(found["st10.ply"], on_grid @ site["st10.ply"].site_from_scan, 0, 0.01)
    assert ">~4944" in Path("mapped/report.html").read_text()  # a map has no scanner


def test_a_folder_of_the_first_release_opens_whole_and_grows(survey, site):
    """Its layout is spelled out here. It was run in the folder above it."""
    shutil.rmtree("job")
    Path("job/matrices").mkdir(parents=True)
    old = {name: site[name].pose_in(site["st8.ply"]).tolist() for name in FIRST}
    stations = [
        {
            "name": n,
            "path": f"week1/{n}",
            "scan": None,
            "pose": p,
            "position": [0, 0, 0],
            "note": None,
        }
        for n, p in old.items()
    ]
    link = {"source": "st9.ply", "target": "st8.ply", "basis": "search", "outcome": "used"}
    link |= {"reason": "", "transform": old["st9.ply"], "overlap": 0.7, "rms_mm": 2.5}
    record = {
        "format_version": 1,
        "reference": "st8.ply",
        "stations": stations,
        "links": [link | {"correction_mm": 0.0, "correction_mdeg": 0.0}],
        "loops": [],
        "alignments_made": 1,
        "alignments_reused": 0,
        "settings": {"model": "m", "levelled": False, "metres_per_unit": 1, "voxel_metres": 0.2},
        "matrix_files": {name: name.replace("ply", "txt") for name in FIRST},
    }
    Path("job/survey.json").write_text(json.dumps(record))
    Path("job/poses.json").write_text(json.dumps(old))
    write_matrix("job/matrices/st9.txt", np.array(old["st9.ply"]))
    Path("week1/st8.ply").unlink()
    code, out, _ = survey("week2/st10.ply")
    assert code == 0 and "2 used" in out and poses().items() >= old.items() and worst(site) < 0.01

    Path("job/survey.json").write_text(json.dumps(record | {"format_version": 3}))
    assert "newer pointlk" in survey("week2", "--overwrite")[2]


def test_a_crash_or_a_second_run_loses_nothing(survey, monkeypatch):
    def crash(*arguments):
        raise KeyboardInterrupt

    before, stale = poses(), surveys.Job.open("job")
    for step in "_write_json", "write_matrix":
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(job, step, crash)
            surveys.survey("week2/st10.ply", job="job")
        assert poses() == before
    assert survey()[0] == 0 and len(poses()) == 3 and poses().items() >= before.items()
    with pytest.raises(InputError, match="another run"):
        stale.save(stale.survey)


def test_the_merged_cloud_keeps_values_stations_and_set_ups(survey, site):
    station = site["st9.ply"]
    colours = np.tile([10, 200, 30], (len(station.points), 1))
    rows = np.c_[station.points, 2000 * station.intensity, colours]
    np.savetxt(
        "st9.xyz", rows, "%.4f %.4f %.4f %d %d %d %d", header="x y z intensity red green blue"
    )
    assert survey("st9.xyz", "--remove", "st9.ply", "--merged", "all.laz", "--crs", "32633")[0] == 0
    stream = open_stream(Path("all.laz"))
    (chunk,) = stream.chunks()
    values, second = chunk.attributes, chunk.attributes["point_source_id"] == 2
    assert set(values["point_source_id"]) == {1, 2} and "33N" in stream.crs.name
    assert set(values["green"][second]) == {200 * 257} and not values["green"][~second].any()
    nearest = KDTree(site["st8.ply"].points).query(chunk.points[~second])[1]
    assert (
        np.median(abs(values["intensity"][~second] / 65535 - site["st8.ply"].intensity[nearest]))
        < 1e-3
    )

    assert survey("--merged", "all.e57")[0] == 0
    assert np.allclose(open_stream(Path("all.e57")).poses[1], poses()["st9.xyz"], atol=1e-9)
    assert b"st9.xyz" in Path("all.e57").read_bytes()
    moved = move_points(np.array(poses()["st9.xyz"]), station.points)
    assert KDTree(moved).query(read_cloud("all.e57", 1).points)[0].max() < 0.02


def test_control_is_read_from_its_file_and_a_blunder_is_printed(survey, site):
    rows = [[name, *site[name].site_from_scan[:3, 3]] for name in site]
    rows[2][3] += 0.25
    lines = [f"{name};{north:.4f};{east:.4f};{up:.4f}" for name, east, north, up in rows]
    Path("c.csv").write_text(
        "\n".join(["Point;N;E;H", *lines]).replace(".", ",").replace(",ply", ".ply")
    )
    code, out, _ = survey("week2", "--control", "c.csv", "--readjust")
    assert code == 0 and "control point st10.ply is a blunder" in out
    assert all(np.allclose(p, site[name].site_from_scan, atol=0.01) for name, p in poses().items())
    assert ">blunder</td>" in Path("job/report.html").read_text()


def test_any_executor_gives_the_same_poses(survey):
    with ThreadPoolExecutor(2) as threads:
        shared = surveys.survey("week1", executor=threads)
    assert np.allclose(shared.poses["st9.ply"], poses()["st9.ply"], rtol=0, atol=1e-6)


def test_a_cluster_gives_the_same_poses_though_a_worker_is_killed(survey):
    distributed = pytest.importorskip("distributed")

    class Kill(distributed.WorkerPlugin):
        """Ends the process that is the first to start a third task."""

        def __init__(self, flag):
            self.flag, self.started = flag, 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 3 and not self.flag.exists():
                self.flag.touch()
                os._exit(1)

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        cluster.get_client() as client,
    ):
        client.register_plugin(Kill(Path("killed").absolute()))
        assert survey("week1", "-o", "shared", "--scheduler", cluster.scheduler_address)[0] == 0
    found = json.loads(Path("shared/poses.json").read_text())
    assert Path("killed").exists() and np.allclose(found["st9.ply"], poses()["st9.ply"], 0, 1e-6)
