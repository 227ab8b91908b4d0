"""A survey's output folder: what goes where, and what an earlier run left behind."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...data import InputError, atomic_output, check_outputs, read_matrix, write_matrix, write_moved
from ...data.matrix import is_matrix
from ...data.output import require_new
from ...registration.survey import Survey
from ..written import WrittenClouds
from .merge import is_merged, write_merged

NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


@dataclass(frozen=True)
class EarlierRun:
    """What a folder's `survey.json` says."""

    matrices: dict[str, list]  # the pose in each matrix file, by the file's name
    scans: set[Path]
    metres_per_unit: float
    time: float

    @classmethod
    def read(cls, path: Path) -> "EarlierRun | None":
        try:
            run = json.loads(path.read_bytes())
            poses = {each["name"]: each["pose"] for each in run["stations"]}
            return cls(
                {file: poses[name] for name, file in run["matrix_files"].items()},
                {Path(each["path"]).resolve() for each in run["stations"] if each["path"]},
                float(run["settings"]["metres_per_unit"]),
                path.stat().st_mtime,
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None


class SurveyFolder:
    def __init__(
        self,
        folder: str | Path,
        names: Iterable[str],
        clouds: str | None = None,
        merged: Path | None = None,
        spacing: float = 0.02,
    ) -> None:
        """For stations with these names. `clouds` is the extension of moved clouds, if wanted."""
        self.folder, stems = Path(folder), _file_stems(names)
        self.poses, self.details = self.folder / "poses.json", self.folder / "survey.json"
        self.matrices = {name: self.folder / "matrices" / f"{stems[name]}.txt" for name in stems}
        self.clouds = {
            name: self.folder / "clouds" / f"{stem}.{clouds.lstrip('.')}"
            for name, stem in stems.items()
            if clouds
        }
        self.merged, self.spacing = merged, spacing
        self._earlier, self._written = EarlierRun.read(self.details), WrittenClouds(self.folder)
        self._adopted = [] if self._written.path.exists() else self._unrecorded_clouds()

    def check(
        self,
        inputs: Sequence[Path | None],
        others: Sequence[Path | None] = (),
        overwrite: bool = False,
    ) -> None:
        """Make the folders, and refuse now what could not be written, `others` included."""
        self._make_folders()
        results = [self.poses, self.details, *self.matrices.values()]
        clouds = [*self.clouds.values(), *filter(None, [self.merged])]
        check_outputs([*results, *others], inputs, clouds, overwrite=True)
        if not overwrite:
            own = {*self._adopted, *self._earlier_results()}
            require_new(p for p in results + clouds if p not in own and p not in self._written)

    def write_poses(self, survey: Survey, inputs: Sequence[Path | None] = ()) -> None:
        """And remove the matrices of an earlier run, so that none outlives its station's place."""
        self._make_folders()
        self._written.add(*self._adopted)
        poses, spared = survey.poses, {path.resolve() for path in inputs if path}
        files = {name: self.matrices[name].name for name in poses}
        for path in (self.folder / "matrices").iterdir():
            stale = path.name not in files.values() and path.resolve() not in spared
            if stale and self._is_as_written(path):
                path.unlink()
        _write_json(self.details, survey.to_dict() | {"matrix_files": files})
        for name, pose in poses.items():
            write_matrix(self.matrices[name], pose)
        _write_json(self.poses, {name: pose.tolist() for name, pose in poses.items()})

    def write_clouds(
        self, survey: Survey, columns: str | None = None
    ) -> Iterator[tuple[Path, list[str]]]:
        """Gives each cloud once it is written, the merged one last, and what it cannot hold."""
        reference = next(each for each in survey.stations if each.name == survey.reference)
        for each in survey.stations:
            if each.path and each.pose is not None and (output := self.clouds.get(each.name)):
                lost = write_moved(
                    each.path,
                    each.pose,
                    output,
                    target=reference.path,
                    scan=each.scan,
                    columns=columns,
                )
                self._written.add(output)
                yield output, lost
        if self.merged:
            lost = write_merged(survey, self.merged, self.spacing, columns)
            self._written.add(self.merged)
            yield self.merged, lost

    def stale_files(self, survey: Survey) -> list[Path]:
        """Files among the matrices and the moved clouds that this run has not written."""
        written = {
            files.get(name) for files in (self.matrices, self.clouds) for name in survey.poses
        }
        found = {*self.folder.glob("matrices/[!.]*"), *self.folder.glob("clouds/[!.]*")}
        return sorted(found - written - {self.merged})

    def _make_folders(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: is a file; the output of a survey is a folder")
        for folder in {path.parent for path in (*self.matrices.values(), *self.clouds.values())}:
            folder.mkdir(parents=True, exist_ok=True)

    def _earlier_results(self) -> list[Path]:
        if self._earlier is None:
            return []
        matrices = [path for path in self.matrices.values() if path.name in self._earlier.matrices]
        return [self.poses, self.details, *matrices]

    def _is_as_written(self, matrix: Path) -> bool:
        pose = self._earlier and self._earlier.matrices.get(matrix.name)
        return bool(pose) and is_matrix(matrix) and read_matrix(matrix).tolist() == pose

    def _unrecorded_clouds(self) -> list[Path]:
        """Version 0.1.0 kept no record of its clouds, and wrote them after `survey.json`."""
        if (run := self._earlier) is None:
            return []
        found = [
            path for path in self.folder.glob("clouds/*") if f"{path.stem}.txt" in run.matrices
        ]
        inside = self.merged and self.merged.resolve().is_relative_to(self.folder.resolve())
        if self.merged and inside and is_merged(self.merged, self.spacing / run.metres_per_unit):
            found.append(self.merged)
        later = (path for path in found if path.is_file() and path.stat().st_mtime >= run.time)
        return [path for path in later if path.resolve() not in run.scans]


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
        temporary.write_text(json.dumps(value, indent=1) + "\n", encoding="ascii")
