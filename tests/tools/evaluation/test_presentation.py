import csv
from pathlib import Path

import numpy as np
import pytest

from pointlk.data import Cloud
from pointlk.data.datasets.site import Limits, PosedPair, Site
from pointlk.tools.evaluation.curves import recall_by_overlap, recall_figure
from pointlk.tools.evaluation.pose_check import PoseCheck
from pointlk.tools.evaluation.records import write_csv
from pointlk.tools.evaluation.run import Method, ScoredPair
from pointlk.tools.evaluation.scoring import PoseError, Trial
from pointlk.tools.evaluation.sheet import Sheet
from pointlk.tools.evaluation.tables import report_lines
from pointlk.tools.viewing.plots import PAPER

AWKWARD = "=1+[red]$\\oops$\x1b[2J"
METHOD = Method("_$\\oops$.safetensors")


@pytest.fixture
def scored():
    def pair(overlap, mdeg, mm):
        posed = PosedPair(Path("a.las"), Path("b.las"), np.eye(4), overlap)
        trial = Trial("aligned", (), Limits(), True, np.eye(4), PoseError(mdeg, mm, mm), 1.0)
        return ScoredPair(Site(AWKWARD, [posed]), posed, PoseCheck("fits"), {METHOD: trial})

    return [pair(0.12, 5, 2000), pair(0.18, 5, 20), pair(1.0, 50, 2), pair(None, 50, 2)]


def test_curves_step_at_the_errors(scored):
    turn, shift, _ = (axes.lines[0].get_data() for axes in recall_figure(scored).axes)
    assert np.interp([1, 10, 100], *turn).tolist() == [0, 0.5, 1]
    assert np.interp([1, 10, 100, 5000], *shift).tolist() == [0, 0.5, 0.75, 1]
    np.testing.assert_allclose(recall_by_overlap(scored, METHOD), [[0.15, 1], [0.5, 1], [2, 1]])


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(scored, tmp_path):
    write_csv(tmp_path / "pairs.csv", scored)
    rows = list(csv.DictReader((tmp_path / "pairs.csv").read_text().splitlines()))
    assert [row["scene"] for row in rows] == ["'" + AWKWARD] * 4
    assert [float(row["centre_mm"]) for row in rows] == [2000, 20, 2, 2]
    assert report_lines(scored)[1].startswith("=1+[red]$\\oops$?[2J  a.las > b.las")


def test_names_stay_text_in_pictures(scored):
    sheet, cloud = Sheet(), Cloud(np.random.default_rng(0).normal(size=(200, 3)))
    for each in scored[:2]:
        sheet.add(each, cloud, cloud)
    panels, curves = sheet.figure(PAPER), recall_figure(scored)
    for figure in panels, curves:
        figure.draw_without_rendering()  # raises if a name is taken for mathematics
    assert [axes.get_title().splitlines()[2] for axes in panels.axes] == [
        "wrong: 5.0 mdeg, 2,000.0 mm",
        "right: 5.0 mdeg, 20.0 mm",
    ]
    assert curves.legends[0].get_texts()[0].get_text() == str(METHOD)
