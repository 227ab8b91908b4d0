"""Which clouds a command wrote in its folder, so that a later run renews those and no others."""

import hashlib
import json
import os
from pathlib import Path

from ..data import InputError, atomic_output

FILE_NAME = "pointlk-clouds.json"
FORMAT_VERSION = 1
SAMPLED_BYTES = 1 << 20  # at each end of a file: a scan may be too large to read for this alone


class WrittenClouds:
    """A cloud is known by its content, so one that was edited or swapped since is the user's."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        try:
            record = json.loads(self.path.read_bytes())
            newer, self._digests = record["format_version"] > FORMAT_VERSION, dict(record["clouds"])
        except (OSError, ValueError, LookupError, TypeError):
            newer, self._digests = False, {}
        if newer:
            raise InputError(f"{folder}: written by a newer pointlk; upgrade to renew it")

    def __contains__(self, cloud: Path) -> bool:
        return cloud.is_file() and self._digests.get(self._key(cloud)) == _digest(cloud)

    def add(self, *clouds: Path) -> None:
        self._digests |= {self._key(cloud): _digest(cloud) for cloud in clouds}
        record = {"format_version": FORMAT_VERSION, "clouds": self._digests}
        with atomic_output(self.path) as temporary:
            temporary.write_text(json.dumps(record, indent=1) + "\n", encoding="ascii")

    def _key(self, cloud: Path) -> str:
        """Relative if it lies within the folder, which may then be moved."""
        cloud, folder = cloud.resolve(), self.path.parent.resolve()
        return (cloud.relative_to(folder) if cloud.is_relative_to(folder) else cloud).as_posix()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        head, size = file.read(SAMPLED_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(size - SAMPLED_BYTES, 0))
        return f"{size}:{hashlib.sha256(head + file.read()).hexdigest()}"
