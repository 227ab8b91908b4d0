"""Runs a command within so many seconds, and prints what it took as JSON.

A child's peak memory starts from its parent's, so the benchmark cannot be the parent itself.
"""

import json
import subprocess
import sys
import time

MAXRSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


def main(limit: str, *command: str) -> None:
    began = time.perf_counter()
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=float(limit)
        )
        status, output, errors = child.returncode, child.stdout, child.stderr
    except subprocess.TimeoutExpired:
        status, output, errors = None, "", f"no answer in {float(limit):g} s"
    print(json.dumps([status, output, errors, [time.perf_counter() - began, *_used()]]))


def _used() -> tuple[float | None, float | None]:
    """The children's CPU seconds and peak MiB. Windows keeps no account of them."""
    try:
        import resource
    except ImportError:
        return None, None
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime, used.ru_maxrss / MAXRSS_PER_MIB


if __name__ == "__main__":
    main(*sys.argv[1:])
