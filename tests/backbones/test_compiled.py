import logging
import subprocess
import sys

import numpy as np
from numba.core import caching

from pointlk.backbones.ops import compiled
from pointlk.registration import align


def doubled(number):
    return 2 * number


def test_a_kernel_runs_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert compiled.kernel(doubled)(21) == 42


def test_compiling_is_announced_once(monkeypatch, caplog):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    monkeypatch.setattr(compiled.NOTICE, "given", False)
    monkeypatch.setattr(doubled, "__module__", "pointlk.example")
    with caplog.at_level(logging.INFO, "pointlk"):
        assert [compiled.kernel(doubled)(each) for each in (1, 1.5)] == [2, 3]
    assert caplog.text.count("compiling") == 1


def test_a_later_run_loads_its_kernels_without_the_compiler_or_scipy():
    program = (
        "import sys, numpy as np; from pointlk.registration import align;"
        "points = np.random.default_rng(0).random((500, 3)) ** 2;"
        "shift = align(points, points + 1, model='pointnet-modelnet').transform[:3, 3];"
        "print(shift.round(3), 'scipy.linalg' in sys.modules)"
    )
    points = np.random.default_rng(0).random((500, 3)) ** 2
    align(points, points + 1, model="pointnet-modelnet")
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == "[1. 1. 1.] False\n"
    )
