import logging
import os
import subprocess
import sys
import types

import numba
import numpy as np
import pytest

from pointlk.backbones.ops import compiled
from pointlk.data import kernel_cache
from pointlk.registration import align

SOURCES = {
    "limits": "OFFSET = 1\ndef unrelated(): pass\n",
    "inner": "from pointlk.backbones.ops.compiled import helper\n"
    "@helper\ndef scaled(x): return 2 * x\n",
    "outer": "from pointlk.backbones.ops.compiled import helper\nfrom inner import scaled\n"
    "@helper\ndef passed_on(x): return scaled(x)\n",
    "top": "from pointlk.backbones.ops.compiled import kernel\n"
    "from limits import OFFSET, unrelated\nfrom outer import passed_on\n"
    "@kernel\ndef run(x): return passed_on(x) + OFFSET\n",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return kernel_cache.cache_root()


@pytest.fixture
def run_anew(tmp_path, monkeypatch, cache):
    """Imports SOURCES, with edits, as a new process would. Gives run(10) and whether it loaded."""
    package = tmp_path / "package"
    package.mkdir()
    monkeypatch.syspath_prepend(package)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(old="", new=""):
        kernel_cache._file_digest.cache_clear()
        for name, source in SOURCES.items():
            path, edited = package / f"{name}.py", source.replace(old, new)
            if not path.exists() or path.read_text() != edited:  # older Numba goes by the time
                path.write_text(edited)
        try:
            kernel = __import__("top").run
            return kernel(10), bool(kernel.stats.cache_hits)
        finally:
            for name in SOURCES:
                sys.modules.pop(name, None)
            assert {each.suffix for each in package.rglob("*")} == {".py"}

    return run


def doubled(number):
    return 2 * number


def test_a_kernel_is_compiled_again_only_when_something_in_it_changes(run_anew, cache):
    assert run_anew() == (21, False)
    assert run_anew() == (21, True)
    assert run_anew("def unrelated(): pass", "def unrelated(): return 1") == (21, True)
    assert run_anew("2 * x", "3 * x") == (31, False)
    assert run_anew("OFFSET = 1", "OFFSET = 5") == (25, False)
    assert str(cache.parent) == numba.config.CACHE_DIR


def test_a_damaged_cache_is_renewed(run_anew, cache):
    run_anew()
    for file in cache.rglob("*.nb?"):
        file.write_bytes(b"")
    assert [run_anew(), run_anew()] == [(21, False), (21, True)]


def test_a_kernel_runs_where_no_cache_can_be_written(run_anew, cache):
    cache.parent.write_text("a file, where the folder would go")
    assert [run_anew(), run_anew()] == [(21, False), (21, False)]


def test_the_longest_unused_folders_are_deleted(run_anew, cache, monkeypatch):
    monkeypatch.setattr(kernel_cache, "KEPT_FOLDERS", 2)
    for age, name in enumerate(["a" * 20, "b" * 20, "c" * 20, "not ours"]):
        (cache / name).mkdir(parents=True)
        os.utime(cache / name, (1000 - age, 1000 - age))
    run_anew()
    kept = {each.name for each in cache.iterdir()}
    assert len(kept) == 3 and kept > {"a" * 20, "not ours"}


def test_kernels_run_and_are_kept_without_numbas_private_names(run_anew, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "numba.core.cpu", None)
        assert not kernel_cache._can_drop_reference_counts()
    changed = types.SimpleNamespace()
    assert kernel_cache.tune_loading(changed, allocates=False) is changed
    monkeypatch.setattr(compiled, "UNCOUNTED", {})
    monkeypatch.setattr(compiled, "helper", compiled._compile)
    monkeypatch.setattr(compiled, "tune_loading", lambda dispatcher, allocates: dispatcher)
    assert [run_anew(), run_anew()] == [(21, False), (21, True)]


def test_bits_are_counted():
    leading, trailing = compiled.leading_zeros, compiled.trailing_zeros
    count = numba.njit(lambda number: (leading(number), trailing(number)))
    assert [count(np.uint64(each)) for each in (0, 1, 40)] == [(64, 64), (63, 0), (58, 3)]


def test_everything_imports_with_the_compiler_turned_off():
    program = "import pointlk.registration, pointlk.data.simulation.scene"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == 0


def test_compiling_is_announced_once(monkeypatch, caplog, cache):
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
