"""The loss that PointNetLK is trained with."""

from torch import Tensor

from ..geometry import se3


def point_distance(poses: Tensor, truth: Tensor, points: Tensor) -> Tensor:
    """(..., B) how far (..., B, 4, 4) poses put (B, N, 3) points from the truth, as an RMS."""
    misses = se3.apply(poses - truth, points.to(poses))
    return (misses.square().sum(-1).mean(-1) + 1e-10).sqrt()


def pose_loss(poses: Tensor, truth: Tensor, points: Tensor, floor: float = 0.03) -> Tensor:
    """The mean logarithm of `point_distance`, over a batch's (B, 4, 4) poses or (S, B, 4, 4) steps.

    The logarithm keeps pairs that cannot be solved from outweighing those that nearly are.
    Errors well below `floor`, in the points' unit, count as none.
    """
    return (point_distance(poses, truth, points) + floor).log().mean()
