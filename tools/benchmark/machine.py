"""The hardware and the libraries that a benchmark ran on."""

import os
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

LIBRARIES = "pointlk torch numpy numba scipy laspy lazrs open3d kiss-matcher small_gicp"


def describe_machine(device: str) -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES.split():
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory_gib": _memory_gib(),
        "device": device if device == "cpu" else torch.cuda.get_device_name(device),
        "system": platform.platform(),
        "versions": versions,
    }


def _memory_gib() -> int | str:
    if not hasattr(os, "sysconf"):  # Windows
        return "unknown"
    return round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30)


def _processor() -> str:
    with suppress(OSError):
        if name := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return name[1]
    return platform.processor() or platform.machine()
