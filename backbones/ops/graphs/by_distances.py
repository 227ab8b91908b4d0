"""Graphs on a GPU: a few large operations on the distances between all of a cell's points."""

from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor, nn

from .kinds import DISTANCE_STEPS, SHORTEST, SWEEP, Balls, Edges

MOST_DISTANCES = 2**26  # that are held at once


def ball_query(xyz: Tensor, present: Tensor, radius: float, count: int) -> Balls:
    order, xyz = _swept(xyz, present)
    found = []
    for centres, squares in _squared_distances(xyz):
        own = centres.expand(len(xyz), -1)[..., None]
        squares.scatter_(2, own, -1.0)  # each point is its own first
        squares = nn.functional.pad(squares, (0, max(0, count - xyz.shape[1])), value=torch.inf)
        squares, nearest = squares.topk(count, largest=False)
        inside = squares <= radius * radius
        found.append((nearest.where(inside, own), _closeness(squares) * inside))
    nearest, closeness = (torch.cat(parts, 1) for parts in zip(*found, strict=True))
    as_listed = order.argsort()[..., None]
    neighbours = order.gather(1, nearest.flatten(1)).view_as(nearest)
    return Balls(neighbours.take_along_dim(as_listed, 1), closeness.take_along_dim(as_listed, 1))


def farthest_points(xyz: Tensor, present: Tensor, rate: int) -> tuple[Tensor, Tensor]:
    order, xyz = (each.flip(1) for each in _swept(xyz, present))  # of ties, the last is taken
    usable, xyz = ~xyz[..., 0].isnan(), xyz.nan_to_num()
    counts = usable.sum(1, keepdim=True)
    centroids = xyz.sum(1, keepdim=True) / counts.clamp(min=1)[..., None]
    gaps, chosen = torch.where(usable, torch.inf, -1.0), []
    widest = (xyz - centroids).norm(dim=-1).minimum(gaps)  # the first, which motion keeps
    for _ in range(-(-xyz.shape[1] // rate)):
        chosen.append(row := widest.argmax(1, keepdim=True))
        last = xyz.gather(1, row[..., None].expand(-1, 1, 3))
        widest = gaps = (xyz - last).norm(dim=-1).minimum(gaps)
    used = torch.arange(len(chosen), device=xyz.device) * rate < counts
    return order.gather(1, torch.cat(chosen, 1)) * used, used


def radius_graphs(xyz: Tensor, present: Tensor, multiples: list[float]) -> list[Edges]:
    """Waits for the device once a scale, to learn how many edges there are."""
    xyz, length = xyz.where(present[..., None], torch.nan), xyz.shape[1]
    spacings = _mean_spacings(xyz, present)
    widest, found = (max(multiples) * spacings).square()[:, None, None], []
    for centres, squares in _squared_distances(xyz):
        cells, rows, columns = (squares <= widest).nonzero(as_tuple=True)
        first = cells * length
        found.append((first + centres[rows], first + columns, squares[cells, rows, columns]))
    centres, neighbours, squares = map(torch.cat, zip(*found, strict=True))
    centres, order = centres.int().sort(stable=True)
    neighbours, squares = neighbours[order].int(), squares[order]
    points, graphs = torch.arange(present.numel(), device=xyz.device).int(), []
    for multiple in multiples:
        radii = multiple * spacings[centres // length]
        kept = (squares <= radii.square()).nonzero()[:, 0]
        graphs.append(_edges(points, centres[kept], neighbours[kept], squares[kept], radii[kept]))
    return graphs


def _edges(
    points: Tensor, centres: Tensor, neighbours: Tensor, squares: Tensor, radii: Tensor
) -> Edges:
    """From (E,) edges in the order of their centres, and then of their neighbours."""
    starts = torch.searchsorted(centres, points, out_int32=True)
    reverse = neighbours.argsort(stable=True).int()  # as every edge runs both ways
    steps = (squares.sqrt() / radii * DISTANCE_STEPS + 0.5).int()
    return Edges(starts, centres, neighbours, reverse, _closeness(squares), steps)


def _mean_spacings(xyz: Tensor, present: Tensor) -> Tensor:
    """(B,) the mean distance to the nearest point that is somewhere else."""
    nearest = [
        squares.where(squares > SHORTEST**2, torch.inf).amin(2)
        for _, squares in _squared_distances(xyz)
    ]
    distances = torch.cat(nearest, 1).sqrt().nan_to_num(posinf=SHORTEST)
    return ((distances * present).sum(1) / present.sum(1)).nan_to_num(SHORTEST)


def _squared_distances(xyz: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Runs of (M,) rows, each with its (B, M, N) squares. They are infinite to and from NaN.

    A product of matrices would be quicker, but loses the short distances to rounding.
    """
    rows, axes = torch.arange(xyz.shape[1], device=xyz.device), xyz.movedim(2, 0).contiguous()
    for centres in rows.split(max(1, MOST_DISTANCES // xyz[..., 0].numel())):
        x, y, z = (along[:, centres, None] - along[:, None] for along in axes)
        squares = x.square_().addcmul_(y, y).addcmul_(z, z)
        yield centres, squares.nan_to_num_(torch.inf, torch.inf)


def _swept(xyz: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """(B, N) rows in order along SWEEP, and their points. Padding comes last, as NaN."""
    xyz = xyz.where(present[..., None], torch.nan)
    order = (xyz.double() * _sweep_on(xyz.device)).sum(-1).nan_to_num(torch.inf).argsort()
    return order, xyz.take_along_dim(order[..., None], 1)


@cache
def _sweep_on(device: torch.device) -> Tensor:
    """Kept, since each copy to a GPU would wait for it."""
    return torch.tensor(SWEEP, device=device)


def _closeness(squares: Tensor) -> Tensor:
    return squares.rsqrt().where(squares > SHORTEST**2, 0)
