"""The ways in which a caller gives intensity, or turns it off."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from pointlk.data import Cloud, InputError, write_points
from pointlk.registration import align, api, as_cloud
from pointlk.registration.inputs import as_clouds


@pytest.fixture
def points(rng):
    return rng.random((100, 3))


def test_values_stay_with_their_points(points):
    values = torch.tensor(points[:, 0])
    points[::3, 1] = np.nan
    for cloud in as_clouds(points, Cloud(points), (values, values[:, None])):
        assert len(cloud.points) == 66
        assert cloud.intensity == pytest.approx(cloud.points[:, 0])


def test_colours_give_their_brightness(points):
    expected = pytest.approx(points @ [0.299, 0.587, 0.114], abs=1e-6)
    assert as_cloud(points, "source", points).intensity == expected
    assert as_cloud(SimpleNamespace(points=points, colors=points), "source").intensity == expected
    assert as_cloud(SimpleNamespace(points=points, colors=[]), "source").intensity is None


def test_gaps_are_filled_in_a_copy_and_a_constant_is_none(points):
    values = np.float32([np.nan, *range(99)])
    assert as_cloud(Cloud(points, intensity=values), "source").intensity[0] == 49
    assert np.isnan(values[0])
    assert as_cloud(points, "source", np.ones(100)).intensity is None


@pytest.mark.parametrize(
    ("intensity", "complaint"),
    [
        ((np.ones(100), np.ones(99)), r"the target: .* shape \(100,\), or \(100, 3\)"),
        (("bright", True), "the source: its intensity is not an array of numbers"),
        (np.ones(100), "True, False, or"),
        (None, "True, False, or"),
    ],
)
def test_what_does_not_fit_is_refused(points, intensity, complaint):
    with pytest.raises(InputError, match=complaint):
        align(points, points, intensity=intensity)


def test_it_reaches_the_prepared_scans_unless_turned_off(scanned, tmp_path, monkeypatch, pointlk):
    case, lit, honest = scanned("drift", step=1.5), [], api.align_prepared

    def watched(pair, *rest):
        lit.append([scan.intensity is not None for scan in (pair.source, pair.target)])
        return honest(pair, *rest)

    monkeypatch.setattr(api, "align_prepared", watched)
    values, path = (case.source[:, 2] + 9, case.target[:, 2] + 9), tmp_path / "a.ply"
    write_points(path, case.target, values[1])
    case.align(intensity=values, stages=[])
    align(case.source, path, intensity=(values[0], True), stages=[])
    pointlk("align", path, path, "--stages", "none")
    align(Cloud(case.source, intensity=values[0]), path, intensity=False, stages=[])
    pointlk("align", path, path, "--stages", "none", "--no-intensity")
    assert lit == [[True, True]] * 3 + [[False, False]] * 2
