"""Where compiled kernels are kept between runs.

Numba's own cache lies inside the installed package, where it outlives an uninstall, and watches
only a kernel's own file. Ours lies in the user's cache folder, under a digest of all that the
machine code was made from.
"""

import hashlib
import inspect
import os
import pickle
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from platformdirs import user_cache_path

KEPT_FOLDERS = 200  # the most recently used; an installation fills about 20
DIGEST_LENGTH = 20

_config: Any = numba.config
_decorating = threading.Lock()


def _can_drop_reference_counts() -> bool:
    """The option is private. Without it kernels give the same results, more slowly."""
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return False
    return hasattr(CPUTargetOptions, "_nrt")


UNCOUNTED: dict[str, Any] = {"_nrt": False} if _can_drop_reference_counts() else {}


def cached(function: Callable, jit: Callable, options_file: str | None = None) -> Any:
    """`jit(function)`, kept between runs if there is a folder to keep it in.

    `options_file` is the file that sets `jit`'s options, if that is not the function's own.
    """
    # It may find no source to digest, or no folder to write to.
    with _decorating, suppress(OSError, RuntimeError):
        made_from = [_module_digest(function.__globals__), numba.__version__, np.__version__]
        folder = cache_root() / _digest([*made_from, options_file and _file_digest(options_file)])
        _mark_used(folder)
        # Numba reads this setting as it decorates, and never again.
        theirs, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            dispatcher = jit(function, cache=True)
        finally:
            _config.CACHE_DIR = theirs
        # Numba goes back to the package's own folder if it cannot write to ours.
        if is_jitted(dispatcher) and Path(str(dispatcher.stats.cache_path)).is_relative_to(folder):
            return dispatcher
    return jit(function)


def cache_root() -> Path:
    if chosen := _config.CACHE_DIR:
        return Path(chosen) / "pointlk-kernels"
    return user_cache_path("pointlk", appauthor=False) / "kernels"


def tune_loading(dispatcher: Any, allocates: bool) -> Any:
    """Makes a damaged cache or a full disk cost only a compilation, and shortens start-up.

    Numba readies its compiler, and SciPy, before it loads code. That takes half a second, and
    code that allocates nothing needs neither. These names are private: if they go, Numba's own
    way of loading stays in place.
    """
    try:
        store = dispatcher._cache
        load = store.load_overload if allocates else store._load_overload
        save, clear = store.save_overload, store.flush
    except AttributeError:
        return dispatcher

    def load_if_whole(*arguments: Any) -> Any:
        with suppress(OSError):
            try:
                return load(*arguments)
            except (EOFError, pickle.UnpicklingError):
                clear()
        return None

    def save_if_room(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    store.load_overload, store.save_overload = load_if_whole, save_if_room
    return dispatcher


def _module_digest(namespace: dict[str, Any]) -> str:
    """Of a module's source, and of what it has imported that Numba could build into its code."""
    imported = [
        (name, described)
        for name, value in namespace.items()
        if not (is_jitted(value) and value.py_func.__globals__ is namespace)
        and (described := _describe(value, into_modules=True)) is not None
    ]
    return _digest([namespace["__file__"], _file_digest(namespace["__file__"]), imported])


def _describe(value: Any, into_modules: bool = False) -> Any:
    """What a kernel that uses `value` depends on, or None if no kernel can use it."""
    if is_jitted(value):
        return _imported_digest(inspect.getmodule(value.py_func))
    if isinstance(value, int | float | complex | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return [getattr(value, "_fields", None), *map(_describe, value)]
    if isinstance(value, EnumMeta):
        members: Any = value.__members__
        return [(name, _describe(member.value)) for name, member in members.items()]
    if isinstance(value, type):
        return getattr(value, "_fields", None)  # a named tuple's are compiled to positions
    if into_modules and isinstance(value, ModuleType) and value.__name__.startswith("pointlk."):
        described = {name: _describe(each) for name, each in vars(value).items()}
        return {name: each for name, each in described.items() if each is not None}
    return None


@cache
def _imported_digest(module: ModuleType) -> str:
    return _module_digest(vars(module))


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _digest(parts: list) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:DIGEST_LENGTH]


@cache
def _mark_used(folder: Path) -> None:
    """Makes the folder if it is new, and then deletes those that have gone unused the longest."""
    if folder.is_dir():
        os.utime(folder)
        return
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):  # another process is deleting them
        folders = sorted(folder.parent.glob("[0-9a-f]" * DIGEST_LENGTH), key=os.path.getmtime)
        for unused in folders[:-KEPT_FOLDERS]:
            shutil.rmtree(unused, ignore_errors=True)
