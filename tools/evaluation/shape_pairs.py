"""How often `align` recovers a known turn between two views of a shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...backbones import Model
from ...data.datasets.object_pairs import PROTOCOLS, SEEN_CLASSES, Protocol, two_views
from ...data.datasets.site import Limits
from ...data.modelnet import Shapes
from ...registration import align, align_batch
from ...registration.geometry import se3

DEGREES = 40.0
MAX_SHIFT = 0.5  # along each axis. Lengths are in a shape's longest side
LIMITS = Limits(max_degrees=5.0, max_metres=0.05)


@dataclass(frozen=True)
class PairTest:
    count: int = 100  # for each protocol
    limits: Limits = LIMITS

    def score(self, model: Model, stages: tuple[str, ...], shapes: Shapes) -> dict[str, Any]:
        """Recall under each protocol, and their mean, on classes that pair training leaves out."""
        unseen = shapes.labels >= SEEN_CLASSES
        points = shapes.points[unseen] if unseen.any() else shapes.points
        points = points[np.random.default_rng(0).permutation(len(points))[: self.count]]
        recalls = {
            f"recall_{each}": self._recall(model, stages, points, each) for each in PROTOCOLS
        }
        return {"shapes": len(points), "recall": float(np.mean([*recalls.values()])), **recalls}

    def _recall(
        self, model: Model, stages: tuple[str, ...], points: np.ndarray, protocol: Protocol
    ) -> float:
        rng, sources, targets = np.random.default_rng(0), [], []
        motions = np.empty((len(points), 4, 4))
        for shape, motion in zip(points, motions, strict=True):
            (source,), (target,) = two_views(shape[None].astype(float), protocol, rng)
            motion[:] = se3.translation(rng.uniform(-MAX_SHIFT, MAX_SHIFT, 3))
            axis = Rotation.random(None, rng).apply([0, 0, 1])
            motion[:3, :3] = Rotation.from_rotvec(DEGREES * axis, degrees=True).as_matrix()
            sources.append(se3.apply(motion, source))
            targets.append(target)
        if stages == ("lk",) and model.architecture.cells == 1:
            found = align_batch(sources, targets, model=model)
        else:
            pairs = zip(sources, targets, strict=True)
            found = np.array([align(*pair, model=model, stages=stages).transform for pair in pairs])
        errors = [se3.pose_error(each, np.eye(4), np.zeros(3)) for each in found @ motions]
        degrees, lengths = np.transpose(errors)
        return float(
            np.mean((degrees <= self.limits.max_degrees) & (lengths <= self.limits.max_metres))
        )
