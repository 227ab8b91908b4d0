"""`survey`: many scans in, a pose for each out."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch

from ...backbones import DEFAULT_MODEL, Model
from ..geometry.threads import serial_blas
from ..inputs import as_model
from .account import Account
from .link_cache import Logbook
from .result import Survey
from .scheduler import Strategy
from .sources import digest, find, gather
from .stations import Progress, Stations
from .store import Store


@serial_blas()
def survey(
    scans: Any = (),
    *,
    links: Any = None,
    reference: str | Path | None = None,
    resume: str | Path | None = None,
    model: Model | str | Path = DEFAULT_MODEL,
    levelled: bool = False,
    units: str | None = None,
    columns: str | None = None,
    device: str | torch.device | None = None,
    progress: Progress | None = None,
) -> Survey:
    """Find which scans overlap, align those, and adjust all the poses together.

    Args:
        scans: paths, clouds or (N, 3) arrays in any order, or a mapping from names to them.
            Each scan of a file that holds several is a station, named `FILE#N`.
        links: the only pairs to align: a pair list's path, or rows of a source, a target and
            optionally a rough 4x4. Without `scans`, the files that they name are the stations.
        reference: the name or path of the station that stays fixed; by default the first.
        resume: a folder in which finished work is kept, and from which it is taken up again.
        model, levelled, units, device: as for `align`.
        columns: the order of the columns in text files, as for `read_cloud`.
        progress: called with what is being done, and the share of that step that is finished.

    Raises:
        InputError: for input that cannot be used. An unplaced station is a result, not an error.
    """
    progress = progress or (lambda doing, done: None)
    sources, listed = gather(scans, links, columns)
    fixed = 0 if reference is None else find(sources, reference)
    weights, folder = as_model(model, device), None
    if resume is not None:
        tensors = (tensor.cpu().numpy() for tensor in weights.state_dict().values())
        folder = Path(resume) / digest(version("pointlk"), levelled, units, *tensors)
        folder.mkdir(parents=True, exist_ok=True)
    store = Store(folder)
    with TemporaryFile(dir=folder) as scratch:
        stations = Stations(sources, weights, units, store, scratch, progress)
        book = Logbook(stations, listed, levelled, store)
        network = Strategy(book, progress).run()
    settings = {
        "model": "in memory" if isinstance(model, Model) else str(model),
        "levelled": levelled,
        "metres_per_unit": stations.unit,
        "voxel_metres": stations.voxel * stations.unit,
    }
    return Account(book, network, fixed).survey(settings)
