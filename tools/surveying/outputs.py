"""A survey's output folder: what goes where, and what an earlier run left behind."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...data import InputError, atomic_output, check_output, write_matrix, write_moved
from ...registration.survey import Survey

NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


class SurveyFolder:
    def __init__(self, folder: str | Path, names: Iterable[str], clouds: str | None = None) -> None:
        """For stations with these names. `clouds` is the extension of moved clouds, if wanted."""
        self.folder, stems = Path(folder), _file_stems(names)
        self.poses, self.details = self.folder / "poses.json", self.folder / "survey.json"
        self.matrices = {name: self.folder / "matrices" / f"{stems[name]}.txt" for name in stems}
        self.clouds = {
            name: self.folder / "clouds" / f"{stem}.{clouds.lstrip('.')}"
            for name, stem in stems.items()
            if clouds
        }

    def check(self, inputs: Sequence[Path | None], others: Sequence[Path] = ()) -> None:
        """Make the folders, and refuse now what could not be written, `others` included."""
        self._make_folders()
        paths = [self.poses, self.details, *self.matrices.values(), *self.clouds.values(), *others]
        seen = set()
        for path in paths:
            check_output(path, inputs, cloud=path in self.clouds.values())
            if path.resolve() in seen:
                raise InputError(f"{path}: is named for two outputs")
            seen.add(path.resolve())

    def write_poses(self, survey: Survey, inputs: Sequence[Path | None] = ()) -> None:
        """And remove the matrices of an earlier run, so that none outlives its station's place."""
        self._make_folders()
        poses, spared = survey.poses, {path.resolve() for path in inputs if path}
        files = {name: self.matrices[name].name for name in poses}
        for path in {*self._earlier_matrices(), *self.matrices.values()}:
            if path.name not in files.values() and path.resolve() not in spared:
                path.unlink(missing_ok=True)
        _write_json(self.details, survey.to_dict() | {"matrix_files": files})
        for name, pose in poses.items():
            write_matrix(self.matrices[name], pose)
        _write_json(self.poses, {name: pose.tolist() for name, pose in poses.items()})

    def write_clouds(self, survey: Survey) -> Iterator[tuple[str, list[str]]]:
        """Gives each placed station's name once it is written, and what its file cannot hold."""
        reference = next(each for each in survey.stations if each.name == survey.reference)
        for each in survey.stations:
            if each.path and each.pose is not None and (output := self.clouds.get(each.name)):
                lost = write_moved(
                    each.path, each.pose, output, target=reference.path, scan=each.scan
                )
                yield each.name, lost

    def stale_clouds(self, survey: Survey) -> list[Path]:
        """Files among the moved clouds that this run has not written."""
        written = {self.clouds.get(name) for name in survey.poses}
        return sorted(set((self.folder / "clouds").glob("[!.]*")) - written)

    def _make_folders(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: is a file; the output of a survey is a folder")
        for folder in {path.parent for path in (*self.matrices.values(), *self.clouds.values())}:
            folder.mkdir(parents=True, exist_ok=True)

    def _earlier_matrices(self) -> list[Path]:
        try:
            names = list(json.loads(self.details.read_bytes())["matrix_files"].values())
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return []
        return [path for path in (self.folder / "matrices").iterdir() if path.name in names]


def _file_stems(names: Iterable[str]) -> dict[str, str]:
    """Each name without its extension, numbered where a file system would confuse two."""
    stems: dict[str, str] = {}
    taken = set()
    for name in sorted(names):
        bare = re.sub(r"\.\w+(?:#(\d+))?$", lambda end: f"-{end[1]}" if end[1] else "", name)
        stem = plain = NOT_IN_FILE_NAMES.sub("_", bare)
        number = 1
        while stem.casefold() in taken:
            number += 1
            stem = f"{plain}~{number}"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems


def _write_json(path: Path, value: dict) -> None:
    with atomic_output(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1) + "\n")
