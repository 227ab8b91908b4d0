import runpy
from pathlib import Path

import pytest
import torch

from pointlk.backbones import Cells


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def plain():
    return runpy.run_path(str(Path(__file__).with_name("plain.py")))["PLAIN"]


@pytest.fixture(scope="session")
def objects():
    folder = Path(__file__).parents[3] / "shared/data/objects"
    if not folder.is_dir():
        pytest.skip("the object data sets are not here")
    return folder


@pytest.fixture
def make_cells():
    def make(faded=False, inputs=3, count=3, length=96, dtype=torch.float64):
        """Wavy sheets that reach past the rim. The second cell is a third padding."""
        points = 2 * torch.rand(count, length, inputs, dtype=dtype) - 1
        points[..., :2] *= 0.8
        points[..., 2] = 0.3 * (4 * points[..., 0]).sin() * (3 * points[..., 1] + 1).cos()
        present = torch.ones(count, length, dtype=torch.bool)
        present[1:2, ::3] = False
        return Cells(points, present, faded)

    return make
