import json
import os
import re
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pointlk.data import InputError, read_cloud, read_matrix
from pointlk.tools.benchmark import aligning, clock, launcher, machine, run, scans, surveying
from pointlk.tools.benchmark.bench import Bench


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setitem(scans.SIZES, "small", scans.Size(step=3, stations=2, patience=60))
    return Bench(scans.Scans(tmp_path, "drift", "small", 0), tmp_path / "out", "cpu", 1)


@pytest.fixture
def commands(monkeypatch):
    """The commands that would have run, for tests of what the Python calls give."""
    given = []

    def record(module, arguments, environment):
        given.append(arguments)
        return finished(1)

    monkeypatch.setattr("pointlk.tools.benchmark.bench.time_module", record)
    return given


def finished(seconds, peak_mib=100, status=0):
    return clock.Finished(status, "", "", clock.Timing(seconds, 2 * seconds, peak_mib))


def test_json_has_the_machine_and_a_row_for_each_job(pointlk, bench, monkeypatch):
    monkeypatch.setattr(run.files, "WRITTEN", {".laz": "las"})
    options = "--features=apply", "--sizes=small", "--repeats=2", "--json"
    status, output, table = pointlk("benchmark", *options)
    result = json.loads(output)
    ours, floor = result["rows"]
    assert status == 0 and result["machine"]["cores"] == os.cpu_count()
    assert result["machine"]["versions"]["numpy"] == np.__version__
    assert (ours["size"], ours["feature"], ours["name"]) == ("small", "apply", ".laz")
    assert ours["command"].keys() == {"seconds", "cpu_seconds", "peak_mib", "runs"}
    assert ours["command"]["runs"] == ours["python"]["runs"] == 2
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


def test_a_job_that_the_site_does_not_suit_is_skipped(bench):
    def refuse():
        raise InputError("no surface in common")

    assert bench.time("compare", refuse).note == "skipped: no surface in common"


def test_a_refusal_is_timed_and_named(bench, monkeypatch):
    refused = finished(3, status=3)
    monkeypatch.setattr("pointlk.tools.benchmark.bench.time_module", lambda *_, **__: refused)
    row = bench.time("align", command=["align"])
    assert (row.command.seconds, row.note) == (3, "not aligned")


@pytest.mark.parametrize(
    ("runs", "status", "timing"),
    [
        ([(9, 100), (1, 300), (2, 100), (4, 100), (3, 100), (50, 900)], 0, (3, 6, 300, 5)),
        ([(40,), (30,), (1,)], 0, (35, 70, 100, 2)),  # a minute is enough
        ([(1,), (7, 100, 2), (1,)], 2, (7, 14, 100, 1)),  # no median hides a failure
    ],
)
def test_processes_give_median_times_and_the_greatest_peak(runs, status, timing):
    process = clock.time_processes(iter([finished(*run) for run in runs]).__next__, 5, good=[0])
    assert (process.status, process.timing) == (status, clock.Timing(*timing))


def test_hard_pairs_come_with_intensity_and_a_wrong_pose_is_named(bench, commands, monkeypatch):
    def accept(source, target, device):
        assert np.ptp(source.intensity) and np.ptp(target.intensity)
        return SimpleNamespace(status="aligned", transform=np.eye(4))

    monkeypatch.setattr(aligning, "align", accept)
    assert [row.note for row in aligning.by_intensity(bench)] == ["wrong"] * 3
    assert [row.note for row in aligning.refusals(bench)] == ["wrongly accepted"] * 3
    assert len({source.read_bytes() for _, source, *_ in commands}) == 6


def test_control_puts_every_station_on_the_grid(bench, commands, monkeypatch):
    monkeypatch.setitem(scans.SIZES, "small", scans.SIZES["small"]._replace(step=1))
    (row,) = surveying.with_control(replace(bench, repeats=0))
    assert float(re.fullmatch(r"2 placed, the worst (.*) mm off", row.note)[1]) < 3
    assert "--control" in commands[0]


def test_the_help_names_every_feature(pointlk):
    words = re.findall(r"[\w-]+", pointlk("benchmark", "--help")[1])
    assert set(run.FEATURES) <= set(words)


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
