"""Public names of a package that are imported on first use, because they are slow to import."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(package: str, *modules: str) -> Callable[[str], Any]:
    """A `__getattr__` for `package`, which finds the rest of its `__all__` in these modules."""

    def find(name: str) -> Any:
        namespace = vars(sys.modules[package])
        if name not in namespace["__all__"]:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        loaded = [import_module(module, package) for module in modules]
        namespace[name] = next(getattr(each, name) for each in loaded if hasattr(each, name))
        return namespace[name]

    return find
