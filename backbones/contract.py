"""What the solver asks of a backbone, and the registry of backbones by name."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from ..data.errors import InputError

# "contrast" is the mean of the points' last channel, weighted by each of their responses in turn.
# The weights are divided out, so it does not depend on how dense the points are.
Pooling = Literal["max", "mean", "contrast"]


@dataclass(frozen=True)
class Cells:
    """A batch of point sets, padded to one length, each in its own cell's coordinates."""

    points: Tensor  # (B, N, D): x, y, z, then any channels that motion leaves alone
    present: Tensor  # (B, N) bool, False for padding
    faded: bool = False  # whether the cell is the unit ball, cut from a larger cloud

    @classmethod
    def of(cls, points: Tensor) -> "Cells":
        """(B, N, D) points with no padding, neither moved nor scaled."""
        if points.ndim != 3 or points.shape[-1] < 3 or not points.is_floating_point():
            found = f"{tuple(points.shape)} of {points.dtype}"
            raise InputError(f"points are a (B, N, 3) tensor of floats, not {found}")
        return cls(points, torch.ones_like(points[..., 0], dtype=torch.bool))

    def weights(self) -> Tensor:
        """(B, N) in [0, 1]. They fade to zero at the rim, so that crossing it makes no jump."""
        if not self.faded:
            return self.present.to(self.points.dtype)
        x, y, z = self.points[..., :3].unbind(-1)  # a sum over three columns is slower
        return self.present * (1 - (x * x).addcmul(y, y).addcmul(z, z)).relu()

    def nudged(self, twists: Tensor) -> "Cells":
        """The cells moved, to first order, by (B, 6) twists: rotation, then translation."""
        xyz, rest = self.points[..., :3], self.points[..., 3:]
        turn = torch.linalg.cross(twists[:, None, :3].expand_as(xyz), xyz)
        return replace(self, points=torch.cat([xyz + turn + twists[:, None, 3:], rest], -1))


class Backbone(nn.Module, ABC):
    """Turns each cell into a feature vector, whatever the order of its points.

    A subclass takes `inputs`, the number of channels a point has, and sets `width`.
    """

    width: int
    # Whether training may normalise by a batch. A classifier's does; LK compares across batches.
    batch_statistics = False

    def forward(self, cells: Cells | Tensor) -> Tensor:
        """(B, width) features of cells that are seen once, or of (B, N, D) points as they are."""
        if isinstance(cells, Tensor):
            cells = Cells.of(cells)
        return self.encode(cells, self.build_graph(cells))

    def glance(self, cells: Cells) -> Tensor:
        """`forward` for matching, which needs no gradients and bears rounding."""
        return self(cells)

    def build_graph(self, cells: Cells) -> Any:
        """Whatever survives rigid motion, such as neighbours. Built once a cloud."""
        return None

    @abstractmethod
    def encode(self, cells: Cells, graph: Any) -> Tensor:
        """(B, width) features. Points count by `cells.weights()`; an empty cell gives zeros."""

    def linearise(self, cells: Cells, graph: Any) -> tuple[Tensor, Tensor]:
        """(B, width) features and their (B, width, 6) Jacobian with respect to a twist."""
        return self.encode(cells, graph), finite_difference_jacobian(self, cells, graph)


def finite_difference_jacobian(
    backbone: Backbone, cells: Cells, graph: Any, step: float = 0.01
) -> Tensor:
    """(B, width, 6) by central differences: twelve encodings, but nothing asked of the backbone."""
    steps = step * torch.eye(6, dtype=cells.points.dtype, device=cells.points.device)
    columns = [
        backbone.encode(cells.nudged(twist), graph) - backbone.encode(cells.nudged(-twist), graph)
        for twist in steps[:, None]
    ]
    return torch.stack(columns, -1) / (2 * step)


BACKBONES: dict[str, Callable[..., Backbone]] = {}


def register_backbone[Class: type[Backbone]](name: str) -> Callable[[Class], Class]:
    """A class decorator that lets models and checkpoints refer to a backbone by `name`."""

    def register(backbone: Class) -> Class:
        BACKBONES[name] = backbone
        return backbone

    return register


def create_backbone(name: str, inputs: int = 3, **settings: Any) -> Backbone:
    if name not in BACKBONES:
        raise InputError(f"no backbone is called {name!r}; there are: {', '.join(BACKBONES)}")
    for setting in inspect.signature(BACKBONES[name]).parameters.values():
        if isinstance(setting.default, tuple) and isinstance(settings.get(setting.name), int):
            settings[setting.name] = [settings[setting.name]]  # as from `--set depths=2`
    return BACKBONES[name](inputs=inputs, **settings)


def require_choice(setting: str, value: str, choices: Any) -> None:
    """`choices` is a `Literal`."""
    if value not in get_args(choices):
        raise InputError(f"{setting} is one of {', '.join(get_args(choices))}, not {value!r}")


def require_counts(least: int = 1, **settings: Any) -> None:
    """Each setting is a whole number of at least `least`, or a list of one or more of them."""
    for setting, value in settings.items():
        counts = value if isinstance(value, list | tuple) and value else [value]
        if not all(isinstance(count, int) and count >= least for count in counts):
            raise InputError(f"{setting} takes whole numbers from {least} up, not {value!r}")
