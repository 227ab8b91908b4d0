"""The job folder. Its `survey.json` is the record; the poses and matrices are copies."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...data import InputError, atomic_output, check_outputs, read_matrix, write_matrix
from ...data.matrix import is_matrix
from ...data.output import require_new
from .result import FORMAT_VERSION, Station, Survey

NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f/\\:*?"<>|]')


@dataclass(frozen=True)
class Job:
    folder: Path
    survey: Survey | None = None  # the last run's result, with each scan's path as it is now
    version: int = FORMAT_VERSION
    matrix_files: dict[str, str] = field(default_factory=dict)  # by station
    _record: bytes | None = None  # as it was read

    @classmethod
    def open(cls, folder: str | Path) -> "Job":
        """An empty job if the folder holds none, or a `survey.json` that is not a survey's."""
        job = cls(Path(folder))
        if job.folder.exists() and not job.folder.is_dir():
            raise InputError(f"{folder}: is a file; the output of a survey is a folder")
        job = replace(job, _record=job._read())
        try:
            values = json.loads(job._record or b"")
            if (version := values["format_version"]) > FORMAT_VERSION:
                raise InputError(f"{job.record}: written by a newer pointlk; upgrade to read it")
            survey, files = Survey.from_dict(values), dict(values["matrix_files"])
            stations = [
                replace(station, path=job._located(station.path, plain.get("relative_path")))
                for station, plain in zip(survey.stations, values["stations"], strict=True)
            ]
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            return job
        survey = replace(survey, stations=tuple(stations))
        return replace(job, survey=survey, version=version, matrix_files=files)

    @property
    def record(self) -> Path:
        return self.folder / "survey.json"

    @property
    def poses(self) -> Path:
        return self.folder / "poses.json"

    @property
    def resume(self) -> Path:
        return self.folder / "resume"

    @property
    def stations(self) -> tuple[Station, ...]:
        return self.survey.stations if self.survey else ()

    def matrices(self, names: Iterable[str]) -> dict[str, Path]:
        """Each name without its extension, numbered where a file system would confuse two."""
        names = sorted(names)
        stems = {
            name: Path(self.matrix_files[name]).stem for name in {*names} & {*self.matrix_files}
        }
        taken = set(map(str.casefold, stems.values()))
        for name in (name for name in names if name not in stems):
            bare = re.sub(r"\.\w+(?:#(\d+))?$", lambda end: f"-{end[1]}" if end[1] else "", name)
            stem = plain = NOT_IN_FILE_NAMES.sub("_", bare)
            number = 1
            while stem.casefold() in taken:
                number += 1
                stem = f"{plain}~{number}"
            taken.add(stem.casefold())
            stems[name] = stem
        return {name: self.folder / "matrices" / f"{stems[name]}.txt" for name in names}

    def check(self, names: Iterable[str], inputs: Sequence[Path | None], overwrite: bool) -> None:
        """Make the folders, and refuse now what `save` could not or must not write."""
        (self.folder / "matrices").mkdir(parents=True, exist_ok=True)
        matrices = self.matrices(names).values()
        check_outputs([self.poses, self.record, *matrices], inputs, overwrite=True)
        if not overwrite:
            own = set(self.matrix_files.values())
            require_new([] if self.survey else [self.poses, self.record])
            require_new(path for path in matrices if path.name not in own)

    def save(self, survey: Survey, inputs: Sequence[Path | None] = ()) -> None:
        """The record is replaced at one stroke, and the next run mends whatever lags behind it."""
        if self._read() != self._record:
            raise InputError(f"{self.record}: another run has changed it meanwhile; run again")
        poses, matrices = survey.poses, self.matrices(each.name for each in survey.stations)
        files = {name: matrices[name].name for name in poses}
        self._remove_matrices(set(files.values()), {path.resolve() for path in inputs if path})
        values: dict[str, Any] = survey.to_dict()
        values["matrix_files"] = files
        for station, plain in zip(survey.stations, values["stations"], strict=True):
            if station.path:
                plain["relative_path"] = self._relative(station.path)
        _write_json(self.record, values)
        for name, pose in poses.items():
            write_matrix(matrices[name], pose)
        _write_json(self.poses, {name: pose.tolist() for name, pose in poses.items()})

    def _read(self) -> bytes | None:
        return self.record.read_bytes() if self.record.is_file() else None

    def _remove_matrices(self, wanted: set[str], spared: set[Path]) -> None:
        """So that none outlives its station's place. One that was edited is the user's."""
        for name, pose in (self.survey.poses if self.survey else {}).items():
            path = self.folder / "matrices" / Path(self.matrix_files.get(name, "")).name
            stale = path.name not in wanted and path.is_file() and path.resolve() not in spared
            if stale and is_matrix(path) and (read_matrix(path) == pose).all():
                path.unlink()

    def _relative(self, path: Path) -> str:
        try:
            return Path(os.path.relpath(path, self.folder)).as_posix()
        except ValueError:  # on another drive
            return str(path)

    def _located(self, path: Path | None, relative: str | None) -> Path | None:
        """The job may have moved with its scans, or alone.

        Version 1 has paths from wherever it was run, which is most likely above the job.
        """
        if path is None:
            return None
        folder = self.folder.absolute()
        places = [up / path for up in (*folder.parents, Path.cwd(), folder)]
        places = [
            Path(os.path.normpath(each))
            for each in ([folder / relative, path] if relative else places)
        ]
        return next(filter(Path.is_file, places), places[0])


def _write_json(path: Path, value: dict[str, Any]) -> None:
    with atomic_output(path) as temporary, temporary.open("w", encoding="ascii") as file:
        json.dump(value, file, indent=1)
        print(file=file, flush=True)
        os.fsync(file.fileno())  # or a power cut could leave an empty file under the name
