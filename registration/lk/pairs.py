"""Rotated pairs of shapes, to train and test PointNetLK on."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ...data import InputError
from ..geometry import se3
from ..inputs import as_array


class RotatedPairs(Dataset):
    """Each item is a (N, 3) source, a (M, 3) target and the (4, 4) pose between them, in float32.

    Args:
        shapes: (S, N, 3), of any size. Each is centred and scaled to a longest side of 1.
        protocol: "copy" gives both views the same half of the points, and "noisy" a half each.
            With "partial", each keeps the 70% on one side of a plane. The last two add noise.
        max_degrees, max_shift: of the motion, about a random axis and along each axis.
        seed: makes each item the same at every call. Without one, PyTorch's generator draws anew.
    """

    def __init__(
        self,
        shapes: Any,
        protocol: Any = "noisy",
        max_degrees: float = 45.0,
        max_shift: float = 0.5,
        seed: int | None = None,
    ) -> None:
        from ...data.datasets.object_pairs import PROTOCOLS  # it imports SciPy, which is slow

        shapes = as_array(shapes, "the shapes must be one array: give each as many points")
        if shapes.ndim != 3 or shapes.shape[2] != 3:
            raise InputError(f"the shapes must be (S, N, 3), not {shapes.shape}")
        if protocol not in PROTOCOLS:
            raise InputError(f"the protocol is one of {', '.join(PROTOCOLS)}, not {protocol!r}")
        self.shapes, self.protocol, self.seed = shapes, protocol, seed
        self.max_degrees, self.max_shift = max_degrees, max_shift

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        from ...data.datasets.object_pairs import random_rotations, two_views

        shape = self.shapes[index]
        seed = int(torch.randint(2**62, ())) if self.seed is None else self.seed
        rng = np.random.default_rng([seed, index % len(self)])
        shape = (shape - shape.mean(0)) / np.ptp(shape, axis=0).max()
        source, target = (view[0] for view in two_views(shape[None], self.protocol, rng))
        truth = se3.translation(rng.uniform(-self.max_shift, self.max_shift, 3))
        truth[:3, :3] = random_rotations(1, self.max_degrees, rng)[0]
        source = se3.apply(np.linalg.inv(truth), source)
        return _float32(source), _float32(target), _float32(truth)


def _float32(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
