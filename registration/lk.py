"""Inverse-compositional Lucas-Kanade on a backbone's features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from ..backbones import Backbone, Cells
from . import se3

DAMPING = 1e-3  # as a share of the normal matrix's mean diagonal
INLIER_SCALE = 1.5  # in median residuals
LONGEST_STEP = 0.7  # radians and cell radii: the features are not linear beyond it
CONVERGED = 1e-4


@dataclass(frozen=True)
class Problem:
    """P poses to solve for, each from K cells. The unit of length is a cell's radius."""

    source: Tensor  # (P, K, N, 3) in the source's frame
    source_present: Tensor  # (P, K, N) bool
    target: Tensor  # (P, K, M, 3) in the target's frame
    target_present: Tensor  # (P, K, M) bool
    centres: Tensor  # (P, K, 3) in the target's frame
    faded: bool  # see Cells

    @classmethod
    def whole(cls, source: Tensor, target: Tensor) -> "Problem":
        """One cell that holds all of (P, N, 3) sources and (P, M, 3) centred targets."""
        source, target = source[:, None], target[:, None]
        present = [torch.ones_like(cloud[..., 0], dtype=torch.bool) for cloud in (source, target)]
        centres = torch.zeros_like(target[:, :, 0])
        return cls(source, present[0], target, present[1], centres, faded=False)

    def source_cells(self, poses: Tensor) -> Cells:
        return self._cells(
            se3.apply(poses[:, None].to(self.source), self.source), self.source_present
        )

    def target_cells(self) -> Cells:
        return self._cells(self.target, self.target_present)

    def _cells(self, points: Tensor, present: Tensor) -> Cells:
        local = points - self.centres[:, :, None]
        return Cells(local.flatten(0, 1), present.flatten(0, 1), self.faded)


def whole_cell(points: Tensor) -> tuple[Tensor, Tensor]:
    """The (..., 1, 3) centre and (..., 1, 1) radius of the one cell for (..., N, 3) points."""
    centre = points.mean(-2, keepdim=True)
    return centre, 2 * (points - centre).square().sum(-1, keepdim=True).mean(-2, True).sqrt()


def iterate(
    backbone: Backbone, problem: Problem, poses: Tensor, levelled: bool = False
) -> Iterator[Tensor]:
    """The (P, 4, 4) `target_from_source` poses after each step, without end.

    The target is the template, so its Jacobian is taken once. Gradients reach the backbone and
    the starting poses through every step.
    """
    count, cells = problem.centres.shape[:2]
    template = problem.target_cells()
    features, jacobian = backbone.linearise(template, backbone.build_graph(template))
    jacobian = jacobian.unflatten(0, (count, cells))
    # Each cell's twist is about its own centre; the solve is about the middle of them all.
    middle = problem.centres.mean(1, keepdim=True)
    levers = (problem.centres - middle)[:, :, None]
    turn = jacobian[..., :3] + torch.linalg.cross(levers, jacobian[..., 3:])
    jacobian = torch.cat([turn, jacobian[..., 3:]], -1).flatten(1, 2)
    free = torch.eye(6)[se3.free_axes(levelled)].to(jacobian)
    jacobian = jacobian @ free.T
    informative = jacobian.detach().any(-1)
    graph = backbone.build_graph(problem.source_cells(poses))
    while True:
        encoded = backbone.encode(problem.source_cells(poses), graph)
        residuals = (features - encoded).view(count, -1)
        weights = _robust_weights(residuals, informative & (encoded != 0).view(count, -1), cells)
        step = _damped_step(jacobian, residuals, weights) @ free
        shift = step[:, 3:] + torch.linalg.cross(middle[:, 0], step[:, :3])
        poses = se3.exp(torch.cat([step[:, :3], shift], -1).to(poses)) @ poses
        yield poses


def solve(
    backbone: Backbone, problem: Problem, poses: Tensor, iterations: int, levelled: bool = False
) -> Tensor:
    """(S, P, 4, 4) the poses after each step, until they stop moving or for `iterations`."""
    path = [poses]
    for moved in islice(iterate(backbone, problem, poses, levelled), iterations):
        path.append(moved)
        # On a GPU, asking whether to stop would cost more than the steps that it saves.
        if poses.is_cpu and (moved - path[-2]).abs().max() < CONVERGED:
            break
    return torch.stack(path[1:])


def _robust_weights(residuals: Tensor, live: Tensor, cells: int) -> Tensor:
    """(P, K * C) Cauchy weights. What only one scan saw upsets single channels or whole cells."""
    squared = residuals.square()
    typical = squared.masked_fill(~live, torch.nan).nanmedian(1, keepdim=True).values
    weights = live / (1 + squared / (INLIER_SCALE**2 * typical.nan_to_num() + 1e-12))
    by_cell = weights.unflatten(1, (cells, -1))
    return (by_cell * by_cell.mean(-1, keepdim=True).square()).flatten(1)


def _damped_step(jacobian: Tensor, residuals: Tensor, weights: Tensor) -> Tensor:
    """(P, F) steps from (P, R, F) Jacobians. What the features cannot see does not move."""
    weighted = (jacobian * weights[..., None]).mT
    normal, gradient = (weighted @ jacobian).double(), (weighted @ residuals[..., None]).double()
    diagonal = normal.diagonal(dim1=1, dim2=2)
    damping = DAMPING * (diagonal + diagonal.mean(1, keepdim=True)) + 1e-12
    step = torch.linalg.solve_ex(normal + damping.diag_embed(), gradient).result[..., 0]
    length = step.norm(dim=1, keepdim=True)
    return (step * LONGEST_STEP / length.clamp(min=LONGEST_STEP)).to(residuals.dtype)
