import json

from typer.testing import CliRunner

from pointlk.tools.cli import app


def info(tmp_path, *options):
    path = tmp_path / "a.pts"
    path.write_text("2\n500000.1234 2 3 7\nnan 0 0 7\n1\n4 -5 6 9\n")
    result = CliRunner().invoke(app, ["info", str(path), *options])
    assert result.exit_code == 0
    return result.stdout


def test_json_has_the_count_and_bounds_of_valid_points(tmp_path):
    summary = json.loads(info(tmp_path, "--json"))
    assert (summary["points"], summary["records"], summary["scans"]) == (2, 3, 2)
    assert (summary["min"], summary["max"]) == ([4, -5, 3], [500000.1234, 2, 6])


def test_one_scan_can_be_picked(tmp_path):
    assert json.loads(info(tmp_path, "--json", "--scan", "1"))["max"] == [4, -5, 6]


def test_the_table_shows_full_coordinates_and_lists_the_scans(tmp_path):
    table = info(tmp_path)
    assert "2 and 1 invalid" in table and "500000.1234 2.0000 6.0000" in table and "scan 1" in table
