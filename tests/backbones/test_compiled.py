import logging

from numba.core import caching

from pointlk.backbones import compiled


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
