"""`survey`: many scans in, a pose for each out."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch

from ...backbones import DEFAULT_MODEL, Model
from ...data import InputError
from ...data.control_list import ControlList
from ...data.record_store import RecordStore, digest
from ..geometry.threads import serial_blas
from ..inputs import as_model, check_positive
from .build_result import build_result
from .instructions import Instructions, Names, Picks, listed_links, switched_links
from .job import Job
from .link_cache import LinkCache
from .memory import frame_of, links_of
from .result import Survey
from .roster import gather, link_rows, without_misread_poses
from .scheduler import Scheduler
from .settings import Settings
from .solution import solve
from .sources import Finder, is_path
from .stations import Stations
from .workers import Progress, Setup, Worker, Workers

RESUME_FORMAT = "0.1.0"  # part of the resume folder's name: changing it discards users' saved work


@serial_blas()
def survey(
    scans: Any = (),
    *,
    job: str | Path | None = None,
    readjust: bool = False,
    remove: Iterable[str | Path] = (),
    overwrite: bool = False,
    reference: str | Path | None = None,
    base_map: Any = None,
    control: ControlList | str | Path | None = None,
    control_units: str | None = None,
    crs: str | None = None,
    grid_scale: float | None = None,
    picks: Iterable[Any] = (),
    tolerance_mm: float | None = None,
    links: Any = None,
    init_within: float | None = None,
    disable_links: Iterable[Names] = (),
    force_links: Iterable[Names] = (),
    reset_links: Iterable[Names] = (),
    levelled: bool | None = None,
    level_arcsec: float | None = None,
    model: Model | str | Path = DEFAULT_MODEL,
    intensity: bool = True,
    units: str | None = None,
    columns: str | None = None,
    device: str | torch.device | None = None,
    executor: Executor | None = None,
    resume: str | Path | None = None,
    progress: Progress | None = None,
    stop: Callable[[], bool] | None = None,
) -> Survey:
    """Find which scans overlap, align those, and adjust all the poses together with any control.

    Args:
        scans: paths of files or folders, clouds or (N, 3) arrays, in any order; or a mapping from
            names to them. Each scan of a file that holds several is a station, named `FILE#N`.
        job: a folder that keeps the stations, their poses and the settings from run to run.
        readjust: let the job's placed stations move. Otherwise they stay exactly where they are.
        remove: stations to take out of the job.
        overwrite: also replace files in the job folder that no survey wrote.
        reference: the name or path of the station that stays fixed; by default the first.
        base_map: instead, a cloud in the site's frame, on which the scans are placed.
        control: instead, a list of named points, to which targets, picks and scanners are held.
        control_units, crs: the list's unit if it does not say, and its grid, such as "EPSG:32633".
        grid_scale: a length on that grid over the true one, if no CRS gives it.
        picks: files of named places in the scans, or (source, target, point pairs) for a link.
        tolerance_mm: for links, loops and control to pass; 10 by default.
        links: the only pairs to align: a pair list's path, or rows of a source, a target and
            optionally a rough 4x4. Without `scans`, the files that they name are the stations.
        init_within: the most metres by which those matrices may be off, as for `align`.
        disable_links, force_links, reset_links: pairs of stations whose link is never used, is
            used whatever speaks against it, or is neither any longer.
        level_arcsec: one standard deviation of the scanners' levelling, or 0 for none. By default
            it is estimated from the links.
        intensity: whether to use it, or colour, between scans that both have it.
        levelled, model, units, device: as for `align`.
        columns: which of a text file's columns are x, y and z, as for `read_cloud`.
        executor: where scans are read, prepared and aligned. Its workers must see the same files.
        resume: a folder in which finished work is kept; by default, one in the job.
        progress: called with what is being done, and the share of that step that is finished.
        stop: asked between alignments. Once it is true, the poses come from the links made so far.

    Raises:
        InputError: for input that cannot be used. An unplaced station is a result, not an error.
    """
    if not isinstance(intensity, bool):
        raise InputError("a survey's intensity is True or False; give values in each scan's Cloud")
    check_positive(init_within, "--init-within", "metres")
    progress, rows = progress or (lambda doing, done: None), link_rows(links)

    # What the job knows, and what the caller adds. Bad input is refused before any long work.
    folder = None if job is None else Job.open(job)
    earlier = folder.survey if folder else None
    settings = Settings.of(
        {**earlier.settings, "reference": earlier.reference} if earlier else {},
        control,
        control_units,
        units=units,
        levelled=levelled,
        level_arcsec=level_arcsec,
        tolerance_mm=tolerance_mm,
        crs=crs,
        grid_scale=grid_scale,
    )
    progress("looking for changed files", 0.0)
    sources = gather(
        scans,
        rows,
        columns,
        intensity,
        job=folder,
        base_map=base_map,
        remove=remove,
        readjust=readjust,
    )
    if len(sources) < (1 if settings.control or earlier else 2):
        raise InputError("a survey needs two or more scans, or one file that holds several")
    find, picked = Finder(sources), Picks.of(picks, sources)
    only, given = listed_links(rows, find, init_within)
    disabled, forced = switched_links(
        find, settings.earlier, disable_links, force_links, reset_links
    )
    if reference is not None:
        find(reference)
    if reference is not None and control is not None:
        raise InputError("the control gives the datum, so leave out --reference")
    inputs = [*(each.path for each in sources), *(Path(r[2]) for r in rows or () if is_path(r[2]))]
    if folder:
        folder.check([each.name for each in sources], inputs, overwrite)
        sources = without_misread_poses(sources, folder) if folder.version == 1 else sources
    loaded, name = _describing_model(model, device)
    store = _store(folder.resume if resume is None and folder else resume, loaded, settings)

    # Prepare the scans, and link them until no more can be placed.
    with TemporaryFile(dir=store.folder) as scratch:
        workers = Workers(Worker(loaded, scratch), Setup.of(model, device), executor, progress)
        stations = Stations(sources, workers, store, settings.units, settings.earlier)
        frame = frame_of(earlier, stations, reference, readjust)
        if settings.control:
            stations.search_for_targets(stations.readable)
        given |= picked.requests(stations.names, settings.levelled, stations.unit)
        told = Instructions(only, given, disabled, forced)
        cache = LinkCache(stations, told, settings.levelled, store, stop or (lambda: False))
        cache.take_up(links_of(earlier, stations, told), frame.held)
        scheduler = Scheduler(cache, frame.held)
        graph = scheduler.run()

    # Adjust links, marks, control and levelling together, in the job's frame.
    progress("adjusting", 1.0)
    solution = solve(graph, frame, stations, picked.named, settings)
    result = build_result(
        cache, graph, frame, solution, picked.named, settings, name, scheduler.stopped
    )
    if folder:
        folder.save(result, inputs)
    return result


def _describing_model(model: Model | str | Path, device: Any) -> tuple[Model, str]:
    loaded, name = as_model(model, device), "in memory" if isinstance(model, Model) else str(model)
    if loaded.describer is None:
        raise InputError(
            f"the model {name} has no patch descriptor, which a survey needs to find the scans "
            f"that overlap; use one for aligning, such as {DEFAULT_MODEL}"
        )
    return loaded, name


def _store(resume: str | Path | None, model: Model, settings: Settings) -> RecordStore:
    """Work done with other weights or settings is kept apart."""
    if resume is None:
        return RecordStore(None)
    weights = (tensor.cpu().numpy() for tensor in model.state_dict().values())
    folder = Path(resume) / digest(RESUME_FORMAT, settings.levelled, settings.units, *weights)
    folder.mkdir(parents=True, exist_ok=True)
    return RecordStore(folder)
