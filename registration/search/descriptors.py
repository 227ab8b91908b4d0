"""Describing a scan's keypoints with a patch descriptor, of shape or of reflectance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...backbones import Model
from ...backbones.heads.describer import DESCRIPTOR_WIDTH, Describer
from ..geometry.threads import in_parts, tensors_in_parallel
from ..preprocess.scan import Scan
from .patches import (
    TURNS,
    Frames,
    Keypoints,
    as_cells,
    cut_contrast_patches,
    cut_patches,
    find_keypoints,
)

GOLDEN = (5**0.5 - 1) / 2  # its multiples order keypoints so that the first few are spread evenly
CPU_BATCH = 400  # patches described at once; few enough to stay in the cache
GPU_BATCH = 8000


class Description(NamedTuple):
    points: np.ndarray  # (K, 3) keypoints
    frames: np.ndarray  # (K, 3, 3)
    descriptors: Tensor  # (K, D) unit vectors


class Cue(NamedTuple):
    """What is described: a network, and what cuts its patches."""

    describer: Describer
    cut: Callable[[Scan, Frames], list[np.ndarray]]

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


def describe(cue: Cue, scan: Scan, up: np.ndarray | None, most: int | None = None) -> Description:
    """The keypoints that the (3,) up axis gives a frame, or `most` of them, evenly spread.

    With no up axis, each has an arbitrary turn. The scan remembers them, and asking for more
    describes only the rest.
    """
    if (key := (cue, None if up is None else tuple(up))) not in scan.memo:
        scan.memo[key] = _frames(scan, up), torch.empty(0, DESCRIPTOR_WIDTH, device=cue.device)
    frames, descriptors = scan.memo[key]
    if len((missing := frames.take(slice(len(descriptors), most))).points):
        descriptors = torch.cat([descriptors, _described(cue, scan, missing).descriptors])
        scan.memo[key] = frames, descriptors
    return Description(frames.points[:most], frames.axes[:most], descriptors[:most])


def describe_turns(cue: Cue, scan: Scan, most: int) -> Description:
    """`most` keypoints, each in a run of `TURNS` rows: one of these suits any arbitrary turn."""
    keypoints = _spread(find_keypoints(scan)).take(slice(most))
    rows = np.arange(TURNS * len(keypoints.points))
    return _described(cue, scan, keypoints.take(rows // TURNS).turned(rows * 2 * np.pi / TURNS))


def describe_mirrored(cue: Cue, scan: Scan, up: np.ndarray, most: int) -> Description:
    """As `describe`, but what the scan's mirror image would give."""
    return _described(cue, scan, _frames(scan, up).take(slice(most)).mirrored())


def _frames(scan: Scan, up: np.ndarray | None) -> Frames:
    keypoints = find_keypoints(scan)
    if up is None:
        return _spread(keypoints).turned(np.zeros(len(keypoints.points)))
    return _spread(keypoints.take(keypoints.framed_by(up))).upright(up)


def _spread(keypoints: Keypoints) -> Keypoints:
    return keypoints.take((np.arange(len(keypoints.points)) * GOLDEN % 1).argsort())


def _described(cue: Cue, scan: Scan, frames: Frames) -> Description:
    @torch.no_grad()
    def of_batch(batch: Frames) -> Tensor:
        parts = in_parts(lambda rows: cue.cut(scan, batch.take(rows)), len(batch.points), CPU_BATCH)
        by_size = zip(*parts, strict=True)
        patches = parts[0] if len(parts) == 1 else [np.concatenate(each) for each in by_size]
        return cue.describer(as_cells(patches, cue.device))

    count, descriptors = len(frames.points), torch.empty(0, DESCRIPTOR_WIDTH, device=cue.device)
    if count:
        size = CPU_BATCH if descriptors.is_cpu else GPU_BATCH
        batches = np.array_split(np.arange(count), math.ceil(count / size))
        descriptors = torch.cat(tensors_in_parallel(of_batch, list(map(frames.take, batches))))
    return Description(frames.points, frames.axes, descriptors)
