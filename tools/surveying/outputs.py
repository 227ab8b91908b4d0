"""The clouds that are made of a job: where they go, and what an earlier run left behind."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...data import Cloud, check_outputs, write_moved
from ...data.output import require_new
from ...registration.survey import Job, Survey
from ..written import WrittenClouds
from .merge import crs_of, is_merged, write_merged


def own_clouds(job: Job) -> list[Path]:
    """Those that earlier runs wrote into the job's folder, which may also hold the scans."""
    written = WrittenClouds(job.folder)
    return [path for path in job.folder.glob("*") if path in written]


class SurveyClouds:
    def __init__(
        self,
        job: Job,
        names: Iterable[str],
        extension: str | None = None,
        merged: Path | None = None,
        spacing: float = 0.02,
    ) -> None:
        """For stations with these names. `extension` is that of any moved clouds."""
        self.job, self.merged, self.spacing = job, merged, spacing
        self._matrices, self._written = job.matrices(names), WrittenClouds(job.folder)
        self._clouds = {
            name: job.folder / "clouds" / f"{matrix.stem}.{extension.lstrip('.')}"
            for name, matrix in self._matrices.items()
            if extension
        }

    def check(
        self, inputs: Sequence[Path | None], others: Sequence[Path | None], overwrite: bool
    ) -> None:
        """Make the folders, and refuse now what could not be written, `others` included."""
        for path in self.job.record, *self._clouds.values():
            path.parent.mkdir(parents=True, exist_ok=True)
        clouds = [*self._clouds.values(), *filter(None, [self.merged])]
        check_outputs([self.job.record, self.job.poses, *others], inputs, clouds, overwrite=True)
        if self.job.version == 1 and not self._written.path.exists():
            self._written.add(*self._unrecorded())
        if not overwrite:
            require_new(path for path in clouds if path not in self._written)

    def write(self, survey: Survey) -> Iterator[tuple[Path, list[str]]]:
        """Gives each cloud once it is written, the merged one last, and what it cannot hold."""
        frame = Cloud(np.empty((0, 3)), crs=crs_of(survey) if self._clouds else None)
        for each in survey.stations:
            output = self._clouds.get(each.name)
            if output and each.path and each.readable and each.pose is not None:
                lost = write_moved(
                    each.path, each.pose, output, target=frame, scan=each.scan, columns=each.columns
                )
                self._written.add(output)
                yield output, lost
        if self.merged:
            lost = write_merged(survey, self.merged, self.spacing)
            self._written.add(self.merged)
            yield self.merged, lost

    def stale_files(self, survey: Survey) -> list[Path]:
        """Files among the matrices and the moved clouds that may not agree with the poses."""
        folder, placed = (
            self.job.folder,
            [each for each in survey.stations if each.pose is not None],
        )
        unmoved = {self._matrices[each.name].stem for each in placed if each.kept}
        current = {self._matrices[each.name] for each in placed}
        current |= {self._clouds.get(each.name, folder) for each in placed if each.readable}
        clouds = (path for path in folder.glob("clouds/[!.]*") if path.stem not in unmoved)
        return sorted({*folder.glob("matrices/[!.]*"), *clouds} - current - {self.merged})

    def _unrecorded(self) -> list[Path]:
        """Version 0.1.0 kept no record of its clouds, and wrote them after `survey.json`."""
        job, merged = self.job, self.merged
        assert job.survey is not None
        matrices = set(job.matrix_files.values())
        found = [path for path in job.folder.glob("clouds/*") if f"{path.stem}.txt" in matrices]
        inside = merged and merged.resolve().is_relative_to(job.folder.resolve())
        size = self.spacing / job.survey.settings["metres_per_unit"]
        if merged and inside and is_merged(merged, size):
            found.append(merged)
        time, scans = job.record.stat().st_mtime, {s.path.resolve() for s in job.stations if s.path}
        later = (path for path in found if path.is_file() and path.stat().st_mtime >= time)
        return [path for path in later if path.resolve() not in scans]
