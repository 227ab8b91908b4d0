import json
import os
import sys

import numpy as np
import pytest

from pointlk.data import read_cloud, read_matrix
from pointlk.tools.benchmark import aligning, clock, launcher, machine, run, scans
from pointlk.tools.benchmark.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setitem(scans.SIZES, "small", scans.Size(step=3, stations=2, patience=60))
    return Bench(scans.Scans(tmp_path, "drift", "small", 0), tmp_path / "out", "cpu", 1)


def test_json_has_the_machine_and_a_row_for_each_job(pointlk, bench, monkeypatch):
    monkeypatch.setattr(run.files, "WRITTEN", {".laz": "las"})
    status, output, table = pointlk("benchmark", "--features=apply", "--sizes=small", "--json")
    result = json.loads(output)
    ours, floor = result["rows"]
    assert status == 0 and result["machine"]["cores"] == os.cpu_count()
    assert result["machine"]["versions"]["numpy"] == np.__version__
    assert (ours["size"], ours["feature"], ours["name"]) == ("small", "apply", ".laz")
    assert ours["command"].keys() == {"seconds", "cpu_seconds", "peak_mib"} and ours["python"]
    assert floor["python"] and not floor["command"] and floor["name"] in table


def test_every_format_holds_the_same_scan(bench):
    for suffix in ".pts", ".ptx", ".off", ".bin":
        count = len(read_cloud(bench.scans.source_as(suffix)).points)
        assert count == len(bench.scans.points[0]) > 1000


def test_only_a_pose_near_the_truth_is_right(bench):
    truth = read_matrix(bench.scans.matrix)
    assert bench.scans.is_right(truth)
    assert not bench.scans.is_right(truth + 0.2 * np.eye(4, k=3))
    assert not bench.scans.is_right(np.full((4, 4), np.nan))


def test_peers_that_are_not_installed_are_skipped(bench, monkeypatch):
    monkeypatch.setattr(aligning, "find_spec", lambda module: None)
    rows = list(aligning.other_tools(bench))
    assert len(rows) == 3 and all(row.note.startswith("skipped") for row in rows)


def test_a_command_that_fails_gets_no_time(bench):
    row = bench.time("info", command=["info", bench.out / "absent.laz"])
    assert row.command is None and "no such file" in row.note


def test_a_stalled_process_is_stopped_and_is_not_charged_our_memory():
    ballast = np.ones(2**25)
    process = clock.time_module("timeit", ["import time; time.sleep(60)"], limit=0.2)
    assert process.status is None and process.complaint == "no answer in 0.2 s"
    assert process.timing.peak_mib < ballast.nbytes / 2**20


@pytest.mark.parametrize("option", ["--features=fly", "--sizes=huge", "--sizes=full", "--kind=x"])
def test_what_cannot_be_timed_is_refused(pointlk, option):
    status, output, error = pointlk("benchmark", "--features=lk", option)
    assert (status, output, error.count("\n")) == (2, "", 1)


def test_it_needs_nothing_that_windows_lacks(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.delattr("os.sysconf", raising=False)
    launcher.main("20", sys.executable, "-c", "print(42)")
    status, output, _, timing = json.loads(capsys.readouterr().out)
    assert (status, output, timing[1:]) == (0, "42\n", [None, None])
    assert machine.describe_machine("cpu")["memory_gib"] == "unknown"
