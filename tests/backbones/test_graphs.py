"""Both ways of building graphs, against known answers and against each other."""

import pytest
import torch
from torch.testing import assert_close

from pointlk.backbones import Cells
from pointlk.backbones.ops import graphs
from pointlk.backbones.ops.graphs import by_distances, by_sweep


@pytest.fixture(params=["sweep", "distances", "distances in runs"], autouse=True)
def builder(request, monkeypatch):
    chosen = by_sweep if request.param == "sweep" else by_distances
    monkeypatch.setattr(graphs, "_builder", lambda cells: chosen)
    if request.param == "distances in runs":
        monkeypatch.setattr(by_distances, "MOST_DISTANCES", 2000)
    return chosen


def distances_in(cells, row):
    distances = torch.cdist(cells.points[row], cells.points[row])
    return distances.masked_fill(~(cells.present[row] & cells.present[row, :, None]), torch.inf)


def test_a_ball_holds_the_nearest_points_within_its_radius(make_cells):
    cells = make_cells()
    distances, balls = distances_in(cells, 1), graphs.ball_query(cells, 0.4, 8)
    sizes = set()
    for point in cells.present[1].nonzero()[:, 0].tolist():
        nearest = {
            row for row in distances[point].argsort()[:8].tolist() if distances[point, row] <= 0.4
        }
        assert balls.neighbours[1, point, 0] == point
        assert set(balls.neighbours[1, point].tolist()) == nearest
        sizes.add(len(nearest))
    assert min(sizes) < max(sizes) == 8


def test_each_pooled_point_is_the_farthest_from_those_before(make_cells):
    cells = make_cells()
    rows, present = graphs.farthest_points(cells, 4)
    assert present.sum(1).tolist() == [24, 16, 24]
    distances = distances_in(cells, 0)
    assert all(rows[0, n] == distances[rows[0, :n]].amin(0).argmax() for n in range(1, 24))


def test_scales_are_multiples_of_the_mean_nearest_distance(make_cells):
    cells = make_cells(count=1)
    distances = distances_in(cells, 0)
    spacing = distances.sort().values[:, 1].mean()
    for multiple, edges in zip([2, 30], graphs.radius_graphs(cells, [2, 30]), strict=True):
        pairs = torch.stack([edges.centres, edges.neighbours], 1)
        assert sorted(pairs.tolist()) == (distances <= multiple * spacing).nonzero().tolist()
        assert torch.equal(pairs[edges.reverse], pairs.flip(1))
        exact = distances[*pairs.T] / (multiple * spacing) * graphs.DISTANCE_STEPS
        assert (edges.steps - exact).abs().max() < 0.501


def test_a_point_that_is_not_finite_joins_no_graph(make_cells):
    cells = make_cells(count=1)
    cells.points[0, 5, 1] = torch.nan
    assert (graphs.ball_query(cells, 0.4, 8).neighbours == 5).sum() == 8
    assert 5 not in graphs.radius_graphs(cells, [4])[0].neighbours


def as_sets(balls):
    order = balls.neighbours.argsort(stable=True)
    return balls.neighbours.gather(2, order), balls.closeness.gather(2, order)


def in_order(edges):
    order = (edges.centres.long() * len(edges.starts) + edges.neighbours).argsort()
    return edges.starts, edges.neighbours[order], edges.closeness[order], edges.steps[order]


def all_graphs(builder, xyz, present):
    return (
        as_sets(builder.ball_query(xyz, present, 0.4, 8)),
        builder.farthest_points(xyz, present, 4),
        [in_order(edges) for edges in builder.radius_graphs(xyz, present, [2, 4])],
    )


@pytest.mark.parametrize("length", [1, 7, 70])
def test_the_graphs_are_the_same_either_way_with_padding_and_an_empty_cell(builder, length):
    generator = torch.Generator().manual_seed(length)
    xyz = torch.rand(4, length, 3, generator=generator)
    present = torch.rand(4, length, generator=generator) < torch.tensor([[1], [0.8], [0], [0.6]])
    assert_close(all_graphs(builder, xyz, present), all_graphs(by_sweep, xyz, present))


def test_ties_on_a_grid_do_not_depend_on_the_order_of_the_points():
    grid = torch.cartesian_prod(*[torch.arange(4.0)] * 3)[None] / 4
    shuffled = grid[:, torch.randperm(64, generator=torch.Generator().manual_seed(0))]

    def chosen(points):
        cells = Cells.of(points)
        balls = points[0, graphs.ball_query(cells, 0.4, 5).neighbours[0]]
        pooled = points[0, graphs.farthest_points(cells, 4)[0][0]]
        return sorted([ball[0], *sorted(ball)] for ball in balls.tolist()), pooled.tolist()

    assert chosen(grid) == chosen(shuffled)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_builds_the_same_graphs():
    xyz = torch.rand(3, 200, 3, generator=torch.Generator().manual_seed(0))
    present = xyz[..., 0] < torch.tensor([[1], [0.6], [0]])
    found = all_graphs(by_distances, xyz.cuda(), present.cuda())
    assert_close(found, all_graphs(by_sweep, xyz, present), check_device=False)
