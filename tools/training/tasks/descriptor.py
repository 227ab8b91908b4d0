"""Teaching the descriptor to tell a place from its neighbours, contrastively."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....backbones import Cells
from ....backbones.heads.describer import Describer
from ....registration.search import TURNS, Cue, Frames, Keypoints, as_cells
from ..data.scan_pairs import ScanPair
from ..muon import Muon

PAIRS = 3  # in a batch
MATCHES = 64  # from each
TEMPERATURE = 0.07
SAME_PLACE = 4.0  # voxels within which two keypoints are not taught apart
VALIDATION_BATCHES = 24
WEIGHT_DECAY = 0.05


class Batch(NamedTuple):
    patches: list[Cells]  # of each size: K of the sources, then the K that match them
    excused: Tensor  # (K, K) which are too near each other to be taught apart


@dataclass
class PatchTask:
    cue: Cue
    training: list[ScanPair]
    validation: list[ScanPair]
    name: str = "patch descriptor"
    metric: str = "matched"
    learning_rate: float = 5e-2
    upright_share: float = 0.65  # of the pairs, that have an up axis

    @property
    def network(self) -> Describer:
        return self.cue.describer

    def optimiser(self) -> torch.optim.Optimizer:
        return Muon(self.network.parameters(), self.learning_rate, WEIGHT_DECAY)

    def draw(self, rng: np.random.Generator) -> Batch:
        return self._batch(self.training, rng)

    def loss(self, batch: Batch) -> Tensor:
        scores = self._similarities(batch) / TEMPERATURE
        return -(scores.log_softmax(0) + scores.log_softmax(1)).diagonal().mean() / 2

    def validate(self) -> float:
        rng, hits = np.random.default_rng(0), []
        for _ in range(VALIDATION_BATCHES):
            scores = self._similarities(self._batch(self.validation, rng))
            hits.append(scores.diagonal() == scores.amax(1))
        return torch.cat(hits).float().mean().item()

    def _similarities(self, batch: Batch) -> Tensor:
        """(K, K) between source and target patches. The true matches are on the diagonal."""
        source, target = self.network(batch.patches).chunk(2)
        return (source @ target.T).masked_fill(batch.excused, -2)

    def _batch(self, pairs: list[ScanPair], rng: np.random.Generator) -> Batch:
        device, chosen = self.cue.device, rng.integers(len(pairs), size=PAIRS)
        drawn = [self._matches(pairs[index], rng) for index in chosen]
        sources, targets, nearby = zip(*drawn, strict=True)
        patches = [np.concatenate(size) for size in zip(*sources, *targets, strict=True)]
        excused = torch.block_diag(*nearby).fill_diagonal_(False).to(device)
        return Batch(as_cells(patches, device), excused)

    def _matches(
        self, pair: ScanPair, rng: np.random.Generator
    ) -> tuple[list[np.ndarray], list[np.ndarray], Tensor]:
        """Matching patches of both scans, and (K, K) which of them nearly coincide."""
        matches = rng.permutation(pair.matches)
        ends = pair.source_keypoints.take(matches[:, 0]), pair.target_keypoints.take(matches[:, 1])
        framed = _upright if rng.random() < self.upright_share else _at_any_turn
        source, target = framed(*ends, pair.truth[:3, :3], rng)
        if rng.random() < 0.5:  # the site's mirror image
            source, target = source.mirrored(), target.mirrored()
        places = torch.from_numpy(target.points)
        nearby = torch.cdist(places, places) < SAME_PLACE * pair.target.voxel
        scans = pair.scans.oriented_alike
        return self.cue.cut(scans.source, source), self.cue.cut(scans.target, target), nearby


@dataclass
class ReflectancePatchTask(PatchTask):
    name: str = "reflectance descriptor"
    learning_rate: float = 2e-2
    upright_share: float = 1.0


def _upright(
    source: Keypoints, target: Keypoints, rotation: np.ndarray, rng: np.random.Generator
) -> tuple[Frames, Frames]:
    """The up axis is mostly the vertical, and never quite the same in both scans."""
    rows = np.empty(0, int)
    while len(rows) < 2:
        up = _unit(rng.normal((0, 0, 1), rng.choice([0.05, 3], p=[0.85, 0.15])))
        source_up = _unit(rng.normal(up @ rotation, rng.choice([0.005, 0.05])))
        rows = np.flatnonzero(source.framed_by(source_up) & target.framed_by(up))[:MATCHES]
    return source.take(rows).upright(source_up), target.take(rows).upright(up)


def _at_any_turn(
    source: Keypoints, target: Keypoints, rotation: np.ndarray, rng: np.random.Generator
) -> tuple[Frames, Frames]:
    """The source's frames are as far from the target's as the nearest of the search's turns."""
    source, target = source.take(slice(MATCHES)), target.take(slice(MATCHES))
    angles = rng.uniform(0, 2 * np.pi, len(target.points))
    nearest = target.turned(angles + rng.uniform(-1, 1, len(angles)) * np.pi / TURNS)
    return source.towards(nearest.axes[:, 2] @ rotation), target.turned(angles)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
