import json
import subprocess
import sys

import pytest


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.pts").write_text("2\n500000.1234 2 3 7\nnan 0 0 7\n1\n4 -5 6 9\n")
    return tmp_path / "a.pts"


@pytest.fixture
def info(pointlk, path):
    def call(*options):
        status, output, _ = pointlk("info", path, *options)
        assert status == 0
        return output

    return call


def test_json_has_the_count_and_bounds_of_valid_points(info):
    summary = json.loads(info("--json"))
    assert (summary["points"], summary["records"], summary["scans"]) == (2, 3, 2)
    assert (summary["min"], summary["max"]) == ([4, -5, 3], [500000.1234, 2, 6])


def test_one_scan_can_be_picked(info):
    assert json.loads(info("--json", "--scan", "1"))["max"] == [4, -5, 6]


def test_the_table_shows_full_coordinates_and_lists_the_scans(info):
    table = info()
    assert "2 and 1 invalid" in table and "500000.1234 2.0000 6.0000" in table and "scan 1" in table


def test_help_and_info_load_no_slow_library(path):
    for arguments in ["--help"], ["info", path]:
        command = [sys.executable, "-X", "importtime", "-m", "pointlk.tools.cli", *arguments]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
        assert "typer" in loaded
        assert not loaded & {"torch", "numba", "scipy", "matplotlib", "open3d", "polars", "laspy"}


def test_several_files_are_shown_though_one_is_bad(pointlk, path):
    status, output, errors = pointlk("info", path, "gone.laz", path, "--json")
    assert (status, errors) == (2, "pointlk: gone.laz: no such file\n")
    assert [each["points"] for each in json.loads(output)] == [2, 2]
    assert pointlk("info", path, path)[1].count("\n\nfile ") == 1


def test_it_says_which_intensity_an_alignment_would_use(info):
    assert json.loads(info("--json"))["intensity"] == {"from": ["intensity"], "min": 7, "max": 9}
    assert "intensity  7 to 9, from intensity" in info()
    assert "shape alone" in info("--scan", "1")
