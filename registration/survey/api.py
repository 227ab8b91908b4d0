"""`survey`: many scans in, a pose for each out."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch

from ...backbones import DEFAULT_MODEL, Model
from ...data import InputError
from ...data.record_store import RecordStore, digest
from ..geometry.threads import serial_blas
from ..inputs import as_model, check_positive
from .build_result import build_result
from .link_cache import LinkCache
from .result import Survey
from .scheduler import Scheduler
from .sources import find, gather
from .stations import Progress, Stations

RESUME_FORMAT = "0.1.0"  # part of the resume folder's name: changing it discards users' saved work


@serial_blas()
def survey(
    scans: Any = (),
    *,
    links: Any = None,
    init_within: float | None = None,
    reference: str | Path | None = None,
    resume: str | Path | None = None,
    model: Model | str | Path = DEFAULT_MODEL,
    intensity: bool = True,
    levelled: bool = False,
    units: str | None = None,
    columns: str | None = None,
    device: str | torch.device | None = None,
    progress: Progress | None = None,
    stop: Callable[[], bool] | None = None,
) -> Survey:
    """Find which scans overlap, align those, and adjust all the poses together.

    Args:
        scans: paths, clouds or (N, 3) arrays in any order, or a mapping from names to them.
            Each scan of a file that holds several is a station, named `FILE#N`.
        links: the only pairs to align: a pair list's path, or rows of a source, a target and
            optionally a rough 4x4. Without `scans`, the files that they name are the stations.
        init_within: the most metres by which those matrices may be off, as for `align`.
        reference: the name or path of the station that stays fixed; by default the first.
        resume: a folder in which finished work is kept, and from which it is taken up again.
        intensity: whether to use it, or colour, between scans that both have it.
        model, levelled, units, device: as for `align`.
        columns: which of a text file's columns are x, y and z, as for `read_cloud`.
        progress: called with what is being done, and the share of that step that is finished.
        stop: asked between alignments. Once it is true, the poses come from the links made so far.

    Raises:
        InputError: for input that cannot be used. An unplaced station is a result, not an error.
    """
    if not isinstance(intensity, bool):
        raise InputError("a survey's intensity is True or False; give values in each scan's Cloud")
    progress = progress or (lambda doing, done: None)
    sources, listed = gather(scans, links, columns, intensity)
    if init_within is not None and all(pose is None for pose in (listed or {}).values()):
        raise InputError("--init-within says how good the links' matrices are, and there is none")
    check_positive(init_within, "--init-within", "metres")
    fixed = 0 if reference is None else find(sources, reference)
    loaded, name = as_model(model, device), "in memory" if isinstance(model, Model) else str(model)
    if loaded.describer is None:
        raise InputError(
            f"the model {name} has no patch descriptor, which a survey needs to find the scans "
            f"that overlap; use one for aligning, such as {DEFAULT_MODEL}"
        )
    store = RecordStore(None if resume is None else _folder(Path(resume), loaded, levelled, units))
    with TemporaryFile(dir=store.folder) as scratch:
        stations = Stations(sources, loaded, units, store, scratch, progress)
        cache = LinkCache(stations, listed, init_within, levelled, store)
        scheduler = Scheduler(cache, progress, stop or (lambda: False))
        graph = scheduler.run()
    settings = {
        "model": name,
        "levelled": levelled,
        "metres_per_unit": stations.unit,
        "voxel_metres": stations.voxel * stations.unit,
    }
    return build_result(cache, graph, fixed, scheduler.stopped, settings)


def _folder(resume: Path, model: Model, levelled: bool, units: str | None) -> Path:
    """Work done with other weights or settings is kept apart."""
    weights = (tensor.cpu().numpy() for tensor in model.state_dict().values())
    folder = resume / digest(RESUME_FORMAT, levelled, units, *weights)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
