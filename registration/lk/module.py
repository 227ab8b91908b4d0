"""PointNetLK (Aoki et al., 2019) as a module. `align` and training both solve with it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...backbones import Backbone, Model
from ...backbones.shapes import whole_cell
from ...data import InputError
from ..config import DEFAULTS, RestartConfig
from .restarts import solve_with_restarts
from .solver import LENIENT, Problem, Solver, Weighting


class Registration(NamedTuple):
    transform: Tensor  # (B, 4, 4) each source into its target's frame
    steps: Tensor  # (S, B, 4, 4) after each iteration; the last is `transform`


class PointNetLK(nn.Module):
    """Inverse-compositional Lucas-Kanade on a backbone's features, differentiable throughout.

    Args:
        backbone: any `Backbone`, or a `Model`, whose LK features are then used.
        iterations: at most so many. On a CPU it stops sooner once every pose has converged.
        levelled: turn about z alone.
        restarts: also try perturbed starts unless the features agree exactly, as `align` does.
            This helps where the clouds overlap in part, and takes up to 50 times as long.
        weighting: how the channels that disagree are weighted down.
    """

    def __init__(
        self,
        backbone: Backbone | Model,
        iterations: int = DEFAULTS.lk.whole_steps_from_afar,
        *,
        levelled: bool = False,
        restarts: bool | RestartConfig = False,
        weighting: Weighting = LENIENT,
    ) -> None:
        super().__init__()
        if iterations < 1:
            raise InputError("LK needs at least one iteration")
        self.backbone = backbone.features if isinstance(backbone, Model) else backbone
        self.iterations, self.levelled, self.weighting = iterations, levelled, weighting
        self.restarts = DEFAULTS.lk.restarts if restarts is True else restarts or None

    def forward(self, source: Tensor, target: Tensor, init: Tensor | None = None) -> Registration:
        """From (B, N, 3) and (B, M, 3) clouds of any size and place, and (B, 4, 4) rough poses.

        Without those, it starts from matched centroids. The result has the source's dtype.
        """
        _check_shapes(source, target, init)
        moving, fixed = source.double(), target.double()
        source_centre, (target_centre, radius) = moving.mean(1, keepdim=True), whole_cell(fixed)
        dtype = next(self.backbone.parameters(), source).dtype
        clouds = (moving - source_centre) / radius, (fixed - target_centre) / radius
        problem = Problem.whole(*(cloud.to(dtype) for cloud in clouds))
        to_source_cell = _similarity(1 / radius, -source_centre / radius)
        from_target_cell = _similarity(radius, target_centre)
        if init is None:
            starts = torch.eye(4, dtype=moving.dtype, device=moving.device).repeat(
                len(source), 1, 1
            )
        else:
            to_target_cell = _similarity(1 / radius, -target_centre / radius)
            starts = to_target_cell @ init.to(moving) @ _similarity(radius, source_centre)
        steps = (from_target_cell @ self.solve(problem, starts) @ to_source_cell).to(source.dtype)
        return Registration(steps[-1], steps)

    def solve(self, problem: Problem, starts: Tensor) -> Tensor:
        """(S, P, 4, 4) the steps from (P, 4, 4) poses, on cells that the caller has cut."""
        # A step solves for the difference of two encodings, which half precision would swamp.
        with torch.autocast("cuda" if starts.is_cuda else "cpu", enabled=False):
            solver = Solver(self.backbone, problem, self.levelled)
            if self.restarts is None:
                return solver.solve(starts, self.iterations, self.weighting)
            return solve_with_restarts(
                solver, starts, self.iterations, self.weighting, self.restarts
            )


def _similarity(scale: Tensor, shift: Tensor) -> Tensor:
    """(B, 4, 4) matrices that multiply by (B, 1, 1) scales and then add (B, 1, 3) shifts."""
    identity = torch.eye(4, dtype=scale.dtype, device=scale.device)
    upper = torch.cat([scale * identity[:3, :3], shift.mT], -1)
    return torch.cat([upper, identity[3:].expand(len(scale), 1, 4)], 1)


def _check_shapes(source: Tensor, target: Tensor, init: Tensor | None) -> None:
    for role, cloud in ("source", source), ("target", target):
        if cloud.ndim != 3 or cloud.shape[2] != 3 or not cloud.is_floating_point():
            given = f"{cloud.dtype} {tuple(cloud.shape)}"
            raise InputError(f"the {role} must be a (B, N, 3) tensor of floats, not {given}")
    if len(source) != len(target):
        raise InputError(f"there are {len(source)} sources but {len(target)} targets")
    if init is not None and init.shape[-2:] != (4, 4):
        raise InputError(f"init must be (B, 4, 4), not {tuple(init.shape)}")
