"""Describing a scan's keypoints with a patch descriptor, of shape or of reflectance."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...backbones import Model
from ...backbones.heads.describer import DESCRIPTOR_WIDTH, Describer
from ..geometry.threads import tensors_in_parallel
from ..preprocess.scan import Scan
from .patches import Keypoints, as_cells, cut_contrast_patches, cut_patches, find_keypoints

GOLDEN = (5**0.5 - 1) / 2  # its multiples order keypoints so that the first few are spread evenly
BATCH = 400  # patches described at once; few enough to stay in a CPU's cache


class Description(NamedTuple):
    points: np.ndarray  # (K, 3) keypoints
    frames: np.ndarray  # (K, 3, 3)
    descriptors: Tensor  # (K, D) unit vectors


class Cue(NamedTuple):
    """What is described: a network, and what cuts its patches."""

    describer: Describer
    cut: Callable[[Scan, Keypoints, np.ndarray], list[np.ndarray]]

    @classmethod
    def shape(cls, model: Model) -> "Cue":
        assert model.describer is not None
        return cls(model.describer, cut_patches)

    @classmethod
    def reflectance(cls, model: Model) -> "Cue":
        assert model.reflectance is not None
        return cls(model.reflectance.describer, cut_contrast_patches)

    @property
    def device(self) -> torch.device:
        return next(self.describer.parameters()).device


def describe(cue: Cue, scan: Scan, up: np.ndarray, most: int | None = None) -> Description:
    """The keypoints that the (3,) up axis gives a frame, or `most` of them, evenly spread.

    The scan remembers them, and asking for more describes only the rest.
    """
    if (key := (cue, tuple(up))) not in scan.memo:
        keypoints = find_keypoints(scan)
        rows = np.flatnonzero(keypoints.framed_by(up))
        keypoints = keypoints.take(rows[(np.arange(len(rows)) * GOLDEN % 1).argsort()])
        nothing = torch.empty(0, DESCRIPTOR_WIDTH, device=cue.device)
        scan.memo[key] = Description(keypoints.points, keypoints.frames(up), nothing)
    points, frames, descriptors = scan.memo[key]
    missing = Keypoints(points, frames[:, 0]).take(slice(len(descriptors), most))
    if len(missing.points):
        descriptors = torch.cat([descriptors, _descriptors(cue, scan, missing, up)])
        scan.memo[key] = Description(points, frames, descriptors)
    return Description(points[:most], frames[:most], descriptors[:most])


def describe_mirrored(model: Model, scan: Scan, up: np.ndarray, most: int) -> Description:
    """As `describe`, but in left-handed frames: what the scan's mirror image would give."""
    points, frames, descriptors = describe(cue := Cue.shape(model), scan, up, most)
    if len(points):
        mirrored = cue._replace(cut=partial(cut_patches, mirrored=True))
        descriptors = _descriptors(mirrored, scan, Keypoints(points, frames[:, 0]), up)
    return Description(points, frames * [[1], [-1], [1]], descriptors)


def _descriptors(cue: Cue, scan: Scan, keypoints: Keypoints, up: np.ndarray) -> Tensor:
    @torch.no_grad()
    def of_batch(rows: np.ndarray) -> Tensor:
        return cue.describer(as_cells(cue.cut(scan, keypoints.take(rows), up), cue.device))

    count = len(keypoints.points)
    return torch.cat(
        tensors_in_parallel(of_batch, np.array_split(np.arange(count), math.ceil(count / BATCH)))
    )
