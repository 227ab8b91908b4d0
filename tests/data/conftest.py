from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "data"


@pytest.fixture
def samples():
    """Files written by other programs, kept beside the checkout."""
    if not SAMPLES.is_dir():
        pytest.skip("no sample files beside the checkout")
    return SAMPLES


@pytest.fixture
def utm_points():
    return np.random.default_rng(0).uniform(0, 80, (200, 3)) + np.array([500_000, 5_400_000, 300])


@pytest.fixture
def turn():
    """A rotation about two axes and a shift of UTM size, in numbers that are exact as decimals."""
    return np.array(
        [[0.8, -0.48, 0.36, 2e6], [0.6, 0.64, -0.48, 1e6], [0, 0.6, 0.8, -3e6], [0, 0, 0, 1]]
    )


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def make_las(tmp_path, utm_points):
    """A file written by laspy alone, on a centimetre grid."""

    def write(name, point_format=3, crs=None, edit=lambda las: None):
        las = laspy.create(point_format=point_format)
        las.header.scales, las.header.offsets = [0.01] * 3, [500_000, 5_400_000, 0]
        if crs:
            las.header.add_crs(pyproj.CRS(crs))
        las.xyz = utm_points
        las.intensity = np.arange(200) * 300
        las.classification = np.arange(200) % 7
        edit(las)
        las.write(tmp_path / name)
        return tmp_path / name

    return write
