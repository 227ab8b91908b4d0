"""Input that no rigid pose can align is refused with its cause."""

import re
from pathlib import Path

import numpy as np
import pytest

from pointlk.registration import Reason, align

CASES = Path(__file__).parents[3] / "shared/data/cases"


@pytest.mark.parametrize("kind", ["hall", "drift", "sprayed", "workings"])
@pytest.mark.parametrize("mirror", [np.eye(3)[[1, 0, 2]], np.diag([-1, 1, 1])], ids=["yx", "-x"])
def test_a_mirrored_scan_is_named(scanned, kind, mirror):
    case = scanned(kind)
    result = align(case.source @ mirror, case.target)
    assert (result.status, result.reason_codes[0]) == ("failed", Reason.MIRRORED)
    assert np.linalg.det(result.transform) == pytest.approx(1)


@pytest.mark.skipif(not CASES.is_dir(), reason="the sample files are absent")
def test_a_nearly_symmetric_hall_is_not_aligned_with_its_mirror_image():
    result = align(CASES / "hall_mirrored.laz", CASES / "hall.laz")
    assert result.status == "failed"
    assert "mirror image fits better" in result.reasons[0]


@pytest.mark.parametrize(("ours", "theirs", "larger"), [(1000, 1, "source"), (1, 100, "target")])
def test_unlike_units_are_named(scanned, ours, theirs, larger):
    case = scanned("drift", step=1.0)
    result = align(ours * case.source, theirs * case.target)
    assert result.reason_codes[0] is Reason.SIZES_DIFFER
    assert result.reasons[0].startswith(f"the {larger} is about {ours * theirs:,} times")


@pytest.mark.parametrize(
    ("kind", "scale"), [("drift", 1.015), ("sprayed", 1.01), ("workings", 0.99)]
)
def test_a_scan_of_another_scale_is_refused(scanned, kind, scale):
    case = scanned(kind)
    result = align(scale * case.source, case.target)
    assert (result.status, result.reason_codes[0]) == ("failed", Reason.SCALES_DIFFER)
    share, size = re.search(r"at least (.*)% (\w+)", result.reasons[0]).groups()
    assert 0.3 < float(share) / (100 * abs(scale - 1)) <= 1
    assert size == ("larger" if scale > 1 else "smaller")


def test_a_map_projections_scale_is_borne(scanned):
    case = scanned("drift")
    case.check(align(0.9996 * case.source, case.target), length=0.005)


def test_flat_ground_is_named(rng):
    ground = rng.uniform(-20, 20, (2, 30_000, 3)) * [1, 1, 0.0005]
    assert align(*ground).reason_codes[0] is Reason.FLAT


def test_outlines_without_heights_are_named(rng):
    angles = rng.uniform(0, 2 * np.pi, (2, 5000))
    outlines = np.stack(
        [np.cos(angles) * (9 + np.sin(3 * angles)), 4 * np.sin(angles), 0 * angles], -1
    )
    assert align(*outlines).reason_codes[0] is Reason.NO_HEIGHTS
