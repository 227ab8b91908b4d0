"""Inverse-compositional Lucas-Kanade on a backbone's features.

With features f, the target's Jacobian J and robust weights W, each step is the twist
(J'WJ + damping)^-1 J'W (f(target) - f(pose * source)), and the pose becomes exp(twist) * pose.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...backbones import Backbone, Cells
from ..geometry import se3

DAMPING = 1e-3  # as a share of the normal matrix's mean diagonal
LONGEST_STEP = 0.7  # radians and cell radii: the features are not linear beyond it
LONGEST_BOOST = 0.35  # a step is not lengthened beyond this, or a true one would overshoot
ROUGH_STEP_POINTS = 256
CONVERGED = 1e-3  # steps shrink so fast that what is left is far less
AGREEING = 0.012  # radii by which two samplings of one surface differ
EXACT = 0.99  # an agreement that only a copy reaches

Comparison = tuple[Tensor, Tensor]  # (P, K * C) residuals, and which both clouds have a say in


class Weighting(NamedTuple):
    """How residuals are told from outliers, and how steps are taken."""

    share: float  # of the channels, taken to be inliers...
    scale: float  # ...and how many times their largest residual an outlier's begins at
    power: int  # 1 is Cauchy's weight, 2 is Geman-McClure's
    stride: float  # reweighting falls short, and the more so the stricter it is
    boosts: tuple[float, ...] = ()  # of the first steps, which fall short from afar
    rough_steps: int = 0  # so many first steps are so rough that a sample of the points will do


LENIENT = Weighting(0.8, 2.0, 1, 1.0, (2.0, 1.6, 1.3), 2)  # converges from afar
ROBUST = Weighting(0.5, 1.5, 1, 1.0)
CONTRAST = Weighting(0.9, 4.0, 1, 1.5)  # where most of what differs is noise
STRICT = Weighting(0.25, 1.6, 2, 1.7)  # stays right where most of a cloud has no counterpart


class Linearisation(NamedTuple):
    """A template's features, and how they change along the F motions that are solved for."""

    features: Tensor  # (P, K * C)
    jacobian: Tensor  # (P, K * C, D)
    free: Tensor  # (F, D) those motions, in the Jacobian's coordinates...
    twists: Tensor  # (P, F, 6) ...and about the origin


@dataclass(frozen=True)
class Problem:
    """P poses to solve for, each from K cells. The unit of length is a cell's radius.

    Where P is 1, it serves any number of poses.
    """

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

    def only(self, row: int) -> "Problem":
        return replace(self, **{name: each[[row]] for name, each in self._tensors().items()})

    def joined(self, *others: "Problem") -> "Problem":
        names, batch = self._tensors(), (self, *others)
        tensors: Any = {name: torch.cat([getattr(each, name) for each in batch]) for name in names}
        return replace(self, **tensors)

    def source_cells(self, poses: Tensor) -> Cells:
        return self._cells(
            se3.apply(poses[:, None].to(self.source), self.source), self.source_present
        )

    def target_cells(self) -> Cells:
        return self._cells(self.target, self.target_present)

    def linearised(self, backbone: Backbone, levelled: bool) -> Linearisation:
        template = self.target_cells()
        features, jacobian = backbone.linearise(template, backbone.build_graph(template))
        jacobian = jacobian.unflatten(0, self.centres.shape[:2])
        # Each cell's twist is about its own centre; the solve is about the middle of them all.
        middle = self.centres.mean(1, keepdim=True)
        levers = (self.centres - middle)[:, :, None]
        turn = jacobian[..., :3] + torch.linalg.cross(levers, jacobian[..., 3:])
        jacobian = torch.cat([turn, jacobian[..., 3:]], -1).flatten(1, 2)
        free = torch.eye(6).to(jacobian)[se3.free_axes(levelled)]
        turns, shifts = free[None].split(3, -1)
        about_origin = turns.expand(len(middle), -1, -1), shifts + torch.linalg.cross(middle, turns)
        features = features.view(len(jacobian), -1)
        return Linearisation(features, jacobian, free, torch.cat(about_origin, -1))

    def _tensors(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}

    def _cells(self, points: Tensor, present: Tensor) -> Cells:
        local = points - self.centres[:, :, None]
        return Cells(local.flatten(0, 1), present.expand(local.shape[:3]).flatten(0, 1), self.faded)


class Solver:
    """The target is the template, so its Jacobian is taken once, for any number of starts."""

    def __init__(self, backbone: Backbone, problem: Problem, levelled: bool = False) -> None:
        self.backbone, self.problem, self.levelled = backbone, problem, levelled
        self.features, self.jacobian, self.free, twists = problem.linearised(backbone, levelled)
        self.informative, self._twists = self.jacobian.detach().any(-1), twists.double()
        self._graphs: dict[int, Any] = {}  # the source's, by the number of poses

    def solve(self, poses: Tensor, iterations: int, weighting: Weighting = ROBUST) -> Tensor:
        """(S, P, 4, 4) the poses after each step, until they stop moving or for `iterations`.

        Gradients reach the backbone and the starting poses through every step.
        """
        return self._run(poses, iterations, weighting)[0]

    def solve_and_rate(
        self, poses: Tensor, iterations: int, weighting: Weighting
    ) -> tuple[Tensor, Tensor]:
        """`solve`, and (P,) the share of the channels that agree at each last pose."""
        path, comparison = self._run(poses, iterations, weighting)
        # The last step's own comparison is of the pose before it, and spares an encoding.
        if not (poses.is_cpu and (agreement := self._agreement(*comparison)).min() > EXACT):
            agreement = self._agreement(*self._residuals(path[-1]))
        return path, agreement

    def step_by_cell(self, poses: Tensor, weighting: Weighting) -> Tensor:
        """(P, K, F) each cell's part of the first step. Their scatter tells how sure it is."""
        jacobian, cells = self.jacobian @ self.free.T, self.problem.centres.shape[1]
        residuals, live = self._residuals(poses)
        weighted = jacobian * _robust_weights(residuals, live, cells, weighting)[..., None]
        gradients = (weighted * residuals[..., None]).unflatten(1, (cells, -1)).sum(2)
        return weighting.stride * _solve_damped(weighted.mT @ jacobian, gradients.mT).mT

    def _run(
        self, poses: Tensor, iterations: int, weighting: Weighting
    ) -> tuple[Tensor, Comparison]:
        path = [poses]
        for moved, comparison in islice(self._steps(poses, weighting), iterations):  # noqa: B007
            path.append(moved)
            # On a GPU, asking whether to stop would cost more than the steps that it saves.
            may_stop = poses.is_cpu and len(path) > weighting.rough_steps + 1
            if may_stop and (moved - path[-2]).abs().max() < CONVERGED:
                break
        return torch.stack(path[1:]), comparison

    def _steps(self, poses: Tensor, weighting: Weighting) -> Iterator[tuple[Tensor, Comparison]]:
        jacobian, cells = self.jacobian @ self.free.T, self.problem.centres.shape[1]
        for done, boost in enumerate(chain(weighting.boosts, repeat(1.0))):
            residuals, live = self._residuals(poses, rough=done < weighting.rough_steps)
            weights = _robust_weights(residuals, live, cells, weighting)
            step = weighting.stride * _damped_step(jacobian, residuals, weights, boost)
            poses = se3.exp((step.mT @ self._twists)[:, 0].to(poses)) @ poses
            yield poses, (residuals, live)

    def _agreement(self, residuals: Tensor, live: Tensor) -> Tensor:
        channels = self.informative.sum(1).clamp(min=1)
        slope = self.jacobian[..., 3:].norm(dim=-1).sum(1) / channels
        misses = residuals / (AGREEING * slope[:, None] + 1e-12)
        return (live / (1 + misses.square())).sum(1) / channels

    def _residuals(self, poses: Tensor, rough: bool = False) -> Comparison:
        cells = self.problem.source_cells(poses)
        if len(poses) not in self._graphs:
            self._graphs[len(poses)] = self.backbone.build_graph(cells)
        if (graph := self._graphs[len(poses)]) is None and rough:  # a graph needs all its points
            few = slice(None, None, max(1, cells.points.shape[1] // ROUGH_STEP_POINTS))
            cells = Cells(cells.points[:, few], cells.present[:, few], cells.faded)
        encoded = self.backbone.encode(cells, graph).view(len(poses), -1)
        return self.features - encoded, self.informative & (encoded != 0)


def _robust_weights(residuals: Tensor, live: Tensor, cells: int, weighting: Weighting) -> Tensor:
    """(P, K * C) weights. What only one scan saw upsets single channels or whole cells."""
    squared = residuals.square()
    rank = (weighting.share * live.sum(1, keepdim=True)).long()
    typical = squared.masked_fill(~live, torch.inf).sort().values.gather(1, rank)
    weights = live / (squared / (weighting.scale**2 * typical + 1e-12) + 1) ** weighting.power
    if cells == 1:
        return weights
    by_cell = weights.unflatten(1, (cells, -1))
    return (by_cell * by_cell.mean(-1, keepdim=True).square()).flatten(1)


def _damped_step(jacobian: Tensor, residuals: Tensor, weights: Tensor, boost: float) -> Tensor:
    """(P, F, 1) steps from (P, R, F) Jacobians. What the features cannot see does not move."""
    weighted = jacobian.mT * weights[:, None]
    step = _solve_damped(weighted @ jacobian, weighted @ residuals[..., None])
    length = torch.linalg.vector_norm(step, dim=1, keepdim=True)
    if boost > 1:
        step = step / (length / LONGEST_BOOST).clamp(1 / boost, 1)
    return step / (length / LONGEST_STEP).clamp(min=1)


def _solve_damped(normal: Tensor, gradients: Tensor) -> Tensor:
    normal = normal.double()
    diagonal = normal.diagonal(dim1=1, dim2=2)
    damping = diagonal + diagonal.mean(1, keepdim=True) + 1e-9
    damped = normal.add(damping.diag_embed(), alpha=DAMPING)
    return torch.linalg.solve_ex(damped, gradients.double()).result
