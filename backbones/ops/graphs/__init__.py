"""Who is whose neighbour. A graph is built once a cloud, on the cloud's device.

A CPU sweeps each cell in a compiled loop; a GPU takes all the distances at once. Both visit a
cell's points in an order that depends on their positions alone, so that even ties cannot depend
on how the points were listed.
"""

from types import ModuleType

from torch import Tensor

from ...contract import Cells
from . import by_distances, by_sweep
from .kinds import DISTANCE_STEPS, Balls, Edges

__all__ = ["DISTANCE_STEPS", "Balls", "Edges", "ball_query", "farthest_points", "radius_graphs"]


def ball_query(cells: Cells, radius: float, count: int) -> Balls:
    """The nearest `count` points within `radius` of each point."""
    neighbours, closeness = _builder(cells).ball_query(*_usable(cells), radius, count)
    return Balls(neighbours, closeness.to(cells.points))


def farthest_points(cells: Cells, rate: int) -> tuple[Tensor, Tensor]:
    """(B, M) the rows of one point in `rate`, spread evenly, and which of them are not padding."""
    return _builder(cells).farthest_points(*_usable(cells), rate)


def radius_graphs(cells: Cells, multiples: list[float]) -> list[Edges]:
    """A graph for each multiple of a cell's mean distance between nearest neighbours."""
    graphs = _builder(cells).radius_graphs(*_usable(cells), multiples)
    return [edges._replace(closeness=edges.closeness.to(cells.points)) for edges in graphs]


def _builder(cells: Cells) -> ModuleType:
    return by_sweep if cells.points.is_cpu else by_distances


def _usable(cells: Cells) -> tuple[Tensor, Tensor]:
    """(B, N, 3) single-precision positions, and (B, N) which of them may join a graph."""
    xyz = cells.points.detach()[..., :3].float()
    return xyz, cells.present & xyz.sum(-1).isfinite()
