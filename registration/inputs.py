"""What callers hand to `align`, checked and brought into one form."""

import sys
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data import Cloud, InputError, as_rigid, read_matrix
from ..data.formats.intensity import brightness, filled, varies
from .geometry.threads import in_parallel
from .geometry.voxels import sample
from .preprocess.streaming import Condensed, load

if TYPE_CHECKING:
    import torch

    from ..backbones import Model

STAGES = ("search", "lk", "refine")
FEWEST_POINTS = 20
THINNEST = 1e-3  # width over length, below which a cloud is a line
FARTHEST = 1e12


@np.errstate(over="ignore")
def as_array(values: Any, complaint: str, dtype: type = np.float64) -> np.ndarray:
    tensor: Any = getattr(sys.modules.get("torch"), "Tensor", ())  # there is none before its import
    if isinstance(values, tensor):
        values = values.detach().cpu().double()
    try:
        return np.asarray(values, dtype=dtype)
    except (TypeError, ValueError):
        raise InputError(complaint) from None


def as_cloud(given: Any, role: str, intensity: Any = True) -> Cloud:
    """A cloud of finite points with some extent, from a path, a cloud, an array or a tensor.

    `intensity` is True for the scan's own, False for none, or else (N,) values or (N, 3) colours.
    """
    if isinstance(given, str | PathLike):
        given = load(Path(given), intensity=intensity is True)
    cloud = given if isinstance(given, Cloud) else Cloud(getattr(given, "points", given))
    name = cloud.path or f"the {role}"
    points = as_array(cloud.points, f"{name}: not a path, a cloud or an array of points")
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name}: points must have the shape (N, 3), not {points.shape}")
    cloud = replace(cloud, points=points, intensity=_values(given, intensity, len(points), name))
    if not max(-points.min(initial=0), points.max(initial=0)) < FARTHEST:  # NaN fails this too
        cloud = cloud.take((np.abs(points) < FARTHEST).all(1))
    points = cloud.points
    if len(points) < FEWEST_POINTS:
        raise InputError(f"{name}: {len(points)} valid points; aligning needs {FEWEST_POINTS}")
    _require_extent(points, name)
    values = None if cloud.intensity is None else filled(cloud.intensity)
    return replace(cloud, intensity=values if varies(values) else None)


def as_clouds(source: Any, target: Any, intensity: Any = True) -> tuple[Cloud, Cloud]:
    """Two files are read at once. `intensity` is as for `as_cloud`, or a pair of such."""
    if isinstance(intensity, bool | np.bool_):
        intensity = bool(intensity), bool(intensity)
    if not isinstance(intensity, tuple | list) or len(intensity) != 2:
        raise InputError("intensity must be True, False, or (source's values, target's values)")
    files = isinstance(source, str | PathLike) and isinstance(target, str | PathLike)
    both = [(source, "source", intensity[0]), (target, "target", intensity[1])]
    clouds = in_parallel(lambda each: as_cloud(*each), both, files)
    return clouds[0], clouds[1]


def as_pose(init: Any) -> np.ndarray | None:
    """The (4, 4) pose that a matrix or its file stands for."""
    if init is None:
        return None
    given = read_matrix(Path(init)) if isinstance(init, str | PathLike) else init
    pose = as_array(given, "the matrix must be 4x4 numbers")
    as_rigid(pose)  # refused now, before the long work
    return pose


def check_positive(value: float | None, name: str, unit: str) -> None:
    if value is not None and not 0 < value < np.inf:
        raise InputError(f"{name} must be a number of {unit}, more than 0")


def as_stages(stages: Iterable[str] | None, model: "Model | None" = None) -> tuple[str, ...]:
    """In their order. By default, all that the model can do: a classifier cannot search."""
    possible = STAGES[1:] if model and model.describer is None else STAGES
    chosen = possible if stages is None else [stages] if isinstance(stages, str) else list(stages)
    if unknown := [stage for stage in chosen if stage not in STAGES]:
        raise InputError(f"there is no stage {unknown[0]!r}; there are: {', '.join(STAGES)}")
    if set(chosen) - set(possible):
        raise InputError("this model has no patch descriptor to search with; use stages lk,refine")
    return tuple(stage for stage in STAGES if stage in chosen)


def as_model(model: "Model | str | Path", device: "str | torch.device | None") -> "Model":
    """In evaluation mode. A caller's `Model` runs on its own device unless one is named.

    It is never changed: for another mode or device, a copy is made.
    """
    import torch

    from ..backbones import Model, choose_device, find_checkpoint

    if isinstance(model, Model):
        # An empty tensor tells that "cuda" is "cuda:0".
        wanted = (
            model.device if device is None else torch.empty(0, device=choose_device(device)).device
        )
        ready = wanted == model.device and not any(part.training for part in model.modules())
        return model if ready else deepcopy(model).to(wanted).eval()
    path = find_checkpoint(model).resolve()
    return _loaded(path, path.stat().st_mtime_ns, choose_device(device))


@lru_cache(maxsize=4)
def _loaded(path: Path, modified: int, device: "torch.device") -> "Model":
    from ..backbones import load_model

    return load_model(path).to(device)


def _values(given: Any, intensity: Any, count: int, name: object) -> np.ndarray | None:
    """(count,) for `as_cloud`, which may yet be constant or have gaps."""
    if intensity is True and isinstance(given, Cloud):
        intensity = given.intensity
    elif intensity is True:  # Open3D's clouds have an empty list where there is no colour
        colours = getattr(given, "colors", ())
        intensity = colours if np.shape(colours) == (count, 3) else None
    elif intensity is not False and isinstance(given, Condensed):
        raise InputError(f"{name}: is condensed as it is read, so only its own intensity fits it")
    if intensity is None or intensity is False:
        return None
    values = as_array(intensity, f"{name}: its intensity is not an array of numbers", np.float32)
    if values.shape not in ((count,), (count, 1), (count, 3)):
        raise InputError(
            f"{name}: its intensity must have the shape ({count},), "
            f"or ({count}, 3) for colours, not {values.shape}"
        )
    return brightness(values.T) if values.size > count else values.reshape(count)


def _require_extent(points: np.ndarray, name: object) -> None:
    """Judged by medians, so that a far outlier does not make a line of a whole scan."""
    few = sample(points, 501)
    offsets = few - few[np.abs(few - np.median(few, axis=0)).sum(1).argmin()]
    lengths = np.linalg.norm(offsets, axis=1)
    if not lengths.any():
        raise InputError(f"{name}: all its points are in one place")
    directions = offsets[lengths > 0] / lengths[lengths > 0, None]
    axis = np.linalg.eigh(directions.T @ directions).eigenvectors[:, -1]
    if np.quantile(np.linalg.norm(np.cross(directions, axis), axis=1), 0.9) < THINNEST:
        raise InputError(f"{name}: its points lie on a line, so its turn cannot be told")
